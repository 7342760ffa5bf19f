"""Residual networks. Version 2 normalizes and activates before each convolution, not after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Unpack

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo.model_store import _built

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet_block_versions",
    "resnet_net_versions",
    "resnet_spec",
]

_NARROW, _WIDE = [64, 64, 128, 256, 512], [64, 256, 512, 1024, 2048]
# For each depth, the kind of block, the blocks in each stage, and the channels.
resnet_spec = {
    18: ("basic_block", [2, 2, 2, 2], _NARROW),
    34: ("basic_block", [3, 4, 6, 3], _NARROW),
    50: ("bottle_neck", [3, 4, 6, 3], _WIDE),
    101: ("bottle_neck", [3, 4, 23, 3], _WIDE),
    152: ("bottle_neck", [3, 8, 36, 3], _WIDE),
}


def _conv(channels: int, size: int, stride: int = 1, in_channels: int = 0) -> nn.Block:
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=False, in_channels=in_channels)


def _chain(*blocks: nn.Block) -> nn.HybridSequential:
    chain = nn.HybridSequential(prefix="")
    chain.add(*blocks)
    return chain


class _UnitV1(nn.HybridBlock):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        layers: list[nn.Block] = []
        for convolution in self._convolutions(channels, stride, in_channels):
            layers += convolution, nn.BatchNorm(), nn.Activation("relu")
        self.body = _chain(*layers[:-1])
        self.downsample = (
            _chain(_conv(channels, 1, stride, in_channels), nn.BatchNorm()) if downsample else None
        )

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        raise NotImplementedError

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        change = self.body(x)
        return F.Activation(change + (x if self.downsample is None else self.downsample(x)), "relu")


class BasicBlockV1(_UnitV1):
    """Two 3x3 convolutions, added to their input."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        return [_conv(channels, 3, stride, in_channels), _conv(channels, 3, 1, channels)]


class BottleneckV1(_UnitV1):
    """A narrow 3x3 convolution between two 1x1 ones, added to their input."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        narrow = channels // 4
        return [nn.Conv2D(narrow, 1, stride), _conv(narrow, 3, 1, narrow), nn.Conv2D(channels, 1)]


class _UnitV2(nn.HybridBlock):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        convolutions = self._convolutions(channels, stride, in_channels)
        for number, convolution in enumerate(convolutions, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", convolution)
        self._depth = len(convolutions)
        self.downsample = _conv(channels, 1, stride, in_channels) if downsample else None

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        raise NotImplementedError

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        shortcut = x
        for number in range(1, self._depth + 1):
            x = F.Activation(getattr(self, f"bn{number}")(x), "relu")
            if number == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{number}")(x)
        return x + shortcut


class BasicBlockV2(_UnitV2):
    """Two 3x3 convolutions, added to their input."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        return [_conv(channels, 3, stride, in_channels), _conv(channels, 3, 1, channels)]


class BottleneckV2(_UnitV2):
    """A narrow 3x3 convolution between two 1x1 ones, added to their input."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Block]:
        narrow = channels // 4
        return [_conv(narrow, 1), _conv(narrow, 3, stride, narrow), _conv(channels, 1)]


class _ResNet(nn.HybridBlock):
    def __init__(
        self,
        block: Callable[..., nn.Block],
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        if len(channels) != len(layers) + 1:
            raise ArgumentError("channels needs a number for the stem, then one for each stage")
        with self.name_scope():
            self.features = _chain(*self._opening(), *_stem(channels[0], thumbnail))
            for index, count in enumerate(layers):
                self.features.add(_stage(block, index, count, *channels[index : index + 2]))
            self.features.add(*self._closing())
            self.output = nn.Dense(classes, in_units=channels[-1])

    def _opening(self) -> list[nn.Block]:
        return []

    def _closing(self) -> list[nn.Block]:
        return [nn.GlobalAvgPool2D()]

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def _stem(channels: int, thumbnail: bool) -> list[nn.Block]:
    if thumbnail:
        return [_conv(channels, 3)]
    return [_conv(channels, 7, 2), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1)]


def _stage(
    block: Callable[..., nn.Block], index: int, count: int, before: int, after: int
) -> nn.Block:
    stage = nn.HybridSequential(prefix=f"stage{index + 1}_")
    with stage.name_scope():
        stage.add(block(after, 2 if index else 1, after != before, in_channels=before, prefix=""))
        stage.add(*(block(after, 1, False, in_channels=after, prefix="") for _ in range(count - 1)))
    return stage


class ResNetV1(_ResNet):
    """Stages of `layers` blocks each. With `thumbnail`, the stem does not shrink the image."""


class ResNetV2(_ResNet):
    """`ResNetV1` for blocks of version 2. It also standardises its input."""

    def _opening(self) -> list[nn.Block]:
        return [nn.BatchNorm(scale=False, center=False)]

    def _closing(self) -> list[nn.Block]:
        return [nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Flatten()]


resnet_net_versions = [ResNetV1, ResNetV2]
resnet_block_versions: list[dict[str, type[nn.HybridBlock]]] = [
    {"basic_block": BasicBlockV1, "bottle_neck": BottleneckV1},
    {"basic_block": BasicBlockV2, "bottle_neck": BottleneckV2},
]


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A ResNet of version 1 or 2; if `pretrained`, with weights from the folder `root`."""
    if version not in (1, 2) or num_layers not in resnet_spec:
        raise RequirementError(
            f"a ResNet has version 1 or 2, and one of {list(resnet_spec)} layers"
        )
    kind, *sizes = resnet_spec[num_layers]
    model, block = resnet_net_versions[version - 1], resnet_block_versions[version - 1][str(kind)]
    name = f"resnet{num_layers}_v{version}"
    return _built(model, name, (block, *sizes), pretrained, ctx, root, **kwargs)
