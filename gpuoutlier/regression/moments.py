"""Gram matrices of polynomial terms and responses, summed in float64 in a fixed order.

The columns are 1, then Chebyshev polynomial 1 of each band of x, polynomial 2 of each, and so
on, then each band of y.
"""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from .observations import (
    Observations,
    Place,
    advance,
    first_run,
    read_scaled,
    run_count,
    run_start,
    run_steps,
    weight_at,
)
from .solve import combine, squared_distance

_MOST_RUNNING_SUMS = 256  # beyond which they would not fit on a thread's stack
_LONGEST_TURN = 5e7  # nanoseconds of one segment, so that Ctrl-C need not wait


class Design(NamedTuple):
    degree: kl.Fixed
    terms: kl.Fixed
    size: kl.Fixed  # terms and responses
    x_frames: kl.Pointer
    y_frames: kl.Pointer

    @classmethod
    def of(cls, data: Observations, degree: int, x_frames: Array, y_frames: Array) -> "Design":
        terms = 1 + degree * data.x.bands
        return cls(
            kl.Fixed(degree), kl.Fixed(terms), kl.Fixed(terms + data.y.bands), x_frames, y_frames
        )


class Screen(NamedTuple):
    """For each item: a fit, the whitening of its residuals, and the squared distance to keep.

    Few observations change sides from one fit to the next, so a screened sum is only of those
    that do: plus for coming in, minus for going out. `kept` remembers them at one bit each.
    """

    coefficients: kl.Pointer
    whitening: kl.Pointer
    limits: kl.Pointer
    kept: kl.Pointer  # 32-bit words, `words_a_row` to a row
    afresh: kl.Pointer  # whether to take it that none was kept before


def running_sums(size: int) -> int:
    """One for each pair of columns, or 1 if the sums must be kept in memory instead."""
    pairs = size * (size + 1) // 2
    return pairs if pairs <= _MOST_RUNNING_SUMS else 1


def gram_matrices(
    device: Device,
    data: Observations,
    design: Design,
    wanted: Array,
    *,
    screen: Screen | None = None,
    basis: Array | None = None,
) -> Array:
    """The lower triangle for each item, of shape (items, size, size).

    Only the wanted items are read, and only observations that pass the screen count. A `basis`
    (items, terms, terms; lower triangular) replaces the terms by those combinations of them.
    """
    size, segments = design.size, data.segments(device, design.size**2)
    grams = device.xp.zeros((data.items, segments, size, size))
    pairs = size * (size + 1) // 2
    running = running_sums(size)
    cost = pairs * (5 + (0.04 if running > 1 else 0.3) * data.height * data.width / segments)
    # Sums that are kept in memory can be resumed, in the same order, by another launch.
    turns = 1 if running > 1 else min(int(cost / _LONGEST_TURN) + 1, run_count(data))
    for turn in range(turns):
        device.run(
            sum_products, data.items * segments, data, design, wanted, segments, turn, turns,
            kl.Fixed(screen is not None), screen or Screen(grams, grams, grams, wanted, wanted),
            kl.Fixed(basis is not None), grams if basis is None else basis, kl.Fixed(running),
            grams, cost=cost / turns,
        )  # fmt: skip
    if segments == 1:
        return grams[:, 0]
    totals = device.xp.empty((data.items, size, size))
    device.run(add_segments, totals.size, grams, segments, size * size, totals, cost=segments)
    return totals


