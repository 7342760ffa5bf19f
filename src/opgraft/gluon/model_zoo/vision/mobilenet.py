"""MobileNets, which convolve each channel alone and mix channels with 1x1 convolutions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, Unpack

from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo.model_store import _built

__all__ = [
    "RELU6",
    "LinearBottleneck",
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
]

# For each stage, its channels, its number of units, and the stride of the first unit.
_STAGES_V1 = (64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)
_STAGES_V2 = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)


def _units(
    stages: Iterable[tuple[int, int, int]], multiplier: float
) -> Iterator[tuple[int, int, int]]:
    """The channels before and after each unit, and its stride."""
    before = int(32 * multiplier)
    for channels, count, stride in stages:
        for index in range(count):
            yield before, (before := int(channels * multiplier)), 1 if index else stride


def _normalized(channels: int, size: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Block]:
    convolution = nn.Conv2D(channels, size, stride, size // 2, groups=groups, use_bias=False)
    return [convolution, nn.BatchNorm()]


class RELU6(nn.HybridBlock):
    """Clips to between 0 and 6."""

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.clip(x, 0, 6, name="relu6")


class LinearBottleneck(nn.HybridBlock):
    """Widens by `t`, convolves each channel and narrows. It adds its input, if that fits."""

    def __init__(
        self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        self.use_shortcut, wide = stride == 1 and in_channels == channels, in_channels * t
        with self.name_scope():
            self.out = nn.HybridSequential()
            self.out.add(*_normalized(wide), RELU6(), *_normalized(wide, 3, stride, wide), RELU6())
            self.out.add(*_normalized(channels))

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.out(x) + x if self.use_shortcut else self.out(x)


class MobileNet(nn.HybridBlock):
    """The first MobileNet. `multiplier` scales the number of channels."""

    def __init__(
        self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="")
            self.features.add(*_normalized(int(32 * multiplier), 3, 2), nn.Activation("relu"))
            for before, after, stride in _units(_STAGES_V1, multiplier):
                self.features.add(*_normalized(before, 3, stride, before), nn.Activation("relu"))
                self.features.add(*_normalized(after), nn.Activation("relu"))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


class MobileNetV2(nn.HybridBlock):
    """The MobileNet of linear bottlenecks. `multiplier` scales the number of channels."""

    def __init__(
        self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="features_")
            self.output = nn.HybridSequential(prefix="output_")
        with self.features.name_scope():
            self.features.add(*_normalized(int(32 * multiplier), 3, 2), RELU6())
            for index, (before, after, stride) in enumerate(_units(_STAGES_V2, multiplier)):
                self.features.add(LinearBottleneck(before, after, 6 if index else 1, stride))
            last = int(1280 * max(multiplier, 1))
            self.features.add(*_normalized(last), RELU6(), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def get_mobilenet(
    multiplier: float,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A `MobileNet`; if `pretrained`, with weights from the folder `root`."""
    name = f"mobilenet{float(multiplier)}"
    return _built(MobileNet, name, (multiplier,), pretrained, ctx, root, **kwargs)


def get_mobilenet_v2(
    multiplier: float,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A `MobileNetV2`; if `pretrained`, with weights from the folder `root`."""
    name = f"mobilenetv2_{float(multiplier)}"
    return _built(MobileNetV2, name, (multiplier,), pretrained, ctx, root, **kwargs)
