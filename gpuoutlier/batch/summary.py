"""The report as a table for a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from ..io.tables.numerals import inert
from .report import DONE, Record
from .views import VIEWS, verdict_of

_ENCODING = "utf-8-sig"  # Excel needs the mark.


def _header(command: str) -> list[str]:
    view = VIEWS[command]
    return ["name", "verdict", "reason", *view.columns, *view.inputs, "notes", "release"]


def is_summary(data: bytes) -> bool:
    """Once a reader has added a column, or a spreadsheet has saved it, it is theirs."""
    return not data or any(data.startswith(summary_of(command, [])) for command in VIEWS)


def summary_of(command: str, records: Sequence[Record]) -> bytes:
    view, text = VIEWS[command], io.StringIO()
    # Quoted, since a spreadsheet may also split at a semicolon in a name.
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    writer.writerow(_header(command))
    for record in records:
        summary = record["summary"] if record["status"] == DONE else {}
        cells = [
            record["name"], verdict_of(record), record.get("error") or summary.get("reason"),
            *map(summary.get, view.columns), *map(record["inputs"].get, view.inputs),
            summary.get("notes") or None, record.get("release"),
        ]  # fmt: skip
        writer.writerow(map(_cell, cells))
    return text.getvalue().encode(_ENCODING, "backslashreplace")


def _cell(value: Any) -> Any:
    value = "; ".join(value) if isinstance(value, list) else value
    return inert(value) if isinstance(value, str) else value
