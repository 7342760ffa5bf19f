"""Batches of augmented images from a record file."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from itertools import accumulate
from typing import Any

import numpy
from numpy.typing import DTypeLike

from opgraft import recordio
from opgraft._arrays.files import load, save
from opgraft._arrays.handle import wrap
from opgraft._arrays.host import adopted
from opgraft._arrays.mode import mode
from opgraft._core.array import holding
from opgraft._core.device import HOST
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.process import settings
from opgraft._core.types import DType, leaves
from opgraft._formats import pictures
from opgraft._formats.files import Path, as_path, files_in
from opgraft._formats.lists import read_labels
from opgraft._interface.base_array import BaseArray
from opgraft.io._augmentation import Augmentation
from opgraft.io._base import BatchIter, DataBatch, DataDesc
from opgraft.io._files import _TUNING, _part

_IMAGE_TUNING = {"verbose", "shuffle_chunk_size", "shuffle_chunk_seed"}
# The augmentations that are not provided, and the values that turn them off.
_ABSENT = {"max_random_contrast": 0, "max_random_illumination": 0}


class _Records:
    """The records of all the files that a path stands for, by number."""

    def __init__(self, path: Path, index_path: Path | None) -> None:
        paths = files_in(path)
        if not paths or (index_path and len(paths) > 1):
            wanted = "one file of records to go with the index" if paths else "files of records"
            raise ArgumentError(f"{path} must have {wanted}, but has {len(paths)}")
        self._files = [recordio._Numbered(index_path, each) for each in paths]
        self._starts = [0, *accumulate(len(file.keys) for file in self._files)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> bytes:
        which = bisect_right(self._starts, number) - 1
        return self._files[which].read_idx(number - self._starts[which])


class ImageRecordIter(BatchIter):
    """Batches of `data_shape`, (channels, height, width), decoded by `preprocess_threads`.

    An augmented pixel becomes `(value - mean) * scale / std`, by `mean_r`, `std_r` and the like,
    or by the image in the file `mean_img`.
    The last batch is filled from the start; with `round_batch` the next epoch skips that.
    """

    _threads = 4
    _mean_image: numpy.ndarray | None = None

    def __init__(
        self,
        *,
        path_imgrec: Path,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgidx: Path | None = None,
        path_imglist: Path | None = None,
        label_width: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        scale: float = 1.0,
        mean_img: Path | None = None,
        preprocess_threads: int = 4,
        dtype: DTypeLike | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **options: Any,
    ) -> None:
        super().__init__(int(batch_size))
        if len(data_shape) != 3 or data_shape[0] not in (1, 3) or self.batch_size < 1:
            raise ArgumentError("data_shape must be (1 or 3, height, width), batch_size positive")
        self._mean, std = (
            numpy.array([options.pop(f"{name}_{c}", usual) for c in "rgba"][: data_shape[0]], "f")
            for name, usual in (("mean", 0), ("std", 1))
        )
        known = options.keys() & {field.name for field in fields(Augmentation)}
        self._augment = Augmentation(**{name: options.pop(name) for name in known})
        for name in sorted(options.keys() - _TUNING - _IMAGE_TUNING):
            if name not in _ABSENT or options[name] != _ABSENT[name]:
                raise UnsupportedError(f"ImageRecordIter does not provide {name}={options[name]!r}")
        self._records = _Records(path_imgrec, path_imgidx)
        self._labels = read_labels(path_imglist, label_width) if path_imglist else None
        count = len(self._records)
        self._keys = list(range(count)[_part(count, num_parts, part_index)])
        self._scale, self._label_width = scale / std, label_width
        self._shuffle, self._round_batch, self._seed_aug = shuffle, round_batch, seed_aug
        self._rng, self._position = numpy.random.default_rng(seed), 0
        labels = (self.batch_size, label_width) if label_width > 1 else (self.batch_size,)
        kind = numpy.dtype(dtype or "float32").type
        self.provide_data = [DataDesc(data_name, (self.batch_size, *data_shape), kind)]
        self.provide_label = [DataDesc(label_name, labels)]
        self._threads = int(preprocess_threads)
        if mean_img:
            self._mean = numpy.zeros_like(self._mean)
            self._mean_image = self._mean_image_in(mean_img)
        self.reset()

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)
        if isinstance(file := stored["_records"], recordio.MXIndexedRecordIO):  # From 0.1.0.
            self._records = object.__new__(_Records)
            vars(self._records).update(_files=[file], _starts=[0])  # The keys stay the file's own.
            if listed := stored["_labels"]:
                vars(self)["_labels"] = {key: label for key, (label, _name) in listed.items()}

    def reset(self) -> None:
        excess = self._position - len(self._keys)
        self._position = excess % len(self._keys) if self._round_batch and excess > 0 else 0
        if self._shuffle:  # Those that filled the last batch stay where they will be skipped.
            self._keys[self._position :] = self._rng.permutation(self._keys[self._position :])

    def iter_next(self) -> bool:
        start, count = self._position, len(self._keys)
        if start >= count:
            return False
        self._position += self.batch_size
        values, labels, ids = self._batch(
            [self._keys[n % count] for n in range(start, self._position)]
        )
        dtype: DType = numpy.dtype(self.provide_data[0].dtype)
        if dtype.kind != "f":
            values = values.clip(numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
        data = wrap(holding(values.astype(dtype, copy=False), HOST), mode.array)
        label = adopted(labels.astype("float32").reshape(self.provide_label[0].shape))
        self.current_batch = DataBatch([data], [label], max(self._position - count, 0), ids)
        return True

    def _record(self, key: int) -> tuple[bytes, numpy.ndarray, int]:
        """The encoded image, its label and its number."""
        header, encoded = recordio.unpack(self._records[key])
        label = numpy.ravel(header.label if self._labels is None else self._labels[header.id])
        return encoded, label, header.id

    def _batch(self, keys: Sequence[int]) -> tuple[numpy.ndarray, numpy.ndarray, numpy.ndarray]:
        """Each image has a generator of its own, so the number of threads changes nothing."""
        values = numpy.empty((len(keys), *self.provide_data[0].shape[1:]), "float32")
        first = int(self._rng.integers(2**63)) if self._seed_aug is None else self._seed_aug
        mean, scale = self._mean[:, None, None], self._scale[:, None, None]

        def fill(position: int) -> tuple[numpy.ndarray, int]:
            second = position if self._seed_aug is None else keys[position]
            rng = numpy.random.default_rng([first, second])
            pixels, label, number = self._example(keys[position], rng)
            out = numpy.subtract(pixels.transpose(2, 0, 1), mean, values[position])
            out *= scale
            return label, number

        threads = min(self._threads, settings.thread_count(), len(keys))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                found = list(pool.map(fill, range(len(keys))))
        else:
            found = list(map(fill, range(len(keys))))
        labels, numbers = map(numpy.array, zip(*found, strict=True))
        return values, labels, numbers

    def _mean_image_in(self, path: Path) -> numpy.ndarray:
        """As MXNet does, it makes the file from the augmented images if there is none."""
        shape = self.provide_data[0].shape[1:]
        if not os.path.exists(path):
            scale, self._scale, size = self._scale, numpy.ones_like(self._scale), self.batch_size
            parts = (self._keys[n : n + size] for n in range(0, len(self._keys), size))
            total: Any = sum(self._batch(keys)[0].sum(0, float) for keys in parts)
            self._scale = scale
            save(path, {"mean_img": adopted((total / len(self._keys)).astype("float32"))})
        saved = leaves(load(path))
        if len(saved) != 1 or saved[0].shape != shape:
            raise ArgumentError(f"{as_path(path)} must hold one mean image of the shape {shape}")
        return saved[0].asnumpy().astype("float32").transpose(1, 2, 0)

    def _example(
        self, key: int, rng: numpy.random.Generator
    ) -> tuple[numpy.ndarray, numpy.ndarray, int]:
        encoded, label, number = self._record(key)
        if label.size != self._label_width:
            raise ArgumentError(f"label_width is {self._label_width}, but a label is {label}")
        _, channels, *size = self.provide_data[0].shape
        pixels = pictures.decode(encoded, channels, upright=True)
        return self._augment(pixels, size, rng, self._mean_image), label, number

    def getdata(self) -> BaseArray:
        return self.current_batch.data[0]

    def getlabel(self) -> BaseArray:
        return self.current_batch.label[0]


class ImageRecordUInt8Iter(ImageRecordIter):
    """`ImageRecordIter`, whose pixels stay bytes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(dtype="uint8", **options)
