"""What all results have in common.

Items that are computed together form a `ResultGroup`, whose fields have the items on their first
axis. A `Result` is one item of a group, and a `Batch` is the items of several, in the caller's
order. Both read a field only when it is asked for.
"""

import abc
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from ..backend import Array, Device, Origin, follows_the_caller
from ..errors import InputError


@follows_the_caller
def count_true(mask: Any) -> int:
    return int(mask.sum())


@follows_the_caller
def any_true(mask: Any) -> bool:
    return bool(mask.any())


class ResultGroup(abc.ABC):
    positions: np.ndarray  # of its items, in the batch
    origin: Origin  # the kind of array to answer in

    @property
    @abc.abstractmethod
    def device(self) -> Device: ...

    @property
    def errors(self) -> dict[int, str]:
        """By index in the group: the items that proved unusable only when they were computed."""
        return {}

    def read(self, name: str) -> Array:
        """A field of all its items."""
        with self.device.active():
            return getattr(self, name)


class Result[AnyGroup: "ResultGroup"](abc.ABC):
    """An item of a group; or, with no group, the error that kept it out of all."""

    _LACKS = "this item was not fitted"

    def __init__(self, group: AnyGroup | None, index: int = 0, error: str | None = None) -> None:
        self._group, self._index, self._error = group, index, error

    @property
    def error(self) -> str | None:
        """Why this item of a batch could not be used, or None. Most other fields then raise."""
        return self._group.errors.get(self._index) if self._group else self._error

    @property
    def device(self) -> str | None:
        """Where it was computed: `"cpu"` or `"gpu:N"`; None if it was refused."""
        return self._group.device.name if self._group else None

    def _computed(self, wanted: str = "result") -> AnyGroup:
        if self._group is None:
            raise InputError(f"{self._LACKS.format(wanted)}: {self.error}")
        return self._group

    @abc.abstractmethod
    def _read(self, name: str, convert: Callable[[Any], Any] | None = None) -> Any:
        """Its own part of a field of the group."""


def stacked_field(name: str) -> Any:
    """A field of a batch, which its `_stack` joins when it is first asked for."""
    return functools.cached_property(lambda self: self._stack(name))


class Batch[Item: "Result[Any]", AnyGroup: "ResultGroup"](Sequence[Item]):
    """A list of single results, which are made only when asked for.

    `refused` has the errors of the items that are in no group. One that is in two takes the later.
    """

    _ITEM: type[Item]

    def __init__(self, count: int, groups: list[AnyGroup], refused: dict[int, str]) -> None:
        self._count, self.groups, self._refused = count, groups, refused

    def __len__(self) -> int:
        return self._count

    @functools.cached_property
    def errors(self) -> dict[int, str]:
        """The positions of the items that failed, and why. They spoil no other item."""
        errors = dict(self._refused)
        for group in self.groups:
            errors |= {int(group.positions[k]): text for k, text in group.errors.items()}
        return dict(sorted(errors.items()))

    @functools.cached_property
    def _places(self) -> np.ndarray:
        """For each item: its group's number, or -1, and its index there."""
        places = np.full((self._count, 2), -1)
        for number, group in enumerate(self.groups):
            places[group.positions, 0] = number
            places[group.positions, 1] = np.arange(len(group.positions))
        return places

    def _item(self, position: int) -> Item:
        number, index = self._places[position].tolist()
        group = self.groups[number] if number >= 0 else None
        return self._ITEM(group, index, self._refused.get(position))

    @abc.abstractmethod
    def _stack(self, name: str) -> Any:
        """A field of all the groups, joined."""

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        positions = range(len(self))
        if isinstance(index, slice):
            return [self._item(position) for position in positions[index]]
        return self._item(positions[operator.index(index)])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} items, {len(self.errors)} with errors)"
