"""Turns the runs and sums of complete regions into records."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .ground import Georeference
from .joining import continues, first_members, reading_order, renumbered
from .region import Outline, Region
from .tracing import Rings, trace

_ROUNDING = 1e-12  # Ten pixels of 0.3 x 0.3 must count as 0.9.
_MINOR = 0.1  # of the largest mean residual; a band that moved less has no say in the direction
_DIRECTIONS = ("mixed", "brighter", "darker")


def measure(
    ground: Georeference, min_area: float, runs: np.ndarray, labels: np.ndarray, sums: np.ndarray
) -> list[Region]:
    """`labels` index `sums`. Labels that no run has are passed over."""
    if not len(runs):
        return []
    runs, labels = _mended(runs, labels)
    areas = ground.areas(runs, labels, len(sums))
    kept = (areas > 0) & (areas >= min_area * (1 - _ROUNDING))
    if not kept.any():
        return []
    chosen = kept[labels]
    runs, labels, areas = runs[chosen], renumbered(kept)[labels[chosen]], areas[kept]
    pixels, centroids = _moments(ground, runs, labels)
    means = sums[kept] / pixels[:, None]
    bounds, outlines = _outlines(ground, trace(runs, labels))
    fields = (
        pixels.astype(np.int64).tolist(),
        areas.tolist(),
        _tuples(centroids),
        _tuples(bounds),
        means[:, 0].tolist(),
        _tuples(means[:, 1:]),
        _directions(means[:, 1:]),
        _tuples(runs[first_members(labels, len(areas)), :2]),
        outlines,
    )
    return list(itertools.starmap(Region, zip(*fields, strict=True)))


def _mended(runs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs as one tile would have given them, so that nothing later depends on the tiling."""
    order = reading_order(runs)
    runs, whole = runs[order], np.ones(len(runs) + 1, bool)
    whole[1:-1] = ~continues(runs)
    mended = runs[whole[:-1]]
    mended[:, 2] = runs[whole[1:], 2]
    return mended, labels.take(order.compress(whole[:-1]))


def _moments(
    ground: Georeference, runs: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, starts, stops = runs.T
    lengths = stops - starts
    pixels = np.bincount(labels, lengths)
    middles = (starts + lengths / 2, rows + 0.5)
    return pixels, ground.locate(*(np.bincount(labels, lengths * m) / pixels for m in middles))


def _tuples(table: np.ndarray) -> Iterator[Any]:
    return zip(*table.T.tolist(), strict=True)


def _directions(residuals: np.ndarray) -> list[str]:
    highest, lowest = residuals.max(axis=1), residuals.min(axis=1)
    brighter = (highest > 0) & (lowest >= -_MINOR * highest)
    darker = (lowest < 0) & (highest <= -_MINOR * lowest)
    return [_DIRECTIONS[k] for k in ((brighter + 2 * darker) % 3).tolist()]


def _outlines(ground: Georeference, rings: Rings) -> tuple[np.ndarray, list[Outline]]:
    corners, stops = rings.corners, np.cumsum(rings.sizes)
    starts = stops - rings.sizes
    if ground.determinant > 0:  # The map is a mirror of the image as shown.
        corners = corners[np.repeat(starts + stops - 1, rings.sizes) - np.arange(len(corners))]
    vertices = ground.locate(*corners.T)

    shells, sizes = np.flatnonzero(rings.is_shell), rings.sizes.tolist()
    polygons = [tuple(sizes[some]) for some in _slices(shells)]
    first_polygons = np.flatnonzero(np.diff(rings.regions[shells], prepend=-1))
    first_vertices = starts[shells[first_polygons]]
    bounds = [extreme.reduceat(vertices, first_vertices) for extreme in (np.minimum, np.maximum)]
    outlines = [
        Outline(vertices[own].tobytes(), tuple(polygons[parts]))
        for own, parts in zip(_slices(first_vertices), _slices(first_polygons), strict=True)
    ]
    return np.hstack(bounds), outlines


def _slices(starts: np.ndarray) -> Iterator[slice]:
    return itertools.starmap(slice, itertools.pairwise([*starts.tolist(), None]))
