import numpy as np
import pytest

import gpuoutlier as go
from tests.scenes import degrees_between, noisy_box

from .mcd_peers import open3d_normals, ours, scikit_learn


@pytest.mark.parametrize(
    ("shape", "fit"),
    [
        *(
            (shape, fit)
            for shape in [(50, 3), (1000, 5), (100_000, 1), (100_000, 10), (2000, 50), (200, 30, 3)]
            for fit in (ours, scikit_learn)
        ),
        ((5_000_000, 10), ours),
        ((100_000, 30, 3), ours),
    ],
)
def test_mcd(shape, fit, benchmark):
    x, planted = np.random.default_rng(0).normal(size=shape), shape[-2] // 10
    x[..., :planted, :] += 12
    benchmark.group = f"mcd {shape}"
    ours(x[:3000])
    distances = benchmark.pedantic(fit, (x,), rounds=10 if x.size < 10_000 else 2)
    assert np.mean(distances[..., :planted] > np.median(distances) * 5) > 0.99


@pytest.mark.parametrize("fit", [ours, scikit_learn])
@pytest.mark.parametrize("shape", [(300, 30), (600, 60), (1500, 150), (20_000, 100), (3000, 300)])
def test_wide_mcd(shape, fit, benchmark):
    rng, (rows, columns) = np.random.default_rng(0), shape
    x, planted = rng.normal(size=shape), 3 * rows // 10
    x[:planted] += 10
    x = x @ (np.eye(columns) + 0.3 * rng.normal(size=(columns, columns)))
    benchmark.group = f"mcd {shape}"
    ours(x[: 5 * columns])
    distances = benchmark.pedantic(fit, (x,), rounds=2).ravel()
    found = np.mean(distances[:planted] > distances[planted:].max())
    print(f"\n{fit.__name__}, {shape}: {found:.0%} of the planted rows lie beyond all the others")
    assert found == 1 or fit is scikit_learn


def our_normals(points):
    return go.estimate_normals(points).normals


@pytest.mark.parametrize("estimate", [our_normals, open3d_normals])
@pytest.mark.parametrize("noise", [0.1, 0.2, 0.3])
def test_normals(estimate, noise, benchmark):
    points, truth, from_edge = noisy_box(200_000, noise, seed=7)
    benchmark.group = f"normals, noise {noise}"
    estimate(points[:100])
    errors = degrees_between(benchmark.pedantic(estimate, (points,), rounds=3), truth)
    near, away = errors[from_edge < 3].mean(), errors[from_edge > 6].mean()
    print(f"\n{estimate.__name__}, noise {noise}: {near:.1f} degrees near edges, {away:.1f} away")
    assert away < 5
