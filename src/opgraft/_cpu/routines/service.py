"""Running one of a routine's calls in Python, on the routine's own memory."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.errors import CheckFailedError, describe
from opgraft._core.types import map_leaves
from opgraft._cpu.routines.emit_routine import Site
from opgraft._cpu.routines.protocol import Word
from opgraft._loops.expressions import Expr, Memory

Kernel = Callable[..., Any]
_ANYTHING: Any = ctypes.c_char * (1 << 47)  # Memory from some address on.
_START = int(Word.MESSAGE)


class Service:
    """It lasts for one run. Most turns send the same message, and so get the same arrays."""

    def __init__(self, site: Site, kernel: Kernel, words: Any, room: Callable[[int, int], int]):
        self._site, self._kernel, self._words, self._room = site, kernel, words, room
        call = site.call
        self._memories = [*call.inputs, *call.outputs]
        self._end = _START + sum(len(x.shape) + 1 for x in self._memories) + len(call.sizes)
        self._message: list[int] | None = None
        self._places: list[list[int]] = [[] for _ in self._memories]
        self._arrays: list[Any] = [None] * len(self._memories)
        self._attrs, self._count, self._is_multiple = call.attrs, len(call.inputs), call.op.multiple

    def __call__(self) -> None:
        if (message := self._words[_START : self._end]) != self._message:
            self._read(message)
        results = self._kernel(*self._arrays[: self._count], **self._attrs)
        results = results if self._is_multiple else (results,)
        outputs = self._made_for(results) if self._site.slots else self._arrays[self._count :]
        if len(results) != len(outputs):
            raise self._failure(results)
        for output, result in zip(outputs, results):  # noqa: B905
            if result.shape != output.shape or result.dtype != output.dtype:
                raise self._failure(results)
            output[...] = result

    def _read(self, message: list[int]) -> None:
        self._message, supply, call = message, iter(message), self._site.call
        for number, memory in enumerate(self._memories):
            place = list(itertools.islice(supply, len(memory.shape) + 1))
            if place != self._places[number] and memory not in self._site.slots:
                self._arrays[number] = _lent(memory, *place)
            self._places[number] = place
        if self._end - _START > sum(map(len, self._places)):
            self._attrs = map_leaves(
                lambda x: next(supply) if isinstance(x, Expr) else x, call.attrs
            )

    def _made_for(self, results: Sequence[Any]) -> list[numpy.ndarray]:
        """The outputs, with room for lengths that were unknown. The routine is told those."""
        outputs, answers = self._arrays[self._count :], itertools.count(_START)
        for number, (memory, result) in enumerate(
            zip(self._site.call.outputs, results, strict=False)
        ):
            if (slot := self._site.slots.get(memory)) is None:
                continue
            _, *expected = self._places[self._count + number]
            pairs = list(zip(expected, result.shape, strict=False))
            if (result.ndim, result.dtype) != (len(expected), memory.dtype) or any(
                wanted not in (-1, length) for wanted, length in pairs
            ):
                raise self._failure(results)
            for length in (length for wanted, length in pairs if wanted < 0):
                self._words[next(answers)] = length
            outputs[number] = _lent(memory, self._room(slot, result.nbytes), *result.shape)
        return outputs

    def _failure(self, results: Sequence[Any]) -> CheckFailedError:
        given = ", ".join(map(describe, results))
        return CheckFailedError(f"{self._site.call.op} gave {given}, unlike before")


def _lent(memory: Memory, start: int, *shape: int) -> numpy.ndarray:
    if 0 in shape:
        return numpy.empty(shape, memory.dtype)
    return numpy.ndarray(shape, memory.dtype, _ANYTHING.from_address(start))
