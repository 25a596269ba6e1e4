"""Dask arrays and DataArrays give the result of the same pixels in memory, in their own kind."""

import numpy as np
import pytest

import gpuoutlier as go

from .cases import METHODS, scene

pytestmark = pytest.mark.slow

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
xarray = pytest.importorskip("xarray")

BEFORE, AFTER = scene((90, 110), 3, np.uint8)
PLACES = {"y": 5.4e6 - 10.0 * np.arange(90), "x": 5e5 + 10.0 * np.arange(110)}


def never(*arguments, **options):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("chunks", [(1, 40, 33), (3, 2, 110), -1])
def test_any_chunks_give_the_result_in_memory(method, chunks):
    valid = np.random.default_rng(0).random((90, 110)) < 0.95
    options = {"valid": valid, "channel_axis": 0}
    whole = go.detect_changes(BEFORE, AFTER, METHODS[method], **options)
    pair = da.from_array(BEFORE, chunks=50), da.from_array(AFTER, chunks=chunks)
    with dask.config.set(scheduler=never):
        lazy = go.detect_changes(*pair, METHODS[method], **options)
        fields = [lazy.mask, lazy.valid, lazy.score, lazy.compensated]
    assert all(isinstance(field, da.Array) for field in fields)
    expected = [whole.mask, whole.valid, whole.score, whole.compensated]
    for field, values, wanted in zip(fields, dask.compute(*fields), expected, strict=True):
        assert (field.shape, field.dtype) == (wanted.shape, wanted.dtype)
        assert np.array_equal(values, wanted, equal_nan=True)
    assert (lazy.threshold, lazy.converged, lazy.error) == (whole.threshold, whole.converged, None)
    assert np.array_equal(lazy.coefficients, whole.coefficients)


def test_regions_masked_chunks_and_a_plain_reference():
    after = np.ma.masked_less(AFTER[0], 50)
    whole = go.detect_changes(BEFORE[0], after)
    lazy = go.detect_changes(BEFORE[0], da.from_array(after, chunks=32, asarray=False))
    assert np.array_equal(lazy.mask.compute(), whole.mask)
    outlines = [[one.outline for one in result.regions(min_area=3)] for result in (lazy, whole)]
    assert len(outlines[0]) > 0
    assert repr(outlines[0]) == repr(outlines[1])


def test_an_image_smaller_than_the_halo():
    pair, method = (BEFORE[0, 28:35, :9], AFTER[0, 28:35, :9]), go.Rerun(footprint=7)
    lazy = go.detect_changes(*(da.from_array(one, chunks=3) for one in pair), method)
    assert np.array_equal(lazy.score.compute(), go.detect_changes(*pair, method).score)


def test_on_each_device(device):
    pair = [one[0, 20:50, :40].astype(np.float32) for one in (BEFORE, AFTER)]
    lazy = go.detect_changes(*(da.from_array(one, chunks=20) for one in pair), device=device)
    with dask.config.set(scheduler="synchronous"):  # The emulation runs one kernel at a time.
        assert np.array_equal(lazy.mask.compute(), go.detect_changes(*pair, device=device).mask)
        assert lazy.device.startswith(device)


def test_on_a_cluster_of_processes():
    distributed = pytest.importorskip("distributed")
    whole = go.detect_changes(BEFORE, AFTER, channel_axis=0).mask
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options):
        pair = [da.from_array(one, chunks=(3, 50, 60)).persist() for one in (BEFORE, AFTER)]
        assert np.array_equal(go.detect_changes(*pair, channel_axis=0).mask.compute(), whole)


def labelled(pixels, **attributes):
    places = PLACES | {"band": [4, 3, 2], "spatial_ref": 0}
    return xarray.DataArray(pixels, places, ("band", "y", "x"), attrs=attributes)


