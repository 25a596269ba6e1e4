"""Scores a hypothesis with no threshold, or by MSAC with one.

Residuals are counted under a ladder of widths, each half the last. At each width the count is
set against what clutter would give: the sample spread evenly over its reach, or twice the density
just outside that width if that is more. A hypothesis gets the log-likelihood ratio of its best
rung. Asking for twice the local density keeps dense parts of a scene from passing as shapes.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from .. import tuning
from ..distances import measure
from ..model import ModelSpec, squared_length
from ..state import FAR, Sample, chunks_of
from .repeats import thinnest_band

_RUNGS = kl.Fixed(16)
_SINGLE_PRECISION = 2.0**-21


class Score(NamedTuple):
    score: kl.Lanes
    width: kl.Lanes
    support: kl.Lanes
    nearby: kl.Lanes


@kl.element
def logarithm(values: kl.Lanes) -> kl.Lanes:
    """Of positive float32 lanes, to within 0.00002."""
    bits = kl.float_bits(values)
    fraction = kl.cast(bits & 0x7FFFFF, np.float32) * (1 / 8388608)
    s = fraction / (fraction + 2)
    series = s * (2 + s * s * (2 / 3 + s * s * (2 / 5 + s * s * (2 / 7))))
    return kl.cast((bits >> 23) - 127, np.float32) * 0.6931471805599453 + series


@kl.element
def power(base: kl.Lanes, exponent: int) -> kl.Lanes:
    return base if exponent == 1 else base * base if exponent == 2 else base * base * base


@kl.element
def finest_width(state: kl.Record) -> float:
    return max(state.precision, _SINGLE_PRECISION)


@kl.element
def least_evidence(spec: ModelSpec, count: int) -> float:
    """What chance could reach, over every minimal sample and every rung."""
    tests = float(spec.solutions * _RUNGS)
    for k in range(spec.absorbed):
        tests *= (count - k) / (k + 1)
    return math.log(tests) + tuning.MARGIN


@kl.element
def credit(width: float) -> float:
    """Near the scale of the whole scene, evidence tells more of its outline than of a shape."""
    return min(tuning.THIN / width, 1.0)


@kl.element
def _climb(squared: kl.Lanes, state: kl.Record, counts: kl.Pointer) -> None:
    relative = min(FAR, squared * (1 / (state.reach * state.reach)))
    exponent = kl.cast(kl.float_bits(relative) >> 23, np.int16)
    for rung in range(_RUNGS):
        counts[rung] += kl.cast(exponent < 127 - 2 * rung, np.int16)


@kl.element
def _excess(found: kl.Lanes, chance: kl.Lanes, rows: kl.Lanes) -> kl.Lanes:
    """The binomial log-likelihood ratio, or 0 if no more were found than chance gives."""
    rest = max(rows - found, 1e-3)
    ratio = found * logarithm(found / chance) + rest * logarithm(rest / (rows - chance))
    return kl.where(found > chance, ratio, 0)


@kl.subroutine
def excess(found: float, chance: float, rows: int) -> float:
    """`_excess` of one count."""
    one = kl.lanes(1, np.float32)
    return kl.lane_max(_excess(one * found, one * chance, one * rows))


@kl.routine
def _weigh(
    spec: ModelSpec,
    state: kl.Record,
    counts: kl.Pointer,
    rows: int,
    own: kl.Lanes,
    thinnest: kl.Lanes,
    thickest: kl.Lanes,
) -> Score:
    """`own` of the rows counted are those that the hypothesis was made from."""
    growth, zero = float(1 << spec.residuals), kl.lanes(0, np.float32)
    score, width, support, nearby = zero, zero, zero, zero
    others, bar = max(rows - own, 1), state.least_score * rows / state.count
    rung_width, crowd = state.reach / 2, state.crowd / growth
    chance = others * power(rung_width, spec.residuals)
    # Few rows cannot show a cloud's outline, though a curve can follow it.
    shown = 1.0 if spec.curved != 0 else min(state.count / tuning.OUTLINE_ROWS, 1.0)
    outline = tuning.BOUNDED * shown * (state.depth == 0)
    # With few rows, a thin band's count is mostly luck.
    keenness = (
        tuning.SHARPNESS / spec.residuals * min(math.sqrt(state.count / tuning.SHARP_ROWS), 1.0)
    )
    for rung in range(2, _RUNGS):
        rung_width, crowd = rung_width / 2, crowd / growth
        if rung_width < finest_width(state) and rung > 2:
            break
        within = kl.cast(counts[rung], np.float32)
        shell = kl.cast(counts[rung - 1], np.float32) - within
        dense = (shell - math.sqrt(shell)) * (tuning.CONTRAST / (growth - 1))
        chance = max(chance * (1 / growth), dense * (1 - spec.matches))
        # Any bounded cloud is denser within a wide band than beside it.
        bounded = 1 + outline * rung_width
        evidence = _excess(within - own, chance * bounded, others)
        if rung_width <= tuning.FAINT_WIDTH and state.depth == 0 and spec.matches == 0:
            # A thin band needs less contrast, by a test that is exact if the clutter is smooth.
            near = max(kl.cast(counts[rung - 2], np.float32) - own, 1)
            share = tuning.FAINT_CONTRAST / (tuning.FAINT_CONTRAST + growth * growth - 1)
            faint = _excess(within - own, near * share, near)
            evidence = max(evidence, min(faint, bar + (faint - bar) / 8))
        evidence = min(evidence, bar + (evidence - bar) * power(credit(rung_width), spec.residuals))
        if state.depth > 0:  # It must also stand out from the noise of the winner around it.
            inside = _excess(within - own, max(chance, others * crowd), others)
            evidence = kl.where(inside >= bar, evidence, inside)
        if spec.matches != 0:
            sharpness = math.pow(max(tuning.THIN / rung_width, 1.0), keenness)
            evidence = max(evidence, bar + (evidence - bar) * sharpness)
        better = (evidence > score) & (thickest >= rung_width) & (thinnest <= rung_width)
        score, width = kl.where(better, evidence, score), kl.where(better, rung_width, width)
        support, nearby = (
            kl.where(better, within, support),
            kl.where(better, within + shell, nearby),
        )
    return Score(score, width, support, nearby)


@kl.element
def _closeness(squared: kl.Lanes, threshold: float) -> kl.Lanes:
    return max(0, 1 - squared * (1 / (threshold * threshold)))


@kl.routine
def screen(
    spec: ModelSpec,
    sample: Sample,
    state: kl.Record,
    queue: kl.Pointer,
    rows: int,
    threshold: float,
) -> kl.Lanes:
    """The scores of 32 hypotheses, on the first rows of the sample, in float32."""
    params = kl.local(spec.size, np.float32)
    row = kl.local(spec.width, np.float32)
    residual = kl.local(spec.residuals, np.float32)
    counts = kl.local(_RUNGS, np.int16)
    for k in range(spec.size):
        params[k] = kl.as_lanes(queue)[k]
    own = kl.as_lanes(queue)[spec.size]
    if threshold > 0:
        score = -own
        for place in range(rows):
            score += _closeness(_squared_at(spec, sample, place, params, row, residual), threshold)
        return score
    for rung in range(_RUNGS):
        counts[rung] = 0
    for place in range(rows):
        _climb(_squared_at(spec, sample, place, params, row, residual), state, counts)
    return _weigh_models(spec, sample, state, params, counts, rows, own).score


@kl.element
def _weigh_models(
    spec: ModelSpec, sample: Sample, state: kl.Record, params: kl.Pointer, counts: kl.Pointer,
    rows: int, own: kl.Lanes,
) -> Score:  # fmt: skip
    """Between the widths that the data can resolve and that the shape allows."""
    thinnest, thickest = kl.lanes(0, np.float32), kl.cast(spec.thickest(params), np.float32)
    if spec.matches == 0 and state.tied != 0:
        thinnest = thinnest_band(spec, sample, state, params)
    return _weigh(spec, state, counts, rows, own, thinnest, thickest)


@kl.routine
def screen_others(
    spec: ModelSpec, sample: Sample, queue: kl.Pointer, others: kl.Pointer, rows: int, width: float
) -> kl.Lanes:
    """How many of the listed rows each of 32 hypotheses explains, by MSAC."""
    params = kl.local(spec.size, np.float32)
    row = kl.local(spec.width, np.float32)
    residual = kl.local(spec.residuals, np.float32)
    for k in range(spec.size):
        params[k] = kl.as_lanes(queue)[k]
    score = kl.lanes(0, np.float32)
    for place in range(rows):
        score += _closeness(_squared_at(spec, sample, others[place], params, row, residual), width)
    return score


@kl.element
def _squared_at(
    spec: ModelSpec,
    sample: Sample,
    place: int,
    params: kl.Pointer,
    row: kl.Pointer,
    residual: kl.Pointer,
) -> kl.Lanes:
    for k in range(spec.width):
        row[k] = sample.columns[k * sample.pitch + place]
    spec.residual(params, row, residual)
    return squared_length(spec, residual)


@kl.subroutine
def appraise(
    spec: ModelSpec, sample: Sample, state: kl.Record, threshold: float, candidate: kl.Record,
    distances: kl.Pointer,
) -> None:  # fmt: skip
    """Score one candidate on the whole sample, and leave its distances."""
    counts = kl.local(_RUNGS, np.int16)
    params = kl.local(spec.size, np.float32)
    measure(spec, sample, candidate.params, state.gate, distances)
    score, width, support, nearby = 0.0, threshold, 0.0, 0.0
    if threshold > 0:
        total, within = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for chunk in range(chunks_of(sample.length)):
            closeness = _closeness(kl.as_lanes(distances)[chunk], threshold)
            total += closeness
            within += kl.cast(closeness > 0, np.float32)
        score, support = kl.lane_sum(total), kl.lane_sum(within)
    else:
        for rung in range(_RUNGS):
            counts[rung] = 0
        for chunk in range(chunks_of(sample.length)):
            _climb(kl.as_lanes(distances)[chunk], state, counts)
        for rung in range(_RUNGS):
            counts[rung] = kl.lane_sum(kl.cast(counts[rung], np.int32))
        own = kl.lanes(spec.absorbed, np.float32)
        for k in range(spec.size):
            params[k] = candidate.params[k]
        weighed = _weigh_models(spec, sample, state, params, counts, sample.length, own)
        score, width = kl.lane_max(weighed.score), kl.lane_max(weighed.width)
        support, nearby = kl.lane_max(weighed.support), kl.lane_max(weighed.nearby)
    with kl.as_leader():
        candidate.score, candidate.width = score, width
        candidate.support, candidate.nearby = support, nearby
