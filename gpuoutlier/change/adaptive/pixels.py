"""Single pixels: their scores, and their judgement where the cells around them leave a doubt.

Pixels go in words of 32 columns of the piece, and words in runs of three, whose cells fit in one
`Lanes` with two to spare on either side.
"""

from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...morphology.bits import Layout, row_span
from ...regression.observations import Observations, Place
from ..fill import Fills, is_present, may_have_gaps
from ..fitted import Marks, keep_score, mark
from ..lighting import Pair, pixel_position
from ..sample import CELL
from . import grid as plane, model as at, tuning
from .cells import between, log_odds
from .evidence import logged
from .grid import Grid, Rows, Task, cells_at, line_at, read_cells, task_of
from .model import (
    CELL_ROOM,
    PIXEL_INPUTS,
    PIXEL_UNITS,
    model_of,
)
from .moments import Reader, fetch_ahead, sum_columns
from .residuals import energies, find_excuses

RUN = 3  # words
_CELLS_A_WORD = kl.LANES // CELL
_EVERY = (1 << kl.LANES) - 1
_STEPS = 8  # of a byte of evidence, for each binary logarithm
_ROWS, _MINIMA = kl.Fixed(CELL + 4), kl.Fixed(3 * (CELL + 4))


class Doubt(NamedTuple):
    """One bit for each column of cells around a run."""

    possible: int
    sure: int


@kl.element
def _first_cell(grid: Grid, word: int) -> int:
    return (grid.left >> 2) + word * _CELLS_A_WORD


@kl.element
def _of_own_cell(grid: Grid, table: kl.Pointer) -> kl.Lanes:
    return kl.lookup(table, (kl.lane_index() + (grid.left & 3)) >> 2)


@kl.element
def _doubt_around(grid: Grid, task: Task, word: int, up: int, down: int, reach: int) -> Doubt:
    most, least = kl.lanes(-tuning.MOST_ODDS, np.float32), kl.lanes(tuning.MOST_ODDS, np.float32)
    for k in range(-up, down + 1):
        line = line_at(grid, task.item, task.row + k)
        odds = read_cells(line, plane.ODDS, _first_cell(grid, word) - reach)
        most, least = max(most, odds), min(least, odds)
    return Doubt(kl.ballot(most > tuning.POSSIBLE), kl.ballot(least > tuning.SURE))


@kl.element
def _cells_of(grid: Grid, place: int, reach: int) -> int:
    """The bits of one word of a run, which overlaps a ninth cell unless the piece is aligned."""
    count = _CELLS_A_WORD + min(grid.left & 3, 1) + 2 * reach
    return ((1 << count) - 1) << (place * _CELLS_A_WORD)


@kl.element
def _in_doubt(doubt: Doubt, cells: int) -> bool:
    return doubt.possible & cells != 0 and doubt.sure & cells != cells


@kl.element
def _squared_scores(
    data: Observations, reader: Reader, model: kl.Record, place: Place, scale: kl.Lanes
) -> Pair:
    """And 1 where a pixel is valid."""
    pixel, excuses = kl.local(CELL_ROOM, np.float32), kl.local(CELL_ROOM, np.float32)
    sum_columns(
        data, reader, place.item, place, 1, may_have_gaps(data, reader.fills, place.item), pixel
    )
    there = pixel_position(model.light, data, place)
    pixel[at.X], pixel[at.Y] = there.first, there.second
    find_excuses(model, reader.groups, pixel, True, excuses)
    both = energies(model, reader.groups, pixel, excuses)
    return Pair(min((both.first + both.second) * 0.5 * scale, 1e36), pixel[at.SHARE])


@kl.element
def _pixel_rows(grid: Grid, task: Task, data: Observations) -> Pair:
    top = CELL * task.row - grid.top
    return Pair(max(top, 0), min(top + CELL, data.height))


