"""The primitives of `language.py` for the CPU, as LLVM vector instructions.

Explicit vectors make the speed independent of what the auto-vectoriser can prove; LLVM maps
them to whichever SIMD registers the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .. import language
from ..language import LANES
from .numba_types import (
    I1,
    I8,
    I32,
    I64,
    Call,
    FixedType,
    LanesType,
    PointerType,
    arithmetic,
    common_lanes,
    define,
    extreme,
    widened,
)

MASK = LanesType(types.boolean)
_FOLDED = 8
_IN_ORDER = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))


def _lanes_of(dtype: Any) -> Any:
    item = dtype.instance_type if isinstance(dtype, types.NumberClass) else dtype.dtype
    return item if isinstance(item, LanesType) else LanesType(item)


for _function in (language.lanes, language.cast):
    define(_function, lambda value, dtype: _lanes_of(dtype))(
        lambda call: call.argument(0, call.result)
    )


define(language.lane_index, lambda: LanesType(types.int32))(lambda call: _IN_ORDER)


@define(language.float_bits, lambda values: LanesType(types.int32))
def _float_bits(call: Call) -> Any:
    return call.builder.bitcast(call.values[0], ir.VectorType(I32, LANES))


@define(language.from_bits, lambda bits: LanesType(types.float32))
def _from_bits(call: Call) -> Any:
    return call.builder.bitcast(call.values[0], ir.VectorType(ir.FloatType(), LANES))


@define(language.add_pairs, common_lanes)
def _add_pairs(call: Call) -> Any:
    orders = (ir.Constant(_IN_ORDER.type, list(range(odd, 2 * LANES, 2))) for odd in range(2))
    return call.builder.fadd(*(call.builder.shuffle_vector(*call.values, one) for one in orders))


@define(language.where, lambda condition, *choices: common_lanes(*choices))
def _where(call: Call) -> Any:
    chosen, otherwise = (call.argument(position, call.result) for position in (1, 2))
    return call.builder.select(call.values[0], chosen, otherwise)


@define(language.ballot, lambda condition: types.int64)
def _ballot(call: Call) -> Any:
    return call.builder.zext(call.builder.bitcast(call.values[0], I32), I64)


@define(language.unballot, lambda bits: MASK)
def _unballot(call: Call) -> Any:
    return call.builder.bitcast(call.builder.trunc(call.integer(0), I32), ir.VectorType(I1, LANES))


@define(language.add_products, common_lanes)
def _add_products(call: Call) -> Any:
    builder, (sums, first, second) = call.builder, call.values
    total = call.pick(sums, range(_FOLDED))
    for start in range(0, LANES, _FOLDED):
        parts = (call.pick(values, range(start, start + _FOLDED)) for values in (first, second))
        total = builder.fadd(total, builder.fmul(*parts, flags=["contract"]), flags=["contract"])
    # The other lanes are zero: sums start at zero, and only this adds to them.
    order = ir.Constant(_IN_ORDER.type, [min(lane, _FOLDED) for lane in range(LANES)])
    return builder.shuffle_vector(total, total.type(None), order)


def _reduction(combine: Callable[..., Any]) -> Callable[[Call], Any]:
    def emit(call: Call) -> Any:
        vector, dtype = call.values[0], call.types[0].dtype
        while (half := vector.type.count // 2) > 0:
            low, high = call.pick(vector, range(half)), call.pick(vector, range(half, 2 * half))
            vector = combine(call.builder, dtype, low, high)
        return call.convert(call.builder.extract_element(vector, I32(0)), dtype, call.result)

    return emit


for _reducer, _combine in (
    (language.lane_sum, arithmetic("fadd", "add")),
    (language.block_sum, arithmetic("fadd", "add")),
    (language.lane_max, extreme(">")),
    (language.block_max, extreme(">")),
):
    define(_reducer, lambda values: widened(values.dtype))(_reduction(_combine))


def _stack_room(builder: Any, llvm_type: Any) -> Any:
    """Unlike Numba's helper, this does not zero the room at every call."""
    with builder.goto_entry_block():
        room = builder.alloca(llvm_type)
    room.align = 64
    return room


