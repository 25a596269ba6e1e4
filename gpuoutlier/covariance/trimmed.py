"""Regression that ignores outliers: least trimmed squares, then Kim's iterated trimming.

A table holds the terms and then the response. The last row of its scatter's whitening gives the
residuals, so least trimmed squares is the MCD's search with the other rows left out.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, to_host
from ..regression.powers import chebyshev_to_powers, in_input_units
from ..regression.truncation import normal_shrinkage
from . import cutoffs
from .rows import Rows, count_rows, response_only
from .support import find_support

_MOST_STEPS = 30
_SAMPLE = 4096  # rows that say where the predictors lie
_SETTLED = 1000  # rows, for each that may still change sides
_MOST_LEVERAGE = 4.0  # that excuses a residual, or any row far enough out would join the fit
_FARTHEST = 1e30  # A term beyond float32 would count as missing.


class Trimmed(NamedTuple):
    coefficients: Array
    sigma: Array
    outliers: Array
    support: Array
    residuals: Array


def fit_trimmed(
    device: Device, x: Array, y: Array, valid: Array, n: np.ndarray, degree: int, trim: float,
    threshold: float, seed: int,
) -> Trimmed:  # fmt: skip
    """`x` is (items, rows, predictors). Each item has `n` valid rows, more than coefficients."""
    xp, (items, _, predictors) = device.xp, x.shape
    frames, terms = _frames(device, x, valid, n), degree * predictors
    h = (n + terms + 2) // 2
    table = _table(device, x, y, valid, frames, degree)
    rows, support = find_support(device, table, valid, n, h, seed, terms)
    # The best half of a few rows is far tighter than its share of a normal law says.
    factor = cutoffs.consistency(1, h / n) * (1 + 2 * (terms + 2) / (n - terms))
    kept, active = support.copy(), np.arange(items)
    for step in range(_MOST_STEPS):
        own = device.put(active)
        some = (
            rows
            if len(own) == items
            else Rows(device, table[own], rows.frames[own], rows.floors[own])
        )
        closer = _margins(some, kept[own], factor[active], trim) <= 0
        if step == 0:
            closer |= support
        moves = to_host(
            (count_rows(device, closer != kept[own]) > device.put(n[active] // _SETTLED))
            & (count_rows(device, closer) >= device.put(h[active]))
        )
        factor[active] = np.where(
            moves | (step == 0), 1 / normal_shrinkage(1, trim**2), factor[active]
        )
        kept[own] = xp.where(device.put(moves)[:, None], closer, kept[own])
        if not len(active := active[moves]):
            break
    scatter, count = rows.scatter(kept), count_rows(device, kept)
    last = scatter.whitening[:, -1]
    slopes = -last[:, :-1] / last[:, -1:]
    level = scatter.mean[:, -1] - (slopes * scatter.mean[:, :-1]).sum(axis=1)
    slopes = slopes * rows.frames[:, :-1, 1]
    level -= (slopes * rows.frames[:, :-1, 0]).sum(axis=1)
    standard, y_frames = xp.concatenate([level[:, None], slopes], axis=1), rows.frames[:, -1:]
    residuals = table[:, :, -1] - (y_frames[:, :, 0] + level[:, None] / y_frames[:, :, 1])
    for term in range(terms):
        residuals -= table[:, :, term] * (slopes[:, term, None] / y_frames[:, :, 1])
    sigma = xp.sqrt(device.put(factor) * count / xp.maximum(count - terms - 1, 1)) / last[:, -1]
    powers = chebyshev_to_powers(device, standard[:, None], predictors)
    return Trimmed(
        in_input_units(device, powers, frames, y_frames)[:, 0], sigma / y_frames[:, 0, 1],
        _margins(rows, kept, factor, threshold) > 0, support, residuals,
    )  # fmt: skip


def _frames(device: Device, x: Array, valid: Array, n: np.ndarray) -> Array:
    """The centre and inverse half width of each predictor's bulk."""
    xp = device.xp
    if x.shape[1] > 2 * _SAMPLE:  # Valid rows from all over will do.
        ranks = device.put(np.arange(_SAMPLE) * n[:, None] // _SAMPLE)
        places = xp.stack([xp.flatnonzero(valid[item])[ranks[item]] for item in range(len(n))])
        x, n = xp.take_along_axis(x, places[:, :, None], 1), np.full(len(n), _SAMPLE)
    else:
        x = xp.where(valid[:, :, None], x, np.inf)
    ordered, count = xp.sort(x, axis=1), device.put(n)[:, None, None]
    least, low, centre, high, most = (
        xp.take_along_axis(ordered, (count - 1) * k // 4, 1)[:, 0] for k in range(5)
    )
    width = xp.where(high > low, high - low, xp.where(most > least, most - least, 1))
    return xp.stack([centre, 1 / width], axis=2)


def _table(device: Device, x: Array, y: Array, valid: Array, frames: Array, degree: int) -> Array:
    """Chebyshev's polynomials of each predictor, by degree; and the response."""
    xp = device.xp
    items, length, predictors = x.shape
    table = xp.empty((items, degree * predictors + 1, length)).transpose(0, 2, 1)  # by columns
    for k in range(predictors):
        first = xp.clip((x[:, :, k] - frames[:, k, :1]) * frames[:, k, 1:], -_FARTHEST, _FARTHEST)
        table[:, :, k], before, term = first, 1.0, first
        for power in range(1, degree):
            before, term = term, xp.clip(2 * first * term - before, -_FARTHEST, _FARTHEST)
            table[:, :, power * predictors + k] = term
    table[:, :, -1] = xp.where(valid, y, np.nan)
    return table


def _margins(rows: Rows, kept: Array, factor: np.ndarray, cut: float) -> Array:
    """Positive for a residual whose normal score is beyond the cut, and NaN for a missing one.

    Far along x, the fit itself is unsure.
    """
    device, xp, scatter = rows.device, rows.device.xp, rows.scatter(kept)
    count, last = count_rows(device, kept)[:, None], response_only(xp, scatter.whitening)
    freedom = xp.maximum(count - last.shape[1], 1)
    limit = device.put(factor)[:, None] * xp.expm1(xp.minimum(cut**2 / (freedom - 0.5), 600))
    leverage = rows.distances(scatter.mean, scatter.whitening - last)
    leverage += 1
    xp.minimum(leverage, _MOST_LEVERAGE * count, out=leverage)
    leverage *= ~kept
    leverage += count
    leverage *= limit
    margins = rows.distances(scatter.mean, last)
    margins -= leverage
    return margins
