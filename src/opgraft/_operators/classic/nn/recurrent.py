"""The fused recurrent operator, unrolled over time."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from opgraft._arrays.promotion import promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft._operators.classic.nn.layers import dropout
from opgraft._operators.classic.nn.sequences import sequence_last, sequence_mask, sequence_reverse
from opgraft._operators.table import Arguments, classic
from opgraft._ops import nn
from opgraft._ops.create import zeros
from opgraft._ops.elementwise import isnan, tanh, where
from opgraft._ops.index import slice_axis
from opgraft._ops.linalg.products import as_matrix, linear
from opgraft._ops.shape import concatenate, cut, reshape, split, stack
from opgraft._runtime.hot import compiled_when_hot

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


class Network(NamedTuple):
    """The attributes that say how the flat parameters are laid out."""

    mode: str
    state_size: int
    num_layers: int
    bidirectional: bool
    projection_size: int | None

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    @property
    def width(self) -> int:
        """Of what one direction puts out."""
        return self.projection_size or self.state_size

    def shapes(self, features: int) -> Iterator[tuple[int, str, Shape]]:
        """Each parameter's cell, name and shape, in order: all weights, and then all biases."""
        if self.mode not in _GATES:
            raise ArgumentError(f"mode must be one of {', '.join(_GATES)}, not {self.mode!r}")
        rows, cells = _GATES[self.mode] * self.state_size, range(self.num_layers * self.directions)
        for cell in cells:
            is_first = cell < self.directions
            yield cell, "i2h", (rows, features if is_first else self.directions * self.width)
            yield cell, "h2h", (rows, self.width)
            if self.projection_size:
                yield cell, "h2r", (self.width, self.state_size)
        for cell, name in itertools.product(cells, ("i2h_bias", "h2h_bias")):
            yield cell, name, (rows,)

    def size(self, features: int) -> int:
        return sum(math.prod(shape) for _, _, shape in self.shapes(features))

    def state_shapes(self, batch: Any) -> dict[str, Shape]:
        cells = self.num_layers * self.directions
        shapes = {"state": (cells, batch, self.width)}
        return (
            shapes | {"state_cell": (cells, batch, self.state_size)}
            if self.mode == "lstm"
            else shapes
        )

    def unpacked(self, parameters: Array, features: int) -> list[dict[str, Array]]:
        if parameters.actual_shape != (self.size(features),):
            raise ArgumentError(f"this network has a vector of {self.size(features)} parameters")
        cells: list[dict[str, Array]] = [{} for _ in range(self.num_layers * self.directions)]
        layout = list(self.shapes(features))
        parts = cut(parameters, axis=0, lengths=tuple(math.prod(shape) for *_, shape in layout))
        for (cell, name, shape), part in zip(layout, parts, strict=True):
            cells[cell][name] = reshape(part, shape=shape)
        return cells


def _step(
    mode: str, given: Array, kept: Array, states: list[Array], limit: Callable[[Array], Array]
) -> list[Array]:
    """The next states, from what the input and the hidden state each give to the gates."""
    if mode == "gru":
        (xr, xz, xn), (hr, hz, hn) = (split(each, axis=1, count=3) for each in (given, kept))
        update, new = nn.sigmoid(xz + hz), tanh(xn + nn.sigmoid(xr + hr) * hn)
        return [new + update * (states[0] - new)]
    if mode == "lstm":
        admit, keep, new, emit = split(given + kept, axis=1, count=4)
        cell = limit(nn.sigmoid(keep) * states[1] + nn.sigmoid(admit) * tanh(new))
        return [nn.sigmoid(emit) * tanh(cell), cell]
    return [(nn.relu if mode == "rnn_relu" else tanh)(given + kept)]


def _unrolled(
    mode: str,
    x: Array,
    cell: dict[str, Array],
    states: list[Array],
    limit: Callable[[Array], Array],
) -> list[list[Array]]:
    """The states after each step."""
    history = []
    is_gated = mode == "gru"  # Otherwise both biases are added once, for all steps.
    bias = cell["i2h_bias"] if is_gated else cell["i2h_bias"] + cell["h2h_bias"]
    for given in split(linear(as_matrix(x, 2), cell["i2h"]) + bias, axis=0, count=int(x.shape[0])):
        kept = linear(states[0], cell["h2h"])
        states = _step(mode, given, kept + cell["h2h_bias"] if is_gated else kept, states, limit)
        if "h2r" in cell:
            states[0] = linear(states[0], cell["h2r"])
        history.append(states)
    return history


