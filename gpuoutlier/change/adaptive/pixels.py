"""Single pixels: their scores, and their judgement where the cells around them leave a doubt.

Pixels go in words of 32 columns of the piece, and words in runs of three, whose cells fit in one
`Lanes` with two to spare on either side.
"""

from typing import NamedTuple

import numpy as np

from ...backend.language import (
    LANES,
    Crew,
    Fixed,
    Lanes,
    Pointer,
    ballot,
    cast,
    element,
    kernel,
    lane_index,
    lanes,
    leader,
    load,
    local,
    lookup,
    store,
    where,
)
from ...morphology.bits import Layout, row_span
from ...regression.observations import Observations, Place
from ..fill import Fills, is_present
from ..fitted import Marks, keep_score, mark
from ..lighting import Pair, pixel_position
from ..sample import CELL
from . import grid as plane
from . import model as at
from . import tuning
from .cells import between, log_odds
from .evidence import logged
from .grid import Grid, Rows, Task, cells_at, line_at, read_cells, task_of
from .model import CELL_ROOM, PIXEL_INPUTS, PIXEL_UNITS
from .moments import Reader, fetch_ahead, sum_columns
from .residuals import energies, find_excuses

RUN = 3  # words
_CELLS_A_WORD = LANES // CELL
_EVERY = (1 << LANES) - 1
_STEPS = 8  # of a byte of evidence, for each binary logarithm
_ROWS, _MINIMA = Fixed(CELL + 4), Fixed(3 * (CELL + 4))


class Doubt(NamedTuple):
    """One bit for each column of cells around a run."""

    possible: int
    sure: int


@element
def _first_cell(grid: Grid, word: int) -> int:
    return (grid.left >> 2) + word * _CELLS_A_WORD


@element
def _of_own_cell(grid: Grid, table: Pointer) -> Lanes:
    return lookup(table, (lane_index() + (grid.left & 3)) >> 2)


@element
def _doubt_around(grid: Grid, task: Task, word: int, up: int, down: int, reach: int) -> Doubt:
    most, least = lanes(-tuning.MOST_ODDS, np.float32), lanes(tuning.MOST_ODDS, np.float32)
    for k in range(-up, down + 1):
        line = line_at(grid, task.item, task.row + k)
        odds = read_cells(line, plane.ODDS, _first_cell(grid, word) - reach)
        most, least = max(most, odds), min(least, odds)
    return Doubt(ballot(most > tuning.POSSIBLE), ballot(least > tuning.SURE))


@element
def _cells_of(grid: Grid, place: int, reach: int) -> int:
    """The bits of one word of a run, which overlaps a ninth cell unless the piece is aligned."""
    count = _CELLS_A_WORD + min(grid.left & 3, 1) + 2 * reach
    return ((1 << count) - 1) << (place * _CELLS_A_WORD)


@element
def _in_doubt(doubt: Doubt, cells: int) -> bool:
    return doubt.possible & cells != 0 and doubt.sure & cells != cells


@element
def _squared_scores(
    data: Observations, reader: Reader, model: Pointer, place: Place, scale: Lanes
) -> Pair:
    """And 1 where a pixel is valid."""
    pixel, excuses = local(CELL_ROOM, np.float32), local(CELL_ROOM, np.float32)
    sum_columns(data, reader, place.item, place, 1, pixel)
    there = pixel_position(model + at.LIGHT, data, place)
    pixel[at.X], pixel[at.Y] = there.first, there.second
    find_excuses(model, reader.groups, pixel, True, excuses)
    both = energies(model, reader.groups, pixel, excuses)
    return Pair(min((both.first + both.second) * 0.5 * scale, 1e36), pixel[at.SHARE])


@element
def _pixel_rows(grid: Grid, task: Task, data: Observations) -> Pair:
    top = CELL * task.row - grid.top
    return Pair(max(top, 0), min(top + CELL, data.height))


