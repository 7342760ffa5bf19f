"""Blocks that prepare images. Up to `ToTensor`, an image is (height, width, channels)."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft import image
from opgraft._arrays.host import values_of
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._operators.classic.vision.resampling import LINEAR
from opgraft.gluon.block import Block, HybridBlock
from opgraft.gluon.nn import HybridSequential, Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "HybridCompose",
    "HybridRandomApply",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomCrop",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomGray",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

_LUMINANCE = numpy.array([0.2989, 0.587, 0.114], "float32")


class _Transform(Block):
    """Changes its first argument, and passes on the others, such as a label."""

    def _change(self, x: BaseArray) -> BaseArray:
        raise NotImplementedError

    def forward(self, x: BaseArray, *args: object) -> Any:
        return (self._change(x), *args) if args else self._change(x)


class _Operator(HybridBlock):
    """A transform that is one operator of `nd.image`."""

    def __init__(self, operator: str, *attributes: object) -> None:
        super().__init__()
        self._operator, self._attributes = operator, attributes

    def _change(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return getattr(F.image, self._operator)(x, *self._attributes)

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol, *args: object) -> Any:
        return (self._change(F, x), *args) if args else self._change(F, x)


def _pair(size: Any) -> tuple[int, ...]:
    return (size, size) if numpy.ndim(size) == 0 else tuple(size)


def _around_one(amount: float) -> tuple[float, float]:
    return max(0, 1 - amount), 1 + amount


class Compose(Sequential):
    """Applies transforms in turn."""

    def __init__(self, transforms: Sequence[Block]) -> None:
        super().__init__()
        self.add(*transforms)

    def __getitem__(self, key: int | slice) -> Block:
        return Compose(list(self)[key]) if isinstance(key, slice) else list(self)[key]


class HybridCompose(HybridSequential):
    """Applies hybrid transforms in turn, as one graph."""

    def __init__(self, transforms: Sequence[HybridBlock]) -> None:
        super().__init__()
        if not all(isinstance(each, HybridBlock) for each in transforms):
            raise ArgumentError("HybridCompose takes only HybridBlocks; use Compose for others")
        self.add(*transforms)
        self.hybridize()


class RandomApply(Sequential):
    """Applies a transform with probability `p`."""

    def __init__(self, transforms: Callable[..., object], p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms, p

    def forward(self, x: BaseArray, *args: object) -> Any:
        if random.random() <= self.p:
            return self.transforms(x, *args)
        return (x, *args) if args else x


class HybridRandomApply(HybridSequential):
    """`RandomApply`, for a transform that can be hybridized and that keeps the shape and dtype."""

    def __init__(self, transforms: HybridBlock, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms, p

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol, *args: object) -> Any:
        is_chosen = F.random.uniform(shape=1) < self.p
        result = F.contrib.cond(is_chosen, lambda: self.transforms(x), lambda: x)
        return (result, *args) if args else result


class Cast(HybridBlock):
    """Converts to `dtype`."""

    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, *args: ArrayOrSymbol
    ) -> ArrayOrSymbol | tuple[ArrayOrSymbol, ...]:
        results = tuple(F.cast(each, self._dtype) for each in (x, *args))
        return results if args else results[0]


class ToTensor(_Operator):
    """Turns pixels from 0 to 255 into float32 from 0 to 1, shaped (channels, height, width)."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_Operator):
    """Subtracts `mean` from each channel of a tensor, and divides by `std`."""

    def __init__(self, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> None:
        super().__init__("normalize", *(values_of(x).tolist() for x in (mean, std)))


class Resize(_Operator):
    """Resizes to `size`, (width, height) or one side, which with `keep_ratio` is the shorter."""

    def __init__(
        self, size: int | Sequence[int], keep_ratio: bool = False, interpolation: int = LINEAR
    ) -> None:
        super().__init__("resize", size, keep_ratio, interpolation)


class RandomFlipLeftRight(_Operator):
    """Mirrors an image with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_left_right", p)


class RandomFlipTopBottom(_Operator):
    """Turns an image upside down with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_top_bottom", p)


class RandomBrightness(_Operator):
    """Multiplies the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", *_around_one(brightness))


class RandomContrast(_Operator):
    """Multiplies the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", *_around_one(contrast))


class RandomSaturation(_Operator):
    """Multiplies the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", *_around_one(saturation))


class RandomHue(_Operator):
    """Moves hues by up to `hue` turns of the colour wheel."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", *_around_one(hue))


