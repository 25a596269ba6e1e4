"""Setuptools, and then the usual kernels compiled into the wheel for this machine's processor.

Another processor finds no use for them, and compiles its own at first use.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from setuptools.build_meta import *  # noqa: F403
from setuptools.command.build_py import build_py

SECONDS = float(os.environ.get("GPUOUTLIER_BUILD_SECONDS", 20))
FAMILIES = "images", "models", "tables"


def get_requires_for_build_wheel(config_settings=None):
    return ["llvmlite>=0.50", "numpy>=2.5", "scipy>=1.18"] if SECONDS else []


class BuildWithKernels(build_py):
    def run(self):
        super().run()
        if self.editable_mode or not SECONDS:
            return
        root = Path(self.build_lib).absolute()
        folder = root / "gpuoutlier" / "backend" / "cpu" / "kernels"
        for stale in folder.glob("*"):
            stale.unlink()
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(root), *sys.path]),
            "GPUOUTLIER_CACHE_DIR": str(folder),
            "GPUOUTLIER_DEVICE": "cpu",
        }
        command = [sys.executable, "-B", "-P", __file__]
        # One that fails only leaves more to compile at first use.
        for process in [subprocess.Popen([*command, one], env=environment) for one in FAMILIES]:
            process.wait()


def usual_calls(family):
    """Makes each call in turn, the commonest first."""
    import numpy as np

    import gpuoutlier as go

    rng = np.random.default_rng(0)
    if family == "images":
        for dtype, bands in ("u1", 3), ("u1", 1), ("f8", 3), ("u2", 1), ("f4", 1), ("u2", 4):
            yield go.detect_changes(*rng.uniform(50, 200, (2, 200, 300, bands)).astype(dtype)).mask
            yield go.morphology.dilation(np.eye(64, dtype=bool), 3)  # for an overlay's outlines
    elif family == "models":
        for model, width, halves in (
            ("plane", 3, 1), ("homography", 2, 2), ("fundamental", 2, 2), ("line", 2, 1),
            ("sphere", 3, 1), ("circle", 2, 1), ("cylinder", 3, 1), ("affine", 2, 2),
        ):  # fmt: skip
            for dtype in "f8", "f4":
                rows = rng.normal(size=(5000, width)) * (1, 1, 0.001)[:width]
                data = rows.astype(dtype), (rows + rng.normal(0, 0.001, rows.shape)).astype(dtype)
                yield go.ransac(data if halves == 2 else data[0], model, max_trials=64)
    else:
        for columns in 3, 2, 4, 5, 1, 6:
            yield go.mcd(rng.normal(size=(5000, columns)))


if __name__ == "__main__":
    deadline = time.monotonic() + SECONDS
    for _ in usual_calls(sys.argv[1]):
        if time.monotonic() > deadline:
            break
