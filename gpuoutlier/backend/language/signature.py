"""What a kernel is specialised for: the kinds of its arguments, and the code that it reaches."""

import builtins
import functools
import hashlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .markers import ELEMENTS, Fixed

# int or float (the types), a dtype name (an array), an element function, a record's layout,
# (Fixed, value) or (named tuple class, *kinds)
type Kind = Any
Layout = np.dtypes.VoidDType


def kinds_of(arguments: tuple[Any, ...]) -> tuple[Kind, ...]:
    # This runs at every launch on a GPU, so the usual kinds cost no call.
    kinds: list[Kind] = []
    for argument in arguments:
        own = type(argument)
        if own is int or own is float:
            kinds.append(own)
        elif own is Fixed:
            kinds.append((Fixed, argument))
        elif own is FunctionType or own is Layout:
            kinds.append(argument)
        elif isinstance(argument, tuple):
            is_constant = hasattr(own, "compiled_in")
            kinds.append(_remembered(argument) if is_constant else (own, *kinds_of(argument)))
        elif argument.flags.c_contiguous and argument.ndim:
            kinds.append(_DTYPE_NAMES[argument.dtype])
        else:
            raise TypeError("a kernel takes Python numbers and contiguous arrays only")
    return tuple(kinds)


@functools.cache
def _remembered(constants: tuple[Any, ...]) -> Kind:
    """A named tuple whose class has `compiled_in` holds only what kernels are compiled for."""
    return (type(constants), *kinds_of(constants))


# Strings, because a dtype compares equal to `int` or `float`.
_DTYPE_NAMES = {np.dtype(code): np.dtype(code).name for code in "bBhHiIlLqQfd"}
_DTYPE_NAMES[np.dtype(bool)] = "uint8"


def is_constant(value: Any) -> bool:
    """Whether an element function may read it from outside. `fingerprint` sees all of these."""
    if isinstance(value, type):
        return issubclass(value, np.number)
    return isinstance(value, int | float | Layout)


def surroundings(function: FunctionType) -> Mapping[str, Any]:
    """What the names that it does not assign stand for."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    enclosed = {name: cell.cell_contents for name, cell in cells}
    return ChainMap(enclosed, function.__globals__, vars(builtins))


def _read_by(function: FunctionType) -> list[Any]:
    """Every value from outside that it may read."""
    code, outside = function.__code__, surroundings(function)
    values, seen = [outside.get(name) for name in code.co_freevars + code.co_names], set()
    for value in values:
        if isinstance(value, ModuleType) and value not in seen:
            seen.add(value)
            values += map(vars(value).get, code.co_names)
    return values


@functools.cache
def reachable(function: FunctionType) -> list[FunctionType]:
    """The element functions that `function` needs, callees first, ending with itself."""
    found: dict[FunctionType, None] = {}
    for value in _read_by(function):
        if isinstance(value, FunctionType) and value in ELEMENTS and value is not function:
            found.update(dict.fromkeys(reachable(value)))
    return [*found, function]


def passed(kinds: tuple[Kind, ...]) -> Iterator[FunctionType]:
    """The element functions among a kernel's arguments."""
    for kind in kinds:
        if isinstance(kind, tuple):
            yield from passed(kind)
        elif isinstance(kind, FunctionType):
            yield kind


def fingerprint(value: Any) -> str:
    """Text that is the same in another process only if a kernel would do the same with it."""
    if isinstance(value, tuple):
        return f"({','.join(map(fingerprint, value))})"
    if isinstance(value, FunctionType) and value in ELEMENTS:
        return _digest(value)
    if is_constant(value) or isinstance(value, str):
        return f"{type(value).__name__} {value!r}"
    return f"{getattr(value, '__name__', '')}{getattr(value, '_fields', '')}"


@functools.cache
def _digest(function: FunctionType) -> str:
    code = function.__code__
    outside = fingerprint(tuple(one for one in _read_by(function) if one is not function))
    parts = code.co_code, code.co_consts, code.co_names, code.co_argcount, ELEMENTS[function]
    return hashlib.sha256(repr((parts, outside)).encode()).hexdigest()
