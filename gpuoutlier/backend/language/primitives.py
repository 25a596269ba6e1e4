"""The primitives, defined in NumPy. `cpu/primitives.py` and `cuda/primitives.cu` must agree."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .markers import LANES, Fixed, KernelError, Lanes, Pointer, Record, primitive
from .values import CheckedPointer, CheckedRecord, LaneValues, common_type, converted, widened

_IN_ORDER = np.arange(LANES)


def _type_of(dtype: Any) -> Any:
    return dtype.array.dtype if isinstance(dtype, CheckedPointer) else dtype


def _reduced(values: Lanes, combine: Callable[..., Any]) -> Any:
    left = values.values
    while half := len(left) // 2:
        left = combine(left[:half], left[half:])
    return widened(left[0])


@primitive
def lanes(value: float, dtype: Any) -> Lanes:
    """`value` in every lane. A `dtype` is a NumPy scalar type, or a pointer to that type."""
    return cast(value, dtype)


@primitive
def lane_index() -> Lanes:
    """0 to 31, as int32."""
    return LaneValues(_IN_ORDER.astype(np.int32))


@primitive
def cast(values: Lanes, dtype: Any) -> Lanes:
    """Convert as C does."""
    return LaneValues(converted(values, _type_of(dtype)))


@primitive
def float_bits(values: Lanes) -> Lanes:
    """The bits of float32 lanes as int32: for values of 0 and above, in the same order."""
    return LaneValues(values.values.view(np.int32))


@primitive
def from_bits(bits: Lanes) -> Lanes:
    """The float32 lanes that have these int32 bits."""
    return LaneValues(bits.values.view(np.float32))


@primitive
def add_pairs(first: Lanes, second: Lanes) -> Lanes:
    """The sums of neighbouring float lanes: 16 from `first`, and then 16 from `second`."""
    both = np.concatenate([first.values, second.values])
    return LaneValues(both[::2] + both[1::2])


@primitive
def where[Value](condition: object, chosen: Value, otherwise: Value) -> Value:
    """Choose value by value, in place of `if` in an [`element`][gpuoutlier.element] function.

    Args:
        condition: A comparison.
        chosen: The value where it holds.
        otherwise: The value elsewhere.

    Returns:
        One or the other, for each of the 32 rows or hypotheses.

    Raises:
        InputError: When a `Model` is made, if the condition depends on the data and neither choice
            does. Write a constant as `0 * x + 1` then.

    Examples:
        >>> import gpuoutlier as go
        >>> gap = -0.5
        >>> float(go.where(gap > 0, gap, 2 * gap))
        -1.0
    """
    picked: Lanes
    if (dtype := common_type(chosen, otherwise)) is not None:
        choices = converted(chosen, dtype), converted(otherwise, dtype)
        picked = LaneValues(np.where(converted(condition, bool), *choices))
    elif isinstance(condition, LaneValues):
        raise KernelError("one choice of `where` must be lanes, as `0 * x + 1` is")
    else:
        scalars: Any = condition, chosen, otherwise
        picked = np.asarray(np.where(*scalars))[()]
    return picked


@primitive
def ballot(condition: Lanes) -> int:
    """Bit i is lane i."""
    return np.sum(condition.values << _IN_ORDER)


@primitive
def unballot(bits: int) -> Lanes:
    """Lane i is bit i."""
    return LaneValues(bits >> _IN_ORDER & 1 != 0)


@primitive
def lane_sum(values: Lanes) -> Any:
    """The sum across lanes, in a fixed order."""
    return _reduced(values, np.add)


@primitive
def add_products(sums: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """`sums + first * second`, for sums that start at zero and end in a `lane_sum` or `block_sum`.

    The CPU folds the lanes as it goes, so that many running sums stay in registers.
    """
    return sums + first * second


@primitive
def lane_max(values: Lanes) -> Any:
    """The largest lane."""
    return _reduced(values, lambda low, high: np.where(high > low, high, low))


@primitive
def load(source: Pointer, step: int, start: int, length: int) -> Lanes:
    """Lane i is `source[step * (start + i)]`, with `start + i` clamped to `range(length)`.

    A `Fixed` step becomes vector loads on the CPU.
    """
    return gather(source, LaneValues(step * np.clip(start + _IN_ORDER, 0, length - 1)))


@primitive
def gather(source: Pointer, places: Lanes) -> Lanes:
    """Lane i is `source[places[i]]`."""
    return LaneValues(source.array[source.places(converted(places, np.int64))])


@primitive
def scatter(target: Pointer, places: Lanes, values: Lanes, condition: Lanes) -> None:
    """Write lane i to `target[places[i]]` where the condition holds. Those places must differ."""
    chosen = converted(places, np.int64)[condition.values]
    target.array[target.places(chosen)] = converted(values, target.array.dtype)[condition.values]


@primitive
def prefetch(source: Pointer) -> None:
    """Start fetching what will soon be read. The GPU hides that wait by itself."""


@primitive
def store(target: Pointer, start: int, length: int, values: Lanes) -> None:
    """Write lane i to `target[start + i]`, unless that index is `length` or more."""
    append(target, start, values, LaneValues(start + _IN_ORDER < length))


@primitive
def append(target: Pointer, count: int, values: Lanes, condition: Lanes) -> int:
    """Write the lanes where the condition holds from `target[count]` on. Returns the new count."""
    chosen = converted(values, target.array.dtype)[condition.values]
    target.array[target.places(count + _IN_ORDER[: len(chosen)])] = chosen
    return count + len(chosen)


@primitive
def lookup(table: Pointer, slots: Lanes) -> Lanes:
    """`table[slot]` as float32, from a table of 16 values. The slots are int32, below 16."""
    return cast(gather(table, slots), np.float32)


@primitive
def tally(counts: Pointer, slots: Lanes, condition: Lanes) -> None:
    """Add one to `counts[slot]` (int32) where the condition holds. Safe within one scope."""
    np.add.at(counts.array, counts.places(converted(slots, np.int64)[condition.values]), 1)


@primitive
def local(count: Fixed, dtype: Any) -> Pointer:
    """Room for `count` Lanes, not initialised, until the calling function returns."""
    room = np.empty(count * LANES, _type_of(dtype))
    room.view(np.uint8)[:] = 0xFF  # NaN or -1, so that a read before a write shows.
    return CheckedPointer(room, of_lanes=True)


@primitive
def as_lanes(source: Pointer) -> Pointer:
    """See an array as a row of Lanes: item k is elements 32 k to 32 k + 31."""
    return CheckedPointer(source.array, source.start, of_lanes=True)


@primitive
def as_records(source: Pointer, layout: np.dtype) -> Record:
    """See an array as records. This is the first; `record[k]` is another, and can be assigned."""
    return CheckedRecord(source, layout)


@primitive
def leader() -> bool:
    """True in just one thread of the scope: the one that should write scalars."""
    return True


@primitive
def as_leader() -> contextlib.AbstractContextManager[None]:
    """For `with`: the block waits, the leader alone runs the body, and the block waits again.

    That writes scalars which all may have read, and may read next. The body cannot use lanes.
    """
    return contextlib.nullcontext()


@primitive
def spread(count: int) -> Iterable[int]:
    """`range(count)`, dealt out among the warps of a block, always in the same way."""
    return range(count)


@primitive
def from_first_lane(value: int) -> int:
    """The scalar as the warp's first thread has it, after a branch on `leader`."""
    return value


@primitive
def block_sync() -> None:
    """Wait for the block; what it wrote before is then visible to all of it."""


@primitive
def block_sum(values: Lanes) -> Any:
    """The sum across the lanes of all the block's warps, in a fixed order."""
    return lane_sum(values)


@primitive
def block_max(values: Lanes) -> Any:
    """The largest lane of all the block's warps."""
    return lane_max(values)
