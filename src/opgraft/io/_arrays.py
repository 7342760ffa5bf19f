"""Batches from arrays in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft import ndarray as nd
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft.io._base import DataDesc, DataIter

Named = list[tuple[str, BaseArray]]


class NDArrayIter(DataIter):
    """Batches of the rows of an array, a list of arrays or a dict of them, dense or CSR.

    `last_batch_handle` says what becomes of rows that do not fill a batch: "pad" adds rows from
    the start, "discard" drops them, and "roll_over" puts them first in the next epoch.
    """

    def __init__(
        self,
        data: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
        label: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike] | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        if last_batch_handle not in ("pad", "discard", "roll_over"):
            raise ArgumentError(
                "last_batch_handle must be 'pad', 'discard' or 'roll_over', "
                f"not {last_batch_handle!r}"
            )
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        if not self.data or batch_size < 1:
            raise RequirementError("an iterator needs some data and a positive batch_size")
        self.data_list = [array for _, array in self.data + self.label]
        self.num_source, self.num_data = len(self.data_list), len(self.data_list[0])
        if any(len(array) < self.num_data for array in self.data_list):
            lengths = {name: len(array) for name, array in self.data + self.label}
            raise ArgumentError(
                f"every array needs a row for each example, but they have {lengths}"
            )
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.idx, self._order = numpy.arange(self.num_data), numpy.arange(self.num_data)
        self._rows = self._carried = self._order[:0]
        self.hard_reset()

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._described(self.data, self.layout)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._described(self.label, "NCHW")

    def hard_reset(self) -> None:
        """Go back to the start, and drop the rows that were to roll over."""
        self._left_over = self._order[:0]
        self.reset()

    def reset(self) -> None:
        if self.shuffle:
            # Each shuffle applies to the last, so a NumPy seed gives the order that MXNet has.
            numpy.random.shuffle(self.idx)
            self._order = self._order[self.idx]
        self._carried, self._left_over = self._left_over, self._order[:0]
        self.cursor = -self.batch_size - len(self._carried)

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        start, end = self.cursor, self.cursor + self.batch_size
        if start >= self.num_data:
            return False
        rows = self._order[max(start, 0) : end]
        self._rows = numpy.concatenate([self._carried, rows]) if start < 0 else rows
        if end > self.num_data and self.last_batch_handle == "pad":
            self._rows = self._order.take(range(start, end), mode="wrap")
        elif end > self.num_data and self.last_batch_handle == "roll_over":
            self._left_over = self._rows
        return len(self._rows) == self.batch_size

    def getdata(self) -> list[BaseArray]:
        return [rows_of(array, self._rows) for _, array in self.data]

    def getlabel(self) -> list[BaseArray]:
        return [rows_of(array, self._rows) for _, array in self.label]

    def getpad(self) -> int:
        return max(self.cursor + self.batch_size - self.num_data, -self.cursor, 0)

    def _described(self, arrays: Named, layout: str) -> list[DataDesc]:
        return [DataDesc(n, (self.batch_size, *x.shape[1:]), x.dtype, layout) for n, x in arrays]


def rows_of(array: BaseArray, rows: numpy.ndarray) -> BaseArray:
    return nd.take(array, nd.array(rows, array.device, "int64"))


def _named(given: object, default: str) -> Named:
    if given is None:
        return []
    arrays = [given] if hasattr(given, "shape") else given
    if isinstance(arrays, list | tuple):
        arrays = {
            default if len(arrays) == 1 else f"_{i}_{default}": x for i, x in enumerate(arrays)
        }
    if not isinstance(arrays, Mapping):
        raise KindError(
            f"{default} must be an array, or a list or dict of them, not a {type(given).__name__}"
        )
    return [(n, x if isinstance(x, BaseArray) else nd.array(x)) for n, x in sorted(arrays.items())]
