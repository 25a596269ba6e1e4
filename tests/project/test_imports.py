"""Imports run one way, wherever in a file they stand."""

import ast
import importlib.util
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Each may import only those before it.
ORDER = [
    "errors", "options", "windows", "backend", "regression", "morphology", "covariance",
    "neighbours", "change", "consensus", "regions", "io", "api", "sklearn", "pipelines", "batch",
    "__init__", "cli", "__main__",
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
