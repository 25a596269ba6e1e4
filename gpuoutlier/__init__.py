"""Find outliers in large images, point clouds and tables with nothing to tune, on CPUs and GPUs."""

import importlib.util
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from . import morphology
    from .api.change import detect_changes, detect_changes_batch
    from .api.change_results import Changes, ChangesBatch
    from .api.mcd import mcd, mcd_batch
    from .api.mcd_results import Mcd, McdBatch
    from .api.normals import Normals, estimate_normals
    from .api.outliers import Outliers, find_outliers
    from .api.polyfit import polyfit
    from .api.ransac import ransac, ransac_batch
    from .api.ransac_results import Fit, FitBatch
    from .api.reference import Reference
    from .api.regress import Regression, RegressionBatch, regress, regress_batch
    from .api.scans import CloudChanges, Strays, compare_clouds, find_strays
    from .api.segment import Segments, Structure, segment
    from .api.series import Series, detect_series
    from .api.shapes import Circle, Cylinder, Essential, Line, Plane, Pose, Sphere
    from .api.terrain import Ground, find_ground
    from .backend.language import element, where
    from .change.methods import Adaptive, Rerun
    from .consensus.model import Model
    from .errors import DeviceError, FileError, GpuOutlierError, InputError, ReliabilityWarning
    from .pipelines.image_files import detect_changes_in_files
    from .pipelines.series_files import detect_series_in_files
    from .pipelines.summaries import ChangesSummary, DateSummary, SeriesSummary
    from .regions import Region

__all__ = [
    "Adaptive",
    "Changes",
    "ChangesBatch",
    "ChangesSummary",
    "Circle",
    "CloudChanges",
    "Cylinder",
    "DateSummary",
    "DeviceError",
    "Essential",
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
    "Outliers",
    "Plane",
    "Pose",
    "Reference",
    "Region",
    "Regression",
    "RegressionBatch",
    "ReliabilityWarning",
    "Rerun",
    "Segments",
    "Series",
    "SeriesSummary",
    "Sphere",
    "Strays",
    "Structure",
    "compare_clouds",
    "detect_changes",
    "detect_changes_batch",
    "detect_changes_in_files",
    "detect_series",
    "detect_series_in_files",
    "element",
    "estimate_normals",
    "find_ground",
    "find_outliers",
    "find_strays",
    "mcd",
    "mcd_batch",
    "morphology",
    "polyfit",
    "ransac",
    "ransac_batch",
    "regress",
    "regress_batch",
    "segment",
    "where",
]
# Each module is imported when one of its names is first used, so a job loads only what it needs.
_MODULES = {
    "api.change": ("detect_changes", "detect_changes_batch"),
    "api.change_results": ("Changes", "ChangesBatch"),
    "api.mcd": ("mcd", "mcd_batch"),
    "api.mcd_results": ("Mcd", "McdBatch"),
    "api.normals": ("Normals", "estimate_normals"),
    "api.outliers": ("Outliers", "find_outliers"),
    "api.ransac": ("ransac", "ransac_batch"),
    "api.ransac_results": ("Fit", "FitBatch"),
    "api.reference": ("Reference",),
    "api.regress": ("Regression", "RegressionBatch", "regress", "regress_batch"),
    "api.polyfit": ("polyfit",),
    "api.scans": ("CloudChanges", "Strays", "compare_clouds", "find_strays"),
    "api.segment": ("Segments", "Structure", "segment"),
    "api.series": ("Series", "detect_series"),
    "api.shapes": ("Circle", "Cylinder", "Essential", "Line", "Plane", "Pose", "Sphere"),
    "api.terrain": ("Ground", "find_ground"),
    "backend.language": ("element", "where"),
    "change.methods": ("Adaptive", "Rerun"),
    "consensus.model": ("Model",),
    "errors": ("DeviceError", "FileError", "GpuOutlierError", "InputError", "ReliabilityWarning"),
    "pipelines.image_files": ("detect_changes_in_files",),
    "pipelines.series_files": ("detect_series_in_files",),
    "pipelines.summaries": ("ChangesSummary", "DateSummary", "SeriesSummary"),
    "regions": ("Region",),
}

if not TYPE_CHECKING:  # A type checker would accept any name.

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        if name.isalpha() and importlib.util.find_spec(f".{name}", __name__):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
