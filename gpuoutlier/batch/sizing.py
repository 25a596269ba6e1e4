"""How many processes a job takes on this machine, and what each may use."""

import sys

from ..backend import CPU, choose, work
from ..backend.cpu.threads import thread_count
from ..pipelines.image_files import usable_memory

# Opening thousands of files to learn their true sizes would cost more than it saves.
_EXPANSION = 16  # from a compressed file to its arrays, generously
_PROCESS_BYTES = 300e6
_MOST_ON_WINDOWS = 60  # It cannot wait on many more pipes at once.


def plan_workers(
    items: int, largest: int, *, device: str, workers: int | None, budget: int | None
) -> tuple[int, dict[str, str]]:
    """The count of workers and their environment, for items of at most `largest` bytes on disk."""
    cores, need = thread_count(), _EXPANSION * largest
    # A GPU has one worker, which must then do alone all that is not a kernel, such as decoding.
    job = {work.PIXELS: need / 2}
    has_workers = device == "auto" and cores > 1 and items > 1
    on_cpu = (
        choose(device, [], {} if has_workers else job, unread=need, repeats=items).device is CPU
    )
    if workers is None:
        room = usable_memory() / 2 // (_PROCESS_BYTES + min(need, budget or need))
        workers = int(min(cores, room)) if on_cpu else 1
    if sys.platform == "win32":
        workers = min(workers, _MOST_ON_WINDOWS)
    workers = max(min(workers, items), 1)
    environment = {"GPUOUTLIER_THREADS": str(max(cores // workers, 1))}
    if on_cpu:  # With one thread each, every worker would find the GPU worth its while.
        environment["GPUOUTLIER_DEVICE"] = "cpu"
    return workers, environment
