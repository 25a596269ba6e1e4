"""Says what a file is, when it is no image that GDAL could have read."""

import mimetypes
import re
from pathlib import Path

from ...errors import FileError

_VIDEO = "a video; save its frames as images first"
_CLOUD = "a point cloud or a table, not an image"
_BY_SIGNATURE = {
    rb"\Z": "empty",
    rb"....ftyp(hei[cx]|mif1)": "a HEIF picture; save it as JPEG or PNG first",
    rb"....ftyp(?!avi|jp)|RIFF....AVI |\x1aE\xdf\xa3": _VIDEO,
    rb"LASF|ply\r?\n|# \.PCD|ASTM-E57": _CLOUD,
    rb"RIFF....WEBPVP8X.{14}ANIM": "an animation; save its frames as images first",
    rb"%PDF": "a PDF; save its page as an image first",
    rb"PK\x03\x04": "a ZIP archive; unpack it first",
    rb"(?i:\s*<(!doctype html|html))": "a web page, perhaps from a download that failed",
    rb"version https://git-lfs": "a Git LFS pointer; run git lfs pull",
}
_CLOUD_SUFFIXES = (".pcd", ".xyz", ".pts", ".csv", ".tsv")


def require_plain_name(path: Path, verb: str) -> None:
    try:
        str(path.absolute()).encode()
    except UnicodeError:
        raise FileError(
            f"cannot {verb} {path}: its name or its folder's is not UTF-8, which GDAL needs; "
            "rename it, or use a UTF-8 locale"
        ) from None


def refuse_stranger(path: Path) -> None:
    """Raises if the file is of a known kind, or may not be read. Otherwise it may be damaged."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    kinds = [kind for start, kind in _BY_SIGNATURE.items() if re.match(start, head, re.DOTALL)]
    kinds += [_VIDEO] * (mimetypes.guess_type(path.name)[0] or "").startswith("video/")
    kinds += [_CLOUD] * (path.suffix.lower() in _CLOUD_SUFFIXES)
    if kinds:
        raise FileError(f"cannot read {path}: it is {kinds[0]}") from None
