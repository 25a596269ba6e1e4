"""EM for one structure, while the others stand still.

A row's prior for a structure is that structure's share among the row's neighbours, so structures
hang together without having to be round. Its residual then follows a Student law with the
structure's own scale, where clutter would be flat across the neighbourhood.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ..distances import measure
from ..model import ModelSpec
from ..refine.refit import refit
from ..search.evidence import logarithm, power
from ..state import (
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
from .graph import NEIGHBOURS, Graph
from .impostors import is_clump, stands_out
from .pieces import flood, list_members
from .tuning import Flanks

# A structure's planes, one value a row: its share, its prior, and that times its density.
SHARE, PRIOR, TERM, PLANES = range(4)

_LEAK = 0.01  # of a prior, that does not depend on the neighbours
LEAST_CLUTTER = 0.03
_REFIT_ROWS = 256
_GAP = 2.1  # times the usual spacing of a loose model's rows


class Standing(NamedTuple):
    """The mixture as it stands."""

    planes: kl.Pointer  # of each structure, and then zeros
    totals: kl.Pointer  # their sums
    least_variance: float


class Moves(NamedTuple):
    records: kl.Pointer
    planes: kl.Pointer
    replaced: kl.Pointer  # two structures of the mixture for each
    length: int
    steps: int
    spare: kl.Pointer
    flanks: Flanks


@kl.element
def _density(spec: ModelSpec, squared: kl.Lanes, variance: float, widths: kl.Lanes) -> kl.Lanes:
    """Student's with two degrees of freedom, over that of clutter."""
    shrink = 1 / (1 + squared * (0.5 / variance))
    peak = 0.35355 if spec.residuals == 1 else 0.15915 if spec.residuals == 2 else 0.08440
    return peak * shrink * power(widths * math.sqrt(shrink * (1 / variance)), spec.residuals)


@kl.routine
def _rescale(
    spec: ModelSpec, sample: Sample, scratch: Scratch, shares: kl.Pointer, variance: float
) -> float:
    for _ in range(3):
        size, weights, squares = (
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
        )
        for chunk in range(chunks_of(sample.length)):
            squared, share = kl.as_lanes(scratch.distances)[chunk], kl.as_lanes(shares)[chunk]
            weight = share / (2 + min(squared * (1 / variance), 1e20))
            size += share
            weights += weight
            squares += weight * min(squared, 1e6)
        spare = max(spec.residuals - spec.freedom / kl.lane_sum(size), 0.2 * spec.residuals)
        variance = max(kl.lane_sum(squares) / (kl.lane_sum(weights) * spare), 1e-14)
    return variance


@kl.routine
def _weigh_rows(
    spec: ModelSpec,
    sample: Sample,
    scratch: Scratch,
    graph: Graph,
    planes: kl.Pointer,
    variance: float,
) -> None:
    """Set the priors from the shares, and the terms."""
    pitch, size = sample.pitch, kl.lanes(0, np.float32)
    for chunk in range(chunks_of(sample.length)):
        size += kl.as_lanes(planes)[chunk]
    leak = _LEAK * kl.lane_sum(size) / sample.length
    kl.block_sync()
    for chunk in range(chunks_of(sample.length)):
        near = kl.lanes(0, np.float32)
        for k in range(NEIGHBOURS):
            near += kl.gather(planes, kl.as_lanes(graph.neighbours + k * pitch)[chunk])
        prior = near * ((1 - _LEAK - LEAST_CLUTTER) / NEIGHBOURS) + leak
        prior = kl.where(kl.lane_index() < sample.length - chunk * kl.LANES, prior, 0)
        widths = min(kl.as_lanes(graph.radii)[chunk], graph.scale.widest) * graph.scale.across
        kl.as_lanes(planes + PRIOR * pitch)[chunk] = prior
        kl.as_lanes(planes + TERM * pitch)[chunk] = prior * _density(
            spec, kl.as_lanes(scratch.distances)[chunk], variance, widths
        )
    kl.block_sync()


