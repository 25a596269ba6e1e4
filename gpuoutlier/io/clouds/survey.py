"""A scan that is read and written in parts. A LAS or LAZ file is then never in memory whole."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError
from .cloud import Cloud, cloud_of, explained_reading, explained_writing, open_source
from .formats import is_own_format
from .las import LasFile, Marking
from .las_units import Units

_STEP = 1 << 20
_PROJECTION = {"proj", "zone", "south", "lon_0", "lat_0", "x_0", "y_0"}


class Survey:
    """Its parts are (n, 3), with NaN for a point that is missing or left out."""

    def __init__(self, path: Path, columns: Sequence[str] = (), decimal: str | None = None) -> None:
        self.path, self._source = path, open_source(path, [3], decimal)
        self._las = self._source if isinstance(self._source, LasFile) and not columns else None
        self._cloud: Cloud | None = None
        self.units, self.columns = Units(), tuple("xyz")
        self.stored = np.empty((0, 3))  # the points, if they are all in memory
        if self._las:
            self.units, self.rows = self._las.units, int(self._las.header.point_count)
        else:
            self._cloud = cloud_of(path, self._source, [3], columns, None)
            self.columns, self.stored = self._cloud.columns, self._cloud.points
            self.rows = len(self.stored)

    def share_frame(self, other: "Survey") -> None:
        """So that their coordinates can be compared."""
        ours, theirs = self.units, other.units
        if (ours.crs and theirs.crs and not _is_same(ours, theirs)) or (
            ours.horizontal and theirs.horizontal and not _is_same_unit(ours, theirs)
        ):
            raise InputError(
                f"{other.path} is in {_frame(theirs)} and {self.path} in {_frame(ours)}; "
                "reproject one of them"
            )
        # A file that says nothing is taken to be like the other.
        self.units = (
            theirs._replace(vertical=ours.vertical or theirs.vertical)
            if theirs.horizontal
            else ours
        )
        other.units = theirs if theirs.horizontal else ours

    def parts(self) -> Iterator[np.ndarray]:
        if self._las:
            with explained_reading(self.path):
                for part in self._las.parts():
                    yield np.stack(self._las.lengths(part, range(3), self.units), axis=1)
        else:
            for start in range(0, max(self.rows, 1), _STEP):
                part = self.stored[start : start + _STEP]
                if self.units.horizontal:
                    part = np.stack(self.units.lengths(*part.T.astype(float)), axis=1)
                yield part

    def write(self, path: Path, marking: Marking) -> dict[str, str]:
        """`marking` gets no classes unless the output has them. Returns the name of each label."""
        if isinstance(self._source, LasFile) and is_own_format(self.path, path):
            with explained_writing(path):
                return self._source.write_parts(path, marking)
        keep, labels = marking(slice(0, self.rows), None)
        cloud = self._cloud or cloud_of(self.path, self._source, [3], None, None)
        return cloud.write_kept(path, keep, labels)


def _is_same(first: Units, second: Units) -> bool:
    """Writers spell one projection in many ways, so only its parameters count, not its datum."""
    ours, theirs = (
        {
            key: round(value, 2) if isinstance(value, float) else value
            for key, value in one.crs.to_dict().items()
            if key in _PROJECTION
        }
        for one in (first, second)
    )
    return ours == theirs or not (ours and theirs)


def _is_same_unit(first: Units, second: Units) -> bool:
    assert first.horizontal
    assert second.horizontal
    return first.horizontal is second.horizontal or math.isclose(
        first.horizontal.metres, second.horizontal.metres, rel_tol=1e-7
    )


def _frame(units: Units) -> str:
    name = units.crs.to_dict(projjson=True)["name"] if units.crs else "an unnamed CRS"
    return f"{name} ({units.horizontal.name})" if units.horizontal else name
