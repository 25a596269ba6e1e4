"""Scores the pixels under the fitted models: all of them roughly, then a few exactly."""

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
    load,
    local,
    where,
)
from ...morphology.bits import Layout, locate
from ...regression.observations import Observations, Place, read_scaled, weight_at
from ...regression.solve import squared_distance
from ..fitted import Marks, keep_score, mark
from ..lighting import IN_USE, Pair, position
from .model import (
    INDEPENDENT,
    LARGEST_SHARE,
    SHARE,
    STEEP,
    WILDEST,
    Model,
    find_residuals,
    flat_variance,
    minds_gradients,
    model_at,
    score_share,
    set_band,
)
from .sample import neighbour_down, neighbour_right
from .unrest import OwnNoise, calmed, is_blurred, own_variances

_SMOOTH = 0.15  # of a steady slope still counts as rough


class Scorer(NamedTuple):
    models: Pointer  # float32
    model_size: int
    frames: Pointer
    limits: Pointer  # float32: the squared threshold of each item
    room: Fixed  # Lanes for the terms and residuals of both images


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


@element
def _squared_bend(
    array: Strided, data: Observations, place: Place, axis: int, frames: Pointer, terms: Pointer
) -> Lanes:
    """Of the second difference along one axis, as a mean over the bands."""
    before = Place(place.item, max(place.row - axis, 0), place.column - (1 - axis))
    after = Place(place.item, min(place.row + axis, data.height - 1), place.column + (1 - axis))
    total = lanes(0, np.float32)
    for band in range(array.bands):
        bend = _read_value(array, before, band, data.width, frames) - 2 * terms[1 + band]
        bend += _read_value(array, after, band, data.width, frames)
        total += bend * bend
    return total * (1 / array.bands)


@element
def _roughness(
    data: Observations, place: Place, frames: Pointer, u: Pointer, gradient: Lanes
) -> Lanes:
    """The part of the gradient that interpolation gets wrong; it follows a steady slope well."""
    bends = _squared_bend(data.y, data, place, 0, frames, u)
    bends += _squared_bend(data.y, data, place, 1, frames, u)
    # Beside an invalid pixel the bends may be anything, or NaN, and the gradient is then the bound.
    return where(bends < gradient, bends + _SMOOTH * (gradient - bends), gradient)


class _Pixels(NamedTuple):
    """The models of one pair, and room for 32 of its pixels. u is the reference, v the image."""

    forward: Model
    backward: Model
    frames: Pointer
    u: Pointer
    v: Pointer
    u_residuals: Pointer
    v_residuals: Pointer


@element
def _pixels_of(data: Observations, scorer: Scorer, item: int, room: Pointer) -> _Pixels:
    p, q = data.y.bands, data.x.bands
    start = scorer.models + 2 * item * scorer.model_size
    forward, backward = model_at(start, p, q), model_at(start + scorer.model_size, q, p)
    v = room + backward.terms
    residuals = v + forward.terms
    frames = scorer.frames + 2 * item * (p + q + 2)
    return _Pixels(forward, backward, frames, room, v, residuals, residuals + p)


@element
def _distances(data: Observations, place: Place, pixels: _Pixels) -> Pair:
    _read_terms(data.y, place, data.width, pixels.frames, pixels.u)
    _read_terms(data.x, place, data.width, pixels.frames + 2 * data.y.bands, pixels.v)
    at = Pair(pixels.u[0], pixels.u[0])  # unused unless the light is
    if pixels.forward.light[IN_USE] != 0 or pixels.backward.light[IN_USE] != 0:
        at = position(pixels.forward.light, data, place)
    return Pair(
        find_residuals(pixels.forward, pixels.v, pixels.u + 1, at, pixels.u_residuals),
        find_residuals(pixels.backward, pixels.u, pixels.v + 1, at, pixels.v_residuals),
    )


@element
def _most_share(model: Model, terms: Pointer, residuals: Pointer) -> Lanes:
    """An upper bound on `score_share`."""
    if model.scalars[INDEPENDENT] != 0:
        total = model.band_bounds[0] * residuals[0] * residuals[0]
        for band in range(1, model.y_bands):
            total += model.band_bounds[band] * residuals[band] * residuals[band]
        return total
    distance = squared_distance(model.whitening, residuals, model.y_bands)
    if model.scalars[STEEP] != 0:
        return distance * model.scalars[SHARE] / flat_variance(model, terms)
    return distance * model.scalars[LARGEST_SHARE]


@kernel(Crew.WARP)
def screen_pixels(
    index: int, data: Observations, layout: Layout, scorer: Scorer, marks: Marks
) -> None:
    """Quickly flag every pixel that `score_pixels` might."""
    span, room = locate(layout, index), local(scorer.room, np.float32)
    pixels = _pixels_of(data, scorer, span.item, room)
    limit = lanes(scorer.limits[span.item], np.float32) * (1 - 1e-4)  # to allow for rounding
    for step in range((span.length + LANES - 1) // LANES):
        place = Place(span.item, span.row, span.column + step * LANES)
        _distances(data, place, pixels)
        bound = _most_share(pixels.forward, pixels.v, pixels.u_residuals)
        bound += _most_share(pixels.backward, pixels.u, pixels.v_residuals)
        mark(marks, span, step, weight_at(data, place, np.float32) > 0, bound > limit)


@kernel(Crew.WARP)
def score_pixels(
    index: int, data: Observations, layout: Layout, scorer: Scorer, marks: Marks, noise: OwnNoise
) -> None:
    span, room = locate(layout, index), local(scorer.room, np.float32)
    pixels = _pixels_of(data, scorer, span.item, room)
    forward, backward, u, v = pixels.forward, pixels.backward, pixels.u, pixels.v
    has_edges = (
        minds_gradients(forward) or minds_gradients(backward) or is_blurred(noise, span.item)
    )
    steps = (span.length + LANES - 1) // LANES
    for first in range((steps + LANES - 1) // LANES):
        needed = ballot(load(marks.needed + span.word, 1, first * LANES, steps) != 0)
        if marks.scored != 0:
            needed = -1
        for step in range(first * LANES, min(steps, (first + 1) * LANES) if needed != 0 else 0):
            if needed >> (step - first * LANES) & 1 == 0:
                continue
            place = Place(span.item, span.row, span.column + step * LANES)
            distances, gradient = _distances(data, place, pixels), lanes(0, np.float32)
            if has_edges:
                gradient = _gradient(data, place, pixels.frames, u, v)
            score = score_share(forward, v, u + 1, pixels.u_residuals, distances.first, gradient)
            back = score_share(backward, u, v + 1, pixels.v_residuals, distances.second, gradient)
            if noise.learnt != 0 or noise.resampled != 0:
                if is_blurred(noise, span.item):
                    gradient = _roughness(data, place, pixels.frames, u, gradient)
                own, p, q = own_variances(noise, data, place, gradient), data.y.bands, data.x.bands
                score = calmed(score, pixels.u_residuals, p, own, p > 1)
                back = calmed(back, pixels.v_residuals, q, own, p > 1 and p == q)
            score += back
            valid = weight_at(data, place, np.float32) > 0
            mark(marks, span, step, valid, score > scorer.limits[span.item])
            keep_score(marks, span, step, valid, score)