@pytest.mark.parametrize("lazily", [False, True])
def test_data_arrays_keep_their_coordinates(lazily):
    holed = np.where(np.arange(110) < 20, 0, BEFORE)
    before, after = labelled(holed, _FillValue=0), labelled(AFTER).transpose("x", "band", "y")
    pair = (before.chunk(y=40), after.chunk(x=50)) if lazily else (before, after)
    with dask.config.set(scheduler=never):
        result = go.detect_changes(*pair)
        mask = result.mask
    whole = go.detect_changes(holed, AFTER, valid=holed[0] != 0, channel_axis=0)
    assert isinstance(mask.data, da.Array if lazily else np.ndarray)
    assert mask.dims == ("y", "x")
    assert mask.coords.equals(before.isel(band=0, drop=True).coords)
    assert np.array_equal(mask, whole.mask)
    assert np.array_equal(result.valid, whole.valid)
    assert result.compensated.dims == before.dims
    assert np.array_equal(result.compensated, whole.compensated, equal_nan=True)
    assert result.threshold == whole.threshold
    assert len(result.regions()) == len(whole.regions())


def test_a_data_array_beside_plain_arrays():
    valid = labelled(BEFORE).isel(band=0) > 60
    result = go.detect_changes(BEFORE, labelled(AFTER), valid=valid.T, channel_axis=0)
    whole = go.detect_changes(BEFORE, AFTER, valid=valid.values, channel_axis=0)
    assert np.array_equal(result.mask, whole.mask)
    assert np.array_equal(go.detect_changes(BEFORE[0], AFTER[0], valid=valid).valid, valid)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (labelled(AFTER).assign_coords(x=PLACES["x"] + 10), "another grid: x has 110 values"),
        (labelled(AFTER).isel(y=slice(None, None, -1)), "another grid: y"),
        (labelled(AFTER).rename(x="lon"), "dimensions"),
        (labelled(AFTER).expand_dims("time"), "dimensions"),
        (da.zeros((90, 100)), "differ in size"),
        (da.zeros((90, 110), dtype=complex), "real numbers"),
    ],
)
def test_bad_input(image, message):
    with pytest.raises(go.InputError, match=message):
        go.detect_changes(labelled(BEFORE), image)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("order", [("y", "x"), ("x", "y")])
def test_regions_come_in_the_coordinates(order, lazy):
    xarray, rng = pytest.importorskip("xarray"), np.random.default_rng(0)
    places = {"y": 7000 - 5.0 * np.arange(90), "x": 200 + 2.0 * np.arange(120)}
    before = xarray.DataArray(rng.uniform(50, 200, (90, 120)), places, ("y", "x"))
    after = before + rng.normal(0, 1, before.shape)
    after[20:50, 60:100] += 40
    pair = (one.transpose(*order) for one in (before, after))
    result = go.detect_changes(*(one.chunk(60) if lazy else one for one in pair))
    (region,) = result.regions(min_area=5000)
    assert region.area == pytest.approx(1200 * 10, rel=0.02)
    assert region.centroid == pytest.approx((359, 6827.5), abs=0.5)
    assert result.regions(transform=(1, 0, 0, 0, 1, 0))[0].area == region.area / 10


def test_regions_in_degrees_with_no_coordinates_or_with_uneven_ones():
    xarray, rng = pytest.importorskip("xarray"), np.random.default_rng(0)
    before = xarray.DataArray(rng.uniform(50, 200, (90, 120)), dims=("lat", "lon"))
    after = before + rng.normal(0, 1, before.shape)
    after[20:50, 60:100] += 40

    def area(**places):
        pair = (one.assign_coords(places) for one in (before, after))
        return go.detect_changes(*pair).regions()[0].area

    assert area() == pytest.approx(1200, rel=0.02)
    degrees = {"lat": np.arange(90) / 1e4, "lon": np.arange(120) / 1e4}
    assert area(**degrees) == pytest.approx(1200 * 11.06 * 11.13, rel=0.02)
    with pytest.raises(go.InputError, match="lon are not evenly spaced"):
        area(**degrees | {"lon": np.arange(120) ** 2 / 1e4})
