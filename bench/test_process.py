"""Memory and start-up, each in a process of its own."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.planted import planted

from . import scenes

PEAK = """
import re, sys, numpy as np, gpuoutlier as go
from bench import scenes

method, bands, masked = getattr(go, sys.argv[1])(), (3,) * int(sys.argv[2]), int(sys.argv[3])
tiles = scenes.pair((512, 512, *bands))[:2]

def resident(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

def inputs(repeats):
    images = [np.empty((repeats, 512, repeats, 512, *bands), np.uint8) for _ in tiles]
    for image, tile in zip(images, tiles):
        image[:] = tile[:, None]
    images = [image.reshape(512 * repeats, 512 * repeats, *bands) for image in images]
    return [np.ma.MaskedArray(image, image < 30) for image in images] if masked else images

go.detect_changes(*inputs(1), method)
images = inputs(32)
before = resident("VmRSS")
share = np.count_nonzero(go.detect_changes(*images, method).mask) / 16384**2
print(share, resident("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "case", ["Adaptive 0 0", "Adaptive 1 0", "Adaptive 0 1", "Rerun 0 0", "Rerun 1 0", "Rerun 0 1"]
)
def test_peak_memory(case):
    output = subprocess.check_output([sys.executable, "-c", PEAK, *case.split()], text=True)
    share, peak = map(float, output.split())
    print(f"\n{case} (method, colour, masked): {peak / 16384**2:.2f} bytes a pixel")
    assert share == pytest.approx(0.05, rel=0.05)
    assert peak <= 2 * 16384**2 + 64e6


MCD_PEAK = """
import re, numpy as np, gpuoutlier as go
rng = np.random.default_rng(0)
go.mcd(rng.normal(size=(5000, 10))).p_values
x = rng.normal(size=(5_000_000, 10))
x[:500_000] += 6
before = int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1])
found = go.mcd(x).outliers[:500_000].mean()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(found, 1024 * (peak - before) / x.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_of_the_mcd():
    found, extra = map(float, subprocess.check_output([sys.executable, "-c", MCD_PEAK]).split())
    print(f"\nmcd of 5 million x 10: {extra:.2f} times the input, beyond the input")
    assert found == 1
    assert extra <= 2


def command(folder, shape, suffix, **environment):
    paths = [folder / f"{name}.{suffix}" for name in ("reference", "image")]
    for path, pixels in zip(paths, scenes.pair(shape), strict=False):
        Image.fromarray(pixels).save(path)
    arguments = ["changes", *paths, "-o", folder / f"mask.{suffix}", "--overwrite", "--json"]

    def run():
        done = subprocess.run(
            [sys.executable, "-m", "gpuoutlier", *arguments], env=os.environ | environment,
            capture_output=True, text=True, check=True,
        )  # fmt: skip
        assert json.loads(done.stdout)["changed_share"] == pytest.approx(0.05, rel=0.05)
        return done.stderr

    return run


@pytest.mark.benchmark(group="the command")
def test_the_first_run(tmp_path, benchmark):
    run = command(tmp_path, (240, 360, 3), "png", GPUOUTLIER_CACHE_DIR=str(tmp_path / "cache"))
    assert "Compiling" in benchmark.pedantic(run)
    assert benchmark.stats["max"] < 30


@pytest.mark.benchmark(group="the command")
@pytest.mark.parametrize(("shape", "suffix"), [((240, 360, 3), "png"), ((8000, 8000, 3), "tif")])
def test_later_runs(shape, suffix, tmp_path, benchmark):
    run = command(tmp_path, shape, suffix)
    assert benchmark.pedantic(run, rounds=3, warmup_rounds=1) == ""
    assert benchmark.stats["min"] < 3


@pytest.mark.benchmark(group="the command")
@pytest.mark.parametrize("rows", [100, 500_000])
def test_outliers_in_a_file(rows, tmp_path, benchmark):
    values = np.random.default_rng(0).normal(size=(rows, 5))
    values[:10] += 20
    np.savetxt(tmp_path / "in.csv", values, "%.5f", ",", header="a,b,c,d,e", comments="")
    arguments = [
        "outliers",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "out.csv",
        "--overwrite",
        "--json",
    ]
    output = benchmark.pedantic(
        subprocess.check_output, ([sys.executable, "-m", "gpuoutlier", *arguments],), rounds=2,
        warmup_rounds=1,
    )  # fmt: skip
    assert json.loads(output)["outlier_lines"][:10] == list(range(2, 12))


@pytest.mark.benchmark(group="the command")
@pytest.mark.parametrize(("rows", "first"), [(1000, True), (1000, False), (5_000_000, False)])
def test_a_plane_in_a_file(rows, first, tmp_path, benchmark):
    laspy, problem = pytest.importorskip("laspy"), planted("plane", rows, 0.5)
    cloud = laspy.create(point_format=3)
    cloud.x, cloud.y, cloud.z = problem.data.T
    cloud.write(tmp_path / "in.las")
    arguments = [
        "fit",
        "plane",
        tmp_path / "in.las",
        "-o",
        tmp_path / "out.las",
        "--overwrite",
        "--json",
    ]
    output = benchmark.pedantic(
        subprocess.check_output, ([sys.executable, "-m", "gpuoutlier", *arguments],),
        {"env": os.environ | ({"GPUOUTLIER_CACHE_DIR": str(tmp_path)} if first else {})},
        rounds=1 if first else 3,
    )  # fmt: skip
    assert json.loads(output)["inlier_count"] == pytest.approx(rows / 2, rel=0.03)
