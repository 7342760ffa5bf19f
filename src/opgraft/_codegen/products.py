"""From a multiplication to tasks: the product, after packing its right operand where that pays."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterable

from opgraft._codegen.kernels import Machine, Packing, Product
from opgraft._codegen.tasks import Arguments, Task, operand_of, whole
from opgraft._codegen.work import Multiplication, lets_zero_win
from opgraft._core.dim import Size, is_static
from opgraft._core.types import TensorType
from opgraft._graph.ir import Node, Value, placeholder
from opgraft._passes.views import View

_ROW_TILES = 8  # Register tiles of rows that share one pass over the right operand.
_FEW_ROWS = 64  # Up to here the right operand is read too few times for a copy to pay.
_CACHE_WAY = 256  # Elements. Rows a multiple of this apart compete for a few sets of the cache.
_PACKING_COST = 24
_LARGE_MATRIX = 1 << 17  # Bytes.
_ROWS_FOR_A_PANEL = 128  # With more, sharing the rows costs less than each thread reading them all.


def is_quicker_transposed(machine: Machine, a: View, b: View, *addend: View) -> bool:
    """Whether `b.T @ a.T` is, since it reads a large `b` as it lies and packs a small `a`."""
    if len(a.shape) > 2 or not is_static(*a.shape, *b.shape) or b.strides[0] != 1:
        return False
    (height, depth), width, dtype = a.shape, b.shape[1], a.storage.dtype
    if any(x.strides[0] != 0 for x in addend) or depth * width * dtype.itemsize <= _LARGE_MATRIX:
        return False
    padding = -height % machine.lanes(dtype) * width * depth
    # Every thread reads all of what is packed, and the result has to be turned back.
    return padding + _PACKING_COST * height * (2 * depth + width) < _PACKING_COST * depth * width


class ProductWriter:
    """Remembers what it has packed, so that a weight which is used often is packed once."""

    def __init__(
        self, machine: Machine, works: Iterable[Multiplication], steady: Container[Value]
    ) -> None:
        self.machine, self.steady = machine, steady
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
        if len(out.shape) > 2 or self.uses[b] > 1 or not is_static(*out.shape, *b.shape):
            return [work]
        (height, width), dtype = out.shape, out.storage.dtype
        panel = self.machine.register_tile(dtype, width)[1]
        is_large = math.prod(b.shape) * dtype.itemsize > _LARGE_MATRIX and width >= 2 * panel
        if not is_large or height > _ROWS_FOR_A_PANEL:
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
        if self._is_readable(b, height, panel):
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
            # Over a batch of rows, as for a weight's gradient, the depth is what varies.
            arguments.extent(depth) if a.strides[-1] == 1 else arguments.far(depth),
            arguments.extent(width),
            panel=panel,
            out=extents(out.strides),
            a=extents(a.strides),
            b=tuple(map(arguments.far, b_strides)),
            addend=extents(addend[0].strides) if addend else None,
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
        is_close = isinstance(step, int) and abs(step) <= 2 * panel
        is_seldom_read = isinstance(height, int) and height <= _FEW_ROWS
        if isinstance(step, int) and step % _CACHE_WAY and isinstance(b.shape[-2], int):
            is_close |= b.shape[-2] <= _FEW_ROWS  # A panel of it fits the first cache.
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
