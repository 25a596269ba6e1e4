"""The language's primitives for the CPU, as LLVM vector instructions.

Explicit vectors make the speed independent of what the auto-vectoriser can prove; LLVM maps
them to whichever SIMD registers the processor has.
"""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import language as kl
from ..language import LANES
from .builder import Builder, Mismatch
from .operators import binary, compare, extreme, integer, item_at, select
from .types import (
    INT,
    MASK,
    NOTHING,
    Number,
    PointerTo,
    RecordOf,
    Value,
    constant,
    literal,
)

_FOLDED = 8
_WORD, _SINGLES, _WORDS = Number("uint32"), Number("float32", LANES), Number("int32", LANES)
_IN_ORDER = Value(_WORDS, f"<{', '.join(f'i32 {lane}' for lane in range(LANES))}>")

PRIMITIVES: dict[Any, Callable[..., Value]] = {
    kl.where: select,
    kl.lane_index: lambda out: _IN_ORDER,
    kl.float_bits: lambda out, values: out.reinterpret(values, _WORDS),
    kl.from_bits: lambda out, bits: out.reinterpret(bits, _SINGLES),
    kl.ballot: lambda out, condition: out.convert(out.reinterpret(condition, _WORD), INT),
    kl.unballot: lambda out, bits: out.reinterpret(out.convert(bits, _WORD), MASK),
    kl.local: lambda out, count, dtype: out.room(_lanes_of(dtype), count.type.value),
    kl.as_lanes: lambda out, source: Value(PointerTo(_lanes_of(source)), source.code),
    kl.as_records: lambda out, source, layout: Value(RecordOf(layout.type.value), source.code),
    kl.leader: lambda out: literal(True),
    kl.block_sync: lambda out: NOTHING,
    kl.from_first_lane: lambda out, value: value,
}


def _emits(*primitives: Any) -> Callable[[Any], Any]:
    def register(emit: Any) -> Any:
        PRIMITIVES.update(dict.fromkeys(primitives, emit))
        return emit

    return register


def _lanes_of(dtype: Value) -> Number:
    if isinstance(dtype.type, PointerTo):
        return Number(dtype.type.item.dtype, LANES)
    if getattr(dtype.type, "own_type", None) is not type:
        raise Mismatch("needs a NumPy type, or a pointer to one")
    return Number(np.dtype(dtype.type.value).name, LANES)


@_emits(kl.lanes, kl.cast)
def _cast(out: Builder, value: Value, dtype: Value) -> Value:
    return out.convert(value, _lanes_of(dtype))


@_emits(kl.add_pairs)
def _add_pairs(out: Builder, first: Value, second: Value) -> Value:
    even, odd = (out.shuffle(first, range(start, 2 * LANES, 2), second) for start in range(2))
    return out.make(first.type, f"fadd {even}, {odd.code}")


@_emits(kl.add_products)
def _add_products(out: Builder, sums: Value, first: Value, second: Value) -> Value:
    total = out.shuffle(sums, range(_FOLDED))
    for start in range(0, LANES, _FOLDED):
        left, right = (out.shuffle(one, range(start, start + _FOLDED)) for one in (first, second))
        total = binary(out, ast.Add, total, binary(out, ast.Mult, left, right))
    # The other lanes are zero: sums start at zero, and only this adds to them.
    return out.shuffle(
        total, (min(lane, _FOLDED) for lane in range(LANES)), constant(0, total.type)
    )


def _reduce(combine: Callable[..., Value], out: Builder, values: Value) -> Value:
    item = Number(values.type.dtype)
    while half := values.type.count // 2:
        low, high = (out.shuffle(values, range(start, start + half)) for start in (0, half))
        values = combine(out, low, high)
    return out.convert(out.make(item, f"extractelement {values}, i32 0"), item.widened)


_emits(kl.lane_sum, kl.block_sum)(
    functools.partial(_reduce, lambda out, low, high: binary(out, ast.Add, low, high))
)
_emits(kl.lane_max, kl.block_max)(functools.partial(_reduce, functools.partial(extreme, ast.Gt)))

