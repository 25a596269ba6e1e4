"""Pictures for people to look at."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import FileError
from ..morphology import dilation

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_TINT, _OUTLINE, _UNKNOWN = (255, 0, 60), (255, 235, 0), (70, 70, 110)


def overlay(shown: np.ndarray, mask: np.ndarray, valid: np.ndarray, stretch: bool) -> np.ndarray:
    """One band or three, of shape (bands, height, width), with the changes tinted and outlined."""
    bands = [_stretched(band, valid) if stretch else band for band in shown]
    picture = np.dstack(bands * (3 // len(bands)))
    dots = picture.reshape(-1, 3)  # Indices are several times as quick as a Boolean mask.
    changed = np.flatnonzero(mask)
    dots[changed] = (dots[changed] + np.array(_TINT)) // 2
    dots[np.flatnonzero(dilation(mask, 3, device="cpu") > mask)] = _OUTLINE
    dots[np.flatnonzero(~valid)] = _UNKNOWN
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


def write_picture(path: Path, picture: np.ndarray, **options: object) -> None:
    # Given a file, Pillow writes some formats past Python, and takes a short write for success.
    encoded = io.BytesIO()
    encoded.name = path.name  # Pillow chooses the format by it.
    try:
        Image.fromarray(picture).save(encoded, None, **options)
        path.write_bytes(encoded.getbuffer())
    except OSError as error:
        raise FileError(f"cannot write {path.name}: {error.strerror or error}") from error


def distance_plot(
    classical: np.ndarray, robust: np.ndarray, outliers: np.ndarray, cuts: tuple[float, float]
) -> np.ndarray:
    """Robust against classical distances, not squared, with the cutoff of each."""
    size, margin = 640, 70
    sheet, font = Image.new("RGB", (size, size), "white"), ImageFont.load_default(14)
    draw, axes = ImageDraw.Draw(sheet), []
    for values, cut in zip((classical, robust), cuts, strict=True):
        top = 1.08 * max(values[np.isfinite(values)].max(initial=1), cut if cut < 1e100 else 0)
        axes.append(lambda v, top=top: margin + (size - 1.5 * margin) * np.minimum(v / top, 1))
        unit = 10 ** np.floor(np.log10(top / 2))
        step = unit * next(k for k in (1, 2, 5) if top <= 8 * k * unit)
        for tick in np.arange(0, top, step):
            place = axes[-1](tick)
            at = (place, size - margin + 14) if len(axes) == 1 else (margin - 26, size - place)
            draw.text(at, f"{tick:g}", "black", font, anchor="mm")
    across, up = axes
    far = size - margin / 2
    draw.line([across(cuts[0]), size - margin, across(cuts[0]), size - far], "silver")
    draw.line([margin, size - up(cuts[1]), far, size - up(cuts[1])], "silver")
    draw.rectangle([margin, size - far, far, size - margin], outline="black")
    draw.text((size / 2, size - 25), "Classical distance", "black", font, anchor="mm")
    draw.text((margin, 12), "Robust distance; outliers in red", "black", font)
    shown = ~np.isnan(robust)
    dots = np.c_[outliers, across(classical), size - up(robust)][shown].astype(int)
    for flagged, x, y in np.unique(dots, axis=0).tolist():
        draw.ellipse([x - 2, y - 2, x + 2, y + 2], _TINT if flagged else (40, 90, 160))
    return np.asarray(sheet)
