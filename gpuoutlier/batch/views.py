"""What the page and the summary say of each item, for each command."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..io.wording import area, counted, percent, significant, with_unit
from .report import DONE, Record

NOT_JUDGED = "not judged"  # by a release that gave no verdicts


class View(NamedTuple):
    verdicts: tuple[str, ...]  # in the order in which a reader should see them
    verdict: Callable[[Record], str]
    caption: Callable[[Record], str]
    orders: dict[str, Callable[[Record], float]]  # by title; the least comes first
    inputs: tuple[str, ...]
    columns: tuple[str, ...]


def verdict_of(record: Record) -> str:
    """Or its status, unless it is done."""
    is_done = record["status"] == DONE
    return VIEWS[record["command"]].verdict(record["summary"]) if is_done else record["status"]


def _changes(summary: Record) -> str:
    if summary.get("reason"):
        return summary["reason"]
    size, regions = area(summary["changed_area"], summary["area_unit"]), summary.get("region_count")
    parts = "" if regions is None else f" in {counted(regions, 'region')}"
    return f"{size} ({percent(summary['changed_share'])}){parts}"


def _inlier_share(summary: Record) -> float:
    return summary["inlier_count"] / max(summary["rows"] - summary["missing_count"], 1)


def _fit(summary: Record) -> str:
    if not summary["found"]:
        return summary["reason"]
    inliers = f"{counted(summary['inlier_count'], 'inlier')} ({percent(_inlier_share(summary))})"
    threshold = with_unit(significant(summary["threshold"]), summary.get("unit"))
    return f"{summary['model']}, {inliers}, threshold {threshold}"


def _stray_share(summary: Record) -> float:
    return summary["stray_count"] / max(summary["rows"] - summary["missing_count"], 1)


def _strays(summary: Record) -> str:
    return f"{counted(summary['stray_count'], 'stray')} ({percent(_stray_share(summary))})"


def _scan_changes(summary: Record) -> str:
    appeared = counted(summary["appeared_count"], "point")
    return f"{appeared} appeared, and {summary['vanished_count']:,} vanished"


def _largest(key: str) -> Callable[[Any], float]:
    return lambda summary: -summary[key]


VIEWS = {
    "changes": View(
        ("incomparable", "changed", NOT_JUDGED, "unchanged"),
        lambda summary: summary.get("verdict", NOT_JUDGED),
        _changes,
        {"Largest area": _largest("changed_area"), "Largest share": _largest("changed_share")},
        ("reference", "image"),
        (
            "changed_pixels",
            "valid_pixels",
            "changed_share",
            "changed_area",
            "area_unit",
            "region_count",
        ),
    ),
    "fit": View(
        ("no model", "found"),
        lambda summary: "found" if summary["found"] else "no model",
        _fit,
        {"Fewest inliers": _inlier_share},
        ("path",),
        ("model", "rows", "missing_count", "inlier_count", "threshold"),
    ),
    "clean": View(
        ("cleaned",),
        lambda summary: "cleaned",
        _strays,
        {"Most strays": lambda summary: -_stray_share(summary)},
        ("path",),
        ("rows", "missing_count", "stray_count"),
    ),
    "changes, of scans": View(
        ("compared",),
        lambda summary: "compared",
        _scan_changes,
        {"Most appeared": _largest("appeared_count"), "Most vanished": _largest("vanished_count")},
        ("reference", "image"),
        ("rows", "compared_count", "appeared_count", "vanished_count"),
    ),
}