# For the ends of rows and odd steps.
_SLOW_LOAD = """
define internal void @{name}(ptr %target, ptr %source, i64 %step, i64 %start, i64 %length)
    noinline nounwind cold {{
entry:
  %last = sub i64 %length, 1
  br label %each
each:
  %lane = phi i64 [0, %entry], [%next, %each]
  %wanted = add i64 %start, %lane
  %above = call i64 @llvm.smax.i64(i64 %wanted, i64 0)
  %index = call i64 @llvm.smin.i64(i64 %above, i64 %last)
  %offset = mul i64 %index, %step
  %from = getelementptr {item}, ptr %source, i64 %offset
  %value = load {item}, ptr %from, align 1
  %to = getelementptr {item}, ptr %target, i64 %lane
  store {item} %value, ptr %to
  %next = add i64 %lane, 1
  %more = icmp ult i64 %next, 32
  br i1 %more, label %each, label %done
done:
  ret void
}}"""
_PART_STORE = """
define internal void @{name}(ptr %target, ptr %source, i64 %room) noinline nounwind cold {{
  %count = call i64 @llvm.smax.i64(i64 %room, i64 0)
  %bytes = mul i64 %count, {size}
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %source, i64 %bytes, i1 false)
  ret void
}}"""


def _has_room(out: Builder, start: Value, length: Value) -> Value:
    return compare(out, ast.LtE, binary(out, ast.Add, start, literal(LANES)), length)


@_emits(kl.load)
def _load(out: Builder, source: Value, step: Value, start: Value, length: Value) -> Value:
    vector, stride = _lanes_of(source), getattr(step.type, "value", 1)
    step, start, length = (integer(out, one) for one in (step, start, length))

    def slowly() -> Value:
        room, name = out.room(vector), f"slow_load.{vector.suffix}"
        arguments = room, source, step, start, length
        out.helper(name, _SLOW_LOAD, None, *arguments, item=source.type.item.llvm)
        return out.make(vector, f"load {vector.llvm}, {room}")

    def at_once() -> Value:
        run = Number(vector.dtype, stride * (LANES - 1) + 1)
        first = item_at(out, source, binary(out, ast.Mult, start, literal(stride)))
        values = out.make(run, f"load {run.llvm}, {first}, align 1")
        return values if stride == 1 else out.shuffle(values, range(0, stride * LANES, stride))

    within = _has_room(out, start, length)
    for test in (
        compare(out, ast.GtE, start, literal(0)),
        compare(out, ast.Eq, step, literal(stride)),
    ):
        within = binary(out, ast.BitAnd, within, test)
    return out.either(within, at_once, slowly)


@_emits(kl.store)
def _store(out: Builder, target: Value, start: Value, length: Value, values: Value) -> Value:
    values, first = _cast(out, values, target), item_at(out, target, start)

    def whole() -> Value:
        out.do(f"store {values}, {first}, align 1")
        return NOTHING

    def in_part() -> Value:
        room, size = out.room(values.type), np.dtype(values.type.dtype).itemsize
        out.do(f"store {values}, {room}")
        count = binary(out, ast.Sub, length, start)
        return out.helper(f"part_store.{size}", _PART_STORE, None, first, room, count, size=size)

    return out.either(_has_room(out, start, length), whole, in_part)


@_emits(kl.gather)
def _gather(out: Builder, source: Value, places: Value) -> Value:
    item, result = source.type.item, Value(_lanes_of(source), "poison")
    for lane in range(LANES):
        place = out.make(Number(places.type.dtype), f"extractelement {places}, i32 {lane}")
        address = out.make(source.type, f"getelementptr {item.llvm}, {source}, {place}")
        value = out.make(item, f"load {item.llvm}, {address}")
        result = out.make(result.type, f"insertelement {result}, {value}, i32 {lane}")
    return result


_SCATTER = """
define internal void @{name}(ptr %target, ptr %places, ptr %source, i32 %bits) alwaysinline {{
entry:
  %none = icmp eq i32 %bits, 0
  br i1 %none, label %done, label %each
each:
  %left = phi i32 [%bits, %entry], [%rest, %each]
  %lane = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  %from = getelementptr {item}, ptr %source, i32 %lane
  %value = load {item}, ptr %from
  %given = getelementptr {index}, ptr %places, i32 %lane
  %place = load {index}, ptr %given
  %to = getelementptr {item}, ptr %target, {index} %place
  store {item} %value, ptr %to
  %less = sub i32 %left, 1
  %rest = and i32 %left, %less
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %each, label %done
done:
  ret void
}}"""


def _in_memory(out: Builder, values: Value) -> Value:
    room = out.room(values.type)
    out.do(f"store {values}, {room}")
    return room


@_emits(kl.scatter)
def _scatter(out: Builder, target: Value, places: Value, values: Value, condition: Value) -> Value:
    item, index = target.type.item.llvm, Number(places.type.dtype).llvm
    rooms = _in_memory(out, places), _in_memory(out, _cast(out, values, target))
    bits, name = out.reinterpret(condition, _WORD), f"scatter.{item}.{index}"
    return out.helper(name, _SCATTER, None, target, *rooms, bits, item=item, index=index)


