"""DenseNet: stages in which each layer adds its output to the channels that it was given."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Unpack

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo._assembly import branches, chain
from opgraft.gluon.model_zoo.model_store import _built

__all__ = ["DenseNet", "densenet_spec", "get_densenet"]

densenet_spec = {
    121: (64, 32, [6, 12, 24, 16]),
    161: (96, 48, [6, 12, 36, 24]),
    169: (64, 32, [6, 12, 32, 32]),
    201: (64, 32, [6, 12, 48, 32]),
}


def _preactivated(channels: int, kernel: int) -> list[nn.Block]:
    norm, relu = nn.BatchNorm(), nn.Activation("relu")
    return [norm, relu, nn.Conv2D(channels, kernel, padding=kernel // 2, use_bias=False)]


def _growing(growth_rate: int, bn_size: int, dropout: float) -> nn.Block:
    new = chain(*_preactivated(bn_size * growth_rate, 1), *_preactivated(growth_rate, 3))
    if dropout:
        new.add(nn.Dropout(dropout))
    return branches(nn.Identity(), new)


class DenseNet(nn.HybridBlock):
    """Stages of `block_config` layers, each of which adds `growth_rate` channels.

    A layer's bottleneck is `bn_size` times as wide as what it adds.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            self.features = chain(
                nn.Conv2D(channels, 7, strides=2, padding=3, use_bias=False),
                nn.BatchNorm(),
                nn.Activation("relu"),
                nn.MaxPool2D(3, 2, padding=1),
            )
            for number, count in enumerate(block_config, 1):
                if number > 1:
                    channels //= 2
                    self.features.add(chain(*_preactivated(channels, 1), nn.AvgPool2D(2)))
                stage = nn.HybridSequential(prefix=f"stage{number}_")
                with stage.name_scope():
                    stage.add(*(_growing(growth_rate, bn_size, dropout) for _ in range(count)))
                self.features.add(stage)
                channels += count * growth_rate
            self.features.add(nn.BatchNorm(), nn.Activation("relu"), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def get_densenet(
    num_layers: int,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A DenseNet; if `pretrained`, with weights from the folder `root`."""
    if num_layers not in densenet_spec:
        raise ArgumentError(f"a DenseNet has one of {list(densenet_spec)} layers, not {num_layers}")
    name, arguments = f"densenet{num_layers}", densenet_spec[num_layers]
    return _built(DenseNet, name, arguments, pretrained, ctx, root, **kwargs)
