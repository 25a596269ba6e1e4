"""Where the kernels keep things: a row of numbers a problem, and scratch for each team.

A team here is always one warp. Lengths are in the problem's frame unless they say otherwise.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Device
from ..backend.language import LANES, Pointer, element, leader, team_sync
from ..regression.solve import copy
from .limits import LIMIT_COUNT
from .model import Form

# A candidate: how good it is, the width at which it is best, the rows within that and within twice
# that, and its parameters.
MERIT, WIDTH, SUPPORT, NEARBY, PARAMS = range(5)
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
    LEAST_MERIT,  # that chance cannot explain
    DEPTH,  # 0, or how many winners deep the search is looking for something thinner
    REACH,  # over which clutter is spread
    CROWD,  # its density there, as a share of the sample
    OUTLINE,  # the width of a winner that proved to be the whole scene; 0 if none
    ROUNDS,  # done at this depth
    PARTS,  # that the search wants next; 0 when it is over
    RECORD,  # the best merit of a hypothesis before it was optimised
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


@element
def state_size(size: int) -> int:
    return BEST + 2 * (PARAMS + size)


@element
def chunks_of(count: int) -> int:
    return (count + LANES - 1) // LANES


class Problems(NamedTuple):
    states: Pointer
    samples: Pointer  # float64; each problem's is a few columns, padded with NaN
    chosen: Pointer  # the problems to work on
    length: int


class Sample(NamedTuple):
    """Distinct rows in a shuffled order, so that the first few stand for all."""

    columns: Pointer
    pitch: int
    length: int


@element
def state_of(form: Form, problems: Problems, place: int) -> Pointer:
    return problems.states + problems.chosen[place] * state_size(form.size)


@element
def sample_of(problems: Problems, state: Pointer) -> Sample:
    return Sample(problems.samples + int(state[SAMPLE_AT]), int(state[PITCH]), int(state[COUNT]))


class Desks(NamedTuple):
    numbers: Pointer
    singles: Pointer
    integers: Pointer
    pitch: int
    teams: int


class Desk(NamedTuple):
    current: Pointer  # a candidate
    trial: Pointer  # another
    raw: Pointer  # parameters, not yet tidied
    sums: Pointer
    system: Pointer
    variants: Pointer  # a model nudged in each free parameter, and then the model itself
    staging: Pointer
    distances: Pointer  # float32, squared, one a row
    queue: Pointer  # float32 hypotheses that wait for a score
    slots: Pointer  # 32 of int32
    pool: Pointer  # int32 rows
    members: Pointer  # more of them


@element
def _number_count(form: Form) -> int:
    return 2 * PARAMS + form.products + 2 + (form.free + 1) * form.free + 4 * LANES * form.size


@element
def _single_count(form: Form, pitch: int) -> int:
    return pitch + LANES * (form.size + 1)


@element
def _integer_count(pitch: int) -> int:
    return LANES + 4 * pitch  # room for a hash table of the rows


def make_desks(device: Device, form: Form, tasks: int, pitch: int) -> Desks:
    teams = 1
    if tasks > 1:
        teams = min(tasks, 32 * device.teams, device.workspace // (20 * pitch + 1) + 1)
    return Desks(
        device.scratch(teams * _number_count(form), np.float64),
        device.scratch(teams * _single_count(form, pitch), np.float32),
        device.scratch(teams * _integer_count(pitch), np.int32),
        pitch,
        teams,
    )


@element
def desk_of(form: Form, desks: Desks, team: int) -> Desk:
    staging = desks.numbers + team * _number_count(form)
    variants = staging + LANES * form.size
    current = variants + LANES * form.size
    trial = current + (PARAMS + form.size)
    raw = trial + (PARAMS + form.size)
    sums = raw + form.size
    distances = desks.singles + team * _single_count(form, desks.pitch)
    slots = desks.integers + team * _integer_count(desks.pitch)
    return Desk(
        current, trial, raw, sums, sums + (form.products + 2), variants, staging, distances,
        distances + desks.pitch, slots, slots + LANES, slots + (LANES + desks.pitch),
    )  # fmt: skip


@element
def turns_of(team: int, teams: int, tasks: int) -> int:
    """The teams take the tasks in turn: a team's are `team + turn * teams`."""
    return (tasks - team + teams - 1) // teams


@element
def note(target: Pointer, place: int, value: float) -> None:
    """Write a scalar that the whole team may have read, and may read next."""
    team_sync()
    if leader():
        target[place] = value
    team_sync()


@element
def adopt(source: Pointer, count: int, target: Pointer) -> None:
    """The same for several."""
    team_sync()
    if leader():
        copy(source, count, target)
    team_sync()
