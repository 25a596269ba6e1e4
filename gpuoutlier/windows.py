"""Rectangles of pixels."""

from typing import NamedTuple


class Window(NamedTuple):
    """By its edges. Row `bottom` and column `right` lie just outside it."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def sized(cls, top: int, left: int, height: int, width: int) -> "Window":
        return cls(top, left, top + height, left + width)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """As rasterio takes it."""
        return (self.top, self.bottom), (self.left, self.right)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Its place in an array that holds `outer`."""
        return self.moved(-outer.top, -outer.left).slices

    def moved(self, down: int, right: int) -> "Window":
        return Window(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def grown(self, by: int) -> "Window":
        return Window(self.top - by, self.left - by, self.bottom + by, self.right + by)

    def clipped(self, height: int, width: int) -> "Window":
        """To a scene of this size."""
        top, left, bottom, right = self
        return Window(max(top, 0), max(left, 0), min(bottom, height), min(right, width))

    def meet(self, other: "Window") -> "Window | None":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, left, bottom, right) if top < bottom and left < right else None

    def halves(self) -> tuple["Window", "Window"]:
        if self.height >= self.width:
            cut = self.top + self.height // 2
            return self._replace(bottom=cut), self._replace(top=cut)
        cut = self.left + self.width // 2
        return self._replace(right=cut), self._replace(left=cut)
