"""A straight-line fit that survives nearly half of the pixels having changed."""

import numpy as np

from ...backend.language import (
    LANES,
    Lanes,
    Pointer,
    cast,
    element,
    lanes,
    leader,
    lookup,
    routine,
    spread,
    store,
    team_sum,
    team_sync,
    where,
)
from ...covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    WEIGHT,
    Table,
    concentrate,
    measure,
    refit,
    row_at,
)
from ...regression.solve import copy
from . import histogram
from .model import Model, band_mean, knot_of
from .workspace import (
    ACROSS,
    DOWN,
    STARTS,
    TERMS,
    TRIM,
    TYPICAL,
    Workspace,
    regression_of,
)

_STEPS = 5


@routine
def find_start(table: Table, model: Model, work: Workspace, points: Pointer) -> None:
    """Set the model's linear coefficients and its whitening."""
    line, estimate = regression_of(work, 1 + model.x_bands, work.y), work.estimate
    size = line.responses * line.terms
    count = _count_within(table, 1e38)
    half = int(min((count + line.terms + line.responses) / 2, count))
    best, least = 0, 1e300
    for start in range(STARTS):
        for chunk in spread(table.chunks):
            row = row_at(table, chunk)
            row[WEIGHT] = where(_first_guess(start, row, model, work), row[ELIGIBLE], 0)
        for _ in range(_STEPS):
            if start < STARTS - 1:
                concentrate(table, line, estimate, half)
            else:
                refit(table, line, estimate)
                measure(table, line, estimate.coefficients, estimate.whitening)
                _keep_half_of_each_brightness(table, model, work.counts, work.levels)
        better = start < STARTS - 1 and estimate.log_determinant[0] < least
        if better:
            best, least = start, estimate.log_determinant[0]
        if leader():
            copy(estimate.coefficients, size, work.candidates + start * size)
            copy(
                estimate.whitening,
                line.responses * line.responses if better else 0,
                model.whitening,
            )
        team_sync()

    # If half of the scene is flat, the least determinant belongs to a line that fits only the
    # flat part. A line that fits about as closely, and many more pixels, is the right one.
    measure(table, line, work.candidates + best * size, model.whitening)
    histogram.clear(work.counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        histogram.add(work.counts, row[DISTANCE], lanes(0, np.int32), row[ELIGIBLE] > 0)
    typical = histogram.value_at(work.counts, 0.35 * histogram.finish(work.counts))
    near = max(histogram.of_lane(typical, 0), points[TYPICAL])
    far = 2 * near * points[TRIM] / points[TYPICAL]
    chosen, most = best, _count_within(table, far) + 0.005 * count
    for start in range(STARTS):
        measure(table, line, work.candidates + start * size, model.whitening)
        covered = _count_within(table, far)
        if _count_within(table, 2.5 * near) >= 0.35 * count and covered > most:
            chosen, most = start, covered
    if leader():
        for band in range(model.y_bands):
            row_of_band = work.candidates + chosen * size + band * line.terms
            copy(row_of_band, line.terms, model.coefficients + band * model.terms)
    team_sync()


@element
def _first_guess(start: int, row: Pointer, model: Model, work: Workspace) -> Lanes:
    """Changes are compact and often one-sided, so one of these subsets is likely to be clean."""
    x, y = row[ACROSS], row[DOWN]
    brighter = band_mean(row + work.y, model.y_bands) - band_mean(row + (TERMS + 1), model.x_bands)
    if start < 4:
        return (x if start < 2 else y) * (2 * (start & 1) - 1) > 0.7
    if start == 4:
        return max(abs(x), abs(y)) > 1.4
    if start == 5:
        return max(abs(x), abs(y)) < 0.9
    if start < 8:
        return brighter * (2 * (start & 1) - 1) > 0
    return abs(brighter) < (0.25 if start == 8 else 1e30)


@routine
def _count_within(table: Table, limit: float) -> float:
    count = lanes(0, np.float32)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        count += where(row[DISTANCE] > limit, 0, row[ELIGIBLE])
    return team_sum(count)


@element
def _keep_half_of_each_brightness(
    table: Table, model: Model, counts: Pointer, cuts: Pointer
) -> None:
    histogram.clear(counts)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        histogram.add(counts, row[DISTANCE], knot_of(model, row + TERMS) + 0.5, row[ELIGIBLE] > 0)
    medians = histogram.value_at(counts, 0.5 * histogram.finish(counts))
    for _ in spread(1):
        store(cuts, 0, LANES, 1.25 * medians)  # the width of a bin, so that ties stay in
    team_sync()
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        cut = lookup(cuts, cast(knot_of(model, row + TERMS) + 0.5, np.int32))
        row[WEIGHT] = where(row[DISTANCE] <= cut, row[ELIGIBLE], 0)
