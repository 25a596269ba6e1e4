"""Each cell's own noise, from how the frames of the empty scene differ from the typical one."""

from typing import Any

import numpy as np

from ...backend import Array, Device, to_host
from ..adaptive import method as adaptive, tuning
from ..bands import describe
from ..methods import Adaptive
from ..scene import NoisyScene, PixelVariance, Whole
from .exposure import quantile

_FEWEST_TO_DROP = 5  # With fewer frames, a screen that lit up once would pass for a passer-by.
_ODD = 12.0  # times the next largest energy
_SAMPLE = 1 << 14
_REHEARSALS = 12  # frames, at most


def learn_unrest(device: Device, typical: Array, frames: Array, valid: Array) -> PixelVariance:
    """The frames are judged just as a new image will be, so the two are in the same units."""
    scenes = [Whole(typical, frames[k : k + 1], valid[k : k + 1]) for k in range(len(frames))]
    factors = _factors(device, scenes)
    pixel_variance, highest = PixelVariance(factors, *factors.shape), []
    # Waves and leaves stray further than their variance tells, which shows in the frames' own odds.
    for scene in scenes[:: (len(scenes) - 1) // _REHEARSALS + 1]:
        fitted = _fit(device, NoisyScene(scene, pixel_variance))
        highest.append(to_host(fitted.cell_odds(scene.piece.observations(device)).max(axis=(1, 2))))
    caution = np.clip(np.median(highest) + tuning.CAUTION_MARGIN, 0, tuning.MOST_CAUTION)
    return pixel_variance._replace(caution=float(caution))


def _fit(device: Device, scene: Whole) -> adaptive.AdaptiveFit:
    return adaptive.fit(device, scene, Adaptive(), describe(device, scene))


def _factors(device: Device, scenes: list[Whole]) -> Array:
    xp, count = device.xp, len(scenes)
    dropped = 1 + count // 16 if count >= _FEWEST_TO_DROP else 0
    sums, seen, largest = 0, 0, list[Array]()
    for scene in scenes:
        fitted = _fit(device, scene)
        energies = fitted.cell_energies(scene.piece.observations(device))[0].astype(np.float64)
        sums, seen = sums + energies, seen + (energies > 0)
        for place, other in enumerate(largest):
            largest[place], energies = xp.maximum(other, energies), xp.minimum(other, energies)
        largest += [energies][: dropped + 1 - len(largest)]
    # A frame in which something passed by counts only as much as the next worst.
    for worst in largest[:-1]:
        sums = sums - xp.where(worst > _ODD * largest[-1], worst - largest[-1], 0)
    variances = _around(sums, xp.add) / xp.maximum(_around(seen, xp.add), 1)
    some = variances.ravel()[:: variances.size // _SAMPLE + 1]
    ordinary = xp.nan_to_num(quantile(xp, xp.where(some > 0, some, np.nan)[None], 0.25))
    excess = xp.maximum(variances / xp.maximum(ordinary, 0.25) - tuning.CALM, 0)
    factors = 1 + xp.minimum(excess, 1e12) * (1 + tuning.UNREST_MARGIN / (count - 1))
    return xp.ascontiguousarray(factors, np.float32)


def _around(plane: Array, combine: Any) -> Array:
    """Over 3 x 3 cells."""
    for _ in range(2):
        result = plane.copy(order="K")
        combine(result[1:], plane[:-1], out=result[1:])
        combine(result[:-1], plane[1:], out=result[:-1])
        plane = result.T
    return plane
