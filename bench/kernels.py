"""Prints what NVRTC makes of every kernel for an H100: `python -m bench.kernels`. Needs no GPU."""

import functools

import pytest

from tests.conftest import emulate
from tests.emulation import benchmarking
from tests.kernel_tour import STOPS, compile_on_tour

from .gpu import problems
from .gpu.markdown import table

HEADINGS = (
    "Kernel", "First needed for", "Registers", "Stack, bytes", "Spilled, bytes",
    "float64 instructions", "Widest load, bytes", "Widest store, bytes", "Narrowest load, bytes",
    "PTX, characters",
)  # fmt: skip
# What the benchmarks compile, beyond the tour. Each is a problem and its small size.
TYPICAL = {
    "8-bit RGB": (problems.changes, (96, 128), 3, "uint8"),
    "4-band 16-bit": (problems.changes, (96, 128), 4, "uint16"),
    "float32 plane": (problems.plane, 5000),
    "homographies": (problems.homographies, 1, 100),
    "tables of 3 columns": (problems.tables, (2, 30, 3)),
    "table of 10 columns": (problems.tables, (100, 10)),
}


def _solve(cupy, make, *size):
    with cupy.cuda.Device(0):
        problem = make(cupy, *size)
    problem.solve(*problem.inputs, device="gpu")


def main():
    with pytest.MonkeyPatch.context() as monkeypatch:
        cupy = emulate(monkeypatch, reverse=False)
        benchmarking.extend(monkeypatch)
        typical = {stop: functools.partial(_solve, cupy, *made) for stop, made in TYPICAL.items()}
        compiled = compile_on_tour(cupy, monkeypatch, STOPS | typical)
        rows = [(name, stop, *used) for name, stop, used in compiled]
    print(table(HEADINGS, sorted(rows, key=lambda row: row[0])))


if __name__ == "__main__":
    main()
