"""A graph's neighbouring calls of small operators, made by the driver without a return to Python.

They have effects, so unlike a region a series is never run again: it stops at the call that fails.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from ctypes import addressof, c_int64
from enum import IntEnum
from operator import call

import numpy

from opgraft._core.types import INT32, INT64
from opgraft._cpu import jit, pool
from opgraft._cpu.builder import POINTER, Function, Pointer
from opgraft._cpu.launch import Launch
from opgraft._cpu.machine import host
from opgraft._cpu.table import table_of_calls
from opgraft._graft.native.v11 import guard
from opgraft._graft.native.v11.kernel import Frame, Kernel, new_versions
from opgraft._graft.native.v11.resources import generators
from opgraft._graph.interpret import failure_of, fetcher
from opgraft._graph.ir import Node
from opgraft._graph.listing import Environment

LARGEST_RESULT = 1 << 14  # Bytes. All of a series' results are alive at once.
_Progress = IntEnum("_Progress", "DONE FIRST_VERSION GENERATORS", start=0)
_Size = IntEnum("_Size", "PROGRESS HAS_FAILED WORDS COUNT DATA VERSIONS GENERATORS", start=0)


class Series:
    def __init__(self, calls: Sequence[tuple[Node, Kernel]]) -> None:
        self._calls = calls
        self.outputs = tuple(value for node, _ in calls for value in node.outputs)
        made = set(self.outputs)
        self.needs = tuple({x: None for node, _ in calls for x in node.inputs if x not in made})
        self._fetch = fetcher(self.needs)
        self._makers = [functools.partial(numpy.zeros, x.shape, x.dtype) for x in self.outputs]
        self._idle: list[_Run] = []  # Each serves one thread at a time.

    def run(self, environment: Environment) -> None:
        try:
            run = self._idle.pop()
        except IndexError:
            run = _Run(self._calls, (*self.needs, *self.outputs))
        outputs = list(map(call, self._makers))
        run.progress[:] = [0, new_versions(), generators.address()]
        is_done = run.launch.run((*self._fetch(environment), *outputs))
        environment.update(zip(self.outputs, outputs))  # noqa: B905
        if not is_done:
            node, kernel = self._calls[position := run.progress[_Progress.DONE]]
            error = kernel.failure(run.frames[position])
            raise failure_of(node, error, [environment[x] for x in node.inputs], node.attrs)
        run.workspace.clear()
        self._idle.append(run)


class _Run:
    """The arguments of all the calls, and the driver's table for them."""

    def __init__(self, calls: Sequence[tuple[Node, Kernel]], values: Sequence[object]) -> None:
        self.progress, self.workspace = (c_int64 * len(_Progress))(), list[object]()
        self.frames = [Frame(kernel, self.workspace) for _, kernel in calls]
        positions = {value: position for position, value in enumerate(values)}
        tasks = [
            (_kernel(), [positions[x] for x in (*node.inputs, *node.outputs)], self._sizes(frame))
            for (node, _), frame in zip(calls, self.frames, strict=True)
        ]
        self.launch = Launch(table_of_calls(tasks, len(values), pool.workers()), (), ())

    def _sizes(self, frame: Frame) -> list[int]:
        shared = map(addressof, (self.progress, frame.lender.has_failed, frame.words))
        own = len(frame.data), addressof(frame.data), addressof(frame.versions)
        return [*shared, *own, frame.generators]


@functools.cache
def _kernel() -> int:
    """It completes a frame as `Kernel` does, and makes the call."""
    code = Function("kernel", POINTER, POINTER, INT64, INT64)
    code.declarations[guard.SOURCE.replace("define", "define private")] = None
    operands, sizes = (Pointer(address, INT64) for address in code.parameters[:2])
    progress, has_failed, words, data, versions = (
        Pointer(sizes[field].converted("inttoptr", POINTER), INT64)
        for field in (_Size.PROGRESS, _Size.HAS_FAILED, _Size.WORDS, _Size.DATA, _Size.VERSIONS)
    )
    with code.loop(0, sizes[_Size.COUNT]) as position:
        data[position] = operands[position]
        versions[position] = progress[_Progress.FIRST_VERSION] + progress[_Progress.DONE]
    words[sizes[_Size.GENERATORS]] = progress[_Progress.GENERATORS]
    with code.when(code.call("guard", INT32, 0, words.address).equals(0) | (has_failed[0] > 0)):
        code.finish(1)
    progress[_Progress.DONE] += 1
    return jit.immortal(jit.link([code], "series", host()))[code.name]
