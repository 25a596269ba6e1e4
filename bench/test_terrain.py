"""Ground labels against the ISPRS filter test's, and how their cost grows."""

import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1
from tests.real_data import REAL_DATA, needs_real_data
from tests.terrain import landscape


@needs_real_data
def test_ground_f1_with_defaults():
    scores = []
    for path in sorted(REAL_DATA.glob("terrain/isprs_*.npz")):
        sample = np.load(path)
        scores.append(f1(go.find_ground(sample["points"].astype(float)).ground, sample["ground"]))
        print(f"\n{path.stem}: F1 {scores[-1]:.3f}", end="")
    print(f"\nMean: {np.mean(scores):.3f}")
    assert np.mean(scores) >= 0.93


@pytest.mark.parametrize("count", [40_000, 1_000_000])
def test_time(benchmark, count):
    points, height = landscape(count)
    found = benchmark.pedantic(go.find_ground, (points,), rounds=2, warmup_rounds=1)
    assert f1(found.ground, height == 0) > 0.97
