"""Jobs over many files of points or matches.

Clouds of the wanted `kinds` are written with `suffix`, or else in their input's format.
"""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from .finding import Finder
from .items import Item, Job
from .jobs import UnusableError, job_of, require_usable


def fit_job(
    finder: Finder, inputs: Sequence[str], kinds: Collection[str], suffix: str | None,
    function: Callable[..., dict[str, Any]], options: dict[str, Any],
) -> Job:  # fmt: skip
    from ..api.ransac import ransac_batch

    if "model" in options:  # Refuse a wrong option now. A cluster may have a device not here.
        later = "columns", "decimal", "scores", "device"
        search = {k: v for k, v in options.items() if k not in later}
        ransac_batch([], device="cpu", **search)
    items = [file.item("path") for file in finder.find(inputs)]
    return _job("fit", function, items, dict.fromkeys(kinds, "path"), suffix, options)


def clean_job(
    finder: Finder, inputs: Sequence[str], kinds: Collection[str], suffix: str | None,
    options: dict[str, Any],
) -> Job:  # fmt: skip
    from ..pipelines.scan_files import MEMORY, clean_cloud

    items, sources = (
        [file.item("path") for file in finder.find(inputs)],
        dict.fromkeys(kinds, "path"),
    )
    return _job("clean", clean_cloud, items, sources, suffix, {"memory": MEMORY} | options)


def changes_job(items: Sequence[Item], options: dict[str, Any], pair_list: Path | None) -> Job:
    from ..api.clouds import position
    from ..pipelines.scan_files import MEMORY, compare_cloud_files

    position(options.get("viewpoint"))
    sources = {"labelled": "image", "appeared": "image", "vanished": "reference"}
    job = _job(
        "changes, of scans", compare_cloud_files, items, sources, None, {"memory": MEMORY} | options
    )
    return job._replace(lists=(os.path.abspath(pair_list),) if pair_list else ())


def _job(
    command: str, function: Callable[..., dict[str, Any]], items: Sequence[Item],
    sources: dict[str, str], suffix: str | None, options: dict[str, Any],
) -> Job:  # fmt: skip
    """`sources` names the input of which each kind of output is a copy."""

    def suffixes(item: Item) -> dict[str, str]:
        chosen = {
            kind: suffix or os.path.splitext(item.inputs.get(keyword, ""))[1].lower()
            for kind, keyword in sources.items()
        }
        if chosen.get("labelled") == ".bin" and not suffix:
            chosen["labelled"] = ".ply"  # KITTI's files have no room for labels.
        return {"plot": ".png", **chosen}

    def try_columns(item: Item) -> None:
        from ..io.clouds import read_cloud

        names, path = options["columns"], item.inputs.get("path") or item.inputs["image"]
        try:
            read_cloud(path, width=[len(names)], columns=names, decimal=options.get("decimal"))
        except InputError as error:
            raise UnusableError(error) from None

    if options.get("columns"):
        require_usable(items, try_columns)
    return job_of(command, function, items, suffixes, {}, options)
