"""Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5, with signs and units."""

import collections
import functools
import math
import re
import unicodedata

import numpy as np

MARKS = (".", ",")
_MISSING = {"", "-", "--", "?", ".", "na", "n/a", "null", "none"}
# Microsoft's C library prints -nan(ind), or 1.#INF00 and 1.#QNAN0, which it rounds like digits.
_NOT_FINITE = re.compile(
    r"(?i)([-+]?)(?:(inf|infinity|∞|1[.,]#INF0*(?:e\+0+)?)"
    r"|nan(?:\(\w*\))?|1[.,](?:#[IJQRS][A-Z]*0*(?:e\+0+)?|\$))"
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_UNITS = "%$€£¥ "
_NEGATIVE = re.compile(r"-(.*)|(.*)-|\((.*)\)")
_QUANTITY = re.compile(r"(.*\d)\s*((?:[^\W\d_]|[°℃℉₹₽₩])(?:[^\W\d_]|[/°.]){0,9}|[cmk]?m[23])")
# As in 12B, 1.2M, 5k, 4th, 10 am and 3 Jan.
_NO_UNIT = re.compile(
    r"\d+[A-Z]|.*\d[kKMB]"
    r"|.*\d\s*(?i:st|nd|rd|th|[ap]m|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)"
)


@functools.cache
def _pattern(mark: str) -> re.Pattern[str]:
    group = "[ '\N{RIGHT SINGLE QUOTATION MARK}"
    group += ",]" if mark == "." else ".]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return re.compile(rf"(?:{whole}(?:\{mark}\d*)?|\{mark}\d+)(?:[eE][+-]?\d+)?", re.ASCII)


def parse(cell: str, mark: str) -> float | None:
    """NaN for a missing value; None if it is no number with this decimal mark."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in _MISSING or _SPREADSHEET_ERROR.fullmatch(text):
        return math.nan
    if special := not_finite(text):
        return float(special)
    text = text.strip(_UNITS)
    negative = _NEGATIVE.fullmatch(text)
    text = (negative[negative.lastindex or 0] if negative else text.removeprefix("+")).strip(_UNITS)
    if not _pattern(mark).fullmatch(text):
        return None
    value = float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
    return -value if negative else value


def not_finite(word: str) -> str | None:
    """Python's spelling of a NaN or an infinity, if the word is one."""
    match = _NOT_FINITE.fullmatch(word)
    return match and (match[1] + "inf" if match[2] else "nan")


def is_text(cell: str) -> bool:
    return all(parse(cell, mark) is None for mark in MARKS)


def is_number(cell: str) -> bool:
    return any(
        value is not None and math.isfinite(value) for value in (parse(cell, m) for m in MARKS)
    )


def unit_of(cell: str) -> str | None:
    match = _QUANTITY.fullmatch(cell.strip())
    return match[2] if match and is_number(match[1]) and not _NO_UNIT.fullmatch(match[0]) else None


def usual_unit(cells: list[str]) -> str | None:
    """The unit that most of the cells have, as in 12.5 kg."""
    units = collections.Counter(map(unit_of, cells))
    return next((unit for unit, count in units.items() if 2 * count > len(cells)), None)


_PLAIN = {mark: re.compile(rf"[-+\d{mark}eE\n]*", re.ASCII) for mark in MARKS}


def parse_column(cells: list[str], mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are no number."""
    if _PLAIN[mark].fullmatch(joined := "\n".join(cells)):
        try:  # Most columns are plain, and this is many times quicker.
            values = np.array(
                [float(text or "nan") for text in joined.replace(",", ".").split("\n")]
            )
            if len(values) == len(cells):
                return values, np.zeros(len(cells), bool)
        except ValueError:
            pass
    known = {cell: parse(cell, mark) for cell in set(cells)}
    parsed = [known[cell] for cell in cells]
    return np.array(parsed, float), np.array([value is None for value in parsed], bool)
