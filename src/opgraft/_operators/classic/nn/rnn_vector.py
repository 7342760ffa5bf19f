"""The parameter vector of the `RNN` operator, as named matrices and biases."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from opgraft._core.errors import RequirementError
from opgraft._core.types import Shape
from opgraft._operators.classic.nn.recurrent import Network

GATE_NAMES: dict[str, tuple[str, ...]] = {
    "rnn_relu": ("",),
    "rnn_tanh": ("",),
    "lstm": ("_i", "_f", "_c", "_o"),
    "gru": ("_r", "_z", "_o"),
}


def part_shapes(network: Network, features: int) -> dict[str, Shape]:
    """The shapes of the parts, by names such as "r0_i2h_bias", in the vector's order."""
    shapes = {}
    for cell, role, shape in network.shapes(features):
        layer, direction = divmod(cell, network.directions)
        kind = role if role.endswith("bias") else f"{role}_weight"
        shapes[f"{'lr'[direction]}{layer}_{kind}"] = shape
    return shapes


def gate_shapes(network: Network, features: int) -> dict[str, Shape]:
    """`part_shapes`, with each part divided among the gates, as in "r0_i2h_f_bias"."""
    shapes = {}
    for part, shape in part_shapes(network, features).items():
        stem, _, kind = part.rpartition("_")
        for gate in GATE_NAMES[network.mode]:
            shapes[f"{stem}{gate}_{kind}"] = (network.state_size, *shape[1:])
    return shapes


def features_of(network: Network, length: int) -> int:
    """The width of the input for which the vector has this length."""
    fixed = network.size(0)
    features, rest = divmod(length - fixed, network.size(1) - fixed)
    if rest or features < 1:
        raise RequirementError(f"no width of input gives this network {length} parameters")
    return features


def views(vector: Any, shapes: Mapping[str, Shape]) -> Iterator[tuple[str, Any]]:
    """The parts of `vector` by name, as classic arrays that share its memory."""
    start = 0
    for name, shape in shapes.items():
        yield name, vector.as_nd_ndarray()[start : start + math.prod(shape)].reshape(shape)
        start += math.prod(shape)
