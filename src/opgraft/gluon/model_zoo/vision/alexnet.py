"""AlexNet: five convolutions and three dense layers."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Unpack

from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo._assembly import chain
from opgraft.gluon.model_zoo.model_store import _built

__all__ = ["AlexNet", "alexnet"]


class AlexNet(nn.HybridBlock):
    """The network of Krizhevsky, Sutskever and Hinton, in its form for one device."""

    def __init__(self, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(
                nn.Conv2D(64, 11, strides=4, padding=2, activation="relu"),
                nn.MaxPool2D(3, 2),
                nn.Conv2D(192, 5, padding=2, activation="relu"),
                nn.MaxPool2D(3, 2),
                *(nn.Conv2D(width, 3, padding=1, activation="relu") for width in (384, 256, 256)),
                nn.MaxPool2D(3, 2),
                nn.Flatten(),
            )
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def alexnet(
    pretrained: bool = False, ctx: Devices = None, root: Path | None = None, **kwargs: Any
) -> nn.HybridBlock:
    """AlexNet; if `pretrained`, with weights from the folder `root`."""
    return _built(AlexNet, "alexnet", (), pretrained, ctx, root, **kwargs)
