"""EM for one structure, while the others stand still.

A row's prior for a structure is that structure's share among the row's neighbours, so structures
hang together without having to be round. Its residual then follows a Student law with the
structure's own scale, where clutter would be flat across the neighbourhood.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend.language import (
    LANES,
    Crew,
    Lanes,
    Pointer,
    as_lanes,
    element,
    gather,
    kernel,
    lane_index,
    lane_sum,
    lanes,
    leader,
    load,
    routine,
    team_sync,
    where,
)
from .. import state as at
from ..distances import measure
from ..evidence import logarithm, power
from ..model import Form
from ..refit import refit
from ..state import Desk, Desks, Problems, Sample, chunks_of, desk_of, note
from .graph import NEIGHBOURS, Graph
from .pieces import flood, list_members

# A structure's record. The gain is in log-likelihood over the mixture as it stands, and the worth
# over that mixture without the structures that this one replaces.
VARIANCE, SIZE, GAIN, WORTH, PARAMS = range(5)
# Its planes, one value a row: its share of the row, its prior, and that times its density.
SHARE, PRIOR, TERM, PLANES = range(4)

_LEAK = 0.01  # of a prior, that does not depend on the neighbours
LEAST_CLUTTER = 0.03
_WIDEST = 0.2  # In sparser clutter, a poor fit would look as sharp as a true one.
_REFIT_ROWS = 256
_GAP = 2.1  # times the usual spacing of a loose model's rows


class Standing(NamedTuple):
    """The mixture as it stands."""

    planes: Pointer  # of each structure, and then zeros
    totals: Pointer  # their sums
    least_variance: float


class Moves(NamedTuple):
    records: Pointer
    planes: Pointer
    replaced: Pointer  # two structures of the mixture for each
    length: int
    steps: int
    spare: Pointer


@element
def _across(form: Form) -> float:
    """The width, in radii, over which a neighbourhood's clutter is taken to be flat.

    It is about half as much again as geometry says, since a structure shrinks its own
    neighbourhoods. Planes get less: they have more ways to cut a chance slice from clutter.
    """
    if form.residuals > 1:
        return 2.7
    return 2.35 if form.width == 2 else 1.5 if form.width == 3 else 1.77


@element
def _density(form: Form, squared: Lanes, variance: float, widths: Lanes) -> Lanes:
    """Student's with two degrees of freedom, over that of clutter."""
    shrink = 1 / (1 + squared * (0.5 / variance))
    peak = 0.35355 if form.residuals == 1 else 0.15915 if form.residuals == 2 else 0.08440
    return peak * shrink * power(widths * math.sqrt(shrink * (1 / variance)), form.residuals)


@routine
def _rescale(form: Form, sample: Sample, desk: Desk, shares: Pointer, variance: float) -> float:
    for _ in range(3):
        size, weights, squares = lanes(0, np.float32), lanes(0, np.float32), lanes(0, np.float32)
        for chunk in range(chunks_of(sample.length)):
            squared, share = as_lanes(desk.distances)[chunk], as_lanes(shares)[chunk]
            weight = share / (2 + min(squared * (1 / variance), 1e20))
            size += share
            weights += weight
            squares += weight * min(squared, 1e6)
        spare = max(form.residuals - form.freedom / lane_sum(size), 0.2 * form.residuals)
        variance = max(lane_sum(squares) / (lane_sum(weights) * spare), 1e-14)
    return variance


@routine
def _weigh_rows(
    form: Form, sample: Sample, desk: Desk, graph: Graph, planes: Pointer, variance: float
) -> None:
    """Set the priors from the shares, and the terms."""
    pitch, size = sample.pitch, lanes(0, np.float32)
    for chunk in range(chunks_of(sample.length)):
        size += as_lanes(planes)[chunk]
    leak = _LEAK * lane_sum(size) / sample.length
    team_sync()
    for chunk in range(chunks_of(sample.length)):
        near = lanes(0, np.float32)
        for k in range(NEIGHBOURS):
            near += gather(planes, as_lanes(graph.neighbours + k * pitch)[chunk])
        prior = near * ((1 - _LEAK - LEAST_CLUTTER) / NEIGHBOURS) + leak
        prior = where(lane_index() < sample.length - chunk * LANES, prior, 0)
        widths = min(as_lanes(graph.radii)[chunk], _WIDEST) * _across(form)
        as_lanes(planes + PRIOR * pitch)[chunk] = prior
        as_lanes(planes + TERM * pitch)[chunk] = prior * _density(
            form, as_lanes(desk.distances)[chunk], variance, widths
        )
    team_sync()


