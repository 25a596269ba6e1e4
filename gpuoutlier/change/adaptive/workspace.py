"""What one team works on while it fits one direction of one pair."""

import functools
from typing import NamedTuple

import numpy as np

from ...backend.language import LANES, Pointer, as_lanes, element
from ...covariance.concentration import FIRST_FREE_COLUMN, Estimate, Regression, Table
from ..lighting import SHAPES
from .model import DEGREE

# Columns of the table. After them come the terms, y, the target of the fit and the residuals.
FILLED, FITTABLE, GRADIENT, ACROSS, DOWN, VARIANCE, LIGHT_TERMS = range(
    FIRST_FREE_COLUMN, FIRST_FREE_COLUMN + 7
)
LIGHT_RESPONSE = LIGHT_TERMS + 2 * SHAPES
TERMS = LIGHT_RESPONSE + 1
STARTS = 11

# Quantiles of the chi-square law. TRIM is 2.5 standard deviations for one band.
_LEVELS = (0.15, 0.35, 0.975, 0.9876)
LOW, TYPICAL, LENIENT, TRIM, POINTS = range(5)


@functools.cache
def chi_square_points(most_freedom: int) -> np.ndarray:
    """A row for each number of degrees of freedom from 0, in steps of a half."""
    from scipy import special

    freedom = np.maximum(np.arange(2 * most_freedom + 1) / 2, 1)
    points = special.chdtri(freedom[:, None], 1 - np.array(_LEVELS))
    # With very many bands the law is narrower than the error of a fit to a sample.
    points[:, LENIENT:] = np.maximum(points[:, LENIENT:], 1.6 * freedom[:, None])
    return points


class Workspace(NamedTuple):
    table: Table
    y: int  # first columns
    target: int
    residual: int
    estimate: Estimate
    candidates: Pointer  # the coefficients of each start
    levels: Pointer  # one value a lane
    counts: Pointer


@element
def column_count(y_bands: int, x_bands: int) -> int:
    return TERMS + 1 + DEGREE * x_bands + 3 * y_bands


@element
def _matrix_size(bands: int) -> int:
    side = max(1 + (DEGREE + 1) * bands, 2 * SHAPES + 1)
    return side * side


@element
def number_count(bands: int) -> int:
    """The float64 values that a team needs, if neither image has more bands than this."""
    return 5 * _matrix_size(bands) + bands + 1 + LANES + STARTS * bands * (1 + bands)


@element
def workspace_at(
    cells: Pointer, numbers: Pointer, counts: Pointer, chunks: int, y_bands: int, x_bands: int
) -> Workspace:
    size = _matrix_size(max(y_bands, x_bands))
    floors = numbers + 5 * size
    estimate = Estimate(
        numbers, numbers + size, numbers + 2 * size, numbers + 3 * size, numbers + 4 * size, floors,
        floors + y_bands,
    )  # fmt: skip
    table = Table(as_lanes(cells), column_count(y_bands, x_bands), chunks)
    y, levels = TERMS + 1 + DEGREE * x_bands, floors + (y_bands + 1)
    return Workspace(
        table, y, y + y_bands, y + 2 * y_bands, estimate, levels + LANES, levels, counts
    )


@element
def first_chunks(table: Table, chunks: int) -> Table:
    return Table(table.cells, table.columns, min(chunks, table.chunks))


@element
def regression_of(work: Workspace, terms: int, first_response: int) -> Regression:
    return Regression(TERMS, terms, first_response, work.target - work.y, work.residual)
