"""What every batch result has in common."""

import abc
import operator
from collections.abc import Sequence
from typing import Any, TypeVar, overload

import numpy as np

from ..backend import follows_the_caller

Item = TypeVar("Item")


@follows_the_caller
def count_true(mask: Any) -> int:
    return int(mask.sum())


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
    """A batch that was fitted in groups of similar items. Each group has their `positions`."""

    def __init__(self, count: int, groups: list[Any], errors: dict[int, str]) -> None:
        self.groups, self._errors = groups, errors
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
