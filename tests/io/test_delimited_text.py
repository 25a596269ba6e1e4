"""Faults that any reader of delimited text could have."""

import json
from pathlib import Path

import numpy as np
import pytest

from gpuoutlier.errors import FileError
from gpuoutlier.io.clouds import read_cloud
from gpuoutlier.io.tables.columns import measurements
from gpuoutlier.io.tables.delimited import read_table

XYZ = np.random.default_rng(1).normal(20, 9, (700, 3)).round(3)


def rows(form="{},{},{}"):
    return [form.format(*point) for point in XYZ.tolist()]


def saved(folder, lines, name="a.csv"):
    (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    return folder / name


def from_table(path):
    return np.column_stack(list(measurements(read_table(path), "123", None).values.values()))


def from_cloud(path):
    return read_cloud(path, width=3).points


both_readers = pytest.mark.parametrize("read", [from_table, from_cloud])


@both_readers
@pytest.mark.parametrize("count", [299, 450, 20_000])
@pytest.mark.parametrize(
    "line", ["# gain {}", "#gain={}", "", "Logged by the rig", "Channel {} is on", "gain,{}"]
)
def test_a_preamble_of_any_length_is_passed_over(tmp_path, read, line, count):
    path = saved(tmp_path, [*map(line.format, range(count)), "x,y,z", *rows()])
    assert np.array_equal(read(path), XYZ)


@both_readers
@pytest.mark.parametrize("header", [["x", "y", "z"], []])
@pytest.mark.parametrize("delimiter", ",; ")
@pytest.mark.parametrize("cell", ["NA", "nan", "#N/A", "-1.#IND00"])
def test_long_runs_of_missing_rows_keep_their_places(tmp_path, read, cell, delimiter, header):
    gap = [delimiter.join([cell] * 3)] * 2000
    lines = [delimiter.join(header), *gap, *rows(delimiter.join(["{}"] * 3)), *gap]
    empty = np.full((2000, 3), np.nan)
    np.testing.assert_array_equal(read(saved(tmp_path, lines)), np.r_[empty, XYZ, empty])


@pytest.mark.parametrize("line", ["gain {} dB", "Scan of the yard", "x and y are in feet"])
def test_names_below_a_wordy_preamble_are_found(tmp_path, line):
    lines = [*map(line.format, range(500)), "z y x", *rows("{2} {1} {0}")]
    assert np.array_equal(from_cloud(saved(tmp_path, lines, "a.xyz")), XYZ)


@both_readers
def test_narrow_rows_above_wide_ones_are_no_preamble(tmp_path, read):
    path = saved(tmp_path, rows("{} {} {}") + rows("{} {} {} 9 8 7 6"), "a.xyz")
    assert np.array_equal(read(path), np.r_[XYZ, XYZ])


@both_readers
@pytest.mark.parametrize("delimiter", ",\t ")
@pytest.mark.parametrize("marked", [(3, 4), (0, 699), (450, 600), (20,), (5, 9, 500)])
@pytest.mark.parametrize("note", ['"', '"tall'])
def test_lone_quotation_marks_never_swallow_rows(tmp_path, read, note, marked, delimiter):
    lines = [f"{row},{note if k in marked else 'ok'}" for k, row in enumerate(rows())]
    path = saved(tmp_path, [line.replace(",", delimiter) for line in ["x,y,z,note", *lines]])
    with pytest.raises(FileError, match=rf"quotation marks? on lines? {marked[0] + 2} "):
        read(path)


@both_readers
def test_a_quotation_mark_far_from_the_end_is_named(tmp_path, read):
    with pytest.raises(FileError, match="quotation mark on line 2 "):
        read(saved(tmp_path, ["x,y,z,note", '1,2,3,"', *rows() * 20]))


@both_readers
@pytest.mark.parametrize(
    "note", ['"one\n\ntwo"', '"12, High St, Ely, UK\n7, Low St, Ely, UK"', '5"']
)
def test_real_quoted_cells_and_inches_are_read(tmp_path, read, note):
    assert np.array_equal(read(saved(tmp_path, ["x,y,z,note", *rows("{},{},{}," + note)])), XYZ)


NANS = "-nan(ind) nan(snan) NAN(IND) -nan 1.#QNAN 1.#SNAN0 -1.#IND00 -1.#IND00e+000 1.#QO 1.#R 1.$"
SPELLINGS = dict.fromkeys(NANS.split(), np.nan) | {"1.#INF": np.inf, "-1.#INF00": -np.inf}
HEADS = {
    "a.xyz": [],
    "a.txt": ["x y z"],
    "a.pcd": [*["# remark"] * 1500, "FIELDS x y z", "POINTS 713", "DATA ascii"],
    "a.ply": [
        "ply\nformat ascii 1.0\nelement vertex 713",
        *(f"property float {axis}" for axis in "xyz"),
        "end_header",
    ],
}


@pytest.mark.parametrize("name", HEADS)
def test_clouds_take_windows_spellings_and_write_them_back(tmp_path, name):
    odd = [f"{word} 1.5 {word}" for word in SPELLINGS]
    cloud = read_cloud(saved(tmp_path, [*HEADS[name], *odd, *rows("{} {} {}")], name))
    expected = [[value, 1.5, value] for value in SPELLINGS.values()]
    np.testing.assert_allclose(cloud.points, np.r_[expected, XYZ], rtol=1e-6)
    cloud.write(target := tmp_path / f"same_{name}")
    assert "\n".join(odd) in target.read_text()


def test_tables_take_windows_spellings_for_missing_values(run):
    odd = [f"{word};1,5;2".replace(".", ",") for word in SPELLINGS]
    path = saved(Path(), ["x;y;z", *odd, *(row.replace(".", ",") for row in rows("{};{};{}"))])
    summary = json.loads(run("outliers", str(path), "--json", "-o", "b.csv")[1])
    assert (summary["rows"], summary["incomplete_rows"]) == (713, 13)
