"""What a back end is asked to generate. Equal descriptions share one piece of machine code.

Every kernel is called with its operands' addresses, its run-time sizes and a range of rows. It
does not know how many rows there are, so one kernel serves every batch size.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy

from opgraft._core.types import BOOL, DType


@dataclass(frozen=True)
class Argument:
    """One of the sizes that a kernel gets at run time."""

    position: int


Extent = int | Argument
Strides = tuple[Extent, ...]  # In elements, one for each axis of the kernel.
# Of the ops that fold to an extreme. To the last two -0 is below 0, so the order does not matter.
_DIRECTIONS = {"maximum": 1, "minimum": -1, "greatest": 1, "least": -1}
_SMALL_IMAGE, _FEW_TAPS = range(2, 65), 4


class Lookup(NamedTuple):
    """A further term of an address: a computed position along an axis, which is checked."""

    position: int  # The instruction that computes it.
    stride: Extent
    length: Extent


class Access(NamedTuple):
    operand: int
    strides: Strides
    lookup: Lookup | None = None
    fill: float | None = None  # What a load gives, without reading, where its argument is false.


class Instruction(NamedTuple):
    """An elementwise op of earlier instructions, or a source.

    The sources are "load" (of an `Access`), "constant" (its bytes), "size" (an `Extent`) and
    "index" (an offset, then strides to multiply the loop counters by).
    """

    op: str
    dtype: DType
    arguments: tuple[int, ...] = ()
    detail: Any = None


class Source(NamedTuple):
    """What a "load" of an epilogue reads."""

    operand: int
    is_by_pixel: bool  # It lies as the result does. Otherwise it has an element for each channel.


# What is done to each "sum" of a convolution. The last instruction gives what is stored.
Epilogue = tuple[Instruction, ...]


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
    size_count: int  # Of its `Argument`s.
    never_nan: tuple[int, ...] = ()  # It fails if one of these instructions gives a NaN.

    @property
    def accesses(self) -> list[Access]:
        loads = (each.detail for each in self.body if each.op == "load")
        return [*loads, *(store.access for store in self.stores)]

    @property
    def required_extents(self) -> list[Extent]:
        """The run-time extents that must not be 0, since no elements have no extreme."""
        has_extreme = any(store.combine in _DIRECTIONS for store in self.stores)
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
    gathers_left: bool  # The rows of `a` lie side by side, and are copied together before use.
    is_packed: bool  # The panels of `b` are whole, and follow each other.
    fails_on_nan: bool  # Then a zero may have had to win, which it cannot tell.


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
class Transposition:
    """Copies its second operand to its first, in squares that span the axis each lies along.

    The rows are the steps along the first axis. The last square of an axis overlaps the one before.
    """

    dtype: DType
    extents: tuple[Extent, ...]
    target: Strides
    source: Strides


class Sweep(NamedTuple):
    """An axis of an image. Tap `k` of window `i` is at `start + i * step + k * gap`."""

    windows: Any
    taps: int
    step: int
    gap: int
    start: int
    length: Any  # Of the image, or None if no tap falls outside it.
    source: Any  # The stride of the image,
    target: Any  # and of the array that has a pixel for each window.

    @property
    def is_plain(self) -> bool:
        return self.taps == 1 and self.start == 0 and self.length is None

    def map(self, convert: Callable[[Any], Any]) -> Sweep:
        return Sweep._make(None if size is None else convert(size) for size in self)


@dataclass(frozen=True)
class Filtering:
    """What a convolution and its adjoint in the weight have in common.

    Pixels are numbered through the sweeps in turn. `channels` and `filters` are those of one group.
    """

    dtype: DType
    sweeps: tuple[Sweep, ...]
    groups: int
    channels: int
    filters: int
    panel: int
    fails_on_nan: bool  # As for a `Product`.

    @property
    def panels(self) -> int:
        """Of one group."""
        return -(-self.filters // self.panel)

    @property
    def taps(self) -> int:
        return math.prod(sweep.taps for sweep in self.sweeps)


@dataclass(frozen=True)
class Convolution(Filtering):
    """Its operands are the result, the image and weights `[panel, *taps, channel, filter]`."""

    weights: tuple[int, ...]  # The strides of a panel, and of each sweep that has several taps.
    pixels: Extent  # In a row.
    by_panels: bool  # A row is one panel of filters, for all pixels.
    epilogue: Epilogue = ()

    @property
    def skips_padding(self) -> bool:
        """Whether a tile leaves out the taps that are outside for all its pixels."""
        return self.goes_across_rows or (self.fails_on_nan and self._has_padding)

    @property
    def goes_across_rows(self) -> bool:
        """Whether a tile takes one place of several small images, which all skip the same taps."""
        is_small = self.pixels in _SMALL_IMAGE and not self.by_panels
        return is_small and self._has_padding and self.taps > _FEW_TAPS

    @property
    def _has_padding(self) -> bool:
        return any(sweep.length is not None for sweep in self.sweeps)


@dataclass(frozen=True)
class Correlation(Filtering):
    """Sums one image's windows times another's pixels into `[part, group, tap, channel, filter]`.

    A row is one tap of one panel, for one of the `parts` into which the pixels are cut.
    """

    parts: int
    pixels: Extent


@dataclass(frozen=True)
class Depthwise(Filtering):
    """A `Convolution` whose groups have one channel each, with weights `[*taps, group]`.

    A panel is a vector of groups. The last sweep is a line, whose windows share what they read.
    """

    weights: tuple[int, ...]  # The strides of each sweep that has several taps.
    lines: Extent  # In a row.
    epilogue: Epilogue = ()


Matrix = tuple[tuple[float, ...], ...]


class Squares(NamedTuple):
    """Where the squares of a `Transform` lie."""

    strides: Strides  # For the batch, the two axes of squares, and the two within a square.
    # In an image there is one every `side` pixels from `starts`, and some of it may be outside.
    side: int
    starts: tuple[int, ...]
    lengths: tuple[int, ...] | None


@dataclass(frozen=True)
class Transform:
    """`target = matrix @ source @ matrix.T` for each square and channel, in float32."""

    matrix: Matrix
    counts: tuple[int, ...]  # Of squares, down and across an image.
    in_a_row: int
    channels: int
    target: Squares
    source: Squares
    # It fails if a result is so much smaller than its square that rounding may have spoiled it.
    checks_results: bool
    epilogue: Epilogue = ()


@dataclass(frozen=True)
class Foreign:
    """A function that a library provides, with the bytes that it takes in place of sizes."""

    address: int
    descriptor: bytes


Generated = Loop | Product | Packing | Transposition | Filtering | Transform
Kernel = Generated | Foreign


def neutral_element(op: str, dtype: DType) -> Any:
    """What a reduction by `op` starts from."""
    if op in ("add", "multiply"):
        return int(op == "multiply")
    if dtype.kind in "iu":
        return numpy.iinfo(dtype).min if _DIRECTIONS[op] > 0 else numpy.iinfo(dtype).max
    lowest, highest = (False, True) if dtype == BOOL else (-math.inf, math.inf)
    return lowest if _DIRECTIONS[op] > 0 else highest


def is_shortcut(kernel: Kernel) -> bool:
    """Whether the kernel is right only for usual data, and fails on the rest."""
    if isinstance(kernel, Product | Filtering):
        return kernel.fails_on_nan
    if isinstance(kernel, Transform):
        return kernel.checks_results
    return isinstance(kernel, Loop) and bool(kernel.never_nan)


def only_moves(kernel: Kernel) -> bool:
    """Whether all that it stores are the very bits that it loads."""
    if not isinstance(kernel, Loop):
        return isinstance(kernel, Packing | Transposition)
    return (
        all(each.op in ("load", "identity") for each in kernel.body)
        and not any(store.combine for store in kernel.stores)
        and all(access.lookup is None and access.fill is None for access in kernel.accesses)
    )


def can_fail(kernel: Kernel) -> bool:
    """Whether the kernel checks something at run time, and so may return an error."""
    if is_shortcut(kernel) or isinstance(kernel, Foreign):
        return True
    return isinstance(kernel, Loop) and (
        any(access.lookup for access in kernel.accesses)
        or any(each.op == "wrap_positions" for each in kernel.body)
        or bool(kernel.required_extents)
    )


class Machine(Protocol):
    """What planning needs to know about a back end."""

    @property
    def has_vectors(self) -> bool:
        """Whether a loop is slow unless its operands lie along one axis."""

    def supports(self, op: str, dtype: DType) -> bool:
        """Whether it can generate an elementwise op on operands of `dtype`."""

    def lanes(self, dtype: DType) -> int:
        """How many elements a vector holds."""

    def register_tile(self, dtype: DType, width: Any) -> tuple[int, int]:
        """The rows and columns that a product of this width computes at a time."""
