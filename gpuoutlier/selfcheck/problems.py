"""Seeded problems, made with NumPy or CuPy, each with the call that solves it and a check."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import morphology
from ..api.change import detect_changes, detect_changes_batch
from ..api.mcd import mcd, mcd_batch
from ..api.normals import estimate_normals
from ..api.polyfit import polyfit
from ..api.ransac import ransac, ransac_batch
from ..api.scans import find_strays
from ..api.segment import segment
from ..api.terrain import find_ground
from ..backend import Array, to_host
from ..change.methods import Rerun

FULL_SCALE = {"uint8": 255, "uint16": 4095}
STRIP_PIXELS = 1 << 26  # Float copies of a whole scene would not fit on the card.


class Problem(NamedTuple):
    inputs: tuple[Array, ...]
    solve: Callable[..., Array]  # (*inputs, device) -> the answer, with nothing left to compute
    is_right: Callable[[Array], Any]  # of an answer from either device

    def check(self, answer: Array) -> None:
        if not self.is_right(answer):
            raise AssertionError("the answer misses what was planted")


def strips(height: int, width: int) -> list[slice]:
    step = max(1, STRIP_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def _f1(xp: Any, found: Array, truth: Array) -> np.ndarray:
    found = xp.asarray(found)
    hits, total = (found & truth).sum(axis=-1), found.sum(axis=-1) + truth.sum(axis=-1)
    return to_host(xp.asarray(2 * hits / total))


def _paint(xp: Any, rng: Any, reference: Array, image: Array, changed: tuple[slice, ...]) -> None:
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


def changes(xp: Any, shape: tuple[int, ...], bands: int = 1, dtype: str = "uint8") -> Problem:
    """One pair of shape (height, width), or a batch of (pairs, height, width)."""
    rng, (height, width) = xp.random.default_rng(0), shape[-2:]
    changed = tuple(slice(side // 3, side // 3 + side // 4) for side in (height, width))
    pair = tuple(xp.empty((*shape, bands), dtype) for _ in range(2))
    for item in np.ndindex(shape[:-2]):
        _paint(xp, rng, pair[0][item], pair[1][item], changed)
    detect = detect_changes if len(shape) == 2 else detect_changes_batch

    def is_right(mask: Array) -> Any:
        for item in np.ndindex(shape[:-2]):
            found = xp.asarray(mask[item])
            hits, area = int(found[changed].sum()), found[changed].size
            if 2 * hits / (int(found.sum()) + area) <= 0.95:
                return False
        return mask.shape == shape

    return Problem(pair, lambda *images, device: detect(*images, device=device).mask, is_right)


def _with_options(problem: Problem, **options: Any) -> Problem:
    return problem._replace(
        solve=lambda *pair, device: detect_changes(*pair, device=device, **options).mask
    )


def rerun(xp: Any, shape: tuple[int, int]) -> Problem:
    return _with_options(changes(xp, shape), method=Rerun())


def aligned(xp: Any, shape: tuple[int, int]) -> Problem:
    """The image is two pixels off. Grain that both share shows that, where waves would not."""
    problem = changes(xp, shape)
    grain = (24 * xp.random.default_rng(1).random(shape, dtype=np.float32)).astype(np.uint8)[
        ..., None
    ]
    reference, image = (one + grain for one in problem.inputs)
    return _with_options(problem._replace(inputs=(xp.roll(reference, 2, 1), image)), align=True)


def opening(xp: Any, side: int, size: int) -> Problem:
    """Squares wider than the footprint, among specks that hold none, so the answer is known."""
    rng, period = xp.random.default_rng(0), 4 * size
    phase = xp.remainder(xp.arange(side), period)
    whole = xp.arange(side) < side // period * period
    inside, moat = whole & (phase > 0) & (phase <= 2 * size), xp.remainder(phase, size - 1) == 0
    squares = inside[:, None] & inside
    # Specks keep off a grid finer than the footprint, and off the squares' rims.
    clear = moat | (phase == 2 * size + 1) | (xp.arange(side) == side - 1)
    specks = (rng.random((side, side), dtype=np.float32) < 0.5) & ~clear[:, None] & ~clear

    def is_right(mask: Array) -> Any:
        return bool((xp.asarray(mask) == squares).all())

    solve = functools.partial(morphology.opening, footprint=size)
    return Problem((squares | specks,), solve, is_right)


def _plane_in_clutter(xp: Any, count: int, outliers: float) -> tuple[Array, Array]:
    rng = xp.random.default_rng(0)
    points = 100 * rng.random((count, 3), dtype=np.float32)
    truth = rng.random(count, dtype=np.float32) >= outliers
    noise = 0.02 * rng.standard_normal(count, dtype=np.float32)
    heights = 30 + 0.2 * points[:, 0] + 0.1 * points[:, 1] + noise
    points[:, 2] = xp.where(truth, heights, points[:, 2])
    return points, truth


def plane(xp: Any, count: int, outliers: float = 0.8) -> Problem:
    points, truth = _plane_in_clutter(xp, count, outliers)

    def is_right(inliers: Array) -> Any:
        return _f1(xp, inliers, truth) > 0.95

    return Problem((points,), lambda x, device: ransac(x, "plane", device=device).inliers, is_right)


def segments(xp: Any, count: int) -> Problem:
    points, truth = _plane_in_clutter(xp, count, 0.2)

    def is_right(labels: Array) -> Any:
        return _f1(xp, labels == 0, truth) > 0.95

    return Problem((points,), lambda x, device: segment(x, "plane", device=device).labels, is_right)


def normals(xp: Any, count: int) -> Problem:
    points, _ = _plane_in_clutter(xp, count, 0)
    points[:, :2] *= math.sqrt(count) / 100  # a point in each unit of area
    truth = np.array([-20, -10, math.sqrt(count)])

    def is_right(found: Array) -> Any:
        return np.median(abs(to_host(found) @ truth)) > 0.99 * np.linalg.norm(truth)

    return Problem(
        (points,), lambda x, device: estimate_normals(x, device=device).normals, is_right
    )


def strays(xp: Any, count: int) -> Problem:
    """A floor with a point in each unit of area, of which a hundredth float above it."""
    rng = xp.random.default_rng(0)
    points, truth = math.sqrt(count) * rng.random((count, 3)), rng.random(count) < 0.01
    points[:, 2] = 0.03 * rng.standard_normal(count) + truth * (8 + 10 * rng.random(count))

    def is_right(found: Array) -> Any:
        return _f1(xp, found, truth) > 0.9

    return Problem((points,), lambda x, device: find_strays(x, device=device).outliers, is_right)


def terrain(xp: Any, count: int) -> Problem:
    """Rolling ground with a point in each unit of area, of which a fifth lie in trees."""
    rng = xp.random.default_rng(0)
    points, truth = math.sqrt(count) * rng.random((count, 3)), rng.random(count) > 0.2
    ground = 3 * xp.sin(points[:, 0] / 30) + 0.03 * rng.standard_normal(count)
    points[:, 2] = ground + xp.where(truth, 0, 2 + 10 * rng.random(count))

    def is_right(found: Array) -> Any:
        return _f1(xp, found, truth) > 0.95

    return Problem((points,), lambda x, device: find_ground(x, device=device).ground, is_right)


def homographies(xp: Any, count: int, matches: int = 1000) -> Problem:
    """Half of the matches are wrong, and the rest have half a pixel of noise."""
    rng, shape = xp.random.default_rng(0), (count, matches)
    source, wrong = (rng.random((*shape, 2), dtype=np.float32) for _ in range(2))
    bend = 0.1 * rng.standard_normal((count, 1, 3, 3), dtype=np.float32)
    warp = xp.eye(3, dtype=np.float32) + xp.clip(bend, -0.15, 0.15)
    mapped = source[..., :1] * warp[..., 0] + source[..., 1:] * warp[..., 1] + warp[..., 2]
    truth = rng.random(shape, dtype=np.float32) < 0.5
    target = 1000 * xp.where(truth[..., None], mapped[..., :2] / mapped[..., 2:], wrong)
    target += 0.5 * rng.standard_normal(target.shape, dtype=np.float32)

    def solve(*pair: Array, device: str) -> Array:
        return ransac_batch(pair, "homography", device=device).inliers

    def is_right(inliers: Array) -> Any:
        return np.mean(_f1(xp, inliers, truth) > 0.9) > 0.99

    return Problem((1000 * source, target), solve, is_right)


def tables(xp: Any, shape: tuple[int, ...]) -> Problem:
    """One table of shape (rows, columns), or a batch. A tenth of the rows lie far off."""
    values, planted = xp.random.default_rng(0).standard_normal(shape), shape[-2] // 10
    values[..., :planted, :] += 12
    fit = mcd if len(shape) == 2 else mcd_batch

    def is_right(outliers: Array) -> Any:
        found, false = outliers[..., :planted].mean(), outliers[..., planted:].mean()
        return float(found) > 0.99 and float(false) < 0.15

    return Problem((values,), lambda x, device: fit(x, device=device).outliers, is_right)


def polynomial(xp: Any, count: int) -> Problem:
    rng = xp.random.default_rng(0)
    x = rng.random(count)
    y = 1 + 2 * x + 3 * x * x + 0.001 * rng.standard_normal(count)

    def is_right(coefficients: Array) -> Any:
        return np.allclose(to_host(coefficients), [1, 2, 3], atol=0.02)

    return Problem((x, y), functools.partial(polyfit, degree=2), is_right)
