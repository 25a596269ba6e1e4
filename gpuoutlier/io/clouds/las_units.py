"""The units of a LAS file's coordinates, and lengths in one unit from them."""

import math
from typing import Any, NamedTuple

import numpy as np

# GeoTIFF's keys, and EPSG's codes for units.
_MODEL, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = (
    1024, 2048, 3072, 3076, 4096, 4099,
)  # fmt: skip
_USER_DEFINED = 32767
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669438  # Ellipsoids differ too little to matter.


class Unit(NamedTuple):
    name: str
    metres: float  # NaN for a degree


_METRE, _DEGREE = Unit("metre", 1.0), Unit("degree", math.nan)
_UNITS = {9001: _METRE, 9002: Unit("foot", 0.3048), 9003: Unit("US survey foot", 1200 / 3937)}


class Units(NamedTuple):
    """Lengths are in the horizontal unit; or, from degrees, in metres from `centre`."""

    horizontal: Unit | None = None
    vertical: Unit | None = None
    centre: tuple[float, float] = (0.0, 0.0)
    crs: Any = None  # the horizontal one, if it is known

    @property
    def length(self) -> Unit | None:
        return _METRE if self.horizontal is _DEGREE else self.horizontal

    @property
    def z_factor(self) -> float:
        """From the vertical unit to `length`."""
        return self.vertical.metres / self.length.metres if self.vertical and self.length else 1.0

    def lengths(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> list[np.ndarray]:
        if self.horizontal is _DEGREE:
            squeeze = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(self.centre[1])) ** 2
            degree = math.radians(_RADIUS) / math.sqrt(squeeze)
            x = ((x - self.centre[0] + 180) % 360 - 180) * degree * np.cos(np.radians(y))
            y = (y - self.centre[1]) * (degree * (1 - _ECCENTRICITY_SQUARED) / squeeze)
        return [x, y, z * self.z_factor]

    def notes(self) -> list[str]:
        notes = []
        if self.horizontal is _DEGREE:
            notes.append(
                "x and y are in degrees, and were taken as metres east and north of longitude "
                f"{self.centre[0]:.9g}, latitude {self.centre[1]:.9g}"
            )
        if self.vertical and self.length and abs(self.z_factor - 1) > 1e-4:
            notes.append(f"z was converted from {self.vertical.name} to {self.length.name}")
        return notes


def units_of(header: Any) -> Units:
    """A file may have both kinds of record, and a flag says which of them rules."""
    records = [*header.vlrs, *(header.evlrs or [])]
    texts = [
        _from_wkt(one.string) for one in records if one.record_id == 2112 and hasattr(one, "string")
    ]
    keys = [_from_keys(one.geo_keys) for one in records if hasattr(one, "geo_keys")]
    said = texts + keys if header.global_encoding.wkt else keys + texts
    horizontal, vertical, crs = (
        next((value for one in said if (value := getattr(one, field))), None)
        for field in ("horizontal", "vertical", "crs")
    )
    (west, south), (east, north) = header.mins[:2], header.maxs[:2]
    if not (-360 <= west <= east <= 360 and -90 <= south <= north <= 90):
        return Units(None if horizontal is _DEGREE else horizontal, vertical, crs=crs)
    if not horizontal and max(header.scales[:2]) <= min(1e-6, header.scales[2] / 1000):
        horizontal = _DEGREE  # Nothing else needs so much finer steps than z has.
    middle = 180.0 if east - west > 180 else float(west + east) / 2  # It spans the antimeridian.
    return Units(horizontal, vertical, (middle, float(south + north) / 2), crs)


def _from_keys(entries: Any) -> Units:
    keys = {entry.id: entry.value_offset for entry in entries if not entry.tiff_tag_location}

    def coded(key: int) -> Units:
        return _from_wkt(f"EPSG:{keys[key]}") if 0 < keys.get(key, 0) < _USER_DEFINED else Units()

    vertical = _UNITS.get(keys.get(_VERTICAL_UNIT, 0)) or coded(_VERTICAL).vertical
    if keys.get(_MODEL) == 2 or (_GEOGRAPHIC in keys and not {_MODEL, _PROJECTED} & keys.keys()):
        return Units(_DEGREE, vertical, crs=coded(_GEOGRAPHIC).crs)
    projected = coded(_PROJECTED)
    horizontal = _UNITS.get(keys.get(_LINEAR_UNIT, 0)) or projected.horizontal
    return Units(horizontal, vertical, crs=projected.crs)


def _from_wkt(text: str) -> Units:
    """Nothing, from text that is no CRS."""
    import rasterio  # It is slow to import.
    from rasterio.crs import CRS

    with rasterio.Env():  # GDAL then keeps its complaints to itself.
        try:
            crs = CRS.from_epsg(text[5:]) if text.startswith("EPSG:") else CRS.from_wkt(text)
            whole = crs.to_dict(projjson=True)
        except ValueError:
            return Units()
        found = Units()
        for part in whole.get("components", [whole]):
            part = part.get("source_crs", part)
            for axis in part.get("coordinate_system", {}).get("axis", []):
                if axis["direction"] == "up":
                    found = found._replace(vertical=_unit(axis.get("unit", "metre")))
                elif not found.horizontal:
                    found = found._replace(
                        horizontal=_unit(axis.get("unit", "metre")), crs=CRS.from_dict(part)
                    )
    return found


def _unit(said: Any) -> Unit:
    if said == "metre":
        return _METRE
    if said == "degree" or said["type"] == "AngularUnit":
        return _DEGREE
    named = [one for one in _UNITS.values() if one.name == said["name"]]
    return named[0] if named else Unit(said["name"], said["conversion_factor"])
