"""What a kernel is specialised for: the kinds of its arguments, and the code that it reaches."""

import functools
import hashlib
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from .language import ELEMENTS, Fixed

# int or float (the types), a dtype name (an array), an element function, (Fixed, value) or
# (named tuple class, *kinds)
Kind: TypeAlias = Any


def kinds_of(arguments: tuple[Any, ...]) -> tuple[Kind, ...]:
    # This runs at every launch, so the usual kinds cost no call.
    kinds: list[Kind] = []
    for argument in arguments:
        own = type(argument)
        if own is int or own is float:
            kinds.append(own)
        elif own is Fixed:
            kinds.append((Fixed, argument))
        elif own is FunctionType:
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
def _remembered(record: tuple[Any, ...]) -> Kind:
    """A named tuple whose class has `compiled_in` holds only Fixed and element functions."""
    return (type(record), *kinds_of(record))


# Strings, because a dtype compares equal to `int` or `float`.
_DTYPE_NAMES = {np.dtype(code): np.dtype(code).name for code in "bBhHiIlLqQfd"}
_DTYPE_NAMES[np.dtype(bool)] = "uint8"


@functools.cache
def reachable(function: FunctionType) -> list[FunctionType]:
    """The element functions that `function` needs, callees first, ending with itself."""
    found: dict[FunctionType, None] = {}
    for value in _globals_used(function):
        if isinstance(value, FunctionType) and value in ELEMENTS:
            found.update(dict.fromkeys(reachable(value)))
    return [*found, function]


def passed(kinds: tuple[Kind, ...]) -> Iterator[FunctionType]:
    """The element functions among a kernel's arguments."""
    for kind in kinds:
        if isinstance(kind, tuple):
            yield from passed(kind)
        elif isinstance(kind, FunctionType):
            yield kind


def needed(body: FunctionType, kinds: tuple[Kind, ...]) -> list[FunctionType]:
    """The element functions of a kernel with such arguments, callees first."""
    return list(dict.fromkeys(f for root in (*passed(kinds), body) for f in reachable(root)))


def fingerprint(function: FunctionType, *more: object) -> str:
    """A digest that changes with the function, its callees and the constants they read."""
    parts = list(more)
    for callee in reachable(function):
        code = callee.__code__
        parts += [code.co_code, code.co_consts, code.co_names, ELEMENTS[callee]]
        for value in _globals_used(callee):
            parts.append(value if isinstance(value, int | float) else getattr(value, "_fields", 0))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _globals_used(function: FunctionType) -> Iterator[Any]:
    scope, names = function.__globals__, function.__code__.co_names
    for value in (scope[name] for name in names if name in scope):
        if isinstance(value, ModuleType):
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield value
