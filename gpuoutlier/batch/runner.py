"""Runs what is left of a job, and reports on all of it."""

import collections
import contextlib
import functools
import itertools
import os
import secrets
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..errors import FileError
from ..io.names import natural
from ..io.outputs import DRAFT_PREFIX
from ..options import AS_FLAGS
from .attempt import Outcome, Task, Work, attempt, lacks_room
from .cluster import run_on_cluster
from .fingerprints import Stamps, as_json, digest
from .folder import PAGE, REPORT, OutputFolder
from .items import SUMMARY, Job, distinctly_named, folded
from .local import run_locally
from .locking import locked
from .page import page_of
from .report import DONE, FAILED, OUTDATED, Record, line_of, record_of
from .sizing import plan_workers
from .summary import summary_of
from .views import VIEWS, verdict_of

Runner = Callable[[Work, Sequence[Task]], Generator[Outcome, None, None]]


class Watcher(Protocol):
    def start(self, total: int, kept: int) -> None: ...
    def advance(self, record: Record) -> None: ...


class _Plan(NamedTuple):
    tasks: list[Task]
    blanks: list[Record]  # for each task
    problems: list[str | None]
    sizes: list[int]  # of each task's inputs


def run_batch(
    job: Job, path: Path, watcher: Watcher, *, overwrite: bool = False,
    scheduler: str | None = None, workers: int | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Returns the counts of items, and where the report is."""
    stamps = Stamps()
    plan = _plan(job, stamps)
    stamps.of({"lists": list(job.lists)})
    fingerprints = {folded(blank["name"]): blank["fingerprint"] for blank in plan.blanks}

    def runner(work: Work, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        if scheduler:
            return run_on_cluster(work, tasks, scheduler)
        largest = max(plan.sizes[task.number] for task in tasks)
        device, budget = job.settings.get("device", "auto"), job.settings.get("memory")
        sizing = plan_workers(len(tasks), largest, device=device, workers=workers, budget=budget)
        return run_locally(work, tasks, *sizing)

    try:
        if path.exists() and not path.is_dir():
            raise FileError(f"cannot write to {path}: it is not a folder")
        path.mkdir(parents=True, exist_ok=True)
        with locked(path):
            folder = OutputFolder(path, job.command, stamps.is_input, overwrite)
            folder.clear_debris()
            folder.take_stock(fingerprints)
            kept = {
                key for key, record in folder.records.items()
                if record["status"] == DONE and record["summary"].keys() >= set(job.needs)
            }  # fmt: skip
            left = [t for t, key in zip(plan.tasks, fingerprints, strict=True) if key not in kept]
            _publish(folder, job.command, len(plan.tasks))  # This also mends a torn last line.
            watcher.start(len(plan.tasks), len(kept))
            try:
                _run(job, plan, left, folder, runner, watcher)
            except BaseException:
                with contextlib.suppress(OSError):  # The lines already appended will do.
                    folder.load()  # The last item may have been half way in.
                    folder.take_stock(fingerprints)
                    _publish(folder, job.command, len(plan.tasks))
                raise
            records = _publish(folder, job.command, len(plan.tasks))
    except OSError as error:
        if not lacks_room(error):
            raise
        raise FileError(
            f"the disk is full, or refuses to hold more ({error.strerror or error}). What was "
            f"finished is kept in {path}; make room, and the same command resumes the job"
        ) from error
    statuses = [record["status"] for record in records]
    verdicts = collections.Counter(verdict_of(one) for one in records if one["status"] == DONE)
    return {
        "items": len(plan.tasks),
        **{status: statuses.count(status) for status in (DONE, FAILED, OUTDATED)},
        "kept": len(kept),
        "no_model": verdicts["no model"],
        "verdicts": {verdict: verdicts[verdict] for verdict in VIEWS[job.command].verdicts},
        "report": str(path / REPORT),
        "page": str(path / PAGE),
        "summary": str(path / SUMMARY),
    }


def _plan(job: Job, stamps: Stamps) -> _Plan:
    shared, options = stamps.of(job.shared), as_json(job.options)
    common, plan = digest(job.command, options, job.shared, shared), _Plan([], [], [], [])
    items = sorted(distinctly_named(job.items), key=lambda item: natural(item.name))
    for number, item in enumerate(items):
        own, suffixes = stamps.of(item.inputs), {} if item.problem else job.suffixes(item)
        # No option asks for a flip, so an item that an earlier release made without one stands.
        asked = {kind: suffix for kind, suffix in suffixes.items() if kind != "flip"}
        fingerprint = digest(common, item.name, item.inputs, item.problem, own, asked)
        inputs: dict[str, Any] = job.shared | item.inputs
        plan.tasks.append(Task(number, item.inputs, suffixes))
        plan.blanks.append(record_of(job.command, item.name, inputs, options, fingerprint))
        plan.problems.append(item.problem)
        plan.sizes.append(sum(stamp.size for files in (shared | own).values() for stamp in files))
    return plan


def _run(
    job: Job, plan: _Plan, left: list[Task], folder: OutputFolder, runner: Runner, watcher: Watcher
) -> None:
    # A new name for each run, so that a worker left over from another can write nothing.
    drafts = os.path.abspath(folder.path / (DRAFT_PREFIX + secrets.token_hex(8)))
    keywords = job.shared | job.options | job.settings
    work = functools.partial(attempt, job.function, keywords, drafts, AS_FLAGS.get())
    runnable = [task for task in left if not plan.problems[task.number]]
    refused = [Outcome(t.number, problem) for t in left if (problem := plan.problems[t.number])]
    with contextlib.ExitStack() as stack:
        stack.callback(folder.clear_debris)
        os.mkdir(drafts)
        report = stack.enter_context(open(folder.path / REPORT, "ab", buffering=0))
        ran = stack.enter_context(contextlib.closing(runner(work, runnable))) if runnable else ()
        for outcome in itertools.chain(refused, ran):
            blank, task = plan.blanks[outcome.number], plan.tasks[outcome.number]
            watcher.advance(folder.commit(blank, task.suffixes, outcome, report))


def _publish(folder: OutputFolder, command: str, total: int) -> list[Record]:
    """Write the report, its page and its summary, in an order that owes nothing to the job's."""
    records = sorted(folder.records.values(), key=lambda record: natural(record["name"]))
    folder.write(REPORT, map(line_of, records))
    folder.write(PAGE, [page_of(command, records, total)])
    folder.write(SUMMARY, [summary_of(command, records)])
    return records
