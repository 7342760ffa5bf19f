"""Feeding a `Module` from a Gluon `DataLoader`."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft.io._base import BatchIter, DataBatch, DataDesc

__all__ = ["DataLoaderIter"]


class DataLoaderIter(BatchIter):
    """The pairs of data and label from `loader`. A short batch is padded with zeros."""

    def __init__(
        self,
        loader: Any,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
    ) -> None:
        if (first := next(iter(loader), None)) is None:
            raise ArgumentError("the loader has no batches")
        data, label = first
        super().__init__(data.shape[0])
        self._loader, self.dtype = loader, dtype
        self.provide_data = [DataDesc(data_name, data.shape, dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, dtype)]
        self.reset()

    def reset(self) -> None:
        self._batches = iter(self._loader)

    def iter_next(self) -> bool:
        if (pair := next(self._batches, None)) is None:
            return False
        data, label = pair
        pad = self.batch_size - len(data)
        self.current_batch = DataBatch([self._filled(data)], [self._filled(label)], pad)
        return True

    def _filled(self, rows: BaseArray) -> BaseArray:
        batch = ndarray.zeros((self.batch_size, *rows.shape[1:]), dtype=self.dtype)
        batch[: len(rows)] = rows
        return batch
