"""One model, or every structure, from a file of points or matches.

Each function's `files` are the keywords of `process_cloud`, and it returns that summary.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..api.ransac import ransac, ransac_batch
from ..api.ransac_results import Fit
from ..api.segment import segment
from ..backend import choose
from ..consensus.model import Model
from ..io.clouds import Cloud
from ..options import spelled
from .cloud_outputs import Finding, process_cloud

_FILES = ("output", "inliers", "outliers", "plot", "columns", "decimal", "scores", "overwrite")


def fit_cloud(path: Path, model: Any, **options: Any) -> dict[str, Any]:
    """`options` are those of `ransac`, and the `files`, whose `scores` names a column."""
    files = {name: options.pop(name) for name in _FILES if name in options}
    ransac_batch([], model, **options)  # Refuse a wrong option before reading gigabytes.

    def find(cloud: Cloud, definitions: list[Model], data: Any) -> Finding:
        fit, (definition,) = ransac(data, model, scores=cloud.scores, **options), definitions
        summary = {
            "found": fit.found, "reason": fit.reason, **_describe(definition, fit),
            "trials": fit.trials, "capped": fit.capped,
        }  # fmt: skip
        capped = (
            f"the search stopped at its cap of {fit.trials:,} trials, so it may have missed a "
            f"{'better ' * fit.found}model; raise {spelled('max_trials')} to search longer"
        )
        return Finding(
            fit.inliers.astype(np.int8) - 1, summary, [capped] * fit.capped,
            lambda: _labels(cloud, fit), lambda: _curve(cloud, definition, fit),
        )  # fmt: skip

    return process_cloud(path, [model], find, **files)


def segment_cloud(
    path: Path, models: Sequence[Any], *, max_structures: int | None = None, min_size: int = 0,
    rng: Any = 0, device: str = "auto", **files: Any,
) -> dict[str, Any]:  # fmt: skip
    choose(device)  # Refuse a wrong device before reading gigabytes.

    def find(cloud: Cloud, definitions: list[Model], data: Any) -> Finding:
        found = segment(
            data, list(models), max_structures=max_structures, min_size=min_size, rng=rng,
            device=device,
        )  # fmt: skip
        counts = np.bincount(found.labels + 1, minlength=len(found.fits) + 1)[1:].tolist()
        by_name = {one.name: one for one in definitions}
        structures = [
            {
                "model": fit.model, **_describe(by_name[fit.model], fit), "inlier_count": count,
                "extent": fit.extent.tolist(),
            }
            for fit, count in zip(found.fits, counts, strict=True)
        ]  # fmt: skip
        large = f" of {min_size:,} rows or more" * bool(min_size)
        summary = {
            "found": bool(structures),
            "reason": None if structures else f"no structure{large} stands out from chance",
            "threshold": max((fit.threshold for fit in found.fits), default=None),
            "structures": structures,
        }
        return Finding(found.labels, summary, [], lambda: {"structure": found.labels})

    return process_cloud(path, models, find, **files)


def _labels(cloud: Cloud, fit: Fit) -> dict[str, np.ndarray]:
    residuals = fit.residuals(cloud.points) if fit else np.full(len(cloud.points), np.nan)
    with np.errstate(over="ignore"):
        return {"inlier": fit.inliers, "residual": residuals.astype(np.float32)}


def _curve(cloud: Cloud, model: Model, fit: Fit) -> np.ndarray | None:
    if fit.params is None or not (model.curve and fit.inliers.any()):
        return None
    return model.curve(fit.params, cloud.points[fit.inliers].astype(np.float64))


def _describe(model: Model, fit: Fit) -> dict[str, Any]:
    parts = model.parts or {"matrix" if model.matches else "values": slice(None)}
    params = fit.params
    named = None if params is None else {name: params[at].tolist() for name, at in parts.items()}
    if named and model.pose and fit.pose is not None:
        named = ({} if model.pose is model.publish else named) | {"pose": fit.pose.tolist()}
    return {
        "parameters": named,
        "threshold": fit.threshold if fit else None,
        "sigma": fit.sigma if np.isfinite(fit.sigma) else None,
    }
