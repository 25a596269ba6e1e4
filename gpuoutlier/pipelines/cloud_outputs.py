"""What every fit to a file shares: reading it, writing the outputs, and the summary."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..api.clouds import rounding_note
from ..api.shapes import resolve
from ..consensus.model import Model
from ..errors import InputError, ReliabilityWarning
from ..io.clouds import Cloud, check_cloud_output, read_cloud
from ..io.outputs import check_suffix, staged
from ..regression.observations import LARGEST


class Finding(NamedTuple):
    structures: np.ndarray  # for each row: from 0, or -1 for an outlier
    summary: dict[str, Any]
    notes: list[str]
    # These two are worked out only for an output that needs them.
    labels: Callable[[], dict[str, np.ndarray]]
    curve: Callable[[], np.ndarray | None] = lambda: None


def process_cloud(
    path: Path,
    models: Sequence[Any],
    find: Callable[[Cloud, list[Model], Any], Finding],
    *,
    output: Path | None = None,
    inliers: Path | None = None,
    outliers: Path | None = None,
    plot: Path | None = None,
    columns: Sequence[str] = (),
    decimal: str | None = None,
    scores: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the outputs that have a path, and return a summary fit for JSON.

    `find` takes the cloud, the models in its dimension, and the data to fit. If it finds nothing,
    the outputs are written all the same, so that none is left over from an earlier run.
    """
    given = {"labelled": output, "inliers": inliers, "outliers": outliers, "plot": plot}
    wanted = {kind: target for kind, target in given.items() if target is not None}
    check_outputs(path, wanted, matches=resolve(models[0])[0][0].matches)
    with staged(list(wanted.values()), inputs=[path], overwrite=overwrite) as staging:
        drafts = {kind: staging[target] for kind, target in wanted.items()}
        cloud, definitions = _read(path, models, columns, decimal, scores)
        with np.errstate(invalid="ignore"):
            present = np.logical_and.reduce(abs(cloud.points) < LARGEST, axis=1)
        oriented = any(one.normals for one in definitions)
        # Chosen columns may be in another order than the normals, or be other points altogether.
        normals = _usable_normals(cloud, present) if oriented and not columns else None
        try:
            data = cloud.points if normals is None else (cloud.points, normals)
            with warnings.catch_warnings(action="ignore", category=ReliabilityWarning):
                found = find(cloud, definitions, data)  # The summary has a note in its place.
        except InputError as error:
            raise InputError(f"cannot use {path}: {error}") from error

        inside = found.structures >= 0
        _write_subsets(cloud, drafts, inside, present)
        names = cloud.write(drafts["labelled"], labels=found.labels()) if output else {}
        if plot:
            _draw(drafts["plot"], cloud, definitions[0], found)
    source = "the normals were estimated" if normals is None else "the normals are the file's"
    missing = int(np.count_nonzero(~present))
    notes = (
        missing_notes(path, missing, len(present))
        + cloud.notes
        + rounding_note(cloud.points)
        + found.notes
    )
    return {
        "model": ",".join(one.name for one in definitions),
        "dimension": definitions[0].dimension,
        **found.summary,
        "inlier_count": int(np.count_nonzero(inside)),
        "rows": len(present),
        "outlier_count": int(np.count_nonzero(present & ~inside)),
        "missing_count": missing,
        "columns": list(cloud.columns),
        # A pose's threshold is in pixels.
        "unit": None if definitions[0].matches or definitions[0].pose else cloud.unit,
        "largest_coordinate": float(np.abs(cloud.points[inside], dtype=float).max(initial=0)),
        "notes": notes + [source] * oriented + renaming_notes(names),
        "outputs": {kind: str(target) for kind, target in wanted.items()},
    }


def shared_widths(models: Sequence[Any]) -> list[int]:
    """The numbers of columns that suit all of the models."""
    widths = set.intersection(*({one.width for one in resolve(model)[0]} for model in models))
    if not widths or (len(models) > 1 and max(widths) > 3):
        raise InputError("a list of models must hold shapes of one dimension, and no transform")
    return sorted(widths)


def check_outputs(path: Path, wanted: Mapping[str, Path], matches: bool) -> None:
    for kind, target in wanted.items():
        if kind == "plot":
            from ..io.plots.pictures import PICTURE_SUFFIXES

            check_suffix(target, "the plot", PICTURE_SUFFIXES)
        else:
            check_cloud_output(path, target, labelled=kind == "labelled", matches=matches)


def _read(
    path: Path,
    models: Sequence[Any],
    columns: Sequence[str],
    decimal: str | None,
    scores: str | None,
) -> tuple[Cloud, list[Model]]:
    """The cloud, and the models in the dimension that the file has."""
    cloud = read_cloud(
        path, width=shared_widths(models), columns=columns, decimal=decimal, scores=scores
    )
    chosen = []
    for definitions, limits in map(resolve, models):
        chosen += [one for one in definitions if one.width == cloud.points.shape[1]]
        directed = limits.least_cosine > 0 or limits.most_cosine <= 1
        if chosen[-1].dimension == 2 and directed and limits.z:
            raise InputError(f"cannot use {path}: its points are 2-D, so a direction must be X,Y")
    return cloud, chosen


def _usable_normals(cloud: Cloud, present: np.ndarray) -> np.ndarray | None:
    """Many programs write fields for normals and leave them zero."""
    if cloud.normals is None:
        return None
    usable = present & np.isfinite(cloud.normals).all(axis=1) & cloud.normals.any(axis=1)
    return cloud.normals if 2 * np.count_nonzero(usable) > np.count_nonzero(present) else None


def _write_subsets(
    cloud: Cloud, drafts: Mapping[str, Path], inliers: np.ndarray, present: np.ndarray
) -> None:
    for kind, keep in (("inliers", inliers), ("outliers", present & ~inliers)):
        if kind in drafts:
            cloud.write(drafts[kind], keep=keep)


def _draw(path: Path, cloud: Cloud, model: Model, found: Finding) -> None:
    from ..io.plots.cloud_pictures import draw_matches, draw_points  # Matplotlib is slow to import.

    names = ["Inliers", "Outliers"]
    if "structures" in found.summary:
        names = [f"{k}: {one['model']}" for k, one in enumerate(found.summary["structures"])]
        names.append("Clutter")
    if model.matches:
        draw_matches(path, cloud.points, found.structures, names)
    else:
        draw_points(path, cloud.points, found.structures, names, cloud.columns, found.curve())


def missing_notes(path: Path, missing: int, rows: int) -> list[str]:
    is_las = str(path).lower().endswith((".las", ".laz"))
    cause = "are withheld or classed as noise" if is_las else "lack a coordinate"
    return [f"{missing:,} of {rows:,} rows {cause}, and are neither inliers nor outliers"] * bool(
        missing
    )


def renaming_notes(names: Mapping[str, str]) -> list[str]:
    return [
        f"the file has its own {name!r}, so the new one is {taken!r}"
        for name, taken in names.items()
        if taken != name
    ]
