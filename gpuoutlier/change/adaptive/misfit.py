"""Measures the curve's own error.

A quadratic only comes near a change of gamma. Where the images have little noise, what it misses
stands out in the rarer colours, which have the least say in the fit.
"""

from ...backend.language import Pointer, element, leader, routine, spread, team_sync, where
from ...covariance.concentration import (
    DEPENDENT,
    DISTANCE,
    WEIGHT,
    Regression,
    Table,
    row_at,
    sum_gram,
)
from ...regression.solve import regress
from .model import ASTRAY, CONTRAST, MISFIT, MOST_ASTRAY, Model
from .workspace import FITTABLE, LIGHT_RESPONSE, LIGHT_TERMS, VARIANCE, Workspace

_POWERS = 5
_ASTRAY = 4.0
_MOST_ASTRAY = 0.06  # of the contrast: a curve errs by at most a quarter of the scene's deviation
_REACH = 3.0  # times the trim, which cuts off the worst of the error
_BEYOND_CHANCE = 30.0  # times what one power explains of pure noise


@routine
def measure_misfit(table: Table, model: Model, work: Workspace, trim: float) -> None:
    """By regressing each band's residual on powers of its prediction."""
    estimate, size = work.estimate, _POWERS + 1
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[WEIGHT] = where(row[DISTANCE] <= _REACH * trim * row[VARIANCE], row[FITTABLE], 0)
    for band in range(model.y_bands):
        for chunk in spread(table.chunks):
            row = row_at(table, chunk)
            row[LIGHT_TERMS], row[LIGHT_RESPONSE] = 1.0, row[work.residual + band]
            predicted = row[work.y + band] - row[LIGHT_RESPONSE]
            for k in range(1, _POWERS):
                row[LIGHT_TERMS + k] = row[LIGHT_TERMS + k - 1] * predicted
        sum_gram(table, Regression(LIGHT_TERMS, _POWERS, LIGHT_RESPONSE, 1, 0), estimate.gram)
        if leader():
            regress(
                estimate.gram, size, _POWERS, 1, DEPENDENT, estimate.basis, estimate.coefficients,
                estimate.covariance,
            )  # fmt: skip
            weight = max(estimate.gram[0], 1.0)
            left = estimate.covariance[0] * (1 + _BEYOND_CHANCE / weight)
            total = estimate.gram[size * size - 1]
            share = max(total - left, 0.0) / (total + estimate.floors[band] * weight)
            model.scalars[MISFIT] += share / model.y_bands
        team_sync()


@element
def allow_for_misfit(scalars: Pointer, raised: float) -> None:
    """`raised` is the factor by which the squared threshold rose, which must not multiply this."""
    scalars[ASTRAY] = _ASTRAY * scalars[MISFIT] / raised
    scalars[MOST_ASTRAY] = _MOST_ASTRAY * scalars[CONTRAST] / raised
