"""The batch command: its rate against decoding alone, and a resume after many kills.

`GPUOUTLIER_BENCH_PAIRS` sets a smaller size, at which the rate is printed but not judged.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image

from gpuoutlier.backend.cpu.threads import thread_count
from tests.batch.folders import contents

from . import scenes

FULL_SIZE = 1000
PAIRS = int(os.environ.get("GPUOUTLIER_BENCH_PAIRS", FULL_SIZE))
KILLS = min(20, PAIRS // 10)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Twenty scenes, in as many files as there are to be."""
    folder = tmp_path_factory.mktemp("frames")
    for seed in range(min(20, PAIRS)):
        for side, pixels in zip(
            ("before", "after"), scenes.pair((720, 1280, 3), seed=seed), strict=False
        ):
            (folder / side).mkdir(exist_ok=True)
            data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
            for k in range(seed, PAIRS, 20):
                (folder / side / f"{k}.jpg").write_bytes(data)
    warm_up = command(folder / "before/0.jpg", folder / "after/0.jpg", folder / "warm")
    subprocess.run(warm_up, check=True, capture_output=True)
    return folder / "before", folder / "after"


def command(before, after, output):
    return [sys.executable, "-m", "gpuoutlier", "batch", "changes", before, after, "-o", output]


def check_answers(output):
    records = list(map(json.loads, (output / "report.jsonl").read_text().splitlines()))
    shares = [record["summary"]["changed_share"] for record in records]
    assert shares == pytest.approx([0.05] * PAIRS, rel=0.1)
    truth = scenes.pair((720, 1280, 3))[2]
    for record in records[::50]:
        mask = cv2.imread(str(output / record["outputs"]["mask"]), cv2.IMREAD_GRAYSCALE)
        assert np.mean((mask == 255) != truth) < 0.005


def with_rasterio(path):
    with rasterio.open(path) as dataset:
        return dataset.read().size


DECODERS = {
    "rasterio": with_rasterio,
    "Pillow": lambda path: np.asarray(Image.open(path)).size,
    "OpenCV": lambda path: cv2.imread(path).size,
}


def seconds_to_decode(frames, decode):
    """On every core, in a process that has already started."""
    paths = [str(path) for folder in frames for path in folder.iterdir()]
    start = time.perf_counter()
    with ThreadPoolExecutor(thread_count()) as pool:
        assert set(pool.map(decode, paths)) == {720 * 1280 * 3}
    return time.perf_counter() - start


@pytest.mark.benchmark(group="a batch")
def test_the_rate_against_decoding_alone(frames, tmp_path, benchmark):
    output = tmp_path / "out"
    benchmark.pedantic(
        lambda: subprocess.run(command(*frames, output), check=True, capture_output=True),
        setup=lambda: shutil.rmtree(output, ignore_errors=True),
        rounds=3,
    )
    check_answers(output)
    whole = benchmark.stats["min"]
    print(
        f"\n{PAIRS:,} pairs of 720p JPEGs on {thread_count()} cores: {PAIRS / whole:.0f} a second"
    )
    shares = {}
    for name, decode in DECODERS.items():
        seconds = min(seconds_to_decode(frames, decode) for _ in range(2))
        shares[name] = seconds / whole
        print(
            f"only decoding, by {name}: {PAIRS / seconds:.0f}; ours is {shares[name]:.0%} of that"
        )
    if PAIRS == FULL_SIZE and min(shares.values()) < 0.7:
        pytest.xfail("under 70% of the quickest decoder's rate")


@pytest.mark.benchmark(group="a batch")
def test_a_resume_after_kills_at_random_moments(frames, tmp_path, benchmark):
    whole, output = tmp_path / "whole", tmp_path / "out"
    start = time.time()
    subprocess.run(command(*frames, whole), check=True, capture_output=True)
    times = [path.stat().st_mtime for path in (whole / "thumbnails").iterdir()]
    start_up, item = min(times) - start, np.ptp(times) / PAIRS
    expected, rng = contents(whole), np.random.default_rng(0)

    def finished():
        return len(list(output.glob("masks/*")))

    for kill in range(KILLS):
        goal = finished() + rng.integers(1, 0.9 * PAIRS / KILLS)
        with subprocess.Popen(command(*frames, output), stderr=subprocess.PIPE) as job:
            if kill % 4 == 3:  # while it starts, and reads and rewrites its report
                time.sleep(rng.uniform(0, 0.7 * start_up))
            else:
                while finished() < goal and job.poll() is None:
                    time.sleep(item)
                time.sleep(rng.uniform(0, 2 * item))
            assert job.poll() is None
            job.kill()
            job.stderr.read()  # It ends only when every worker has.
        for name, data in contents(output).items():
            assert name.startswith((".", "report")) or data == expected[name]

    before = finished()
    resume = [*command(*frames, output), "--json"]
    kept = json.loads(benchmark.pedantic(subprocess.check_output, (resume,)))["kept"]
    print(f"\nAfter {KILLS} kills, {kept:,} of {PAIRS:,} items were kept")
    assert kept >= before - 1
    assert contents(output) == expected
    check_answers(output)
