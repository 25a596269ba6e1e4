"""Imports run one way, wherever in a file they stand."""

import ast
import importlib.util
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import gpuoutlier as go

from ..scenes import pair

ROOT = Path(__file__).parents[2]
# Each may import only those before it.
ORDER = [
    "version", "errors", "typing", "options", "windows", "backend", "regression", "morphology",
    "covariance", "screening", "neighbours", "consensus", "change", "regions", "io", "api",
    "sklearn", "pipelines", "batch", "selfcheck", "__init__", "cli", "__main__",
]  # fmt: skip
COMPILERS = {"cupy", "cupyx", "llvmlite", "numba"}


def imports(*folders):
    """Each file's path within the repository, and a dotted name that it imports, as parts."""
    for file in sorted(file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        path = file.relative_to(ROOT)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                written = "." * node.level + (node.module or "")
                module = importlib.util.resolve_name(written, ".".join(path.parent.parts))
                yield from ((path, [*module.split("."), alias.name]) for alias in node.names)


def package_of(path):
    return path.parts[1].removesuffix(".py")


@pytest.fixture(scope="module")
def edges():
    """Each file of the source, and a package of the source that it imports."""
    return {
        (path, name[1] if name[1:] and name[1] in ORDER else "__init__")
        for path, name in imports("gpuoutlier")
        if name[0] == "gpuoutlier"
    }


def test_every_package_has_its_place():
    files = (ROOT / "gpuoutlier").rglob("*.py")
    assert {package_of(file.relative_to(ROOT)) for file in files} == set(ORDER)


def test_a_package_imports_only_earlier_ones(edges):
    assert not {(path, to) for path, to in edges if ORDER.index(to) > ORDER.index(package_of(path))}


def test_the_array_functions_know_no_files(edges):
    assert not {path for path, to in edges if package_of(path) == "api" and to == "io"}


def test_only_the_backend_knows_cupy_or_the_compiler():
    users = {package_of(path) for path, name in imports("gpuoutlier") if name[0] in COMPILERS}
    assert users == {"backend"}


def test_nothing_imports_a_module_of_tests():
    assert not [
        (path, name)
        for path, name in imports("tests", "bench")
        if any(part.startswith("test_") for part in name)
    ]


def test_public_names_load_on_first_use():
    assert set(go.__all__) <= set(dir(go))
    for name in set(go.__all__) - {"morphology"}:
        assert pickle.loads(pickle.dumps(getattr(go, name))) is getattr(go, name)
    assert not hasattr(go, "nothing")
    assert not hasattr(go, "__main__")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import gpuoutlier", "numpy"),
        ("from gpuoutlier import *; morphology.opening", "rasterio scipy typer"),
        (
            "from gpuoutlier.cli import main; main('changes a.png b.png -o mask.png'.split())",
            "gpuoutlier.consensus gpuoutlier.covariance matplotlib rich scipy tifffile",
        ),
    ],
)
def test_a_job_loads_only_what_it_needs(code, unwanted, tmp_path):
    for name, image in zip(("a.png", "b.png"), pair((64, 64)), strict=False):
        Image.fromarray(image).save(tmp_path / name)
    check = f"assert not (found := sys.modules.keys() & {unwanted.split()}), found"
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\ntry: {code}\nfinally: {check}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
