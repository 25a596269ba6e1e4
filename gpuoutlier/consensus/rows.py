"""The caller's rows, as kernels read them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..regression.observations import LARGEST
from .model import ModelSpec, unit_of

_LONGEST_STEP = 8


class Rows(NamedTuple):
    first: kl.Pointer
    first_step: int
    second: kl.Pointer
    second_step: int
    paired: int  # whether there is a second array
    valid: kl.Pointer
    masked: int  # whether `valid` means anything
    starts: kl.Pointer
    scores: kl.Pointer
    scored: int

    def only(self, kept: Array) -> "Rows":
        """Leave out the others too."""
        return self._replace(valid=kept & self.valid if self.masked else kept, masked=1)


@dataclass(frozen=True)
class Stack:
    """Problems end to end: problem i is rows `starts[i]` to `starts[i + 1]`."""

    first: Array  # (rows, dimension), float32 or float64
    second: Array | None  # targets or normals, of the same type
    valid: Array | None
    starts: np.ndarray
    scores: Array | None = None  # float64

    @property
    def arrays(self) -> list[Array]:
        return [self.first, self.second, self.valid, self.scores]

    def only(self, rows: Any, starts: np.ndarray | None = None) -> "Stack":
        """As one problem, unless `starts` says otherwise."""
        first: Array
        first, second, valid, scores = (None if one is None else one[rows] for one in self.arrays)
        starts = np.array([0, len(first)]) if starts is None else starts
        return Stack(first, second, valid, starts, scores)

    def spans(self, device: Device) -> list[slice]:
        return device.spans(len(self.first), sum(a[0].nbytes for a in self.arrays if a is not None))

    def on(self, device: Device) -> Rows:
        first = _stepped(device, self.first)
        second = first if self.second is None else _stepped(device, self.second)
        valid = device.xp.empty(1, bool) if self.valid is None else device.put(self.valid)
        scores = device.xp.empty(1) if self.scores is None else device.put(self.scores)
        return Rows(
            *first, *second, int(self.second is not None), device.xp.ascontiguousarray(valid),
            int(self.valid is not None), device.put(self.starts),
            device.xp.ascontiguousarray(scores), int(self.scores is not None),
        )  # fmt: skip


def _stepped(device: Device, array: Array) -> tuple[Array, kl.Fixed]:
    """The first columns of a wider table, such as x y z and intensity, are read in place."""
    array = device.put(array)
    step, column_step = (stride // array.itemsize for stride in array.strides)
    if column_step == 1 and 0 < step <= _LONGEST_STEP and len(array) > 1:
        return array[0], kl.Fixed(step)
    return device.xp.ascontiguousarray(array), kl.Fixed(array.shape[1])


@kl.element
def is_finite(spec: ModelSpec, row: kl.Pointer) -> kl.Lanes:
    finite = abs(row[0]) < LARGEST
    for k in range(1, spec.width):
        finite &= abs(row[k]) < LARGEST
    return finite


@kl.element
def read_values(spec: ModelSpec, rows: Rows, start: int, count: int, row: kl.Pointer) -> kl.Lanes:
    """Up to 32 of the `count` rows from `start` on. Returns which of them are not masked."""
    for k in range(spec.dimension):
        row[k] = kl.load(rows.first + (start * rows.first_step + k), rows.first_step, 0, count)
    for k in range(spec.width - spec.dimension):
        second = rows.second + (start * rows.second_step + k)
        row[spec.dimension + k] = kl.load(second, rows.second_step, 0, count)
    usable = kl.lane_index() < count
    if rows.masked != 0:
        usable &= kl.load(rows.valid + start, 1, 0, count) != 0
    return usable


@kl.element
def gather_values(
    spec: ModelSpec, rows: Rows, start: int, places: kl.Lanes, columns: int, row: kl.Pointer
) -> kl.Lanes:
    """The same for the rows at those places after `start`. Normals that are not given are NaN."""
    for k in range(columns):
        if k < spec.dimension:
            row[k] = kl.gather(rows.first + (start * rows.first_step + k), places * rows.first_step)
        elif k < spec.width or rows.paired != 0:
            second = rows.second + (start * rows.second_step + k - spec.dimension)
            row[k] = kl.gather(second, places * rows.second_step)
        else:
            row[k] = math.nan
    usable = places >= 0
    if rows.masked != 0:
        usable &= kl.gather(rows.valid + start, places) != 0
    return usable


@kl.element
def into_frame(spec: ModelSpec, state: kl.Record, row: kl.Pointer) -> kl.Lanes:
    """Returns which rows are finite."""
    finite = is_finite(spec, row)
    for k in range(spec.width):
        row[k] = (row[k] - state.centre[k]) * (1 / unit_of(spec, state, k))
    return finite


@kl.element
def read_rows(
    spec: ModelSpec, rows: Rows, state: kl.Record, start: int, stop: int, row: kl.Pointer
) -> kl.Lanes:
    """32 rows, in the problem's frame. Returns which of them can be used."""
    usable = read_values(spec, rows, start, min(stop - start, kl.LANES), row)
    return usable & into_frame(spec, state, row)
