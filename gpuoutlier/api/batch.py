"""What every batch result has in common."""

import abc
import operator
from collections.abc import Sequence
from typing import TypeVar, overload

Item = TypeVar("Item")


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
