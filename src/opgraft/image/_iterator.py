"""Batches of augmented images from a record file or a list of files."""

from __future__ import annotations

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opgraft import ndarray as nd
from opgraft import recordio
from opgraft._arrays.host import adopted, values_of
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._formats.files import Path, reading
from opgraft._formats.lists import ByKey, by_key, read_image_list
from opgraft._interface.base_array import BaseArray
from opgraft.image._augmenters import CreateAugmenter
from opgraft.image._functions import imdecode
from opgraft.io import DataBatch, DataDesc, DataIter


class ImageIter(DataIter):
    """Batches from `path_imgrec`, or from the files that `path_imglist` or `imglist` names.

    Beside a record file, a list replaces its labels. Without `aug_list`, further keywords go to
    `CreateAugmenter`. `last_batch_handle` is "pad", "discard" or "roll_over".
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size)
        self.check_data_shape(data_shape)
        if not (path_imgrec or path_imglist or imglist is not None):
            raise RequirementError("give path_imgrec, path_imglist or imglist")
        if last_batch_handle not in ("pad", "discard", "roll_over"):
            raise ArgumentError("last_batch_handle must be 'pad', 'discard' or 'roll_over'")
        if not 0 <= part_index < num_parts:
            raise ArgumentError(f"there is no part {part_index} among {num_parts}")
        self.imglist: dict[int, tuple[numpy.ndarray, str]] | None = None
        if path_imglist:
            self.imglist = _listed(path_imglist, is_for_records=bool(path_imgrec))
        elif imglist is not None:
            self.imglist = {
                key: (numpy.hstack([values_of(label) for label in labels]), name)
                for key, (*labels, name) in enumerate(imglist, 1)
            }
        self.imgrec: Any = None
        if path_imgrec and path_imgidx:
            self.imgrec = recordio.MXIndexedRecordIO(path_imgidx, path_imgrec, "r")
        elif path_imgrec:
            self.imgrec = recordio._Numbered(None, path_imgrec)
        keys = list(self.imgrec.keys if self.imgrec else self.imglist or ())
        share = len(keys) // num_parts
        self.seq = keys[part_index * share : (part_index + 1) * share]
        self.num_image, self.path_root, self.shuffle = len(self.seq), path_root, shuffle
        self.data_shape, self.label_width, self.dtype = tuple(data_shape), label_width, dtype
        self.last_batch_handle = last_batch_handle
        self.auglist: Sequence[Any] = (
            CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        )
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape, numpy.dtype(dtype).type)]
        self.hard_reset()

    def reset(self) -> None:
        """Go back to the start, keeping any examples that roll over."""
        if self.shuffle:
            random.shuffle(self.seq)
        self.cur = 0

    def hard_reset(self) -> None:
        """Go back to the start, dropping any examples that roll over."""
        self._left_over: list[tuple[numpy.ndarray, ArrayLike]] = []
        self.reset()

    def next_sample(self) -> tuple[ArrayLike, bytes]:
        """The next label, and the bytes of its image."""
        if self.cur >= len(self.seq):
            raise StopIteration
        key, self.cur = self.seq[self.cur], self.cur + 1
        if self.imgrec is None:
            assert self.imglist is not None
            label, name = self.imglist[key]
            return label, self.read_image(name)
        header, encoded = recordio.unpack(self.imgrec.read_idx(key))
        if self.imglist is None:
            return header.label, encoded
        return self.imglist[key if self.imgrec.idx_path else header.id][0], encoded

    def next(self) -> DataBatch:
        examples, self._left_over = self._left_over, []
        pad = self.batch_size - len(examples) if examples else 0
        self._fill(examples)
        if missing := self.batch_size - len(examples):
            if self.last_batch_handle == "roll_over":
                self._left_over = examples
            if self.last_batch_handle != "pad" or not examples:
                raise StopIteration
            while len(examples) < self.batch_size:
                self.cur = 0
                self._fill(examples)
            self.cur, pad = len(self.seq), missing
        images, labels = zip(*examples, strict=True)
        data = numpy.array(images, "float32")
        return DataBatch([adopted(data)], [adopted(self._joined(labels))], pad)

    def _fill(self, examples: list[tuple[numpy.ndarray, ArrayLike]]) -> None:
        while len(examples) < self.batch_size:
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                return
            picture, label = self._augmented(self.imdecode(encoded), label)
            pixels = values_of(self.postprocess_data(picture))
            if pixels.shape != self.data_shape:
                raise ArgumentError(
                    f"the augmenters gave an image of {pixels.shape}, not {self.data_shape}"
                )
            examples.append((pixels, label))

    def _augmented(self, picture: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        label = values_of(label).ravel()
        if label.size != self.label_width:
            raise ArgumentError(f"label_width is {self.label_width}, but a label is {label}")
        return self.augmentation_transform(picture), label

    def _joined(self, labels: Sequence[ArrayLike]) -> numpy.ndarray:
        return numpy.array(labels, self.dtype).reshape(self.provide_label[0].shape)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise ArgumentError(f"data_shape must be (3, height, width), not {data_shape}")

    def check_valid_image(self, data: Sequence[BaseArray]) -> None:
        if len(data[0].shape) == 0:
            raise KindError("an image must have axes")

    def imdecode(self, s: bytes) -> BaseArray:
        """The image in a file's bytes."""
        try:
            return imdecode(s)
        except ArgumentError as error:
            key = self.seq[self.cur - 1]
            name = self.imglist[key][1] if self.imglist and not self.imgrec else f"record {key}"
            raise ArgumentError(f"{name}: {error}") from None

    def read_image(self, fname: str) -> bytes:
        """The bytes of a file under `path_root`."""
        with reading(os.path.join(self.path_root or "", fname)) as file:
            return file.read()

    def augmentation_transform(self, data: BaseArray) -> BaseArray:
        for augment in self.auglist:
            data = augment(data)
        return data

    def postprocess_data(self, datum: BaseArray) -> BaseArray:
        """An augmented image as (channels, height, width)."""
        return nd.transpose(datum, axes=(2, 0, 1))


def _listed(path: Path, is_for_records: bool) -> dict[int, tuple[NDArray[numpy.float64], str]]:
    """Labels and file names by key; or by line, where keys repeat and no record is found by one."""
    entries = read_image_list(path)
    if is_for_records:
        entries = list(by_key(path, ((entry.key, entry) for entry in entries)).values())
    elif len({entry.key for entry in entries}) < len(entries):
        entries = [entry._replace(key=line) for line, entry in enumerate(entries)]
    return ByKey(path, ((key, (numpy.array(labels), name)) for key, labels, name in entries))
