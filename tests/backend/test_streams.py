"""Kernels run on the caller's stream."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import adopt, gpu
from gpuoutlier.morphology import packed, strips

from ..conftest import has_real_gpu
from ..planted import planted
from ..scenes import pair

IMAGES, POINTS = pair((40, 50))[:2], planted("plane", 200, 0.3).data


def tour(send):
    return [
        go.detect_changes(*map(send, IMAGES)).mask,
        go.morphology.opening(send(IMAGES[0] > 100), 3),
        go.ransac(send(POINTS), "plane").inliers,
        go.mcd_batch([send(POINTS[:30])]).support,
        go.polyfit(send(POINTS[:, 0]), send(POINTS[:, 1]), 1),
    ]


@pytest.fixture
def streams(cupy, monkeypatch):
    """Those on which our kernels were launched."""
    gpu.open_gpu()
    seen, run = set(), gpu.Gpu.run

    def watched(*arguments, **keywords):
        seen.add(cupy.cuda.get_current_stream().ptr)
        run(*arguments, **keywords)

    monkeypatch.setattr(gpu.Gpu, "run", watched)
    return seen


def test_cupys_current_stream(cupy, streams):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        found = [one.get() for one in tour(cupy.asarray)]
    assert streams == {stream.ptr}
    assert all(map(np.array_equal, found, (one.get() for one in tour(cupy.asarray))))


def test_cached_tables_are_ready_for_any_stream(cupy, streams):
    for cached in packed.encoded_plans, strips.program_for:
        cached.cache_clear()
    for stream in (cupy.cuda.Stream(non_blocking=True) for _ in range(2)):
        with stream:
            opened = go.morphology.opening(cupy.asarray(IMAGES[0] > 100), 3)
    stream.synchronize()
    assert np.array_equal(opened.get(), go.morphology.opening(IMAGES[0] > 100, 3, device="cpu"))


def test_the_emulation_catches_a_table_that_is_not_waited_for(emulated, monkeypatch):
    monkeypatch.setattr(gpu.Gpu, "wait", lambda self: None)
    strips.program_for.cache_clear()

    def open_on_a_new_stream():
        with emulated.cuda.Stream(non_blocking=True):
            go.morphology.opening(emulated.ones((9, 9), bool), 3, device="gpu")

    open_on_a_new_stream()
    with pytest.raises(RuntimeError, match="another stream"):
        open_on_a_new_stream()
    strips.program_for.cache_clear()


@pytest.mark.skipif(has_real_gpu(), reason="the next test has real tensors")
def test_a_tensor_brings_its_stream(cupy, streams, monkeypatch):
    tensor = type("Tensor", (cupy.ndarray,), {"__module__": "torch"})
    torch = SimpleNamespace(
        from_dlpack=lambda array: tensor(array.wrapped),
        cuda=SimpleNamespace(current_stream=lambda index: SimpleNamespace(cuda_stream=777)),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    found = tour(lambda array: torch.from_dlpack(cupy.asarray(array)))  # made on CuPy's stream
    assert isinstance(found[0], tensor)
    assert streams == {777}

    monkeypatch.setattr(type(cupy.cuda.get_current_stream()), "wait_event", lambda *given: None)
    with pytest.raises(RuntimeError, match="another stream"):
        go.morphology.opening(torch.from_dlpack(cupy.asarray(IMAGES[0] > 100)), 3)


@pytest.mark.skipif(not has_real_gpu(), reason="needs a real GPU")
def test_cuda_tensors_on_a_side_stream(cupy, streams):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        image = torch.tensor(IMAGES[0], device="cuda").T
        assert adopt(image, "image").data.ptr == image.data_ptr()
        found = [one.cpu().numpy() for one in tour(lambda x: torch.tensor(x, device="cuda"))]
    assert streams == {stream.cuda_stream}
    assert all(map(np.array_equal, found, (one.get() for one in tour(cupy.asarray))))
