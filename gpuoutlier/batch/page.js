"use strict";
const STEP = 120;  // Items are drawn so many at a time, as the reader scrolls.
const one = selector => document.querySelector(selector);
const all = selector => [...document.querySelectorAll(selector)];
const items = JSON.parse(one("#items").textContent);
const verdicts = all("nav button").map(button => button.value);
const wanted = new Set();
const drawers = new WeakMap();
let listed = [], pictures = "after";

for (const item of items) item.text = [item.name, ...item.lines].join("\n").toLowerCase();

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function drawPair(figure, { links, size: [width, height], boxes, verdict }) {
  const frame = add(figure, "button"), scene = add(frame, "span", { className: "scene" });
  const image = add(scene, "img", { loading: "lazy", alt: "the scene" });
  scene.style.setProperty("--aspect", width / height);
  for (const [left, top, right, bottom] of verdict === "changed" && boxes || []) {
    Object.assign(add(scene, "span", { className: "box" }).style, {
      left: `${100 * left / width}%`, width: `${100 * (right - left) / width}%`,
      top: `${100 * top / height}%`, height: `${100 * (bottom - top) / height}%`,
    });
  }
  const show = which => {
    frame.className = `frame ${which}`;
    frame.dataset.label = which;
    image.src = which === "marked" ? links.thumbnail : links.flip;
  };
  frame.onclick = () => show(frame.dataset.label === "before" ? unflipped() : "before");
  drawers.set(frame, show);
  show(pictures);
}

function unflipped() {
  return pictures === "marked" ? "marked" : "after";
}

function draw(item) {
  const figure = add(one("main"), "figure", { className: item.verdict });
  const { flip, thumbnail, plot, ...files } = item.links;
  if (flip) {
    drawPair(figure, item);
  } else if (thumbnail || plot) {
    const frame = add(figure, "a", { className: "frame", href: thumbnail || plot });
    add(frame, "img", { loading: "lazy", alt: "picture", src: thumbnail || plot });
  }
  const caption = add(figure, "figcaption");
  add(caption, "span", { className: "verdict", textContent: item.verdict });
  add(caption, "div", { className: "name", textContent: item.name });
  for (const line of item.lines) add(caption, "div", { textContent: line });
  for (const [kind, href] of Object.entries(files)) add(caption, "a", { href, textContent: kind });
}

function drawMore() {
  const drawn = one("main").childElementCount;
  listed.slice(drawn, drawn + STEP).forEach(draw);
}

function list() {
  const text = one("#search").value.toLowerCase(), order = one("#order").selectedIndex;
  const byName = one("#order").value === "Name";
  const urgency = item => verdicts.indexOf(item.verdict), rank = item => item.ranks?.[order] ?? 0;
  listed = items.filter(item => (!wanted.size || wanted.has(item.verdict)) && item.text.includes(text));
  if (!byName) listed.sort((a, b) => urgency(a) - urgency(b) || rank(a) - rank(b));
  if (one("#reversed").checked) listed.reverse();
  one("#shown").value = `${listed.length.toLocaleString("en")} shown`;
  one("main").replaceChildren();
  drawMore();
}

function showAll(which) {
  pictures = which;
  for (const button of all("#pictures button")) button.ariaPressed = button.value === which;
  for (const frame of all(".frame")) drawers.get(frame)?.(which);
}

for (const button of all("nav button")) {
  button.onclick = () => {
    button.ariaPressed = !wanted.delete(button.value) && Boolean(wanted.add(button.value));
    list();
  };
}
for (const button of all("#pictures button")) button.onclick = () => showAll(button.value);
for (const control of all("#search, #order, #reversed")) control.oninput = list;
document.onkeydown = event => {
  const isPlain = !event.ctrlKey && !event.metaKey && event.target !== one("#search");
  if (isPlain && event.key.toLowerCase() === "f") showAll(pictures === "before" ? "after" : "before");
};
new IntersectionObserver(
  ([entry]) => entry.isIntersecting && drawMore(), { rootMargin: "1000px" },
).observe(one("#more"));
showAll(pictures);
list();
