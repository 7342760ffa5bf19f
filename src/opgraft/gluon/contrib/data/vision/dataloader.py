"""`DataLoader`s that read, augment and batch images from records or from a list."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft._arrays.host import adopted, values_of
from opgraft._core.errors import ArgumentError
from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.vision.resampling import CUBIC, chosen_method
from opgraft.gluon.block import Block
from opgraft.gluon.contrib.data.vision.transforms import bbox
from opgraft.gluon.data import DataLoader, Dataset, Sampler, batchify
from opgraft.gluon.data.vision import ImageListDataset, ImageRecordDataset, transforms

__all__ = [
    "BboxLabelTransform",
    "ImageBboxDataLoader",
    "ImageDataLoader",
    "create_bbox_augment",
    "create_image_augment",
]

_Statistic = ArrayLike | bool | None  # True stands for ImageNet's.
_Augmenters = Block | Sequence[Block] | None
_MEAN, _STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)


class _Steps(transforms.Compose):
    """Passes several results of one transform on to the next as its arguments."""

    def forward(self, *sample: Any) -> Any:
        for step in self:
            result = step(*sample)
            sample = tuple(result) if isinstance(result, tuple | list) else (result,)
        return sample if len(sample) > 1 else sample[0]


def _last_steps(
    jitter: Sequence[float],
    pca_noise: float,
    rand_gray: float,
    mean: _Statistic,
    std: _Statistic,
    dtype: DTypeLike,
) -> list[Block]:
    """From colours to a normalized tensor."""
    steps: list[Block] = [transforms.RandomColorJitter(*jitter)] if any(jitter) else []
    if pca_noise > 0:
        steps.append(transforms.RandomLighting(pca_noise))
    if rand_gray > 0:
        steps.append(transforms.RandomGray(rand_gray))
    steps.append(transforms.ToTensor())
    if mean is not None or std is not None:
        steps.append(transforms.Normalize(_chosen(mean, _MEAN, 0), _chosen(std, _STD, 1)))
    return [*steps, transforms.Cast(dtype)]


def _chosen(given: _Statistic, imagenets: ArrayLike, neutral: float) -> ArrayLike:
    return imagenets if given is True else neutral if given is None or given is False else given


def create_image_augment(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: _Statistic = None,
    std: _Statistic = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = CUBIC,
    dtype: DTypeLike = "float32",
) -> Block:
    """A transform from an image to a tensor of `data_shape`, (channels, height, width).

    `mean` and `std` apply to pixels from 0 to 1. As in MXNet, True stands for ImageNet's figures
    for pixels up to 255.
    """
    size, method = (data_shape[2], data_shape[1]), chosen_method(inter_method)
    steps: list[Block] = [transforms.Resize(resize, interpolation=method)] if resize > 0 else []
    if rand_resize:
        steps.append(transforms.RandomResizedCrop(size, interpolation=method))
    else:
        crop = transforms.RandomCrop if rand_crop else transforms.CenterCrop
        steps.append(crop(size, interpolation=method))
    if rand_mirror:
        steps.append(transforms.RandomFlipLeftRight())
    jitter = brightness, contrast, saturation, hue
    steps += [transforms.Cast(), *_last_steps(jitter, pca_noise, rand_gray, mean, std, dtype)]
    return _Steps(steps)


def create_bbox_augment(
    data_shape: Sequence[int],
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: _Statistic = None,
    std: _Statistic = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = CUBIC,
    max_aspect_ratio: float = 2,
    area_range: Sequence[float] = (0.3, 3.0),
    max_attempts: int = 50,
    pad_val: Sequence[float] = (127, 127, 127),
    dtype: DTypeLike = "float32",
) -> Block:
    """`create_image_augment` for an image and its boxes.

    `rand_crop` and `rand_pad` are probabilities, and `area_range` bounds the scale of the two.
    """
    least, most = area_range
    steps: list[Block] = []
    if rand_crop > 0:
        limits = least, 1, max_aspect_ratio, None, max_attempts
        steps.append(bbox.ImageBboxRandomCropWithConstraints(rand_crop, *limits))
    if rand_mirror:
        steps.append(bbox.ImageBboxRandomFlipLeftRight())
    if rand_pad > 0:
        steps.append(bbox.ImageBboxRandomExpand(rand_pad, most, pad_val))
    steps.append(bbox.ImageBboxResize(data_shape[2], data_shape[1], inter_method))
    jitter = brightness, contrast, saturation, hue
    return _Steps([*steps, *_last_steps(jitter, pca_noise, rand_gray, mean, std, dtype)])


class BboxLabelTransform(Block):
    """Turns a record's label into rows of left, top, right, bottom, class and any further numbers.

    The label starts with the lengths of its header and of an object. Each object starts with its
    class, and with `coord_normalized` its corners are shares of the image's sides.
    """

    def __init__(self, coord_normalized: bool = True) -> None:
        super().__init__()
        self._is_normalized = coord_normalized

    def forward(self, img: BaseArray, label: ArrayLike) -> tuple[BaseArray, BaseArray]:
        numbers = values_of(label).astype("float32").ravel()
        header, width = map(int, numbers[:2]) if len(numbers) >= 2 else (0, 0)
        if not 2 <= header <= len(numbers) or width < 5 or (len(numbers) - header) % width:
            raise ArgumentError(
                f"a label of {len(numbers)} numbers that starts with {numbers[:2]} is not a header "
                "followed by objects of 5 or more numbers"
            )
        boxes = numbers[header:].reshape(-1, width)[:, [1, 2, 3, 4, 0, *range(5, width)]]
        if self._is_normalized:
            boxes[:, :4] *= numpy.tile(img.shape[1::-1], 2)
        return img, adopted(boxes)


class _Loader:
    _loader: DataLoader

    def __iter__(self) -> Iterator[Any]:
        return iter(self._loader)

    def __len__(self) -> int:
        return len(self._loader)


def _images(
    path_imgrec: Path | None, path_imglist: Path | None, imglist: object, root: Path
) -> Dataset:
    if path_imgrec:
        return ImageRecordDataset(path_imgrec)
    if not path_imglist and imglist is None:
        raise ArgumentError("say where the images are, with path_imgrec, path_imglist or imglist")
    return ImageListDataset(root, os.fspath(path_imglist) if path_imglist else imglist)


def _augmenter(
    given: _Augmenters, create: Callable[..., Block], shape: Sequence[int], **options: object
) -> Block:
    if len(shape) != 3 or shape[0] != 3:
        raise ArgumentError(f"data_shape must be (3, height, width), not {shape}")
    if given is None:
        return create(shape, **options)
    return given if isinstance(given, Block) else _Steps(given)


class ImageDataLoader(_Loader):
    """Batches of images and labels, from records, a `.lst` file or a list of `[label, name]`.

    Without `aug_list`, further keywords go to `create_image_augment`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: _Augmenters = None,
        imglist: Sequence[Sequence[object]] | None = None,
        dtype: DTypeLike = "float32",
        shuffle: bool = False,
        sampler: Sampler | None = None,
        last_batch: str | None = None,
        batch_sampler: Sampler | None = None,
        batchify_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        try_nopython: bool | None = None,
        **kwargs: object,
    ) -> None:
        augment = _augmenter(aug_list, create_image_augment, data_shape, dtype=dtype, **kwargs)
        images = _images(path_imgrec, path_imglist, imglist, path_root)
        self._loader = DataLoader(
            images.shard(num_parts, part_index).transform_first(augment),
            *(batch_size, shuffle, sampler, last_batch, batch_sampler, batchify_fn),
            *(num_workers, pin_memory, pin_device_id, prefetch, thread_pool, timeout),
        )