def _inputs(arguments: Arguments) -> list[str]:
    optional = {
        "state_cell": arguments["mode"] == "lstm",
        "sequence_length": arguments["use_sequence_length"],
    }
    return ["data", "parameters", "state", *(name for name, is_used in optional.items() if is_used)]


def _outputs(arguments: Arguments) -> list[str]:
    count = 1 + bool(arguments["state_outputs"]) * (1 + (arguments["mode"] == "lstm"))
    return ["output", "state_output", "statecell_output"][:count]


def _shapes(arguments: Arguments) -> dict[str, Shape]:
    if not hasattr(arguments["data"], "shape"):
        return {}
    _, batch, features = arguments["data"].shape
    network = Network(*(arguments[name] for name in Network._fields))
    sizes = {"parameters": (network.size(features),), "sequence_length": (batch,)}
    return {**sizes, **network.state_shapes(batch)}


def _first_states(network: Network, data: Array, given: list[Array]) -> list[Array]:
    expected = network.state_shapes(data.actual_shape[1])
    if len(given) != len(expected):
        raise ArgumentError("an LSTM, and only an LSTM, takes state_cell")
    states = []
    for state, (name, (cells, batch, width)) in zip(given, expected.items(), strict=True):
        if state.actual_shape == (cells, 0, width):  # MXNet 1.9 exports zeros for any batch so.
            state = zeros((cells, data.shape[1], width), data)
        elif state.actual_shape != (cells, batch, width):
            raise ArgumentError(f"{name} must have shape {(cells, batch, width)}")
        states.append(state)
    return states


@classic("RNN", also="npx.rnn", inputs=_inputs, outputs=_outputs, refine=_shapes)
@functools.partial(compiled_when_hot, most_graphs=32)  # Each length of sequence takes one.
def rnn(
    data: Array,
    parameters: Array,
    state: Array,
    state_cell: Array | None = None,
    sequence_length: Array | None = None,
    state_size: int = 0,
    num_layers: int = 1,
    bidirectional: bool = False,
    mode: str = "",
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool | None = False,
    use_sequence_length: bool = False,
) -> Any:
    """Layers of "rnn_relu", "rnn_tanh", "lstm" or "gru" cells over (time, batch, features).

    `p` is the dropout between layers. `state_outputs` adds the last states to the result.
    """
    if data.ndim != 3 or data.actual_shape[0] == 0:
        raise ArgumentError("the data must be (time, batch, features), with at least one step")
    if state_size < 1 or num_layers < 1 or (projection_size and mode != "lstm"):
        raise ArgumentError("give a state_size and num_layers, and a projection only to an LSTM")
    if mode != "lstm" and sequence_length is None and use_sequence_length:
        state_cell, sequence_length = None, state_cell  # It was given by position.
    network = Network(mode, state_size, num_layers, bidirectional, projection_size)
    x, parameters, *given = promoted(
        data, parameters, state, *[state_cell] * (state_cell is not None)
    )
    cells, first = network.unpacked(parameters, int(x.shape[2])), _first_states(network, x, given)
    lengths = sequence_length, use_sequence_length

    def limit(cell: Array) -> Array:
        if lstm_state_clip_nan and lstm_state_clip_min is not None:
            cell = where(isnan(cell), lstm_state_clip_min, cell)
        return nn.clip(cell, lstm_state_clip_min, lstm_state_clip_max)

    def swept(x: Array, index: int, is_backward: bool) -> tuple[Array, list[Array]]:
        x = sequence_reverse(x, *lengths) if is_backward else x
        history = _unrolled(mode, x, cells[index], [slice_axis(s, 0, index) for s in first], limit)
        outputs, last = stack([states[0] for states in history], 0), history[-1]
        if use_sequence_length:
            last = [sequence_last(stack(each, 0), *lengths) for each in zip(*history, strict=True)]
        outputs = sequence_mask(outputs, *lengths)
        return sequence_reverse(outputs, *lengths) if is_backward else outputs, last

    finals: list[list[Array]] = []
    for layer in range(num_layers):
        x, ways = dropout(x, p) if layer else x, network.directions
        sweeps = [swept(x, layer * ways + way, bool(way)) for way in range(ways)]
        x = concatenate(*(outputs for outputs, _ in sweeps), axis=2)
        finals += [last for _, last in sweeps]
    return [x, *(stack(each, 0) for each in zip(*finals, strict=True))] if state_outputs else x
