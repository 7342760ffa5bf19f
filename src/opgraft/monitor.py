"""Watching the values inside an executor."""

from __future__ import annotations

import logging
import math
import re
import weakref
from collections.abc import Callable

from opgraft._interface.base_array import BaseArray
from opgraft._symbol.executor import Executor
from opgraft.base import _as_list

__all__ = ["Monitor"]


def _root_mean_square(array: BaseArray) -> BaseArray:
    return array.as_nd_ndarray().astype("float32").norm() / math.sqrt(max(array.size, 1))


class Monitor:
    """Every `interval` batches, applies `stat_func` to the arrays whose names match `pattern`.

    Those are the operators' results and the arguments. Only watched batches run uncompiled.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[BaseArray], BaseArray | list[BaseArray]] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval, self.stat_func = interval, stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.step, self.activated = 0, False
        self.queue: list[tuple[int, str, BaseArray | list[BaseArray]]] = []
        # A module drops its executors whenever the shape of a batch changes.
        self._executors: weakref.WeakKeyDictionary[Executor, None] = weakref.WeakKeyDictionary()

    @property
    def exes(self) -> list[Executor]:
        return list(self._executors)

    def install(self, exe: Executor) -> None:
        """Watch an executor."""
        self._executors[exe] = None
        exe.set_monitor_callback(self._note if self.activated else None, self.monitor_all)

    def tic(self) -> None:
        """Call this before a batch."""
        if self.step % self.interval == 0:
            self.queue = []
            self._activate(True)
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """After a batch: its number, a name and the statistic as text, for each array."""
        if not self.activated:
            return []
        self._activate(False)
        for executor in self.exes:
            for name, array in (executor.arg_dict | executor.aux_dict).items():
                self._note(name, array)
        notes, self.queue = self.queue, []
        if self.sort:
            notes.sort(key=lambda note: note[1])
        return [(step, name, "".join(map(_text, _as_list(stats)))) for step, name, stats in notes]

    def toc_print(self) -> None:
        """Log what `toc` gives."""
        for note in self.toc():
            logging.info("Batch: %7d %-30s %s", *note)

    def _activate(self, is_on: bool) -> None:
        self.activated = is_on
        for executor in self.exes:
            self.install(executor)

    def _note(self, name: str, array: BaseArray) -> None:
        if self.re_prog.match(name):
            self.queue.append((self.step, name, self.stat_func(array)))


def _text(statistic: BaseArray) -> str:
    values = statistic.asnumpy()
    return f"{values.flat[0] if values.size == 1 else values!s}\t"
