"""SqueezeNet: modules that squeeze the channels, and expand them by two sizes of kernel."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Unpack

from opgraft._core.errors import RequirementError
from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo._assembly import branches, chain
from opgraft.gluon.model_zoo.model_store import _built

__all__ = ["SqueezeNet", "get_squeezenet", "squeezenet_spec"]

# The first convolution's channels and kernel, and the squeezed widths after each pooling.
squeezenet_spec = {
    "1.0": (96, 7, [[16, 16, 32], [32, 48, 48, 64], [64]]),
    "1.1": (64, 3, [[16, 16], [32, 32], [48, 48, 64, 64]]),
}


def _rectified(channels: int, kernel: int) -> nn.HybridSequential:
    return chain(nn.Conv2D(channels, kernel, padding=kernel // 2), nn.Activation("relu"))


def _fire(width: int) -> nn.HybridSequential:
    return chain(_rectified(width, 1), branches(_rectified(4 * width, 1), _rectified(4 * width, 3)))


class SqueezeNet(nn.HybridBlock):
    """SqueezeNet "1.0", or "1.1", which pools sooner."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        if version not in squeezenet_spec:
            raise RequirementError(f"SqueezeNet's versions are '1.0' and '1.1', not {version!r}")
        super().__init__(**kwargs)
        channels, kernel, stages = squeezenet_spec[version]
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, kernel, strides=2), nn.Activation("relu"))
            for widths in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, widths))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(*_rectified(classes, 1), nn.AvgPool2D(13), nn.Flatten())

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def get_squeezenet(
    version: str,
    pretrained: bool = False,
    ctx: Devices = None,
    root: Path | None = None,
    **kwargs: Any,
) -> nn.HybridBlock:
    """A SqueezeNet; if `pretrained`, with weights from the folder `root`."""
    return _built(SqueezeNet, f"squeezenet{version}", (version,), pretrained, ctx, root, **kwargs)
