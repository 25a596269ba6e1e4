"""FastMCD on a sample that one team can hold: random starts, then the best few to convergence."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..backend.hashing import random_bits
from ..backend.language import (
    LANES,
    Crew,
    Fixed,
    Kernel,
    Lanes,
    Pointer,
    as_lanes,
    cast,
    element,
    kernel,
    lane_index,
    leader,
    load,
    spread,
    team_sync,
    where,
)
from ..regression.solve import copy
from .concentration import (
    DISTANCE,
    ELIGIBLE,
    FIRST_FREE_COLUMN,
    Estimate,
    Regression,
    Table,
    concentrate,
    keep_nearest,
    measure,
    refit,
    row_at,
)

_SHORT = 4 * LANES
_GROUPS = 5
_GROUP_ROWS = 300
_MOST_STEPS = 100
_FEW_COLUMNS = 8
_UNFOUND = 1e300


class Samples(NamedTuple):
    rows: Pointer  # (items, length, columns), standardised, the usable rows first
    length: int
    counts: Pointer
    shares: Pointer  # of the rows that a subset holds
    floors: Pointer  # (items, columns)


class Bench(NamedTuple):
    """Scratch for each of the teams, which take the tasks in turn."""

    cells: Pointer
    numbers: Pointer
    chunks: int
    teams: int


@element
def fit_size(columns: int) -> int:
    """A fit is stored as its log-determinant, its mean and its whitening."""
    return 1 + columns + columns * columns


@element
def _number_count(columns: int) -> int:
    return (columns + 1) * (columns + 1) + 1 + columns * columns + fit_size(columns)


def make_bench(device: Device, tasks: int, rows: int, columns: int) -> Bench:
    chunks = -(-rows // LANES)
    cells = chunks * LANES * (FIRST_FREE_COLUMN + 1 + 2 * columns)
    teams = max(1, min(tasks, 32 * device.teams, device.workspace // (8 * cells)))
    numbers = device.scratch(teams * _number_count(columns), np.float64)
    return Bench(device.scratch(teams * cells, np.float64), numbers, chunks, teams)


@element
def table_of(bench: Bench, team: int, columns: int, rows: int) -> Table:
    width = FIRST_FREE_COLUMN + 1 + 2 * columns
    cells = as_lanes(bench.cells) + team * bench.chunks * width
    return Table(cells, width, (rows + LANES - 1) // LANES)


@element
def estimate_of(bench: Bench, team: int, columns: int, floors: Pointer) -> Estimate:
    fit = bench.numbers + team * _number_count(columns)
    gram = fit + fit_size(columns)
    basis = gram + (columns + 1) * (columns + 1)
    return Estimate(gram, basis, fit + 1, basis + 1, fit + (1 + columns), floors, fit)


def location_and_scatter(columns: int) -> Regression:
    """Few columns are worth compiling for, since the steps are then mostly overhead."""
    first = FIRST_FREE_COLUMN
    layout = first, 1, first + 1, columns, first + 1 + columns
    return Regression._make(map(Fixed, layout) if columns <= 4 else layout)


def best_fits(device: Device, samples: Samples, seed: int) -> Array:
    """For each item, the best fit found."""
    items, length, columns = samples.rows.shape
    fit, xp = location_and_scatter(columns), device.xp
    group_rows = max(_GROUP_ROWS, 10 * columns)
    # The starts of a larger problem are shared out, so that it can use several cores.
    parts = 1 if length <= LANES else 2 if length <= _SHORT else _GROUPS
    # A few dozen rows have few optima. A short table of many columns has very many, and two
    # steps say little about where a start will end.
    starts, keep = (250, 10) if length <= LANES else (500, 20)
    if columns > 4 and length <= _SHORT:
        starts, keep = 1500, 100
    starts, keep = starts // parts, keep // parts
    fits = xp.full((items, parts * keep, fit_size(columns)), _UNFOUND)

    def launch(steps: int, launched: Kernel, tasks: int, rows: int, *arguments: object) -> None:
        bench = make_bench(device, tasks, rows, columns)
        cost = steps * bench.chunks * 5 * (columns + 3) ** 2 * tasks / bench.teams
        device.run(
            launched, bench.teams, bench, tasks, samples, fit, *arguments, cost=cost,
            warps=bench.chunks,
        )  # fmt: skip

    rows, tasks, size = min(length, 2 * group_rows), items * parts, fit_size(columns)
    if tasks <= device.few_tasks and 8 * tasks * starts * size <= device.workspace:
        # A team for each start. Sifting them in order then gives the very same fits.
        tried = xp.full((tasks, starts, size), _UNFOUND)
        launch(3, try_starts, tasks * starts, rows, starts, 1, parts, 1, group_rows, seed, tried)
        device.run(sift_starts, tasks, tried, starts, size, keep, fits, cost=starts * keep)
    else:
        launch(3 * starts, try_starts, tasks, rows, 1, starts, parts, keep, group_rows, seed, fits)
    launch(10, converge, tasks * keep, length, parts * keep, fits)
    return fits[xp.arange(items), fits[:, :, 0].argmin(axis=1)]


@element
def _fill(table: Table, fit: Regression, rows: Pointer, count: int) -> None:
    team_sync()
    for chunk in spread(table.chunks):
        row, present = row_at(table, chunk), lane_index() < count - chunk * LANES
        row[ELIGIBLE], row[fit.first_term] = present, 1.0
        for k in range(fit.responses):
            values = load(rows + k, fit.responses, chunk * LANES, count)
            row[fit.first_response + k] = where(present, values, 0)


@element
def _random(chunk: int, key: int) -> Lanes:
    return cast(random_bits(chunk, key) >> 8, np.float64) + 16777216.0


@element
def _remember(found: Pointer, size: int, best: Pointer, keep: int) -> None:
    """Put a fit in the place of the worst of the best, unless it is among them already."""
    worst = best
    for k in range(keep):
        if abs(best[k * size] - found[0]) < 1e-9:
            return
        if best[k * size] > worst[0]:
            worst = best + k * size
    if found[0] < worst[0]:
        copy(found, size, worst)


@kernel(Crew.THREAD)
def sift_starts(
    part: int, tried: Pointer, starts: int, size: int, keep: int, fits: Pointer
) -> None:
    for start in range(starts):
        _remember(tried + (part * starts + start) * size, size, fits + part * keep * size, keep)


@kernel(Crew.TEAM)
def try_starts(
    team: int, bench: Bench, tasks: int, samples: Samples, fit: Regression, cuts: int, starts: int,
    parts: int, keep: int, group_rows: int, seed: int, fits: Pointer,
) -> None:  # fmt: skip
    """Each part of an item is `cuts` tasks, which each keep the best of `starts` starts."""
    columns = fit.responses
    for turn in range((tasks - team + bench.teams - 1) // bench.teams):
        task = team + turn * bench.teams
        item, part = task // cuts // parts, task // cuts % parts
        count = samples.counts[item]
        groups = min(max(count // group_rows, 1), parts)
        rows = min(count // groups, 2 * group_rows if groups < parts else group_rows)
        table = table_of(bench, team, columns, rows)
        estimate = estimate_of(bench, team, columns, samples.floors + item * columns)
        first = item * samples.length + part % groups * rows
        _fill(table, fit, samples.rows + first * columns, rows)
        subset = int(rows * samples.shares[item] + 1e-6)
        for start in range(task % cuts * starts, (task % cuts + 1) * starts):
            key = ((start * parts + part) * 0x3C6EF35F + seed) * 0x2F1D & 0xFFFFFFFF
            # Among many columns a random start is rarely clean; the rows near the medians are.
            central = start == 0 and columns > _FEW_COLUMNS
            for chunk in spread(table.chunks):
                row = row_at(table, chunk)
                row[DISTANCE] = _random(chunk, key ^ key >> 13)
                if central:
                    row[DISTANCE] = 0.0
                    for k in range(fit.first_response, fit.first_response + columns):
                        row[DISTANCE] += row[k] * row[k]
            keep_nearest(table, subset if central else columns + 1)
            for _ in range(2):
                concentrate(table, fit, estimate, subset)
            refit(table, fit, estimate)
            if leader():
                size = fit_size(columns)
                _remember(estimate.log_determinant, size, fits + task * keep * size, keep)


@kernel(Crew.TEAM)
def converge(
    team: int, bench: Bench, tasks: int, samples: Samples, fit: Regression, each: int, fits: Pointer
) -> None:
    columns = fit.responses
    for turn in range((tasks - team + bench.teams - 1) // bench.teams):
        task = team + turn * bench.teams
        item, stored = task // each, fits + task * fit_size(columns)
        if stored[0] == _UNFOUND:
            continue
        count = samples.counts[item]
        table = table_of(bench, team, columns, count)
        estimate = estimate_of(bench, team, columns, samples.floors + item * columns)
        _fill(table, fit, samples.rows + item * samples.length * columns, count)
        subset, last = int(count * samples.shares[item] + 1e-6), _UNFOUND
        measure(table, fit, stored + 1, stored + (1 + columns))
        keep_nearest(table, subset)
        for _ in range(_MOST_STEPS):
            concentrate(table, fit, estimate, subset)
            if estimate.log_determinant[0] >= last:
                break
            last = estimate.log_determinant[0]
        if leader():
            copy(estimate.log_determinant, fit_size(columns), stored)