@routine
def _share_out(
    sample: Sample, mixture: Standing, replaced: Pointer, planes: Pointer, record: Pointer
) -> None:
    pitch = sample.pitch
    first, second = (
        mixture.planes + replaced[0] * PLANES * pitch,
        mixture.planes + replaced[1] * PLANES * pitch,
    )
    size, gain, worth = lanes(0, np.float32), lanes(0, np.float32), lanes(0, np.float32)
    for chunk in range(chunks_of(sample.length)):
        priors, terms = PRIOR * pitch // LANES + chunk, TERM * pitch // LANES + chunk
        all_priors, all_terms = as_lanes(mixture.totals)[priors], as_lanes(mixture.totals)[terms]
        other_priors = max(all_priors - as_lanes(first)[priors] - as_lanes(second)[priors], 1e-9)
        other_terms = max(all_terms - as_lanes(first)[terms] - as_lanes(second)[terms], 0)
        prior, term = as_lanes(planes)[priors], as_lanes(planes)[terms]
        kept = min((1 - LEAST_CLUTTER - prior) / other_priors, 1)  # The others make way.
        density = term + kept * other_terms + (1 - prior - kept * other_priors)
        as_lanes(planes)[chunk] = term / density
        size += term / density
        gain += logarithm(density / (all_terms + max(1 - all_priors, LEAST_CLUTTER)))
        worth += logarithm(density / (other_terms + max(1 - other_priors, LEAST_CLUTTER)))
    note(record, SIZE, lane_sum(size))
    note(record, GAIN, lane_sum(gain))
    note(record, WORTH, lane_sum(worth))


@routine
def _keep_largest_piece(
    form: Form, sample: Sample, desk: Desk, graph: Graph, planes: Pointer, spare: Pointer
) -> None:
    """A loose model could cover two objects, or an object and some clutter."""
    size, logs = list_members(planes, sample.length, sample.length, desk), lanes(0, np.float32)
    for chunk in range(chunks_of(size)):
        spacings = gather(graph.spacings, load(desk.pool, 1, chunk * LANES, size))
        logs += where(lane_index() < size - chunk * LANES, logarithm(spacings), 0)
    gap, pieces = _GAP * math.exp(lane_sum(logs) / size), desk.members + sample.pitch
    largest = flood(form, sample, desk, size, graph.radii, 0.0, gap, spare, pieces)
    if leader():
        for k in range(size):
            if pieces[k] != largest:
                planes[TERM * sample.pitch + desk.pool[k]] = 0.0
    team_sync()


@kernel(Crew.TEAM)
def grow(
    team: int, desks: Desks, form: Form, whole: Problems, graph: Graph, mixture: Standing,
    moves: Moves,
) -> None:  # fmt: skip
    """Each move starts from its record and its shares. One that fails ends with no size."""
    desk, state = desk_of(form, desks, team), whole.states
    sample = at.sample_of(whole, state)
    spare = moves.spare + team * (form.width + 1) * sample.pitch
    for turn in range(at.turns_of(team, desks.teams, moves.length)):
        task = team + turn * desks.teams
        record, replaced = moves.records + task * (PARAMS + form.size), moves.replaced + 2 * task
        planes = moves.planes + task * PLANES * sample.pitch
        for step in range(moves.steps if record[SIZE] > 0 else 0):
            size, before = list_members(planes, sample.length, _REFIT_ROWS, desk), record[GAIN]
            if size <= form.absorbed:
                note(record, SIZE, 0.0)
                break
            refit(form, sample, state, desk, size, 2 * record[VARIANCE], record + PARAMS)
            measure(form, sample, record + PARAMS, state + at.GATE, desk.distances)
            variance = _rescale(form, sample, desk, planes, record[VARIANCE])
            note(record, VARIANCE, max(variance, mixture.least_variance))
            _weigh_rows(form, sample, desk, graph, planes, record[VARIANCE])
            _share_out(sample, mixture, replaced, planes, record)
            if form.loose != 0:
                _keep_largest_piece(form, sample, desk, graph, planes, spare)
                _share_out(sample, mixture, replaced, planes, record)
            if step >= 4 and record[GAIN] - before < 0.5 + 0.01 * abs(before):
                break
