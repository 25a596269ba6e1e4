"""Pairs that stay in host memory because the card is too small, and their results."""

import functools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, Device, to_host
from ..windows import Window
from .detection import Detector, Scan
from .scene import Piece, Scene


class Strips(Scene):
    """A scene that goes to the device some rows at a time."""

    def __init__(
        self, device: Device, references: Array, images: Array, valid: Array | None, rows: int = 0
    ) -> None:
        """Unless given, `rows` are as many as suit the device."""
        self.device, self.arrays = device, (references, images, valid)
        self.height, self.width = images.shape[1:3]
        self.bands = references.shape[3] + images.shape[3]
        if not rows:
            rows = device.spans(self.height, references[:, 0].nbytes + images[:, 0].nbytes)[0].stop
        self.strips = [
            Window(top, 0, min(top + rows, self.height), self.width)
            for top in range(0, self.height, rows)
        ]

    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        for core in self.strips if windows is None else windows:
            held = core.grown(halo).clipped(self.height, self.width)
            references, images, valid = (
                None if array is None else self.device.put(array[:, *held.slices])
                for array in self.arrays
            )
            yield Piece(references, images, valid, core, held.top, held.left)


@dataclass
class PiecewiseDetection:
    """Stands for a `Detection`, but keeps only the fit on the device.

    A field of pixels is a pass over the scene, to the host.
    """

    detector: Detector
    references: Array
    open_scene: Callable[[], tuple[Scene, Any, Any]]  # It gives first the scene that was fitted.

    def draw_masks(self, scene: Scene, into: np.ndarray) -> None:
        self._assembled(scene, lambda scan: scan.mask, into)

    @functools.cached_property
    def valid(self) -> Array:
        return self._assembled(self.open_scene()[0], lambda scan: scan.valid)

    @functools.cached_property
    def score(self) -> Array:
        return self._assembled(self.open_scene()[0], lambda scan: scan.score)

    @functools.cached_property
    def compensated(self) -> Array:
        return self._assembled(self.open_scene()[0], lambda scan: scan.compensated)

    @property
    def difference(self) -> Array:
        return self._assembled(self.open_scene()[0], lambda scan: scan.difference)

    def within(self, mask: Array, item: int) -> list[Array]:
        reference = self.references[item % len(self.references)].transpose(2, 0, 1)
        return [self.score[item], reference, self.compensated[item]]

    def _assembled(
        self, scene: Scene, field: Callable[[Scan], Array], whole: Array = None
    ) -> Array:
        def place(scan: Scan) -> None:
            nonlocal whole
            values = field(scan)
            if whole is None:
                whole = np.empty((*values.shape[:-2], scene.height, scene.width), values.dtype)
            whole[..., *scan.core.slices] = to_host(values)

        self.detector.scan_all(scene, place)
        return whole
