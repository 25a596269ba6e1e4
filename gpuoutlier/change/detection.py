"""Runs a method on a stack of pairs: fit, scan, clean up."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, Device, records_on_host, to_host, work
from ..errors import InputError
from ..morphology import packed
from ..morphology.bits import Canvas, Layout, new_plane
from ..regression.observations import Observations
from ..regression.powers import in_input_units
from ..windows import Window
from . import comparability, rerun
from .adaptive import method as adaptive
from .adaptive.grid import REACH
from .bands import describe
from .compensate import compensate
from .fitted import Fitted, Marks, Report
from .methods import Adaptive, Rerun
from .sample import sample_bytes
from .scene import NoisyScene, Piece, Scene

Method = Adaptive | Rerun
RERUN_HAS_ONE_NOISE = (
    "Rerun assumes the same noise everywhere, so it cannot use several frames of the empty scene; "
    "use Adaptive, or one frame"
)


@dataclass
class Detector:
    """A method that is fitted to a scene, and then scans it: whole, in strips, tiles or chunks.

    Its arrays have the items on their first axis. It can be pickled.
    """

    device: Device
    method: Method
    fitted: Fitted
    findings: Array  # see comparability.py

    @classmethod
    def fit(cls, device: Device, scene: Scene, method: Method) -> "Detector":
        if isinstance(method, Rerun) and isinstance(scene, NoisyScene):
            raise InputError(RERUN_HAS_ONE_NOISE)
        described = describe(device, scene)
        fitted: Fitted = (
            adaptive.fit(device, scene, method, described)
            if isinstance(method, Adaptive)
            else rerun.fit(device, scene, method)
        )
        return cls(device, method, fitted, comparability.assess(device, described))

    def scan(self, piece: Piece) -> "Scan":
        """Mark and clean up. Within its core, a piece with a `halo` gets the whole scene's mask."""
        device, method = self.device, self.method
        data, footprint = piece.observations(device), method.checked_footprint
        layout = Layout.of((data.items, data.height, data.width), footprint.reach)
        canvas = Canvas.blank(device, layout)
        bits = new_plane(device, layout)
        planes = bits.view(np.uint32), canvas.inside.view(np.uint32)
        self.fitted.scan(data, layout, Marks(*planes, device.xp.empty(1, np.float32), 0))
        if method.cleanup == "majority":
            bits = packed.majority(canvas, bits, footprint)
        elif method.cleanup == "open-close":
            bits = packed.closing(canvas, packed.opening(canvas, bits, footprint), footprint)
        for item in self.reasons:
            bits[layout.words_of(item)] = canvas.inside[layout.words_of(item)]
        found = Detection(self, piece.references, piece.images, canvas, (piece.top, piece.left))
        return Scan(found, bits, piece)

    def scan_all(self, scene: Scene, receive: Callable[["Scan"], None]) -> None:
        """Piece by piece. Each scan is freed before the next is made."""
        with contextlib.closing(scene.cover(halo(self.method))) as pieces:
            for piece in pieces:
                receive(self.scan(piece))

    @functools.cached_property
    def usable(self) -> np.ndarray:
        """On the host: whether each item has a valid pixel."""
        with self.device.active():
            return to_host(self.fitted.usable)

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        """On the host: what each item's two images have in common."""
        with self.device.active():
            return records_on_host(self.findings, comparability.FINDING)["kind"].astype(int)

    @functools.cached_property
    def reasons(self) -> dict[int, str]:
        """The items that are incomparable, and why. Their masks flag every valid pixel."""
        items = np.flatnonzero(self.kinds >= min(comparability.REASONS)).tolist()
        return {item: comparability.REASONS[self.kinds[item]] for item in items}

    @functools.cached_property
    def report(self) -> Report:
        return self.fitted.report()

    @functools.cached_property
    def coefficients(self) -> Array:
        report = self.report
        return in_input_units(self.device, report.powers, report.x_frames, report.y_frames)


