"""What is reported of one changed area."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Direction = Literal["brighter", "darker", "mixed"]


@dataclass(frozen=True, slots=True, repr=False)
class Outline:
    """Polygons that touch only at corners. Each is a shell, anticlockwise, and then its holes."""

    # Packed, because a tuple for each vertex would take seven times the memory.
    packed: bytes
    ring_sizes: tuple[tuple[int, ...], ...]  # for each polygon

    @classmethod
    def of(cls, polygons: list[Any]) -> "Outline":
        vertices = np.concatenate([ring for rings in polygons for ring in rings], dtype=np.float64)
        return cls(vertices.tobytes(), tuple(tuple(map(len, rings)) for rings in polygons))

    @property
    def vertices(self) -> NDArray[np.float64]:
        """The (x, y) of all the rings, one after another. Each ring ends where it began."""
        return np.frombuffer(self.packed).reshape(-1, 2)

    @property
    def polygons(self) -> list[list[NDArray[np.float64]]]:
        """For each polygon, its rings as read-only arrays of shape (vertices, 2)."""
        vertices, end = self.vertices, 0
        return [[vertices[end : (end := end + n)] for n in sizes] for sizes in self.ring_sizes]

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        polygons = [[ring.tolist() for ring in rings] for rings in self.polygons]
        if len(polygons) == 1:
            return {"type": "Polygon", "coordinates": polygons[0]}
        return {"type": "MultiPolygon", "coordinates": polygons}

    def __repr__(self) -> str:
        polygons = len(self.ring_sizes)
        holes = sum(map(len, self.ring_sizes)) - polygons
        return f"Outline(polygons={polygons}, holes={holes}, vertices={len(self.vertices)})"


@dataclass(frozen=True, slots=True)
class Region:
    """Changed pixels that are joined by sides or corners. Places are (x, y) in map units.

    A region and its outline have `__geo_interface__`, so `shapely.geometry.shape` takes them.

    Attributes:
        pixels: How many it has.
        area: In map units squared; for a geographic CRS, in square metres on its ellipsoid.
        centroid: The mean of the pixels' centres.
        bounds: The least x and y, then the greatest.
        mean_score: The mean of `score`.
        mean_residual: The mean of `difference`, for each band of the reference.
        direction: `"brighter"` or `"darker"` if the bands agree, otherwise `"mixed"`. A band whose
            mean residual is at most a tenth of the largest has no say.
        first_pixel: The (row, column) that comes first in reading order.
        outline: It follows the pixels' edges. Its `polygons` are lists of (vertices, 2) arrays:
            the shell, anticlockwise, and then the holes.
    """

    pixels: int
    area: float
    centroid: tuple[float, float]
    bounds: tuple[float, float, float, float]
    mean_score: float
    mean_residual: tuple[float, ...]
    direction: Direction
    first_pixel: tuple[int, int]
    outline: Outline = field(repr=False)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A feature in map units, as shapely and GeoPandas read it."""
        names = ("pixels", "area", "mean_score", "mean_residual", "direction")
        return {
            "type": "Feature",
            "bbox": self.bounds,
            "geometry": self.outline.__geo_interface__,
            "properties": {name: getattr(self, name) for name in names},
        }


def rank(region: Region) -> tuple[float, int, int]:
    """A sort key: largest first, and equals in reading order."""
    return -region.area, *region.first_pixel
