"""Pairs images by name, with one reference, or in the order of a series."""

import collections
import itertools
import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence

from ..errors import InputError
from ..io.names import natural
from ..io.rasters import files_of
from ..options import spelled
from .finding import FoundFile
from .items import Item

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0\d|1[0-2])[-_./]?([0-3]\d)")
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d(?!\d)")


def matched(references: Sequence[FoundFile], images: Sequence[FoundFile]) -> list[Item]:
    """Each image with the reference of its name. Whatever is left over is an item that fails."""
    by_stem = collections.defaultdict(list)
    for reference in references:
        by_stem[_composed(reference.stem)].append(reference)
    items, used = [], set()
    for image in images:
        alike = by_stem[_composed(image.stem)]
        same = [file for file in alike if _composed(file.name) == _composed(image.name)] or alike
        used.update(same)
        if len(same) == 1:
            items.append(image.item("image", reference=same[0].path))
        elif same:
            names = " and ".join(file.name for file in same)
            problem = f"{names} could each be its reference; use {spelled('pair_list')}"
            items.append(image.item("image", problem))
        else:
            items.append(image.item("image", f"no reference is named like {image.path}"))
    return items + [
        reference.item("reference", f"no image is named like {reference.path}")
        for reference in references
        if reference not in used
    ]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # Names that passed through macOS are decomposed.


def against(reference: str | list[str], images: Sequence[FoundFile]) -> list[Item]:
    """The reference may lie among the images."""
    own = set(map(os.path.abspath, files_of(reference)))
    return [image.item("image", reference=reference) for image in images if image.path not in own]


def consecutive(frames: Sequence[FoundFile], *, by_folder: bool) -> list[Item]:
    """Each frame against the one before, in one series or in one for each folder."""
    series = collections.defaultdict(list)
    for frame in frames:
        series[posixpath.dirname(frame.name) if by_folder else ""].append(frame)
    items = []
    for members in series.values():
        if len(members) == 1:
            hint = "; a pattern makes one series of several folders" * by_folder
            items.append(
                members[0].item("image", f"{members[0].path} is alone in its series{hint}")
            )
        for earlier, later in itertools.pairwise(_in_time(members)):
            items.append(later.item("image", reference=earlier.path))
    return items


def _in_time(frames: list[FoundFile]) -> list[FoundFile]:
    """By date if all have one: S2A and S2B, or LC08 and LC09, would otherwise sort apart."""
    keys = {}
    for frame in frames:
        name = posixpath.basename(frame.name)
        if date := _YEAR_FIRST.search(name) or _YEAR_FIRST.search(frame.name):
            keys[frame] = date.groups(), natural(date.string[date.end() :])
    if len(keys) == len(frames):
        return sorted(frames, key=keys.__getitem__)
    if len({date[0] for frame in frames if (date := _YEAR_LAST.search(frame.name))}) > 1:
        raise InputError(
            f"cannot put {frames[0].name} and the rest of its series in order, as their dates end "
            f"in the year; name them like 2024-03-31, or use {spelled('pair_list')}"
        )
    return frames
