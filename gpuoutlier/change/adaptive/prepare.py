"""Lays out the sample for one direction of the fit."""

import numpy as np

from ...backend.language import (
    Pointer,
    cast,
    element,
    lanes,
    leader,
    routine,
    spread,
    team_sum,
    team_sync,
    where,
)
from ...covariance.concentration import DISTANCE, ELIGIBLE, WEIGHT, Table, row_at, sum_gram
from ...regression.observations import LARGEST
from ...regression.solve import whiten
from ..lighting import PER_BAND, POSITION_FRAMES
from . import histogram
from .model import (
    BINARISED,
    CLIPS,
    FIRST_KNOT,
    FREEDOM,
    KNOTS,
    KNOTS_PER_UNIT,
    SHARE,
    WILDEST,
    Model,
    band_mean,
    set_band,
)
from .sample import (
    CLIPPED_BELOW,
    SPECKLED,
    STEP,
    TRAITS,
    TWO_LEVELS,
    VARIES,
    Sample,
    filled_column,
    sample_row,
)
from .workspace import ACROSS, FILLED, FITTABLE, GRADIENT, TERMS, Workspace, regression_of

_NEVER = 4 * WILDEST  # a clipping level that no value reaches
_LEAST_DEVIATION = 1e-5  # well above float32 rounding


@routine
def prepare(
    sample: Sample, item: int, first_y: int, first_x: int, model: Model, work: Workspace
) -> int:
    """Fill the table and the fixed parts of the model. Returns the number of eligible rows."""
    frames = sample.frames + 2 * item * (sample.bands + 2)
    traits = sample.traits + TRAITS * item * (sample.bands + 2)
    if leader():
        _describe(frames, traits, sample.bands, first_y, first_x, model, work.estimate.floors)
    team_sync()

    filled, unclipped = lanes(0, np.float32), lanes(0, np.float32)
    for chunk in spread(sample.chunks):
        source, row = sample_row(sample, item, chunk), row_at(work.table, chunk)
        present = cast(source[filled_column(sample)], np.float32)
        eligible = present
        y_edges, x_edges = lanes(0, np.float64), lanes(0, np.float64)
        for k in range(sample.bands):
            band = first_y + k if k < model.y_bands else first_x + k - model.y_bands
            scaled = (source[band] - frames[2 * band]) * frames[2 * band + 1]
            value = cast(min(max(scaled, -WILDEST), WILDEST), np.float32) * present
            edges = source[sample.bands + 2 + band] * frames[2 * band + 1] * frames[2 * band + 1]
            inside = (value > model.clip_levels[2 * k]) & (value < model.clip_levels[2 * k + 1])
            eligible = where(inside, eligible, 0)
            if k < model.y_bands:
                row[work.y + k] = value
                y_edges += edges
            else:
                set_band(row + TERMS, model.x_bands, k - model.y_bands, value)
                x_edges += edges
        row[TERMS] = 1.0
        row[GRADIENT] = min(min(y_edges / model.y_bands, x_edges / model.x_bands), WILDEST)
        for k in range(2):
            frame = frames + 2 * (sample.bands + k)
            row[ACROSS + k] = (source[sample.bands + k] - frame[0]) * frame[1]
        row[FILLED], row[ELIGIBLE] = present, eligible
        filled += present
        unclipped += eligible
    count, eligible_count = team_sum(filled), team_sum(unclipped)
    # Clipped pixels stay out of the fit, unless hardly any others are left.
    chosen = ELIGIBLE if eligible_count >= max(count / 16, 64.0) else FILLED
    for chunk in spread(sample.chunks):
        row = row_at(work.table, chunk)
        row[FITTABLE] = row[chosen]
        row[ELIGIBLE] = row[FITTABLE]
        row[WEIGHT], row[DISTANCE] = row[FILLED], 0.0
    _count_freedom(model, work)
    _place_knots(work.table, model, work.counts, count)
    return int(eligible_count if chosen == ELIGIBLE else count)


@element
def _describe(
    frames: Pointer, traits: Pointer, bands: int, first_y: int, first_x: int, model: Model,
    floors: Pointer,
) -> None:  # fmt: skip
    two_levels, speckled = True, True
    for band in range(bands):
        two_levels = two_levels and traits[band * TRAITS + TWO_LEVELS] != 0
        own = traits + band * TRAITS
        speckled = speckled and own[SPECKLED] != 0
    model.scalars[BINARISED] = 2.0 if two_levels and speckled else 1.0 if two_levels else 0.0
    for k in range(bands):
        band = first_y + k if k < model.y_bands else first_x + k - model.y_bands
        for end in range(2):
            given = traits[band * TRAITS + CLIPPED_BELOW + end]
            level = min(max((given - frames[2 * band]) * frames[2 * band + 1], -WILDEST), WILDEST)
            if two_levels or abs(given) >= LARGEST:
                level = _NEVER * (2 * end - 1)
            else:
                model.scalars[CLIPS] = 1.0
            # The margin keeps the level itself clipped whichever way it is rounded.
            model.clip_levels[2 * k + end] = level - (2 * end - 1) * 1e-6 * (1 + abs(level))
    for k in range(4):
        model.light[POSITION_FRAMES + k] = frames[2 * bands + k]

    varying, origin = 0.0, 0.0
    for k in range(model.y_bands):
        band = first_y + k
        varying += traits[band * TRAITS + VARIES]
        origin += traits[band * TRAITS + VARIES] * frames[2 * band] * frames[2 * band + 1]
    for k in range(model.y_bands):
        band = first_y + k
        lift = frames[2 * band] * frames[2 * band + 1] - origin / max(varying, 1.0)
        model.light[PER_BAND + 2 * k] = min(max(lift, -16.0), 16.0)
        model.light[PER_BAND + 2 * k + 1] = traits[band * TRAITS + VARIES]
        step = traits[band * TRAITS + STEP] * frames[2 * band + 1]
        floors[k] = max(step * step / 3, _LEAST_DEVIATION * _LEAST_DEVIATION)


@element
def _count_freedom(model: Model, work: Workspace) -> None:
    """Grey stored as RGB, or a constant alpha band, must not count as more evidence."""
    size, basis = 1 + model.y_bands, work.estimate.basis
    sum_gram(work.table, regression_of(work, 1, work.y), work.estimate.gram)
    if leader():
        whiten(work.estimate.gram, size, size, 1e-10, basis)
        freedom = 0.0
        for band in range(1, size):
            freedom += 1.0 if basis[band * size + band] != 0 else 0.0
        model.scalars[FREEDOM] = max(freedom, 1.0)
        model.scalars[SHARE] = 0.5 / max(freedom, 1.0)


@element
def _place_knots(table: Table, model: Model, counts: Pointer, count: float) -> None:
    """Evenly, from the darkest half percent of x to the brightest."""
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        brightness = band_mean(row + (TERMS + 1), model.x_bands)
        histogram.add(counts, abs(brightness), brightness > 0, row[FILLED] > 0)
    ends = histogram.value_at(counts, histogram.finish(counts) - 0.005 * count)
    low, high = -histogram.of_lane(ends, 0), histogram.of_lane(ends, 1)
    if leader():
        model.scalars[FIRST_KNOT] = low
        model.scalars[KNOTS_PER_UNIT] = (KNOTS - 1) / (high - low)
    team_sync()
