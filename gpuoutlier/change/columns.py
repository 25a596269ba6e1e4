"""Sums and quantiles of the columns of a sample, taken by a team."""

import math
from typing import NamedTuple

import numpy as np

from ..backend.language import (
    Pointer,
    cast,
    element,
    lane_sum,
    lanes,
    spread,
    store,
    subroutine,
    team_max,
    team_sum,
    team_sync,
    where,
)
from ..regression.observations import LARGEST


class Table(NamedTuple):
    """Rows in chunks of 32. A chunk holds one `Lanes` for each column."""

    cells: Pointer
    pitch: int
    chunks: int


class Range(NamedTuple):
    low: float
    high: float


@element
def chunk_of(table: Table, chunk: int) -> Pointer:
    return table.cells + chunk * table.pitch


@subroutine
def total(table: Table, column: int) -> float:
    sums = lanes(0, table.cells)
    for chunk in spread(table.chunks):
        sums += chunk_of(table, chunk)[column]
    return team_sum(sums)


@subroutine
def mean(table: Table, column: int, weight: int) -> float:
    """0 if there is no weight."""
    sums, weights = lanes(0, np.float64), lanes(0, np.float64)
    for chunk in spread(table.chunks):
        row = chunk_of(table, chunk)
        sums += cast(row[column] * row[weight], np.float64)
        weights += cast(row[weight], np.float64)
    return team_sum(sums) / (team_sum(weights) + 1e-30)


@subroutine
def extent(table: Table, column: int, weight: int) -> Range:
    """Of the rows that have some weight. With none, `low` exceeds `high`."""
    negated, highest = lanes(-LARGEST, table.cells), lanes(-LARGEST, table.cells)
    for chunk in spread(table.chunks):
        row = chunk_of(table, chunk)
        negated = max(negated, where(row[weight] > 0, -row[column], -LARGEST))
        highest = max(highest, where(row[weight] > 0, row[column], -LARGEST))
    return Range(-team_max(negated), team_max(highest))


@subroutine
def quantile(table: Table, column: int, weight: int, share: float) -> float:
    """The least value that has this share of the weight at or below it; 0 if there is none.

    It bisects, and moves each bound to the nearest value, so that wild ones cost one step.
    """
    wanted, ends = share * total(table, weight), extent(table, column, weight)
    low, high = ends.low, ends.high
    while low < high:
        pivot = math.sqrt(low * high) if low > 0 else (low + high) / 2
        below, under = lanes(0, table.cells), lanes(low, table.cells)
        negated_over = lanes(-high, table.cells)
        for chunk in spread(table.chunks):
            row = chunk_of(table, chunk)
            value = where(row[weight] > 0, row[column], high)
            is_below = (value <= pivot) & (value < high)  # The pivot may round up.
            below += where(is_below, row[weight], 0)
            under = max(under, where(is_below, value, low))
            negated_over = max(negated_over, where(is_below, -high, -value))
        if team_sum(below) >= wanted:
            high = team_max(under)
        else:
            low = -team_max(negated_over)
    return high if low == high else 0.0


@subroutine
def products(table: Table, first: int, count: int, weight: int, gram: Pointer) -> None:
    """The weighted sums of products of some columns, as a whole float64 matrix."""
    team_sync()
    for pair in spread(count * (count + 1) // 2):
        i = int(math.sqrt(2 * pair + 0.25) - 0.499)
        j, sums = pair - i * (i + 1) // 2, lanes(0, np.float64)
        for chunk in range(table.chunks):
            row = chunk_of(table, chunk)
            weighted = cast(row[first + i], np.float64) * cast(row[weight], np.float64)
            sums += weighted * cast(row[first + j], np.float64)
        product = lanes(lane_sum(sums), np.float64)
        store(gram + (i * count + j), 0, 1, product)
        store(gram + (j * count + i), 0, 1, product)
    team_sync()
