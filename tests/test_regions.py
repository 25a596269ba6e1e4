"""Regions against SciPy's labels, GDAL's rasteriser and shapely, whole and in tiles."""

import csv
import dataclasses
import itertools
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from rasterio import features, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import Affine
from scipy import ndimage

import gpuoutlier as go
from gpuoutlier.backend import CPU, choose
from gpuoutlier.io.grid import Grid
from gpuoutlier.io.region_files import region_writer
from gpuoutlier.regions import RegionFinder, backlog, rank, ranking

from .scenes import pair

UTM = Affine(10, 0, 500_000, 0, -10, 5_000_000)
SHEARED = Affine(2, 1, -7, 0.5, 3, 11)


@pytest.fixture
def shapely():
    return pytest.importorskip("shapely")


def noise(shape, share, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def drawn(*rows):
    return np.array([[cell == "#" for cell in row] for row in rows])


def values_for(mask, bands=2):
    rng = np.random.default_rng(1)
    reference = rng.integers(0, 256, (*mask.shape, bands), np.uint8).transpose(2, 0, 1)
    compensated = rng.uniform(0, 255, reference.shape).astype(np.float32)
    return rng.uniform(3, 9, mask.shape).astype(np.float32), reference, compensated


def cuts(length, step, rng):
    """Every `step`, or at random if that is None."""
    inner = range(0, length, step) if step else np.flatnonzero(rng.random(length) < 0.25).tolist()
    return itertools.pairwise(sorted({0, *inner, length}))


def batches(mask, tile=(10**6, 10**6), *, values=None, device=CPU, **options):
    finder, rng = RegionFinder(*mask.shape, **options), np.random.default_rng(2)
    arrays = [device.put(array) for array in (mask, *(values or values_for(mask)))]
    for top, bottom in cuts(mask.shape[0], tile[0], rng):
        for left, right in cuts(mask.shape[1], tile[1], rng):
            own, *rest = (array[..., top:bottom, left:right] for array in arrays)
            yield finder.add(device, top, left, own, *(rest if own.any() else [None] * 3))


def find(*arguments, **options):
    return sorted(itertools.chain.from_iterable(batches(*arguments, **options)), key=rank)


def assert_same(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        means = {"mean_score": other.mean_score, "mean_residual": other.mean_residual}
        assert dataclasses.replace(one, **means) == other
        assert one.mean_score == pytest.approx(other.mean_score, rel=1e-12)
        assert one.mean_residual == pytest.approx(other.mean_residual, abs=1e-10)


def assert_measured(found, mask, score, reference, compensated, transform):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    assert sorted(labels[region.first_pixel] for region in found) == list(range(1, count + 1))
    for region in found:
        own = labels == labels[region.first_pixel]
        rows, columns = np.nonzero(own)
        assert (region.pixels, region.first_pixel) == (len(rows), (rows[0], columns[0]))
        assert region.area == pytest.approx(len(rows) * abs(transform.determinant))
        matrix = np.reshape(transform, (3, 3))[:2]
        centre = matrix @ [columns.mean() + 0.5, rows.mean() + 0.5, 1]
        assert region.centroid == pytest.approx(centre, rel=1e-12)
        corners = np.hstack(
            [matrix @ [columns + u, rows + v, rows * 0 + 1] for u in (0, 1) for v in (0, 1)]
        )
        assert region.bounds == (*corners.min(axis=1), *corners.max(axis=1))
        assert region.mean_score == pytest.approx(score[own].mean(dtype=float))
        residuals = compensated[:, own].astype(float) - reference[:, own]
        assert region.mean_residual == pytest.approx(residuals.mean(axis=1))
        assert np.array_equal(
            features.rasterize([region.outline], own.shape, 0, transform=transform), own
        )


def assert_valid(shapely, geometry):
    assert geometry.is_valid, shapely.is_valid_reason(geometry)
    for polygon in shapely.get_parts(geometry):
        assert polygon.exterior.is_ccw
        assert not any(hole.is_ccw for hole in polygon.interiors)


@pytest.mark.parametrize("transform", [None, UTM, SHEARED])
@pytest.mark.parametrize("share", [0.1, 0.4, 0.6, 0.9, 1])
def test_regions_match_the_labels_of_scipy(share, transform):
    mask = noise((31, 45), share)
    found = find(mask, transform=transform)
    assert_measured(found, mask, *values_for(mask), transform or Affine.identity())


@pytest.mark.parametrize("transform", [None, UTM, SHEARED])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.6, 0.75, 0.9])
def test_outlines_are_valid_and_have_no_spare_vertex(share, transform, shapely):
    for region in find(noise((60, 70), share), transform=transform):
        geometry = shapely.geometry.shape(region)
        assert_valid(shapely, geometry)
        assert geometry.area == pytest.approx(region.area)
        for ring in itertools.chain.from_iterable(region.outline.polygons):
            assert np.array_equal(ring[0], ring[-1])
            x, y = np.diff(ring, axis=0).T
            assert (x * np.roll(y, 1) != y * np.roll(x, 1)).all()


