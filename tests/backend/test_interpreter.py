"""The library's own kernels stay within their arrays, and give the compiled answers."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend.language.interpreter import interpreting

from ..planted import planted
from ..scenes import pair

REFERENCE, IMAGE, TRUTH = pair((40, 50))
JOBS = {
    "morphology": lambda: go.morphology.opening(TRUTH[::-1], 3, device="cpu"),
    "polyfit": lambda: go.polyfit(IMAGE[:3], REFERENCE[:3], 2, device="cpu"),
    "ransac": lambda: go.ransac(planted("plane", 90, 0.3).data, "plane", device="cpu").params,
    "adaptive": lambda: go.detect_changes(REFERENCE[::-1], IMAGE[::-1], device="cpu").mask,
    "rerun": lambda: go.detect_changes(REFERENCE, IMAGE, go.Rerun(), device="cpu").mask,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_interpreted_jobs_equal_compiled_ones(job):
    with interpreting():
        found = job()
    np.testing.assert_allclose(found, job(), rtol=1e-4)


def test_where_works_outside_a_kernel():
    assert go.where(True, 1, 2) == 1
    assert go.where(np.array([True, False]), 1, 2).tolist() == [1, 2]
