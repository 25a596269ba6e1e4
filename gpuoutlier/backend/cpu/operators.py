"""Arithmetic, built-in functions and memory access for the CPU, with the rules for their types."""

import ast
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from ..language.markers import MATHS
from .builder import Builder, Mismatch
from .types import BOOL, FLOAT, INT, Number, PointerTo, RecordOf, Value, constant, literal

# The instruction for floats, that for integers, and what Python does.
_ARITHMETIC: dict[type, tuple[str | None, str | None, Any]] = {
    ast.Add: ("fadd", "add", operator.add),
    ast.Sub: ("fsub", "sub", operator.sub),
    ast.Mult: ("fmul", "mul", operator.mul),
    ast.Div: ("fdiv", None, operator.truediv),
    ast.FloorDiv: (None, "sdiv", operator.floordiv),
    ast.Mod: (None, "srem", operator.mod),
    ast.BitAnd: (None, "and", operator.and_),
    ast.BitOr: (None, "or", operator.or_),
    ast.BitXor: (None, "xor", operator.xor),
    ast.LShift: (None, "shl", operator.lshift),
    ast.RShift: (None, "ashr", operator.rshift),
}
_RELATIONS: dict[type, str] = {
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_BITWISE = ast.BitAnd, ast.BitOr, ast.BitXor
# The library takes one lane at a time, so one copy of those 32 calls serves a whole kernel.
_OUT_OF_LINE = """
define internal {vector} @{name}({parameters}) noinline nounwind {{
  %result = call {vector} @{intrinsic}({parameters})
  ret {vector} %result
}}
declare {vector} @{intrinsic}({parameters})"""


def number_type(value: Value) -> Number:
    if isinstance(value.type, Number):
        return value.type
    if value.known is None:
        raise Mismatch("needs a number")
    return INT


def common_type(first: Value, second: Value) -> Number:
    one, other = number_type(first), number_type(second)
    if one == other:
        return one
    if one.count and other.count:
        raise Mismatch(f"mixes {one} with {other}")
    if one.count or other.count:
        return one if one.count else other
    return FLOAT if one.is_float or other.is_float else INT


def integer(out: Builder, value: Value) -> Value:
    if number_type(value) not in (INT, BOOL):
        raise Mismatch(f"has {value.type} where a whole number belongs")
    return out.convert(value, INT)


def truth(out: Builder, value: Value) -> Value:
    if number_type(value).count:
        raise Mismatch("branches on lanes; choose with `where`")
    return out.convert(value, BOOL)


def binary(out: Builder, operation: type, left: Value, right: Value) -> Value:
    if isinstance(left.type, PointerTo) and operation is ast.Add:
        return out.make(left.type, _offset(left.type.item.llvm, left, integer(out, right)))
    kind, (for_floats, for_integers, fold) = common_type(left, right), _ARITHMETIC[operation]
    if not kind.count and (operation is ast.Div or (kind == BOOL and operation not in _BITWISE)):
        kind = FLOAT if operation is ast.Div else INT
    name = for_floats if kind.is_float else for_integers
    is_division = name in ("sdiv", "srem")
    if (
        not name
        or (kind.count and is_division)
        or (kind.dtype == "bool" and operation not in _BITWISE)
    ):
        raise Mismatch(f"cannot be done to {kind}")
    left, right = out.convert(left, kind), out.convert(right, kind)
    if left.known is not None and right.known is not None and right.known > 0:
        return constant(fold(left.known, right.known), kind)
    if is_division:
        return _floored(out, name, left, right)
    if kind.count and kind.is_float:
        name += " contract"
    elif kind == INT and name in ("add", "sub", "mul"):
        name += " nsw"
    elif name == "ashr" and not kind.is_signed:
        name = "lshr"
    return out.make(kind, f"{name} {left}, {right.code}")


def _floored(out: Builder, name: str, left: Value, right: Value) -> Value:
    """Python's quotient or remainder. Dividing by zero must not stop the process."""
    if right.known and right.known > 0 and right.known.bit_count() == 1:
        if name == "sdiv":
            return out.make(INT, f"ashr {left}, {right.known.bit_length() - 1}")
        return out.make(INT, f"and {left}, {right.known - 1}")
    return out.helper(f"floored_{name}", _FLOORED, INT, left, right, wanted=name)


_FLOORED = """
define internal i64 @{name}(i64 %a, i64 %given) alwaysinline {{
  %none = icmp eq i64 %given, 0
  %b = select i1 %none, i64 1, i64 %given
  %quotient = sdiv i64 %a, %b
  %rest = srem i64 %a, %b
  %signs = xor i64 %rest, %b
  %differ = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %rest, 0
  %over = and i1 %differ, %inexact
  %less = sext i1 %over to i64
  %sdiv = add i64 %quotient, %less
  %more = and i64 %b, %less
  %srem = add i64 %rest, %more
  ret i64 %{wanted}
}}"""


def compare(out: Builder, relation: type, left: Value, right: Value) -> Value:
    kind, name = common_type(left, right), _RELATIONS[relation]
    left, right = out.convert(left, kind), out.convert(right, kind)
    if left.known is not None and right.known is not None:
        return literal(getattr(operator, name)(left.known, right.known))
    if kind.is_float:
        test = "fcmp une" if name == "ne" else f"fcmp o{name}"
    else:
        test = f"icmp {'' if name in ('eq', 'ne') else 's' if kind.is_signed else 'u'}{name}"
    return out.make(Number("bool", kind.count), f"{test} {left}, {right.code}")


def unary(out: Builder, sign: type, value: Value) -> Value:
    if sign is ast.Not:
        value = truth(out, value)
    kind = number_type(value)
    if sign is not ast.USub:
        return binary(out, ast.BitXor, value, literal(True if kind.dtype == "bool" else -1))
    if not kind.is_float:
        return binary(out, ast.Sub, literal(0), value)
    return literal(-value.known) if value.known is not None else out.make(kind, f"fneg {value}")


def select(out: Builder, test: Value, chosen: Value, otherwise: Value) -> Value:
    kind = common_type(chosen, otherwise)
    if number_type(test).dtype != "bool":
        raise Mismatch("needs a comparison to choose by")
    if test.type.count > kind.count:
        raise Mismatch("needs one choice to be lanes, as `0 * x + 1` is")
    chosen, otherwise = out.convert(chosen, kind), out.convert(otherwise, kind)
    if test.known is not None:
        return chosen if test.known else otherwise
    return out.make(kind, f"select {test}, {chosen}, {otherwise}")


def extreme(relation: type, out: Builder, first: Value, second: Value) -> Value:
    """Python's rule: the first operand, unless the second beats it."""
    kind = common_type(first, second)
    first, second = (out.convert(one, INT if kind == BOOL else kind) for one in (first, second))
    return select(out, compare(out, relation, second, first), second, first)


def _magnitude(out: Builder, value: Value) -> Value:
    if (kind := number_type(value)).is_float:
        return out.call(f"llvm.fabs.{kind.suffix}", kind, value)
    return extreme(ast.Gt, out, integer(out, value), unary(out, ast.USub, value))


def _mathematical(function: Any, out: Builder, *operands: Value) -> Value:
    kind = common_type(operands[0], operands[-1])
    kind = kind if kind.count else FLOAT
    if not kind.is_float or len(operands) != 1 + (function in (math.atan2, math.pow)):
        raise Mismatch("has the wrong arguments")
    name, values = f"{function.__name__}.{kind.suffix}", [out.convert(v, kind) for v in operands]
    if function is math.sqrt or not kind.count:
        return out.call(f"llvm.{name}", kind, *values)
    parameters = ", ".join(f"{kind.llvm} %x{k}" for k in range(len(values)))
    fill = {"vector": kind.llvm, "parameters": parameters, "intrinsic": f"llvm.{name}"}
    return out.helper(name, _OUT_OF_LINE, kind, *values, **fill)


FUNCTIONS: dict[Any, Callable[..., Value]] = {
    min: functools.partial(extreme, ast.Lt),
    max: functools.partial(extreme, ast.Gt),
    abs: _magnitude,
    int: lambda out, value: out.convert(value, INT),
    float: lambda out, value: out.convert(value, FLOAT),
    **{function: functools.partial(_mathematical, function) for function in MATHS},
}


def _offset(item: str, place: Value, count: Value) -> str:
    return f"getelementptr {item}, {place}, {count}"


def item_at(out: Builder, owner: Value, index: Value) -> Value:
    """Where `owner[index]` lies."""
    if isinstance(owner.type, RecordOf):
        whole = f"[{owner.type.layout.itemsize} x i8]"
        return out.make(owner.type, _offset(whole, owner, integer(out, index)))
    if not isinstance(owner.type, PointerTo):
        raise Mismatch("indexes what is not a pointer")
    return binary(out, ast.Add, owner, index)


def field_at(out: Builder, record: Value, name: str) -> tuple[Value, bool]:
    """Where a record's field lies, and whether it is an array."""
    if not isinstance(record.type, RecordOf) or name not in (record.type.layout.names or ()):
        raise Mismatch(f"has no field `{name}`")
    field, offset = record.type.layout.fields[name]  # type: ignore[index, misc]
    kind = RecordOf(field.base) if field.base.names else PointerTo(Number(field.base.name))
    return out.make(kind, _offset("i8", record, literal(offset))), bool(field.shape)


def read(out: Builder, place: Value) -> Value:
    if isinstance(place.type, RecordOf):
        return place
    item = place.type.item
    return out.convert(out.make(item, f"load {item.llvm}, {place}, align 1"), item.widened)


def write(out: Builder, place: Value, value: Value) -> None:
    if isinstance(place.type, RecordOf):
        size = literal(place.type.layout.itemsize)
        source = out.convert(value, place.type)
        out.call("llvm.memmove.p0.p0.i64", None, place, source, size, literal(False))
    else:
        out.do(f"store {out.convert(value, place.type.item)}, {place}, align 1")
