"""How the commands print a summary."""

import json
from collections.abc import Callable
from typing import Any

import typer

Lines = list[tuple[str, str]]  # each with its label, which may be empty


def show(summary: dict[str, Any], as_json: bool, lines_of: Callable[..., Lines], at: int) -> None:
    """In words, its notes and outputs come last, and the texts start `at` this column."""
    if as_json:
        typer.echo(json.dumps(summary))
        return
    lines = lines_of(summary)
    lines += [("Note", note) for note in summary.get("notes", ())]
    lines += [("Wrote", f"{path} ({kind})") for kind, path in summary.get("outputs", {}).items()]
    for label, text in lines:
        typer.echo(f"{label and label + ':':{at}}{printable(text)}")


def printable(text: str) -> str:
    """A name may hold control characters, or bytes that the terminal would refuse."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def share_of(count: int, total: int) -> str:
    return f"{count:,} of {total:,} points ({count / max(total, 1):.2%})"


def table(rows: list[dict[str, str]]) -> list[str]:
    """With a column for each key that any row has."""
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)).rstrip() for line in lines]
