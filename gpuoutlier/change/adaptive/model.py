"""One direction of the regression, y on x, and how it scores a pixel.

The fit and the scan both call these functions. Values are standardised band by band.
"""

from typing import NamedTuple

import numpy as np

from ...backend.language import Lanes, Pointer, cast, element, lanes, lookup, where
from ...regression.solve import squared_distance
from ..lighting import IN_USE, Pair, correction, gain_and_offset, light_size

DEGREE = 2
KNOTS = 16  # what `lookup` holds
UNKNOWN_CONTRAST = 1e30  # until the first refit
WILDEST = 1e4  # standardised values are clamped here, so that their powers stay finite

# A model's scalars. Variances are in units of the squared whitened residual.
(
    LEAST_VARIANCE,  # of the noise, anywhere
    EDGE_VARIANCE,  # added for each unit of squared gradient
    TEXTURE_VARIANCE,  # added in full from the gradient TEXTURE on, as compression does
    FIRST_KNOT,
    KNOTS_PER_UNIT,
    STEEP,  # whether the noise depends much on brightness
    LARGEST_SHARE,  # SHARE over LEAST_VARIANCE
    INDEPENDENT,  # whether the bands' noise is so, nearly, and not STEEP
    CLIPS,  # whether any band is clipped
    SHARE,  # of a score, for each unit of distance over variance
    FREEDOM,  # the bands of y that are neither constant nor copies of others
    CONTRAST,  # variance of the unchanged scene over that of the noise
    USUAL_NOISE,  # the mean deviation of the noise over the least
    BINARISED,
    MISFIT,  # the share of the residuals' variance that a closer curve would explain
    ASTRAY,  # the curve's own error over the noise, for a usual colour
    MOST_ASTRAY,  # a bound on that error, for any
    ROWS,  # of the sample that can be fitted
    TEXTURE,  # the gradients above which a fifth, a tenth and a fiftieth of the pixels lie
    EDGE,
    STRONG_EDGE,
    SCALARS,
) = range(22)

_FAMILIAR = 10.0  # the leverage, for each band, up to which a prediction is fully trusted


class Model(NamedTuple):
    y_bands: int
    x_bands: int
    terms: int  # 1, the bands of x, their squares
    scalars: Pointer
    noise: Pointer  # its deviation from each knot to the next: intercepts, then slopes
    light: Pointer
    coefficients: Pointer
    whitening: Pointer
    familiarity: Pointer  # the whitening of 1 and x over the pixels that were fitted
    clip_levels: Pointer  # below and above, for the bands of y, then those of x
    band_bounds: Pointer  # times the squared residuals, they sum to no less than the share


@element
def model_at(start: Pointer, y_bands: int, x_bands: int) -> Model:
    terms = 1 + DEGREE * x_bands
    light = start + (SCALARS + 2 * KNOTS)
    coefficients = light + light_size(y_bands)
    whitening = coefficients + y_bands * terms
    familiarity = whitening + y_bands * y_bands
    clip_levels = familiarity + (1 + x_bands) * (1 + x_bands)
    return Model(
        y_bands, x_bands, terms, start, start + SCALARS, light, coefficients, whitening,
        familiarity, clip_levels, clip_levels + 2 * (y_bands + x_bands),
    )  # fmt: skip


@element
def model_size(y_bands: int, x_bands: int) -> int:
    """Enough for either direction."""
    most = max(y_bands, x_bands)
    curve, whitenings = most * (1 + DEGREE * most), most * most + (1 + most) * (1 + most)
    return SCALARS + 2 * KNOTS + light_size(most) + curve + whitenings + 5 * most


@element
def set_band(terms: Pointer, bands: int, band: int, value: Lanes) -> None:
    power = value
    for k in range(DEGREE):
        terms[1 + k * bands + band] = power
        power *= value


@element
def curve(weights: Pointer, x: Pointer, bands: int) -> Lanes:
    """By Horner's rule, which needs no powers."""
    total = lanes(weights[0], x)
    for band in range(bands):
        factor = lanes(weights[1 + (DEGREE - 1) * bands + band], x)
        for k in range(1, DEGREE):
            factor = factor * x[band] + weights[1 + (DEGREE - 1 - k) * bands + band]
        total += factor * x[band]
    return total


