"""Where a raster lies on the ground."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...windows import Window

_ALIGNED = 0.01  # pixels; tools round the same origin differently


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    crs: Any = None
    transform: Any = None
    gcps: tuple[Any, ...] = ()
    rpcs: Any = None

    @classmethod
    def of(cls, dataset: Any) -> "Grid":
        gcps, gcp_crs = dataset.gcps
        transform = None if dataset.transform.is_identity else dataset.transform
        crs = dataset.crs or gcp_crs
        return cls(dataset.height, dataset.width, crs, transform, tuple(gcps), dataset.rpcs)

    @property
    def is_located(self) -> bool:
        return self.transform is not None or bool(self.gcps) or self.rpcs is not None

    def matches(self, other: "Grid") -> bool:
        """Whether pixels of the same index show the same ground, as far as the files say."""
        if (self.height, self.width) != (other.height, other.width):
            return False
        if not (self.is_located and other.is_located):
            return True
        if self.crs and other.crs and self.crs != other.crs:
            return False
        if self.transform is None or other.transform is None:
            return self._control() == other._control()
        corners = np.array(
            [[0, self.width, 0, self.width], [0, 0, self.height, self.height], [1] * 4]
        )
        mine, theirs = (np.reshape(grid.transform, (3, 3)) for grid in (self, other))
        pixel = np.hypot(*mine[:2, :2]).min()
        return bool(np.abs((mine - theirs) @ corners).max() <= _ALIGNED * pixel)

    def pixels_to(self, other: "Grid") -> np.ndarray:
        """The six terms that take its columns and rows to the other's, within one CRS."""
        mine, theirs = (np.array(grid.transform[:6], float).reshape(2, 3) for grid in (self, other))
        mine[:, 2] -= theirs[:, 2]
        return np.linalg.solve(theirs[:, :2], mine).ravel()

    def offset_on(self, other: "Grid") -> tuple[int, int] | None:
        """The row and column of its corner there, if its pixels are the other's, moved."""
        if self.transform is None or other.transform is None or other.transform.is_degenerate:
            return None
        left, top = (round(place) for place in self.pixels_to(other)[[2, 5]].tolist())
        return (
            (top, left)
            if self.matches(other.cropped(Window.sized(top, left, self.height, self.width)))
            else None
        )

    def cropped(self, window: Window) -> "Grid":
        top, left, height, width = window.top, window.left, *window.shape
        if (top, left, height, width) == (0, 0, self.height, self.width):
            return self
        transform = self.transform
        if transform is not None:
            a, b, c, d, e, f = transform[:6]
            transform = type(transform)(a, b, c + a * left + b * top, d, e, f + d * left + e * top)
        gcps, rpcs = tuple(map(copy.copy, self.gcps)), copy.copy(self.rpcs)
        for point in gcps:
            point.row, point.col = point.row - top, point.col - left
        if rpcs is not None:
            rpcs.line_off, rpcs.samp_off = rpcs.line_off - top, rpcs.samp_off - left
        return Grid(height, width, self.crs, transform, gcps, rpcs)

    def moved_east(self, distance: float) -> "Grid":
        a, b, c, d, e, f = self.transform[:6]
        return replace(self, transform=type(self.transform)(a, b, c + distance, d, e, f))

    def _control(self) -> tuple[Any, ...]:
        points = [(point.row, point.col, point.x, point.y) for point in self.gcps]
        return self.transform, points, self.rpcs and self.rpcs.to_dict()

    def profile(self) -> dict[str, Any]:
        """What rasterio needs to write a file on this grid."""
        located = {"crs": self.crs, "transform": self.transform, "rpcs": self.rpcs}
        located["gcps"] = list(self.gcps) or None
        given = {name: value for name, value in located.items() if value is not None}
        return {"height": self.height, "width": self.width, **given}

    def __str__(self) -> str:
        parts = [f"{self.width} x {self.height} pixels"]
        if (t := self.transform) is not None:
            parts.append(f"origin ({t.c:.12g}, {t.f:.12g}), pixel size ({t.a:.12g}, {t.e:.12g})")
            parts += [f"rotation terms ({t.b:.12g}, {t.d:.12g})"] if t.b or t.d else []
        parts += [f"{len(self.gcps)} control points"] if self.gcps else []
        parts += ["an RPC model"] if self.rpcs is not None else []
        if self.crs:
            parts.append(":".join(self.crs.to_authority() or ()) or self.crs.to_proj4())
        return ", ".join(parts)
