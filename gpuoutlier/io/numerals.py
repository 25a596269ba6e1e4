"""Numbers as people and spreadsheets write them: 1,234.5 or 1.234,5, with signs and units."""

import functools
import math
import re
import unicodedata

import numpy as np

MARKS = (".", ",")
_MISSING = {"", "-", "--", "?", ".", "na", "n/a", "nan", "null", "none", "inf", "-inf"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_UNITS = "%$€£¥ "
_NEGATIVE = re.compile(r"-(.*)|(.*)-|\((.*)\)")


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
    text = text.strip(_UNITS)
    negative = _NEGATIVE.fullmatch(text)
    text = (negative[negative.lastindex or 0] if negative else text.removeprefix("+")).strip(_UNITS)
    if not _pattern(mark).fullmatch(text):
        return None
    value = float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
    return -value if negative else value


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
