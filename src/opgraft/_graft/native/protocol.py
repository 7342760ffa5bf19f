"""What a native library offers, in the same terms whichever ABI it speaks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array
from opgraft._core.types import DType, Shape, type_of


class NativeCall(Protocol):
    """An operator with its attributes."""

    @property
    def input_count(self) -> int: ...

    @property
    def input_names(self) -> Sequence[str]: ...

    @property
    def output_count(self) -> int: ...

    @property
    def mutated(self) -> Sequence[int]:
        """The positions of the inputs that it writes to."""

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        """The inputs' shapes, with as many of the unknown ones filled in as it can."""

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        """Run, record and trace it, and write to the mutated inputs."""


def numbered_inputs(count: int) -> list[str]:
    """MXNet's names for the inputs of an operator that does not name them."""
    return ["data"] if count == 1 else [f"data{i}" for i in range(count)]


def quick_types(data: Sequence[Raw]) -> list[tuple[Shape, DType, str]]:
    """What equals each raw array's `TensorType`, and is quicker to make."""
    return [(x.shape, x.dtype, "default") if type(x) is numpy.ndarray else type_of(x) for x in data]


class NativeOperator(Protocol):
    @property
    def name(self) -> str: ...

    def bind(self, attributes: Mapping[str, object]) -> NativeCall:
        """Check the attributes. Every call comes through here, so the result should be cached."""


class Backend(Protocol):
    """A partitioner or a graph pass, which `optimize_for` applies."""

    @property
    def name(self) -> str: ...

    def rewrite(self, graph: Any, values: Any, options: Mapping[str, str]) -> Any:
        """The graph and the values are as its own ABI has them."""


class Contents(NamedTuple):
    """What was found in a library. Nothing in it is registered yet."""

    operators: Sequence[NativeOperator]
    backends: Sequence[Backend] = ()
