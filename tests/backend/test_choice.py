"""`"auto"` on cards that are only described, by their data sheets."""

import collections
import math
from types import SimpleNamespace

import pytest

import gpuoutlier as go
from gpuoutlier.backend import CPU, choice, choose, forecast, warmth, work
from gpuoutlier.backend.forecast import COPY, Timing, Timings
from gpuoutlier.change.detection import work_of as work_of_pairs
from gpuoutlier.covariance.support import work_of as work_of_tables

from ..planted import planted
from ..scenes import pair

# Multiprocessors, warp instructions a second, and the cost of one in float64.
CARDS = {"H100": (132, 920e9, 2), "RTX 4090": (128, 1290e9, 64), "L4": (58, 470e9, 64)}
KINDS = [one for one in vars(work).values() if isinstance(one, work.Work)]
HOMOGRAPHIES = {work.ROWS: 1e7, work.PROBLEMS: 1e4}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets a card, 16 threads and, unless it is cold, every kernel loaded."""
    monkeypatch.setenv("GPUOUTLIER_THREADS", "16")
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(choice, "_foregone", collections.defaultdict(float))

    def install(model, measured=None, cold=False):
        processors, rate, ratio = CARDS[model]
        card = SimpleNamespace(
            name="gpu:0", processors=processors, instruction_rate=rate, double_ratio=ratio,
            holds=lambda *given: True, opened=0,
        )  # fmt: skip

        def open_gpu(index):
            card.opened += 1
            return card

        monkeypatch.setattr(choice, "open_gpu", open_gpu)
        monkeypatch.setattr(forecast, "recall", lambda gpu: measured)
        monkeypatch.setattr(warmth, "_loaded", set() if cold else {one.kernel for one in KINDS})
        return card

    return install


def chosen(job, size, resident=False, **options):
    array = SimpleNamespace(nbytes=size, __dlpack_device__=lambda: (2 if resident else 1, 0))
    return choose("auto", [array], job, **options).device.name[:3]


@pytest.mark.parametrize(
    ("job", "size", "on_the_host", "on_the_card"),
    [
        (work_of_pairs(go.Adaptive(), 1, 2**30, (1, 1), False), 2**31, "", "H100 RTX L4"),
        (work_of_pairs(go.Adaptive(), 1, 320 * 240, (1, 1), False), 153_600, "", ""),
        ({work.ROWS: 2000, work.PROBLEMS: 0.75}, 24_000, "", ""),
        ({work.ROWS: 1e8, work.PROBLEMS: 0.75}, 1.2e9, "", "H100 RTX L4"),
        (HOMOGRAPHIES, 1.6e8, "H100", "H100 RTX"),
        (work_of_tables(100_000, 30, 3), 7.2e7, "H100 RTX", "H100 RTX"),
        (work_of_tables(1, 1000, 100), 8e5, "", ""),
        (work_of_tables(1, 5000, 250), 1e7, "", ""),
        ({work.SEGMENTS: 20_000}, 240_000, "", ""),
        ({work.NORMALS: 1e6}, 1.2e7, "H100 RTX L4", "H100 RTX L4"),
    ],
)
@pytest.mark.parametrize("model", CARDS)
def test_the_quicker_device_is_chosen(model, job, size, on_the_host, on_the_card, machine):
    machine(model)
    for resident, winners in (False, on_the_host), (True, on_the_card):
        assert chosen(job, size, resident) == ("gpu" if model.split()[0] in winners else "cpu")


def test_files_must_be_copied_too(machine):
    machine("H100")
    job = work_of_pairs(go.Adaptive(), 1, 2**30, (1, 1), False)
    assert (chosen(job, 0), chosen(job, 0, unread=2**31)) == ("gpu", "cpu")


def test_a_cold_card_is_started_once_a_loop_has_lost_as_much(machine):
    card, start = machine("H100", cold=True), warmth.seconds_to_warm(HOMOGRAPHIES)
    assert (chosen(HOMOGRAPHIES, 1.6e8), card.opened) == ("cpu", 0)
    calls = [chosen(HOMOGRAPHIES, 1.6e8) for _ in range(300)].index("gpu")
    assert start < calls * forecast.on_cpu(HOMOGRAPHIES, 0, None) < 2 * start


def test_kernels_on_disk_shorten_the_start(machine):
    machine("H100", cold=True)
    job = {work.NORMALS: 1e7}
    assert chosen(job, 1.2e8) == "cpu"
    warmth.note_loaded(work.NORMALS.kernel)
    machine("H100", cold=True)  # a later process
    choice._foregone.clear()
    assert chosen(job, 1.2e8) == "gpu"


@pytest.mark.parametrize(("on_gpu", "expected"), [(1e-8, "gpu"), (1e-6, "cpu"), (math.inf, "cpu")])
def test_measurements_replace_the_estimates(on_gpu, expected, machine):
    name, copy = work.NORMALS.name, Timing(0, 1e-10)
    machine("L4", Timings({name: Timing(0, 4e-7)}, {name: Timing(0, on_gpu), COPY: copy}, 8))
    assert chosen({work.NORMALS: 1e6}, 1.2e7) == expected


def test_small_input_on_the_card_is_answered_there_by_the_cpu(emulated):
    cupy = emulated
    points, table = cupy.asarray(planted("plane", 300, 0.3).data), cupy.asarray(pair()[0][:30, :2])
    changes, fit = go.detect_changes(*map(cupy.asarray, pair()[:2])), go.ransac(points, "plane")
    assert changes.device == fit.device == CPU.name
    for answer in (
        changes.mask, changes.score, fit.inliers, fit.residuals(points), go.mcd(table).outliers,
        go.mcd_batch([table, table[:20]])[1].outliers, go.segment(points, "plane").labels,
        go.estimate_normals(points).normals, go.find_ground(points).ground,
        go.morphology.opening(changes.mask, 3), go.polyfit(points[:, 0], points[:, 1], 1),
    ):  # fmt: skip
        assert isinstance(answer, cupy.ndarray)