@kl.kernel(kl.Scope.THREAD)
def add_segments(
    index: int, parts: kl.Pointer, segments: int, cells: int, totals: kl.Pointer
) -> None:
    first = parts + (index // cells * segments * cells + index % cells)
    total = 0.0
    for segment in range(segments):
        total += first[segment * cells]
    totals[index] = total


@kl.element
def words_a_row(data: Observations) -> int:
    return (data.width + kl.LANES - 1) // kl.LANES


@kl.element
def expand(
    data: Observations, design: Design, place: Place, keep: kl.Lanes, columns: kl.Pointer
) -> None:
    """Fill the columns of 32 observations. Those not kept get finite values."""
    bands = data.x.bands
    columns[0] = 1.0
    for band in range(bands):
        frame = design.x_frames + 2 * bands * place.item
        value = kl.where(keep, read_scaled(data.x, place, band, data.width, frame), 0)
        columns[1 + band] = value  # At degree 0 there is one band, and y then takes its place.
        for power in range(1, design.degree):
            before = columns[1 + (power - 2) * bands + band] if power > 1 else columns[0]
            latest = columns[1 + (power - 1) * bands + band]
            columns[1 + power * bands + band] = (value + value) * latest - before
    for band in range(data.y.bands):
        frame = design.y_frames + 2 * data.y.bands * place.item
        value = read_scaled(data.y, place, band, data.width, frame)
        columns[design.terms + band] = kl.where(keep, value, 0)


@kl.element
def distance_from_fit(
    design: Design, screen: Screen, item: int, bands: kl.Fixed, columns: kl.Pointer
) -> kl.Lanes:
    residuals = kl.local(bands, np.float64)
    for band in range(bands):
        coefficients = screen.coefficients + (item * bands + band) * design.terms
        residuals[band] = columns[design.terms + band] - combine(
            coefficients, columns, design.terms
        )
    return squared_distance(screen.whitening + item * bands * bands, residuals, bands)


@kl.kernel(kl.Scope.WARP)
def sum_products(
    index: int, data: Observations, design: Design, wanted: kl.Pointer, segments: int,
    turn: int, turns: int, screened: kl.Fixed, screen: Screen, rebased: int,
    basis: kl.Pointer, running: kl.Fixed, grams: kl.Pointer,
) -> None:  # fmt: skip
    item, segment = index // segments, index % segments
    if wanted[item] == 0:
        return
    size, terms = design.size, design.terms
    gram = grams + index * size * size
    columns, sums = kl.local(size, np.float64), kl.local(running, np.float64)
    for k in range(running):
        sums[k] = 0.0
    part, parts = segment * turns + turn, segments * turns
    for run in range(first_run(data, part, parts), first_run(data, part + 1, parts)):
        start = run_start(data, item, run)
        for step in range(run_steps(data, start)):
            place = advance(start, step)
            weight = weight_at(data, place, np.float64)
            keep = weight > 0
            if kl.ballot(keep) == 0:
                continue
            expand(data, design, place, keep, columns)
            if screened != 0:
                distance = distance_from_fit(design, screen, item, data.y.bands, columns)
                keep &= distance <= screen.limits[item]
                line = item * data.height + place.row
                word = screen.kept + (line * words_a_row(data) + place.column // kl.LANES)
                now, before = kl.ballot(keep), 0
                if kl.leader():  # It alone touches the word, so no read can come too late.
                    before = word[0] if screen.afresh[item] == 0 else 0
                    word[0] = now
                before = kl.from_first_lane(before)
                if now == before:
                    continue
                weight = kl.where(kl.unballot(now ^ before), kl.where(keep, weight, -weight), 0)
            if rebased != 0:
                for k in range(terms):
                    a = terms - 1 - k
                    columns[a] = combine(basis + (item * terms + a) * terms, columns, a + 1)
            for a in range(size):
                weighted = weight * columns[a]
                for b in range(a + 1):
                    if running > 1:
                        slot = a * (a + 1) // 2 + b
                        sums[slot] = kl.add_products(sums[slot], weighted, columns[b])
                    else:
                        total = kl.lane_sum(weighted * columns[b])
                        if kl.leader():
                            gram[a * size + b] += total
    if running > 1:
        for a in range(size):
            for b in range(a + 1):
                total = kl.lane_sum(sums[a * (a + 1) // 2 + b])
                if kl.leader():
                    gram[a * size + b] = total
