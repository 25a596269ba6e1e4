"""The MCD and normals, by us and by peers."""

import numpy as np
import pytest
from sklearn.covariance import MinCovDet

import gpuoutlier as go


def ours(x):
    return (go.mcd_batch if x.ndim == 3 else go.mcd)(x).distances


def scikit_learn(x):
    return np.array([MinCovDet(random_state=0).fit(t).dist_ for t in x.reshape(-1, *x.shape[-2:])])


def open3d_normals(points):
    open3d = pytest.importorskip("open3d")
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30))
    return np.asarray(cloud.normals)
