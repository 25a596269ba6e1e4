"""Undeclared fill is no data, and data that only look like it are not."""

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..scenes import block, pair, photograph, texture

pytestmark = pytest.mark.slow

SHAPE = (110, 130)
NETCDF = 9.96921e36
FILLS = [
    (0, np.uint8), (0, np.float32), (65535, np.uint16), (-9999, np.int16), (-32767, np.int16),
    (-9999, np.float32), (1e20, np.float32), (NETCDF, np.float32), (-1e30, np.float64),
]  # fmt: skip


def filled(fill, dtype, bands=()):
    """Each image has its own swath."""
    reference, image, truth = (x.copy() for x in pair((*SHAPE, *bands), 0.02, dtype=dtype))
    rows, columns = np.indices(SHAPE)
    gaps = rows + columns > 170, columns > 97
    reference[gaps[0]] = image[gaps[1]] = fill
    return reference, image, truth, ~(gaps[0] | gaps[1])


@pytest.mark.parametrize(("fill", "dtype"), FILLS)
def test_fill_gives_the_result_of_declaring_it(fill, dtype, device):
    reference, image, truth, valid = filled(fill, dtype)
    found = go.detect_changes(reference, image, device=device)
    declared = go.detect_changes(reference, image, valid=valid, device=device)
    assert np.array_equal(found.valid, valid)
    assert np.array_equal(found.mask, declared.mask)
    assert np.array_equal(found.score, declared.score, equal_nan=True)
    assert f1(found.mask, truth) > 0.95


def test_rerun_infers_nothing():
    reference, image, _, _ = filled(-9999, np.float32)
    assert go.detect_changes(reference, image, go.Rerun()).valid.all()
    assert (
        go.detect_changes(reference, np.roll(reference, 1), go.Rerun(), align=True).valid.mean()
        > 0.95
    )


@pytest.mark.parametrize("fill", [-9999, NETCDF])
def test_a_speck_of_fill_that_the_sample_misses(fill):
    reference, image, truth = (x.copy() for x in pair((900, 1000), 0.002, dtype=np.float32))
    image[500:504, 600:604] = fill
    result = go.detect_changes(reference, image)
    assert np.array_equal(result.valid, image != np.float32(fill))
    assert f1(result.mask, truth) > 0.97


def test_a_thin_edge_of_zeros_that_the_sample_misses():
    reference, image, _ = (x.copy() for x in pair((900, 1000), 0.002))
    image[:, -1:] = 0
    assert np.array_equal(go.detect_changes(reference, image).valid, image != 0)


def test_a_scene_that_is_nearly_all_fill():
    small = pair((50, 60), 0.04, dtype=np.float32)
    reference, image = (
        np.pad(x, ((300, 250), (200, 340)), constant_values=-9999) for x in small[:2]
    )
    assert f1(go.detect_changes(reference, image).mask[300:350, 200:260], small[2]) > 0.95


def test_a_swath_whose_edge_was_resampled():
    reference, image, _ = (x.copy() for x in pair((900, 1000), 0.002, dtype=np.uint16))
    image[:, 700:], image[:, 699] = 0, image[:, 699] * np.linspace(0.02, 1, 900)
    assert np.array_equal(go.detect_changes(reference, image).valid, image != 0)


def _zeros_that_are_data():
    rng, shades = np.random.default_rng(0), texture(SHAPE, grain=25)
    yield "two levels", np.uint8(255 * (shades > 0.5))
    yield "classes", np.uint8(50 * (5 * shades).astype(int))
    yield "clipped shadows", photograph(300 * shades - 120, 0)
    yield "radar water", np.uint8(np.where(shades > 0.5, 60, 0.6) * rng.rayleigh(0.8, SHAPE))
    yield "a black object", np.where(block(SHAPE, 0.1, (30, 30)), 0, pair(SHAPE)[0])
    yield "one empty band", pair((*SHAPE, 3))[0] * np.uint8([1, 0, 1])
    yield "all zero", np.zeros(SHAPE, np.uint8)
    yield "all -9999", np.full(SHAPE, -9999, np.float32)
    yield "depths", np.float32(-12_000 * shades).round()
    yield "molecules", np.float32(1e21 * shades)
    faded = pair(SHAPE)[0].copy()
    faded[0] = rng.integers(0, 3, SHAPE[1])
    yield "a dark first line", faded


@pytest.mark.parametrize(
    ("name", "image"), [*_zeros_that_are_data()], ids=lambda x: x if isinstance(x, str) else ""
)
def test_values_that_only_look_like_fill(name, image):
    assert go.detect_changes(image, image).valid.all()


def test_each_pair_of_a_batch_has_its_own_fill(device):
    first, second = filled(0, np.float32), filled(-9999, np.float32)
    pairs = [first[:2], pair(SHAPE, dtype=np.float32)[:2], second[:2]]
    batch = go.detect_changes_batch(*map(np.stack, zip(*pairs, strict=True)), device=device)
    for item, images in zip(batch, pairs, strict=True):
        single = go.detect_changes(*images, device=device)
        assert np.array_equal(item.score, single.score, equal_nan=True)
        assert np.array_equal(item.mask, single.mask)


@pytest.mark.parametrize("fill", [0, NETCDF])
@pytest.mark.parametrize("frames", [1, 3])
def test_fill_is_not_mixed_into_moved_or_merged_frames(fill, frames):
    scene = 30 + 150 * texture((140, 163), grain=9)
    empty = [photograph(scene[:, 3:], seed, dtype=np.float32).copy() for seed in range(frames)]
    image = photograph((scene[:, 1:161] + scene[:, :160]) / 2, 9, dtype=np.float32).copy()
    empty[0][120:], image[:, 130:] = fill, fill
    result = go.detect_changes(go.Reference(empty, align=True), image)
    assert result.shift == pytest.approx((0, 2.5), abs=0.1)
    assert not result.valid[:, 128:].any()
    assert result.valid[121:, :100].all() == (frames > 1)
    assert not result.mask.any()


@pytest.mark.parametrize("options", [{}, {"tile": 48}, {"align": True}], ids=str)
@pytest.mark.parametrize(("fill", "dtype"), [(0, np.uint16), (-9999, np.int16)])
def test_the_summary_says_so(fill, dtype, options, tmp_path):
    tifffile = pytest.importorskip("tifffile")
    pytest.importorskip("rasterio")
    reference, image = pair(SHAPE, 0.02, dtype=dtype)[0], filled(fill, dtype)[1]
    paths = tmp_path / "a.tif", tmp_path / "b.tif"
    for path, pixels in zip(paths, (reference, image), strict=True):
        tifffile.imwrite(path, pixels)
    summary = go.detect_changes_in_files(*paths, **options)
    assert summary["notes"] == [
        f"the image has undeclared fill ({fill}), which was taken as no data"
    ]
    assert summary["valid_pixels"] == np.sum(image != fill)
    assert go.detect_changes_in_files(paths[0], paths[0], **options)["notes"] == []


def test_chunks_infer_the_fill_of_the_whole():
    da = pytest.importorskip("dask.array")
    reference, image, _, valid = filled(0, np.uint8, (3,))
    lazy = go.detect_changes(*(da.from_array(x, (55, 60, 3)) for x in (reference, image)))
    assert np.array_equal(lazy.valid.compute(), valid)
    assert np.array_equal(lazy.mask.compute(), go.detect_changes(reference, image).mask)
