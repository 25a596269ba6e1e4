"""`gpuoutlier batch`."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..io.wording import counted
from ..options import one_of
from . import scan_changes
from .changes import CHECK_STATUS, CheckOption, change_options
from .clean import clean_options
from .fit import NO_MODEL, FitCall, fit_options
from .shared import JsonOption, file_option, refuse, taking
from .words import Lines, printable, show

if TYPE_CHECKING:
    from ..batch.finding import Finder
    from ..batch.items import Item, Job

SOME_FAILED, INTERRUPTED = 4, 130  # exit statuses
InputsArgument = Annotated[
    list[str], typer.Argument(help="Folders, quoted patterns or files. Subfolders are searched.")
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format", metavar="SUFFIX",
        help="The format of the clouds written, such as ply. By default it is the input's.",
    ),
]  # fmt: skip

batch = typer.Typer(
    help="Work through many files. The same command resumes a job that was stopped.",
    no_args_is_help=True,
)


def _job_options(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            help="Where to write the outputs, report.html, report.jsonl and summary.csv.",
        ),
    ],
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite",
            help="Also replace files that no batch wrote. Finished items are still kept.",
        ),
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The number of processes: by default one per core, if memory allows.",
            min=1,
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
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
        str | None,
        typer.Argument(
            help="A folder or quoted pattern whose files are paired with AFTER's by name, "
            "or one reference for them all."
        ),
    ] = None,
    after: Annotated[
        list[str] | None, typer.Argument(help="The later folders, quoted patterns or files.")
    ] = None,
    series: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER",
            help="Compare each date in a folder or pattern with the one before. "
            "To date lasting changes, use the series command.",
        ),
    ] = None,
    pair_list: Annotated[
        Path | None,
        file_option(
            "Take the pairs from a CSV file with the columns reference and image, "
            "and optionally ignore and name.",
            "--list",
        ),
    ] = None,
    overlay: Annotated[
        bool,
        typer.Option(
            "--overlay", help="Also draw the changes at full size, up to 4096 pixels a side."
        ),
    ] = False,
    score: Annotated[bool, typer.Option("--score", help="Also write each pixel's score.")] = False,
    difference: Annotated[
        bool, typer.Option("--difference", help="Also write the signed differences.")
    ] = False,
    regions: Annotated[
        str | None,
        typer.Option(metavar="geojson|csv", help="Also write the changed regions, in this format."),
    ] = None,
    check: CheckOption = False,
    *,
    running: dict[str, Any],
    options: dict[str, Any],
    of_scans: dict[str, Any],
) -> None:
    """Find what changed in many pairs of images, or of scans.

    Give BEFORE and AFTER, or --series, or --list. The same command resumes a job that was stopped.
    The exit status is 4 if some pairs failed; otherwise --check gives the highest of any pair.
    """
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
    refuse("does not apply to images", **of_scans)
    job = batch_files.changes_job(items, extras, options, pair_list)
    verdicts = _run(job._replace(needs=("verdict",) * check), finder, **running)["verdicts"]
    if check:
        raise typer.Exit(max(status * bool(verdicts[one]) for one, status in CHECK_STATUS.items()))


@batch.command()
@taking(task=fit_options, running=_job_options)
def fit(
    task: FitCall,
    inputs: InputsArgument,
    labelled: Annotated[bool, typer.Option(help="Write copies with the labels added.")] = True,
    inliers: Annotated[bool, typer.Option("--inliers", help="Also write the inliers.")] = False,
    outliers: Annotated[bool, typer.Option("--outliers", help="Also write the outliers.")] = False,
    suffix: FormatOption = None,
    *,
    running: dict[str, Any],
) -> None:
    """Fit a model to each of many point clouds or files of matches.

    The same command resumes a job that was stopped. The exit status is 4 if some files failed, or
    else 3 if some hold no such model.
    """
    from ..batch.scan_jobs import fit_job

    wanted = {"labelled": labelled, "inliers": inliers, "outliers": outliers}
    _run_on_clouds(fit_job, inputs, wanted, suffix, running, *task)


@batch.command()
@taking(options=clean_options, running=_job_options)
def clean(
    inputs: InputsArgument,
    cleaned: Annotated[bool, typer.Option(help="Write copies without the strays.")] = True,
    strays: Annotated[bool, typer.Option("--strays", help="Also write the strays.")] = False,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Also write copies with the strays marked.")
    ] = False,
    suffix: FormatOption = None,
    *,
    options: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Drop the stray points of each of many scans.

    The same command resumes a job that was stopped. The exit status is 4 if some files failed.
    """
    from ..batch.scan_jobs import clean_job

    wanted = {"cleaned": cleaned, "strays": strays, "labelled": labelled}
    _run_on_clouds(clean_job, inputs, wanted, suffix, running, options)


def _run_on_clouds(
    job_of: Callable[..., "Job"], inputs: list[str], wanted: dict[str, bool], suffix: str | None,
    running: dict[str, Any], *details: Any,
) -> None:  # fmt: skip
    from ..batch.finding import Finder
    from ..io.clouds import CLOUD_SUFFIXES

    kinds = [kind for kind, written in wanted.items() if written]
    suffix = suffix and _suffix(suffix, "--format", CLOUD_SUFFIXES)
    finder = Finder(CLOUD_SUFFIXES, running["path"])
    _run(job_of(finder, inputs, kinds, suffix, *details), finder, **running)


def _suffix(typed: str, option: str, allowed: tuple[str, ...]) -> str:
    return "." + one_of(typed.lower().removeprefix("."), option, [one[1:] for one in allowed])


def _run(job: "Job", finder: "Finder", path: Path, as_json: bool, **running: Any) -> dict[str, Any]:
    """Exits if an item failed, or holds no model."""
    from ..batch.runner import run_batch
    from .progress import Progress

    if others := list(finder.passed_over):
        files, example = counted(len(others), "file"), printable(others[0])
        typer.echo(f"Passing over {files} of another kind, such as {example}", err=True)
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
        ("failed", "Failed", "; run the same command to try again"),
        ("outdated", "Outdated", ", which this command does not name; the outputs remain"),
    ):
        lines += [(label, f"{tally[key]:,}{remark}")] * bool(tally[key])
    return lines + [(key.title(), tally[key]) for key in ("report", "summary", "page")]
