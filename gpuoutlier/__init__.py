"""Find outliers in large images, point clouds and tables with nothing to tune, on CPUs and GPUs."""

from . import morphology
from .api.change import detect_changes, detect_changes_batch
from .api.change_results import Changes, ChangesBatch
from .api.mcd import mcd, mcd_batch
from .api.mcd_results import Mcd, McdBatch
from .api.normals import Normals, estimate_normals
from .api.ransac import ransac, ransac_batch
from .api.ransac_results import Fit, FitBatch
from .api.reference import Reference
from .api.regression import polyfit
from .api.segment import Segments, Structure, segment
from .api.shapes import Circle, Cylinder, Line, Plane, Sphere
from .api.terrain import Ground, find_ground
from .backend.language import element, where
from .change.methods import Adaptive, Rerun
from .consensus.model import Model
from .errors import DeviceError, FileError, GpuOutlierError, InputError, ReliabilityWarning
from .pipelines.image_files import detect_changes_in_files
from .regions import Region

__version__ = "0.2.0"
__all__ = [
    "Adaptive",
    "Changes",
    "ChangesBatch",
    "Circle",
    "Cylinder",
    "DeviceError",
    "FileError",
    "Fit",
    "FitBatch",
    "GpuOutlierError",
    "Ground",
    "InputError",
    "Line",
    "Mcd",
    "McdBatch",
    "Model",
    "Normals",
    "Plane",
    "Reference",
    "Region",
    "ReliabilityWarning",
    "Rerun",
    "Segments",
    "Sphere",
    "Structure",
    "detect_changes",
    "detect_changes_batch",
    "detect_changes_in_files",
    "element",
    "estimate_normals",
    "find_ground",
    "mcd",
    "mcd_batch",
    "morphology",
    "polyfit",
    "ransac",
    "ransac_batch",
    "segment",
    "where",
]
