"""Fits the columns' transforms and their joint law on a sample, and judges every row by them.

The MCD gives a clean core. Transforms and scatter are then fitted again to the rows that are not
far from the last fit, so the core grows until it meets a gap.
"""

import collections
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, to_host
from ..covariance import estimator as mcd
from ..regression.observations import LARGEST
from .columns import Curves, Sorted, Steps, are_tied, fit_curves, fit_steps, standardise
from .joint import KEPT_LEVEL, Joint, estimate, fill, inverse, measure, row_scores
from .tuning import TUNING, Tuning

ROWS_A_COLUMN = 4  # below which correlations cannot be told, and the columns are judged apart
_ROUNDS, _TRANSFORM_ROUNDS = 7, 5
_CORE = 0.55  # of the rows, by their tied columns
_CAP = 3.0  # on a tied cell's square, so that outliers do not raise the column's freedom
_WIDE_CAP = 9.0
_KEPT, _USUAL_CUT, _SHELL = NormalDist().inv_cdf(KEPT_LEVEL), 1.96, 1.33
_IN_DEVIATIONS = 2.17  # what 97% of normal residuals are within
_JITTER = 1e-4  # so that the MCD meets no exact fit


class Screen(NamedTuple):
    """What judges the rows of each table of a stack."""

    tied: Array  # (items, columns)
    curves: Curves
    steps: Steps
    joint: Joint
    kept: Array  # the rows of the sample behind the estimate
    shift: Array  # (items, 1): by which heavy tails lower the scores
    relations: Array  # (items, columns, columns); zero unless the correlations were softened
    tuning: Tuning

    def only(self, item: int) -> "Screen":
        def own(arrays: Any) -> Any:
            return arrays._make(one[item : item + 1] for one in arrays)

        tied, kept, shift, relations = (
            one[item : item + 1] for one in (self.tied, self.kept, self.shift, self.relations)
        )
        curves, steps, joint = own(self.curves), own(self.steps), own(self.joint)
        return Screen(tied, curves, steps, joint, kept, shift, relations, self.tuning)


class Judged(NamedTuple):
    score: Array
    distances: Array  # squared
    contributions: Array


def sample_size(columns: int) -> int:
    return max(2048, 20 * columns)


def fit(device: Device, sample: Array, seed: int, tuning: Tuning = TUNING) -> Screen:
    """`sample` is contiguous float64 (items, rows, columns), with NaN for gaps and padding."""
    xp, columns = device.xp, device.xp.ascontiguousarray(sample.transpose(0, 2, 1))
    present = abs(columns) < LARGEST
    whole, kept = Sorted.of(xp, columns, present), present.any(axis=1)
    tied, usable = are_tied(xp, whole, tuning.tied), kept
    is_short = usable.sum(axis=1) < ROWS_A_COLUMN * (~tied).sum(axis=1) + 2
    together = (
        ~tied
        & ~is_short[:, None]
        & (2 * whole.counts[:, :, 0] > ROWS_A_COLUMN * (~tied).sum(axis=1, keepdims=True))
    )[:, None]
    ridge, joint = xp.zeros((len(sample), 1, 1)), None
    for turn in range(_ROUNDS):
        if turn < _TRANSFORM_ROUNDS:
            chosen = present & kept[:, None]
            chosen |= present & (chosen.sum(axis=2, keepdims=True) < 5)
            some = Sorted.of(xp, columns, chosen)
            curves, steps = (
                fit_curves(device, some, tuning, turn == 0),
                fit_steps(device, whole, some, tuning),
            )
            scores = standardise(device, sample, tied, curves, steps, tuning)
            has = scores == scores
            squares = xp.where(has & tied[:, None], scores * scores, 0)
            means = xp.minimum(squares, _CAP).sum(axis=1) / xp.maximum(whole.counts[:, :, 0], 1)
            freedom = xp.where(tied, tuning.tied_freedom * means, 1)[:, None]
            excess = _excess(xp, xp.minimum(squares, _WIDE_CAP).sum(axis=2), kept) * tuning.excess
        if joint is None:
            noise = device.put(np.random.default_rng(seed).normal(size=sample.shape[1:]))
            filled = xp.where(has, scores + _JITTER * noise, noise)
            kept = _core(device, filled, usable, together, seed)
        else:
            filled = _drawn(device, scores, has, joint, filled, kept)
        mean, covariance, count = estimate(device, filled, kept, together)
        precision = inverse(xp, covariance * (1 + xp.eye(sample.shape[2]) * ridge * together))
        joint, behind = Joint(mean, precision, together, freedom, excess, count), kept
        far = row_scores(xp, measure(device, scores, joint), joint, kept)
        # A small table's fit can reject most of its rows, but they cannot all be outliers.
        kept = usable & (far <= xp.maximum(_quantile(xp, far, usable, 0.5), _KEPT))
        if turn == 0:
            apart = squares.sum(axis=2)
            kept &= apart <= _quantile(xp, apart, usable, _CORE)
        elif turn == 1:
            in_shell = ((far > _USUAL_CUT) & (far < _USUAL_CUT + _SHELL)).sum(axis=1)
            usual = tuning.crowded * usable.sum(axis=1)
            ridge = tuning.ridge * (in_shell > usual + 2 * xp.sqrt(usual))[:, None, None]
    assert joint
    relations = _relations(xp, filled - mean, usable, covariance, tuning) * (ridge > 0) * together
    shift = _shift(xp, far, usable, tuning)
    return Screen(tied, curves, steps, joint, behind, shift, relations, tuning)


