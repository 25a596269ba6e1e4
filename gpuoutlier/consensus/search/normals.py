"""Normals of a sample's rows: finding them by plain PCA, and checking a candidate against them."""

from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...neighbours.normals import thinnest_direction
from ...regression.solve import whiten
from ..distances import cut_holding, measure, measure_from_row, read_pool, select
from ..model import ModelSpec
from ..state import (
    SEARCHING,
    Problems,
    Sample,
    Scratch,
    ScratchPool,
    chunks_of,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)
from ..vectors import Vector, dot, times, unit, vector_at, write

SHARES = 16  # of a sample, one a task
_LEAST, _MOST = 14, 30
_ROWS_ASKED, _STEP = 256, 1e-7
_SPACE, _TERMS = kl.Fixed(3), kl.Fixed(8)


@kl.kernel(kl.Scope.BLOCK)
def add_normals(team: int, scratches: ScratchPool, spec: ModelSpec, problems: Problems) -> None:
    scratch = scratch_of(spec, scratches, team)
    row = kl.local(_SPACE, np.float64)
    scatter, whitening = scratch.staging, scratch.staging + 9
    for turn in range(turns_of(team, scratches.teams, problems.length * SHARES)):
        task = team + turn * scratches.teams
        state = state_of(spec, problems, task // SHARES)
        sample, cut, share = sample_of(problems, state), 0.01, task % SHARES
        count = sample.length if state.status == SEARCHING else 0
        least = min(_LEAST, 3 + count // 8)
        for point in range(count * share // SHARES, count * (share + 1) // SHARES):
            measure_from_row(sample, _SPACE, point, scratch.distances)
            cut = cut_holding(
                scratch.distances, count, least, least * _MOST // _LEAST, min(cut, 1.0)
            )
            size = select(scratch.distances, count, cut, 32, scratch.pool)
            if size == 0:  # The others are too far away to measure.
                continue
            present = read_pool(sample, _SPACE, scratch.pool, size, 0, row)
            for a in range(3):
                mean = kl.lane_sum(kl.where(present, row[a], 0)) / size
                row[a] = kl.where(present, row[a] - mean, 0)
                for b in range(a + 1):
                    total = kl.lane_sum(row[a] * row[b])
                    if kl.leader():
                        scatter[3 * a + b] = total + (1e-9 * cut if a == b else 0.0)
            if kl.leader():
                whiten(scatter, 3, 3, 0.0, whitening)
                thinnest_direction(whitening, scratch.raw)
                for k in range(3):
                    sample.columns[(3 + k) * sample.pitch + point] = scratch.raw[k]


class Agreement(NamedTuple):
    """Means over some rows."""

    rows: float
    cosine: float  # between their normals and the model's
    own: Vector
    modelled: Vector


@kl.routine
def _agreement(
    spec: ModelSpec, sample: Sample, scratch: Scratch, size: int, facing: Vector, least: float
) -> Agreement:
    """Among the pool's rows whose normals have at least that cosine with a direction."""
    row = kl.local(spec.columns, np.float64)
    here = kl.local(spec.residuals, np.float64)
    there = kl.local(spec.residuals, np.float64)
    terms = kl.local(_TERMS, np.float64)  # 1, the cosine, the row's normal and the model's
    sums = kl.local(_TERMS, np.float64)
    for k in range(_TERMS):
        terms[k], sums[k] = 1.0, 0.0
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, spec.columns, scratch.pool, size, chunk, row)
        spec.residual(scratch.current.params, row, here)
        for k in range(3):
            row[k] += _STEP
            spec.residual(scratch.current.params, row, there)
            row[k] -= _STEP
            terms[5 + k] = (there[0] - here[0]) * (1 / _STEP)
        normal = unit(vector_at(row + spec.width))
        cosine = dot(normal, vector_at(terms + 5))
        terms[1] = abs(cosine)
        write(times(normal, terms[1] / cosine), terms + 2)
        present &= dot(vector_at(terms + 2), facing) >= least
        for k in range(_TERMS):
            sums[k] += kl.where(present, terms[k], 0)
    rows = max(kl.lane_sum(sums[0]), 1.0)
    own = Vector(kl.lane_sum(sums[2]), kl.lane_sum(sums[3]), kl.lane_sum(sums[4]))
    modelled = Vector(kl.lane_sum(sums[5]), kl.lane_sum(sums[6]), kl.lane_sum(sums[7]))
    return Agreement(
        rows, kl.lane_sum(sums[1]) / rows, times(own, 1 / rows), times(modelled, 1 / rows)
    )


@kl.routine
def heed_normals(spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch) -> None:
    """Lower the current candidate's score if its inliers' normals disagree with it.

    By distances alone, a strip of a table is a better cylinder than the mug that stands on it.
    So it gets no score if most normals are alike, and hardly turn where its own do.
    """
    if spec.columns == spec.width:
        return
    score, width = scratch.current.score, scratch.current.width
    measure(spec, sample, scratch.current.params, state.gate, scratch.distances)
    size = select(scratch.distances, sample.length, width * width, _ROWS_ASKED, scratch.pool)
    whole = _agreement(spec, sample, scratch, size, Vector(0.0, 0.0, 0.0), 0.0)
    alike = whole
    for step in range(2):
        alike = _agreement(spec, sample, scratch, size, unit(alike.own), 0.8 + 0.1 * step)
    trust, sure = whole.cosine * whole.cosine, min(score, state.least_score)
    score = sure + (score - sure) * trust * trust
    together = alike.cosine - dot(alike.own, alike.modelled)
    if 2 * alike.rows > whole.rows and 4 * together < 1 - dot(alike.modelled, alike.modelled):
        score = 0.0
    with kl.as_leader():
        scratch.current.score = score
