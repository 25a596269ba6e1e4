"""The emulation catches what it should, and NVRTC's output is what we expect."""

import re

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import language
from gpuoutlier.consensus.several import segmentation

from .planted import panels, planted
from .scenes import pair

REVERSE = """
extern "C" __global__ void reverse(int* values, float unused) {
  __shared__ int copy[64];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  unsigned everyone = __ballot_sync(0xffffffffu, true);
  values[threadIdx.x] = everyone ? copy[63 - threadIdx.x] : 0;
}
"""


def reverse(cupy, source, scalar=np.float32(0)):  # noqa: B008
    values = cupy.asarray(np.arange(1, 65, dtype=np.int32))
    cupy.RawModule(code=source).get_function("reverse")((1,), (64,), (values, scalar))
    return values.get()[::-1].tolist() == list(range(1, 65))


def test_a_missing_barrier_gives_a_wrong_answer(emulated):
    assert reverse(emulated, REVERSE)
    assert not reverse(emulated, REVERSE.replace("__syncthreads();", ""))


@pytest.mark.parametrize(
    ("right", "wrong", "backwards", "message"),
    [
        ("= values[threadIdx.x]", "= values[threadIdx.x + 1]", False, "out-of-bounds"),
        ("= values[threadIdx.x]", "= values[(int)threadIdx.x - 1]", True, "out-of-bounds"),
        ("copy[63 -", "copy[64 -", False, "undefined behaviour"),
        ("= values[threadIdx.x]", "= ((uint4*)(values + 1))->x", False, "undefined behaviour"),
        ("unsigned everyone", "if (threadIdx.x == 3) return; unsigned everyone", False, "lanes"),
        ("__syncthreads();", "if (threadIdx.x < 32) __syncthreads();", False, "barrier"),
    ],
)
def test_planted_faults_are_caught(right, wrong, backwards, message, emulated, monkeypatch):
    monkeypatch.setattr(emulated.Settings, "reversed", backwards)
    with pytest.raises(emulated.KernelFault, match=message):
        reverse(emulated, REVERSE.replace(right, wrong))


def test_arguments_must_match_the_kernel(emulated):
    with pytest.raises(TypeError, match="takes"):
        reverse(emulated, REVERSE, 0.0)


def test_the_stand_in_refuses_what_cupy_refuses(emulated):
    array = emulated.ones(3)
    assert isinstance(array.sum(), emulated.ndarray)
    assert np.isnan(emulated.empty(3).get()).all()
    for misuse in (
        lambda: np.asarray(array),
        lambda: array + np.ones(3),
        lambda: emulated.sqrt([1.0]),
        lambda: emulated.sum(array, where=array > 0),
    ):
        with pytest.raises(TypeError):
            misuse()
    with pytest.raises(AttributeError):
        emulated.errstate()


@pytest.fixture
def compiled(emulated, monkeypatch):
    """The PTX of each kernel, after a tour of the library on 8-bit images."""
    from .emulation.compilers import ptx

    go.backend.gpu._probe.cache_clear()
    monkeypatch.setattr(emulated, "sources", {})
    reference, image, truth = pair((380, 351))
    result = go.detect_changes(reference, image, device="gpu")
    assert result.compensated.shape == result.score.shape
    assert result.regions()
    go.detect_changes(reference, image, go.Rerun(compensation="empirical"), device="gpu")
    go.detect_changes(go.Reference([image] * 2, align=True, device="gpu"), np.roll(image, 3, 0))
    go.morphology.opening(truth, 3, device="gpu")
    go.mcd(image[:40, :2], device="gpu")
    go.estimate_normals(image[:40, :3], device="gpu")
    go.polyfit(image, reference, 2, device="gpu")
    go.ransac(planted("cylinder", 4200, 0.2).data, "cylinder", max_trials=32, device="gpu")
    monkeypatch.setattr(segmentation, "SAMPLE_ROWS", (96, 96))
    go.segment(panels(1, 200)[0], "plane", device="gpu")
    return {name: ptx(sources[0]) for name, sources in emulated.sources.items()}


def test_every_kernel_compiles_to_lean_code(compiled):
    ours = [k.body for k in language.KERNELS if k.body.__module__.startswith("gpuoutlier")]
    assert sorted(compiled) == sorted(body.__name__ for body in ours)
    for name in ("screen_pixels", "score_pixels", "pack_spans", "unpack_spans", "unite", "vote"):
        assert not re.search(r"\b(add|sub|mul|fma|div|cvt)\S*\.f64", compiled[name]), name
        assert " 0 bytes stack frame, 0 bytes spill stores" in compiled[name], name
    assert re.search(r"ld\.global\S*\.v4\.", compiled["pack_spans"])
    assert re.search(r"st\.global\S*\.v4\.", compiled["unpack_spans"])
