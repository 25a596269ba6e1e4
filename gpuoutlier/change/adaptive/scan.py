"""Scores every pixel under the fitted models, reading the images once."""

from typing import NamedTuple

import numpy as np

from ...backend import Strided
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
    lanes,
    local,
    where,
)
from ...morphology.bits import Layout, locate
from ...regression.observations import Observations, Place, read_scaled, weight_at
from ..fitted import Marks, mark
from ..lighting import position
from .model import (
    EDGE_VARIANCE,
    flat_variance,
    SHARE,
    WILDEST,
    find_residuals,
    model_at,
    score_share,
    set_band,
)
from .sample import neighbour_down, neighbour_right


class Scorer(NamedTuple):
    models: Pointer  # float32
    model_size: int
    frames: Pointer
    limits: Pointer  # float32: the squared threshold of each item
    reference_terms: Fixed
    image_terms: Fixed


@element
def _read_value(array: Strided, place: Place, band: int, width: int, frames: Pointer) -> Lanes:
    value = read_scaled(array, place, band, width, frames)
    if array.item_bytes > 2:
        value = min(max(value, -WILDEST), WILDEST)
    return cast(value, np.float32)


@element
def _read_terms(array: Strided, place: Place, width: int, frames: Pointer, terms: Pointer) -> None:
    terms[0] = 1.0
    for band in range(array.bands):
        set_band(terms, array.bands, band, _read_value(array, place, band, width, frames))


@element
def _squared_step(
    array: Strided, place: Place, width: int, frames: Pointer, terms: Pointer
) -> Lanes:
    total = lanes(0, np.float32)
    for band in range(array.bands):
        step = _read_value(array, place, band, width, frames) - terms[1 + band]
        total += step * step
    return total


@element
def _gradient(data: Observations, place: Place, frames: Pointer, u: Pointer, v: Pointer) -> Lanes:
    """An edge counts only as far as both images have it, so a new object cannot excuse itself."""
    in_u, in_v = lanes(0, np.float32), lanes(0, np.float32)
    for k in range(4):
        row = min(max(place.row + neighbour_down(k), 0), data.height - 1)
        beside = Place(place.item, row, place.column + neighbour_right(k))
        valid = weight_at(data, beside, np.float32) > 0
        in_u += where(valid, _squared_step(data.y, beside, data.width, frames, u), 0)
        in_v += where(
            valid, _squared_step(data.x, beside, data.width, frames + 2 * data.y.bands, v), 0
        )
    return min(min(in_u * (1 / data.y.bands), in_v * (1 / data.x.bands)), WILDEST)


@kernel(Crew.WARP)
def scan_adaptive(
    index: int, data: Observations, layout: Layout, scorer: Scorer, marks: Marks
) -> None:
    span = locate(layout, index)
    start = scorer.models + 2 * span.item * scorer.model_size
    forward = model_at(start, data.y.bands, data.x.bands)
    backward = model_at(start + scorer.model_size, data.x.bands, data.y.bands)
    frames = scorer.frames + 2 * span.item * (data.y.bands + data.x.bands + 2)
    limit = lanes(scorer.limits[span.item], np.float32)
    has_edges = forward.scalars[EDGE_VARIANCE] > 0 or backward.scalars[EDGE_VARIANCE] > 0
    u, v = local(scorer.reference_terms, np.float32), local(scorer.image_terms, np.float32)
    u_residuals, v_residuals = local(data.y.bands, np.float32), local(data.x.bands, np.float32)
    for step in range((span.length + LANES - 1) // LANES):
        place = Place(span.item, span.row, span.column + step * LANES)
        valid = weight_at(data, place, np.float32) > 0
        _read_terms(data.y, place, data.width, frames, u)
        _read_terms(data.x, place, data.width, frames + 2 * data.y.bands, v)
        at = position(forward.light, place)
        u_distance = find_residuals(forward, v, u + 1, at, u_residuals)
        v_distance = find_residuals(backward, u, v + 1, at, v_residuals)
        # An upper bound on the score, with no division, spares most pixels the rest.
        u_variance, v_variance = flat_variance(forward, v), flat_variance(backward, u)
        score = u_distance * forward.scalars[SHARE] * v_variance
        score += v_distance * backward.scalars[SHARE] * u_variance
        flagged = score > limit * u_variance * v_variance
        if marks.scored != 0 or ballot(valid & flagged) != 0:
            gradient = _gradient(data, place, frames, u, v) if has_edges else lanes(0, np.float32)
            score = score_share(forward, v, u + 1, u_residuals, u_distance, gradient)
            score += score_share(backward, u, v + 1, v_residuals, v_distance, gradient)
            flagged &= score > limit
        mark(marks, span, step, valid, flagged, score)
