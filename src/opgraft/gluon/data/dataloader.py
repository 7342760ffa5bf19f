"""Loading a dataset in batches."""

from __future__ import annotations

import functools
import multiprocessing
import pickle
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.reduction import ForkingPickler as ForkingPickler
from typing import TYPE_CHECKING, Any, Self

from opgraft._arrays.mode import mode
from opgraft._core.device import Device, cpu_pinned
from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._interface.base_array import BaseArray
from opgraft._ops.random import draw_key
from opgraft.gluon.data._protocols import Indexable, Order
from opgraft.gluon.data.batchify import Stack
from opgraft.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler

if TYPE_CHECKING:
    from opgraft.gluon.data._workers import Threads

__all__ = ["DataLoader", "WorkerTimeoutError", "default_batchify_fn", "default_mp_batchify_fn"]

_Batchify = Callable[[list[Any]], Any]


class WorkerTimeoutError(MXNetError, multiprocessing.TimeoutError):
    """A batch took longer than the loader allows."""


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Samples stacked along a new first axis; tuples give a list with a batch for each field."""
    return Stack()(data)


default_mp_batchify_fn = default_batchify_fn


def _as_in_context(data: object, ctx: Device) -> object:
    if isinstance(data, list | tuple):
        return [_as_in_context(each, ctx) for each in data]
    return data.to_device(ctx) if isinstance(data, BaseArray) else data


def _load(dataset: Indexable, batchify_fn: _Batchify, positions: Sequence[int]) -> object:
    return batchify_fn([dataset[position] for position in positions])


class DataLoader:
    """Iterates over a dataset in batches, which `num_workers` processes or threads can prepare.

    Batches come in the sampler's order. A worker's error or death is raised to the caller, as is
    a wait of more than `timeout` seconds. `auto_reload` and `try_nopython` change no result.
    """

    def __init__(
        self,
        dataset: Indexable,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Order[int] | None = None,
        last_batch: str | None = None,
        batch_sampler: Order[Sequence[int]] | None = None,
        batchify_fn: _Batchify | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        auto_reload: bool = False,
        try_nopython: bool | None = None,
    ) -> None:
        if timeout <= 0:
            raise ArgumentError(f"timeout must be positive, not {timeout}")
        if batch_sampler is None:
            if batch_size is None:
                raise ArgumentError("give a batch_size or a batch_sampler")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise ArgumentError("give either shuffle or a sampler, not both")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(each is not None for each in (batch_size, sampler, last_batch)):
            raise ArgumentError(
                "a batch_sampler replaces batch_size, shuffle, sampler and last_batch"
            )
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._num_workers, self._thread_pool = max(num_workers, 0), thread_pool
        self._prefetch = 2 * self._num_workers if prefetch is None else max(int(prefetch), 0)
        self._timeout = timeout
        self._workers: Threads | None = None

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        load = functools.partial(_load, self._dataset, self._batchify_fn)
        batches = self._from_workers(load) if self._num_workers else self._from_here(load)
        device = cpu_pinned(self._pin_device_id)
        return (_as_in_context(batch, device) if self._pin_memory else batch for batch in batches)

    def clean(self) -> None:
        """Stop the workers. The next pass starts new ones, which see the dataset as it is then."""
        if self._workers is not None:
            self._workers.close()
            self._workers = None

    refresh = clean

    def _from_here(self, load: Callable[[Sequence[int]], object]) -> Iterator[Any]:
        return (load(positions) for positions in self._batch_sampler)

    def _from_workers(self, load: Callable[[Sequence[int]], object]) -> Iterator[Any]:
        from opgraft.gluon.data._workers import Processes, Threads, load_elsewhere, load_here

        if self._workers is None or not self._workers.is_usable:
            count = self._num_workers
            self._workers = Threads(count) if self._thread_pool else Processes(count, load)
        workers, numpy_mode = self._workers, (mode.shape, mode.array)
        # A task refers to neither the loader nor its workers, which stop once they are dropped.
        idle, key = (
            (workers.idle, draw_key().tolist()) if isinstance(workers, Processes) else (None, [])
        )

        def task(numbered: tuple[int, Sequence[int]], *_: object) -> object:
            number, positions = numbered
            if idle is None:
                return load_here(load, positions, numpy_mode)
            return load_elsewhere(idle, positions, numpy_mode, [*key, number])

        try:
            yield from _MultiWorkerIter(
                workers.pool,
                self._batchify_fn,
                enumerate(self._batch_sampler),
                worker_fn=task,
                prefetch=self._prefetch,
                dataset=self._dataset,
                timeout=self._timeout,
            )
        except WorkerTimeoutError:
            workers.close()
            raise

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_workers": None}


class _MultiWorkerIter:
    """Keeps a pool `prefetch` batches ahead. GluonCV subclasses it, and so fixes its names.

    Without a `dataset`, the workers have their own and return each batch pickled.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: _Batchify,
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., object] | None = None,
        prefetch: int = 0,
        dataset: Indexable | None = None,
        data_loader: object = None,
        timeout: float = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._batchify_fn = worker_pool, worker_fn, batchify_fn
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._dataset, self._data_loader, self._timeout = dataset, data_loader, timeout
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Self:
        return self

    def _push_next(self) -> None:
        if (positions := next(self._iter, None)) is not None:
            task = positions, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, task)
            self._sent_idx += 1

    def __next__(self) -> Any:
        self._push_next()
        if self._rcvd_idx == self._sent_idx:
            raise StopIteration
        pending = self._data_buffer.pop(self._rcvd_idx)
        self._rcvd_idx += 1
        pending.wait(self._timeout)
        if not pending.ready():
            raise WorkerTimeoutError(
                f"no batch arrived within {self._timeout} s; if loading is that slow, give the "
                "DataLoader a longer timeout"
            )
        batch = pickle.loads(pending.get()) if self._dataset is None else pending.get()
        return _as_in_context(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch

    next = __next__
