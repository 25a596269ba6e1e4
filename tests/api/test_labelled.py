"""DataArrays with a time axis, and results that go back into files."""

import numpy as np
import pytest

import gpuoutlier as go

from ..cameras import view
from ..series import seasons

xarray = pytest.importorskip("xarray")
rioxarray = pytest.importorskip("rioxarray")
TIMES = np.datetime64("2024-03-01", "ns") + np.arange(5) * np.timedelta64(10, "D")


@pytest.fixture
def cube():
    """With nodata for clouds, and as (band, time, y, x)."""
    dates, clear, _ = seasons(view((160, 200, 3)), 5)
    coords = {"time": TIMES, "y": 5e6 - 10.0 * np.arange(160), "x": 4e5 + 10.0 * np.arange(200)}
    cube = xarray.DataArray(dates, coords | {"band": [4, 3, 2]}, ("time", "y", "x", "band"))
    cube = cube.rio.write_crs(32633).rio.write_nodata(255)
    return cube.transpose("band", ...), dates, clear


def test_a_series_takes_a_time_axis_and_gives_dates(cube):
    cube, dates, clear = cube
    wanted = go.detect_series(dates, valid=clear).first
    masks = xarray.DataArray(clear, {"time": TIMES}, ("time", "y", "x"))
    for images, options in (
        (cube, {}),
        (cube.chunk(time=1, y=40), {"memory": "1MB"}),
        ([cube.sel(time=time) for time in TIMES], {}),
        (cube.drop_attrs(deep=False), {"valid": masks.transpose("x", "y", "time")}),
    ):
        result = go.detect_series(images, **options)
        assert (result.first.dims, "time" in result.first.coords) == (("y", "x"), False)
        assert np.array_equal(result.first, wanted)
        assert np.array_equal(result.dates.values[wanted >= 0], TIMES[wanted[wanted >= 0]])
        assert np.array_equal(result.dates.isnull(), wanted < 0)
    with pytest.raises(go.InputError, match="sortby"):
        go.detect_series(cube.isel(time=[1, 0, 2]))
    with pytest.raises(go.InputError, match="differ in their time"):
        go.detect_series(cube, valid=masks.assign_coords(time=TIMES[::-1]))
    with pytest.raises(go.InputError, match="dimension of time"):
        go.detect_series(cube.isel(time=0, band=0))


@pytest.mark.parametrize("each", [False, True])
def test_a_batch_keeps_its_times(cube, each):
    cube = cube[0]
    references = cube.isel(time=slice(4) if each else 0)
    batch = go.detect_changes_batch(references, cube.isel(time=slice(1, 5)))
    assert batch.mask.dims == ("time", "y", "x")
    assert np.array_equal(batch.mask.time, TIMES[1:])
    single = go.detect_changes(cube.isel(time=2 * each), cube.isel(time=3))
    assert batch[2].mask.time == TIMES[3]
    assert batch[2].regions()[0].area == single.regions()[0].area
    for name in "mask", "valid", "difference":
        ours = getattr(batch, name).sel(time=TIMES[3], drop=True)
        assert ours.equals(getattr(single, name).drop_vars("time"))


@pytest.mark.parametrize("lazy", [False, True])
def test_results_save_with_rioxarray(cube, lazy, tmp_path):
    cube = cube[0].chunk(y=50) if lazy else cube[0]
    pair, series = go.detect_changes(cube.isel(time=0), cube.isel(time=3)), go.detect_series(cube)
    batch = go.detect_changes_batch(cube.isel(time=0), cube)
    for array in pair.mask, pair.valid, pair.difference, batch.mask, series.first, series.confirmed:
        array.rio.to_raster(tmp_path / "saved.tif")
        with rioxarray.open_rasterio(tmp_path / "saved.tif") as saved:
            assert (saved.rio.crs, saved.rio.transform()) == (cube.rio.crs, cube.rio.transform())
            assert np.array_equal(saved.squeeze(), array, equal_nan=True)
