"""Judges rows in float32, which most cards do far faster, and says which ones that leaves open."""

from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ..distances import gated
from ..model import ModelSpec, unit_of
from ..rows import Rows, read_values

_MARGIN = 0.05  # of the squared threshold, on either side of it
_ROUNDING = 2e-5  # of a row's size: a threshold this small has float32 errors near that margin
GATE_SIZE = kl.Fixed(12)


class Rough(NamedTuple):
    """A fit in float32 lanes, which stay in registers."""

    params: kl.Pointer
    centre: kl.Pointer  # in the rows' type, so that a row less it loses nothing
    scales: kl.Pointer
    gate: kl.Pointer  # its centre, then its whitening
    cut: kl.Lanes


class Gate(NamedTuple):
    centre: kl.Pointer
    whitening: kl.Pointer


class Verdict(NamedTuple):
    inside: kl.Lanes
    unsure: kl.Lanes


@kl.element
def roughen(spec: ModelSpec, state: kl.Record, params: kl.Pointer, rough: Rough) -> None:
    for k in range(spec.size):
        rough.params[k] = params[k]
    for k in range(spec.width):
        rough.centre[k], rough.scales[k] = state.centre[k], 1 / unit_of(spec, state, k)
    for k in range(spec.residuals):
        rough.gate[k] = state.gate.centre[k]
        for j in range(k + 1):
            rough.gate[3 + k * spec.residuals + j] = state.gate.whitening[k * spec.residuals + j]


@kl.element
def judge_roughly(spec: ModelSpec, rows: Rows, rough: Rough, start: int) -> Verdict:
    """Of 32 rows, which must all be there."""
    given, row = kl.local(spec.width, rows.first), kl.local(spec.width, np.float32)
    residual, size = kl.local(spec.residuals, np.float32), kl.lanes(1, np.float32)
    usable = read_values(spec, rows, start, kl.LANES, given)
    for k in range(spec.width):
        row[k] = kl.cast(
            (given[k] - rough.centre[k]) * kl.cast(rough.scales[k], rows.first), np.float32
        )
        size += abs(row[k])
    spec.residual(rough.params, row, residual)
    squared, limit = gated(spec, residual, Gate(rough.gate, rough.gate + 3)), rough.cut * rough.cut
    unsure = (abs(squared - limit) <= _MARGIN * limit) | (_ROUNDING * size > rough.cut)
    return Verdict(usable & (squared <= limit), usable & unsure)
