"""Sums and quantiles of the columns of a sample, taken by a team."""

import math
from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from ..regression.observations import LARGEST


class Table(NamedTuple):
    """Rows in chunks of 32. A chunk holds one `Lanes` for each column."""

    cells: kl.Pointer
    pitch: int
    chunks: int


class Range(NamedTuple):
    low: float
    high: float


@kl.element
def chunk_of(table: Table, chunk: int) -> kl.Pointer:
    return table.cells + chunk * table.pitch


@kl.subroutine
def total(table: Table, column: int) -> float:
    sums = kl.lanes(0, table.cells)
    for chunk in kl.spread(table.chunks):
        sums += chunk_of(table, chunk)[column]
    return kl.block_sum(sums)


@kl.subroutine
def mean(table: Table, column: int, weight: int) -> float:
    """0 if there is no weight."""
    sums, weights = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        sums += kl.cast(row[column] * row[weight], np.float64)
        weights += kl.cast(row[weight], np.float64)
    return kl.block_sum(sums) / (kl.block_sum(weights) + 1e-30)


@kl.subroutine
def extent(table: Table, column: int, weight: int) -> Range:
    """Of the rows that have some weight. With none, `low` exceeds `high`."""
    negated, highest = kl.lanes(-LARGEST, table.cells), kl.lanes(-LARGEST, table.cells)
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        negated = max(negated, kl.where(row[weight] > 0, -row[column], -LARGEST))
        highest = max(highest, kl.where(row[weight] > 0, row[column], -LARGEST))
    return Range(-kl.block_max(negated), kl.block_max(highest))


@kl.subroutine
def quantile(table: Table, column: int, weight: int, share: float) -> float:
    """The least value that has this share of the weight at or below it; 0 if there is none.

    It bisects, or interpolates once the bounds are close. Each bound moves to the nearest value,
    so that wild ones cost one step.
    """
    up_to_high, ends = total(table, weight), extent(table, column, weight)
    wanted, below_low, low, high = share * up_to_high, 0.0, ends.low, ends.high
    while low < high:
        part = min(max((wanted - below_low) / (up_to_high - below_low + 1e-30), 0.1), 0.9)
        pivot = math.sqrt(low * high) if low > 0 and 4 * low < high else low + part * (high - low)
        below, under = kl.lanes(0, table.cells), kl.lanes(low, table.cells)
        negated_over = kl.lanes(-high, table.cells)
        for chunk in kl.spread(table.chunks):
            row = chunk_of(table, chunk)
            value = kl.where(row[weight] > 0, row[column], high)
            is_below = (value <= pivot) & (value < high)  # The pivot may round up.
            below += kl.where(is_below, row[weight], 0)
            under = max(under, kl.where(is_below, value, low))
            negated_over = max(negated_over, kl.where(is_below, -high, -value))
        found = kl.block_sum(below)
        if found >= wanted:
            high, up_to_high = kl.block_max(under), found
        else:
            low, below_low = -kl.block_max(negated_over), found
    return high if low == high else 0.0


@kl.subroutine
def products(table: Table, first: int, count: int, weight: int, gram: kl.Pointer) -> None:
    """The weighted sums of products of some columns, as a whole float64 matrix.

    The chunks must come in fours.
    """
    kl.block_sync()
    for pair in kl.spread(count * (count + 1) // 2):
        i = int(math.sqrt(2 * pair + 0.25) - 0.499)
        j, sums = pair - i * (i + 1) // 2, kl.lanes(0, np.float64)
        for block in range(table.chunks // 4):
            for chunk in range(4):  # so that their loads overlap
                row = chunk_of(table, 4 * block + chunk)
                weighted = kl.cast(row[first + i], np.float64) * kl.cast(row[weight], np.float64)
                sums += weighted * kl.cast(row[first + j], np.float64)
        product = kl.lanes(kl.lane_sum(sums), np.float64)
        kl.store(gram + (i * count + j), 0, 1, product)
        kl.store(gram + (j * count + i), 0, 1, product)
    kl.block_sync()
