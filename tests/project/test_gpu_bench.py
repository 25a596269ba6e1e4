"""The GPU benchmarks run, and their tables say what was measured and nothing else."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.gpu.report import NO_FIGURE, Report, Timing, crossover
from bench.gpu.sizes import LADDERS


def run_pytest(*arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment}
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def tables(text):
    """The rows of the ladder, the crossovers and the bars."""
    blocks = [block.splitlines()[2:] for block in text.split("\n\n") if block.startswith("|")]
    return [[[c.strip() for c in row.split("|")[1:-1]] for row in block] for block in blocks]


def test_a_rehearsal_runs_every_case_and_gives_no_figure(emulated, tmp_path):
    done = run_pytest("bench/gpu", "--rehearse", f"--gpu-table={tmp_path / 'gpu.md'}")
    assert done.returncode == 0, done.stdout + done.stderr
    text = (tmp_path / "gpu.md").read_text()
    assert text.startswith("# A rehearsal")
    assert text in done.stdout
    assert "Name (time" not in done.stdout  # pytest-benchmark's table
    rungs, crossovers, bars = tables(text)
    assert [row[0] for row in rungs] == [row[0] for row in crossovers] == list(LADDERS)
    assert {cell for row in rungs for cell in row[3:]} == {NO_FIGURE}
    assert {row[1] for row in crossovers} == {NO_FIGURE}
    if not importlib.util.find_spec("cv2"):
        bars = [row for row in bars if "USAC_FAST" not in row[3]]
    assert {(row[1], *row[4:]) for row in bars} == {(NO_FIGURE, "rehearsed", NO_FIGURE)}


def test_figures_are_judged_against_their_bars():
    timings = {
        "copy": Timing(1, 1000),
        "8-bit grey": Timing(2, 820),
        "8-bit grey, plain CuPy": Timing(38, 820),
        "plane": Timing(0.021, 0),
        "frames": Timing(0.02, 256),
    }
    text = Report("Made-up card", timings, {"mcd"}).markdown()
    assert text.startswith("# Made-up card")
    bars = tables(text)[2]
    assert [row[1:5] for row in bars if row[1] and row[2]] == [
        ["41", "40", "% of copy", "ok"],
        ["19", "20", "times plain CuPy", "SHORT"],
        ["12,800", "10,000", "pairs a second", "ok"],
        ["21", "20", "ms", "SHORT"],
    ]
    assert [row[4] for row in bars[-2:]] == ["not run", "FAILED"]


@pytest.mark.parametrize(
    ("gpu_seconds", "expected"),
    [((1, 1, 1), 10), ((1, 3, 1), 30), ((3, 1, 1), 20), ((1, 1, 3), None)],
)
def test_the_crossover_is_where_the_gpu_stays_ahead(gpu_seconds, expected):
    assert crossover(list(zip((10, 20, 30), (2, 2, 2), gpu_seconds, strict=True))) == expected


def test_requiring_a_gpu_stops_the_run_where_there_is_none():
    done = run_pytest("--require-gpu", "tests/project/test_docs.py", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--require-gpu was given, but " in done.stderr
