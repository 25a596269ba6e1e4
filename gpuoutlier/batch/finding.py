"""Finds the inputs in folders and patterns, in the order in which a person would list them."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import FileError
from ..io.names import is_companion, natural
from ..io.rasters.parts import split_part
from .items import OUTPUTS, SUMMARY, Item
from .locking import LOCK

IMAGE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2", ".vrt", ".img", ".bmp", ".gif", ".webp",
    ".pgm", ".ppm", ".pnm",
)  # fmt: skip
_CLUTTER = re.compile(r"^(thumbs\.db|desktop\.ini|__macosx|@eadir)$|^\.")
_OUTPUT_FOLDERS = {kind.folder for kind in OUTPUTS.values()}


class FoundFile(NamedTuple):
    path: str  # absolute
    name: str  # within the folder that was searched, with forward slashes
    stars: tuple[str, ...] = ()  # what the wildcards of its pattern matched

    @property
    def stem(self) -> str:
        return os.path.splitext(self.name)[0]

    def item(self, keyword: str, problem: str | None = None, **others: Any) -> Item:
        """An item named after this file."""
        inputs = {**others, keyword: self.path}
        return Item(self.stem, inputs, problem, (self.name,))


def is_pattern(text: str) -> bool:
    return glob.escape(text) != text and not os.path.lexists(text)


def source_of(text: str, folder: str = "") -> str | list[str]:
    """One image as typed, relative to `folder`: a file, a pattern, or names joined by commas."""
    if "," in text and not os.path.lexists(os.path.join(folder, text)):
        return [within(folder, name.strip()) for name in text.split(",")]
    return within(folder, text)


def within(folder: str, text: str) -> str:
    """Before a pattern, a folder such as `site [2024]` must not become part of it."""
    file, part = split_part(text)
    if part is not None:
        return text.replace(file, os.path.join(folder, file), 1)
    whole = os.path.join(folder, text)
    if glob.escape(text) == text or os.path.lexists(whole):
        return whole
    return os.path.join(glob.escape(folder), text)


def _stars_of(text: str) -> Callable[[str], tuple[str, ...]]:
    """Gives what each run of wildcards in this pattern matched in a path."""
    if not is_pattern(text):
        return lambda _: ()
    fixed = re.split(r"(?:\*\*/|[*?]|\[[^]]+\])+", os.path.normpath(text).replace(os.sep, "/"))
    fixed[0] = os.path.abspath(fixed[0] + "*").replace(os.sep, "/")[:-1]
    # As in `fnmatch`, all but the last are atomic, so that many stars take no exponential time.
    middle = "".join(f"(?>(.*?){re.escape(part)})" for part in fixed[1:-1])
    pattern = re.compile(f"{re.escape(fixed[0])}{middle}(.*){re.escape(fixed[-1])}", re.DOTALL)

    def stars(path: str) -> tuple[str, ...]:
        found = pattern.fullmatch(path.replace(os.sep, "/"))
        return found.groups() if found else ()

    return stars


def _is_summary(path: str) -> bool:
    folder, name = os.path.split(path)
    return name == SUMMARY and os.path.exists(f"{folder}/{LOCK}")


class Finder:
    """Passes over hidden files, sidecars and what any batch has written."""

    def __init__(self, suffixes: Collection[str], output: Path) -> None:
        self.suffixes, self.output = tuple(suffixes), os.path.realpath(output)
        self.passed_over: dict[str, None] = {}  # files of other kinds, in order

    def find(self, texts: Sequence[str]) -> list[FoundFile]:
        """The files in these folders, patterns and files, named from the folder they share."""
        roots, paths = [], dict[str, tuple[str, ...]]()
        for text in texts:
            root, files = self._search(text)
            roots.append(root)
            stars = _stars_of(text)
            paths |= {path: stars(path) for path in files if path not in paths}
        try:
            shared = len(os.path.join(os.path.commonpath(roots), ""))
        except ValueError:  # They are on different drives, whose letters are one character long.
            shared = len("C:/")
        found = (
            FoundFile(path, path[shared:].replace(os.sep, "/"), own) for path, own in paths.items()
        )
        return sorted(found, key=lambda file: natural(file.name))

    def _search(self, text: str) -> tuple[str, list[str]]:
        whole = os.path.abspath(text)
        if os.path.isdir(whole):
            if not (files := list(self._walk(whole, ()))):
                raise FileError(f"{text} holds no file that ends in {', '.join(self.suffixes)}")
            return whole, files
        if not is_pattern(text):
            if not os.path.lexists(whole):
                raise FileError(f"cannot read {text}: no such file or folder")
            return os.path.dirname(whole), [whole]
        fixed = itertools.takewhile(lambda part: glob.escape(part) == part, Path(text).parts)
        root = os.path.abspath(Path(*fixed))
        matches = [os.path.abspath(path) for path in glob.glob(text, recursive=True)]
        folders = {os.path.dirname(path) for path in matches}
        written = {folder for folder in folders if self._lies_in_outputs(folder, root)}
        files = [
            path
            for path in matches
            if os.path.dirname(path) not in written
            and not os.path.isdir(path)
            and self._is_wanted(path, named=not text.endswith("*"))
        ]
        if not files:
            raise FileError(f"no file matches {text}")
        return root, files

    def _walk(self, folder: str, above: tuple[str, ...]) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in above:  # a link that leads back up
            return
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            raise FileError(f"cannot read {folder}: {error.strerror}") from error
        for entry in entries:
            if not entry.is_dir():
                if self._is_wanted(entry.path):
                    yield entry.path
            elif not _CLUTTER.search(entry.name.lower()) and not self._holds_outputs(entry.path):
                yield from self._walk(entry.path, (*above, real))

    def _is_wanted(self, path: str, named: bool = False) -> bool:
        """A pattern that spells out a suffix asks for those files, whatever they are."""
        name = os.path.basename(path).lower()
        if _CLUTTER.search(name) or is_companion(name) or _is_summary(path):
            return False
        if named or name.endswith(self.suffixes):
            return True
        if not name.startswith("report."):
            self.passed_over[path] = None
        return False

    def _holds_outputs(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        return os.path.realpath(folder) == self.output or (
            name in _OUTPUT_FOLDERS
            and (os.path.realpath(parent) == self.output or os.path.exists(f"{parent}/{LOCK}"))
        )

    def _lies_in_outputs(self, folder: str, root: str) -> bool:
        return len(folder) > len(root) and (
            self._holds_outputs(folder) or self._lies_in_outputs(os.path.dirname(folder), root)
        )
