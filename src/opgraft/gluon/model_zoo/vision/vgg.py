"""VGG: stages of 3x3 convolutions, each of which halves the image."""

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
from opgraft.gluon.model_zoo.model_store import _built
from opgraft.initializer import Xavier

__all__ = ["VGG", "get_vgg", "vgg_spec"]

_FILTERS = [64, 128, 256, 512, 512]
vgg_spec = {
    11: ([1, 1, 2, 2, 2], _FILTERS),
    13: ([2, 2, 2, 2, 2], _FILTERS),
    16: ([2, 2, 3, 3, 3], _FILTERS),
    19: ([2, 2, 4, 4, 4], _FILTERS),
}


class VGG(nn.HybridBlock):
    """Stages of `layers` convolutions with `filters` channels, then three dense layers."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        he = Xavier(rnd_type="gaussian", factor_type="out", magnitude=2)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="")
            for count, channels in zip(layers, filters, strict=True):
                for _ in range(count):
                    self.features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=he))
                    if batch_norm:
                        self.features.add(nn.BatchNorm())
                    self.features.add(nn.Activation("relu"))
                self.features.add(nn.MaxPool2D(strides=2))
            for _ in range(2):
                self.features.add(
                    nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5)
                )
            self.output = nn.Dense(classes, weight_initializer="normal")

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def get_vgg(
    num_layers: int,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A VGG network; if `pretrained`, with weights from the folder `root`."""
    if num_layers not in vgg_spec:
        raise ArgumentError(f"a VGG network has one of {list(vgg_spec)} layers, not {num_layers}")
    name = f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}"
    return _built(VGG, name, vgg_spec[num_layers], pretrained, ctx, root, **kwargs)
