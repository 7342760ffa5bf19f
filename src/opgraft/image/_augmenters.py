"""Augmenters: objects that change an image, usually at random."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft import ndarray as nd
from opgraft._arrays.host import values_of
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.vision.pixels import EIGENVALUES, EIGENVECTORS, LUMINANCE
from opgraft._operators.classic.vision.resampling import CUBIC
from opgraft.image import _functions as functions
from opgraft.image._functions import Range, Size

_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
_TO_YIQ = numpy.array([LUMINANCE, (0.596, -0.274, -0.321), (0.211, -0.523, 0.311)])
_FROM_YIQ = numpy.array([(1, 0.956, 0.621), (1, -0.272, -0.647), (1, -1.107, 1.705)])


class Described:
    """What can describe itself by the keywords that it was made with."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in kwargs.items()}

    def dumps(self) -> str | list[object]:
        """The class's name and its arguments, as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])


class Augmenter(Described):
    """The base of augmenters. A subclass defines `__call__`."""

    def __call__(self, src: BaseArray) -> BaseArray:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Applies augmenters in turn."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> str | list[object]:
        return [type(self).__name__.lower(), [each.dumps() for each in self.ts]]

    def __call__(self, src: BaseArray) -> BaseArray:
        for augment in self.ts:
            src = augment(src)
        return src


class RandomOrderAug(SequentialAug):
    """Applies augmenters in a random order."""

    def __call__(self, src: BaseArray) -> BaseArray:
        random.shuffle(self.ts)
        return super().__call__(src)


class _SizedAug(Augmenter):
    def __init__(self, size: Any, interp: int = CUBIC) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp


class ResizeAug(_SizedAug):
    """Resizes the shorter side to `size`."""

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_SizedAug):
    """Resizes to `size`, whatever the proportions."""

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_SizedAug):
    """Takes a random part of `size`."""

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_SizedAug):
    """Takes the middle part of `size`."""

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Applies `random_size_crop`."""

    def __init__(
        self,
        size: Size,
        area: Range,
        ratio: Sequence[float],
        interp: int = CUBIC,
        *,
        min_area: float | None = None,
    ) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)
        self.size, self.ratio, self.interp = size, ratio, interp
        self.area = area if min_area is None else min_area

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _factor(amount: float) -> float:
    return 1 + random.uniform(-amount, amount)


def _mixed(src: BaseArray, matrix: ArrayLike) -> BaseArray:
    """Each pixel multiplied by a matrix, in floats."""
    floats = functions.color_normalize(src, None)
    return nd.dot(floats, nd.array(numpy.transpose(matrix), floats.device, floats.dtype))


class BrightnessJitterAug(Augmenter):
    """Multiplies pixels by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.color_normalize(src, None) * _factor(self.brightness)


class ContrastJitterAug(Augmenter):
    """Multiplies distances from the mean grey by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: BaseArray) -> BaseArray:
        factor, floats = _factor(self.contrast), functions.color_normalize(src, None)
        return floats * factor + _mixed(floats, [LUMINANCE]).mean() * (1 - factor)


class SaturationJitterAug(Augmenter):
    """Multiplies each pixel's distance from grey by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: BaseArray) -> BaseArray:
        factor = _factor(self.saturation)
        return _mixed(src, factor * numpy.eye(3) + numpy.multiply(1 - factor, LUMINANCE))


class HueJitterAug(Augmenter):
    """Rotates hues by up to `hue` half turns."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: BaseArray) -> BaseArray:
        angle = random.uniform(-self.hue, self.hue) * math.pi
        cos, sin = math.cos(angle), math.sin(angle)
        return _mixed(src, _FROM_YIQ @ [(1, 0, 0), (0, cos, -sin), (0, sin, cos)] @ _TO_YIQ)


class RandomGrayAug(Augmenter):
    """Turns an image grey with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: BaseArray) -> BaseArray:
        return _mixed(src, [(0.21, 0.72, 0.07)] * 3) if random.random() < self.p else src


class HorizontalFlipAug(Augmenter):
    """Mirrors an image with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: BaseArray) -> BaseArray:
        return nd.image.flip_left_right(src) if random.random() < self.p else src


class ColorJitterAug(RandomOrderAug):
    """Changes brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        amounts = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(amount) for kind, amount in amounts if amount > 0])


class LightingAug(Augmenter):
    """Moves colours along their principal components by normal draws, as in AlexNet."""

    def __init__(self, alphastd: float, eigval: ArrayLike, eigvec: ArrayLike) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)
        self.alphastd, self.eigval, self.eigvec = alphastd, eigval, eigvec

    def __call__(self, src: BaseArray) -> BaseArray:
        alpha = numpy.random.normal(0, self.alphastd, 3)
        shift = (values_of(self.eigvec) * alpha) @ values_of(self.eigval)
        return functions.color_normalize(src, nd.array(-shift))


class ColorNormalizeAug(Augmenter):
    """Applies `color_normalize`."""

    def __init__(self, mean: ArrayLike | None, std: ArrayLike | None) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = (None if x is None else nd.array(x) for x in (mean, std))

    def __call__(self, src: BaseArray) -> BaseArray:
        return functions.color_normalize(src, self.mean, self.std)


class CastAug(Augmenter):
    """Converts to the dtype `typ`."""

    def __init__(self, typ: DTypeLike = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: BaseArray) -> BaseArray:
        return src.astype(self.typ)


def colour_augmenters(
    mean: ArrayLike | None,
    std: ArrayLike | None,
    brightness: float,
    contrast: float,
    saturation: float,
    hue: float,
    pca_noise: float,
    rand_gray: float,
) -> list[Augmenter]:
    """The steps that follow the geometric ones, from the conversion to floats on."""
    steps: list[Augmenter] = [CastAug()]
    if brightness or contrast or saturation:
        steps.append(ColorJitterAug(brightness, contrast, saturation))
    if hue:
        steps.append(HueJitterAug(hue))
    if pca_noise > 0:
        steps.append(LightingAug(pca_noise, EIGENVALUES, EIGENVECTORS))
    if rand_gray > 0:
        steps.append(RandomGrayAug(rand_gray))
    mean, std = _IMAGENET_MEAN if mean is True else mean, _IMAGENET_STD if std is True else std
    if any(x is not None and values_of(x).shape[:1] not in ((1,), (3,)) for x in (mean, std)):
        raise ArgumentError("mean and std must be True, None, or arrays of 1 or 3 numbers")
    return steps if mean is None and std is None else [*steps, ColorNormalizeAug(mean, std)]


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = CUBIC,
) -> list[Augmenter]:
    """The usual steps to `data_shape`, (channels, height, width).

    A `mean` or `std` of True is ImageNet's.
    """
    size = data_shape[2], data_shape[1]
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize and not rand_crop:
        raise RequirementError("rand_resize needs rand_crop")
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    return steps + colour_augmenters(
        mean, std, brightness, contrast, saturation, hue, pca_noise, rand_gray
    )