def judge(device: Device, screen: Screen, values: Array, kept: Array | bool = False) -> Judged:
    """`kept` says which of the rows were behind the estimate."""
    xp = device.xp
    scores = standardise(device, values, screen.tied, screen.curves, screen.steps, screen.tuning)
    found = measure(device, scores, screen.joint)
    if bool(screen.relations.any()):  # Softening must not excuse a total that does not add up.
        off = xp.where(found.present, scores - screen.joint.mean, 0) @ screen.relations
        is_whole = (found.present | ~screen.joint.together).all(axis=2, keepdims=True)
        beyond = xp.maximum(off * off - screen.tuning.broken**2, 0)
        found.parts[...] += is_whole * _IN_DEVIATIONS**2 * beyond
    score = row_scores(xp, found, screen.joint, kept) - screen.shift
    blame = xp.where(found.present, xp.maximum(found.parts, 1e-300), 0)
    blame /= xp.maximum(blame.sum(axis=2, keepdims=True), 1e-300)
    distances = xp.maximum(found.parts.sum(axis=2), 0) + 0 * score
    return Judged(score, distances, xp.where(found.present, blame, np.nan))


def _quantile(xp: Any, values: Array, usable: Array, share: float) -> Array:
    ranked = Sorted.of(xp, values[:, None], usable[:, None])
    return ranked.at(xp, share * ranked.counts)[:, 0]


def _relations(xp: Any, centred: Array, usable: Array, covariance: Array, tuning: Tuning) -> Array:
    """Gives each cell's residual from the rest of its row, in units that nearly all are within."""
    precision = inverse(xp, covariance)
    residuals = abs(precision @ centred.transpose(0, 2, 1))
    ranked = Sorted.of(xp, residuals, usable[:, None] & (residuals == residuals))
    widest = ranked.at(xp, (1 - tuning.crowded) * ranked.counts).transpose(0, 2, 1)
    own = xp.arange(precision.shape[1])
    return precision / xp.maximum(widest, xp.sqrt(abs(precision[:, own, own]))[:, None])


def _excess(xp: Any, sums: Array, kept: Array) -> Array:
    """Tied columns that are rare or go together have a wider sum than independent normal ones."""
    count = xp.maximum(kept.sum(axis=1, keepdims=True), 1)
    mean, square = ((one * kept).sum(axis=1, keepdims=True) / count for one in (sums, sums * sums))
    return xp.maximum(square - mean * mean - 2 * mean, 0)


def _core(device: Device, filled: Array, usable: Array, together: Array, seed: int) -> Array:
    """The rows that the MCD does not flag. Items with the same smooth columns go together."""
    settings, kept = mcd.Settings(None, 0.975, "fsrmcd", seed), usable.copy()
    counts, patterns, alike = (
        to_host(usable.sum(axis=1)),
        to_host(together[:, 0]),
        collections.defaultdict(list),
    )
    for item, pattern in enumerate(patterns):
        alike[pattern.tobytes(), counts[item]].append(item)
    stacks = collections.defaultdict[bytes, list[int]](list)
    for (key, count), items in alike.items():
        if (width := int(patterns[items[0]].sum())) and not settings.objection(count, width):
            stacks[key] += items
    for items in stacks.values():
        own, columns = device.put(np.array(items)), device.put(np.flatnonzero(patterns[items[0]]))
        values = device.xp.where(
            usable[own][:, :, None], device.xp.take(filled[own], columns, axis=2), np.nan
        )
        kept[own] = (
            usable[own] & ~mcd.fit(device, values, usable[own], counts[items], settings).outliers
        )
    return kept


def _drawn(
    device: Device, scores: Array, has: Array, joint: Joint, last: Array, kept: Array
) -> Array:
    """With a random draw in each gap, since likeliest values would understate the scatter.

    Another kept row of the last filling gives the randomness.
    """
    xp, gaps = device.xp, ~has & joint.together & kept[:, :, None]
    centred = xp.where(has, scores - joint.mean, 0)
    if bool(gaps.any()):
        count = xp.maximum(kept.sum(axis=1, keepdims=True), 1)
        ranks = (kept.cumsum(axis=1) + count // 2) % count
        others = xp.take_along_axis(xp.argsort(~kept, axis=1, kind="stable"), ranks, 1)
        donors = last[xp.arange(len(last))[:, None], others] - joint.mean
        fill(device, centred, gaps, joint.precision, (donors * joint.together) @ joint.precision)
    return centred + joint.mean


def _shift(xp: Any, scores: Array, usable: Array, tuning: Tuning) -> Array:
    """Heavy tails crowd the rows just past the cutoff. It then moves out, to where they thin."""
    ranked = Sorted.of(xp, scores[:, None], usable[:, None])
    cuts = xp.maximum(ranked.values[:, 0], _USUAL_CUT)
    places, counts = xp.arange(scores.shape[1]), ranked.counts[:, 0]
    ahead = ranked.at(xp, (places + tuning.crowded * counts + 1)[:, None])[:, 0]
    is_thin = (ahead > cuts + _SHELL) | (places + 1 >= (1 - tuning.most_flagged) * counts)
    first = is_thin.argmax(axis=1)[:, None]
    return xp.where(counts > 0, xp.take_along_axis(cuts, first, 1) - _USUAL_CUT, 0)
