"""What the commands decide: verdicts, alignment, differences and series."""

import json
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go

from ..batch.folders import save
from ..cameras import motion, seen_after, shot, view
from ..scenes import read_raster
from ..series import seasons

rasterio = pytest.importorskip("rasterio")
DAYS = ["20240105", "20240215", "20240301", "20240420", "20240511"]


def geotiff(name, pixels, left=0):
    bands, transform = np.atleast_3d(pixels), rasterio.Affine(10, 0, 4e5 + 10 * left, 0, -10, 5e6)
    Path(name).parent.mkdir(exist_ok=True)
    height, width, count = bands.shape
    with rasterio.open(
        name, "w", "GTiff", width, height, count, "EPSG:32633", transform, bands.dtype
    ) as file:
        file.write(bands.transpose(2, 0, 1))


@pytest.mark.parametrize("streamed", [(), ("--tile", 40)], ids=str)
def test_each_verdict_has_its_exit_status(run, streamed):
    scene = view()
    save("template.png", shot(scene))
    save("unchanged.png", shot(scene, 0.8, 1))
    save("incomparable.png", shot(scene, 0.0, 1) + 10)
    scene[40:50, 60:70] = 250
    save("changed.png", shot(scene, seed=1))
    for verdict, status in ("unchanged", 0), ("changed", 5), ("incomparable", 6):
        words = "changes", "template.png", f"{verdict}.png", *streamed
        code, output, _ = run(*words, "--check", "-o", f"mask{status}.png")
        assert (code, output.split()[1].rstrip(":")) == (status, verdict)
        code, output, _ = run(*words, "--json")
        summary = json.loads(output)
        assert (code, summary["verdict"], bool(summary["reason"])) == (0, verdict, status == 6)
    assert (read_raster("mask6.png").pixels == 255).all()


def test_a_turn_is_reported(run):
    truth = motion((200, 260), 8, 1.1)
    save("a.png", shot(view((200, 260))))
    save("b.png", shot(seen_after(view((200, 260)), truth), seed=1))
    status, output, _ = run("changes", "a.png", "b.png", "--align", "--check")
    assert (status, "8.00° clockwise, scale 1.100\n" in output) == (0, True)
    summary = json.loads(run("changes", "a.png", "b.png", "--align", "--json")[1])
    assert summary["transform"] == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("shape", [(300, 280), (96, 128, 3)], ids=str)
def test_the_difference_is_written_whole_or_by_tiles(run, shape):
    before = np.float32(view(shape))
    after = 2 * before + np.float32(np.random.default_rng(0).normal(0, 1, shape))
    after[40:60, 50:80] -= 30
    after[:5] = np.nan
    geotiff("a.tif", before)
    geotiff("b.tif", after)
    wanted = np.atleast_3d(go.detect_changes(before, after).difference).transpose(2, 0, 1)
    assert wanted[:, 40:60, 50:80].mean() == pytest.approx(-15, abs=0.3)
    for more in (), ("--tile", 50):
        assert (
            run("changes", "a.tif", "b.tif", "--difference", "d.tif", "--overwrite", *more)[0] == 0
        )
        with rasterio.open("d.tif") as file:
            assert (file.crs.to_epsg(), np.isnan(file.nodata)) == (32633, True)
            assert np.array_equal(file.read(), wanted, equal_nan=True)


@pytest.fixture
def scenes(run):
    """From two satellites, with a class for clouds in the same folder. One date has no data."""
    dates, clear, _ = seasons(view((160, 200, 3)), 5)
    clear[2] = False
    for k, day in enumerate(DAYS):
        geotiff(f"s/S2{'BA'[k % 2]}_{day}.tif", dates[k])
        if k:
            geotiff(f"s/{day}_SCL.tif", np.where(clear[k], 4, 9).astype(np.uint8))
    return go.detect_series(dates, valid=clear)


@pytest.mark.parametrize("more", [(), ("--memory", "1MB")], ids=str)
def test_a_series_of_files_equals_that_of_arrays(run, scenes, more):
    outputs = "-o", "first.tif", "--dates", "dates.tif", "--confirmed", "sure.png"
    status, output, errors = run(
        "series", "s", "--clouds", "s/*_SCL.tif:classes=9", *outputs, "--json", *more
    )
    assert status == 0, errors
    summary, first = json.loads(output), read_raster("first.tif").pixels[0]
    assert np.array_equal(first, scenes.first)
    assert np.array_equal(
        read_raster("dates.tif").pixels[0], np.array([*map(int, DAYS), -1])[first]
    )
    assert np.array_equal(read_raster("sure.png").pixels[0] == 255, scenes.confirmed)
    assert [date["changed_pixels"] for date in summary["dates"]] == [
        (first == k).sum() for k in range(5)
    ]
    assert [bool(date["skipped"]) for date in summary["dates"]] == [k == 2 for k in range(5)]
    assert summary["confirmed_pixels"] == scenes.confirmed.sum() > 0
    assert not list(Path().glob(".*"))


def test_a_shells_order_is_mended_and_a_typed_one_kept(run):
    for k in (1, 2, 10):
        save(f"frame{k}.png", shot(view(), seed=k))
    for typed, order in ((1, 10, 2), (1, 2, 10)), ((10, 2, 1), (10, 2, 1)):
        output = run("series", *(f"frame{k}.png" for k in typed))[1]
        assert output.split()[-11::4] == [f"frame{k}.png:" for k in order]


def test_dates_that_cover_only_part_of_the_first_keep_its_grid(run):
    dates = [shot(view(), seed=k) for k in range(3)]
    dates[2][30:60, 70:100] += 60
    for k, left in enumerate((0, 50, 20)):
        geotiff(f"{k}.tif", dates[k][:, left:], left)
    assert run("series", "?.tif", "-o", "first.tif")[0] == 0
    first = read_raster("first.tif").pixels[0]
    assert [first[45, column] for column in (19, 20, 60, 85)] == [-2, -1, -1, 2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("s/S2A_20240215.tif",), "at least two dates"),
        (("s/S2B*", "--clouds", "s/*SCL.tif"), "a date that has no image"),
        (("a.png", "b.png", "--clouds", "s/*SCL.tif"), "4 cloud masks for 2"),
        (("a.png", "b.png", "--dates", "d.tif"), "--dates needs a date"),
        (("a.png", "b.png", "missing.png"), "missing.png"),
        (("s/S2*", "-o", "first.png"), "must end in .tif"),
        (("s/S2*", "-o", "s/S2B_20240105.tif", "--overwrite"), "one of the inputs"),
    ],
)
def test_a_bad_series_is_explained(run, scenes, words, message):
    save("a.png", shot(view()))
    save("b.png", shot(view(), seed=1))
    status, _, errors = run("series", *words)
    assert (status, message in errors) == (1, True), errors
