"""Change detection on xarray's DataArrays: the names of their axes, coordinates and nodata."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray

from ..backend import to_host
from ..errors import InputError
from .change_results import Changes, ChangesBatch
from .foreign import is_lazy, stand_in
from .images import ImageStack
from .masks import image_masks

_BAND_NAMES = {"band", "bands", "channel", "channels", "c", "variable", "wavelength", "rgb"}
_TIME_NAMES = {"time", "t", "date", "dates", "datetime", "year", "frame"}
_LONGITUDES, _LATITUDES = {"lon", "longitude"}, {"lat", "latitude"}
_PLACE_NAMES = {"x", "y", "row", "col", "column"} | _LONGITUDES | _LATITUDES


def compare_labelled(
    reference: Any, image: Any, valid: Any, channel_axis: int, compare: Callable[..., Changes]
) -> Changes:
    """`compare` takes plain arrays with the bands last, and `valid`."""
    template = reference if isinstance(reference, xarray.DataArray) else image
    plane = _plane_of(template, channel_axis)
    if isinstance(valid, xarray.DataArray):
        valid = _on_axes_of(plane, valid, "valid", channel_axis).data
    reference_pixels, valid = _unlabelled(plane, reference, "reference", valid, channel_axis)
    image_pixels, valid = _unlabelled(plane, image, "image", valid, channel_axis)
    found = compare(reference_pixels, image_pixels, valid=valid)
    return _Labelled(found, plane, template if template is reference else None)


def compare_labelled_batch(
    references: Any,
    images: Any,
    valid: Any,
    channel_axis: int,
    compare: Callable[..., ChangesBatch],
) -> ChangesBatch:
    """Likewise for a DataArray of images. The results keep its coordinates, and its times."""
    dates = LabelledDates(images, valid, channel_axis)
    if isinstance(references, xarray.DataArray):
        is_one = dates.axis not in references.dims and references.ndim < images.ndim
        references = [references] if is_one else _split(references)[1]
    elif not hasattr(references, "__len__"):
        references = [references]
    pixels, masks = [], dates.masks
    for number in range(len(references)):
        own, present = _unlabelled(
            dates.plane, references[number], "a reference", None, channel_axis
        )
        pixels.append(own)
        for k in range(number, len(masks), len(references)):
            masks[k] = _both(present, masks[k])
    found = compare(*map(_computed, (pixels, dates.images)), valid=_computed(masks))
    like = references[0] if isinstance(references[0], xarray.DataArray) else None
    return _LabelledBatch(found, dates, like)


def _computed(arrays: list[Any]) -> list[Any]:
    return [one.compute() if is_lazy(one) else one for one in arrays]


class LabelledDates:
    """A DataArray with an axis of time, or a list of them: each date's pixels and mask."""

    def __init__(self, images: Any, valid: Any, channel_axis: int) -> None:
        self.axis, dates = "time", images
        self.times: Any = None
        self.coords: dict[Any, Any] = {}  # those that change with time
        if isinstance(images, xarray.DataArray):
            self.axis, dates = _split(images)
            along = images.coords.items()
            self.coords = {name: one.variable for name, one in along if one.dims == (self.axis,)}
            self.times = images.coords.get(self.axis)
        elif all(self.axis in getattr(date, "coords", ()) for date in dates):
            self.times = xarray.DataArray([date[self.axis].values for date in dates])
        template = next((date for date in dates if isinstance(date, xarray.DataArray)), None)
        if template is None:
            raise InputError("images has no dates")
        plane = _plane_of(template, channel_axis)
        self.plane = plane.drop_vars([self.axis, *self.coords], errors="ignore")
        if isinstance(valid, xarray.DataArray) and valid.ndim == 3:
            axis, masks = _split(valid)
            is_timed = axis in valid.indexes and self.times is not None
            if is_timed and not np.array_equal(valid[axis], self.times):
                raise InputError(f"valid and images differ in their {axis}; align them")
            valid = masks
        self.images, self.masks = [], []
        for number, mask in enumerate(image_masks(valid, len(dates), "dates")):
            if isinstance(mask, xarray.DataArray):
                mask = _on_axes_of(self.plane, mask, "valid", channel_axis).data
            pixels, mask = _unlabelled(
                self.plane, dates[number], f"date {number}", mask, channel_axis
            )
            self.images.append(pixels)
            self.masks.append(mask)

    def require_order(self) -> None:
        if self._are_dated and (np.diff(self.times.values) < np.timedelta64(0, "s")).any():
            raise InputError(f"the dates are not in order; sort them with sortby({self.axis!r})")

    @property
    def _are_dated(self) -> bool:
        return self.times is not None and self.times.dtype.kind == "M"

    def wrap(self, **fields: Any) -> list[Any]:
        return [_on_plane(self.plane, values, name) for name, values in fields.items()]

    def dates_of(self, first: Any) -> Any:
        if not self._are_dated:
            return None
        times = np.append(self.times.values, np.array("NaT", self.times.dtype))
        return _on_plane(self.plane, times[to_host(first.data)], "dates")


