"""Which low points lie on the ground. Each is the lowest of a small square, called a spot."""

from typing import Any

import numpy as np

from ...backend import Array
from .grid import Grid, tally, window

_RISE = 0.15  # of a window's half width: what stands higher than this in it may be an object
_STEEPEST = 1.0  # the slope between two spots above which there is a wall
_LEAST_PATCH, _SHADOW = 9, 2  # spots
# How many windows, each twice as wide as the last, and how much wall a patch of ground may have
# for each step that leads onto it. Bridges go first; what is wider is more likely a terrace.
_STAGES = ((4, 2), (8, 10))
_WIDEST_WINDOW, _COARSE = 640, 8  # spots
_PIT = 0.02  # A patch is ground if all that is not raised comes to less than this share of it.
_LOWEST_HALL = 1.0  # spots
_WALLS_A_RAMP = 100  # steps down a wall for each gentle one, from which a patch has no way up
_ENCLOSED = 8  # times the root of a patch's size. A square has 12 such steps down its walls.
_AROUND = [step for step in window(1) if any(step)]


def find_seeds(xp: Any, points: Array, spot: float, sample: Array | None = None) -> Array:
    """For a tile, a `sample` of the whole survey stands in for the points around it."""
    lows = points[Grid(xp, points, spot).lowest(points[:, 2])]
    lows = lows[~_sunken(Grid(xp, lows, spot), lows[:, 2])]
    around = lows[:0] if sample is None else _lows_around(xp, lows, sample, spot)
    for levels, walls_a_way in _STAGES:
        opened = _raised(xp, xp.concatenate([lows, around]), spot, levels)
        raised, heights = (own[: len(lows)] for own in opened)
        raised &= ~raised.all()  # A tile may be all roof, but some seed must be left.
        kept = ~raised | _walkable(Grid(xp, lows, spot), lows, raised, walls_a_way)
        lows, heights = lows[kept], heights[kept]
    if (tall := heights > _LOWEST_HALL * spot).any() and not tall.all():
        lows = lows[~_walled(Grid(xp, lows, spot), lows, tall)]
    return lows


def _lows_around(xp: Any, lows: Array, sample: Array, spot: float) -> Array:
    beyond = xp.maximum(
        lows[:, :2].min(axis=0) - sample[:, :2], sample[:, :2] - lows[:, :2].max(axis=0)
    )
    beyond = xp.maximum(beyond[:, 0], beyond[:, 1])
    near = sample[(beyond > 0) & (beyond < _WIDEST_WINDOW * spot)]
    if not len(near):
        return near
    near = near[Grid(xp, near, _COARSE * spot).lowest(near[:, 2])]
    return near[~_sunken(Grid(xp, near, _COARSE * spot), near[:, 2])]


def _sunken(spots: Grid, heights: Array) -> Array:
    """Blunders: nearly all the spots around are far higher."""
    xp = spots.xp
    near, level = xp.zeros(spots.count, np.int32), xp.zeros(spots.count, np.int32)
    for step in window(2):
        other, there = spots.beside(step)
        near += there
        level += there & (heights[other] < heights + _STEEPEST * spots.size)
    return (level <= 4) & (near > 3 * level)


def _raised(xp: Any, lows: Array, spot: float, levels: int) -> tuple[Array, Array]:
    """What morphological openings cut off steeply, and each spot's height above the widest.

    They leave slopes and steps, however steep.
    """
    raised, last = xp.zeros(len(lows), bool), lows[:, 2]
    coarse, owner = lows, xp.arange(len(lows))
    for level in range(levels):
        grid = Grid(xp, coarse, spot * 2**level)
        coarse, owner = coarse[grid.lowest(coarse[:, 2])], grid.of_point[owner]
        opened = coarse[:, 2]
        if level:  # A cluster of blunders would lower every window wide enough to hold it.
            opened = xp.where(_sunken(grid, opened), opened.max(), opened)
            coarse = xp.concatenate([coarse[:, :2], opened[:, None]], axis=1)
        around = [grid.beside(step) for step in window(2)]
        for pick in (xp.minimum, xp.maximum):
            before = opened
            for other, there in around:
                opened = xp.where(there, pick(opened, before[other]), opened)
        raised |= last - opened[owner] > _RISE * 2.5 * grid.size
        last = opened[owner]
    return raised & (lows[:, 2] > lows[:, 2].min()), lows[:, 2] - last  # Some seed is always left.


def _walkable(spots: Grid, lows: Array, raised: Array, walls_a_way: int) -> Array:
    """Raised patches whose edge runs on into the ground: hills, but not roofs or bridges."""
    patch, sizes, ways, walls = _edges(spots, lows, raised)
    is_open = (walls_a_way * ways > walls) & (sizes >= _LEAST_PATCH)
    return (is_open | (_PIT * sizes > (~raised).sum()))[patch]


def _walled(spots: Grid, lows: Array, tall: Array) -> Array:
    """Roofs too low for their width to count as raised. Their edge is wall nearly all round."""
    patch, sizes, ways, walls = _edges(spots, lows, tall)
    return ((walls > _WALLS_A_RAMP * ways) & (walls**2 > _ENCLOSED**2 * sizes))[patch] & tall


def _edges(spots: Grid, lows: Array, raised: Array) -> tuple[Array, Array, Array, Array]:
    """Each spot's patch; and each patch's size, and its steps onto the rest and down a wall."""
    xp, links, drops = spots.xp, [], []
    ways, walls = xp.zeros(spots.count), xp.zeros(spots.count)
    for step in _AROUND:
        other, there = spots.beside(step)
        apart = lows - lows[other]
        gentle = there & raised & (abs(apart[:, 2]) <= _limit(xp, apart))
        links.append(xp.where(gentle & raised[other], other, xp.arange(spots.count)))
        ways += gentle & ~raised[other]
        for reach in range(2, _SHADOW + 1):  # No ray reaches the foot of many a wall.
            farther, beyond = spots.beside((reach * step[0], reach * step[1]))
            other, there = xp.where(there, other, farther), there | beyond
        apart = lows - lows[other]
        wall = there & raised & (apart[:, 2] > _limit(xp, apart))
        drops.append(xp.where(wall, other, xp.arange(spots.count)))
    patch = _components(xp, links)
    for below in drops:
        walls += patch[below] != patch
    return patch, tally(xp, patch), xp.bincount(patch, ways), xp.bincount(patch, walls)


def _limit(xp: Any, apart: Array) -> Array:
    return _STEEPEST * xp.sqrt(apart[:, 0] ** 2 + apart[:, 1] ** 2)


def _components(xp: Any, links: list[Array]) -> Array:
    """The least index that each can reach. Roots hook onto lower ones, so rounds are few."""
    root = xp.arange(len(links[0]))
    while True:
        least = root
        for link in links:
            least = xp.minimum(least, root[link])
        if not bool((lower := least < root).any()):
            return root
        root[root[lower]] = least[lower]
        while bool(((above := root[root]) != root).any()):
            root = above
