"""Several layers of cells as one `RNN` operator."""

from __future__ import annotations

from collections.abc import Mapping

from opgraft import initializer, ndarray, symbol
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._operators.classic.nn.rnn_vector import GATE_NAMES, features_of, gate_shapes, views
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import StateInfo
from opgraft.rnn._base import BaseRNNCell, RNNParams, Symbols, Weights
from opgraft.rnn._compound import BidirectionalCell, DropoutCell, SequentialRNNCell
from opgraft.rnn._gated import GRUCell, LSTMCell, RNNCell


class FusedRNNCell(BaseRNNCell):
    """Layers of "lstm", "gru", "rnn_relu" or "rnn_tanh" cells, with one vector of parameters.

    It only unrolls, and gives its last states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        if mode not in GATE_NAMES:
            raise ArgumentError(f"mode must be one of {', '.join(GATE_NAMES)}, not {mode!r}")
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._network = Network(mode, num_hidden, num_layers, bidirectional, None)
        self._dropout, self._get_next_state = dropout, get_next_state
        self._forget_bias = forget_bias
        init = initializer.FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter = self.params.get("parameters", init=init)

    @property
    def state_info(self) -> StateInfo:
        shapes = self._network.state_shapes(0).values()
        return [{"shape": shape, "__layout__": "LNC"} for shape in shapes]

    def unpack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        arrays = dict(args)
        vector = arrays.pop(str(self._parameter.name))
        shapes = gate_shapes(self._network, features_of(self._network, vector.size))
        return arrays | {self._prefix + name: part.copy() for name, part in views(vector, shapes)}

    def pack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        arrays = dict(args)
        first = arrays[f"{self._prefix}l0_i2h{GATE_NAMES[self._network.mode][0]}_weight"]
        parts = []
        for name, shape in gate_shapes(self._network, first.shape[1]).items():
            part = arrays.pop(self._prefix + name)
            if part.shape != shape:
                raise ArgumentError(f"{self._prefix}{name} must be {shape}, not {part.shape}")
            parts.append(part.reshape(-1))
        return arrays | {str(self._parameter.name): ndarray.concat(*parts, dim=0)}

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[Symbol]]:
        def transposed(x: Symbol) -> Symbol:
            return symbol.swapaxes(x, 0, 1) if sequences.time_axis(layout) else x

        if isinstance(inputs, Symbol):
            data = transposed(inputs)
        else:
            data = sequences.merged(sequences.steps_of(inputs, length, 0), 0)
        results = symbol.RNN(  # type: ignore[misc]  # There are at most two states.
            data,
            self._parameter,
            *states,  # type: ignore[arg-type]
            mode=self._network.mode,
            state_size=self._network.state_size,
            num_layers=self._network.num_layers,
            bidirectional=self._network.bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            name=f"{self._prefix}rnn",
        )
        outputs, *last = results if self._get_next_state else [results]
        return transposed(outputs), last

    def unfuse(self) -> SequentialRNNCell:
        """A stack of cells that does the same step by step, and packs the same unpacked weights."""
        stack, network = SequentialRNNCell(), self._network
        for layer in range(network.num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, f"{self._prefix}_dropout{layer - 1}_"))
            cell = self._single(f"{self._prefix}l{layer}_")
            if network.bidirectional:
                backward = self._single(f"{self._prefix}r{layer}_")
                cell = BidirectionalCell(cell, backward, None, f"{self._prefix}bi_l{layer}_")
            stack.add(cell)
        return stack

    def _single(self, prefix: str) -> BaseRNNCell:
        mode, units = self._network.mode, self._network.state_size
        if mode == "lstm":
            return LSTMCell(units, prefix, forget_bias=self._forget_bias)
        if mode == "gru":
            return GRUCell(units, prefix)
        return RNNCell(units, mode.removeprefix("rnn_"), prefix)
