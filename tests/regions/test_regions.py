"""Regions against SciPy's labels and shapely, whole and in tiles."""

import dataclasses
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go
from gpuoutlier.backend import CPU, choose
from gpuoutlier.regions import RegionFinder, backlog

from ..cameras import shot, view
from ..scenes import pair
from .masks import SHEARED, UTM, assert_valid, batches, drawn, find, noise, values_for

IDENTITY = (1, 0, 0, 0, 1, 0)


@pytest.fixture
def shapely():
    return pytest.importorskip("shapely")


def assert_same(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        means = {"mean_score": other.mean_score, "mean_residual": other.mean_residual}
        assert dataclasses.replace(one, **means) == other
        assert one.mean_score == pytest.approx(other.mean_score, rel=1e-12)
        assert one.mean_residual == pytest.approx(other.mean_residual, abs=1e-10)


def filled(outline, shape, matrix):
    """The pixels that have an odd number of the outline's edges to their left."""
    edges = np.zeros((shape[0], shape[1] + 1), int)
    for ring in itertools.chain.from_iterable(outline.polygons):
        corners = np.linalg.solve(matrix[:, :2], (ring - matrix[:, 2]).T).T.round().astype(int)
        for (column, start), (_, stop) in itertools.pairwise(corners):
            edges[min(start, stop) : max(start, stop), column] += 1
    return edges.cumsum(axis=1)[:, :-1] % 2 == 1


def assert_measured(found, mask, score, reference, compensated, transform):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    matrix = np.reshape(transform, (2, 3))
    assert sorted(labels[region.first_pixel] for region in found) == list(range(1, count + 1))
    for region in found:
        own = labels == labels[region.first_pixel]
        rows, columns = np.nonzero(own)
        assert (region.pixels, region.first_pixel) == (len(rows), (rows[0], columns[0]))
        assert region.area == pytest.approx(len(rows) * abs(np.linalg.det(matrix[:, :2])))
        centre = matrix @ [columns.mean() + 0.5, rows.mean() + 0.5, 1]
        assert region.centroid == pytest.approx(centre, rel=1e-12)
        corners = np.hstack(
            [matrix @ [columns + u, rows + v, rows * 0 + 1] for u in (0, 1) for v in (0, 1)]
        )
        assert region.bounds == (*corners.min(axis=1), *corners.max(axis=1))
        assert region.mean_score == pytest.approx(score[own].mean(dtype=float))
        residuals = compensated[:, own].astype(float) - reference[:, own]
        assert region.mean_residual == pytest.approx(residuals.mean(axis=1))
        assert np.array_equal(filled(region.outline, own.shape, matrix), own)


@pytest.mark.parametrize("transform", [None, UTM, SHEARED])
@pytest.mark.parametrize("share", [0.1, 0.4, 0.6, 0.9, 1])
def test_regions_match_the_labels_of_scipy(share, transform):
    mask = noise((31, 45), share)
    found = find(mask, transform=transform)
    assert_measured(found, mask, *values_for(mask), transform or IDENTITY)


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
    pytest.importorskip("rasterio")
    options = {"transform": (0.1, 0.01, 7, 0.02, -0.1, 60), "crs": "EPSG:4326", "min_area": 2e8}
    assert_same(find(mask, tile, **options), find(mask, **options))


def test_any_layout_on_any_device(device):
    mask = noise((20, 75), 0.5)
    score, reference, compensated = values_for(mask, 3)
    values = score[::-1], reference, compensated[:, :, ::-1]
    chosen = choose(device).device
    found = find(mask, (8, 37), values=values, device=chosen)
    assert_measured(found, mask, *values, IDENTITY)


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
    if "crs" in option:
        pytest.importorskip("rasterio")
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
    assert_measured(found, result.mask, result.score, *planes, IDENTITY)

    expected = go.detect_changes(reference, image).regions()
    first = go.detect_changes(planes[0], np.moveaxis(image, 2, 0), channel_axis=0)
    assert_same(first.regions(), expected)
    batch = go.detect_changes_batch(reference[None], np.stack([reference, image]))
    assert batch[0].regions() == []
    assert_same(batch[1].regions(), expected)
    with pytest.raises(go.InputError, match="no regions"):
        go.detect_changes_batch([reference], [image[:9]])[0].regions()


@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()], ids=repr)
def test_a_few_changes_in_a_large_scene_have_the_means_of_the_whole_fields(method, hardware):
    scene = view((700, 600, 3))
    marked, boxes = scene.copy(), [np.s_[:21, 570:], np.s_[401:430, 203:222], np.s_[600:640, 9:30]]
    for box in boxes:
        marked[box] += 50
    result = go.detect_changes(shot(scene), shot(marked, 0.8, 1), method, device=hardware)
    regions = sorted(result.regions(), key=lambda region: region.first_pixel)
    labels, _ = ndimage.label(result.mask, np.ones((3, 3)))
    assert len(regions) == labels.max() == 3
    for label, region in enumerate(regions, 1):
        own = labels == label
        assert region.mean_score == pytest.approx(result.score[own].mean(dtype=float), rel=1e-9)
        assert region.mean_residual == pytest.approx(result.difference[own].mean(axis=0), rel=1e-4)
