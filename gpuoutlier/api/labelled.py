"""Change detection on xarray's DataArrays: the names of their axes, coordinates and nodata."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray

from ..errors import InputError
from .change_results import Changes
from .foreign import stand_in
from .images import ImageStack

_BAND_NAMES = {"band", "bands", "channel", "channels", "c", "variable", "wavelength", "rgb"}
_LONGITUDES, _LATITUDES = {"lon", "longitude"}, {"lat", "latitude"}
_PLACE_NAMES = {"x", "y", "row", "col", "column"} | _LONGITUDES | _LATITUDES


def compare_labelled(
    reference: Any, image: Any, valid: Any, channel_axis: int, compare: Callable[..., Changes]
) -> Changes:
    """`compare` takes plain arrays with the bands last, and `valid`."""
    template = reference if isinstance(reference, xarray.DataArray) else image
    band = _band_dimension(template, channel_axis)
    plane = template if band is None else template.isel({band: 0}, drop=True)
    if isinstance(valid, xarray.DataArray):
        valid = _on_axes_of(plane, valid, "valid", channel_axis).data
    arrays = []
    for name, value in (("reference", reference), ("image", image)):
        if not isinstance(value, xarray.DataArray):
            is_banded = getattr(value, "ndim", 0) == 3
            arrays.append(np.moveaxis(value, channel_axis, 2) if is_banded else value)
            continue
        pixels = _on_axes_of(plane, value, name, channel_axis).data
        arrays.append(pixels)
        nodata = value.attrs.get("_FillValue", value.attrs.get("nodata"))
        if nodata is not None and not np.isnan(nodata):
            present = (pixels != nodata).all(axis=2) if pixels.ndim == 3 else pixels != nodata
            valid = present if valid is None else np.logical_and(present, valid)
    return _Labelled(
        compare(*arrays, valid=valid), plane, template if template is reference else None
    )


def _band_dimension(array: Any, channel_axis: int) -> Any:
    if array.ndim != 3:
        return None
    names = {name: str(name).lower() for name in array.dims}
    for candidates in (
        [name for name, plain in names.items() if plain in _BAND_NAMES],
        [name for name, plain in names.items() if plain not in _PLACE_NAMES],
    ):
        if len(candidates) == 1:
            return candidates[0]
    ImageStack.of(
        stand_in(array), "an image", channel_axis, batch=False
    )  # It refuses a doubtful shape.
    return array.dims[channel_axis]


def _on_axes_of(plane: Any, array: Any, name: str, channel_axis: int) -> Any:
    band = _band_dimension(array, channel_axis)
    own = [dimension for dimension in array.dims if dimension != band]
    if len(own) != 2 or set(own) != set(plane.dims):
        raise InputError(
            f"{name} has the dimensions {array.dims}, but needs two of place, the same in every "
            f"input, such as {plane.dims[-2:]}, and at most one of bands"
        )
    for dimension in own:
        if dimension in array.indexes and dimension in plane.indexes:
            mine, theirs = array[dimension].values, plane[dimension].values
            if not _agree(mine, theirs):
                raise InputError(
                    f"{name} is on another grid: {dimension} has {len(mine)} values from {mine[0]} "
                    f"to {mine[-1]}, not {len(theirs)} from {theirs[0]} to {theirs[-1]}"
                )
    if len({_crs(array), _crs(plane)} - {None}) > 1:
        raise InputError(f"{name} has another CRS. Reproject it")
    return array.transpose(*plane.dims, ...)


def _agree(mine: np.ndarray, theirs: np.ndarray) -> bool:
    if mine.shape != theirs.shape or mine.dtype.kind != "f" or len(mine) < 2:
        return np.array_equal(mine, theirs)
    return bool(abs(mine - theirs).max() <= 0.01 * abs(np.diff(theirs)).min())


def _crs_text(array: Any) -> str | None:
    """As rioxarray and the CF conventions store it."""
    texts = (one.attrs["crs_wkt"] for one in array.coords.values() if "crs_wkt" in one.attrs)
    return next(texts, None)


def _axis(plane: Any, dimension: Any) -> tuple[float, float]:
    """The step from pixel to pixel, and where the first one begins."""
    centres = plane[dimension].values.astype(float)
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else 1.0
    if not abs(centres - centres[0] - step * np.arange(len(centres))).max() < abs(step) / 4:
        raise InputError(
            f"the coordinates of {dimension} are not evenly spaced, so regions have no place or "
            "area in them; pass transform=(1, 0, 0, 0, 1, 0) for pixels"
        )
    return step, centres[0] - step / 2


def _map_of(plane: Any) -> dict[str, Any]:
    """The options of `regions` that put them in its coordinates, if it has numeric ones."""
    if not all(name in plane.indexes and plane[name].dtype.kind in "iuf" for name in plane.dims):
        return {}
    (down, top), (across, left) = (_axis(plane, name) for name in plane.dims)
    names = [str(name).lower() for name in plane.dims]
    x, y = (across, 0, left), (0, down, top)
    in_degrees = _LONGITUDES.intersection(names) and _LATITUDES.intersection(names)
    return {
        "transform": y + x if names[0] in {"x", *_LONGITUDES} else x + y,
        "crs": _crs_text(plane) or ("EPSG:4326" if in_degrees else None),
    }


def _crs(array: Any) -> Any:
    if not (text := _crs_text(array)):
        return None
    from rasterio.crs import CRS

    crs = CRS.from_wkt(text)
    return crs.to_authority() or crs.to_proj4()


def _on_plane(name: str) -> Any:
    def get(self: Any) -> Any:
        plane = self._plane
        return xarray.DataArray(getattr(self._plain, name), plane.coords, plane.dims, name)

    return functools.cached_property(get)


class _Labelled(Changes):
    """The images among the results are DataArrays, with the reference's coordinates."""

    def __init__(self, plain: Changes, plane: Any, reference: Any) -> None:
        super().__init__(plain._group)
        self._plain, self._plane, self._reference = plain, plane, reference

    mask, valid, score = _on_plane("mask"), _on_plane("valid"), _on_plane("score")

    @functools.cached_property
    def compensated(self) -> Any:
        values, like = self._plain.compensated, self._reference
        if like is None:
            dimensions = (*self._plane.dims, "band")[: values.ndim]
            return xarray.DataArray(values, self._plane.coords, dimensions, "compensated")
        dimensions = like.transpose(*self._plane.dims, ...).dims
        return xarray.DataArray(values, like.coords, dimensions, "compensated").transpose(
            *like.dims
        )

    def regions(self, **options: Any) -> Any:
        """In the images' coordinates, unless a `transform` is given."""
        given = {name: value for name, value in options.items() if value is not None}
        own = {} if "transform" in given else _map_of(self._plane)
        return self._plain.regions(**own | given)

    def __repr__(self) -> str:
        return repr(self._plain)
