"""The fused recurrent operator."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opgraft._arrays.promotion import promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft._operators.classic.nn.cells import STEPS, Arithmetic
from opgraft._operators.classic.nn.layers import dropout
from opgraft._operators.classic.nn.sequences import sequence_last, sequence_mask, sequence_reverse
from opgraft._operators.control.running import scan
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


class _OnArrays(Arithmetic[Array]):
    def __init__(self, mode: str, low: float | None, high: float | None, clips_nan: bool) -> None:
        self.mode, self._low, self._high, self._clips_nan = mode, low, high, clips_nan

    def split(self, x: Array, count: int, role: str) -> Sequence[Array]:
        return split(x, axis=1, count=count)

    def add(self, a: Array, b: Array, role: str = "") -> Array:
        return a + b

    def multiply(self, a: Array, b: Array, role: str = "") -> Array:
        return a * b

    def gate(self, x: Array, role: str) -> Array:
        return nn.sigmoid(x)

    def activate(self, x: Array, role: str = "") -> Array:
        return nn.relu(x) if self.mode == "rnn_relu" else tanh(x)

    def blend(self, share: Array, old: Array, new: Array) -> Array:
        return new + share * (old - new)  # With one product fewer.

    def limit(self, memory: Array) -> Array:
        if self._clips_nan and self._low is not None:
            memory = where(isnan(memory), self._low, memory)
        return nn.clip(memory, self._low, self._high)


def _over_time(
    do: _OnArrays, x: Array, cell: dict[str, Array], first: list[Array], kept: int
) -> list[Array]:
    """The first few states after each step, and then all after the last."""
    is_gated = do.mode == "gru"  # Otherwise both biases are added once, for all steps.
    bias = cell["i2h_bias"] if is_gated else cell["i2h_bias"] + cell["h2h_bias"]
    inputs = linear(as_matrix(x, 2), cell["i2h"]) + bias

    def step(given: Array, *before: Array) -> list[Array]:
        own = linear(before[0], cell["h2h"])
        states = STEPS[do.mode](
            do, given, own + cell["h2h_bias"] if is_gated else own, list(before)
        )
        if "h2r" in cell:
            states[0] = linear(states[0], cell["h2r"])
        return [*states[:kept], *states]

    return scan(step, [reshape(inputs, shape=(*x.shape[:2], inputs.shape[1]))], first)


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
@functools.partial(compiled_when_hot, is_for_any_lengths=True)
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
    do = _OnArrays(mode, lstm_state_clip_min, lstm_state_clip_max, bool(lstm_state_clip_nan))

    def swept(x: Array, index: int, is_backward: bool) -> tuple[Array, list[Array]]:
        x = sequence_reverse(x, *lengths) if is_backward else x
        kept = len(first) if use_sequence_length else 1
        results = _over_time(do, x, cells[index], [slice_axis(s, 0, index) for s in first], kept)
        outputs, last = sequence_mask(results[0], *lengths), results[kept:]
        if use_sequence_length:
            last = [sequence_last(history, *lengths) for history in results[:kept]]
        return sequence_reverse(outputs, *lengths) if is_backward else outputs, last

    finals: list[list[Array]] = []
    for layer in range(num_layers):
        x, ways = dropout(x, p) if layer else x, network.directions
        sweeps = [swept(x, layer * ways + way, bool(way)) for way in range(ways)]
        x = concatenate(*(outputs for outputs, _ in sweeps), axis=2)
        finals += [last for _, last in sweeps]
    return [x, *(stack(each, 0) for each in zip(*finals, strict=True))] if state_outputs else x