@kl.routine
def _share_out(
    sample: Sample, mixture: Standing, replaced: kl.Pointer, planes: kl.Pointer, record: kl.Record
) -> None:
    pitch = sample.pitch
    first, second = (
        mixture.planes + replaced[0] * PLANES * pitch,
        mixture.planes + replaced[1] * PLANES * pitch,
    )
    size, gain, worth = kl.lanes(0, np.float32), kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in range(chunks_of(sample.length)):
        priors, terms = PRIOR * pitch // kl.LANES + chunk, TERM * pitch // kl.LANES + chunk
        all_priors, all_terms = (
            kl.as_lanes(mixture.totals)[priors],
            kl.as_lanes(mixture.totals)[terms],
        )
        other_priors = max(
            all_priors - kl.as_lanes(first)[priors] - kl.as_lanes(second)[priors], 1e-9
        )
        other_terms = max(all_terms - kl.as_lanes(first)[terms] - kl.as_lanes(second)[terms], 0)
        prior, term = kl.as_lanes(planes)[priors], kl.as_lanes(planes)[terms]
        kept = min((1 - LEAST_CLUTTER - prior) / other_priors, 1)  # The others make way.
        density = term + kept * other_terms + (1 - prior - kept * other_priors)
        kl.as_lanes(planes)[chunk] = term / density
        size += term / density
        gain += logarithm(density / (all_terms + max(1 - all_priors, LEAST_CLUTTER)))
        worth += logarithm(density / (other_terms + max(1 - other_priors, LEAST_CLUTTER)))
    rows, gained, valued = kl.lane_sum(size), kl.lane_sum(gain), kl.lane_sum(worth)
    with kl.as_leader():
        record.size, record.gain, record.worth = rows, gained, valued


@kl.routine
def _keep_largest_piece(
    spec: ModelSpec,
    sample: Sample,
    scratch: Scratch,
    graph: Graph,
    planes: kl.Pointer,
    spare: kl.Pointer,
) -> None:
    """A loose model could cover two objects, or an object and some clutter."""
    size, logs = (
        list_members(planes, sample.length, sample.length, scratch),
        kl.lanes(0, np.float32),
    )
    for chunk in range(chunks_of(size)):
        spacings = kl.gather(graph.spacings, kl.load(scratch.pool, 1, chunk * kl.LANES, size))
        logs += kl.where(kl.lane_index() < size - chunk * kl.LANES, logarithm(spacings), 0)
    gap, pieces = _GAP * math.exp(kl.lane_sum(logs) / size), scratch.members + sample.pitch
    largest = flood(spec, sample, scratch, size, graph.radii, 0.0, gap, spare, pieces)
    if kl.leader():
        for k in range(size):
            if pieces[k] != largest:
                planes[TERM * sample.pitch + scratch.pool[k]] = 0.0
    kl.block_sync()


@kl.kernel(kl.Scope.BLOCK)
def grow(
    team: int, scratches: ScratchPool, spec: ModelSpec, whole: Problems, graph: Graph,
    mixture: Standing, moves: Moves,
) -> None:  # fmt: skip
    """Each move starts from its record and its shares. One that fails ends with no size."""
    scratch, state = scratch_of(spec, scratches, team), state_of(spec, whole, 0)
    sample = sample_of(whole, state)
    spare = moves.spare + team * (spec.width + 1) * sample.pitch
    for turn in range(turns_of(team, scratches.teams, moves.length)):
        task = team + turn * scratches.teams
        record = kl.as_records(moves.records, spec.layouts.structure)[task]
        replaced = moves.replaced + 2 * task
        planes = moves.planes + task * PLANES * sample.pitch
        for step in range(moves.steps if record.size > 0 else 0):
            size, before = list_members(planes, sample.length, _REFIT_ROWS, scratch), record.gain
            if size <= spec.absorbed:
                with kl.as_leader():
                    record.size = 0.0
                break
            refit(spec, sample, state, scratch, size, 2 * record.variance, record.params)
            measure(spec, sample, record.params, state.gate, scratch.distances)
            variance = _rescale(spec, sample, scratch, planes, record.variance)
            with kl.as_leader():
                record.variance = max(variance, mixture.least_variance)
            _weigh_rows(spec, sample, scratch, graph, planes, record.variance)
            _share_out(sample, mixture, replaced, planes, record)
            if spec.loose != 0:
                _keep_largest_piece(spec, sample, scratch, graph, planes, spare)
                _share_out(sample, mixture, replaced, planes, record)
            if step >= 4 and record.gain - before < 0.5 + 0.01 * abs(before):
                break
        if spec.width == 2 and record.size > 0:
            own = mixture.planes + replaced[0] * PLANES * sample.pitch
            sound = True
            if graph.scale.slender > 0:
                sound = not is_clump(sample, graph, planes, record.variance)
            if sound and spec.residuals == 1 and moves.flanks.contrast > 0:
                sound = stands_out(
                    spec, sample, scratch, graph, record, planes, mixture.totals, own, moves.flanks
                )
            if not sound:
                with kl.as_leader():
                    record.size = 0.0
