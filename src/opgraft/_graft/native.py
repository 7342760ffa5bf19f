"""What a native library offers, in the same terms whichever ABI it speaks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from opgraft._core.array import Array
from opgraft._core.types import Shape

if TYPE_CHECKING:
    from opgraft._graft.v11.backends import Values
    from opgraft._graft.v11.graph import Graph


class NativeCall(Protocol):
    """An operator with its attributes."""

    @property
    def input_count(self) -> int: ...

    @property
    def output_count(self) -> int: ...

    @property
    def mutated(self) -> Sequence[int]:
        """The positions of the inputs that it writes to."""

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        """The inputs' shapes, with as many of the unknown ones filled in as it can."""

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        """Run, record and trace it, and write to the mutated inputs."""


class NativeOperator(Protocol):
    @property
    def name(self) -> str: ...

    def bind(self, attributes: Mapping[str, Any]) -> NativeCall:
        """Check the attributes. Every call comes through here, so the result should be cached."""


class Backend(Protocol):
    """A partitioner or a graph pass, which `optimize_for` applies."""

    @property
    def name(self) -> str: ...

    def rewrite(self, graph: Graph, values: Values, options: Mapping[str, str]) -> Graph: ...


class Contents(NamedTuple):
    """What was found in a library. Nothing in it is registered yet."""

    operators: Sequence[NativeOperator]
    backends: Sequence[Backend] = ()
