"""Iterators over other iterators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft.io._base import Batches, BatchIter, DataBatch, DataDesc, Descs

Renaming = Sequence[Mapping[str, str]] | None


class ResizeIter(BatchIter):
    """Epochs of exactly `size` batches from `data_iter`, which starts again when it runs out."""

    def __init__(self, data_iter: Batches, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key
        self.cur = 0

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur == self.size:
            return False
        try:
            self.current_batch = self.data_iter.next()
        except StopIteration:
            self.data_iter.reset()
            self.current_batch = self.data_iter.next()
        self.cur += 1
        return True


class PrefetchingIter(BatchIter):
    """The batches of one or more iterators side by side, each read a batch ahead on a thread.

    `rename_data` and `rename_label` hold, for each iterator, a dict from its names to new ones.
    """

    def __init__(
        self,
        iters: Batches | Sequence[Batches],
        rename_data: Renaming = None,
        rename_label: Renaming = None,
    ) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.iters = list(iters) if isinstance(iters, Sequence) else [iters]
        self.n_iter, self.rename_data, self.rename_label = (
            len(self.iters),
            rename_data,
            rename_label,
        )
        super().__init__(self.provide_data[0][1][0])
        self._threads = ThreadPoolExecutor(self.n_iter, "opgraft-prefetch")
        self._fetch()

    @property
    def provide_data(self) -> list[tuple[str, Shape]]:
        return _renamed([each.provide_data for each in self.iters], self.rename_data)

    @property
    def provide_label(self) -> list[tuple[str, Shape]]:
        return _renamed([each.provide_label for each in self.iters], self.rename_label)

    def reset(self) -> None:
        for pending in self._pending:
            pending.exception()  # Waits, since an iterator must not be reset while it is read.
        for each in self.iters:
            each.reset()
        self._fetch()

    def iter_next(self) -> bool:
        batches = [x for pending in self._pending if (x := pending.result()) is not None]
        if not batches:
            return False
        first = batches[0]
        if len(batches) < len(self._pending) or any(batch.pad != first.pad for batch in batches):
            raise ArgumentError("the iterators must have the same number of examples")
        self.current_batch = DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            first.pad,
            first.index,
            getattr(first, "bucket_key", None),
            self.provide_data,
            self.provide_label,
        )
        self._fetch()
        return True

    def _fetch(self) -> None:
        self._pending = [self._threads.submit(_next_or_none, each) for each in self.iters]


def _next_or_none(iterator: Batches) -> DataBatch | None:
    try:
        return iterator.next()
    except StopIteration:
        return None


def _renamed(groups: Sequence[Descs | None], renaming: Renaming) -> list[tuple[str, Shape]]:
    if renaming is None:
        return [desc for group in groups for desc in group or ()]
    return [
        DataDesc(names[desc[0]], desc[1], **getattr(desc, "__dict__", {}))
        for group, names in zip(groups, renaming, strict=True)
        for desc in group or ()
    ]
