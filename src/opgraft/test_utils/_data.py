"""Fetching and unpacking data for tests."""

from __future__ import annotations

import os
import shutil
from typing import Any, NoReturn

from opgraft._core.errors import UnsupportedError
from opgraft._formats.files import Path, replacing
from opgraft.gluon import utils
from opgraft.gluon.data.vision import MNIST
from opgraft.io import DataIter, NDArrayIter
from opgraft.io._files import _part


def download(
    url: str,
    fname: Path | None = None,
    dirname: Path | None = None,
    overwrite: bool = False,
    retries: int = 5,
) -> str:
    """Fetch `url` to `fname` in the folder `dirname`, unless it is there. Returns the file."""
    path = os.path.join(dirname or "", fname or url.rpartition("/")[2])
    return utils.download(url, path, overwrite, retries=retries)


def get_zip_data(data_dir: Path, url: str, data_origin_name: str) -> None:
    """Unpack the zip archive `data_origin_name` in `data_dir`, fetching it first if need be."""
    shutil.unpack_archive(download(url, data_origin_name, data_dir), data_dir, "zip")


def get_bz2_data(data_dir: Path, data_name: str, url: str, data_origin_name: str) -> None:
    """Make `data_name` in `data_dir` from the bzip2 file `data_origin_name`, fetched if need be."""
    import bz2

    if not os.path.exists(target := os.path.join(data_dir, data_name)):
        packed = download(url, data_origin_name, data_dir)
        with bz2.open(packed) as source, replacing(target) as file:
            shutil.copyfileobj(source, file)


def get_mnist(path: Path | None = None) -> dict[str, Any]:
    """`gluon.data.vision.MNIST(path)` as NumPy arrays, with pixels from 0 to 1.

    The keys are "train_data", "train_label", "test_data" and "test_label".
    """
    arrays = {}
    for part in "train", "test":
        images, labels = MNIST(path, train=part == "train")[:]
        arrays[f"{part}_data"] = images.asnumpy().transpose(0, 3, 1, 2).astype("float32") / 255
        arrays[f"{part}_label"] = labels.astype("int8")
    return arrays


def get_mnist_iterator(
    batch_size: int, input_shape: Any, num_parts: int = 1, part_index: int = 0
) -> tuple[DataIter, DataIter]:
    """Batches of one part of `get_mnist()`: shuffled ones for training, and those for testing."""
    arrays = get_mnist()

    def batches(part: str) -> DataIter:
        images, labels = arrays[f"{part}_data"], arrays[f"{part}_label"]
        rows = _part(len(labels), num_parts, part_index)
        images = images[rows].reshape(-1, *input_shape)
        return NDArrayIter(images, labels[rows], batch_size, part == "train", "discard")

    return batches("train"), batches("test")


def _from_closed_server(*_args: Any, **_kwargs: Any) -> NoReturn:
    raise UnsupportedError(
        "fetching from MXNet's own data server is not provided; use gluon.data.vision, or download"
    )


# They are here so that a module that imports them still loads.
download_model = get_cifar10 = get_mnist_pkl = get_mnist_ubyte = _from_closed_server


class DummyIter(DataIter):
    """The first batch of `real_iter`, for ever. It keeps loading out of a measurement."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> Any:
        return self.the_batch