@dataclass
class Detection:
    """What is worth keeping of a scan, to compute the other fields of its pixels on request."""

    detector: Detector
    references: Array
    images: Array
    canvas: Canvas
    corner: tuple[int, int]  # within the scene

    @functools.cached_property
    def valid(self) -> Array:
        return self.canvas.unpack(self.canvas.inside)

    @functools.cached_property
    def score(self) -> Array:
        device, layout = self.detector.device, self.canvas.layout
        scores = device.xp.empty(layout[:3], np.float32)
        unused = new_plane(device, layout).view(np.uint32)
        self.detector.fitted.scan(self._pixels(), layout, Marks(unused, unused, scores, 1))
        return scores

    @functools.cached_property
    def compensated(self) -> Array:
        detector = self.detector
        return compensate(detector.device, self._pixels(), self.canvas.layout, detector.report)

    @property
    def difference(self) -> Array:
        return self.compensated - self.references.transpose(0, 3, 1, 2)

    def within(self, mask: Array, item: int = 0, inner: Window | None = None) -> list[Array]:
        """One item's score, reference and compensated image, with the bands first.

        They are right where `mask`, which covers `inner`, is true. Changes are mostly few, so
        only the boxes around them are computed.
        """
        device, (height, width) = self.detector.device, self.canvas.layout[1:3]
        inner = inner or Window(0, 0, height, width)
        reference = self.references[item % len(self.references)].transpose(2, 0, 1)
        boxes = [box.moved(inner.top, inner.left) for box in boxes_around(device, mask, REACH)]
        held = [box.grown(REACH).clipped(height, width) for box in boxes]
        if len(self.images) > 1 or 2 * sum(math.prod(one.shape) for one in held) > height * width:
            score, compensated = self.score[item], self.compensated[item]
        else:
            score = device.xp.empty((height, width), np.float32)
            compensated = device.xp.empty(reference.shape, np.result_type(reference.dtype, "f4"))
            for box, around in zip(boxes, held, strict=True):
                part, own = self._cropped(around), box.within(around)
                score[box.slices] = part.score[0, *own]
                compensated[:, *box.slices] = part.compensated[0, :, *own]
        return [one[..., *inner.slices] for one in (score, reference, compensated)]

    def _cropped(self, window: Window) -> "Detection":
        layout = Layout.of((1, *window.shape), (0, 0))
        corner = self.corner[0] + window.top, self.corner[1] + window.left
        arrays = self.references[:, *window.slices], self.images[:, *window.slices]
        part = Detection(self.detector, *arrays, Canvas.blank(self.detector.device, layout), corner)
        part.valid = self.valid[:, *window.slices]
        return part

    def _pixels(self) -> Observations:
        arrays = self.images, self.references, self.valid[..., None]
        return Observations.of(self.detector.device, *arrays, *self.corner)


class Scan:
    """The fields of one piece, within its core: (items, rows, columns), or with bands second."""

    def __init__(self, detection: Detection, bits: Array, piece: Piece) -> None:
        self.detection, self.bits, self.core, self._inner = detection, bits, piece.core, piece.inner
        self._back = -piece.top, -piece.left
        floats = piece.references.dtype.kind == "f" or piece.images.dtype.kind == "f"
        self._has_gaps = floats or piece.valid is not None

    @property
    def surely_valid(self) -> bool:
        """Whether `valid` is known to be all true without unpacking it."""
        return not (self._has_gaps or self.detection.detector.fitted.notes())  # They tell of fill.

    @functools.cached_property
    def mask(self) -> Array:
        return self.detection.canvas.unpack(self.bits)[..., *self._inner]

    @property
    def valid(self) -> Array:
        return self.detection.valid[..., *self._inner]

    @property
    def score(self) -> Array:
        return self.detection.score[..., *self._inner]

    @property
    def compensated(self) -> Array:
        return self.detection.compensated[..., *self._inner]

    @property
    def difference(self) -> Array:
        return self.detection.difference[..., *self._inner]

    @property
    def references(self) -> Array:
        return self.detection.references.transpose(0, 3, 1, 2)[..., *self._inner]

    @property
    def images(self) -> Array:
        return self.detection.images.transpose(0, 3, 1, 2)[..., *self._inner]

    def as_tile(self) -> tuple[Any, ...]:
        """The first item, as the arguments of `RegionFinder.add`."""
        measures = [None] * 3
        if self.mask.any():
            measures = self.detection.within(self.mask[0], 0, self.core.moved(*self._back))
        return self.detection.detector.device, *self.core[:2], self.mask[0], *measures


def boxes_around(device: Device, mask: Array, gap: int) -> list[Window]:
    """One for each run of rows with a true pixel. Runs within two gaps are joined."""
    rows, boxes = np.flatnonzero(to_host(mask.any(axis=1))), []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 2 * gap) + 1):
        columns = np.flatnonzero(to_host(mask[run[0] : run[-1] + 1].any(axis=0)))
        boxes.append(Window(*map(int, (run[0], columns[0], run[-1] + 1, columns[-1] + 1))))
    return boxes


def work_of(method: Method, pairs: int, pixels: int, bands: Sequence[int], align: bool) -> work.Job:
    """Of pairs of that many pixels each, with the reference's bands and the image's."""
    values = pairs * pixels * sum(bands) / 2
    if isinstance(method, Rerun):
        job = {work.RERUN: values * (2 + max(bands)) / 3}
    else:
        fits = pairs * (sum(bands) + 2) / 4
        job = {work.PIXELS: values * (15 + min(max(bands), 16)) / 16, work.PAIRS: fits}
    return job | {work.ALIGNMENT: values} if align else job


def items_at_once(device: Device, method: Method, references: Array, images: Array) -> int:
    (height, width), bands = images.shape[1:3], (references.shape[3], images.shape[3])
    if isinstance(method, Adaptive):
        needed = adaptive.item_bytes(height, width, *bands)
    else:
        needed = rerun.item_bytes(height * width, *bands) + sample_bytes(height, width, sum(bands))
    return max(1, device.workspace // needed)


def halo(method: Method) -> int:
    """How far from a pixel lie the others that its mask depends on."""
    steps = {"none": 0, "majority": 1, "open-close": 4}[method.cleanup]
    return REACH * isinstance(method, Adaptive) + max(
        steps * max(method.checked_footprint.reach), 1
    )
