"""The errors that gpuoutlier raises on purpose."""


class GpuOutlierError(Exception):
    """The base class of `InputError`, `DeviceError` and `FileError`."""


class InputError(GpuOutlierError, ValueError):
    """An array or an option cannot be used. It is also a `ValueError`.

    Examples:
        >>> import gpuoutlier as go
        >>> try:
        ...     go.Adaptive(threshold=-1)
        ... except go.InputError as error:
        ...     print(error)
        threshold must be a finite number above 0, not -1
    """


class DeviceError(GpuOutlierError, RuntimeError):
    """The device is missing, does not work or is out of memory. It is also a `RuntimeError`."""


class FileError(GpuOutlierError, OSError):
    """A file cannot be read or written. It is also an `OSError`."""


class ReliabilityWarning(UserWarning):
    """The result is as defined, but means less than it seems to. It is a `UserWarning`."""
