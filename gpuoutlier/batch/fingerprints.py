"""Tells whether an item's inputs or options have changed, without reading the inputs."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import GpuOutlierError
from ..io.names import sidecars_by_owner
from ..io.rasters import files_of
from ..io.rasters.formats import identify
from .listings import Listings


class Stamp(NamedTuple):
    path: str
    size: int  # -1 if there is no such file
    modified: int


def _plain(value: Any) -> Any:
    """What JSON holds in place of a path, a method or an array."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.asdict(value)
        if "limits" in fields:  # Release 0.2.0 had no place for cameras, and its items must stand.
            fields["limits"] = [one for one in fields["limits"] if one != ()]
        return {"kind": type(value).__name__.lower(), **fields}
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


_encode = json.JSONEncoder(default=_plain, sort_keys=True).encode


def as_json(value: Any) -> Any:
    return json.loads(_encode(value))


def digest(*parts: Any) -> str:
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:24]


class Stamps:
    """The size and time of each file that an input stands for, looked up once."""

    def __init__(self) -> None:
        self._identities: set[tuple[int, int]] = set()
        self._stamps: dict[str, list[Stamp]] = {}
        self._sidecars: dict[str, dict[str, list[str]]] = {}
        self._listings = Listings()

    def of(self, inputs: dict[str, Any]) -> dict[str, list[Stamp]]:
        return {keyword: self._of_source(source) for keyword, source in inputs.items()}

    def is_input(self, path: str | Path) -> bool:
        try:
            status = os.stat(path)
        except OSError:
            return False
        return (status.st_dev, status.st_ino) in self._identities

    def _of_source(self, source: Any) -> list[Stamp]:
        if isinstance(source, list):
            return [stamp for part in source for stamp in self._of_source(part)]
        if os.path.isfile(source):  # the usual case, and several times quicker
            return self._of_file(source)
        try:
            files = files_of(source, self._listings.glob)
        except GpuOutlierError:  # The item will say what is wrong.
            files = [source]
        return [stamp for file in files for stamp in self._of_file(os.fspath(file))]

    def _of_file(self, path: str) -> list[Stamp]:
        if path not in self._stamps:
            stamps = self._stamps[path] = list(map(self._stamp, [path, *self._beside(path)]))
            if path.lower().endswith(".vrt"):
                stamps += [stamp for part in _parts_of_vrt(path) for stamp in self._of_file(part)]
        return self._stamps[path]

    def _stamp(self, path: str) -> Stamp:
        try:
            status = os.stat(path)
        except OSError:
            return Stamp(path, -1, 0)
        self._identities.add((status.st_dev, status.st_ino))
        return Stamp(path, status.st_size, status.st_mtime_ns)

    def _beside(self, path: str) -> list[str]:
        """One listing of a folder costs less than asking after each sidecar that might be there."""
        folder, name = os.path.split(path)
        if folder not in self._sidecars:
            self._sidecars[folder] = sidecars_by_owner(self._listings.names(folder))
        by_owner, name = self._sidecars[folder], name.lower()
        owners = name, os.path.splitext(name)[0]
        return [os.path.join(folder, one) for owner in owners for one in by_owner.get(owner, ())]


def _parts_of_vrt(path: str) -> list[str]:
    try:
        return [os.path.abspath(source) for source in identify(Path(path)).sources]
    except (GpuOutlierError, OSError):
        return []
