"""From the residuals of a model to a threshold: their MCD, and then a mixture fitted from it."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...covariance import cutoffs
from ...covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    Estimate,
    Regression,
    Table,
    concentrate,
    keep_nearest,
    row_at,
)
from .. import tuning
from ..distances import count_within, read_pool
from ..model import ModelSpec, squared_length
from ..search.evidence import logarithm, power
from ..state import FAR, Sample, Scratch, chunks_of

START_ROWS, PAPER_ROWS = 128, 4096  # of the MCD, as a start for the mixture and as the whole rule
_LAWS = 6  # Student's, with 64, 32, ... 2 degrees of freedom
_STEPS = 6
_EXACT = 1e-11  # squared, like the distances
_WINDOW, _LEAST_WINDOW = 1 / 8, 8.0  # of the frame, and of the MCD's scale
_FIRST_BIN = (127 - 4) * 2 - 1  # Bin 1 starts at a sixteenth of the unit; two bins double it.


class Noise(NamedTuple):
    """All squared."""

    scale: float
    soft: float
    cut: float


@functools.lru_cache
def hardin_rocke_cuts(dimension: int, level: float) -> np.ndarray:
    """For each number of rows: the cut on squared distances by the raw MCD's plain covariance."""
    rows = np.maximum(np.arange(PAPER_ROWS + 1), dimension + 2)
    subset = cutoffs.least_subset(rows, dimension)
    with np.errstate(all="ignore"):
        freedom = cutoffs.hardin_rocke_freedom(rows, dimension, subset)
        cuts = cutoffs.scaled_f(dimension, freedom, level)
    cuts = np.where(cuts < 1e4, cuts, 1e4)  # A handful of rows has too few degrees of freedom.
    return cuts * cutoffs.consistency(dimension, subset / rows)


