"""What the results of all the jobs, and their batches, have in common."""

import abc
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from ..backend import follows_the_caller

Item = TypeVar("Item")


@follows_the_caller
def count_true(mask: Any) -> int:
    return int(mask.sum())


def item_field(name: str, doc: str, convert: Callable[[Any], Any] | None = None) -> Any:
    """A field of one result, which its `_read` fetches when it is first asked for."""

    def get(self: Any) -> Any:
        return self._read(name, convert)

    get.__doc__ = doc
    return functools.cached_property(get)


def stacked_field(name: str) -> Any:
    """The same for a batch, by its `_stack`."""

    def get(self: Any) -> Any:
        return self._stack(name)

    get.__doc__ = f"`{name}` of all the items, along a new first axis."
    return functools.cached_property(get)


class Batch(Sequence[Item]):
    """A list of single results, which are made only when asked for."""

    @property
    @abc.abstractmethod
    def errors(self) -> dict[int, str]:
        """The positions of the items that failed, and why."""

    @abc.abstractmethod
    def _item(self, position: int) -> Item: ...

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


class GroupedBatch(Batch[Item]):
    """A batch that was fitted in groups of similar items. Each group has their `positions`.

    An item that is in two groups takes the later.
    """

    def __init__(self, count: int, groups: list[Any], errors: dict[int, str]) -> None:
        self.groups, self._errors = groups, dict(sorted(errors.items()))
        self._places = np.full((count, 2), -1)
        for number, group in enumerate(groups):
            self._places[group.positions, 0] = number
            self._places[group.positions, 1] = np.arange(len(group.positions))

    def __len__(self) -> int:
        return len(self._places)

    @property
    def errors(self) -> dict[int, str]:
        return self._errors

    def _place(self, position: int) -> tuple[Any, int]:
        """An item's group, or None, and its index there."""
        number, within = self._places[position].tolist()
        return (self.groups[number] if number >= 0 else None), within
