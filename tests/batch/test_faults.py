"""A batch under kills, crashes and a full disk, on this machine and on a Dask cluster."""

import contextlib
import importlib.util
import logging
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuoutlier import FileError, GpuOutlierError

from .folders import FOLDERS, contents, make_pairs, redone, report, statuses

pytest.importorskip("rasterio")
pytest.importorskip("typer")
from gpuoutlier.cli import progress

from .folders import require
from .orders import perform

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /proc"),
]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def started(*arguments, **streams):
    command = [sys.executable, "-m", "gpuoutlier", *arguments]
    streams = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL} | streams
    with subprocess.Popen(command, text=True, start_new_session=True, **streams) as job:
        try:
            yield job
        finally:
            job.kill()


def masks():
    return len(list(Path("out/masks").glob("*")))


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


@pytest.fixture
def undisturbed(run):
    make_pairs([f"{k}.png" for k in range(120)])
    assert run(*FOLDERS[:-1], "undisturbed")[0] == 0
    return contents("undisturbed")


def test_kills_and_interrupts_then_a_resume(undisturbed, run):
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        goal = masks() + 5
        with started(*FOLDERS) as job:
            wait_for(lambda: masks() >= goal)  # noqa: B023
            (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
            errors = job.stderr.read()  # It ends only when every worker has.
            assert job.wait() == (-stop if stop == signal.SIGKILL else 130)
        assert "Traceback" not in errors
        if stop != signal.SIGKILL:
            assert "resumes" in errors
            assert len(report()) == masks() or len(report()) == masks() + 1
        for name, data in contents("out").items():
            assert name.startswith((".", "report", "summary")) or data == undisturbed[name]
    assert redone(run, *FOLDERS) <= 120 - 19
    assert contents("out") == undisturbed


def test_two_jobs_cannot_share_a_folder(undisturbed, run):
    with started(*FOLDERS) as job:
        wait_for(masks)
        job.send_signal(signal.SIGSTOP)
        status, _, errors = run(*FOLDERS)
        job.send_signal(signal.SIGCONT)
        assert (status, "another job" in errors, job.wait()) == (1, True, 0)
    assert contents("out") == undisturbed


@pytest.mark.parametrize(("limit", "options"), [(9000, []), (5000, ["--score"])])
def test_a_full_disk_stops_the_job(limit, options, run):
    """First the report runs out of room, then an output."""
    make_pairs([f"{k}.png" for k in range(30)])
    run(*FOLDERS[:-1], "undisturbed", *options)
    code = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}));"
        "from gpuoutlier.cli import main; main()"
    )
    command = [sys.executable, "-B", "-c", code, *FOLDERS, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Failed" in done.stderr) == (1, False)
    assert "Error: the disk is full" in done.stderr
    assert (masks() > 0) == (not options)
    left = 30 - masks()
    assert redone(run, *FOLDERS, *options) == left
    assert contents("out") == contents("undisturbed")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))


def test_a_crash_fails_only_its_item(here):
    tally = perform(["work", "crash", "raise", *["work"] * 12, "crash"], workers=2)
    failed = {name: record["error"] for name, record in report().items() if record["error"]}
    assert (list(failed), tally["done"], masks()) == (["1", "2", "15"], 13, 13)
    assert "killed" in failed["1"]
    assert failed["2"] == "KeyError: 'odd'"
    assert report()["0"]["summary"]["sigma"] is None


def test_no_room_stops_the_job_at_once(here):
    with pytest.raises(FileError, match="disk is full"):
        perform(["work", "fill", *["work"] * 20], workers=1)
    assert statuses() == {"0": "done"}


def test_one_worker_compiles_for_all(here):
    assert perform(["compile"] * 6, workers=3)["done"] == 6
    assert len(list(Path().glob("*.compiled"))) == 1


def test_busy_workers_die_with_their_parent(here):
    code = "from tests.batch.orders import perform; perform(['hang'] * 2, workers=2)"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        try:
            wait_for(lambda: len(list(Path().glob("*.hangs"))) == 2)
        finally:
            parent.kill()
    time.sleep(1)
    assert not any(is_alive(path.stem) for path in Path().glob("*.hangs"))


def test_a_terminal_shows_a_bar_and_the_time_left(undisturbed, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    shown = b""
    with started(*FOLDERS, stderr=terminal), contextlib.suppress(OSError):
        os.close(terminal)
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    assert re.search(r"[━-]{9}.*120 of 120, 0:00:00 left", shown.decode())


def test_a_log_shows_the_time_left(monkeypatch, capsys):
    clock, watcher = iter([0, 100, 100, 110, 140, 140]), progress.Progress()
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        watcher.start(13, 4)
        for _ in range(3):
            watcher.advance({"error": None})
    assert capsys.readouterr().err.splitlines() == ["4 of 13", "5 of 13", "7 of 13, 0:02:00 left"]


@pytest.fixture
def cluster(here):
    require(importlib.util.find_spec("distributed"), "Dask")
    import dask
    from distributed import LocalCluster

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False}, silence_logs=logging.CRITICAL,
            env={"GPUOUTLIER_THREADS": "1"},
        ) as cluster,
    ):  # fmt: skip
        yield cluster


def test_a_cluster_that_loses_a_worker(undisturbed, cluster):
    with started(*FOLDERS, "--scheduler", cluster.scheduler_address) as job:
        wait_for(lambda: masks() >= 10)
        os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        assert masks() < 120
        assert job.wait(120) == 0, job.stderr.read()
    assert contents("out") == undisturbed


def test_faults_on_a_cluster(cluster):
    address = cluster.scheduler_address
    tally = perform(["work", "crash", "raise", *["work"] * 8], scheduler=address)
    assert (tally["done"], tally["failed"]) == (9, 2)
    assert "died" in report()["1"]["error"]
    with pytest.raises(FileError, match="disk is full"):
        perform(["fill"], scheduler=address)
    cluster.close()
    import dask

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(GpuOutlierError, match="cannot reach"),
    ):
        perform(["work"], scheduler=address)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere names are always Unicode")
def test_a_name_that_the_locale_cannot_spell(run):
    make_pairs(["a.png"])
    Path("pairs.csv").write_text("name,before,after\nZoë,before/a.png,after/a.png", "utf-8")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [
        sys.executable,
        "-m",
        "gpuoutlier",
        "batch",
        "changes",
        "--list",
        "pairs.csv",
        "-o",
        "out",
    ]
    done = subprocess.run(command, env=plain, capture_output=True, text=True)
    assert done.stderr.endswith("set PYTHONUTF8=1\n")
