"""Chooses the threshold from the unchanged pixels alone.

Normal noise needs only the chi-square point. Compression, glints and moving shadows give heavier
tails, and they occur all over the frame, whereas an object is in one place. So the tail is
measured in each cell of a grid, and the median cell raises the threshold: but never above the
contrast of the scene itself, since a difference that large is a change by any account.
"""

import math

import numpy as np

from ...backend import Array, Device
from ...backend.language import (
    Crew,
    Lanes,
    Pointer,
    as_lanes,
    ballot,
    cast,
    element,
    kernel,
    lane_index,
    lane_sum,
    lanes,
    leader,
    spread,
    where,
)
from . import histogram
from .fit import Fits
from .model import BINARISED, CONTRAST, FREEDOM, LEAST_VARIANCE
from .sample import Sample, filled_column, sample_row
from .workspace import LENIENT, POINTS, TAIL, TRIM

_GRID = 4
_FEWEST = 48  # pixels from which to measure a tail
_OF_CONTRAST = 0.8


def choose_thresholds(device: Device, sample: Sample, fits: Fits, items: int) -> Array:
    thresholds = device.xp.empty(items)
    counts = device.scratch(items * histogram.HISTOGRAM_SIZE, np.int32)
    device.run(
        choose_threshold, items, sample, fits, counts, thresholds, cost=100.0 * sample.chunks
    )
    return thresholds


@element
def _cell(values: Lanes, frame: Pointer) -> Lanes:
    # Evenly spread positions of variance 1 reach out to the square root of 3.
    place = (values - frame[0]) * frame[1] * (_GRID / math.sqrt(12.0)) + _GRID / 2
    return cast(min(max(place, 0), _GRID - 1), np.int32)


@kernel(Crew.TEAM)
def choose_threshold(
    item: int, sample: Sample, fits: Fits, all_counts: Pointer, thresholds: Pointer
) -> None:
    forward = fits.models + 2 * item * fits.model_size
    backward = forward + fits.model_size
    freedom = max((forward[FREEDOM] + backward[FREEDOM]) / 2, 1.0)
    points = fits.points + POINTS * int(2 * freedom)
    contrast = forward[CONTRAST] / max(forward[LEAST_VARIANCE], 1e-30)
    contrast += backward[CONTRAST] / max(backward[LEAST_VARIANCE], 1e-30)
    highest = max(_OF_CONTRAST * contrast / 2, points[LENIENT] / freedom)

    counts = all_counts + item * histogram.HISTOGRAM_SIZE
    scores = as_lanes(fits.scores) + 2 * item * sample.chunks
    frames = sample.frames + 2 * (item * (sample.bands + 2) + sample.bands)
    histogram.clear(counts)
    for chunk in spread(sample.chunks):
        row = sample_row(sample, item, chunk)
        score = scores[chunk] + scores[sample.chunks + chunk]
        cell = _cell(row[sample.bands], frames) * _GRID + _cell(row[sample.bands + 1], frames + 2)
        counted = (row[filled_column(sample)] > 0) & (score < max(highest, 9.0))
        histogram.add(counts, score, cell, counted)
    sizes = histogram.finish(counts)
    tails = histogram.value_at(counts, 0.99 * sizes) * (freedom / points[TAIL])
    heaviness = max(_median(tails, (sizes >= _FEWEST) & (lane_index() < _GRID * _GRID)), 1.0)

    wanted = points[TRIM] / freedom * heaviness * heaviness * heaviness
    if forward[BINARISED] == 2:  # Ringing hugs the edges of a scan, and may miss most cells.
        wanted = highest
    if leader():
        thresholds[item] = math.sqrt(min(wanted, highest))


@element
def _median(values: Lanes, counted: Lanes) -> float:
    """Of the lanes counted; 0 if there are none."""
    one = lanes(1, np.float32)
    count, median = lane_sum(where(counted, one, 0)), 0.0
    for lane in range(_GRID * _GRID):
        value = histogram.of_lane(values, lane)
        below = lane_sum(where(counted & (values < value), one, 0))
        if ballot(counted) >> lane & 1 != 0 and 2 * below < count:
            median = max(median, value)
    return median
