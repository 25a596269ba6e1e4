"""Reduces a tile, on its device, to the runs of its mask and their sums.

Runs are int32 of shape (count, 3): a row, the first column, and the column after the last.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl, to_host


class Planes(NamedTuple):
    """(bands, rows, columns) in any layout. Nothing is `Fixed`, so all tiles share one kernel."""

    first: kl.Pointer
    band_step: int
    row_step: int
    column_step: int

    @classmethod
    def of(cls, array: Array) -> "Planes":
        return cls(array[0, 0, :1], *(stride // array.itemsize for stride in array.strides))


def find_runs(device: Device, mask: Array) -> Array:
    """In reading order, on the device. Counting them waits for it."""
    xp, (height, width) = device.xp, mask.shape
    flips = xp.empty((height, width + 1), bool)
    flips[:, 0], flips[:, width] = mask[:, 0], mask[:, -1]
    xp.not_equal(mask[:, 1:], mask[:, :-1], out=flips[:, 1:width])
    places = xp.flatnonzero(flips).reshape(-1, 2)
    rows = places[:, :1] // (width + 1)
    return xp.concatenate([rows, places - rows * (width + 1)], axis=1).astype(np.int32, order="C")


def run_sums(
    device: Device, runs: Array, score: Array, reference: Array, compensated: Array
) -> np.ndarray:
    """For each run, on the host: the sum of its scores, then of each band's residuals."""
    count, bands = len(runs), len(reference)
    sums = device.xp.empty((count, 1 + bands), np.float64)
    planes = map(Planes.of, (score[None], reference, compensated))
    cost = (1 + bands) * (5 + min(score.size / count, score.shape[1]) / 4)
    device.run(sum_runs, count, runs, *planes, bands, sums, cost=cost)
    return to_host(sums)


@kl.kernel(kl.Scope.THREAD)
def sum_runs(
    index: int, runs: kl.Pointer, score: Planes, reference: Planes, compensated: Planes, bands: int,
    sums: kl.Pointer,
) -> None:  # fmt: skip
    row, start, stop = runs[3 * index], runs[3 * index + 1], runs[3 * index + 2]
    total = 0.0
    for column in range(start, stop):
        total += float(score.first[row * score.row_step + column * score.column_step])
    sums[index * (1 + bands)] = total
    for band in range(bands):
        before = reference.first + (band * reference.band_step + row * reference.row_step)
        after = compensated.first + (band * compensated.band_step + row * compensated.row_step)
        total = 0.0
        for column in range(start, stop):
            seen = float(after[column * compensated.column_step])
            total += seen - float(before[column * reference.column_step])
        sums[index * (1 + bands) + 1 + band] = total
