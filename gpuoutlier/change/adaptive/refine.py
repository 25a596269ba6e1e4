"""One round of the fit: drop the pixels that stand out, then fit the curve and the light."""

import math

import numpy as np

from ...backend.language import (
    Pointer,
    element,
    lanes,
    leader,
    routine,
    spread,
    team_sum,
    team_sync,
    where,
)
from ...covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    WEIGHT,
    Regression,
    Table,
    refit,
    row_at,
    sum_gram,
)
from ...regression.solve import combine, copy, regress, squared_distance, whiten
from ..lighting import GAIN, IN_USE, OFFSET, PER_BAND, SHAPES, Pair, correction, gain_and_offset
from .model import BINARISED, CONTRAST, FREEDOM, LEAST_VARIANCE, USUAL_NOISE, Model, find_residuals
from .workspace import (
    ACROSS,
    DOWN,
    LIGHT_RESPONSE,
    LIGHT_TERMS,
    TERMS,
    TRIM,
    TYPICAL,
    VARIANCE,
    Workspace,
    regression_of,
)

_WORTH_LIGHT = 0.9  # the share of the variance that may be left for the light to count
_FIRST_TRIM = 0.4
_ROWS_PER_TERM = 16
_SPREAD_FLOOR = 0.01  # so that a colour the scene lacks is unfamiliar, but not infinitely


@routine
def update_distances(table: Table, model: Model, work: Workspace) -> None:
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        at = Pair(row[ACROSS], row[DOWN])
        row[DISTANCE] = find_residuals(model, row + TERMS, row + work.y, at, row + work.residual)


@routine
def refine(
    table: Table, few: Table, model: Model, work: Workspace, points: Pointer, first: bool
) -> float:
    """`few` is enough of the table for the light. Returns the residuals' log-determinant."""
    # The noise about a straight line still holds the bend, so the first trim is tighter.
    trim = max(_FIRST_TRIM * points[TRIM], 1.3 * points[TYPICAL]) if first else points[TRIM]
    kept = lanes(0, np.float32)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        near = where(row[DISTANCE] <= trim * row[VARIANCE], row[ELIGIBLE], 0)
        kept += near
        # Halfway to inverse variance: a mistaken noise level then cannot silence a brightness.
        row[WEIGHT] = near * math.sqrt(model.scalars[LEAST_VARIANCE] / row[VARIANCE])
        local_light = gain_and_offset(model.light, Pair(row[ACROSS], row[DOWN]))
        for band in range(model.y_bands):
            predicted = combine(model.coefficients + band * model.terms, row + TERMS, model.terms)
            added = correction(model.light, local_light, band, predicted)
            row[work.target + band] = row[work.y + band] - added
    count, estimate = team_sum(kept), work.estimate
    smooth = model.scalars[BINARISED] == 0
    terms = model.terms if smooth and count > _ROWS_PER_TERM * model.terms else 1 + model.x_bands
    if count < 4 * terms:
        terms = 1  # Too few pixels: a line through them all would explain any change away.
    refit(table, regression_of(work, terms, work.target), estimate)
    if leader():
        _adopt_curve(model, work, terms)
    team_sync()
    log_determinant = estimate.log_determinant[0]
    _measure_contrast(few, model, work, terms)
    if not first and smooth and count > _ROWS_PER_TERM * 2 * SHAPES:
        _fit_light(few, model, work)
    return log_determinant


@element
def _adopt_curve(model: Model, work: Workspace, terms: int) -> None:
    estimate, size, known = work.estimate, terms + model.y_bands, 1 + model.x_bands
    for band in range(model.y_bands):
        for k in range(model.terms):
            fitted = estimate.coefficients[band * terms + k] if k < terms else 0.0
            model.coefficients[band * model.terms + k] = fitted
    copy(estimate.whitening, model.y_bands * model.y_bands, model.whitening)
    if terms >= known:
        for a in range(known):
            for b in range(a + 1):
                floor = _SPREAD_FLOOR if a == b and a > 0 else 0.0
                estimate.basis[a * known + b] = (
                    estimate.gram[a * size + b] / estimate.gram[0] + floor
                )
        whiten(estimate.basis, known, known, 0.0, model.familiarity)


@element
def _measure_contrast(table: Table, model: Model, work: Workspace, terms: int) -> None:
    gram, size = work.estimate.gram, terms + model.y_bands
    spreads, deviations, count = lanes(0, np.float32), lanes(0, np.float32), lanes(0, np.float32)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        for band in range(model.y_bands):
            mean = gram[(terms + band) * size] / max(gram[0], 1e-30)
            row[work.residual + band] = row[work.y + band] - mean
        kept = where(row[WEIGHT] > 0, row[ELIGIBLE], 0)
        spreads += kept * squared_distance(model.whitening, row + work.residual, model.y_bands)
        deviations += kept * math.sqrt(row[VARIANCE] / model.scalars[LEAST_VARIANCE])
        count += kept
    total = max(team_sum(count), 1.0)
    contrast = team_sum(spreads) / total / model.scalars[FREEDOM]
    usual = team_sum(deviations) / total
    if leader():
        model.scalars[CONTRAST], model.scalars[USUAL_NOISE] = contrast, usual
    team_sync()


@element
def _fit_light(table: Table, model: Model, work: Workspace) -> None:
    """Light acts alike on all bands, so it is fitted to the mean of their residuals."""
    varying = 1e-9
    for band in range(model.y_bands):
        varying += model.light[PER_BAND + 2 * band + 1]
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        lifted, residual = lanes(0, np.float32), lanes(0, np.float32)
        for band in range(model.y_bands):
            predicted = combine(model.coefficients + band * model.terms, row + TERMS, model.terms)
            share = model.light[PER_BAND + 2 * band + 1] / varying
            lifted += share * (predicted + model.light[PER_BAND + 2 * band])
            residual += share * (row[work.y + band] - predicted)
        x, y, shapes = row[ACROSS], row[DOWN], row + LIGHT_TERMS
        shapes[0], shapes[1], shapes[2] = 1.0, x, y
        shapes[3], shapes[4], shapes[5] = x * x, x * y, y * y
        for k in range(SHAPES):
            shapes[SHAPES + k] = shapes[k] * lifted
        row[LIGHT_RESPONSE] = residual
    estimate, size = work.estimate, 2 * SHAPES + 1
    sum_gram(table, Regression(LIGHT_TERMS, 2 * SHAPES, LIGHT_RESPONSE, 1, 0), estimate.gram)
    if leader():
        for k in range(2 * SHAPES):  # In a flat scene, gain and offset cannot be told apart.
            estimate.gram[k * size + k] += 1e-4 * estimate.gram[0]
        regress(
            estimate.gram, size, 2 * SHAPES, 1, 0.0, estimate.basis, estimate.coefficients,
            estimate.covariance,
        )  # fmt: skip
        floor = estimate.floors[0] * estimate.gram[0]
        helps = estimate.covariance[0] + floor < _WORTH_LIGHT * (
            estimate.gram[size * size - 1] + floor
        )
        if helps or model.light[IN_USE] != 0:
            model.light[IN_USE] = 1.0
            copy(estimate.coefficients, SHAPES, model.light + OFFSET)
            copy(estimate.coefficients + SHAPES, SHAPES, model.light + GAIN)
    team_sync()
