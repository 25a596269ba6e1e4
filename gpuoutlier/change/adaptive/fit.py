"""Fits both directions of each pair on its sample, each by one team.

Between rounds the two exchange their scores. An object of a new colour looks like noise to the
direction that predicts from it, and would spoil that fit unless the other pointed it out.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Device
from ...backend.language import (
    LANES,
    Crew,
    Pointer,
    as_lanes,
    element,
    kernel,
    leader,
    spread,
    team_sync,
    where,
)
from ...covariance.concentration import DISTANCE, ELIGIBLE, Table, row_at
from ..lighting import IN_USE
from .histogram import HISTOGRAM_SIZE
from .misfit import measure_misfit
from .model import (
    CONTRAST,
    FREEDOM,
    LEAST_VARIANCE,
    ROWS,
    UNKNOWN_CONTRAST,
    Model,
    model_at,
    model_size,
    score_share,
)
from .noise import bound_bands, find_edge_cuts, learn_noise
from .prepare import prepare
from .refine import refine, update_distances
from .sample import Sample
from .start import find_start
from .workspace import (
    FITTABLE,
    GRADIENT,
    POINTS,
    TERMS,
    TRIM,
    Workspace,
    chi_square_points,
    column_count,
    first_chunks,
    number_count,
    workspace_at,
)

_START_ROWS = 768
_EARLY_ROWS = 2048
_EARLY_ROUNDS = 4
ROUNDS = 5
_TURNS = 5  # The curve and the light are fitted in turn, and need a few to agree.
_VETO = 2.0  # times the trim: a distance at which the other direction's word is taken


class Fits(NamedTuple):
    """The arrays have the axes (items, directions, ...). Direction 0 predicts the reference."""

    models: Pointer
    model_size: int
    history: Pointer
    deviations: Pointer  # of the least noise in each band of y
    most_bands: int
    points: Pointer


class Scratch(NamedTuple):
    cells: Pointer
    numbers: Pointer
    counts: Pointer


def team_bytes(chunks: int, most_bands: int) -> int:
    cells = chunks * LANES * (column_count(most_bands, most_bands) + 2)
    return 4 * cells + 8 * number_count(most_bands) + 4 * HISTOGRAM_SIZE


def fit_both_ways(device: Device, sample: Sample, items: int) -> tuple[Fits, Pointer]:
    """Also returns each direction's share of the squared score of every slot."""
    xp, bands = device.xp, (sample.reference_bands, sample.bands - sample.reference_bands)
    most, size, slots, teams = max(bands), model_size(*bands), sample.chunks * LANES, 2 * items
    fits = Fits(
        xp.zeros((items, 2, size)),
        size,
        xp.full((items, 2, ROUNDS), np.nan),
        xp.full((items, 2, most), np.nan),
        most,
        device.put(chi_square_points(most)),
    )
    scratch = Scratch(
        device.scratch(teams * slots * column_count(most, most), np.float32),
        device.scratch(teams * number_count(most), np.float64),
        device.scratch(teams * HISTOGRAM_SIZE, np.int32),
    )
    scores = xp.zeros((2, teams * slots), np.float32)
    cost = 6e4 + 2.0 * slots * most**2
    device.run(begin_fit, teams, sample, fits, scratch, cost=cost)
    for number in range(-1, ROUNDS + 1):  # The first and the last only measure the noise.
        before, after = scores[number % 2], scores[1 - number % 2]
        device.run(run_round, teams, sample, fits, scratch, number, before, after, cost=cost)
    return fits, after


@element
def _model_of(index: int, sample: Sample, fits: Fits) -> Model:
    y_bands = sample.reference_bands if index % 2 == 0 else sample.bands - sample.reference_bands
    return model_at(fits.models + index * fits.model_size, y_bands, sample.bands - y_bands)


@element
def _workspace_of(index: int, chunks: int, most: int, model: Model, scratch: Scratch) -> Workspace:
    cells = scratch.cells + index * chunks * LANES * column_count(most, most)
    numbers = scratch.numbers + index * number_count(most)
    counts = scratch.counts + index * HISTOGRAM_SIZE
    return workspace_at(cells, numbers, counts, chunks, model.y_bands, model.x_bands)


