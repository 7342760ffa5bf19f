"""Cells that are made of other cells."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell, StateInfo, States
from opgraft.gluon.rnn._sequences import Series


class _Group(RecurrentCell):
    """Its states are those of its cells, one after another."""

    @property
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [info for cell in self._cells for info in cell.state_info(batch_size)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., ArrayOrSymbol] | None = None, **kwargs: Any
    ) -> States:
        self._require_unmodified()
        kwargs |= {"batch_size": batch_size} | ({} if func is None else {"func": func})
        return [state for cell in self._cells for state in cell.begin_state(**kwargs)]

    def _shares(self, states: States) -> Iterator[tuple[RecurrentCell, States]]:
        """Each cell with its own states."""
        if len(states) != (count := len(self.state_info())):
            raise ArgumentError(f"{self.name} has {count} states, not {len(states)}")
        supply = iter(states)
        for cell in self._cells:
            yield cell, list(itertools.islice(supply, len(cell.state_info())))


class _Stack(_Group):
    def add(self, cell: RecurrentCell) -> None:
        """Put a cell on top."""
        self.register_child(cell)

    def __getitem__(self, index: int) -> RecurrentCell:
        return self._cells[index]

    def __len__(self) -> int:
        return len(self._children)

    def __bool__(self) -> bool:
        return True

    def _settle_input(self, width: int) -> int:
        for cell in self._cells:
            width = cell._settle_input(width)
        return width

    def _step(self, inputs: ArrayOrSymbol, states: States) -> tuple[ArrayOrSymbol, States]:
        new_states = []
        for cell, own in self._shares(states):
            inputs, own = cell(inputs, own)
            new_states += own
        return inputs, new_states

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
        if begin_state is None:
            first = sequences.steps_of(inputs, length, sequences.time_axis(layout))[0]
            begin_state = self._first_states(None, first)
        states = []
        for position, (cell, own) in enumerate(self._shares(begin_state), 1):
            inputs, own = cell.unroll(
                length,
                inputs=inputs,
                begin_state=own,
                layout=layout,
                merge_outputs=merge_outputs if position == len(self) else None,
                valid_length=valid_length,
            )
            states += own
        return inputs, states


class SequentialRNNCell(_Stack):
    """Cells on top of one another, each taking the output of the one below."""

    def forward(self, inputs: ArrayOrSymbol, states: States) -> tuple[ArrayOrSymbol, States]:
        return self._step(inputs, states)


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """`SequentialRNNCell`, for use in blocks that are hybridized."""

    def hybrid_forward(
        self, F: ModuleType, inputs: ArrayOrSymbol, states: States
    ) -> tuple[ArrayOrSymbol, States]:
        return self._step(inputs, states)


class BidirectionalCell(_Group, HybridRecurrentCell):
    """Unrolls one cell forward and another backward in time, and joins their outputs."""

    def __init__(
        self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(prefix="")
        self.register_child(l_cell, "l_cell")
        self.register_child(r_cell, "r_cell")
        self._output_prefix = output_prefix

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError("a BidirectionalCell needs the whole sequence; use unroll")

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
        axis, concat = sequences.time_axis(layout), sequences.operators_for(inputs).concat
        steps = sequences.steps_of(inputs, length, axis)
        (left, l_states), (right, r_states) = self._shares(
            self._first_states(begin_state, steps[0])
        )
        forward, l_states = left.unroll(
            length, steps, l_states, layout, merge_outputs, valid_length
        )
        steps = sequences.reversed_steps(steps, valid_length)
        backward, r_states = right.unroll(length, steps, r_states, layout, False, valid_length)
        backward = sequences.reversed_steps(sequences.steps_of(backward, None, axis), valid_length)
        if isinstance(forward, ArrayOrSymbol):
            backward = sequences.merged(backward, axis)
            outputs = concat(forward, backward, dim=2, name=f"{self._output_prefix}out")
        else:
            outputs = [
                concat(*pair, dim=1, name=f"{self._output_prefix}t{time}")
                for time, pair in enumerate(zip(forward, backward, strict=True))
            ]
        return outputs, l_states + r_states

    def __repr__(self) -> str:
        left, right = self._cells
        return f"{type(self).__name__}(forward={left!r}, backward={right!r})"


def is_bidirectional(cell: RecurrentCell) -> bool:
    """Whether it, or a cell in it, can only be unrolled."""
    return any(isinstance(block, BidirectionalCell) for _, block in cell._walk())
