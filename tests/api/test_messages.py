"""A message names an option as its reader types it: a keyword in Python, a flag in a shell."""

import ast
import json
import re
from pathlib import Path

import pytest

import gpuoutlier as go

from ..scenes import pair

Image = pytest.importorskip("PIL.Image")
pytest.importorskip("rasterio")

# A file's name may look like either.
NAME = "overwrite=True --overwrite.png"


@pytest.fixture(autouse=True)
def _files(run):
    for name in ("a.png", NAME):
        Image.fromarray(pair((400, 400))[0]).save(name)


@pytest.mark.parametrize(
    ("keywords", "flags", "in_python", "in_shell"),
    [
        (
            {"mask": NAME}, ["-o", NAME],
            f"{NAME} exists; pass overwrite=True to", f"{NAME} exists; pass --overwrite to",
        ),
        (
            {"align": True, "memory": "1MB"}, ["--align", "--memory", "1MB"],
            "align and background .* raise memory$", "--align and --background .* raise --memory$",
        ),
        ({"min_area": -1}, ["--min-area", "-1"], "min_area must", "--min-area must"),
    ],
)  # fmt: skip
def test_each_reader_gets_their_own_spelling(keywords, flags, in_python, in_shell, run):
    status, _, errors = run("changes", "a.png", "a.png", *flags)
    assert status == 1
    assert re.match(f"Error: {in_shell}", errors)
    with pytest.raises(go.GpuOutlierError, match=f"^{in_python}"):  # The command left no trace.
        go.detect_changes_in_files("a.png", "a.png", **keywords)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_batchs_report_names_flags(workers, run):
    options = "--align", "--memory", "1MB", "--workers", workers
    assert run("batch", "changes", "a.png", "a.png", NAME, "-o", "out", *options)[0] == 4
    records = [json.loads(line) for line in Path("out/report.jsonl").read_text().splitlines()]
    assert records
    assert all(record["error"].endswith("raise --memory") for record in records)


def test_only_the_commands_write_out_a_flag():
    source = Path(go.__file__).parent
    for file in source.rglob("*.py"):
        # The backend has the compilers' flags, and options.py spells ours.
        if file.relative_to(source).parts[0] in ("cli", "backend", "options.py"):
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not re.search(r"(?<![\w(-])--[a-z]", node.value), f"{file}:{node.lineno}"
