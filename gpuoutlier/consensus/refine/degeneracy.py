"""Whether the inliers determine their model, or a simpler one explains them as well.

Any plane passes through a line, and any epipole suits a plane's matches. The freedom that is left
then catches some clutter, so the inliers off the simpler model must be beyond chance themselves.
A huge sphere or cylinder fits a wall, and is flat if much of it does.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...regression.solve import copy
from .. import tuning
from ..distances import read_pool
from ..model import ModelSpec, squared_length
from ..search.evidence import excess, power
from ..search.samplers import best_of_round
from ..state import (
    FAR,
    FLAT,
    FOUND,
    NO_EVIDENCE,
    RESTS_ON_SIMPLER,
    SHALLOW,
    SIMPLER,
    WALL,
    Sample,
    Scratch,
    adopt,
    chunks_of,
)
from .chance import in_source, independent_share
from .refit import step_on_pool, vary

_ROWS_TRIED, _ROWS_FITTED, _REFITS = 40, 256, 4
_LEAST_SHARE = 1 / 4
_MOST_ABSORBED = 2
_WIDEST = 25.0  # variances; with no clutter, the threshold is far wider than the noise
_USUAL = 2.0  # deviations, within which most inliers lie
_FLAT_BAND = 4.0  # variances
_NUDGE, _MOST_ROWS = 1e-4, 1024
# Mean cosines between a curved shape's normals and a flat one's.
_ALONG, _SHALLOW, _WALL, _LEVEL = 0.8, 0.95, 0.98, 0.9995


class _Split(NamedTuple):
    """Of the inliers, by the simpler model."""

    on: int
    off: int  # and listed as the scratch's members
    variance: float  # of those on it


@kl.routine
def _fit_simpler(
    simpler: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, size: int, band: float,
    thorough: int,
) -> bool:  # fmt: skip
    """To the pool, as the scratch's raw parameters. False if it holds too few to matter."""
    tried, limits, cost = min(size, _ROWS_TRIED << thorough), state.no_limits, FAR
    adopt(scratch.pool, tried, scratch.members)
    for key in range(1 + 3 * thorough):
        cost = best_of_round(
            simpler, sample, state, scratch, tried, band, key << 20, limits, cost, scratch.raw
        )
    most = tried if thorough != 0 else (1 - _LEAST_SHARE) * (tried - simpler.sample_size)
    if cost > most * band:
        return False
    for _ in range(_REFITS):
        step_on_pool(simpler, sample, scratch, min(size, _ROWS_FITTED), band / 4, limits)
    return True


@kl.routine
def _split(
    simpler: ModelSpec, sample: Sample, scratch: Scratch, params: kl.Pointer, size: int, band: float
) -> _Split:
    row = kl.local(simpler.width, np.float64)
    residual = kl.local(simpler.residuals, np.float64)
    off, squares = 0, kl.lanes(0, np.float64)
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, simpler.width, scratch.pool, size, chunk, row)
        simpler.residual(params, row, residual)
        squared = min(FAR, squared_length(simpler, residual))
        squares += kl.where(present & (squared <= band), squared, 0)
        places = kl.load(scratch.pool, 1, chunk * kl.LANES, size)
        off = kl.append(scratch.members, off, places, present & (squared > band))
    kl.block_sync()
    spare = (size - off) * simpler.residuals - simpler.freedom
    return _Split(size - off, off, kl.lane_sum(squares) / spare if spare > 0 else FAR)


class _Flat(NamedTuple):
    """A curved shape's inliers, against a line or a plane."""

    share: float  # that are near it
    variance: float  # of those
    along: float  # their mean cosine between its normal and the shape's
    shallow: float  # the same for all


