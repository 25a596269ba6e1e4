import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import adopt, choose, work
from gpuoutlier.backend.cpu import memory, threads

from ..conftest import has_real_gpu
from ..scenes import pair


def detected(seed):
    return go.detect_changes(*pair((600, 700), seed=seed)[:2], device="cpu").mask


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True,
        cwd=Path(__file__).parents[2], timeout=300,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_is_light():
    heavy = "{'cupy', 'llvmlite', 'scipy', 'rasterio', 'PIL', 'typer', 'sklearn'}"
    assert python(f"import sys, gpuoutlier; print({heavy} & set(sys.modules))") == "set()"


def test_works_without_cupy_and_says_why_there_is_no_gpu():
    code = """
import sys; sys.modules["cupy"] = sys.modules["rasterio"] = None
import gpuoutlier as go
print(go.morphology.dilation([[1, 0, 0]], 3).tolist())
try: go.morphology.dilation([[1]], 3, device="gpu")
except go.DeviceError as error: print(error)
"""
    result, message = python(code).splitlines()
    assert result == "[[True, True, False]]"
    assert 'CuPy is not installed: pip install "cupy-cuda13x[ctk]"' in message


def test_a_second_process_compiles_nothing(tmp_path):
    code = """
import logging, sys, gpuoutlier as go
logging.basicConfig(stream=sys.stdout); logging.getLogger("gpuoutlier").setLevel("INFO")
go.morphology.erosion([[1]], 3, device="cpu")
"""
    assert "compiling" in python(code, GPUOUTLIER_CACHE_DIR=str(tmp_path))
    assert python(code, GPUOUTLIER_CACHE_DIR=str(tmp_path)) == ""


def test_four_threads_at_once(device):
    pairs = [pair(seed=seed)[:2] for seed in range(4)] * 3

    def detect(images):
        return go.detect_changes(*images, device=device).mask

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(detect, pairs)), list(map(detect, pairs)))


def test_callers_share_the_helpers():
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(detected, range(8))), list(map(detected, range(8))))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_a_call():
    expected = [detected(seed) for seed in range(3)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert np.array_equal(pool.map_async(detected, range(3)).get(120), expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_keeps_to_the_allowed_cores():
    code = """
import os, threading, numpy as np, gpuoutlier as go
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
go.morphology.opening(np.ones((3000, 3000), bool), 5, device="cpu")
print(threading.active_count())
"""
    assert python(code, GPUOUTLIER_THREADS="") == "1"
    assert python(code, GPUOUTLIER_THREADS="3") == "3"


@pytest.mark.parametrize(("quota", "cores"), [("250000 100000", 3), ("max 100000", 1 << 16)])
def test_reads_a_containers_quota(quota, cores, tmp_path):
    (tmp_path / "cpu.max").write_text(quota)
    assert threads._quota(tmp_path) == cores


def test_scratch_memory_is_reused_only_after_its_last_view_is_gone():
    first = memory.scratch(123_457, np.float32)
    view, address = first[5:].reshape(-1, 2).T, first.ctypes.data
    del first
    second = memory.scratch(123_457, np.float32)
    assert second.ctypes.data != address
    del view
    assert memory.scratch(123_457, np.float32).ctypes.data == address


@pytest.mark.parametrize("arrange", [lambda x: x[::-1, 5:], lambda x: x.T], ids=["flip", "turn"])
def test_views_go_in_without_a_copy(arrange):
    reference, image = (arrange(np.tile(x, (20, 20))) for x in pair(dtype=np.float64)[:2])
    go.detect_changes(reference, image, device="cpu")
    tracemalloc.start()
    go.detect_changes(reference, image, device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * image.nbytes  # The scan may take 12 MiB of scratch, whatever the size.


def test_cupy_arrays_stay_on_the_gpu(cupy):
    reference, image, truth = pair()
    on_gpu = cupy.asarray(image)
    assert adopt(on_gpu, "image") is on_gpu
    result, expected = go.detect_changes(reference, on_gpu), go.detect_changes(reference, image)
    assert (result.device, expected.device) == ("gpu:0", "cpu")
    assert np.mean(result.mask.get() != expected.mask) < 1e-3
    assert result.sigma == pytest.approx(expected.sigma, rel=0.01)
    table = cupy.asarray(image[:30, :2])
    assert all("(" in repr(one) for one in (result, go.mcd(table), go.ransac(table, "line")))
    for output in (
        result.score,
        result.coefficients,
        go.detect_changes(reference, on_gpu, device="cpu").mask,
        go.detect_changes_batch(reference[None], on_gpu[None]).mask,
        go.morphology.majority(cupy.asarray(truth)[::2], cupy.ones((3, 3))),
        go.polyfit(reference, on_gpu, 1),
    ):
        assert isinstance(output, cupy.ndarray)


def test_torch_tensors_go_in_without_a_copy_and_come_back():
    torch = pytest.importorskip("torch")
    reference, image, _ = pair((72, 101, 3), dtype=np.float32)
    tensors = [torch.tensor(x, requires_grad=True).permute(2, 0, 1) for x in (reference, image)]
    assert adopt(tensors[0], "reference").ctypes.data == tensors[0].data_ptr()
    result = go.detect_changes(*tensors, channel_axis=0)
    assert isinstance(result.compensated, torch.Tensor)
    assert torch.equal(result.mask, torch.from_numpy(go.detect_changes(reference, image).mask))
    assert isinstance(go.morphology.opening(result.mask, 3), torch.Tensor)
    assert isinstance(go.polyfit(*tensors, 1), torch.Tensor)


def test_any_dlpack_array_goes_in_without_a_copy():
    values = np.ones((4, 5), bool)

    class Foreign:
        __dlpack_device__ = staticmethod(values.__dlpack_device__)

        def __dlpack__(self, **options):
            return values.__dlpack__(**options)

    assert np.shares_memory(adopt(Foreign(), "mask"), values)
    assert go.morphology.erosion(Foreign(), 3).all()


def test_a_device_that_is_asked_for(cupy, monkeypatch):
    small = [np.zeros(10)]
    with pytest.raises(go.DeviceError, match="no GPU 99"):
        choose("gpu:99", small)
    monkeypatch.setenv("GPUOUTLIER_DEVICE", "gpu")
    assert choose("auto", small).device.name == "gpu:0"
    assert choose("cpu", small, {work.PIXELS: 1e15}).device.name == "cpu"


@pytest.mark.skipif(has_real_gpu(), reason="there is a GPU")
def test_without_a_gpu():
    assert choose("auto", [], {work.PIXELS: 1e15}).device.name == "cpu"
    with pytest.raises(go.DeviceError, match="device is 'gpu', but"):
        go.morphology.erosion([[1]], 3, device="gpu")


def test_wrong_settings_are_named(monkeypatch):
    with pytest.raises(go.InputError, match=r"device must be .* not 'cuda'"):
        go.morphology.erosion([[1]], 3, device="cuda")
    monkeypatch.setenv("GPUOUTLIER_THREADS", "many")
    with pytest.raises(go.InputError, match="GPUOUTLIER_THREADS"):
        go.morphology.erosion(np.ones((3000, 3000), bool), 3)
