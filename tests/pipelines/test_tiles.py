"""A scene streamed from files gives the result of the same pixels in memory."""

import threading
import tracemalloc

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.change import rerun, sampling_region

from .cases import METHODS, scene

rasterio = pytest.importorskip("rasterio")

GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5.4e6)}


def save(path, pixels, **profile):
    count, height, width = pixels.shape
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=pixels.dtype, **GRID | profile
    ) as dataset:
        dataset.write(pixels)
    return path


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1)


def check(folder, before, after, method, profile=(), device="cpu", **options):
    profile = dict(profile)
    paths = [save(folder / f"{k}.tif", one, **profile) for k, one in enumerate((before, after))]
    summary = go.detect_changes_in_files(
        *paths, method, mask=folder / "m.tif", score=folder / "s.tif", overwrite=True,
        device=device, **options,
    )  # fmt: skip
    valid = ((before != profile.get("nodata")) & (after != profile.get("nodata"))).all(axis=0)
    whole = go.detect_changes(before, after, method, valid=valid, channel_axis=0, device=device)
    assert 0.02 < whole.mask.sum() / whole.valid.sum() < 0.6
    assert np.array_equal(read(folder / "m.tif"), np.where(whole.valid, 255 * whole.mask, 128))
    assert np.array_equal(read(folder / "s.tif"), whole.score, equal_nan=True)
    assert summary["threshold"] == whole.threshold
    assert summary["changed_pixels"] == whole.mask.sum()
    assert summary["valid_pixels"] == whole.valid.sum()
    return summary


@pytest.mark.parametrize("tile", [None, 7, 33, 64, 1000])
@pytest.mark.parametrize("method", METHODS)
def test_any_tile_size(method, tile, tmp_path, monkeypatch):
    monkeypatch.setattr(rerun, "STRIP_VALUES", 20_000)
    before, after = scene((110, 131), 3, np.uint8)
    before[:, :40, :70] = after[1, 60:, 120:] = 0
    check(tmp_path, before, after, METHODS[method], {"nodata": 0}, tile=tile)


@pytest.mark.parametrize("corner", [(0, 30), (30, 0), (31, 62), (62, 95), (100, 125)])
def test_a_lone_gap_beside_a_seam(corner, tmp_path):
    before, after = scene((110, 131), 3, np.uint8)
    before[:, corner[0] : corner[0] + 2, corner[1] : corner[1] + 2] = 0
    check(tmp_path, before, after, METHODS["open-close"], {"nodata": 0}, tile=32)


@pytest.mark.parametrize("method", ["adaptive", "rerun"])
def test_tiles_smaller_than_the_halo(method, tmp_path):
    check(tmp_path, *scene((24, 19), 3, np.uint8), METHODS[method], tile=1)


@pytest.mark.parametrize("method", ["adaptive", "rerun"])
def test_on_each_device(method, device, tmp_path, monkeypatch):
    monkeypatch.setattr(rerun, "STRIP_VALUES", 8000)
    before, after = scene((40, 70), 1, np.float32)
    before[:, :25, :36] = np.nan
    check(tmp_path, before, after, METHODS[method], device=device, tile=24)


@pytest.mark.parametrize("method", ["adaptive", "rerun"])
@pytest.mark.parametrize(
    "layout", [{}, {"tiled": True, "blockxsize": 128, "blockysize": 64, "compress": "deflate"}]
)
def test_a_memory_budget(method, layout, tmp_path):
    check(tmp_path, *scene((700, 900), 1, np.uint8), METHODS[method], layout, memory="1MB")
    with rasterio.open(tmp_path / "m.tif") as mask:
        assert (mask.crs, mask.transform, mask.nodata) == (GRID["crs"], GRID["transform"], 128)
        assert (mask.block_shapes, mask.compression.name) == ([(256, 256)], "deflate")


@pytest.fixture
def pixels_read(monkeypatch):
    from gpuoutlier.io.rasters import Pair

    counts, plain = [], Pair.read

    def counted(pair, top, left, reference, image):
        counts.append(reference[0].size)
        return plain(pair, top, left, reference, image)

    monkeypatch.setattr(Pair, "read", counted)
    return counts


@pytest.mark.parametrize(("valid_columns", "readings"), [(4400, 1.15), (300, 2.15)])
@pytest.mark.slow
def test_a_large_scene_is_sampled_in_patches_and_read_once(
    valid_columns, readings, tmp_path, monkeypatch, pixels_read
):
    monkeypatch.setattr(sampling_region, "LEAST_PATCHED", 1 << 24)
    before, after = (np.tile(one, (1, 10, 1)) for one in scene((440, 4400), 1, np.uint8))
    before[..., valid_columns:] = 0
    profile = {"nodata": 0, "tiled": True}
    check(tmp_path, before, after, METHODS["adaptive"], profile, memory="50MB")
    assert readings - 0.1 < sum(pixels_read) / 4400**2 < readings


