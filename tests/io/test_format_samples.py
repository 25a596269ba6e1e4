"""Each file of the real format samples, against the values that its README states."""

import re

import laspy
import numpy as np
import pytest

from gpuoutlier.io.clouds import CLOUD_SUFFIXES, read_cloud

from ..real_data import REAL_DATA, needs_real_data

rasterio = pytest.importorskip("rasterio")
from gpuoutlier.io.rasters.file import RasterFile  # noqa: E402
from gpuoutlier.windows import Window  # noqa: E402

pytestmark = needs_real_data
FOLDER = REAL_DATA / "formats"


def samples(*suffixes):
    paths = sorted(path for path in FOLDER.glob("*") if path.suffix in suffixes)
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def stated(path, pattern):
    """The numbers or words in the pattern's groups, in the file's row."""
    rows = [line.split(" | ") for line in (FOLDER / "README.md").read_text().splitlines()]
    (text,) = (row[3] for row in rows if row[0] == f"| {path.name}")
    match = re.search(pattern, text)
    words = re.split(r"[,: ]+", " ".join(match.groups())) if match else []
    return [float(word) if re.fullmatch(r"[-+.\de]+", word) else word for word in words]


def pixels_of(path, bands=slice(None), **options):
    file = RasterFile(path, **options)
    chosen, size = file.bands[bands], (file.grid.height, file.grid.width)
    pixels = np.empty((len(chosen), *size), chosen[0].dtype)
    valid = file.read([band.number for band in chosen], Window(0, 0, *size), pixels)
    file.close()
    return file, pixels, np.ones(size, bool) if valid is None else valid


def test_no_sample_is_left_out(real_data):
    assert {path.suffix for path in FOLDER.iterdir()} <= {
        *CLOUD_SUFFIXES, ".tif", ".png", ".jpg", ".md"
    }  # fmt: skip


@samples(*CLOUD_SUFFIXES)
def test_clouds(path):
    cloud = read_cloud(path)
    assert list(cloud.points.shape) == [*stated(path, r"(\d+) points"), 3]
    if len(cloud.points):
        bounds = np.r_[cloud.points.min(axis=0), cloud.points.max(axis=0)]
        expected = stated(path, r"min \((.*?)\), max \((.*?)\)")
        np.testing.assert_allclose(bounds, expected, rtol=0, atol=6e-4)
    if classes := stated(path, r"classes (.*)"):
        found = np.unique(laspy.read(cloud.path).classification, return_counts=True)
        assert np.transpose(found).ravel().tolist() == classes
    assert (cloud.normals is not None) == bool(stated(path, r" (nx|normal_x) "))


@samples(".tif")
def test_tiffs(path):
    file, (band,), valid = pixels_of(path, slice(1), indexes=True)
    bands = len(file.bands) + len(stated(path, r"bands .* (alpha);"))
    size = stated(path, r"(\d+) rows x (\d+) columns x (\d+), (\w+)")
    assert [*band.shape, bands, band.dtype.name] == size
    np.testing.assert_allclose(file.grid.transform[:6], stated(path, r"transform \((.*?)\)"), 1e-9)
    assert bool(file.grid.crs) != bool(stated(path, r"CRS (none)"))
    if code := stated(path, r"EPSG:(\d+)"):
        assert [file.grid.crs.to_epsg()] == code
    assert [valid.sum()] == stated(path, r"(\d+) valid pixels")
    if valid.any():
        found = band[valid].min(), band[valid].max(), band[valid].mean(dtype=float)
        expected = stated(path, r"min (\S+), max (\S+), mean (\S+)")
        np.testing.assert_allclose(found, expected, 1e-3, 1 if stated(path, "(JPEG)") else 1e-4)


@samples(".png")
def test_pngs(path):
    _, pixels, valid = pixels_of(path)
    height, width, *bands, dtype = stated(path, r"shape \((.*?)\), (\w+)")
    total = pixels.sum()
    if bands == [4]:  # Alpha is validity, and no band.
        with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(path) as dataset:
            alpha = dataset.read(4)
        assert np.array_equal(valid, alpha > 0)
        total += alpha.sum()
    assert (pixels.shape[1:], pixels.dtype) == ((height, width), dtype)
    assert [pixels.min(), pixels.max(), total] == stated(path, r"min (\d+), max (\d+), sum (\d+)")
    assert pixels[:, 5, 7].tolist() == stated(path, r"column 7: \[?([\d, ]*\d)")[:3]


@samples(".jpg")
def test_jpegs(path):
    pixels = pixels_of(path)[1]
    *shape, mean = stated(path, r"applied \((.*?)\); mean (\S+)")
    assert list(np.moveaxis(pixels, 0, 2).shape) == shape
    assert pixels.mean() == pytest.approx(mean, abs=0.2)
