"""What is known of the empty scene, and how images are set against it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, Device, to_host
from ...errors import InputError
from ...regression.observations import LARGEST
from ..fill import without_fill
from ..scene import NoisyScene, PixelVariance, Whole
from .alignment import Landmarks, measure
from .exposure import fit_exposures
from .pixel_variance import learn_unrest
from .resample import resample
from .transforms import IDENTITY
from .typical import typical_frame

Frame = tuple[Array, Array | None]  # pixels (1, height, width, bands), and where they are valid

MOST_FRAMES = 128
NO_CLEAR_SHIFT = (
    "no shift stands out, so none was removed: the images have too little detail in common, or "
    "are too far moved, turned or zoomed"
)


@dataclass(frozen=True)
class Background:
    """Nothing writes to its arrays, so threads may share it."""

    device: Device
    pixels: Array
    valid: Array | None
    pixel_variance: PixelVariance | None = None
    fill_notes: Sequence[str] = ()

    @functools.cached_property
    def landmarks(self) -> Landmarks:
        landmarks = Landmarks.of(self.device, self.pixels, self.valid)
        self.device.wait()  # Another thread may use them on another stream.
        return landmarks


class _Moved(NamedTuple):
    images: Array
    valid: Array | None
    transforms: np.ndarray
    unclear: int  # how many were


class Prepared(NamedTuple):
    scene: Whole
    transforms: np.ndarray | None  # on the host, of shape (items, 3, 3); None without `align`
    warnings: list[str]  # on what could not be aligned
    fill_notes: list[str]


def prepare_scene(
    device: Device,
    scene: Whole,
    frames: Sequence[Frame] | Background,
    align: bool,
    infer_fill: bool,
) -> Prepared:
    """The scene to fit and scan.

    `frames` are further views of the empty scene beside the scene's one reference, or what `learn`
    made of them all.
    """
    references, images, valid = scene.piece[:3]
    background, notes = frames if isinstance(frames, Background) else None, list[str]()
    if not isinstance(frames, Background) and frames:
        background, notes = learn(device, [(references, valid), *frames], align)
    own, pixel_variance, transforms = None, None, None
    if background is not None:
        references, own, pixel_variance = (
            background.pixels,
            background.valid,
            background.pixel_variance,
        )
    wanted, filled = _both(device, own, valid), [*background.fill_notes] if background else []
    if align:
        given = wanted
        if infer_fill:
            wanted, fills = without_fill(device, Whole(references, images, wanted))
            filled += fills.notes() if wanted is not given else []
        known = background.landmarks if background and valid is None and wanted is given else None
        landmarks = known or Landmarks.of(device, references, wanted)
        # A mask may hide part of the scene or part of the sensor, so it holds on both grids.
        moved = _move_back(device, landmarks, images, wanted)
        images, transforms = moved.images, moved.transforms
        wanted = wanted if moved.valid is wanted else _both(device, wanted, moved.valid)
        notes += [NO_CLEAR_SHIFT] * moved.unclear
    scene = Whole(references, images, wanted)
    return Prepared(
        scene if pixel_variance is None else NoisyScene(scene, pixel_variance),
        transforms,
        notes,
        filled,
    )


def learn(device: Device, frames: Sequence[Frame], align: bool) -> tuple[Background, list[str]]:
    """From two or more frames, on the grid of the first. It shares no memory with them."""
    xp, first, notes = device.xp, frames[0][0], []
    for number, (pixels, _) in enumerate(frames):
        if (pixels.shape, pixels.dtype) != (first.shape, first.dtype):
            raise InputError(
                "the frames of the empty scene must agree in height, width, bands and type, but "
                f"frame 0 is {first.shape[1:]} {first.dtype} and frame {number} "
                f"{pixels.shape[1:]} {pixels.dtype}"
            )
    chosen = np.linspace(0, len(frames) - 1, min(len(frames), MOST_FRAMES)).round().astype(int)
    landmarks, filled = None, list[str]()
    valid = xp.ones((len(chosen), *first.shape[1:3], 1), bool)
    stack = xp.empty((len(chosen), *first.shape[1:]), first.dtype)
    for place, number in enumerate(chosen):
        pixels, given = frames[number]
        own, fills = without_fill(device, Whole(pixels, pixels, given))
        filled += fills.notes(("a frame of the empty scene",) * 2)[:1]
        if align and not number:
            landmarks = Landmarks.of(device, pixels, own)
        if landmarks and number:
            pixels, own, _, unclear = _move_back(device, landmarks, pixels, own)
            notes += [f"frame {number} of the empty scene: {NO_CLEAR_SHIFT}"] * unclear
        stack[place] = pixels[0]
        if own is not None:
            valid[place] = own[0] != 0
    exposures = fit_exposures(device, stack, valid)
    typical, seen = typical_frame(device, stack, valid, exposures)
    pixel_variance = learn_unrest(device, typical, stack, valid)
    return Background(
        device, typical, None if bool(seen.all()) else seen, pixel_variance, sorted({*filled})
    ), notes


def _move_back(device: Device, landmarks: Landmarks, images: Array, valid: Array | None) -> _Moved:
    transforms = measure(device, landmarks, images, valid)
    unclear = np.isnan(transforms).any(axis=(1, 2))
    transforms[unclear] = IDENTITY
    if (transforms != IDENTITY).any():
        nearest = np.zeros(len(transforms), bool)
        if (transforms != transforms.round()).any():
            # Grey edges would stand out in a scan of two levels.
            nearest |= _has_two_levels(device, images, valid)
        images, valid = resample(device, images, valid, transforms, nearest)
    return _Moved(images, valid, transforms, int(unclear.sum()))


def _both(device: Device, first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return device.xp.logical_and(first, second)


def _glimpse(device: Device, images: Array, valid: Array | None) -> tuple[Any, Array]:
    """An index that takes a few thousand pixels of the first band, and which of them are valid."""
    step = math.ceil(math.sqrt(images.shape[1] * images.shape[2]) / 64)
    some = np.s_[:, ::step, ::step, :1]
    usable = abs(images[some].astype(np.float64)) < LARGEST
    return some, usable if valid is None else usable & (valid[some] != 0)


def _has_two_levels(device: Device, images: Array, valid: Array | None) -> np.ndarray:
    some, usable = _glimpse(device, images, valid)
    xp, values, pixels = device.xp, images[some].astype(np.float64), (1, 2, 3)
    values = xp.where(usable, values, 0)
    low = xp.where(usable, values, LARGEST).min(axis=pixels, keepdims=True)
    high = xp.where(usable, values, -LARGEST).max(axis=pixels, keepdims=True)
    ends = (usable & ((values == low) | (values == high))).sum(axis=pixels)
    middle = (usable & (abs(values - (low + high) / 2) <= (high - low) / 4)).sum(axis=pixels)
    count = usable.sum(axis=pixels)
    return to_host((2 * ends > count) & (50 * middle < count))
