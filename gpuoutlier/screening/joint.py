"""Measures rows of normal scores together, by the cells that each has."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, to_host
from ..covariance import cutoffs

KEPT_LEVEL = 0.99
_ALONE = 0.35  # the efficiency of a scale from quantiles
_LEAST_VARIANCE = 1e-8


class Joint(NamedTuple):
    """Of each item. A column that is judged apart has no mean, and unit variance alone."""

    mean: Array  # (items, 1, columns)
    precision: Array
    together: Array  # (items, 1, columns)
    freedom: Array  # (items, 1, columns): what each column adds
    excess: Array  # (items, 1): the variance of the tied columns' sum, beyond that of chi-square
    count: Array  # (items, 1): the rows behind the estimate


class Measured(NamedTuple):
    parts: Array  # each cell's part of the squared distance
    present: Array


def fill(
    device: Device, centred: Array, gaps: Array, precision: Array, pull: Array | None = None
) -> Array:
    """In place: the likeliest values, or draws if `pull` has the covariance `precision`."""
    xp, (_, rows, columns) = device.xp, centred.shape
    counts = gaps.sum(axis=2).ravel()
    if not bool(counts.any()):
        return centred
    sides = -(centred @ precision) if pull is None else pull - centred @ precision
    flat, sides, gaps = (one.reshape(-1, columns) for one in (centred, sides, gaps))
    for size in (np.flatnonzero(to_host(xp.bincount(counts))[1:]) + 1).tolist():
        alike, step = xp.flatnonzero(counts == size), max(device.workspace // (32 * size * size), 1)
        for start in range(0, len(alike), step):
            own = alike[start : start + step]
            missing = (xp.flatnonzero(gaps[own]) % columns).reshape(-1, size)
            block = precision[
                (own // rows)[:, None, None], missing[:, :, None], missing[:, None, :]
            ]
            solved = xp.linalg.solve(block, sides[own[:, None], missing][:, :, None])
            flat[own[:, None], missing] = solved[:, :, 0]
    return centred


def measure(device: Device, scores: Array, joint: Joint) -> Measured:
    xp, present = device.xp, scores == scores
    filled = fill(
        device,
        xp.where(present, scores - joint.mean, 0),
        ~present & joint.together,
        joint.precision,
    )
    parts = filled * (filled @ joint.precision)
    if not bool(joint.together.all()):  # Student's law, since a lone column's scale is uncertain.
        freedom = _ALONE * joint.count[:, :, None]
        parts = xp.where(joint.together, parts, freedom * xp.log1p(abs(parts) / freedom))
    return Measured(parts, present)


def row_scores(xp: Any, found: Measured, joint: Joint, kept: Array | bool) -> Array:
    """Standard normal for clean rows, whatever cells they have; NaN for a row with none.

    Bartlett's logarithm takes a distance from an estimate to chi-square, by the beta law for a row
    that had a part in it, and else the F law. Wilson and Hilferty's cube root makes it normal.
    """

    def total(cells: Array, weights: Array) -> Array:
        return (cells.astype(float, copy=False) @ weights.astype(float).transpose(0, 2, 1))[:, :, 0]

    squared, cells, w = (
        xp.maximum(total(found.parts, joint.together), 0),
        total(found.present, joint.together),
        joint.count,
    )
    inside = -(w - 2 - cells / 2) * xp.log(xp.maximum(1 - squared * w / (w - 1) ** 2, 1e-3))
    outside = (w - 1 - cells / 2) * xp.log1p(squared * w / (w * w - 1))
    squared = xp.maximum(xp.where(kept, inside, outside), 0) + total(found.parts, ~joint.together)
    freedom = xp.maximum(total(found.present, joint.freedom), 0.5)
    variance = (2 + joint.excess / freedom) / (9 * freedom)  # Satterthwaite's scaled chi-square
    scores = ((squared / freedom) ** (1 / 3) - 1 + variance) / xp.sqrt(variance)
    return xp.where(found.present.any(axis=2), scores, np.nan)


def estimate(
    device: Device, filled: Array, kept: Array, together: Array
) -> tuple[Array, Array, Array]:
    """The mean, the covariance and the count of the kept rows."""
    xp, identity = device.xp, device.xp.eye(filled.shape[2])
    chosen, count = (
        kept[:, :, None] & together,
        xp.maximum(kept.sum(axis=1, keepdims=True), 3).astype(float),
    )
    mean = xp.where(chosen, filled, 0).sum(axis=1, keepdims=True) / count[:, :, None]
    centred, columns = xp.where(chosen, filled - mean, 0), to_host(together.sum(axis=2))
    factor = device.put(cutoffs.consistency(np.maximum(columns, 1), KEPT_LEVEL)) / (count - 1)
    covariance = centred.transpose(0, 2, 1) @ centred * factor[:, :, None]
    return mean, covariance + identity * xp.where(together, _LEAST_VARIANCE, 1), count


def inverse(xp: Any, matrices: Array) -> Array:
    return xp.linalg.solve(matrices, xp.eye(matrices.shape[1]) + xp.zeros(matrices.shape))
