"""What the names of files say: their order, and which only describe another."""

import os
import re
from collections.abc import Iterable

# These change what is read from the file beside them: masks, nodata and georeferencing.
SIDECARS = (
    ".aux.xml", ".msk", ".prj", ".hdr", ".tab", ".rpb", ".wld", ".tfw", ".tifw", ".tiffw", ".pgw",
    ".pngw", ".jgw", ".jpgw", ".jpegw", ".j2w", ".bpw", ".gfw",
)  # fmt: skip
_INDEXES = (".ovr", ".lax", ".aux")  # These only make it quicker to read.
_GDALS_OWN = (".aux.xml", ".ovr", ".msk")  # of both kinds, named after the whole name
_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0\d|1[0-2])[-_./]?([0-3]\d)")
year_last_in = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d(?!\d)").search


def date_in(path: str) -> re.Match[str] | None:
    """The year, month and day in the file's own name, or else in the nearest folder's."""
    parts = path.replace(os.sep, "/").split("/")
    tails = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
    return next(filter(None, map(_YEAR_FIRST.search, tails)), None)


def is_companion(name: str) -> bool:
    return name.lower().endswith(SIDECARS + _INDEXES)


def sidecars_of(target: str | os.PathLike[str]) -> list[str]:
    """Those that must go when it is replaced, or GDAL would apply them to the new file."""
    return [f"{target}{suffix}" for suffix in _GDALS_OWN]


def sidecars_by_owner(names: Iterable[str]) -> dict[str, list[str]]:
    """By the name or the stem of the file that each describes, in lower case."""
    owners: dict[str, list[str]] = {}
    for name in names:
        if (lower := name.lower()).endswith(SIDECARS):
            owners.setdefault(os.path.splitext(lower.removesuffix(".xml"))[0], []).append(name)
    return owners


def natural(name: str) -> tuple[list[str | int], str]:
    """A key that puts frame2 before frame10, and B08 before B8A before B09."""
    parts = re.split(r"([0-9]+)", name.casefold())
    # Without the mark, B08_10m would follow B8A_20m.
    return [int(p) if k % 2 else p.replace("_", ".") for k, p in enumerate(parts)], name


SCAN_SUFFIXES = (
    ".las",
    ".laz",
    ".ply",
    ".pcd",
    ".xyz",
    ".txt",
    ".pts",
    ".csv",
    ".tsv",
    ".npy",
    ".bin",
)


def is_scan(name: str) -> bool:
    """By its suffix, so that a command on images need not load the readers of scans."""
    headers = f"{name}.hdr", f"{os.path.splitext(name)[0]}.hdr"  # which make a `.bin` a raster
    return name.lower().endswith(SCAN_SUFFIXES) and not any(map(os.path.exists, headers))
