"""Turns a user's function into one of the language, by running it on symbols.

What it does to them is written down, and the rest (closures, lists, loops, helpers) is plain Python
that has run by then. So it needs no source, and two traces are the same only if they compute the
same. A branch on a symbol is followed both ways.
"""

import functools
import hashlib
import itertools
import math
import numbers
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from . import primitives
from .interpreter import Rebinding
from .markers import BUILTINS, MATHS, PRIMITIVES, Fixed, KernelError, element

_MOST_PATHS = 64
_MOST_STEPS = 20_000
_CALLED_AS = {
    **{function: function.__name__ for function in BUILTINS},
    **{function: f"math.{function.__name__}" for function in MATHS},
    **{function: f"kl.{function.__name__}" for function in PRIMITIVES},
}


class _Path:
    """One run, which takes the given ways at its first branches and `True` at any further."""

    def __init__(self, ways: list[bool]) -> None:
        self.ways, self.lines, self.forks = ways, list[str](), list[int]()

    def write(self, text: str) -> None:
        if len(self.lines) > _MOST_STEPS:
            raise KernelError(f"it takes more than {_MOST_STEPS:,} steps")
        self.lines.append(text)

    def compute(self, template: str, *operands: Any) -> "Symbol":
        name = f"v{len(self.lines)}"
        self.write(f"{name} = {template.format(*map(_text_of, operands))}")
        return Symbol(self, name)

    def branch(self, test: "Symbol") -> bool:
        self.forks.append(len(self.lines))
        self.write(f"if {test.name}:")
        if len(self.forks) > _MOST_PATHS:
            raise KernelError("a loop cannot depend on the data; use `for` over a fixed range")
        return len(self.forks) > len(self.ways) or self.ways[len(self.forks) - 1]


def _unary(template: str) -> Any:
    return lambda self: self.path.compute(template, self)


def _binary(symbol: str) -> tuple[Any, Any]:
    template = f"{{}} {symbol} {{}}"
    return (
        lambda self, other: self.path.compute(template, self, other),
        lambda self, other: self.path.compute(template, other, self),
    )


class Symbol:
    __array_ufunc__ = None

    def __init__(self, path: _Path, name: str) -> None:
        self.path, self.name = path, name

    def __bool__(self) -> bool:
        return self.path.branch(self)

    def __getitem__(self, index: Any) -> "Symbol":
        return self.path.compute("{}[{}]", self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.path.write(f"{self.name}[{_text_of(index)}] = {_text_of(value)}")

    def __iter__(self) -> Any:
        raise KernelError("an argument has no length; index it")

    def __pow__(self, exponent: Any) -> "Symbol":
        if isinstance(exponent, numbers.Real) and exponent in range(1, 9):
            return functools.reduce(Symbol.__mul__, [self] * int(float(exponent)))
        return self.path.compute("math.pow({}, {})", self, exponent)

    def __rpow__(self, base: Any) -> "Symbol":
        return self.path.compute("math.pow({}, {})", base, self)

    __add__, __radd__ = _binary("+")
    __sub__, __rsub__ = _binary("-")
    __mul__, __rmul__ = _binary("*")
    __truediv__, __rtruediv__ = _binary("/")
    __and__, __rand__ = _binary("&")
    __or__, __ror__ = _binary("|")
    __xor__, __rxor__ = _binary("^")
    __lt__, __gt__ = _binary("<")
    __le__, __ge__ = _binary("<=")
    __eq__, __ne__ = _binary("==")[0], _binary("!=")[0]
    __neg__, __pos__, __invert__ = _unary("-{}"), _unary("{}"), _unary("~{}")


def _text_of(value: Any) -> str:
    match value:
        case Symbol():
            return value.name
        case bool() | np.bool():
            return str(value)
        case Fixed():
            return f"FIXED_{value}"
        case numbers.Integral():
            return f"({int(value)})"
        case numbers.Real():
            return f"({float(value)!r})"
        case type() if issubclass(value, np.number):
            return f"np.{value.__name__}"
    raise KernelError(f"{value!r} is not a number")


def _run(function: FunctionType, arity: int, ways: list[bool]) -> _Path:
    path = _Path(ways)

    def recorded(callee: Callable[..., Any]) -> Callable[..., Any]:
        def call(*operands: Any) -> Any:
            if callee in (min, max) and len(operands) != 2:
                return functools.reduce(call, operands if operands[1:] else operands[0])
            if callee not in PRIMITIVES and not any(isinstance(one, Symbol) for one in operands):
                return callee(*operands)
            listed = ", ".join(["{}"] * len(operands))
            return path.compute(f"{_CALLED_AS[callee]}({listed})", *operands)

        return call

    rebind = Rebinding({callee: recorded(callee) for callee in _CALLED_AS} | SILENCED)
    result = rebind(function)(*(Symbol(path, f"a{k}") for k in range(arity)))
    path.write("return" if result is None else f"return 1.0 * {_text_of(result)}")
    return path


SILENCED = dict.fromkeys((print, breakpoint), lambda *values, **options: None)


def traced(function: FunctionType, arity: int) -> FunctionType:
    """The element function that does what this one does now. It returns nothing, or floats."""
    paths = itertools.count(1)

    def lines_after(ways: list[bool], start: int) -> list[str]:
        if next(paths) > 2 * _MOST_PATHS:
            raise KernelError(f"it branches in more than {_MOST_PATHS} ways; choose with `where`")
        path = _run(function, arity, ways)
        if len(path.forks) == len(ways):
            return path.lines[start:]
        stop = path.forks[len(ways)] + 1
        yes, no = (
            ["    " + one for one in lines_after([*ways, way], stop)] for way in (True, False)
        )
        return [*path.lines[start:stop], *yes, "else:", *no]

    parameters = ", ".join(f"a{k}" for k in range(arity))
    return _defined("\n    ".join([f"({parameters}):", *lines_after([], 0)]))


@functools.cache
def _defined(text: str) -> FunctionType:
    name = f"trace_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    names = {"__name__": "model", "math": math, "np": np, "kl": primitives}
    names |= {"inf": math.inf, "nan": math.nan} | {f"FIXED_{n}": Fixed(n) for n in range(256)}
    exec(source := f"def {name}{text}\n", names)
    function: Any = names[name]
    function.source = source
    return element(function)
