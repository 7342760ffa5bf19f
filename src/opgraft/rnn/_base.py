"""The base of the symbolic cells, and the variables that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from opgraft import ndarray, symbol
from opgraft._core.errors import RequirementError
from opgraft._core.types import Shape
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._symbol.making import var
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import StateInfo

Symbols = Symbol | Sequence[Symbol]  # A sequence, merged or in steps.
Weights = dict[str, BaseArray]
Activation = str | Callable[..., Symbol]


class RNNParams:
    """Variables by name. Cells that are given the same `RNNParams` share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """The variable `prefix + name`, made with these arguments if there is none yet."""
        name = self._prefix + name
        if name not in self._params:
            self._params[name] = var(name, **kwargs)
        return self._params[name]


class BaseRNNCell:
    """One step of a recurrent network of symbols: `output, states = cell(input, states)`."""

    _gate_names: tuple[str, ...] = ()

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._params = prefix, RNNParams(prefix) if params is None else params
        self._own_params, self._modified = params is None, False
        self._init_counter = self._counter = -1

    def reset(self) -> None:
        """Get ready to build another graph."""
        self._init_counter = self._counter = -1

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        raise NotImplementedError(f"{type(self).__name__} cannot take a single step; unroll it")

    @property
    def params(self) -> RNNParams:
        return self._params

    @property
    def state_info(self) -> StateInfo:
        """The shape and layout of each state. The batch size is 0."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    @property
    def state_shape(self) -> list[Shape]:
        return [info["shape"] for info in self.state_info]

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        """The first states: zeros, or what `func` makes, such as `sym.var` or `sym.uniform`."""
        self._require_unmodified()
        states = []
        for info in self.state_info:
            self._init_counter += 1
            name = f"{self._prefix}begin_state_{self._init_counter}"
            states.append((func or symbol.zeros)(name=name, **(kwargs | (info or {}))))
        return states

    def unpack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        """`args`, with this cell's arrays split into one for each gate, such as `i2h_f_bias`."""
        arrays = dict(args)
        for whole, parts in self._weight_names():
            stacked = arrays.pop(whole)
            rows = stacked.shape[0] // len(parts)
            for gate, name in enumerate(parts):
                arrays[name] = stacked[gate * rows : (gate + 1) * rows].copy()
        return arrays

    def pack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        """The inverse of `unpack_weights`."""
        arrays = dict(args)
        for whole, parts in self._weight_names():
            arrays[whole] = ndarray.concat(*map(arrays.pop, parts), dim=0)
        return arrays

    def _weight_names(self) -> Iterator[tuple[str, list[str]]]:
        for role in ("i2h", "h2h") if self._gate_names else ():
            for kind in "weight", "bias":
                parts = [f"{self._prefix}{role}{gate}_{kind}" for gate in self._gate_names]
                yield f"{self._prefix}{role}_{kind}", parts

    def unroll(
        self,
        length: int,
        inputs: Symbols,
        begin_state: list[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Symbols, list[Any]]:
        """The outputs for `length` steps, and the last states.

        `inputs` is a symbol in `layout` or a list of steps, and so by `merge_outputs` are the
        outputs. With None they are whichever is at hand.
        """
        self.reset()
        states = self.begin_state() if begin_state is None else begin_state
        outputs, states = self._unrolled(length, inputs, states, layout, merge_outputs)
        axis = sequences.time_axis(layout)
        return sequences.arranged(outputs, length, axis, merge_outputs), states

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[Any]]:
        outputs = []
        for step in sequences.steps_of(inputs, length, sequences.time_axis(layout)):
            output, states = self(step, states)
            outputs.append(output)
        return outputs, states

    def _require_unmodified(self) -> None:
        if self._modified:
            raise RequirementError(
                "this cell is wrapped in a modifier such as ZoneoutCell; use that cell instead"
            )

    def _get_activation(self, inputs: Symbol, activation: Activation, **kwargs: Any) -> Symbol:
        """Apply an activation, which is a name or a function of symbols."""
        if isinstance(activation, str):
            return symbol.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)
