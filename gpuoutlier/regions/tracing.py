"""Follows the pixel edges around runs, for many regions at once.

Run k has two upright edges: 2k on its left, walked downwards, and 2k + 1 on its right, walked
upwards. Along a line between two rows, the ends of those edges pair off from left to right, and
each pair is joined by a level edge.

A polygon is a set of pixels joined by their sides. Where two of its own pixels meet at a corner,
its rings pass from one to the other; where the pixels belong to two polygons, each ring keeps to
its own. So no ring touches itself and no interior is cut in two, as the OGC rules demand.
"""

from typing import Any, NamedTuple

import numpy as np

from .joining import first_members, groups, places, touching


class Rings(NamedTuple):
    """Ordered by region, then by polygon, with each shell before its holes."""

    corners: np.ndarray  # (column, row); shells run anticlockwise as an image is shown
    sizes: np.ndarray  # of each ring, with its closing corner
    is_shell: np.ndarray
    regions: np.ndarray


def trace(runs: np.ndarray, labels: np.ndarray) -> Rings:
    """Takes whole runs, not cut at seams, in reading order."""
    from scipy.sparse import csgraph

    count, polygons = groups(len(runs), *touching(runs, corners=False))
    following = _following(runs, polygons)
    rings, ring_of = csgraph.connected_components(_graph(following), connection="strong")
    heads = first_members(ring_of, rings)
    first_runs = first_members(polygons, count)[polygons[heads // 2]]
    heads = heads[np.lexsort((heads, first_runs, labels[heads // 2]))]
    preceding = np.empty_like(following)
    preceding[following] = np.arange(len(following), dtype=np.int32)

    # An edge gives a corner at each end where its neighbour does not go straight on.
    columns = runs[:, 1:].ravel()
    edges = _walk(following, heads, preceding[heads])
    turns = np.stack([columns != columns[preceding], columns != columns[following]], axis=1)
    ends = np.flatnonzero(turns[edges])
    edges, at_end = edges[ends // 2], (ends & 1).astype(np.int32)
    corners = np.stack([columns[edges], runs[edges // 2, 0] + ((edges & 1) ^ at_end)], axis=1)
    sizes = np.bincount(ring_of[edges], minlength=rings)[ring_of[heads]]
    stops = np.cumsum(sizes)
    corners = np.insert(corners, stops, corners[stops - sizes], axis=0)
    return Rings(corners, sizes + 1, heads % 2 == 0, labels[heads // 2])


def _following(runs: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """The next upright edge after each."""
    count = 2 * len(runs)
    ends = np.tile(places(runs[:, :1], runs[:, 1:]).ravel() << 1, 2)  # the tops, then the bottoms
    ends[count:] += 2 << 32
    ends[1::2] += 1  # At a shared corner, a left edge goes first: that joins the two pixels.
    order = np.argsort(ends, kind="stable").astype(np.int32)
    ends >>= 1
    shared = 2 * np.flatnonzero(ends[order[1:-1:2]] == ends[order[2::2]]) + 1
    del ends  # One region may have millions of runs.
    apart = shared[polygons[order[shared] % count // 2] != polygons[order[shared + 1] % count // 2]]
    order[apart], order[apart + 1] = order[apart + 1], order[apart]

    one, other = order[0::2], order[1::2]
    arrives = (one >= count) == (one % 2 == 0)
    following = np.empty(count, np.int32)
    following[np.where(arrives, one, other) % count] = np.where(arrives, other, one) % count
    return following


def _walk(following: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """All the edges in order. With each ring tied to the next, one search visits them all."""
    from scipy.sparse import csgraph

    path = following.copy()
    path[tails] = np.roll(heads, -1)
    return csgraph.breadth_first_order(_graph(path), int(heads[0]), return_predecessors=False)


def _graph(following: np.ndarray) -> Any:
    from scipy.sparse import csr_array

    count = len(following)
    starts = np.arange(count + 1, dtype=np.int32)
    return csr_array((np.ones(count), following, starts), shape=(count, count))
