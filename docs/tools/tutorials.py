"""Runs the tutorials, and rewrites the output that they show and their pictures.

    python docs/tools/tutorials.py [images] [clouds] [tables]

A tutorial's blocks share one namespace and one folder. A `text` block holds the output of the
block before it. Of shell blocks, those that start with `gpuoutlier` are run.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

FOLDER = Path(__file__).resolve().parents[1] / "tutorials"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
BLUE, ORANGE = "#0072b2", "#e69f00"


def run_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        command = [sys.executable, "-m", *shlex.split(line, comments=True)]
        done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True)
        print(done.stdout, end="")


def run(page):
    """In the current folder. Gives the page's text with its true output, and its variables."""
    names, printed = {}, io.StringIO()

    def step(block):
        nonlocal printed
        language, code = block.groups()
        if language == "text":
            return f"```text\n{printed.getvalue()}```"
        with contextlib.redirect_stdout(printed := io.StringIO()):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif code.startswith("gpuoutlier"):
                run_commands(code)
        return block[0]

    return BLOCK.sub(step, page.read_text(encoding="utf-8")), names


def panels(images, columns, height):
    """`images` by their titles. An entry that is not in colour is drawn in grey."""
    figure = Figure((9, height), layout="constrained")
    grid = figure.subplots(len(images) // columns, columns, squeeze=False)
    for axes, (title, image) in zip(grid.flat, images.items(), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def tinted(image, mask):
    return np.where(mask[..., None], 0.35 * image + 0.65 * np.array([0, 160, 255]), image) / 255


def draw_images(before, after, result, shaken, unaligned, aligned, **_):
    plain = abs(before.astype(float) - after).mean(axis=2)
    images = {"before": before, "after": after, "Plain difference": plain}
    yield "changes.jpg", panels(images | {"result.mask": result.mask}, 2, 6.5)
    images = {"shaken": shaken, "Without align": unaligned.mask, "align=True": aligned.mask}
    yield "alignment.jpg", panels(images, 3, 2.4)


def draw_clouds(left, floor, parts, source, target, motion, **_):
    colours = colormaps["tab20"](parts.labels)[..., :3] * (parts.labels >= 0)[..., None]
    images = {"floor.inliers": tinted(left, floor.inliers), "parts.labels": colours}
    yield "planes.jpg", panels(images, 2, 3.4)
    figure = panels({"Outliers": left // 2 + 127, "Inliers": left // 2 + 127}, 2, 3.4)
    for axes, rows, colour in zip(
        figure.axes, (~motion.inliers, motion.inliers), ("#d55e00", BLUE), strict=True
    ):
        ends = np.stack([source[rows], target[rows]])[:, ::4]
        axes.plot(ends[..., 0], ends[..., 1], color=colour, linewidth=0.6)
    yield "matches.jpg", figure


def draw_tables(patients, found, iris, pooled, grouped, **_):
    def scatter(axes, table, x, y, outliers):
        axes.scatter(table[x][~outliers], table[y][~outliers], 12, c=BLUE, label="usual")
        axes.scatter(table[x][outliers], table[y][outliers], c=ORANGE, marker="x", label="outlier")
        axes.set(xlabel=x, ylabel=y)
        axes.legend()

    figure = Figure((9, 3.6), layout="constrained")
    for axes, pair, row in zip(
        figure.subplots(1, 2), [("age", "bmi"), ("cholesterol", "ldl")], (10, 20), strict=True
    ):
        scatter(axes, patients, *pair, np.asarray(found.outliers))
        place = patients.loc[row, list(pair)]
        axes.annotate(f"row {row}", place, (0, -14 if row == 10 else 8), textcoords="offset points")
    yield "patients.png", figure

    figure = Figure((9, 3.6), layout="constrained")
    titles = "As one population", "By species"
    for axes, result, title in zip(figure.subplots(1, 2), (pooled, grouped), titles, strict=True):
        scatter(axes, iris, "petal length (cm)", "sepal width (cm)", np.asarray(result.outliers))
        axes.set_title(title)
    yield "iris.png", figure


DRAW = {"images": draw_images, "clouds": draw_clouds, "tables": draw_tables}


def save(figure, path):
    figure.savefig(buffer := io.BytesIO(), dpi=100)
    Image.open(buffer).convert("RGB").save(path, quality=85, optimize=True)


def main():
    for name in sys.argv[1:] or DRAW:
        page = FOLDER / f"{name}.md"
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            text, names = run(page)
        page.write_text(text, encoding="utf-8")
        for file, figure in DRAW[name](**names):
            save(figure, FOLDER / "pictures" / file)


if __name__ == "__main__":
    main()
