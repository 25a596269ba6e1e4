"""Finds the h rows whose covariance has the least determinant."""

import numpy as np

from ..backend import Array, Device, to_host
from .rows import Rows, nearest
from .search import Samples, best_fits

SHUFFLED_FROM = 600  # rows, from which the search splits them into groups
_LEAST_SAMPLE = 2048
_MOST_STEPS_ON_ALL = 40
_STEADY = 1e-5  # far below the sampling error of a log-determinant of millions of rows
LEAST_VARIANCE = 1e-13  # of standardised columns


def usable_rows(device: Device, values: Array) -> Array:
    xp, (items, _, columns) = device.xp, values.shape
    zeros = xp.zeros((items, columns, max(columns, 2)))
    return Rows(device, values, zeros, zeros).distances(zeros, zeros) == 0


def find_support(
    device: Device, values: Array, valid: Array, n: np.ndarray, h: np.ndarray, seed: int
) -> tuple[Rows, Array]:
    """`n` counts each item's valid rows, of which `h` are wanted."""
    xp, columns = device.xp, values.shape[2]
    sample, counts = _sample(device, values, valid, n, seed)
    rows = _standardised(device, values, sample, counts)
    if (h == n).all():
        return rows, valid
    if columns == 1:
        return rows, _best_window(device, xp.where(valid, values[:, :, 0], np.inf), n, h)

    sample -= rows.frames[:, None, :, 0]
    sample *= rows.frames[:, None, :, 1]
    samples = Samples(sample, sample.shape[1], device.put(counts), device.put(h / n), rows.floors)
    fits = best_fits(device, samples, seed)
    support = nearest(device, rows.distances(fits[:, 1 : 1 + columns], fits[:, 1 + columns :]), h)

    running, last = n > counts, np.inf
    for _ in range(_MOST_STEPS_ON_ALL if running.any() else 0):
        scatter = rows.scatter(support)
        level = to_host(scatter.log_determinant)
        running, last = running & (level < last - _STEADY), level
        if not running.any():
            break
        closer = nearest(device, rows.distances(scatter.mean, scatter.whitening), h)
        support = (
            closer if running.all() else xp.where(device.put(running)[:, None], closer, support)
        )
    return rows, support


def _sample(
    device: Device, values: Array, valid: Array, n: np.ndarray, seed: int
) -> tuple[Array, np.ndarray]:
    """Valid rows as float64, then padding, and how many each item has."""
    xp, (items, length, columns) = device.xp, values.shape
    most = min(length, max(_LEAST_SAMPLE, 50 * columns))
    ranks = np.tile(np.arange(most), (items, 1))
    for count in np.unique(n[n >= SHUFFLED_FROM]):
        size = min(count, most)
        ranks[n == count, :size] = np.random.default_rng(seed).choice(count, size, replace=False)
    positions = device.put(ranks)
    if (n < length).any():
        positions = xp.take_along_axis(xp.argsort(~valid, axis=1, kind="stable"), positions, 1)
    sample = values[xp.arange(items)[:, None], positions].astype(np.float64, order="C")
    return sample, np.minimum(n, most)


def _standardised(device: Device, values: Array, sample: Array, counts: np.ndarray) -> Rows:
    """By the median and its absolute deviation, so that tolerances are free of units."""
    xp, count = device.xp, device.put(counts)[:, None, None]
    present = xp.arange(sample.shape[1])[:, None] < count

    def ranked(entries: Array, *ranks: Array) -> list[Array]:
        ordered = xp.sort(xp.where(present, entries, np.inf), axis=1)
        return [xp.take_along_axis(ordered, rank, 1) for rank in ranks]

    (centre,) = ranked(sample, count // 2)
    scale, widest = ranked(abs(sample - centre), count // 2, count - 1)
    for fallback in (widest, abs(centre), 1.0):  # for ties, and for a constant column
        scale = xp.where(scale > 1e-300, scale, fallback)
    rounding = np.finfo(values.dtype if values.dtype.kind == "f" else float).eps
    floors = xp.maximum((float(rounding) * (1 + abs(centre) / scale)) ** 2, LEAST_VARIANCE)
    return Rows(device, values, xp.stack([centre[:, 0], 1 / scale[:, 0]], axis=2), floors[:, 0])


def _best_window(device: Device, values: Array, n: np.ndarray, h: np.ndarray) -> Array:
    """The exact answer for one column: the h consecutive values of least variance."""
    xp, order = device.xp, device.xp.argsort(values, axis=1, kind="stable")
    count, size = device.put(n)[:, None], device.put(h)[:, None]
    position, ordered = xp.arange(values.shape[1]), xp.take_along_axis(values, order, 1)
    # Every window holds the median. Sums that run outward from it cannot be swamped by outliers.
    middle = xp.take_along_axis(ordered, count // 2, 1).astype(np.float64)
    centred = xp.where(position < count, ordered - middle, 0)
    below, last = position < count // 2, xp.minimum(position + size, count) - 1

    def window_sums(terms: Array) -> Array:
        downward = xp.where(below, terms, 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return downward + xp.take_along_axis(xp.where(below, 0, terms).cumsum(axis=1), last, 1)

    squares = window_sums(centred * centred) - window_sums(centred) ** 2 / size
    squares = xp.where(position + size <= count, squares, np.inf)
    # Windows that differ only by rounding are tied, and the first wins in any units.
    first = (squares <= squares.min(axis=1, keepdims=True) * (1 + 1e-10)).argmax(axis=1)[:, None]
    support = xp.empty(values.shape, bool)
    support[xp.arange(len(values))[:, None], order] = (position >= first) & (
        position < first + size
    )
    return support
