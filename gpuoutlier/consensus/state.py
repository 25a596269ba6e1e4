"""Where the kernels keep things: a state for each problem, and scratch for each team.

A team here is always one warp.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Device, language as kl
from ..regression.solve import copy
from .model import ModelSpec

SEARCHING, FOUND, TOO_FEW, DEGENERATE, NO_EVIDENCE, UNDETERMINED, FLAT, SIMPLER = range(8)
RESTS_ON_SIMPLER, SHALLOW, WALL = 1, 2, 3  # doubts of a shape, which may be found all the same
FAR = 1e30  # the squared distance of a row that is missing, or has no residual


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
def state_of(spec: ModelSpec, problems: Problems, place: int) -> kl.Record:
    return kl.as_records(problems.states, spec.layouts.state)[problems.chosen[place]]


@kl.element
def sample_of(problems: Problems, state: kl.Record) -> Sample:
    return Sample(problems.samples + state.sample_at, state.pitch, state.count)


class ScratchPool(NamedTuple):
    numbers: kl.Pointer
    singles: kl.Pointer
    integers: kl.Pointer
    pitch: int
    teams: int


class Scratch(NamedTuple):
    current: kl.Record  # a candidate
    trial: kl.Record  # another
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
    others: kl.Pointer  # and more


@kl.element
def _single_count(spec: ModelSpec, pitch: int) -> int:
    return pitch + kl.LANES * (max(spec.size, spec.width) + 1)


@kl.element
def _integer_count(pitch: int) -> int:
    return kl.LANES + 4 * pitch  # room for a hash table of the rows


def make_scratch(device: Device, spec: ModelSpec, tasks: int, pitch: int) -> ScratchPool:
    teams = 1
    if tasks > 1:
        teams = min(tasks, device.most_teams, device.workspace // (20 * pitch + 1) + 1)
    return ScratchPool(
        device.scratch(teams * spec.layouts.numbers.itemsize // 8, np.float64),
        device.scratch(teams * _single_count(spec, pitch), np.float32),
        device.scratch(teams * _integer_count(pitch), np.int32),
        pitch,
        teams,
    )


@kl.element
def scratch_of(spec: ModelSpec, scratches: ScratchPool, team: int) -> Scratch:
    own = kl.as_records(scratches.numbers, spec.layouts.numbers)[team]
    distances = scratches.singles + team * _single_count(spec, scratches.pitch)
    slots = scratches.integers + team * _integer_count(scratches.pitch)
    return Scratch(
        own.current, own.trial, own.raw, own.sums, own.system, own.variants, own.staging, distances,
        distances + scratches.pitch, slots, slots + kl.LANES, slots + (kl.LANES + scratches.pitch),
        slots + (kl.LANES + 2 * scratches.pitch),
    )  # fmt: skip


@kl.element
def turns_of(team: int, teams: int, tasks: int) -> int:
    """The teams take the tasks in turn: a team's are `team + turn * teams`."""
    return (tasks - team + teams - 1) // teams


@kl.element
def adopt(source: kl.Pointer, count: int, target: kl.Pointer) -> None:
    """Copy numbers that the whole team may have read, and may read next."""
    with kl.as_leader():
        copy(source, count, target)


@kl.element
def replace(record: kl.Record, by: kl.Record) -> None:
    """The same for a whole record."""
    with kl.as_leader():
        record[0] = by