@kl.routine
def _against_flat(
    spec: ModelSpec, simpler: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch,
    flat: kl.Pointer, size: int, band: float,
) -> _Flat:  # fmt: skip
    row = kl.local(spec.width, np.float64)
    here = kl.local(spec.residuals, np.float64)
    there = kl.local(spec.residuals, np.float64)
    zero, size = kl.lanes(0, np.float64), min(size, _MOST_ROWS)
    rows, squares, along, shallow = zero, zero, zero, zero
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, spec.width, scratch.pool, size, chunk, row)
        simpler.residual(flat, row, here)
        near = present & (here[0] * here[0] <= band)
        rows += kl.cast(near, np.float64)
        squares += kl.where(near, here[0] * here[0], 0)
        spec.residual(state.best.params, row, here)
        for k in range(spec.width):
            row[k] += _NUDGE * flat[k]
        spec.residual(state.best.params, row, there)
        cosine = abs(there[0] - here[0]) * (1 / _NUDGE)
        along += kl.where(near, cosine, 0)
        shallow += kl.where(present, cosine, 0)
    count = max(kl.lane_sum(rows), 2.0)
    variance = kl.lane_sum(squares) / (count - math.sqrt(count))
    return _Flat(count / size, variance, kl.lane_sum(along) / count, kl.lane_sum(shallow) / size)


@kl.element
def _doubt(simpler: ModelSpec, params: kl.Pointer, state: kl.Record, why: int) -> None:
    with kl.as_leader():
        copy(params, simpler.size, state.simpler)
        state.doubt = why


@kl.routine
def judge_determinacy(
    spec: ModelSpec, simpler: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch,
    size: int, variance: float, cut: float,
) -> int:  # fmt: skip
    """The status of a fit whose `size` inliers are in the pool, within a squared cut."""
    if size < simpler.sample_size:
        return NO_EVIDENCE
    variance = max(variance, state.floors[0])
    units = 1.0
    if simpler.width < spec.width:
        units = in_source(spec, sample, scratch.pool, size)
    apart = tuning.APART * tuning.APART * max(min(cut, _WIDEST * variance), state.floors[0]) * units
    band = variance if spec.curved != 0 else apart
    if not _fit_simpler(simpler, sample, state, scratch, size, band, spec.curved):
        return FOUND
    params = vary(simpler, scratch.raw, state.no_limits, scratch)
    if spec.curved != 0:
        flat = _against_flat(
            spec, simpler, sample, state, scratch, params, size, _FLAT_BAND * variance
        )
        # What a band cuts from a true curve has no peak. A scan line has, but crosses the shape.
        is_peak = flat.variance <= tuning.FLAT_PEAK * variance and flat.along >= _ALONG
        if is_peak and flat.share >= tuning.DOUBTFUL_SHARE:
            _doubt(simpler, params, state, RESTS_ON_SIMPLER)
        if flat.shallow >= _SHALLOW:
            _doubt(simpler, params, state, WALL if flat.shallow >= _WALL else SHALLOW)
        if (is_peak or flat.shallow >= _LEVEL) and flat.share >= tuning.FLAT_SHARE:
            return FLAT
    most = (tuning.AS_WELL if simpler.matches != 0 else tuning.AS_WELL_FOR_POINTS) * variance
    split = _split(simpler, sample, scratch, params, size, apart)
    # The freedom that is left goes to making the model's own variance look small.
    if split.variance > most * units * (1 + 3 / math.sqrt(size)):
        return FOUND
    absorbed = min(max(spec.sample_size - simpler.sample_size, 1), _MOST_ABSORBED)
    rest, found = sample.length - split.on, float(split.off)
    if spec.matches != 0:
        found *= independent_share(spec, sample, scratch.members, split.off, math.sqrt(variance))
    chance = (
        tuning.CONTRAST
        * rest
        * power(min(math.sqrt(cut), _USUAL * math.sqrt(variance)), spec.residuals)
    )
    least = absorbed * math.log(max(rest, 1)) + tuning.MARGIN
    if excess(found - absorbed, chance, rest) >= least:
        if simpler.matches != 0 and split.on >= tuning.DOMINANT_SHARE * size:
            _doubt(simpler, params, state, RESTS_ON_SIMPLER)
        return FOUND
    _doubt(simpler, params, state, RESTS_ON_SIMPLER)
    return FLAT if spec.curved != 0 else SIMPLER
