"""Times a case, checks its answer, and keeps the tables up to date."""

import gc
import time
from pathlib import Path

import pytest

from gpuoutlier.backend.cpu.threads import thread_count
from gpuoutlier.backend.gpu import open_gpu
from tests.conftest import emulate, has_real_gpu

from .report import Report, Timing
from .sizes import FULL, TINY

SECONDS_A_CASE = 0.5
ROUNDS = range(3, 31)
_REPORT = pytest.StashKey[Report]()


@pytest.fixture
def sizes(pytestconfig):
    return TINY if pytestconfig.option.rehearse else FULL


@pytest.fixture
def xp(pytestconfig, monkeypatch):
    """CuPy, or its stand-in in a rehearsal with no GPU."""
    if not has_real_gpu():
        if not pytestconfig.option.rehearse:
            pytest.skip("there is no GPU; --rehearse runs these under emulation")
        pytest.importorskip("cupy")
        from tests.emulation import benchmarking

        emulate(monkeypatch, reverse=False)
        benchmarking.extend(monkeypatch)
    cupy = open_gpu(0).xp
    with open_gpu(0).active():
        yield cupy
    if not pytestconfig.option.rehearse:
        gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()
    cupy.get_default_pinned_memory_pool().free_all_blocks()


@pytest.fixture
def report(xp, pytestconfig):
    if _REPORT not in pytestconfig.stash:
        machine = f"{open_gpu(0).model}, with {thread_count()} CPU threads"
        pytestconfig.stash[_REPORT] = Report(None if pytestconfig.option.rehearse else machine)
    yield pytestconfig.stash[_REPORT]
    if path := pytestconfig.option.gpu_table:  # After each case: a run cut short loses nothing.
        Path(path).write_text(pytestconfig.stash[_REPORT].markdown(), encoding="utf-8")


@pytest.fixture
def measure(xp, report, benchmark, pytestconfig):
    """Records the median wall time of `work()`, up to the moment when the device is idle."""
    rehearsing = pytestconfig.option.rehearse
    if benchmark.disabled and not rehearsing:
        pytest.fail("pytest-benchmark is disabled; run these without -n or --benchmark-disable")
    benchmark.disabled = rehearsing

    def record(case, work, check, amount=0):
        def finished():
            answer = work()
            xp.cuda.runtime.deviceSynchronize()
            return answer

        report.failed.add(case)  # until its answer has passed
        rounds = 1 if rehearsing else _warm_up(finished)
        check(benchmark.pedantic(finished, rounds=rounds))
        report.failed.remove(case)
        report.timings[case] = Timing(1.0 if rehearsing else benchmark.stats["median"], amount)

    return record


def _warm_up(work):
    """Returns the number of rounds that there is time for."""
    work()  # compiles, and fills the memory pool
    start = time.perf_counter()
    work()
    return min(max(int(SECONDS_A_CASE / (time.perf_counter() - start)), ROUNDS[0]), ROUNDS[-1])


def pytest_unconfigure(config):
    """After pytest-benchmark's own long table."""
    if _REPORT in config.stash:
        print(f"\n{config.stash[_REPORT].markdown()}")
