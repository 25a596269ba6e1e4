"""`clean`, `changes` on scans, and the ground: whole, by tiles, and in a batch."""

import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from PIL import Image
from rasterio import CRS

import gpuoutlier as go
from gpuoutlier.io.clouds import las, read_cloud

from ..oracles import f1
from ..scans import field, with_strays
from ..terrain import landscape, woods
from .fitting import CORNER, save

FOOT = 1200 / 3937


def survey(name, points, crs=None, scales=(0.001,) * 3, keys=None, **fields):
    header = laspy.LasHeader(version="1.4", point_format=1 if keys else 6)
    header.scales, header.offsets = np.array(scales), np.floor(points.min(axis=0))
    if crs:
        header.vlrs.append(
            laspy.vlrs.known.WktCoordinateSystemVlr(CRS.from_user_input(crs).to_wkt())
        )
        header.global_encoding.wkt = True
    if keys:
        entries = [
            1,
            1,
            0,
            len(keys),
            *(n for key, code in keys.items() for n in (key, 0, 1, code)),
        ]
        header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.uint16(entries).tobytes()))
    cloud = laspy.LasData(header)
    cloud.xyz = points
    for name_of_field, values in fields.items():
        cloud[name_of_field] = values
    cloud.write(name)
    return name


def summary_of(run, command):
    status, output, errors = run(*command.split(), "--json")
    assert status == 0, errors
    return json.loads(output, parse_constant=pytest.fail)


def visits(count=6000):
    """A pile has come, and a shed has gone."""
    before, after = field(count, 1) + CORNER, field(count, 2) + CORNER
    shed = (abs(before[:, :2] - CORNER[:2] - 20) < 6).all(axis=1)
    pile = (abs(after[:, :2] - CORNER[:2] - 50) < 8).all(axis=1)
    before[shed, 2] += 4
    after[pile, 2] += 2
    return before, after


@pytest.mark.parametrize("suffix", [".laz", ".ply", ".csv"])
def test_clean_writes_what_the_library_finds(run, suffix):
    name = save(f"a{suffix}", with_strays(field(4000), "near")[0] + CORNER, "x,y,z")
    points = read_cloud(name).points
    strays, score = go.find_strays(points)
    summary = summary_of(
        run, f"clean {name} -o c{suffix} --strays s.npy --labelled l{suffix} --plot p.png"
    )
    assert summary["stray_count"] == strays.sum() > 70
    assert np.array_equal(read_cloud(f"c{suffix}").points, points[~strays])
    assert np.array_equal(read_cloud("s.npy").points, points[strays])
    labels = read_cloud(f"l{suffix}", columns=["stray", "score"]).points
    known = np.isfinite(labels[:, 0])
    np.testing.assert_allclose(labels[known], np.c_[strays, score][known], rtol=1e-6)
    assert Image.open("p.png").width > 1000
    assert run("clean", name, "-o", name, "--overwrite")[0] == 1


def test_clean_rewrites_only_classes_that_say_little_and_leaves_noise_alone(run):
    points = np.vstack(
        [
            field(2000),
            [(x, 20, 30) for x in (0, 45)],
            [(20, y, -30) for y in (0, 45)],
            [(20, 20, 60)],
        ]
    )
    classes, withheld = np.r_[np.full(2000, 2), 1, 14, 18, 0, 1], np.arange(2005) == 2003
    survey("a.las", points, classification=classes, withheld=withheld)
    summary = summary_of(run, "clean a.las -o c.las --labelled l.las")
    assert (summary["stray_count"], summary["missing_count"]) == (3, 2)
    assert list(laspy.read("l.las").classification[1999:]) == [2, 7, 14, 18, 0, 7]
    assert len(laspy.read("c.las")) == 2002


