"""Tells the numbers that name or date a row from those that measure it."""

import re
from collections.abc import Sequence

import numpy as np

# These match a name as words in lower case, with one space between them.
_IDENTIFIER = re.compile(
    r"id( .*)?|(.* )?(u?u?id|code|key|sku|isbn|ean|zip|(zip|post|bar)code|(tele)?phone)"
    r"( (no|nr|number))?|(user|customer|order|product|item|sample|object|row)id|fid"
)
_NUMBERING = re.compile(r"(.* )?(no|nr|num|number|index|idx|row|serial|#)|unnamed \d+")
_DATE = re.compile(r"(date|datum|fecha)( .*)?|(.* )?(date|datetime|timestamp)|dob|birthdate")
_MOMENT = re.compile(
    r"(.* )?(date|datum|created|updated|modified|born|due|start|end|epoch|unix)( .*)?|.* (at|on)"
    r"|time|day|week|month|period|when"
)
# From about 1954 to 2064 in a spreadsheet's days; from 2001 in Unix seconds and milliseconds.
_CLOCKS = ((2e4, 6e4), (1e9, 3e9), (1e12, 3e12))
_PADDED = re.compile(r"\s*0\d{2,}\s*", re.ASCII)
_FEWEST = 10  # Fewer whole measurements could form a run by chance.


def role(name: str, values: np.ndarray, cells: Sequence[str]) -> str | None:
    """Why the column is no measurement, if it is none. `cells` are some of it, as typed."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    if numbers_rows(values):
        return "it numbers the rows"
    if _are_dates(words, values):
        return "dates"
    if not is_whole(values):  # ID is also an inner diameter.
        return None
    # NO is also a gas, and an index may be of air quality, but then they are short and repeat.
    numbered = _NUMBERING.fullmatch(words) and is_distinct(values)
    if (
        _IDENTIFIER.fullmatch(words)
        or (numbered and (values.min() >= 1000 or (np.diff(values) > 0).all()))
        or (any(map(_PADDED.fullmatch, cells)) and is_distinct(values) and values.min() >= 0)
    ):
        return "identifiers"
    return None


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def is_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def numbers_rows(values: np.ndarray) -> bool:
    """Also after the rows have been sorted, or a few of them deleted."""
    if len(values) < _FEWEST:
        return len(values) > 2 and bool((np.diff(values) == 1).all())
    span = float(values.max()) - float(values.min())
    return span < 1.25 * len(values) and is_whole(values) and is_distinct(values)


def _are_dates(words: str, values: np.ndarray) -> bool:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")  # A few may be mistyped.
    if _DATE.fullmatch(words) and not words.endswith("to date"):
        return True
    if _MOMENT.fullmatch(words) and any(least <= low <= high <= most for least, most in _CLOCKS):
        return True
    if not is_whole(values):
        return False
    if words == "year":
        return bool(1800 < low <= high < 2200)
    month, day = values // 100 % 100, values % 100  # as in 20240131
    on_calendar = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool(19_000_000 < low <= high < 21_000_000 and on_calendar.all())
