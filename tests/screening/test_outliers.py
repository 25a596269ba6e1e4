import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import CPU
from gpuoutlier.screening.joint import Joint, measure

from ..oracles import f1
from ..tables import KINDS, everyday


@pytest.mark.parametrize("kind", KINDS)
def test_few_clean_rows_are_flagged_and_gross_cells_are_blamed(kind):
    x = everyday(kind, 3000, 77)
    x[:20, 2] = 100 * np.nanmax(abs(x[:, 2]))
    found = go.find_outliers(x)
    assert found.outliers[20:].mean() < 0.04
    assert found.outliers[:20].all()
    assert (np.nanargmax(found.contributions[:20], axis=1) == 2).all()
    judged = ~np.isnan(x).all(axis=1)
    np.testing.assert_allclose(np.nansum(found.contributions[judged], axis=1), 1)
    assert np.array_equal(np.isnan(found.contributions), np.isnan(x))
    assert np.array_equal(found.outliers, found.p_values < 0.025)


@pytest.mark.parametrize("kind", ["normal", "gaps"])
@pytest.mark.parametrize("rows", [60, 1000])
def test_p_values_are_uniform(kind, rows):
    count = 6000 // rows
    x = np.vstack([everyday(kind, rows, seed, correlation=0.8) for seed in range(count)])
    p_values = go.find_outliers(x, by=np.repeat(range(count), rows)).p_values
    for level in 0.025, 0.2, 0.5:
        assert np.mean(p_values < level) == pytest.approx(level, abs=0.01 + 0.1 * level)


@pytest.mark.parametrize(("share", "shift"), [(0.15, 5), (0.4, 8)])
def test_a_group_of_outliers_is_not_taken_for_skew(share, shift):
    x, truth = everyday("normal", 600, 78), np.arange(600) < 600 * share
    x[truth, :2] += shift
    assert f1(go.find_outliers(x).outliers, truth) > 0.88


def test_a_row_with_gaps_that_breaks_a_tight_relation_is_found():
    x = everyday("gaps", 1000, 79, correlation=0.999)
    x[0] = 0.3, np.nan, 0.3, np.nan, -0.3
    found = go.find_outliers(x)
    assert (np.nanargmax(found.score), np.nanargmax(found.contributions[0])) == (0, 4)


def test_a_row_is_measured_by_the_covariance_of_its_own_cells():
    x, covariance = everyday("gaps", 200, 80), 0.5 + 0.5 * np.eye(5)
    joint = Joint(0, np.linalg.inv(covariance)[None], np.ones((1, 1, 5), bool), None, None, None)
    for row, found in zip(x, measure(CPU, x[None], joint).parts[0].sum(axis=1), strict=True):
        own = np.flatnonzero(~np.isnan(row))
        assert found == pytest.approx(
            row[own] @ np.linalg.solve(covariance[np.ix_(own, own)], row[own])
        )


def test_units_and_origins_change_nothing_on_either_device(device):
    x = np.c_[everyday("gaps", 90, 81, 2), everyday("mostly zero", 90, 81, 2)[:, 1]]
    x[:3, 0], valid = 30, np.arange(90) != 50
    expected = go.find_outliers(x, valid=valid, device="cpu")
    found = go.find_outliers(x * (1e-9, 7, 1e9) + (0, 5e6, 0), valid=valid, device=device)
    assert expected.outliers[:3].all()
    assert np.isnan(found.score[50])
    np.testing.assert_allclose(found.score, expected.score, atol=1e-4)


def test_each_group_equals_its_own_call():
    tables = [everyday(kind, rows, 82, 3) for kind in KINDS for rows in (40, 50)] + [
        everyday("skewed", 5000, 82, 3)
    ]
    labels = np.repeat([f"group {k}" for k in range(len(tables))], list(map(len, tables)))
    together = go.find_outliers(np.vstack(tables), by=labels).score
    alone = np.concatenate([go.find_outliers(one).score for one in tables])
    assert np.array_equal(together, alone, equal_nan=True)


def test_a_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(everyday("normal", 200, 83, 2), columns=["a", "b"])
    frame["name"], frame["site"] = "x", ["north", None] * 100
    frame["count"] = pandas.array([None, 1000, *np.arange(198) % 7], "Int64")
    found = go.find_outliers(frame, by="site")
    assert found.columns == ["a", "b", "count"]
    assert (found.score.argmax(), found.contributions[1].argmax()) == (1, 2)


def test_more_columns_than_rows_constants_and_copies():
    x = everyday("normal", 30, 84, 50)
    x[0, 7], x[:, 1], x[:, 2], x[:, 3] = 1000, 5, x[:, 4], np.nan
    with pytest.warns(go.ReliabilityWarning, match="too few rows"):
        found = go.find_outliers(x)
    assert (found.score.argmax(), np.nanargmax(found.contributions[0])) == (0, 7)
    assert found.outliers[0]
    assert not go.find_outliers(np.ones((20, 2))).outliers.any()
    assert go.find_outliers(np.tile(everyday("normal", 500, 84, 2), 2)).outliers.mean() < 0.04


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (np.ones((3, 2)), {}, "needs 5 rows"),
        (np.full((9, 2), np.nan), {}, "needs 5 rows"),
        (np.ones((9, 2)), {"by": [1, 2]}, "a label for each"),
        (np.ones((9, 2)), {"level": 2}, "level"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(go.InputError, match=message):
        go.find_outliers(table, **options)


def test_heavy_tails_do_not_excuse_a_total_that_does_not_add_up(device):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(500, 3)) / np.sqrt(rng.chisquare(4, (500, 1)) / 4)
    table = np.c_[parts, parts.sum(axis=1) + rng.normal(0, 0.02, 500)]
    table[7] = 0.2, -0.3, 0.1, 0.9
    assert go.find_outliers(table, device=device).score[7] > 4


def test_a_second_population_is_named_as_one():
    table = np.random.default_rng(0).normal(size=(300, 3))
    table[:100] += 9
    with pytest.warns(go.ReliabilityWarning, match="group of their own; by"):
        assert go.find_outliers(table).outliers[:100].all()
