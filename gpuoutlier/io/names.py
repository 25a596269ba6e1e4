"""What the names of files say: their order, and which only describe another."""

import os
import re

# These change what is read from the file beside them: masks, nodata and georeferencing.
SIDECARS = (
    ".aux.xml", ".msk", ".prj", ".hdr", ".tab", ".rpb", ".wld", ".tfw", ".tifw", ".tiffw", ".pgw",
    ".pngw", ".jgw", ".jpgw", ".jpegw", ".j2w", ".bpw", ".gfw",
)  # fmt: skip
_INDEXES = (".ovr", ".lax", ".aux")  # These only make it quicker to read.


def is_companion(name: str) -> bool:
    return name.lower().endswith(SIDECARS + _INDEXES)


def owner_of(name: str) -> str | None:
    """Of a sidecar: the name or the stem of the file that it describes, in lower case."""
    lower = name.lower()
    return os.path.splitext(lower.removesuffix(".xml"))[0] if lower.endswith(SIDECARS) else None


def natural(name: str) -> tuple[list[str | int], str]:
    """A key that puts frame2 before frame10, and B08 before B8A before B09."""
    parts = re.split(r"([0-9]+)", name.casefold())
    # Without the mark, B08_10m would follow B8A_20m.
    return [int(p) if k % 2 else p.replace("_", ".") for k, p in enumerate(parts)], name
