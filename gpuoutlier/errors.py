"""The errors that gpuoutlier raises on purpose."""


class GpuOutlierError(Exception):
    """Base class of them all."""


class InputError(GpuOutlierError, ValueError):
    """An array or an option cannot be used."""


class DeviceError(GpuOutlierError, RuntimeError):
    """The device asked for is missing or does not work."""


class FileError(GpuOutlierError, OSError):
    """A file cannot be read or written."""


class ReliabilityWarning(UserWarning):
    """The result is as defined, but means less than it seems to."""
