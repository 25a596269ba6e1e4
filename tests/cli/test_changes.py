import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..scenes import pair, read_raster

rasterio = pytest.importorskip("rasterio")
from PIL import ExifTags, Image, ImageOps  # noqa: E402
from rasterio.control import GroundControlPoint  # noqa: E402
from rasterio.enums import ColorInterp  # noqa: E402

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_400_000)}


def write(name, pixels, **profile):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(name, "w", dtype=bands.dtype, **size, **profile) as dataset:
        dataset.write(bands)
    return name


def band(name):
    with rasterio.open(name) as dataset:
        return dataset.read(1), dataset.profile


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_two_files_to_a_mask(suffix, run, device):
    reference, image, truth = pair((72, 101, 3))
    for name, pixels in (("a", reference), ("b", image)):
        options = {"quality": 95, "subsampling": 0} if suffix == "jpg" else {}
        Image.fromarray(pixels).save(f"{name}.{suffix}", **options)
    status, output, _ = run(
        "changes", f"a.{suffix}", f"b.{suffix}", "-o", "mask.png", "--overlay", "seen.png",
        "--score", "score.tif", "--json", "--device", device,
    )  # fmt: skip
    summary, mask = json.loads(output), np.array(Image.open("mask.png"))
    assert status == 0
    assert set(np.unique(mask)) == {0, 255}
    assert f1(mask == 255, truth) > 0.95
    assert (summary["changed_pixels"], summary["valid_pixels"]) == ((mask == 255).sum(), mask.size)
    assert summary["device"].startswith(device)
    assert f1(band("score.tif")[0] > summary["threshold"], truth) > 0.85
    tinted = np.any(np.array(Image.open("seen.png")) != read_raster_pixels(f"b.{suffix}"), axis=2)
    assert f1(tinted, truth) > 0.85
    assert len(os.listdir()) == 5


def read_raster_pixels(name):
    return np.moveaxis(read_raster(Path(name)).pixels, 0, 2)


def test_sixteen_bits_are_kept(run):
    reference, image, truth = pair((72, 101, 3), dtype=np.uint16)
    run(
        "changes", write("a.png", reference + 30_720), write("b.png", image + 30_720), "-o", "m.tif"
    )
    assert f1(band("m.tif")[0] == 255, truth) > 0.97


@pytest.mark.parametrize("mask_name", ["m.tif", "m.png"])
@pytest.mark.parametrize("nodata", [np.nan, 0, -9999, -3.4e38])
def test_nodata_and_georeferencing(nodata, mask_name, run):
    reference, image, truth = (x.copy() for x in pair((72, 101, 3), 0.04, dtype=np.float32))
    reference[50:, :, 1], image[:, 70:] = nodata, nodata
    names = [
        write(n, x, nodata=nodata, **PLACE) for n, x in (("a.tif", reference), ("b.tif", image))
    ]
    assert run("changes", *names, "-o", mask_name, "--score", "s.tif")[0] == 0
    (mask, profile), (score, score_profile) = band(mask_name), band("s.tif")
    assert (profile["dtype"], profile["nodata"]) == ("uint8", 128)
    for written in (profile, score_profile):
        assert (written["crs"], written["transform"]) == tuple(PLACE.values())
    assert np.array_equal(mask == 128, np.isnan(score))
    assert np.array_equal(mask != 128, np.pad(np.ones((50, 70)), ((0, 22), (0, 31))))
    assert f1(mask == 255, truth) > 0.97


def test_control_points_are_kept(run):
    points = [GroundControlPoint(r, c, 10 * c, -10 * r) for r, c in ((0, 0), (0, 9), (9, 0))]
    names = [
        write(n, x, gcps=points, crs="EPSG:32633")
        for n, x in zip(("a.tif", "b.tif"), pair(), strict=False)
    ]
    run("changes", *names, "-o", "m.tif")
    with rasterio.open("m.tif") as dataset:
        assert [point.x for point in dataset.gcps[0]] == [0, 90, 0]
        assert dataset.gcps[1] == "EPSG:32633"


