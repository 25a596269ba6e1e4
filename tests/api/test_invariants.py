"""What must not change an answer: units, offsets, row order, batches, tiles and the device."""

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..planted import misclassified
from ..scenes import degrees_between, pair, texture
from .jobs import JOBS, table

SURVEY = np.array([5e5, 5.4e6, 300])
OPERATIONS = ("erosion", "dilation", "opening", "closing", "majority")
seeds = pytest.mark.parametrize("seed", range(3))


# For each function of rows: its data from a seed and a count, and its label for each row.
jobs = pytest.mark.parametrize("job", JOBS)


def agree(labels, others):
    if labels.dtype == bool:
        return f1(labels, others) >= 0.99
    return misclassified(labels, others) <= 0.01


@seeds
@jobs
def test_the_units_origin_and_order_of_rows(job, seed):
    (make, label), rng = JOBS[job], np.random.default_rng(seed)
    rows = make(seed, 2500)
    expected, order = label(rows), rng.permutation(len(rows))
    for unit in (10 ** rng.uniform(-9, -1), 10 ** rng.uniform(1, 9)):
        assert agree(label(rows * unit), expected), unit
    assert agree(label(rows + SURVEY * rng.uniform(-1, 1, 3)), expected)
    assert agree(label(rows[order]), expected[order])


# test_segment.py and test_terrain.py compare the other two, which are slow under emulation.
@pytest.mark.parametrize("job", ["ransac", "mcd", "estimate_normals"])
def test_rows_on_either_device(job, cupy):
    make, label = JOBS[job]
    rows = make(0, 120)
    assert agree(label(cupy.asarray(rows)).get(), label(rows, device="cpu"))


@seeds
def test_estimates_move_with_the_data(seed):
    rng = np.random.default_rng(seed)
    unit, x, points = 10 ** rng.uniform(-2, 3), table(seed), JOBS["ransac"][0](seed, 500)
    fit, moved = go.mcd(x), go.mcd(x * unit + SURVEY)
    np.testing.assert_allclose((moved.location - SURVEY) / unit, fit.location, atol=1e-6)
    np.testing.assert_allclose(moved.covariance / unit**2, fit.covariance, atol=1e-6)
    fit, moved = go.ransac(points, "plane"), go.ransac(points * unit + SURVEY, "plane")
    residuals = moved.residuals(points * unit + SURVEY) / unit
    np.testing.assert_allclose(residuals, fit.residuals(points), atol=0.01)
    normals = [go.estimate_normals(one).normals for one in (points, points * unit + SURVEY)]
    assert np.mean(degrees_between(*normals) < 0.01) > 0.99


@seeds
def test_a_batch_of_tables_or_clouds_equals_single_calls(seed):
    sizes = np.random.default_rng(seed).integers(20, 700, 5)
    tables, clouds = ([JOBS[job][0](n, n) for n in sizes] for job in ("mcd", "ransac"))
    for x, fit in zip(tables, go.mcd_batch(tables), strict=True):
        assert np.array_equal(fit.distances, go.mcd(x).distances)
    for points, fit in zip(clouds, go.ransac_batch(clouds, "plane"), strict=True):
        assert np.array_equal(fit.params, go.ransac(points, "plane").params)


@seeds
@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()], ids=["adaptive", "rerun"])
def test_the_units_origin_and_layout_of_images(method, seed):
    before, after, _ = pair(share=0.04, seed=seed, dtype=np.float64)
    rng, expected = np.random.default_rng(seed), go.detect_changes(before, after, method).mask
    for low, high in ((-6, -1), (1, 6)):
        units, offsets = 10 ** rng.uniform(low, high, 2), rng.uniform(-1e4, 1e4, 2)
        moved = (before + offsets[0]) * units[0], (after + offsets[1]) * units[1]
        assert agree(go.detect_changes(*moved, method).mask, expected)
    for turn in (np.flipud, np.fliplr, np.transpose):
        turned = go.detect_changes(turn(before).copy(), turn(after).copy(), method)
        assert agree(turn(turned.mask), expected)
    batch = go.detect_changes_batch(np.stack([after, before]), np.stack([before, after]), method)
    assert np.array_equal(batch.mask[1], expected)


@seeds
def test_chunks_of_any_size_give_the_whole(seed):
    da = pytest.importorskip("dask.array")
    before, after, _ = pair(seed=seed)
    chunks = tuple(np.random.default_rng(seed).integers(20, 70, 2).tolist())
    tiled = go.detect_changes(da.from_array(before, chunks), da.from_array(after, chunks))
    assert np.array_equal(tiled.mask.compute(), go.detect_changes(before, after).mask)


def series(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 200)
    return x, rng.normal(size=(4, 3)) @ [x**0, x, x * x] + rng.normal(0, 0.1, (4, 200))


@seeds
def test_the_units_origin_order_and_batch_of_a_polynomial(seed):
    (x, y), rng = series(seed), np.random.default_rng(seed)
    expected, (across, up) = go.polyfit(x, y, 2), 10 ** rng.uniform(-9, 9, 2)
    scaled = go.polyfit(x * across, y * up, 2)
    np.testing.assert_allclose(scaled * across ** np.arange(3) / up, expected, atol=1e-10)
    np.testing.assert_allclose(go.polyfit(x + 5e5, y + 5.4e6, 2)[:, 2], expected[:, 2], atol=1e-7)
    order = rng.permutation(len(x))
    np.testing.assert_allclose(go.polyfit(x[order], y[:, order].copy(), 2), expected, atol=1e-12)
    assert np.array_equal([go.polyfit(x, one, 2) for one in y], expected)


@seeds
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_mask_turned_cut_or_stacked(name, seed):
    rng, operation = np.random.default_rng(seed), getattr(go.morphology, name)
    mask, footprint = texture((70, 150), seed, grain=3) > 0.5, rng.random((3, 5)) < 0.8
    expected, (top, left) = operation(mask, footprint), rng.integers(1, 40, 2)
    assert np.array_equal(operation(mask.T, footprint.T).T, expected)
    assert np.array_equal(operation(mask[::-1], footprint[::-1])[::-1], expected)
    assert np.array_equal(operation(np.stack([~mask, mask]), footprint)[1], expected)
    tile = operation(mask[top:, left:], footprint)
    assert np.array_equal(tile[2:, 4:], expected[top + 2 :, left + 4 :])


def test_images_masks_and_series_on_either_device(cupy):
    (before, after, _), (x, y) = pair(), series(0)
    mask = go.detect_changes(before, after, device="cpu").mask
    assert agree(go.detect_changes(before, after, device="gpu").mask, mask)
    for operation in (getattr(go.morphology, name) for name in OPERATIONS):
        assert np.array_equal(*(operation(before > 99, 3, device=one) for one in ("cpu", "gpu")))
    np.testing.assert_allclose(*(go.polyfit(x, y, 2, device=one) for one in ("cpu", "gpu")))
