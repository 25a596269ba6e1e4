"""Finds the h rows whose covariance has the least determinant."""

import numpy as np

from ..backend import CPU, Array, Device, work
from .rows import WIDE_FROM, Rows, response_only, settle
from .samples import SHORT, SHORT_REGRESSION, Samples, start_count
from .search import best_fits
from .selection import nearest
from .short_search import best_short_fits
from .subsets import MOST_COLUMNS
from .wide_search import best_wide_fit

SHUFFLED_FROM = 600  # rows, from which the search splits them into groups
_LEAST_SAMPLE = 2048
_MOST_STEPS_ON_ALL = 40
LEAST_VARIANCE = 1e-13  # of standardised columns


def _is_small(length: int, columns: int, given: int = 0) -> bool:
    return length <= (SHORT_REGRESSION if given else SHORT) and columns <= MOST_COLUMNS


def work_of(items: int, length: int, columns: int) -> work.Job:
    each = items * (columns + 3) ** 2
    if columns >= WIDE_FROM:  # Its search makes about five times the passes, in tiles.
        sampled = min(length, max(_LEAST_SAMPLE, 50 * columns))
        return {work.TABLE_ROWS: each * (length / 4 + 2 * sampled), work.WIDE_TABLES: columns**3}
    search = work.SHORT_TABLES if _is_small(length, columns) else work.TABLES
    starts = start_count(length, columns) / 250 if columns > 1 else 0
    return {work.TABLE_ROWS: each * length, search: each * min(length, 300) * starts}


def usable_rows(device: Device, values: Array) -> Array:
    xp, (items, _, columns) = device.xp, values.shape
    zeros = xp.zeros((items, columns, max(columns, 2)))
    return Rows(device, values, zeros, zeros).distances(zeros, zeros) == 0


def find_support(
    device: Device,
    values: Array,
    valid: Array,
    n: np.ndarray,
    h: np.ndarray,
    seed: int,
    given: int = 0,
) -> tuple[Rows, Array]:
    """`n` counts each item's valid rows, of which `h` are wanted.

    If all the columns but the last are `given`, only its residuals count: least trimmed squares.
    """
    xp, columns = device.xp, values.shape[2]
    sample, counts = _sample(device, values, valid, n, seed)
    rows = _standardised(device, values, sample, counts)
    if (h == n).all():
        return rows, valid
    if columns == 1:
        column = xp.where(valid, device.put(values[:, :, 0]), np.inf)
        away = abs(column - _best_window_mean(device, column, n, h))
        return rows, nearest(device, away * rows.frames[:, :, 1], h)

    sample -= rows.frames[:, None, :, 0]
    sample *= rows.frames[:, None, :, 1]
    samples = Samples(
        sample, sample.shape[1], device.put(counts), device.put(h / n), rows.floors, given
    )
    if columns >= WIDE_FROM and not given:
        best = best_wide_fit(device, samples, counts, counts * h // n)
        mean, whitening = best.mean, best.whitening
    else:
        search = best_short_fits if _is_small(samples.length, columns, given) else best_fits
        fits = search(device, samples, seed)
        mean, whitening = fits[:, 1 : 1 + columns], fits[:, 1 + columns :]
    if given:
        whitening = response_only(xp, whitening.reshape(-1, columns, columns))
    support = nearest(device, rows.distances(mean, whitening), h)
    return rows, settle(rows, support, h, n > counts, _MOST_STEPS_ON_ALL, given)[0]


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
    home = CPU if isinstance(values, np.ndarray) else device
    sample = values[home.xp.arange(items)[:, None], home.put(positions)]
    return device.put(sample).astype(np.float64, order="C"), np.minimum(n, most)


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
    # With this floor, a direction is flat if it is only two or three last digits thick.
    rounding = 0.15 * np.finfo(values.dtype if values.dtype.kind == "f" else float).eps
    floors = xp.maximum((float(rounding) * (1 + abs(centre) / scale)) ** 2, LEAST_VARIANCE)
    return Rows(device, values, xp.stack([centre[:, 0], 1 / scale[:, 0]], axis=2), floors[:, 0])


def _best_window_mean(device: Device, values: Array, n: np.ndarray, h: np.ndarray) -> Array:
    """The exact answer for one column is the h consecutive values of least variance."""
    xp, size, ordered = device.xp, device.put(h)[:, None], device.xp.sort(values, axis=1)
    # Every window holds the median. Sums that run outward from it cannot be swamped by outliers.
    middle, windows = n // 2, n - h + 1
    down, up = (
        _runs(device, ordered, middle, -1, middle + 1),
        _runs(device, ordered, middle, 1, n - middle),
    )
    median = up[:, :1].astype(np.float64)
    down, up = down - median, up - median
    sums, squares = (
        _runs(device, lower.cumsum(axis=1), middle, -1, windows)
        + _runs(device, upper.cumsum(axis=1), h - 1 - middle, 1, windows)
        for lower, upper in ((down, up), (down * down, up * up))
    )
    squares -= sums * sums / size
    # Windows that differ only by rounding are tied, and the first wins in any units.
    best = (squares <= abs(squares.min(axis=1, keepdims=True)) * (1 + 1e-10)).argmax(axis=1)
    return median + xp.take_along_axis(sums, best[:, None], 1) / size


def _runs(device: Device, rows: Array, starts: np.ndarray, step: int, lengths: np.ndarray) -> Array:
    """Consecutive values of each row. A run shorter than the longest repeats its last."""
    longest = int(lengths.max())
    if (starts == starts[0]).all() and (lengths == longest).all():
        return rows[:, int(starts[0]) :: step][:, :longest]
    offsets = device.xp.minimum(device.xp.arange(longest), device.put(lengths - 1)[:, None])
    return device.xp.take_along_axis(rows, device.put(starts)[:, None] + step * offsets, 1)