def _buffer(builder: Any, vector: Any) -> tuple[Any, Any]:
    """Stack room for one vector, seen whole and item by item."""
    whole = _stack_room(builder, vector)
    return whole, builder.bitcast(whole, vector.element.as_pointer())


def _gatherer(module: Any, vector: Any) -> Any:
    """The slow load, for the ends of rows and odd steps. One copy serves every call."""
    parameters = [vector.as_pointer(), vector.element.as_pointer(), I64, I64, I64]
    function = cgutils.get_or_insert_function(
        module, ir.FunctionType(ir.VoidType(), parameters), f"gather_{vector.element}"
    )
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        builder = ir.IRBuilder(function.append_basic_block())
        target, source, step, start, length = function.args
        items = builder.bitcast(target, source.type)
        with cgutils.for_range(builder, I64(LANES)) as loop:
            index = extreme(">")(builder, types.int64, builder.add(start, loop.index), I64(0))
            index = extreme("<")(builder, types.int64, index, builder.sub(length, I64(1)))
            value = builder.load(builder.gep(source, [builder.mul(index, step)]), align=1)
            builder.store(value, builder.gep(items, [loop.index]))
        builder.ret_void()
    return function


@define(language.load, lambda source, step, start, length: LanesType(source.dtype))
def _load(call: Call) -> Any:
    builder, source = call.builder, call.values[0]
    step, start, length = (call.integer(position) for position in (1, 2, 3))
    vector = call.context.get_value_type(call.result)

    def gather() -> Any:
        whole, _ = _buffer(builder, vector)
        builder.call(_gatherer(builder.module, vector), [whole, source, step, start, length])
        return builder.load(whole)

    def read_run(stride: int) -> Any:
        run = ir.VectorType(vector.element, stride * (LANES - 1) + 1)
        address = builder.gep(source, [builder.mul(start, I64(stride))])
        values = builder.load(builder.bitcast(address, run.as_pointer()), align=1)
        return call.pick(values, range(0, stride * LANES, stride))

    within = builder.and_(
        builder.icmp_signed(">=", start, I64(0)),
        builder.icmp_signed("<=", builder.add(start, I64(LANES)), length),
    )
    if isinstance(call.types[1], FixedType):
        stride = call.types[1].value
    else:
        stride, within = 1, builder.and_(within, builder.icmp_signed("==", step, I64(1)))
    result = _stack_room(builder, vector)
    with builder.if_else(within, likely=True) as (fast, slow):
        with fast:
            builder.store(read_run(stride), result)
        with slow:
            builder.store(gather(), result)
    return builder.load(result)


@define(language.gather, lambda source, places: LanesType(source.dtype))
def _gather(call: Call) -> Any:
    builder, (source, places) = call.builder, call.values
    result = call.context.get_value_type(call.result)(None)
    for lane in map(I32, range(LANES)):
        value = builder.load(builder.gep(source, [builder.extract_element(places, lane)]))
        result = builder.insert_element(result, value, lane)
    return result


@define(language.prefetch, lambda source: types.none)
def _prefetch(call: Call) -> None:
    address = call.builder.bitcast(call.values[0], I8.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(call.builder.module, kind, "llvm.prefetch.p0")
    call.builder.call(function, [address, I32(0), I32(3), I32(1)])  # to read; keep near; data


@define(language.store, lambda target, start, length, values: types.none)
def _store(call: Call) -> None:
    builder, start = call.builder, call.integer(1)
    values = call.argument(3, LanesType(call.types[0].dtype))
    address, room = builder.gep(call.values[0], [start]), builder.sub(call.integer(2), start)
    with builder.if_else(builder.icmp_signed(">=", room, I64(LANES)), likely=True) as (full, part):
        with full:
            builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)
        with part:
            whole, items = _buffer(builder, values.type)
            builder.store(values, whole)
            cgutils.memcpy(builder, address, items, room)


@define(language.append, lambda target, count, values, condition: types.int64)
def _append(call: Call) -> Any:
    builder, count, dtype = call.builder, call.integer(1), call.types[0].dtype
    values, condition = call.argument(2, LanesType(dtype)), call.values[3]
    item = f"{'f' if isinstance(dtype, types.Float) else 'i'}{dtype.bitwidth}"
    address = builder.gep(call.values[0], [count])
    kind = ir.FunctionType(ir.VoidType(), [values.type, address.type, condition.type])
    name = f"llvm.masked.compressstore.v{LANES}{item}"
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), [values, address, condition]
    )
    return builder.add(count, builder.zext(builder.ctpop(builder.bitcast(condition, I32)), I64))