@element
def _about(rows: int, table: Table, model: Model) -> Table:
    """The first part of the table with about this many rows to fit, and more for many bands."""
    wanted = rows * max(1, (model.y_bands + model.x_bands) // 24)
    return first_chunks(table, 1 + wanted * table.chunks // int(model.scalars[ROWS]))


@element
def _points_of(model: Model, fits: Fits) -> Pointer:
    return fits.points + 2 * POINTS * int(model.scalars[FREEDOM])


@kernel(Crew.TEAM)
def begin_fit(index: int, sample: Sample, fits: Fits, scratch: Scratch) -> None:
    model, forward = _model_of(index, sample, fits), index % 2 == 0
    work = _workspace_of(index, sample.chunks, fits.most_bands, model, scratch)
    first_y, first_x = 0 if forward else model.x_bands, model.y_bands if forward else 0
    rows = prepare(sample, index // 2, first_y, first_x, model, work)
    if rows == 0:
        return
    if leader():
        model.scalars[ROWS] = rows
        model.scalars[LEAST_VARIANCE] = 1.0
        model.scalars[CONTRAST] = UNKNOWN_CONTRAST
    team_sync()
    find_start(_about(_START_ROWS, work.table, model), model, work, _points_of(model, fits))
    find_edge_cuts(work.table, model, work.counts)


@kernel(Crew.TEAM)
def run_round(
    index: int, sample: Sample, fits: Fits, scratch: Scratch, number: int, before: Pointer,
    after: Pointer,
) -> None:  # fmt: skip
    model = _model_of(index, sample, fits)
    if model.scalars[ROWS] == 0:
        return
    work = _workspace_of(index, sample.chunks, fits.most_bands, model, scratch)
    points, few = _points_of(model, fits), _about(_EARLY_ROWS, work.table, model)
    table = few if number < _EARLY_ROUNDS else work.table
    other = _model_of(index ^ 1, sample, fits)
    veto = _VETO * _points_of(other, fits)[TRIM] / (2 * other.scalars[FREEDOM])
    for chunk in spread(table.chunks):
        row, theirs = row_at(table, chunk), as_lanes(before)[(index ^ 1) * sample.chunks + chunk]
        row[ELIGIBLE] = where(theirs > veto, 0, row[FITTABLE])
    if number < 0:
        update_distances(table, model, work)
    learn_noise(table, model, work, points)

    refits = number >= 0 and number < ROUNDS
    if refits:
        level = 0.0
        for _ in range(_TURNS if number < _EARLY_ROUNDS else 1):
            level = refine(table, few, model, work, points, number == 0)
            if model.light[IN_USE] == 0:
                break
        if leader():
            fits.history[index * ROUNDS + number] = math.exp(level / model.y_bands)
    elif number == ROUNDS and leader():
        bound_bands(model)
        _report_deviations(model, work.estimate.basis, fits.deviations + index * fits.most_bands)
    table = few if number + 1 < _EARLY_ROUNDS else work.table
    if refits:
        update_distances(table, model, work)
    for chunk in spread(table.chunks):
        row = row_at(table, chunk)
        as_lanes(after)[index * sample.chunks + chunk] = score_share(
            model, row + TERMS, row + work.y, row + work.residual, row[DISTANCE], row[GRADIENT]
        )
    if number == ROUNDS:
        measure_misfit(few, model, work, points[TRIM])


@element
def _report_deviations(model: Model, row: Pointer, deviations: Pointer) -> None:
    """The lengths of the rows of the inverse of the whitening."""
    size = model.y_bands
    for band in range(size):
        variance = 0.0
        for back in range(band + 1):
            k = band - back
            rest = 1.0 if k == band else 0.0
            for j in range(k + 1, band + 1):
                rest -= row[j] * model.whitening[j * size + k]
            row[k] = rest / model.whitening[k * size + k]
            variance += row[k] * row[k]
        deviations[band] = math.sqrt(variance * model.scalars[LEAST_VARIANCE])
