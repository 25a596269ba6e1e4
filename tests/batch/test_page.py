"""The report's page, in a real browser."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

from gpuoutlier.batch.page import page_of

from .folders import FOLDERS, make_pairs, report, require

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Chromium from apt"),
]

NAMES = [
    "<img src=x onerror=document.title=1>",
    "<script>document.title=2<",
    'a" onload="document.title=3',
    "100% #1 ?&amp;'",
    "javascript:void(0)",
    "two  spaces, 日本語 and a \\",
]
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    require(chromium and importlib.util.find_spec("playwright"), "Chromium and Playwright")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser.new_page(offline=True, viewport={"width": 1400, "height": 1000})


@pytest.fixture
def finished(run):
    make_pairs([f"{name}.png" for name in NAMES])
    Path("after/<b>alone.png").touch()
    Path(os.fsdecode(b"after/caf\xe9\x1b.png")).touch()
    status, _, errors = run(*FOLDERS)
    assert (status, "\x1b" in errors) == (4, False)


def names(page):
    return page.locator("figure .name").all_inner_texts()


def test_names_stay_text_and_the_largest_change_comes_first(finished, page):
    os.rename("out", "moved")
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)
    page.goto(Path("moved/report.html").absolute().as_uri())
    assert page.locator("nav").inner_text().split()[::2] == ["2", "0", "6", "0"]
    assert "6 of 8 done" in page.locator("#counts").inner_text()
    assert names(page)[0] == "<b>alone"
    assert names(page)[2:] == NAMES[::-1]
    assert "<b>alone.png" in page.locator("figure").first.inner_text()
    assert page.locator("main script, main b, [onload], [onerror]").count() == 0
    assert page.title() == "gpuoutlier batch changes"
    widths = page.locator("img").evaluate_all(
        "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    )
    assert widths == [101] * 6
    assert all(url.startswith(Path("moved").absolute().as_uri()) for url in asked)
    assert errors == []
    page.get_by_role("link", name="mask").nth(2).click()
    page.wait_for_url("**/masks/*")
    assert unquote_to_bytes(page.url).decode().endswith(f"/masks/{NAMES[3]}.png")
    assert page.locator("img").evaluate("image => image.naturalWidth") == 101


def test_a_reader_filters_sorts_and_flips(finished, page):
    page.goto(Path("out/report.html").absolute().as_uri())
    page.get_by_role("button", name="6 changed").click()
    assert names(page) == NAMES[::-1]
    page.get_by_label("Reversed").check()
    assert names(page) == NAMES
    page.get_by_label("Sort").select_option("Name")
    assert names(page) == [name for name in reversed(report()) if name in NAMES]
    page.get_by_label("Filter").fill("JAVASCRIPT")
    assert (names(page), page.locator("#shown").inner_text()) == ([NAMES[4]], "1 shown")

    scene, image, box = (page.locator(part).first for part in (".scene", "img", ".box"))
    summary, frame, drawn = report()[NAMES[4]]["summary"], scene.bounding_box(), box.bounding_box()
    left, top, right, bottom = summary["boxes"][0]
    for axis, side, middle in ("x", "width", left + right), ("y", "height", top + bottom):
        share = (drawn[axis] + drawn[side] / 2 - frame[axis]) / frame[side]
        assert share == pytest.approx(middle / 2 / summary[side], abs=0.01)
    assert image.bounding_box()["y"] == pytest.approx(frame["y"] - frame["height"], abs=1)
    scene.click()
    assert image.bounding_box()["y"] == pytest.approx(frame["y"], abs=1)  # the reference's half
    page.get_by_role("button", name="Marked").click()
    assert "thumbnails/" in image.get_attribute("src")
    page.keyboard.press("f")
    assert page.locator(".frame").get_attribute("data-label") == "before"
    page.get_by_label("Boxes").uncheck()
    assert not box.is_visible()


def test_ten_thousand_items_draw_and_load_only_what_is_near(finished, page):
    record = report()[NAMES[0]]
    records = [
        record | {"name": f"part {k}", "outputs": {"flip": f"{k}.jpg"}} for k in range(10_000)
    ]
    Path("out/many.html").write_bytes(page_of("changes", records, 10_000))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path("out/many.html").absolute().as_uri())
    assert page.locator("figure").count() < 500
    page.locator("figure").last.scroll_into_view_if_needed()
    page.get_by_text("part 130", exact=True).wait_for(state="attached")
    with page.expect_request("**/9999.jpg"):
        page.get_by_label("Filter").fill("part 9999")
    assert len(asked) < 500
