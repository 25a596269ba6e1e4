"""Runs tasks on a Dask cluster that someone else has started."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from ..errors import GpuOutlierError, InputError
from ..options import spelled
from .attempt import Outcome, Task, Work, lacks_room


def run_on_cluster(
    work: Work, tasks: Sequence[Task], address: str
) -> Generator[Outcome, None, None]:
    """Yield the outcomes as they come. Closing the generator cancels the rest."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            f'{spelled("scheduler")} needs Dask: pip install "dask[array,distributed]"'
        ) from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, _explained(address):
        # Dask gives up on a task that was on several workers when they died. It may only have
        # been queued behind the culprit, so each such task gets a turn on its own.
        suspects: list[Task] = []
        yield from _outcomes(client, work, tasks, suspects)
        guilty: list[Task] = []
        for task in suspects:
            yield from _outcomes(client, work, [task], guilty)
        for task in guilty:
            yield Outcome(task.number, "every worker that took it died, perhaps for lack of memory")


def _outcomes(
    client: Any, work: Work, tasks: Sequence[Task], lost: list[Task]
) -> Iterator[Outcome]:
    from distributed import KilledWorker, as_completed

    # Opaque, or Dask would search each task for things that look like its own keys.
    calls = [_Call(work, task) for task in tasks]
    pending = dict(zip(client.map(_run, calls, pure=False), tasks, strict=True))
    for future in as_completed(pending, loop=client.loop):
        task = pending.pop(future)
        try:
            outcome = future.result()
        except KilledWorker:
            lost.append(task)
        else:
            yield outcome
        future.release()


class _Call:
    def __init__(self, work: Work, task: Task) -> None:
        self.work, self.task = work, task


def _run(call: _Call) -> Outcome:
    return call.work(call.task)


@contextlib.contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise GpuOutlierError(
            f"lost the scheduler at {address}; the same command resumes the job"
        ) from error
    except Exception as error:
        if lacks_room(error):
            raise
        raise GpuOutlierError(
            f"the cluster at {address} cannot run the job: {error}. Its scheduler and workers need "
            "this release of gpuoutlier, and its workers the same folders under the same paths"
        ) from error
