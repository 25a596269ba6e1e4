"""Pairs that stay in host memory because the card is too small, and their results."""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import numpy as np

from ..backend import Array, Device, to_host
from ..windows import Window
from . import detection
from .detection import Detection, Method
from .fitted import Fitted
from .scene import Piece, Scene


class Strips:
    """A scene that goes to the device some rows at a time."""

    def __init__(
        self, device: Device, references: Array, images: Array, valid: Array | None
    ) -> None:
        self.device, self.arrays = device, (references, images, valid)
        self.height, self.width = images.shape[1:3]
        self.bands = references.shape[3] + images.shape[3]

    def cut(self, windows: Sequence[Window]) -> Iterator[Piece]:
        return self.cover(0, windows)

    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        if windows is None:
            row = sum(array[:, 0].nbytes for array in self.arrays[:2])
            spans = self.device.spans(self.height, row)
            windows = [Window(rows.start, 0, rows.stop, self.width) for rows in spans]
        for core in windows:
            held = core.grown(halo).clipped(self.height, self.width)
            references, images, valid = (
                None if array is None else self.device.put(array[:, *held.slices])
                for array in self.arrays
            )
            yield Piece(references, images, valid, core, held.top, held.left)


class PiecewiseDetection(Detection):
    """Keeps only the fit on the device. A field of pixels is a pass over the scene, to the host."""

    def __init__(
        self, device: Device, fitted: Fitted, method: Method, references: Array,
        open_scene: Callable[[], tuple[Scene, Any, Any]],
    ) -> None:  # fmt: skip
        """The first of what `open_scene` gives is the scene that was fitted."""
        self.references, self.fitted = references, fitted
        self._device, self._method, self._open_scene = device, method, open_scene

    @property
    def device(self) -> Device:
        return self._device

    def draw_masks(self, scene: Scene, into: np.ndarray) -> None:
        self._assembled(scene, lambda found, bits: found.canvas.unpack(bits), into)

    @functools.cached_property
    def valid(self) -> Array:
        return self._assembled(self._open_scene()[0], lambda found, _: found.valid)

    @functools.cached_property
    def score(self) -> Array:
        return self._assembled(self._open_scene()[0], lambda found, _: found.score)

    @functools.cached_property
    def compensated(self) -> Array:
        return self._assembled(self._open_scene()[0], lambda found, _: found.compensated)

    def _assembled(
        self, scene: Scene, field: Callable[[Detection, Array], Array], whole: Array = None
    ) -> np.ndarray:
        for piece in scene.cover(detection.halo(self._method)):
            values = field(*detection.apply(self.device, self.fitted, piece, self._method))
            if whole is None:
                whole = np.empty((*values.shape[:-2], scene.height, scene.width), values.dtype)
            core = values[..., *piece.inner]
            whole[..., *piece.core.slices] = to_host(core)
        return whole
