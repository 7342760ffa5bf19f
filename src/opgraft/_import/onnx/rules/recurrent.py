"""Recurrent layers, a direction at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._import.onnx import flow
from opgraft._import.onnx.rules.indexing import reversed_in_time
from opgraft._import.onnx.table import Ints, rule
from opgraft._import.onnx.tensors import Kind, Tensor, call, nd, np, positions

Direction = Literal["forward", "reverse", "bidirectional"]
Names = tuple[str, ...]


class Cell(NamedTuple):
    """The parameters of one direction, each with an axis of gates in front."""

    input_weight: Tensor
    own_weight: Tensor
    input_bias: Tensor
    own_bias: Tensor


# From the data, a cell, the first states and the lengths, to every output and the last states.
Sweep = Callable[[Tensor, Cell, list[Tensor], Tensor | None], list[Tensor]]


def _fused(mode: str, gates: Ints) -> Sweep:
    """By the operator `RNN`, for which ONNX's gates are put in the order `gates`."""

    def sweep(x: Tensor, cell: Cell, first: list[Tensor], lengths: Tensor | None) -> list[Tensor]:
        flat = np.concatenate([np.reshape(part[gate], (-1,)) for part in cell for gate in gates])
        size, (steps, batch, _) = cell.own_weight.fixed(2), x.known
        kinds = [Kind((count, batch, size), x.dtype) for count in (steps, *[1] * len(first))]
        how = {} if lengths is None else {"sequence_length": lengths, "use_sequence_length": True}
        given = x, flat, *(np.expand_dims(state, 0) for state in first)
        outputs, *last = call(
            "nd.RNN", *given, mode=mode, state_size=size, state_outputs=True, gives=kinds, **how
        )
        return [outputs, *(state[0] for state in last)]

    return sweep


def _reset_first(
    x: Tensor, cell: Cell, first: list[Tensor], lengths: Tensor | None
) -> list[Tensor]:
    """A GRU that resets its state before the product, and not after it as ours does."""
    weights = [np.transpose(cell.own_weight[gate]) for gate in range(3)]
    bias = cell.input_bias + cell.own_bias
    inputs = [x @ np.transpose(cell.input_weight[gate]) + bias[gate] for gate in range(3)]

    def step(update: Tensor, reset: Tensor, new: Tensor, state: Tensor) -> list[Tensor]:
        update = nd.sigmoid(update + state @ weights[0])
        new = np.tanh(new + (nd.sigmoid(reset + state @ weights[1]) * state) @ weights[2])
        return [new + update * (state - new)] * 2

    outputs, last = flow.scan(step, inputs, first)
    if lengths is None:
        return [outputs, last]
    is_inside = positions(x.shape[0], 0, 3) < np.expand_dims(lengths, 1)
    return [np.where(is_inside, outputs, 0), outputs[lengths - 1, positions(x.shape[1])]]


def _layer(
    sweep: Sweep,
    gates: int,
    x: Tensor,
    parameters: tuple[Tensor, Tensor, Tensor | None],
    lengths: Tensor | None,
    first: Sequence[Tensor | None],
    direction: Direction,
    hidden_size: int | None,
    layout: bool,
) -> list[Tensor]:
    weight, own, bias = parameters
    ways, size = 1 + (direction == "bidirectional"), own.fixed(2)
    if x.ndim != 3 or own.known != (ways, gates * size, size) or hidden_size not in (None, size):
        raise ArgumentError("the data and the weights do not fit hidden_size and direction")
    x = np.swapaxes(x, 0, 1) if layout else x
    bias = np.zeros((ways, 2 * gates * size), x.dtype.name) if bias is None else bias
    zeros = np.zeros((x.shape[1], size), x.dtype.name)
    sweeps = []
    for way in range(ways):
        biases = np.reshape(bias[way], (2, gates, size))
        weights = (np.reshape(w[way], (gates, size, w.shape[2])) for w in (weight, own))
        cell = Cell(next(weights), next(weights), biases[0], biases[1])
        states = [zeros if state is None else state.along(layout, way) for state in first]
        is_backward = way == 1 or direction == "reverse"
        outputs, *last = sweep(
            reversed_in_time(x, lengths) if is_backward else x, cell, states, lengths
        )
        if lengths is not None:  # A sequence without steps ends in zeros.
            last = [np.where(np.expand_dims(lengths, 1) > 0, state, 0) for state in last]
        sweeps.append([reversed_in_time(outputs, lengths) if is_backward else outputs, *last])
    results = [np.stack(list(each), -3) for each in zip(*sweeps, strict=True)]
    return [np.moveaxis(each, -2, 0) for each in results] if layout else results


def _activations(given: Names, *choices: Names) -> Names:
    """Those of one direction. Both must have the same."""
    for choice in choices:
        if tuple(name.capitalize() for name in given) in ((), choice, choice * 2):
            return choice
    raise UnsupportedError(f"activations={list(given)} is not supported")


@rule("LSTM")
def _lstm(
    x: Tensor,
    weight: Tensor,
    own: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    state: Tensor | None = None,
    memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: Direction,
    input_forget: Literal[0],
    hidden_size: int | None = None,
    activations: Names = (),
    layout: bool = False,
) -> list[Tensor]:
    if peepholes is not None:
        raise UnsupportedError("the input P, for peepholes, is not supported")
    _activations(activations, ("Sigmoid", "Tanh", "Tanh"))
    sweep, how = _fused("lstm", (0, 2, 3, 1)), (direction, hidden_size, layout)
    return _layer(sweep, 4, x, (weight, own, bias), lengths, [state, memory], *how)


@rule("GRU")
def _gru(
    x: Tensor,
    weight: Tensor,
    own: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    state: Tensor | None = None,
    *,
    direction: Direction,
    linear_before_reset: bool,
    hidden_size: int | None = None,
    activations: Names = (),
    layout: bool = False,
) -> list[Tensor]:
    _activations(activations, ("Sigmoid", "Tanh"))
    sweep = _fused("gru", (1, 0, 2)) if linear_before_reset else _reset_first
    return _layer(
        sweep, 3, x, (weight, own, bias), lengths, [state], direction, hidden_size, layout
    )


@rule("RNN")
def _rnn(
    x: Tensor,
    weight: Tensor,
    own: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    state: Tensor | None = None,
    *,
    direction: Direction,
    activations: Names,
    hidden_size: int | None = None,
    layout: bool = False,
) -> list[Tensor]:
    (activation,) = _activations(activations, ("Tanh",), ("Relu",))
    sweep = _fused(f"rnn_{activation.lower()}", (0,))
    return _layer(
        sweep, 1, x, (weight, own, bias), lengths, [state], direction, hidden_size, layout
    )
