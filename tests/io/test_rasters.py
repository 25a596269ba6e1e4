import io
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from gpuoutlier import FileError, InputError

rasterio = pytest.importorskip("rasterio")
from PIL import ExifTags, Image, ImageOps  # noqa: E402
from rasterio import Affine  # noqa: E402
from rasterio.control import GroundControlPoint  # noqa: E402
from rasterio.warp import transform as project  # noqa: E402

from gpuoutlier.io.rasters import files_of, open_pair, shortcuts, warp  # noqa: E402
from gpuoutlier.windows import Window  # noqa: E402

from .rasters import EAST, NORTH, UTM, at, buffers, noise, read, write  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Use `@`")
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 16}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def polygons(name, *shapes, crs=None):
    geometry = {"type": "MultiPolygon", "coordinates": shapes}
    features = [{"type": "Feature", "geometry": item} for item in (geometry, None)]
    member = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    Path(name).write_text(json.dumps({"type": "FeatureCollection", "features": features, **member}))
    return name


def vrt(name, source, read=(60, 40), shown=(60, 40), resampling="nearest"):
    rect = 'xOff="0" yOff="0" xSize="{}" ySize="{}"'.format
    Path(name).write_text(
        f'<VRTDataset rasterXSize="{shown[0]}" rasterYSize="{shown[1]}">'
        f'<VRTRasterBand dataType="Float32" band="1"><SimpleSource resampling="{resampling}">'
        f'<SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>1</SourceBand>'
        f"<SrcRect {rect(*read)}/><DstRect {rect(*shown)}/>"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return name


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def on_ground(ring, crs=UTM):
    x, y = zip(*((EAST + 10 * column, NORTH - 10 * row) for column, row in ring), strict=True)
    return np.transpose(project(UTM, crs, x, y)).tolist()


def refusal(reference, image, **options):
    with pytest.raises((FileError, InputError)) as caught:
        read(reference, image, **options)
    return str(caught.value)


def test_every_real_raster_reads_as_gdal_shows_it(real_data):
    paths = [p for p in (real_data / "formats").iterdir() if p.suffix in (".tif", ".png", ".jpg")]
    assert len(paths) >= 19
    for path in paths:
        found = read(path, path)
        if path.suffix == ".jpg":
            expected = np.array(ImageOps.exif_transpose(Image.open(path))).transpose(2, 0, 1)
            assert np.array_equal(found.image, expected), path
            continue
        with rasterio.open(path) as dataset:
            expected, valid = dataset.read()[: found.bands[0]], dataset.read_masks().all(0)
            if "palette" in path.name:
                table = np.array([dataset.colormap(1)[k] for k in range(256)])
                expected = np.moveaxis(table[expected[0], :3], 2, 0)
            elif dataset.colorinterp[-1].name == "alpha":
                valid = dataset.read(dataset.count) != 0
        assert np.array_equal(found.image, expected, equal_nan=True), path
        assert np.array_equal(found.valid, valid), path
        assert found.notes == []


def test_real_rasters_of_other_projections(real_data):
    world, disk, landsat = (
        real_data / "formats" / name for name in ("world_byte.tif", "goes.tif", "rgb_nodata.tif")
    )
    assert read(landsat, world).image.shape == (1, 319, 400)
    assert 0.6 < read(disk, world).valid.mean() < 0.79
    part = read(world, disk)
    assert -165 < part.grid.transform.c < -150
    assert 0.8 < part.valid.mean() < 0.95
    assert read(world, landsat).grid.width < 14
    americas = polygons("a.json", [box(-75, -80, 100, 0)])
    hidden = read(disk, disk).valid & ~read(disk, disk, ignore=[americas]).valid
    assert hidden[275:420, 275:420].all()
    assert not hidden[:268].any()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation, suffix):
    tags, name = Image.Exif(), f"a.{suffix}"
    tags[ExifTags.Base.Orientation] = orientation
    Image.fromarray(noise(24, 40, dtype=np.uint8)).save(name, exif=tags)
    with open(name, "rb") as file:
        expected = np.array(ImageOps.exif_transpose(Image.open(file)))
    found = read(name, name, nodata=expected[0, 0])
    assert np.array_equal(found.image[0], expected)
    assert np.array_equal(found.valid, expected != expected[0, 0])


