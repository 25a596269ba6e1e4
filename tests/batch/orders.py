"""A job whose items crash, hang or fail, as their inputs say."""

import errno
import logging
import os
import signal
import time
from pathlib import Path

from gpuoutlier.batch.items import Item, Job
from gpuoutlier.batch.runner import run_batch
from gpuoutlier.cli import progress


def act(path, mask, thumbnail):
    """Stands in for a comparison, and does as its input says."""
    order, folder = Path(path).read_text(), Path(path).parent
    mask.write_text("half")
    if order == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "raise":
        raise KeyError("odd")
    if order == "fill":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if order == "hang":
        (folder / f"{os.getpid()}.hangs").touch()
        time.sleep(100)
    if order == "compile" and not (folder / "cache").exists():
        logging.getLogger("gpuoutlier.compile").info("compiling")
        time.sleep(2)
        (folder / f"{os.getpid()}.compiled").touch()
        (folder / "cache").touch()
    thumbnail.write_text(order)
    return {"changed_area": 1, "area_unit": "pixel", "changed_share": 0.1, "sigma": float("nan")}


def perform(orders, **running):
    for k, order in enumerate(orders):
        Path(f"{k}.order").write_text(order)
    items = [Item(str(k), {"path": os.path.abspath(f"{k}.order")}) for k in range(len(orders))]
    job = Job("changes", act, items, lambda _: {"mask": ".png", "thumbnail": ".jpg"}, {}, {}, {})
    return run_batch(job, Path("out"), progress.Progress(), **running)
