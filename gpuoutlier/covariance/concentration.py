"""The concentration step of the MCD (Rousseeuw and Van Driessen, 1999), for one team.

It is stated for the residuals of a regression. With the constant as the only term, it is the
usual step on location and scatter.
"""

from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from ..regression.solve import (
    DEPENDENT,
    combine,
    log_determinant,
    regress,
    squared_distance,
    whiten_residuals,
)

# The first columns of every table. Rows that are not eligible must hold finite values.
ELIGIBLE, WEIGHT, DISTANCE = 0, 1, 2
FIRST_FREE_COLUMN = 3


class Table(NamedTuple):
    """Rows in chunks of 32: item `chunk * columns + column` of `cells` is a Lanes."""

    cells: kl.Pointer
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

    gram: kl.Pointer  # (terms + responses) squared
    basis: kl.Pointer  # terms squared
    coefficients: kl.Pointer  # responses x terms
    covariance: kl.Pointer  # responses squared
    whitening: kl.Pointer  # responses squared
    floors: kl.Pointer  # a least variance for each response, so that an exact fit has distances
    log_determinant: kl.Pointer


@kl.element
def fit_size(columns: int) -> int:
    """Location and scatter are stored as the log-determinant, the mean and the whitening."""
    return 1 + columns + columns * columns


@kl.element
def estimate_size(columns: int) -> int:
    return fit_size(columns) + (columns + 1) * (columns + 1) + 1 + columns * columns


@kl.element
def estimate_in(room: kl.Pointer, columns: int, floors: kl.Pointer) -> Estimate:
    """Of location and scatter. The room begins with the fit."""
    gram = room + fit_size(columns)
    basis = gram + (columns + 1) * (columns + 1)
    return Estimate(gram, basis, room + 1, basis + 1, room + (1 + columns), floors, room)


@kl.element
def row_at(table: Table, chunk: int) -> kl.Pointer:
    return table.cells + chunk * table.columns


@kl.routine
def concentrate(table: Table, fit: Regression, estimate: Estimate, keep: int) -> None:
    """Fit the rows that have weight, then give the weight to the `keep` rows nearest that fit."""
    refit(table, fit, estimate)
    measure(table, fit, estimate.coefficients, estimate.whitening)
    keep_nearest(table, keep)


@kl.routine
def refit(table: Table, fit: Regression, estimate: Estimate) -> None:
    sum_gram(table, fit, estimate.gram)
    if kl.leader():
        solve(estimate, fit.terms, fit.responses)
        estimate.log_determinant[0] = log_determinant(estimate.whitening, fit.responses)
    kl.block_sync()


@kl.element
def solve(estimate: Estimate, terms: int, responses: int) -> None:
    """From the Gram matrix to the coefficients and the whitening."""
    regress(
        estimate.gram, terms + responses, terms, responses, DEPENDENT, estimate.basis,
        estimate.coefficients, estimate.covariance,
    )  # fmt: skip
    weight = max(estimate.gram[0], 1e-30)
    whiten_residuals(estimate.covariance, responses, weight, estimate.floors, estimate.whitening)


@kl.routine
def sum_gram(table: Table, fit: Regression, gram: kl.Pointer) -> None:
    """The weighted sums of products of the terms and responses: the lower triangle."""
    size = fit.terms + fit.responses
    for a in range(size):
        left = fit.first_term + a if a < fit.terms else fit.first_response + a - fit.terms
        for b in range(a + 1):
            right = fit.first_term + b if b < fit.terms else fit.first_response + b - fit.terms
            products = kl.lanes(0, np.float64)
            for chunk in kl.spread(table.chunks):
                row = row_at(table, chunk)
                weighted = kl.cast(row[WEIGHT], np.float64) * kl.cast(row[left], np.float64)
                products += weighted * kl.cast(row[right], np.float64)
            total = kl.block_sum(products)
            if kl.leader():
                gram[a * size + b] = total
    kl.block_sync()


@kl.routine
def measure(table: Table, fit: Regression, coefficients: kl.Pointer, whitening: kl.Pointer) -> None:
    """Fill the residuals and the distance of every row."""
    for chunk in kl.spread(table.chunks):
        row = row_at(table, chunk)
        for b in range(fit.responses):
            fitted = combine(coefficients + b * fit.terms, row + fit.first_term, fit.terms)
            row[fit.first_residual + b] = row[fit.first_response + b] - fitted
        row[DISTANCE] = squared_distance(whitening, row + fit.first_residual, fit.responses)
    kl.block_sync()


@kl.routine
def keep_nearest(table: Table, keep: int) -> None:
    """Weight 1 for the `keep` eligible rows of least distance, ties to the earlier; 0 otherwise."""
    everyone = table.chunks * kl.LANES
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
    for chunk in kl.spread(table.chunks):
        row = row_at(table, chunk)
        row[WEIGHT] = kl.where(_is_before(row, chunk, cut, last), row[ELIGIBLE], 0)


@kl.element
def _is_before(row: kl.Pointer, chunk: int, cut: int, last: int) -> kl.Lanes:
    bits = kl.float_bits(kl.cast(row[DISTANCE], np.float32))
    return (bits < cut) | (bits == cut) & (kl.lane_index() < last - chunk * kl.LANES)


@kl.routine
def _count_before(table: Table, cut: int, last: int) -> int:
    count = kl.lanes(0, table.cells)
    for chunk in kl.spread(table.chunks):
        row = row_at(table, chunk)
        count += kl.where(_is_before(row, chunk, cut, last), row[ELIGIBLE], 0)
    return int(kl.block_sum(count))