def _split(array: Any) -> tuple[Any, list[Any]]:
    """Its axis of time, or else its first, and the images along that."""
    timed = [
        name for name in array.dims
        if str(name).lower() in _TIME_NAMES or array[name].dtype.kind in "mM"
    ]  # fmt: skip
    axis = (timed or [*array.dims, None])[0]
    if array.ndim not in (3, 4) or str(axis).lower() in _PLACE_NAMES:
        raise InputError(
            "a stack of images needs a dimension of time, two of place and at most one of bands, "
            f"but this has {array.dims}"
        )
    return axis, [array.isel({axis: k}) for k in range(array.sizes[axis])]


def _plane_of(image: Any, channel_axis: int) -> Any:
    band = _band_dimension(image, channel_axis)
    return image if band is None else image.isel({band: 0}, drop=True)


def _unlabelled(
    plane: Any, value: Any, name: str, valid: Any, channel_axis: int
) -> tuple[Any, Any]:
    """Its pixels with the bands last, and `valid` less those that hold its nodata."""
    if not isinstance(value, xarray.DataArray):
        is_banded = getattr(value, "ndim", 0) == 3
        return np.moveaxis(value, channel_axis, 2) if is_banded else value, valid
    pixels = _on_axes_of(plane, value, name, channel_axis).data
    nodata = value.attrs.get("_FillValue", value.attrs.get("nodata"))
    if nodata is None or np.isnan(nodata):
        return pixels, valid
    present = (pixels != nodata).all(axis=2) if pixels.ndim == 3 else pixels != nodata
    return pixels, _both(present, valid)


def _both(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return np.logical_and(first, second)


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


def _on_plane(plane: Any, values: Any, name: str) -> Any:
    """`plane` may have further axes. A file has no Booleans, and says how it finds its CRS."""
    array = xarray.DataArray(values, plane.coords, plane.dims, name)
    if array.dtype == bool:
        array.encoding["dtype"] = "uint8"
    if mapping := plane.encoding.get("grid_mapping", plane.attrs.get("grid_mapping")):
        array.encoding["grid_mapping"] = mapping
    return array


def _field(name: str, banded: bool = False) -> Any:
    def get(self: Any) -> Any:
        values, plane, like = getattr(self._plain, name), self._plane, self._reference
        if not banded or values.ndim == plane.ndim:
            return _on_plane(plane, values, name)
        bands = None if like is None else next(d for d in like.dims if d not in plane.dims)
        labels = (
            values.shape[-1] if like is None or bands not in like.coords else like[bands].values
        )
        spread = plane.expand_dims({bands or "band": labels}, -1)
        spread.encoding = plane.encoding
        array = _on_plane(spread, values, name)
        if like is None:
            return array
        along = {key: one.variable for key, one in like.coords.items() if one.dims == (bands,)}
        return array.assign_coords(along).transpose(..., *like.dims)

    return functools.cached_property(get)


class _Fields:
    """The images among the results are DataArrays."""

    mask, valid, score = _field("mask"), _field("valid"), _field("score")
    compensated, difference = _field("compensated", True), _field("difference", True)


class _LabelledBatch(_Fields, ChangesBatch):
    def __init__(self, plain: ChangesBatch, dates: LabelledDates, reference: Any) -> None:
        super().__init__(len(plain), plain.groups, plain._refused)
        self._plain, self._reference = plain, reference
        self._plane = dates.plane.expand_dims({dates.axis: len(plain)}).assign_coords(dates.coords)
        self._plane.encoding = dates.plane.encoding

    def _item(self, position: int) -> Changes:
        return _Labelled(self._plain[position], self._plane[position], self._reference)


class _Labelled(_Fields, Changes):
    def __init__(self, plain: Changes, plane: Any, reference: Any) -> None:
        super().__init__(plain._group, plain._index, plain._error)
        self._plain, self._plane, self._reference = plain, plane, reference

    def regions(self, **options: Any) -> Any:
        """In the images' coordinates, unless a `transform` is given."""
        given = {name: value for name, value in options.items() if value is not None}
        own = {} if "transform" in given else _map_of(self._plane)
        return self._plain.regions(**own | given)

    def __repr__(self) -> str:
        return repr(self._plain)
