"""Pictures of points and matches, coloured by the structure that each belongs to."""

import colorsys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..errors import InputError
from .outputs import check_suffix
from .pictures import PICTURE_SUFFIXES, side_by_side, write_picture

_MOST_POINTS, _MOST_LINES = 400_000, 400
_GREY, _CURVE = (185, 185, 185), (20, 20, 20)
_COLOURS = [
    (0, 114, 178), (230, 120, 0), (0, 158, 115), (204, 40, 60), (140, 80, 190),
    (200, 170, 0), (70, 190, 235), (235, 110, 190), (130, 80, 40), (120, 200, 40),
]  # fmt: skip
# The rows point right, up, and towards the viewer.
_VIEWS = {
    "Top (x, y)": np.eye(3),
    "Front (x, z)": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "Oblique": np.array([[0.819, 0.574, 0], [-0.287, 0.410, 0.866], [0.497, -0.709, 0.5]]),
}


def draw_points(
    path: str | Path, points: np.ndarray, labels: np.ndarray, *, curve: np.ndarray | None = None
) -> None:
    """Outliers (-1) in grey, under structures (from 0) in colour; three views if in 3-D.

    `curve` is a polyline of shape (m, 2) over 2-D points. A row of NaN breaks it.
    """
    (points,), labels = _drawable(Path(path), [points], labels)
    if points.shape[1] == 3:
        if curve is not None:
            raise InputError("a curve can be drawn only over 2-D points")
        panels = {title: _view(points @ axes.T, labels) for title, axes in _VIEWS.items()}
        write_picture(Path(path), side_by_side(panels))
        return
    frame = _Frame(points, labels, 900)
    sheet = Image.fromarray(_dots(frame, points, labels))
    if curve is not None:
        _draw_curve(sheet, frame, np.asarray(curve, np.float64))
    write_picture(Path(path), side_by_side({frame.ranges: np.asarray(sheet)}))