@kernel(Crew.WARP)
def score_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, reader: Reader, models: Pointer,
    layout: Layout, limit: float, marks: Marks,
) -> None:  # fmt: skip
    task = task_of(rows, index, (data.width + LANES - 1) // LANES)
    model = models + task.item * at.SIZE
    line = line_at(grid, task.item, task.row)
    own = _pixel_rows(grid, task, data)
    for row in range(own.first, own.second):
        span = row_span(layout, task.item, row)
        for word in range(task.start, task.stop):
            scale = _of_own_cell(grid, cells_at(line, plane.SCALE, _first_cell(grid, word)))
            found = _squared_scores(data, reader, model, Place(task.item, row, word * LANES), scale)
            mark(marks, span, word, found.second > 0, found.first > limit)
            keep_score(marks, span, word, found.second > 0, found.first)


@element
def _evidence_row(grid: Grid, data: Observations, item: int, row: int) -> Pointer:
    place = (grid.top + row) & (CELL * grid.wrap + CELL - 1)
    return grid.evidence + (item * CELL * grid.ring + place) * data.width


@kernel(Crew.WARP)
def measure_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, reader: Reader, models: Pointer
) -> None:
    """Only those that `judge_pixels` will look at. One that is not valid stands for its cell."""
    task = task_of(rows, index, (data.width + LANES - 1) // LANES)
    model, line = models + task.item * at.SIZE, line_at(grid, task.item, task.row)
    own, middle = _pixel_rows(grid, task, data), CELL * task.row - grid.top + CELL // 2
    upper, lower = Doubt(0, 0), Doubt(0, 0)
    for word in range(task.start, task.stop):
        if word % RUN == 0:
            upper = _doubt_around(grid, task, word, 2, 1, 2)
            lower = _doubt_around(grid, task, word, 1, 2, 2)
            if upper.possible | lower.possible != 0:
                for k in range(RUN):
                    ahead = Place(task.item, own.first, (word + k + RUN) * LANES)
                    fetch_ahead(data.x, ahead)
                    fetch_ahead(data.y, ahead)
        cells = _cells_of(grid, word % RUN, 2)
        first = own.first if _in_doubt(upper, cells) else max(own.first, middle)
        stop = own.second if _in_doubt(lower, cells) else min(own.second, middle)
        for row in range(first, stop):
            scale = _of_own_cell(grid, cells_at(line, plane.SCALE, _first_cell(grid, word)))
            of_cell = _of_own_cell(grid, cells_at(line, plane.OWN, _first_cell(grid, word)))
            found = _squared_scores(data, reader, model, Place(task.item, row, word * LANES), scale)
            logs = where(found.second > 0, logged(found.first), of_cell)
            steps = cast(min(logs * _STEPS + 0.5, 255), np.int32)
            store(_evidence_row(grid, data, task.item, row), word * LANES, data.width, steps)


@element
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


@element
def _odds_across(grid: Grid, item: int, row: int, word: int) -> Lanes:
    shifted = lane_index() + ((grid.left & 3) + CELL // 2)
    table = cells_at(line_at(grid, item, row), plane.ODDS, _first_cell(grid, word) - 1)
    return between(table, shifted >> 2, (cast(shifted & 3, np.float32) + 0.5) * (1 / CELL))


@element
def _judge_word(
    grid: Grid, task: Task, data: Observations, network: Pointer, word: int, flagged: Pointer
) -> None:
    """Its four rows, each as 0 or 1."""
    centres, sums = local(_ROWS, np.uint8), local(_ROWS, np.int16)
    minima = local(_MINIMA, np.uint8)
    opened = local(_ROWS, np.uint8)
    inputs = local(PIXEL_INPUTS, np.float32)
    for k in range(_ROWS):
        row = min(max(CELL * task.row - grid.top + k - 2, 0), data.height - 1)
        line, x = _evidence_row(grid, data, task.item, row), word * LANES
        left, right = load(line, 1, x - 1, data.width), load(line, 1, x + 1, data.width)
        centres[k] = load(line, 1, x, data.width)
        sums[k] = cast(left, np.int16) + cast(centres[k], np.int16) + cast(right, np.int16)
        minima[3 * k] = min(min(left, centres[k]), load(line, 1, x - 2, data.width))
        minima[3 * k + 1] = min(min(left, centres[k]), right)
        minima[3 * k + 2] = min(min(right, centres[k]), load(line, 1, x + 2, data.width))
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
        inputs[2] = cast(centres[k + 2], np.float32) * (1 / _STEPS)
        inputs[3] = cast(sums[k + 1] + sums[k + 2] + sums[k + 3], np.float32) * (1 / (9 * _STEPS))
        inputs[4] = cast(max(max(opened[k], opened[k + 1]), opened[k + 2]), np.float32) * (
            1 / _STEPS
        )
        judged = log_odds(network, PIXEL_UNITS, PIXEL_INPUTS, inputs) > 0
        flagged[k] = cast(
            (odds.second > tuning.SURE) | (odds.first > tuning.POSSIBLE) & judged, np.uint8
        )


@kernel(Crew.WARP)
def judge_pixels(
    index: int, rows: Rows, grid: Grid, data: Observations, fills: Fills, models: Pointer,
    layout: Layout, marks: Marks,
) -> None:  # fmt: skip
    task, flagged = task_of(rows, index, (data.width + LANES - 1) // LANES), local(_ROWS, np.uint8)
    network = models + (task.item * at.SIZE + at.PIXEL_NETWORK)
    line, own = line_at(grid, task.item, task.row), _pixel_rows(grid, task, data)
    skipped = own.first - (CELL * task.row - grid.top)
    first_word = row_span(layout, task.item, own.first).word
    doubt, whole = Doubt(0, 0), 0
    for word in range(task.start, task.stop):
        if word % RUN == 0:
            doubt = _doubt_around(grid, task, word, 1, 1, 1)
            whole = ballot(read_cells(line, plane.SHARE, _first_cell(grid, word)) == 1)
        near, cells = _cells_of(grid, word % RUN, 1), _cells_of(grid, word % RUN, 0)
        judged, settled = _in_doubt(doubt, near), _EVERY if doubt.possible & near != 0 else 0
        if not judged and whole & cells == cells and own.second - own.first == CELL:
            if leader():
                for k in range(CELL):
                    place = first_word + 2 * k * layout.pitch + word
                    marks.valid[place], marks.changed[place] = _EVERY, settled
            continue
        if judged:
            _judge_word(grid, task, data, network, word, flagged)
        for k in range(own.second - own.first):
            valid, changed = _EVERY, ballot(flagged[skipped + k] != 0) if judged else settled
            if whole & cells != cells:
                there = Place(task.item, own.first + k, word * LANES)
                valid = ballot(is_present(data, there, fills, task.item))
            if leader():
                place = first_word + 2 * k * layout.pitch + word
                marks.valid[place], marks.changed[place] = valid, valid & changed
