"""Element functions mean the same on both devices and in the interpreter; the rest is refused."""

import importlib
import math

import numpy as np
import pytest

from gpuoutlier.backend import CPU, choose, language as kl, to_host
from gpuoutlier.backend.cuda.translate import cuda_source
from gpuoutlier.backend.language.interpreter import interpreting
from gpuoutlier.backend.language.markers import KernelError
from gpuoutlier.backend.language.signature import fingerprint
from gpuoutlier.backend.logarithms import exp2, log2
from gpuoutlier.covariance import concentration as mcd


def run(device_name, launched, count, *arguments):
    """Returns the array arguments as they are afterwards."""
    device = choose(device_name).device
    moved = [device.put(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
    device.run(launched, count, *moved, cost=1e6)
    return [to_host(a) for a in moved if hasattr(a, "strides")]


def both(device_name, *launch):
    """`run`, after checking that the interpreter agrees."""
    with interpreting():
        expected = run("cpu", *launch)
    found = run(device_name, *launch)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5 if one.dtype == np.float32 else 1e-12)
    return found


@kl.kernel(kl.Scope.THREAD)
def arithmetic(index, left, right, result):
    a, b = left[index], right[index]
    out = result + 5 * index
    out[0], out[1], out[2], out[3], out[4] = a // b, a % b, a / b, a * b * b * b, math.sqrt(abs(a))


def test_scalars_follow_python(device):
    left, right = np.array([7, -7, 7, -7, -8], np.int8), np.array([2, 2, -2, -2, 9000], np.int16)
    found = both(device, arithmetic, 5, left, right, np.zeros((5, 5)))[2]
    pairs = zip(left.tolist(), right.tolist(), strict=True)
    assert found.tolist() == [[a // b, a % b, a / b, a * b**3, abs(a) ** 0.5] for a, b in pairs]


@kl.kernel(kl.Scope.WARP)
def shifted_lookup(index, slots, step, length, table, result):
    start = 32 * index
    kl.store(result, start, length, kl.lookup(table, kl.load(slots, step, start - 1, length)))


@pytest.mark.parametrize("step", [kl.Fixed(3), 3, 1])
def test_loads_clamp_and_stores_stop_at_the_end(step, device):
    slots, table = np.random.default_rng(0).integers(0, 16, 300, np.int32), np.arange(16.0) ** 2
    found = both(device, shifted_lookup, 4, slots, step, 100, table, np.full(128, -1.0))[2]
    assert np.array_equal(found[:100], table[slots[::step][np.maximum(np.arange(100) - 1, 0)]])
    assert np.all(found[100:] == -1)


@kl.kernel(kl.Scope.WARP)
def pairs_and_powers(index, values, result):
    given, out = kl.as_lanes(values), kl.as_lanes(result)
    out[0], out[1], out[2] = kl.add_pairs(given[0], given[1]), log2(given[0]), exp2(log2(given[1]))


def test_pairs_logarithms_and_powers(device):
    values = np.float32(np.exp(np.random.default_rng(0).normal(0, 8, (2, 32))))
    values[0, :3] = 1, 1.00001, 0.99999
    found = both(device, pairs_and_powers, 1, values, np.zeros((3, 32), np.float32))[1]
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
    cells, _, history = both(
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
def misspelt(index, target):
    target[0] = no_such_name  # noqa: F821


@kl.kernel(kl.Scope.THREAD)
def reuses_its_counter(index, result):
    for index in range(3):
        result[index] = 1


@kl.kernel(kl.Scope.THREAD)
def changes_type(index, result):
    value = 0
    value += 0.5
    result[index] = value


@kl.kernel(kl.Scope.WARP)
def branches_on_lanes(index, result):
    if kl.lane_index() > 3:
        result[index] = 1


@kl.kernel(kl.Scope.WARP)
def mixes_lanes(index, result):
    result[index] = kl.lane_sum(kl.lane_index() + kl.lanes(1, np.float32))


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (uses_a_list, r"uses_a_list, line \d+: `\[1, 2\]`"),
        (assigns_in_branches, "outermost block"),
        (calls_numpy, "not an element function"),
        (misspelt, "no_such_name"),
        (reuses_its_counter, "cannot count a loop"),
    ],
)
def test_both_devices_name_what_they_refuse(refused, message):
    with pytest.raises(KernelError, match=message):
        cuda_source(refused, ("float64",))
    with pytest.raises(KernelError, match=message):
        CPU.run(refused, 1, np.zeros(1), cost=1)


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (changes_type, r"changes_type, line \d+, .* must keep its type"),
        (branches_on_lanes, "choose with `where`"),
        (mixes_lanes, "mixes int32 lanes with float32 lanes"),
    ],
)
def test_types_that_cuda_refuses_are_refused_on_the_cpu(refused, message, emulated):
    with pytest.raises(SyntaxError):
        run("gpu", refused, 1, np.zeros(1))
    with pytest.raises(KernelError, match=message):
        run("cpu", refused, 1, np.zeros(1))


