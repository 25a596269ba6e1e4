"""Points that a cloud holds more than once. They would pass for a dense, exact surface."""

import numpy as np

from ..backend import Array, Device, language as kl


def fingerprints(device: Device, points: Array) -> Array:
    """62 well-mixed bits for each of (n, 3) contiguous float64 points."""
    result = device.xp.empty(len(points), np.int64)
    device.run(mix_coordinates, len(points), points.view(np.int32), result, cost=10)
    return result


def without_repeats(device: Device, points: Array) -> tuple[Array, Array | None]:
    """The first of each, in order; and which of those each point is, unless all are distinct."""
    xp, keys = device.xp, fingerprints(device, points)
    ranked = xp.sort(keys)
    if not bool((is_repeat := ranked[1:] == ranked[:-1]).any()):
        return points, None
    order, starts = xp.argsort(keys), xp.concatenate([xp.ones(1, bool), ~is_repeat])
    first = xp.empty(len(points), np.int64)
    first[order] = order[starts][starts.cumsum() - 1]
    is_first = first == xp.arange(len(points))
    return points[is_first], (is_first.cumsum() - 1)[first]


@kl.kernel(kl.Scope.THREAD)
def mix_coordinates(point: int, words: kl.Pointer, keys: kl.Pointer) -> None:
    """Two hashes of 31 bits, whose products cannot overflow."""
    low, high = 1, 2
    for k in range(6):
        word = words[6 * point + k] & 0xFFFFFFFF
        first, second = (low ^ word) * 0x5BD1E995, (high + (word >> 1) + low) * 0x2C1B3C6D
        low, high = (first ^ first >> 29) & 0x7FFFFFFF, (second ^ second >> 31) & 0x7FFFFFFF
    keys[point] = high << 31 | low
