"""How the commands print a summary."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import typer

Lines = list[tuple[str, str]]  # each with its label, which may be empty
_PLAIN_SYMBOLS = {"²": "^2", "°": " degrees"}


def show(summary: dict[str, Any], as_json: bool, lines_of: Callable[..., Lines], at: int) -> None:
    """In words, its notes and outputs come last, and the texts start `at` this column or later."""
    if as_json:
        typer.echo(json.dumps(summary))
        return
    lines = lines_of(summary)
    lines += [("Note", note) for note in summary.get("notes", ())]
    lines += [("Wrote", f"{path} ({kind})") for kind, path in summary.get("outputs", {}).items()]
    at = max(at, *(len(label) + 2 for label, _ in lines))
    for label, text in lines:
        typer.echo(f"{label and label + ':':{at}}{_encodable(printable(text))}")


def _encodable(text: str) -> str:
    """A locale that lacks a unit's symbol must not cost the summary."""
    for sign, plain in _PLAIN_SYMBOLS.items():
        if not sign.encode(getattr(sys.stdout, "encoding", None) or "utf-8", "ignore"):
            text = text.replace(sign, plain)
    return text


def printable(text: str) -> str:
    """A name may hold control characters, or bytes that the terminal would refuse."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def labelled(label: str, texts: Iterable[str]) -> Lines:
    """Only the first line shows the label."""
    return [("" if k else label, text) for k, text in enumerate(texts)]


def table(rows: list[dict[str, str]]) -> list[str]:
    """With a column for each key that any row has."""
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return aligned([titles, *([row.get(title, "") for title in titles] for row in rows)])


def aligned(lines: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)).rstrip() for line in lines]
