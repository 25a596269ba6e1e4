"""`gpuoutlier batch`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..options import one_of
from . import scan_changes
from .changes import CHECK_STATUS, CheckOption, change_options
from .clean import clean_options
from .fit import NO_MODEL, FitCall, fit_options
from .shared import JsonOption, taking
from .words import Lines, printable, show

if TYPE_CHECKING:
    from ..batch.finding import Finder
    from ..batch.items import Item, Job

SOME_FAILED, INTERRUPTED = 4, 130  # exit statuses
FormatOption = Annotated[
    str | None, typer.Option("--format", help="Of the clouds written; by default the input's.")
]

batch = typer.Typer(
    help="Work through many files. The same command resumes a job that was stopped.",
    no_args_is_help=True,
)


def _job_options(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the outputs and the report.")
    ],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace files that no batch made there.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(help="Processes; by default one a core, if memory allows.", min=1)
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    as_json: JsonOption = False,
) -> dict[str, Any]:
    if workers and scheduler:
        raise typer.BadParameter("a cluster has its own workers", param_hint="--workers")
    return {
        "path": output, "overwrite": overwrite, "workers": workers, "scheduler": scheduler,
        "as_json": as_json,
    }  # fmt: skip


@batch.command()
@taking(running=_job_options, options=change_options, of_scans=scan_changes.scan_options)
def changes(
    before: Annotated[
        str | None, typer.Argument(help="A folder or pattern to match by name, or one reference.")
    ] = None,
    after: Annotated[list[str] | None, typer.Argument(help="Folders, patterns or files.")] = None,
    series: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER",
            help="Compare each date with the one before. See also the series command.",
        ),
    ] = None,
    pair_list: Annotated[
        Path | None, typer.Option("--list", help="A CSV file with columns reference and image.")
    ] = None,
    overlay: Annotated[bool, typer.Option("--overlay", help="Write large pictures too.")] = False,
    score: Annotated[bool, typer.Option("--score", help="Write each pixel's score too.")] = False,
    difference: Annotated[
        bool, typer.Option("--difference", help="Write the signed differences too.")
    ] = False,
    regions: Annotated[
        str | None, typer.Option(metavar="geojson|csv", help="Write the changed regions too.")
    ] = None,
    check: CheckOption = False,
    *,
    running: dict[str, Any],
    options: dict[str, Any],
    of_scans: dict[str, Any],
) -> None:
    """Find what changed in many pairs of images, or of scans."""
    if sum(form is not None for form in (before, series, pair_list)) != 1 or (before and not after):
        raise typer.BadParameter("give either BEFORE and AFTER, or --series, or --list")
    from ..batch import jobs as batch_files, scan_jobs  # rasterio is slow to import.

    extras = {"overlay": ".jpg"} if overlay else {}
    if score:
        extras["score"] = ".tif"
    if difference:
        extras["difference"] = ".tif"
    if regions:
        extras["regions"] = _suffix(regions, "--regions", (".geojson", ".csv"))

    def pairs_by(finder: "Finder") -> "list[Item]":
        if pair_list:
            return batch_files.pairs_of_list(pair_list, options.get("ignore", ()))
        if series:
            return batch_files.pairs_of_series(finder, series)
        return batch_files.pairs_of_sources(finder, before or "", after or ())

    items, finder = batch_files.found_pairs(pairs_by, running["path"])
    if batch_files.are_scans(items):
        flags = {"overlay": overlay, "score": score, "difference": difference, "regions": regions}
        own = scan_changes.for_scans(options, **flags, check=check) | of_scans
        _run(scan_jobs.changes_job(items, own, pair_list), finder, **running)
        return
    scan_changes.refuse(of_scans, "images")
    job = batch_files.changes_job(items, extras, options, pair_list)
    verdicts = _run(job._replace(needs=("verdict",) * check), finder, **running)["verdicts"]
    if check:
        raise typer.Exit(max(status * bool(verdicts[one]) for one, status in CHECK_STATUS.items()))


@batch.command()
@taking(task=fit_options, running=_job_options)
def fit(
    task: FitCall,
    inputs: Annotated[list[str], typer.Argument(help="Folders, patterns or files.")],
    labelled: Annotated[bool, typer.Option(help="Copies with the labels added.")] = True,
    inliers: Annotated[bool, typer.Option("--inliers", help="Write the inliers too.")] = False,
    outliers: Annotated[bool, typer.Option("--outliers", help="Write the outliers too.")] = False,
    suffix: FormatOption = None,
    *,
    running: dict[str, Any],
) -> None:
    """Fit a model to each of many point clouds or files of matches."""
    from ..batch.finding import Finder
    from ..batch.scan_jobs import fit_job
    from ..io.clouds import CLOUD_SUFFIXES

    wanted = {"labelled": labelled, "inliers": inliers, "outliers": outliers}
    kinds = [kind for kind, written in wanted.items() if written]
    suffix = suffix and _suffix(suffix, "--format", CLOUD_SUFFIXES)
    finder = Finder(CLOUD_SUFFIXES, running["path"])
    _run(fit_job(finder, inputs, kinds, suffix, *task), finder, **running)


@batch.command()
@taking(options=clean_options, running=_job_options)
def clean(
    inputs: Annotated[list[str], typer.Argument(help="Folders, patterns or files.")],
    cleaned: Annotated[bool, typer.Option(help="Copies without the strays.")] = True,
    strays: Annotated[bool, typer.Option("--strays", help="Write the strays too.")] = False,
    labelled: Annotated[bool, typer.Option("--labelled", help="Write marked copies too.")] = False,
    suffix: FormatOption = None,
    *,
    options: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Drop the stray points of each of many scans."""
    from ..batch.finding import Finder
    from ..batch.scan_jobs import clean_job
    from ..io.clouds import CLOUD_SUFFIXES

    wanted = {"cleaned": cleaned, "strays": strays, "labelled": labelled}
    kinds = [kind for kind, written in wanted.items() if written]
    suffix = suffix and _suffix(suffix, "--format", CLOUD_SUFFIXES)
    finder = Finder(CLOUD_SUFFIXES, running["path"])
    _run(clean_job(finder, inputs, kinds, suffix, options), finder, **running)