def test_alpha_is_validity_and_not_a_band(tmp_path):
    pixels = pair((20, 30, 6))[0].copy()
    pixels[:5, :, 5], pixels[7:, :, 5] = 0, 255
    for bands, name in (
        ([0, 5], "grey.png"),
        ([0, 1, 2, 5], "rgb.png"),
        (list(range(6)), "six.tif"),
    ):
        with rasterio.open(write(tmp_path / name, pixels[..., bands]), "r+") as dataset:
            if name == "six.tif":
                dataset.colorinterp = [*dataset.colorinterp[:5], ColorInterp.alpha]
        raster = read_raster(tmp_path / name)
        assert np.array_equal(np.moveaxis(raster.pixels, 0, 2), pixels[..., bands[:-1]])
        assert np.array_equal(raster.valid, pixels[..., 5] > 0)


def test_palettes_are_compared_by_colour(run):
    first = Image.fromarray(pair((72, 101, 3))[0]).quantize(64)
    first.save("a.png", transparency=3)
    first.remap_palette(np.random.default_rng(0).permutation(64).tolist()).save("b.png")
    summary = json.loads(run("changes", "a.png", "b.png", "--json")[1])
    assert (summary["changed_pixels"], summary["valid_pixels"]) == (0, np.sum(np.array(first) != 3))
    assert np.array_equal(read_raster_pixels("b.png"), first.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(orientation, suffix, tmp_path):
    tags, path = Image.Exif(), tmp_path / f"a.{suffix}"
    tags[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pair((24, 40))[0]).save(path, exif=tags)
    with open(path, "rb") as file:
        expected = np.array(ImageOps.exif_transpose(Image.open(file)))
    np.testing.assert_allclose(read_raster(path).pixels[0].astype(int), expected, atol=2)


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "valid", "probe"),
    [
        ("grey16_interlaced.png", (1, 32, 32), "uint16", 1024, [18688]),
        ("rgb16.png", (3, 32, 32), "uint16", 1024, [50737, 54965, 0]),
        ("palette8.png", (3, 32, 32), "uint8", 1024, [85, 42, 0]),
        ("exif_orientation_6.jpg", (3, 1800, 1200), "uint8", 2_160_000, None),
        ("rgba_uint16.tif", (3, 411, 634), "uint16", 127_316, None),
        ("alpha.tif", (3, 1223, 1223), "uint8", 23_188, None),
        ("goes.tif", (3, 542, 542), "uint8", 230_052, None),
        ("float_nodata.tif", (1, 12, 13), "float32", 98, None),
        ("palette.tif", (3, 706, 1066), "uint8", 216_551, None),  # The black around it is fill.
        ("rotated.tif", (1, 15, 10), "uint8", 150, None),
    ],
)
def test_real_files(name, shape, dtype, valid, probe, real_data, run):
    path = real_data / "formats" / name
    pixels = read_raster(path).pixels
    assert (pixels.shape, pixels.dtype) == (shape, dtype)
    assert probe is None or pixels[:, 5, 7].tolist() == probe
    summary = json.loads(
        run("changes", path, path, "-o", "m.tif", "--overlay", "o.jpg", "--json")[1]
    )
    assert (summary["valid_pixels"], summary["changed_pixels"]) == (valid, 0)


def test_a_photograph_saved_again_on_its_side_differs_only_in_its_digit(real_data, run):
    run(
        "changes",
        *(real_data / "formats" / f"exif_orientation_{k}.jpg" for k in (1, 6)),
        "-o",
        "m.png",
    )
    changed = band("m.png")[0] == 255
    assert changed[800:980, 530:670].mean() > 0.2
    assert changed.mean() < 0.01


def test_method_options_reach_the_method(run):
    reference, image, _ = pair()
    options = "--method rerun --degree 3 --trim 3 --threshold 2 --footprint 1 --monotone".split()  # noqa: SIM905
    run("changes", write("a.png", reference), write("b.png", image), "-o", "m.png", *options)
    expected = go.detect_changes(reference, image, go.Rerun(3, 3, 2, footprint=1, monotone=True))
    assert np.array_equal(band("m.png")[0] == 255, expected.mask)


