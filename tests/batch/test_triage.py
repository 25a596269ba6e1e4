"""A batch's verdicts, its summary, pairs by patterns, and folders of earlier releases."""

import csv
import hashlib
import json
import logging
import os
import shutil
import time
from pathlib import Path

import pytest

import gpuoutlier as go
from gpuoutlier.batch.fingerprints import as_json
from gpuoutlier.cli.progress import Progress

from ..cameras import shot, view
from .folders import FOLDERS, make_pairs, redone, report, save


def summary_rows():
    with open("out/summary.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_check_gives_the_worst_verdicts_status(run):
    scene = view()
    save("template.png", shot(scene))
    images = {"unchanged": shot(scene, seed=1)}
    scene[40:50, 60:70] = 250
    images |= {"changed": shot(scene, seed=1), "incomparable": shot(view(seed=1))}
    words = "batch", "changes", "template.png", "parts", "-o", "out"
    for (name, image), status in zip(images.items(), (0, 5, 6), strict=True):
        save(f"parts/{name}.png", image)
        assert (run(*words)[0], run(*words, "--check")[0]) == (0, status)
    assert "1 incomparable, 1 changed, 1 unchanged" in run(*words)[1]
    assert [(row["name"], row["verdict"]) for row in summary_rows()] == [
        (n, n) for n in sorted(images)
    ]
    assert report()["changed"]["summary"]["boxes"] == [[60, 40, 70, 50]]
    assert {record["release"] for record in report().values()} == {go.__version__}
    Path("parts/empty.png").touch()
    assert run(*words, "--check")[0] == 4


def test_names_stay_text_in_the_summary(run):
    names = ["+1+cmd", "-2+3", "=HYPERLINK(1)", "@SUM(1)", 'a;=1,"b"\nc', "日本語"]
    make_pairs([f"{name}.png" for name in names])
    run(*FOLDERS, "--difference")
    assert [row["name"] for row in summary_rows()] == [f"'{n}" for n in names[:4]] + names[4:]
    assert len(list(Path("out/differences").iterdir())) == 6


def test_a_summary_with_a_readers_own_column_is_not_replaced(run):
    make_pairs(["a.png"])
    run(*FOLDERS)
    edited = Path("out/summary.csv").read_bytes().replace(b'"release"', b'"release","seen by"')
    Path("out/summary.csv").write_bytes(edited)
    status, _, errors = run(*FOLDERS)
    assert (status, "summary.csv is not a batch's" in errors) == (1, True)
    assert Path("out/summary.csv").read_bytes() == edited


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("p/*/*_temp.png", "p/*/*_test.png"),
        ("p/**/*_temp.png", "./p/../p/**/*_test.png"),
        ("p/?/[0-9]*_temp.png", "p/?/*.png"),
    ],
)
def test_files_pair_by_what_the_stars_matched(run, before, after):
    names = ["x/1", "x/10", "y/1"]
    for name in names:
        save(f"p/{name}_temp.png", shot(view()))
        save(f"p/{name}_test.png", shot(view(), seed=1))
    loose = after.endswith("/*.png")
    assert run("batch", "changes", before, after, "-o", "out")[0] == (4 if loose else 0)
    for record in report().values():
        if not loose:
            assert record["inputs"]["reference"] == record["inputs"]["image"].replace(
                "_test.p", "_temp.p"
            )
        assert record["inputs"].get("reference") != record["inputs"].get("image")
    assert len(report()) == (6 if loose else 3)


def as_release_0_2_0_wrote_it(record):
    """Its keys, its outputs and its fingerprint, spelt out so that no later code can alter them."""

    def digest(*parts):
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]

    inputs, options = (
        record["inputs"],
        {"method": {"kind": "adaptive", "threshold": None, "cleanup": "majority", "footprint": 3}},
    )
    stamps = {k: [[v, os.stat(v).st_size, os.stat(v).st_mtime_ns]] for k, v in inputs.items()}
    suffixes = {"mask": ".png", "thumbnail": ".jpg"}
    outputs = {kind: record["outputs"][kind] for kind in suffixes}
    keys = "width height valid_pixels changed_pixels changed_share changed_area area_unit "
    keys += "region_count method threshold sigma converged device shift notes"
    return {
        "format": "gpuoutlier-batch", "version": 1, "command": "changes", "name": record["name"],
        "status": "done", "error": None, "inputs": inputs, "options": options,
        "fingerprint": digest(
            digest("changes", options, {}, {}), record["name"], inputs, None, stamps, suffixes
        ),
        "outputs": outputs, "sizes": {path: record["sizes"][path] for path in outputs.values()},
        "summary": {key: record["summary"][key] for key in keys.split()},
    }  # fmt: skip


def test_a_folder_of_version_1_opens_and_resumes(run):
    make_pairs(["a.png", "b.png"])
    run(*FOLDERS)
    old = {name: as_release_0_2_0_wrote_it(record) for name, record in report().items()}
    Path("out/report.jsonl").write_text("".join(json.dumps(one) + "\n" for one in old.values()))
    shutil.rmtree("out/flips")
    Path("out/summary.csv").unlink()
    make_pairs(["c.png"])
    assert redone(run, *FOLDERS) == 1
    assert old.items() <= report().items()
    assert [row["verdict"] for row in summary_rows()] == ["not judged", "not judged", "changed"]
    assert redone(run, *FOLDERS, "--check") == 2  # What was never judged must not pass.
    assert [row["verdict"] for row in summary_rows()] == ["changed"] * 3


def test_a_models_limits_are_recorded_as_release_0_2_0_did():
    """They enter the fingerprint, so any difference would redo that release's items."""
    assert as_json(go.Plane(normal=(0, 0, 1))) == {
        "kind": "plane", "limits": [0.0, 0.0, 1.0, 0.9848077530122383, 2.0, 0.0, 1e300],
        "max_angle": None, "normal": [0, 0, 1], "parallel_to": None,
    }  # fmt: skip


def test_the_time_left_ignores_compiling_and_a_first_burst(monkeypatch, capsys):
    now, log = [100.0], logging.getLogger("gpuoutlier.compile")
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with Progress() as progress:
        progress.start(100, 0)
        for seconds, compiles in (31, False), (0, False), (60, True), (40, False):
            if compiles:
                log.warning("compiling")
            now[0] += seconds
            progress.advance({"error": None})
    assert capsys.readouterr().err.splitlines()[1:] == [
        "1 of 100",
        "3 of 100",
        "4 of 100, 1:04:00 left",
    ]
