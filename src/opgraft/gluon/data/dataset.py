"""Datasets: anything with a length whose samples are found by position."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from opgraft import recordio
from opgraft._core.errors import KindError, RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft.gluon.data._protocols import Indexable
from opgraft.gluon.data.sampler import FilterSampler, Sampler

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """The base of datasets. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` stretches, of which the first few may be a sample longer."""
        if not 0 <= index < num_shards:
            raise RequirementError(f"there is no shard {index} among {num_shards}")
        length, longer = divmod(len(self), num_shards)
        start = length * index + min(index, longer)
        return _SampledDataset(self, range(start, start + length + (index < longer)))

    def take(self, count: int | None) -> Dataset:
        """At most the first `count` samples; with None, all of them."""
        return _SampledDataset(self, range(len(self) if count is None else min(count, len(self))))

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples that one pass of `sampler` chooses."""
        if not isinstance(sampler, Sampler):
            raise KindError(f"sample needs a gluon.data.Sampler, not {type(sampler).__name__}")
        return _SampledDataset(self, list(iter(sampler)))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """`fn` of each sample's fields, computed at each access, or without `lazy` once and now."""
        transformed = _LazyTransformDataset(self, fn)
        return transformed if lazy else SimpleDataset([transformed[i] for i in range(len(self))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """`transform` for the first field alone, which leaves labels as they are."""
        return self.transform(_TransformFirstClosure(fn), lazy)


class SimpleDataset(Dataset):
    """A list, or anything else that can be indexed, as a dataset."""

    def __init__(self, data: Indexable) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Indexable, fn: Callable[..., Any]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: int) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _TransformFirstClosure:
    """A class rather than a closure, so that it can be pickled for a worker."""

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        self._fn = fn

    def __call__(self, first: object, *others: object) -> object:
        return (self._fn(first), *others) if others else self._fn(first)


class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, indices: Sequence[int]) -> None:
        self._dataset, self._indices = dataset, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, idx: int) -> Any:
        return self._dataset[self._indices[idx]]


class ArrayDataset(Dataset):
    """Arrays, lists or datasets of one length, side by side: sample i is `(a[i], b[i], ...)`."""

    def __init__(self, *args: Indexable) -> None:
        lengths = [len(column) for column in args]
        if len(set(lengths)) != 1:
            raise RequirementError(f"ArrayDataset needs arrays of one length, not of {lengths}")
        self._length = lengths[0]
        # An element of a classic vector has shape (1,), which would give a batch a second axis.
        self._data = [x.asnumpy() if isinstance(x, BaseArray) and x.ndim == 1 else x for x in args]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, idx: Any) -> Any:
        fields = tuple(column[idx] for column in self._data)
        return fields if len(fields) > 1 else fields[0]


class RecordFileDataset(Dataset):
    """The records of a `.rec` file, as bytes, in the order of the `.idx` file beside it."""

    def __init__(self, filename: str | os.PathLike[str]) -> None:
        self.filename = os.fspath(filename)
        self.idx_file = os.path.splitext(self.filename)[0] + ".idx"
        self._record = recordio.MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __len__(self) -> int:
        return len(self._record.keys)

    def __getitem__(self, idx: int) -> Any:
        return self._record.read_idx(self._record.keys[idx])