def test_changes_marks_what_appeared_and_what_vanished(run):
    before, after = (
        read_cloud(save(*pair)).points for pair in zip(("a.laz", "b.laz"), visits(), strict=True)
    )
    outputs = "-o l.laz --appeared new.las --vanished gone.ply --plot p.png"
    summary, expected = (
        summary_of(run, f"changes a.laz b.laz {outputs}"),
        go.compare_clouds(before, after),
    )
    labelled = laspy.read("l.laz")
    assert np.array_equal(labelled.changed, expected.changed)
    np.testing.assert_allclose(labelled.distance, expected.distance, rtol=1e-6)
    assert summary["appeared_count"] == len(laspy.read("new.las")) > 250
    assert np.array_equal(
        read_cloud("gone.ply").points, before[go.compare_clouds(after, before).changed]
    )
    assert Path("p.png").exists()
    assert f"Vanished:   {summary['vanished_count']} of" in run("changes", "a.laz", "b.laz")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.las b.las --align", "--align does not apply to scans"),
        ("a.las b.las --check", "--check does not apply to scans"),
        ("a.las b.las --threshold 3", "do not apply to scans"),
        ("a.las b.las --viewpoint 1,2", "three finite numbers"),
        ("a.las b.las -o mask.png", "must end in"),
        ("a.png b.png --appeared new.las", "--appeared does not apply to images"),
        ("a.las other.las", "zone 33N"),
        ("a.las tiny.las", "tiny.las: .* at least 5"),
    ],
)
def test_what_changes_refuses(run, arguments, message):
    for name, zone, count in ("a", 32, 50), ("b", 32, 50), ("other", 33, 50), ("tiny", 32, 3):
        survey(f"{name}.las", field(count) + CORNER, f"EPSG:326{zone}")
    status, _, errors = run("changes", *arguments.split())
    assert status == 1
    assert re.search(message, errors), errors


def test_scans_that_are_not_registered_get_a_note(run):
    save("a.npy", field(2000)), save("b.npy", field(2000) + np.array([0, 0, 3]))
    assert "registered" in summary_of(run, "changes a.npy b.npy")["notes"][0]


DEGREES = 1 / 85_400, 1 / 111_035
IN_UNITS = {
    "degrees": ((*DEGREES, 1), (-93, 40, 0), {"crs": "EPSG:4326"}),
    "degrees, unsaid": ((*DEGREES, 1), (-93, 40, 0), {}),
    "degrees and feet": ((*DEGREES, 1 / FOOT), (-93, 40, 0), {"crs": "EPSG:4269+6360"}),
    "metres and feet": ((1, 1, 1 / FOOT), CORNER, {"crs": "EPSG:26915+6360"}),
    "feet and metres, by keys": ((1 / FOOT, 1 / FOOT, 1), CORNER,
        {"keys": {1024: 1, 3072: 2263, 4096: 5703}}),
    "feet, by keys": ((1 / FOOT,) * 3, CORNER, {"keys": {1024: 1, 3076: 9003}}),
}  # fmt: skip


@pytest.mark.parametrize("kind", IN_UNITS)
def test_units_are_honoured(run, kind):
    factors, corner, said = IN_UNITS[kind]
    (points, height), step = woods(0.6, side=50), 1e-8 if "degrees" in kind else 1e-3
    survey("a.las", points * factors + corner, scales=(step, step, 1e-3), **said)
    lengths = read_cloud("a.las").points * (FOOT if kind.startswith("feet") else 1)
    np.testing.assert_allclose(lengths - lengths[0], points - points[0], atol=0.02)
    summary_of(run, "fit plane a.las --cell auto -o l.las")
    labelled = laspy.read("l.las")
    assert f1(np.asarray(labelled.classification) == 2, height == 0) > 0.97
    assert np.median(abs(labelled.height / factors[2] - height)[height > 1]) < 0.2
    assert np.array_equal(labelled.xyz, laspy.read("a.las").xyz)


def test_withheld_and_noise_points_do_not_pull_the_ground_down(run):
    points = np.vstack([field(4000), field(300) + np.array([20, 20, -6])])
    kind = np.r_[np.zeros(4000, int), 1 + np.arange(300) % 3]
    classes = np.array([1, 7, 18, 2])[kind]
    survey("a.las", points, classification=classes, withheld=kind == 3)
    summary = summary_of(run, "fit plane a.las --cell auto -o l.las")
    assert np.array_equal(laspy.read("l.las").classification, np.where(kind, classes, 2))
    assert "withheld" in summary["notes"][0]


