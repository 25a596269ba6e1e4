"""A user's model computes what its Python says, on both devices, or is refused when defined."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend.language.interpreter import interpreting

SETTINGS = SimpleNamespace(slope=0.5)
POINTS = np.random.default_rng(0).uniform(0, 10, (600, 2))
POINTS[:200, 1], POINTS[200:400, 1] = 0.5 * POINTS[:200, 0] + 1, 9 - 0.5 * POINTS[200:400, 0]
POINTS += np.random.default_rng(1).normal(0, 0.01, POINTS.shape)


def line(slope_of, **changed):
    @go.element
    def solve(sample, params):
        x, y = (sample[k] for k in range(2))
        params[0] = y - slope_of() * x

    @go.element
    def residual(params, row, out):
        out[0] = row[1] - slope_of() * row[0] - params[0]

    def publish(params, centres, scales):
        return params * scales + centres[:, 1:] - slope_of() * centres[:, :1]

    functions = {"solve": solve, "residual": residual, "publish": publish} | changed
    return go.Model(name="sloped", dimension=2, sample_size=1, parameters=1, **functions)


def test_models_that_differ_only_in_what_they_close_over():
    slopes = np.array([0.5, -0.5])
    for place, offset in enumerate((1, 9)):
        fit = go.ransac(POINTS, line(lambda place=place: slopes[place]))
        assert fit.params == pytest.approx([offset], abs=0.01)


def test_a_global_that_changes_after_the_definition(monkeypatch):
    model = line(lambda: SETTINGS.slope)
    assert go.ransac(POINTS, model).params == pytest.approx([1], abs=0.01)
    monkeypatch.setattr(SETTINGS, "slope", -0.5)
    assert go.ransac(POINTS, model).params == pytest.approx([9], abs=0.01)


TYPED = """
import math, numpy as np, gpuoutlier as go

@go.element
def solve(sample, params):
    angle = math.atan2(sample[3] - sample[1], sample[2] - sample[0])
    params[0], params[1] = angle, across(angle, sample)

def across(angle, point):
    total = 0
    for weight, k in zip([-math.sin(angle), math.cos(angle)], range(2)):
        total += weight * point[k]
    return total

@go.element
def residual(params, row, out):
    out[0] = across(params[0], row) - go.where(~(abs(params[1]) ** 2 > 1e9), params[1], math.inf)

@go.element
def tidy(params, limits):
    if limits[0] > 0:
        params[1] = max(params[1], 0, limits[1])

model = go.Model(name="polar", dimension=2, sample_size=2, parameters=2, solve=solve, tidy=tidy,
                 residual=residual, publish=lambda params, centres, scales: np.tan(params[:, :1]))
"""


def test_a_model_with_no_source_and_with_trigonometry(device):
    exec(TYPED, names := {})
    fit = go.ransac(POINTS[200:], names["model"], device=device)
    assert fit.params == pytest.approx([-0.5], abs=0.01)
    assert fit.inliers[:200].mean() > 0.95


def branches(params, row, out):
    if row[0] > 0:
        out[0] = row[0]


def overruns(params, row, out):
    out[0] = params[1] * row[0]


def calls_numpy(params, row, out):
    out[0] = np.hypot(row[0], row[1])


def loops_on_data(params, row, out):
    while params[0] > 0:
        out[0] = row[0]


def chooses_between_numbers(params, row, out):
    out[0] = go.where(row[0] > 0, 1.0, -1.0)


@pytest.mark.parametrize(
    ("residual", "message"),
    [
        (branches, "choose with `where`"),
        (overruns, "index 1 is outside 1 items"),
        (calls_numpy, "ufunc"),
        (loops_on_data, "a loop cannot depend on the data"),
        (chooses_between_numbers, "must be lanes"),
    ],
)
def test_what_cannot_run_is_refused_with_its_line(residual, message):
    first = residual.__code__.co_firstlineno + 1
    with pytest.raises(go.InputError, match=f"residual of the sloped .* line {first}: .*{message}"):
        line(lambda: 1, residual=go.element(residual))


def test_print_works_when_interpreted_and_is_silent_otherwise(capsys):
    @go.element
    def residual(params, row, out):
        out[0] = row[1] - 0.5 * row[0] - params[0]
        print("residual", out[0])

    model = line(lambda: 0.5, residual=residual)
    assert go.ransac(POINTS[150:220], model).params == pytest.approx([1], abs=0.01)
    assert capsys.readouterr().out == ""
    with interpreting():
        assert go.ransac(POINTS[150:220], model).params == pytest.approx([1], abs=0.01)
    assert "residual Lanes([" in capsys.readouterr().out


def test_the_debugger_stops_in_a_model(monkeypatch):
    stopping = TYPED.replace(
        "    params[0], params[1] =", "    breakpoint()\n    params[0], params[1] ="
    )
    code = stopping + "go.ransac(np.random.default_rng(0).random((9, 2)), model)"
    monkeypatch.setenv("GPUOUTLIER_INTERPRET", "1")
    command, typed = [sys.executable, "-c", code], "p angle\nquit\ny\n"
    assert (
        "(Pdb) Lanes(["
        in subprocess.run(command, input=typed, text=True, capture_output=True).stdout
    )
