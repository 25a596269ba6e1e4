"""The types of the language's values, and how LLVM spells them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..language.markers import LANES, Fixed
from ..language.signature import Kind

ITEMS = {"bool": "i1", "float32": "float", "float64": "double"} | {
    f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def bits_of(dtype: str) -> int:
    return 1 if dtype == "bool" else 8 * np.dtype(dtype).itemsize


@dataclass(frozen=True)
class Number:
    """One number, or several side by side. A variable holds int64, float64 or bool, or lanes."""

    dtype: str
    count: int = 0

    def __str__(self) -> str:
        return f"{self.dtype} lanes" if self.count else self.dtype

    @property
    def llvm(self) -> str:
        return f"<{self.count} x {ITEMS[self.dtype]}>" if self.count else ITEMS[self.dtype]

    @property
    def is_float(self) -> bool:
        return self.dtype[0] == "f"

    @property
    def is_signed(self) -> bool:
        return self.dtype[0] == "i"

    @property
    def suffix(self) -> str:
        """In the names of LLVM's intrinsics."""
        item = f"{'f' if self.is_float else 'i'}{bits_of(self.dtype)}"
        return f"v{self.count}{item}" if self.count else item

    @property
    def widened(self) -> "Number":
        """The type in which it is read from memory."""
        return self if self.count else FLOAT if self.is_float else INT


@dataclass(frozen=True)
class PointerTo:
    item: Number
    llvm = "ptr"


@dataclass(frozen=True)
class RecordOf:
    layout: np.dtype
    llvm = "ptr"


@dataclass(frozen=True)
class TupleOf:
    named: Any
    fields: tuple[Any, ...]


@dataclass(frozen=True)
class Static:
    """What the code is compiled for, and so takes no room: Fixed, a function, a dtype, or None."""

    own_type: type  # A dtype would otherwise equal whatever converts to it.
    value: Any


INT, FLOAT, BOOL = Number("int64"), Number("float64"), Number("bool")
MASK = Number("bool", LANES)


class Value(NamedTuple):
    type: Any
    code: Any = None  # a register or a constant; for a tuple, its fields' values
    known: Any = None  # a scalar's value, if that is known while compiling

    def __str__(self) -> str:
        return f"{self.type.llvm} {self.code}"

    def leaves(self) -> Iterator["Value"]:
        """The parts that exist when the code runs."""
        if isinstance(self.type, TupleOf):
            for field in self.code:
                yield from field.leaves()
        elif not isinstance(self.type, Static):
            yield self


def static(value: Any) -> Value:
    return Value(Static(type(value), value), None, int(value) if isinstance(value, Fixed) else None)


NOTHING = static(None)


def assembled(kind: Any, make_leaf: Any) -> Value:
    """A value of this type, from what `make_leaf(type)` gives for each leaf in turn."""
    if isinstance(kind, TupleOf):
        return Value(kind, [assembled(field, make_leaf) for field in kind.fields])
    return static(kind.value) if isinstance(kind, Static) else make_leaf(kind)


def constant(number: Any, kind: Number) -> Value:
    """Converted as C would."""
    if kind.is_float:
        with np.errstate(over="ignore"):
            text = f"0x{np.float64(np.dtype(kind.dtype).type(number)).view(np.uint64):016X}"
    elif kind.dtype == "bool":
        text = str(bool(number)).lower()
    else:
        half = 1 << bits_of(kind.dtype) - 1
        text = str((int(number) + half) % (2 * half) - half)
    if kind.count:
        return Value(kind, f"splat ({ITEMS[kind.dtype]} {text})")
    return Value(kind, text, {INT: int, FLOAT: float, BOOL: bool}.get(kind, lambda _: None)(number))


def literal(value: Any) -> Value:
    if isinstance(value, Fixed) or not isinstance(value, int | float):
        return static(value)
    kind = BOOL if isinstance(value, bool) else INT if isinstance(value, int) else FLOAT
    return constant(value, kind)


def type_of(kind: Kind) -> Any:
    if isinstance(kind, str):
        return PointerTo(Number(kind))
    if kind is int or kind is float:
        return INT if kind is int else FLOAT
    if not isinstance(kind, tuple):
        return static(kind).type
    if kind[0] is Fixed:
        return static(kind[1]).type
    return TupleOf(kind[0], tuple(map(type_of, kind[1:])))
