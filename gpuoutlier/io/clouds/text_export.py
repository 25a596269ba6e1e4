"""Columns from another format as text."""

import csv
from pathlib import Path

import numpy as np

from ..tables.numerals import inert
from .source import Columns, cells_of

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_STEP = 1 << 16  # rows held as text at once


def export(path: Path, columns: Columns) -> None:
    delimiter = _DELIMITERS.get(path.suffix.lower(), " ")
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        if delimiter == " ":  # Readers of XYZ expect no header, but skip a comment.
            writer.writerow(["#", *("_".join(name.split()) for name in columns)])
        else:
            writer.writerow(map(inert, columns))
        for start in range(0, len(next(iter(columns.values()))), _STEP):
            parts = (
                _cells(column[start : start + _STEP], delimiter) for column in columns.values()
            )
            writer.writerows(zip(*parts, strict=True))


def _cells(column: np.ndarray, delimiter: str) -> list[str]:
    cells = cells_of(column)
    if column.dtype.kind in "iuf":
        return cells
    if delimiter == " ":
        return [cell.strip() or "nan" for cell in cells]
    return list(map(inert, cells))
