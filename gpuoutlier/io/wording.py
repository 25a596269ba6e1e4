"""Numbers and units as people read them. JSON and CSV hold the exact values."""

import math

_MOST_DIGITS, _MOST_DECIMALS = 12, 9
_SYMBOLS = {
    "metre": "m", "meter": "m", "kilometre": "km", "centimetre": "cm", "millimetre": "mm",
    "foot": "ft", "us survey foot": "US ft", "yard": "yd",
}  # fmt: skip


def counted(count: int, noun: str) -> str:
    """`noun` is singular, and its plural adds an s."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """It is 0% or 100% only if that is exact."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.{0 if share in (0, 1) else 2 if share < 0.09995 else 1}%}"


def share_of(count: int, total: int, noun: str) -> str:
    return f"{count:,} of {counted(total, noun)} ({percent(count / max(total, 1))})"


def significant(value: float, digits: int = 3) -> str:
    """Only a value that is very large or very small gets an exponent."""
    text = f"{value:z.{digits}g}"
    return f"{float(text):,.0f}" if 10**digits <= abs(float(text)) < 1e15 else text


def rounded(value: float, step: float) -> str:
    """Down to the decimal place of `step`. There are no separators, so that it can be pasted."""
    decimals = max(-math.floor(math.log10(step)), 0)
    if decimals > _MOST_DECIMALS or abs(value) >= 1e15:
        return f"{round(value, decimals):z.{_MOST_DIGITS}g}"
    return f"{value:z.{decimals}f}"


def digits_for(value: float, step: float) -> int:
    """The significant digits that hold a number as large as `value` to within `step`."""
    return min(math.ceil(math.log10(max(value / step, 100))) + 1, _MOST_DIGITS)


def symbol(unit: str) -> str:
    """Of a unit of length, as a CRS names it. A rare one keeps its name."""
    return _SYMBOLS.get(unit.lower(), unit)


def with_unit(number: str, unit: str | None) -> str:
    return f"{number} {symbol(unit)}" if unit else number


def area(value: float, unit: str) -> str:
    """`unit` is a summary's `area_unit`."""
    if unit == "pixel":
        return counted(round(value), unit)
    side = symbol(unit.removeprefix("square "))
    if side == "m" and value >= 999_500:
        value, side = value / 1e6, "km"
    return f"{significant(value)} {'map units' if side == 'map unit' else side}²"
