"""One timing a test. `report.py` pairs them into figures."""

import functools
import math

import numpy as np
import pytest

from gpuoutlier.backend.gpu import open_gpu
from gpuoutlier.selfcheck import problems

from . import peers
from .sizes import FULL


def ours(problem, inputs=None, device="gpu"):
    return functools.partial(problem.solve, *(inputs or problem.inputs), device=device)


def on_host(problem):
    return [array.get() for array in problem.inputs]


def pinned(array):
    copy = open_gpu(0).staging(array.size, array.dtype).reshape(array.shape)
    copy[...] = array.get()
    return copy


@pytest.mark.parametrize("case", ["copy", "pinned upload"])
def test_ceilings(case, xp, sizes, measure):
    source = xp.random.default_rng(0).random(sizes.copied_bytes // 4, dtype=np.float32)
    target = xp.full(source.shape, np.nan, np.float32)

    def check(_):
        assert bool((target == source).all())

    if case == "copy":
        measure(case, functools.partial(xp.copyto, target, source), check, 2 * source.nbytes)
    else:
        measure(case, functools.partial(target.set, pinned(source)), check, source.nbytes)


@pytest.mark.parametrize("way", ["ours", "plain CuPy", "pageable", "pinned"])
@pytest.mark.parametrize("scene", FULL.scenes)
def test_large_scene(scene, way, xp, sizes, measure):
    problem = problems.changes(xp, *sizes.scenes[scene])
    moved = sum(array.nbytes for array in problem.inputs) + math.prod(sizes.scenes[scene][0])
    if way == "ours":
        measure(scene, ours(problem), problem.check, moved)
        return
    if way == "plain CuPy":
        work = functools.partial(peers.cupy_changes, xp, *problem.inputs)
    else:
        copies = on_host(problem) if way == "pageable" else list(map(pinned, problem.inputs))
        work = ours(problem, copies)
    measure(f"{scene}, {way}", work, problem.check, moved)


def test_frames(xp, sizes, measure):
    problem = problems.changes(xp, *sizes.frames)
    measure("frames", ours(problem), problem.check, len(problem.inputs[0]))


@pytest.mark.parametrize("peer", [None, peers.binary_opening, peers.grey_opening])
@pytest.mark.parametrize("footprint", FULL.footprints)
def test_opening(footprint, peer, xp, sizes, measure):
    problem = problems.opening(xp, sizes.mask_side, size := sizes.footprints[footprint])
    if peer:
        work = functools.partial(peer, xp, *problem.inputs, size)
        measure(f"{footprint}, {peer.__name__}", work, problem.check)
    else:
        measure(footprint, ours(problem), problem.check)


def test_plane(xp, sizes, measure):
    problem = problems.plane(xp, sizes.points)
    measure("plane", ours(problem), problem.check)


def test_homographies(xp, sizes, measure):
    problem = problems.homographies(xp, *sizes.homographies)
    measure("homographies", ours(problem), problem.check)


def test_homographies_by_opencv(xp, sizes, measure):
    cv2, problem = pytest.importorskip("cv2"), problems.homographies(xp, *sizes.homographies)
    work = functools.partial(peers.usac_fast, cv2, *on_host(problem))
    measure("homographies, USAC_FAST", work, problem.check)


@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("function", FULL.tables)
def test_tables(function, device, xp, sizes, measure):
    problem = problems.tables(xp, sizes.tables[function])
    if device == "gpu":
        measure(function, ours(problem), problem.check)
    else:
        measure(f"{function}, our CPU path", ours(problem, on_host(problem), "cpu"), problem.check)
