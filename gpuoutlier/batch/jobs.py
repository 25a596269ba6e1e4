"""Jobs over many files: which items they have, and what each writes."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..change.methods import Adaptive
from ..errors import FileError, GpuOutlierError, InputError
from ..io.names import SCAN_SUFFIXES, is_scan
from ..io.rasters import files_of, open_pair
from ..options import byte_count, non_negative_number, spelled, whole_number
from . import pairs
from .finding import IMAGE_SUFFIXES, Finder, is_pattern, source_of, within
from .items import Item, Job
from .pair_list import listed

_SETTINGS = ("device", "memory", "tile")  # They say how to reach a result, not which.
_MOST_TRIED = 32
_PLAIN_PICTURES = (".png", ".jpg", ".jpeg")


def found_pairs(
    pairs_by: Callable[[Finder], list[Item]], output: Path
) -> tuple[list[Item], Finder]:
    """Of images; or else of scans, if the folders and patterns hold none."""
    try:
        return pairs_by(finder := Finder(IMAGE_SUFFIXES, output)), finder
    except FileError:
        with contextlib.suppress(FileError):
            return pairs_by(finder := Finder(SCAN_SUFFIXES, output)), finder
        raise


def are_scans(items: Sequence[Item]) -> bool:
    names = [item.inputs["image"] for item in items if "image" in item.inputs]
    return bool(names) and all(isinstance(name, str) and is_scan(name) for name in names)


def pairs_of_sources(finder: Finder, before: str, after: Sequence[str]) -> list[Item]:
    if os.path.isdir(before) or (is_pattern(before) and "," not in before):
        return pairs.matched(finder.find([before]), finder.find(after))
    return pairs.against(source_of(before, os.getcwd()), finder.find(after))


def pairs_of_series(finder: Finder, series: str) -> list[Item]:
    return pairs.consecutive(finder.find([series]), by_folder=os.path.isdir(series))


def pairs_of_list(path: Path, ignore: Sequence[str]) -> list[Item]:
    return listed(path, _absolute(ignore))


def changes_job(
    items: Sequence[Item], extras: dict[str, str], options: dict[str, Any], pair_list: Path | None
) -> Job:
    """`extras` are the suffixes of further outputs, by kind."""
    from ..pipelines.image_files import detect_changes_in_files

    for name in options.keys() & {"min_area", "buffer"}:
        non_negative_number(options[name], spelled(name))
    if "tile" in options:
        whole_number(options["tile"], spelled("tile"), 1, 1 << 20)
    shared: dict[str, Any] = {
        name: _absolute(options[name]) for name in ("ignore", "background") if name in options
    }
    for source in shared.values():
        files_of(source)
    if "background" in shared and not isinstance(options["method"], Adaptive):
        raise InputError(f"{spelled('background')} needs {spelled('method')} adaptive")
    reading = {k: v for k, v in (options | shared).items() if k in ("bands", "nodata", "ignore")}

    def try_options(item: Item) -> None:
        sources = item.inputs["reference"], item.inputs["image"]
        try:
            with open_pair(*sources, buffer=options.get("buffer", 0), **reading):
                pass
            for frame in files_of(shared.get("background", ())):
                with open_pair(sources[0], frame):
                    pass
        except GpuOutlierError as error:
            with open_pair(*sources):  # If this fails too, the options are not to blame.
                raise UnusableError(error) from None

    if reading or shared or "buffer" in options:
        require_usable(items, try_options)

    def suffixes(item: Item) -> dict[str, str]:
        sources = item.inputs["reference"], item.inputs["image"]
        plain = all(isinstance(s, str) and s.lower().endswith(_PLAIN_PICTURES) for s in sources)
        return {"mask": ".png" if plain else ".tif", "thumbnail": ".jpg", "flip": ".jpg", **extras}

    job = job_of("changes", detect_changes_in_files, items, suffixes, shared, options)
    return job._replace(lists=(os.path.abspath(pair_list),) if pair_list else ())


class UnusableError(InputError):
    """An item could be read, but not with the options given."""


def require_usable(items: Sequence[Item], attempt: Callable[[Item], None]) -> None:
    """Stops the job, before it touches anything, if its options suit none of a spread of items."""
    sound, causes = [item for item in items if not item.problem], []
    for item in sound[:: len(sound) // _MOST_TRIED + 1]:
        try:
            return attempt(item)
        except UnusableError as error:
            causes.append(error)
        except Exception:  # A bad file fails alone, in its turn.
            continue
    if causes:
        raise causes[0]


def _absolute(names: Sequence[str]) -> list[str]:
    """A cluster's workers have their own working folders."""
    return [within(os.getcwd(), name) for name in names]


def job_of(
    command: str, function: Any, items: Sequence[Item], suffixes: Any, shared: dict[str, Any],
    options: dict[str, Any],
) -> Job:  # fmt: skip
    if not items:
        raise InputError("there is nothing to compare")
    settings = {name: options[name] for name in _SETTINGS if name in options}
    if "memory" in settings:
        settings["memory"] = byte_count(settings["memory"], spelled("memory"))
    rest = {name: value for name, value in options.items() if name not in settings | shared}
    return Job(command, function, items, suffixes, shared, rest, settings)
