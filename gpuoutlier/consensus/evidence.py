"""Scores a hypothesis with no threshold, or by MSAC with one.

Residuals are counted under a ladder of widths, each half the last. At each width the count is
set against what clutter would give: the sample spread evenly over its reach, or twice the density
just outside that width if that is more. A hypothesis gets the log-likelihood ratio of its best
rung. Asking for twice the local density keeps dense parts of a scene from passing as shapes.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend.language import (
    Fixed,
    Lanes,
    Pointer,
    as_lanes,
    cast,
    element,
    float_bits,
    lane_max,
    lane_sum,
    lanes,
    leader,
    local,
    routine,
    team_sync,
    where,
)
from . import state as at
from .distances import measure
from .model import Form, squared_length
from .state import FAR, Sample, chunks_of

_RUNGS = Fixed(16)
_CONTRAST = 2.0
_FAINT_CONTRAST, _FAINT_WIDTH = 1.25, 1 / 16
_BOUNDED = 4.0
THIN = 1 / 64
_SINGLE_PRECISION = 2.0**-21
_MARGIN = 2.0  # beyond the log of the number of tests


class Score(NamedTuple):
    merit: Lanes
    width: Lanes
    support: Lanes
    nearby: Lanes


@element
def logarithm(values: Lanes) -> Lanes:
    """Of positive float32 lanes, to within 0.00002."""
    bits = float_bits(values)
    fraction = cast(bits & 0x7FFFFF, np.float32) * (1 / 8388608)
    s = fraction / (fraction + 2)
    series = s * (2 + s * s * (2 / 3 + s * s * (2 / 5 + s * s * (2 / 7))))
    return cast((bits >> 23) - 127, np.float32) * 0.6931471805599453 + series


@element
def power(base: Lanes, exponent: int) -> Lanes:
    return base if exponent == 1 else base * base if exponent == 2 else base * base * base


@element
def finest_width(state: Pointer) -> float:
    return max(state[at.PRECISION], _SINGLE_PRECISION)


@element
def least_evidence(form: Form, count: int) -> float:
    """What chance could reach, over every minimal sample and every rung."""
    tests = float(form.solutions * _RUNGS)
    for k in range(form.absorbed):
        tests *= (count - k) / (k + 1)
    return math.log(tests) + _MARGIN


@element
def credit(width: float) -> float:
    """Near the scale of the whole scene, evidence tells more of its outline than of a shape."""
    return min(THIN / width, 1.0)


@element
def _climb(squared: Lanes, state: Pointer, counts: Pointer) -> None:
    relative = min(FAR, squared * (1 / (state[at.REACH] * state[at.REACH])))
    exponent = cast(float_bits(relative) >> 23, np.int16)
    for rung in range(_RUNGS):
        counts[rung] += cast(exponent < 127 - 2 * rung, np.int16)


@element
def _excess(found: Lanes, chance: Lanes, rows: Lanes) -> Lanes:
    """The binomial log-likelihood ratio, or 0 if no more were found than chance gives."""
    rest = max(rows - found, 1e-3)
    ratio = found * logarithm(found / chance) + rest * logarithm(rest / (rows - chance))
    return where(found > chance, ratio, 0)


@routine
def _weigh(
    form: Form, state: Pointer, counts: Pointer, rows: int, own: Lanes, thickest: Lanes
) -> Score:
    """`own` of the rows counted are those that the hypothesis was made from."""
    growth, zero = float(1 << form.residuals), lanes(0, np.float32)
    merit, width, support, nearby = zero, zero, zero, zero
    others, bar = max(rows - own, 1), state[at.LEAST_MERIT] * rows / state[at.COUNT]
    rung_width, crowd = state[at.REACH] / 2, state[at.CROWD] / growth
    chance = others * power(rung_width, form.residuals)
    for rung in range(2, _RUNGS):
        rung_width, crowd = rung_width / 2, crowd / growth
        if rung_width < finest_width(state) and rung > 2:
            break
        within = cast(counts[rung], np.float32)
        shell = cast(counts[rung - 1], np.float32) - within
        dense = (shell - math.sqrt(shell)) * (_CONTRAST / (growth - 1))
        chance = max(chance * (1 / growth), dense)
        # Any bounded cloud is denser within a wide band than beside it.
        bounded = 1 + _BOUNDED * rung_width if state[at.DEPTH] == 0 else 1.0
        evidence = _excess(within - own, chance * bounded, others)
        if rung_width <= _FAINT_WIDTH and state[at.DEPTH] == 0:
            # A thin band needs less contrast, by a test that is exact if the clutter is smooth.
            near = max(cast(counts[rung - 2], np.float32) - own, 1)
            share = _FAINT_CONTRAST / (_FAINT_CONTRAST + growth * growth - 1)
            faint = _excess(within - own, near * share, near)
            evidence = max(evidence, min(faint, bar + (faint - bar) / 8))
        evidence = min(evidence, bar + (evidence - bar) * power(credit(rung_width), form.residuals))
        if state[at.DEPTH] > 0:  # It must also stand out from the noise of the winner around it.
            inside = _excess(within - own, max(chance, others * crowd), others)
            evidence = where(inside >= bar, evidence, inside)
        better = (evidence > merit) & (thickest >= rung_width)
        merit, width = where(better, evidence, merit), where(better, rung_width, width)
        support, nearby = where(better, within, support), where(better, within + shell, nearby)
    return Score(merit, width, support, nearby)


@element
def _closeness(squared: Lanes, threshold: float) -> Lanes:
    return max(0, 1 - squared * (1 / (threshold * threshold)))


@routine
def screen(
    form: Form, sample: Sample, state: Pointer, queue: Pointer, rows: int, threshold: float
) -> Lanes:
    """The merits of 32 hypotheses, on the first rows of the sample, in float32."""
    params = local(form.size, np.float32)
    row = local(form.width, np.float32)
    residual = local(form.residuals, np.float32)
    counts = local(_RUNGS, np.int16)
    for k in range(form.size):
        params[k] = as_lanes(queue)[k]
    own = as_lanes(queue)[form.size]
    if threshold > 0:
        merit = -own
        for place in range(rows):
            merit += _closeness(_squared_at(form, sample, place, params, row, residual), threshold)
        return merit
    for rung in range(_RUNGS):
        counts[rung] = 0
    for place in range(rows):
        _climb(_squared_at(form, sample, place, params, row, residual), state, counts)
    return _weigh(form, state, counts, rows, own, cast(form.thickest(params), np.float32)).merit


@element
def _squared_at(
    form: Form, sample: Sample, place: int, params: Pointer, row: Pointer, residual: Pointer
) -> Lanes:
    for k in range(form.width):
        row[k] = sample.columns[k * sample.pitch + place]
    form.residual(params, row, residual)
    return squared_length(form, residual)


@routine
def appraise(
    form: Form, sample: Sample, state: Pointer, threshold: float, candidate: Pointer,
    distances: Pointer,
) -> None:  # fmt: skip
    """Score one candidate on the whole sample, and leave its distances."""
    counts = local(_RUNGS, np.int16)
    measure(form, sample, candidate + at.PARAMS, state + at.GATE, distances)
    merit, width, support, nearby = 0.0, threshold, 0.0, 0.0
    if threshold > 0:
        total, within = lanes(0, np.float32), lanes(0, np.float32)
        for chunk in range(chunks_of(sample.length)):
            closeness = _closeness(as_lanes(distances)[chunk], threshold)
            total += closeness
            within += cast(closeness > 0, np.float32)
        merit, support = lane_sum(total), lane_sum(within)
    else:
        for rung in range(_RUNGS):
            counts[rung] = 0
        for chunk in range(chunks_of(sample.length)):
            _climb(as_lanes(distances)[chunk], state, counts)
        for rung in range(_RUNGS):
            counts[rung] = lane_sum(cast(counts[rung], np.int32))
        own = lanes(form.absorbed, np.float32)
        thickest = cast(form.thickest(candidate + at.PARAMS), np.float32)
        score = _weigh(form, state, counts, sample.length, own, thickest)
        merit, width = lane_max(score.merit), lane_max(score.width)
        support, nearby = lane_max(score.support), lane_max(score.nearby)
    team_sync()
    if leader():
        candidate[at.MERIT], candidate[at.WIDTH] = merit, width
        candidate[at.SUPPORT], candidate[at.NEARBY] = support, nearby
    team_sync()
