"""No mistake, failure or full disk costs a good output, and a call leaves the process as it was."""

import errno
import glob
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go

from ..scenes import pair
from .folders import FOLDERS, contents, make_pairs, redone, report, save, statuses

rasterio = pytest.importorskip("rasterio")
from rasterio.env import get_gdal_config  # noqa: E402

from gpuoutlier.batch import folder  # noqa: E402
from gpuoutlier.batch.listings import Listings  # noqa: E402
from gpuoutlier.pipelines import image_files  # noqa: E402

pytestmark = pytest.mark.slow


def outputs():
    return {name: data for name, data in contents("out").items() if "/" in name}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ignore scl.png:clases=3", "write classes="),
        ("--ignore scl.png:bits=9", "no bit 9"),
        ("--ignore small.png", "different grids"),
        ("--bands 2", "no band 2"),
        ("--nodata 300", "nodata cannot be"),
        ("--buffer 5000", "buffer must be"),
        ("--background small.png", "different grids"),
        ("--background scl.png --method rerun", "--method adaptive"),
    ],
)
def test_an_option_that_cannot_work_touches_nothing(options, message, run):
    make_pairs(["0.png", "a.png"])
    os.truncate("after/0.png", 0)
    save("scl.png", 0 * pair()[0])
    save("small.png", pair()[0][:9])
    run(*FOLDERS)
    before = contents("out")
    status, _, errors = run(*FOLDERS, *options.split())
    assert (status, message in errors, contents("out")) == (1, True, before)


def test_an_option_that_suits_some_items_fails_only_the_others(run):
    make_pairs(["grey.png"])
    for side, pixels in zip(("before", "after"), pair((72, 101, 3)), strict=False):
        save(f"{side}/rgb.png", pixels)
    assert run(*FOLDERS, "--bands", "2")[0] == 4
    assert statuses() == {"grey": "failed", "rgb": "done"}


def test_a_failed_redo_keeps_the_good_outputs(run):
    make_pairs(["a.png"])
    run(*FOLDERS, "--score")
    whole, good, sound = contents("out"), outputs(), Path("after/a.png").stat()
    os.rename("after/a.png", "sound.png")
    Path("after/a.png").write_bytes(b"\x89PNG")
    for options in ([], [], ["--threshold", 4]):
        assert run(*FOLDERS, *options)[0] == 4
        assert (outputs(), report()["a"]["previous"]["outputs"]["mask"]) == (good, "masks/a.png")
    os.replace("sound.png", "after/a.png")
    assert Path("after/a.png").stat().st_mtime_ns == sound.st_mtime_ns
    assert (redone(run, *FOLDERS, "--score"), contents("out")) == (0, whole)


def test_a_redo_that_succeeds_at_last_clears_the_old_outputs(run):
    make_pairs(["a.png"])
    run(*FOLDERS, "--score")
    os.truncate("after/a.png", 900)
    run(*FOLDERS)
    make_pairs(["a.png"])
    assert run(*FOLDERS)[0] == 0
    assert (sorted(outputs()), "previous" in report()["a"]) == (
        ["flips/a.jpg", "masks/a.png", "thumbnails/a.jpg"],
        False,
    )


def test_outputs_survive_a_redo_that_cannot_be_put_in_place(run, monkeypatch):
    make_pairs(["a.png"])
    run(*FOLDERS)
    save("out/overlays/a.jpg", pair()[0])
    good = outputs()
    assert (run(*FOLDERS, "--overlay")[0], outputs()) == (4, good)

    def no_room(*_):
        raise OSError(errno.EDQUOT, "in any words")

    monkeypatch.setattr(folder, "_append", no_room)
    status, _, errors = run(*FOLDERS, "--threshold", 4)
    assert (status, "disk is full" in errors, outputs()) == (1, True, good)


def clouds():
    points = np.random.default_rng(0).uniform(0, 9, (300, 3)) * (1, 1, 0.001)
    os.mkdir("c")
    for name in "ab":
        np.savetxt(f"c/{name}.csv", points, "%.4f", ",", header="x,y,z", comments="")
    return "batch", "fit", "plane", "c", "-o", "out"