@kl.routine
def fit_mcd(
    spec: ModelSpec, sample: Sample, params: kl.Pointer, pool: kl.Pointer, size: int, table: Table,
    fit: Regression, estimate: Estimate, steps: int,
) -> None:  # fmt: skip
    """Of the pool's signed residuals. The half nearest the model is a start with no outliers."""
    point = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    for chunk in range(table.chunks):
        row, present = row_at(table, chunk), read_pool(sample, spec.width, pool, size, chunk, point)
        spec.residual(params, point, residual)
        row[ELIGIBLE], row[fit.first_term] = present, 1.0
        row[DISTANCE] = squared_length(spec, residual)
        for k in range(spec.residuals):
            row[fit.first_response + k] = residual[k]
    subset, last = min((size + spec.residuals + 1) // 2, size), FAR
    keep_nearest(table, subset)
    for _ in range(steps):
        concentrate(table, fit, estimate, subset)
        if estimate.log_determinant[0] >= last:
            break
        last = estimate.log_determinant[0]


@kl.element
def consistency_of_half(dimension: int) -> float:
    """`cutoffs.consistency` at a share of one half, which spares an import of SciPy."""
    return 7.010 if dimension == 1 else 3.259 if dimension == 2 else 2.457


@kl.element
def mcd_variance(spec: ModelSpec, estimate: Estimate) -> float:
    """About the model, in one direction, and consistent for normal noise."""
    total = 0.0
    for k in range(spec.residuals):
        offset = estimate.coefficients[k]
        total += estimate.covariance[k * spec.residuals + k] + offset * offset
    return consistency_of_half(spec.residuals) * total / spec.residuals


@kl.routine
def rounding_step(distances: kl.Pointer, count: int, variance: float) -> float:
    """Rounded coordinates fall in layers, each an exact fit. The squared gap to the next, or 0."""
    if variance > _EXACT / 100:
        return 0.0
    negated = kl.lanes(-FAR, np.float32)
    for chunk in range(chunks_of(count)):
        squared = kl.as_lanes(distances)[chunk]
        negated = max(negated, kl.where(squared > _EXACT, -squared, -FAR))
    gap, on_it = -kl.lane_max(negated), count_within(distances, count, _EXACT)
    layer = count_within(distances, count, 1.1 * gap) - on_it
    return gap if gap < 4e-4 and layer >= max(4, on_it // 50) else 0.0


@kl.element
def _edge(bins: kl.Lanes) -> kl.Lanes:
    """The radius at which a bin starts, in units of the first guess at the scale."""
    halves = kl.cast((bins + 1) & 1, np.float32)
    squared = kl.cast(1 << ((bins + 1) >> 1), np.float32) * (1 + 0.5 * halves) / 32
    return kl.where(bins > 0, math.sqrt(squared), 0)


@kl.element
def _window(state: kl.Record, unit: float) -> float:
    """How far out clutter is judged, in units of the MCD's scale."""
    window = max(_WINDOW / unit, min(_LEAST_WINDOW, 1 / unit))
    if state.outline > 0:  # Past the edge of the scene, there is no clutter to judge.
        window = min(window, 1.25 * state.outline / unit)
    return min(max(window, 3.0), 64.0)


@kl.element
def _histogram(scratch: Scratch, count: int, variance: float) -> kl.Lanes:
    kl.block_sync()
    kl.as_lanes(scratch.slots)[0] = 0
    kl.block_sync()
    for chunk in range(chunks_of(count)):
        ratio = min(FAR, kl.as_lanes(scratch.distances)[chunk] * (1 / variance))
        bins = (kl.float_bits(ratio) >> 22) - _FIRST_BIN
        kl.tally(scratch.slots, max(bins, 0), bins < kl.LANES)
    kl.block_sync()
    return kl.cast(kl.as_lanes(scratch.slots)[0], np.float32)


class _Mixture(NamedTuple):
    """In units of the MCD's variance."""

    likelihood: float
    freedom: float
    scale: float
    cut: float


@kl.subroutine
def _fit_law(
    spec: ModelSpec, state: kl.Record, histogram: kl.Lanes, count: int, window: float, law: int
) -> _Mixture:
    """One Student law plus clutter that is flat within the window, by EM."""
    dimension, frame = spec.residuals, power(1 / math.sqrt(state.variance), spec.residuals)
    low, high = _edge(kl.lane_index()), _edge(kl.lane_index() + 1)
    volume = kl.where(low < window, power(high, dimension) - power(low, dimension), 0)
    counts = kl.where(low < window, histogram, 0)
    middle, whole, total = (low + high) * (low + high) / 4, kl.lane_sum(volume), kl.lane_sum(counts)
    inliers, scale = kl.lane_sum(kl.where(low < 3, counts, 0)) + 1, 1.0
    clutter, least = (total + 2 - inliers) / whole, max(state.floors[0] / state.variance, 0.02)
    freedom, peak, density = float(64 >> law), 0.0, counts
    for _ in range(_STEPS):
        shrink = 1 / (1 + middle * (1 / (freedom * scale)))
        shape = shrink
        for _ in range(5 - law):
            shape = max(shape * shape, 1e-15)
        shape *= power(math.sqrt(shrink), dimension)
        peak = inliers / kl.lane_sum(shape * volume)
        density = shape * peak + clutter
        shares = counts * shape * peak / density
        inliers = kl.lane_sum(shares) + 1e-3
        clutter = max((total - inliers) / whole, (max(count - inliers, 0.0) + 1) / frame)
        # The model was fitted to these rows, which makes a few of them look too good.
        spare = max(1 - spec.freedom / (dimension * inliers), 0.25)
        spread = kl.lane_sum(shares * shrink * middle) / (kl.lane_sum(shares * shrink) + 1e-9)
        scale = min(max(spread / (dimension * spare), least), 4.0)
    # Few rows cannot tell the laws apart, and real errors more often have heavy tails.
    likelihood = kl.lane_sum(counts * logarithm(density) - density * volume) + 0.5 * law
    odds = math.exp(2 / (freedom + dimension) * math.log(peak / clutter))
    cut = min(max(freedom * scale * (odds - 1), 2 * scale), window * window)
    return _Mixture(likelihood, freedom, scale, cut)


@kl.element
def _flat_likelihood(spec: ModelSpec, histogram: kl.Lanes, start: float, stop: float) -> float:
    low, high = _edge(kl.lane_index()), _edge(kl.lane_index() + 1)
    between = (low >= start) & (low < stop)
    total = kl.lane_sum(kl.where(between, histogram, 0))
    volumes = power(high, spec.residuals) - power(low, spec.residuals)
    return total * (math.log((total + 1e-3) / kl.lane_sum(kl.where(between, volumes, 1e-9))) - 1)


@kl.subroutine
def fit_mixture(spec: ModelSpec, state: kl.Record, scratch: Scratch, count: int) -> Noise:
    """A Student law plus flat clutter, by EM on a histogram, cut where their densities cross.

    Clutter is judged close by, but taken to be no thinner than the other rows would be if they
    were spread over the whole frame. Near misses would pass for a heavy tail, so a light one is
    also tried on a shelf of denser clutter.
    """
    variance, histogram = state.variance, _histogram(scratch, count, state.variance)
    window, best = _window(state, math.sqrt(variance)), _Mixture(-FAR, 1.0, 1.0, 1.0)
    for law in range(_LAWS):
        trial = _fit_law(spec, state, histogram, count, window, law)
        if trial.likelihood > best.likelihood:
            best = trial
    shelf, highest = _LEAST_WINDOW, best.likelihood + tuning.SHELF_GAIN
    has_tail = best.freedom < 64 >> tuning.SHELF_LAW
    while has_tail and shelf < window:
        trial = _fit_law(spec, state, histogram, count, shelf, tuning.SHELF_LAW)
        likelihood = trial.likelihood + _flat_likelihood(spec, histogram, shelf, window)
        if likelihood > highest:
            best, highest = trial, likelihood
        shelf *= math.sqrt(2)
    return Noise(best.scale * variance, best.freedom * best.scale * variance, best.cut * variance)
