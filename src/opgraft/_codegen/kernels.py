"""What a back end is asked to generate. Equal descriptions share one piece of machine code.

Every kernel is called with its operands' addresses, its run-time sizes and a range of rows. It
does not know how many rows there are, so one kernel serves every batch size.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from opgraft._core.types import DType


@dataclass(frozen=True)
class Argument:
    """One of the sizes that a kernel gets at run time."""

    position: int


Extent = int | Argument
Strides = tuple[Extent, ...]  # In elements, one for each axis of the kernel.


class Lookup(NamedTuple):
    """A further term of an address: a computed position along an axis, which is checked."""

    position: int  # The instruction that computes it.
    stride: Extent
    length: Extent


class Access(NamedTuple):
    operand: int
    strides: Strides
    lookup: Lookup | None = None


class Instruction(NamedTuple):
    """An elementwise op of earlier instructions, or a source.

    The sources are "load" (of an `Access`), "constant" (its bytes), "size" (an `Extent`) and
    "index" (an offset, then strides to multiply the loop counters by).
    """

    op: str
    dtype: DType
    arguments: tuple[int, ...] = ()
    detail: Any = None


class Store(NamedTuple):
    value: int
    access: Access
    # The elementwise op that folds the reduced axes, or that adds at a looked-up position.
    combine: str | None = None


@dataclass(frozen=True)
class Loop:
    """A nest of loops over fused elementwise ops and reductions.

    The first axis runs over the given rows, each of which is `extents[0]` steps long.
    """

    extents: tuple[Extent, ...]
    kept: int  # How many axes come before the reduced ones.
    vector_axis: int | None  # The last kept or the last reduced axis.
    body: tuple[Instruction, ...]
    stores: tuple[Store, ...]

    @property
    def accesses(self) -> list[Access]:
        loads = (each.detail for each in self.body if each.op == "load")
        return [*loads, *(store.access for store in self.stores)]

    @property
    def required_extents(self) -> list[Extent]:
        """The run-time extents that must not be 0, since no elements have no extreme."""
        has_extreme = any(store.combine in ("maximum", "minimum") for store in self.stores)
        return [n for n in self.extents[self.kept :] if has_extreme and isinstance(n, Argument)]


@dataclass(frozen=True)
class Product:
    """`out = a @ b + addend`, whose operands are in that order.

    The rows are those of the first batch axis, or without one those of `a`. Each operand's strides
    are for the batch axes and then its own two. Those of `b` are for a step in depth and for a
    step of one panel, since the columns of a panel lie side by side.
    """

    dtype: DType
    batch: tuple[Extent, ...]
    height: Extent
    depth: Extent
    width: Extent
    panel: int
    out: Strides
    a: Strides
    b: Strides
    addend: Strides | None


@dataclass(frozen=True)
class Packing:
    """Copies a matrix into the panels that a `Product` reads: `[batch, panel, depth, column]`.

    The rows are those of the first batch axis, or without one the panels.
    """

    dtype: DType
    batch: tuple[Extent, ...]
    depth: Extent
    width: Extent
    panel: int
    out: Strides  # For the batch axes and a step of one panel.
    source: Strides


@dataclass(frozen=True)
class Foreign:
    """A function that a library provides, with the bytes that it takes in place of sizes."""

    address: int
    descriptor: bytes


Kernel = Loop | Product | Packing | Foreign


def can_fail(kernel: Kernel) -> bool:
    """Whether the kernel checks something at run time, and so may return an error."""
    if not isinstance(kernel, Loop):
        return isinstance(kernel, Foreign)
    return (
        any(access.lookup for access in kernel.accesses)
        or any(each.op == "wrap_positions" for each in kernel.body)
        or bool(kernel.required_extents)
    )


class Machine(Protocol):
    """What planning needs to know about a back end."""

    def supports(self, op: str, dtype: DType) -> bool:
        """Whether it can generate an elementwise op on operands of `dtype`."""

    def lanes(self, dtype: DType) -> int:
        """How many elements a vector holds."""

    def register_tile(self, dtype: DType, width: Any) -> tuple[int, int]:
        """The rows and columns that a product of this width computes at a time."""
