"""A sequence is one array with a time axis, or a list of steps. Either may be of symbols."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgraft import ndarray, symbol
from opgraft._arrays.handle import Handle
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._symbol.composition import SymbolBase


def is_merged(sequence: Any) -> bool:
    return isinstance(sequence, Handle | SymbolBase)


def operators_for(sequence: Any) -> Any:
    """`mx.sym` or `mx.nd`."""
    first = sequence if is_merged(sequence) else sequence[0]
    return symbol if isinstance(first, SymbolBase) else ndarray


def time_axis(layout: str) -> int:
    if layout[:2] not in ("NT", "TN"):
        raise ArgumentError(f"a layout must begin with NT or TN, not {layout!r}")
    return layout.index("T")


def steps_of(sequence: Any, length: int | None, axis: int) -> list[Any]:
    if not is_merged(sequence):
        if not isinstance(sequence, Sequence) or not sequence or not all(map(is_merged, sequence)):
            raise KindError("a sequence must be an array or a symbol, or a list of them")
        actual = len(sequence)
    elif isinstance(sequence, Handle):
        actual = int(sequence.shape[axis])  # type: ignore[attr-defined]
    elif length is None:
        raise ArgumentError("a symbol has no shape, so give the length to unroll it for")
    else:
        actual = length
    if length is not None and length != actual:
        raise RequirementError(f"the sequence has {actual} steps, not {length}")
    if not is_merged(sequence):
        return list(sequence)
    return pieces(sequence, actual, axis, squeeze_axis=True)


def pieces(x: Any, count: int, axis: int, **options: Any) -> list[Any]:
    """`split`, which gives a list whatever the count."""
    parts = operators_for(x).split(x, num_outputs=count, axis=axis, **options)
    return [parts] if count == 1 and is_merged(parts) else list(parts)


def merged(sequence: Any, axis: int) -> Any:
    return sequence if is_merged(sequence) else operators_for(sequence).stack(*sequence, axis=axis)


def arranged(sequence: Any, length: int | None, axis: int, merge: bool | None) -> Any:
    """The sequence merged or in steps, or if `merge` is None, as it is."""
    if merge is None:
        return sequence
    return merged(sequence, axis) if merge else steps_of(sequence, length, axis)


def masked(sequence: Any, valid_length: Any, axis: int) -> Any:
    """The merged sequence, with zeros beyond the end of each of the batch."""
    return operators_for(sequence).SequenceMask(
        merged(sequence, axis), valid_length, use_sequence_length=True, axis=axis
    )


def reversed_steps(steps: list[Any], valid_length: Any) -> list[Any]:
    if valid_length is None:
        return steps[::-1]
    backward = operators_for(steps).SequenceReverse(
        merged(steps, 0), valid_length, use_sequence_length=True
    )
    return steps_of(backward, len(steps), 0)
