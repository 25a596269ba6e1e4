"""FastMCD on a sample that one team can hold: random starts, then the best few to convergence."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..backend.hashing import random_bits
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
from .turns import run_in_turns

_SHORT = 4 * kl.LANES
_GROUPS = 5
_GROUP_ROWS = 300
_MOST_STEPS = 100
_FEW_COLUMNS = 8
_UNFOUND = 1e300


class Samples(NamedTuple):
    rows: kl.Pointer  # (items, length, columns), standardised, the usable rows first
    length: int
    counts: kl.Pointer
    shares: kl.Pointer  # of the rows that a subset holds
    floors: kl.Pointer  # (items, columns)


class McdScratch(NamedTuple):
    """Scratch for each of the teams, which take the tasks in turn."""

    cells: kl.Pointer
    numbers: kl.Pointer
    chunks: int
    teams: int


@kl.element
def fit_size(columns: int) -> int:
    """A fit is stored as its log-determinant, its mean and its whitening."""
    return 1 + columns + columns * columns


@kl.element
def _number_count(columns: int) -> int:
    return (columns + 1) * (columns + 1) + 1 + columns * columns + fit_size(columns)


def make_mcd_scratch(device: Device, tasks: int, rows: int, columns: int) -> McdScratch:
    chunks = -(-rows // kl.LANES)
    cells = chunks * kl.LANES * (FIRST_FREE_COLUMN + 1 + 2 * columns)
    teams = max(1, min(tasks, device.most_teams, device.workspace // (8 * cells)))
    numbers = device.scratch(teams * _number_count(columns), np.float64)
    return McdScratch(device.scratch(teams * cells, np.float64), numbers, chunks, teams)


@kl.element
def table_of(scratch: McdScratch, team: int, columns: int, rows: int) -> Table:
    width = FIRST_FREE_COLUMN + 1 + 2 * columns
    cells = kl.as_lanes(scratch.cells) + team * scratch.chunks * width
    return Table(cells, width, (rows + kl.LANES - 1) // kl.LANES)


@kl.element
def estimate_of(scratch: McdScratch, team: int, columns: int, floors: kl.Pointer) -> Estimate:
    fit = scratch.numbers + team * _number_count(columns)
    gram = fit + fit_size(columns)
    basis = gram + (columns + 1) * (columns + 1)
    return Estimate(gram, basis, fit + 1, basis + 1, fit + (1 + columns), floors, fit)


def location_and_scatter(columns: int) -> Regression:
    """Few columns are worth compiling for, since the steps are then mostly overhead."""
    first = FIRST_FREE_COLUMN
    layout = first, 1, first + 1, columns, first + 1 + columns
    return Regression._make(map(kl.Fixed, layout) if columns <= 4 else layout)


def best_fits(device: Device, samples: Samples, seed: int) -> Array:
    """For each item, the best fit found."""
    items, length, columns = samples.rows.shape
    fit, xp = location_and_scatter(columns), device.xp
    group_rows = max(_GROUP_ROWS, 10 * columns)
    # The starts of a larger problem are shared out, so that it can use several cores.
    parts = 1 if length <= kl.LANES else 2 if length <= _SHORT else _GROUPS
    # A few dozen rows have few optima. A short table of many columns has very many, and two
    # steps say little about where a start will end.
    starts, keep = (250, 10) if length <= kl.LANES else (500, 20)
    if columns > 4 and length <= _SHORT:
        starts, keep = 1500, 100
    starts, keep = starts // parts, keep // parts
    fits = xp.full((items, parts * keep, fit_size(columns)), _UNFOUND)

    def launch(steps: int, launched: kl.Kernel, tasks: int, rows: int, *arguments: object) -> None:
        scratch = make_mcd_scratch(device, tasks, rows, columns)
        cost = steps * scratch.chunks * 5 * (columns + 3) ** 2
        run_in_turns(
            device, launched, scratch.teams, tasks, scratch, samples, fit, *arguments, cost=cost,
            warps=scratch.chunks,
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


@kl.element
def _fill(table: Table, fit: Regression, rows: kl.Pointer, count: int) -> None:
    kl.block_sync()
    for chunk in kl.spread(table.chunks):
        row, present = row_at(table, chunk), kl.lane_index() < count - chunk * kl.LANES
        row[ELIGIBLE], row[fit.first_term] = present, 1.0
        for k in range(fit.responses):
            values = kl.load(rows + k, fit.responses, chunk * kl.LANES, count)
            row[fit.first_response + k] = kl.where(present, values, 0)


@kl.element
def _random(chunk: int, key: int) -> kl.Lanes:
    return kl.cast(random_bits(chunk, key) >> 8, np.float64) + 16777216.0


@kl.element
def _remember(found: kl.Pointer, size: int, best: kl.Pointer, keep: int) -> None:
    """Put a fit in the place of the worst of the best, unless it is among them already."""
    worst = best
    for k in range(keep):
        if abs(best[k * size] - found[0]) < 1e-9:
            return
        if best[k * size] > worst[0]:
            worst = best + k * size
    if found[0] < worst[0]:
        copy(found, size, worst)


@kl.kernel(kl.Scope.THREAD)
def sift_starts(
    part: int, tried: kl.Pointer, starts: int, size: int, keep: int, fits: kl.Pointer
) -> None:
    for start in range(starts):
        _remember(tried + (part * starts + start) * size, size, fits + part * keep * size, keep)


@kl.kernel(kl.Scope.BLOCK)
def try_starts(
    team: int, begin: int, end: int, scratch: McdScratch, samples: Samples, fit: Regression,
    cuts: int, starts: int, parts: int, keep: int, group_rows: int, seed: int, fits: kl.Pointer,
) -> None:  # fmt: skip
    """Each part of an item is `cuts` tasks, which each keep the best of `starts` starts."""
    columns = fit.responses
    for turn in range((end - begin - team + scratch.teams - 1) // scratch.teams):
        task = begin + team + turn * scratch.teams
        item, part = task // cuts // parts, task // cuts % parts
        count = samples.counts[item]
        groups = min(max(count // group_rows, 1), parts)
        rows = min(count // groups, 2 * group_rows if groups < parts else group_rows)
        table = table_of(scratch, team, columns, rows)
        estimate = estimate_of(scratch, team, columns, samples.floors + item * columns)
        first = item * samples.length + part % groups * rows
        _fill(table, fit, samples.rows + first * columns, rows)
        subset = int(rows * samples.shares[item] + 1e-6)
        for start in range(task % cuts * starts, (task % cuts + 1) * starts):
            key = ((start * parts + part) * 0x3C6EF35F + seed) * 0x2F1D & 0xFFFFFFFF
            # Among many columns a random start is rarely clean; the rows near the medians are.
            central = start == 0 and columns > _FEW_COLUMNS
            for chunk in kl.spread(table.chunks):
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
            if kl.leader():
                size = fit_size(columns)
                _remember(estimate.log_determinant, size, fits + task * keep * size, keep)


@kl.kernel(kl.Scope.BLOCK)
def converge(
    team: int, begin: int, end: int, scratch: McdScratch, samples: Samples, fit: Regression,
    each: int, fits: kl.Pointer,
) -> None:  # fmt: skip
    columns = fit.responses
    for turn in range((end - begin - team + scratch.teams - 1) // scratch.teams):
        task = begin + team + turn * scratch.teams
        item, stored = task // each, fits + task * fit_size(columns)
        if stored[0] == _UNFOUND:
            continue
        count = samples.counts[item]
        table = table_of(scratch, team, columns, count)
        estimate = estimate_of(scratch, team, columns, samples.floors + item * columns)
        _fill(table, fit, samples.rows + item * samples.length * columns, count)
        subset, last = int(count * samples.shares[item] + 1e-6), _UNFOUND
        measure(table, fit, stored + 1, stored + (1 + columns))
        keep_nearest(table, subset)
        for _ in range(_MOST_STEPS):
            concentrate(table, fit, estimate, subset)
            if estimate.log_determinant[0] >= last:
                break
            last = estimate.log_determinant[0]
        if kl.leader():
            copy(estimate.log_determinant, fit_size(columns), stored)
