"""Learns how the noise of the unchanged pixels depends on brightness and on edges."""

import math

import numpy as np

from ...backend.language import (
    LANES,
    Pointer,
    ballot,
    cast,
    element,
    lane_index,
    lanes,
    leader,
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
    KNOTS,
    LARGEST_SHARE,
    LEAST_VARIANCE,
    SHARE,
    STEEP,
    STRONG_EDGE,
    Model,
    flat_variance,
    knot_of,
)
from .workspace import GRADIENT, LOW, TERMS, TRIM, TYPICAL, VARIANCE, Workspace

_FEWEST = 16  # pixels from which to estimate anything


@routine
def find_edge_cuts(table: Table, model: Model, counts: Pointer) -> None:
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        histogram.add(counts, row[GRADIENT], lanes(0, np.int32), row[ELIGIBLE] > 0)
    ranks = histogram.finish(counts) * where(lane_index() == 0, lanes(0.9, np.float32), 0.98)
    cuts = histogram.value_at(counts, ranks)
    edge, strong_edge = histogram.of_lane(cuts, 0), histogram.of_lane(cuts, histogram.POOLED)
    if leader():
        model.scalars[EDGE], model.scalars[STRONG_EDGE] = edge, strong_edge


@routine
def learn_noise(table: Table, model: Model, work: Workspace, points: Pointer) -> None:
    """From the distances of the rows; also fills their variance."""
    counts, edge, strong_edge = work.counts, model.scalars[EDGE], model.scalars[STRONG_EDGE]
    least = _rounding_variance(model, work.estimate.floors)
    # Whole-number residuals would make a percentile jump; this smears each over its step.
    smear = (cast(lane_index(), np.float32) - (LANES - 1) / 2) * (math.sqrt(3 * least) / LANES)
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        size = math.sqrt(row[DISTANCE]) + smear
        flat = flat_variance(model, row + TERMS)
        calm = flat / (flat + model.scalars[EDGE_VARIANCE] * row[GRADIENT])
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

    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[VARIANCE] = flat_variance(model, row + TERMS)
        strong = row[GRADIENT] > strong_edge
        cut = where(strong, lanes(strong_edge, np.float32), edge)
        excess = (row[DISTANCE] / points[TYPICAL] - row[VARIANCE]) * cut / max(row[GRADIENT], cut)
        on_edge = (row[GRADIENT] > edge) & (row[ELIGIBLE] > 0)
        if ballot(on_edge) != 0:
            histogram.add(counts, excess, strong, on_edge)
    sizes = histogram.finish(counts)
    excess = histogram.value_at(counts, 0.35 * sizes)
    # Where the images agree poorly, new buildings pass for edges unless the excess is plain.
    plain = least * (2 + 120 / max(model.scalars[CONTRAST] / least, 1.0))
    excess = where((sizes >= _FEWEST) & (excess > plain), excess, 0)
    slope = max(histogram.of_lane(excess, 0) / edge, histogram.of_lane(excess, 1) / strong_edge)
    if leader():
        model.scalars[EDGE_VARIANCE] = slope
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        row[VARIANCE] += slope * row[GRADIENT]
    team_sync()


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
