"""The summary of `gpuoutlier fit`, in words."""

import math
from typing import Any

import numpy as np

from .words import Lines, table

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
        rows = [_table_row(k, one) for k, one in enumerate(summary["structures"])]
        lines += [("", line) for line in table(rows)]
    else:
        lines = [("Model", f"{summary['model']} in {summary['dimension']}-D")]
        lines += _model_lines(summary)
    lines.append((label, f"{count:,} of {used:,} ({count / max(used, 1):.1%})"))
    return [*lines, ("Columns", ", ".join(map(repr, summary["columns"])))]


def _table_row(label: int, one: dict[str, Any]) -> dict[str, str]:
    """Lengths are given to about a tenth of the threshold."""
    own, extent = one["parameters"], np.array(one["extent"])
    decimals = min(max(1 - math.floor(math.log10(one["threshold"] or 1e-9)), 0), 9)

    def numbers(values: Any, form: str = f"z.{decimals}f", between: str = ", ") -> str:
        return between.join(format(value, form) for value in np.ravel(values))

    row = {
        "Label": str(label), "Model": one["model"], "Rows": f"{one['inlier_count']:,}",
        "Threshold": f"{one['threshold']:.3g}",
    }  # fmt: skip
    if matrix := own.get("pose") or own.get("matrix"):
        return row | {"Matrix": "; ".join(numbers(line, "z.6g", " ") for line in matrix)}
    row["Centre"] = numbers(own.get("centre", extent.mean(axis=0)))
    if heading := own.get("normal") or own.get("direction"):
        row["Normal or axis"] = numbers(heading, "z.3f")
        row["Size"] = numbers(np.linalg.norm(np.diff(extent[:3], axis=0), axis=1), between=" x ")
    return row | ({"Radius": numbers(own["radius"])} if "radius" in own else {})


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
