"""Several models at once, with neither a threshold nor a count."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.consensus.multimodel import segmentation

from .. import structures
from ..oracles import f1
from ..planted import KINDS, misclassified, norms, panels, planted
from ..scans import plant_room, stem


def several(kind, sizes, clutter, noises=(1, 1, 1)):
    """Shapes anywhere; or transforms, each on its own part of the source."""
    rows, labels = [], []
    for k, (size, noise) in enumerate(zip(sizes, noises, strict=False)):
        data = planted(kind, 4 * size, 0, noise, seed=k + 1).data
        if isinstance(data, tuple):
            data = np.hstack(data)
            data = data[np.argsort(norms(data[:, :2] - (600 * k - 300, 0)))]
        rows.append(data[:size])
        labels += [k] * size
    rows.append(np.random.default_rng(0).uniform(-500, 500, (clutter, rows[0].shape[1])))
    return np.vstack(rows), np.array(labels + [-1] * clutter), planted(kind, 9, 0).name


@pytest.mark.parametrize("kind", KINDS)
def test_two_of_every_model(kind):
    rows, truth, name = several(kind, (500, 300), 200)
    result = go.segment(rows, name)
    assert len(result.fits) == 2
    assert np.mean(result.labels != truth) < 0.04
    assert result.labels.dtype == np.int32
    for label, fit in enumerate(result.fits):
        assert np.array_equal(fit.inliers, result.labels == label)
        assert fit.model == name
        assert np.median(fit.residuals(rows)[truth == label]) < 2 < fit.threshold


@pytest.mark.parametrize("kind", ["line", "plane", "fundamental"])
def test_on_each_device(kind, device):
    rows, truth, name = several(kind, (70, 50), 15, (0.3, 0.3))
    rows[-1] = np.nan
    result = go.segment(np.vstack([rows, rows[:5]]), name, device=device)
    assert len(result.fits) == 2
    assert misclassified(result.labels[:-5], truth) < 0.08
    assert np.array_equal(result.labels[-5:], result.labels[:5])
    assert result.labels[-6] == -1


def test_rows_beyond_the_sample_on_each_device(cupy, monkeypatch):
    monkeypatch.setattr(segmentation, "SAMPLE_ROWS", (160, 160))
    points, truth = panels(2, 1000, clutter=0.05)
    result = go.segment(cupy.asarray(points), "plane")
    assert isinstance(result.labels, cupy.ndarray)
    assert misclassified(result.labels.get(), truth) < 0.03
    assert f1(result.labels.get() == 0, go.segment(points, "plane").labels == 0) > 0.97
    assert result.fits[0].extent.shape == (4, 3)


def test_each_structure_has_its_own_noise():
    rows, truth, _ = several("line", (400, 300, 200), 300, noises=(4, 0.05, 0.5))
    result = go.segment(rows, "line")
    assert [fit.sigma for fit in result.fits] == pytest.approx([4, 0.05, 0.5], rel=0.3)
    assert np.mean(result.labels != truth) < 0.04


@pytest.mark.parametrize("kind", ["line", "circle", "plane", "sphere", "homography", "fundamental"])
@pytest.mark.parametrize("n", [20, 300, 2000, 9000])
def test_noise_has_no_structures(kind, n):
    result = go.segment(planted(kind, n, 1, seed=n).data, kind)
    assert result.fits == []
    assert result.labels.tolist() == [-1] * n


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [600, 10_000])
def test_one_structure_is_the_answer_of_ransac(kind, n):
    problem = planted(kind, n, 0.5)
    (fit,), single = go.segment(problem.data, problem.name).fits, go.ransac(*problem[1::-1])
    assert np.array_equal(fit.inliers, single.inliers)
    assert np.array_equal(fit.params, single.params)
    assert fit.threshold == single.threshold


@pytest.mark.parametrize(
    ("make", "model", "noise", "clutter", "size"),
    [
        (structures.stairs, "line", 0.015, 0.6, 50),
        (structures.stairs, "line", 0.015, 0.6, 300),
        (structures.star, "line", 0.015, 0.4, 50),
        (structures.sticks, "line", 0.02, 0, 20),
        (structures.circles, "circle", 0.015, 0.4, 50),
    ],
)
def test_thick_structures_are_found(make, model, noise, clutter, size):
    overlaps = []
    for seed in range(100, 100 + 1200 // size):  # Small scenes vary more.
        rows, truth = make(noise, clutter, seed, size)
        labels = go.segment(rows, model).labels
        for own in (truth == k for k in range(truth.max() + 1)):
            overlaps.append(max([0, *(f1(labels == k, own) for k in range(labels.max() + 1))]))
    assert np.mean(np.array(overlaps) > 0.5) > (0.75 if model == "circle" else 0.85)


def test_tiny_structures_are_found_beside_thick_ones():
    thick, tiny = structures.stairs(0.015, 0.6)[0], structures.stairs(0.002, 0, size=25, count=3)[0]
    labels = go.segment(np.vstack([0.2 * tiny + (0.1, 0.7), thick]), "line").labels
    assert labels.max() == 6
    assert misclassified(labels[:75], np.arange(75) // 25) < 0.1


@pytest.mark.parametrize("model", ["line", "circle"])
def test_the_edge_of_clutter_is_no_structure(model):
    clutter = np.random.default_rng(0).random((30, 1000, 2))
    assert sum(bool(go.segment(rows, model).fits) for rows in clutter) <= 1


@pytest.mark.parametrize("model", ["line", "circle"])
def test_the_dense_edge_of_skewed_clutter_is_no_structure(model):
    clutter = np.random.default_rng(0).standard_exponential((20, 600, 2))
    assert sum(bool(go.segment(rows, model).fits) for rows in clutter) <= 1


def test_a_line_along_the_edge_of_clutter_is_found():
    rows = np.random.default_rng(0).random((700, 2))
    rows[:100, 1] = np.random.default_rng(1).normal(0, 0.005, 100)
    labels = go.segment(rows, "line").labels
    assert labels.max() == 0
    assert f1(labels == 0, np.arange(700) < 100) > 0.85


@pytest.mark.slow
def test_walls_that_one_loose_homography_could_cover_come_apart():
    scenes = map(structures.facades, range(100, 160))
    errors = [misclassified(go.segment(rows, "homography").labels, truth) for rows, truth in scenes]
    assert np.mean(errors) < 0.065


def test_a_cap_and_a_least_size():
    rows, _, _ = several("line", (400, 300, 100), 100)
    everything = go.segment(rows, "line").labels
    for options, count in (
        ({"max_structures": 1}, 1),
        ({"min_size": 150}, 2),
        ({"min_size": 999}, 0),
    ):
        result = go.segment(rows, "line", **options)
        assert len(result.fits) == count
        assert np.mean(result.labels != np.where(everything < count, everything, -1)) < 0.01


def room(n, seed=0):
    """A floor, two coplanar walls, a pipe and a ball; with the points' labels."""
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 1, 2, 3, 4, -1], n, p=[0.4, 0.2, 0.14, 0.11, 0.08, 0.07])
    points, (u, v) = rng.uniform(0, 1, (n, 3)) * (10, 8, 3), rng.uniform(0, 1, (2, n))
    ball, turn = rng.normal(size=(n, 3)), 2 * np.pi * u
    shapes = [
        np.column_stack([10 * u, 8 * v, 0 * u]),
        np.column_stack([4.5 * u, 0 * u, 3 * v]),
        np.column_stack([7 + 3 * u, 0 * u, 3 * v]),
        np.column_stack([2 + 5 * v, 5 + 0.3 * np.cos(turn), 2 + 0.3 * np.sin(turn)]),
        (8.5, 3, 1) + 0.6 * ball / norms(ball)[:, None],
    ]
    for label, shape in enumerate(shapes):
        points[labels == label] = (shape + rng.normal(0, 0.005, (n, 3)))[labels == label]
    return points, labels


