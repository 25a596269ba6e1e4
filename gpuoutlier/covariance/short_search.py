"""FastMCD on short, narrow tables, with a start in each lane.

Each lane keeps the best of its own starts, and takes that one to convergence.
"""

import numpy as np

from ..backend import Array, Device, language as kl
from ..backend.hashing import random_bits
from .concentration import Estimate, estimate_in, estimate_size, fit_size
from .samples import MOST_STEPS, SHORT, SHORT_REGRESSION, Samples, start_count, start_key
from .subsets import Subsets, concentrate, keep_where, refit

_ROUNDS = 8  # of 32 starts, in one part of a table's search


def best_short_fits(device: Device, samples: Samples, seed: int) -> Array:
    """For each item, the best fit found."""
    xp, (items, length, columns) = device.xp, samples.rows.shape
    parts = -(-start_count(length, columns, samples.given) // (_ROUNDS * kl.LANES))
    fits = xp.empty((items, parts, fit_size(columns)))
    most = SHORT_REGRESSION if samples.given else kl.LANES if length <= kl.LANES else SHORT
    sizes = columns, samples.given, estimate_size(columns), most
    device.run(
        search_short, items * parts, samples, *map(kl.Fixed, sizes), parts, seed, fits,
        cost=80.0 * length * (columns + 3) ** 2, warps=2,
    )  # fmt: skip
    return fits[:, 0] if parts == 1 else fits[xp.arange(items), fits[:, :, 0].argmax(axis=1)]


@kl.routine
def _draw(subsets: Subsets, key: int) -> None:
    """Key 0 for just enough rows to fit, by selection sampling."""
    wanted = kl.lanes(subsets.columns + 1 - min(subsets.given, 1), np.int32)
    for row in range(subsets.length):
        luck = kl.cast(random_bits(row, key) >> 12, np.int32)
        passed = kl.cast(luck * (subsets.length - row) >> 20 >= wanted, np.int32)
        subsets.keys[row] = passed
        wanted += passed - 1


@kl.element
def _try_starts(
    subsets: Subsets, keep: int, first: int, seed: int, trial: Estimate, best: Estimate
) -> None:
    sharpest = kl.lanes(-1, np.float64)
    for start in range(first, first + _ROUNDS):
        _draw(subsets, start_key(start, seed))
        sharpness = refit(subsets, kl.lanes(0, np.int32), trial)
        for _ in range(2):
            sharpness = concentrate(subsets, keep, trial)
        keep_where((sharpness > sharpest) | (start == first), trial, subsets.columns, best)
        sharpest = max(sharpest, sharpness)


@kl.kernel(kl.Scope.WARP)
def search_short(
    task: int, samples: Samples, columns: kl.Fixed, given: kl.Fixed, room: kl.Fixed,
    most_rows: kl.Fixed, parts: int, seed: int, fits: kl.Pointer,
) -> None:  # fmt: skip
    """A fit has its sharpness in the place of the log-determinant."""
    item, keys = task // parts, kl.local(most_rows, np.int32)
    count, floors = samples.counts[item], samples.floors + item * columns
    subsets = Subsets(samples.rows + item * samples.length * columns, count, columns, keys, given)
    keep = int(count * samples.shares[item] + 1e-6)
    trial, fit = kl.local(room, np.float64), kl.local(room, np.float64)
    best = estimate_in(fit, columns, floors)
    _try_starts(
        subsets, keep, task % parts * _ROUNDS, seed, estimate_in(trial, columns, floors), best
    )
    last = kl.lanes(0, np.float64)
    for _ in range(MOST_STEPS):
        fit[0] = max(0, concentrate(subsets, keep, best))
        if kl.ballot(fit[0] > last) == 0:
            break
        last = max(last, fit[0])
    winner = kl.lane_max(kl.where(fit[0] == kl.lane_max(fit[0]), kl.lane_index(), 0))
    for k in range(fit_size(columns)):
        kl.append(fits + task * fit_size(columns), k, fit[k], kl.lane_index() == winner)
