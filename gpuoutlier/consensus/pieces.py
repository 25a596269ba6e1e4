"""RD-RANSAC for rows that stay in host memory because the card is too small."""

import itertools

import numpy as np

from ..backend import Device, to_host
from . import estimator
from .estimator import RansacFits, Settings
from .limits import Limits
from .model import Model
from .rows import Stack

_LEAST_THINNED = 1 << 16  # rows; four times the largest sample


def fit(
    device: Device, stack: Stack, model: Model, limits: Limits, settings: Settings
) -> RansacFits:
    """Some problems at a time. If it takes several turns, the inliers are on the host."""
    if device.holds(stack.arrays):
        return estimator.fit(device, stack, model, limits, settings)
    most, sizes = stack.spans(device)[0].stop, np.diff(stack.starts)
    cuts = np.flatnonzero((np.diff(stack.starts[1:] // most) > 0) | (sizes[:-1] > most)) + 1
    states, inliers = [], np.empty(len(stack.first), bool)
    for first, last in itertools.pairwise([0, *cuts, len(sizes)]):
        starts = stack.starts[first : last + 1]
        rows = slice(starts[0], starts[-1])
        part = stack.only(rows, starts - starts[0])
        if len(starts) > 2 or device.holds(part.arrays):
            fits = estimator.fit(device, part, model, limits, settings)
            inliers[rows] = to_host(fits.inliers)
        else:
            some = _thinned(part, max(most, _LEAST_THINNED), settings.seed)
            fits = estimator.fit(device, some, model, limits, settings)
            inliers[rows] = to_host(fits.judge(0, part, bool))
        states.append(fits.states)
    return RansacFits(device, model, np.concatenate(states), stack.starts, inliers)


def _thinned(stack: Stack, most: int, seed: int) -> Stack:
    """One row at random from each run, so that a scanner's period leaves no pattern."""
    step = -(-len(stack.first) // most)
    count = len(stack.first) // step
    return stack.only(
        step * np.arange(count) + np.random.default_rng(seed).integers(0, step, count)
    )
