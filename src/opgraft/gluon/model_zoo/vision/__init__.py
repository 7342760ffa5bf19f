"""Image classifiers, whose parameters have the names that MXNet gives them.

Each has a function, such as `resnet50_v1`, `vgg16_bn` or `mobilenet_v2_1_0`, which takes
`classes`, `pretrained`, `ctx` and `root`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from opgraft._core.errors import ArgumentError
from opgraft.gluon.model_zoo.vision import densenet, mobilenet, resnet, squeezenet, vgg
from opgraft.gluon.model_zoo.vision.alexnet import AlexNet, alexnet
from opgraft.gluon.model_zoo.vision.densenet import DenseNet
from opgraft.gluon.model_zoo.vision.inception import Inception3, inception_v3
from opgraft.gluon.model_zoo.vision.mobilenet import (
    MobileNet,
    MobileNetV2,
    get_mobilenet,
    get_mobilenet_v2,
)
from opgraft.gluon.model_zoo.vision.resnet import (
    BasicBlockV1,
    BasicBlockV2,
    BottleneckV1,
    BottleneckV2,
    ResNetV1,
    ResNetV2,
    get_resnet,
)
from opgraft.gluon.model_zoo.vision.squeezenet import SqueezeNet
from opgraft.gluon.model_zoo.vision.vgg import VGG, get_vgg
from opgraft.gluon.nn import HybridBlock

__all__ = [
    "VGG",
    "AlexNet",
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "DenseNet",
    "Inception3",
    "MobileNet",
    "MobileNetV2",
    "ResNetV1",
    "ResNetV2",
    "SqueezeNet",
    "alexnet",
    "get_mobilenet",
    "get_mobilenet_v2",
    "get_model",
    "get_resnet",
    "get_vgg",
    "inception_v3",
]

_MODELS: dict[str, Callable[..., HybridBlock]] = {}


def get_model(name: str, **kwargs: Any) -> HybridBlock:
    """A model by its name, such as "resnet50_v1", "vgg16_bn" or "mobilenetv2_1.0"."""
    if name.lower() not in _MODELS:
        raise ArgumentError(f"no model named {name!r} is provided; there are {', '.join(_MODELS)}")
    return _MODELS[name.lower()](**kwargs)


def _offer(family: ModuleType, name: str, make: Callable[..., HybridBlock]) -> None:
    function = make.__name__ = name.replace(".", "_").replace("netv2", "net_v2")
    _MODELS[name] = globals()[function] = vars(family)[function] = make
    __all__.append(function)
    family.__all__.append(function)


for _depth in resnet.resnet_spec:
    _offer(resnet, f"resnet{_depth}_v1", partial(get_resnet, 1, _depth))
    _offer(resnet, f"resnet{_depth}_v2", partial(get_resnet, 2, _depth))
for _depth in vgg.vgg_spec:
    _offer(vgg, f"vgg{_depth}", partial(get_vgg, _depth))
    _offer(vgg, f"vgg{_depth}_bn", partial(get_vgg, _depth, batch_norm=True))
for _width in 0.25, 0.5, 0.75, 1.0:
    _offer(mobilenet, f"mobilenet{_width}", partial(get_mobilenet, _width))
    _offer(mobilenet, f"mobilenetv2_{_width}", partial(get_mobilenet_v2, _width))
for _depth in densenet.densenet_spec:
    _offer(densenet, f"densenet{_depth}", partial(densenet.get_densenet, _depth))
for _version in squeezenet.squeezenet_spec:
    _offer(squeezenet, f"squeezenet{_version}", partial(squeezenet.get_squeezenet, _version))
_MODELS.update(alexnet=alexnet, inceptionv3=inception_v3)
