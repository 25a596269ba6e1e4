"""FastMCD on a sample that one team can hold: random starts, then the best few to convergence."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..backend.hashing import random_bits
from ..regression.solve import copy, log_determinant
from .concentration import (
    DISTANCE,
    ELIGIBLE,
    FIRST_FREE_COLUMN,
    Estimate,
    Regression,
    Table,
    estimate_in,
    estimate_size,
    fit_size,
    keep_nearest,
    measure,
    refit,
    row_at,
)
from .samples import MOST_STEPS, SHORT, Samples, start_count, start_key
from .turns import run_in_turns

_GROUPS = 5
_GROUP_ROWS = 300
_FEW_COLUMNS = 8
_LOWEST = 64.0  # median deviations under a column's median. Distances may not be negative.
_UNFOUND = 1e300


class McdScratch(NamedTuple):
    """Scratch for each of the teams, which take the tasks in turn."""

    cells: kl.Pointer
    numbers: kl.Pointer
    chunks: int
    teams: int


def make_mcd_scratch(device: Device, tasks: int, rows: int, columns: int) -> McdScratch:
    chunks = -(-rows // kl.LANES)
    cells = chunks * kl.LANES * (FIRST_FREE_COLUMN + 1 + 2 * columns)
    teams = max(1, min(tasks, device.most_teams, device.workspace // (8 * cells)))
    numbers = device.scratch(teams * estimate_size(columns), np.float64)
    return McdScratch(device.scratch(teams * cells, np.float64), numbers, chunks, teams)


@kl.element
def table_of(scratch: McdScratch, team: int, columns: int, rows: int) -> Table:
    width = FIRST_FREE_COLUMN + 1 + 2 * columns
    cells = kl.as_lanes(scratch.cells) + team * scratch.chunks * width
    return Table(cells, width, (rows + kl.LANES - 1) // kl.LANES)


@kl.element
def estimate_of(scratch: McdScratch, team: int, columns: int, floors: kl.Pointer) -> Estimate:
    return estimate_in(scratch.numbers + team * estimate_size(columns), columns, floors)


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
    # The starts are shared out, so that one table can use several cores.
    parts, starts = 2 if length <= SHORT else _GROUPS, start_count(length, columns, samples.given)
    starts, keep = starts // parts, (100 if starts > 500 else 20) // parts
    fits = xp.full((items, parts * keep, fit_size(columns)), _UNFOUND)

    def launch(steps: int, launched: kl.Kernel, tasks: int, rows: int, *arguments: object) -> None:
        scratch = make_mcd_scratch(device, tasks, rows, columns)
        cost = steps * scratch.chunks * 5 * (columns + 3) ** 2
        run_in_turns(
            device, launched, scratch.teams, tasks, scratch, samples, fit, *arguments, cost=cost,
            warps=2 if rows <= SHORT else 8,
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


@kl.routine
def _refit(table: Table, fit: Regression, estimate: Estimate, given: int) -> None:
    """Without the whitening's first rows, a distance is a residual from the `given` columns."""
    refit(table, fit, estimate)
    if given > 0:
        with kl.as_leader():
            for k in range(given * fit.responses):
                estimate.whitening[k] = 0.0
            estimate.log_determinant[0] = log_determinant(estimate.whitening, fit.responses)


@kl.routine
def _concentrate(table: Table, fit: Regression, estimate: Estimate, given: int, keep: int) -> None:
    _refit(table, fit, estimate, given)
    measure(table, fit, estimate.coefficients, estimate.whitening)
    keep_nearest(table, keep)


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
            key = start_key(start * parts + part, seed)
            # Among many columns a random start is rarely clean; the rows near the medians are.
            # So, in a regression, is one half or the other of some column.
            central, side = start == 0 and columns > _FEW_COLUMNS, (start - 1) * parts + part
            halved = samples.given >= _FEW_COLUMNS and start > 0 and side < 2 * columns
            for chunk in kl.spread(table.chunks):
                row = row_at(table, chunk)
                row[DISTANCE] = _random(chunk, key)
                if central:
                    row[DISTANCE] = 0.0
                    for k in range(fit.first_response, fit.first_response + columns):
                        row[DISTANCE] += row[k] * row[k]
                if halved:
                    value = row[fit.first_response + side // 2] * (1 - 2 * (side & 1))
                    row[DISTANCE] = max(_LOWEST + value, 0)
            chosen = central or halved
            keep_nearest(table, subset if chosen else columns + 1 - min(samples.given, 1))
            for _ in range(2):
                _concentrate(table, fit, estimate, samples.given, subset)
            _refit(table, fit, estimate, samples.given)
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
        for _ in range(MOST_STEPS):
            _concentrate(table, fit, estimate, samples.given, subset)
            if estimate.log_determinant[0] >= last:
                break
            last = estimate.log_determinant[0]
        if kl.leader():
            copy(estimate.log_determinant, fit_size(columns), stored)
