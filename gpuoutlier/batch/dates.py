"""Puts the files of a series in the order of time, and gives each date its cloud mask."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import InputError
from ..io.names import date_in, natural, year_last_in
from ..io.rasters import files_of
from ..io.rasters.sources import names_of, split_selector
from .finding import Finder, source_of


def in_time[Frame](frames: Sequence[Frame], name_of: Callable[[Frame], str]) -> list[Frame]:
    """By date if all have one: S2A and S2B, or LC08 and LC09, would otherwise sort apart."""
    names = list(map(name_of, frames))
    dates = [date for name in names if (date := date_in(name))]
    if len(dates) == len(frames) and len({date.groups() for date in dates}) > 1:
        keys = [(date.groups(), natural(date.string[date.end() :])) for date in dates]
        return [frames[k] for k in sorted(range(len(frames)), key=keys.__getitem__)]
    if len({date[0] for name in names if (date := year_last_in(name))}) > 1:
        raise InputError(
            f"cannot put {names[0]} and the rest of its series in order, as their dates end in "
            "the year; name them like 2024-03-31"
        )
    return list(frames)


def dates_and_clouds(
    finder: Finder, typed: Sequence[str], clouds: Sequence[str]
) -> tuple[list[Any], list[Any] | None]:
    """One text is a folder or a pattern of all the dates. Of several, each is a date."""
    masks = _ordered(finder, clouds) if clouds else []
    taken = {os.path.abspath(path) for path in files_of(masks)}
    dates = [one for one in _ordered(finder, typed) if os.path.abspath(_name(one)) not in taken]
    if not clouds:
        return dates, None
    days, mask_days = ([_day(one) for one in sources] for sources in (dates, masks))
    if None not in days + mask_days and len(set(days)) == len(days):
        by_day: dict[Any, list[str]] = {day: [] for day in days}
        for day, mask in zip(mask_days, masks, strict=True):
            if day not in by_day:
                raise InputError(f"the cloud mask {_name(mask)} is of a date that has no image")
            by_day[day] += names_of(mask)
        return dates, list(by_day.values())
    if len(masks) != len(dates):
        raise InputError(
            f"there are {len(masks)} cloud masks for {len(dates)} dates; give one for each, or "
            "put a date such as 2024-03-31 in every name"
        )
    return dates, masks


def _ordered(finder: Finder, typed: Sequence[str]) -> list[Any]:
    if len(typed) == 1:
        text, selector = split_selector(typed[0])
        files = in_time(finder.find([text]), lambda file: file.name)
        return [f"{file.path}:{selector}" if selector else file.path for file in files]
    if list(typed) == sorted(typed):  # as a shell expands a pattern, with frame10 before frame2
        typed = sorted(typed, key=natural)
    return in_time([one if split_selector(one)[1] else source_of(one) for one in typed], _name)


def _name(source: Any) -> str:
    return names_of(source)[0]


def _day(source: Any) -> tuple[str, ...] | None:
    return found.groups() if (found := date_in(_name(source))) else None