@pytest.mark.parametrize(
    "layout",
    [{}, {"interleave": "band"}, {"endianness": "big"}, {"nbits": 12}, {"sparse_ok": True}],
)
def test_raw_tiles_are_read_past_the_cache(layout, monkeypatch):
    monkeypatch.setattr(shortcuts, "MOST_PIXELS", 0)
    pixels = noise(3, 70, 90) % 4096
    pixels[:, :32, :32] = 0
    name = write("a.tif", pixels, tiled=True, blockxsize=32, blockysize=32, **layout)
    assert np.array_equal(read(name, name).image, pixels)
    os.truncate(name, os.path.getsize(name) * 2 // 3)
    with pytest.raises(FileError, match="cut short"):
        read(name, name)


def test_a_transparent_colour_hides_only_that_colour():
    pixels = noise(20, 30, 3, dtype=np.uint8) % 2
    Image.fromarray(pixels).save("a.png", transparency=(1, 0, 1))
    assert np.array_equal(read("a.png", "a.png", bands=[2]).valid, (pixels != (1, 0, 1)).any(2))


def test_a_mask_band_and_nodata_both_count():
    pixels, mask = noise(2, 20, 30) % 5, noise(20, 30, seed=1) > 50
    with rasterio.open(write("a.tif", pixels, nodata=0, **at()), "r+") as dataset:
        dataset.write_mask(mask)
    assert np.array_equal(read("a.tif", "a.tif").valid, mask & pixels.all(0))


def test_sidecars_are_found_and_listed():
    for name in ("a.jpg", "b.png"):
        write(name, noise(3, 20, 30, dtype=np.uint8), **(at() if name == "b.png" else {}))
    Path("a.jgw").write_text(f"10\n0\n0\n-10\n{EAST + 5}\n{NORTH - 5}\n")
    found = read("a.jpg", "b.png")
    assert found.grid.transform == at()["transform"]
    assert {path.name for path in found.files} == {"a.jpg", "a.jgw", "b.png", "b.png.aux.xml"}
    assert found.notes == ["a.jpg has no CRS; it was taken to have the other's"]
    assert (found.block, found.shown_bands[1]) == ((1, 30), (0, 1, 2))


def test_notes_on_pages_and_a_missing_grid():
    page = Image.fromarray(noise(20, 30, dtype=np.uint8))
    page.save("a.tif", save_all=True, append_images=[page])
    found = read("a.tif", write("b.tif", noise(20, 30), **at()))
    assert [note.split(";")[0] for note in found.notes] == [
        "a.tif has 2 pages",
        "a.tif is not georeferenced",
    ]
    assert (found.grid.crs, found.dtypes) == (UTM, (np.uint8, np.uint16))


@pytest.mark.parametrize(
    "case", ["cut.png", "hole.png", "zeros.png", "cut.jpg", "hole.jpg", "cut.tif", "cut.jp2"]
)
def test_damage_is_refused_in_any_thread(case):
    damage, suffix = case.split(".")
    data = Path(write(f"a.{suffix}", noise(3, 160, 200, dtype=np.uint8))).read_bytes()
    third = len(data) // 3
    rest = {"cut": b"", "hole": data[2 * third :], "zeros": bytes(third) + data[2 * third :]}
    Path(name := f"b.{suffix}").write_bytes(data[:third] + rest[damage])

    def attempt(height):
        with open_pair(f"a.{suffix}", name) as pair, ThreadPoolExecutor(1) as pool:
            pool.submit(pair.read, 160 - height, 0, *buffers(pair, height, 200)).result()

    for height in (160, 1):
        with pytest.raises(FileError, match=f"{name} as an image; it may be damaged"):
            attempt(height)


@pytest.mark.parametrize("shape", [(40, 60), (33, 47, 3)])
def test_a_sound_jpeg_is_decoded_once(shape):
    Image.fromarray(noise(*shape, dtype=np.uint8)).save("a.jpg")
    assert shortcuts.is_plain_jpeg(Path("a.jpg"))
    quick = shortcuts.QuickJpeg(Path("a.jpg"), lambda: pytest.fail("GDAL was asked to verify it"))
    quick.read([1], Window(0, 0, 5, 5), np.empty((1, 5, 5), np.uint8))


def test_both_dates_go_through_one_jpeg_decoder():
    picture = Image.fromarray(noise(40, 60, 3, dtype=np.uint8))
    picture.save("a.jpg")
    picture.save("b.jpg", progressive=True)
    found = read("a.jpg", "b.jpg")
    assert np.array_equal(found.reference, found.image)


def test_a_jpeg_with_another_picture_after_it_is_read():
    Image.fromarray(noise(40, 60, 3, dtype=np.uint8)).save(data := io.BytesIO(), "JPEG")
    Path("a.jpg").write_bytes(data.getvalue() * 2)
    assert np.array_equal(
        read("a.jpg", "a.jpg").image, np.array(Image.open(data)).transpose(2, 0, 1)
    )


def test_an_overlap_on_one_lattice_is_only_an_offset():
    pixels = noise(2, 90, 120)
    write("a.tif", pixels[:, :70, :100], **at(), **TILED)
    write("b.tif", pixels[:, 21:, 37:], **at(37.001, 21), **TILED)
    found = read("a.tif", "b.tif")
    assert np.array_equal(found.reference, pixels[:, 21:70, 37:100])
    assert np.array_equal(found.image, found.reference)
    assert found.grid.transform == at(37, 21)["transform"]
    assert (found.block, found.block_origin) == ((16, 32), (5, 5))
    (note,) = found.notes
    assert "overlap: 63 x 49 pixels from column 37, row 21 of a.tif" in note
    assert read("b.tif", "a.tif").block_origin == (0, 0)


def test_blocks_suit_both_files():
    write("a.tif", noise(100, 200), **TILED)
    write("b.tif", noise(100, 200), tiled=True, blockxsize=48, blockysize=32)
    write("c.tif", noise(100, 200), blockysize=3)
    assert read("a.tif", "b.tif").block == (32, 96)
    assert read("a.tif", "c.tif").block == (48, 200)


def test_shrinking_averages_and_enlarging_interpolates():
    fine, coarse = noise(60, 90, dtype=np.float32), noise(20, 30, dtype=np.int16) - 125
    write("fine.tif", fine, **at())
    write("coarse.tif", coarse, **at(size=30))
    found = read("coarse.tif", "fine.tif")
    np.testing.assert_allclose(found.image[0], fine.reshape(20, 3, 30, 3).mean((1, 3)), 1e-6)
    assert "fine.tif was resampled (average) from 90 x 60 pixels" in found.notes[0]
    found = read("fine.tif", "coarse.tif")
    expected = ndimage.zoom(coarse.astype(float), 3, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(found.image[0], expected, atol=0.56)
    assert found.valid.all()
    assert "(bilinear)" in found.notes[0]


def test_nodata_is_never_blended_in():
    pixels = np.full((20, 30), 100, np.int16)
    pixels[10, 10] = -9999
    write("b.tif", pixels, nodata=-9999, **at(size=20))
    found = read(write("a.tif", noise(40, 60), **at()), "b.tif")
    assert (found.image[0, found.valid] == 100).all()
    assert np.argwhere(~found.valid)[[0, -1]].tolist() == [[19, 19], [22, 22]]


def test_a_palette_keeps_its_colours_when_resampled():
    entries = noise(20, 30, dtype=np.uint8) % 2
    with rasterio.open(write("b.tif", entries, **at(size=20)), "r+") as dataset:
        dataset.write_colormap(1, {0: (0, 9, 0, 255), 1: (200, 0, 0, 255)})
    found = read(write("a.tif", noise(40, 60), **at()), "b.tif")
    assert np.array_equal(found.image[0], 200 * entries.repeat(2, 0).repeat(2, 1))
    assert "(nearest)" in found.notes[0]


@pytest.mark.parametrize("crs", [UTM, "EPSG:32634", "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize(("scale", "angle"), [(1, 0), (0.37, 20), (2.6, -130)])
def test_another_grid_lands_on_the_same_ground(crs, scale, angle, monkeypatch):
    monkeypatch.setattr(warp, "_MOST_BYTES", 200_000)
    (x, _), (y, y1) = project(UTM, crs, [EAST + 1203] * 2, [NORTH - 407, NORTH - 397])
    side, size = round(130 / scale), (y1 - y) * scale
    grid = Affine.translation(x, y) * Affine.rotation(angle) * Affine.scale(size, -size)
    grid *= Affine.translation(-side / 2, -side / 2)
    # Each pixel holds its own place, and noise that shows any difference in the weights.
    pixels = np.array([*(np.mgrid[:side, :side][::-1] + 0.5), noise(side, side, dtype=float)])
    write("b.tif", pixels, crs=crs, transform=grid, nodata=pixels[2, side // 2, 0], **TILED)
    found = read(write("a.tif", noise(150, 170), **at()), "b.tif")

    rows, columns = np.mgrid[:150, :170] + 0.5
    ground = project(UTM, crs, EAST + 10 * columns.ravel(), NORTH - 10 * rows.ravel())
    places = np.reshape(~grid * tuple(np.array(ground)), (2, 150, 170))
    covered = ((places >= 0) & (places < side)).all(0)
    left, top = (round(v) for v in ~at()["transform"] * (found.grid.transform * (0, 0)))
    crop = np.s_[top : top + found.grid.height, left : left + found.grid.width]
    assert covered[crop].sum() == covered.sum()
    assert np.less_equal(found.valid.shape, np.ptp(np.argwhere(covered), 0) + 3).all()
    assert np.sum(found.valid != covered[crop]) < 40
    inner = found.valid & ((places > 4) & (places < side - 4)).all(0)[crop]
    np.testing.assert_allclose(found.image[:2, inner], places[:, *crop][:, inner], atol=0.1)


def test_a_scene_across_the_date_line():
    (x,), (y,) = project("EPSG:4326", "EPSG:32660", [180], [10])
    write("a.tif", noise(40, 60), crs="EPSG:32660", transform=Affine(99, 0, x - 2970, 0, -99, y))
    write("b.tif", noise(99, 99), crs="EPSG:4326", transform=Affine(0.01, 0, 179.5, 0, -0.01, 10.5))
    assert read("a.tif", "b.tif").valid.sum() == 2400
    sides = polygons("p.json", [box(179, 9, 180, 11)], [box(-180, 9, -179, 11)])
    assert not read("a.tif", "a.tif", ignore=[sides]).valid.any()


def test_thin_windows_warp_each_cell_once(monkeypatch):
    calls, reproject = [], warp.reproject
    monkeypatch.setattr(warp, "reproject", lambda *a, **k: calls.append(reproject(*a, **k)))
    write("a.tif", noise(600, 1100), **at())
    write("b.tif", noise(300, 550), nodata=7, **at(size=20))
    with open_pair("a.tif", "b.tif") as pair:
        for top in range(0, 595, 5):
            pair.read(top, 0, *buffers(pair, 10, 1100))
    assert len(calls) == 5 * 3
    monkeypatch.setattr(warp, "_MOST_KEPT", 0)
    assert 0.9 < read("a.tif", "b.tif").valid.mean() < 1


@pytest.mark.parametrize("angle", [0, 3, 45, 90])
def test_a_finer_mask_loses_no_mark(angle):
    marks = noise(700, 700) > 248
    marks &= noise(700, 700, seed=1) > 240
    grid = at(30, 20, 1.3)["transform"] * Affine.rotation(angle) * Affine.translation(-350, -350)
    write("m.tif", marks.astype(np.uint8), crs=UTM, transform=grid)
    found = read(write("a.tif", noise(40, 60), **at()), "a.tif", ignore=["m.tif"])
    x, y = ~at()["transform"] * (grid * tuple(np.argwhere(marks).T[::-1] + 0.5))
    under = np.histogram2d(y, x, (np.arange(41), np.arange(61)))[0] > 0
    assert under.sum() > 10
    assert not found.valid[under].any()
    assert found.valid[~ndimage.binary_dilation(under, np.ones((3, 3)))].mean() > 0.99


@pytest.mark.parametrize("west", [-180, 0, -0.5])
@pytest.mark.parametrize(("crs", "size"), [("EPSG:3413", 9e3), ("EPSG:3832", 3e4), (UTM, 4e3)])
def test_a_world_covers_a_pole_and_its_own_seam(west, crs, size):
    east, north = np.radians(np.meshgrid(np.arange(0.5, 361 if west % 1 else 360) + west,
                                         np.arange(89.5, -90, -1)))  # fmt: skip
    write("b.tif", np.sin(east) * np.cos(north), **degrees(west, size=1))
    grid = Affine(size, 0, -300 * size, 0, -size, 100 * size)
    found = read(write("a.tif", noise(200, 600), crs=crs, transform=grid), "b.tif")
    assert found.valid.sum() == 200 * 600
    x, y = grid * tuple(np.mgrid[:200, :600][::-1].reshape(2, -1) + 0.5)
    east, north = np.radians(project(crs, "EPSG:4326", x, y))
    np.testing.assert_allclose(found.image.ravel(), np.sin(east) * np.cos(north), atol=0.012)


def degrees(west, north=90, size=2.0):
    return {"crs": "EPSG:4326", "transform": Affine(size, 0, west, 0, -size, north)}


@pytest.mark.parametrize(("first", "second"), [(-180, 0), (0, -180), (20, -180), (-181, -1)])
def test_all_of_a_world_pair_is_compared_whatever_its_longitudes(first, second):
    pixels = noise(2, 90, 180) % 50
    write("a.tif", pixels, **degrees(first))
    write("b.tif", np.roll(pixels, (first - second) // 2, 2), nodata=7, **degrees(second))
    found = read("a.tif", "b.tif")
    assert np.array_equal(found.valid, (pixels != 7).all(0))
    assert np.array_equal(found.image[:, found.valid], pixels[:, found.valid])
    assert found.notes == []


@pytest.mark.parametrize("west", [-100, -10, 170, 260, 350])
@pytest.mark.parametrize("other", [-180, 0, "regional"])
def test_a_region_is_found_in_other_longitudes(west, other):
    world = noise(90, 180)
    region = np.roll(world, -west // 2, 1)[20:30, :12]
    write("a.tif", region, **degrees(west, 50))
    if other == "regional":
        write("b.tif", region, **degrees(west + (360 if west < 0 else -360), 50))
    else:
        write("b.tif", np.roll(world, -other // 2, 1), **degrees(other))
    for found in (read("a.tif", "b.tif"), read("b.tif", "a.tif")):
        assert found.valid.sum() == region.size
        assert np.array_equal(found.image[:, found.valid], found.reference[:, found.valid])


@pytest.mark.parametrize("size", [0.5, 2, 3])
@pytest.mark.parametrize(("first", "second"), [(-180, -0.25), (0, -180.25)])
def test_a_world_in_other_longitudes_is_resampled(first, second, size):
    def wave(west, size):
        longitudes = west + size * (np.arange(360 / size) + 0.5)
        return np.tile(np.sin(np.radians(longitudes)), (round(180 / size), 1))

    write("a.tif", wave(first, 2), **degrees(first))
    found = read("a.tif", write("b.tif", wave(second, size), **degrees(second, size=size)))
    assert found.valid.sum() == 90 * 180
    np.testing.assert_allclose(found.image, found.reference, atol=0.03)


@pytest.mark.parametrize(("scene", "other"), [(-180, 0), (0, -180)])
@pytest.mark.parametrize("size", [1, 2, 10, None])
def test_what_is_ignored_may_be_in_other_longitudes(scene, other, size):
    def marks(west, size):
        east = (west + size * (np.arange(360 // size) + 0.5)) % 360
        return np.tile((east < 20) | (east > 250), (180 // size, 1))

    if size:
        name = write("m.tif", marks(other, size).astype(np.uint8), **degrees(other, size=size))
    else:
        spans = [(-110, 20)] if other else [(0, 20), (250, 360)]
        name = polygons("p.json", *([box(west, -90, east, 90)] for west, east in spans))
    found = read(write("a.tif", noise(90, 180), **degrees(scene)), "a.tif", ignore=[name])
    assert np.array_equal(found.valid, ~marks(scene, 2))


def product(date):
    bands = {"B10": (20, np.int16), "B02": (10, np.uint16), "B8A": (20, np.uint16)}
    for seed, (band, (size, dtype)) in enumerate({**bands, "B08": (10, np.uint16)}.items()):
        pixels = noise(400 // size, 600 // size, dtype=dtype, seed=seed)
        write(f"T33_{date}_{band}_{size}m.jp2", pixels, **at(size=size))
    return f"T33_{date}_B*"


def test_a_file_a_band():
    dates = product(2023), product(2024)
    found = read(*dates)
    assert found.band_names == ["B02", "B08", "B8A", "B10"]
    assert (found.image.shape, found.dtypes) == ((4, 40, 60), (np.int32, np.int32))
    assert np.array_equal(found.image[0], noise(40, 60, seed=1))
    assert len(found.notes) == 1
    chosen = read(*dates, bands=["b8a", "1", "B8"])
    assert np.array_equal(chosen.image, found.image[[2, 0, 1]])
    assert chosen.dtypes == (np.uint16, np.uint16)
    coarse = read(*dates, bands=[4, "B8A"])
    assert (coarse.image.shape, coarse.notes) == ((2, 20, 30), [])
    assert "3 (B8A in T33_2023_B8A_20m.jp2)" in refusal(*dates, bands=["B12"])
    assert "several bands called 20m" in refusal(*dates, bands=["20m"])
    assert "no band 0" in refusal(*dates, bands=[0])
    assert "chosen twice" in refusal(*dates, bands=[1, "B02"])


def test_bands_by_description_across_files():
    pixels = noise(4, 20, 30)
    write("a.tif", pixels, ["blue", "green", "red", "nir"])
    write("b1.tif", pixels[3:], ["NIR"])
    write("b2.tif", pixels[:3], ["blue", "green", "red"])
    found = read("a.tif", ["b1.tif", Path("b2.tif")], bands=["red", "nir", "blue"])
    assert np.array_equal(found.reference, pixels[[2, 3, 0]])
    assert np.array_equal(found.image, found.reference)


def test_files_of():
    for name in ("B10.tif", "B2.tif", "B2.tif.aux.xml", "B[2].tif"):
        Path(name).touch()
    assert files_of("B[0-9]*") == [Path("B2.tif"), Path("B10.tif")]
    assert files_of(["B[2].tif", "B10.tif:bits=1,3"]) == [Path("B[2].tif"), Path("B10.tif")]
    with pytest.raises(FileError, match=r"C:\\masks\\a.tif: no such file"):
        files_of(r"C:\masks\a.tif:classes=3")
    with pytest.raises(FileError, match="none matches"):
        files_of("C*.tif")


@pytest.mark.parametrize("resampling", ["nearest", "bilinear", "average"])
def test_a_vrt_that_resamples(resampling):
    write("a.tif", noise(230, 310, dtype=np.float32))
    vrt("a.vrt", "a.tif", (310, 230), (703, 541), resampling)
    found = read("a.vrt", vrt("b.vrt", "a.vrt", (703, 541), (703, 541)))
    assert {path.name for path in found.files} == {"a.tif", "a.vrt", "b.vrt"}


def test_only_local_files_are_read():
    with rasterio.MemoryFile(Path(write("a.tif", noise(40, 60))).read_bytes()) as memory:
        assert "only local files" in refusal("a.tif", memory.name)
        assert "not a local file" in refusal("a.tif", vrt("a.vrt", memory.name))
        assert "not a local file" in refusal("a.tif", vrt("b.vrt", "a.vrt"))
    assert "only local files" in refusal("a.tif", Path("a.tif").absolute().as_uri())
    assert "among its own sources" in refusal("a.tif", vrt("c.vrt", "c.vrt"))
    if os.name == "posix":
        Path("zip:").mkdir()
        Path("a.tif").rename("zip:/a.tif")
        assert read("zip://a.tif", "zip://a.tif").valid.all()


@pytest.mark.parametrize(
    ("dtype", "stored", "given"),
    [("uint8", 0, 0.0), ("int16", -9999, -9999), ("float32", np.nan, np.nan),
     ("float32", 0.1, 0.1), ("float32", np.finfo("f").min, -3.402823e38)],
)  # fmt: skip
def test_nodata_is_supplied_only_where_there_is_no_tag(dtype, stored, given):
    first, second = noise(2, 2, 20, 30, dtype=dtype)
    first[1, :5], second[0, :, :5], second[1, -1] = stored, stored, 255
    found = read(write("a.tif", first), write("b.tif", second, nodata=255), nodata=given)
    assert np.array_equal(found.valid, np.pad(np.ones((14, 30)), ((5, 1), (0, 0))))


@pytest.mark.parametrize("crs", [None, UTM, "urn:ogc:def:crs:EPSG::3857", "pixels"])
@pytest.mark.parametrize("buffer", [0, 3.5])
def test_polygons(crs, buffer):
    shapes = [
        [box(5, 5, 35, 30), box(10, 10, 28, 25)],
        [box(20, 20, 30, 35)[::-1]],
        [[[40.2, 0], [60.2, 0], [60.2, 20]]],
        [box(-9, 33, -1, 37)],
    ]
    rows, columns = np.mgrid[-10:50, -10:70] + 0.5

    def within(left, top, right, bottom):
        return (left < columns) & (columns < right) & (top < rows) & (rows < bottom)

    marked = within(5, 5, 35, 30) & ~within(10, 10, 28, 25) | within(20, 20, 30, 35)
    marked |= within(40, 0, 60.2, 20) & (rows < columns - 40.2) | within(-9, 33, -1, 37)
    if crs != "pixels":
        shapes = [[on_ground(ring, crs or "EPSG:4326") for ring in shape] for shape in shapes]
    write("a.tif", noise(40, 60), **({} if crs == "pixels" else at()))
    polygons("p.geojson", *shapes, crs=None if crs == "pixels" else crs)
    found = read("a.tif", "a.tif", ignore=[Path("p.geojson")], buffer=buffer)
    assert np.array_equal(
        found.valid, ndimage.distance_transform_edt(~marked)[10:50, 10:70] > buffer
    )
    assert (found.notes, found.files[-1]) == ([], Path("p.geojson"))


def test_polygons_through_pixel_centres_do_not_depend_on_the_window():
    rings = np.random.default_rng(0).integers(-20, 140, (6, 1, 5, 2)) + 0.5
    polygons("p.json", *rings.tolist())
    assert read(write("a.tif", noise(100, 120)), "a.tif", ignore=["p.json"], buffer=1).valid.any()


@pytest.mark.parametrize("west", [-180, 0])
def test_a_projected_polygon_across_the_date_line_of_a_world(west):
    rings = [box(-k, -k, k, k) for k in (6, 2)]
    rings = [project("EPSG:4326", "EPSG:3832", *np.add(r, [180, 0]).T) for r in rings]
    polygons("p.json", [np.transpose(ring).tolist() for ring in rings], crs="EPSG:3832")
    found = read(write("a.tif", noise(90, 180), **degrees(west)), "a.tif", ignore=["p.json"])
    assert np.sum(~found.valid) == np.sum(~np.roll(found.valid, west // 2, 1)[42:48, 87:93]) == 32


def test_a_polygon_of_half_the_world():
    write("a.tif", noise(40, 60), **at())
    latitude = on_ground([(30, 20)], "EPSG:4326")[0][1]
    found = read("a.tif", "a.tif", ignore=[polygons("p.json", [box(-180, latitude, 180, 90)])])
    assert not found.valid[:18].any()
    assert found.valid[22:].all()


@pytest.mark.parametrize(
    ("selector", "rule"),
    [
        ("", lambda values: (values != 0) & (values != 9)),
        (":classes=3,9", lambda values: (values == 3) | (values == 9)),
        (":bits=0,2", lambda values: (values & 5 != 0) & (values != 9)),
    ],
)
@pytest.mark.parametrize("size", [5, 10, 20])
@pytest.mark.parametrize("buffer", [0, 2])
def test_a_raster_of_what_to_ignore(selector, rule, size, buffer):
    values = noise(300 // size, 400 // size, dtype=np.uint8)
    values[values > 12] = 0
    write("m.tif", values, nodata=9, **at(-4, 14, size))
    write("a.tif", noise(40, 60), **at())
    write("b.tif", noise(40, 60), **at(3, 0))
    found = read("a.tif", "b.tif", ignore=[f"m.tif{selector}"], buffer=buffer)
    marked = np.zeros((44, 64), bool)
    halves = rule(values).repeat(size // 5, 0).repeat(size // 5, 1)
    marked[14:, :40] = halves.reshape(30, 2, 40, 2).any((1, 3))
    assert np.array_equal(found.valid, ndimage.distance_transform_edt(~marked)[:40, 7:] > buffer)


def test_a_buffered_mask_in_another_crs():
    (x,), (y,) = project(UTM, "EPSG:4326", [EAST], [NORTH])
    marks = (noise(50, 50) > 245).astype(np.uint8)
    write("m.tif", marks, crs="EPSG:4326", transform=Affine(3e-4, 0, x - 1e-3, 0, -2e-4, y))
    write("a.tif", noise(150, 170), **at())
    plain, grown = (read("a.tif", "a.tif", ignore=["m.tif"], buffer=b).valid for b in (0, 5))
    assert np.array_equal(grown[5:, 5:], ndimage.distance_transform_edt(plain)[5:, 5:] > 5)


def test_what_misses_the_scene_gets_a_note():
    write("a.tif", noise(40, 60), **at())
    write("far.tif", noise(40, 60), **at(70, 0, 20))
    polygons("far.json", [box(-100, 10, -90, 20)])
    polygons("around.json", [on_ground(box(-k, -k, 70 + k, 70 + k)) for k in (9, 5)], crs=UTM)
    found = read("a.tif", "a.tif", ignore=["far.*", "around.json"])
    assert found.valid.all()
    assert ["outside the scene" in note for note in found.notes] == [True] * 3


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("far.tif", {}, "do not overlap. a.tif: 60 x 40 pixels, origin (700000, 5400000)"),
        ("zone.tif", {}, "EPSG:32634"),
        ("small.png", {}, "small.png: 9 x 8 pixels"),
        ("points.tif", {}, "orthorectify"),
        ("local.tif", {}, "cannot bring local.tif onto the grid of a.tif"),
        ("huge.vrt", {}, "limit"),
        ("deep.tif", {}, "513 bands"),
        (".", {}, "folder"),
        ([], {}, "the image has no files"),
        ("a.tif", {"bands": []}, "bands is empty"),
        ("a.tif", {"bands": [1.5]}, "not 1.5"),
        ("a.tif", {"nodata": -1}, "nodata cannot be -1: a.tif holds uint16"),
        ("a.tif", {"nodata": 0.5}, "uint16"),
        ("a.tif", {"nodata": math.nan}, "uint16"),
        ("a.tif", {"buffer": -1}, "buffer must be"),
        ("a.tif", {"buffer": math.nan}, "buffer must be"),
        ("a.tif", {"ignore": ["a.tif:bits=16"]}, "no bit 16"),
        ("a.tif", {"ignore": ["a.tif:classes=-1"]}, "no class -1"),
        ("a.tif", {"ignore": ["a.tif:class=cloud"]}, "classes=3,8,9"),
        ("a.tif", {"ignore": ["small.png"]}, "of one size"),
        ("a.tif", {"ignore": ["metres.json"]}, "not a longitude"),
        ("a.tif", {"ignore": ["metres.json:bits=1"]}, "only a raster"),
        ("a.tif", {"ignore": ["linked.json"]}, "must name an EPSG code"),
        ("a.tif", {"ignore": ["point.json"]}, "holds a Point"),
        ("a.tif", {"ignore": ["cut.json"]}, "cut.json as GeoJSON"),
        ("a.tif", {"ignore": ["flat.json"]}, "flat.json as GeoJSON"),
    ],
)
def test_bad_input(image, options, message):
    pixels = noise(40, 60)
    write("a.tif", pixels, **at())
    write("far.tif", pixels, **at(60, 0))
    write("zone.tif", pixels, **at() | {"crs": "EPSG:32634"})
    write("local.tif", pixels, **at() | {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'})
    write("small.png", pixels[:8, :9])
    write("points.tif", pixels, gcps=[GroundControlPoint(0, k, k, 0) for k in range(3)], crs=UTM)
    if image == "deep.tif":
        write(image, noise(513, 1, 1))
    vrt("huge.vrt", "a.tif", shown=(2_000_000_000, 2_000_000_000))
    polygons("metres.json", [on_ground(box(0, 0, 9, 9))])
    polygons("linked.json", [box(0, 0, 9, 9)], crs="site.prj")
    polygons("flat.json", box(0, 0, 9, 9))
    Path("point.json").write_text('{"type": "Point", "coordinates": [1, 2]}')
    Path("cut.json").write_text('{"type": "Pol')
    assert message in refusal("a.tif", image, **options)


def test_a_wrong_window_is_refused():
    with open_pair(write("a.tif", noise(20, 30)), "a.tif") as pair:
        with pytest.raises(InputError, match="not within 30 x 20"):
            pair.read(11, 0, *buffers(pair, 10, 10))
        with pytest.raises(InputError, match="must be uint16"):
            pair.read(0, 0, *np.empty((2, 1, 5, 5)))
