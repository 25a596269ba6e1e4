"""Runs a method on a stack of pairs: fit, scan, clean up."""

import functools
from dataclasses import dataclass

import numpy as np

from ..backend import Array, Device
from ..errors import InputError
from ..morphology import packed
from ..morphology.bits import Canvas, Layout, new_plane
from ..regression.observations import Observations
from ..regression.powers import in_input_units
from . import rerun
from .adaptive import method as adaptive
from .adaptive.grid import REACH
from .compensate import compensate
from .fitted import Fitted, Marks, Report
from .methods import Adaptive, Rerun
from .scene import NoisyScene, Piece, Scene

Method = Adaptive | Rerun
RERUN_HAS_ONE_NOISE = (
    "Rerun assumes the same noise everywhere, so it cannot use several frames of the empty scene; "
    "use Adaptive, or one frame"
)


@dataclass
class Detection:
    """What is worth keeping of a run. Its arrays have the items on their first axis."""

    references: Array
    images: Array
    fitted: Fitted
    canvas: Canvas
    corner: tuple[int, int]  # within the scene

    @property
    def device(self) -> Device:
        return self.canvas.device

    @functools.cached_property
    def report(self) -> Report:
        return self.fitted.report()

    @functools.cached_property
    def valid(self) -> Array:
        return self.canvas.unpack(self.canvas.inside)

    @functools.cached_property
    def coefficients(self) -> Array:
        report = self.report
        return in_input_units(self.device, report.powers, report.x_frames, report.y_frames)

    @functools.cached_property
    def history(self) -> Array:
        return self.report.history(self.device.xp)

    @functools.cached_property
    def score(self) -> Array:
        layout = self.canvas.layout
        scores = self.device.xp.empty(layout[:3], np.float32)
        unused = new_plane(self.device, layout).view(np.uint32)
        self.fitted.scan(self._pixels(), layout, Marks(unused, unused, scores, 1))
        return scores

    @functools.cached_property
    def compensated(self) -> Array:
        return compensate(self.device, self._pixels(), self.canvas.layout, self.report)

    def _pixels(self) -> Observations:
        valid = self.valid[..., None]
        return Observations.of(self.device, self.images, self.references, valid, *self.corner)


def cost_of(method: Method, pixels: int, reference_bands: int, image_bands: int) -> float:
    """In nanoseconds on one core."""
    passes = 1 if isinstance(method, Adaptive) else 10
    return passes * pixels * image_bands * (0.2 + 0.1 * reference_bands)


def items_at_once(device: Device, method: Method, references: Array, images: Array) -> int:
    (height, width), bands = images.shape[1:3], (references.shape[3], images.shape[3])
    if isinstance(method, Adaptive):
        needed = adaptive.item_bytes(height, width, *bands)
    else:
        needed = rerun.item_bytes(height * width, *bands)
    return max(1, device.workspace // needed)


def fit(device: Device, scene: Scene, method: Method) -> Fitted:
    if isinstance(method, Adaptive):
        return adaptive.fit(device, scene, method)
    if isinstance(scene, NoisyScene):
        raise InputError(RERUN_HAS_ONE_NOISE)
    return rerun.fit(device, scene, method)


def halo(method: Method) -> int:
    """How far from a pixel lie the others that its mask depends on."""
    steps = {"none": 0, "majority": 1, "open-close": 4}[method.cleanup]
    return REACH * isinstance(method, Adaptive) + max(
        steps * max(method.checked_footprint.reach), 1
    )


def apply(device: Device, fitted: Fitted, piece: Piece, method: Method) -> tuple[Detection, Array]:
    """Scan and clean up. Within its core, a piece with that halo gets the whole scene's mask."""
    data, footprint = piece.observations(device), method.checked_footprint
    layout = Layout.of((data.items, data.height, data.width), footprint.reach)
    canvas = Canvas.blank(device, layout)
    bits = new_plane(device, layout)
    planes = bits.view(np.uint32), canvas.inside.view(np.uint32)
    fitted.scan(data, layout, Marks(*planes, device.xp.empty(1, np.float32), 0))
    if method.cleanup == "majority":
        bits = packed.majority(canvas, bits, footprint)
    elif method.cleanup == "open-close":
        bits = packed.closing(canvas, packed.opening(canvas, bits, footprint), footprint)
    return Detection(piece.references, piece.images, fitted, canvas, (piece.top, piece.left)), bits
