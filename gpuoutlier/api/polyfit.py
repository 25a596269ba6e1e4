"""Polynomial least squares over any leading axes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import CPU, Array, Device, Origin, adopt, choose, follows_the_caller, to_host, work
from ..backend.arrays import is_masked
from ..errors import InputError
from ..options import whole_number
from ..regression.polyfit import fit_polynomials
from ..typing import (
    ArrayLike,
    DeviceName,
)

HIGHEST_DEGREE = 30


@follows_the_caller
def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    degree: int,
    *,
    weights: ArrayLike | float | None = None,
    device: DeviceName = "auto",
) -> NDArray[np.float64]:
    """Fit least-squares polynomials along the last axis, one for each index of the axes before it.

    Points that are masked, NaN, or 3e38 or more in size are left out. With too few distinct x
    values the degree is lowered, and the higher coefficients are zero.

    Args:
        x: (..., points). For a high degree over a narrow range far from zero, subtract an offset.
        y: (..., points). `x`, `y` and `weights` broadcast against each other.
        degree: From 0 to 30.
        weights: As in NumPy, each multiplies a residual before it is squared, so use 1 / sigma.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        Coefficients of shape (..., degree + 1), lowest power first; NaN for an item with no points.

    Raises:
        InputError: If the shapes do not match, a weight is negative, or a single fit has no points.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import gpuoutlier as go
        >>> go.polyfit([0, 1, 2, 3], [[1, 3, 5, 7], [4, 3, float("nan"), 1]], 1).round(9).tolist()
        [[1.0, 2.0], [4.0, -1.0]]
    """
    degree = whole_number(degree, "degree", 0, HIGHEST_DEGREE)
    given: dict[str, Any] = {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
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
