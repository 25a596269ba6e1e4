"""Regions on maps and in files, against GDAL and shapely."""

import csv
import errno
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.rasters.grid import Grid
from gpuoutlier.io.region_files import region_writer
from gpuoutlier.regions import ranking

from . import masks
from .masks import SHEARED, assert_valid, batches, drawn, find, noise, values_for

pytest.importorskip("rasterio")
from rasterio import features, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import Affine

UTM = Affine(*masks.UTM)


@pytest.fixture
def shapely():
    return pytest.importorskip("shapely")


@pytest.mark.parametrize("transform", [Affine.identity(), UTM, Affine(*SHEARED)])
def test_gdal_draws_the_outlines_back_into_the_mask(transform):
    mask = noise((31, 45), 0.5)
    outlines = [region.outline for region in find(mask, transform=transform)]
    assert np.array_equal(features.rasterize(outlines, mask.shape, 0, transform=transform), mask)


def test_areas_in_degrees_are_in_square_metres():
    (globe,) = find(np.ones((180, 360), bool), transform=(1, 0, -180, 0, -1, 90), crs="EPSG:4326")
    assert globe.area == pytest.approx(5.10065621724e14, rel=1e-9)
    transform = (1e-4, 0, 10, 0, -1e-4, 60)
    (patch,) = find(np.ones((3, 5), bool), transform=transform, crs=CRS.from_epsg(4326))
    west, south, east, north = patch.bounds
    x, y = warp.transform("EPSG:4326", "EPSG:6933", [west, east], [south, north])  # equal-area
    assert patch.area == pytest.approx(np.ptp(x) * np.ptp(y), rel=1e-7)


def written(path, mask, crs=None, transform=None, *, gcps=(), names=("red", "nir"), **options):
    grid = Grid(*mask.shape, crs and CRS.from_user_input(crs), transform, gcps)
    with region_writer(path, grid, names) as write:
        for batch in batches(mask, transform=transform, crs=grid.crs, **options):
            write(batch)
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return list(csv.DictReader(file))
        return json.load(file, parse_constant=pytest.fail)["features"]


@pytest.mark.parametrize("name", ["regions.csv", "regions.geojson"])
def test_files_do_not_depend_on_the_tiling(name, tmp_path, monkeypatch):
    mask, path = noise((60, 70), 0.3), tmp_path / name
    assert written(path, mask & False, "EPSG:32633", UTM) == []
    written(path, mask, "EPSG:32633", UTM)
    whole = path.read_bytes()
    monkeypatch.setattr(ranking, "HELD", 7)
    monkeypatch.setattr(ranking, "_READ_AT_ONCE", 2 * ranking._ENTRY.size)
    written(path, mask, "EPSG:32633", UTM, tile=(None, None))
    assert path.read_bytes() == whole
    assert list(tmp_path.iterdir()) == [path]


def test_csv_holds_every_field_in_map_units(tmp_path, shapely):
    mask = noise((30, 40), 0.4)
    rows, found = written(tmp_path / "r.csv", mask, "EPSG:2263", UTM), find(mask, transform=UTM)
    for number, (row, region) in enumerate(zip(rows, found, strict=True), 1):
        assert list(row)[-1] == "wkt"
        assert shapely.from_wkt(row.pop("wkt")) == shapely.geometry.shape(region)
        assert row.pop("area_unit") == "square US survey foot"
        assert row.pop("direction") == region.direction
        expected = [number, region.pixels, region.area, *region.centroid, *region.bounds]
        numbers = list(map(float, row.values()))
        assert numbers[:9] == pytest.approx(expected, rel=1e-14)
        assert numbers[9:] == pytest.approx([region.mean_score, *region.mean_residual], rel=1e-5)


@pytest.mark.parametrize("name", ["regions.csv", "regions.geojson"])
def test_odd_names_and_missing_means(name, tmp_path):
    mask, names = drawn("#"), ['=1+1,"a"\n', "grün", "grün", ""]
    score, reference, compensated = values_for(mask, 4)
    values = score * np.inf, reference, compensated * np.nan
    (record,) = written(tmp_path / name, mask, names=names, values=values)
    record = record.get("properties", record)
    means = {key: value for key, value in record.items() if key.startswith("mean_")}
    ends = [key.removeprefix("mean_residual_") for key in means]
    assert ends == ["mean_score", '1_=1+1,"a"', "2_grün", "3_grün", "4"]
    assert set(means.values()) <= {"", None}


@pytest.mark.parametrize(
    ("crs", "transform", "unit"),
    [
        ("EPSG:32633", UTM, "square metre"),
        ("EPSG:32633", Affine(0.002, 0, 500_000, 0, 0.002, 5_000_000), "square metre"),
        ("EPSG:2065", Affine(10, 0, 1_100_000, 0, -10, 700_000), "square metre"),  # mirrored
        ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 60), "square metre"),
    ],
)
def test_geojson_is_in_degrees(crs, transform, unit, tmp_path, shapely):
    mask = noise((30, 40), 0.55)
    found = find(mask, transform=transform, crs=crs)
    records = written(tmp_path / "r.geojson", mask, crs, transform)
    for feature, region in zip(records, found, strict=True):
        geometry = shapely.geometry.shape(feature)
        assert_valid(shapely, geometry)
        expected = shapely.geometry.shape(warp.transform_geom(crs, "EPSG:4326", region.outline))
        assert (geometry ^ expected).area < 0.01 * expected.area
        assert feature["properties"]["area"] == pytest.approx(region.area)
        assert feature["properties"]["area_unit"] == unit


