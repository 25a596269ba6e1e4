"""Holds the runs of open regions until they close.

Renaming every run after each row of tiles would take quadratic time for a long region. So runs
lie on a few shelves, each less than half the size of the one before, and only the labels of
their bundles are renamed.
"""

from typing import NamedTuple

import numpy as np

from .joining import ranges, renumbered

Labelled = tuple[np.ndarray, np.ndarray]  # runs, and the region of each


def gathered(parts: list[Labelled]) -> Labelled:
    runs, labels = zip(*parts, strict=True)
    return np.concatenate(runs), np.concatenate(labels)


class Shelf(NamedTuple):
    runs: np.ndarray
    labels: np.ndarray  # of each bundle, like the two below
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, runs: np.ndarray, labels: np.ndarray) -> "Shelf":
        sizes = np.bincount(labels)
        used = np.flatnonzero(sizes).astype(np.int32)
        starts = np.cumsum(sizes) - sizes
        return cls(runs[np.argsort(labels, kind="stable")], used, starts[used], sizes[used])

    def only(self, chosen: np.ndarray, names: np.ndarray) -> "Shelf":
        return Shelf(self.runs, names[chosen], self.starts[chosen], self.sizes[chosen])

    def contents(self) -> Labelled:
        return self.runs[ranges(self.starts, self.sizes)], np.repeat(self.labels, self.sizes)


class Backlog:
    def __init__(self) -> None:
        self._shelves: list[Shelf] = []

    def put(self, runs: np.ndarray, labels: np.ndarray) -> None:
        if not len(runs):
            return
        parts, size = [(runs, labels)], len(runs)
        while self._shelves and self._shelves[-1].sizes.sum() <= 2 * size:
            parts.append(self._shelves.pop().contents())
            size += len(parts[-1][0])
        self._shelves.append(Shelf.of(*gathered(parts)))

    def take(self, joined: np.ndarray, is_open: np.ndarray) -> list[Labelled]:
        """Region k is now part of `joined[k]`. Returns what has closed, and renumbers the rest."""
        closed, shelves, numbers = [], [], renumbered(is_open)
        for shelf in self._shelves:
            labels = joined[shelf.labels]
            stays = is_open[labels]
            if not stays.all():
                closed.append(shelf.only(~stays, labels).contents())
            if stays.any():
                rest = shelf.only(stays, numbers[labels])
                mostly_gone = 2 * rest.sizes.sum() < len(rest.runs)
                shelves.append(Shelf.of(*rest.contents()) if mostly_gone else rest)
        self._shelves = shelves
        return closed
