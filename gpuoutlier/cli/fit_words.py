"""The summary of `gpuoutlier fit`, in words."""

from typing import Any

import numpy as np

from ..io.wording import counted, digits_for, rounded, share_of, significant, symbol, with_unit
from .words import Lines, aligned, labelled, table

_SURVEY_REACH, _SURVEY_STEP = 1e4, 1e-3  # So far from the origin, lengths keep their millimetres.
_AXIS_STEP = 1e-6  # An axis passes through a point among the rows, so its errors stay small.


def in_words(summary: dict[str, Any]) -> Lines:
    label, unit = "Inliers", summary["unit"]
    reach = summary.get("largest_coordinate", 0)  # The ground has no parameters, and so none.
    if not summary["found"]:
        lines = [("No model", summary["reason"])]
    elif "cell" in summary:
        label = "Ground"
        lines = [
            (key.title(), with_unit(significant(summary[key]), unit))
            for key in ("cell", "threshold")
        ]
    elif "structures" in summary:
        rows = [_table_row(k, one, reach) for k, one in enumerate(summary["structures"])]
        found = f"{counted(len(rows), 'structure')} in {summary['dimension']}-D"
        lines = [("Found", f"{found}; lengths are in {symbol(unit)}" if unit else found)]
        lines += labelled("", table(rows))
    else:
        lines = [("Model", f"{summary['model']} in {summary['dimension']}-D")]
        lines += _model_lines(summary, reach, unit)
    used = summary["rows"] - summary["missing_count"]
    lines.append((label, share_of(summary["inlier_count"], used, "row")))
    return [*lines, ("Columns", ", ".join(map(repr, summary["columns"])))]


def _step(wanted: float, reach: float) -> float:
    """The least length to print, where coordinates are as large as `reach`."""
    return min(wanted or 1e-12, _SURVEY_STEP if reach >= _SURVEY_REACH else np.inf)


def _numbers(values: Any, step: float, between: str = ", ") -> str:
    return between.join(rounded(value, step) for value in np.ravel(values).tolist())


def _cells(matrix: list[list[float]], step: float, reach: float) -> list[list[str]]:
    digits = digits_for(reach, step)
    return [[f"{value:z.{digits}g}" for value in row] for row in matrix]


def _table_row(label: int, one: dict[str, Any], reach: float) -> dict[str, str]:
    """Lengths are given to about a tenth of the threshold."""
    own, extent, tenth = one["parameters"], np.array(one["extent"]), one["threshold"] / 10
    row = {
        "Label": str(label), "Model": one["model"], "Rows": f"{one['inlier_count']:,}",
        "Threshold": significant(one["threshold"]),
    }  # fmt: skip
    if matrix := own.get("pose") or own.get("matrix"):
        return row | {
            "Matrix": "; ".join(map(" ".join, _cells(matrix, _step(tenth, reach), reach)))
        }
    centre, step = own.get("centre", extent.mean(axis=0)), _step(tenth, 0)
    row["Centre"] = _numbers(centre, _step(tenth, np.abs(centre).max()))
    if heading := own.get("normal") or own.get("direction"):
        row["Normal or axis"] = _numbers(heading, 1e-3)
        row["Size"] = _numbers(np.linalg.norm(np.diff(extent[:3], axis=0), axis=1), step, " x ")
    return row | ({"Radius": _numbers(own["radius"], step)} if "radius" in own else {})


def _model_lines(fit: dict[str, Any], reach: float, unit: str | None) -> Lines:
    """Rounding moves the model, where the rows lie, by about a hundredth of the threshold.

    A normal or a matrix multiplies coordinates, so it gets more digits far from the origin.
    """
    lines, step = Lines(), _step(fit["threshold"] / 100, reach)
    turn = min(step / (reach or 1), 1e-3)
    for name, value in fit["parameters"].items():
        if np.ndim(value) == 2:
            texts = aligned(_cells(value, step, reach))
        elif name in ("normal", "direction"):
            texts = [_numbers(value, turn if name == "normal" else max(turn, _AXIS_STEP))]
        else:
            texts = [with_unit(_numbers(value, step), unit)]
        lines += labelled(name.capitalize(), texts)
    return [*lines, ("Threshold", with_unit(significant(fit["threshold"]), unit))]
