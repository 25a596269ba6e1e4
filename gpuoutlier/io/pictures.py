"""Pictures for people to look at."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import FileError
from ..morphology import dilation

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_LONGEST_SIDE = 4096
_TINT, _OUTLINE, _UNKNOWN = (255, 0, 60), (255, 235, 0), (70, 70, 110)


def overlay(
    pixels: np.ndarray, shown_bands: tuple[int, ...], mask: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """An image of shape (bands, height, width) with its changes tinted and outlined."""
    step = -(-max(mask.shape) // _LONGEST_SIDE)
    if step > 1:  # A small change must not fall between the pixels that are kept.
        mask, valid = dilation(mask, step + 1, device="cpu")[::step, ::step], valid[::step, ::step]
    bands = [pixels[band, ::step, ::step] for band in shown_bands]
    if pixels.dtype != np.uint8 or len(pixels) > 3:
        bands = [_stretched(band, valid) for band in bands]
    picture = np.dstack(bands * (3 // len(bands)))
    picture[mask] = 0.5 * picture[mask] + 0.5 * np.array(_TINT)
    picture[dilation(mask, 3, device="cpu") & ~mask] = _OUTLINE
    picture[~valid] = _UNKNOWN
    return picture


def _stretched(band: np.ndarray, valid: np.ndarray) -> np.ndarray:
    values = band[valid].astype(np.float64)
    result = np.zeros(band.shape, np.uint8)
    if values.size:
        low, high = np.percentile(values[:: 1 + values.size // 100_000], [1, 99])
        result[valid] = 255 * np.clip((values - low) / (high - low or 1), 0, 1)
    return result


def side_by_side(panels: Mapping[str, np.ndarray]) -> np.ndarray:
    """Pictures of one size, each under its caption."""
    gap, caption = 8, 30
    height, width, _ = next(iter(panels.values())).shape
    sheet = Image.new("RGB", (len(panels) * (width + gap) + gap, height + caption + gap), "white")
    for number, (title, panel) in enumerate(panels.items()):
        left = gap + number * (width + gap)
        sheet.paste(Image.fromarray(panel), (left, caption))
        ImageDraw.Draw(sheet).text((left, 6), title, "black", ImageFont.load_default(16))
    return np.asarray(sheet)


def write_picture(path: Path, picture: np.ndarray) -> None:
    try:
        Image.fromarray(picture).save(path)
    except OSError as error:
        raise FileError(f"cannot write {path.name}: {error.strerror or error}") from error
