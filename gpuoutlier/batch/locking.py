"""One job at a time in a folder."""

import contextlib
import errno
import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import FileError

LOCK = ".gpuoutlier.lock"  # It also marks a folder as a job's.
_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # on some network file systems


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when this process dies, and no child inherits it.

    The file stays: if it were deleted, two jobs could each lock a file of that name.
    """
    with open(folder / LOCK, "ab") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise FileError(
                    f"another job is writing to {folder}; wait for it, or choose another folder"
                ) from None
        yield
