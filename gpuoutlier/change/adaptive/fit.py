"""Fits both directions of each pair on its sample, each by one team."""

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
)
from ...covariance.concentration import DISTANCE, row_at
from .histogram import HISTOGRAM_SIZE
from .model import (
    CONTRAST,
    CONVERGED,
    FREEDOM,
    LEAST_VARIANCE,
    Model,
    model_at,
    model_size,
    score_share,
)
from .noise import edge_cuts, learn_noise
from .prepare import prepare
from .refine import refine, update_distances
from .sample import Sample
from .start import find_start
from .workspace import (
    GRADIENT,
    POINTS,
    TERMS,
    chi_square_points,
    column_count,
    first_chunks,
    number_count,
    workspace_at,
)

_START_ROWS = 768
_EARLY_ROWS = 2048
_EARLY_ROUNDS = 4
MOST_ROUNDS = 8
_STEADY = 0.1  # change in the log of the variance


class Fits(NamedTuple):
    """Each has the axes (items, directions, ...). Direction 0 predicts the reference."""

    models: Pointer
    model_size: int
    scores: Pointer  # each direction's share, for every slot of the sample
    history: Pointer
    deviations: Pointer  # of the least noise in each band of y
    most_bands: int
    points: Pointer


def team_bytes(chunks: int, most_bands: int) -> int:
    cells = chunks * LANES * column_count(most_bands, most_bands)
    return 4 * cells + 8 * number_count(most_bands) + 4 * HISTOGRAM_SIZE


def fit_both_ways(device: Device, sample: Sample, items: int) -> Fits:
    xp, bands = device.xp, (sample.reference_bands, sample.bands - sample.reference_bands)
    most, size, slots = max(bands), model_size(*bands), sample.chunks * LANES
    fits = Fits(
        xp.zeros((items, 2, size)),
        size,
        xp.zeros((items, 2, slots), np.float32),
        xp.full((items, 2, MOST_ROUNDS), np.nan),
        xp.full((items, 2, most), np.nan),
        most,
        device.put(chi_square_points(most)),
    )
    device.run(
        fit_direction, 2 * items, sample, fits,
        device.scratch(2 * items * slots * column_count(most, most), np.float32),
        device.scratch(2 * items * number_count(most), np.float64),
        device.scratch(2 * items * HISTOGRAM_SIZE, np.int32),
        cost=2e5 + 10.0 * slots * most**2,
    )  # fmt: skip
    return fits


@kernel(Crew.TEAM)
def fit_direction(
    index: int, sample: Sample, fits: Fits, cells: Pointer, numbers: Pointer, counts: Pointer
) -> None:
    item, forward, most = index // 2, index % 2 == 0, fits.most_bands
    y_bands = sample.reference_bands if forward else sample.bands - sample.reference_bands
    x_bands = sample.bands - y_bands
    model = model_at(fits.models + index * fits.model_size, y_bands, x_bands)
    work = workspace_at(
        cells + index * sample.chunks * LANES * column_count(most, most),
        numbers + index * number_count(most), counts + index * HISTOGRAM_SIZE, sample.chunks,
        y_bands, x_bands,
    )  # fmt: skip
    eligible = prepare(
        sample, item, 0 if forward else x_bands, y_bands if forward else 0, model, work
    )
    if eligible == 0:
        return
    points = fits.points + 2 * POINTS * int(model.scalars[FREEDOM])
    start_rows = max(_START_ROWS, 16 * sample.bands)
    few_rows = max(_EARLY_ROWS, 64 * sample.bands)
    few = first_chunks(work.table, 1 + few_rows * sample.chunks // eligible)
    find_start(first_chunks(few, 1 + start_rows * sample.chunks // eligible), model, work, points)
    cuts = edge_cuts(work.table, work.counts)
    if leader():
        model.scalars[LEAST_VARIANCE] = 1.0
        model.scalars[CONTRAST] = 1e30
    team_sync()

    last, steady = 1e300, False
    for step in range(MOST_ROUNDS + 1):
        table = few if step < _EARLY_ROUNDS else work.table
        update_distances(table, model, work)
        learn_noise(table, model, work, points, cuts)
        if steady or step == MOST_ROUNDS:
            break
        level = refine(table, few, model, work, points) / y_bands
        steady = step >= _EARLY_ROUNDS and abs(level - last) < _STEADY
        last = level
        if leader():
            fits.history[index * MOST_ROUNDS + step] = math.exp(level)

    scores = as_lanes(fits.scores) + index * sample.chunks
    for chunk in spread(sample.chunks):
        row = row_at(work.table, chunk)
        scores[chunk] = score_share(
            model, row + TERMS, row + work.y, row + work.residual, row[DISTANCE], row[GRADIENT]
        )
    if leader():
        model.scalars[CONVERGED] = 1.0 if steady else 0.0
        _report_deviations(model, work.estimate.basis, fits.deviations + index * most)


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
