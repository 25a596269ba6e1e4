import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.plots import panels

from ..tables import table

pytest.importorskip("PIL")

VALUES = (table(40, 3, outliers=0.1) * [1, 30, 2000]).round(2)


def text(delimiter=",", number="{:.2f}".format, header=("name", "a", "b", "c"), label="Lot {}"):
    rows = [
        [label.format(k)] * bool(label) + list(map(number, row)) for k, row in enumerate(VALUES)
    ]
    return "".join(delimiter.join(row) + "\n" for row in [header] * bool(header) + rows)


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "clean": text(),
    "semicolons and decimal commas": text(";", german),
    "tabs": text("\t", german),
    "spaces": text("   ", label="lot{}"),
    "quoted thousands": text(number=lambda v: f'"{v:,.2f}"'),
    "accounting": text(";", lambda v: f"(${-v:.2f})" if v < 0 else f"${v:.2f}"),
    "no header": text(header=None),
    "only numbers, decimal commas": text(";", german, header=None, label=""),
    "byte-order mark and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "title": "Report 2026,,,\nMade on 3 May\n,,,\n" + text(),
    "empty rows": text().replace("\nLot 7,", "\n\n,,,\nLot 7,") + ",,,\n\n",
    "years as names": text(header=("", "2021", "2022", "2023")),
    "text with breaks": text(label='"Lot, ""{}""\nsecond line"'),
    "not UTF-8": text(label="Caf\udce9 {}"),
    "row numbers": text(label="{}"),
    "no last newline": text().rstrip(),
    "units in the cells": text(number="{:.2f} kg".format),
    "units in the cells, no header": text(";", "{:.2f}°C".format, header=None, label=""),
    "dashes under the names": text().replace("c\n", "c\n,-,-,-\n", 1),
    "totals": text(label="{}") + "Total,1,2,3\nAverage:,4,5,6\n",
    "sums with another label": text() + "Yhteensä,{:.2f},{:.2f},{:.2f}\n".format(*VALUES.sum(0)),
    "a note below": text(label="{}") + "\nSource: our own survey,,,\n",
    "a code fence": "```csv\n" + text(label="{}") + "```\n",
    "a last row named like a total": text().replace("Lot 39", "Total Energies"),
    "a rating named like a total": text(label="Average"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(name, run):
    original = SAVED[name].encode("utf-8", "surrogateescape")
    Path("in.csv").write_bytes(original)
    status, output, errors = run("outliers", "in.csv", "-o", "out.csv", "--json")
    assert status == 0, errors
    summary, expected = json.loads(output), go.find_outliers(VALUES)
    assert (summary["rows"], len(summary["columns"])) == (40, 3)
    assert summary["outlier_count"] == expected.outliers.sum()
    before, after = original.splitlines(), Path("out.csv").read_bytes().splitlines()
    assert all(new.startswith(old) for old, new in zip(before, after, strict=True))
    flags = [new[-1:] for old, new in zip(before, after, strict=True) if new != old][-40:]
    assert [flag == b"1" for flag in flags] == expected.outliers.tolist()


def test_the_added_columns_and_the_plot(run, device):
    Path("in.csv").write_text(text(";", german) + "Late;n/a;1,00;2,00\n")
    output = run("outliers", "in.csv", "-o", "out.csv", "--plot", "p.png", "--device", device)[1]
    with open("out.csv", newline="") as file:
        *rows, late = csv.DictReader(file, delimiter=";")
    expected = go.find_outliers(np.vstack([VALUES, (np.nan, 1, 2)]))
    for name, values in (("distance", expected.distances**0.5), ("p_value", expected.p_values)):
        found = [float(row[name].replace(",", ".")) for row in rows]
        np.testing.assert_allclose(found, values[:-1], rtol=1e-3)
    assert float(late["p_value"].replace(",", ".")) > 0
    assert "Lines:    2, 3, 4, 5" in output
    assert "1 row with a missing value" in output
    assert os.path.getsize("p.png") > 0
    again = json.loads(run("outliers", "out.csv", "-o", "again.csv", "--json")[1])
    assert again["columns"] == ["a", "b", "c"]
    assert (
        Path("again.csv")
        .read_text()
        .splitlines()[0]
        .endswith("outlier;distance_2;p_value_2;outlier_2")
    )
    assert json.loads(run("outliers", "again.csv", "--json")[1])["columns"] == ["a", "b", "c"]


def test_columns_that_would_hide_outliers_are_skipped_and_named(run):
    extra = np.c_[VALUES, np.full(40, 7), VALUES[:, 0] + VALUES[:, 1], np.arange(40) % 5 == 0]
    np.savetxt("in.csv", extra, "%.2f", ",", header="a,b,c,seven,sum,flag", comments="")
    summary = json.loads(run("outliers", "in.csv", "--json")[1])
    assert list(summary["skipped_columns"]) == ["seven", "sum", "flag"]
    assert summary["outlier_count"] == go.find_outliers(VALUES).outliers.sum()
    chosen = json.loads(run("outliers", "in.csv", "-c", "c", "-c", "1", "--json")[1])
    assert chosen["columns"] == ["c", "a"]


_DRAWN = np.random.default_rng(0).permutation(300)[:40]
_SHUFFLED = _DRAWN.argsort().argsort()


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("Date", 45_300 + _DRAWN, "dates"),
        ("created_at", 1.7e9 + 9999.5 * _DRAWN, "dates"),
        ("d", 20_240_101 + 100 * (_DRAWN % 12) + _DRAWN % 28, "dates"),
        ("year", 2000 + _DRAWN % 20, "dates"),
        ("", _SHUFFLED, "it numbers the rows"),
        ("n", np.delete(np.arange(43), [4, 5, 30]), "it numbers the rows"),
        ("customerID", [*(_DRAWN[1:] % 17), "guest"], "identifiers"),
        ("ZIP code", 10_000 + 300 * _DRAWN, "identifiers"),
        ("Order No.", 5000 + _DRAWN, "identifiers"),
        ("lot", [f"{k:04d}" for k in _DRAWN], "identifiers"),
        ("sex", 1 + _SHUFFLED % 2, "only two values"),
        ("street", [f"{k}th" for k in _DRAWN], "not numbers"),
        ("salary", 45_300 + _DRAWN, None),
        ("response time", 45_300 + _DRAWN, None),
        ("sales to date", _DRAWN, None),
        ("ID", _DRAWN / 7, None),
        ("NO", _DRAWN, None),
        ("UV index", _DRAWN % 11, None),
        ("humid", _DRAWN, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_numbers_that_name_or_date_a_row_are_no_measurements(name, cells, why, run):
    rows = zip(text().splitlines(), [name, *cells], strict=True)
    Path("in.csv").write_text("".join(f"{row},{cell}\n" for row, cell in rows))
    summary = json.loads(run("outliers", "in.csv", "--json")[1])
    assert summary["skipped_columns"].get(name or "column 5") == why
    if why:
        assert (
            summary["outlier_lines"]
            == (2 + np.flatnonzero(go.find_outliers(VALUES).outliers)).tolist()
        )


AMBIGUOUS = "a\tb\n" + "".join(
    f"{k * k % 17}\t{['1,234', '987', '12,500'][k % 3]}\n" for k in range(20)
)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", "", "no rows of numbers"),
        ("a,b\n", "", "no rows of numbers"),
        ("a,b\n1,5\n7,2\n", "", "needs 5 rows"),
        (text().encode("utf-16").decode("latin-1"), "", "UTF-16"),
        (text() + "Lot,about 3,1,2\n", "", "line 42, column 'a', holds 'about 3'"),
        (text() + "Lot,1,2,3,4\n", "", "line 42 has 5 cells"),
        (text().replace("Lot 30,", '"Lot 30,'), "", "line 32"),
        (text(number="{:.2f} kg".format) + "Lot,3 g,1,2\n", "", "column 'a', holds '3 g'"),
        (AMBIGUOUS, "", "'1,234', which could be a decimal or thousands"),
        (text(), "-c d", "no column is named 'd'"),
        (text(), "-c name", "column 'name'"),
        (text(), "--level 5", "level"),
        (text(), "--plot p.svg", "must end in"),
    ],
    ids=range(13),
)
def test_bad_tables(content, options, message, run):
    Path("in.csv").write_bytes(content.encode("latin-1"))
    status, _, errors = run("outliers", "in.csv", "-o", "out.csv", *options.split())
    assert status == 1
    assert message in errors
    assert os.listdir() == ["in.csv"]


