"""Decides which columns are the coordinates."""

import re
from collections.abc import Sequence

from ...errors import InputError
from ...options import spelled
from ..tables.columns import index_of

AXES = {
    2: ("x", "y"),
    3: ("x", "y", "z"),
    4: ("x1", "y1", "x2", "y2"),
    5: ("x", "y", "z", "u", "v"),
    6: ("x1", "y1", "z1", "x2", "y2", "z2"),
}
_UNIT = re.compile(r"\(.*\)|\[.*\]|[_ ](?:[cm]?m|ft|px)$")
_WORDS = {
    "x": ("easting", "east"),
    "y": ("northing", "north"),
    "z": ("elevation", "elev", "height"),
}
_FORMS = {
    "": ("{}", "{}coord", "{}coordinate", "pos{}", "position{}", "point{}", "points{index}"),
    "1": ("{}1", "src{}", "source{}", "{}src", "{}source"),
    "2": ("{}2", "dst{}", "target{}", "{}dst", "{}target"),
}
# Most usual first: beside a column z, a column height is something else.
_SPELLINGS = {
    axis + end: [form.format(axis, index=index) for form in forms] + [*(() if end else words)]
    for index, (axis, words) in enumerate(_WORDS.items())
    for end, forms in _FORMS.items()
}
_COORDINATES = tuple(_SPELLINGS)  # Beside no point in space, u or v is more likely a voltage.
_SPELLINGS |= {
    pixel: [pixel, f"pixel{axis}", f"image{axis}"] for pixel, axis in zip("uv", "xy", strict=True)
}
_OTHER = re.compile(
    r"|(point|pt|match)?(id|no|nr|number)|pt|point|index|unnamed\d+|name|label|class(ification)?"
    r"|score|weight|confidence|intensity|(in|out)lier|column\d+|lat(itude)?|lon(g|gitude)?"
)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", name.lower()))


def _find(names: Sequence[str], spellings: Sequence[str]) -> list[int]:
    keys = [_key(name) for name in names]
    best = next((spelling for spelling in spellings if spelling in keys), None)
    return [index for index, key in enumerate(keys) if key == best]


def _has(names: Sequence[str], axes: Sequence[str]) -> bool:
    return all(_find(names, _SPELLINGS[axis]) for axis in axes)


def names_axes(names: Sequence[str]) -> bool:
    return _has(names, AXES[2]) or _has(names, AXES[4])


def normal_columns(names: Sequence[str]) -> list[int]:
    found = [_find(names, [f"n{axis}", f"normal{axis}"]) for axis in AXES[3]]
    return [indices[0] for indices in found] if all(found) else []


def given_column(names: list[str], name: str) -> int:
    folded = {own.lower(): own for own in names}
    return index_of(names, name if name in names else folded.get(name.lower(), name))


def given_columns(names: list[str], columns: Sequence[str], widths: Sequence[int]) -> list[int]:
    if len(columns) not in widths:
        needed = " or ".join(map(str, widths))
        raise InputError(
            f"{needed} columns are needed, but {spelled('columns')} gives {len(columns)}"
        )
    indices = [given_column(names, name) for name in columns]
    if len(set(indices)) < len(indices):
        raise InputError(f"{spelled('columns')} gives a column twice: {', '.join(columns)}")
    return indices


def named_columns(names: list[str], widths: Sequence[int]) -> list[int]:
    width = max(widths) if _has(names, AXES[max(widths)][-1:]) else min(widths)
    axes = AXES[width]
    if width == 5 and _has(names, AXES[6][:5]) and not _has(names, AXES[6]):
        axes = AXES[6][:5]
    found = [_find(names, _SPELLINGS[axis]) for axis in axes]
    if width == 4 and _has(names, AXES[6]):
        problem = "it holds 3-D matches, but 2-D ones are needed"
    elif all(len(indices) == 1 for indices in found):
        return [indices[0] for indices in found]
    elif all(found):
        twice = next(axis for axis, indices in zip(axes, found, strict=True) if len(indices) > 1)
        problem = f"several columns could be {twice}"
    else:
        # Names such as time and voltage leave no doubt if there are just enough of them.
        rest = [index for index, name in enumerate(names) if not _OTHER.fullmatch(_key(name))]
        if len(rest) == width and not any(_has(names, [axis]) for axis in (*_COORDINATES, *axes)):
            return rest
        missing = [axis for axis, indices in zip(axes, found, strict=True) if not indices]
        problem = f"no column is named {' or '.join(missing)}"
    raise InputError(
        f"{problem}; choose {' '.join(axes)} with {spelled('columns', ...)} from {names}"
    )


def leading_columns(count: int, widths: Sequence[int]) -> list[int]:
    width = max(widths) if count >= max(widths) else min(widths)
    if count < width:
        raise InputError(
            f"{width} columns are needed ({' '.join(AXES[width])}), but it has {count}"
        )
    if width == 4 and count >= 6:
        raise InputError(
            f"its {count} columns have no names, and could be 2-D or 3-D matches; choose "
            f"x1 y1 x2 y2 with {spelled('columns', ...)}"
        )
    return list(range(width))
