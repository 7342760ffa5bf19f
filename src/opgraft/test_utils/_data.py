"""Fetching and unpacking data for tests."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from opgraft._formats.files import Path, replacing
from opgraft.gluon import utils
from opgraft.gluon.data.vision import MNIST
from opgraft.io import DataIter, NDArrayIter
from opgraft.io._base import Batches, DataBatch
from opgraft.io._files import _part

_SERVER = "http://data.mxnet.io"
_MNIST_FILES = [
    f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
]
_MODELS = (  # A pattern for the name, the place on the server, and the epoch there.
    (r"imagenet1k-inception-bn", r"imagenet/inception-bn/Inception-BN", 126),
    (r"imagenet1k-((resnet|resnext)-(\d+)(-64x4d)?)", r"imagenet/\2/\3-layers/\1", 0),
    (r"imagenet11k-(resnet-152)", r"imagenet-11k/\1/\1", 0),
    (r"imagenet11k-place365ch-(resnet-\d+)", r"imagenet-11k-place365-ch/\1", 0),
)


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


def get_mnist(path: Path | None = None) -> dict[str, numpy.ndarray]:
    """`gluon.data.vision.MNIST(path)` as NumPy arrays, with pixels from 0 to 1.

    The keys are "train_data", "train_label", "test_data" and "test_label". Without a `path` it
    first looks where MXNet leaves the archives: in the working folder, and in `data`.
    """
    path = path or next(filter(_has_mnist, (os.curdir, "data")), None)
    arrays = {}
    for part in "train", "test":
        images, labels = MNIST(path, train=part == "train")[:]
        arrays[f"{part}_data"] = images.asnumpy().transpose(0, 3, 1, 2).astype("float32") / 255
        arrays[f"{part}_label"] = labels.astype("int8")
    return arrays


def _has_mnist(folder: str) -> bool:
    return all(os.path.isfile(os.path.join(folder, f"{name}.gz")) for name in _MNIST_FILES)


def get_mnist_iterator(
    batch_size: int, input_shape: Sequence[int], num_parts: int = 1, part_index: int = 0
) -> tuple[DataIter, DataIter]:
    """Batches of one part of `get_mnist()`: shuffled ones for training, and those for testing."""
    arrays = get_mnist()

    def batches(part: str) -> DataIter:
        images, labels = arrays[f"{part}_data"], arrays[f"{part}_label"]
        rows = _part(len(labels), num_parts, part_index)
        images = images[rows].reshape(-1, *input_shape)
        return NDArrayIter(images, labels[rows], batch_size, part == "train", "discard")

    return batches("train"), batches("test")


def get_mnist_pkl() -> None:
    """Make sure of `data/mnist.pkl.gz`."""
    download("http://deeplearning.net/data/mnist/mnist.pkl.gz", dirname="data")


def get_mnist_ubyte() -> None:
    """Make sure of MNIST's four files in `data`, from `mnist.zip` if need be."""
    _unpack("mnist.zip", _MNIST_FILES)


def get_cifar10() -> None:
    """Make sure of CIFAR-10's records in `data/cifar`, from `data/cifar10.zip` if need be."""
    parts = "train", "test"
    _unpack("cifar10.zip", [f"cifar/{part}.{kind}" for part in parts for kind in ("rec", "lst")])


def _unpack(archive: str, files: list[str]) -> None:
    if not all(os.path.exists(os.path.join("data", file)) for file in files):
        get_zip_data("data", f"{_SERVER}/mxnet/data/{archive}", archive)


def download_model(
    model_name: str, dst_dir: Path = "./", meta_info: Mapping[str, Any] | None = None
) -> tuple[str | None, int]:
    """Make sure of a checkpoint in `dst_dir`. Returns its prefix and epoch, or None and 0.

    `meta_info` has the addresses of each model's "symbol" and "params". The default is MXNet's.
    """
    addresses = _model_addresses(model_name) if meta_info is None else meta_info.get(model_name)
    if addresses is None:
        return None, 0
    prefix = os.path.join(dst_dir, model_name)
    download(addresses["symbol"], f"{prefix}-symbol.json")
    download(addresses["params"], f"{prefix}-0000.params")
    return prefix, 0


def _model_addresses(name: str) -> dict[str, str] | None:
    for pattern, place, epoch in _MODELS:
        if found := re.fullmatch(pattern, name):
            stem = f"{_SERVER}/models/{found.expand(place)}"
            return {"symbol": f"{stem}-symbol.json", "params": f"{stem}-{epoch:04}.params"}
    return None


def get_im2rec_path(home_env: str = "MXNET_HOME") -> str:
    """The script `tools/im2rec.py` of the copy of MXNet that an environment variable names."""
    path = os.path.join(os.environ.get(home_env, ""), "tools", "im2rec.py")
    if home_env not in os.environ or not os.path.isfile(path):
        raise FileNotFoundError(
            f"there is no im2rec.py; run `opgraft im2rec`, or set {home_env} to MXNet's source"
        )
    return path


class DummyIter(DataIter):
    """The first batch of `real_iter`, for ever. It keeps loading out of a measurement."""

    def __init__(self, real_iter: Batches) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> DataBatch:
        return self.the_batch
