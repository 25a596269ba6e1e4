"""Learns how the noise of the unchanged pixels depends on brightness, texture and edges."""

import math

import numpy as np

from ...backend.language import (
    LANES,
    Pointer,
    cast,
    element,
    lane_index,
    lanes,
    leader,
    load,
    routine,
    spread,
    store,
    team_sync,
    where,
)
from ...covariance.concentration import DISTANCE, ELIGIBLE, Table, row_at
from . import histogram
from .model import (
    CONTRAST,
    EDGE,
    EDGE_VARIANCE,
    FREEDOM,
    INDEPENDENT,
    KNOTS,
    LARGEST_SHARE,
    LEAST_VARIANCE,
    SHARE,
    STEEP,
    STRONG_EDGE,
    TEXTURE,
    TEXTURE_VARIANCE,
    UNKNOWN_CONTRAST,
    Model,
    busy_variance,
    flat_variance,
    knot_of,
    texture_variance,
)
from .workspace import FITTABLE, GRADIENT, LOW, TERMS, TRIM, TYPICAL, VARIANCE, Workspace

_FEWEST = 16  # pixels from which to estimate anything
_ABOVE_NOISE = 24.0  # noise alone gives a gradient of about 4 times the residual variance


@routine
def find_edge_cuts(table: Table, model: Model, counts: Pointer) -> None:
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        histogram.add(counts, row[GRADIENT], lanes(0, np.int32), row[ELIGIBLE] > 0)
    sizes = histogram.finish(counts)
    for k in range(3):
        share = 0.8 if k == 0 else 0.9 if k == 1 else 0.98
        cut = histogram.of_lane(histogram.value_at(counts, share * sizes), 0)
        if leader():
            model.scalars[TEXTURE + k] = cut


@routine
def learn_noise(table: Table, model: Model, work: Workspace, points: Pointer) -> None:
    """From the distances of the rows; also fills their variance."""
    counts = work.counts
    least = _rounding_variance(model, work.estimate.floors)
    # Whole-number residuals would make a percentile jump; this smears each over its step.
    smear = (cast(lane_index(), np.float32) - (LANES - 1) / 2) * (math.sqrt(3 * least) / LANES)
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        size = math.sqrt(row[DISTANCE]) + smear
        flat = flat_variance(model, row + TERMS)
        calm = flat / (flat + busy_variance(model, row[GRADIENT]))
        knot = knot_of(model, row + TERMS) + 0.5
        histogram.add(counts, size * size * calm, knot, row[ELIGIBLE] > 0)
    sizes = histogram.finish(counts)
    # Start low and take in only what is near, so that a large object does not inflate the noise.
    levels = histogram.value_at(counts, 0.15 * sizes) / points[LOW]
    for _ in range(3):
        near = histogram.rank_of(counts, max(levels, least) * (2 * points[TRIM]))
        levels = histogram.value_at(counts, 0.35 * near) / points[TYPICAL]
    least = max(least, histogram.of_lane(levels, histogram.POOLED))
    for _ in spread(1):
        store(work.levels, 0, LANES, where(sizes >= _FEWEST, levels, -1))
    team_sync()
    if leader():
        _join_levels(model, work.levels, least)
    _learn_busy_noise(table, model, counts, points[TYPICAL], least)


@element
def _learn_busy_noise(
    table: Table, model: Model, counts: Pointer, typical: float, least: float
) -> None:
    """From three groups of pixels: textured, on an edge, and on a strong edge."""
    edge, strong_edge = model.scalars[EDGE], model.scalars[STRONG_EDGE]
    known = model.scalars[CONTRAST] < UNKNOWN_CONTRAST
    modest = 0.25 * model.scalars[CONTRAST] * model.scalars[FREEDOM] if known else 0.0
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[VARIANCE], gradient = flat_variance(model, row + TERMS), row[GRADIENT]
        excess = row[DISTANCE] / typical - row[VARIANCE]
        cut = where(gradient > strong_edge, lanes(strong_edge, np.float32), edge)
        at_cut = (excess - texture_variance(model, gradient)) * cut / max(gradient, cut)
        group = cast(gradient > edge, np.int32) + cast(gradient > strong_edge, np.int32)
        # The other direction suffers the same noise, so it may veto only large differences here.
        slight = (row[DISTANCE] < modest) & (row[FITTABLE] > 0) & (group == 0)
        busy = (gradient > model.scalars[TEXTURE]) & ((row[ELIGIBLE] > 0) | slight)
        histogram.add(counts, where(group > 0, at_cut, excess), group, busy)
    sizes = histogram.finish(counts)
    excess = histogram.value_at(counts, 0.35 * sizes)
    # Where the images agree poorly, new buildings pass for edges unless the excess is plain.
    plain = least * (2 + 120 / max(model.scalars[CONTRAST] / least, 1.0))
    # A noisy pixel has a gradient of its own, which must not be taken for its cause.
    cuts = load(model.scalars + TEXTURE, 1, 0, 3)
    real = cuts * model.scalars[CONTRAST] > _ABOVE_NOISE * least
    excess = where((sizes >= _FEWEST) & (excess > plain) & real, excess, 0)
    texture = histogram.of_lane(excess, 0)
    slope = max(histogram.of_lane(excess, 1) / edge, histogram.of_lane(excess, 2) / strong_edge)
    if leader():
        model.scalars[TEXTURE_VARIANCE], model.scalars[EDGE_VARIANCE] = texture, slope
    team_sync()
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[VARIANCE] += busy_variance(model, row[GRADIENT])


@element
def _rounding_variance(model: Model, floors: Pointer) -> float:
    """The level that the quantisation step alone would give."""
    total = 0.0
    for band in range(model.y_bands):
        for k in range(band + 1):
            weight = model.whitening[band * model.y_bands + k]
            total += weight * weight * floors[k]
    return total / model.y_bands


@element
def bound_bands(model: Model) -> None:
    """Gershgorin's diagonal bound on the precision matrix, which is quicker to apply."""
    size, tight = model.y_bands, model.scalars[STEEP] == 0
    for a in range(size):
        own, total = 0.0, 0.0
        for b in range(size):
            entry = 0.0
            for k in range(max(a, b), size):
                entry += model.whitening[k * size + a] * model.whitening[k * size + b]
            own, total = entry if a == b else own, total + abs(entry)
        model.band_bounds[a] = total * model.scalars[LARGEST_SHARE]
        tight = tight and total < 1.2 * own
    model.scalars[INDEPENDENT] = 1.0 if tight else 0.0


@element
def _join_levels(model: Model, levels: Pointer, least: float) -> None:
    # Where the images agree poorly, a noisy range of brightness is more likely full of change.
    most = least * max(1.5, 0.5 * (model.scalars[CONTRAST] / least - 4))
    known = least
    for k in range(KNOTS):
        known = levels[KNOTS - 1 - k] if levels[KNOTS - 1 - k] >= 0 else known
    intercepts, slopes, highest = model.noise, model.noise + KNOTS, 0.0
    for k in range(KNOTS):
        known = levels[k] if levels[k] >= 0 else known
        intercepts[k], slopes[k] = math.sqrt(min(max(known, least), most)), 0.0
        highest = max(highest, intercepts[k])
    for k in range(KNOTS - 1):
        slopes[k] = intercepts[k + 1] - intercepts[k]
        intercepts[k] -= k * slopes[k]
    model.scalars[LEAST_VARIANCE] = least
    model.scalars[LARGEST_SHARE] = model.scalars[SHARE] / least
    model.scalars[STEEP] = 1.0 if highest * highest > 3 * least else 0.0