def scaling_by(factor):
    @kl.element
    def scaled(value):
        return factor * value

    @kl.kernel(kl.Scope.THREAD)
    def scale(index, values):
        values[index] = scaled(values[index])

    return scale


def test_kernels_that_differ_only_in_a_callees_closure(device):
    for factor in (2, 3.0, -1):
        assert run(device, scaling_by(factor), 1, np.ones(1))[0] == factor
    assert fingerprint(scaling_by(2).body) == fingerprint(scaling_by(2).body)


def test_a_file_that_changed_after_import_is_not_compiled(tmp_path, monkeypatch):
    text = "from gpuoutlier.backend import language as kl\n@kl.kernel(kl.Scope.THREAD)\n"
    (tmp_path / "edited.py").write_text(f"{text}def fill(index, out): out[0] = 12345\n")
    monkeypatch.syspath_prepend(tmp_path)
    fill = importlib.import_module("edited").fill
    (tmp_path / "edited.py").write_text(f"{text}def fill(index, out): out[0] = 54321\n")
    with pytest.raises(KernelError, match="changed since import"):
        CPU.run(fill, 1, np.zeros(1), cost=1)


@kl.element
def _halved(values):
    return values / 2


@kl.kernel(kl.Scope.WARP)
def _keep_positive(index, change, source, divisor, target, counts):
    values = change(kl.load(source, 1, 0, 32))
    counts[0] = kl.append(target, 3, values * (0.75 / divisor), values > 0)


def test_appending_a_passed_function_and_a_float_over_a_fixed(device):
    source, outputs = np.random.default_rng(0).normal(size=32), (np.zeros(40), np.zeros(1, int))
    _, target, counts = both(device, _keep_positive, 1, _halved, source, kl.Fixed(3), *outputs)
    kept = source[source > 0] / 8
    assert counts[0] == 3 + len(kept)
    assert np.array_equal(target, np.pad(kept, (3, 37 - len(kept))))


