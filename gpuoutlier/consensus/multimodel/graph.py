"""The neighbours of each row of a sample.

A structure shows only in neighbourhoods that are wider than its noise and not much wider than
itself, so there are two sizes: a fixed number of rows, and a fixed share of them.
"""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl, to_host
from ...neighbours.nearest import nearest_neighbours
from .tuning import Scale

NEIGHBOURS = 16
_POOL = 512  # rows that serve as wide neighbours


class Graph(NamedTuple):
    neighbours: kl.Pointer  # int32, (NEIGHBOURS, pitch), from the nearest outwards
    radii: kl.Pointer  # of each row's neighbourhood
    spacings: kl.Pointer  # the distance to its fourth neighbour
    usual: float  # the median radius
    rows: float  # in a neighbourhood
    scale: Scale


def narrow_graph(device: Device, points: Array, pitch: int, scale: Scale) -> Graph:
    nearest = nearest_neighbours(device, points, min(NEIGHBOURS + 1, len(points)))[:, 1:]
    return _graph(device, points, pitch, nearest, NEIGHBOURS, scale)


def wide_graph(device: Device, points: Array, pitch: int, scale: Scale) -> Graph:
    """Its neighbours come from the sample's first rows, which are evenly spread."""
    pool = points[:_POOL]
    count = min(12 + len(pool) // 9, len(pool) - 1)
    nearest = nearest_neighbours(device, pool, count + 1, points)[:, 1:]
    return _graph(device, points, pitch, nearest, count * len(points) / len(pool), scale)


def _graph(
    device: Device, points: Array, pitch: int, nearest: Array, rows: float, scale: Scale
) -> Graph:
    """Neighbours of evenly spaced ranks stand for all the nearest."""
    xp, (length, count) = device.xp, nearest.shape
    neighbours, lengths = xp.zeros((NEIGHBOURS, pitch), np.int32), xp.ones((2, pitch), np.float32)
    ranks = (2 * np.arange(NEIGHBOURS) + 1) * count // (2 * NEIGHBOURS)
    neighbours[:, :length] = nearest.T[device.put(ranks)]
    for k, rank in enumerate((count - 1, 3)):
        steps = points[nearest[:, rank]] - points
        lengths[k, :length] = xp.clip(xp.sqrt((steps * steps).sum(axis=1)), 1e-15, 1e15)
    usual = float(xp.median(lengths[0, :length]))
    if scale.lopsided:
        # At the scene's edge a neighbourhood is half empty, and its long radius would make the
        # rows along that edge look like a structure.
        radii = lengths[0, :length]
        offsets = (points[nearest.T].mean(axis=0) - points) / radii[:, None]
        lengths[0, :length] = radii / (1 + scale.lopsided * (offsets * offsets).sum(axis=1))
    return Graph(neighbours, lengths[0], lengths[1], usual, float(rows), scale)


def links_between(
    device: Device, graph: Graph, owners: Array, count: int, ranks: int
) -> np.ndarray:
    """For each two of so many structures: how often one is among the other's nearest rows."""
    codes = ((owners + 1) * (count + 1) + owners[graph.neighbours[:ranks]] + 1).ravel()
    links = to_host(device.xp.bincount(codes, minlength=(count + 1) ** 2))
    links = links.reshape(count + 1, count + 1)[1:, 1:]
    return links + links.T
