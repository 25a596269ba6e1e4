"""What a user who installs the package gets."""

import ast
import importlib.metadata
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "gpuoutlier"
# Each is imported only on request, or for an array that the caller made with it.
OPTIONAL = {"cupy", "cupyx", "dask", "distributed", "sklearn", "torch", "xarray"}


@pytest.mark.slow
def test_the_wheel_holds_the_package_and_its_first_kernels(tmp_path, monkeypatch):
    pytest.importorskip("setuptools", "84.2")
    for name in ("gpuoutlier", "tests", "bench"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "build_backend.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    files = filter(Path.is_file, (tmp_path / "gpuoutlier").rglob("[!.]*"))
    expected = {file.relative_to(tmp_path).as_posix() for file in files}
    monkeypatch.setenv("GPUOUTLIER_BUILD_SECONDS", "0.01")  # one call of each family
    build = "from build_backend import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*-py3-none-any.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    assert {name for name in held if not name.endswith(".kernel")} == expected
    assert {"gpuoutlier/py.typed", "gpuoutlier/backend/cuda/primitives.cu"} <= held
    first_use = """
import logging, sys, numpy as np, gpuoutlier as go
logging.basicConfig(stream=sys.stdout, level="INFO")
go.detect_changes(*np.random.default_rng(1).integers(1, 255, (2, 90, 120, 3), np.uint8)).mask
print(go.__file__)
"""
    printed = subprocess.check_output([sys.executable, "-c", first_use], cwd=tmp_path / "site")
    assert printed.decode().strip() == str(tmp_path / "site" / "gpuoutlier" / "__init__.py")


def imported():
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = set(re.findall(r"[a-z][\w-]+", " ".join(project["dependencies"])))
    owners = importlib.metadata.packages_distributions()
    for module in {name.split(".")[0] for name in imported()} - sys.stdlib_module_names - OPTIONAL:
        names = {name.lower().replace("_", "-") for name in owners.get(module, [module])}
        assert names & declared, module


@pytest.mark.parametrize(
    ("missing", "code", "command"),
    [
        ("sklearn", "import gpuoutlier.sklearn", 'pip install "scikit-learn>=1.10"'),
        (
            "distributed",
            "from gpuoutlier.batch.cluster import run_on_cluster as run; next(run(None, [], ''))",
            'pip install "dask[array,distributed]"',
        ),
    ],
)
def test_a_missing_library_comes_with_its_command(missing, code, command):
    code = f"import sys; sys.modules[{missing!r}] = None; {code}"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stderr.rstrip().endswith(command)
