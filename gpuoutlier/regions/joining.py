"""Which runs touch, and the groups that they form."""

import numpy as np


def places(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Numbers that rise in reading order."""
    return (rows.astype(np.int64) << 32) + columns


def reading_order(runs: np.ndarray) -> np.ndarray:
    # The stable sort merges stretches that are already in order.
    return np.argsort(places(runs[:, 0], runs[:, 1]), kind="stable")


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`range(start, start + count)` of each pair, end to end."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def continues(runs: np.ndarray) -> np.ndarray:
    """For each run but the first, whether only a seam parts it from the one before."""
    return (runs[1:, 0] == runs[:-1, 0]) & (runs[1:, 1] == runs[:-1, 2])


def touching(runs: np.ndarray, *, corners: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that touch, among runs in reading order."""
    starts, stops = places(runs[:, 0], runs[:, 1]), places(runs[:, 0], runs[:, 2])
    one_row = 1 << 32
    first = np.searchsorted(stops, starts - one_row, "left" if corners else "right")
    counts = np.searchsorted(starts, stops - one_row, "right" if corners else "left") - first
    cut = np.flatnonzero(continues(runs))
    later = np.concatenate([np.repeat(np.arange(len(runs)), counts), cut + 1], dtype=np.int32)
    return later, np.concatenate([ranges(first, counts), cut], dtype=np.int32)


def groups(count: int, one: np.ndarray, other: np.ndarray) -> tuple[int, np.ndarray]:
    """How many groups these pairs make of `count` things, and the group of each thing."""
    if not len(one):
        return count, np.arange(count, dtype=np.int32)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)


def group_sums(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(labels, column, count) for column in values.T], axis=1)


def first_members(labels: np.ndarray, count: int) -> np.ndarray:
    first = np.full(count, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first


def renumbered(kept: np.ndarray) -> np.ndarray:
    """The number that each kept group has once the others are gone."""
    return np.cumsum(kept, dtype=np.int32) - 1
