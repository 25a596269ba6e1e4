"""Strays, changes and the ground, from files of scans to files. Each returns a summary for JSON.

`memory` is the budget in bytes, past which a scan goes by tiles.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..api.clouds import position, rounding_note
from ..api.scans import compare_clouds, find_strays
from ..api.terrain import ground_of
from ..backend import choose
from ..consensus.terrain.surface import Site, site_of
from ..errors import InputError, ReliabilityWarning
from ..io.clouds.las import CLASS, GROUND, NOISE, UNCLASSIFIED, Marking
from ..io.clouds.survey import Survey
from ..io.outputs import staged
from ..options import byte_count, spelled
from .cloud_outputs import check_outputs, missing_notes, renaming_notes
from .scan_tiles import Marked, Method, Tile, marked

MEMORY = 1_000_000_000
_MOST_CHANGED = 0.5  # of the points that were compared, if the scans are registered

type Found = list[tuple[np.ndarray, np.ndarray]]
type Labels = Callable[[np.ndarray, np.ndarray | None], dict[str, np.ndarray]]


class Run(NamedTuple):
    surveys: list[Survey]
    marked: list[Marked]
    drafts: dict[str, Path]
    summary: dict[str, Any]  # what every command says

    def write_subset(
        self, kind: str, chosen: Callable[[np.ndarray], np.ndarray], scan: int = -1
    ) -> None:
        self._write(kind, scan, lambda rows, _: (chosen(self.marked[scan].read(rows)), {}))

    def write_labelled(self, labels: Labels) -> None:
        def marking(
            rows: slice, classes: np.ndarray | None
        ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            marks = self.marked[-1].read(rows)
            return np.ones(len(marks), bool), labels(marks, classes)

        self._write("labelled", -1, marking)

    def _write(self, kind: str, scan: int, marking: Marking) -> None:
        if kind in self.drafts:
            self.summary["notes"] += renaming_notes(
                self.surveys[scan].write(self.drafts[kind], marking)
            )

    def draw(self, names: Sequence[str]) -> None:
        """The flagged points of each scan, the last scan's first; and the rest of the last."""
        if "plot" not in self.drafts:
            return
        from ..io.plots.cloud_pictures import draw_points  # Matplotlib is slow to import.

        last, *earlier = (one.shown for one in reversed(self.marked))
        points = np.concatenate([last.points, *(one.points[one.flags] for one in earlier)])
        labels = np.r_[last.flags - 1, np.ones(len(points) - len(last.points), int)]
        counts = [last.present - last.flagged, last.flagged, *(one.flagged for one in earlier)]
        draw_points(
            self.drafts["plot"], points, labels, names, self.surveys[-1].columns, counts=counts
        )


@contextlib.contextmanager
def _running(
    paths: Sequence[str | Path], method: Method, outputs: Mapping[str, Path | None], device: str, *,
    memory: int | str = MEMORY, columns: Sequence[str] = (), decimal: str | None = None,
    overwrite: bool = False,
) -> Iterator[Run]:  # fmt: skip
    choose(device)  # Refuse wrong options before reading gigabytes.
    inputs, budget = list(map(Path, paths)), byte_count(memory, spelled("memory"))
    wanted = {kind: target for kind, target in outputs.items() if target is not None}
    for kind, target in wanted.items():
        check_outputs(inputs[0 if kind == "vanished" else -1], {kind: target}, matches=False)
    with staged(list(wanted.values()), inputs=inputs, overwrite=overwrite) as staging:
        drafts = {kind: staging[target] for kind, target in wanted.items()}
        surveys = [Survey(path, columns, decimal) for path in inputs]
        if len(surveys) > 1:
            surveys[1].share_frame(surveys[0])
        folder, last = next((draft.parent for draft in drafts.values()), None), surveys[-1]
        with marked(
            surveys, method._replace(solve=_naming(inputs, method.solve)), budget, folder
        ) as (found, tiles):
            missing, unit = last.rows - found[-1].shown.present, last.units.length
            notes = [
                note for one in surveys for note in [*one.units.notes(), *rounding_note(one.stored)]
            ]
            summary = {
                "rows": last.rows, "missing_count": missing, "columns": list(last.columns),
                "unit": unit and unit.name, "tiles": tiles,
                "notes": missing_notes(last.path, missing, last.rows) + list(dict.fromkeys(notes)),
                "outputs": {kind: str(target) for kind, target in wanted.items()},
            }  # fmt: skip
            yield Run(surveys, found, drafts, summary)


def _naming(paths: Sequence[Path], solve: Callable[[Tile], Any]) -> Callable[[Tile], Found]:
    def named(tile: Tile) -> Found:
        try:
            with warnings.catch_warnings(action="ignore", category=ReliabilityWarning):
                return solve(tile)  # The summary has a note in place of the warning.
        except InputError as error:
            raise InputError(f"cannot use {' and '.join(map(str, paths))}: {error}") from error

    return named