@kl.kernel(kl.Scope.WARP)
def trigonometry(index, values, result):
    x, out = kl.as_lanes(values)[0], kl.as_lanes(result)
    out[0], out[1], out[2] = math.sin(x), math.cos(x), math.tan(x)
    out[3], out[4], out[5] = math.asin(x), math.acos(x), math.atan(x)
    out[6], out[7], out[8] = math.atan2(x, -0.5), math.exp(x), math.log(math.pow(2, x))
    out[9] = math.atan2(math.sin(values[0]), math.cos(values[0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_functions_of_math(dtype, device):
    x = np.linspace(-0.9, 0.9, 32, dtype=dtype)
    found = both(device, trigonometry, 1, x, np.zeros((10, 32), dtype))[1]
    plain = [function(x) for function in (np.sin, np.cos, np.tan, np.asin, np.acos, np.atan)]
    expected = [*plain, np.atan2(x, -0.5), np.exp(x), x * np.log(2), np.full(32, x[0])]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@kl.kernel(kl.Scope.THREAD)
def control_flow(index, values):
    for k in range(7, 0, -2):
        if k == 3 or (k > 5 and not values[0] > 0):
            continue
        values[k], values[k - 1] = values[k - 1], values[k]
    left = 3
    while True:
        left -= 1
        if left < 0:
            break
        values[8] += 1 if left > 0 else 0.5


def test_steps_swaps_and_jumps(device):
    assert both(device, control_flow, 1, np.arange(9.0))[0].tolist() == [
        1,
        0,
        2,
        3,
        5,
        4,
        6,
        7,
        10.5,
    ]


@kl.kernel(kl.Scope.WARP)
def across_lanes(index, values, counts, result):
    slots = kl.cast(kl.load(values, 1, 0, 32), np.int32)
    odd = kl.unballot(kl.ballot(slots & 1 != 0))
    kl.tally(counts, slots, ~odd)
    picked, zero = kl.gather(values, 31 - kl.lane_index()), kl.lanes(0, np.float64)
    total, most = kl.lane_sum(kl.add_products(zero, picked, picked)), kl.lane_max(-picked)
    if kl.leader():
        result[0], result[1] = total, most


def test_tallies_gathers_and_reductions(device):
    values = np.random.default_rng(0).integers(1, 8, 32).astype(float)
    _, counts, result = both(device, across_lanes, 1, values, np.zeros(8, np.int32), np.zeros(2))
    assert counts.tolist() == [np.sum(values == k) * (k % 2 == 0) for k in range(8)]
    assert result.tolist() == [values @ values, -values.min()]


@kl.kernel(kl.Scope.WARP)
def scatter_backwards(index, values, target):
    own = kl.load(values, 1, 0, 32)
    kl.scatter(target, 62 - 2 * kl.lane_index(), own, own > 0)


def test_scattering(device):
    values, expected = np.random.default_rng(0).normal(size=32), np.zeros(63, np.float32)
    expected[::-2] = np.maximum(values, 0)
    _, target = both(device, scatter_backwards, 1, values, np.zeros(63, np.float32))
    assert np.array_equal(target, expected)


GUESS = kl.layout(score=np.float32, params=(np.float64, 3))
STATE = kl.layout(count=np.int32, best=GUESS, last=GUESS)


@kl.kernel(kl.Scope.THREAD)
def keep_the_best(index, memory, layout):
    state = kl.as_records(memory, layout)[index]
    state.count += 1
    state.last.params[2] = state.count / 4
    if state.last.score > state.best.score:
        state.best = state.last


def test_records_are_numpys(device):
    states = np.zeros(2, STATE)
    states["count"], states["last"]["score"] = (3, 7), (-1, 2)
    rows = run(device, keep_the_best, 2, states.view(np.uint8).reshape(2, -1), STATE)[0]
    with interpreting():
        CPU.run(keep_the_best, 2, states.view(np.uint8), STATE, cost=1)
    assert np.array_equal(rows.view(STATE)[:, 0], states)
    assert kl.field_of(rows, STATE, "count").tolist() == [4, 8]
    assert states["best"]["params"].tolist() == [[0, 0, 0], [0, 0, 2]]


@kl.kernel(kl.Scope.WARP)
def talks_and_overruns(index, memory):
    state = kl.as_records(memory, STATE)
    print(state.count, kl.lane_index() * 2)
    state.best.params[3] = 1


def test_the_interpreter_prints_and_checks_bounds(capsys):
    with interpreting(), pytest.raises(IndexError, match="index 3 is outside 3 items") as caught:
        CPU.run(talks_and_overruns, 1, np.zeros(100), cost=1)
    assert capsys.readouterr().out.startswith("0 Lanes([ 0  2  4")
    assert "state.best.params[3] = 1" in [str(one.statement).strip() for one in caught.traceback]
