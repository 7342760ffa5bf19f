"""The threads and processes that make a `DataLoader`'s batches.

Both kinds are a pool of threads. With processes, a thread sends its task down a worker's pipe and
waits for the reply or the worker's death, so that neither a full pipe nor a crash can hang it.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import queue
import random
import signal
import traceback
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy

from opgraft._arrays.mode import np_array, np_shape
from opgraft._core.errors import MXNetError
from opgraft._core.state import changed
from opgraft._ops.random import seed

Load = Callable[[Sequence[int]], object]  # From positions to their batch.
Mode = tuple[bool, bool]  # The caller's NumPy mode, for shapes and for arrays.


class Threads:
    """Threads that load batches. They share the process's random streams."""

    def __init__(self, count: int) -> None:
        self.pool = ThreadPool(count)
        self._processes: list[Process] = []
        self.close = weakref.finalize(self, _stop, self.pool, self._processes, os.getpid())

    @property
    def is_usable(self) -> bool:
        return self.close.alive and all(each.is_alive() for each in self._processes)


class Processes(Threads):
    """Processes that load batches, each batch with random streams of its own."""

    def __init__(self, count: int, load: Load) -> None:
        processes = [Process(load) for _ in range(count)]  # Forked before there are threads.
        super().__init__(count)
        self._processes += processes
        self.idle: queue.SimpleQueue[Process] = queue.SimpleQueue()
        for process in processes:
            self.idle.put(process)


def _stop(pool: ThreadPool, processes: list[Process], owner: int) -> None:
    if os.getpid() == owner:  # A later loader's workers inherit this one's.
        pool.terminate()
        for process in processes:
            process.stop()


def load_here(load: Load, positions: Sequence[int], mode: Mode) -> object:
    with np_shape(mode[0]), np_array(mode[1]), changed(recording=False, training=False):
        try:
            return load(positions)
        except (StopIteration, SystemExit) as error:  # Either would pass for a normal end.
            raise MXNetError(f"loading a batch raised {error!r}") from error


def load_elsewhere(idle: queue.SimpleQueue[Process], *task: object) -> object:
    process = idle.get()
    try:
        return process.run(task)
    finally:
        idle.put(process)


def _context() -> Any:
    """Python 3.14 made forkserver the default, under which a lambda or a plain script fails.

    Any use of `multiprocessing` fixes the default as the start method, so forkserver says nothing
    of the user's choice unless it differs from the default.
    """
    default = multiprocessing.get_all_start_methods()[0]
    method = multiprocessing.get_start_method(allow_none=True) or default
    return multiprocessing.get_context("fork" if method == default == "forkserver" else method)


class Process:
    def __init__(self, load: Load) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = _context().Process(target=_serve, args=(theirs, load), daemon=True)
        with theirs:
            self._process.start()
        self.is_alive = self._process.is_alive

    def run(self, task: tuple[object, ...]) -> object:
        try:
            # `send` leaves a view in its traceback, which Python 3.14 fails to collect.
            self._pipe.send_bytes(pickle.dumps(task))
            if self._pipe not in wait([self._pipe, self._process.sentinel]):
                raise EOFError
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join(1)
            raise MXNetError(
                f"a DataLoader worker died with exit code {self._process.exitcode}; it may have "
                "crashed or run out of memory. Use num_workers=0 to load in this process"
            ) from None
        batch, error = pickle.loads(reply)
        if error is not None:
            raise error
        return batch

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, load: Load) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to handle.
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.sentinel not in wait([pipe, parent.sentinel]):
        try:
            positions, mode, entropy = pipe.recv()
            pipe.send_bytes(_reply(load, positions, mode, entropy))
        except (EOFError, OSError):
            return


def _reply(load: Load, positions: Sequence[int], mode: Mode, entropy: list[int]) -> bytes:
    ours, numpys, pythons = numpy.random.SeedSequence(entropy).generate_state(12).reshape(3, 4)
    seed(int.from_bytes(ours.tobytes()))
    numpy.random.seed(numpys)
    random.seed(pythons.tobytes())
    try:
        return pickle.dumps((load_here(load, positions, mode), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((None, _portable(error)))


def _portable(error: Exception) -> Exception:
    """An error that survives pickling, with its traceback as a note."""
    note = "In a DataLoader worker:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = MXNetError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error
