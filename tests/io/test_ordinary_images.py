"""Images as cameras, satellites and other programs really save them."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from gpuoutlier import FileError, GpuOutlierError, InputError

rasterio = pytest.importorskip("rasterio")
from PIL import Image  # noqa: E402
from rasterio.shutil import copy  # noqa: E402

from .rasters import at, noise, read, write  # noqa: E402


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("water", [0, 70])
def test_near_infrared_that_is_tagged_as_alpha(water):
    pixels = noise(4, 90, 120, dtype=np.uint8)
    pixels[3, :water] = 0
    with rasterio.open(write("a.tif", pixels, **at())) as dataset:
        assert dataset.colorinterp[3].name == "alpha"
    found = read("a.tif", "a.tif")
    assert np.array_equal(found.image, pixels)
    assert found.valid.all()
    assert "tagged as alpha" in found.notes[0]


@pytest.mark.parametrize("opaque", [255, 128])
def test_a_feathered_alpha_is_still_alpha(opaque):
    pixels = noise(4, 90, 120, dtype=np.uint8)
    pixels[3] = np.clip(20 * (np.arange(120) - 30), 0, opaque)
    found = read(write("a.tif", pixels, **at()), "a.tif")
    assert (len(found.image), found.notes) == (3, [])
    assert np.array_equal(found.valid, pixels[3] > 0)


@pytest.mark.parametrize("sidecar", ["tile.TFW", "TILE.TFW", "Tile.tfw", "tile.Tfw"])
def test_a_sidecar_in_another_case(sidecar):
    Image.fromarray(noise(20, 30, dtype=np.uint8)).save("tile.tif")
    Path(sidecar).write_text("10\n0\n0\n-10\n505\n995\n")
    assert read("tile.tif", "tile.tif").grid.transform[:6] == (10, 0, 500, 0, -10, 1000)


def quirks(data):
    scan, table = data.index(b"\xff\xda"), data.index(b"\xff\xdb")
    last = scan + int.from_bytes(data[scan + 2 : scan + 4])
    yield data[:last] + b"\0" + data[last + 1 :]
    yield data[:table] + b"\0\7" + data[table:]
    yield data[:11] + b"\2" + data[12:]
    yield data[:-2] + bytes(300) + data[-2:]
    yield data[:scan] + data[scan:].replace(b"\xff\xd1", bytes(9) + b"\xff\xd1")


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_cameras_quirks_are_forgiven_but_hide_no_damage(restarts):
    Image.fromarray(noise(160, 200, 3, dtype=np.uint8)).save("a.jpg", restart_marker_rows=restarts)
    for data in quirks(Path("a.jpg").read_bytes()):
        Path("b.jpg").write_bytes(data)
        found = read("a.jpg", "b.jpg")
        assert np.array_equal(found.reference, found.image)
        third = len(data) // 3
        for damaged in (data[:third], data[:third] + data[2 * third :]):
            Path("b.jpg").write_bytes(damaged)
            with pytest.raises(FileError, match="damaged"):
                read("a.jpg", "b.jpg")


def test_variables_are_named_and_can_be_chosen(run):
    pixels = noise(3, 20, 30, dtype=np.uint8)
    copy(write("a.tif", pixels, **at()), "a.nc", driver="netCDF")
    with pytest.raises(InputError, match=r'Band1, Band2, Band3, as in .NETCDF:"a.nc":Band1'):
        read("a.nc", "a.nc")
    found = read('NETCDF:"a.nc":Band2', ["netcdf:a.nc:Band3", "NETCDF:a.nc:Band1"])
    assert np.array_equal([*found.reference, *found.image], pixels[[1, 2, 0]])
    with pytest.raises(InputError, match="has no Band4; choose among"):
        read("NETCDF:a.nc:Band4", "a.tif")
    with pytest.raises(FileError, match="only local files"):
        read('NETCDF:"https://example.invalid/a.nc":Band1', "a.tif")
    assert run("batch", "changes", "NETCDF:a.nc:Band1", "a.tif", "-o", "out")[0] == 0


def test_the_only_variable_may_be_named_too():
    pixels = noise(1, 20, 30, dtype=np.uint8)
    copy(write("a.tif", pixels, **at()), "a.nc", driver="netCDF")
    assert np.array_equal(read("a.nc", "NETCDF:a.nc:Band1").image, pixels)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_further_frames_are_mentioned(suffix):
    first, second = (Image.fromarray(noise(20, 30, dtype=np.uint8, seed=k)) for k in range(2))
    first.save(name := f"a.{suffix}", save_all=True, append_images=[second])
    assert "the first was compared" in read(name, name).notes[0]
    if suffix == "tif":
        assert np.array_equal(read(name, "GTIFF_DIR:2:a.tif").image[0], second)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.mp4", b"\0\0\0\x18ftypmp42" + bytes(99), "a video"),
        ("a.jpg", b"\0\0\0\x18ftypheic" + bytes(99), "a HEIF picture"),
        ("a.avi", b"RIFF\0\1\0\0AVI LIST" + bytes(99), "a video"),
        ("a.laz", b"LASF" + bytes(400), "a point cloud"),
        ("a.ply", b"ply\nformat ascii 1.0\n", "a point cloud"),
        ("a.tif", b"<!DOCTYPE html><html>", "a web page"),
        ("a.png", b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_called_what_it_is(name, data, cause):
    Path(name).write_bytes(data)
    with pytest.raises(FileError, match=f"{name}: it is {cause}"):
        read(name, name)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere names are always Unicode")
def test_a_name_that_is_not_utf_8():
    Image.fromarray(noise(20, 30, dtype=np.uint8)).save(data := io.BytesIO(), "PNG")
    Path(name := os.fsdecode(b"caf\xe9.png")).write_bytes(data.getvalue())
    with pytest.raises(GpuOutlierError, match="not UTF-8"):
        read(name, name)


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        ("B02 B03 B04", (2, 1, 0)),
        ("B01 B02 B03 B04 B8A", (3, 2, 1)),
        ("red_edge NIR Red Green Blue", (2, 3, 4)),
        ("B03 B04 B08 B11", (2, 1, 0)),
    ],
)
def test_overlays_take_their_colours_from_the_bands_names(names, shown):
    write("a.tif", noise(len(names.split()), 20, 30), names.split(), **at())
    assert read("a.tif", "a.tif").shown_bands[1] == shown
    files = [write(f"T33_{name}_10m.tif", noise(20, 30), **at()) for name in names.split()]
    assert read(files, files).shown_bands[1] == shown
