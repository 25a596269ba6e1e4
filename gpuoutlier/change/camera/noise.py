"""Turns the strays of a few frames into each pixel's own noise."""

import math
from typing import Any

import numpy as np

from ...backend import Array, Device
from ..scene import Unrest
from .exposure import quantile
from .typical import BRIGHTNESS, CLIPPED, COLOUR, FRAMES

_ORDINARY = 3.0  # times the lower quartile of the variances: what chance and shot noise explain
_RESTLESS = 8.0  # times the same: too noisy to be fitted
_LEAST_VARIANCE = 1e-5  # of the bands' spread, for frames with no noise at all
_LEAK = 0.02  # of the variance of the brightness, which a change of exposure turns into colour
_SAMPLE = 1 << 14
_LEVELS = 16
_ENOUGH, _CALMEST = 0.002, 0.75  # shares of all pixels, and of a level's


def learn_unrest(
    device: Device, typical: Array, summary: Array, spreads: Array, frames: int
) -> Unrest:
    xp, radius = device.xp, 2 if frames >= 8 else 3
    freedom = xp.maximum(summary[FRAMES] - 1, 0)
    pooled = xp.maximum(_around(xp, freedom, radius, xp.add), 1)
    variances = xp.stack(
        [_around(xp, summary[k], radius, xp.add) / pooled for k in (BRIGHTNESS, COLOUR)]
    )
    total = variances[0] + variances[1]

    step = math.ceil(math.sqrt(total.size / _SAMPLE))
    telling = (freedom[::step, ::step] > 0) & (summary[CLIPPED, ::step, ::step] < 1)
    sample = xp.where(telling, total[::step, ::step], np.nan).reshape(1, -1)
    quartile = xp.maximum(xp.nan_to_num(quantile(xp, sample, 0.25)), _LEAST_VARIANCE)
    # A curve fitted to a calm sky alone would know nothing of the dark tree before it, so a level
    # of brightness that has hardly any calm pixels lends its calmer ones.
    levels = _levels(xp, typical[0], spreads, telling, step)
    own = levels[::step, ::step].reshape(1, -1) == xp.arange(_LEVELS)[:, None]
    calmest = xp.nan_to_num(quantile(xp, xp.where(own, sample, np.nan), _CALMEST))
    cut = _RESTLESS * quartile
    scarce = (own & (sample <= cut)).sum(axis=1) < _ENOUGH * telling.sum()
    calm = total <= xp.where(scarce, xp.maximum(cut, calmest), cut)[levels]

    # `Adaptive` measures the ordinary noise itself. Only what exceeds it is kept.
    variances *= xp.maximum(1 - _ORDINARY * quartile / xp.maximum(total, 1e-30), 0)
    variances[1] += _LEAK * variances[0]
    # The next frame's leaves reach a little further, and few frames may have missed the worst.
    variances = xp.stack([_around(xp, variances[k], 1, xp.maximum) for k in range(2)])
    variances *= 1 + 4 / (frames - 1)
    return Unrest(variances, spreads, calm[None, :, :, None])


def _levels(xp: Any, typical: Array, spreads: Array, telling: Array, step: int) -> Array:
    brightness: Array = sum(typical[:, :, band] / spreads[band] for band in range(len(spreads)))
    sample = xp.where(telling, brightness[::step, ::step], np.nan).reshape(1, -1)
    low, high = (xp.nan_to_num(quantile(xp, sample, share)) for share in (0.005, 0.995))
    levels = (brightness - low) * (_LEVELS / xp.maximum(high - low, 1e-6))
    return xp.clip(levels, 0, _LEVELS - 1).astype(np.int8)


def _around(xp: Any, plane: Array, radius: int, combine: Any) -> Array:
    """The sum or the maximum over a square around each pixel."""
    for _ in range(2):
        result = plane.copy(order="K")
        for k in range(1, radius + 1):
            combine(result[k:], plane[:-k], out=result[k:])
            combine(result[:-k], plane[k:], out=result[:-k])
        plane = result.T
    return plane
