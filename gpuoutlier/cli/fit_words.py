"""The summary of `gpuoutlier fit`, in words."""

from typing import Any

from .words import Lines

_DIGITS = 12  # These place a model within 0.1 mm when it lies 10,000 km from the origin.


def in_words(summary: dict[str, Any]) -> Lines:
    count, used = summary["inlier_count"], summary["rows"] - summary["missing_count"]
    label = "Inliers"
    if not summary["found"]:
        lines = [("No model", summary["reason"])]
    elif "cell" in summary:
        label = "Ground"
        lines = [("Cell", f"{summary['cell']:.6g}"), ("Threshold", f"{summary['threshold']:.6g}")]
    elif "structures" in summary:
        lines = [("Found", f"{len(summary['structures']):,} in {summary['dimension']}-D")]
        for k, one in enumerate(summary["structures"]):
            lines.append(("Structure", f"{k}, {one['model']}, {one['inlier_count']:,} rows"))
            lines += _model_lines(one) + _parameter_lines("Extent", one["extent"])
    else:
        lines = [("Model", f"{summary['model']} in {summary['dimension']}-D")]
        lines += _model_lines(summary)
    lines.append((label, f"{count:,} of {used:,} ({count / max(used, 1):.1%})"))
    return [*lines, ("Columns", ", ".join(map(repr, summary["columns"])))]


def _model_lines(fit: dict[str, Any]) -> Lines:
    lines = []
    for name, value in fit["parameters"].items():
        lines += _parameter_lines(name.capitalize(), value)
    return [*lines, ("Threshold", f"{fit['threshold']:.6g}")]


def _parameter_lines(label: str, value: Any) -> Lines:
    vector = value if isinstance(value, list) else [value]
    if not isinstance(vector[0], list):
        return [(label, ", ".join(f"{number:.{_DIGITS}g}" for number in vector))]
    rows = [[f"{number:.{_DIGITS}g}" for number in row] for row in value]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        ("" if k else label, "  ".join(map(str.rjust, row, widths))) for k, row in enumerate(rows)
    ]
