"""The shapes of a model's inputs, which its files rarely say, from the layers that they reach."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from opgraft._core.errors import ArgumentError
from opgraft._export.onnx.tracing import Pattern
from opgraft._operators.classic.nn.recurrent import Network as Recurrent
from opgraft._symbol.composition import Port, SymbolNode, ordered, with_defaults
from opgraft._symbol.inference.refusal import unless_refused
from opgraft._symbol.inference.shapes import declared_shape
from opgraft.gluon._network import Network

Guess = tuple[tuple[int, ...], Pattern]  # An example, and which of its lengths nothing decides.

_BATCH, _STEPS = 2, 8
_SIDES = 224, 112, 128, 256, 299, 96, 64, 48, 32, 28, 24, 16, 12, 8, 4, 160, 192, 320, 384, 512
_MOST_TRIALS = 100


def guessed(network: Network) -> dict[str, Guess]:
    """The first guesses with which shapes can be inferred throughout the network."""
    nodes, names = ordered(network.symbol._ports), network.inputs
    variables = {node.name: node for node in nodes if node.operator is None}
    sizes = {name: network.weights[name].shape for name in variables if name not in names}
    choices = itertools.product(*(_guesses(network, nodes, variables[name]) for name in names))
    for choice in itertools.islice(choices, _MOST_TRIALS):
        guesses = dict(zip(names, choice, strict=True))
        with unless_refused():
            network.symbol.infer_shape_partial(**sizes, **{k: x for k, (x, _) in guesses.items()})
            return guesses
    raise ArgumentError(
        f"the files do not say what shapes it takes; give a --shape for {', '.join(names)}"
    )


def _guesses(network: Network, nodes: list[SymbolNode], variable: SymbolNode) -> Iterator[Guess]:
    if (declared := declared_shape(variable)) and all(declared[1:]):
        yield tuple(n or _BATCH for n in declared), (None, *declared[1:])
    reached = {variable}
    for node in nodes:
        if any(port.node in reached for port in node.inputs):
            reached.add(node)
            if node.inputs[0].node in reached and (found := list(_taken_by(network, node))):
                yield from found
                break
    yield (_BATCH,), (None,)
    yield (_BATCH, _STEPS), (None, None)


def _taken_by(network: Network, layer: SymbolNode) -> Iterator[Guess]:
    assert layer.operator is not None
    how = with_defaults(layer.operator, layer.arguments)
    port = how.get("weight") or how.get("parameters")
    weight = network.weights.get(port.node.name) if type(port) is Port else None
    match layer.operator.name, weight and weight.shape:
        case "Convolution", (_, width, *kernel) if (how["layout"] or "NC")[1] == "C":
            channels, rank = width * how["num_group"], len(kernel)
            for side in _SIDES if rank < 3 else sorted(_SIDES):
                yield (_BATCH, channels, *[side] * rank), (None, channels, *[None] * rank)
        case "FullyConnected", (_, width):
            yield (_BATCH, width), (None, width)
            yield (_BATCH, _STEPS, width), (None, None, width)
        case "Embedding", _:
            yield (_BATCH, _STEPS), (None, None)
        case "RNN", _:
            cells = Recurrent(*(how[name] for name in Recurrent._fields))
            yield from _sequences(network, layer, cells)


def _sequences(network: Network, layer: SymbolNode, cells: Recurrent) -> Iterator[Guess]:
    """Its parameters may be one vector, or joined from several. MXNet 2 fixes its batch size."""
    parts = ordered([layer.arguments["parameters"]])
    size = sum(network.weights[x.name].data.size for x in parts if x.name in network.weights)
    features = (size - cells.size(0)) // (cells.size(1) - cells.size(0))
    yield (_BATCH, _STEPS, features), (None, None, features)
    if shape := layer.arguments["state"].node.arguments.get("shape"):
        yield (_STEPS, shape[1], features), (None, shape[1], features)
        yield (shape[1], _STEPS, features), (shape[1], None, features)
