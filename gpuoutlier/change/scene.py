"""A stack of pairs as a fit sees it: in memory, or as pieces that come and go."""

import abc
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from ..backend import Array, Device
from ..regression.observations import Observations
from ..windows import Window


class Piece(NamedTuple):
    """Arrays of shape (items, rows, columns, bands), on the device: a core and its halo."""

    references: Array
    images: Array
    valid: Array | None
    core: Window
    top: int = 0
    left: int = 0

    @property
    def inner(self) -> tuple[slice, slice]:
        """The core's rows and columns in the arrays."""
        return self.core.moved(-self.top, -self.left).slices

    def observations(self, device: Device) -> Observations:
        arrays = self.images, self.references, self.valid
        return Observations.of(device, *arrays, self.top, self.left)


class Scene(abc.ABC):
    height: int
    width: int
    bands: int  # of both images

    @abc.abstractmethod
    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        """Whichever pieces suit the scene. Their cores hold each pixel, or each window, once."""

    def cut(self, windows: Sequence[Window]) -> Iterator[Piece]:
        """Exactly these windows, in order."""
        return self.cover(0, windows)


class Whole(Scene):
    """A scene in memory."""

    def __init__(self, references: Array, images: Array, valid: Array | None) -> None:
        self.height, self.width = images.shape[1:3]
        self.bands = references.shape[3] + images.shape[3]
        self.piece = Piece(references, images, valid, Window(0, 0, self.height, self.width))

    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        yield self.piece

    def cut(self, windows: Sequence[Window]) -> Iterator[Piece]:
        for window in windows:
            rows, columns = window.slices
            references, images, valid = (
                None if array is None else array[:, rows, columns] for array in self.piece[:3]
            )
            yield Piece(references, images, valid, window, window.top, window.left)


class PixelVariance(NamedTuple):
    """Each cell's own noise, as several frames of the empty scene have shown it."""

    factors: Array  # float32 (height, width): its variance over that of a calm cell
    height: int
    width: int  # 0 if there is none
    caution: float = 0.0  # taken off the log-odds of a change that has little around it


class NoisyScene(Whole):
    """A scene with more noise in places than a fit could learn from the pair alone."""

    def __init__(self, scene: Whole, pixel_variance: PixelVariance) -> None:
        super().__init__(*scene.piece[:3])
        self.pixel_variance = pixel_variance
