"""Brings each column of a stack of tables to a normal centre.

A smooth column gets Box and Cox's shifted logarithm, as strong as makes its middle quantiles
normal. A group of outliers also skews a column, so a normal law with one tail cut off competes.

In a tied column, the usual value is no surprise. A step from it is as surprising as steps to that
side are rare, and as it is long among them.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..regression.observations import LARGEST
from .tuning import Tuning

_STRENGTHS = (0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3.2, 4, 6, 9)
_BENDS = np.array([sign * one for one in _STRENGTHS for sign in (1, -1)])
_TRIMS = np.array(
    [0, *(sign * one for one in (0.03, 0.06, *np.arange(2, 10) / 20) for sign in (1, -1))]
)
_QUANTILES = 19
_BLUR = np.linspace(-0.04, 0.04, 5)  # Averaging over these shares smooths the steps of counts.
_RARE_SIDE, _LONGER = 0.05, math.log(3)
_MOST_SPREAD = 2.0
_FARTHEST = 1e12  # deviations


class Curves(NamedTuple):
    """Each is (items, columns)."""

    centre: kl.Pointer
    unit: kl.Pointer  # one over the scale
    bend: kl.Pointer
    shift: kl.Pointer
    stretch: kl.Pointer


class Steps(NamedTuple):
    """`usual` is (items, columns). The others are (items, columns, 2): below it, and above."""

    usual: kl.Pointer
    rarity: kl.Pointer  # a squared normal score
    middle: kl.Pointer  # of the steps' logarithms
    unit: kl.Pointer


class Sorted(NamedTuple):
    values: Array  # (items, columns, rows), with infinity last in the place of what is left out
    counts: Array  # (items, columns, 1)

    @classmethod
    def of(cls, xp: Any, columns: Array, chosen: Array) -> "Sorted":
        return cls(
            xp.sort(xp.where(chosen, columns, np.inf), axis=2), chosen.sum(axis=2, keepdims=True)
        )

    def at(self, xp: Any, ranks: Array) -> Array:
        """Zero in an empty column."""
        ranks = xp.maximum(xp.minimum(ranks.astype(np.int64), self.counts - 1), 0)
        return xp.where(self.counts > 0, xp.take_along_axis(self.values, ranks, 2), 0)

    def quantiles(self, xp: Any, shares: Array) -> Array:
        ranks = (self.counts - 1) * shares
        below, part = self.at(xp, ranks), ranks - xp.floor(ranks)
        return below + part * (self.at(xp, ranks + 1) - below)


def are_tied(xp: Any, whole: Sorted, share: float) -> Array:
    ranks = xp.arange(whole.values.shape[2]) + xp.maximum(
        (share * whole.counts).astype(np.int64), 1
    )
    is_run = (whole.at(xp, ranks) == whole.values) & (ranks < whole.counts)
    return is_run.any(axis=2) | (whole.counts[:, :, 0] < 2)


def fit_curves(device: Device, kept: Sorted, tuning: Tuning, is_first: bool) -> Curves:
    """After the first fit no group of outliers is left, but a long tail may have been cut."""
    xp, shape = device.xp, kept.counts.shape[:2]
    shares = np.linspace(tuning.tail, 1 - tuning.tail, _QUANTILES)
    scores = np.array([NormalDist().inv_cdf(share) for share in shares])
    places = np.maximum(-_TRIMS, 0)[:, None] + np.outer(1 - abs(_TRIMS), shares[:, None] + _BLUR)
    found = kept.quantiles(xp, device.put(places.clip(0, 1).ravel()))
    found = found.reshape(*shape, len(_TRIMS), _QUANTILES, len(_BLUR)).mean(axis=4)
    centre = found[..., _QUANTILES // 2]
    scale = xp.maximum(
        (found[..., -1] - found[..., 0]) / (2 * scores[-1]), 1e-14 * abs(centre) + 1e-200
    )
    plain, bends = (found - centre[..., None]) / scale[..., None], device.put(_BENDS[:, None])
    inner = xp.maximum(bends * plain[:, :, :1], -tuning.straight)
    bent = (xp.log1p(inner) + (bends * plain[:, :, :1] - inner) / (1 - tuning.straight)) / bends
    trials, normal = xp.concatenate([plain, bent], axis=2), device.put(scores)
    shift = trials.mean(axis=3)
    slope = xp.maximum((trials * normal).sum(axis=3) / (scores @ scores), 1e-3)
    errors = (((trials - shift[..., None]) / slope[..., None] - normal) ** 2).mean(axis=3)
    trims = np.r_[_TRIMS, 0 * _BENDS]
    prices = np.r_[tuning.trim_price * (_TRIMS != 0), np.full(len(_BENDS), tuning.curve_price)]
    if not is_first:
        prices = np.where(trims != 0, 1e30, tuning.later_price * prices)
    errors += device.put(prices) / xp.maximum(kept.counts, 1) + device.put(
        tuning.trimmed_price * abs(trims)
    )
    best = errors.argmin(axis=2)
    trim = xp.where(best < len(_TRIMS), best, 0)

    def chosen(values: Array, index: Array) -> Array:
        return xp.take_along_axis(values, index[..., None], 2).reshape(shape)

    bend = device.put(np.r_[0 * _TRIMS, _BENDS])[best]
    return Curves(
        chosen(centre, trim),
        1 / chosen(scale, trim),
        bend,
        chosen(shift, best),
        1 / chosen(slope, best),
    )


def fit_steps(device: Device, whole: Sorted, kept: Sorted, tuning: Tuning) -> Steps:
    xp, shares = device.xp, device.put(np.array([0.5, 0.75, 0.47, 0.53]))
    usual, sides = kept.at(xp, kept.counts // 2), []
    for sign in -1, 1:
        logs, counts = [], []
        for one in whole, kept:
            beyond = (
                one.values < usual if sign < 0 else (one.values > usual) & (one.values < np.inf)
            )
            counts.append(count := beyond.sum(axis=2, keepdims=True))
            outward = xp.floor((count - 1) * shares + 0.5)
            ranks = count - 1 - outward if sign < 0 else one.counts - count + outward
            logs.append(xp.log(xp.maximum(abs(one.at(xp, ranks) - usual), 1e-300)))
        # Amounts spread over a side's whole length, so they need neither the core nor a bound.
        is_discrete = (logs[0][..., 2:] == logs[0][..., :1]).any(axis=2, keepdims=True)
        own = xp.where(is_discrete & (counts[1] > 0), logs[1], logs[0])
        most = xp.where(is_discrete[..., 0], tuning.most_spread, _MOST_SPREAD)
        spread = xp.clip((own[..., 1] - own[..., 0]) / 0.674, tuning.least_spread, most)
        middle = xp.where(counts[0][..., 0] > 0, own[..., 0], np.inf)
        sides.append((counts[0][..., 0], middle, 1 / spread))
    count, middle, unit = (xp.stack(pair, axis=2) for pair in zip(*sides, strict=True))
    share = xp.maximum(count, 0.5) / xp.maximum(whole.counts, 1)
    # A rare side may hold nothing but errors, so its steps are measured by the other's.
    middle = xp.where(share < _RARE_SIDE, xp.minimum(middle, middle[..., ::-1] + _LONGER), middle)
    is_known = middle < np.inf
    rarity = device.special.ndtri(share / 2) ** 2
    return Steps(
        xp.ascontiguousarray(usual), rarity, xp.where(is_known, middle, 0), unit * is_known
    )


def standardise(
    device: Device, values: Array, tied: Array, curves: Curves, steps: Steps, tuning: Tuning
) -> Array:
    """Normal scores, NaN where missing. `values` is contiguous float64 (items, rows, columns)."""
    (items, rows, columns), result = values.shape, device.xp.empty(values.shape)
    device.run(
        score_cells, items * rows, values, rows, columns, tied, curves, steps, tuning.straight,
        result, cost=15.0 * columns,
    )  # fmt: skip
    return result


@kl.element
def _smooth_score(value: float, curves: Curves, own: int, straight: float) -> float:
    score, bend = (value - curves.centre[own]) * curves.unit[own], curves.bend[own]
    if bend != 0:
        inner = max(bend * score, -straight)
        score = (math.log(1 + inner) + (bend * score - inner) / (1 - straight)) / bend
    return min(max((score - curves.shift[own]) * curves.stretch[own], -_FARTHEST), _FARTHEST)


@kl.element
def _tied_score(value: float, steps: Steps, own: int) -> float:
    """The polynomial follows the squared normal score of the product of the two tails."""
    step = value - steps.usual[own]
    if step == 0:
        return 0.0
    side = 2 * own + (1 if step > 0 else 0)
    length = (math.log(abs(step)) - steps.middle[side]) * steps.unit[side]
    return math.sqrt(max(steps.rarity[side] + length * (1.3 + 0.85 * max(length, 0.0)), 0.0))


@kl.kernel(kl.Scope.THREAD)
def score_cells(
    row: int, values: kl.Pointer, rows: int, columns: int, tied: kl.Pointer, curves: Curves,
    steps: Steps, straight: float, scores: kl.Pointer,
) -> None:  # fmt: skip
    for column in range(columns):
        own, value, score = row // rows * columns + column, values[row * columns + column], math.nan
        if abs(value) < LARGEST:
            if tied[own]:
                score = _tied_score(value, steps, own)
            else:
                score = _smooth_score(value, curves, own, straight)
        scores[row * columns + column] = score
