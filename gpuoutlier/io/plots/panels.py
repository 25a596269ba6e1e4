"""Panels with scales and a legend, and the plot of distances. Matplotlib is slow to import."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D

from .pictures import write_picture

BLUE, RED = "#0072b2", "#cc283c"
MOST_POINTS = 200_000
_LEFT, _BELOW, _ABOVE, _LEGEND = 80, 60, 35, 250  # in pixels; an automatic layout draws twice
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), "#333333"),
    **dict.fromkeys(("xtick.color", "ytick.color"), "#333333"),
    "axes.formatter.limits": (-5, 9),  # Survey coordinates are given in full.
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,  # Finding a place for a title costs as much as the ticks.
    "lines.markeredgewidth": 0,
    "text.parse_math": False,
}
_DRAWING = threading.Lock()  # Matplotlib's settings belong to the whole process.


@contextlib.contextmanager
def panels(path: Path, count: int, side: int, legend: Mapping[str, str]) -> Iterator[list[Axes]]:
    """Gives squares in a row, and writes them on leaving. `legend` maps texts to colours."""
    width, height = count * (_LEFT + side) + _LEGEND, _BELOW + side + _ABOVE
    with _DRAWING, style.context(["default", _STYLE]):
        figure = Figure(figsize=(width / 100, height / 100), dpi=100)
        lefts = (_LEFT + (_LEFT + side) * np.arange(count)) / width
        row = [figure.add_axes((x, _BELOW / height, side / width, side / height)) for x in lefts]
        for axes in row:
            axes.locator_params(nbins=5)
            axes.tick_params("y", labelrotation=90)  # Long numbers then need no wider margin.
        yield row
        for label in (label for axes in row for label in axes.get_yticklabels()):
            label.set_verticalalignment("center")
        keys = [Line2D([], [], ls="", marker="o", color=colour) for colour in legend.values()]
        row[-1].legend(keys, legend, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    write_picture(path, np.asarray(canvas.buffer_rgba())[..., :3], compress_level=1)


def dots(axes: Axes, points: np.ndarray, colour: str, crowd: int, **options: Any) -> None:
    """Smaller in a larger `crowd`. Markers of one colour are far quicker than `scatter`."""
    size = 4.5 if crowd < 3_000 else 3 if crowd < 20_000 else 1.5
    axes.plot(*points.T, "o", color=colour, markersize=size, **options)


def some(rows: np.ndarray, most: int) -> np.ndarray:
    """At random, since a stride would draw stripes on an organised cloud."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def legible(name: str, otherwise: str) -> str:
    """A user's name for something, if the font has its letters."""
    font = get_font(findfont("DejaVu Sans"))
    return name[:40] if name and all(font.get_char_index(ord(c)) for c in name) else otherwise


def draw_distances(
    path: Path, distances: np.ndarray, outliers: np.ndarray, cutoffs: tuple[float, float]
) -> None:
    """Each row's classical and robust distance, not squared, with the cutoff of each."""
    known = np.vstack([distances, cutoffs])
    top = 1.08 * known.max(axis=0, where=known < 1e100, initial=1)
    rest = ~outliers & ~np.isnan(distances[:, 1])
    groups = {f"Outliers ({outliers.sum():,})": RED, f"Other rows ({rest.sum():,})": BLUE}
    with panels(path, 1, 600, groups) as (axes,):
        axes.set(xlim=(0, top[0]), xlabel="Classical distance")
        axes.set(ylim=(0, top[1]), ylabel="Robust distance", title="The lines are the cutoffs")
        for line, cutoff, limit in zip((axes.axvline, axes.axhline), cutoffs, top, strict=True):
            line(min(cutoff, limit), color="silver", linewidth=1)
        for group, colour in ((rest, BLUE), (outliers, RED)):
            rows = some(np.flatnonzero(group), MOST_POINTS)
            # An infinite distance lies on the frame.
            dots(axes, np.minimum(distances[rows], top), colour, len(rows), clip_on=False)
