"""The folder of public data sets, which are too large for the repository."""

import os
import sys
from pathlib import Path

import pytest

# Absolute, since tests change folder. Without the variable it is a path that holds nothing.
REAL_DATA = Path(os.environ.get("GPUOUTLIER_DATA") or os.devnull).absolute()
NO_REAL_DATA = "set GPUOUTLIER_DATA to the folder of real data"

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason=NO_REAL_DATA)


def exit_without_real_data():
    """For scripts, which cannot skip."""
    if not REAL_DATA.is_dir():
        sys.exit(NO_REAL_DATA)
