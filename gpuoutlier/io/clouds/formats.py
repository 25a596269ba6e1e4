"""The formats by suffix, and the conversions that lose nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...errors import FileError
from ..outputs import check_suffix
from . import kitti, las, npy, pcd, ply, text, text_export
from .source import Columns, Source


class Format(NamedTuple):
    read: Callable[..., Source]
    export: Callable[[Path, Columns], None] | None = None  # takes a cloud of another format
    is_text: bool = False
    holds_matches: bool = False


_TEXT = Format(text.TextFile, text_export.export, is_text=True, holds_matches=True)
_FORMATS = {
    ".las": Format(las.LasFile),
    ".laz": Format(las.LasFile),
    ".ply": Format(ply.PlyFile, ply.export),
    ".pcd": Format(pcd.PcdFile, pcd.export),
    ".xyz": _TEXT,
    ".txt": _TEXT,
    ".pts": _TEXT._replace(export=None),
    ".csv": _TEXT,
    ".tsv": _TEXT,
    ".npy": Format(npy.NpyFile, npy.export, holds_matches=True),
    ".bin": Format(kitti.KittiFile),
}
CLOUD_SUFFIXES = tuple(_FORMATS)


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise FileError(f"cannot read {path}: the name must end in {', '.join(CLOUD_SUFFIXES)}")
    return _FORMATS[path.suffix.lower()]


def is_own_format(source: Path, target: Path) -> bool:
    suffixes = {source.suffix.lower(), target.suffix.lower()}
    return len(suffixes) == 1 or suffixes == {".las", ".laz"}


def check_cloud_output(
    source_path: str | Path,
    target_path: str | Path,
    *,
    labelled: bool = False,
    matches: bool = False,
) -> None:
    """Raise, from the names alone, if a cloud from the one cannot be written to the other."""
    source, target = Path(source_path), Path(target_path)
    format_of(source)
    offered = [
        suffix
        for suffix, kind in _FORMATS.items()
        if kind.export or is_own_format(source, Path("cloud" + suffix))
    ]
    if labelled and ".bin" in offered:
        offered.remove(".bin")
    suffix = target.suffix.lower()
    if suffix in _FORMATS and suffix not in offered:
        cause = {
            ".bin": "it holds only x, y, z and intensity",
            ".pts": "it has a fixed set of columns",
        }.get(suffix, "it would round the coordinates")
        raise FileError(
            f"cannot write {'labelled ' * labelled}points from {source.name} to {target}: "
            f"{cause}. The name must end in {', '.join(offered)}"
        )
    check_suffix(target, f"points from {source.name}", offered)
    if matches and format_of(source).holds_matches and not _FORMATS[suffix].holds_matches:
        raise FileError(f"cannot write {target}: it holds points, not matches; write .csv or .npy")
