"""Takes the caller's points or matches, and lays problems end to end."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, choose
from ..consensus.model import Model
from ..consensus.rows import Stack
from ..errors import InputError
from .foreign import numbers_of
from .masks import row_mask


class Points(NamedTuple):
    model: Model
    shape: tuple[int, ...]  # of a mask
    first: Array  # (rows, dimension), floats
    second: Array | None  # targets or normals
    valid: Array | None  # (rows,)
    scores: Array | None  # (rows,), float64

    def stack(self, problems: int = 1) -> Stack:
        """As that many problems of one size."""
        starts = np.arange(problems + 1) * (len(self.first) // max(problems, 1))
        return Stack(self.first, self.second, self.valid, starts, self.scores)


def is_pair(data: Any, model: Model, least_axes: int = 2) -> bool:
    """Whether this is (source, target), or (points, normals), of arrays with that many axes."""
    if not (model.matches or model.normals) or not isinstance(data, tuple | list) or len(data) != 2:
        return False
    if least_axes == 2:
        is_nested = isinstance(data, list) and isinstance(data[0], list)
        return model.matches or (not is_nested and _is_rows(data[0]))
    shape: Any = getattr(data[0], "shape", ())
    return len(shape) >= least_axes and shape[-1] < 4 and (model.matches or type(data) is tuple)


def _is_rows(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and hasattr(value[0], "__len__")
    return getattr(value, "ndim", 0) >= 2


def model_for(points: Points, models: list[Model]) -> Model:
    """Which of another shape's definitions suits points that were taken already."""
    for model in models:
        if model.dimension == points.model.dimension:
            return model
    raise InputError(_wrong_shape(models, (*points.shape, points.model.dimension)))


def as_points(data: Any, models: list[Model], valid: Any = None, scores: Any = None) -> Points:
    kind = models[0]
    if is_pair(data, kind):
        names = _names(kind)
        first, second = numbers_of(data[0], names[0]), numbers_of(data[1], names[1])
        if kind.target_dimension:
            rows = first.shape[:-1]
            if first.shape + second.shape != (*rows, kind.dimension, *rows, kind.target_dimension):
                raise InputError(_wrong_shape(models, first.shape, second.shape))
        elif first.shape != second.shape:
            raise InputError(
                f"{' and '.join(names)} must have one shape, not {first.shape} and {second.shape}"
            )
        given = first.shape
    elif isinstance(data, tuple) and len(data) == 2 and _is_rows(data[0]):
        raise InputError(f"the {kind.name} fit takes one array of points, not a pair of arrays")
    else:
        first, second = numbers_of(data, "data"), None
        given = first.shape
        for model in models:
            if model.matches and len(given) >= 2 and given[-1] == model.width:
                first, second = first[..., : model.dimension], first[..., model.dimension :]
    fitting = [model for model in models if first.ndim >= 2 and first.shape[-1] == model.dimension]
    if not fitting or (kind.matches and second is None):
        raise InputError(_wrong_shape(models, given))
    single = first.dtype == np.float32 and (second is None or second.dtype == np.float32)
    shape, dtype = first.shape[:-1], np.float32 if single else np.float64
    first = first.astype(dtype, copy=False).reshape(math.prod(shape), first.shape[-1])
    if second is not None:
        second = second.astype(dtype, copy=False).reshape(len(first), second.shape[-1])
    mask = None if valid is None else row_mask(valid, shape).ravel()
    ranked = None if scores is None else _row_scores(scores, shape)
    return Points(fitting[0], shape, first, second, mask, ranked)


def _row_scores(scores: Any, shape: tuple[int, ...]) -> Array:
    array = numbers_of(scores, "scores")
    if array.shape != shape:
        raise InputError(f"scores must have the shape {shape}, one for each row, not {array.shape}")
    return array.astype(np.float64, copy=False).ravel()


def _names(model: Model) -> tuple[str, str]:
    if model.cameras == 1:
        return "points", "pixels"
    return ("source", "target") if model.matches else ("points", "normals")


def _wrong_shape(models: list[Model], given: tuple[int, ...], *second: tuple[int, ...]) -> str:
    kind, dimensions = models[0], [model.dimension for model in models]
    wanted = " or ".join(f"(..., {dimension})" for dimension in dimensions)
    if kind.target_dimension:
        return (
            f"the {kind.name} fit takes ({', '.join(_names(kind))}), of shapes {wanted} and "
            f"(..., {kind.target_dimension}) with the same rows, or {kind.width} columns, "
            f"not {' and '.join(map(str, (given, *second)))}"
        )
    if kind.matches:
        return (
            f"the {kind.name} fit takes (source, target), each {wanted}, but the shape is {given}"
        )
    text = f"the {kind.name} fit takes points of shape {wanted}, but the shape is {given}"
    if len(given) == 2 and given[0] in dimensions:
        return f"{text}; put each point in a row"
    if len(given) >= 2 and given[-1] > 3:
        return f"{text}; pass only the columns of the coordinates"
    return text


def joined(problems: Sequence[Points]) -> Stack:
    """They have one model and type, lie on one device, and all or none have a second array."""
    device = choose("auto", [problems[0].first]).device

    def join(arrays: list[Array]) -> Array:
        return None if arrays[0] is None else device.xp.concatenate(list(map(device.put, arrays)))

    with device.active():
        return Stack(
            join([one.first for one in problems]),
            join([one.second for one in problems]),
            join([one.valid for one in problems]),
            np.cumsum([0, *(len(one.first) for one in problems)]),
            join([one.scores for one in problems]),
        )
