"""The turn of a round part. Its rim matches at any angle, and would outvote the marks that tell."""

import math

import numpy as np

from ...backend import Array, Device, language as kl, to_host
from . import tuning
from .transforms import Point, turns_about
from .windows import Shape, warp

_ANGLES = np.radians(np.arange(-22, 23))
_TELLING = 0.003  # the rise in correlation that any turn must bring
_STEPS = 6
# Sums of products of the gradients y and x and of their moment, and two that tell roundness.
_YY, _XX, _YX, _MY, _MX, _DISTURBED, _WHOLE = range(7)
_SUMS = kl.Fixed(7)


def find_hubs(device: Device, field: Array, cell: int) -> np.ndarray:
    """The (x, y) about which each reference is round, or NaN."""
    hubs, shape = device.xp.empty((len(field), 2)), Shape(*field.shape[1:])
    device.run(fit_hubs, len(field), field, shape, hubs, cost=shape.rows * shape.columns)
    return (to_host(hubs) + 0.5) * cell - 0.5


def best_turns(
    device: Device, reference: Array, image: Array, cell: int, hubs: np.ndarray, given: np.ndarray
) -> np.ndarray:
    """The `given` transforms, each after the turn about its hub that fits best."""
    xp, found = device.xp, given.copy()
    for item in np.flatnonzero(~np.isnan(hubs[:, 0] + given[:, 0, 0])):
        (a, b), (c, d) = given[item, :2, :2]
        tried = given[item] @ turns_about(hubs[item], 1j * (_ANGLES - math.atan2(c - b, a + d)))
        fields = warp(device, image[item : item + 1], device.put(tried[None]), cell, 0.0)
        fields = fields.reshape(len(tried), 2, -1)
        own = reference[item % len(reference)].reshape(2, -1)
        # As complex numbers, since the gradients turn too.
        fields, own = fields[:, 0] + 1j * fields[:, 1], own[0] - 1j * own[1]
        sizes = xp.sqrt((abs(fields) ** 2).sum(axis=1) * (abs(own) ** 2).sum() + 1e-30)
        scores = to_host(abs((fields * own).sum(axis=1)) / sizes)
        found[item] = tried[(scores + _TELLING * (_ANGLES == 0)).argmax()]
    return found


@kl.routine
def _sum_lines(field: kl.Pointer, shape: Shape, hub: Point, slack: float, sums: kl.Pointer) -> None:
    """A gradient counts less if its line misses the hub by more than `slack` cells."""
    size = shape.rows * shape.columns
    for k in range(_SUMS):
        sums[k] = 0.0
    for row in range(shape.rows):
        for chunk in range(shape.columns // kl.LANES):
            start, y = row * shape.columns + chunk * kl.LANES, row - hub.y
            down, across = kl.load(field, 1, start, size), kl.load(field + size, 1, start, size)
            x = kl.cast(kl.lane_index() + chunk * kl.LANES, np.float32) - hub.x
            moment, energy = x * down - y * across, down * down + across * across
            weight = energy / (energy + moment * moment * (1 / (slack * slack)) + 1e-20)
            sums[_YY] += weight * down * down
            sums[_XX] += weight * across * across
            sums[_YX] += weight * down * across
            sums[_MY] += weight * moment * down
            sums[_MX] += weight * moment * across
            sums[_DISTURBED] += moment * moment
            sums[_WHOLE] += energy * (x * x + y * y)


@kl.kernel(kl.Scope.WARP)
def fit_hubs(item: int, fields: kl.Pointer, shape: Shape, hubs: kl.Pointer) -> None:
    """The point nearest to the lines of the gradients, by reweighted least squares."""
    field, sums = fields + 2 * shape.rows * shape.columns * item, kl.local(_SUMS, np.float32)
    x, y = shape.columns / 2, shape.rows / 2
    for step in range(_STEPS):
        _sum_lines(field, shape, Point(x, y), 1e4 if step == 0 else 2.0, sums)
        yy, xx, yx = kl.lane_sum(sums[_YY]), kl.lane_sum(sums[_XX]), kl.lane_sum(sums[_YX])
        my, mx, determinant = kl.lane_sum(sums[_MY]), kl.lane_sum(sums[_MX]), yy * xx - yx * yx
        is_round = step != 1 or kl.lane_sum(sums[_DISTURBED] - tuning.ROUND * sums[_WHOLE]) < 0
        if not (is_round and determinant > 0.2 * (yy + xx) * (yy + xx)):
            x = math.nan
            break
        x, y = x + (my * xx - mx * yx) / determinant, y + (my * yx - mx * yy) / determinant
    if kl.leader():
        hubs[2 * item], hubs[2 * item + 1] = x, y
