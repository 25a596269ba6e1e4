"""A k-d tree with at most 32 points in a leaf.

It is complete, so node k has the children 2k and 2k + 1, and a walk needs no stack.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl

_LONGEST_FOR_A_WARP = 1 << 14  # points of a node, while there are too few nodes to fill a GPU


class Tree(NamedTuple):
    dimension: kl.Fixed
    leaves: int
    size: int  # of a leaf
    places: kl.Pointer  # int32 (leaves, size): each point's index, or -1 for padding
    coordinates: kl.Pointer  # (dimension, leaves, size)
    boxes: kl.Pointer  # (nodes, 2, dimension)


class Slots(NamedTuple):
    dimension: kl.Fixed
    pitch: int
    coordinates: kl.Pointer
    places: kl.Pointer


def build_tree(device: Device, points: Array) -> Tree:
    """`points` are finite, of shape (n, dimension)."""
    xp, (length, axes) = device.xp, points.shape
    leaves = 1 << ((length - 1) // kl.LANES).bit_length()
    size, dimension = -(-length // leaves), kl.Fixed(axes)
    total = leaves * size
    slots, spare = (
        Slots(dimension, total, device.scratch(axes * total, float), xp.empty(total, np.int32))
        for _ in range(2)
    )
    rows = xp.ascontiguousarray(points, np.float64)
    device.run(fill_slots, total, rows, length, size, slots, cost=3 * axes)
    for level in range(leaves.bit_length() - 1):
        nodes, each = 1 << level, total >> level
        if nodes < device.few_tasks and each > _LONGEST_FOR_A_WARP:
            _halve_by_sorting(device, slots, nodes, spare)
        else:
            device.run(halve_nodes, nodes, slots, each, spare, cost=100 + 5.0 * each)
        slots, spare = spare, slots
    boxes = xp.zeros((2 * leaves, 2, axes))
    device.run(bound_leaves, leaves, slots, size, boxes[leaves:], cost=20 * axes)
    for level in reversed(range(leaves.bit_length() - 1)):
        parents, children = boxes[1 << level : 2 << level], boxes[2 << level : 4 << level]
        parents[:, 0] = xp.minimum(children[::2, 0], children[1::2, 0])
        parents[:, 1] = xp.maximum(children[::2, 1], children[1::2, 1])
    return Tree(dimension, leaves, size, slots.places, slots.coordinates, boxes)


def _halve_by_sorting(device: Device, slots: Slots, nodes: int, halved: Slots) -> None:
    xp, blocks = device.xp, slots.coordinates.reshape(slots.dimension, nodes, -1)
    each = blocks.shape[2]
    widest = blocks[:, :, :: max(1, each // 64)].var(axis=2).argmax(axis=0)
    order = xp.argsort(blocks[widest, xp.arange(nodes)], axis=1)
    moves = (order + xp.arange(nodes)[:, None] * each).ravel()
    halved.coordinates[:] = blocks.reshape(slots.dimension, -1)[:, moves].ravel()
    halved.places[:] = slots.places[moves]


@kl.kernel(kl.Scope.THREAD)
def fill_slots(slot: int, points: kl.Pointer, length: int, size: int, slots: Slots) -> None:
    """Repeats of points from all over fill the leaves up."""
    point = slot if slot < length else (slot - length) * (size - 1)
    slots.places[slot] = slot if slot < length else -1
    for axis in range(slots.dimension):
        slots.coordinates[axis * slots.pitch + slot] = points[point * slots.dimension + axis]


@kl.element
def _widest_axis(slots: Slots, start: int, length: int) -> int:
    """By the mean deviation of a few of the points, which strays hardly move."""
    widest, most = 0, -1.0
    some = start + (kl.cast(kl.lane_index(), np.int64) * length >> 5)
    for axis in range(slots.dimension):
        values = kl.gather(slots.coordinates + axis * slots.pitch, some)
        deviation = kl.lane_sum(abs(values - kl.lane_sum(values) * (1 / kl.LANES)))
        if deviation > most:
            widest, most = axis, deviation
    return widest


class Cut(NamedTuple):
    value: float
    ties: int  # how many of the values that equal it belong with the lesser


@kl.element
def _median(values: kl.Pointer, length: int) -> Cut:
    """Each pass narrows a bracket of values, to where the ranks at its ends put the middle."""
    least, most = kl.lanes(values[0], np.float64), kl.lanes(values[0], np.float64)
    for start in range(0, length, kl.LANES):
        chunk = kl.load(values, 1, start, length)
        least, most = min(least, chunk), max(most, chunk)
    low, high, half = -kl.lane_max(-least), kl.lane_max(most), length // 2
    before, through, passes = 0, length, 0  # values under the bracket, and up to its end
    while low < high and through > half:
        share = 0.5 if passes % 3 == 2 else (half - before) / (through - before)
        pivot, count = low + share * (high - low), kl.lanes(0, np.int32)
        pivot = pivot if pivot < high else low
        under, over = kl.lanes(low, np.float64), kl.lanes(high, np.float64)
        for start in range(0, length, kl.LANES):
            chunk = kl.load(values, 1, start, length)
            lesser = chunk <= pivot
            count += kl.cast(lesser & (kl.lane_index() < length - start), np.int32)
            under = kl.where(lesser, max(under, chunk), under)
            over = kl.where(lesser, over, min(over, chunk))
        found, passes = kl.lane_sum(count), passes + 1
        if found < half:
            low, before = -kl.lane_max(-over), found
        else:
            high, through = kl.lane_max(under), found
    return Cut(high, half - before)


@kl.kernel(kl.Scope.WARP)
def halve_nodes(node: int, slots: Slots, length: int, halved: Slots) -> None:
    first = node * length
    values = slots.coordinates + (_widest_axis(slots, first, length) * slots.pitch + first)
    cut = _median(values, length)
    left, right, ties = first, first + length // 2, cut.ties
    for start in range(0, length, kl.LANES):
        chunk, present = kl.load(values, 1, start, length), kl.lane_index() < length - start
        tied = kl.ballot(present & (chunk == cut.value))
        passed = tied
        while passed != 0 and ties > 0:
            passed, ties = passed & passed - 1, ties - 1
        lesser = present & (chunk < cut.value) | kl.unballot(tied ^ passed)
        greater = present & ~lesser
        for axis in range(slots.dimension):
            own = kl.load(slots.coordinates + (axis * slots.pitch + first), 1, start, length)
            kl.append(halved.coordinates + axis * slots.pitch, left, own, lesser)
            kl.append(halved.coordinates + axis * slots.pitch, right, own, greater)
        places = kl.load(slots.places + first, 1, start, length)
        left = kl.append(halved.places, left, places, lesser)
        right = kl.append(halved.places, right, places, greater)


@kl.kernel(kl.Scope.WARP)
def bound_leaves(leaf: int, slots: Slots, size: int, boxes: kl.Pointer) -> None:
    for axis in range(slots.dimension):
        values = kl.load(slots.coordinates + (axis * slots.pitch + leaf * size), 1, 0, size)
        low, high = -kl.lane_max(-values), kl.lane_max(values)
        if kl.leader():
            boxes[2 * leaf * slots.dimension + axis] = low
            boxes[(2 * leaf + 1) * slots.dimension + axis] = high
