"""KITTI's Velodyne scans: four floats a point, and no header."""

from pathlib import Path

import numpy as np

from .source import Columns, FormatError, Records

_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])


class KittiFile(Records):
    def __init__(self, path: Path) -> None:
        if (size := path.stat().st_size) % _POINT.itemsize:
            raise FormatError(
                f"its {size:,} bytes are not a multiple of 16, so it is cut short or is not a "
                "KITTI scan (x, y, z and intensity as float32)"
            )
        super().__init__(np.fromfile(path, _POINT))

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        path.write_bytes(self.records[keep].tobytes())
