"""Find outliers in large images, point clouds and tables with nothing to tune, on CPUs and GPUs."""

from . import morphology
from .api.change import detect_changes, detect_changes_batch
from .api.change_results import Changes, ChangesBatch
from .api.mcd import mcd, mcd_batch
from .api.mcd_results import Mcd, McdBatch
from .api.normals import Normals, estimate_normals
from .api.regression import polyfit
from .change.methods import Adaptive, Rerun
from .errors import DeviceError, FileError, GpuOutlierError, InputError, ReliabilityWarning

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "Changes",
    "ChangesBatch",
    "DeviceError",
    "FileError",
    "GpuOutlierError",
    "InputError",
    "Mcd",
    "McdBatch",
    "Normals",
    "ReliabilityWarning",
    "Rerun",
    "detect_changes",
    "detect_changes_batch",
    "estimate_normals",
    "mcd",
    "mcd_batch",
    "morphology",
    "polyfit",
]
