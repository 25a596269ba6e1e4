"""What the tests of `fit` share."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from gpuoutlier.io.clouds import read_cloud

CORNER = np.array([512_000.0, 5_403_000.0, 200.0])
EVERY_OUTPUT = "-o l{0} --inliers i{0} --outliers o{0} --plot p.png"


def save(name, points, header=None):
    path = Path(name)
    if path.suffix in (".las", ".laz"):
        laspy = pytest.importorskip("laspy")
        cloud = laspy.create(point_format=6, file_version="1.4")
        cloud.header.scales, cloud.header.offsets = [0.001] * 3, CORNER
        cloud.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["Site grid"]'))
        cloud.xyz = points
        cloud.intensity = np.arange(len(points))
        cloud.write(path)
    elif path.suffix in (".ply", ".pcd"):
        read_cloud(save("seed.npy", points)).write(path)
        os.remove("seed.npy")
    elif path.suffix == ".npy":
        np.save(path, points)
    else:
        delimiter = "," if path.suffix == ".csv" else " "
        np.savetxt(path, points, "%.3f", delimiter, header=header or "", comments="")
    return name


def summary_of(run, *arguments, status=0):
    done, output, errors = run("fit", *arguments, "--json")
    assert done == status, errors
    return json.loads(output, parse_constant=pytest.fail)
