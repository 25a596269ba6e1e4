"""The nearest neighbours of points, for 32 nearby queries at a time.

The tree halves the points along their widest axis until a leaf has at most 32. It is complete, so
node k has the children 2k and 2k + 1, and a walk needs no stack.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..covariance.turns import run_in_turns

_EMPTY = (1 << 63) - 1
_TEAMS = 16  # for each that the device runs at once, since leaves differ in cost


class Tree(NamedTuple):
    dimension: kl.Fixed
    leaves: int
    size: int  # of a leaf
    places: kl.Pointer  # int32 (leaves, size): each point's index, or -1 for padding
    coordinates: kl.Pointer  # (dimension, leaves, size)
    boxes: kl.Pointer  # (nodes, 2, dimension)


def nearest_neighbours(device: Device, points: Array, count: int, queries: Array = None) -> Array:
    """int32 (queries, count), nearest first. The queries are the points, unless given.

    Both are finite, of shape (n, dimension). Distances are compared to seven digits.
    """
    tree = _build(device, points)
    if queries is None:
        return _search(device, tree, tree, len(points), count)
    return _search(device, tree, _build(device, queries), len(queries), count)


def neighbours_in_order(device: Device, points: Array, count: int) -> tuple[Array, Array]:
    """An order that keeps near points near in memory, and the neighbours of `points[order]`."""
    xp, tree = device.xp, _build(device, points)
    is_own = tree.places >= 0
    renumbered = tree._replace(places=xp.where(is_own, is_own.cumsum() - 1, -1).astype(np.int32))
    return tree.places[is_own], _search(device, renumbered, renumbered, len(points), count)


def _search(device: Device, tree: Tree, asking: Tree, length: int, count: int) -> Array:
    xp, result = device.xp, device.xp.empty((length, count), np.int32)
    # In the unit of a usual leaf, squared distances are within the range of float32.
    sides = xp.sort((tree.boxes[tree.leaves :, 1] - tree.boxes[tree.leaves :, 0]).max(axis=1))
    sides = sides[sides > 1e-150]
    unit = float(sides[len(sides) // 2]) if len(sides) else 1.0
    teams = min(_TEAMS * device.teams, asking.leaves)
    keys = device.scratch(teams * count * kl.LANES, np.int64)
    run_in_turns(
        device, find_nearest, teams, asking.leaves, teams, tree, asking, unit**-2, count, keys,
        result, cost=2000 + 20.0 * count * count, warps=1,
    )  # fmt: skip
    return result


def _build(device: Device, points: Array) -> Tree:
    xp, (length, dimension) = device.xp, points.shape
    leaves = 1 << ((length - 1) // kl.LANES).bit_length()
    size = -(-length // leaves)
    # Repeats of points from all over fill the leaves up.
    order = xp.concatenate([xp.arange(length), xp.arange(leaves * size - length) * (size - 1)])
    columns = _columns(device, xp.ascontiguousarray(points, np.float64), order)
    order, parts = xp.arange(leaves * size, dtype=np.int32), 1
    while parts < leaves:
        blocks = columns.reshape(dimension, parts, -1)
        some = blocks[:, :, :: max(1, blocks.shape[2] // 64)]
        widest = (some.max(axis=2) - some.min(axis=2)).argmax(axis=0)
        halves = xp.argpartition(blocks[widest, xp.arange(parts)], blocks.shape[2] // 2, axis=1)
        moves = (halves + xp.arange(parts)[:, None] * blocks.shape[2]).ravel()
        columns, order, parts = _columns(device, columns.T, moves), order.take(moves), 2 * parts
    boxes, blocks = xp.zeros((2 * leaves, 2, dimension)), columns.reshape(dimension, leaves, size)
    boxes[leaves:, 0], boxes[leaves:, 1] = blocks.min(axis=2).T, blocks.max(axis=2).T
    while (parts := parts // 2) > 0:
        left, right = boxes[2 * parts : 4 * parts : 2], boxes[2 * parts + 1 : 4 * parts : 2]
        boxes[parts : 2 * parts, 0] = xp.minimum(left[:, 0], right[:, 0])
        boxes[parts : 2 * parts, 1] = xp.maximum(left[:, 1], right[:, 1])
    places = xp.where(order < length, order, -1).astype(np.int32)
    return Tree(kl.Fixed(dimension), leaves, size, places, columns, boxes)


def _columns(device: Device, points: Array, order: Array) -> Array:
    """`points[order].T`, contiguous. `take` would keep Ctrl-C waiting on a large cloud."""
    dimension, steps = points.shape[1], (stride // 8 for stride in points.strides)
    result = device.xp.empty((dimension, len(order)))
    device.run(
        move_points, len(order), points[0, :1], *steps, kl.Fixed(dimension), order, len(order),
        result, cost=5 * dimension,
    )  # fmt: skip
    return result


@kl.kernel(kl.Scope.THREAD)
def move_points(
    place: int, points: kl.Pointer, point_step: int, axis_step: int, dimension: kl.Fixed,
    order: kl.Pointer, length: int, columns: kl.Pointer,
) -> None:  # fmt: skip
    for axis in range(dimension):
        columns[axis * length + place] = points[order[place] * point_step + axis * axis_step]


@kl.element
def _key(squared: kl.Lanes, scale: float) -> kl.Lanes:
    """An integer in the order of the distance. Its low half is left for the point's index."""
    return kl.cast(kl.float_bits(kl.cast(squared * scale, np.float32)), np.int64) << 32


