"""The concentration step of the MCD (Rousseeuw and Van Driessen, 1999), for one team.

It is stated for the residuals of a regression. With the constant as the only term, it is the
usual step on location and scatter.
"""

from typing import NamedTuple

import numpy as np

from ..backend.language import (
    LANES,
    Lanes,
    Pointer,
    cast,
    element,
    float_bits,
    lane_index,
    lanes,
    leader,
    routine,
    spread,
    team_sum,
    team_sync,
    where,
)
from ..regression.solve import DEPENDENT, combine, regress, squared_distance, whiten_residuals

# The first columns of every table. Rows that are not eligible must hold finite values.
ELIGIBLE, WEIGHT, DISTANCE = 0, 1, 2
FIRST_FREE_COLUMN = 3


class Table(NamedTuple):
    """Rows in chunks of 32: item `chunk * columns + column` of `cells` is a Lanes."""

    cells: Pointer
    columns: int
    chunks: int


class Regression(NamedTuple):
    """Which columns of a table to use. The first term is the constant."""

    first_term: int
    terms: int
    first_response: int
    responses: int
    first_residual: int


class Estimate(NamedTuple):
    """Where a fit is kept, all in float64."""

    gram: Pointer  # (terms + responses) squared
    basis: Pointer  # terms squared
    coefficients: Pointer  # responses x terms
    covariance: Pointer  # responses squared
    whitening: Pointer  # responses squared
    floors: Pointer  # a least variance for each response, so that an exact fit has distances
    log_determinant: Pointer


@element
def row_at(table: Table, chunk: int) -> Pointer:
    return table.cells + chunk * table.columns


@routine
def concentrate(table: Table, fit: Regression, estimate: Estimate, keep: int) -> None:
    """Fit the rows that have weight, then give the weight to the `keep` rows nearest that fit."""
    refit(table, fit, estimate)
    measure(table, fit, estimate.coefficients, estimate.whitening)
    keep_nearest(table, keep)


@routine
def refit(table: Table, fit: Regression, estimate: Estimate) -> None:
    sum_gram(table, fit, estimate.gram)
    if leader():
        regress(
            estimate.gram, fit.terms + fit.responses, fit.terms, fit.responses, DEPENDENT,
            estimate.basis, estimate.coefficients, estimate.covariance,
        )  # fmt: skip
        estimate.log_determinant[0] = whiten_residuals(
            estimate.covariance, fit.responses, max(estimate.gram[0], 1e-30), estimate.floors,
            estimate.whitening,
        )  # fmt: skip
    team_sync()


@routine
def sum_gram(table: Table, fit: Regression, gram: Pointer) -> None:
    """The weighted sums of products of the terms and responses: the lower triangle."""
    size = fit.terms + fit.responses
    for a in range(size):
        left = fit.first_term + a if a < fit.terms else fit.first_response + a - fit.terms
        for b in range(a + 1):
            right = fit.first_term + b if b < fit.terms else fit.first_response + b - fit.terms
            products = lanes(0, np.float64)
            for chunk in spread(table.chunks):
                row = row_at(table, chunk)
                weighted = cast(row[WEIGHT], np.float64) * cast(row[left], np.float64)
                products += weighted * cast(row[right], np.float64)
            total = team_sum(products)
            if leader():
                gram[a * size + b] = total
    team_sync()


@routine
def measure(table: Table, fit: Regression, coefficients: Pointer, whitening: Pointer) -> None:
    """Fill the residuals and the distance of every row."""
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        for b in range(fit.responses):
            fitted = combine(coefficients + b * fit.terms, row + fit.first_term, fit.terms)
            row[fit.first_residual + b] = row[fit.first_response + b] - fitted
        row[DISTANCE] = squared_distance(whitening, row + fit.first_residual, fit.responses)
    team_sync()


@routine
def keep_nearest(table: Table, keep: int) -> None:
    """Weight 1 for the `keep` eligible rows of least distance, ties to the earlier; 0 otherwise."""
    everyone = table.chunks * LANES
    cut, last = 0, everyone
    for step in range(31):
        trial = cut | 1 << (30 - step)
        count = _count_before(table, trial, 0)
        if count <= keep:
            cut = trial
        if count == keep:
            last = 0
            break
    if last > 0:  # The rows at the cut are tied: find how many of them are needed.
        low = 0
        while low < last:
            middle = (low + last) // 2
            if _count_before(table, cut, middle) < keep:
                low = middle + 1
            else:
                last = middle
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[WEIGHT] = where(_is_before(row, chunk, cut, last), row[ELIGIBLE], 0)


@element
def _is_before(row: Pointer, chunk: int, cut: int, last: int) -> Lanes:
    bits = float_bits(cast(row[DISTANCE], np.float32))
    return (bits < cut) | (bits == cut) & (lane_index() < last - chunk * LANES)


@routine
def _count_before(table: Table, cut: int, last: int) -> int:
    count = lanes(0, table.cells)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        count += where(_is_before(row, chunk, cut, last), row[ELIGIBLE], 0)
    return int(team_sum(count))
