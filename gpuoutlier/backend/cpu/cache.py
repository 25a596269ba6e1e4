"""Keeps the CPU's compiled kernels on disk."""

import contextlib
import functools
import hashlib
import logging
import os
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

_SHIPPED = Path(__file__).with_name("kernels")  # compiled when the wheel was built


def load(name: str) -> bytes | None:
    """What `save` was given, unless it is gone or damaged: such code would crash the process."""
    for folder in _SHIPPED, *_folders():
        with contextlib.suppress(OSError):
            kept = (folder / f"{name}.kernel").read_bytes()
            if kept == _sealed(name, code := kept[32:]):
                return code
    return None


def save(name: str, code: bytes) -> None:
    for folder in reversed(_folders()):
        draft = folder / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_bytes(_sealed(name, code))
            draft.replace(folder / f"{name}.kernel")
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
        else:
            return
    _warn_once()


def _sealed(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest() + code


@functools.cache
def _warn_once() -> None:
    logging.getLogger("gpuoutlier").warning(
        "Compiled kernels cannot be kept; set GPUOUTLIER_CACHE_DIR to a writable folder."
    )


@functools.cache
def _folders() -> list[Path]:
    """The places to look in, up to the first that is writable."""
    folders = []
    for folder in _candidates():
        folders.append(folder)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # Not `tempfile`, which on Windows tries name after name in a forbidden folder.
            (probe := folder / f"{secrets.token_hex(8)}.tmp").touch()
            probe.unlink()
            break
    return folders


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("GPUOUTLIER_CACHE_DIR"):
        yield Path(chosen).absolute()
    yield Path(__file__).with_name("__pycache__")  # Whoever can write here can change the code.
    from platformdirs import user_cache_path

    own = user_cache_path("gpuoutlier", appauthor=False)
    if sys.platform == "win32":
        yield own
        return
    if own.is_absolute():  # A user with no home gets a literal "~".
        yield from _if_private(own)
    with contextlib.suppress(FileNotFoundError):  # There is no folder for temporary files.
        yield from _if_private(Path(tempfile.gettempdir(), f"gpuoutlier-{os.geteuid()}"))


def _if_private(folder: Path) -> list[Path]:
    """Loading a kernel runs it, so no other user may be able to fill or swap the folder."""
    try:
        folder = Path(os.path.realpath(folder.parent), folder.name)
        for new in (folder.parent, folder):
            new.mkdir(0o700, parents=True, exist_ok=True)
        own, *above = (path.lstat() for path in (folder, *folder.parents))
    except OSError:
        return []
    user, shared = os.geteuid(), stat.S_IWGRP | stat.S_IWOTH
    owners = user, 0, above[-1].st_uid  # In a user namespace, root has another number.
    is_own = stat.S_ISDIR(own.st_mode) and own.st_uid == user and not own.st_mode & shared
    is_fixed = all(
        parent.st_uid in owners and (parent.st_mode & stat.S_ISVTX or not parent.st_mode & shared)
        for parent in above
    )
    return [folder] if is_own and is_fixed else []
