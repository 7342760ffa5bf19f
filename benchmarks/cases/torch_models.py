"""The cases of `gluon_models`, in eager PyTorch, with their weights in the same order."""

import torch
from torch import nn
from torch.nn import functional

from benchmarks.cases.case import initial, labels, normal
from benchmarks.cases.torch_common import inference, training

# How far a block widens its input, its channels, how many there are, and the first one's stride.
MOBILENET_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class Residual(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


class Sequences(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


def _unit(inputs, outputs, size, stride=1, groups=1, activation=None):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    activations = [activation(inplace=True)] if activation else []
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *activations)


def _seeded(net):
    state = [item for item in net.state_dict().items() if item[1].is_floating_point()]
    for seed, (name, tensor) in enumerate(state, start=1):
        is_scale = name.endswith(("weight", "running_var"))
        tensor.copy_(torch.from_numpy(initial(seed, tensor.shape, is_scale)))
    return net


def _fitting(net, loss, x, target):
    batch = (x, torch.from_numpy(target))
    return training(lambda x, target: loss(net(x), target), list(net.parameters()), [batch])


def _classifier(layers, train, batch, side):
    net, x = _seeded(nn.Sequential(*layers)), torch.from_numpy(normal(0, batch, 3, side, side))
    if not train:
        return inference(net.eval(), [x])
    return _fitting(net, functional.cross_entropy, x, labels(batch, 1000))


def _regressor(net, train, shape):
    x = torch.from_numpy(normal(0, *shape))
    if not train:
        return inference(_seeded(net).eval(), [x])
    return _fitting(_seeded(net), lambda y, t: functional.mse_loss(y, t) / 2, x, normal(1, *shape))


def resnet18(**options):
    layers, inputs = [_unit(3, 64, 7, 2, activation=nn.ReLU), nn.MaxPool2d(3, 2, 1)], 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // inputs
        first = _unit(inputs, width, 3, stride, activation=nn.ReLU)
        shortcut = nn.Identity() if stride == 1 else _unit(inputs, width, 1, stride)
        layers += [Residual(first.append(_unit(width, width, 3)), shortcut), nn.ReLU(inplace=True)]
        inputs = width
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000)]
    return _classifier(layers + head, **options)


def mobilenet_v2(**options):
    layers, inputs = [_unit(3, 32, 3, 2, activation=nn.ReLU6)], 32
    for factor, width, count, first_stride in MOBILENET_STAGES:
        for stride in [first_stride] + [1] * (count - 1):
            wide = inputs * factor
            body = nn.Sequential(
                _unit(inputs, wide, 1, activation=nn.ReLU6),
                _unit(wide, wide, 3, stride, groups=wide, activation=nn.ReLU6),
                _unit(wide, width, 1),
            )
            layers.append(Residual(body, nn.Identity()) if inputs == width else body)
            inputs = width
    layers.append(_unit(inputs, 1280, 1, activation=nn.ReLU6))
    head = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(1280, 1000, 1, bias=False), nn.Flatten()]
    return _classifier(layers + head, **options)


def transformer(train, batch, length, width, heads, layers):
    options = {"dropout": 0, "activation": "gelu", "batch_first": True}
    stack = [nn.TransformerEncoderLayer(width, heads, 4 * width, **options) for _ in range(layers)]
    return _regressor(nn.Sequential(*stack), train, (batch, length, width))


def lstm(train, batch, length, width, layers):
    return _regressor(Sequences(width, width, layers), train, (length, batch, width))


def eager_convolution(batch, channels, side):
    x = torch.from_numpy(normal(0, batch, channels, side, side))
    return inference(_seeded(nn.Conv2d(channels, channels, 3, padding=1, bias=False)), [x])


def eager_pooling(batch, channels, side):
    x = torch.from_numpy(normal(0, batch, channels, side, side))
    return inference(nn.MaxPool2d(3, 2, 1), [x])


def eager_lstm(**sizes):
    return lstm(train=False, **sizes)