def test_memory_follows_the_budget_not_the_scene(tmp_path):
    pair = [np.tile(one, (1, 8, 1)) for one in scene((500, 4000), 1, np.uint8)]
    paths = [save(tmp_path / f"{k}.tif", one, tiled=True) for k, one in enumerate(pair)]
    go.detect_changes_in_files(*paths, memory="8MB", device="cpu")
    tracemalloc.start()
    go.detect_changes_in_files(*paths, mask=tmp_path / "m.tif", memory="8MB", device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6


def test_other_outputs_do_not_depend_on_tiles(tmp_path):
    from PIL import Image

    paths = [
        save(tmp_path / f"{k}.tif", one) for k, one in enumerate(scene((300, 700), 3, np.uint8))
    ]
    made = []
    for tile in (None, 50):
        names = {"mask": "m.png", "overlay": "o.png", "thumbnail": "t.png", "regions": "r.csv"}
        outputs = {kind: tmp_path / f"{tile}{name}" for kind, name in names.items()}
        summary = go.detect_changes_in_files(*paths, **outputs, tile=tile, min_area=500)
        rows = outputs.pop("regions").read_text().splitlines()
        assert len(rows) == 1 + summary["region_count"] > 1
        assert summary["changed_area"] == 100 * summary["changed_pixels"]
        made.append([np.array(Image.open(path)) for path in outputs.values()])
        made[-1].append(sorted(row.partition("POLYGON")[2] for row in rows))
        with rasterio.open(outputs["mask"]) as mask:
            assert (mask.crs, mask.nodata) == (GRID["crs"], 128)
    assert all(map(np.array_equal, *made))
    assert made[0][2].shape == (100, 234, 3)
    assert not list(tmp_path.glob("*.png.tif*"))


def test_a_file_cut_short_leaves_no_output_and_no_thread(tmp_path):
    paths = [
        save(tmp_path / f"{k}.tif", one) for k, one in enumerate(scene((300, 300), 3, np.uint8))
    ]
    paths[1].write_bytes(paths[1].read_bytes()[:200_000])
    with pytest.raises(go.FileError, match=r"1\.tif"):
        go.detect_changes_in_files(*paths, mask=tmp_path / "m.tif", tile=64)
    assert sorted(tmp_path.iterdir()) == paths
    assert not [one for one in threading.enumerate() if one.name.startswith("gpuoutlier-")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "lots"}, "memory must be"),
        ({"memory": 512}, "at least 1MB"),
        ({"tile": 0}, "tile must be"),
        ({"min_area": -1}, "min_area must be"),
        ({"regions": "r.shp"}, "must end in"),
        ({"memory": "1MB"}, "blocks of 512 x 512"),
        ({"nodata": 7, "tile": 300}, "no pixel is valid"),
    ],
)
def test_bad_options(options, message, tmp_path):
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512}
    path = save(tmp_path / "a.tif", np.full((3, 600, 600), 7, np.uint8), **layout)
    with pytest.raises(go.GpuOutlierError, match=message):
        go.detect_changes_in_files(path, path, **options)


def test_align_and_background(tmp_path):
    before, after = scene((200, 260), 3, np.uint8)
    after, rng = np.roll(after, (3, -5), axis=(1, 2)), np.random.default_rng(1)
    frames = [before, *(before + rng.integers(0, 3, before.shape, np.uint8) for _ in range(3))]
    empty = [save(tmp_path / f"empty{k}.tif", frame) for k, frame in enumerate(frames)]
    options = {"align": True, "background": str(tmp_path / "empty*.tif"), "overwrite": True}
    pair = empty[0], save(tmp_path / "b.tif", after)
    summary = go.detect_changes_in_files(*pair, mask=tmp_path / "m.tif", tile=50, **options)
    whole = go.detect_changes(
        go.Reference(frames, channel_axis=0, align=True), after, channel_axis=0
    )
    assert summary["shift"] == pytest.approx((3, -5.2), abs=0.2)
    assert np.array_equal(read(tmp_path / "m.tif"), np.where(whole.valid, 255 * whole.mask, 128))
    with pytest.raises(go.InputError, match="hold whole frames"):
        go.detect_changes_in_files(*pair, memory="1MB", **options)
    with pytest.raises(go.FileError, match="one of the inputs"):
        go.detect_changes_in_files(*pair, mask=empty[2], **options)