@kl.element
def _from_box(tree: Tree, node: int, query: kl.Pointer) -> kl.Lanes:
    low, total = tree.boxes + 2 * node * tree.dimension, kl.lanes(0, np.float64)
    for axis in range(tree.dimension):
        gap = max(max(low[axis] - query[axis], query[axis] - low[tree.dimension + axis]), 0)
        total += gap * gap
    return total


@kl.element
def _offer_leaf(
    tree: Tree, leaf: int, query: kl.Pointer, scale: float, keys: kl.Pointer, count: int
) -> None:
    """Each lane keeps its keys in order."""
    for slot in range(leaf * tree.size, (leaf + 1) * tree.size):
        total = kl.lanes(0, np.float64)
        for axis in range(tree.dimension):
            step = query[axis] - tree.coordinates[axis * tree.leaves * tree.size + slot]
            total += step * step
        offered, rank = _key(total, scale) | tree.places[slot], count - 1
        held = keys[rank]
        if tree.places[slot] >= 0 and kl.ballot(offered < held) != 0:
            while rank > 0:
                before = keys[rank - 1]
                if kl.ballot(offered < before) == 0:
                    break
                keys[rank] = min(held, max(before, offered))
                held, rank = before, rank - 1
            keys[rank] = min(held, offered)


@kl.element
def _offer_subtree(
    tree: Tree, top: int, query: kl.Pointer, scale: float, keys: kl.Pointer, count: int
) -> None:
    node = top
    while True:
        # A tie does not count, or many copies of one point would all visit each other.
        if (
            kl.ballot((_key(_from_box(tree, node, query), scale) | 0xFFFFFFFF) < keys[count - 1])
            != 0
        ):
            if node < tree.leaves:
                node *= 2
                continue
            _offer_leaf(tree, node - tree.leaves, query, scale, keys, count)
        while node != top and node % 2 == 1:
            node //= 2
        if node == top:
            break
        node += 1


@kl.kernel(kl.Scope.BLOCK)
def find_nearest(
    team: int, begin: int, end: int, teams: int, tree: Tree, asking: Tree, scale: float, count: int,
    all_keys: kl.Pointer, result: kl.Pointer,
) -> None:  # fmt: skip
    query, own = kl.local(tree.dimension, np.float64), all_keys + team * count * kl.LANES
    keys, leaves = kl.as_lanes(own), end - begin
    for leaf in range(begin + team * leaves // teams, begin + (team + 1) * leaves // teams):
        for axis in range(tree.dimension):
            start = asking.coordinates + (axis * asking.leaves + leaf) * asking.size
            query[axis] = kl.load(start, 1, 0, asking.size)
        for rank in range(count):
            keys[rank] = _EMPTY
        # Down to a leaf among the queries, then outwards from there.
        node = 1
        while node < tree.leaves:
            left = kl.lane_sum(_from_box(tree, 2 * node, query))
            node = 2 * node + (1 if kl.lane_sum(_from_box(tree, 2 * node + 1, query)) < left else 0)
        _offer_subtree(tree, node, query, scale, keys, count)
        while node > 1:
            _offer_subtree(tree, node ^ 1, query, scale, keys, count)
            node //= 2
        kl.block_sync()
        for lane in range(asking.size):
            place = asking.places[leaf * asking.size + lane]
            for chunk in range((count + kl.LANES - 1) // kl.LANES if place >= 0 else 0):
                ranks = min(kl.lane_index() + chunk * kl.LANES, count - 1)
                found = kl.gather(own + lane, ranks * kl.LANES) & 0xFFFFFFFF
                kl.store(result + place * count, chunk * kl.LANES, count, found)
        kl.block_sync()