class RandomColorJitter(_Operator):
    """Changes brightness, contrast, saturation and hue, in a random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__("random_color_jitter", brightness, contrast, saturation, hue)


class RandomLighting(_Operator):
    """Moves colours along ImageNet's principal components, with deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha)


class RandomGray(_Transform):
    """Turns an image grey with probability `p`. Either way the result is of floats."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def _change(self, x: BaseArray) -> BaseArray:
        x = x.astype("float32")
        if random.random() >= self.p:
            return x
        return (x * _LUMINANCE).sum(axis=-1, keepdims=True).repeat(3, axis=-1)


class CropResize(_Operator):
    """Takes the box at (`x`, `y`), and resizes it to `size` if that is given."""

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: int | Sequence[int] | None = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__("crop", x, y, width, height)
        self._size, self._method = size, LINEAR if interpolation is None else interpolation

    def _change(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        part = super()._change(F, x)
        return F.image.resize(part, self._size, False, self._method) if self._size else part


class CenterCrop(_Transform):
    """Takes the middle part of `size`, which is enlarged if the image is smaller."""

    def __init__(self, size: int | Sequence[int], interpolation: int = LINEAR) -> None:
        super().__init__()
        self._args = _pair(size), interpolation

    def _change(self, x: BaseArray) -> BaseArray:
        return image.center_crop(x, *self._args)[0]


class RandomCrop(_Transform):
    """Takes a random part of `size`, after adding margins of `pad` pixels."""

    def __init__(
        self,
        size: int | Sequence[int],
        pad: int | None = None,
        pad_value: float = 0,
        interpolation: int = LINEAR,
    ) -> None:
        super().__init__()
        self._args, self._pad, self._value = (_pair(size), interpolation), pad, pad_value

    def _change(self, x: BaseArray) -> BaseArray:
        if pad := self._pad:
            x = image.copyMakeBorder(x, pad, pad, pad, pad, value=self._value)
        return image.random_crop(x, *self._args)[0]


class RandomResizedCrop(_Transform):
    """Resizes to `size` a part with a random share of the area and a random aspect ratio."""

    def __init__(
        self,
        size: int | Sequence[int],
        scale: float | Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = LINEAR,
    ) -> None:
        super().__init__()
        self._args = _pair(size), scale, ratio, interpolation

    def _change(self, x: BaseArray) -> BaseArray:
        return image.random_size_crop(x, *self._args)[0]


class Rotate(_Transform):
    """Applies `image.imrotate` to a tensor."""

    def __init__(
        self, rotation_degrees: ArrayLike, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._args = rotation_degrees, zoom_in, zoom_out

    def _change(self, x: BaseArray) -> BaseArray:
        return image.imrotate(x, *self._args)


class RandomRotation(_Transform):
    """Applies `image.random_rotate` to a tensor, with probability `rotate_with_proba`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if angle_limits[0] >= angle_limits[1] or not 0 <= rotate_with_proba <= 1:
            raise ArgumentError("angle_limits must increase, and the probability be from 0 to 1")
        self._args, self._probability = (angle_limits, zoom_in, zoom_out), rotate_with_proba

    def _change(self, x: BaseArray) -> BaseArray:
        is_chosen = numpy.random.random() < self._probability
        return image.random_rotate(x, *self._args) if is_chosen else x
