"""Reads pixels in standard units, and sums them into cells."""

from typing import NamedTuple

import numpy as np

from ...backend import Strided, language as kl
from ...regression.observations import Observations, Place, read
from ..fill import Fills, is_present
from ..sample import CELL
from . import model as at
from .model import Groups, cell_size, means_at

_WILDEST = 4096.0  # spreads. No 8-bit value of a band that varies is as far out.
_ROWS = kl.Fixed(CELL)
_CACHE_LINE = 64


class Reader(NamedTuple):
    groups: Groups
    frames: kl.Pointer
    fills: Fills


@kl.element
def fetch_ahead(array: Strided, place: Place) -> None:
    """Four rows are too many, and read in too short bursts, for the processor to foresee."""
    planes = array.bands + 0 if array.band_step > array.column_step else 1
    step, line = array.column_step + 0, _CACHE_LINE // array.item_bytes
    first = array.first + (place.item * array.item_step + place.row * array.row_step)
    for band in range(planes):
        for k in range(CELL):
            start = first + (k * array.row_step + band * array.band_step + place.column * step)
            for part in range((min(step, 16) * kl.LANES + line - 1) // line):
                kl.prefetch(start + part * line)


@kl.element
def _is_inside(data: Observations, place: Place, rows: int) -> bool:
    inside = place.row >= 0 and place.row + rows <= data.height
    return inside and place.column >= 0 and place.column + kl.LANES <= data.width


@kl.element
def _read_band(
    array: Strided, data: Observations, place: Place, rows: int, band: int, values: kl.Pointer
) -> None:
    """One test of the bounds serves all the rows."""
    if _is_inside(data, place, rows):
        start = place.item * array.item_step + place.row * array.row_step + band * array.band_step
        first = array.first + (start + place.column * array.column_step)
        for k in range(rows):
            values[k] = kl.load(first + k * array.row_step, array.column_step, 0, kl.LANES)
    else:
        _read_at_edge(array, data, place, rows, band, values)


@kl.element
def _read_at_edge(
    array: Strided, data: Observations, place: Place, rows: int, band: int, values: kl.Pointer
) -> None:
    for k in range(rows):
        there = Place(place.item, min(max(place.row + k, 0), data.height - 1), place.column)
        values[k] = read(array, there, band, data.width)


@kl.element
def _sum_rows(
    array: Strided, data: Observations, place: Place, rows: int, frames: kl.Pointer, groups: int,
    present: kl.Pointer, greys: kl.Pointer, sums: kl.Pointer,
) -> None:  # fmt: skip
    """A group's values and squares are the means of its bands'."""
    given = kl.local(_ROWS, array.first)
    for k in range(rows):
        greys[k] = 0.0
    for group in range(groups):
        first, count = group, 1
        if array.bands != groups:
            first = group * array.bands // groups
            count = (group + 1) * array.bands // groups - first
        values, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for band in range(first, first + count):
            _read_band(array, data, place, rows, band, given)
            for k in range(rows):
                value = (kl.cast(given[k], frames) - frames[2 * band]) * frames[2 * band + 1]
                standard = kl.cast(value, np.float32)
                if array.item_bytes > 1:
                    standard = min(max(standard, -_WILDEST), _WILDEST)
                standard = kl.where(present[k] > 0, standard, 0)
                values, squares = values + standard, squares + standard * standard
                greys[k] += standard * (1 / count)
        sums[group], sums[groups + group] = values * (1 / count), squares * (1 / count)


@kl.element
def sum_columns(
    data: Observations,
    reader: Reader,
    item: int,
    place: Place,
    rows: int,
    gaps: bool,
    sums: kl.Pointer,
) -> None:
    """Down at most four rows, which may lie outside. It fills a cell's row from SHARE on.

    Without `gaps`, every pixel inside is taken to be present.
    """
    groups, frames = reader.groups, reader.frames + 2 * item * (data.y.bands + data.x.bands)
    present, u, v = (
        kl.local(_ROWS, np.float32),
        kl.local(_ROWS, np.float32),
        kl.local(_ROWS, np.float32),
    )
    for k in range(rows):
        present[k] = 1.0
    if gaps or not _is_inside(data, place, rows):
        for k in range(rows):
            present[k] = 0.0
            if place.row + k >= 0 and place.row + k < data.height:
                there = Place(place.item, place.row + k, place.column)
                present[k] = kl.cast(is_present(data, there, reader.fills, item), np.float32)
    _sum_rows(data.y, data, place, rows, frames, groups.u, present, u, sums + means_at(groups, 0))
    frames = frames + 2 * data.y.bands
    _sum_rows(data.x, data, place, rows, frames, groups.v, present, v, sums + means_at(groups, 1))
    count, uu, vv, uv = present[0], u[0] * u[0], v[0] * v[0], u[0] * v[0]
    for k in range(1, rows):
        count += present[k]
        uu, vv, uv = uu + u[k] * u[k], vv + v[k] * v[k], uv + u[k] * v[k]
    sums[at.SHARE], sums[at.GREY_U], sums[at.GREY_V] = count, 0.0, 0.0
    sums[at.VAR_U], sums[at.VAR_V], sums[at.COV] = uu, vv, uv


@kl.element
def grey(values: kl.Pointer, count: int) -> kl.Lanes:
    sums = values[0]
    for k in range(1, count):
        sums += values[k]
    return sums * (1 / count)


@kl.element
def to_means(groups: Groups, cell: kl.Pointer) -> None:
    """From the sums over a cell's pixels."""
    inverse = 1 / max(cell[at.SHARE], 1)
    for k in range(at.MOMENTS, cell_size(groups)):
        cell[k] *= inverse
    u, v = grey(cell + means_at(groups, 0), groups.u), grey(cell + means_at(groups, 1), groups.v)
    cell[at.SHARE] *= 1 / (CELL * CELL)
    cell[at.GREY_U], cell[at.GREY_V] = u, v
    cell[at.VAR_U] = max(cell[at.VAR_U] * inverse * (1 / (groups.u * groups.u)) - u * u, 0)
    cell[at.VAR_V] = max(cell[at.VAR_V] * inverse * (1 / (groups.v * groups.v)) - v * v, 0)
    cell[at.COV] = cell[at.COV] * inverse * (1 / (groups.u * groups.v)) - u * v
