"""Makes the folders that a batch reads, and reads those that it writes."""

import json
import os
from pathlib import Path

import pytest

from ..scenes import pair

pytest.importorskip("rasterio")
Image = pytest.importorskip("PIL.Image")

FOLDERS = ("batch", "changes", "before", "after", "-o", "out")


def save(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, quality=98)


def make_pairs(names):
    """Each changes more than the one before. Returns what changed."""
    truths = {}
    for k, name in enumerate(names):
        reference, image, truths[name] = pair(share=0.03 + 0.01 * (k % 12), seed=k)
        save(f"before/{name}", reference)
        save(f"after/{name}", image)
    return truths


def report(folder="out"):
    lines = Path(folder, "report.jsonl").read_text().splitlines()
    records = {record["name"]: record for record in map(json.loads, lines)}
    assert len(records) == len(lines)
    return records


def statuses():
    return {name: record["status"] for name, record in report().items()}


def contents(folder):
    """Every file's bytes, and every hidden folder."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() or path.name.startswith(".")
    }


def redone(run, *arguments):
    tally = json.loads(run(*arguments, "--json")[1])
    return tally["items"] - tally["kept"]


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
