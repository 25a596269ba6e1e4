"""The items of a batch, and names for them that no file system confuses."""

import collections
import hashlib
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Item(NamedTuple):
    name: str  # of its outputs: a relative path with forward slashes and no suffix
    inputs: dict[str, Any]  # by keyword: an absolute path or pattern, or a list of them
    problem: str | None = None  # why it cannot run
    longer_names: tuple[str, ...] = ()  # to take, in turn, while another item has its name


class Job(NamedTuple):
    """An item is `function(**shared, **item.inputs, **options, **settings, **outputs)`."""

    command: str
    function: Callable[..., dict[str, Any]]
    items: Sequence[Item]
    suffixes: Callable[[Item], dict[str, str]]  # of an item's outputs, by kind
    shared: dict[str, Any]  # inputs that every item reads
    options: dict[str, Any]  # A change to these calls for new outputs,
    settings: dict[str, Any]  # and a change to these does not.
    lists: tuple[str, ...] = ()  # that named the items; no output may replace one
    needs: tuple[
        str, ...
    ] = ()  # keys of a summary; an earlier release's item without one is redone


class OutputKind(NamedTuple):
    folder: str
    keyword: str


SUMMARY = "summary.csv"
OUTPUTS = {
    "mask": OutputKind("masks", "mask"),
    "thumbnail": OutputKind("thumbnails", "thumbnail"),
    "flip": OutputKind("flips", "flip"),
    "difference": OutputKind("differences", "difference"),
    "overlay": OutputKind("overlays", "overlay"),
    "score": OutputKind("scores", "score"),
    "regions": OutputKind("regions", "regions"),
    "labelled": OutputKind("labelled", "output"),
    "inliers": OutputKind("inliers", "inliers"),
    "outliers": OutputKind("outliers", "outliers"),
    "cleaned": OutputKind("cleaned", "cleaned"),
    "strays": OutputKind("strays", "strays"),
    "appeared": OutputKind("appeared", "appeared"),
    "vanished": OutputKind("vanished", "vanished"),
    "plot": OutputKind("plots", "plot"),
}


def folded(name: str) -> str:
    """Windows and macOS take names that fold alike for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def distinctly_named(items: Sequence[Item]) -> list[Item]:
    """All who share a name give it up, so that no name depends on the order of the items."""
    named = list(items)
    while True:
        sharers = collections.defaultdict(list)
        for k, item in enumerate(named):
            sharers[folded(item.name)].append(k)
        if len(sharers) == len(named):
            return named
        for group in sharers.values():
            if len(group) > 1:
                seen: collections.Counter[str] = collections.Counter()
                for k in group:
                    named[k] = _renamed(named[k], seen)


def _renamed(item: Item, seen: collections.Counter[str]) -> Item:
    if item.longer_names:
        return item._replace(name=item.longer_names[0], longer_names=item.longer_names[1:])
    inputs = ascii(item.inputs)
    seen[inputs] += 1  # A list may hold one pair twice.
    tag = hashlib.sha256(f"{inputs}{seen[inputs]}".encode()).hexdigest()[:6]
    return item._replace(name=f"{item.name}~{tag}")