@pytest.mark.parametrize(
    ("mask", "ring_sizes"),
    [
        (drawn("#"), [((5,),)]),
        (drawn("#.", ".#"), [((5,), (5,))]),
        (drawn("###", "#.#", "###"), [((5, 5),)]),
        (drawn("##.", "#.#", "###"), [((7, 5),)]),
        (drawn(".#.", "#.#", ".#."), [((5,),) * 4]),
        (drawn("####", "#.##", "##.#", "####"), [((5, 5, 5),)]),
        (drawn("#####", "#...#", "#.#.#", "#...#", "#####"), [((5, 5),), ((5,),)]),
        (drawn("#####", "##..#", "#.#.#", "#...#", "#####"), [((5, 7), (5,))]),
    ],
)
def test_corners_and_holes(mask, ring_sizes):
    assert [region.outline.ring_sizes for region in find(mask, (1, 1))] == ring_sizes


@pytest.mark.parametrize("tile", [(1, 1), (1, 99), (99, 1), (7, 5), (None, None)])
@pytest.mark.parametrize("share", [0, 0.05, 0.4, 0.6, 1])
def test_tiles_give_what_the_whole_gives(share, tile):
    mask = noise((26, 21) if tile == (1, 1) else (70, 53), share)
    assert_same(find(mask, tile), find(mask))
    options = {"transform": (0.1, 0.01, 7, 0.02, -0.1, 60), "crs": "EPSG:4326", "min_area": 2e8}
    assert_same(find(mask, tile, **options), find(mask, **options))


def test_any_layout_on_any_device(device):
    mask = noise((20, 75), 0.5)
    score, reference, compensated = values_for(mask, 3)
    values = score[::-1], reference, compensated[:, :, ::-1]
    chosen = choose(device, [], 0).device
    found = find(mask, (8, 37), values=values, device=chosen)
    assert_measured(found, mask, *values, Affine.identity())


def test_min_area_counts_the_whole_region_and_is_inclusive():
    mask = drawn("##########..#########")
    found = find(mask, (1, 2), transform=(0.3, 0, 0, 0, -0.3, 0), min_area=0.9)
    assert [region.pixels for region in found] == [10]


def test_regions_come_as_soon_as_their_row_of_tiles_ends():
    mask = drawn("#..##.", "......", "......", "#.....", "#.....", "......")
    assert [len(batch) for batch in batches(mask, (2, 4))] == [1, 1, 0, 0, 0, 1]


def test_a_long_region_is_not_copied_for_every_row(monkeypatch):
    copied, shelve = [], backlog.Shelf.of
    monkeypatch.setattr(backlog.Shelf, "of", lambda *a: copied.append(len(a[0])) or shelve(*a))
    mask = np.zeros((512, 9), bool)
    mask[:, ::2] = mask[0] = True
    assert len(find(mask, (1, 9))) == 1
    assert sum(copied) < 12 * mask.sum()


