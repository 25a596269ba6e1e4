"""Files that hold several images: variables, pages or frames."""

import os
import re
from pathlib import Path
from typing import Any

from PIL import Image

from ...errors import FileError, InputError

# GDAL's spellings: NETCDF:"a.nc":name, HDF5:"a.h5"://group/name, GPKG:a.gpkg:name and
# GTIFF_DIR:2:a.tif.
_NAMED = re.compile(r'(?i)(?:NETCDF|HDF5|GPKG):"?(?P<file>(?:[a-z]:)?[^"]+?)"?:(?P<part>[^":]+)')
_PAGE = re.compile(r"(?i)GTIFF_DIR:(?P<part>\d+):(?P<file>.+)")
_AXIS = re.compile(r"(?i)(.*/)?(nav_|x)?(lat|lon|long|latitude|longitude|.*_bnds|.*_bounds)")
_MOST_LISTED = 12


def split_part(name: str) -> tuple[str, str | None]:
    """The file and the part of it that is named, unless a file has that very name."""
    match = _NAMED.fullmatch(name) or _PAGE.fullmatch(name)
    if match and not os.path.exists(name):
        return match["file"], match["part"].strip("/")
    return name, None


def choose_part(path: Path, dataset: Any, wanted: str | None) -> tuple[str | None, list[str]]:
    """GDAL's name for the part to open instead, if any, and notes on the choice.

    It is always one that the file lists, so that no name can lead elsewhere.
    """
    listed = [v for k, v in dataset.tags(ns="SUBDATASETS").items() if k.endswith("_NAME")]
    parts = {part: name for name in listed if (part := split_part(name)[1])}
    if wanted is None and dataset.count:
        return None, _others(path, dataset.driver, len(listed))
    if wanted in parts:
        return parts[wanted], []
    if wanted is not None and dataset.count and not parts:
        if wanted == (only := dataset.tags(1).get("NETCDF_VARNAME", "1")):
            return None, []
        raise InputError(f"{path} has no {wanted}; its only image is {only}")
    images = [part for part in parts if not _AXIS.fullmatch(part)] or list(parts)
    if wanted is None and len(images) == 1:
        return parts[images[0]], [f"{images[0]} is the only image in {path}, and was compared"]
    if not images:
        raise FileError(f"cannot read {path}: it has no image bands of its own")
    choices = ", ".join(images[:_MOST_LISTED] + ["..."] * (len(images) > _MOST_LISTED))
    example = parts[images[0]].replace(str(path.absolute()), str(path))
    problem = "holds several images" if wanted is None else f"has no {wanted}"
    raise InputError(f"{path} {problem}; choose among {choices}, as in '{example}'")


def _others(path: Path, driver: str, pages: int) -> list[str]:
    if driver == "GTiff" and pages > 1:
        return [f"{path} has {pages} pages; the first was compared, and GTIFF_DIR:2:{path} is next"]
    if pages > 1:
        return [f"{path} has {pages} images; the first was compared"]
    if driver in ("GIF", "BIGGIF", "WEBP") or (driver == "PNG" and _has_animation_chunk(path)):
        with Image.open(path) as picture:
            if getattr(picture, "is_animated", False):
                return [f"{path} has several frames; the first was compared"]
    return []


def _has_animation_chunk(path: Path) -> bool:
    with path.open("rb") as file:
        return b"acTL" in file.read(1 << 14).partition(b"IDAT")[0]