@kl.kernel(kl.Scope.WARP)
def score_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, reader: Reader, models: kl.Pointer,
    layout: Layout, limit: float, marks: Marks,
) -> None:  # fmt: skip
    task = task_of(rows, index, (data.width + kl.LANES - 1) // kl.LANES)
    model = model_of(models, task.item)
    line = line_at(grid, task.item, task.row)
    own = _pixel_rows(grid, task, data)
    for row in range(own.first, own.second):
        span = row_span(layout, task.item, row)
        for word in range(task.start, task.stop):
            scale = _of_own_cell(grid, cells_at(line, plane.SCALE, _first_cell(grid, word)))
            found = _squared_scores(
                data, reader, model, Place(task.item, row, word * kl.LANES), scale
            )
            mark(marks, span, word, found.second > 0, found.first > limit)
            keep_score(marks, span, word, found.second > 0, found.first)


@kl.element
def _evidence_row(grid: Grid, data: Observations, item: int, row: int) -> kl.Pointer:
    place = (grid.top + row) & (CELL * grid.wrap + CELL - 1)
    return grid.evidence + (item * CELL * grid.ring + place) * data.width


@kl.kernel(kl.Scope.WARP)
def measure_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, reader: Reader, models: kl.Pointer
) -> None:
    """Only those that `judge_pixels` will look at. One that is not valid stands for its cell."""
    task = task_of(rows, index, (data.width + kl.LANES - 1) // kl.LANES)
    model, line = model_of(models, task.item), line_at(grid, task.item, task.row)
    own, middle = _pixel_rows(grid, task, data), CELL * task.row - grid.top + CELL // 2
    for run in range(task.start, task.stop, RUN):
        upper = _doubt_around(grid, task, run, 2, 1, 2)
        lower = _doubt_around(grid, task, run, 1, 2, 2)
        if upper.possible | lower.possible == 0:
            continue
        for word in range(run, min(run + RUN, task.stop)):
            ahead = Place(task.item, own.first, (word + RUN) * kl.LANES)
            fetch_ahead(data.x, ahead)
            fetch_ahead(data.y, ahead)
            cells = _cells_of(grid, word - run, 2)
            first = own.first if _in_doubt(upper, cells) else max(own.first, middle)
            stop = own.second if _in_doubt(lower, cells) else min(own.second, middle)
            for row in range(first, stop):
                scale = _of_own_cell(grid, cells_at(line, plane.SCALE, _first_cell(grid, word)))
                of_cell = _of_own_cell(grid, cells_at(line, plane.OWN, _first_cell(grid, word)))
                found = _squared_scores(
                    data, reader, model, Place(task.item, row, word * kl.LANES), scale
                )
                logs = kl.where(found.second > 0, logged(found.first), of_cell)
                steps = kl.cast(min(logs * _STEPS + 0.5, 255), np.int32)
                kl.store(
                    _evidence_row(grid, data, task.item, row), word * kl.LANES, data.width, steps
                )


@kl.element
def _extremes(grid: Grid, task: Task, which: int, word: int) -> Pair:
    """The most and the least of the 3 x 3 cells around each pixel's."""
    start = _first_cell(grid, word) - 1
    most = _of_own_cell(grid, cells_at(line_at(grid, task.item, task.row), which, start))
    least = most
    for row in range(task.row - 1, task.row + 2):
        line = line_at(grid, task.item, row)
        for k in range(3):
            value = _of_own_cell(grid, cells_at(line, which, start + k))
            most, least = max(most, value), min(least, value)
    return Pair(most, least)


@kl.element
def _odds_across(grid: Grid, item: int, row: int, word: int) -> kl.Lanes:
    shifted = kl.lane_index() + ((grid.left & 3) + CELL // 2)
    table = cells_at(line_at(grid, item, row), plane.ODDS, _first_cell(grid, word) - 1)
    return between(table, shifted >> 2, (kl.cast(shifted & 3, np.float32) + 0.5) * (1 / CELL))


@kl.element
def _judge_word(
    grid: Grid, task: Task, data: Observations, network: kl.Pointer, word: int, flagged: kl.Pointer
) -> None:
    """Its four rows, each as 0 or 1."""
    centres, sums = kl.local(_ROWS, np.uint8), kl.local(_ROWS, np.int16)
    minima = kl.local(_MINIMA, np.uint8)
    opened = kl.local(_ROWS, np.uint8)
    inputs = kl.local(PIXEL_INPUTS, np.float32)
    for k in range(_ROWS):
        row = min(max(CELL * task.row - grid.top + k - 2, 0), data.height - 1)
        line, x = _evidence_row(grid, data, task.item, row), word * kl.LANES
        left, right = kl.load(line, 1, x - 1, data.width), kl.load(line, 1, x + 1, data.width)
        centres[k] = kl.load(line, 1, x, data.width)
        sums[k] = kl.cast(left, np.int16) + kl.cast(centres[k], np.int16) + kl.cast(right, np.int16)
        minima[3 * k] = min(min(left, centres[k]), kl.load(line, 1, x - 2, data.width))
        minima[3 * k + 1] = min(min(left, centres[k]), right)
        minima[3 * k + 2] = min(min(right, centres[k]), kl.load(line, 1, x + 2, data.width))
    for k in range(3 * (CELL + 2)):
        minima[k] = min(min(minima[k], minima[k + 3]), minima[k + 6])
    for k in range(CELL + 2):
        opened[k] = max(max(minima[3 * k], minima[3 * k + 1]), minima[3 * k + 2])

    odds = _extremes(grid, task, plane.ODDS, word)
    own = _odds_across(grid, task.item, task.row, word)
    above = _odds_across(grid, task.item, task.row - 1, word)
    below = _odds_across(grid, task.item, task.row + 1, word)
    inputs[1], inputs[5] = odds.first, _extremes(grid, task, plane.OWN, word).first
    for k in range(CELL):
        inputs[0] = own + ((above if k < 2 else below) - own) * (
            0.125 if k == 1 or k == 2 else 0.375
        )
        inputs[2] = kl.cast(centres[k + 2], np.float32) * (1 / _STEPS)
        inputs[3] = kl.cast(sums[k + 1] + sums[k + 2] + sums[k + 3], np.float32) * (
            1 / (9 * _STEPS)
        )
        inputs[4] = kl.cast(max(max(opened[k], opened[k + 1]), opened[k + 2]), np.float32) * (
            1 / _STEPS
        )
        judged = log_odds(network, PIXEL_UNITS, PIXEL_INPUTS, inputs) > 0
        flagged[k] = kl.cast(
            (odds.second > tuning.SURE) | (odds.first > tuning.POSSIBLE) & judged, np.uint8
        )


@kl.element
def _settle(marks: Marks, first: int, layout: Layout, words: int, changed: bool) -> None:
    """Mark the four rows of some words as all valid, and all alike."""
    if kl.leader():
        for k in range(CELL):
            start = first + 2 * k * layout.pitch
            for word in range(words):
                marks.valid[start + word] = _EVERY
                marks.changed[start + word] = _EVERY if changed else 0


@kl.kernel(kl.Scope.WARP)
def judge_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, fills: Fills, models: kl.Pointer,
    layout: Layout, marks: Marks,
) -> None:  # fmt: skip
    task, flagged = (
        task_of(rows, index, (data.width + kl.LANES - 1) // kl.LANES),
        kl.local(_ROWS, np.uint8),
    )
    network = model_of(models, task.item).pixel_network
    line, own = line_at(grid, task.item, task.row), _pixel_rows(grid, task, data)
    skipped = own.first - (CELL * task.row - grid.top)
    first_word = row_span(layout, task.item, own.first).word
    for run in range(task.start, task.stop, RUN):
        doubt = _doubt_around(grid, task, run, 1, 1, 1)
        whole = kl.ballot(read_cells(line, plane.SHARE, _first_cell(grid, run)) == 1)
        is_full = own.second - own.first == CELL
        if is_full and run + RUN <= task.stop and whole == _EVERY and not _in_doubt(doubt, _EVERY):
            _settle(marks, first_word + run, layout, RUN, doubt.possible != 0)
            continue
        for word in range(run, min(run + RUN, task.stop)):
            near, cells = _cells_of(grid, word - run, 1), _cells_of(grid, word - run, 0)
            judged, settled = _in_doubt(doubt, near), doubt.possible & near != 0
            if is_full and whole & cells == cells and not judged:
                _settle(marks, first_word + word, layout, 1, settled)
                continue
            if judged:
                _judge_word(grid, task, data, network, word, flagged)
            for k in range(own.second - own.first):
                valid, changed = _EVERY, _EVERY if settled else 0
                if judged:
                    changed = kl.ballot(flagged[skipped + k] != 0)
                if whole & cells != cells:
                    there = Place(task.item, own.first + k, word * kl.LANES)
                    valid = kl.ballot(is_present(data, there, fills, task.item))
                if kl.leader():
                    place = first_word + 2 * k * layout.pitch + word
                    marks.valid[place], marks.changed[place] = valid, valid & changed