@pytest.mark.parametrize("n", [3000, 60_000])
def test_models_compete_in_a_room(n):
    (points, truth), place = room(n), np.array([5e5, 5.4e6, 300])
    result = go.segment((points + place).reshape(-1, 20, 3), ["sphere", "plane", go.Cylinder()])
    assert [fit.model for fit in result.fits] == ["plane"] * 3 + ["cylinder", "sphere"]
    assert result.labels.shape == (n // 20, 20)
    assert np.mean(result.labels.ravel() != truth) < 0.02
    floor, _, wall, pipe, ball = (fit.extent - place for fit in result.fits)
    assert np.allclose(sorted(pipe.tolist()), [(2, 5, 2), (7, 5, 2)], atol=0.4)
    assert np.allclose(sorted(norms(floor - np.roll(floor, 1, axis=0))), [8, 8, 10, 10], atol=0.2)
    assert np.allclose([wall.min(axis=0), wall.max(axis=0)], [(7, 0, 0), (10, 0, 3)], atol=0.4)
    assert np.allclose(ball, [(7.9, 2.4, 0.4), (9.1, 3.6, 1.6)], atol=0.05)


def test_limits_and_valid():
    points, truth = room(6000)
    walls = go.segment(points, go.Plane(parallel_to=(0, 0, 1)), valid=truth < 3)
    assert misclassified(walls.labels, np.where(np.isin(truth, (1, 2)), truth - 1, -1)) < 0.02


def test_the_ends_of_exact_lines():
    along = np.linspace(0, 1, 50)[:, None]
    ends = np.array([[(1, 1), (5, 4)], [(0, 6), (9, 7)]])
    result = go.segment(np.vstack([a + along * (b - a) for a, b in ends])[:-1], "line")
    assert np.allclose(sorted(result.fits[0].extent.tolist()), ends[0])
    assert result.labels.tolist() == [0] * 50 + [1] * 49


def test_twenty_planes_whatever_the_threads(monkeypatch):
    points, truth = panels(20, 50_000)
    result = go.segment(points, "plane")
    assert len(result.fits) == 20
    assert misclassified(result.labels, truth) < 0.01
    monkeypatch.setenv("GPUOUTLIER_THREADS", "1")
    assert np.array_equal(go.segment(points, "plane").labels, result.labels)


def test_degenerate_data_have_no_structures():
    assert go.segment(np.ones((50, 3)), "plane").fits == []
    assert go.segment(np.outer(np.arange(100.0), (1, 2, 3)), "plane").fits == []
    assert len(go.segment(np.outer(np.arange(8.0), (1, 2)), "line").fits) == 1


@pytest.mark.parametrize(
    ("data", "model", "options", "message"),
    [
        (np.ones((3, 3)), "plane", {}, "at least 5 finite rows"),
        (np.ones((9, 3)), [], {}, "one or more shapes"),
        (np.ones((9, 3)), ["plane", "rigid"], {}, "no transform"),
        (np.ones((9, 3)), ["plane", "circle"], {}, "the circle fit takes"),
        (np.ones((9, 3)), "plane", {"max_structures": 0}, "max_structures"),
        (np.ones((9, 3)), "plane", {"min_size": 0.5}, "min_size"),
    ],
)
def test_bad_input(data, model, options, message):
    with pytest.raises(go.InputError, match=message):
        go.segment(data, model, **options)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("pairs/homography/sene", "homography"),
        ("pairs/fundamental/biscuitbookbox", "fundamental"),
        ("points2d/star5_s0015_o0", "line"),
    ],
)
def test_real_data(name, model, real_data):
    rows = np.loadtxt(real_data / f"{name}.csv", delimiter=",", skiprows=1)
    width = 2 if model == "line" else 4
    result = go.segment(rows[:, :width], model)
    assert misclassified(result.labels, rows[:, width].astype(int) - 1) < 0.06


