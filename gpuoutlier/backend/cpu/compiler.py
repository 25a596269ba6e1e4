"""Compiles kernels to machine code with LLVM, or loads them from the cache."""

import ctypes
import functools
import hashlib
import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ..language.markers import Kernel
from ..language.signature import Kind, fingerprint
from . import cache
from .frames import FILL, Fill

# (frame, launches, whether it is the caller) -> an outcome of `threads.py`. It frees the GIL.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would find the lock held.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Target:
    """A processor to compile for."""

    def __init__(self, triple: str, processor: str, features: str) -> None:
        self.features, self.linked = features, dict[str, bytes]()
        self._machine = functools.partial(
            llvm.Target.from_triple(triple).create_target_machine, processor, features, jit=True
        )
        here = Path(__file__).parent
        files = sorted([*here.glob("*.py"), *here.with_name("language").glob("*.py")])
        described = repr((llvmlite.__version__, triple, processor, features)).encode()
        self.digest = hashlib.sha256(described + b"".join(map(Path.read_bytes, files))).hexdigest()[
            :16
        ]

    def assemble(self, text: str) -> bytes:
        machine = self._assembler
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(speed_level=3)
            # Lanes are vectors already.
            options.loop_vectorization = options.loop_interleaving = False
            options.slp_vectorization = False
            passes = llvm.create_pass_builder(machine, options)
            passes.getModulePassManager().run(module, passes)
            return machine.emit_object(module)

    @functools.cached_property
    def _assembler(self) -> Any:
        return self._machine()

    @functools.cached_property
    def _engine(self) -> Any:
        for name in re.findall(r"declare .* @(Py\w+)", FILL):
            address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
            llvm.add_symbol(name, address)
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine())

    def link(self, routines: dict[str, bytes]) -> int:
        """Returns the address of the last one."""
        for symbol, code in routines.items():
            if symbol not in self.linked:
                self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                self.linked[symbol] = code
        self._engine.finalize_object()
        return self._engine.get_function_address(symbol)

    def kept(self, symbol: str) -> bytes | None:
        return self.linked.get(symbol) or cache.load(f"{symbol}.{self.digest}")

    def code(self, symbol: str, text: Callable[[str], str]) -> bytes:
        if (code := self.kept(symbol)) is None:
            cache.save(f"{symbol}.{self.digest}", code := self.assemble(text(symbol)))
        return code


@functools.cache
def _host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def compile_fill() -> Callable[..., bool]:
    with _lock:
        return Fill(_host().link({"fill_frame": _host().code("fill_frame", lambda symbol: FILL)}))


def compile_kernel(kernel: Kernel, kinds: tuple[Kind, ...]) -> Callable[..., int]:
    """The kernel's entry point. Several threads may run it at once."""
    with _lock:
        target = _host()
        key = hashlib.sha256(fingerprint((kernel.body, kinds)).encode()).hexdigest()[:24]
        index = f"{kernel.body.__name__}.{key}.{target.digest}.index"  # lists its routines
        symbols = (cache.load(index) or b"").decode().split()
        routines: dict[str, Any] = {symbol: target.kept(symbol) for symbol in symbols}
        if not routines or None in routines.values():
            routines = _compiled(target, kernel, kinds)
            cache.save(index, " ".join(routines).encode())
        return _Entry(target.link(routines))


def _compiled(target: Target, kernel: Kernel, kinds: tuple[Kind, ...]) -> dict[str, bytes]:
    from .entry import lower

    logging.getLogger("gpuoutlier.compile").info("compiling %s", kernel.body.__name__)
    program = lower(kernel, kinds, target.features)
    return {symbol: target.code(symbol, program.unit) for symbol in program.routines}
