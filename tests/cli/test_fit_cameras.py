"""`fit` and `batch fit` with similarities and with cameras."""

import os

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.clouds import read_cloud

from ..batch.folders import redone, report
from ..views import CAMERA, SKEWED_CAMERA, moving_objects, one_view, similar, two_views
from .fitting import EVERY_OUTPUT, save, summary_of

TYPED = "--camera", "800,780,320,240"


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_similarity(dimension, run):
    rows = np.hstack(similar(dimension, 100, 0.3).data)
    summary = summary_of(run, "similarity", save("a.npy", rows), "--plot", "p.png")
    assert summary["parameters"] == {"matrix": go.ransac(rows, "similarity").params.tolist()}


def test_two_cameras(run):
    rows = np.hstack(two_views(150, 0.3, cameras=(CAMERA, SKEWED_CAMERA)).data)
    arguments = "essential", save("a.npy", rows), *TYPED, "--target-camera", "800,650,300,260,60"
    summary = summary_of(run, *arguments, *EVERY_OUTPUT.format(".csv").split())
    fit = go.ransac(rows, go.Essential(CAMERA, SKEWED_CAMERA))
    assert summary["parameters"] == {"matrix": fit.params.tolist(), "pose": fit.pose.tolist()}
    assert "Pose:" in run("fit", *arguments)[1]


@pytest.mark.parametrize(
    ("header", "order"),
    [
        (None, range(5)),
        ("u,v,X,Y,Z", (3, 4, 0, 1, 2)),
        ("pixel_x,pixel_y,easting,northing,height", (3, 4, 0, 1, 2)),
        ("x2,y2,x1,y1,z1", (3, 4, 0, 1, 2)),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_points_and_their_pixels(header, order, suffix, run):
    rows = np.hstack(one_view(100, 0.3).data).round(3)
    name = save("a.csv", rows[:, order], header)
    summary = summary_of(run, "pose", name, *TYPED, *EVERY_OUTPUT.format(suffix).split())
    fit = go.ransac(rows, go.Pose(CAMERA))
    assert summary["parameters"] == {"pose": fit.pose.tolist()}
    assert np.array_equal(read_cloud("i" + suffix, width=5).points, rows[fit.inliers])


@pytest.mark.parametrize(("name", "columns"), [("essential", "3456"), ("pose", "01256")])
def test_every_motion_and_none(name, columns, run):
    rows = moving_objects((120, 80), 100)[0][:, list(map(int, columns))]
    summary = summary_of(run, name, save("a.npy", rows), *TYPED, "--all", "--plot", "p.png")
    assert [np.shape(one["parameters"]["pose"]) for one in summary["structures"]] == [(4, 4)] * 2
    options = *TYPED, "--max-trials", 500, "--plot", "q.png"
    assert (
        summary_of(run, name, save("b.npy", rows[200:]), *options, status=3)["parameters"] is None
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("essential", "needs --camera FX,FY,CX,CY"),
        ("essential --target-camera 1,1,0,0", "needs --camera"),
        ("pose --camera 800", "--camera must be FX,FY,CX,CY"),
        ("pose --camera 800,0,1,1", "above 0"),
        ("essential --camera 1,1,0,0 --target-camera 1,1,nan,0", "--target-camera must be"),
        ("pose --camera 1,1,0,0 --target-camera 1,1,0,0", "only to essential"),
        ("homography --camera 1,1,0,0", "only to essential, pose"),
        ("pose,plane --all --camera 1,1,0,0", "no transform"),
        ("pose --camera 1,1,0,0", "5 columns are needed (x y z u v), but it has 4"),
    ],
)
def test_what_is_refused(arguments, message, run):
    model, *options = arguments.split()
    status, _, errors = run("fit", model, save("a.npy", np.ones((9, 4))), *options)
    assert status == 1
    assert message in errors


def test_a_batch_is_redone_for_another_camera(run):
    os.mkdir("views")
    for seed in range(2):
        np.save(f"views/{seed}.npy", np.hstack(one_view(80, 0.3, seed=seed).data))
    arguments = "batch", "fit", "pose", "views", "-o", "out", "--workers", 1
    assert run(*arguments, *TYPED)[0] == 0
    pose = report()["1"]["summary"]["parameters"]["pose"]
    assert pose == go.ransac(np.load("views/1.npy"), go.Pose(CAMERA)).pose.tolist()
    assert redone(run, *arguments, *TYPED) == 0
    assert redone(run, *arguments, "--camera", "801,780,320,240") == 2


@pytest.mark.parametrize(("header", "column"), [("Quality,x1,y1,x2,y2", "quality"), (None, "1")])
def test_scores_put_the_best_rows_first(header, column, run):
    view = similar(2, 1000, 0.98)
    scores = view.truth + np.random.default_rng(0).random(1000)
    scores[::50] = np.nan
    table = np.column_stack([scores, *view.data]).round(3)
    options = "--scores", column, "--max-trials", 64
    summary = summary_of(run, "similarity", save("a.csv", table, header), *options, "-o", "l.csv")
    fit = go.ransac(table[:, 1:], "similarity", scores=table[:, 0], max_trials=64)
    assert (summary["parameters"]["matrix"], summary["missing_count"]) == (fit.params.tolist(), 0)
    assert run("batch", "fit", "similarity", "a.csv", "-o", "out", *options)[0] == 0
    assert report()["a"]["summary"]["parameters"] == summary["parameters"]


@pytest.mark.parametrize(
    ("options", "message"),
    [("--scores x1", "a coordinate"), ("--scores ratio", "ratio"), ("--scores 5 --all", "--all")],
)
def test_scores_that_are_refused(options, message, run):
    name = save("a.csv", np.ones((9, 5)), "x1,y1,x2,y2,score")
    status, _, errors = run("fit", "affine", name, *options.split())
    assert status == 1
    assert message in errors
