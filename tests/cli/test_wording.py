"""What people read has sensible digits, plurals and units."""

import io
import json
import re
import sys

import numpy as np
import pytest
import typer.main

from gpuoutlier.batch.views import VIEWS
from gpuoutlier.cli import application, fit_words, words
from gpuoutlier.io import wording

from ..scenes import pair


@pytest.mark.parametrize(
    ("function", "arguments", "text"),
    [
        (wording.area, (760_822.280916, "square metre"), "761,000 m²"),
        (wording.area, (999_700.0, "square metre"), "1 km²"),
        (wording.area, (13_943_793.4, "square metre"), "13.9 km²"),
        (wording.area, (0.012345, "square foot"), "0.0123 ft²"),
        (wording.area, (4_083_431.8, "square US survey foot"), "4,080,000 US ft²"),
        (wording.area, (12.0, "square map unit"), "12 map units²"),
        (wording.area, (1.0, "pixel"), "1 pixel"),
        (wording.area, (18_302.0, "pixel"), "18,302 pixels"),
        (wording.share_of, (0, 0, "row"), "0 of 0 rows (0%)"),
        (wording.share_of, (1, 1, "row"), "1 of 1 row (100%)"),
        (wording.share_of, (1, 10**6, "point"), "1 of 1,000,000 points (under 0.01%)"),
        (wording.percent, (14_406 / 14_408,), "over 99.9%"),
        (wording.percent, (0.0915,), "9.15%"),
        (wording.percent, (0.6106,), "61.1%"),
        (wording.significant, (999.7,), "1,000"),
        (wording.significant, (7.83947e-10,), "7.84e-10"),
        (wording.significant, (np.inf,), "inf"),
        (wording.rounded, (-1e-7, 0.003), "0.000"),
        (wording.rounded, (1234.56, 20), "1235"),
        (wording.rounded, (0.5 + 1e-16, 1e-13), "0.5"),
        (wording.rounded, (1.23456e-10, 1e-13), "1.235e-10"),
    ],
)
def test_numbers(function, arguments, text):
    assert function(*arguments) == text


def printed(parameters, threshold, reach, unit=None):
    summary = {
        "found": True, "model": "model", "dimension": 3, "parameters": parameters, "unit": unit,
        "threshold": threshold, "largest_coordinate": reach, "inlier_count": 5, "rows": 9,
        "missing_count": 0, "columns": [],
    }  # fmt: skip
    return fit_words.in_words(summary)


def test_lengths_suit_the_threshold_and_survey_coordinates_keep_millimetres():
    near = dict(printed({"centre": [0.24854366, 0.9777034], "radius": 0.2788484}, 0.0233843, 1.3))
    assert [near[key] for key in ("Centre", "Radius", "Threshold")] == [
        "0.2485, 0.9777", "0.2788", "0.0234",
    ]  # fmt: skip
    far = dict(printed({"centre": [674566.534649, 1206778.27388]}, 2.01637, 1.3e6, "foot"))
    assert (far["Centre"], far["Threshold"]) == ("674566.535, 1206778.274 ft", "2.02 ft")


@pytest.mark.parametrize(("reach", "threshold"), [(1e-6, 1e-9), (1, 0.01), (900, 3), (6e6, 0.5)])
def test_a_printed_model_lies_where_the_exact_one_does(reach, threshold):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    matrix = np.c_[rotation, rng.uniform(-reach, reach, 3)]
    rows = np.c_[rng.uniform(-reach, reach, (50, 3)), np.ones(50)]
    allowed = 0.002 if reach > 1e4 else threshold / 25
    plane = dict(printed({"normal": [*rotation[0]], "offset": matrix[0, 3]}, threshold, reach))
    typed = np.array([*plane["Normal"].split(","), plane["Offset"]], float)
    assert abs(rows @ (typed - matrix[0])).max() < allowed
    lines = printed({"matrix": matrix.tolist()}, threshold, reach)[1:4]
    assert abs(rows @ (np.loadtxt([text for _, text in lines]) - matrix).T).max() < allowed


@pytest.mark.parametrize(
    ("crs", "side", "unit"),
    [("EPSG:32633", 1.4937, "m²"), ("EPSG:2263", 1.4937, "US ft²"), ("EPSG:4326", 0.01, "km²")],
)
def test_an_area_is_rounded_in_words_and_exact_in_json(run, crs, side, unit):
    rasterio = pytest.importorskip("rasterio")
    for name, image in zip(("a.tif", "b.tif"), pair((96, 128)), strict=False):
        bands = np.atleast_3d(image).transpose(2, 0, 1)
        with rasterio.open(
            name, "w", "GTiff", 128, 96, len(bands), crs, rasterio.Affine(side, 0, 9, 0, -side, 47),
            bands.dtype,
        ) as file:  # fmt: skip
            file.write(bands)
    summary = json.loads(run("changes", "a.tif", "b.tif", "--json")[1])
    text = re.search(f"Area: +(([\\d,.]+) {unit})\n", run("changes", "a.tif", "b.tif")[1])
    number = float(text[2].replace(",", "")) * (1e6 if unit == "km²" else 1)
    assert number == pytest.approx(float(f"{summary['changed_area']:.3g}"))
    assert number != summary["changed_area"]
    assert VIEWS["changes"].caption(summary).startswith(text[1])


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "5 m²"), ("cp932", "5 m^2")])
def test_a_locale_without_a_symbol_still_gets_the_summary(encoding, text, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    words.show({}, False, lambda _: [("Area", "5 m²")], 0)
    assert sys.stdout.buffer.getvalue().decode(encoding).strip() == f"Area: {text}"


def test_every_command_and_option_has_help():
    commands = [typer.main.get_command(application())]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        for one in (command, *command.params):
            assert (one.help or "").strip().endswith("."), (command.name, one.name)


def test_a_fit_knows_its_unit_and_how_far_out_it_lies(run, real_data):
    near = run("fit", "plane", real_data / "clouds" / "lidar_sphere_41.xyz")[1]
    assert re.search(r"Normal: +(-?[01]\.\d{3,7}(, |\n)){3}", near)
    far = run("fit", "plane", real_data / "clouds" / "airborne_autzen.laz")[1]
    assert re.search(r"Offset: +-?\d+\.\d{3} ft\nThreshold: [\d.]+ ft\n", far)
