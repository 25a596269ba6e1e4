"""Batched polynomial least squares.

One pass solves the normal equations of Chebyshev polynomials. Where the x values are so uneven
that this would lose digits, further passes orthogonalise the terms against the data (repeated
Cholesky QR), which is as accurate as a QR factorisation.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from ..backend import Array, Device, language as kl, to_host
from .moments import Design, Screen, gram_matrices, running_sums, sum_products
from .observations import Observations, find_extremes, frames, make_frames
from .powers import chebyshev_to_powers, conversion_on, in_input_units, unscale
from .solve import copy, regress

_WELL_CONDITIONED = 1e3  # about how much one pass may magnify rounding errors
_MOST_PASSES = 4
_ENDS = 16
_LONG = 16 * _ENDS  # Fewer points take less time than the launches of the separate steps.
_SHIFT = 1e-13  # keeps the factorisation of a nearly singular matrix from failing
_RANK_LIMIT = 1e26  # a term magnified more than this, squared, holds only rounding error


def fit_polynomials(
    device: Device, x: Array, y: Array, weights: Array | None, degree: int
) -> Array:
    """Coefficients (items, degree + 1), lowest power first; NaN for an item with no data.

    The arrays have the shape (items, 1, points, 1). If the device cannot hold them, the result is
    on the host.
    """
    given, fit = [x, y, weights], _fit_long if x.shape[2] >= _LONG else _fit_short
    if device.holds(given):
        return fit(device, given, degree)
    spans = device.spans(len(x), sum(one[0].nbytes for one in given if one is not None))
    parts = ([None if one is None else one[some] for one in given] for some in spans)
    return np.concatenate([to_host(fit(device, part, degree)) for part in parts])


def _fit_short(device: Device, given: list[Array], degree: int) -> Array:
    x, y, weights = [None if one is None else device.put(one) for one in given]
    data = Observations.of(device, x, y, weights)
    xp, items, terms = device.xp, data.items, degree + 1
    room, result = xp.empty(items * 3 * (terms + 2) ** 2), xp.empty((items, terms))
    device.run(
        fit_whole, items, data, *_sizes(degree), conversion_on(device, terms, 1), room,
        xp.empty(items, bool), result, cost=300 + terms**2 * (2 * terms + data.width / 10), warps=1,
    )  # fmt: skip
    return result


@functools.cache
def _sizes(degree: int) -> tuple[kl.Fixed, ...]:
    """The first fields of a `Design`, the running sums, the ends of ranges, and no screen."""
    return tuple(map(kl.Fixed, (degree, degree + 1, degree + 2, running_sums(degree + 2), 4, 0)))


def _fit_long(device: Device, given: list[Array], degree: int) -> Array:
    def pieces() -> Iterator[Observations]:
        return (Observations.of(device, *arrays) for _, arrays in device.pieces(given, -2))

    xp, terms, items = device.xp, degree + 1, len(given[0])
    y_frames = xp.zeros((items, 1, 2))
    y_frames[..., 1] = 1
    basis = xp.empty((items, terms, terms))
    work = xp.empty((items, terms * terms + terms + 1))
    coefficients = xp.empty((items, 1, terms))
    unsettled = xp.ones(items, bool)

    def settles(x_frames: Array, number: int) -> bool:
        grams = None
        for data in pieces():
            design = Design.of(data, degree, x_frames, y_frames)
            own = gram_matrices(device, data, design, unsettled, basis=basis if number else None)
            grams = own if grams is None else grams + own
        device.run(
            solve_pass, items, grams, design.terms, number, basis, work, coefficients,
            unsettled, cost=200 + 2 * terms**3,
        )  # fmt: skip
        return not bool(unsettled.any())  # The host waits for the device here.

    # Fits of a low degree are bound by memory. The ends of the data nearly always show the range
    # well enough, which saves reading x twice.
    guesses = degree <= 4
    x_frames = _frames_of_ends(device, given[0], given[2]) if guesses else y_frames
    if not (guesses and settles(x_frames, 0)):
        x_frames = xp.where(unsettled[:, None, None], frames(device, pieces())[0], x_frames)
        for number in range(_MOST_PASSES):
            if settles(x_frames, number):
                break
    powers = chebyshev_to_powers(device, coefficients[:, 0], 1)
    return in_input_units(device, powers[:, None], x_frames, y_frames)[:, 0]


def _frames_of_ends(device: Device, x: Array, weights: Array | None) -> Array:
    def ends(array: Array) -> Array:
        both = array[:, :, :_ENDS], array[:, :, -_ENDS:]
        return device.xp.concatenate(list(map(device.put, both)), axis=2)

    few = ends(x)
    data = Observations.of(device, few, few, None if weights is None else ends(weights))
    return frames(device, [data])[0]


@kl.kernel(kl.Scope.THREAD)
def solve_pass(
    item: int, grams: kl.Pointer, terms: kl.Fixed, number: int, bases: kl.Pointer,
    work: kl.Pointer, coefficients: kl.Pointer, unsettled: kl.Pointer,
) -> None:  # fmt: skip
    if unsettled[item] == 0:
        return
    size = terms + 1
    gram = grams + item * size * size
    basis, result = bases + item * terms * terms, coefficients + item * terms
    step = work + item * (terms * terms + size)
    fitted = step + terms * terms
    if number == 0:
        for k in range(terms * terms):
            basis[k] = 1.0 if k % (terms + 1) == 0 else 0.0
    largest = 0.0
    for k in range(terms):
        largest = max(largest, gram[k * size + k])

    regress(gram, size, terms, 1, 0.0, step, fitted, fitted + terms)
    magnification = 0.0
    for j in range(terms):
        for k in range(j + 1):
            magnification = max(magnification, largest * step[j * terms + k] * step[j * terms + k])
        if step[j * terms + j] == 0 and basis[j * terms + j] != 0:
            magnification = _RANK_LIMIT
    for k in range(terms):
        total = 0.0
        for j in range(k, terms):
            total += fitted[j] * basis[j * terms + k]
        result[k] = total if largest > 0 else math.nan
    if magnification <= _WELL_CONDITIONED or largest == 0:
        unsettled[item] = 0
        return

    for k in range(terms):
        gram[k * size + k] += _SHIFT * largest
    regress(gram, size, terms, 1, 0.0, step, fitted, fitted + terms)
    for back in range(terms):
        i = terms - 1 - back
        for k in range(i + 1):
            total = 0.0
            for j in range(k, i + 1):
                total += step[i * terms + j] * basis[j * terms + k]
            basis[i * terms + k] = total
    # Too few distinct x values: drop the first term that holds nothing new, and all above it.
    spent = False
    for i in range(terms):
        growth = basis[i * terms + i] / basis[0]
        spent = spent or growth * growth > _RANK_LIMIT
        for k in range(i + 1 if spent else 0):
            basis[i * terms + k] = 0.0


_find_extremes, _make_frames, _sum_products, _solve_pass, _unscale = (
    step.body for step in (find_extremes, make_frames, sum_products, solve_pass, unscale)
)


@kl.kernel(kl.Scope.BLOCK)
def fit_whole(
    item: int, data: Observations, degree: kl.Fixed, terms: kl.Fixed, size: kl.Fixed,
    running: kl.Fixed, ends: kl.Fixed, screened: kl.Fixed, conversion: kl.Pointer,
    room: kl.Pointer, unsettled: kl.Pointer, powers: kl.Pointer,
) -> None:  # fmt: skip
    """The steps of `_fit_long`, for a team of one warp. `room` holds their arrays end to end."""
    x_frames = room + data.items * ends
    y_frames = x_frames + data.items * 2
    grams = y_frames + data.items * 2
    bases = grams + data.items * size * size
    coefficients = bases + data.items * terms * terms
    work = coefficients + data.items * terms
    design = Design(degree, terms, size, x_frames, y_frames)
    screen = Screen(room, room, room, unsettled, unsettled)

    _find_extremes(item, data, ends, 1, room)
    with kl.as_leader():
        copy(room + item * ends, 2, x_frames + 2 * item)
        _make_frames(item, x_frames)
        y_frames[2 * item], y_frames[2 * item + 1], unsettled[item] = 0.0, 1.0, True
    for number in range(_MOST_PASSES):
        if unsettled[item] == 0:
            break
        with kl.as_leader():
            for k in range(size * size):
                grams[item * size * size + k] = 0.0
        _sum_products(
            item, data, design, unsettled, 1, 0, 1, screened, screen, number, bases, running, grams
        )
        with kl.as_leader():
            _solve_pass(item, grams, terms, number, bases, work, coefficients, unsettled)
    total = kl.lanes(0, np.float64)  # a lane for each power
    for j in range(terms):
        total += coefficients[item * terms + j] * kl.load(conversion + j * terms, 1, 0, terms)
    kl.store(powers + item * terms, 0, terms, total)
    with kl.as_leader():
        _unscale(item, powers, 1, terms, 1, x_frames, y_frames)
