"""Element functions mean the same on both devices, and the rest is refused by name."""

import math

import numpy as np
import pytest

from gpuoutlier.backend import CPU, choose, language as kl, to_host
from gpuoutlier.backend.cuda.translate import TranslationError, cuda_source
from gpuoutlier.backend.logarithms import exp2, log2
from gpuoutlier.backend.signature import fingerprint
from gpuoutlier.covariance import concentration as mcd

SCALE = 2.0


def run(device_name, launched, count, *arguments):
    """Returns the array arguments as they are afterwards."""
    device = choose(device_name, [], 0).device
    moved = [device.put(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
    device.run(launched, count, *moved, cost=1e6)
    return [to_host(a) for a in moved if hasattr(a, "shape")]


@kl.kernel(kl.Scope.THREAD)
def arithmetic(index, left, right, result):
    a, b = left[index], right[index]
    out = result + 5 * index
    out[0], out[1], out[2], out[3], out[4] = a // b, a % b, a / b, a * b * b * b, math.sqrt(abs(a))


def test_scalars_follow_python(device):
    left, right = np.array([7, -7, 7, -7, -8], np.int8), np.array([2, 2, -2, -2, 9000], np.int16)
    found = run(device, arithmetic, 5, left, right, np.zeros((5, 5)))[2]
    pairs = zip(left.tolist(), right.tolist(), strict=True)
    assert found.tolist() == [[a // b, a % b, a / b, a * b**3, abs(a) ** 0.5] for a, b in pairs]


@kl.kernel(kl.Scope.WARP)
def shifted_lookup(index, slots, step, length, table, result):
    start = 32 * index
    kl.store(result, start, length, kl.lookup(table, kl.load(slots, step, start - 1, length)))


@pytest.mark.parametrize("step", [kl.Fixed(3), 3, 1])
def test_loads_clamp_and_stores_stop_at_the_end(step, device):
    slots, table = np.random.default_rng(0).integers(0, 16, 300, np.int32), np.arange(16.0) ** 2
    found = run(device, shifted_lookup, 4, slots, step, 100, table, np.full(128, -1.0))[2]
    assert np.array_equal(found[:100], table[slots[::step][np.maximum(np.arange(100) - 1, 0)]])
    assert np.all(found[100:] == -1)


@kl.kernel(kl.Scope.WARP)
def pairs_and_powers(index, values, result):
    given, out = kl.as_lanes(values), kl.as_lanes(result)
    out[0], out[1], out[2] = kl.add_pairs(given[0], given[1]), log2(given[0]), exp2(log2(given[1]))


def test_pairs_logarithms_and_powers(device):
    values = np.float32(np.exp(np.random.default_rng(0).normal(0, 8, (2, 32))))
    values[0, :3] = 1, 1.00001, 0.99999
    found = run(device, pairs_and_powers, 1, values, np.zeros((3, 32), np.float32))[1]
    assert np.array_equal(found[0], values.reshape(32, 2).sum(axis=1))
    np.testing.assert_allclose(found[1:], [np.log2(values[0]), values[1]], rtol=2e-4)


@kl.kernel(kl.Scope.BLOCK)
def location_and_scatter(index, cells, chunks, keep, steps, numbers, history):
    table, fit = mcd.Table(kl.as_lanes(cells), 8, chunks), mcd.Regression(3, 1, 4, 2, 6)
    n = numbers
    estimate = mcd.Estimate(n, n + 9, n + 10, n + 12, n + 16, n + 20, n + 22)
    for step in range(steps):
        mcd.concentrate(table, fit, estimate, keep)
        if kl.leader():
            history[step] = estimate.log_determinant[0]


@pytest.mark.parametrize("repeats", [1, 10], ids=["distinct", "tied"])
def test_the_c_step_equals_its_definition(repeats, device):
    rng, keep = np.random.default_rng(0), 77
    rows = np.tile(rng.normal(size=(150 // repeats, 2)) ** 3, (repeats, 1))
    columns = np.zeros((160, 8))
    columns[:150, [mcd.ELIGIBLE, mcd.WEIGHT, 3]], columns[:150, 4:6] = 1, rows
    cells = columns.reshape(5, 32, 8).transpose(0, 2, 1).copy()
    cells, _, history = run(
        device, location_and_scatter, 1, cells, 5, keep, 4, np.zeros(23), np.zeros(4)
    )
    subset = np.arange(150)
    for found in history:
        centred, scatter = rows - rows[subset].mean(axis=0), np.cov(rows[subset].T, ddof=0)
        assert found == pytest.approx(np.linalg.slogdet(scatter)[1])
        distances = np.sum(centred @ np.linalg.inv(scatter) * centred, axis=1)
        subset = np.argsort(distances, kind="stable")[:keep]
    assert np.flatnonzero(cells[:, mcd.WEIGHT]).tolist() == sorted(subset)


@kl.kernel(kl.Scope.THREAD)
def uses_a_list(index, result):
    result[index] = [1, 2][index]


@kl.kernel(kl.Scope.THREAD)
def assigns_in_branches(index, result):
    if index > 0:
        value = 1
    result[index] = value


@kl.kernel(kl.Scope.THREAD)
def calls_numpy(index, result):
    result[index] = np.sum(index)


@kl.kernel(kl.Scope.THREAD)
def changes_type(index, result):
    value = 0
    value += 0.5
    result[index] = value


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (uses_a_list, r"uses_a_list, line \d+: `\[1, 2\]`"),
        (assigns_in_branches, "outermost block"),
        (calls_numpy, "not an element function"),
    ],
)
def test_the_translator_names_what_it_refuses(refused, message):
    with pytest.raises(TranslationError, match=message):
        cuda_source(refused, ("float64",))


def test_a_local_that_changes_type_does_not_compile(emulated):
    with pytest.raises(SyntaxError, match="must keep its type"):
        run("gpu", changes_type, 1, np.zeros(1))


@kl.element
def scaled(value):
    return SCALE * value


@kl.element
def calls_scaled(value):
    return scaled(value)


def test_the_cache_key_sees_a_callees_constants(monkeypatch):
    before = fingerprint(calls_scaled)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert fingerprint(calls_scaled) != before


@kl.element
def _halved(values):
    return values / 2


@kl.kernel(kl.Scope.WARP)
def _keep_positive(index, change, source, divisor, target, counts):
    values = change(kl.load(source, 1, 0, 32))
    counts[0] = kl.append(target, 3, values * (0.75 / divisor), values > 0)


def test_appending_a_passed_function_and_a_float_over_a_fixed(device):
    chosen, source = choose(device, [], 0).device, np.random.default_rng(0).normal(size=32)
    target, counts = chosen.xp.zeros(40), chosen.xp.zeros(1, np.int64)
    chosen.run(_keep_positive, 1, _halved, chosen.put(source), kl.Fixed(3), target, counts, cost=1)
    kept = source[source > 0] / 8
    assert to_host(counts)[0] == 3 + len(kept)
    assert np.array_equal(to_host(target), np.pad(kept, (3, 37 - len(kept))))


@kl.kernel(kl.Scope.THREAD)
def _misspelt(index, target):
    target[0] = no_such_name  # noqa: F821


def test_a_function_that_does_not_compile_is_named_briefly():
    with pytest.raises(TranslationError, match=r"^_misspelt does not compile") as caught:
        CPU.run(_misspelt, 1, np.zeros(1), cost=1)
    assert "no_such_name" in str(caught.value)
    assert len(str(caught.value)) < 1000
