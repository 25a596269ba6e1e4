"""Verdicts, differences, series and the report: through Python and the command."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile

import gpuoutlier as go
from gpuoutlier.batch.page import page_of
from gpuoutlier.batch.summary import summary_of
from tests.cameras import photograph, shot
from tests.real_data import REAL_DATA, needs_real_data
from tests.series import seasons

from .adaptive.pairs import all_pairs

pytestmark = needs_real_data
each_interface = pytest.mark.parametrize("interface", ["python", "command"])


def land(side):
    scene = photograph(REAL_DATA, "aerial_szada1")
    more = [(0, max(side - size, 0)) for size in scene.shape[:2]]
    return np.pad(scene, [*more, (0, 0)], "symmetric")[:side, :side]


def command(*words):
    return json.loads(
        subprocess.check_output([sys.executable, "-m", "gpuoutlier", *map(str, words), "--json"])
    )


def saved(folder, images):
    files = [folder / f"{number}.tif" for number in range(len(images))]
    for file, image in zip(files, images, strict=True):
        tifffile.imwrite(file, image, tile=(256, 256))
    return files


def timed(benchmark, group, call):
    benchmark.group = group
    return benchmark.pedantic(call, warmup_rounds=1, rounds=3)


@each_interface
@pytest.mark.parametrize("verdict", ["unchanged", "incomparable"])
@pytest.mark.parametrize("side", [256, 4096])
def test_a_verdict(side, verdict, interface, benchmark, tmp_path):
    pair = shot(land(side)), shot(land(side), 0.8 * (verdict == "unchanged"), 1) + 10
    files = saved(tmp_path, pair)
    calls = {
        "python": lambda: go.detect_changes(*pair).verdict,
        "command": lambda: command("changes", *files)["verdict"],
    }
    assert timed(benchmark, f"verdict, {side}", calls[interface]) == verdict


@each_interface
@pytest.mark.parametrize("side", [256, 4096])
def test_a_difference(side, interface, benchmark, tmp_path):
    before = np.float32(land(side)[..., 0])
    after = before + np.float32(np.random.default_rng(0).normal(0, 0.1, before.shape))
    after[50:90, 50:90] -= 3
    files, output = saved(tmp_path, [before, after]), tmp_path / "difference.tif"
    calls = {
        "python": lambda: go.detect_changes(before, after).difference,
        "command": lambda: command("changes", *files, "--difference", output, "--overwrite"),
    }
    found = timed(benchmark, f"difference, {side}", calls[interface])
    found = found if interface == "python" else tifffile.imread(output)
    assert found[50:90, 50:90].mean() == pytest.approx(-3, abs=0.03)


def consecutive_differences(dates, clear):
    """The usual script. It knows no exposure and no passing thing, and loses what clouds hide."""
    first = np.full(dates.shape[1:3], -1, np.int32)
    for k in range(1, len(dates)):
        gap = cv2.cvtColor(cv2.absdiff(dates[k], dates[k - 1]), cv2.COLOR_BGR2GRAY)
        mask = cv2.morphologyEx(np.uint8(gap > 20), cv2.MORPH_OPEN, np.ones((3, 3)))
        first[(mask > 0) & clear[k] & clear[k - 1] & (first < 0)] = k
    return first


@pytest.mark.parametrize("interface", ["python", "command", "command, streamed", "opencv"])
@pytest.mark.parametrize(("side", "count"), [(256, 12), (256, 120), (3000, 12)])
def test_a_series(side, count, interface, benchmark, tmp_path):
    dates, clear, truth = seasons(np.float32(land(side)), count)
    files = saved(tmp_path, dates)
    for number, mask in enumerate(clear):
        tifffile.imwrite(tmp_path / f"cloud{number}.tif", np.uint8(~mask), compression="zlib")
    output = tmp_path / "first.tif"
    words = "series", *files, "--clouds", tmp_path / "cloud*.tif", "-o", output, "--overwrite"
    calls = {
        "python": lambda: go.detect_series(dates, valid=clear).first,
        "command": lambda: command(*words),
        "command, streamed": lambda: command(*words, "--memory", side * side * 15 + 10**6),
        "opencv": lambda: consecutive_differences(dates, clear),
    }
    first = timed(benchmark, f"series, {count} dates of {side}", calls[interface])
    first = tifffile.imread(output) if isinstance(first, dict) else first
    right, false = np.mean((first == truth)[truth >= 0]), np.mean(first[truth < 0] >= 0)
    print(f"\n{side}, {count}, {interface}: {right:.1%} rightly dated, {false:.2%} false")
    assert interface == "opencv" or (right > 0.9 and false < 0.005)


@pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning")
def test_series_of_real_images():
    """Simulated seasons, clouds and changes on each real scene of land."""
    rows = []
    for pair in all_pairs(REAL_DATA):
        if pair.kind in ("aerial", "multispectral") and not pair.seed:
            scene = pair.images()[0]
            dates, clear, truth = seasons(scene * 200 / np.quantile(scene, 0.99), 12, np.float32)
            first = go.detect_series(dates, valid=clear).first
            rows.append((np.mean((first == truth)[truth >= 0]), np.mean(first[truth < 0] >= 0)))
    right, false = 100 * np.array(rows).T
    print(
        f"\n{len(rows)} scenes: {right.mean():.1f}% rightly dated (worst {right.min():.1f}%), "
        f"{false.mean():.3f}% false (worst {false.max():.2f}%)"
    )
    assert right.mean() > 90


@pytest.mark.parametrize("step", ["write", "open", "sort"])
@pytest.mark.parametrize("count", [100, 10_000])
def test_the_report(count, step, benchmark, tmp_path):
    from playwright.sync_api import sync_playwright

    command(
        "batch", "changes", *saved(tmp_path, seasons(land(256), 4)[0][::3]), "-o", tmp_path / "out"
    )
    record = json.loads((tmp_path / "out/report.jsonl").read_text())
    records, file = (
        [record | {"name": f"part {k}"} for k in range(count)],
        tmp_path / "out/many.html",
    )

    def write():
        file.write_bytes(page_of("changes", records, count))
        summary_of("changes", records)

    write()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )
        page.goto(file.as_uri())
        calls = {"write": write, "open": page.reload, "sort": page.get_by_label("Reversed").click}
        timed(benchmark, f"report, {count} items", calls[step])
        assert page.locator("#shown").inner_text() == f"{count:,} shown"