def _flagged(marks: np.ndarray) -> np.ndarray:
    return marks["flag"]


def _reclassed(classes: np.ndarray, marks: np.ndarray, new: Any) -> np.ndarray:
    """Only the classes that say little give way: never classified, unclassified and ground."""
    return np.where(marks["present"] & (classes <= GROUND), new, classes).astype(np.uint8)


def clean_cloud(
    path: str | Path, *, cleaned: Path | None = None, strays: Path | None = None,
    output: Path | None = None, plot: Path | None = None, device: str = "auto", **files: Any,
) -> dict[str, Any]:  # fmt: skip
    def labels(marks: np.ndarray, classes: np.ndarray | None) -> dict[str, np.ndarray]:
        own = {"stray": marks["flag"].astype(np.uint8), "score": marks["value"]}
        if classes is not None:
            own[CLASS] = _reclassed(classes, marks, np.where(marks["flag"], NOISE, classes))
        return own

    method = Method(lambda tile: [find_strays(tile.clouds[0], device=device)], 300, 64)
    outputs = {"cleaned": cleaned, "strays": strays, "labelled": output, "plot": plot}
    with _running([path], method, outputs, device, **files) as run:
        run.write_subset("cleaned", lambda marks: ~marks["flag"])
        run.write_subset("strays", _flagged)
        run.write_labelled(labels)
        run.draw(["Strays", "Kept"])
    return {"stray_count": run.marked[0].shown.flagged, **run.summary}


def compare_cloud_files(
    reference: str | Path, image: str | Path, *, output: Path | None = None,
    appeared: Path | None = None, vanished: Path | None = None, plot: Path | None = None,
    viewpoint: Any = None, device: str = "auto", **files: Any,
) -> dict[str, Any]:  # fmt: skip
    def solve(tile: Tile) -> Found:
        before, after = tile.clouds
        new = compare_clouds(before, after, viewpoint=viewpoint, device=device)
        return [compare_clouds(after, before, device=device), new]

    position(viewpoint)
    outputs = {"labelled": output, "appeared": appeared, "vanished": vanished, "plot": plot}
    with _running([reference, image], Method(solve, 250, 64), outputs, device, **files) as run:
        run.write_subset("appeared", _flagged)
        run.write_subset("vanished", _flagged, 0)
        run.write_labelled(
            lambda marks, _: {"changed": marks["flag"].astype(np.uint8), "distance": marks["value"]}
        )
        run.draw(["Appeared", "Vanished", "The rest"])
    before, after = (one.shown for one in run.marked)
    if (
        min(one.flagged / max(one.valued, 1) for one in (before, after)) > _MOST_CHANGED
        or not after.valued
    ):
        run.summary["notes"].append("most points lie off the other scan: are the two registered?")
    return {
        "appeared_count": after.flagged, "compared_count": after.valued,
        "uncovered_count": after.present - after.valued, "vanished_count": before.flagged,
        "reference_compared_count": before.valued, **run.summary,
    }  # fmt: skip


def ground_cloud(
    path: str | Path, *, cell: float | None = None, output: Path | None = None,
    inliers: Path | None = None, outliers: Path | None = None, plot: Path | None = None,
    rng: Any = 0, device: str = "auto", **files: Any,
) -> dict[str, Any]:  # fmt: skip
    sites, sizes = list[Site](), list[tuple[float, float]]()

    def solve(tile: Tile) -> Found:
        if tile.sample is not tile.clouds[0] and not sites:
            sites.append(site_of(np, tile.sample, tile.share)._replace(sample=tile.sample))
        found = ground_of(tile.clouds[0], cell, None, rng, device, *sites)
        sizes.append((found.cell, found.tolerance))
        return [(found.ground, found.height)]

    def labels(marks: np.ndarray, classes: np.ndarray | None) -> dict[str, np.ndarray]:
        height = marks["value"] / np.float32(run.surveys[0].units.z_factor)
        if classes is None:
            return {"ground": marks["flag"].astype(np.uint8), "height": height}
        new = np.where(marks["flag"], GROUND, np.minimum(classes, UNCLASSIFIED))
        return {CLASS: _reclassed(classes, marks, new), "height": height}

    outputs = {"labelled": output, "inliers": inliers, "outliers": outliers, "plot": plot}
    with _running([path], Method(solve, 300, 128), outputs, device, **files) as run:
        run.write_subset("inliers", _flagged)
        run.write_subset("outliers", lambda marks: marks["present"] & ~marks["flag"])
        run.write_labelled(labels)
        run.draw(["Ground", "Not ground"])
    shown, (size, tolerance) = run.marked[0].shown, np.median(sizes, axis=0).tolist()
    return {
        "model": "plane", "dimension": 3, "found": bool(shown.flagged),
        "reason": None if shown.flagged else "no point lies on the lowest surface",
        "threshold": tolerance, "cell": size, "inlier_count": shown.flagged,
        "outlier_count": shown.present - shown.flagged, **run.summary,
    }  # fmt: skip
