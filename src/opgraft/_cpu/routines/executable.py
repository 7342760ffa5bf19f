"""Running a routine's native code, and serving what it asks of Python."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import contiguous, quietly
from opgraft._core.errors import CheckFailedError
from opgraft._core.layout import address
from opgraft._core.process import settings
from opgraft._cpu import jit, pool
from opgraft._cpu.machine import host
from opgraft._cpu.routines import protocol
from opgraft._cpu.routines.emit_routine import Emitter
from opgraft._cpu.routines.protocol import Word
from opgraft._cpu.routines.service import Kernel, Service
from opgraft._loops.expressions import Memory
from opgraft._loops.statements import Call, Routine, format_block

_BYTE = numpy.dtype("uint8")
_REQUEST = int(Word.REQUEST)
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.py_object)


class Executable:
    def __init__(
        self, routine: Routine, name: str, kernel_for: Callable[[Call, Sequence[bool]], Kernel]
    ) -> None:
        """`kernel_for` gets a call that is left to Python, and which of its inputs are steady."""
        settings.debug(2, lambda: f"{name}\n{format_block(routine.body)}")
        self.name, self.routine, self.code = name, routine, Emitter(routine, host())
        self._library = jit.link(self.code.functions, "routine", host(), is_tuned=False)
        self._entry, self._workers = _ENTRY(self._library[protocol.ENTRY]), pool.workers()
        sites = self.code.sites
        self.kernel = functools.cache(lambda n: kernel_for(sites[n].call, sites[n].steady))
        self._lengths = list(routine.lengths().values())
        self.table = Word.MESSAGE + self.code.message_words
        self._blank = words = (ctypes.c_int64 * (self.table + 2 * self.code.slot_count))()
        for word in Word:
            if word.name.startswith("Py"):
                function = getattr(ctypes.pythonapi, word.name)
                words[word] = ctypes.cast(function, ctypes.c_void_p).value or 0
        workers = self._workers
        words[Word.SPREAD], words[Word.POOL] = workers.spread, workers.address
        words[Word.THREADS], words[Word.SLOTS] = workers.threads, self.table
        for memory in self.code.constants:
            words[self.table + 2 * self.code.slots[memory]] = address(memory.data)

    def __call__(self, *inputs: Any) -> list[numpy.ndarray]:
        if self.code.is_threaded and not self._workers.is_started:
            self._workers.start()
        words, arrays = (
            type(self._blank).from_buffer_copy(self._blank),
            list(map(contiguous, inputs)),
        )
        for slot, array in enumerate(arrays):
            words[self.table + 2 * slot] = address(array)
        for number, (position, axis) in enumerate(self._lengths, Word.MESSAGE):
            words[number] = arrays[position].shape[axis]
        run = _Run(self, words)
        try:
            if quietly(self._entry, words, run.serve):
                raise CheckFailedError(f"the compiled loops of {self.name} cannot make this call")
            return run.results()
        finally:
            run.close()


class _Run:
    """The memory of one call."""

    def __init__(self, executable: Executable, words: Any) -> None:
        self._executable, self._words = executable, words
        self._held: dict[
            int, numpy.ndarray
        ] = {}  # By address, since slots may swap what they have.
        self._services: dict[int, Callable[[], None]] = {protocol.GROW: self._grow}
        self._services[protocol.GROW_AND_KEEP] = functools.partial(self._grow, keeps=True)

    def serve(self) -> None:
        if (request := self._words[_REQUEST]) not in self._services:
            site, kernel = self._executable.code.sites[request], self._executable.kernel(request)
            self._services[request] = Service(site, kernel, self._words, self._room)
        self._services[request]()

    def results(self) -> list[numpy.ndarray]:
        executable = self._executable
        message = iter(self._words[Word.MESSAGE : executable.table])

        def result(memory: Memory) -> numpy.ndarray:
            shape = tuple(itertools.islice(message, len(memory.shape)))
            held = self._held.get(self._words[executable.table + 2 * executable.code.slots[memory]])
            if held is None:
                return numpy.empty(shape, memory.dtype)
            array = numpy.ndarray(shape, memory.dtype, held)
            return array if held.nbytes <= 2 * array.nbytes else array.copy()

        return list(map(result, executable.routine.outputs))

    def close(self) -> None:
        self._services.clear()  # They refer back, and would keep the memory until a collection.

    def _grow(self, keeps: bool = False) -> None:
        self._room(self._words[Word.MESSAGE], self._words[Word.MESSAGE + 1], keeps)

    def _room(self, slot: int, size: int, keeps: bool = False) -> int:
        """The address of a slot, with at least so many bytes."""
        words, place = self._words, self._executable.table + 2 * slot
        if size > (before := words[place + 1]):
            old = self._held.pop(words[place], None)
            old = old if keeps else None
            new = pool.maker((max(size, before + before // 4),), _BYTE)()
            if old is not None:
                new[:before] = old
            words[place], words[place + 1] = address(new), new.nbytes
            self._held[words[place]] = new
        return words[place]
