"""Brings several frames of one scene to their middle exposure, band by band.

`Adaptive`'s own curve would not do: in a nearly flat scene it predicts a constant, which would
erase the very movement that is to be measured. This one stays the identity unless shown otherwise.
"""

from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import LARGEST

TERMS = 10
CENTRE, SPREAD, LOWEST, HIGHEST, LEVELS = range(5)
_SAMPLE = 4096
_CURVED = 3.0  # deviations from the centre, beyond which the curve goes on straight
_ROUNDS, _STEPS = 2, 4


class Exposures(NamedTuple):
    levels: kl.Pointer  # (bands, LEVELS), over all the frames
    weights: kl.Pointer  # (bands, frames, TERMS): what to add to a value, in units of the spread


@kl.element
def adjustment(weights: kl.Pointer, value: kl.Lanes, across: kl.Lanes, down: kl.Lanes) -> kl.Lanes:
    """For a standardised value, at a position from -1 to 1. The terms are those of `_terms`."""
    near = min(max(value, -_CURVED), _CURVED)
    gain = weights[1] + weights[3] * across + weights[4] * down
    offset = weights[0] + across * (weights[5] + weights[7] * across + weights[8] * down)
    offset += down * (weights[6] + weights[9] * down)
    return offset + gain * value + weights[2] * near * near


def _terms(xp: Any, value: Array, across: Array, down: Array) -> Array:
    near, one = xp.clip(value, -_CURVED, _CURVED), xp.ones_like(value)
    places = [across, down, across * across, across * down, down * down]
    terms = [one, value, near * near, value * across, value * down, *(one * p for p in places)]
    return xp.stack(terms, axis=-1)


def fit_exposures(device: Device, frames: Array, valid: Array) -> Exposures:
    """`frames` is (frames, height, width, bands), and `valid` has one band."""
    xp, (count, height, width, bands) = device.xp, frames.shape
    rows, columns = _places(device, valid)
    across, down = columns * (2 / width) - 1, rows * (2 / height) - 1
    sample = frames[:, rows, columns].astype(np.float64)
    sample = xp.where(valid[:, rows, columns] & (abs(sample) < LARGEST), sample, np.nan)
    levels, weights = xp.empty((bands, LEVELS)), xp.empty((bands, count, TERMS))
    for band in range(bands):
        values = sample[:, :, band]
        everything = values.reshape(1, -1)
        low, under, centre, over, high = (
            xp.nan_to_num(quantile(xp, everything, share))[0] for share in (0, 0.02, 0.5, 0.98, 1)
        )
        spread = xp.maximum((over - under) / 4, (high - low) / 1000)
        spread = xp.where(spread > 0, spread, 1.0)
        levels[band] = xp.stack([centre, spread, low, high])
        unclipped = (values > low) & (values < high)
        weights[band] = _fit_band(xp, (values - centre) / spread, unclipped, across, down)
    precision = np.result_type(frames.dtype, np.float32)
    return Exposures(levels.astype(precision), weights.astype(precision))


def quantile(xp: Any, values: Array, share: float) -> Array:
    """Of each row, leaving out NaN; NaN if there is nothing else."""
    last = xp.maximum((values == values).sum(axis=1) - 1, 0)
    places = xp.rint(last * share).astype(np.int64)
    return xp.sort(values, axis=1)[xp.arange(len(values)), places]


def _places(device: Device, valid: Array) -> tuple[Array, Array]:
    """Valid pixels, spread by the golden ratio so that they fall in no pattern."""
    xp, width = device.xp, valid.shape[2]
    usable = xp.flatnonzero(valid.any(axis=0))
    usable = usable if len(usable) else xp.zeros(1, np.int64)
    shares = np.arange(_SAMPLE) * 0.6180339887498949 % 1
    places = usable[device.put((shares * len(usable)).astype(np.int64))]
    return places // width, places - places // width * width


def _fit_band(xp: Any, values: Array, unclipped: Array, across: Array, down: Array) -> Array:
    """Reweighted least squares of each frame against the median of all, as adjusted so far."""
    terms = _terms(xp, xp.nan_to_num(values), across, down)
    # The start matches quartiles, which a passing object moves but little.
    low, middle, high = (quantile(xp, values, share)[:, None] for share in (0.25, 0.5, 0.75))
    centre, reach = (quantile(xp, part.T, 0.5)[0] for part in (middle, high - low))
    adjusted = centre + (values - middle) * ((reach + 0.05) / (high - low + 0.05))
    for _ in range(_ROUNDS):
        typical = (quantile(xp, adjusted.T, 0.499) + quantile(xp, adjusted.T, 0.501)) / 2
        wanted = xp.where(unclipped, xp.nan_to_num(typical - values), 0)
        for _ in range(_STEPS):
            misfit = xp.where(unclipped, abs(typical - adjusted), np.nan)
            scale = 3 * xp.maximum(xp.nan_to_num(quantile(xp, misfit, 0.5)), 1e-3)[:, None]
            trust = xp.nan_to_num(1 / (1 + (misfit / scale) ** 2) ** 2)
            weighted = (terms * trust[:, :, None]).transpose(0, 2, 1)
            # Where values differ by little more than their noise, they say nothing of the gain.
            doubt = scale * scale * trust.sum(axis=1, keepdims=True)
            gains = (xp.arange(TERMS) > 0) & (xp.arange(TERMS) < 5)
            ridge = (doubt * gains + 1e-3)[:, :, None] * xp.eye(TERMS)
            weights = xp.linalg.solve(weighted @ terms + ridge, weighted @ wanted[:, :, None])
            adjusted = values + (terms @ weights)[:, :, 0]
    return weights[:, :, 0]