@element
def find_residuals(model: Model, terms: Pointer, y: Pointer, at: Pair, residuals: Pointer) -> Lanes:
    """Fill the residuals and return their squared distance."""
    for band in range(model.y_bands):
        weights = model.coefficients + band * model.terms
        residuals[band] = y[band] - curve(weights, terms + 1, model.x_bands)
    if model.light[IN_USE] != 0:
        local_light = gain_and_offset(model.light, at)
        for band in range(model.y_bands):
            residuals[band] -= correction(model.light, local_light, band, y[band] - residuals[band])
    return squared_distance(model.whitening, residuals, model.y_bands)


@element
def band_mean(values: Pointer, bands: int) -> Lanes:
    total = values[0]
    for band in range(1, bands):
        total += values[band]
    return total * (1 / bands)


@element
def knot_of(model: Model, terms: Pointer) -> Lanes:
    """The brightness of x, from 0 to KNOTS - 1."""
    offset = band_mean(terms + 1, model.x_bands) - model.scalars[FIRST_KNOT]
    knot = offset * model.scalars[KNOTS_PER_UNIT]
    return min(where(knot > 0, knot, 0), KNOTS - 1)  # NaN becomes 0.


@element
def flat_variance(model: Model, terms: Pointer) -> Lanes:
    """The noise away from edges."""
    knot = knot_of(model, terms)
    piece = cast(knot, np.int32)
    deviation = lookup(model.noise, piece) + lookup(model.noise + KNOTS, piece) * knot
    return max(deviation * deviation, model.scalars[LEAST_VARIANCE])


@element
def texture_variance(model: Model, gradient: Lanes) -> Lanes:
    return min(gradient / model.scalars[TEXTURE], 1) * model.scalars[TEXTURE_VARIANCE]


@element
def busy_variance(model: Model, gradient: Lanes) -> Lanes:
    """What compression adds in textured places, and a slight shift at edges."""
    return texture_variance(model, gradient) + model.scalars[EDGE_VARIANCE] * gradient


@element
def minds_gradients(model: Model) -> bool:
    return model.scalars[EDGE_VARIANCE] > 0 or model.scalars[TEXTURE_VARIANCE] > 0


@element
def score_share(
    model: Model, terms: Pointer, y: Pointer, residuals: Pointer, distance: Lanes, gradient: Lanes
) -> Lanes:
    """This direction's part of the squared score. It may overwrite the residuals.

    It never exceeds `distance * SHARE / flat_variance`, which lets the scan skip most pixels.
    """
    if model.scalars[CLIPS] != 0:
        _excuse_clipping(model, terms, y, residuals)
        distance = min(distance, squared_distance(model.whitening, residuals, model.y_bands))
    variance = flat_variance(model, terms) + busy_variance(model, gradient)
    leverage = squared_distance(model.familiarity, terms, 1 + model.x_bands)
    rarity = leverage * (1 / (1 + model.x_bands))  # The first term that the curve lacks is cubic.
    astray = variance * model.scalars[ASTRAY] * rarity * rarity * rarity
    variance *= max(leverage * (1 / (_FAMILIAR * model.x_bands)), 1)
    variance += min(astray, model.scalars[MOST_ASTRAY])
    return distance * model.scalars[SHARE] / variance


@element
def _excuse_clipping(model: Model, terms: Pointer, y: Pointer, residuals: Pointer) -> None:
    """A clipped value stands for any beyond it, so a residual on that side proves nothing."""
    x_levels = model.clip_levels + 2 * model.y_bands
    for band in range(model.y_bands):
        may_rise = y[band] <= model.clip_levels[2 * band]
        may_fall = y[band] >= model.clip_levels[2 * band + 1]
        paired = model.x_bands == model.y_bands
        for other in range(band if paired else 0, band + 1 if paired else model.x_bands):
            may_fall |= terms[1 + other] <= x_levels[2 * other]
            may_rise |= terms[1 + other] >= x_levels[2 * other + 1]
        residual = residuals[band]
        residuals[band] = where(may_rise & (residual > 0) | may_fall & (residual < 0), 0, residual)