@pytest.mark.parametrize("records", [1, 2])
def test_every_description_of_extra_bytes_is_kept(run, records):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_extra_dims([
        laspy.ExtraBytesParams("Deviation", "u2", "of the pulse", no_data=[65535]),
        laspy.ExtraBytesParams("confidence", "i4", scales=np.array([0.5]), offsets=np.array([1.0])),
    ])  # fmt: skip
    cloud = laspy.LasData(header)
    cloud.xyz, cloud.confidence = field(500), np.arange(500.0)
    cloud.write("a.las")
    data = bytearray(Path("a.las").read_bytes())
    described, record = bytes(data[429:813]), data[375:429]
    if records == 2:
        struct.pack_into("<H", record, 20, 192)
        struct.pack_into("<II", data, 96, 813 + 54, 2)
        Path("a.las").write_bytes(data[:375] + record + data[429:621] + record + data[621:])
    summary_of(run, "clean a.las --labelled l.laz")
    after = laspy.read("l.laz")
    assert after.vlrs.get("ExtraBytesVlr")[0].record_data_bytes().startswith(described)
    assert np.array_equal(after.confidence, np.arange(500))
    assert list(after.point_format.extra_dimension_names)[2:] == ["stray", "score"]


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(las, "_STEP", 7000)
    monkeypatch.setattr(las, "_MOST_KEPT", 0)


def whole_and_tiled(run, command, *fields):
    found = []
    for memory in "1GB", "6MB":
        summary = summary_of(run, f"{command} l.las --memory {memory} --overwrite --plot p.png")
        assert (summary["tiles"] > 1) == (memory == "6MB")
        found.append([np.array(laspy.read("l.las")[field]) for field in fields])
    assert not [path for path in Path().iterdir() if path.suffix not in (".las", ".laz", ".png")]
    return found


@pytest.mark.usefixtures("in_parts")
def test_clean_by_tiles_equals_the_whole(run):
    points = np.random.default_rng(0).permutation(with_strays(field(60_000), "near")[0])
    survey("a.laz", points, withheld=np.arange(len(points)) % 11 == 0)
    whole, tiled = whole_and_tiled(run, "clean a.laz --labelled", "stray", "score")
    assert np.array_equal(whole[0], tiled[0])
    assert np.array_equal(whole[1][whole[0] == 0], tiled[1][whole[0] == 0], equal_nan=True)


@pytest.mark.usefixtures("in_parts")
def test_changes_by_tiles_equal_the_whole(run):
    before, after = visits(40_000)
    survey("a.las", before), survey("b.las", after)
    whole, tiled = whole_and_tiled(run, "changes a.las b.las -o", "changed", "distance")
    assert all(np.array_equal(a, b, equal_nan=True) for a, b in zip(whole, tiled, strict=True))


@pytest.mark.usefixtures("in_parts")
def test_the_ground_by_tiles_agrees_with_the_whole(run):
    points, height = landscape(60_000)
    survey("a.las", points)
    (whole,), (tiled,) = whole_and_tiled(run, "fit plane a.las --cell auto -o", "classification")
    assert np.mean(whole == tiled) > 0.995
    assert f1(tiled == 2, height == 0) > 0.99


def test_a_batch_reads_laz_after_trying_its_columns(tmp_path):
    """In its own process, since only one that has not loaded CuPy would fork its workers."""
    save(tmp_path / "a.laz", visits()[0])
    words = ["batch", "clean", tmp_path / "a.laz", "-cx", "-cy", "-cz", "--device", "cpu"]
    command = [sys.executable, "-m", "gpuoutlier", *words, "-o", tmp_path / "out"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=120)
    assert len(laspy.read(tmp_path / "out" / "cleaned" / "a.laz")) > 100


def test_batches_of_scans(run):
    for folder, points in zip(("may", "june"), visits(), strict=True):
        Path(folder).mkdir()
        save(f"{folder}/a.laz", points), Path(f"{folder}/bad.laz").write_bytes(b"LASF")
    for command, written in ("clean june", "cleaned"), ("changes may june", "vanished"):
        for kept in 0, 1:
            status, output, _ = run(
                "batch", *command.split(), "-o", written, "--workers", 1, "--json"
            )
            tally = json.loads(output)
            assert (status, tally["done"], tally["failed"], tally["kept"]) == (4, 1, 1, kept)
        assert len(laspy.read(f"{written}/{written}/a.laz")) > 100
        assert "plots/a.png" in Path(tally["page"]).read_text()
    assert "vanished_count" in Path("vanished/summary.csv").read_text()
