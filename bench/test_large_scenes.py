"""File to file, each contender in a process of its own. The largest pair takes 13 GB of disk."""

import os
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from . import scenes

SIDE = int(os.environ.get("BENCH_SIDE", 32768))
TENTH = round(SIDE / 10**0.5)
LAYOUTS = {
    "tiled": {"tiled": True, "blockxsize": 512, "blockysize": 512},
    "deflate": {"tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2},
    "striped": {},
}
ROUNDS = {"rounds": 3, "warmup_rounds": 1}  # The first brings the files into the page cache.
PEAK = """
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
OURS = """
import sys, gpuoutlier as go
go.detect_changes_in_files(*sys.argv[1:3], mask=sys.argv[3], overwrite=True)
"""
# Both go by rows of blocks, with a small cache, which is their quickest way.
LOOP = """
import sys, numpy as np, rasterio
{imports}
with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(sys.argv[1]) as first, rasterio.open(sys.argv[2]) as second:
    side, step = first.width, 2048 if first.profile["tiled"] else first.width
    with rasterio.open(
        sys.argv[3], "w", count=1, dtype="uint8", width=side, height=side, crs=first.crs,
        transform=first.transform, tiled=True, compress="deflate", zlevel=1,
    ) as out:
        for top in range(0, side, 512):
            for left in range(0, side, step):
                window = (top, min(top + 512, side)), (left, min(left + step, side))
                a, b = first.read(window=window), second.read(window=window)
                out.write(({mask})[None], window=window)
"""  # noqa: E501
SCRIPTS = {
    "ours": OURS,
    "reading": LOOP.format(imports="", mask="np.zeros(a.shape[1:], np.uint8)"),
    "OpenCV": LOOP.format(
        imports="import cv2, functools",
        mask="cv2.compare(functools.reduce(cv2.max, map(cv2.absdiff, a, b)), 500, cv2.CMP_GT)",
    ),
}


@pytest.fixture(
    scope="module",
    params=[(SIDE, "tiled"), *((TENTH, layout) for layout in LAYOUTS)],
    ids=lambda case: f"{case[0]}-{case[1]}",
)
def pair(request, tmp_path_factory):
    (side, layout), folder = request.param, tmp_path_factory.mktemp("large")
    paths = [folder / "before.tif", folder / "after.tif"]
    profile = {"count": 3, "dtype": "uint16", "width": side, "height": side, "bigtiff": "if_safer"}
    profile |= {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5.4e6)}
    for path, pixels in zip(paths, scenes.pair((1500, 1300, 3), "uint16"), strict=False):
        across = np.moveaxis(pixels, 2, 0)[:, :, np.arange(side) % 1300]
        with rasterio.open(path, "w", **profile, **LAYOUTS[layout]) as dataset:
            for top in range(0, side, 512):
                rows = np.arange(top, min(top + 512, side)) % 1500
                dataset.write(across[:, rows], window=Window(0, top, side, len(rows)))
    yield f"{side} x {side}, {layout}", paths
    for path in paths:
        path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("who", SCRIPTS)
def test_file_to_file(pair, who, tmp_path, benchmark):
    benchmark.group, paths = pair
    command = [sys.executable, "-c", SCRIPTS[who] + PEAK, *paths, tmp_path / "mask.tif"]
    peak = int(benchmark.pedantic(subprocess.check_output, (command,), **ROUNDS)) * 1024
    print(f"\n{benchmark.group}, {who}: peak {peak / 1e6:.0f} MB")
    if who == "ours":
        with rasterio.open(tmp_path / "mask.tif") as mask:
            share = np.mean(mask.read(1, window=Window(0, 0, 2600, 3000)) == 255)
        assert share == pytest.approx(0.05, rel=0.05)
        assert peak < 1e9
