"""The docstrings and types from which the reference is built are complete, and its examples run."""

import doctest
import functools
import importlib.util
import inspect
import os
import re
import subprocess
import sys
import types
import typing
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest

import gpuoutlier as go
import gpuoutlier.typing as aliases
from gpuoutlier.change.methods import CLEANUPS, COMPENSATIONS
from gpuoutlier.consensus.estimator import CUTOFFS
from gpuoutlier.consensus.models import MODELS
from gpuoutlier.consensus.search.samplers import SAMPLERS
from gpuoutlier.covariance.cutoffs import RULES

POSED = {"essential", "pose"}  # They need cameras, and only their fits have a `pose`.


def public_names():
    names = {name: getattr(go, name) for name in go.__all__ if name != "morphology"}
    names |= {name: getattr(go.morphology, name) for name in go.morphology.__all__}
    if importlib.util.find_spec("sklearn"):
        module = importlib.import_module("gpuoutlier.sklearn")
        for name, value in inspect.getmembers(module, inspect.isclass):
            if value.__module__ == module.__name__:
                names[name] = value
    return names


def sections(value):
    """The text under each heading. A class does not inherit its docstring."""
    _, *parts = re.split(r"^(\w+):\n", inspect.cleandoc(value.__doc__ or ""), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(value, heading):
    return re.findall(r"^    (\w+): ", sections(value).get(heading, ""), re.MULTILINE)


def members(cls):
    """Those that it has from this package, under public names."""
    own = [base for base in cls.__mro__[::-1] if base.__module__.startswith("gpuoutlier")]
    return {name: one for base in own for name, one in vars(base).items() if name[0] != "_"}


def getter(member):
    if isinstance(member, functools.cached_property):
        return member.func
    return member.fget if isinstance(member, property) else None


def hints(value):
    return typing.get_type_hints(value, localns={"DataArray": object, **type_parameters(value)})


def type_parameters(value):
    return {one.__name__: one for one in getattr(value, "__type_params__", ())}


def fields(cls):
    """The type of each field and property."""
    found = {name: hint for name, hint in hints(cls).items() if name[0] != "_"}
    for name, member in members(cls).items():
        if name not in found and getter(member):
            found[name] = hints(getter(member))["return"]
    return found


NAMES = public_names()
CLASSES = {
    name: one
    for name, one in NAMES.items()
    if inspect.isclass(one) and not issubclass(one, Exception)
}
ESTIMATORS = {name: one for name, one in CLASSES.items() if hasattr(one, "get_params")}
# The caller constructs a class that lists arguments; any other is a result, and lists its fields.
OPTIONS = {name: one for name, one in CLASSES.items() if "Args" in sections(one)}
RESULTS = {name: one for name, one in CLASSES.items() if name not in OPTIONS} | ESTIMATORS
METHODS = {
    f"{name}.{method}": one
    for name, cls in RESULTS.items()
    for method, one in members(cls).items()
    if inspect.isfunction(one) and one.__module__.startswith("gpuoutlier")
}
FUNCTIONS = {name: one for name, one in NAMES.items() if inspect.isfunction(one)}
CALLABLES = FUNCTIONS | OPTIONS | METHODS
WITH_EXAMPLES = {name: one for name, one in (NAMES | METHODS).items() if ">>>" in str(one.__doc__)}


@pytest.mark.parametrize("name", NAMES)
def test_every_name_has_a_summary_and_its_references_resolve(name):
    value = NAMES[name]
    assert value.__doc__.partition("\n")[0].endswith(".")
    inner = members(value).values() if inspect.isclass(value) else ()
    text = " ".join(str(one.__doc__) for one in (value, *inner))
    assert set(re.findall(r"\]\[gpuoutlier\.(\w+)\]", text)) <= set(go.__all__)


@pytest.mark.parametrize("name", CALLABLES)
def test_a_callable_documents_its_arguments_result_and_errors_with_an_example(name):
    value, owner = CALLABLES[name], name.partition(".")[0]
    parameters = [one for one in inspect.signature(value).parameters if one != "self"]
    assert entries(value, "Args") == parameters
    assert inspect.isclass(value) or "Returns" in sections(value)
    # scikit-learn's constructors check nothing, and one example serves an estimator's methods.
    assert name in ESTIMATORS or entries(value, "Raises")
    assert ">>>" in sections(ESTIMATORS.get(owner, value))["Examples"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_documents_each_field_once(name):
    cls = RESULTS[name]
    own = [field for field, one in members(cls).items() if getter(one) and getter(one).__doc__]
    assert sorted(entries(cls, "Attributes") + own) == sorted(fields(cls))


def has_any(hint, seen=()):
    """A NumPy array counts as known, though its shape is not."""
    if isinstance(hint, typing.TypeAliasType):
        return hint not in seen and has_any(hint.__value__, (*seen, hint))
    if hint is np.typing.NDArray or typing.get_origin(hint) is np.ndarray:
        return False
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    return hint is typing.Any or any(has_any(part, seen) for part in parts)


def test_a_hidden_any_would_be_noticed():
    assert has_any(Sequence[go.backend.Array] | None)


@pytest.mark.parametrize("name", CALLABLES | RESULTS)
def test_no_public_type_is_any(name):
    found = fields(RESULTS[name]) if name in RESULTS else {}
    if value := CALLABLES.get(name):
        known = hints(value.__init__ if inspect.isclass(value) else value)
        wanted = {*inspect.signature(value).parameters, "return"} - {"self"}
        found |= {key: known.get(key, typing.Any) for key in wanted}
    assert [key for key, hint in found.items() if has_any(hint)] == []


@pytest.mark.parametrize(
    ("literal", "accepted"),
    [
        (aliases.ModelName.__value__, MODELS.keys() - POSED),
        (aliases.Sampler.__value__, SAMPLERS),
        (aliases.RansacCutoff.__value__, CUTOFFS),
        (aliases.McdCutoff.__value__, RULES),
        (aliases.Cleanup.__value__, CLEANUPS),
        (typing.get_args(aliases.Compensation.__value__)[0], COMPENSATIONS),
    ],
)
def test_a_literal_lists_what_the_code_accepts(literal, accepted):
    assert set(typing.get_args(literal)) == set(accepted)


def is_a(value, hint):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(is_a(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin in (np.ndarray, np.typing.NDArray):
        (scalar,) = typing.get_args(parts[-1]) or parts
        return isinstance(value, np.ndarray) and np.issubdtype(value.dtype, scalar)
    return isinstance(value, dict if typing.is_typeddict(hint) else origin or hint)


def mistyped(value, cls):
    """The fields of a result that are not what their annotations say."""
    if typing.is_typeddict(cls):
        assert value.keys() == fields(cls).keys()
    for name, hint in fields(cls).items():
        if name == "pose" and (value[0] if cls is go.FitBatch else value).model not in POSED:
            continue
        own = value[name] if isinstance(value, dict) else getattr(value, name)
        if not is_a(own, hint):
            yield f"{cls.__name__}.{name}: {getattr(own, 'dtype', type(own))}"


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_runs_and_its_results_have_their_stated_types(name, monkeypatch):
    if name.endswith("in_files"):
        pytest.importorskip("rasterio")
    results = []

    def recording(function):
        def call(*arguments, **options):
            results.append((function(*arguments, **options), hints(function)["return"]))
            return results[-1][0]

        return call

    for key, function in FUNCTIONS.items():
        if hints(function)["return"] in RESULTS.values():
            monkeypatch.setattr(go, key, recording(function))
    example = doctest.DocTestParser().get_doctest(WITH_EXAMPLES[name].__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
    assert [fault for result in results for fault in mistyped(*result)] == []


SCRIPT = """
from pathlib import Path
from typing import Literal, assert_type

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import gpuoutlier as go


class Tensor:
    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0


x = np.zeros((9, 3))
changes = go.detect_changes(Image.new("L", (9, 9)), Tensor(), go.Rerun(), device="gpu:1")
assert_type(changes.mask, NDArray[np.bool_])
assert_type(changes.verdict, Literal["unchanged", "changed", "incomparable"])
assert_type(go.detect_changes_batch([go.Reference([x])], [x], valid=[None])[0], go.Changes)
assert_type(go.ransac((x, x), "rigid", rng=np.random.default_rng()).threshold, float)
assert_type(go.segment(x, ["plane", go.Sphere(radius=(1, 2))]).labels, NDArray[np.int32])
assert_type(go.mcd_batch([[[1, 2.5]], x]).distances, NDArray[np.float64])
assert_type(go.detect_changes_in_files(Path("a"), ["b", "c"])["changed_pixels"], int)

go.ransac(x, "plain")  # type: ignore[arg-type]
go.mcd(x, cutoff="mixture")  # type: ignore[arg-type]
go.mcd(Path("table.csv"))  # type: ignore[arg-type]
go.Adaptive(cleanup="open")  # type: ignore[arg-type]
go.detect_series_in_files(["a", "b"])["changed"]  # type: ignore[typeddict-item]
"""


@pytest.mark.slow
def test_a_type_checker_accepts_a_right_program_and_rejects_each_wrong_line(tmp_path):
    pytest.importorskip("mypy")
    (script := tmp_path / "program.py").write_text(SCRIPT, encoding="utf-8")
    # With the project's settings, an unused `ignore` is an error, and the cache is shared.
    run = subprocess.run(
        [sys.executable, "-m", "mypy", os.fspath(script)],
        cwd=Path(__file__).parents[2], capture_output=True, text=True,
    )  # fmt: skip
    assert run.returncode == 0, run.stdout + run.stderr
