"""Regions as GeoJSON or CSV: largest first, whatever the order in which they were found."""

import contextlib
import csv
import io
import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..errors import FileError
from ..regions import Outline, Region
from ..regions.ground import Ground
from ..regions.lonlat import LonLat
from ..regions.ranking import Ranking
from .grid import Grid
from .outputs import check_suffix

REGION_SUFFIXES = (".geojson", ".json", ".csv")

_REGIONS_AT_ONCE = 2048
_VERTICES_AT_ONCE = 1 << 14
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
    with contextlib.ExitStack() as cleanup:
        with _explained(path):
            ranking = Ranking(cleanup.enter_context(tempfile.TemporaryFile(dir=path.parent)))

        def write(regions: Sequence[Region]) -> None:
            with _explained(path):
                for start in range(0, len(regions), _REGIONS_AT_ONCE):
                    some = regions[start : start + _REGIONS_AT_ONCE]
                    for region, text in zip(some, layout.records(some), strict=True):
                        ranking.add(region, text.encode())

        yield write
        with _explained(path), path.open("wb") as file:
            file.writelines(layout.document(ranking))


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


def _number(style: str, value: float, missing: str) -> str:
    return style % (value + 0.0) if math.isfinite(value) else missing


def _coordinates(outline: Outline, vertex: str, brackets: str) -> str:
    """As nested in both GeoJSON and WKT. `vertex` formats one."""

    def listed(parts: Iterable[str]) -> str:
        return f"{brackets[0]}{','.join(parts)}{brackets[1]}"

    def stretches(ring: np.ndarray) -> Iterator[str]:
        for start in range(0, len(ring), _VERTICES_AT_ONCE):
            some = ring[start : start + _VERTICES_AT_ONCE]
            yield ",".join([vertex] * len(some)) % tuple(some.ravel().tolist())

    polygons = [listed(listed(stretches(ring)) for ring in rings) for rings in outline.polygons]
    return listed(polygons) if len(polygons) > 1 else polygons[0]


def _kind(outline: Outline) -> str:
    return "MultiPolygon" if len(outline.ring_sizes) > 1 else "Polygon"


def _row(cells: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()


class _Csv:
    def __init__(self, grid: Grid, residuals: list[str]) -> None:
        places = ["centroid_x", "centroid_y", "min_x", "min_y", "max_x", "max_y"]
        names = ["id", "pixels", "area", "area_unit", *places, "mean_score", "direction"]
        # Quoted, since a spreadsheet may also split at a semicolon in a band's name.
        quoted = ['"' + name.replace('"', '""') + '"' for name in residuals]
        self._header = ",".join([*names, *quoted, "wkt"])
        self._unit = _row([area_unit(grid)])

    def records(self, regions: Sequence[Region]) -> Iterator[str]:
        for region in regions:
            cells = [str(region.pixels), _EXACT % region.area, self._unit]
            cells += [_EXACT % value for value in (*region.centroid, *region.bounds)]
            cells += [_number(_MEAN, region.mean_score, ""), region.direction]
            cells += [_number(_MEAN, value, "") for value in region.mean_residual]
            points = _coordinates(region.outline, f"{_EXACT} {_EXACT}", "()")
            yield f'{",".join(cells)},"{_kind(region.outline).upper()} {points}"\n'

    def document(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield f"{self._header}\n".encode()
        for number, record in enumerate(records, 1):
            yield from (b"%d," % number, record)


class _GeoJson:
    def __init__(self, grid: Grid, residuals: list[str]) -> None:
        self._keys = [json.dumps(name) for name in ("mean_score", *residuals)]
        self._unit = json.dumps(area_unit(grid))
        self._lonlat, style = _on_the_earth(grid)
        self._vertex = f"[{style},{style}]"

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
            values = (region.mean_score, *region.mean_residual)
            means = (_real(_number(_MEAN, value, "null")) for value in values)
            named = ",".join(f"{key}:{mean}" for key, mean in zip(self._keys, means, strict=True))
            yield (
                f'"properties":{{"pixels":{region.pixels},"area":{_real(_EXACT % region.area)},'
                f'"area_unit":{self._unit},"direction":"{region.direction}",{named}}},'
                f'"geometry":{{"type":"{_kind(outline)}",'
                f'"coordinates":{_coordinates(outline, self._vertex, "[]")}}}}}'
            )

    def document(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield b'{"type":"FeatureCollection","features":['
        for number, record in enumerate(records, 1):
            yield b'%s\n{"type":"Feature","id":%d,' % (b"," * (number > 1), number)
            yield record
        yield b"\n]}\n"


def _real(number: str) -> str:
    """Readers guess a field's type from its text."""
    return number + ".0" if number.lstrip("-").isdecimal() else number


def _on_the_earth(grid: Grid) -> tuple[LonLat | None, str]:
    """The way to longitude and latitude, if there is one, and the format of a coordinate."""
    if not grid.crs or (grid.transform is None and not grid.gcps):
        return None, _EXACT
    from rasterio._err import CPLE_BaseError
    from rasterio.transform import xy

    def by_control_points(points: np.ndarray) -> np.ndarray:
        return np.stack(xy(list(grid.gcps), points[:, 1], points[:, 0], offset="ul"), axis=1)

    place = by_control_points if grid.transform is None else None
    lonlat = LonLat(Ground.of(grid.transform, None), grid.crs, place)
    try:
        return lonlat, f"%.{lonlat.decimals(grid.width / 2, grid.height / 2)}f"
    except (ValueError, CPLE_BaseError):  # a site's own grid, another planet, too few points
        return None, _EXACT
