"""Opens a dataset with drivers that stay on this machine."""

import contextlib
import functools
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import rasterio
from rasterio.io import DatasetReader

from ...errors import FileError
from ..names import sidecars_by_owner
from .claims import check_size, pixel_bytes

_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG"}
_COMMON = (*_SIGNATURES, b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP  ", b"\xffO\xffQ")
# These read a local file that names a server. VRT does too, but its sources are checked.
_REMOTE_DRIVERS = {
    "DAAS", "EEDAI", "GDALG", "GTI", "HTTP", "KMLSUPEROVERLAY", "NGW", "OGCAPI", "PLMOSAIC",
    "STACIT", "STACTA", "VRT", "WCS", "WMS", "WMTS",
}  # fmt: skip
_SUBDATASET = re.compile(r'(?:NETCDF|HDF5):"([^"]+)":[^"]*', re.IGNORECASE)
_DEEPEST = 16
_PACKING = 64  # a generous ratio of compression


class Format(NamedTuple):
    drivers: tuple[str, ...]
    sources: tuple[Path, ...] = ()  # of a VRT, at any depth
    resamples: bool = False  # whether a VRT does, which makes its values depend on the window
    source_bytes: int = 0  # of the pixels in those sources
    part: str | None = None  # GDAL's name for one of the file's images


def identify(path: Path, depth: int = 0) -> Format:
    head = _head(path)
    for signature, driver in _SIGNATURES.items():
        if head.startswith(signature):
            return Format((driver,))
    if b"<VRTDataset" in head and not head.startswith(_COMMON):
        return _virtual(path, depth)
    return Format(_local_drivers())


def open_dataset(path: Path, kind: Format) -> Any:
    name = kind.part or str(path.absolute())
    name = f"/.{name}" if name.startswith("/vsi") else name
    dataset = DatasetReader(name, driver=list(kind.drivers), sharing=False)
    try:
        check_size(path, dataset, kind.sources, kind.source_bytes)
    except BaseException:
        dataset.close()
        raise
    return dataset


def sidecar_options(path: Path) -> dict[str, object]:
    """GDAL finds a sidecar in another letter case only by listing the folder, which is slow."""
    folder, name = os.path.split(path.absolute())
    owners = _sidecar_owners(folder, os.stat(folder).st_mtime_ns)
    others = [one for key in (name, path.stem) for one in owners.get(key.lower(), ())]
    if all(one.startswith(path.stem) and one[len(path.stem) :].islower() for one in others):
        return {}
    return {"GDAL_DISABLE_READDIR_ON_OPEN": False, "GDAL_READDIR_LIMIT_ON_OPEN": 0}


@functools.lru_cache(maxsize=16)
def _sidecar_owners(folder: str, modified: int) -> dict[str, list[str]]:
    with contextlib.suppress(OSError):
        return sidecars_by_owner(os.listdir(folder))
    return {}


def has_raw_tiles(dataset: Any) -> bool:
    is_tiled = dataset.block_shapes[0][1] < dataset.width
    return dataset.driver == "GTiff" and dataset.compression is None and is_tiled


def open_raw_tiles(path: Path, kind: Format) -> Any:
    """Past GDAL's cache, which saves a copy. With strips, that would miss a file cut short."""
    with rasterio.Env(GTIFF_DIRECT_IO=True):
        return open_dataset(path, kind._replace(drivers=("GTiff",)))


def _head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(1024)


@functools.cache
def _local_drivers() -> tuple[str, ...]:
    with rasterio.Env() as environment:
        return tuple(name for name in environment.drivers() if name not in _REMOTE_DRIVERS)


def _virtual(path: Path, depth: int) -> Format:
    """GDAL may open a VRT's sources as soon as the VRT, so they are checked before."""
    if depth > _DEEPEST:
        raise FileError(f"cannot read {path}: it is among its own sources")
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise FileError(f"cannot read {path}: it is damaged or cut short: {error}") from error
    sources: dict[Path, None] = {}
    resamples, held = False, 0
    for parent in root.iter():
        # GDAL takes names in any case, and attributes for elements.
        fields: list[tuple[str, str, dict[str, str]]]
        fields = [(_plain(k), v, {}) for k, v in parent.items()]
        fields += [(_plain(c.tag), c.text or "", _attributes(c)) for c in parent]
        kind = _attributes(parent).get("subclass", "")
        resamples |= kind == "VRTWarpedDataset" or _rescales({n: a for n, _, a in fields})
        for name, text, attributes in fields:
            if name not in ("sourcefilename", "sourcedataset", "dempath"):
                continue
            source = _local(path, text.strip(), attributes.get("relativetovrt", "0") != "0")
            if source in sources:
                continue
            if kind == "VRTRawRasterBand":
                held += source.stat().st_size
            else:
                inner = identify(source, depth + 1)
                with contextlib.closing(open_dataset(source, inner)) as dataset:
                    # A container of several arrays has no bands of its own.
                    own = pixel_bytes(dataset, dataset.shape) or _PACKING * source.stat().st_size
                held += inner.source_bytes or own
                sources |= dict.fromkeys(inner.sources)
                resamples |= inner.resamples
            sources[source] = None
    return Format(("VRT",), tuple(sources), resamples, held)


def _plain(name: str) -> str:
    return name.rpartition("}")[2].lower()


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {_plain(name): value for name, value in element.items()}


def _rescales(fields: dict[str, dict[str, str]]) -> bool:
    read, written = (
        [float(fields.get(name, {}).get(key, 0)) for key in ("xoff", "yoff", "xsize", "ysize")]
        for name in ("srcrect", "dstrect")
    )
    return read[2:] != written[2:] or not all(value.is_integer() for value in read + written)


def _local(vrt: Path, name: str, is_relative: bool) -> Path:
    inner = match[1] if (match := _SUBDATASET.fullmatch(name)) else name
    source = vrt.parent / inner if is_relative else Path(inner)
    if "://" in inner or inner.startswith("/vsi") or not source.is_file():
        raise FileError(f"cannot read {vrt}: its source {name} is not a local file")
    return source
