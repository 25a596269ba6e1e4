"""The options under which GDAL runs, and its errors as ours."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, set_gdal_config

from ...errors import FileError, GpuOutlierError

_OPTIONS = {
    # Left alone, GDAL fills the rest of a truncated JPEG or PNG with blanks.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    # It then asks for each sidecar by name, instead of listing a folder of thousands.
    "GDAL_DISABLE_READDIR_ON_OPEN": True,
}


class _Quiet:
    """Warning filters belong to the process: the first thread in sets them, the last restores."""

    def __init__(self) -> None:
        self._lock, self._users, self._saved = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._saved.enter_context(warnings.catch_warnings())
                warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
                warnings.simplefilter("ignore", rasterio.errors.NodataShadowWarning)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._saved.close()


_quiet, _in_force = _Quiet(), threading.local()
_cache_lock, _cache_sizes = threading.Lock(), list[int]()  # the process's own, then each user's


@contextlib.contextmanager
def gdal_cache(size: int) -> Iterator[None]:
    """The cache belongs to the process, and `rasterio.Env` does not restore it when nested."""
    with _cache_lock:
        _cache_sizes.extend([size] if _cache_sizes else [get_gdal_config("GDAL_CACHEMAX"), size])
        set_gdal_config("GDAL_CACHEMAX", max(_cache_sizes[1:]))
    try:
        yield
    finally:
        with _cache_lock:
            del _cache_sizes[_cache_sizes.index(size, 1)]
            set_gdal_config("GDAL_CACHEMAX", max(_cache_sizes[1:], default=_cache_sizes[0]))
            if len(_cache_sizes) == 1:
                _cache_sizes.clear()


@contextlib.contextmanager
def gdal_options(**options: object) -> Iterator[None]:
    """Setting them takes 0.2 ms, so a small job holds them throughout, and they are set once."""
    wanted, outer = _OPTIONS | options, getattr(_in_force, "options", None)
    if wanted == outer:
        yield
        return
    with rasterio.Env(**wanted), _quiet:
        _in_force.options = wanted
        try:
            yield
        finally:
            _in_force.options = outer


@contextlib.contextmanager
def gdal_errors(action: str, **options: object) -> Iterator[None]:
    """Runs GDAL strictly in this thread. A failure is a FileError: "cannot {action}: why"."""
    try:
        with gdal_options(**options):
            yield
    except GpuOutlierError:
        raise
    except (rasterio.errors.RasterioError, CPLE_BaseError, OSError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise FileError(f"cannot {action}: {cause}") from error
