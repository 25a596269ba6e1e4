"""`gpuoutlier info --check`."""

import json

import numpy as np
import pytest

from gpuoutlier.backend import choose, forecast, gpu, work
from gpuoutlier.backend.choice import recording
from gpuoutlier.backend.cpu import cache
from gpuoutlier.selfcheck import problems, trials
from gpuoutlier.selfcheck.trials import Trial

from ..conftest import has_real_gpu

QUICK = (
    Trial(work.MORPHOLOGY, problems.opening, ((40, 5), (70, 5))),
    Trial(work.POLYFIT, problems.polynomial, ((200,), (400,))),
)


@pytest.fixture
def quick(cupy, monkeypatch):
    """Two small trials, whose timings no other test finds."""
    kept, load = {}, cache.load
    monkeypatch.setattr(trials, "TRIALS", QUICK)
    monkeypatch.setattr(trials, "_COPIED_BYTES", 1000)
    monkeypatch.setattr(cache, "save", kept.__setitem__)
    monkeypatch.setattr(cache, "load", lambda name: kept.get(name) or load(name))
    yield
    forecast.recall.cache_clear()


def test_it_prints_a_table_and_keeps_what_it_measured(quick, run):
    status, output, errors = run("info", "--check")
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in output.splitlines()
        if "|" in line
    ]
    assert (status, "Error" in errors, gpu.open_gpu().model in output) == (0, False, True)
    assert [(*row[:2], row[4]) for row in rows[2:]] == [
        ("opening", "40 x 40", "agree"), ("opening", "70 x 70", "agree"),
        ("polyfit", "200", "agree"), ("polyfit", "400", "agree"),
    ]  # fmt: skip
    assert all(float(cell) > 0 for row in rows[2:] for cell in row[2:4])
    assert set(forecast.recall(gpu.open_gpu()).gpu) == {"copy", "opening", "polyfit"}


@pytest.mark.parametrize("fault", ["differ", "RuntimeError: illegal address"])
def test_a_faulty_card_fails_and_is_then_avoided(fault, quick, run, monkeypatch):
    launch = gpu.Gpu.run

    def faulty(self, kernel, count, *arguments, **options):
        if kernel.body.__name__ != "run_program":
            return launch(self, kernel, count, *arguments, **options)
        if fault != "differ":
            raise RuntimeError("illegal address")
        for one in arguments:
            if getattr(one, "dtype", None) == bool:  # noqa: E721
                one[...] = True

    gpu.open_gpu()
    monkeypatch.setattr(gpu.Gpu, "run", faulty)
    status, output, errors = run("info", "--check", "--json")
    found = [job["fault"] for job in json.loads(output)["jobs"]]
    assert (status, found[2:]) == (1, [None, None])
    assert all(fault in one for one in found[:2])
    assert "opening" in errors
    assert choose("auto", [], {work.MORPHOLOGY: 1e12}).device.name == "cpu"


@pytest.mark.skipif(has_real_gpu(), reason="there is a GPU")
def test_it_says_why_there_is_nothing_to_check(run):
    assert run("info", "--check")[0] == 1
    assert "cannot be 'cpu'" in run("info", "--check", "--device", "cpu")[2]


@pytest.mark.parametrize("trial", trials.TRIALS, ids=lambda trial: trial.work.name)
def test_each_trial_is_solvable_and_is_its_kind_of_work(trial):
    problem = trial.make(np, *trial.sizes[0])
    with recording() as jobs:
        answer = problem.solve(*problem.inputs, device="cpu")
    assert problem.is_right(answer)
    assert trial.work in jobs[0]


def test_every_kind_of_work_has_a_trial():
    kinds = {one for one in vars(work).values() if isinstance(one, work.Work)}
    assert {trial.work for trial in trials.TRIALS} == kinds


def test_a_fit_leaves_out_the_other_work():
    jobs = [{work.ROWS: 10 * n, work.PROBLEMS: n} for n in (1, 101)]
    times = [0.5 + n * (10 * 0.001 + 0.02) for n in (1, 101)]
    found = trials._fitted(work.PROBLEMS, jobs, times, {work.ROWS.name: forecast.Timing(9, 0.001)})
    assert found == pytest.approx((0.5, 0.02))
