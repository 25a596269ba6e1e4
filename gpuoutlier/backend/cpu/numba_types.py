"""Teaches Numba the values of `language.py`: pointers, lanes and fixed integers."""

import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from ..language import LANES, Fixed
from ..signature import Kind, fingerprint

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


class PointerType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pointer[{dtype}]")


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes[{dtype}]")


class FixedType(types.Type):
    def __init__(self, value: int) -> None:
        self.value = value
        super().__init__(f"Fixed[{value}]")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        # With no way to a float, Numba would turn a float beside it into an integer instead.
        return {types.int64: Conversion.promote, types.float64: Conversion.safe}.get(other)

    def unify(self, context: Any, other: Any) -> Any:
        return types.int64 if isinstance(other, types.Integer | FixedType) else None


class ElementType(types.Callable):
    """An element function as a value. It holds only a name, which Numba's cache can compare."""

    functions: ClassVar[dict[str, FunctionType]] = {}

    @classmethod
    def of(cls, function: FunctionType) -> "ElementType":
        name = f"{function.__module__}.{function.__name__}.{fingerprint(function)}"
        cls.functions[name] = function
        return cls(name)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        known = context.resolve_value_type(self.get_impl_key(None))
        return known.get_call_type(context, arguments, keywords)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, call_signature: Any) -> FunctionType:
        return self.functions[self.name]


def numba_type(kind: Kind) -> Any:
    if isinstance(kind, FunctionType):
        return ElementType.of(kind)
    if isinstance(kind, str):
        return PointerType(getattr(types, kind))
    if not isinstance(kind, tuple):
        return types.int64 if kind is int else types.float64
    if kind[0] is Fixed:
        return FixedType(int(kind[1]))
    return types.BaseTuple.from_types([numba_type(field) for field in kind[1:]], kind[0])


def _represent(numba_class: type, llvm_type: Callable[[Any, Any], Any]) -> None:
    @register_model(numba_class)
    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, kind: Any) -> None:
            super().__init__(manager, kind, llvm_type(manager, kind))


def _item_type(manager: Any, kind: Any) -> Any:
    return manager.lookup(kind.dtype).get_value_type()


_represent(FixedType, lambda manager, kind: I64)
_represent(ElementType, lambda manager, kind: I8)
_represent(PointerType, lambda manager, kind: _item_type(manager, kind).as_pointer())
_represent(LanesType, lambda manager, kind: ir.VectorType(_item_type(manager, kind), LANES))


@unbox(PointerType)
def _unbox_pointer(kind: Any, array: Any, unboxer: Any) -> Any:
    # The caller's reference keeps the array alive, so the buffer can be let go at once.
    view = unboxer.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(unboxer.builder, unboxer.pyapi.get_buffer(array, view))
    slot = unboxer.builder.bitcast(view, unboxer.context.get_value_type(kind).as_pointer())
    address = unboxer.builder.load(slot)
    unboxer.pyapi.release_buffer(view)
    return NativeValue(address, is_error=failed)


@unbox(FixedType)
def _unbox_fixed(kind: Any, value: Any, unboxer: Any) -> Any:
    return NativeValue(I64(kind.value))


@unbox(ElementType)
def _unbox_element(kind: Any, value: Any, unboxer: Any) -> Any:
    return NativeValue(I8(0))


typeof_impl.register(Fixed)(lambda value, context: FixedType(int(value)))
lower_constant(FixedType)(lambda context, builder, kind, value: I64(kind.value))


@lower_cast(FixedType, types.Number)
def _fixed_to_number(context: Any, builder: Any, kind: Any, target: Any, value: Any) -> Any:
    return context.get_constant(target, kind.value)


