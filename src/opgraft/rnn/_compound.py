"""Symbolic cells that are made of other cells, or go between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from opgraft import symbol
from opgraft._core.errors import RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import StateInfo
from opgraft.rnn._base import BaseRNNCell, RNNParams, Symbols, Weights


class _Compound(BaseRNNCell):
    """Its states and weights are those of its cells, in order."""

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self._cells: list[BaseRNNCell] = []

    def _adopt(self, cell: BaseRNNCell) -> None:
        if not self._own_params:
            if not cell._own_params:
                raise RequirementError("give params to this cell or to those in it, not to both")
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    def reset(self) -> None:
        super().reset()
        for cell in self._cells:
            cell.reset()

    @property
    def state_info(self) -> StateInfo:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        self._require_unmodified()
        options = kwargs if func is None else {"func": func, **kwargs}
        return [state for cell in self._cells for state in cell.begin_state(**options)]

    def unpack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, BaseArray]) -> Weights:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _with_states(self, states: list[Symbol]) -> Iterator[tuple[BaseRNNCell, list[Symbol]]]:
        remaining = iter(states)
        for cell in self._cells:
            yield cell, list(itertools.islice(remaining, len(cell.state_info)))


class SequentialRNNCell(_Compound):
    """A stack of cells, each of which takes the output of the one before."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__("", params)

    def add(self, cell: BaseRNNCell) -> None:
        """Put a cell on top."""
        self._adopt(cell)

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        following = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[Symbol]]:
        last = []
        for cell, own in self._with_states(states):
            is_top = cell is self._cells[-1]
            inputs, own = cell.unroll(length, inputs, own, layout, merge if is_top else None)
            last += own
        return inputs, last


class BidirectionalCell(_Compound):
    """Runs `l_cell` forward and `r_cell` backward, and joins their outputs. It only unrolls.

    As in MXNet, the last states are two lists: one for each cell.
    """

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__("", params)
        self._output_prefix = output_prefix
        self._adopt(l_cell)
        self._adopt(r_cell)

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[list[Symbol]]]:
        axis = sequences.time_axis(layout)
        steps = sequences.steps_of(inputs, length, axis)
        (left, left_states), (right, right_states) = self._with_states(states)
        forward, left_states = left.unroll(length, steps, left_states, layout, merge)
        backward, right_states = right.unroll(length, steps[::-1], right_states, layout, merge)
        outputs: Symbol | list[Symbol]
        if isinstance(forward, Symbol) and isinstance(backward, Symbol):
            backward = symbol.reverse(backward, axis=axis)
            outputs = symbol.concat(forward, backward, dim=2, name=f"{self._output_prefix}out")
        else:
            forward, backward = (sequences.steps_of(x, length, axis) for x in (forward, backward))
            outputs = [
                symbol.concat(*pair, dim=1, name=f"{self._output_prefix}t{step}")
                for step, pair in enumerate(zip(forward, backward[::-1], strict=True))
            ]
        return outputs, [left_states, right_states]


class DropoutCell(BaseRNNCell):
    """Dropout of its input, with probability `dropout`. It has no state."""

    def __init__(
        self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.dropout = float(dropout)

    @property
    def state_info(self) -> StateInfo:
        return []

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[Symbol]]:
        if isinstance(inputs, Symbol):
            return self(inputs, states)
        return super()._unrolled(length, inputs, states, layout, merge)


class ModifierCell(_Compound):
    """The base of cells that change what `base_cell` does, and have its weights and states."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__()
        self.base_cell, self._cells, self._params = base_cell, [base_cell], base_cell.params
        base_cell._modified = True

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        self.base_cell._modified = False
        try:
            return super().begin_state(kwargs.pop("init_sym", func), **kwargs)
        finally:
            self.base_cell._modified = True


class ZoneoutCell(ModifierCell):
    """In training, each output and state keeps its last value with the given probability."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if type(base_cell).__call__ is BaseRNNCell.__call__:
            raise RequirementError(
                f"zoneout needs a cell that takes single steps, unlike {type(base_cell).__name__}"
            )
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states
        self.prev_output: Symbol | None = None

    def reset(self) -> None:
        super().reset()
        self.prev_output = None

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        output, following = self.base_cell(inputs, states)
        before = symbol.zeros_like(output) if self.prev_output is None else self.prev_output
        self.prev_output = _zoned(output, before, self.zoneout_outputs)
        pairs = zip(following, states, strict=True)
        return self.prev_output, [_zoned(new, old, self.zoneout_states) for new, old in pairs]


def _zoned(new: Symbol, old: Symbol, rate: float) -> Symbol:
    return symbol.where(symbol.Dropout(symbol.ones_like(new), p=rate), new, old) if rate else new


class ResidualCell(ModifierCell):
    """Adds the input to the output of `base_cell`."""

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        output, states = self.base_cell(inputs, states)
        return _plus_residual(output, inputs), states

    def _unrolled(
        self, length: int, inputs: Symbols, states: list[Symbol], layout: str, merge: bool | None
    ) -> tuple[Symbols, list[Symbol]]:
        outputs, states = self.base_cell.unroll(length, inputs, states, layout, merge)
        axis = sequences.time_axis(layout)
        if isinstance(outputs, Symbol):
            return _plus_residual(outputs, sequences.merged(inputs, axis)), states
        return list(map(_plus_residual, outputs, sequences.steps_of(inputs, length, axis))), states


def _plus_residual(output: Symbol, given: Symbol) -> Symbol:
    return symbol.elemwise_add(output, given, name=f"{output.name}_plus_residual")
