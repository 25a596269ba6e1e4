"""Rectangles of pixels."""

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """As rasterio takes it."""
        return (self.top, self.bottom), (self.left, self.right)

    def moved(self, down: int, right: int) -> "Window":
        return Window(self.top + down, self.left + right, *self.shape)

    def grown(self, by: int) -> "Window":
        return Window(self.top - by, self.left - by, self.height + 2 * by, self.width + 2 * by)

    def meet(self, other: "Window") -> "Window | None":
        top, left = max(self.top, other.top), max(self.left, other.left)
        height, width = min(self.bottom, other.bottom) - top, min(self.right, other.right) - left
        return Window(top, left, height, width) if height > 0 and width > 0 else None

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Its place in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def halves(self) -> tuple["Window", "Window"]:
        top, left, height, width = self
        if height >= width:
            cut = height // 2
            return Window(top, left, cut, width), Window(top + cut, left, height - cut, width)
        cut = width // 2
        return Window(top, left, height, cut), Window(top, left + cut, height, width - cut)


def both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Valid in both, where None is valid everywhere. The first may be overwritten."""
    if first is None or second is None:
        return second if first is None else first
    return np.logical_and(first, second, out=first)
