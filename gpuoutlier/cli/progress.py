"""A batch's progress: a bar on a terminal, and a line now and then in a log."""

import datetime
import logging
import sys
import time
from typing import Any, Self

import typer

from .words import printable

_REDRAW_SECONDS, _LOG_SECONDS = 0.2, 30.0
_LEAST_SECONDS = 1.0  # to estimate from. Workers that start together finish their first in a burst.
_COMPILER_LOG = logging.getLogger("gpuoutlier.compile")


class Progress(logging.Handler):
    """It listens to the compiler, since time spent there says nothing of the items to come."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._total = self._finished = self._failed = self._timed = 0
        self._first = self._shown = 0.0

    def __enter__(self) -> Self:
        _COMPILER_LOG.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        _COMPILER_LOG.removeHandler(self)
        if self._bar:
            self._bar.stop()

    def emit(self, record: logging.LogRecord) -> None:
        self._first, self._timed = 0.0, 0

    def start(self, total: int, kept: int) -> None:
        self._total, self._finished = total, kept
        if kept == total:
            return
        if sys.stderr.isatty():
            from rich import console, progress

            # A thread to redraw it might hold a lock at the moment when a worker is forked.
            self._bar = progress.Progress(
                progress.BarColumn(), "{task.description}", auto_refresh=False,
                console=console.Console(stderr=True),
            )  # fmt: skip
            self._bar.add_task("", total=total)
            self._bar.start()
        self._show()

    def advance(self, record: dict[str, Any]) -> None:
        now = time.monotonic()
        self._finished += 1
        if record["error"]:
            self._failed += 1
            typer.echo(printable(f"Failed: {record['name']}: {record['error']}"), file=sys.stderr)
        # The clock starts at the first result since any compiling, as that happens only once.
        if self._first:
            self._timed += 1
        elif not record["error"]:
            self._first = now
        pause = _REDRAW_SECONDS if self._bar else _LOG_SECONDS
        if now - self._shown > pause or (self._bar and self._finished == self._total):
            self._show()

    def _show(self) -> None:
        self._shown = time.monotonic()
        text = f"{self._finished:,} of {self._total:,}"
        if self._failed:
            text += f", {self._failed:,} failed"
        if self._timed and self._shown - self._first >= _LEAST_SECONDS:
            left = (self._shown - self._first) / self._timed * (self._total - self._finished)
            text += f", {datetime.timedelta(seconds=round(left))} left"
        if self._bar:
            (task,) = self._bar.task_ids
            self._bar.update(task, completed=self._finished, description=text, refresh=True)
        else:
            typer.echo(text, err=True)
