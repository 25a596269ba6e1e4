"""The language's values in NumPy: slow, checked, and printable."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .markers import LANES, KernelError


def widened(value: Any) -> Any:
    """A stored number as a scalar. NumPy's, because they divide by zero as the devices do."""
    return value.astype(np.float64 if value.dtype.kind == "f" else np.int64)


def converted(value: Any, dtype: Any) -> np.ndarray:
    """Lanes or a scalar as 32 values of a type, by the rules of C."""
    values = value.values if isinstance(value, LaneValues) else np.full(LANES, value)
    return values.astype(dtype)


def common_type(*operands: Any) -> np.dtype | None:
    found = {one.values.dtype for one in operands if isinstance(one, LaneValues)}
    if len(found) > 1:
        raise KernelError(f"lanes of {' and '.join(sorted(map(str, found)))} need a cast")
    return found.pop() if found else None


def lanewise(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Apply a NumPy function to scalars, or to lanes and the scalars beside them."""

    def apply(*operands: Any) -> Any:
        if (dtype := common_type(*operands)) is None:
            return np.asarray(operation(*operands))[()]
        return LaneValues(operation(*(converted(one, dtype) for one in operands)))

    return apply


def _both_ways(operation: Callable[..., Any]) -> tuple[Any, Any]:
    return lanewise(operation), lanewise(lambda second, first: operation(first, second))


class LaneValues:
    __array_ufunc__ = None  # so that a NumPy scalar beside them leaves the operation to them

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __repr__(self) -> str:
        return f"Lanes({self.values}, {self.values.dtype})"

    def __bool__(self) -> bool:
        raise KernelError("a branch cannot depend on lanes; choose with `where`")

    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.divide)
    __pow__, __rpow__ = _both_ways(np.power)
    __and__, __rand__ = _both_ways(np.bitwise_and)
    __or__, __ror__ = _both_ways(np.bitwise_or)
    __xor__, __rxor__ = _both_ways(np.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(np.left_shift)
    __rshift__, __rrshift__ = _both_ways(np.right_shift)
    __lt__, __gt__ = _both_ways(np.less)
    __le__, __ge__ = _both_ways(np.less_equal)
    __eq__, __ne__ = lanewise(np.equal), lanewise(np.not_equal)
    __neg__, __invert__, __abs__ = lanewise(np.negative), lanewise(np.invert), lanewise(np.abs)


class CheckedPointer:
    """A place in a flat array, whose items are numbers or, 32 at a time, lanes."""

    def __init__(self, array: np.ndarray, start: int = 0, of_lanes: bool = False) -> None:
        self.array, self.start, self.of_lanes = array, start, of_lanes

    def __repr__(self) -> str:
        return f"Pointer({self.array[self.start :]})"

    def __add__(self, offset: int) -> "CheckedPointer":
        step = LANES if self.of_lanes else 1
        return CheckedPointer(self.array, self.start + step * offset, self.of_lanes)

    def places(self, indices: Any) -> Any:
        """Where these numbers lie in the array."""
        places = self.start + indices
        if np.any((places < 0) | (places >= len(self.array))):
            width = LANES if self.of_lanes else 1
            worst = np.min(places) if np.min(places) < 0 else np.max(places)
            raise IndexError(f"index {worst // width} is outside {len(self.array) // width} items")
        return places

    def _item(self, index: int) -> Any:
        if not isinstance(index, int | np.integer | np.bool):
            raise KernelError(f"an index must be a whole number, not {index!r}")
        return self.places(LANES * index + np.arange(LANES) if self.of_lanes else index)

    def __getitem__(self, index: int) -> Any:
        item = self.array[self._item(index)]
        return LaneValues(item) if self.of_lanes else widened(item)

    def __setitem__(self, index: int, value: Any) -> None:
        if isinstance(value, LaneValues) and not self.of_lanes:
            raise KernelError("lanes do not fit in one number")
        values = converted(value, self.array.dtype)
        self.array[self._item(index)] = values if self.of_lanes else values[0]


class CheckedRecord:
    """A record among bytes. A field's pointer is checked against that field's own length."""

    _bytes: CheckedPointer
    _layout: np.dtype

    def __init__(self, place: CheckedPointer, layout: np.dtype) -> None:
        start = place.start * place.array.itemsize
        vars(self).update(_bytes=CheckedPointer(place.array.view(np.uint8), start), _layout=layout)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in self._layout.names or ())
        return f"Record({fields})"

    def _memory(self) -> np.ndarray:
        first, last = self._bytes.places(np.array([0, self._layout.itemsize - 1]))
        return self._bytes.array[first : last + 1]

    def _field(self, name: str) -> Any:
        if name not in (self._layout.names or ()):
            raise AttributeError(f"the record has no field {name!r}")
        field = self._memory().view(self._layout)[name].reshape(-1)
        place = CheckedPointer(field)
        return CheckedRecord(place, field.dtype) if field.dtype.names else place

    def __getitem__(self, index: int) -> "CheckedRecord":
        return CheckedRecord(self._bytes + index * self._layout.itemsize, self._layout)

    def __setitem__(self, index: int, other: "CheckedRecord") -> None:
        self[index]._memory()[:] = other._memory()

    def __getattr__(self, name: str) -> Any:
        field = self._field(name)
        return field if self._layout[name].shape else field[0]

    def __setattr__(self, name: str, value: Any) -> None:
        self._field(name)[0] = value
