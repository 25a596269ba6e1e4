"""Passes over all the rows of a stack of tables, read in place by the whole device."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl, to_host
from ..regression.moments import Design, Screen, distance_from_fit, expand, gram_matrices
from ..regression.observations import (
    Observations,
    advance,
    run_count,
    run_start,
    run_steps,
    weight_at,
)
from ..regression.solve import log_determinant, regress, whiten_residuals
from .selection import nearest
from .wide_rows import solve_wide, wide_distances, wide_grams

WIDE_FROM = 30  # columns
_STEADY = 1e-5  # far below the sampling error of a log-determinant of millions of rows
_STEADY_TRIMMED = 1e-3  # about that error. A regression is then fitted again to most of the rows.


class Scatter(NamedTuple):
    """Of standardised rows. Each array has the items first."""

    mean: Array
    covariance: Array  # the lower triangle; the divisor is the count
    whitening: Array
    log_determinant: Array


@dataclass(frozen=True)
class Rows:
    device: Device
    values: Array  # (items, rows, columns); one table too large for the card stays on the host
    frames: Array  # (items, columns, 2): centre and inverse scale
    floors: Array  # (items, columns): variances this small are rounding

    def _observed(self, chosen: Array | None) -> Iterator[tuple[slice, Observations, Design]]:
        for rows, (y,) in self.device.pieces([self.values[:, None]], -2):
            weights = None if chosen is None else chosen[:, None, rows, None]
            data = Observations.of(self.device, y[..., :1], y, weights)
            yield rows, data, Design.of(data, 0, self.frames, self.frames)  # x goes unused.

    def scatter(self, chosen: Array) -> Scatter:
        """`chosen` is Boolean, or weights."""
        xp, (items, _, columns) = self.device.xp, self.values.shape
        if columns >= WIDE_FROM:
            parts = (
                wide_grams(self.device, values, chosen[:, rows], self.frames)
                for rows, (values,) in self.device.pieces([self.values], -2)
            )
            return Scatter(*solve_wide(self.device, functools.reduce(xp.add, parts), self.floors))
        wanted = xp.ones(items, bool)
        parts = (gram_matrices(self.device, *one[1:], wanted) for one in self._observed(chosen))
        grams, square = functools.reduce(xp.add, parts), (items, columns, columns)
        result = Scatter(xp.empty(square[:2]), xp.zeros(square), xp.empty(square), xp.empty(items))
        self.device.run(solve_scatter, items, grams, columns, self.floors, result, cost=columns**3)
        return result

    def distances(self, mean: Array, whitening: Array) -> Array:
        """Squared; NaN for a row with a missing value."""
        xp = self.device.xp
        result = xp.empty(self.values.shape[:2])
        mean, whitening = map(xp.ascontiguousarray, (mean, whitening))
        if self.values.shape[2] >= WIDE_FROM:
            for rows, (values,) in self.device.pieces([self.values], -2):
                wide_distances(self.device, values, self.frames, mean, whitening, result[:, rows])
            return result
        screen = Screen(mean, whitening, result, result, result)
        for rows, data, design in self._observed(None):
            cost = 20 + 0.1 * min(data.width, 1024) * design.size**2
            tasks = data.items * run_count(data)
            self.device.run(measure_rows, tasks, data, design, screen, result[:, rows], cost=cost)
        return result


def count_rows(device: Device, chosen: Array) -> Array:
    """For each item. Along an axis, CuPy would give one long table to a single block."""
    if len(chosen) > 1:
        return chosen.sum(axis=1)
    return device.xp.count_nonzero(chosen) * device.xp.ones(1, np.int64)


def response_only(xp: Any, whitening: Array) -> Array:
    """Its last row alone, which gives the last column's residuals from the others."""
    return whitening * (xp.arange(whitening.shape[1]) == whitening.shape[1] - 1)[:, None]


def settle(
    rows: Rows, support: Array, h: np.ndarray, running: np.ndarray, most_steps: int, given: int = 0
) -> tuple[Array, np.ndarray]:
    """Concentration steps for the running items. Also returns the last log-determinants."""
    device, last = rows.device, np.full(len(h), np.inf)
    for _ in range(most_steps if running.any() else 0):
        scatter = rows.scatter(support)
        if given:
            variance = -2 * device.xp.log(scatter.whitening[:, -1, -1])
            scatter = scatter._replace(
                whitening=response_only(device.xp, scatter.whitening), log_determinant=variance
            )
        level = to_host(scatter.log_determinant)
        running, last = running & (level < last - (_STEADY_TRIMMED if given else _STEADY)), level
        if not running.any():
            break
        closer = nearest(device, rows.distances(scatter.mean, scatter.whitening), h)
        if not running.all():
            closer = device.xp.where(device.put(running)[:, None], closer, support)
        support = closer
    return support, last


@kl.kernel(kl.Scope.THREAD)
def solve_scatter(
    item: int, grams: kl.Pointer, columns: int, floors: kl.Pointer, result: Scatter
) -> None:
    gram, square = grams + item * (columns + 1) * (columns + 1), item * columns * columns
    covariance, spare = result.covariance + square, result.log_determinant + item
    regress(gram, columns + 1, 1, columns, 0.0, spare, result.mean + item * columns, covariance)
    whitening = result.whitening + square
    whiten_residuals(covariance, columns, max(gram[0], 1.0), floors + item * columns, whitening)
    spare[0] = log_determinant(whitening, columns)


@kl.kernel(kl.Scope.WARP)
def measure_rows(
    index: int, data: Observations, design: Design, screen: Screen, result: kl.Pointer
) -> None:
    start = run_start(data, index // run_count(data), index % run_count(data))
    columns = kl.local(design.size, np.float64)
    for step in range(run_steps(data, start)):
        place = advance(start, step)
        present = weight_at(data, place, np.float64) > 0
        expand(data, design, place, present, columns)
        distance = distance_from_fit(design, screen, place.item, data.y.bands, columns)
        line = result + place.item * data.width
        kl.store(line, place.column, data.width, kl.where(present, distance, math.nan))