@_emits(kl.prefetch)
def _prefetch(out: Builder, source: Value) -> Value:
    how = (constant(number, _WORD) for number in (0, 3, 1))  # to read; keep near; data
    return out.call("llvm.prefetch.p0", None, source, *how)


# Without AVX-512, LLVM would branch on every lane, and mostly guess wrong.
_APPEND = """
define internal void @{name}(ptr %target, ptr %source, i32 %bits, i32 %count) alwaysinline {{
entry:
  %none = icmp eq i32 %count, 0
  br i1 %none, label %done, label %each
each:
  %place = phi i32 [0, %entry], [%next, %each]
  %left = phi i32 [%bits, %entry], [%rest, %each]
  %lane = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  %from = getelementptr {item}, ptr %source, i32 %lane
  %value = load {item}, ptr %from
  %to = getelementptr {item}, ptr %target, i32 %place
  store {item} %value, ptr %to
  %less = sub i32 %left, 1
  %rest = and i32 %left, %less
  %next = add nuw nsw i32 %place, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %each, label %done
done:
  ret void
}}"""


@_emits(kl.append)
def _append(out: Builder, target: Value, count: Value, values: Value, condition: Value) -> Value:
    values, first = _cast(out, values, target), item_at(out, target, count)
    bits = out.reinterpret(condition, _WORD)
    added = out.call("llvm.ctpop.i32", _WORD, bits)
    if "+avx512f" in out.program.features:
        out.call(f"llvm.masked.compressstore.{values.type.suffix}", None, values, first, condition)
    else:
        room, item = _in_memory(out, values), target.type.item.llvm
        out.helper(f"append.{item}", _APPEND, None, first, room, bits, added, item=item)
    return binary(out, ast.Add, count, out.convert(added, INT))


@_emits(kl.lookup)
def _lookup(out: Builder, table: Value, slots: Value) -> Value:
    # Left to itself, LLVM finds the permutation of a register only if no two lookups share slots.
    if "+avx2" not in out.program.features:
        return out.convert(_gather(out, table, slots), _SINGLES)
    stored = Number(table.type.item.dtype, 16)
    values = out.make(stored, f"load {stored.llvm}, {table}, align 1")
    values = out.convert(values, Number("float32", 16))

    def of_sixteen(own: Value) -> Value:
        if "+avx512f" in out.program.features:
            return out.call("llvm.x86.avx512.permvar.sf.512", values.type, values, own)
        return out.shuffle(of_eight(own, 0), range(16), of_eight(own, 8))

    def of_eight(sixteen: Value, start: int) -> Value:
        own = out.shuffle(sixteen, range(start, start + 8))
        halves = (out.shuffle(values, range(first, first + 8)) for first in (0, 8))
        low, high = (out.call("llvm.x86.avx2.permps", half.type, half, own) for half in halves)
        return select(out, compare(out, ast.Lt, own, literal(8)), low, high)

    low, high = (of_sixteen(out.shuffle(slots, range(start, start + 16))) for start in (0, 16))
    return out.shuffle(low, range(LANES), high)


# Lanes that do not count add zero to slot zero, which spares a branch.
_TALLY = """
define internal void @{name}(ptr %counts, ptr %slots, i32 %bits) alwaysinline {{
entry:
  br label %each
each:
  %lane = phi i32 [0, %entry], [%next, %each]
  %shifted = lshr i32 {counted}, %lane
  %amount = and i32 %shifted, 1
  %from = getelementptr i32, ptr %slots, i32 %lane
  %given = load i32, ptr %from
  %slot = mul i32 %given, %amount
  %count = getelementptr i32, ptr %counts, i32 %slot
  %before = load i32, ptr %count
  %after = add i32 %before, %amount
  store i32 %after, ptr %count
  %next = add nuw nsw i32 %lane, 1
  %more = icmp ult i32 %next, 32
  br i1 %more, label %each, label %done
done:
  ret void
}}"""


@_emits(kl.tally)
def _tally(out: Builder, counts: Value, slots: Value, condition: Value) -> Value:
    room, bits = out.room(_WORDS), out.reinterpret(condition, _WORD)
    out.do(f"store {slots}, {room}")
    return out.either(
        compare(out, ast.Eq, bits, constant(-1, _WORD)),
        lambda: out.helper("tally_all", _TALLY, None, counts, room, bits, counted="-1"),
        lambda: out.helper("tally_some", _TALLY, None, counts, room, bits, counted="%bits"),
    )
