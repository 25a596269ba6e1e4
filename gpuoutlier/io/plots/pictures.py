"""Pictures for people to look at."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...errors import FileError
from ...morphology import dilation

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_TINT, _OUTLINE, _UNKNOWN = (255, 0, 60), (255, 235, 0), (70, 70, 110)


def colours(shown: np.ndarray, valid: np.ndarray, stretch: bool) -> np.ndarray:
    """From one band or three, of shape (bands, height, width)."""
    bands = [_stretched(band, valid) if stretch else band for band in shown]
    picture = np.dstack(bands * (3 // len(bands)))
    picture.reshape(-1, 3)[np.flatnonzero(~valid)] = _UNKNOWN
    return picture


def tinted(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A copy, with the changes tinted and outlined."""
    dots, changed = picture.reshape(-1, 3).copy(), np.flatnonzero(mask)
    dots[changed] = (dots[changed] + np.array(_TINT)) // 2  # Indices are quicker than a mask.
    dots[np.flatnonzero(dilation(mask, 3, device="cpu") > mask)] = _OUTLINE
    return dots.reshape(picture.shape)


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


def write_picture(path: Path, picture: np.ndarray, **options: object) -> None:
    # Given a file, Pillow writes some formats past Python, and takes a short write for success.
    encoded = io.BytesIO()
    encoded.name = path.name  # Pillow chooses the format by it.
    try:
        Image.fromarray(picture).save(encoded, None, **options)
        path.write_bytes(encoded.getbuffer())
    except OSError as error:
        raise FileError(f"cannot write {path.name}: {error.strerror or error}") from error
