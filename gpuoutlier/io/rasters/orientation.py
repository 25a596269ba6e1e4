"""Cameras store a picture as the sensor saw it, with a tag that says which way is up."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from ...windows import Window

_HEADER_READERS: dict[str, Any] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}


def read_orientation(path: Path, driver: str) -> int:
    """From 1 (as stored) to 8. No pixel is decoded."""
    tags = Image.Exif()
    with path.open("rb") as file:
        if driver == "GTiff":
            tags.load_from_fp(file)
        elif driver in _HEADER_READERS:
            tags = Image.Image.getexif(_HEADER_READERS[driver](file))
        orientation = tags.get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def as_stored_view(array: np.ndarray, orientation: int) -> np.ndarray:
    """A view of an upright array with its last two axes as the file has them."""
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    array = array[..., ::rows, ::columns]
    return array.swapaxes(-1, -2) if orientation > 4 else array


def stored_corner(window: Window, height: int, width: int, orientation: int) -> tuple[int, int]:
    """Where a window of an upright picture of this size starts in the file."""
    top = height - window.bottom if orientation in (3, 4, 7, 8) else window.top
    left = width - window.right if orientation in (2, 3, 6, 7) else window.left
    return (left, top) if orientation > 4 else (top, left)