def test_the_decimal_option_settles_an_ambiguity(run):
    Path("in.csv").write_text(AMBIGUOUS)
    assert run("outliers", "in.csv", "--decimal", ".")[0] == 0


@pytest.mark.parametrize("cutoff", ["fsrmcd", "chi2"])
def test_a_cutoff_asks_for_the_plain_mcd(run, cutoff):
    Path("in.csv").write_text(text() + "Late,,1,2\n")
    summary = json.loads(run("outliers", "in.csv", "--cutoff", cutoff, "--json")[1])
    assert (
        summary["outlier_lines"]
        == (2 + np.flatnonzero(go.mcd(VALUES, cutoff=cutoff).outliers)).tolist()
    )
    assert (summary["rows"], summary["judged_rows"], summary["incomplete_rows"]) == (41, 40, 1)


def test_rows_are_named_and_blamed_within_their_groups(run):
    rng, shops = np.random.default_rng(0), np.repeat([1, 2, 3], [80, 80, 2])
    x = rng.normal(10.0 ** shops[:, None], 1, (162, 2))
    x[5, 1] = 100  # usual for the other shop
    rows = (
        f"Day {k},{shop},{a:.2f},{b:.2f}\n"
        for k, (shop, (a, b)) in enumerate(zip(shops, x, strict=True))
    )
    Path("in.csv").write_text("name,shop,sales,=cost\n" + "".join(rows))
    summary = json.loads(run("outliers", "in.csv", "--by", "shop", "--json")[1])
    worst = summary["outliers"][0]
    assert [worst[key] for key in ("line", "label", "group", "column")] == [
        7,
        "Day 5",
        "1",
        "=cost",
    ]
    assert (summary["columns"], summary["judged_rows"]) == (["sales", "=cost"], 160)
    assert summary["outlier_count"] < 10
    assert "1 of 3 groups" in summary["notes"][0]
    output = run("outliers", "in.csv", "--by", "shop", "--blame", "-o", "out.csv")[1]
    assert output.splitlines()[3].split()[:5] == ["7", "Day", "5", "1", "=cost"]
    with open("out.csv", newline="") as file:
        assert list(csv.DictReader(file))[5]["blame"] == "'=cost"


@pytest.mark.parametrize("options", [[], ["--cutoff", "fsrmcd"]])
def test_the_plot_has_every_flagged_row_above_its_line_and_no_other(run, monkeypatch, options):
    drawn = []
    monkeypatch.setattr(
        panels, "draw_distances", lambda path, *rest: (path.touch(), drawn.extend(rest))
    )
    np.savetxt("in.csv", table(300, 3, outliers=0.02), delimiter=",")
    assert run("outliers", "in.csv", "--plot", "p.png", *options)[0] == 0
    distances, outliers, cutoffs = drawn
    assert np.array_equal(distances[:, 1] > cutoffs[1], outliers)
