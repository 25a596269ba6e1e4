"""Runs tasks in processes on this machine.

An executor would fail every task in hand when one process crashes, and its threads take longer
over each task than a small frame can afford.
"""

import collections
import contextlib
import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Mapping, Sequence
from multiprocessing.connection import wait
from typing import Any

from ..options import spelled
from .attempt import Outcome, Task, Work

_COMPILING = "compiling"
_COMPILER_LOG = logging.getLogger("gpuoutlier.compile")
_PR_SET_PDEATHSIG = 1


class _Worker:
    def __init__(self, work: Work, environment: Mapping[str, str]) -> None:
        # A fork saves importing everything again. CUDA does not survive one, and nor does the
        # pool of threads that lazrs starts when a job tries its options on a LAZ file.
        forks = sys.platform == "linux" and sys.modules.keys().isdisjoint(("cupy", "lazrs"))
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self.pipe, far_end = context.Pipe()
        self.tasks: collections.deque[Task] = collections.deque()  # The first is under way.
        self.process = context.Process(
            target=_serve, args=(far_end, work, environment), daemon=True
        )
        self.process.start()
        far_end.close()

    def give(self, task: Task) -> None:
        self.tasks.append(task)
        with contextlib.suppress(OSError):  # If it has died, reading will tell.
            self.pipe.send(task)

    def read(self) -> Outcome | Exception | str | None:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join(5)  # for its own exit code
            return None

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_locally(
    work: Work, tasks: Sequence[Task], count: int, environment: Mapping[str, str]
) -> Generator[Outcome, None, None]:
    """Yield the outcomes as they come. Closing the generator ends the workers."""
    waiting, workers = collections.deque(tasks), dict[Any, _Worker]()
    compiler = None  # the worker that is filling the kernels' cache

    def dismiss(worker: _Worker) -> None:
        workers.pop(worker.pipe).end()
        waiting.extendleft(reversed(worker.tasks))

    try:
        while waiting or any(worker.tasks for worker in workers.values()):
            # A task in reserve saves waiting for this process, but unbalances the last few.
            for worker in workers.values():
                while waiting and len(worker.tasks) < 1 + (len(waiting) > 2 * count):
                    worker.give(waiting.popleft())
            while waiting and len(workers) < count and compiler is None:
                worker = _Worker(work, environment)
                workers[worker.pipe] = worker
                worker.give(waiting.popleft())
            for pipe in wait(list(workers)):
                worker = workers[pipe]
                message = worker.read()
                if isinstance(message, Exception):
                    raise message
                if isinstance(message, str):
                    _COMPILER_LOG.info("a worker is compiling")
                    compiler = compiler or worker
                    if worker is not compiler:  # Another will start once the cache is warm.
                        dismiss(worker)
                    continue
                if worker is compiler:
                    compiler = None
                task = worker.tasks.popleft() if worker.tasks else None
                if message is None:
                    dismiss(worker)
                if task:
                    yield message or Outcome(task.number, _cause_of_death(worker.process.exitcode))
    finally:
        for worker in workers.values():
            worker.end()


def _cause_of_death(code: int) -> str:
    if code == -9:
        remedy = f"{spelled('memory', ...)} or {spelled('workers', 1)}"
        return f"its process was killed, perhaps for lack of memory; try {remedy}"
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return f"its process crashed: {cause}"


class _CompileNotice(logging.Handler):
    def __init__(self, pipe: Any) -> None:
        super().__init__()
        self.pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.pipe.send(_COMPILING)


def _serve(pipe: Any, work: Work, environment: Mapping[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _die_with_parent()
    os.environ.update(environment)
    _COMPILER_LOG.handlers, _COMPILER_LOG.propagate = [_CompileNotice(pipe)], False
    _COMPILER_LOG.setLevel(logging.INFO)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            task = pipe.recv()
            try:
                message: Outcome | OSError = work(task)
            except OSError as error:
                message = error
            pipe.send(message)


def _die_with_parent() -> None:
    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    if sys.platform == "linux":  # Unlike the thread, this works while a library holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()
