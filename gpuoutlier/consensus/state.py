"""Where the kernels keep things: a row of numbers a problem, and scratch for each team.

A team here is always one warp. Lengths are in the problem's frame unless they say otherwise.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Device, language as kl
from ..regression.solve import copy
from .limits import LIMIT_COUNT
from .model import ModelSpec

# A candidate: how good it is, the width at which it is best, the rows within that and within twice
# that, and its parameters.
SCORE, WIDTH, SUPPORT, NEARBY, PARAMS = range(5)
# What a part of the search reports, ahead of its best candidate.
PART_ROUNDS, PART_RECORD, PART_SOLVED, PART_BEST = range(4)

(
    STATUS,
    FINITE,  # usable rows seen; all of them, if the sample is complete
    COMPLETE,  # whether every distinct row is in the sample
    COUNT,  # of the sample
    PITCH,  # between its columns
    SAMPLE_AT,
    SCALE,  # the frame's unit, in the data's
    PRECISION,  # of the input
    LEAST_SCORE,  # that chance cannot explain
    DEPTH,  # 0, or how many winners deep the search is looking for something thinner
    REACH,  # over which clutter is spread
    CROWD,  # its density there, as a share of the sample
    OUTLINE,  # the width of a winner that proved to be the whole scene; 0 if none
    ROUNDS,  # done at this depth
    PARTS,  # that the search wants next; 0 when it is over
    RECORD,  # the best score of a hypothesis before it was optimised
    SOLVED,  # whether any sample gave a hypothesis
    TRIALS,
    CAPPED,
    THRESHOLD,  # in the data's units
    SOFT,  # the squared residual at which a row has half its weight in a refit
    SIGMA,  # in the data's units
    VARIANCE,  # by the MCD
    FLOORS,  # 6 least variances
) = range(24)
CENTRE = FLOORS + 6  # 6 values, in the data's units
LIMITS = CENTRE + 6
NO_LIMITS = LIMITS + LIMIT_COUNT
GATE = NO_LIMITS + LIMIT_COUNT  # a residual less 3 values, times a matrix, is what counts
BEST = GATE + 12  # then the winner that the search is inside of

SEARCHING, FOUND, TOO_FEW, DEGENERATE, NO_EVIDENCE, UNDETERMINED, FLAT = range(7)
FAR = 1e30  # the squared distance of a row that is missing, or has no residual


@kl.element
def state_size(size: int) -> int:
    return BEST + 2 * (PARAMS + size)


@kl.element
def chunks_of(count: int) -> int:
    return (count + kl.LANES - 1) // kl.LANES


class Problems(NamedTuple):
    states: kl.Pointer
    samples: kl.Pointer  # float64; each problem's is a few columns, padded with NaN
    chosen: kl.Pointer  # the problems to work on
    length: int


class Sample(NamedTuple):
    """Distinct rows in a shuffled order, so that the first few stand for all."""

    columns: kl.Pointer
    pitch: int
    length: int


@kl.element
def state_of(spec: ModelSpec, problems: Problems, place: int) -> kl.Pointer:
    return problems.states + problems.chosen[place] * state_size(spec.size)


@kl.element
def sample_of(problems: Problems, state: kl.Pointer) -> Sample:
    return Sample(problems.samples + int(state[SAMPLE_AT]), int(state[PITCH]), int(state[COUNT]))


class ScratchPool(NamedTuple):
    numbers: kl.Pointer
    singles: kl.Pointer
    integers: kl.Pointer
    pitch: int
    teams: int


class Scratch(NamedTuple):
    current: kl.Pointer  # a candidate
    trial: kl.Pointer  # another
    raw: kl.Pointer  # parameters, not yet tidied
    sums: kl.Pointer
    system: kl.Pointer
    variants: kl.Pointer  # a model nudged in each free parameter, and then the model itself
    staging: kl.Pointer
    distances: kl.Pointer  # float32, squared, one a row
    queue: kl.Pointer  # float32 hypotheses that wait for a score
    slots: kl.Pointer  # 32 of int32
    pool: kl.Pointer  # int32 rows
    members: kl.Pointer  # more of them


@kl.element
def _number_count(spec: ModelSpec) -> int:
    return 2 * PARAMS + spec.products + 2 + (spec.free + 1) * spec.free + 4 * kl.LANES * spec.size


@kl.element
def _single_count(spec: ModelSpec, pitch: int) -> int:
    return pitch + kl.LANES * (spec.size + 1)


@kl.element
def _integer_count(pitch: int) -> int:
    return kl.LANES + 4 * pitch  # room for a hash table of the rows


def make_scratch(device: Device, spec: ModelSpec, tasks: int, pitch: int) -> ScratchPool:
    teams = 1
    if tasks > 1:
        teams = min(tasks, 32 * device.teams, device.workspace // (20 * pitch + 1) + 1)
    return ScratchPool(
        device.scratch(teams * _number_count(spec), np.float64),
        device.scratch(teams * _single_count(spec, pitch), np.float32),
        device.scratch(teams * _integer_count(pitch), np.int32),
        pitch,
        teams,
    )


@kl.element
def scratch_of(spec: ModelSpec, scratches: ScratchPool, team: int) -> Scratch:
    staging = scratches.numbers + team * _number_count(spec)
    variants = staging + kl.LANES * spec.size
    current = variants + kl.LANES * spec.size
    trial = current + (PARAMS + spec.size)
    raw = trial + (PARAMS + spec.size)
    sums = raw + spec.size
    distances = scratches.singles + team * _single_count(spec, scratches.pitch)
    slots = scratches.integers + team * _integer_count(scratches.pitch)
    return Scratch(
        current, trial, raw, sums, sums + (spec.products + 2), variants, staging, distances,
        distances + scratches.pitch, slots, slots + kl.LANES, slots + (kl.LANES + scratches.pitch),
    )  # fmt: skip


@kl.element
def turns_of(team: int, teams: int, tasks: int) -> int:
    """The teams take the tasks in turn: a team's are `team + turn * teams`."""
    return (tasks - team + teams - 1) // teams


@kl.element
def note(target: kl.Pointer, place: int, value: float) -> None:
    """Write a scalar that the whole team may have read, and may read next."""
    kl.block_sync()
    if kl.leader():
        target[place] = value
    kl.block_sync()


@kl.element
def adopt(source: kl.Pointer, count: int, target: kl.Pointer) -> None:
    """The same for several."""
    kl.block_sync()
    if kl.leader():
        copy(source, count, target)
    kl.block_sync()