def test_long_edges_bend_with_the_map(tmp_path, shapely):
    mask = np.ones((3, 20_000), bool)
    mask[1, 10_000] = False
    (feature,) = written(tmp_path / "r.geojson", mask, "EPSG:32633", UTM)
    assert_valid(shapely, shapely.geometry.shape(feature))


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32660", Affine(1000, 0, 720_000, 0, -1000, 5_000_000)),
        ("EPSG:4326", Affine(0.25, 0, 175, 0, -0.25, 10)),
        ("EPSG:4326", Affine(0.3, 0, -185, 0, -0.3, 10)),
        ("EPSG:4326", Affine(0.25, 0, 200, 0, -0.25, 10)),
        ("EPSG:4326", Affine(9, 0, 0, 0, -6, 90)),
        ("EPSG:4087", Affine(1_001_875.417, 0, -20_037_508.34, 0, -1e5, 0)),  # the whole equator
    ],
)
def test_longitudes_do_not_jump_at_the_antimeridian(crs, transform, tmp_path, shapely):
    records = written(tmp_path / "r.geojson", noise((30, 40), 0.6), crs, transform)
    pixel_areas = []
    for feature in records:
        geometry = shapely.geometry.shape(feature)
        assert_valid(shapely, geometry)
        assert abs(sum(geometry.bounds[::2])) / 2 <= 180 + 1e-6
        pixel_areas.append(geometry.area / feature["properties"]["pixels"])
    assert np.ptp(pixel_areas) < 0.01 * pixel_areas[0]


@pytest.mark.parametrize(("crs", "pole"), [("EPSG:6931", 90), ("EPSG:3031", -90)])
def test_a_region_may_hold_a_pole(crs, pole, tmp_path, shapely):
    transform = Affine(100, 0, -10_050, 0, -100, 10_050)
    (feature,) = written(tmp_path / "r.geojson", np.ones((201, 201), bool), crs, transform)
    geometry = shapely.geometry.shape(feature)
    assert_valid(shapely, geometry)
    assert geometry.contains(shapely.MultiPoint([(k, pole * 0.9999) for k in (-170, 0, 170)]))


def test_control_points_place_the_outlines(tmp_path, shapely):
    corners = itertools.product((0, 4), (0, 6))
    gcps = tuple(GroundControlPoint(r, c, 10 + c / 100, 50 - r / 100) for r, c in corners)
    (feature,) = written(tmp_path / "r.json", np.ones((4, 6), bool), "EPSG:4326", gcps=gcps)
    assert_valid(shapely, geometry := shapely.geometry.shape(feature))
    assert geometry.bounds == pytest.approx((10, 49.96, 10.06, 50))
    assert (feature["properties"]["area"], feature["properties"]["area_unit"]) == (24, "pixel")


@pytest.mark.parametrize(
    ("crs", "transform", "unit"),
    [
        (None, None, "pixel"),
        ("EPSG:32633", None, "pixel"),
        (None, UTM, "square map unit"),
        ('LOCAL_CS["site",UNIT["metre",1]]', UTM, "square metre"),
    ],
)
def test_geojson_off_the_earth_keeps_its_coordinates(crs, transform, unit, tmp_path):
    mask = drawn("#.", ".#")
    (feature,) = written(tmp_path / "r.geojson", mask, crs, transform)
    assert feature["geometry"] == find(mask, transform=transform)[0].outline.__geo_interface__
    assert feature["properties"]["area_unit"] == unit


def test_numbers_are_short_and_names_stay_in_their_cells(tmp_path):
    tenths = Affine(0.1, 0, 0.2, 0, 0.1, 0)
    (feature,) = written(tmp_path / "r.json", drawn("#"), transform=tenths)
    assert {x for x, _ in feature["geometry"]["coordinates"][0]} == {0.2, 0.3}
    assert feature["properties"]["area"] == 0.01
    (feature,) = written(tmp_path / "r.json", drawn("#"))
    assert isinstance(feature["properties"]["area"], float)  # Readers guess a field's type.
    written(tmp_path / "r.csv", drawn("#"), names=["a;=1", "b"])
    assert ',"mean_residual_a;=1",' in (tmp_path / "r.csv").read_text()


def test_regions_that_do_not_fit_are_an_error_with_its_number(tmp_path):
    pytest.importorskip("resource")
    code = """
import resource, sys
from pathlib import Path
import gpuoutlier as go
from gpuoutlier.io.rasters.grid import Grid
from gpuoutlier.io.region_files import region_writer
from tests.regions.masks import find, noise
regions = find(noise((60, 60), 0.2))
resource.setrlimit(resource.RLIMIT_FSIZE, (50, resource.RLIM_INFINITY))
for count in (1, len(regions)):
    try:
        with region_writer(Path(sys.argv[1]), Grid(60, 60, None, None, ()), "ab") as write:
            write(regions[:count])
    except go.FileError as error:
        print(error.__cause__.errno)
"""
    command = [sys.executable, "-c", code, tmp_path / "r.csv"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.split() == [str(errno.EFBIG)] * 2, done.stderr


def test_files_that_cannot_be_written(tmp_path):
    for path, message in [
        (tmp_path / "r.shp", "must end in"),
        (tmp_path / "no" / "r.csv", "r.csv"),
    ]:
        with pytest.raises(go.FileError, match=message):
            written(path, drawn("#"))
    beyond_the_limb = Affine(1e6, 0, -1e7, 0, -1e6, 1e7)
    with pytest.raises(go.FileError, match="no longitude"):
        written(tmp_path / "r.json", np.ones((20, 20), bool), "+proj=ortho", beyond_the_limb)
