"""The emulation catches what it should, and NVRTC's output is what we expect."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.api.tables import MOST_COLUMNS
from gpuoutlier.backend import language as kl
from gpuoutlier.backend.gpu import open_gpu
from gpuoutlier.backend.language.markers import KERNELS
from gpuoutlier.covariance.support import usable_rows

from ..kernel_tour import STOPS, Resources, compile_on_tour

REGISTERS_A_BLOCK = 65_536
# The driver reserves a stack for each of a quarter of a million threads, and NVRTC's time follows
# the length of the code.
MOST_STACK, MOST_CODE = 4200, 1_000_000
# In bytes. These hold a whole refit in each thread; no other kernel may spill.
MOST_SPILLED = {
    ("fit_pair", "8-bit grey"): 256,
    ("search", "cylinder"): 1024,
    ("refine", "cylinder"): 1024,
    ("refine", "several planes"): 256,  # that of the line which a plane may rest on
}
REVERSE = """
extern "C" __global__ void reverse(int* values, float unused) {
  __shared__ int copy[64];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  unsigned everyone = __ballot_sync(0xffffffffu, true);
  values[threadIdx.x] = everyone ? copy[63 - threadIdx.x] : 0;
}
"""
HEAVY = """
extern "C" __global__ void heavy(const uint4* source, double* target) {
  double kept[100];
  uint4 v = *source;
  for (int i = 0; i < 100; ++i) kept[i] = v.x * 0.5 + i;
  kept[v.y] += v.z;
  *target = kept[v.w];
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


@kl.kernel(kl.Scope.BLOCK)
def overwrite(index, word, ordered):
    before = word[0]
    now = kl.ballot(kl.lane_index() > before)
    if ordered != 0:
        kl.block_sync()
    if kl.leader():
        word[0] = now


def test_a_race_that_no_order_shows_is_caught(emulated):
    open_gpu().run(overwrite, 1, emulated.zeros(1, np.int64), 1, cost=1, warps=1)
    with pytest.raises(emulated.KernelFault, match="race"):
        open_gpu().run(overwrite, 1, emulated.zeros(1, np.int64), 0, cost=1, warps=1)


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


def test_resources_are_read_from_the_compiler(emulated):
    from ..emulation.compilers import ptx

    lean = Resources.of(ptx(REVERSE, assembled=True))
    assert (lean.stack, lean.spilled, lean.float64, lean.load, lean.store) == (0, 0, 0, 4, 4)
    heavy = Resources.of(ptx(HEAVY, assembled=True))
    assert (heavy.stack, heavy.load, heavy.store) == (800, 16, 8)
    assert heavy.float64 > 0
    assert heavy.registers > 0


def test_every_kernel_compiles_to_lean_code(emulated, monkeypatch):
    compiled = list(compile_on_tour(emulated, monkeypatch, STOPS))
    for name in go.__all__:
        getattr(go, name)  # A kernel is listed when its module is imported.
    ours = [k.body for k in KERNELS if k.body.__module__.startswith("gpuoutlier")]
    assert sorted({name for name, _, _ in compiled}) == sorted(body.__name__ for body in ours)
    for name, stop, used in compiled:
        assert used.registers * (512 if name == "fit_pair" else 256) <= REGISTERS_A_BLOCK, (
            name,
            stop,
        )
        assert used.spilled <= MOST_SPILLED.get((name, stop), 0), (name, stop)
        assert used.stack <= MOST_STACK, (name, stop)
        assert used.code <= MOST_CODE, (name, stop)

    first = {name: used for name, _, used in reversed(compiled)}
    assert first["measure_cells"].float64 == 0
    assert first["measure_cells"].stack == 0
    assert (first["score_pixels"].float64, first["score_pixels"].stack) == (1, 0)  # reads its limit
    for name in ("pack_spans", "unpack_spans", "unite", "vote"):
        assert first[name].float64 == first[name].stack == 0, name
    assert first["pack_spans"].load == first["unpack_spans"].store == 16


def test_the_widest_table_keeps_to_a_small_stack(emulated, monkeypatch):
    def visit():
        with open_gpu().active():
            usable_rows(open_gpu(), emulated.ones((1, 2, MOST_COLUMNS)))

    found = {name: used for name, _, used in compile_on_tour(emulated, monkeypatch, {"": visit})}
    assert 8 * MOST_COLUMNS <= found["measure_chunk"].stack <= MOST_STACK
