"""Runs kernels as the Python that they are, with bounds checks, `print` and the debugger."""

import builtins
import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .markers import MATHS, PRIMITIVES, Fixed, Kernel
from .values import CheckedPointer, lanewise


class Interpreter:
    is_on = os.environ.get("GPUOUTLIER_INTERPRET", "0") not in ("", "0")


@contextlib.contextmanager
def interpreting() -> Iterator[None]:
    before, Interpreter.is_on = Interpreter.is_on, True
    try:
        yield
    finally:
        Interpreter.is_on = before


class Rebinding:
    """Copies of functions in which some names from outside mean something else.

    A copy shares its code with the original, so tracebacks and breakpoints find the same lines.
    """

    def __init__(self, replacements: dict[Any, Any]) -> None:
        self.replacements = dict(replacements)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _Module(value, self)
        if not callable(value) or not value.__hash__:
            return value
        if value not in self.replacements and type(value) is FunctionType:
            self._copy(value)
        return self.replacements.get(value, value)

    def _copy(self, function: FunctionType) -> None:
        if function in PRIMITIVES or function.__globals__.get("__name__", "").startswith("numpy"):
            return
        given = function.__closure__ or ()
        names, cells = _Names(function.__globals__, self), tuple(CellType() for _ in given)
        copy = FunctionType(function.__code__, names, None, function.__defaults__, cells)
        copy.__kwdefaults__, self.replacements[function] = function.__kwdefaults__, copy
        for cell, original in zip(cells, given, strict=True):
            cell.cell_contents = self(original.cell_contents)


class _Names(dict[str, Any]):
    def __init__(self, names: dict[str, Any], rebind: Rebinding) -> None:
        super().__init__({key: names[key] for key in ("__name__", "__package__") if key in names})
        self.names, self.rebind = names, rebind

    def __missing__(self, name: str) -> Any:
        self[name] = self.rebind((self.names if name in self.names else vars(builtins))[name])
        return self[name]


class _Module:
    def __init__(self, module: ModuleType, rebind: Rebinding) -> None:
        self._module, self._rebind = module, rebind

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = self._rebind(getattr(self._module, name))
        return vars(self)[name]


def _extreme(beats: Any) -> Callable[..., Any]:
    """Python's rule: the first operand, unless a later one beats it."""
    pair = lanewise(lambda first, second: np.where(beats(second, first), second, first))
    return lambda *operands: functools.reduce(pair, operands if operands[1:] else operands[0])


ON_LANES: dict[Any, Any] = {
    **{function: lanewise(getattr(np, function.__name__)) for function in MATHS},
    math.pow: lanewise(lambda base, exponent: np.power(base * 1.0, exponent)),
    min: _extreme(np.less),
    max: _extreme(np.greater),
    int: lambda value: np.asarray(value).astype(np.int64)[()],
    float: np.float64,
}


def interpret(kernel: Kernel, count: int, arguments: tuple[Any, ...]) -> None:
    rebind = Rebinding(ON_LANES)

    def as_value(argument: Any) -> Any:
        if isinstance(argument, tuple):
            return type(argument)(*map(as_value, argument))
        if isinstance(argument, np.ndarray):
            return _pointer_to(argument)
        if isinstance(argument, int | float) and not isinstance(argument, Fixed):
            return np.asarray(argument)[()]
        return rebind(argument)

    values = list(map(as_value, arguments))
    with np.errstate(all="ignore"):
        for index in range(count):
            rebind(kernel.body)(np.int64(index), *values)


def _pointer_to(array: np.ndarray) -> CheckedPointer:
    """A strided array is passed as its first items, so the bounds are those of its owner."""
    owner, dtype = array, np.dtype(np.uint8 if array.dtype == bool else array.dtype)
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    low, high = np.lib.array_utils.byte_bounds(owner)
    before, after = ((end - array.ctypes.data) // dtype.itemsize for end in (low, high - 1))
    flat, strided = array.reshape(-1).view(dtype), np.lib.stride_tricks.as_strided
    if owner is array or not array.size:
        return CheckedPointer(flat)
    lowest = strided(flat, (1 - before,), (-dtype.itemsize,))[-1:]
    return CheckedPointer(strided(lowest, (after - before + 1,), (dtype.itemsize,)), -before)
