"""Giving callers what an operator wrote to its inputs, which its op returns as further results."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.array import Array
from opgraft._core.state import changed
from opgraft._core.write import write


def write_back(inputs: Sequence[Array], mutated: Sequence[int], results: Sequence[Array]) -> None:
    """Write the first `results` to the inputs at the positions `mutated`, unseen by the tape."""
    if mutated:
        with changed(recording=False):
            for position, contents in zip(mutated, results, strict=False):
                write(inputs[position], contents)
