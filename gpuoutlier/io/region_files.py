"""Regions as GeoJSON or CSV: largest first, whatever the order in which they were found."""

import contextlib
import csv
import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import FileError
from ..regions import Outline, Region
from ..regions.ground import Georeference
from ..regions.lonlat import LonLat
from ..regions.ranking import Ranking
from .outputs import check_suffix
from .rasters.grid import Grid

REGION_SUFFIXES = (".geojson", ".json", ".csv")

_REGIONS_AT_ONCE = 2048
_EXACT = "%.15g"  # all that a float64 is sure to hold
_MEAN = "%.6g"  # The digits after these could depend on the tiling.


@contextlib.contextmanager
def region_writer(
    path: Path, grid: Grid, band_names: Sequence[str]
) -> Iterator[Callable[[Sequence[Region]], None]]:
    """Gives a function that takes regions found with the grid's transform and CRS.

    They wait in a temporary file beside `path`, which is written on leaving.
    """
    check_suffix(path, "regions", REGION_SUFFIXES)
    layout = (_Csv if path.suffix.lower() == ".csv" else _GeoJson)(grid, _columns(band_names))
    with _explained(path):
        spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
    ranking = Ranking(spool)

    def write(regions: Sequence[Region]) -> None:
        with _explained(path):
            for start in range(0, len(regions), _REGIONS_AT_ONCE):
                some = regions[start : start + _REGIONS_AT_ONCE]
                for region, text in zip(some, layout.records(some), strict=True):
                    ranking.add(region, text.encode())

    try:
        yield write
        with _explained(path), path.open("wb") as file:
            file.writelines(layout.document(ranking))
    finally:
        with contextlib.suppress(OSError):  # On a full disk this would hide the first error.
            spool.close()


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {path.name}: {error.strerror}") from error


def _columns(band_names: Sequence[str]) -> list[str]:
    """The prefix also keeps a spreadsheet from taking a band's name for a formula."""
    names = [" ".join(name.encode(errors="replace").decode().split()) for name in band_names]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        names = [f"{k}_{name}".rstrip("_") for k, name in enumerate(names, 1)]
    return [f"mean_residual_{name}" for name in names]


def area_unit(grid: Grid) -> str:
    if grid.transform is None:
        return "pixel"
    if not grid.crs:
        return "square map unit"
    from rasterio.crs import CRS

    crs = CRS.from_user_input(grid.crs)
    unit = "metre" if crs.is_geographic else crs.units_factor[0]
    return f"square {'map unit' if unit == 'unknown' else unit}"


def _rounded(style: str, value: float) -> float | None:
    return float(style % value) + 0.0 if math.isfinite(value) else None


def _geometry(outline: Outline) -> tuple[str, list[Any]]:
    """The type, and the rings as both GeoJSON and WKT nest them."""
    polygons = outline.polygons
    return ("MultiPolygon", polygons) if len(polygons) > 1 else ("Polygon", polygons[0])


def _wkt(part: list[Any] | np.ndarray) -> str:
    if isinstance(part, list):
        return f"({','.join(map(_wkt, part))})"
    return f"({','.join([f'{_EXACT} {_EXACT}'] * len(part))})" % tuple(part.ravel().tolist())


def _row(cells: Iterable[object], quoting: Any = csv.QUOTE_MINIMAL) -> str:
    # `writerow` returns what `write` does.
    return csv.writer(SimpleNamespace(write=str), quoting=quoting).writerow(cells).rstrip("\r\n")


class _Csv:
    def __init__(self, grid: Grid, residuals: list[str]) -> None:
        places = ["centroid_x", "centroid_y", "min_x", "min_y", "max_x", "max_y"]
        names = ["id", "pixels", "area", "area_unit", *places, "mean_score", "direction"]
        # Quoted, since a spreadsheet may also split at a semicolon in a band's name.
        self._header = f"{_row(names)},{_row(residuals, csv.QUOTE_ALL)},wkt\n"
        self._unit = area_unit(grid)

    def records(self, regions: Sequence[Region]) -> Iterator[str]:
        for region in regions:
            area, *place = (_EXACT % x for x in (region.area, *region.centroid, *region.bounds))
            score, *means = (_rounded(_MEAN, x) for x in (region.mean_score, *region.mean_residual))
            kind, rings = _geometry(region.outline)
            cells = [region.pixels, area, self._unit, *place, score, region.direction, *means]
            yield _row([*cells, f"{kind.upper()} {_wkt(rings)}"])

    def document(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield self._header.encode()
        for number, record in enumerate(records, 1):
            yield from (b"%d," % number, record, b"\n")


class _GeoJson:
    def __init__(self, grid: Grid, residuals: list[str]) -> None:
        self._keys, self._unit = ["mean_score", *residuals], area_unit(grid)
        self._lonlat, self._decimals = _on_the_earth(grid)

    def records(self, regions: Sequence[Region]) -> Iterator[str]:
        outlines = [region.outline for region in regions]
        try:
            outlines = self._lonlat.outlines(outlines) if self._lonlat else outlines
        except ValueError as error:
            raise FileError(
                f"a region has no longitude and latitude ({error}); write the regions to a .csv "
                "file, which keeps the map's coordinates"
            ) from error
        for region, outline in zip(regions, outlines, strict=True):
            means = (_rounded(_MEAN, x) for x in (region.mean_score, *region.mean_residual))
            properties = {
                "pixels": region.pixels, "area": _rounded(_EXACT, region.area),
                "area_unit": self._unit, "direction": region.direction,
                **dict(zip(self._keys, means, strict=True)),
            }  # fmt: skip
            kind, rings = _geometry(outline)
            feature = {"properties": properties, "geometry": {"type": kind, "coordinates": rings}}
            yield json.dumps(feature, separators=(",", ":"), default=self._listed)

    def _listed(self, ring: np.ndarray) -> list[Any]:
        """One ring at a time, since lists take seven times the memory."""
        if self._lonlat:
            return ring.round(self._decimals).tolist()
        if abs(ring).max() < 1e15 and (ring == (whole := ring.astype(np.int64))).all():
            return whole.tolist()
        return [[_rounded(_EXACT, x) for x in vertex] for vertex in ring.tolist()]

    def document(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield b'{"type":"FeatureCollection","features":['
        for number, record in enumerate(records, 1):  # The number is known only now.
            yield b'%s\n{"type":"Feature","id":%d,' % (b"," * (number > 1), number)
            yield record[1:]
        yield b"\n]}\n"


def _on_the_earth(grid: Grid) -> tuple[LonLat | None, int]:
    """The way to longitude and latitude, if there is one, and the decimals that they need."""
    if not grid.crs or (grid.transform is None and not grid.gcps):
        return None, 0
    from rasterio._err import CPLE_BaseError
    from rasterio.transform import xy

    def by_control_points(points: np.ndarray) -> np.ndarray:
        return np.stack(xy(list(grid.gcps), points[:, 1], points[:, 0], offset="ul"), axis=1)

    place = by_control_points if grid.transform is None else None
    lonlat = LonLat(Georeference.of(grid.transform, None), grid.crs, place)
    try:
        return lonlat, lonlat.decimals(grid.width / 2, grid.height / 2)
    except (ValueError, CPLE_BaseError):  # a site's own grid, another planet, too few points
        return None, 0
