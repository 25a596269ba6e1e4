"""Builds CUDA source twice: with NVRTC, as a GPU would need it, and with g++, to run it here."""

import collections
import ctypes
import functools
import hashlib
import re
import subprocess
import uuid
from pathlib import Path

from cupy.cuda import nvrtc

SHIM = Path(__file__).with_name("shim.h")
FIBERS = Path(__file__).with_name("fibers.cpp")
CACHE = Path(__file__).with_name("__pycache__") / "kernels"
HOST_FLAGS = [
    "-std=c++17", "-O0", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing",
    "-fno-gnu-unique", "-fvisibility=hidden", "-U_FORTIFY_SOURCE", "-Werror=return-type",
    # Guard pages catch stray pointers, and the checks on those would double the build time.
    "-fsanitize=alignment,bounds,integer-divide-by-zero,shift,signed-integer-overflow",
    "-fsanitize-undefined-trap-on-error", "-pipe",
]  # fmt: skip
VARIANTS_CHECKED = 2
_checked = collections.defaultdict(set)


def _cached(suffix, key, make):
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / (hashlib.sha256(key.encode()).hexdigest()[:24] + suffix)
    if not path.exists():
        draft = path.with_suffix(f".{uuid.uuid4().hex}")  # Threads and processes may race here.
        make(draft)
        draft.replace(path)
    return path


def ptx(source, assembled=False):
    """The PTX for an H100, hardly optimised unless `assembled`, which takes ten times as long.

    The assembler's report then comes first, as a comment.
    """
    options = (
        ["-arch=sm_90", "--ptxas-options=-v"] if assembled else ["-arch=compute_90", "-Ofc=max"]
    )

    def make(path):
        program = nvrtc.createProgram(source, "kernel.cu", [], [])
        try:
            nvrtc.compileProgram(program, ["--std=c++17", "-ftz=true", *options])
        except nvrtc.NVRTCError:
            raise SyntaxError(nvrtc.getProgramLog(program)[:4000]) from None
        assert not assembled or len(nvrtc.getCUBIN(program)) > 0
        report, code = nvrtc.getProgramLog(program), nvrtc.getPTX(program).decode()
        path.write_text(f"/* {report} */\n{code}".replace("\0", ""))

    return _cached(".ptx", source + str((options, nvrtc.getVersion())), make).read_text()


def check_with_nvrtc(source, name):
    """A kernel has dozens of variants, by dtype and layout. `--both-orders` checks all."""
    if len(_checked[name]) < VARIANTS_CHECKED:
        ptx(source)
        _checked[name].add(source)


def parameter_types(source, name):
    listed = re.search(rf"__global__ void (?:.*\n)?{name}\((.*?)\)", source)[1]
    return [parameter.strip().rpartition(" ")[0] for parameter in listed.split(",")]


@functools.cache
def _shim():
    """The name under which g++ finds the shim precompiled."""
    text = SHIM.read_text()

    def make(path):
        subprocess.run(["g++", *HOST_FLAGS, "-x", "c++-header", SHIM, "-o", path], check=True)

    version = subprocess.check_output(["g++", "--version"], text=True)
    return str(_cached(".h.gch", text + version + str(HOST_FLAGS), make).with_suffix(""))


@functools.cache
def _fibers():
    """Built once and optimised, since most of a kernel's time goes on switching between them."""

    def make(path):
        flags = "-std=c++17", "-O2", "-fPIC", "-U_FORTIFY_SOURCE", "-fno-semantic-interposition"
        subprocess.run(["g++", *flags, "-shared", FIBERS, "-o", path], check=True)

    path = _cached(".fibers.so", FIBERS.read_text() + _shim(), make)
    ctypes.PyDLL(path, ctypes.RTLD_GLOBAL)
    return path.name


def host_launcher(source, name):
    """`launch(values, blocks, threads, reversed)`, which returns a fault or None."""
    unpacked = ", ".join(f"*({c}*)v[{k}]" for k, c in enumerate(parameter_types(source, name)))
    program = (
        f'{source}\nextern "C" __attribute__((visibility("default")))\n'
        "const char* launch(void** values, int blocks, int threads, int reversed) {\n"
        f"  return shim::launch([](void** v) {{ {name}({unpacked}); }},"
        " values, blocks, threads, reversed);\n}\n"
    )

    def make(path):
        command = ["g++", *HOST_FLAGS, "-shared", "-include", _shim(), "-x", "c++", "-", "-o", path]
        built = subprocess.run(command, input=program, text=True, capture_output=True)
        if built.returncode:
            raise SyntaxError(built.stderr[:4000])

    launch = ctypes.PyDLL(_cached(".so", program + _fibers(), make)).launch
    launch.restype = ctypes.c_char_p
    return launch
