"""From a multiplication to tasks: the product, after packing its right operand where that pays."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import cast

from opgraft._codegen.kernels import Packing, Product
from opgraft._codegen.tasks import Arguments, Task, operand_of, whole
from opgraft._codegen.work import Agenda, Multiplication, is_computed, lets_zero_win, temporary
from opgraft._core.dim import Size, is_at_least, is_static
from opgraft._core.types import TensorType
from opgraft._graph.ir import Node, placeholder
from opgraft._ops.linalg.products import matmul
from opgraft._passes.views import View

FEW_ROWS = 4  # Multiplying so few by a large matrix takes no longer than fetching that.
_SLAB = 16  # Rows of such a matrix, which the processor can follow side by side.
_ROW_TILES = 8  # Register tiles of rows that share one pass over the right operand.
_SHORT = 64  # Up to here the right operand is read too few times for a copy to pay.
_CACHE_WAY = 256  # Elements. Rows a multiple of this apart compete for a few sets of the cache.
_PACKING_COST = 24
_WORTH_GATHERING = 96  # Columns, for which the left operand is read.
_LARGE_MATRIX = 1 << 17  # Bytes.
_ROWS_FOR_A_PANEL = 128  # With more, sharing the rows costs less than each thread reading them all.


def variable_heights(nodes: Iterable[Node]) -> set[Size]:
    """The numbers of rows that `Assumptions.has_few_rows` is about."""
    pairs = (node.inputs for node in nodes if node.op is matmul and node.output.ndim == 2)
    return {a.shape[0] for a, b in pairs if not is_static(a.shape[0]) and _is_large(View.of(b))}


def _is_large(b: View) -> bool:
    return is_static(*b.shape) and math.prod(b.shape) * b.storage.dtype.itemsize > _LARGE_MATRIX


def _height(agenda: Agenda, a: View) -> Size:
    """The rows of `a`, or the most that it is assumed to have."""
    return FEW_ROWS if agenda.has_few_rows and not is_static(a.shape[0]) else a.shape[0]


def is_better_streamed(agenda: Agenda, a: View, b: View) -> bool:
    """Whether the product is bound by fetching `b`, which lies in rows."""
    if len(a.shape) > 2 or len(b.shape) > 2 or not _is_large(b) or is_computed(b.storage):
        return False
    height = _height(agenda, a)
    is_packed = b.storage in agenda.steady and height != 1
    is_deep = is_at_least(b.shape[0], _ROW_TILES * _SLAB) and is_at_least(b.shape[1], _CACHE_WAY)
    return b.strides[1] == 1 and is_deep and is_at_least(FEW_ROWS, height) and not is_packed


def stream(agenda: Agenda, nodes: list[Node], out: View, a: View, b: View, *addend: View) -> None:
    """A product for each slab of the rows of `b`, and their sum. So `b` is read front to back."""
    count, rest = divmod(cast("int", b.shape[0]), _SLAB)
    parts = temporary((count + (rest > 0), *out.shape), out.storage.dtype)

    def slabs(x: View, axis: int, first: int, number: int, depth: int) -> View:
        x = x.narrow(axis, first * _SLAB, depth)
        return x._replace(shape=(number, *x.shape), strides=(_SLAB * x.strides[axis], *x.strides))

    for first, number, depth in [(0, count, _SLAB), *[(count, 1, rest)] * (rest > 0)]:
        factors = [slabs(a, 1, first, number, depth), slabs(b, 0, first, number, depth)]
        agenda.work.append(Multiplication(nodes, parts.narrow(0, first, number), factors, True))
    total = temporary(out.shape, out.storage.dtype) if addend else out
    agenda.fold("add", View.of(total.storage, (1, *out.shape)), parts, [0])
    if addend:
        agenda.emit("add", out, [total, *addend])


def is_quicker_transposed(agenda: Agenda, a: View, b: View, *addend: View) -> bool:
    """Whether `b.T @ a.T` is, since it reads a large `b` as it lies and packs a small `a`."""
    if len(a.shape) > 2 or not _is_large(b) or b.strides[0] != 1:
        return False
    height, (depth, width) = _height(agenda, a), b.shape
    if not is_static(height) or any(x.strides[0] != 0 for x in addend):
        return False
    padding = -height % agenda.machine.lanes(a.storage.dtype) * width * depth
    # Every thread reads all of what is packed, and the result has to be turned back.
    return padding + _PACKING_COST * height * (2 * depth + width) < _PACKING_COST * depth * width


def _is_read_crosswise(a: View, b: View) -> bool:
    """Whether each step in depth would touch another page of `a`, for several panels of `b`."""
    if len(a.shape) > 2 or a.strides[0] != 1 or not is_static(*a.shape, *b.shape):
        return False
    is_far = is_at_least(a.strides[1], _CACHE_WAY) and is_at_least(a.shape[1], _SHORT // 2)
    return is_far and is_at_least(b.shape[1], _WORTH_GATHERING)


class ProductWriter:
    """Remembers what it has packed, so that a weight which is used often is packed once."""

    def __init__(self, agenda: Agenda, works: Iterable[Multiplication]) -> None:
        self.agenda, self.machine, self.steady = agenda, agenda.machine, agenda.steady
        self.packed: dict[View, View] = {}
        self.uses = Counter(work.operands[1] for work in works)

    def tasks(self, work: Multiplication) -> list[Task]:
        return [task for part in self._by_panels(work) for task in self._tasks(part)]

    def _by_panels(self, work: Multiplication) -> list[Multiplication]:
        """Few rows times a large matrix, as a batch with one product for each panel of columns.

        Threads then share the columns, and each packs a panel just before it uses it. So the
        matrix is read once, and its packed form never leaves the cache.
        """
        out, (a, b, *addend) = work.target, work.operands
        if len(out.shape) > 2 or self.uses[b] > 1 or not _is_large(b):
            return [work]
        width = out.shape[1]
        panel = self.machine.register_tile(out.storage.dtype, width)[1]
        if width < 2 * panel or not is_at_least(_ROWS_FOR_A_PANEL, _height(self.agenda, a)):
            return [work]
        count, rest = divmod(width, panel)

        def panels(x: View) -> View:
            strides = (panel * x.strides[1], *x.strides)
            return x._replace(shape=(count, x.shape[0], panel), strides=strides)

        def last(x: View) -> View:
            return x.narrow(1, width - rest, rest)

        every = [a.broadcast_to((count, *a.shape)), *map(panels, (b, *addend))]
        return [
            Multiplication(work.nodes, panels(out), every),
            *[Multiplication(work.nodes, last(out), [a, *map(last, (b, *addend))])] * (rest > 0),
        ]

    def _tasks(self, work: Multiplication) -> list[Task]:
        rank = len(work.target.shape)
        axes = (
            *(axis for axis in range(rank - 2) if work.target.shape[axis] != 1),
            rank - 2,
            rank - 1,
        )
        out, a, b, *addend = (view.transpose(axes) for view in (work.target, *work.operands))
        *batch, height, width = out.shape
        dtype, depth = out.storage.dtype, a.shape[-1]
        tile_rows, panel = self.machine.register_tile(dtype, width)

        tasks, right = [], operand_of(b, 0)
        if work.is_streamed or self._is_readable(b, height, panel):
            b_strides = (*b.strides[:-1], panel)
        else:
            source = _unbroadcast(b)
            if source not in self.packed:
                tasks.append(self._pack(source, panel, work.nodes[0]))
            packed = self.packed[source]
            packed = packed.broadcast_to((*batch, *packed.shape[-3:]))
            right, b_strides = (
                operand_of(packed, 0),
                (*packed.strides[:-3], panel, packed.strides[-3]),
            )

        arguments = Arguments()
        extents = arguments.extents
        lengths = extents((0, *out.shape[1:-1]))  # The number of rows is not the kernel's business.
        kernel = Product(
            dtype,
            lengths[:-1],
            lengths[-1],
            arguments.far(depth),
            arguments.extent(width),
            panel=panel,
            out=extents(out.strides),
            a=tuple(map(arguments.far, a.strides)),
            b=tuple(map(arguments.far, b_strides)),
            addend=extents(addend[0].strides) if addend else None,
            gathers_left=_is_read_crosswise(a, b),
            is_packed=right.storage is not b.storage,
            fails_on_nan=lets_zero_win(work.nodes[0]),
        )
        # Without a batch every row reads all of the right operand.
        right = right._replace(by_rows=right.by_rows and bool(batch))
        operands = [operand_of(out, 0, is_written=True), operand_of(a, 0), right]
        operands += [operand_of(view, 0) for view in addend]
        task = Task(
            kernel,
            operands,
            arguments.sizes,
            out.shape[0],
            math.prod(out.shape[1:]) * depth,
            work.nodes,
        )
        if not batch:
            task.granule, task.appetite = tile_rows, tile_rows * _ROW_TILES
        return [*tasks, task]

    def _is_readable(self, b: View, height: Size, panel: int) -> bool:
        """Whether the product can read `b` as it lies, about as quickly as if it were packed."""
        step = b.strides[-2]
        is_close = isinstance(step, int) and abs(step) <= max(2 * panel, _SHORT)
        is_seldom_read = isinstance(height, int) and height <= _SHORT
        if isinstance(step, int) and step % _CACHE_WAY and isinstance(b.shape[-2], int):
            is_close |= b.shape[-2] <= _SHORT  # A panel of it fits the first cache.
        return b.strides[-1] == 1 and (
            is_close or (is_seldom_read and b.storage not in self.steady)
        )

    def _pack(self, source: View, panel: int, node: Node) -> Task:
        *batch, depth, width = source.shape
        dtype = source.storage.dtype
        lanes, panels = self.machine.lanes(dtype), (width + panel - 1) // panel
        padded = (depth + lanes - 1) // lanes * lanes  # It is written in whole squares.
        out = self.packed[source] = View.of(
            placeholder(TensorType((*batch, panels, padded, panel), dtype))
        )

        axes = [axis for axis, length in enumerate(batch) if length != 1]
        lengths = [batch[axis] for axis in axes]
        arguments = Arguments()
        extents = arguments.extents
        kernel = Packing(
            dtype,
            extents([0, *lengths[1:]][: len(lengths)]),
            arguments.far(depth),
            arguments.extent(width),
            panel=panel,
            out=tuple(arguments.far(out.strides[axis]) for axis in (*axes, -3)),
            source=tuple(arguments.far(source.strides[axis]) for axis in (*axes, -2, -1)),
        )
        if axes:
            operands = [operand_of(out, axes[0], is_written=True), operand_of(source, axes[0])]
        else:
            operands = [whole(out, is_written=True), whole(source)]
        rows, *inner = (*lengths, panels)
        cost = _PACKING_COST * math.prod(inner) * padded * panel
        return Task(kernel, operands, arguments.sizes, rows, cost, [node])


def _unbroadcast(b: View) -> View:
    """`b` with each matrix once, however many of a batch share it."""
    pairs = zip(b.shape[:-2], b.strides, strict=False)
    return b._replace(
        shape=(*(1 if stride == 0 else length for length, stride in pairs), *b.shape[-2:])
    )