@pytest.mark.parametrize(("density", "clutter"), [(500, 0), (1200, 0.01)])
def test_small_pipes_and_balls_in_a_large_room(density, clutter):
    points, truth = plant_room(density, 11, clutter)
    gaps = np.full((len(points) // 2, 3), np.nan)  # as in an organised cloud
    parts = go.segment(np.vstack([points, gaps]), ["plane", "cylinder", "sphere"])
    assert [fit.model for fit in parts.fits[:6]] == ["plane"] * 6
    models, radii = zip(*sorted((fit.model, fit.params[-1]) for fit in parts.fits[6:]), strict=True)
    assert models == ("cylinder",) * 3 + ("sphere",) * 3
    np.testing.assert_allclose(radii, [0.03, 0.06, 0.12, 0.07, 0.07, 0.07], atol=0.003)
    assert np.mean(parts.labels[np.flatnonzero(truth >= 6)] >= 6) > 0.95


@pytest.mark.parametrize("ground", [0, 20_000])
@pytest.mark.parametrize("taper", [0.005, 0.012])
def test_a_tapering_stem_with_branches_is_one_cylinder(taper, ground):
    points, on_trunk = stem(3, taper, ground=ground)
    parts = go.segment(points, ["plane", "cylinder", "sphere"])
    label = int(np.median(parts.labels[on_trunk]))
    assert np.mean(parts.labels[on_trunk] == label) > 0.95
    assert parts.fits[label].model == "cylinder"
    assert parts.fits[label].params[-1] == pytest.approx(0.2 - 3 * taper, abs=0.01)


def test_pipes_of_two_sizes_on_one_axis_stay_two():
    rng = np.random.default_rng(0)
    turn, z = rng.uniform(0, (2 * np.pi, 2), (8000, 2)).T
    radius = np.where(z < 1, 0.2, 0.17) + rng.normal(0, 0.002, 8000)
    fits = go.segment(np.c_[radius * np.cos(turn), radius * np.sin(turn), z], "cylinder").fits
    np.testing.assert_allclose(sorted(fit.params[-1] for fit in fits), [0.17, 0.2], atol=0.002)
