"""A model from a file of points or matches."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..consensus.model import Model
from ..errors import InputError
from ..io.clouds import Cloud, check_cloud_output, read_cloud
from ..io.outputs import check_suffix, staged
from ..regression.observations import LARGEST
from .ransac import ransac, ransac_batch
from .ransac_results import Fit
from .shapes import resolve

# The parts of `Fit.params`, by the model's name and dimension.
_ALL_BUT_LAST, _AXIS = slice(-1), {"point": slice(3), "direction": slice(3, 6)}
_FLAT, _ROUND = {"normal": _ALL_BUT_LAST, "offset": -1}, {"centre": _ALL_BUT_LAST, "radius": -1}
_PARTS: dict[tuple[str, int], Mapping[str, Any]] = {
    ("line", 2): _FLAT, ("plane", 3): _FLAT, ("circle", 2): _ROUND, ("sphere", 3): _ROUND,
    ("line", 3): _AXIS, ("cylinder", 3): {**_AXIS, "radius": -1},
}  # fmt: skip


def fit_cloud(
    path: Path,
    model: Any,
    *,
    output: Path | None = None,
    inliers: Path | None = None,
    outliers: Path | None = None,
    plot: Path | None = None,
    columns: Sequence[str] = (),
    decimal: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write the outputs that have a path, and return a summary fit for JSON.

    `model` and `options` are those of `ransac`. If there is no model, the outputs are written all
    the same, so that none is left over from an earlier run.
    """
    ransac_batch([], model, **options)  # Refuse a wrong option before reading gigabytes.
    given = {"labelled": output, "inliers": inliers, "outliers": outliers, "plot": plot}
    wanted = {kind: target for kind, target in given.items() if target is not None}
    _check_outputs(path, wanted, matches=resolve(model)[0][0].matches)
    with staged(list(wanted.values()), inputs=[path], overwrite=overwrite) as staging:
        drafts = {kind: staging[target] for kind, target in wanted.items()}
        cloud, definition = _read(path, model, columns, decimal)
        with np.errstate(invalid="ignore"):
            present = np.logical_and.reduce(abs(cloud.points) < LARGEST, axis=1)
        # Chosen columns may be in another order than the normals, or be other points altogether.
        normals = _usable_normals(cloud, present) if definition.normals and not columns else None
        try:
            fit = ransac(
                cloud.points if normals is None else (cloud.points, normals), model, **options
            )
        except InputError as error:
            raise InputError(f"cannot use {path}: {error}") from error

        _write_subsets(cloud, drafts, fit.inliers, present)
        names = cloud.write(drafts["labelled"], labels=_labels(cloud, fit)) if output else {}
        if plot:
            structures = np.where(fit.inliers, 0, -1)
            _draw(drafts["plot"], cloud, definition, structures, _curve(cloud, definition, fit))
    return {
        "model": definition.name,
        "dimension": definition.dimension,
        **_describe(definition, fit),
        "rows": len(present),
        "outlier_count": int(np.count_nonzero(present & ~fit.inliers)),
        "missing_count": int(np.count_nonzero(~present)),
        "columns": list(cloud.columns),
        "notes": _notes(definition, fit, present, normals is not None, names),
        "outputs": {kind: str(target) for kind, target in wanted.items()},
    }


def _check_outputs(path: Path, wanted: Mapping[str, Path], matches: bool) -> None:
    for kind, target in wanted.items():
        if kind == "plot":
            from ..io.pictures import PICTURE_SUFFIXES

            check_suffix(target, "the plot", PICTURE_SUFFIXES)
        else:
            check_cloud_output(path, target, labelled=kind == "labelled", matches=matches)


def _read(
    path: Path, model: Any, columns: Sequence[str], decimal: str | None
) -> tuple[Cloud, Model]:
    """The cloud, and the model in the dimension that the file has."""
    definitions, limits = resolve(model)
    by_width = {one.dimension * (1 + one.matches): one for one in definitions}
    cloud = read_cloud(path, width=list(by_width), columns=columns, decimal=decimal)
    definition = by_width[cloud.points.shape[1]]
    directed = limits.least_cosine > 0 or limits.most_cosine <= 1
    if definition.dimension == 2 and directed and limits.z:
        raise InputError(f"cannot use {path}: its points are 2-D, so a direction must be X,Y")
    return cloud, definition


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


def _labels(cloud: Cloud, fit: Fit) -> dict[str, np.ndarray]:
    residuals = fit.residuals(cloud.points) if fit else np.full(len(cloud.points), np.nan)
    with np.errstate(over="ignore"):
        return {"inlier": fit.inliers, "residual": residuals.astype(np.float32)}


def _draw(
    path: Path, cloud: Cloud, model: Model, structures: np.ndarray, curve: np.ndarray | None
) -> None:
    from ..io.cloud_pictures import draw_matches, draw_points  # Pillow is slow to import.

    if model.matches:
        source, target = np.hsplit(cloud.points, 2)
        draw_matches(path, source, target, structures)
    else:
        draw_points(path, cloud.points, structures, curve=curve)


def _curve(cloud: Cloud, model: Model, fit: Fit) -> np.ndarray | None:
    """A circle, or a 2-D line as far as its inliers reach."""
    if not fit or model.dimension != 2 or model.name not in ("circle", "line"):
        return None
    vector, last = fit.params[:2], fit.params[2]
    if model.name == "circle":
        # Steps that follow the points' own angles keep a short arc of a huge circle true.
        x, y = (cloud.points[fit.inliers] - vector).T
        own = np.quantile(np.arctan2(y, x), np.linspace(0, 1, 200)) if len(x) else []
        angles = np.union1d(np.linspace(-np.pi, np.pi, 721), own)
        return vector + last * np.c_[np.cos(angles), np.sin(angles)]
    along = np.array([vector[1], -vector[0]])
    places = cloud.points[fit.inliers] @ along
    return np.outer([places.min(), places.max()], along) - last * vector if len(places) else None


def _describe(model: Model, fit: Fit) -> dict[str, Any]:
    whole = {"matrix" if model.matches else "values": slice(None)}
    parts = _PARTS.get((model.name, model.dimension), whole)
    named = {name: fit.params[at].tolist() for name, at in parts.items()} if fit else None
    return {
        "found": fit.found,
        "reason": fit.reason,
        "parameters": named,
        "threshold": fit.threshold if fit else None,
        "sigma": fit.sigma if np.isfinite(fit.sigma) else None,
        "trials": fit.trials,
        "capped": fit.capped,
        "inlier_count": int(np.count_nonzero(fit.inliers)),
    }


def _notes(
    model: Model, fit: Fit, present: np.ndarray, used_normals: bool, names: Mapping[str, str]
) -> list[str]:
    notes = []
    if missing := np.count_nonzero(~present):
        notes.append(
            f"{missing:,} of {len(present):,} rows lack a coordinate, and are neither inliers nor "
            "outliers"
        )
    if fit.capped:
        notes.append(
            f"the search stopped at its cap of {fit.trials:,} trials, so it may have missed a "
            f"{'better ' * fit.found}model; raise --max-trials to search longer"
        )
    if model.normals:
        notes.append("the normals are the file's" if used_normals else "the normals were estimated")
    notes += [
        f"the file has its own {name!r}, so the new one is {taken!r}"
        for name, taken in names.items()
        if taken != name
    ]
    return notes
