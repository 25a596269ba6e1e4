"""The report as one page that needs no script, server or network."""

import html
import os
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from .report import DONE, FAILED, OUTDATED, Record

_MARK = '<meta name="generator" content="gpuoutlier batch">'
_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{_MARK}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'">
<style>
:root {{ color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }}
body {{ margin: 1.5rem }}
h1 {{ font-size: 1.4rem }}
h2, summary {{ font-size: 1.1rem; font-weight: 600 }}
summary {{ color: #d33; cursor: pointer }}
details > div {{ max-height: 40vh; overflow: auto }}
th, td {{ padding: .2rem 1rem .2rem 0; text-align: left; vertical-align: top }}
th, td, .name {{ white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext }}
th {{ min-width: 10rem }}
main {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1rem }}
figure {{ margin: 0; content-visibility: auto; contain-intrinsic-size: auto 20rem }}
img {{ display: block; width: 100%; aspect-ratio: 4/3; object-fit: contain; background: #8882 }}
.name {{ font-weight: 600 }}
</style>
"""


def is_page(data: bytes) -> bool:
    return not data or _MARK.encode() in data


def page_of(command: str, records: Sequence[Record], total: int) -> Iterator[bytes]:
    # A name that is not valid in the system's encoding is shown with escapes.
    return (part.encode("utf-8", "backslashreplace") for part in _parts(command, records, total))


def _parts(command: str, records: Sequence[Record], total: int) -> Iterator[str]:
    done, failed, outdated = (
        [record for record in records if record["status"] == status]
        for status in (DONE, FAILED, OUTDATED)
    )
    title = f"gpuoutlier batch {command}"
    counts = [f"{len(done):,} of {total:,} done", f"{len(failed):,} failed"]
    if left := total - len(done) - len(failed):
        counts.append(f"{left:,} still to do when this page was written")
    if outdated:
        counts.append(f"{len(outdated):,} outdated and not shown")
    yield f"{_HEAD}<title>{title}</title>\n<h1>{title}</h1>\n"
    yield f'<p id="counts">{", ".join(counts)}</p>\n'
    if failed:
        yield f'<details id="failures" open><summary>{len(failed):,} failed</summary><div><table>\n'
        for record in failed:
            name, error = (html.escape(str(record.get(key))) for key in ("name", "error"))
            yield f"<tr><th>{name}</th><td>{error}</td></tr>\n"
        yield "</table></div></details>\n"
    heading, rank, caption = _VIEWS[command]
    yield f"<h2>{heading}</h2>\n<main>\n"
    for record in sorted(done, key=lambda record: rank(record["summary"])):
        yield _figure(record, caption(record["summary"]))
    yield "</main>\n</html>\n"


def _figure(record: Record, caption: str) -> str:
    urls = {kind: quote(os.fsencode(path)) for kind, path in record["outputs"].items()}
    picture = urls.pop("thumbnail", None) or urls.pop("plot", "")
    lines = [caption, *record["summary"].get("notes", [])]
    links = " ".join(f'<a href="{url}">{html.escape(kind)}</a>' for kind, url in urls.items())
    return (
        f'<figure><a href="{urls.get("overlay", picture)}"><img loading="lazy" src="{picture}" '
        f'alt="picture"></a><figcaption><div class="name">{html.escape(record["name"])}</div>'
        f"{'<br>'.join(map(html.escape, lines))}<br>{links}</figcaption></figure>\n"
    )


def _changes(summary: Record) -> str:
    area, unit = summary["changed_area"], summary["area_unit"]
    size = f"{area:,.0f}" if area >= 100 else f"{area:.3g}"
    regions = summary.get("region_count")
    parts = "" if regions is None else f" in {regions:,} region{'s' * (regions != 1)}"
    return f"{size} {'pixels' if unit == 'pixel' else unit} ({summary['changed_share']:.2%}){parts}"


def _inlier_share(summary: Record) -> float:
    return summary["inlier_count"] / max(summary["rows"] - summary["missing_count"], 1)


def _fit(summary: Record) -> str:
    if not summary["found"]:
        return f"No model: {summary['reason']}"
    return (
        f"{summary['model']}, {summary['inlier_count']:,} inliers ({_inlier_share(summary):.1%}), "
        f"threshold {summary['threshold']:.3g}"
    )


_VIEWS = {
    "changes": ("Largest changed area first", lambda summary: -summary["changed_area"], _changes),
    "fit": ("Smallest share of inliers first", _inlier_share, _fit),
}
