"""Names the bands of a date's files, and chooses among them."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .file import COLOURS, Band, RasterFile

_VISIBLE = "b4", "b3", "b2"  # of Sentinel-2, and of Landsat 8 and 9


class ChosenBand(NamedTuple):
    file: RasterFile
    band: Band
    name: str


def choose(
    files: list[RasterFile], wanted: Sequence[int | str] | None, label: str
) -> list[ChosenBand]:
    stack = _stack(files)
    if wanted is None:
        return stack
    wanted = [wanted] if isinstance(wanted, int | str) else wanted
    positions = [_find(stack, key, label) for key in wanted]
    if not positions:
        raise InputError("bands is empty; leave it out to compare them all")
    for position in positions:
        if positions.count(position) > 1:
            raise InputError(f"{label}: band {_listed(stack, [position])} is chosen twice")
    return [stack[position] for position in positions]


def shown_bands(chosen: list[ChosenBand]) -> tuple[int, ...]:
    """Red, green and blue, or one grey."""
    names = [_folded(choice.name) for choice in chosen]
    early_landsat = re.match(r"LT0[45]|LE07", chosen[0].file.path.name)
    for words in (("red", "green", "blue"), ("b3", "b2", "b1") if early_landsat else _VISIBLE):
        # The shortest name wins, since "red edge" is not red.
        found = [min((n for n in names if f" {w} " in n), key=len, default="") for w in words]
        if all(found):
            return tuple(map(names.index, found))
    meanings = [choice.band.meaning for choice in chosen]
    if all(colour in meanings for colour in COLOURS):
        return tuple(map(meanings.index, COLOURS))
    if len(chosen) in (12, 13):  # Sentinel-2 begins with a band for aerosols.
        return 3, 2, 1
    # Satellites store their bands from blue upwards.
    return (2, 1, 0) if len(chosen) > 3 else (0, 1, 2) if len(chosen) == 3 else (0,)


def _stack(files: list[RasterFile]) -> list[ChosenBand]:
    words = [_words(file.path.stem) for file in files]
    common = set.intersection(*map(set, words))
    stack: list[ChosenBand] = []
    for file, own in zip(files, words, strict=True):
        distinct = [word for word in own if word not in common]
        likely = [word for word in distinct if re.fullmatch(r"[Bb]\d+[Aa]?", word)]
        name = "_".join(likely[-1:] or distinct) if len(file.bands) == 1 else ""
        for band in file.bands:
            stack.append(ChosenBand(file, band, band.description or name or str(len(stack) + 1)))
    return stack


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _folded(text: str) -> str:
    """B04 is b4, between separators so that only whole words match."""
    return f" {' '.join(re.sub(r'(?<![0-9])0+(?=[0-9])', '', w) for w in _words(text.lower()))} "


def _find(stack: list[ChosenBand], key: int | str, label: str) -> int:
    everything = range(len(stack))
    if not isinstance(key, str) or key.strip().isdecimal():
        try:
            number = int(key) if isinstance(key, str) else operator.index(key)
        except TypeError:
            raise InputError(f"a band is a number from 1 or a name, not {key!r}") from None
        found = [number - 1] if number - 1 in everything else []
    else:
        word = _folded(key)
        found = (
            [k for k in everything if key == stack[k].name]
            or [k for k in everything if word == _folded(stack[k].name)]
            or [k for k in everything if word in _folded(stack[k].file.path.stem)]
            or [k for k in everything if word.strip() and word in _folded(stack[k].name)]
        )
    if not found:
        raise InputError(f"{label} has no band {key}; its bands are {_listed(stack, everything)}")
    if len(found) > 1:
        raise InputError(
            f"{label} has several bands called {key}: {_listed(stack, found)}; give its number"
        )
    return found[0]


def _listed(stack: list[ChosenBand], positions: Sequence[int]) -> str:
    def describe(position: int) -> str:
        file, _, name = stack[position]
        facts = [name] if name != str(position + 1) else []
        facts += [file.path.name] if stack[0].file is not stack[-1].file else []
        return f"{position + 1} ({' in '.join(facts)})" if facts else str(position + 1)

    return ", ".join(map(describe, positions))