def test_memory_does_not_grow_with_the_scene():
    mask = noise((16, 500), 0.2)
    finder, values, held = RegionFinder(16 * 100, 500, min_area=1000), values_for(mask), []
    find(mask)
    tracemalloc.start()
    try:
        for top in range(0, 16 * 100, 16):
            finder.add(CPU, top, 0, mask, *values)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-2] - held[10] < 200_000


@pytest.mark.parametrize(
    ("residual", "direction"),
    [
        ((5, 9), "brighter"),
        ((-5, -9), "darker"),
        ((5, -9), "mixed"),
        ((-0.5, 9), "brighter"),
        ((0.5, -9), "darker"),
        ((0, 0), "mixed"),
        ((np.nan, 9), "mixed"),
    ],
)
def test_direction(residual, direction):
    values = np.ones((1, 1), np.float32), np.zeros((2, 1, 1)), np.reshape(residual, (2, 1, 1)) * 1.0
    assert find(drawn("#"), values=values)[0].direction == direction


def test_areas_in_degrees_are_in_square_metres():
    (globe,) = find(np.ones((180, 360), bool), transform=(1, 0, -180, 0, -1, 90), crs="EPSG:4326")
    assert globe.area == pytest.approx(5.10065621724e14, rel=1e-9)
    transform = (1e-4, 0, 10, 0, -1e-4, 60)
    (patch,) = find(np.ones((3, 5), bool), transform=transform, crs=CRS.from_epsg(4326))
    west, south, east, north = patch.bounds
    x, y = warp.transform("EPSG:4326", "EPSG:6933", [west, east], [south, north])  # equal-area
    assert patch.area == pytest.approx(np.ptp(x) * np.ptp(y), rel=1e-7)


@pytest.mark.parametrize(
    "option",
    [
        {"min_area": -1},
        {"min_area": np.nan},
        {"min_area": "5"},
        {"transform": (1, 0, 0)},
        {"transform": 3},
        {"transform": (1, 1, 0, 1, 1, 0)},
        {"crs": "nowhere", "transform": UTM},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(go.InputError, match=next(iter(option))):
        RegionFinder(4, 4, **option)


def test_tiles_out_of_place_or_shape_are_refused():
    mask = np.ones((2, 2), bool)
    for top, left, own in [(0, 2, mask), (0, 0, np.ones((2, 5), bool))]:
        with pytest.raises(go.InputError, match="is due at"):
            RegionFinder(4, 4).add(CPU, top, left, own, *values_for(own))
    for values in ([None] * 3, values_for(mask[:1])):
        with pytest.raises(go.InputError, match="needs a score"):
            RegionFinder(4, 4).add(CPU, 0, 0, mask, *values)


@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()])
def test_regions_of_a_result(method, device):
    reference, image, _ = pair()
    result = go.detect_changes(reference, image, method, device=device)
    found = result.regions(transform=UTM)
    assert_measured(
        found, result.mask, result.score, reference[None], result.compensated[None], UTM
    )
    assert found[0].direction == "brighter"
    assert result.regions(min_area=found[0].pixels + 1) == []
    assert pickle.loads(pickle.dumps(found)) == found


def test_regions_of_bands_first_or_last_and_of_a_batch():
    reference, image, _ = pair((72, 101, 3))
    result = go.detect_changes(reference, image, go.Adaptive(threshold=2, cleanup="none"))
    found = result.regions()
    assert len(found) > 1
    assert [r.area for r in found] == sorted((r.area for r in found), reverse=True)
    planes = [np.moveaxis(array, 2, 0) for array in (reference, result.compensated)]
    assert_measured(found, result.mask, result.score, *planes, Affine.identity())

    expected = go.detect_changes(reference, image).regions()
    first = go.detect_changes(planes[0], np.moveaxis(image, 2, 0), channel_axis=0)
    assert_same(first.regions(), expected)
    batch = go.detect_changes_batch(reference[None], np.stack([reference, image]))
    assert batch[0].regions() == []
    assert_same(batch[1].regions(), expected)
    with pytest.raises(go.InputError, match="no regions"):
        go.detect_changes_batch([reference], [image[:9]])[0].regions()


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
