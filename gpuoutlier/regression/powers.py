"""From the well-conditioned polynomials that are fitted to plain powers of the input."""

import functools

import numpy as np

from ..backend import Array, Device, language as kl


def chebyshev_to_powers(device: Device, coefficients: Array, bands: int) -> Array:
    """The last axis holds the constant, then degree 1 of each band, degree 2 of each, and so on."""
    return coefficients @ conversion_on(device, coefficients.shape[-1], bands)


@functools.cache
def conversion_on(device: Device, terms: int, bands: int) -> Array:
    matrix, degree = np.eye(terms), (terms - 1) // bands
    for order in range(2, degree + 1):
        powers = np.polynomial.chebyshev.cheb2poly([0] * order + [1])
        for band in range(bands):
            row = matrix[1 + (order - 1) * bands + band]
            row[0], row[1 + band :: bands][:order] = powers[0], powers[1:]
    return device.constant(matrix)


def in_input_units(device: Device, powers: Array, x_frames: Array, y_frames: Array) -> Array:
    """Undo the frames of coefficients of shape (items, responses, terms)."""
    result = powers.astype(np.float64, order="C")
    items, responses, terms = result.shape
    frames = (device.xp.ascontiguousarray(frame, np.float64) for frame in (x_frames, y_frames))
    bands = x_frames.shape[1]
    device.run(unscale, items * responses, result, responses, terms, bands, *frames, cost=terms**2)
    return result


@kl.kernel(kl.Scope.THREAD)
def unscale(
    index: int, powers: kl.Pointer, responses: int, terms: int, bands: int, x_frames: kl.Pointer,
    y_frames: kl.Pointer,
) -> None:  # fmt: skip
    row, degree = powers + index * terms, (terms - 1) // bands
    for band in range(bands):
        frame = x_frames + 2 * (index // responses * bands + band)
        # Synthetic division moves the origin to where x is zero; only then is the scale undone.
        for lowest in range(degree):
            for k in range(degree - lowest):
                above = 1 + (degree - 1 - k) * bands + band
                row[max(above - bands, 0)] -= frame[0] * frame[1] * row[above]
        factor = 1.0
        for power in range(degree):
            factor *= frame[1]
            row[1 + power * bands + band] *= factor
    for term in range(terms):
        row[term] /= y_frames[2 * index + 1]
    row[0] += y_frames[2 * index]
