"""Chooses the threshold from the unchanged pixels alone.

Normal noise needs only the chi-square point. Compression, glints and moving shadows give heavier
tails, which show as a shoulder of scores just above that point. An object's scores lie far above
it or spread evenly, so they leave the shoulder alone, and an object is in one place, so the
shoulder is measured in each cell of a grid. A heavy shoulder raises the threshold, but never
above the contrast of the scene itself: a difference that large is a change by any account.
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
    routine,
    spread,
    where,
)
from . import histogram
from .fit import Fits
from .misfit import allow_for_misfit
from .model import BINARISED, CONTRAST, FREEDOM, LEAST_VARIANCE, USUAL_NOISE
from .sample import Sample, filled_column, sample_row
from .workspace import LENIENT, POINTS, TRIM

_GRID = 4
_FEWEST = 48  # pixels from which to measure a shoulder
_SHOULDER = 3.0  # its end, as a multiple of the chi-square point
_BEYOND = (2 * math.sqrt(_SHOULDER) - 1) ** 2  # the end of a band as wide again
_NORMAL_SHOULDER = 1.5 * 0.0124  # the share of normal noise in it, with room for chance
_MOSTLY = 0.6  # a cell with fewer calm pixels holds an object
_OF_CELLS = 0.7
_RINGING = 0.12  # of the contrast: a third of the scene's deviation
_RINGING_SHARE, _RINGING_CELLS = 0.01, 6
_MOST_UNEVEN = 0.7  # of the pixels, in a drawing
# Fitted to real and made pairs; docs/methods.md says how.
_SHOULDER_POWER, _CONTRAST_FACTOR, _CONTRAST_POWER = 1.7, 0.6, 1.15


def choose_thresholds(
    device: Device, sample: Sample, fits: Fits, scores: Array, items: int
) -> Array:
    thresholds = device.xp.empty(items)
    counts = device.scratch(items * histogram.HISTOGRAM_SIZE, np.int32)
    cost = 100.0 * sample.chunks
    device.run(choose_threshold, items, sample, fits, scores, counts, thresholds, cost=cost)
    return thresholds


@element
def _cell(values: Lanes, frame: Pointer) -> Lanes:
    # Evenly spread positions of variance 1 reach out to the square root of 3.
    place = (values - frame[0]) * frame[1] * (_GRID / math.sqrt(12.0)) + _GRID / 2
    return cast(min(max(place, 0), _GRID - 1), np.int32)


@element
def _contrast(scalars: Pointer, speckle: float) -> float:
    """Against the least noise or, as `speckle` goes from 0 to 1, the usual noise."""
    noise = math.exp(2 * speckle * math.log(max(scalars[USUAL_NOISE], 1.0)))
    return scalars[CONTRAST] / max(scalars[LEAST_VARIANCE] * noise, 1e-30)


@kernel(Crew.TEAM)
def choose_threshold(
    item: int, sample: Sample, fits: Fits, shares: Pointer, all_counts: Pointer, thresholds: Pointer
) -> None:
    forward = fits.models + 2 * item * fits.model_size
    backward = forward + fits.model_size
    freedom = max((forward[FREEDOM] + backward[FREEDOM]) / 2, 1.0)
    points = fits.points + POINTS * int(2 * freedom)
    # Speckle grows with brightness in both images; the least noise then overstates the contrast.
    speckle = min(max(2 * (min(forward[USUAL_NOISE], backward[USUAL_NOISE]) - 1.3), 0.0), 1.0)
    contrast = (_contrast(forward, speckle) + _contrast(backward, speckle)) / 2
    highest = _CONTRAST_FACTOR * math.exp(_CONTRAST_POWER * math.log(max(contrast, 1.0)))
    highest = max(min(highest, contrast), points[LENIENT] / freedom)

    counts = all_counts + item * histogram.HISTOGRAM_SIZE
    scores = as_lanes(shares) + 2 * item * sample.chunks
    sizes = _count_by_cell(sample, item, scores, counts, False)
    point = lanes(points[TRIM] / freedom, np.float32)
    calm, within = histogram.rank_of(counts, point), histogram.rank_of(counts, _SHOULDER * point)
    beyond = histogram.rank_of(counts, _BEYOND * point)
    shoulders = ((within - calm) - (beyond - within)) / max(calm, 1)
    telling = (calm >= max(_MOSTLY * sizes, _FEWEST)) & (lane_index() < _GRID * _GRID)
    shoulder = _quantile(shoulders, telling)
    heaviness = max(shoulder / _NORMAL_SHOULDER, 1.0)

    wanted = points[TRIM] / freedom * math.exp(_SHOULDER_POWER * math.log(heaviness))
    if _rings(sample, item, scores, counts, sizes, telling, point, _RINGING * highest):
        wanted = max(wanted, _RINGING * highest)
    if forward[BINARISED] == 2:  # Ringing hugs the edges of a scan, and may miss most cells.
        wanted = highest
    if leader():
        thresholds[item] = math.sqrt(min(wanted, highest))
        raised = min(wanted, highest) * freedom / points[TRIM]
        allow_for_misfit(forward, raised)
        allow_for_misfit(backward, raised)


@routine
def _count_by_cell(
    sample: Sample, item: int, scores: Pointer, counts: Pointer, only_uneven: bool
) -> Lanes:
    frames = sample.frames + 2 * (item * (sample.bands + 2) + sample.bands)
    histogram.clear(counts)
    for chunk in spread(sample.chunks):
        row = sample_row(sample, item, chunk)
        score = scores[chunk] + scores[sample.chunks + chunk]
        cell = _cell(row[sample.bands], frames) * _GRID + _cell(row[sample.bands + 1], frames + 2)
        edges = lanes(0 if only_uneven else 1, np.float64)
        for band in range(sample.bands):
            edges += row[sample.bands + 2 + band]
        histogram.add(counts, score, cell, edges * row[filled_column(sample)] > 0)
    return histogram.finish(counts)


@routine
def _rings(
    sample: Sample, item: int, scores: Pointer, counts: Pointer, sizes: Lanes, telling: Lanes,
    point: Lanes, most: float,
) -> bool:  # fmt: skip
    """Whether a drawing was compressed: much is exactly flat, yet modest scores are all over."""
    uneven = _count_by_cell(sample, item, scores, counts, True)
    modest = histogram.rank_of(counts, max(point, most)) - histogram.rank_of(counts, point)
    cells = lane_sum(where(telling & (modest > _RINGING_SHARE * sizes), lanes(1, np.float32), 0))
    excess = histogram.of_lane(uneven - _MOST_UNEVEN * sizes, histogram.POOLED)
    return cells >= _RINGING_CELLS and excess < 0


@element
def _quantile(values: Lanes, counted: Lanes) -> float:
    """Of the lanes counted; 0 if there are none."""
    one = lanes(1, np.float32)
    count, found = lane_sum(where(counted, one, 0)), 0.0
    for lane in range(_GRID * _GRID):
        value = histogram.of_lane(values, lane)
        below = lane_sum(where(counted & (values < value), one, 0))
        if ballot(counted) >> lane & 1 != 0 and below < _OF_CELLS * count:
            found = max(found, value)
    return found
