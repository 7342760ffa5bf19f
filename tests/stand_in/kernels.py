"""Generated CUDA kernels: compiled by the real NVRTC, and run on the host as C++."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import cupy
from cupy_backends.cuda.libs import nvrtc

from stand_in.arrays import host_of, ndarray

HERE = Path(__file__).parent
nvrtc.getVersion()  # Loading it imports from CuPy, so it comes before the stand-in does.


def machine_code(source, options, architecture="sm_90"):
    """What NVRTC makes of a kernel. It needs no driver."""
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, f"-arch={architecture}"])
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError:
        raise AssertionError(f"{nvrtc.getProgramLog(program)}\n{source}") from None
    finally:
        nvrtc.destroyProgram(program)


def _library(source, *flags, mode=ctypes.DEFAULT_MODE):
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("CXX", "g++"), "-std=c++17", "-w", "-shared", "-fPIC", "-pipe"]
        command += ["-xc++", "-", *flags, "-o", path := f"{folder}/kernel.so"]
        subprocess.run(command, input=source.encode(), check=True)
        return ctypes.PyDLL(path, mode)  # The GIL keeps two launches apart.


@functools.cache
def _scheduler():
    return _library((HERE / "threads.cc").read_text(), "-O1", mode=ctypes.RTLD_GLOBAL)


@functools.cache
def _on_host(source, name, options):
    assert machine_code(source, options)
    _scheduler()
    source = f"{(HERE / 'cuda.h').read_text()}{source}\nENTRY({name})"
    return _library(source, "-nostdlib", "-fno-exceptions", "-ffp-contract=off")


class RawKernel:
    _real = cupy.RawKernel

    def __init__(self, code, name, options):
        self._real(code, name, options)  # It checks its arguments, and compiles nothing yet.
        self._key = code, name, options

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        assert 0 < blocks < 2**31 and 0 < threads <= 1024
        words = [host_of(x).ctypes.data if isinstance(x, ndarray) else x for x in args]
        assert all(isinstance(x, ndarray) or x.dtype == "int64" for x in args)
        library = _on_host(*self._key)
        assert ctypes.c_int.in_dll(library, "parameter_count").value == len(words)
        has_barriers = "= folded(" in self._key[0]
        words = (ctypes.c_int64 * len(words))(*words)
        diverged = _scheduler().launch(library.entry, words, blocks, threads, has_barriers)
        assert not diverged, "some threads of a block skipped a barrier"
