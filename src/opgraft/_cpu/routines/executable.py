"""Running a routine's native code, and serving what it asks of Python."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from opgraft._core.array import contiguous, quietly
from opgraft._core.buffer import Buffer
from opgraft._core.errors import MXNetError, describe
from opgraft._core.layout import address
from opgraft._core.process import settings
from opgraft._core.types import map_leaves
from opgraft._cpu import jit, pool
from opgraft._cpu.machine import host
from opgraft._cpu.routines import protocol
from opgraft._cpu.routines.emit_routine import Emitter
from opgraft._cpu.routines.protocol import Word
from opgraft._loops.expressions import Expr, Memory
from opgraft._loops.statements import Call, Routine, format_block

_BYTE = numpy.dtype("uint8")
_ANYTHING: Any = ctypes.c_char * (1 << 47)  # Memory from some address on.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.py_object)


class CheckFailedError(MXNetError):
    """A routine met what only Python can deal with: an error, or an integer past 64 bits."""


class Executable:
    def __init__(self, routine: Routine, name: str) -> None:
        settings.debug(2, lambda: f"{name}\n{format_block(routine.body)}")
        self.name, self.routine, self.code = name, routine, Emitter(routine, host())
        self._library = jit.link(self.code.functions, "routine", host(), is_tuned=False)
        self._entry, self._workers = _ENTRY(self._library[protocol.ENTRY]), pool.workers()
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
        if self._entry(words, run.serve):
            raise CheckFailedError(f"the compiled loops of {self.name} cannot make this call")
        message = run.message()
        return [run.result(memory, message) for memory in self.routine.outputs]


class _Run:
    """The memory of one call."""

    def __init__(self, executable: Executable, words: Any) -> None:
        self._executable, self._words = executable, words
        self._held: dict[int, numpy.ndarray] = {}

    def message(self) -> Iterator[int]:
        return iter(self._words[Word.MESSAGE : self._executable.table])

    def serve(self) -> None:
        request, message = self._words[Word.REQUEST], self.message()
        if request >= 0:
            call, slots = self._executable.code.calls[request]
            self._call(call, slots, message)
            return
        slot, size = next(message), next(message)
        old = self._held.pop(slot, None)
        size = size if old is None else max(size, old.nbytes + old.nbytes // 4)
        old = old if request == protocol.GROW_AND_KEEP else None
        new = pool.maker((size,), _BYTE)()
        if old is not None:
            new[: old.nbytes] = old.reshape(-1).view(_BYTE)
        self._hold(slot, new)

    def result(self, memory: Memory, message: Iterator[int]) -> numpy.ndarray:
        shape = tuple(itertools.islice(message, len(memory.shape)))
        held = self._held.get(self._executable.code.slots[memory])
        if held is None:
            return numpy.empty(shape, memory.dtype)
        result = numpy.ndarray(shape, memory.dtype, held)
        return result if held.nbytes <= 2 * result.nbytes else result.copy()

    def _hold(self, slot: int, array: numpy.ndarray) -> None:
        self._held[slot], place = array, self._executable.table + 2 * slot
        self._words[place], self._words[place + 1] = address(array), array.nbytes

    def _call(self, call: Call, slots: Sequence[int], message: Iterator[int]) -> None:
        inputs = [_lent(memory, message) for memory in call.inputs]
        attrs = call.attrs
        if call.sizes:
            attrs = map_leaves(lambda x: next(message) if isinstance(x, Expr) else x, attrs)
        results = quietly(call.op.kernel, *inputs, **attrs)
        buffers = [Buffer(contiguous(x)) for x in (results if call.op.multiple else [results])]
        del results
        unknown = itertools.count(Word.MESSAGE)
        for buffer, memory, slot in zip(buffers, call.outputs, slots, strict=True):
            expected = list(itertools.islice(message, len(memory.shape)))
            if not _conforms(buffer.data, memory, expected):
                raise CheckFailedError(f"{call.op} gave {describe(buffer.data)}, unlike before")
            for wanted, length in zip(expected, buffer.data.shape, strict=True):
                if wanted < 0:
                    self._words[next(unknown)] = length
            self._hold(slot, buffer.data if buffer.is_sole_owner() else buffer.data.copy())


def _lent(memory: Memory, message: Iterator[int]) -> numpy.ndarray:
    start, *shape = itertools.islice(message, len(memory.shape) + 1)
    if not math.prod(shape):
        return numpy.empty(shape, memory.dtype)
    return numpy.ndarray(shape, memory.dtype, _ANYTHING.from_address(start))


def _conforms(data: Any, memory: Memory, expected: Sequence[int]) -> bool:
    if type(data) is not numpy.ndarray or (data.dtype, data.ndim) != (memory.dtype, len(expected)):
        return False
    return all(wanted in (-1, length) for wanted, length in zip(expected, data.shape, strict=True))