def _suffix(typed: str, option: str, allowed: tuple[str, ...]) -> str:
    return "." + one_of(typed.lower().removeprefix("."), option, [one[1:] for one in allowed])


def _run(job: "Job", finder: "Finder", path: Path, as_json: bool, **running: Any) -> dict[str, Any]:
    """Exits if an item failed, or holds no model."""
    from ..batch.runner import run_batch
    from .progress import Progress

    if others := list(finder.passed_over):
        example = printable(others[0])
        typer.echo(f"Passing over {len(others):,} of another kind, such as {example}", err=True)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as at a queue's limit
    try:
        with Progress() as progress:
            tally = run_batch(job, path, progress, **running)
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes the job.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
    show(tally, as_json, _in_words, 10)
    if tally["failed"] or tally["no_model"]:
        raise typer.Exit(SOME_FAILED if tally["failed"] else NO_MODEL)
    return tally


def _in_words(tally: dict[str, Any]) -> Lines:
    kept = f", {tally['kept']:,} of them in an earlier run" * bool(tally["kept"])
    lines = [("Done", f"{tally['done']:,} of {tally['items']:,}{kept}")]
    if "changed" in tally["verdicts"] and tally["done"]:
        counts = (f"{count:,} {one}" for one, count in tally["verdicts"].items() if count)
        lines.append(("Verdicts", ", ".join(counts)))
    for key, label, remark in (
        ("no_model", "No model", ""),
        ("failed", "Failed", "; the same command tries them again"),
        ("outdated", "Outdated", ", which this command does not name; their outputs remain"),
    ):
        lines += [(label, f"{tally[key]:,}{remark}")] * bool(tally[key])
    return lines + [(key.title(), tally[key]) for key in ("report", "summary", "page")]
