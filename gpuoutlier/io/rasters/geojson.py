"""The polygons of a GeoJSON file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from ...errors import FileError
from .environment import gdal_errors

Polygon = list[np.ndarray]  # its outer ring, then its holes


def is_geojson(path: Path) -> bool:
    if path.suffix.lower() in (".geojson", ".json"):
        return True
    with gdal_errors(f"read {path}"), path.open("rb") as file:
        return file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def read_polygons(path: Path) -> tuple[list[Polygon], Any]:
    """And the CRS, if the file names one."""
    with gdal_errors(f"read {path} as GeoJSON"):
        try:
            document = json.loads(path.read_bytes())
            return list(_polygons(document)), _crs(document.get("crs"))
        except KeyError as error:
            raise FileError(f"cannot read {path} as GeoJSON: {error} is missing") from None
        except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
            raise FileError(f"cannot read {path} as GeoJSON: it is malformed: {error}") from None


def _polygons(item: Any) -> Iterator[Polygon]:
    match item["type"]:
        case "FeatureCollection" | "GeometryCollection" as kind:
            for member in item["features" if kind == "FeatureCollection" else "geometries"]:
                yield from _polygons(member)
        case "Feature":
            yield from _polygons(item["geometry"]) if item["geometry"] else ()
        case "Polygon" | "MultiPolygon" as kind:
            parts = [item["coordinates"]] if kind == "Polygon" else item["coordinates"]
            yield from ([_ring(ring) for ring in rings] for rings in parts if rings)
        case kind:
            raise ValueError(f"it holds a {kind}, and only polygons have an area to ignore")


def _ring(positions: Any) -> np.ndarray:
    ring = np.array([(position[0], position[1]) for position in positions], float).T
    if len(positions) < 3 or ring.ndim != 2 or not (np.abs(ring) < 1e15).all():
        raise ValueError("a ring needs three or more positions, all finite")
    return ring


def _crs(member: Any) -> Any:
    if member is None:
        return None
    properties = member["properties"]
    name = f"EPSG:{properties['code']}" if "code" in properties else properties.get("name", "")
    # Given the name itself, GDAL would follow it to a file or a server.
    if re.search(r"CRS:?84$", name, re.IGNORECASE):
        return CRS.from_epsg(4326)
    if match := re.search(r"\b(EPSG|ESRI)[:/](?:[\d.]*[:/])?(\d+)$", name, re.IGNORECASE):
        return CRS.from_authority(match[1].upper(), match[2])
    raise ValueError(f"its crs must name an EPSG code, such as EPSG:32633, not {name!r}")
