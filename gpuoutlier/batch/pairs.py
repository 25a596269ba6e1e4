"""Pairs images by name, with one reference, or in the order of a series."""

import collections
import itertools
import math
import os
import posixpath
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..io.rasters import files_of
from ..options import spelled
from .dates import in_time
from .finding import FoundFile
from .items import Item


def matched(references: Sequence[FoundFile], images: Sequence[FoundFile]) -> list[Item]:
    """Each image with the reference of its name, or else with the one whose stars matched alike.

    Whatever is left over is an item that fails.
    """
    references, images = _own(references, images), _own(images, references)
    by_stem, by_stars = collections.defaultdict(list), collections.defaultdict(list)
    for reference in references:
        by_stem[_composed(reference.stem)].append(reference)
        by_stars[_starred(reference)].append(reference)
    items, used = [], set()
    for image in images:
        alike = by_stem[_composed(image.stem)] or by_stars[_starred(image) or None]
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


def _own(files: Sequence[FoundFile], others: Sequence[FoundFile]) -> list[FoundFile]:
    """`a_test.jpg` belongs to `*_test.jpg`, not to the looser `*.jpg` on the other side."""
    lengths = {file.path: len("".join(file.stars)) for file in others if file.stars}
    return [file for file in files if len("".join(file.stars)) <= lengths.get(file.path, math.inf)]


def _starred(file: FoundFile) -> Any:
    return tuple(map(_composed, file.stars))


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
        for earlier, later in itertools.pairwise(in_time(members, lambda frame: frame.name)):
            items.append(later.item("image", reference=earlier.path))
    return items