class Call:
    """One call being compiled: its argument types and values, and ways to convert them."""

    def __init__(self, context: Any, builder: Any, call_signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = call_signature.args, call_signature.return_type

    def integer(self, position: int) -> Any:
        value, kind = self.values[position], self.types[position]
        return self.context.cast(self.builder, value, kind, types.int64)

    def convert(self, value: Any, source: Any, target: Any) -> Any:
        """Convert a scalar or lanes to `target`, copying a scalar to every lane if need be."""
        if not isinstance(target, LanesType):
            return self.context.cast(self.builder, value, source, target)
        vector = self.context.get_value_type(target)
        if isinstance(source, LanesType):
            return getattr(self.builder, _conversion(source.dtype, target.dtype))(value, vector)
        if isinstance(source, FixedType):
            value, source = I64(source.value), types.int64
        scalar = self.context.cast(self.builder, value, source, target.dtype)
        return self.pick(self.builder.insert_element(vector(None), scalar, I32(0)), [0] * LANES)

    def argument(self, position: int, target: Any) -> Any:
        return self.convert(self.values[position], self.types[position], target)

    def pick(self, vector: Any, positions: Any) -> Any:
        order = ir.Constant(ir.VectorType(I32, len(positions)), list(positions))
        return self.builder.shuffle_vector(vector, vector, order)


def _conversion(source: Any, target: Any) -> str:
    signed = getattr(source, "signed", False)
    narrower = getattr(source, "bitwidth", 1) < getattr(target, "bitwidth", 1)
    if isinstance(source, types.Float):
        if isinstance(target, types.Float):
            return "fpext" if narrower else "fptrunc"
        return "fptosi"
    if isinstance(target, types.Float):
        return "sitofp" if signed else "uitofp"
    return ("sext" if signed else "zext") if narrower else "trunc"


def define(
    function: Any, result: Callable[..., Any], *patterns: tuple[Any, ...]
) -> Callable[[Callable[[Call], Any]], None]:
    """Give `function` a rule for its result type (None: does not apply) and a way to emit it."""

    def register(emit: Callable[[Call], Any]) -> None:
        class Typing(AbstractTemplate):
            key = function

            def generic(self, arguments: Any, keywords: Any) -> Any:
                arguments = [types.unliteral(argument) for argument in arguments]
                returned = result(*arguments)
                return None if returned is None else signature(returned, *arguments)

        infer_global(function, types.Function(Typing))

        def lower(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
            value = emit(Call(context, builder, call_signature, values))
            return context.get_dummy_value() if value is None else value

        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lower)

    return register


def widened(dtype: Any) -> Any:
    """The type in which a stored value is read."""
    if isinstance(dtype, LanesType):
        return dtype
    return types.float64 if isinstance(dtype, types.Float) else types.int64


def common_lanes(*kinds: Any) -> Any:
    """The one lanes type among some operands; None if there is none or they disagree."""
    found = {kind for kind in kinds if isinstance(kind, LanesType)}
    return found.pop() if len(found) == 1 else None


def _address(call: Call) -> Any:
    return call.builder.gep(call.values[0], [call.integer(1)])


def _on_pointer(result: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda first, *rest: result(first) if isinstance(first, PointerType) else None


@define(operator.getitem, _on_pointer(lambda kind: widened(kind.dtype)), (PointerType, types.Any))
def _read(call: Call) -> Any:
    value = call.builder.load(_address(call), align=1)
    return call.convert(value, call.types[0].dtype, call.result)


@define(operator.setitem, _on_pointer(lambda kind: types.none), (PointerType, types.Any, types.Any))
def _write(call: Call) -> None:
    call.builder.store(call.argument(2, call.types[0].dtype), _address(call), align=1)


define(operator.add, _on_pointer(lambda kind: kind), (PointerType, types.Any))(_address)

_PAIRS = [(LanesType, LanesType)] + [
    pair
    for scalar in (types.Number, types.Boolean, FixedType)
    for pair in ((LanesType, scalar), (scalar, LanesType))
]


def _define_binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result(*kinds: Any) -> Any:
        common = common_lanes(*kinds)
        return LanesType(types.boolean) if common and compares else common

    @define(function, result, *_PAIRS)
    def lower(call: Call) -> Any:
        common = common_lanes(*call.types)
        return emit(call.builder, common.dtype, call.argument(0, common), call.argument(1, common))


def arithmetic(for_floats: str | None, for_integers: str | None) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, str(for_floats))(left, right, flags=["contract"])
        name = "lshr" if for_integers == "ashr" and not dtype.signed else for_integers
        return getattr(builder, str(name))(left, right)

    return emit


def comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
        return compare(symbol, left, right)

    return emit


def extreme(symbol: str) -> Callable[..., Any]:
    """Python's rule: the first operand, unless the second beats it."""
    return lambda builder, dtype, first, second: builder.select(
        comparison(symbol)(builder, dtype, second, first), second, first
    )


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", None),
    "and": (None, "and_"),
    "or": (None, "or_"),
    "xor": (None, "xor"),
    "lshift": (None, "shl"),
    "rshift": (None, "ashr"),
}.items():
    for _prefix in ("__", "__i"):
        _define_binary(getattr(operator, f"{_prefix}{_name}__"), arithmetic(*_instructions))
for _name, _symbol in {
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=",
}.items():  # fmt: skip
    _define_binary(getattr(operator, _name), comparison(_symbol), compares=True)
_define_binary(min, extreme("<"))
_define_binary(max, extreme(">"))


def _llvm_math(name: str) -> Callable[[Call], Any]:
    def emit(call: Call) -> Any:
        vector = call.values[0].type
        full_name = f"llvm.{name}.v{LANES}f{call.result.dtype.bitwidth}"
        declared = cgutils.get_or_insert_function(
            call.builder.module, ir.FunctionType(vector, [vector]), full_name
        )
        return call.builder.call(declared, call.values)

    return emit


define(abs, common_lanes, (LanesType,))(_llvm_math("fabs"))
define(math.sqrt, common_lanes, (LanesType,))(_llvm_math("sqrt"))
define(operator.neg, common_lanes, (LanesType,))(lambda call: call.builder.fneg(call.values[0]))
define(operator.invert, common_lanes, (LanesType,))(lambda call: call.builder.not_(call.values[0]))
