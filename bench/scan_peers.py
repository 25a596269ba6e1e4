"""Open3D on scans."""

import numpy as np
import pytest

from tests.oracles import f1


def as_cloud(points):
    open3d = pytest.importorskip("open3d")
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def statistical(cloud, neighbours=20, cut=2):
    removed = np.ones(len(cloud.points), bool)
    removed[cloud.remove_statistical_outlier(neighbours, cut)[1]] = False
    return removed


def nearest_at_its_best(gaps, truth):
    return max(f1(gaps > cut, truth) for cut in np.quantile(gaps, np.linspace(0.7, 0.999, 60)))
