"""The report as one page that needs no server or network. `page.js` draws the items."""

import base64
import collections
import hashlib
import importlib.resources
import json
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from .items import SUMMARY
from .report import DONE, FAILED, OUTDATED, Record
from .views import NOT_JUDGED, VIEWS, View, verdict_of

_MARK = '<meta name="generator" content="gpuoutlier batch">'
_PICTURES = """<span id="pictures" role="group" aria-label="Pictures">
<button value="before">Before</button><button value="after">After</button><button
value="marked">Marked</button></span>
<label><input id="boxes" type="checkbox" checked> Boxes</label>
<span class="hint">Click a picture to flip it, or press F to flip all.</span>"""


def is_page(data: bytes) -> bool:
    return not data or _MARK.encode() in data


def page_of(command: str, records: Sequence[Record], total: int) -> bytes:
    """Names and messages reach it only as JSON, and the script sets them only as text."""
    view, shown = VIEWS[command], [record for record in records if record["status"] != OUTDATED]
    counts = collections.Counter(map(verdict_of, shown))
    verdicts = [one for one in (FAILED, *view.verdicts) if counts[one] or one != NOT_JUDGED]
    progress = [f"{len(shown) - counts[FAILED]:,} of {total:,} done"]
    if left := total - len(shown):
        progress.append(f"{left:,} still to do when this page was written")
    if outdated := len(records) - len(shown):
        progress.append(f"{outdated:,} outdated and not shown")
    buttons = "".join(
        f'<button value="{one}" class="{one}"><b>{counts[one]:,}</b> {one}</button>'
        for one in verdicts
    )
    orders = "".join(f"<option>{title}</option>" for title in (*view.orders, "Name"))
    data = json.dumps([_item(view, record) for record in shown], separators=(",", ":"))
    style, script = (
        importlib.resources.files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{_MARK}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src 'self' file:;
  style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>gpuoutlier batch {command}</title>
<style>{style}</style>
<nav id="verdicts" aria-label="Verdicts">{buttons}</nav>
<p id="counts">gpuoutlier batch {command}: {", ".join(progress)}.
<a href="{SUMMARY}">{SUMMARY}</a></p>
<header>
<input id="search" type="search" placeholder="Filter by name or note" aria-label="Filter">
<label>Sort <select id="order">{orders}</select></label>
<label><input id="reversed" type="checkbox"> Reversed</label>
{_PICTURES if command == "changes" else ""}
<output id="shown"></output>
</header>
<noscript>The items need JavaScript. {SUMMARY} lists them too.</noscript>
<main></main>
<div id="more"></div>
<script type="application/json" id="items">{data.replace("<", "\\u003c")}</script>
<script>{script}</script>
</html>
""".encode()


def _item(view: View, record: Record) -> dict[str, Any]:
    item = {"name": record["name"], "verdict": verdict_of(record)}
    if record["status"] != DONE:
        return item | {"lines": [record.get("error")], "links": {}}
    summary = record["summary"]
    return item | {
        "lines": [view.caption(summary), *summary.get("notes", [])],
        "links": {kind: quote(os.fsencode(path)) for kind, path in record["outputs"].items()},
        "ranks": [rank(summary) for rank in view.orders.values()],
        "size": [summary.get("width"), summary.get("height")],
        "boxes": summary.get("boxes"),
    }
