"""Inputs that break similar libraries, for each function whose own tests do not cover them."""

import concurrent.futures
import multiprocessing
import os
import tracemalloc

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..planted import misclassified, panels, planted
from ..scenes import pair, views
from .jobs import JOBS, table

pytestmark = pytest.mark.slow

CAMERAS = {
    "align": lambda before, after, **options: go.detect_changes(
        before, after, align=True, **options
    ),
    "Reference": lambda before, after, **options: go.detect_changes(
        go.Reference([before] * 3, **options), after, **options
    ),
}
cameras = pytest.mark.parametrize("compare", CAMERAS.values(), ids=CAMERAS)


def answers(_=None):
    labels = [label(make(0, 3000), device="cpu") for make, label in JOBS.values()]
    before, after, _ = pair((300, 400))
    masks = [compare(before, after, device="cpu").mask for compare in CAMERAS.values()]
    return [*labels, *masks, go.morphology.opening(before > 99, 3, device="cpu")]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_change_no_answer(monkeypatch):
    monkeypatch.setenv("GPUOUTLIER_THREADS", "1")
    expected = answers()
    monkeypatch.setenv("GPUOUTLIER_THREADS", "8")
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        results = list(threads.map(answers, range(4)))
    if hasattr(os, "fork"):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(answers).get(120))
    for result in results:
        assert all(map(np.array_equal, result, expected))


@pytest.mark.parametrize("job", ["segment", "find_ground", "estimate_normals"])
def test_views_of_points_give_the_result_of_a_copy(job):
    make, label = JOBS[job]
    points = make(0, 900)
    expected = label(points)
    for name, view in views(points):
        view.flags.writeable = False
        assert np.array_equal(label(view), expected), name
        assert np.array_equal(view, points)
    assert np.array_equal(label(np.broadcast_to(points, (1, 900, 3)))[0], expected)


@pytest.mark.parametrize("job", ["segment", "find_ground", "estimate_normals"])
@pytest.mark.parametrize("n", range(5))
def test_too_few_points(job, n):
    make, label = JOBS[job]
    with pytest.raises(go.InputError, match=f"at least .* there are {n}"):
        label(make(0, 100)[:n])


@pytest.mark.parametrize("job", ["segment", "find_ground"])
def test_missing_depth(job):
    make, label = JOBS[job]
    cloud, gaps = make(0, 48 * 64).reshape(48, 64, 3), np.random.default_rng(1).random((48, 64))
    gaps = (gaps < 0.2) | (gaps == gaps[0, 0])
    holed = np.where(gaps[..., None], np.nan, cloud)
    holed[0, 0] = (1, np.inf, 1)
    labels = label(holed)
    assert (labels[gaps] == (-1 if job == "segment" else False)).all()
    assert np.mean(labels[~gaps] == label(cloud[~gaps])) > 0.99


def test_segment_on_repeated_rows():
    plane, clutter = planted("plane", 200, 0).data, planted("plane", 500, 1, seed=1).data
    labels = go.segment(np.vstack([plane.repeat(20, axis=0), clutter]), "plane").labels
    assert misclassified(labels, np.where(np.arange(4500) < 4000, 0, -1)) < 0.01


def test_the_ground_under_repeated_rows():
    make, label = JOBS["find_ground"]
    points = make(0, 900)
    assert f1(label(points.repeat(20, axis=0))[::20], label(points)) > 0.98


def test_segment_at_zero_scale():
    points = np.random.default_rng(0).uniform(0, 5, (100, 3))
    points[:70, 2] = 2
    assert go.segment(points, "plane").labels.tolist() == [0] * 70 + [-1] * 30


def test_segment_keeps_the_limits():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10, (1000, 3))
    points[:, 2] = np.tan(np.radians(6)) * points[:, 0] + rng.normal(0, 0.01, 1000)
    for fit in go.segment(points, go.Plane(normal=(0, 0, 1), max_angle=5)).fits:
        assert np.degrees(np.arccos(fit.params[2])) <= 5


@pytest.mark.parametrize("job", ["mcd", "segment"])
def test_memory_stays_within_three_times_the_input(job):
    rows, label = table(0, 1_000_000) if job == "mcd" else panels(2, 1_000_000)[0], JOBS[job][1]
    label(rows[::100].copy(), device="cpu")
    tracemalloc.start()
    label(rows, device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * rows.nbytes


@cameras
def test_cameras_on_darker_unsigned_images_and_views(compare):
    before, after, truth = pair(share=0.04)
    expected = compare(before, after).mask
    assert f1(expected, truth) > 0.95
    assert f1(compare(before.astype(np.float32), after.astype(np.float32)).mask, expected) > 0.99
    for (name, first), (_, second) in zip(views(before), views(after), strict=True):
        if name != "strided":  # It would compile every kernel once more.
            assert np.array_equal(compare(first, second).mask, expected), name


@cameras
def test_cameras_on_a_collar_of_nodata(compare):
    before, after, truth = pair((110, 130), share=0.01, dtype=np.float32)
    gaps = np.zeros((2, 110, 130), bool)
    gaps[0, 66:] = gaps[1, :, 82:] = True
    for fill in (0, -9999, -3.4e38, np.nan):
        filled = np.where(gaps, np.float32(fill), [before, after])
        result = compare(*(np.ma.array(filled, mask=gaps) if abs(fill) < 1e9 else filled))
        assert np.array_equal(result.valid, ~gaps.any(axis=0))
        assert f1(result.mask, truth) > 0.95


@cameras
def test_cameras_at_zero_scale_and_with_bands_first(compare):
    image = pair()[0]
    for same in (image, np.where(image > 100, 200, 10).astype(np.uint8)):
        result = compare(same, same)
        assert not result.mask.any()
        assert np.isfinite(result.score).all()
    with pytest.raises(go.InputError, match="channel_axis"):
        compare(np.stack([image] * 3), np.stack([image] * 3))
