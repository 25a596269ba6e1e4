"""Compiles kernels to machine code with LLVM, or loads them from the cache."""

import ctypes
import functools
import hashlib
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ..language.markers import Kernel
from ..language.signature import Kind, fingerprint
from . import cache

# (arguments, progress, launches, whether it is the caller) -> an outcome of `threads.py`
_Entry = ctypes.PYFUNCTYPE(
    ctypes.c_int64, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
)
_PYTHON_FUNCTIONS = (
    "PyBuffer_Release", "PyErr_Occurred", "PyEval_RestoreThread", "PyEval_SaveThread",
    "PyFloat_AsDouble", "PyLong_AsLongLong", "PyObject_GetBuffer", "PyTuple_GetItem",
)  # fmt: skip

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would find the lock held.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Target:
    """A processor to compile for."""

    def __init__(self, triple: str, processor: str, features: str) -> None:
        self.features = features
        self._machine = functools.partial(
            llvm.Target.from_triple(triple).create_target_machine, processor, features, jit=True
        )
        here = Path(__file__).parent
        files = sorted([*here.glob("*.py"), *here.with_name("language").glob("*.py")])
        described = repr((llvmlite.__version__, triple, processor, features)).encode()
        self.digest = hashlib.sha256(described + b"".join(map(Path.read_bytes, files))).hexdigest()

    def assemble(self, text: str) -> bytes:
        machine = self._machine(opt=3)
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(3)
            options.slp_vectorization = False
            passes = llvm.create_pass_builder(machine, options)
            passes.getModulePassManager().run(module, passes)
            return machine.emit_object(module)

    @functools.cached_property
    def _engine(self) -> Any:
        for name in _PYTHON_FUNCTIONS:
            address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
            llvm.add_symbol(name, address)
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine())

    def link(self, name: str, code: bytes) -> Callable[..., int]:
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        return _Entry(self._engine.get_function_address(name))


@functools.cache
def _host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


_linked: dict[str, Callable[..., int]] = {}


def compile_kernel(kernel: Kernel, kinds: tuple[Kind, ...]) -> Callable[..., int]:
    """The kernel's entry point. Several threads may run it at once."""
    with _lock:
        target = _host()
        key = hashlib.sha256((fingerprint((kernel.body, kinds)) + target.digest).encode())
        name = f"{kernel.body.__name__}_{key.hexdigest()[:24]}"
        if name not in _linked:
            if (code := cache.load(name)) is None:
                from .entry import program

                logging.getLogger("gpuoutlier.compile").info("compiling %s", kernel.body.__name__)
                code = target.assemble(program(name, kernel, kinds, target.features))
                cache.save(name, code)
            _linked[name] = target.link(name, code)
        return _linked[name]
