"""The one pool of worker threads, and the memory that regions work in."""

from __future__ import annotations

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.process import settings
from opgraft._core.process.locks import Lock
from opgraft._core.types import INT64, DType, Shape
from opgraft._cpu import jit
from opgraft._cpu.driver import ALIGNMENT, LINE, Pool, Seat, driver_functions

_ENTRIES = "spread", "work", "run_for_python", "padding_for_python"
_ONE_ARGUMENT = 0x8  # `METH_O`.
_BYTE = numpy.dtype("uint8")
_WORTH_ALIGNING = 1 << 15  # Bytes. For less, aligning costs more than split cache lines do.


def address_of(array: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(array))


def maker(shape: Shape, dtype: DType) -> Callable[[], Any]:
    """A function that makes uninitialised arrays, which start on a cache line if they are large."""
    size = math.prod(shape) * dtype.itemsize
    if size < _WORTH_ALIGNING:
        return functools.partial(numpy.empty, shape, dtype)

    padding = workers().padding

    def make() -> Any:
        memory = numpy.empty(size + ALIGNMENT, _BYTE)
        return numpy.ndarray(shape, dtype, memory, padding(memory))

    return make


class Scratch(threading.local):
    """Each calling thread's scratch memory. Regions never nest, so all of them share it."""

    memory: Any = numpy.empty(0, _BYTE)

    def grown(self, size: int) -> Any:
        self.memory = Scratch.memory  # Free the old before asking for the new.
        self.memory = maker((max(size + size // 4, _WORTH_ALIGNING),), _BYTE)()
        return self.memory


scratch = Scratch()


class _Definition(ctypes.Structure):
    """`PyMethodDef`, of Python's stable ABI."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Workers:
    """Native threads that never run Python, and sleep on Python's portable locks."""

    def __init__(self) -> None:
        self.threads = settings.thread_count()
        self._library = jit.immortal(jit.link_own("driver", driver_functions, _ENTRIES))
        self.spread: int = self._library["spread"]
        self._words = jit.immortal(numpy.zeros(Pool.SEATS + LINE * self.threads, INT64))
        self.address = address_of(self._words)
        self.run, self.padding = map(self._built_in, ("run_for_python", "padding_for_python"))
        self._forget_threads()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_threads)

    def start(self) -> None:
        """Start the threads, unless this process has. Until then the caller does all the work."""
        self._words[Pool.IS_STARTED] = self.is_started = True
        if not self._unstarted.acquire(blocking=False):
            return
        for number in range(1, self.threads):
            seat = self._words[Pool.SEATS + LINE * number :]
            lock = _python("PyThread_allocate_lock", ctypes.c_void_p)()
            _python("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(lock, 1)
            seat[[Seat.LOCK, Seat.POOL, Seat.NUMBER]] = lock, self.address, number
            spawn = _python("PyThread_start_new_thread", ctypes.c_ulong, *[ctypes.c_void_p] * 2)
            spawn(self._library["work"], address_of(seat))

    def _built_in(self, name: str) -> Callable[[Any], int]:
        """One of the driver's functions as one of Python's own. Through ctypes it is far slower."""
        definition = jit.immortal(_Definition(name.encode(), self._library[name], _ONE_ARGUMENT))
        types = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
        return _python("PyCFunction_NewEx", *types)(ctypes.byref(definition), self._words, None)

    def _forget_threads(self) -> None:
        self.is_started = False
        self._unstarted: threading.Lock = threading.Lock()
        self._words[:] = 0
        python = ctypes.pythonapi
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        for word, function in (
            (Pool.ACQUIRE, python.PyThread_acquire_lock),
            (Pool.RELEASE, python.PyThread_release_lock),
            (Pool.YIELD, give_way),
            (Pool.LET_GO, python.PyEval_SaveThread),
            (Pool.TAKE_BACK, python.PyEval_RestoreThread),
            (Pool.AS_INT, python.PyLong_FromLongLong),
        ):
            self._words[word] = ctypes.cast(function, ctypes.c_void_p).value


def _python(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


_creating = Lock()
_create = functools.cache(Workers)


def workers() -> Workers:
    with _creating.here():
        return _create()
