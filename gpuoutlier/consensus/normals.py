"""Normals of a sample's rows: finding them by plain PCA, and checking a candidate against them."""

from typing import NamedTuple

import numpy as np

from ..backend.language import (
    Crew,
    Fixed,
    Pointer,
    kernel,
    lane_sum,
    leader,
    local,
    routine,
    where,
)
from ..neighbours.normals import thinnest_direction
from ..regression.solve import whiten
from . import state as at
from .distances import cut_holding, measure, measure_from_row, read_pool, select
from .model import Form
from .state import Desk, Desks, Problems, Sample, chunks_of, desk_of, note
from .vectors import Vector, dot, times, unit, vector_at, write

SHARES = 16  # of a sample, one a task
_LEAST, _MOST = 14, 30
_ROWS_ASKED, _STEP = 256, 1e-7
_SPACE, _TERMS = Fixed(3), Fixed(8)


@kernel(Crew.TEAM)
def add_normals(team: int, desks: Desks, form: Form, problems: Problems) -> None:
    desk = desk_of(form, desks, team)
    row = local(_SPACE, np.float64)
    scatter, whitening, work = desk.staging, desk.staging + 9, desk.staging + 18
    for turn in range(at.turns_of(team, desks.teams, problems.length * SHARES)):
        task = team + turn * desks.teams
        state = at.state_of(form, problems, task // SHARES)
        sample, cut, share = at.sample_of(problems, state), 0.01, task % SHARES
        count = sample.length if state[at.STATUS] == at.SEARCHING else 0
        least = min(_LEAST, 3 + count // 8)
        for point in range(count * share // SHARES, count * (share + 1) // SHARES):
            measure_from_row(sample, _SPACE, point, desk.distances)
            cut = cut_holding(desk.distances, count, least, least * _MOST // _LEAST, min(cut, 1.0))
            size = select(desk.distances, count, cut, 32, desk.pool)
            if size == 0:  # The others are too far away to measure.
                continue
            present = read_pool(sample, _SPACE, desk.pool, size, 0, row)
            for a in range(3):
                mean = lane_sum(where(present, row[a], 0)) / size
                row[a] = where(present, row[a] - mean, 0)
                for b in range(a + 1):
                    total = lane_sum(row[a] * row[b])
                    if leader():
                        scatter[3 * a + b] = total + (1e-9 * cut if a == b else 0.0)
            if leader():
                whiten(scatter, 3, 3, 0.0, whitening)
                thinnest_direction(whitening, work, desk.raw)
                for k in range(3):
                    sample.columns[(3 + k) * sample.pitch + point] = desk.raw[k]


class Agreement(NamedTuple):
    """Means over some rows."""

    rows: float
    cosine: float  # between their normals and the model's
    own: Vector
    modelled: Vector


@routine
def _agreement(
    form: Form, sample: Sample, desk: Desk, size: int, facing: Vector, least: float
) -> Agreement:
    """Among the pool's rows whose normals have at least that cosine with a direction."""
    row = local(form.columns, np.float64)
    here = local(form.residuals, np.float64)
    there = local(form.residuals, np.float64)
    terms = local(_TERMS, np.float64)  # 1, the cosine, the row's normal and the model's
    sums = local(_TERMS, np.float64)
    for k in range(_TERMS):
        terms[k], sums[k] = 1.0, 0.0
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, form.columns, desk.pool, size, chunk, row)
        form.residual(desk.current + at.PARAMS, row, here)
        for k in range(3):
            row[k] += _STEP
            form.residual(desk.current + at.PARAMS, row, there)
            row[k] -= _STEP
            terms[5 + k] = (there[0] - here[0]) * (1 / _STEP)
        normal = unit(vector_at(row + form.width))
        cosine = dot(normal, vector_at(terms + 5))
        terms[1] = abs(cosine)
        write(times(normal, terms[1] / cosine), terms + 2)
        present &= dot(vector_at(terms + 2), facing) >= least
        for k in range(_TERMS):
            sums[k] += where(present, terms[k], 0)
    rows = max(lane_sum(sums[0]), 1.0)
    own = Vector(lane_sum(sums[2]), lane_sum(sums[3]), lane_sum(sums[4]))
    modelled = Vector(lane_sum(sums[5]), lane_sum(sums[6]), lane_sum(sums[7]))
    return Agreement(
        rows, lane_sum(sums[1]) / rows, times(own, 1 / rows), times(modelled, 1 / rows)
    )


@routine
def heed_normals(form: Form, sample: Sample, state: Pointer, desk: Desk) -> None:
    """Lower the current candidate's merit if its inliers' normals disagree with it.

    By distances alone, a strip of a table is a better cylinder than the mug that stands on it.
    So it gets no merit if most normals are alike, and hardly turn where its own do.
    """
    if form.columns == form.width:
        return
    merit, width = desk.current[at.MERIT], desk.current[at.WIDTH]
    measure(form, sample, desk.current + at.PARAMS, state + at.GATE, desk.distances)
    size = select(desk.distances, sample.length, width * width, _ROWS_ASKED, desk.pool)
    whole = _agreement(form, sample, desk, size, Vector(0.0, 0.0, 0.0), 0.0)
    alike = whole
    for step in range(2):
        alike = _agreement(form, sample, desk, size, unit(alike.own), 0.8 + 0.1 * step)
    trust, sure = whole.cosine * whole.cosine, min(merit, state[at.LEAST_MERIT])
    merit = sure + (merit - sure) * trust * trust
    together = alike.cosine - dot(alike.own, alike.modelled)
    if 2 * alike.rows > whole.rows and 4 * together < 1 - dot(alike.modelled, alike.modelled):
        merit = 0.0
    note(desk.current, at.MERIT, merit)
