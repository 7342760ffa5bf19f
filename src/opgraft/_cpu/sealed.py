"""A region of fixed sizes as plain data, so that another process need not plan it again."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import llvmlite
import numpy

from opgraft._codegen import disk_cache
from opgraft._core.process import settings
from opgraft._core.process.memory import memory_size
from opgraft._core.types import INT64
from opgraft._cpu import pool
from opgraft._cpu.driver import BandHeader, Header, TaskHeader
from opgraft._cpu.launch import Code, Launch, Table
from opgraft._cpu.machine import host
from opgraft._cpu.prepared import Prepared


class Sealed:
    """A function of arrays. A `setup` computes further inputs from those at the `weights`."""

    def __init__(
        self,
        main: Launch,
        setup: Launch | None,
        weights: Sequence[int],
        overwritable: Sequence[Sequence[int]],
    ) -> None:
        """`overwritable` has each input with an output that may be computed in its memory."""
        self._main, self._setup, self._weights = main, setup, weights
        self.overwritable = overwritable
        self._prepared = None if setup is None else Prepared(functools.partial(_results, setup))

    def run(self, inputs: Sequence[Any], given: Sequence[Any] = ()) -> list[Any] | None:
        """The outputs, in any arrays `given` for them. None if that takes another plan."""
        kept: Sequence[Any] | None = ()
        if self._prepared is not None:
            kept = self._prepared.results_for([inputs[position] for position in self._weights])
        if kept is None:
            return None
        makers = self._main.makers
        pairs = zip(given or [None] * len(makers), makers, strict=True)
        outputs = [make() if array is None else array for array, make in pairs]
        return outputs if self._main.run((*inputs, *kept, *outputs)) else None

    def store(self, key: str) -> None:
        launches = [launch and _as_data(launch) for launch in (self._main, self._setup)]
        disk_cache.store(key, json.dumps([*launches, self._weights, self.overwritable]).encode())


def key_of(description: str) -> str:
    """That of a region which `description` determines, for this very code and machine."""
    machine = pool.workers().threads, settings.allows_winograd(), memory_size(), *host().target
    return disk_cache.key_of(disk_cache.edition(), llvmlite.__version__, repr(machine), description)


def load(key: str) -> Sealed | None:
    if (text := disk_cache.load(key)) is None:
        return None
    main, setup, weights, overwritable = json.loads(text)
    keys = {key for launch in (main, setup) if launch for key in launch["kernels"]}
    objects: dict[str, Any] = {key: disk_cache.load(key) for key in sorted(keys)}
    if None in objects.values():
        return None
    codes = {key: Code.of(key, code) for key, code in objects.items()}
    return Sealed(
        _of_data(main, codes), setup and _of_data(setup, codes, True), weights, overwritable
    )


def _results(launch: Launch, inputs: Sequence[Any]) -> list[Any]:
    outputs = [make() for make in launch.makers]
    launch.run((*inputs, *outputs))  # No task that can fail is in a setup.
    return outputs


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
