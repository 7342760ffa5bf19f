"""Unrolling a cell for a length that only its input tells."""

from __future__ import annotations

from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon.rnn import _sequences as sequences
from opgraft.gluon.rnn._cell import RecurrentCell, States


def dynamic_unroll(
    cell: RecurrentCell,
    inputs: ArrayOrSymbol,
    begin_state: States,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: ArrayOrSymbol | None = None,
) -> tuple[ArrayOrSymbol, States]:
    """`cell.unroll` as one `foreach`. Each dropout has one mask for all steps."""
    F, axis = sequences.operators_for(inputs), sequences.time_axis(layout)

    def dropped(x: ArrayOrSymbol, rate: float) -> ArrayOrSymbol:
        return F.Dropout(x, p=rate, axes=(0,)) if rate else x

    def step(x: ArrayOrSymbol, states: States) -> tuple[States, States]:
        output, states = cell(x, states)
        return [output, *states], states

    steps = dropped(F.swapaxes(inputs, 0, 1) if axis else inputs, drop_inputs)
    (outputs, *history), states = F.contrib.foreach(step, steps, list(begin_state))
    outputs = dropped(outputs, drop_outputs)
    if valid_length is not None:
        states = [F.SequenceLast(x, valid_length, use_sequence_length=True) for x in history]
        outputs = sequences.masked(outputs, valid_length, 0)
    return F.swapaxes(outputs, 0, 1) if axis else outputs, states
