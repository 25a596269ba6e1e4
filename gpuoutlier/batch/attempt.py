"""What a worker does with an item. It writes only drafts, so it is safe to kill or to repeat."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import GpuOutlierError
from ..io.outputs import DRAFT_PREFIX
from ..options import spelling
from .items import OUTPUTS

_NO_ROOM = errno.ENOSPC, errno.EFBIG, errno.EDQUOT


class Task(NamedTuple):
    number: int
    inputs: dict[str, Any]
    suffixes: dict[str, str]  # by kind of output


class Outcome(NamedTuple):
    number: int
    error: str | None = None
    summary: dict[str, Any] | None = None
    folder: str = ""  # of the drafts, each named after its kind
    sizes: tuple[tuple[str, int], ...] = ()  # of the files there


Work = Callable[[Task], Outcome]


def attempt(
    function: Callable[..., dict[str, Any]],
    keywords: dict[str, Any],
    drafts: str,
    as_flags: bool,
    task: Task,
) -> Outcome:
    """Raises only if no item could succeed here, as on a full disk."""
    folder = os.path.join(drafts, DRAFT_PREFIX + secrets.token_hex(8))
    os.mkdir(folder)
    outputs = {
        OUTPUTS[kind].keyword: Path(f"{folder}/{kind}{suffix}")
        for kind, suffix in task.suffixes.items()
    }
    try:
        with spelling(as_flags=as_flags):  # A worker does not inherit it.
            summary = function(**keywords | task.inputs | outputs)
        with os.scandir(folder) as entries:
            sizes = sorted((entry.name, entry.stat().st_size) for entry in entries)
    except Exception as error:  # Whatever a bad file provokes in a reader, it fails alone.
        is_full = lacks_room(error) or _cannot_grow(folder)
        shutil.rmtree(folder, ignore_errors=True)
        message = _in_words(error).replace(folder + os.sep, "")
        if is_full:
            raise OSError(errno.ENOSPC, message) from None
        return Outcome(task.number, message)
    summary.pop("outputs", None)  # These are the drafts.
    return Outcome(task.number, summary=summary, folder=folder, sizes=tuple(sizes))


def _in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    expected = isinstance(error, GpuOutlierError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def _cannot_grow(folder: str) -> bool:
    """GDAL and lazrs keep only the words of the system's error, so the write is tried again."""
    try:
        for name in os.listdir(folder) or ["probe"]:
            with open(os.path.join(folder, name), "ab") as file:
                file.write(bytes(1024))
    except OSError as error:
        return lacks_room(error)
    return False


def lacks_room(error: BaseException | None) -> bool:
    while error is not None:
        if getattr(error, "errno", None) in _NO_ROOM:
            return True
        error = error.__cause__ or error.__context__
    return False
