"""Expands many patterns over the same folders, each of which is listed only once."""

import contextlib
import fnmatch
import glob
import os
import re


class Listings:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # of each folder, each between two NULs

    def names(self, folder: str) -> list[str]:
        return self._joined(folder).split("\0")[1:-1]

    def glob(self, pattern: str) -> list[str]:
        """As `glob.glob` with `recursive`, in any order."""
        if glob.escape(pattern) == pattern or "**" in pattern or os.name == "nt":
            return glob.glob(pattern, recursive=True)
        above, last = os.path.split(pattern)
        return [
            os.path.join(folder, name)
            for folder in (self.glob(above) if above else [""])
            for name in fnmatch.filter(self._holding(folder, _longest_literal(last)), last)
            if last.startswith(".") or not name.startswith(".")
        ]

    def _holding(self, folder: str, text: str) -> list[str]:
        """Searching one string is hundreds of times as quick as matching each name."""
        if not text:
            return self.names(folder)
        joined, found, end = self._joined(folder), [], 0
        while (place := joined.find(text, end)) >= 0:
            end = joined.index("\0", place)
            found.append(joined[joined.rindex("\0", 0, place) + 1 : end])
        return found

    def _joined(self, folder: str) -> str:
        if folder not in self._names:
            self._names[folder] = "\0"
            with contextlib.suppress(OSError):
                self._names[folder] = "\0".join(["", *sorted(os.listdir(folder or ".")), ""])
        return self._names[folder]


def _longest_literal(pattern: str) -> str:
    return max(re.split(r"[*?]|\[.*\]", pattern), key=len)
