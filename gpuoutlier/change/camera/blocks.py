"""Matches blocks of the reduced copies near where a transform puts them, and fits it anew."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl, to_host
from . import tuning
from .correlation import vertex
from .transforms import Point, apply
from .windows import Shape, warp

_SIDE, _REACH = 16, 4  # cells
_DETAILED = 4.0  # the sum of squared gradients that a block needs
_STILL = 0.6  # cells
FEWEST = 12  # inliers. Fewer lie close together, and say nothing of the rest of the image.
_MOST_TRIALS = 2000
_LIKENESS, _PROMISE, _IS_CORNER, _IS_STILL, _SCORES = range(5)


class Matches(NamedTuple):
    """Of each item. The arrays of blocks are on the device, and the rest on the host."""

    sources: Array  # (items, blocks, 2), in pixels
    targets: Array  # NaN where a block has no match
    transforms: np.ndarray
    likeness: np.ndarray  # of the copies, just as the transform puts them
    promise: np.ndarray  # of the detailed blocks, each where it matches best
    corners: np.ndarray  # how many blocks have one
    still: np.ndarray  # the share of those that lie where the transform says

    def only(self, device: Device, items: np.ndarray) -> "Matches":
        own = device.put(items)
        return Matches(self.sources[own], self.targets[own], *(part[items] for part in self[2:]))

    def take(self, device: Device, other: "Matches", chosen: np.ndarray) -> None:
        """Replace the chosen items' by the other's."""
        device.xp.copyto(self.targets, other.targets, where=device.put(chosen)[:, None, None])
        for own, given in zip(self[2:], other[2:], strict=True):
            own[chosen] = given[chosen]


def match(device: Device, reference: Array, image: Array, cell: int, given: np.ndarray) -> Matches:
    """Of two fields of gradients."""
    xp, items, shape = device.xp, len(image), Shape(*image.shape[1:])
    blocks = shape.rows * shape.columns // (_SIDE * _SIDE)
    transforms = device.put(given)
    moved = warp(device, image, transforms[:, None], cell, 0.0)
    sources, targets = xp.empty((items, blocks, 2)), xp.empty((items, blocks, 2))
    scores = xp.empty((items, blocks, _SCORES))
    device.run(
        match_blocks, items * blocks, reference, int(len(reference) == 1), moved, shape,
        transforms, cell, sources, targets, scores, cost=6000,
    )  # fmt: skip
    likeness, promise, corners, still = to_host(scores.sum(axis=1)).T
    return Matches(
        sources, targets, given.copy(), likeness, promise, corners, still / np.maximum(corners, 1)
    )


def fit(device: Device, matches: Matches, cell: int) -> np.ndarray:
    """The homography that most blocks follow, or NaN."""
    # A plain shift never comes here, and need not wait for these.
    from ...consensus import estimator
    from ...consensus.limits import Limits
    from ...consensus.models import HOMOGRAPHY
    from ...consensus.rows import Stack

    items, blocks = matches.sources.shape[:2]
    ends = matches.sources.reshape(-1, 2), matches.targets.reshape(-1, 2)
    stack = Stack(*ends, None, blocks * np.arange(items + 1))
    settings = estimator.Settings(threshold=tuning.INLIER * cell, max_trials=_MOST_TRIALS)
    fits = estimator.fit(device, stack, HOMOGRAPHY, Limits(), settings)
    support = to_host(fits.inliers.reshape(items, blocks).sum(axis=1))
    return np.where(support[:, None, None] >= FEWEST, fits.params(), np.nan)


@kl.routine
def _product(first: kl.Pointer, second: kl.Pointer, shape: Shape, at: Point, by: Point) -> float:
    """Of a block with the one that far from it. One sensor may see dark for bright."""
    size, sums = shape.rows * shape.columns, kl.lanes(0, np.float32)
    for row in range(max(at.y, -by.y), min(at.y + _SIDE, shape.rows - by.y)):
        start = row * shape.columns + at.x
        for axis in range(2):
            own = kl.load(first, 1, axis * size + start, 2 * size)
            sums += own * kl.load(
                second, 1, axis * size + start + by.y * shape.columns + by.x, 2 * size
            )
    return abs(kl.lane_sum(kl.where(kl.lane_index() < _SIDE, sums, 0)))


@kl.element
def _weakest(field: kl.Pointer, shape: Shape, at: Point, detail: float) -> float:
    """The smaller eigenvalue of the block's structure tensor, whose trace is `detail`."""
    size, gap, cross = shape.rows * shape.columns, kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for row in range(at.y, at.y + _SIDE):
        start = row * shape.columns + at.x
        down, across = kl.load(field, 1, start, size), kl.load(field + size, 1, start, size)
        gap, cross = gap + (down * down - across * across), cross + 2 * down * across
    first = kl.lane_sum(kl.where(kl.lane_index() < _SIDE, gap, 0))
    second = kl.lane_sum(kl.where(kl.lane_index() < _SIDE, cross, 0))
    return (detail - math.sqrt(first * first + second * second)) / 2


@kl.kernel(kl.Scope.WARP, compact=True)
def match_blocks(
    index: int, references: kl.Pointer, shared: int, images: kl.Pointer, shape: Shape,
    transforms: kl.Pointer, cell: int, sources: kl.Pointer, targets: kl.Pointer, scores: kl.Pointer,
) -> None:  # fmt: skip
    size, across = shape.rows * shape.columns, shape.columns // _SIDE
    item, block = index // (size // (_SIDE * _SIDE)), index % (size // (_SIDE * _SIDE))
    u, v = references + 2 * size * item * (1 - shared), images + 2 * size * item
    at, none = Point(block % across * _SIDE, block // across * _SIDE), Point(0, 0)
    detail, likeness = _product(u, u, shape, at, none), _product(u, v, shape, at, none)
    is_detailed = detail > _DETAILED
    is_corner = _weakest(u, shape, at, detail) > tuning.CORNER * detail and is_detailed
    best, x, y, side = likeness, 0, 0, 2 * _REACH + 1
    for k in range(side * side if is_detailed else 0):
        by = Point(k % side - _REACH, k // side - _REACH)
        # In a repeating pattern, the nearest match should win.
        score = _product(u, v, shape, at, by) * (1 - 0.01 * (abs(by.x) + abs(by.y)))
        if score > best:
            best, x, y = score, by.x, by.y
    source = Point((at.x + _SIDE / 2) * cell - 0.5, (at.y + _SIDE / 2) * cell - 0.5)
    right, down = math.nan, math.nan
    if is_detailed and best > tuning.ALIKE * detail and max(abs(x), abs(y)) < _REACH:
        best = _product(u, v, shape, at, Point(x, y))
        before = _product(u, v, shape, at, Point(x - 1, y))
        right = x + vertex(before, best, _product(u, v, shape, at, Point(x + 1, y)))
        before = _product(u, v, shape, at, Point(x, y - 1))
        down = y + vertex(before, best, _product(u, v, shape, at, Point(x, y + 1)))
    target = apply(transforms + 9 * item, Point(source.x + right * cell, source.y + down * cell))
    if kl.leader():
        sources[2 * index], sources[2 * index + 1] = source.x, source.y
        targets[2 * index], targets[2 * index + 1] = target.x, target.y
        own = scores + index * _SCORES
        own[_LIKENESS], own[_IS_CORNER] = likeness, 1.0 if is_corner else 0.0
        own[_PROMISE] = best if is_detailed else 0.0
        own[_IS_STILL] = 1.0 if is_corner and right * right + down * down < _STILL * _STILL else 0.0
