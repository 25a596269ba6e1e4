"""The result for one piece of a scene."""

import functools

from ..backend import Array, Device, to_host
from ..change import detection
from ..change.detection import Method
from ..change.fitted import Fitted
from ..change.scene import Piece
from ..regions import Region, RegionFinder


class Result:
    """Within the piece's core. `mask` and `valid` are on the host, fit for another thread."""

    def __init__(self, device: Device, fitted: Fitted, piece: Piece, method: Method) -> None:
        self.detection, bits = detection.apply(device, fitted, piece, method)
        self.core, (self.rows, self.columns) = piece.core, piece.inner
        self.on_device = self.cropped(self.detection.canvas.unpack(bits))
        self.mask = to_host(self.on_device)
        floats = piece.references.dtype.kind == "f" or piece.images.dtype.kind == "f"
        everywhere = piece.valid is None and not floats and not fitted.notes()  # They tell of fill.
        self.valid = None if everywhere else to_host(self.cropped(self.detection.valid))

    def cropped(self, array: Array) -> Array:
        return array[0, self.rows, self.columns]

    @functools.cached_property
    def score(self) -> Array:
        return self.cropped(self.detection.score)

    def regions(self, finder: RegionFinder) -> list[Region]:
        """Those that this piece completes."""
        found, measures = self.detection, [None] * 3
        if self.mask.any():
            reference = self.cropped(found.references).transpose(2, 0, 1)
            measures = [self.score, reference, found.compensated[0, :, self.rows, self.columns]]
        return finder.add(found.device, self.core.top, self.core.left, self.on_device, *measures)
