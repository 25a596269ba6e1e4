"""Keeps the CPU's compiled kernels on disk.

Numba's own cache raises if no folder is writable, ignores one that is filled but read-only, and
imports all that it could compile, SciPy included, before it loads anything.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir


def load(name: str, signature: tuple[Any, ...]) -> Any:
    """What `save` was given, or None."""
    for folder in _folders():
        with contextlib.suppress(Exception):  # A torn or stale file fails in many ways.
            kept_for, parts = pickle.loads((folder / _file_name(name)).read_bytes())
            if kept_for == signature:
                return CompileResult._rebuild(cpu_target.target_context, *parts)
    return None


def save(name: str, signature: tuple[Any, ...], compiled: Any) -> None:
    if compiled.library.has_dynamic_globals:  # It holds addresses in this process.
        return
    data = serialize.dumps((signature, compiled._reduce()))
    for folder in reversed(_folders()):
        draft = folder / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_bytes(data)
            draft.replace(folder / _file_name(name))
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
        else:
            return
    _warn_once()


@functools.cache
def _warn_once() -> None:
    logging.getLogger("gpuoutlier").warning(
        "Compiled kernels cannot be kept; set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def _file_name(name: str) -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    machine = hashlib.sha256(repr((numba.__version__, sys.version, processor)).encode())
    return f"{name}.{machine.hexdigest()[:12]}.nbc"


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
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "gpuoutlier").absolute()
    yield Path(__file__).with_name("__pycache__")  # Whoever can write here can change the code.
    own = Path(user_cache_dir("gpuoutlier", appauthor=False))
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
