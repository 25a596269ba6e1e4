"""The neighbours of each row of a sample."""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...neighbours.nearest import nearest_neighbours

NEIGHBOURS = 16


class Graph(NamedTuple):
    neighbours: kl.Pointer  # int32, (NEIGHBOURS, pitch)
    radii: kl.Pointer  # of each row's neighbourhood
    spacings: kl.Pointer  # the distance to its fourth neighbour
    usual: float  # the median radius


def neighbour_graph(device: Device, points: Array, pitch: int) -> Graph:
    xp, length = device.xp, len(points)
    count = min(NEIGHBOURS, length - 1)
    nearest = nearest_neighbours(device, points, count + 1)[:, 1:]
    neighbours, lengths = xp.zeros((NEIGHBOURS, pitch), np.int32), xp.ones((2, pitch), np.float32)
    neighbours[:, :length] = nearest.T[device.put(np.arange(NEIGHBOURS) % count)]
    for k, rank in enumerate((count - 1, 3)):
        steps = points[nearest[:, rank]] - points
        lengths[k, :length] = xp.clip(xp.sqrt((steps * steps).sum(axis=1)), 1e-15, 1e15)
    return Graph(neighbours, lengths[0], lengths[1], float(xp.median(lengths[0, :length])))
