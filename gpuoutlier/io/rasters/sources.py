"""From what the user typed to local files."""

import functools
import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...errors import FileError, InputError
from ..inputs import require_file
from ..names import is_companion, natural
from .parts import split_part

type Name = str | os.PathLike[str]
type Source = Name | Sequence[Name]
type Search = Callable[[str], list[str]]

_GLOB = functools.partial(glob.glob, recursive=True)
_SELECTOR = re.compile(r"(.+):(\w+=[^:/\\]*)", re.DOTALL)
_REMOTE = re.compile(r"[A-Za-z][\w+.-]+:[/\\]|[/\\]vsi")


def names_of(source: Source) -> list[str]:
    names = [source] if isinstance(source, str | os.PathLike) else source
    return [os.fspath(name) for name in names]


def files_of(source: Source, search: Search = _GLOB) -> list[Path]:
    """The files of a date or of things to ignore, with patterns expanded. None is opened."""
    names = (split_part(split_selector(name)[0])[0] for name in names_of(source))
    return [path for name in names for path in expand(name, search)]


def split_selector(name: str) -> tuple[str, str | None]:
    """`SCL.jp2:classes=3,8` is a file and a selector, unless a file has that very name."""
    match = _SELECTOR.fullmatch(name)
    if match and len(match[1]) > 1 and not os.path.exists(name):  # One letter is a drive.
        return match[1], match[2]
    return name, None


def expand(name: str, search: Search = _GLOB) -> list[Path]:
    if os.path.isfile(name):
        return [Path(name)]
    if not name:
        raise InputError("a file's name is empty")
    if not os.path.exists(name):
        if _REMOTE.match(name):
            raise FileError(f"cannot read {name}: only local files are read; download it first")
        if re.search(r"[*?[]", name):
            return _matches(name, search)
    require_file(Path(name))
    return [Path(name)]


def _matches(pattern: str, search: Search) -> list[Path]:
    found = [n for n in search(pattern) if os.path.isfile(n) and not is_companion(n)]
    if not found:
        raise FileError(f"cannot read {pattern}: no such file, and none matches it as a pattern")
    return [Path(name) for name in sorted(found, key=natural)]
