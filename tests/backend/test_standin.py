"""Where CuPy differs from NumPy. With a GPU, these hold the stand-in's rules to the real thing."""

import pickle

import numpy as np
import pytest

from gpuoutlier.backend import language as kl
from gpuoutlier.consensus.terrain.grid import Grid, tally


def test_layouts(cupy):
    host = np.zeros((2, 3, 4))
    assert cupy.asarray(host.T).flags.f_contiguous
    assert cupy.asarray(host.transpose(1, 2, 0)).flags.c_contiguous
    turned = cupy.asarray(host).transpose(1, 2, 0)
    assert turned.astype(np.float64).strides == turned.copy(order="K").strides == turned.strides
    assert turned.copy().flags.c_contiguous
    assert (turned + 1).flags.c_contiguous
    assert pickle.loads(pickle.dumps(turned)).flags.c_contiguous
    assert cupy.argsort(cupy.asarray(host[0]), axis=0).flags.f_contiguous


def test_refusals(cupy):
    array = cupy.zeros(2)
    with pytest.raises(TypeError):
        array * kl.Fixed(2)
    with pytest.raises(ValueError, match="fill"):
        array[:] = [1, 2]
    with pytest.raises(ValueError, match="shape"):
        cupy.linalg.solve(cupy.eye(2)[None], cupy.ones((3, 2, 1)))


@pytest.mark.parametrize("size", [1e-3, 1.0, 100.0])
def test_sums_over_cells_repeat_to_the_bit(cupy, size):
    points = abs(np.random.default_rng(0).normal(size=(1024, 3)))
    here, there = Grid(np, points, size), Grid(cupy, cupy.asarray(points), size)
    first, second = (there.totals(cupy.asarray(points)).get() for _ in range(2))
    assert np.array_equal(first, second)
    np.testing.assert_allclose(first, here.totals(points), rtol=1e-12)
    assert np.array_equal(tally(cupy, there.of_point, 99).get(), tally(np, here.of_point, 99))
