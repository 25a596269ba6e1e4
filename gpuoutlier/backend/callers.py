"""Runs a public function on the GPU that holds its input, and on the caller's stream there."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, SimpleNamespace

import numpy as np

from .arrays import Origin, gpu_index
from .gpu import Gpu, open_gpu

_ON_THE_HOST = frozenset({np.ndarray, int, float, str, type(None), FunctionType})


def follows_the_caller[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """CuPy's current stream is used anyway. For a tensor, PyTorch's takes its place."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for value in (*arguments, *keywords.values()):
            if type(value) in _ON_THE_HOST:
                continue
            while isinstance(value, tuple | list) and value:
                value = value[0]
            if (index := gpu_index(value)) is not None:
                gpu = open_gpu(index)
                with gpu.active(), _stream_of(Origin.of(value).library, gpu):
                    return function(*arguments, **keywords)
        return function(*arguments, **keywords)

    return call


@contextlib.contextmanager
def _stream_of(library: str, gpu: Gpu) -> Iterator[None]:
    ours = gpu.xp.cuda.get_current_stream()
    handle = ours.ptr
    if library == "torch":
        handle = sys.modules["torch"].cuda.current_stream(gpu.index).cuda_stream
    if handle == ours.ptr:
        yield
        return
    # Only recent versions of PyTorch offer this method themselves.
    theirs = gpu.xp.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))
    theirs.wait_event(ours.record())  # Another argument may be CuPy's, and still in the making.
    with theirs:
        yield
    ours.wait_event(theirs.record())  # A result's lazy fields are computed on CuPy's stream.
