"""The nearest neighbours of points, for 32 nearby queries at a time.

Distances are compared to seven digits, and of two as near the earlier point comes first. So a
point has the same neighbours in any part of the cloud that holds them.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..covariance.turns import run_in_turns
from .tree import Tree, build_tree

_EMPTY = (1 << 63) - 1
_TEAMS = 16  # for each that the device runs at once, since leaves differ in cost


class Ordered(NamedTuple):
    """A cloud in an order that keeps near points near in memory."""

    points: Array
    order: Array  # for each of `points`, its index as given
    ranks: Array  # the reverse
    tree: Tree

    @classmethod
    def of(cls, device: Device, points: Array) -> "Ordered":
        """`points` are finite, of shape (n, dimension)."""
        xp, tree = device.xp, build_tree(device, points)
        order, ranks = tree.places[tree.places >= 0], xp.empty(len(points), np.int32)
        moved = xp.empty(points.shape)
        device.run(
            move_points, len(order), xp.ascontiguousarray(points, np.float64), tree.dimension,
            order, moved, ranks, cost=10,
        )  # fmt: skip
        return cls(moved, order, ranks, tree)

    def neighbours(self, device: Device, count: int, queries: "Ordered | None" = None) -> Array:
        """int32 (queries, count), nearest first. The queries are its own points, unless given."""
        xp, tree, asking = device.xp, self.tree, queries or self
        result = xp.empty((len(asking.order), count), np.int32)
        # In the unit of a usual leaf, squared distances are within the range of float32.
        sides = xp.sort((tree.boxes[tree.leaves :, 1] - tree.boxes[tree.leaves :, 0]).max(axis=1))
        sides = sides[sides > 1e-150]
        exponent = math.frexp(float(sides[len(sides) // 2]))[1] if len(sides) else 0
        teams = min(_TEAMS * device.teams, asking.tree.leaves)
        keys = device.scratch(teams * count * kl.LANES, np.int64)
        run_in_turns(
            device, find_nearest, teams, asking.tree.leaves, teams, tree, asking.tree,
            4.0**-exponent, count, keys, self.ranks, asking.ranks, result,
            cost=2000 + 20.0 * count * count, warps=1,
        )  # fmt: skip
        return result


def nearest_neighbours(device: Device, points: Array, count: int, queries: Array = None) -> Array:
    """`Ordered.neighbours`, with both clouds in the order given."""
    cloud = Ordered.of(device, points)
    asking = cloud if queries is None else Ordered.of(device, queries)
    return cloud.order[cloud.neighbours(device, count, asking)[asking.ranks]]


@kl.kernel(kl.Scope.THREAD)
def move_points(
    place: int, points: kl.Pointer, dimension: kl.Fixed, order: kl.Pointer, moved: kl.Pointer,
    ranks: kl.Pointer,
) -> None:  # fmt: skip
    ranks[order[place]] = place
    for axis in range(dimension):
        moved[place * dimension + axis] = points[order[place] * dimension + axis]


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
        nearest = _key(_from_box(tree, node, query), scale)
        # A tie at no distance does not count, or many copies of a point would visit each other.
        if kl.ballot((nearest <= keys[count - 1]) & (keys[count - 1] > 0xFFFFFFFF)) != 0:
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
    all_keys: kl.Pointer, numbers: kl.Pointer, rows: kl.Pointer, result: kl.Pointer,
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
                own_row = result + rows[place] * count
                kl.store(own_row, chunk * kl.LANES, count, kl.gather(numbers, found))
        kl.block_sync()
