"""A region of fixed sizes as plain data, so that another process need not plan it again."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import llvmlite
import numpy

from opgraft._codegen import disk_cache
from opgraft._core.process import settings
from opgraft._core.process.memory import memory_size
from opgraft._core.types import INT64, DType, Shape
from opgraft._cpu import pool
from opgraft._cpu.driver import BandHeader, Header, TaskHeader
from opgraft._cpu.launch import Code, Launch, Table
from opgraft._cpu.machine import host
from opgraft._cpu.prepared import Prepared


class Part(NamedTuple):
    """It computes some further inputs of a region from its weights. Both are given by position."""

    launch: Launch
    weights: Sequence[int]
    results: Sequence[int]
    is_reversible: bool = False  # Its results have all the elements of its one weight.

    def run(self, weights: Sequence[Any]) -> list[Any]:
        outputs = [make() for make in self.launch.makers]
        self.launch.run((*weights, *outputs))  # No task that can fail is in a setup.
        return outputs

    def keeps_all(self, weight: Any) -> bool:
        """For one that only moves the elements of something of that shape and dtype."""
        is_kept = numpy.zeros(1 + math.prod(weight.shape), bool)
        for origins in self._origins(weight.shape, weight.dtype):
            is_kept[origins] = True
        return bool(is_kept[1:].all())

    def reversed(self, results: Sequence[Any], shape: Shape) -> Any:
        """The weight that gave `results`."""
        elements = numpy.empty(1 + math.prod(shape), results[0].dtype)
        for origins, result in zip(self._origins(shape, elements.dtype), results, strict=True):
            elements[origins] = result
        return elements[1:].reshape(shape).copy()

    def _origins(self, shape: Shape, dtype: DType) -> list[Any]:
        """Which of the weight's elements each of the results' is, from 1. Padding has 0."""
        numbers = numpy.arange(1, 1 + math.prod(shape), dtype=f"u{dtype.itemsize}")
        origins = [numpy.zeros(own, numbers.dtype) for own, _ in self.launch.outputs]
        self.launch.run((numbers, *origins))
        return origins


class Sealed:
    """A function of arrays. The `parts` of its setup compute further inputs for `main`."""

    def __init__(
        self, main: Launch, parts: Sequence[Part], overwritable: Sequence[Sequence[int]]
    ) -> None:
        """`overwritable` has each input with an output that may be computed in its memory."""
        self.main, self.parts, self.overwritable = main, parts, overwritable
        self._weights = [position for part in parts for position in part.weights]
        self._prepared = Prepared(functools.partial(_results, parts)) if parts else None

    def run(self, inputs: Sequence[Any], given: Sequence[Any] = ()) -> list[Any] | None:
        """The outputs, in any arrays `given` for them. None if that takes another plan."""
        kept: Sequence[Any] | None = ()
        if self._prepared is not None:
            kept = self._prepared.results_for([inputs[position] for position in self._weights])
        if kept is None:
            return None
        makers = self.main.makers
        pairs = zip(given or [None] * len(makers), makers, strict=True)
        outputs = [make() if array is None else array for array, make in pairs]
        return outputs if self.main.run((*inputs, *kept, *outputs)) else None

    def store(self, key: str) -> None:
        parts = [(_as_data(launch), *rest) for launch, *rest in self.parts]
        disk_cache.store(key, json.dumps([_as_data(self.main), parts, self.overwritable]).encode())


def key_of(description: str) -> str:
    """That of a region which `description` determines, for this very code and machine."""
    machine = pool.workers().threads, settings.allows_winograd(), memory_size(), *host().target
    return disk_cache.key_of(disk_cache.edition(), llvmlite.__version__, repr(machine), description)


def load(key: str) -> Sealed | None:
    if (text := disk_cache.load(key)) is None:
        return None
    main, parts, overwritable = json.loads(text)
    keys = {key for launch, *_ in ([main], *parts) for key in launch["kernels"]}
    objects: dict[str, Any] = {key: disk_cache.load(key) for key in sorted(keys)}
    if None in objects.values():
        return None
    codes = {key: Code.of(key, code) for key, code in objects.items()}
    parts = [Part(_of_data(launch, codes, True), *rest) for launch, *rest in parts]
    return Sealed(_of_data(main, codes), parts, overwritable)


def _results(parts: Sequence[Part], weights: Sequence[Any]) -> list[Any]:
    """In order, given each part's weights in turn."""
    supply, results = iter(weights), dict[int, Any]()
    for part in parts:
        results.update(
            zip(part.results, part.run([next(supply) for _ in part.weights]), strict=True)
        )
    return [results[position] for position in sorted(results)]


def _function_words(words: list[int]) -> Iterator[int]:
    """Where in a table the addresses of kernels are."""
    band = len(Header) + words[Header.ARRAYS]
    for _ in range(words[Header.BANDS]):
        task = band + len(BandHeader)
        for _ in range(words[band + BandHeader.TASKS]):
            yield task + TaskHeader.FUNCTION
            task += words[task + TaskHeader.WORDS]
        band += words[band + BandHeader.WORDS]


def _relocated(words: list[int], functions: dict[int, int], pool_address: int) -> list[int]:
    for position in _function_words(words):
        words[position] = functions[words[position]]
    words[Header.POOL] = pool_address
    return words


def _as_data(launch: Launch) -> dict[str, Any]:
    numbers = {code.address: number for number, code in enumerate(launch.codes)}
    calls, *rest = launch.table
    return {
        "table": [[_relocated(words.tolist(), numbers, 0) for words in calls], *rest],
        "kernels": [code.key for code in launch.codes],
        "outputs": [(shape, dtype.str) for shape, dtype in launch.outputs],
    }


def _of_data(data: dict[str, Any], codes: dict[str, Code], is_one_off: bool = False) -> Launch:
    own = [codes[key] for key in data["kernels"]]
    addresses = {number: code.address for number, code in enumerate(own)}
    calls, *rest = data["table"]
    words = [numpy.array(_relocated(x, addresses, pool.workers().address), INT64) for x in calls]
    outputs = [(tuple(shape), numpy.dtype(dtype)) for shape, dtype in data["outputs"]]
    return Launch(Table(words, *rest), own, outputs, is_one_off)