def test_words_about_a_full_disk_are_no_full_disk(run):
    command = clouds()
    lines = Path("c/a.csv").read_text().splitlines()
    lines.insert(99, os.strerror(errno.ENOSPC))
    Path("c/a.csv").write_text("\n".join(lines))
    assert (run(*command)[0], statuses()) == (4, {"a": "failed", "b": "done"})


def test_a_mistyped_column_touches_nothing(run):
    run(*(command := clouds()))
    before = contents("out")
    status, _, errors = run(*command, "-c", "x", "-c", "y", "-c", "zz")
    assert (status, "zz" in errors, contents("out")) == (1, True, before)


def test_no_output_replaces_the_list(run):
    make_pairs(["a.png"])
    os.makedirs("out/regions")
    text = "reference,image\n../../before/a.png,../../after/a.png\n"
    (listed := Path("out/regions/a.csv")).write_text(text)
    arguments = "--list", listed, "--regions", "csv", "-o", "out", "--overwrite"
    assert (run("batch", "changes", *arguments)[0], listed.read_text()) == (4, text)


@pytest.mark.parametrize("options", [{}, {"tile": 32}])
def test_gdals_cache_is_left_as_it_was(options, run):
    make_pairs(["a.png"])
    Path("before/a.pgw").write_text("2\n0\n0\n-2\n100\n100\n")
    size = get_gdal_config("GDAL_CACHEMAX")
    with rasterio.Env():
        go.detect_changes_in_files("before/a.png", "after/a.png", mask="m.png", **options)
        assert get_gdal_config("GDAL_CACHEMAX") == size


def test_whole_frames_keep_within_a_containers_memory(run, monkeypatch):
    make_pairs(["a.png"])
    monkeypatch.setattr(image_files, "usable_memory", lambda: 900_000)
    with pytest.raises(go.InputError, match="hold whole frames"):
        go.detect_changes_in_files("before/a.png", "after/a.png", align=True)


def test_patterns_list_each_folder_once_and_agree_with_glob(run, monkeypatch):
    for name in ("s1/B1.tif", "s1/B12.tif", "s1/.B3.tif", "s2/B1.tif", "s[3]/B1.tif", "a.tif"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    patterns = ["*", "s1/*", "s1/.*", "s?/B1.tif", "s*/B[12]*", "s[[]3]/*1*", "no/*", "*/*2.tif"]
    patterns += [os.path.abspath(one) for one in patterns]
    wanted = [sorted(glob.glob(one)) for one in patterns]
    listings, listed, listdir = Listings(), [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda name: listed.append(name) or listdir(name))
    assert [sorted(listings.glob(one)) for one in patterns] == wanted
    assert len(listed) == len(set(listed))


_SHORT_OF_ROOM = """
import os, resource, sys
from gpuoutlier.cli import main

def status(limit):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        main([*command.split(), name])
    except SystemExit as end:
        return end.code or 0
    return 0

for line in sys.argv[1:]:
    command, name = line.rsplit(" ", 1)
    assert status(resource.RLIM_INFINITY) == 0, line
    size = os.path.getsize(name)
    os.remove(name)
    assert (status(size - 1), os.path.exists(name)) == (1, False), line
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_no_writer_overlooks_a_last_byte_that_does_not_fit(run):
    laspy = pytest.importorskip("laspy")
    clouds()
    make_pairs(["a.png"])
    Path("before/a.pgw").write_text("2\n0\n0\n-2\n100\n100\n")
    survey = laspy.create()
    survey.x, survey.y, survey.z = np.loadtxt("c/a.csv", delimiter=",", skiprows=1).T
    survey.write("a.las")
    images = "-o m.png", "-o m.tif", "--score s.tif", "--overlay o.jpg", "--regions r.geojson"
    lines = [f"changes before/a.png after/a.png {output}" for output in images]
    lines += [
        f"fit plane a.las -o l.{suffix}" for suffix in ["las", "laz", "ply", "pcd", "npy", "csv"]
    ]
    lines += ["fit plane c/a.csv -o own.csv", "fit plane a.las --plot p.png"]
    lines += ["outliers c/a.csv -o flagged.csv"]
    done = subprocess.run([sys.executable, "-Bc", _SHORT_OF_ROOM, *lines], capture_output=True)
    assert done.returncode == 0, done.stderr[-600:]
