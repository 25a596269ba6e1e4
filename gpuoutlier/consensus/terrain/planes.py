"""A plane for each corner of a cell, as (z at the corner, slope in x, slope in y)."""

from typing import Any

import numpy as np

from ...backend import Array, Device, to_host
from .. import estimator
from ..limits import Limits
from ..models.plane import PLANE
from ..rows import Stack
from .grid import Grid, tally, window

CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]
_UPRIGHT = Limits().with_axis(("normal", (0, 0, 1)), ("parallel_to", None), 60, (3,))
_TRIALS = 128  # Most seeds are inliers.
_LEAST_SEEDS = 8


def fit_planes(
    device: Device, nodes: Grid, seeds: Array, threshold: float, seed: int
) -> tuple[Array, Array]:
    """Each through the seeds of the four cells around it, and whether it was found."""
    xp, keys, places = device.xp, nodes.keys_of(seeds), nodes.corners()
    owner = xp.concatenate([nodes.beside(step, keys)[0] for step in CORNERS])
    sizes = tally(xp, owner, nodes.count)
    ample = sizes >= _LEAST_SEEDS
    planes = xp.full((nodes.count, 3), np.nan)
    if bool(ample.any()):
        order = xp.argsort(owner)
        order = order[ample[owner[order]]]
        rows = xp.concatenate([seeds] * len(CORNERS))[order]
        rows[:, :2] -= places[owner[order]]
        starts = np.append(0, to_host(sizes[ample]).cumsum())
        settings = estimator.Settings(threshold, max_trials=_TRIALS, seed=seed)
        fits = estimator.fit(device, Stack(rows, None, None, starts), PLANE, _UPRIGHT, settings)
        params = fits.params()
        planes[ample] = device.put(-params[:, [3, 0, 1]] / params[:, 2:3])
    found = xp.isfinite(planes[:, 0])
    planes[~found] = _borrowed(xp, places[~found], seeds, nodes.size / 2)
    return planes, found


def _borrowed(xp: Any, places: Array, seeds: Array, size: float) -> Array:
    """Planes through the nearest seeds, pooled in ever larger cells until they surround a place."""
    planes, pending = xp.empty((len(places), 3)), xp.arange(len(places))
    pooled = xp.concatenate([seeds, xp.ones((len(seeds), 1))], axis=1)  # sums, and their count
    while len(pending):
        grid = Grid(xp, pooled[:, :2] / pooled[:, 3:], size)
        pooled = grid.totals(pooled)
        means, here = pooled[:, :3] / pooled[:, 3:], places[pending]
        keys, near = grid.keys_of(here), xp.zeros(len(pending), np.int32)
        moments = xp.zeros((len(pending), 3, 4))
        for step in window(2):
            other, there = grid.beside(step, keys)
            apart = xp.where(there[:, None], means[other, :2] - here, 0) / size
            weight = there / (0.25 + (apart * apart).sum(axis=1)) ** 2
            terms = xp.stack([xp.ones(len(here)), apart[:, 0], apart[:, 1], means[other, 2]], 1)
            moments += (weight[:, None] * terms[:, :3])[:, :, None] * terms[:, None]
            near += there
        done = near >= min(4, grid.count)
        moments = moments[done]
        for k in (1, 2):  # Seeds in a row say nothing of the slope across it: take it as level.
            moments[:, k, k] += 0.02 * moments[:, 0, 0]
        if len(moments):
            solved = xp.linalg.solve(moments[:, :, :3], moments[:, :, 3:])[:, :, 0]
            solved[:, 1:] /= size
            planes[pending[done]] = solved
        pending, size = pending[~done], 2 * size
    return planes
