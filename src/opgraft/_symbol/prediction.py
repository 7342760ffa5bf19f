"""A symbol as prediction uses it."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._symbol.composition import Port, ordered, rebuilt

LOSS_HEADS = {
    "LinearRegressionOutput",
    "LogisticRegressionOutput",
    "MAERegressionOutput",
    "SVMOutput",
    "Softmax",
    "SoftmaxOutput",
}


def without_labels(ports: Sequence[Port]) -> list[Port]:
    """A copy whose loss heads are not told what is right."""
    copies = rebuilt(ports, {})
    for node in ordered(copies):
        if node.operator is not None and node.operator.name in LOSS_HEADS:
            node.arguments = {**node.arguments, "label": None}
    return copies


def told_apart(names: Sequence[str]) -> list[str]:
    """The names of outputs, with its position after each that is repeated."""
    return [f"{name}_{n}" if names.count(name) > 1 else name for n, name in enumerate(names)]
