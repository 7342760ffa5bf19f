"""Batches from CSV, LibSVM and MNIST files, which are read into memory at once."""

from __future__ import annotations

import math
from collections.abc import Sequence, Sized
from typing import Any

import numpy
from numpy.typing import DTypeLike

from opgraft import ndarray as nd
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import as_dtype
from opgraft._formats.files import FormatError, Path
from opgraft._formats.mnist import read_idx
from opgraft._formats.tables import read_csv, read_libsvm
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.sparse_creation import csr_matrix
from opgraft.io._arrays import rows_of
from opgraft.io._base import BatchIter, DataBatch, DataDesc

_NO_FILE = "NULL"
_TUNING = {"prefetch_buffer", "ctx", "device_id", "silent"}  # None of these changes a batch.


class _FileIter(BatchIter):
    """The last batch is filled from the start; with `round_batch` the next epoch skips that."""

    def __init__(
        self,
        data: BaseArray,
        label: BaseArray,
        batch_size: int,
        round_batch: bool,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **tuning: object,
    ) -> None:
        super().__init__(int(batch_size))
        if unknown := tuning.keys() - _TUNING:
            raise KindError(f"{type(self).__name__} has no argument {min(unknown)!r}")
        if self.batch_size < 1:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        self._data, self._label, self._round_batch = data, label, round_batch
        self.provide_data = [DataDesc(data_name, (self.batch_size, *data.shape[1:]), data.dtype)]
        self.provide_label = [
            DataDesc(label_name, (self.batch_size, *label.shape[1:]), label.dtype)
        ]
        self._position = 0

    def reset(self) -> None:
        excess = self._position - len(self._data)
        self._position = excess % len(self._data) if self._round_batch and excess > 0 else 0

    def iter_next(self) -> bool:
        start, count = self._position, len(self._data)
        if start >= count:
            return False
        self._position += self.batch_size
        rows = numpy.arange(start, self._position) % count
        data, label = [rows_of(self._data, rows)], [rows_of(self._label, rows)]
        self.current_batch = DataBatch(data, label, max(self._position - count, 0), rows)
        return True

    def getdata(self) -> BaseArray:
        return self.current_batch.data[0]

    def getlabel(self) -> BaseArray:
        return self.current_batch.label[0]


class CSVIter(_FileIter):
    """Batches from a CSV file, or a folder of them, with an example of `data_shape` a line.

    Without `label_csv`, the labels are zeros.
    """

    def __init__(
        self,
        *,
        data_csv: Path,
        data_shape: int | Sequence[int],
        batch_size: int,
        label_csv: Path = _NO_FILE,
        label_shape: int | Sequence[int] = (1,),
        round_batch: bool = True,
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        dtype = dtype or "float32"
        data = _read_csv(data_csv, data_shape, dtype)
        if label_csv == _NO_FILE:
            label: BaseArray = nd.zeros((len(data), 1), dtype=dtype)
        else:
            label = _read_csv(label_csv, label_shape, dtype)
        _require_a_label_each(data, data_csv, label, label_csv)
        super().__init__(data, _without_unit_axis(label), batch_size, round_batch, **options)


class LibSVMIter(_FileIter):
    """CSR batches from lines of `label column:value ...`, whose columns count from 0.

    `label_libsvm` names a file whose rows are the labels instead. Of `num_parts` equal parts of the
    lines, it reads the one at `part_index`.
    """

    def __init__(
        self,
        *,
        data_libsvm: Path,
        data_shape: int | Sequence[int],
        batch_size: int,
        label_libsvm: Path = _NO_FILE,
        label_shape: int | Sequence[int] = (1,),
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        **options: Any,
    ) -> None:
        data, label = _read_libsvm(data_libsvm, data_shape)
        if label_libsvm != _NO_FILE:
            rows, leading = _read_libsvm(label_libsvm, label_shape)
            is_plain = rows.shape[1] == 1 and not rows.indices.size  # It has one number a line.
            label = leading if is_plain else rows
        _require_a_label_each(data, data_libsvm, label, label_libsvm)
        part = _part(len(data), num_parts, part_index)
        super().__init__(data[part], label[part], batch_size, round_batch, **options)


class MNISTIter(_FileIter):
    """Whole batches of MNIST's unpacked files, with pixels divided by 256 and shuffled once."""

    def __init__(
        self,
        *,
        image: Path = "./train-images-idx3-ubyte",
        label: Path = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        num_parts: int = 1,
        part_index: int = 0,
        input_shape: object = None,  # Programs pass these, and MXNet takes the shape from the file.
        data_shape: object = None,
        **options: Any,
    ) -> None:
        images, labels = read_idx(image, rank=3), read_idx(label, rank=1)
        _require_a_label_each(images, image, labels, label)
        rows = numpy.arange(len(images))[_part(len(images), num_parts, part_index)]
        if shuffle:
            numpy.random.default_rng(seed).shuffle(rows)
        rows = rows[: len(rows) - len(rows) % max(batch_size, 1)]
        images = images.reshape(len(images), -1) if flat else images[:, None]
        pixels = nd.array(images[rows] / numpy.float32(256))
        super().__init__(pixels, nd.array(labels[rows]), batch_size, False, **options)


def _part(count: int, num_parts: int, part_index: int) -> slice:
    if not 0 <= part_index < num_parts:
        raise ArgumentError(f"there is no part {part_index} among {num_parts}")
    return slice(count * part_index // num_parts, count * (part_index + 1) // num_parts)


def _lengths(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(map(int, numpy.atleast_1d(shape)))


def _without_unit_axis(label: BaseArray) -> BaseArray:
    return label.reshape(-1) if label.shape[1:] == (1,) else label


def _require_a_label_each(data: Sized, data_path: Path, labels: Sized, label_path: Path) -> None:
    if len(data) != len(labels):
        raise FormatError(
            f"{data_path} has {len(data)} examples, but {label_path} has {len(labels)} labels"
        )


def _read_csv(path: Path, shape: int | Sequence[int], dtype: DTypeLike) -> BaseArray:
    shape = _lengths(shape)
    table = read_csv(path, math.prod(shape), as_dtype(dtype))
    return nd.array(table.reshape(-1, *shape), dtype=dtype)


def _read_libsvm(path: Path, shape: int | Sequence[int]) -> tuple[BaseArray, BaseArray]:
    width = math.prod(_lengths(shape))
    labels, *parts = read_libsvm(path, width)
    return csr_matrix(tuple(parts), (len(labels), width), dtype="float32"), nd.array(labels)
