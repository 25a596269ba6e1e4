"""The search among many columns, where a random start is never clean: a few chosen starts.

There the least determinant of all often belongs to a subset that holds a tight cluster of
outliers, even a distant one. So later starts keep to the rows that the best fit finds plausible.
"""

import math
from dataclasses import replace

import numpy as np

from ..backend import Array, Device, to_host
from .rows import Rows, Scatter, count_rows, settle
from .samples import Samples
from .selection import nearest

_RIDGES = (1e4, 1e4, 1e4, 1e4, 1.0, 0.1, 0.01)  # added to the variances of standardised columns
_REACH = 4.0  # of the plausible rows beyond the subset, in deviations of a chi-square
_TURNS = 12
_FAIR_STEPS = 10
_COOLING = np.linspace(0.9, 0.1, 9).tolist()
_MOST_STEPS = 10


def best_wide_fit(device: Device, samples: Samples, counts: np.ndarray, h: np.ndarray) -> Scatter:
    """`h` of each item's `counts` rows make a subset."""
    xp, (items, length, columns) = device.xp, samples.rows.shape
    values = xp.where(
        xp.arange(length)[:, None] < samples.counts[:, None, None], samples.rows, np.nan
    )
    frames = xp.zeros((items, columns, 2))
    frames[:, :, 1] = 1
    rows, everyone = Rows(device, values, frames, samples.floors), np.ones(items, bool)

    best, least = settle(rows, _central(rows, h), h, everyone, _MOST_STEPS)
    for start in (_skewed, _peeled, _cooled):
        distances = _distances(rows, best)
        edge = _ranked(device, distances, np.minimum(h, counts - 1))
        plausible = distances <= edge * (1 + _REACH * math.sqrt(2 / columns))
        found, level = settle(rows, start(rows, plausible, h), h, everyone, _MOST_STEPS)
        best = xp.where(device.put(level < least)[:, None], found, best)
        least = np.fmin(least, level)
    return rows.scatter(best)


def _distances(rows: Rows, weights: Array) -> Array:
    scatter = rows.scatter(weights)
    return rows.distances(scatter.mean, scatter.whitening)


def _ranked(device: Device, values: Array, ranks: np.ndarray) -> Array:
    """Of shape (items, 1). NaN ranks last."""
    ordered = device.xp.sort(device.xp.where(device.xp.isnan(values), np.inf, values), axis=1)
    return device.xp.take_along_axis(ordered, device.put(ranks)[:, None], 1)


def _fair_step(rows: Rows, subset: Array, h: np.ndarray) -> Array:
    """Measure each row by a fit without it. A row pulls its own fit so near that it would stay."""
    device, distances = rows.device, _distances(rows, subset)
    rest = 1 - subset * (1 + distances) / count_rows(device, subset)[:, None]
    return nearest(device, distances / device.xp.maximum(rest, 1e-9), h)


def _central(rows: Rows, h: np.ndarray) -> Array:
    """From the rows nearest the medians, trusting the correlations more at each step."""
    xp, (items, _, columns) = rows.device.xp, rows.values.shape
    identity = xp.broadcast_to(xp.eye(columns), (items, columns, columns))
    subset = nearest(rows.device, rows.distances(xp.zeros((items, columns)), identity), h)
    for ridge in _RIDGES:
        subset = _fair_step(replace(rows, floors=rows.floors + ridge), subset, h)
    return subset


def _skewed(rows: Rows, plausible: Array, h: np.ndarray) -> Array:
    """The middle rows along the most skewed direction, which shows a shift that no column does."""
    device, xp, whole = rows.device, rows.device.xp, rows.scatter(plausible)
    weights = distances = rows.distances(whole.mean, whole.whitening)
    for _ in range(_TURNS):
        pulled = rows.scatter(xp.where(plausible, weights, 0.0)).mean
        gap = replace(rows, values=pulled[:, None]).distances(whole.mean, whole.whitening)
        # By the law of cosines, each row's place on the line from one mean to the other.
        along = distances + gap - rows.distances(pulled, whole.whitening)
        along = xp.where(plausible, along / (2 * xp.sqrt(xp.maximum(gap, 1e-30))), np.nan)
        weights = xp.minimum(abs(along), 3.0) ** 2
    median = _ranked(device, along, to_host(count_rows(device, plausible)) // 2)
    return nearest(device, abs(along - median), h)


def _peeled(rows: Rows, subset: Array, h: np.ndarray) -> Array:
    """From the classical fit, which no affine map changes."""
    for _ in range(_FAIR_STEPS):
        subset = _fair_step(rows, subset, h)
    return subset


def _cooled(rows: Rows, plausible: Array, h: np.ndarray) -> Array:
    """Weights that fall off ever more sharply at rank h, which passes over shallow optima."""
    device, xp = rows.device, rows.device.xp
    spare, weights = np.clip(to_host(count_rows(device, plausible)) - h, 0, h - 1), plausible
    for softness in _COOLING:
        distances = xp.where(plausible, _distances(rows, weights), np.inf)
        ranks = (softness * spare).astype(np.int64)
        low, high = (_ranked(device, distances, h - 1 + side) for side in (-ranks, ranks))
        width = xp.maximum(high - low, 1e-30)
        weights = xp.clip(1 - (distances - low) / width, 0.0, 1.0)
    return nearest(device, _distances(rows, weights), h)
