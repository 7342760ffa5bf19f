"""A sequence is one array with a time axis, or a list of steps. Either may be of symbols."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import TypeVar

from opgraft import ndarray, symbol
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._symbol.composition import SymbolBase

X = TypeVar("X", bound=ArrayOrSymbol)
Series = ArrayOrSymbol | Sequence[ArrayOrSymbol]


def operators_for(sequence: Series) -> ModuleType:
    """`mx.sym` or `mx.nd`."""
    first = sequence if isinstance(sequence, ArrayOrSymbol) else sequence[0]
    return symbol if isinstance(first, SymbolBase) else ndarray


def time_axis(layout: str) -> int:
    if layout[:2] not in ("NT", "TN"):
        raise ArgumentError(f"a layout must begin with NT or TN, not {layout!r}")
    return layout.index("T")


def steps_of(sequence: X | Sequence[X], length: int | None, axis: int) -> list[X]:
    if not isinstance(sequence, ArrayOrSymbol):
        steps = sequence if isinstance(sequence, Sequence) else ()
        if not steps or not all(isinstance(step, ArrayOrSymbol) for step in steps):
            raise KindError("a sequence must be an array or a symbol, or a list of them")
        actual = len(sequence)
    elif isinstance(sequence, BaseArray):
        actual = int(sequence.shape[axis])
    elif length is None:
        raise ArgumentError("a symbol has no shape, so give the length to unroll it for")
    else:
        actual = length
    if length is not None and length != actual:
        raise RequirementError(f"the sequence has {actual} steps, not {length}")
    if isinstance(sequence, ArrayOrSymbol):
        return pieces(sequence, actual, axis, squeeze_axis=True)
    return list(sequence)


def pieces(x: X, count: int, axis: int, **options: object) -> list[X]:
    """`split`, which gives a list whatever the count."""
    parts = operators_for(x).split(x, num_outputs=count, axis=axis, **options)
    return list(parts) if count != 1 or isinstance(parts, list | tuple) else [parts]


def merged(sequence: X | Sequence[X], axis: int) -> X:
    if isinstance(sequence, ArrayOrSymbol):
        return sequence
    return operators_for(sequence).stack(*sequence, axis=axis)


def arranged(
    sequence: X | Sequence[X], length: int | None, axis: int, merge: bool | None
) -> X | Sequence[X]:
    """The sequence merged or in steps, or if `merge` is None, as it is."""
    if merge is None:
        return sequence
    return merged(sequence, axis) if merge else steps_of(sequence, length, axis)


def masked(sequence: Series, valid_length: ArrayOrSymbol, axis: int) -> ArrayOrSymbol:
    """The merged sequence, with zeros beyond the end of each of the batch."""
    return operators_for(sequence).SequenceMask(
        merged(sequence, axis), valid_length, use_sequence_length=True, axis=axis
    )


def reversed_steps(
    steps: list[ArrayOrSymbol], valid_length: ArrayOrSymbol | None
) -> list[ArrayOrSymbol]:
    if valid_length is None:
        return steps[::-1]
    backward = operators_for(steps).SequenceReverse(
        merged(steps, 0), valid_length, use_sequence_length=True
    )
    return steps_of(backward, len(steps), 0)