def draw_matches(
    path: str | Path, source: np.ndarray, target: np.ndarray, labels: np.ndarray
) -> None:
    """Both ends side by side, joined by lines: y down if in 2-D, and from the top if in 3-D."""
    ends, labels = _drawable(Path(path), [source, target], labels)
    flat = ends[0].shape[1] == 2
    ends = [end[:, :2] * (1, -1 if flat else 1) for end in ends]
    size, gap = 720, 16
    frames = [_Frame(end, labels, size) for end in ends]
    panels = [_dots(frame, end, labels) for frame, end in zip(frames, ends, strict=True)]
    sheet = Image.fromarray(
        np.hstack([panels[0], np.full((size, gap, 3), 255, np.uint8), panels[1]])
    )
    left, right = (frame.pixels(end) for frame, end in zip(frames, ends, strict=True))
    shown = frames[0].holds(left) & frames[1].holds(right)
    lines, colours = np.c_[left, right + np.array([size + gap, 0])], _colours(labels)
    draw = ImageDraw.Draw(sheet, "RGBA")
    for group, most, opacity in (
        (labels < 0, _MOST_LINES // 4, 70),
        (labels >= 0, _MOST_LINES, 130),
    ):
        for row in _some(np.flatnonzero(group & shown), most):
            draw.line(lines[row].tolist(), (*colours[row].tolist(), opacity))
    title = "Source (left) and target (right)" + ("" if flat else ", from the top")
    write_picture(Path(path), side_by_side({title: np.asarray(sheet)}))


class _Frame:
    """A square of equal aspect about the bulk of the points, and of each structure."""

    def __init__(self, points: np.ndarray, labels: np.ndarray, size: int) -> None:
        groups = [
            points,
            *(points[labels == label] for label in np.unique(labels[labels >= 0])[:50]),
        ]
        corners = np.vstack([_bulk(group[:, :2]) for group in groups])
        low, high = corners.min(axis=0), corners.max(axis=0)
        self.size, self.centre = size, low / 2 + high / 2
        self.side = 1.08 * float((high - low).max()) or 1.0
        digits = int(np.clip(3 - np.floor(np.log10(self.side)), 0, 12))
        edges = zip("xy", self.centre - self.side / 2, self.centre + self.side / 2, strict=True)
        self.ranges = ",   ".join(
            f"{axis} from {start:.{digits}f} to {end:.{digits}f}" for axis, start, end in edges
        )

    def pixels(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((points[:, :2] - self.centre) / self.side * (1, -1) + 0.5) * self.size

    def holds(self, pixels: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce((pixels >= 0) & (pixels < self.size), axis=1)


def _bulk(points: np.ndarray) -> np.ndarray:
    """The corners of the box about all but the points that lie far from the rest."""
    if not len(points):
        return np.zeros((2, points.shape[1]))
    low, high = (
        np.quantile(points, 0.05, 0, method="higher"),
        np.quantile(points, 0.95, 0, method="lower"),
    )
    reach = abs(high - low).max() or np.inf
    near = points[((points >= low - reach) & (points <= high + reach)).all(axis=1)]
    near = near if len(near) else points
    return np.array([near.min(axis=0), near.max(axis=0)])


def _drawable(
    path: Path, arrays: list[np.ndarray], labels: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    check_suffix(path, "the picture", PICTURE_SUFFIXES)
    arrays, labels = [np.asarray(array) for array in arrays], np.asarray(labels)
    shapes = [array.shape for array in arrays]
    if labels.ndim != 1 or set(shapes) not in ({(len(labels), 2)}, {(len(labels), 3)}):
        raise InputError(
            f"points need shape (n, 2) or (n, 3) and labels (n,), not {shapes}, {labels.shape}"
        )
    if labels.dtype.kind not in "iu":
        raise InputError(f"labels must be integers, with -1 for an outlier, not {labels.dtype}")
    with np.errstate(invalid="ignore"):  # The largest floats stand for no data, and overflow.
        usable = np.all([(abs(array) < 1e38).all(axis=1) for array in arrays], axis=0)
    rows = _some(np.flatnonzero(usable), _MOST_POINTS)
    return [array[rows].astype(np.float64) for array in arrays], labels[rows].astype(np.int64)


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    """At random, since a stride would draw stripes on an organised cloud."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _colours(labels: np.ndarray) -> np.ndarray:
    present, index = np.unique(labels, return_inverse=True)
    return np.array([_colour(label) for label in present.tolist()], np.uint8).reshape(-1, 3)[index]


def _colour(label: int) -> tuple[int, ...]:
    if label < len(_COLOURS):
        return _GREY if label < 0 else _COLOURS[label]
    # Steps of the golden ratio keep successive hues far apart.
    parts = colorsys.hsv_to_rgb(label * 0.618034 % 1, 0.8, 0.55 + 0.15 * (label % 3))
    return tuple(round(255 * part) for part in parts)


def _view(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return _dots(_Frame(points, labels, 640), points, labels)


def _dots(frame: _Frame, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A third coordinate is nearness: near points hide far ones, and are darker."""
    pixels, size = frame.pixels(points), frame.size
    shown = frame.holds(pixels)
    pixels, points, labels = pixels[shown].astype(int), points[shown], labels[shown]
    colours, nearness = _colours(labels), np.zeros(len(points))
    if points.shape[1] == 3:
        far, near = _bulk(points[:, 2:])[:, 0]
        nearness = np.clip((points[:, 2] - far) / (near - far or 1), 0, 1)
        colours = (colours + (255 - colours) * 0.4 * (1 - nearness[:, None])).astype(np.uint8)
    order = np.lexsort((nearness, labels >= 0))
    x, y = pixels[order].T
    width = 5 if len(x) < 3_000 else 3 if len(x) < 20_000 else 2 if len(x) < 100_000 else 1
    top = np.full((size + width, size + width), -1)
    for down, across in np.ndindex(width, width):
        if width < 5 or down % 4 or across % 4:  # Large dots lose their corners.
            np.maximum.at(top, (y + down, x + across), np.arange(len(x)))
    palette = np.vstack([colours[order], np.full((1, 3), 255, np.uint8)])
    picture = palette[top[width // 2 :, width // 2 :][:size, :size]]
    picture[[0, -1]] = picture[:, [0, -1]] = 120
    return picture


def _draw_curve(sheet: Image.Image, frame: _Frame, curve: np.ndarray) -> None:
    if curve.ndim != 2 or curve.shape[1] != 2:
        raise InputError(f"curve must have shape (m, 2), not {curve.shape}")
    pixels, draw = frame.pixels(curve), ImageDraw.Draw(sheet)
    # Pillow's coordinates overflow, so each segment is first cut to the frame.
    with np.errstate(all="ignore"):
        start, step = pixels[:-1], np.diff(pixels, axis=0)
        crossings = (np.array([-2, frame.size + 2])[:, None, None] - start) / step
        enter = crossings.min(axis=0).max(axis=1, initial=0)[:, None]
        leave = crossings.max(axis=0).min(axis=1, initial=1)[:, None]
        segments = np.c_[start + enter * step, start + leave * step]
    for segment in segments[(enter <= leave)[:, 0] & np.isfinite(segments).all(axis=1)]:
        draw.line(segment.tolist(), _CURVE, 2)
