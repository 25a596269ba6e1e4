"""Polynomial least squares over any leading axes."""

import math
from typing import Any

import numpy as np

from ..backend import CPU, Array, Device, Origin, adopt, choose, follows_the_caller, to_host, work
from ..backend.arrays import is_masked
from ..errors import InputError
from ..options import whole_number
from ..regression.polyfit import fit_polynomials

HIGHEST_DEGREE = 30


@follows_the_caller
def polyfit(x: Any, y: Any, degree: int, *, weights: Any = None, device: str = "auto") -> Any:
    """Fit y by a polynomial of x along the last axis, for every index of the axes before it.

    `x`, `y` and `weights` broadcast against each other. As in NumPy, a weight multiplies the
    residual before it is squared, so use 1 / sigma. Points that are NaN, infinite or masked are
    left out. With too few distinct x values the fit has a lower degree and the rest of the
    coefficients are zero; a fit of a batch that has no points at all is NaN.

    Returns float64 coefficients of shape (..., degree + 1), lowest power first.

    >>> polyfit([0, 1, 2, 3], [[1, 3, 5, 7], [4, 3, float("nan"), 1]], 1).round(9)
    array([[ 1.,  2.],
           [ 4., -1.]])
    """
    degree = whole_number(degree, "degree", 0, HIGHEST_DEGREE)
    given = {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
    arrays = {name: adopt(value, name) for name, value in given.items()}
    shape = _common_shape(arrays)
    job = {work.POLYFIT: math.prod(shape) * (degree + 2) ** 2}
    chosen, origin = choose(device, list(arrays.values()), job).device, Origin.among(y, x)
    with chosen.active():
        home = chosen if chosen.holds(arrays.values(), 3) else CPU
        if math.prod(shape) == 0:
            return origin.restore(np.zeros((*shape[:-1], degree + 1)))
        squares = None if weights is None else _squared(home, arrays["weights"])
        for value in given.values():
            if is_masked(value):
                squares = home.put(~value.mask) * (True if squares is None else squares)

        def as_rows(array: Array) -> Array:
            array = home.put(array)
            whole = array if array.shape == shape else home.xp.broadcast_to(array, shape)
            return whole.reshape(-1, 1, shape[-1], 1)

        rows = as_rows(arrays["x"]), as_rows(arrays["y"])
        squares = None if squares is None else as_rows(squares)
        result = fit_polynomials(chosen, *rows, squares, degree).reshape(*shape[:-1], degree + 1)
        if len(shape) == 1 and all(map(math.isnan, to_host(result).tolist())):
            raise InputError("there are no points to fit: all are missing or have no weight")
        return origin.restore(result)


def _common_shape(arrays: dict[str, Array]) -> tuple[int, ...]:
    shapes, problem = {array.shape for array in arrays.values()}, "there are no points to fit"
    try:
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        if shape and shape[-1]:
            return shape
    except ValueError:
        problem = "the shapes do not match"
    listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    raise InputError(f"{problem}: {listed}")


def _squared(device: Device, weights: Array) -> Array:
    weights = device.put(weights).astype(np.float64)
    if bool(((weights < 0) | (weights > 1e100)).any()):
        raise InputError("weights must be finite and not negative")
    return weights * weights