@define(language.lookup, lambda table, slots: LanesType(types.float32))
def _lookup(call: Call) -> Any:
    # Left to itself, LLVM finds the permutation of a register only if no two lookups share slots.
    builder, (table, slots) = call.builder, call.values
    features = call.context.codegen().magic_tuple()[2]
    width = 16 if "+avx512f" in features else 8
    stored = ir.VectorType(call.context.get_value_type(call.types[0].dtype), 16)
    values = builder.load(builder.bitcast(table, stored.as_pointer()), align=1)
    values = builder.fptrunc(values, ir.VectorType(ir.FloatType(), 16))

    def permuted(first: int, own: Any) -> Any:
        register = result = call.pick(values, range(first, first + width))
        if "+avx2" in features:
            name = "llvm.x86.avx512.permvar.sf.512" if width == 16 else "llvm.x86.avx2.permps"
            kind = ir.FunctionType(register.type, [register.type, own.type])
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(function, [register, own])
        for lane in map(I32, range(width)):
            found = builder.extract_element(register, builder.extract_element(own, lane))
            result = builder.insert_element(result, found, lane)
        return result

    pieces = []
    for start in range(0, LANES, width):
        own = call.pick(slots, range(start, start + width))
        if width == 16:
            pieces.append(permuted(0, own))
        else:
            within, low = builder.and_(own, own.type(7)), builder.icmp_signed("<", own, own.type(8))
            pieces.append(builder.select(low, permuted(0, within), permuted(8, within)))
    while len(pieces) > 1:
        order = ir.VectorType(I32, 2 * pieces[0].type.count)
        joined = ir.Constant(order, list(range(order.count)))
        pieces = [
            builder.shuffle_vector(*pieces[k : k + 2], joined) for k in range(0, len(pieces), 2)
        ]
    return pieces[0]


@define(language.tally, lambda counts, slots, condition: types.none)
def _tally(call: Call) -> None:
    builder, (counts, slots, condition) = call.builder, call.values
    whole, items = _buffer(builder, slots.type)
    builder.store(slots, whole)

    def add_each(amount_of: Callable[[Any], Any]) -> None:
        with cgutils.for_range(builder, I32(LANES)) as loop:
            amount = amount_of(loop.index)
            # Lanes that do not count add zero to slot zero, which spares a branch.
            slot = builder.mul(builder.load(builder.gep(items, [loop.index])), amount)
            address = builder.gep(counts, [slot])
            builder.store(builder.add(builder.load(address), amount), address)

    bits = builder.bitcast(condition, I32)
    with builder.if_else(builder.icmp_signed("==", bits, I32(-1))) as (every, some):
        with every:
            add_each(lambda lane: I32(1))
        with some:
            add_each(lambda lane: builder.and_(builder.lshr(bits, lane), I32(1)))


@define(language.local, lambda count, dtype: PointerType(_lanes_of(dtype)))
def _local(call: Call) -> Any:
    vector = call.context.get_value_type(call.result.dtype)
    room = _stack_room(call.builder, ir.ArrayType(vector, call.types[0].value))
    return call.builder.bitcast(room, vector.as_pointer())


@define(language.as_lanes, lambda source: PointerType(LanesType(source.dtype)))
def _as_lanes(call: Call) -> Any:
    return call.builder.bitcast(call.values[0], call.context.get_value_type(call.result))


@define(language.spread, lambda count: types.range_state64_type)
def _spread(call: Call) -> Any:
    whole_range = call.context.get_function(range, call.result(types.int64))
    return whole_range(call.builder, [call.integer(0)])


define(language.leader, lambda: types.boolean)(lambda call: I1(1))
define(language.block_sync, lambda: types.none)(lambda call: None)


@intrinsic
def claim(typing_context: Any, cursor: Any, amount: Any) -> Any:
    """Atomically advance `cursor[0]` and return where it stood."""

    def emit(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], values[1], "acq_rel")

    return types.int64(cursor, types.int64), emit
