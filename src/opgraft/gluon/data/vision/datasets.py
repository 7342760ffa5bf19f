"""Datasets of labelled images. A sample is an image, (height, width, channels), and its label."""

from __future__ import annotations

import os
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy

from opgraft import image, recordio
from opgraft._arrays.host import adopted, values_of
from opgraft._formats.files import FormatError, Path, reading
from opgraft._formats.lists import read_image_list
from opgraft._formats.mnist import read_idx
from opgraft._interface.base_array import BaseArray
from opgraft.gluon import utils
from opgraft.gluon.data.dataset import Dataset, RecordFileDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

_Transform = Callable[[Any, Any], Any] | None


def _sample(picture: BaseArray, label: object, transform: _Transform) -> Any:
    return (picture, label) if transform is None else transform(picture, label)


class _PublishedDataset(Dataset):
    """Reads its files from `root`, by default under MXNET_HOME, and fetches any that is missing."""

    _name: ClassVar[str]

    def __init__(
        self, root: Path | None = None, train: bool = True, transform: _Transform = None
    ) -> None:
        home = os.environ.get("MXNET_HOME", os.path.join("~", ".mxnet"))
        self._root = os.path.expanduser(root or os.path.join(home, "datasets", self._name))
        self._train, self._transform = train, transform
        pixels, labels = self._read()
        if len(pixels) != len(labels):
            raise FormatError(f"{self._root} has {len(pixels)} images but {len(labels)} labels")
        self._data, self._label = adopted(pixels), labels.astype("int32")

    def _read(self) -> tuple[numpy.ndarray, numpy.ndarray]:
        raise NotImplementedError

    def _fetched(self, name: str) -> str:
        url = utils._get_repo_file_url(f"gluon/dataset/{self._name}", name)
        return utils.download(url, os.path.join(self._root, name))

    def __len__(self) -> int:
        return len(self._label)

    def __getitem__(self, idx: int | slice) -> Any:
        return _sample(self._data[idx], self._label[idx], self._transform)


class MNIST(_PublishedDataset):
    """Handwritten digits, 28x28 and grey. The files may be gzipped or not."""

    _name = "mnist"

    def _read(self) -> tuple[numpy.ndarray, numpy.ndarray]:
        part = "train" if self._train else "t10k"
        return self._idx(f"{part}-images", 3)[..., None], self._idx(f"{part}-labels", 1)

    def _idx(self, stem: str, rank: int) -> numpy.ndarray:
        name = f"{stem}-idx{rank}-ubyte"
        unpacked = os.path.join(self._root, name)
        return read_idx(unpacked if os.path.isfile(unpacked) else self._fetched(f"{name}.gz"), rank)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in MNIST's format."""

    _name = "fashion-mnist"


class CIFAR10(_PublishedDataset):
    """Photographs in ten classes, 32x32 and in colour."""

    _name, _archive, _folder = "cifar10", "cifar-10-binary.tar.gz", "cifar-10-batches-bin"

    def _read(self) -> tuple[numpy.ndarray, numpy.ndarray]:
        names = [f"data_batch_{n}.bin" for n in range(1, 6)] if self._train else ["test_batch.bin"]
        pixels, labels = self._rows(names, label_count=1)
        return pixels, labels[:, 0]

    def _rows(self, names: Sequence[str], label_count: int) -> tuple[numpy.ndarray, numpy.ndarray]:
        contents, width = [self._contents(name) for name in names], label_count + 3 * 32 * 32
        for name, each in zip(names, contents, strict=True):
            if not each or len(each) % width:
                raise FormatError(f"{name} in {self._root} is cut short or is no CIFAR file")
        rows = numpy.frombuffer(b"".join(contents), "uint8").reshape(-1, width)
        planes = rows[:, label_count:].reshape(-1, 3, 32, 32)
        return planes.transpose(0, 2, 3, 1), rows[:, :label_count]

    def _contents(self, name: str) -> bytes:
        for folder in "", self._folder:
            if os.path.isfile(path := os.path.join(self._root, folder, name)):
                with reading(path) as file:
                    return file.read()
        import tarfile

        path = self._fetched(self._archive)
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    is_wanted = member.isfile() and os.path.basename(member.name) == name
                    if is_wanted and (packed := archive.extractfile(member)):
                        return packed.read()
        except (tarfile.TarError, EOFError, zlib.error):
            raise FormatError(f"cannot load {path}: it is damaged, or is no archive") from None
        raise FormatError(f"cannot load {path}: it has no {name}")


class CIFAR100(CIFAR10):
    """Photographs in 20 classes, or with `fine_label` in 100."""

    _name, _archive, _folder = "cifar100", "cifar-100-binary.tar.gz", "cifar-100-binary"

    def __init__(
        self,
        root: Path | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: _Transform = None,
    ) -> None:
        self._fine_label = fine_label
        super().__init__(root, train, transform)

    def _read(self) -> tuple[numpy.ndarray, numpy.ndarray]:
        pixels, labels = self._rows(["train.bin" if self._train else "test.bin"], label_count=2)
        return pixels, labels[:, int(self._fine_label)]


class ImageRecordDataset(RecordFileDataset):
    """The images of a `.rec` file, in colour, or grey if `flag` is 0."""

    def __init__(self, filename: Path, flag: int = 1, transform: _Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: int) -> Any:
        header, encoded = recordio.unpack(super().__getitem__(idx))
        return _sample(image.imdecode(encoded, self._flag), header.label, self._transform)


class _ImageFiles(Dataset):
    def __init__(self, root: Path, flag: int, transform: _Transform) -> None:
        self._root, self._flag, self._transform = os.path.expanduser(root), flag, transform
        self.items: list[tuple[str, int | BaseArray]] = []

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: int) -> Any:
        path, label = self.items[idx]
        return _sample(image.imread(path, self._flag), label, self._transform)


class ImageFolderDataset(_ImageFiles):
    """The images in `root/CLASS/`. `synsets` lists the classes, and `items` paths and labels."""

    def __init__(self, root: Path, flag: int = 1, transform: _Transform = None) -> None:
        super().__init__(root, flag, transform)
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets: list[str] = []
        for name in sorted(os.listdir(root)):
            if not os.path.isdir(folder := os.path.join(root, name)):
                warnings.warn(f"Ignoring {folder}, which is not a folder", stacklevel=3)
                continue
            for path in (os.path.join(folder, each) for each in sorted(os.listdir(folder))):
                # macOS leaves `._a.jpg`, which is no image, beside `a.jpg` in archives.
                is_companion = os.path.basename(path).startswith("._")
                if os.path.splitext(path)[1].lower() in self._exts and not is_companion:
                    self.items.append((path, len(self.synsets)))
                else:
                    warnings.warn(f"Ignoring {path}, which is no JPEG or PNG", stacklevel=3)
            self.synsets.append(name)


class ImageListDataset(_ImageFiles):
    """The images that a `.lst` file under `root` names, or a list of `[labels..., name]`."""

    def __init__(self, root: Path = ".", imglist: Any = None, flag: int = 1) -> None:
        super().__init__(root, flag, None)
        if isinstance(imglist, str | os.PathLike):
            listed = read_image_list(os.path.join(self._root, imglist))
            imglist = [(numpy.array(entry.labels), entry.name) for entry in listed]
        for *labels, name in imglist:
            label = numpy.hstack([values_of(each) for each in labels]).astype("float32")
            self.items.append((os.path.join(self._root, name), adopted(label)))
