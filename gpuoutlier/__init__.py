"""Find outliers in large images with nothing to tune, on CPUs and GPUs."""

from . import morphology
from .api.change import detect_changes, detect_changes_batch
from .api.regression import polyfit
from .api.results import Changes, ChangesBatch
from .change.methods import Adaptive, Rerun
from .errors import DeviceError, FileError, GpuOutlierError, InputError

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "Changes",
    "ChangesBatch",
    "DeviceError",
    "FileError",
    "GpuOutlierError",
    "InputError",
    "Rerun",
    "detect_changes",
    "detect_changes_batch",
    "morphology",
    "polyfit",
]
