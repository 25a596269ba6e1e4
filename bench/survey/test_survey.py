"""Every public function and command, from tiny to ten times the usual size, beside its peers."""

import functools
import time

import pytest

from . import clouds, commands, images, scans, tables
from .job import OURS

JOBS = [*images.JOBS, *clouds.JOBS, *scans.JOBS, *tables.JOBS, *commands.JOBS]
SECONDS_AN_ENTRANT = 0.3
SLOW_SECONDS = 0.025  # of ours, from which a peer may take many seconds, so it is called once


@functools.lru_cache(maxsize=1)
def prepared(job):
    return job.prepare()


@pytest.mark.parametrize(
    ("job", "who"),
    [
        pytest.param(job, who, id=f"{job.what}, {job.case}: {who}".replace("`", ""))
        for job in JOBS
        for who in (OURS, *job.peers)
    ],
)
def test_job(job, who, times, benchmark, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.getbasetemp())
    calls, is_right = prepared(job)
    if who not in calls:
        pytest.skip("too slow at this size")
    rounds = 1
    if who == OURS:
        calls[who]()  # compiles
    if who == OURS or times.get((job.what, job.case), {}).get(OURS, 0) < SLOW_SECONDS:
        start = time.perf_counter()
        calls[who]()
        rounds = min(int(SECONDS_AN_ENTRANT / (time.perf_counter() - start)) + 1, 200)
        rounds = max(rounds, 2 * (who == OURS))
    benchmark.group = f"{job.what}, {job.case}"
    assert is_right(benchmark.pedantic(calls[who], rounds=rounds), who)
    times.setdefault((job.what, job.case), {})[who] = benchmark.stats["min"]
