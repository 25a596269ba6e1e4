"""Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5, with signs and units."""

import collections
import contextlib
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


_PLAIN = {mark: f"-+0123456789{mark}eEnNaA \n".encode() for mark in MARKS}
_STEP = 256  # cells that one odd cell slows down


def parse_column(cells: list[str], mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are no number."""
    values, bad = np.empty(len(cells)), np.zeros(len(cells), bool)
    known = functools.cache(functools.partial(parse, mark=mark))
    for start in range(0, len(cells), _STEP):
        some, part = cells[start : start + _STEP], slice(start, start + _STEP)
        if not "".join(some).encode("ascii", "replace").translate(None, _PLAIN[mark]):
            with contextlib.suppress(ValueError):  # Most cells are plain, and this is far quicker.
                values[part] = [float(cell.replace(",", ".") or "nan") for cell in some]
                continue
        parsed = list(map(known, some))
        values[part], bad[part] = np.array(parsed, float), [value is None for value in parsed]
    return values, bad


def inert(cell: str) -> str:
    """A spreadsheet would take some text for a formula."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + cell if risky and is_text(cell) else cell
