"""The scatter and distances of rows of many columns, as matrix products in tiles.

BLAS and LAPACK would be a little faster, but their last bits change with their threads.
"""

import math

import numpy as np

from ..backend import Array, Device, Strided, language as kl
from ..regression.observations import LARGEST

_SEGMENT = 512  # rows that a team sums; fixed, so that the order of a sum is too
_TILE = 4  # rows of a product whose sums stay in registers


def wide_grams(device: Device, values: Array, weights: Array, frames: Array) -> Array:
    """The weighted sums of products of the standardised columns and then a column of ones.

    Only the upper triangle is complete. Rows with a missing value must have no weight.
    """
    xp, (items, length, columns) = device.xp, values.shape
    pitch = (columns // kl.LANES + 1) * kl.LANES
    span = _SEGMENT * max(1, device.workspace // (8 * pitch * (pitch + _SEGMENT)))
    totals = xp.zeros((items, pitch, pitch))
    for start in range(0, length, span):
        own = weights[:, start : start + span].astype(np.float64, order="C")
        rows, segments = own.shape[1], -(-own.shape[1] // _SEGMENT)
        tasks, depth = items * segments, min(rows, _SEGMENT)
        parts = device.scratch(tasks * pitch * pitch, np.float64)
        device.run(
            sum_segment, tasks, *_layout(values[:, start:]), rows, columns, own, frames, segments,
            device.scratch(tasks * depth * pitch, np.float64), parts,
            cost=depth * pitch * (1 + pitch / 100),
        )  # fmt: skip
        device.run(
            add_parts, totals.size // kl.LANES, parts, segments, pitch * pitch // kl.LANES, totals,
            cost=10 * segments,
        )  # fmt: skip
    return totals[:, : columns + 1, : columns + 1]


def _layout(values: Array) -> tuple[Array, int, int, int]:
    """With no `Fixed` size, so that one compiled kernel serves every width."""
    table = Strided.of(values[:, None])
    return table.first, table.item_step, int(table.column_step), table.band_step


def solve_wide(device: Device, grams: Array, floors: Array) -> tuple[Array, Array, Array, Array]:
    """The fields of a `Scatter`."""
    xp, (items, columns) = device.xp, floors.shape
    moments = grams[:, :-1] / xp.maximum(grams[:, -1:, -1:], 1.0)
    mean, places = moments[:, :, -1].copy(), xp.arange(columns)
    upper = moments[:, :, :-1] - mean[:, :, None] * mean[:, None, :]
    upper = xp.ascontiguousarray(xp.where(places[:, None] <= places, upper, 0.0))
    diagonal = upper.reshape(items, -1)[:, :: columns + 1]
    diagonal[...] = xp.maximum(diagonal, 0.0) + floors
    covariance = upper.transpose(0, 2, 1).copy()
    whitening, levels = xp.empty(upper.shape), xp.empty(items)
    device.run(
        eliminate, items, upper, columns, whitening, levels, cost=columns**2 * (10 + columns / 10)
    )
    return mean, covariance, whitening, levels


def wide_distances(
    device: Device, values: Array, frames: Array, mean: Array, whitening: Array, result: Array
) -> None:
    """Into `result` (items, rows). All but `values` are contiguous."""
    items, length, columns = values.shape
    room = kl.Fixed(max(64, 1 << (columns - 1).bit_length()))
    device.run(
        measure_chunk, items * -(-length // kl.LANES), *_layout(values), length, columns, room,
        frames, mean, whitening, result, cost=columns * (25 + columns / 2),
    )  # fmt: skip


@kl.kernel(kl.Scope.BLOCK)
def sum_segment(
    task: int, values: kl.Pointer, item_step: int, row_step: int, column_step: int, length: int,
    columns: int, weights: kl.Pointer, frames: kl.Pointer, segments: int, scratch: kl.Pointer,
    parts: kl.Pointer,
) -> None:  # fmt: skip
    item, first = task // segments, task % segments * _SEGMENT
    rows, depth = min(length - first, _SEGMENT), min(length, _SEGMENT)
    panels, weight = columns // kl.LANES + 1, weights + (item * length + first)
    source, frame = values + (item * item_step + first * row_step), frames + 2 * item * columns
    # The rows that have weight are packed together, in panels of 32 columns.
    cells = scratch + task * panels * depth * kl.LANES
    packed, count = kl.as_lanes(cells), 0
    for row in range(rows):
        count += 1 if weight[row] > 0 else 0
    for panel in kl.spread(panels):
        start, place = panel * kl.LANES, panel * depth
        centre, scale = kl.load(frame, 2, start, columns), kl.load(frame + 1, 2, start, columns)
        for row in range(rows):
            if weight[row] > 0:
                given = kl.load(source + row * row_step, column_step, start, columns)
                value = (kl.cast(given, np.float64) - centre) * scale
                value = kl.where(kl.lane_index() < columns - start, value, 1)
                packed[place] = value * math.sqrt(weight[row])
                place += 1
    kl.block_sync()
    gram, tiles = kl.as_lanes(parts) + task * panels * panels * kl.LANES, kl.LANES // _TILE
    for tile in kl.spread(panels * panels * tiles):
        across, top = tile // (panels * tiles), tile % (panels * tiles) * _TILE
        left = cells + (top // kl.LANES * depth * kl.LANES + top % kl.LANES)
        zero = kl.lanes(0, np.float64)
        a, b, c, d = zero, zero, zero, zero
        for k in range(count if top // kl.LANES <= across and top <= columns else 0):
            right, factors = packed[across * depth + k], left + k * kl.LANES
            a += factors[0] * right
            b += factors[1] * right
            c += factors[2] * right
            d += factors[3] * right
        target = gram + (top * panels + across)
        target[0], target[panels], target[2 * panels], target[3 * panels] = a, b, c, d


@kl.kernel(kl.Scope.WARP)
def add_parts(index: int, parts: kl.Pointer, segments: int, each: int, totals: kl.Pointer) -> None:
    first = kl.as_lanes(parts) + (index // each * segments * each + index % each)
    total = kl.as_lanes(totals) + index
    for segment in range(segments):
        total[0] += first[segment * each]


@kl.element
def _own_columns(matrix: kl.Pointer, size: int, row: int, spare_row: int, start: int) -> kl.Lanes:
    """Lanes past the end read the spare row, and so nothing that another lane may write."""
    if start + kl.LANES <= size:
        return kl.load(matrix + (row * size + start), 1, 0, kl.LANES)
    columns = kl.lane_index() + start
    return kl.gather(matrix, kl.where(columns < size, columns + row * size, spare_row * size))


@kl.kernel(kl.Scope.BLOCK)
def eliminate(
    item: int, matrices: kl.Pointer, size: int, whitenings: kl.Pointer, levels: kl.Pointer
) -> None:
    """`solve.whiten` for a team, from the upper triangle. The inverse grows in the lower one."""
    matrix, chunks = matrices + item * size * size, (size + kl.LANES - 1) // kl.LANES
    level = 0.0
    for k in range(size):
        pivot, scale = matrix + k * size, 0.0
        if pivot[k] > 0:
            scale = 1 / math.sqrt(pivot[k])
            level += math.log(pivot[k])
        for chunk in kl.spread(chunks):
            start = chunk * kl.LANES
            done = kl.where(kl.lane_index() < k - start, kl.load(pivot, 1, start, size), 0)
            done = kl.where(kl.lane_index() == k - start, 1, done) * scale
            kl.store(whitenings + (item * size + k) * size, start, size, done)
        for below in kl.spread(size - k - 1):
            i = k + 1 + below
            line, factor = matrix + i * size, pivot[i] * scale * scale
            for chunk in range(chunks):
                start = chunk * kl.LANES
                if start <= k or start + kl.LANES > i:
                    rest = _own_columns(matrix, size, i, k, start) - factor * kl.load(
                        pivot, 1, start, size
                    )
                    kl.store(
                        line, start, size, kl.where(kl.lane_index() == k - start, -factor, rest)
                    )
        kl.block_sync()
    if kl.leader():
        levels[item] = level


@kl.kernel(kl.Scope.WARP)
def measure_chunk(
    index: int, values: kl.Pointer, item_step: int, row_step: int, column_step: int, length: int,
    columns: int, room: kl.Fixed, frames: kl.Pointer, means: kl.Pointer, whitenings: kl.Pointer,
    result: kl.Pointer,
) -> None:  # fmt: skip
    chunks, last = (length + kl.LANES - 1) // kl.LANES, columns - 1
    item, start = index // chunks, index % chunks * kl.LANES
    centred, present = kl.local(room, np.float64), kl.lane_index() >= 0
    for k in range(columns):
        given = kl.load(values + (item * item_step + k * column_step), row_step, start, length)
        present &= abs(kl.cast(given, np.float32)) < LARGEST
        own = item * columns + k
        value = (kl.cast(given, np.float64) - frames[2 * own]) * frames[2 * own + 1]
        centred[k] = value - means[own]
    zero, whitening = kl.lanes(0, np.float64), whitenings + item * columns * columns
    total = zero
    for tile in range((columns + _TILE - 1) // _TILE):
        low = last - tile * _TILE  # Tiles run upwards, so the one that overhangs is the shortest.
        first, second = whitening + low * columns, whitening + max(low - 1, 0) * columns
        third, fourth = whitening + max(low - 2, 0) * columns, whitening + max(low - 3, 0) * columns
        a, b, c, d = zero, zero, zero, zero
        for k in range(low + 1):
            right = centred[k]
            a += first[k] * right
            b += second[k] * right
            c += third[k] * right
            d += fourth[k] * right
        total += a * a
        if low > 0:
            total += b * b
        if low > 1:
            total += c * c
        if low > 2:
            total += d * d
    kl.store(result + item * length, start, length, kl.where(present, total, math.nan))
