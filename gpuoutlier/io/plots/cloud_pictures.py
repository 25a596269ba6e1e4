"""Plots of points and matches, coloured by the structure that each belongs to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.transforms import IdentityTransform

from .panels import BLUE, MOST_POINTS, RED, dots, legible, panels, some

_MOST_LINES, _MOST_NAMED = 400, 20
_GREY, _CURVE = "#b9b9b9", "#141414"
_COLOURS = [
    BLUE, "#e67800", "#009e73", RED, "#8c50be",
    "#c8aa00", "#46beeb", "#eb6ebe", "#825028", "#78c828",
]  # fmt: skip
_OBLIQUE = np.array([[0.819, 0.574, 0], [-0.287, 0.410, 0.866]])  # right, and up


def draw_points(
    path: Path,
    points: np.ndarray,
    labels: np.ndarray,
    names: Sequence[str],
    columns: Sequence[str] = "xyz",
    curve: np.ndarray | None = None,
    counts: Sequence[int] = (),
) -> None:
    """Outliers (-1) in grey, under structures (from 0) in colour; three views if in 3-D.

    `names` has one for each structure, and last one for the outliers. `curve` is a polyline of
    shape (m, 2) over 2-D points. If the points are a sample, `counts` has the true number of
    outliers and of each structure, and no structure is numbered.
    """
    points, labels, legend = _drawable(points, labels, names, counts)
    x, y, *z = map(legible, (f"column {c}" if c.isdecimal() else c for c in columns), "xyz")
    views = [("", x, y, points)]
    if points.shape[1] == 3:
        oblique = (points - _bulk(points).mean(axis=0)) @ _OBLIQUE.T
        views = [("Top", x, y, points[:, :2]), ("Front", x, z[0], points[:, ::2])]
        views.append(("Oblique, about the centre", "", "", oblique))
    with panels(path, len(views), 840 if len(views) == 1 else 560, legend) as row:
        for axes, (title, across, up, flat) in zip(row, views, strict=True):
            axes.set(title=title, xlabel=across, ylabel=up)
            _view(axes, flat, labels, numbered=len(names) > 2 and not counts)
        if curve is not None:
            row[0].plot(*curve.T, color=_CURVE, linewidth=1.5)


def draw_matches(path: Path, matches: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    """Both ends side by side, joined by lines: y down if in 2-D, and from the top if in 3-D."""
    matches, labels, legend = _drawable(matches, labels, names)
    halves = np.array_split(matches, 2, axis=1)
    with panels(path, 2, 640, legend) as row:
        places, shown = [], np.ones(len(labels), bool)
        for axes, half, title in zip(row, halves, ("Source", "Target"), strict=True):
            flat, end = half.shape[1] == 2, half[:, :2]
            axes.set(title=title if flat else f"{title}, from the top", xlabel="x", ylabel="y")
            _view(axes, end, labels, numbered=len(names) > 2)
            axes.yaxis.set_inverted(flat)
            places.append(axes.transData.transform(end))
            shown &= ((places[-1] >= axes.bbox.min) & (places[-1] <= axes.bbox.max)).all(axis=1)
        wrong = some(np.flatnonzero(shown & (labels < 0)), _MOST_LINES // 4)
        rows = np.r_[wrong, some(np.flatnonzero(shown & (labels >= 0)), _MOST_LINES)]
        lines = LineCollection(
            np.stack(places, axis=1)[rows], transform=IdentityTransform(),
            colors=[_colour(label) for label in labels[rows]], linewidths=0.7, alpha=0.4,
        )  # fmt: skip
        row[0].figure.add_artist(lines)


def _drawable(
    points: np.ndarray, labels: np.ndarray, names: Sequence[str], counts: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """The rows to draw, their labels, and a legend that counts the undrawn too."""
    with np.errstate(invalid="ignore"):  # The largest floats stand for no data, and overflow.
        usable = np.flatnonzero((abs(points) < 1e38).all(axis=1))
    counts = counts or np.bincount(labels[usable].astype(int) + 1, minlength=len(names)).tolist()
    named = [*range(len(names) - 1)[:_MOST_NAMED], -1]
    legend = {f"{names[label]} ({counts[label + 1]:,})": _colour(label) for label in named}
    if len(names) > len(named):
        legend[f"and {len(names) - len(named):,} more"] = "none"
    rows = some(usable, MOST_POINTS)
    return points[rows].astype(np.float64), labels[rows].astype(np.int64), legend


def _view(axes: Axes, points: np.ndarray, labels: np.ndarray, numbered: bool) -> None:
    """A square of equal aspect about the bulk of the points, and of each structure."""
    boxes = [_bulk(points)]
    for label in np.unique(labels).tolist():  # Later structures are smaller, so they go on top.
        own = points[labels == label]
        # A few strays must stand out from a large scan.
        crowd = len(points) if label < 0 else min(len(points), 20 * len(own))
        dots(axes, own, _colour(label), crowd)
        if 0 <= label < 50:
            boxes.append(_bulk(own))
        if numbered and 0 <= label < _MOST_NAMED:
            x, y = own[abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            box = {"boxstyle": "round,pad=0.2", "fc": _colour(label), "ec": "white"}
            axes.annotate(
                str(label), (x, y), (4, 4), textcoords="offset points", color="white", bbox=box
            )
    low, high = np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))
    # Matplotlib widens limits that it cannot tell apart, each axis on its own.
    half = max(0.54 * (high - low).max() or 0.5, 1e-12 * abs(high).max())
    across, up = (low / 2 + high / 2)[:, None] + (-half, half)
    axes.set(xlim=across, ylim=up)


def _bulk(points: np.ndarray) -> np.ndarray:
    """The corners of the box about all but the points that lie far from the rest."""
    if not len(points):
        return np.zeros((2, points.shape[1]))
    low = np.quantile(points, 0.05, 0, method="higher")
    high = np.quantile(points, 0.95, 0, method="lower")
    reach = abs(high - low).max() or np.inf
    near = points[((points >= low - reach) & (points <= high + reach)).all(axis=1)]
    near = near if len(near) else points
    return np.array([near.min(axis=0), near.max(axis=0)])


def _colour(label: int) -> str:
    if label < len(_COLOURS):
        return _GREY if label < 0 else _COLOURS[label]
    # Steps of the golden ratio keep successive hues far apart.
    return to_hex(tuple(hsv_to_rgb((label * 0.618034 % 1, 0.8, 0.55 + 0.15 * (label % 3)))))
