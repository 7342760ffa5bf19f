"""Cells that add dropout or a shortcut to others."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._core.state import state
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell, StateInfo, States
from opgraft.gluon.rnn._containers import is_bidirectional
from opgraft.gluon.rnn._sequences import Series


class DropoutCell(HybridRecurrentCell):
    """Dropout on the input, as a cell without states. Draws are shared along `axes`."""

    def __init__(
        self,
        rate: float,
        axes: Sequence[int] = (),
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return []

    def hybrid_forward(
        self, F: ModuleType, inputs: ArrayOrSymbol, states: States
    ) -> tuple[ArrayOrSymbol, States]:
        if self._rate > 0:
            inputs = F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd")
        return inputs, states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: ArrayOrSymbol | None = None,
    ) -> tuple[Series, States]:
        inputs = sequences.arranged(inputs, length, sequences.time_axis(layout), merge_outputs)
        if isinstance(inputs, ArrayOrSymbol):  # Then `axes` are those of the whole sequence.
            return self.hybrid_forward(sequences.operators_for(inputs), inputs, begin_state or [])
        return super().unroll(length, inputs, begin_state, layout, merge_outputs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(HybridRecurrentCell):
    """The base of cells that wrap another, and have its parameters and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        base_cell._require_unmodified()
        super().__init__(prefix=base_cell.prefix + self._alias())
        base_cell._modified = True
        self.base_cell = base_cell

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self.base_cell.state_info(batch_size)

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., ArrayOrSymbol] | None = None, **kwargs: Any
    ) -> States:
        self._require_unmodified()
        with self.base_cell._unwrapped() as cell:
            return cell.begin_state(batch_size=batch_size, func=func, **kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell!r})"


class _Memory(threading.local):
    """What a cell keeps from step to step. Changing it is no change to the cell's attributes.

    Threads that share the cell each go through a sequence of their own.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._arrays: dict[str, ArrayOrSymbol] = {}
        self._tracer = state.tracer and weakref.ref(state.tracer)

    def arrays(self, owner: str) -> dict[str, ArrayOrSymbol]:
        if state.tracer not in (None, self._tracer and self._tracer()):
            state.tracer.abandon(f"{owner} keeps arrays between calls, and was not reset()")
        return self._arrays

    def __reduce__(self) -> tuple[type[_Memory], tuple[()]]:
        return _Memory, ()


class _Remembering(ModifierCell):
    """A modifier that keeps arrays from step to step, until `reset`."""

    _remembers = True

    def __init__(self, base_cell: RecurrentCell) -> None:
        self._memory = _Memory()
        super().__init__(base_cell)

    def reset(self) -> None:
        super().reset()
        self._memory.clear()


def _dropout_mask(F: ModuleType, like: ArrayOrSymbol, rate: float) -> ArrayOrSymbol:
    return F.Dropout(F.ones_like(like), p=rate)


class ZoneoutCell(_Remembering):
    """In training, each element of the output and the states may keep its previous value."""

    def __init__(
        self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        if is_bidirectional(base_cell):
            raise RequirementError("a BidirectionalCell takes no steps; wrap the cells inside it")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def _alias(self) -> str:
        return "zoneout"

    def hybrid_forward(
        self, F: ModuleType, inputs: ArrayOrSymbol, states: States
    ) -> tuple[ArrayOrSymbol, States]:
        output, new_states = self.base_cell(inputs, states)
        if self.zoneout_outputs:
            memory = self._memory.arrays(self.name)
            previous = memory["output"] if memory else F.zeros_like(output)
            is_new = _dropout_mask(F, output, self.zoneout_outputs)
            output = memory["output"] = F.where(is_new, output, previous)
        if self.zoneout_states:
            new_states = [
                F.where(_dropout_mask(F, new, self.zoneout_states), new, old)
                for new, old in zip(new_states, states, strict=True)
            ]
        return output, new_states

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell!r})"


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output."""

    def hybrid_forward(
        self, F: ModuleType, inputs: ArrayOrSymbol, states: States
    ) -> tuple[ArrayOrSymbol, States]:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: ArrayOrSymbol | None = None,
    ) -> tuple[Series, States]:
        self.reset()
        with self.base_cell._unwrapped() as cell:
            outputs, states = cell.unroll(
                length, inputs, begin_state, layout, merge_outputs, valid_length
            )
        axis, add = sequences.time_axis(layout), sequences.operators_for(inputs).elemwise_add
        if valid_length is not None:
            inputs = sequences.masked(inputs, valid_length, axis)
        inputs = sequences.arranged(inputs, length, axis, isinstance(outputs, ArrayOrSymbol))
        if isinstance(outputs, ArrayOrSymbol):
            return add(outputs, inputs), states
        return [add(*pair) for pair in zip(outputs, inputs, strict=True)], states


class VariationalDropoutCell(_Remembering):
    """Dropout on the input, the first state and the output, with the same draws at every step.

    When stepping by hand, call `reset` after each sequence.
    """

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        if drop_states and is_bidirectional(base_cell):
            raise ArgumentError("to drop the states of a BidirectionalCell, wrap the cells in it")
        super().__init__(base_cell)
        self.drop_inputs, self.drop_states = drop_inputs, drop_states
        self.drop_outputs = drop_outputs

    def _alias(self) -> str:
        return "vardrop"

    def hybrid_forward(
        self, F: ModuleType, inputs: ArrayOrSymbol, states: States
    ) -> tuple[ArrayOrSymbol, States]:
        def dropped(role: str, x: ArrayOrSymbol, rate: float) -> ArrayOrSymbol:
            if not rate:
                return x
            masks = self._memory.arrays(self.name)
            if role not in masks:
                masks[role] = _dropout_mask(F, x, rate)
            return F.elemwise_mul(x, masks[role])

        states = [*(dropped("state", each, self.drop_states) for each in states[:1]), *states[1:]]
        output, states = self.base_cell(dropped("input", inputs, self.drop_inputs), states)
        return dropped("output", output, self.drop_outputs), states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: ArrayOrSymbol | None = None,
    ) -> tuple[Series, States]:
        if self.drop_states:
            return super().unroll(length, inputs, begin_state, layout, merge_outputs, valid_length)
        self.reset()
        axis, dropout = sequences.time_axis(layout), sequences.operators_for(inputs).Dropout
        inputs = dropout(sequences.merged(inputs, axis), p=self.drop_inputs, axes=(axis,))
        with self.base_cell._unwrapped() as cell:
            outputs, states = cell.unroll(length, inputs, begin_state, layout, True, valid_length)
        outputs = dropout(outputs, p=self.drop_outputs, axes=(axis,))
        return sequences.arranged(outputs, length, axis, merge_outputs), states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"
