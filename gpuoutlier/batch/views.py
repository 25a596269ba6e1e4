"""What the page and the summary say of each item, for each command."""

from collections.abc import Callable
from typing import Any, NamedTuple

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
    area, unit = summary["changed_area"], summary["area_unit"]
    size = f"{area:,.0f}" if area >= 100 else f"{area:.3g}"
    regions = summary.get("region_count")
    parts = "" if regions is None else f" in {regions:,} region{'s' * (regions != 1)}"
    return f"{size} {'pixels' if unit == 'pixel' else unit} ({summary['changed_share']:.2%}){parts}"


def _inlier_share(summary: Record) -> float:
    return summary["inlier_count"] / max(summary["rows"] - summary["missing_count"], 1)


def _fit(summary: Record) -> str:
    if not summary["found"]:
        return summary["reason"]
    return (
        f"{summary['model']}, {summary['inlier_count']:,} inliers ({_inlier_share(summary):.1%}), "
        f"threshold {summary['threshold']:.3g}"
    )


def _stray_share(summary: Record) -> float:
    return summary["stray_count"] / max(summary["rows"] - summary["missing_count"], 1)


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
        lambda summary: f"{summary['stray_count']:,} strays ({_stray_share(summary):.2%})",
        {"Most strays": lambda summary: -_stray_share(summary)},
        ("path",),
        ("rows", "missing_count", "stray_count"),
    ),
    "changes, of scans": View(
        ("compared",),
        lambda summary: "compared",
        "{0[appeared_count]:,} points appeared, and {0[vanished_count]:,} vanished".format,
        {"Most appeared": _largest("appeared_count"), "Most vanished": _largest("vanished_count")},
        ("reference", "image"),
        ("rows", "compared_count", "appeared_count", "vanished_count"),
    ),
}