class ImageBboxDataLoader(_Loader):
    """`ImageDataLoader` for the labels of `BboxLabelTransform`. Rows of -1 pad a batch's boxes.

    Without `aug_list`, further keywords go to `create_bbox_augment`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: _Augmenters = None,
        imglist: Sequence[Sequence[object]] | None = None,
        coord_normalized: bool = True,
        dtype: DTypeLike = "float32",
        shuffle: bool = False,
        sampler: Sampler | None = None,
        last_batch: str | None = None,
        batch_sampler: Sampler | None = None,
        batchify_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        try_nopython: bool | None = None,
        **kwargs: object,
    ) -> None:
        augment = _augmenter(aug_list, create_bbox_augment, data_shape, dtype=dtype, **kwargs)
        prepare = _Steps([BboxLabelTransform(coord_normalized), augment])
        images = _images(path_imgrec, path_imglist, imglist, path_root)
        batchify_fn = batchify_fn or batchify.Group(batchify.Stack(), batchify.Pad(-1))
        self._loader = DataLoader(
            images.shard(num_parts, part_index).transform(prepare),
            *(batch_size, shuffle, sampler, last_batch, batch_sampler, batchify_fn),
            *(num_workers, pin_memory, pin_device_id, prefetch, thread_pool, timeout),
        )
