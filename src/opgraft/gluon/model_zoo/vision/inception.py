"""Inception v3: modules of parallel branches, for images of 299 by 299 pixels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, Unpack

from opgraft._formats.files import Path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon import nn
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Devices
from opgraft.gluon.model_zoo._assembly import branches, chain
from opgraft.gluon.model_zoo.model_store import _built
from opgraft.gluon.nn._convolution import Sizes

__all__ = ["Inception3", "inception_v3"]


def _conv(channels: int, kernel: Sizes, strides: int = 1, padding: Sizes = 0) -> nn.Block:
    conv = nn.Conv2D(channels, kernel, strides, padding, use_bias=False)
    return chain(conv, nn.BatchNorm(epsilon=0.001), nn.Activation("relu"))


def _same(channels: int, height: int, width: int) -> nn.Block:
    return _conv(channels, (height, width), padding=(height // 2, width // 2))


def _averaged(channels: int) -> nn.Block:
    return chain(nn.AvgPool2D(3, 1, padding=1), _conv(channels, 1))


def _fine(pooled: int) -> list[nn.Block]:
    return [
        chain(_conv(64, 1)),
        chain(_conv(48, 1), _same(64, 5, 5)),
        chain(_conv(64, 1), _same(96, 3, 3), _same(96, 3, 3)),
        _averaged(pooled),
    ]


def _first_reduction() -> list[nn.Block]:
    return [
        chain(_conv(384, 3, 2)),
        chain(_conv(64, 1), _same(96, 3, 3), _conv(96, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _middle(n: int) -> list[nn.Block]:
    return [
        chain(_conv(192, 1)),
        chain(_conv(n, 1), _same(n, 1, 7), _same(192, 7, 1)),
        chain(_conv(n, 1), _same(n, 7, 1), _same(n, 1, 7), _same(n, 7, 1), _same(192, 1, 7)),
        _averaged(192),
    ]


def _second_reduction() -> list[nn.Block]:
    return [
        chain(_conv(192, 1), _conv(320, 3, 2)),
        chain(_conv(192, 1), _same(192, 1, 7), _same(192, 7, 1), _conv(192, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _coarse() -> list[nn.Block]:
    def fork() -> nn.Block:
        return branches(chain(_same(384, 1, 3)), chain(_same(384, 3, 1)))

    return [
        chain(_conv(320, 1)),
        chain(chain(_conv(384, 1)), fork()),
        chain(chain(_conv(448, 1), _same(384, 3, 3)), fork()),
        _averaged(192),
    ]


_MODULES: dict[str, Callable[[], list[nn.Block]]] = {
    **{f"A{i}_": partial(_fine, pooled) for i, pooled in enumerate((32, 64, 64), 1)},
    "B_": _first_reduction,
    **{f"C{i}_": partial(_middle, width) for i, width in enumerate((128, 160, 160, 192), 1)},
    "D_": _second_reduction,
    "E1_": _coarse,
    "E2_": _coarse,
}


class Inception3(nn.HybridBlock):
    """Inception v3, without the auxiliary classifier."""

    def __init__(self, classes: int = 1000, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_conv(32, 3, 2), _conv(32, 3), _same(64, 3, 3))
            self.features.add(nn.MaxPool2D(3, 2), _conv(80, 1), _conv(192, 3), nn.MaxPool2D(3, 2))
            for prefix, make in _MODULES.items():
                module = nn.HybridConcatenate(axis=1, prefix=prefix)
                with module.name_scope():
                    module.add(*make())
                self.features.add(module)
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return self.output(self.features(x))


def inception_v3(
    pretrained: bool = False, ctx: Devices = None, root: Path | None = None, **kwargs: Any
) -> nn.HybridBlock:
    """Inception v3; if `pretrained`, with weights from the folder `root`."""
    return _built(Inception3, "inceptionv3", (), pretrained, ctx, root, **kwargs)