def test_an_image_with_no_grid_borrows_the_others_and_it_is_said(run):
    reference, image, _ = pair()
    output = run(
        "changes", write("a.png", reference), write("b.tif", image, **PLACE), "-o", "m.tif"
    )[1]
    assert "a.png is not georeferenced" in output
    assert band("m.tif")[1]["transform"] == PLACE["transform"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.tif missing.tif", "missing.tif: no such file"),
        ("a.tif .", "folder"),
        ("a.tif text.png", "text.png as an image"),
        ("a.tif cut.tif", "cut short"),
        ("a.tif cut.png", "cut short"),
        ("a.tif cut.jpg", "cut short"),
        ("a.tif huge.vrt", "limit"),
        ("a.tif small.png", "101 x 72 pixels"),
        ("a.tif moved.tif", "origin (600030, 5400000)"),
        ("a.tif zone.tif", "EPSG:32634"),
        ("a.tif empty.tif", "no pixel is valid"),
        ("a.tif a.tif --threshold -1", "threshold"),
        ("a.tif a.tif --degree 3", "--degree is not an option of --method adaptive"),
        ("a.tif a.tif --method best", "--method"),
        ("a.tif a.tif --device tpu", "device"),
        ("a.tif a.tif --score s.jpg", "must end in .tif"),
        ("a.tif a.tif --score m.tif", "same name"),
        ("a.tif a.tif --score nowhere/s.tif", "no folder nowhere"),
        ("a.tif a.tif --score small.tif", "--overwrite"),
        ("a.tif a.tif --score a.tif --overwrite", "one of the inputs"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message, run, tmp_path):
    image = pair()[1]
    write("a.tif", image, **PLACE)
    write("small.png", image[:9])
    write("small.tif", image[:9], **PLACE)
    write("empty.tif", 0 * image, nodata=0, **PLACE)
    write("zone.tif", image, **PLACE | {"crs": "EPSG:32634"})
    write(
        "moved.tif", image, **PLACE | {"transform": rasterio.Affine(10, 0, 600_030, 0, -10, 5.4e6)}
    )
    for suffix in ("tif", "png", "jpg"):
        os.truncate(name := write(f"cut.{suffix}", image), os.path.getsize(name) * 2 // 3)
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "huge.vrt").write_text(
        '<VRTDataset rasterXSize="2000000000" rasterYSize="2000000000">'
        '<VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    )
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, output, errors = run("changes", *arguments.split(), "-o", "m.tif", "--overlay", "o.png")
    (line,) = [line for line in errors.splitlines() if not line.startswith("Compiling")]
    assert (status, output) == (1, "")
    assert line.startswith("Error: ")
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_overwriting_drops_the_old_files_georeferencing(run):
    image = pair()[1]
    run("changes", write("a.tif", image, **PLACE), "a.tif", "-o", "m.png")
    assert run("changes", write("b.tif", image), "b.tif", "-o", "m.png", "--overwrite")[0] == 0
    assert band("m.png")[1]["crs"] is None


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("output", ["--score s.tif", "--overlay o.png"])
def test_a_full_disk_leaves_nothing(output, run):
    reference, image, _ = pair((72, 101, 3))
    arguments = ["changes", write("a.tif", reference), write("b.tif", image)]
    run(*arguments, "--overlay", "warm.png")  # so that nothing is left to compile
    os.remove("warm.png")
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000));"
        "from gpuoutlier.cli import main; main()"
    )
    command = [sys.executable, "-B", "-c", code, *arguments, "-o", "m.tif", *output.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: cannot write {output.split()[1]}")
    assert sorted(os.listdir()) == ["a.tif", "b.tif"]


def test_info(run, device):
    facts = json.loads(run("info", "--json")[1])
    assert facts["reason"] in run("info")[1]
    assert json.loads(run("info", "--json", "--device", device)[1])["device"].startswith(device)


def test_the_demo_finds_its_changes_and_replaces_nothing(run):
    status, output, _ = run("demo")
    assert status == 0
    assert float(re.search(r"([\d.]+)% of the changed", output)[1]) > 95
    assert run("demo")[0] == 0
    assert sorted(os.listdir()) == ["demo-2.png", "demo.png"]
    assert run("demo", "-o", "demo.png")[0] == 1
