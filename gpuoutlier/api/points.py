"""Takes the caller's points or matches, and lays problems end to end."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, adopt, adopt_missing, choose
from ..consensus.model import Model
from ..consensus.rows import Stack
from ..errors import InputError


class Points(NamedTuple):
    model: Model
    shape: tuple[int, ...]  # of a mask
    first: Array  # (rows, dimension), floats
    second: Array | None  # targets or normals
    valid: Array | None  # (rows,)

    def stack(self, problems: int = 1) -> Stack:
        """As that many problems of one size."""
        starts = np.arange(problems + 1) * (len(self.first) // max(problems, 1))
        return Stack(self.first, self.second, self.valid, starts)


def is_pair(data: Any, model: Model, least_axes: int = 2) -> bool:
    """Whether this is (source, target), or (points, normals), of arrays with that many axes."""
    if not (model.matches or model.normals) or not isinstance(data, tuple | list) or len(data) != 2:
        return False
    if least_axes == 2:
        return model.matches or (isinstance(data, tuple) and np.ndim(data[0][:1]) >= 2)
    shape: Any = getattr(data[0], "shape", ())
    return len(shape) >= least_axes and shape[-1] < 4 and (model.matches or type(data) is tuple)


def as_points(data: Any, models: list[Model], valid: Any = None) -> Points:
    kind = models[0]
    if is_pair(data, kind):
        names = ("source", "target") if kind.matches else ("points", "normals")
        first, second = adopt_missing(data[0], names[0]), adopt_missing(data[1], names[1])
        if first.shape != second.shape:
            raise InputError(
                f"{' and '.join(names)} must have one shape, not {first.shape} and {second.shape}"
            )
        given = first.shape
    else:
        first, second = adopt_missing(data, "data"), None
        given = first.shape
        if kind.matches and first.ndim >= 2 and given[-1] in (4, 6):
            first, second = first[..., : given[-1] // 2], first[..., given[-1] // 2 :]
    fitting = [model for model in models if first.ndim >= 2 and first.shape[-1] == model.dimension]
    if not fitting or (kind.matches and second is None):
        wanted = " or ".join(f"(..., {model.dimension})" for model in models)
        wanted = f"(source, target), each {wanted}" if kind.matches else f"points of shape {wanted}"
        raise InputError(f"a {kind.name} fit takes {wanted}, but the shape is {given}")
    single = first.dtype == np.float32 and (second is None or second.dtype == np.float32)
    shape, dtype = first.shape[:-1], np.float32 if single else np.float64
    flat = math.prod(shape), first.shape[-1]
    first = first.astype(dtype, copy=False).reshape(flat)
    second = None if second is None else second.astype(dtype, copy=False).reshape(flat)
    return Points(fitting[0], shape, first, second, _as_mask(valid, shape))


def _as_mask(valid: Any, shape: tuple[int, ...]) -> Array | None:
    if valid is None:
        return None
    mask = adopt(np.ma.filled(valid, False) if np.ma.is_masked(valid) else valid, "valid")
    if mask.shape != shape:
        raise InputError(f"valid must have the shape {shape}, one for each point, not {mask.shape}")
    return mask.astype(bool, copy=False).ravel()


def joined(problems: Sequence[Points]) -> Stack:
    """They have one model and type, lie on one device, and all or none have a second array."""
    device = choose("auto", [problems[0].first], 0).device

    def join(arrays: list[Array]) -> Array:
        return None if arrays[0] is None else device.xp.concatenate(list(map(device.put, arrays)))

    with device.active():
        return Stack(
            join([one.first for one in problems]),
            join([one.second for one in problems]),
            join([one.valid for one in problems]),
            np.cumsum([0, *(len(one.first) for one in problems)]),
        )
