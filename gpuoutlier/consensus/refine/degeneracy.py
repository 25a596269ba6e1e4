"""Whether the inliers determine their model, or a simpler one explains them as well.

Any plane passes through a line, and any epipole suits a plane's matches. The freedom that is left
then catches some clutter, so the inliers off the simpler model must be beyond chance themselves.
"""

import math

import numpy as np

from ...backend import language as kl
from .. import tuning
from ..distances import read_pool
from ..model import ModelSpec, squared_length
from ..search.evidence import excess, power
from ..search.samplers import best_of_round
from ..state import FAR, Sample, Scratch, adopt, chunks_of
from .chance import independent_share
from .refit import step_on_pool, vary

_ROWS_TRIED, _ROWS_FITTED, _REFITS = 32, 256, 3
_LEAST_SHARE = 1 / 4
_MOST_ABSORBED = 2


@kl.routine
def is_degenerate(
    spec: ModelSpec, simpler: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch,
    size: int, variance: float, cut: float,
) -> bool:  # fmt: skip
    """The scratch's pool holds the `size` inliers, of that variance and within a squared cut."""
    tried, limits = min(size, _ROWS_TRIED), state.no_limits
    variance = max(variance, state.floors[0])
    apart = tuning.APART * tuning.APART * max(min(cut, 25 * variance), state.floors[0])
    adopt(scratch.pool, tried, scratch.members)
    cost = best_of_round(simpler, sample, state, scratch, tried, apart, 0, limits, scratch.raw)
    if not cost <= (1 - _LEAST_SHARE) * (tried - simpler.sample_size) * apart:
        return False
    for _ in range(_REFITS):
        step_on_pool(simpler, sample, scratch, min(size, _ROWS_FITTED), apart / 64, limits)
    params = vary(simpler, scratch.raw, limits, scratch)
    row = kl.local(simpler.width, np.float64)
    residual = kl.local(simpler.residuals, np.float64)
    off, squares = 0, kl.lanes(0, np.float64)
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, simpler.width, scratch.pool, size, chunk, row)
        simpler.residual(params, row, residual)
        squared = min(FAR, squared_length(simpler, residual))
        squares += kl.where(present & (squared <= apart), squared, 0)
        places = kl.load(scratch.pool, 1, chunk * kl.LANES, size)
        off = kl.append(scratch.members, off, places, present & (squared > apart))
    kl.block_sync()
    spare = (size - off) * simpler.residuals - simpler.freedom
    if spare <= 0 or kl.lane_sum(squares) > tuning.AS_WELL * variance * spare:
        return False
    absorbed = min(max(spec.sample_size - simpler.sample_size, 1), _MOST_ABSORBED)
    rest, found, width = sample.length - (size - off), float(off), math.sqrt(cut)
    if spec.matches != 0:
        found *= independent_share(spec, sample, scratch.members, off, math.sqrt(variance))
    chance = tuning.CONTRAST * rest * power(width, spec.residuals)
    least = absorbed * math.log(max(rest, 1)) + tuning.MARGIN
    return excess(found - absorbed, chance, rest) < least
