"""Seeded problems, made on the device, each with our call that solves it and a check."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gpuoutlier as go
from gpuoutlier.backend import to_host

FULL_SCALE = {"uint8": 255, "uint16": 4095}
STRIP_PIXELS = 1 << 26  # Float copies of a whole scene would not fit on the card.


class Problem(NamedTuple):
    inputs: tuple
    solve: Callable  # (*inputs, device) -> the answer, with nothing left to compute
    check: Callable  # asserts on an answer from either device


def strips(height, width):
    step = max(1, STRIP_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def _f1(xp, found, truth):
    found = xp.asarray(found)
    hits, total = (found & truth).sum(axis=-1), found.sum(axis=-1) + truth.sum(axis=-1)
    return to_host(xp.asarray(2 * hits / total))


def _paint(xp, rng, reference, image, changed):
    """Waves that differ in each band, a change of exposure, noise, and one brighter block."""
    height, width, bands = reference.shape
    pace = 0.05 + 0.1 * rng.random((2, bands), dtype=np.float32)
    down, across = (
        xp.sin(xp.arange(length, dtype=np.float32)[:, None] * pace[axis])
        for axis, length in enumerate((height, width))
    )
    for rows in strips(height, width):
        base = 0.5 + 0.25 * (down[rows, None] + across)
        before, after = 0.1 + 0.6 * base, 0.12 + 0.5 * base + 0.08 * base * base
        top, bottom = (max(0, edge - rows.start) for edge in (changed[0].start, changed[0].stop))
        after[top:bottom, changed[1]] += 0.22
        for target, values in ((reference, before), (image, after)):
            values += 0.007 * rng.standard_normal(base.shape, dtype=np.float32)
            target[rows] = (FULL_SCALE[target.dtype.name] * values).astype(target.dtype)


def changes(xp, shape, bands=1, dtype="uint8"):
    """One pair of shape (height, width), or a batch of (pairs, height, width)."""
    rng, (height, width) = xp.random.default_rng(0), shape[-2:]
    changed = tuple(slice(side // 3, side // 3 + side // 4) for side in (height, width))
    pair = tuple(xp.empty((*shape, bands), dtype) for _ in range(2))
    for item in np.ndindex(shape[:-2]):
        _paint(xp, rng, pair[0][item], pair[1][item], changed)
    detect = go.detect_changes if len(shape) == 2 else go.detect_changes_batch

    def check(mask):
        assert mask.shape == shape
        for item in np.ndindex(shape[:-2]):
            found = xp.asarray(mask[item])
            hits, area = int(found[changed].sum()), found[changed].size
            assert 2 * hits / (int(found.sum()) + area) > 0.95

    return Problem(pair, lambda *images, device: detect(*images, device=device).mask, check)


def opening(xp, side, size):
    """Squares wider than the footprint, among specks that hold none, so the answer is known."""
    rng, period = xp.random.default_rng(0), 4 * size
    phase = xp.remainder(xp.arange(side), period)
    whole = xp.arange(side) < side // period * period
    inside, moat = whole & (phase > 0) & (phase <= 2 * size), xp.remainder(phase, size - 1) == 0
    squares = inside[:, None] & inside
    # Specks keep off a grid finer than the footprint, and off the squares' rims.
    clear = moat | (phase == 2 * size + 1) | (xp.arange(side) == side - 1)
    specks = (rng.random((side, side), dtype=np.float32) < 0.5) & ~clear[:, None] & ~clear

    def check(mask):
        assert bool((xp.asarray(mask) == squares).all())

    solve = functools.partial(go.morphology.opening, footprint=size)
    return Problem((squares | specks,), solve, check)


def _plane_in_clutter(xp, count, outliers):
    rng = xp.random.default_rng(0)
    points = 100 * rng.random((count, 3), dtype=np.float32)
    truth = rng.random(count, dtype=np.float32) >= outliers
    noise = 0.02 * rng.standard_normal(count, dtype=np.float32)
    heights = 30 + 0.2 * points[:, 0] + 0.1 * points[:, 1] + noise
    points[:, 2] = xp.where(truth, heights, points[:, 2])
    return points, truth


def plane(xp, count, outliers=0.8):
    points, truth = _plane_in_clutter(xp, count, outliers)

    def check(inliers):
        assert _f1(xp, inliers, truth) > 0.95

    return Problem((points,), lambda x, device: go.ransac(x, "plane", device=device).inliers, check)


def segments(xp, count):
    points, truth = _plane_in_clutter(xp, count, 0.2)

    def check(labels):
        assert _f1(xp, labels == 0, truth) > 0.95

    return Problem((points,), lambda x, device: go.segment(x, "plane", device=device).labels, check)


def normals(xp, count):
    points, _ = _plane_in_clutter(xp, count, 0)
    points[:, :2] *= math.sqrt(count) / 100  # a point in each unit of area
    truth = np.array([-20, -10, math.sqrt(count)])

    def check(found):
        assert np.median(abs(to_host(found) @ truth)) > 0.99 * np.linalg.norm(truth)

    return Problem(
        (points,), lambda x, device: go.estimate_normals(x, device=device).normals, check
    )


def homographies(xp, count, matches=1000):
    """Half of the matches are wrong, and the rest have half a pixel of noise."""
    rng, shape = xp.random.default_rng(0), (count, matches)
    source, wrong = (rng.random((*shape, 2), dtype=np.float32) for _ in range(2))
    bend = 0.1 * rng.standard_normal((count, 1, 3, 3), dtype=np.float32)
    warp = xp.eye(3, dtype=np.float32) + xp.clip(bend, -0.15, 0.15)
    mapped = source[..., :1] * warp[..., 0] + source[..., 1:] * warp[..., 1] + warp[..., 2]
    truth = rng.random(shape, dtype=np.float32) < 0.5
    target = 1000 * xp.where(truth[..., None], mapped[..., :2] / mapped[..., 2:], wrong)
    target += 0.5 * rng.standard_normal(target.shape, dtype=np.float32)

    def solve(*pair, device):
        return go.ransac_batch(pair, "homography", device=device).inliers

    def check(inliers):
        assert np.mean(_f1(xp, inliers, truth) > 0.9) > 0.99

    return Problem((1000 * source, target), solve, check)


def tables(xp, shape):
    """One table of shape (rows, columns), or a batch. A tenth of the rows lie far off."""
    values, planted = xp.random.default_rng(0).standard_normal(shape), shape[-2] // 10
    values[..., :planted, :] += 12
    fit = go.mcd if len(shape) == 2 else go.mcd_batch

    def check(outliers):
        assert float(outliers[..., :planted].mean()) > 0.99
        assert float(outliers[..., planted:].mean()) < 0.15

    return Problem((values,), lambda x, device: fit(x, device=device).outliers, check)


def polynomial(xp, count):
    rng = xp.random.default_rng(0)
    x = rng.random(count)
    y = 1 + 2 * x + 3 * x * x + 0.001 * rng.standard_normal(count)

    def check(coefficients):
        assert np.allclose(to_host(coefficients), [1, 2, 3], atol=0.02)

    return Problem((x, y), functools.partial(go.polyfit, degree=2), check)
