import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuoutlier.io.plots.pictures import write_picture

ONE_BYTE_SHORT = """
import resource, sys
from pathlib import Path
import numpy as np
from gpuoutlier.errors import FileError
from gpuoutlier.io.plots.pictures import write_picture

picture = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
paths = [Path(sys.argv[1], name) for name in ("a.jpg", "a.png", "a.tif")]
for path in paths:
    write_picture(path, picture)
for path in paths:
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size - 1, resource.RLIM_INFINITY))
    try:
        write_picture(path, picture)
    except FileError as error:
        print(error.__cause__.errno)
"""


def test_a_picture_that_does_not_fit_is_an_error_with_its_number(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", ONE_BYTE_SHORT, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.split() == [str(errno.EFBIG)] * 3, done.stderr


@pytest.mark.parametrize(("name", "kind"), [("a.JPG", "JPEG"), ("a.png", "PNG"), ("a.tif", "TIFF")])
def test_the_name_chooses_the_format(name, kind, tmp_path):
    write_picture(tmp_path / name, np.zeros((4, 6, 3), np.uint8))
    with Image.open(tmp_path / name) as picture:
        assert (picture.format, picture.size) == (kind, (6, 4))
