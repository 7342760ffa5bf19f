"""From a region's nodes to statements about memory.

Assumes nodes that `is_native` accepts. Views disappear into the strides with which a statement
reads, and an addition that follows a product disappears into that product.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opgraft._codegen.kernels import Foreign, Machine
from opgraft._core.dim import Size, is_static
from opgraft._core.types import DType, Shape, TensorType, broadcasts_to, with_axis
from opgraft._graph.ir import Graph, Node, Value, constant, placeholder
from opgraft._ops import gather, reduce
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import add
from opgraft._ops.index import setitem
from opgraft._ops.linalg import matmul
from opgraft._ops.shape import concatenate
from opgraft._passes.views import View, is_view, stays_inside, view_through

_REDUCTIONS = {
    reduce.sum_: "add",
    reduce.prod: "multiply",
    reduce.max_: "maximum",
    reduce.min_: "minimum",
    reduce.peak: "maximum",
}
_WORTH_SPLITTING = 64  # Elements in a row, for a reduction to take each row on its own first.


class Indirection(NamedTuple):
    """The axis along which a statement's last operand gives positions."""

    stride: Size
    length: Size


@dataclass(eq=False)
class Statement:
    """`target = op(*operands)` at every index of a shape, which all the views have.

    With `combine`, results that meet in one element of the target are folded by that op. A
    "gather" reads its first operand, and a "scatter" adds it to the target, at a further offset.
    """

    node: Node
    op: str
    dtype: DType
    target: View
    operands: Sequence[View]
    combine: str | None = None
    reduced: tuple[int, ...] = ()
    indirection: Indirection | None = None

    def __post_init__(self) -> None:
        """Drop the axes of length 1, so that more statements have the same shape."""
        axes = [axis for axis, n in enumerate(self.target.shape) if n != 1]
        self.reduced = tuple(new for new, axis in enumerate(axes) if axis in self.reduced)
        self.target = self.target.transpose(tuple(axes))
        self.operands = [view.transpose(tuple(axes)) for view in self.operands]


@dataclass(eq=False)
class Multiplication:
    """`target = a @ b + addend`, with the operands in that order and one batch shape."""

    nodes: list[Node]
    target: View
    operands: Sequence[View]


@dataclass(eq=False)
class ForeignCall:
    node: Node
    kernel: Foreign
    operands: Sequence[View]
    targets: Sequence[View] = field(default_factory=list)


Work = Statement | Multiplication | ForeignCall


def is_native(node: Node, machine: Machine) -> bool:
    """Whether code can be generated for `node`, which takes shapes that are known to fit."""
    op, inputs, out = node.op, node.inputs, node.outputs[0]
    if any(value.stype != "default" for value in (*inputs, *node.outputs)):
        return False
    if _foreign(node) is not None:
        return True
    if op.opaque or not all(machine.supports("identity", v.dtype) for v in (*inputs, out)):
        return False
    if op is full or op is iota or is_view(node):
        return True
    if op.elementwise:
        fits = all(broadcasts_to(value.shape, out.shape) for value in inputs)
        return fits and machine.supports(op.name, inputs[-1].dtype)
    return op in _FITS and _FITS[op](out, *inputs, **node.attrs)


def _multiplies(out: Value, a: Value, b: Value) -> bool:
    batches = all(broadcasts_to(x.shape[:-2], out.shape[:-2]) for x in (a, b))
    return batches and a.shape[-1] == b.shape[-2] and out.dtype.kind == "f"


_FITS: dict[Any, Any] = {
    reduce.sum_: lambda out, _x, **_attrs: out.dtype.kind != "b",
    reduce.prod: lambda out, _x, **_attrs: out.dtype.kind != "b",
    **dict.fromkeys([reduce.max_, reduce.min_, reduce.peak], lambda *_operands, **_attrs: True),
    matmul: _multiplies,
    concatenate: lambda out, *parts, axis: all(
        with_axis(part.shape, axis) == with_axis(out.shape, axis) for part in parts
    ),
    setitem: lambda out, _x, part, *_arrays, key: (
        stays_inside(key, out.shape) and broadcasts_to(part.shape, View.of(out).getitem(key).shape)
    ),
    gather.take: lambda *_operands, axis: True,
    gather.take_along_axis: lambda out, x, positions, *, axis: (
        broadcasts_to(with_axis(x.shape, axis, 1), out.shape)
        and broadcasts_to(positions.shape, out.shape)
    ),
    gather.scatter_add: lambda _out, updates, positions, *, axis, length: (
        updates.shape[axis : axis + positions.ndim] == positions.shape
    ),
    gather.scatter_along_axis: lambda _out, updates, positions, *, axis, length: broadcasts_to(
        positions.shape, updates.shape
    ),
}


def _foreign(node: Node) -> Foreign | None:
    entry = node.op.entry
    sizes = (n for value in (*node.inputs, *node.outputs) for n in value.shape)
    if entry is None or node.op.effects or not is_static(*sizes):
        return None
    found = entry(*(value.type for value in node.inputs), **node.attrs)
    return None if found is None else Foreign(*found)


def is_computed(storage: Value) -> bool:
    """Whether the elements follow from their positions, so that they need no memory."""
    return storage.node.op is full or storage.node.op is iota


def statements_of(region: Graph) -> list[Work]:
    writer = _Writer(region)
    for node in region.nodes:
        writer.add(node)
    return writer.work


class _Writer:
    def __init__(self, region: Graph) -> None:
        self.work: list[Work] = []
        self.views = {value: View.of(value) for value in region.inputs}
        uses = Counter([*region.outputs, *(v for node in region.nodes for v in node.needs)])
        self.absorbed: dict[Node, Node] = {}  # Each addition that takes in a product, with it.
        for node in region.nodes:
            products = [
                value.node
                for value in (node.inputs if node.op is add else ())
                if value.node.op is matmul and value not in self.views and uses[value] == 1
                if value.shape == node.output.shape and not _is_narrow(value)
            ]
            if products:
                self.absorbed[node] = max(products, key=lambda product: product.serial)
        self.skipped = set(self.absorbed.values())

    def add(self, node: Node) -> None:
        if node in self.skipped:
            return
        self.node, op = node, node.op
        self.views.update((value, View.of(value)) for value in node.outputs)
        if node in self.absorbed:
            product = self.absorbed[node]
            (addend,) = (value for value in node.inputs if value.node is not product)
            self._multiply([product, node], *(self.views[v] for v in (*product.inputs, addend)))
            return
        target, operands = View.of(node.output), [self.views[value] for value in node.inputs]
        if (foreign := _foreign(node)) is not None:
            inputs = [self._stored(view, contiguous=True) for view in operands]
            self.work.append(ForeignCall(node, foreign, inputs, list(map(View.of, node.outputs))))
        elif is_view(node):
            viewed = view_through(node, operands[0])
            self.views[node.output] = viewed or View.of(self._copy(operands[0]), target.shape)
        elif op.elementwise:
            self._emit(op.name, target, operands)
        elif op in _REDUCTIONS:
            self._reduce(_REDUCTIONS[op], operands[0], node.attrs["axes"], node.output)
        elif op is matmul:
            self._multiply([node], *operands)
        elif not is_computed(node.output):
            getattr(self, f"_{op.name}")(target, *operands, **node.attrs)

    def _emit(self, op: str, target: View, operands: Sequence[View], **fields: Any) -> None:
        spread = [view.broadcast_to(target.shape) for view in operands]
        self.work.append(Statement(self.node, op, target.storage.dtype, target, spread, **fields))

    def _copy(self, view: View) -> Value:
        storage = placeholder(TensorType(view.shape, view.storage.dtype))
        self._emit("identity", View.of(storage), [view])
        return storage

    def _stored(self, view: View, *, contiguous: bool = False) -> View:
        """`view`, or a copy if its elements are not in memory as they must be."""
        is_usable = not is_computed(view.storage) and (not contiguous or view.is_contiguous())
        return view if is_usable else View.of(self._copy(view))

    def _reduce(self, combine: str, source: View, axes: Sequence[int], result: Value) -> None:
        long = [axis for axis, n in enumerate(source.shape) if n != 1]
        inner = tuple(axis for axis in axes if axis in long[1:])
        count = reduce.count(source.shape, inner)
        if inner and long[0] in axes and not (is_static(count) and count < _WORTH_SPLITTING):
            # Each row first: that part runs on all threads, fused with what computes the rows.
            rows = placeholder(
                TensorType(reduce.reduced_shape(source.shape, inner, True), result.dtype)
            )
            self._reduce(combine, source, inner, rows)
            source = View.of(rows)
        target = View.of(result, reduce.reduced_shape(source.shape, tuple(axes), True))
        spread = target.broadcast_to(source.shape)
        self._emit("identity", spread, [source], combine=combine, reduced=tuple(axes))

    def _multiply(self, nodes: list[Node], a: View, b: View, *addend: View) -> None:
        target = View.of(nodes[-1].output)
        batch = target.shape[:-2]
        if _is_narrow(nodes[0].output):  # Too thin for register tiles: a sum of products instead.
            shape = (*target.shape[:-1], a.shape[-1], target.shape[-1])
            spread = _inserted(target, len(shape) - 2).broadcast_to(shape)
            operands = _inserted(a, len(a.shape)), _inserted(b, len(b.shape) - 2)
            self._emit("multiply", spread, operands, combine="add", reduced=(len(shape) - 2,))
            return
        factors = [self._stored(x).broadcast_to((*batch, *x.shape[-2:])) for x in (a, b)]
        rest = [self._stored(x).broadcast_to(target.shape) for x in addend]
        self.work.append(Multiplication(nodes, target, [*factors, *rest]))

    def _concatenate(self, target: View, *parts: View, axis: int) -> None:
        start: Size = 0
        for part in parts:
            self._emit("identity", target.narrow(axis, start, part.shape[axis]), [part])
            start += part.shape[axis]

    def _setitem(self, target: View, x: View, part: View, *, key: Any) -> None:
        self._emit("identity", target, [x])
        self._emit("identity", target.getitem(key), [part])

    def _take(self, target: View, x: View, positions: View, *, axis: int) -> None:
        self._gather(target, x, _aligned(positions, axis, target.shape), axis, len(positions.shape))

    def _take_along_axis(self, target: View, x: View, positions: View, *, axis: int) -> None:
        self._gather(target, x, positions, axis, 1)

    def _gather(self, target: View, x: View, positions: View, axis: int, rank: int) -> None:
        x = self._stored(x)
        indirection = Indirection(x.strides[axis], x.shape[axis])
        self._emit("gather", target, [_without(x, axis, rank), positions], indirection=indirection)

    def _scatter_add(
        self, target: View, updates: View, positions: View, *, axis: int, length: Size
    ) -> None:
        aligned = _aligned(positions, axis, updates.shape)
        self._scatter(target, updates, aligned, axis, len(positions.shape))

    def _scatter_along_axis(
        self, target: View, updates: View, positions: View, *, axis: int, length: Size
    ) -> None:
        self._scatter(target, updates, positions, axis, 1)

    def _scatter(self, target: View, updates: View, positions: View, axis: int, rank: int) -> None:
        self._emit("identity", target, [View.of(constant(target.storage.dtype.type(0)))])
        indirection = Indirection(target.strides[axis], target.shape[axis])
        spread = _without(target, axis, rank).broadcast_to(updates.shape)
        self._emit("scatter", spread, [updates, positions], combine="add", indirection=indirection)


def _is_narrow(product: Value) -> bool:
    return 1 in product.shape[-2:]


def _inserted(view: View, axis: int) -> View:
    """`view` with a new axis of length 1."""
    shape, strides = (
        (*each[:axis], n, *each[axis:]) for each, n in ((view.shape, 1), (view.strides, 0))
    )
    return view._replace(shape=shape, strides=strides)


def _without(view: View, axis: int, rank: int) -> View:
    """`view` with `rank` axes of length 1 in place of the one that is looked up."""
    shape, strides = (
        with_axis(view.shape, axis, *[1] * rank),
        with_axis(view.strides, axis, *[0] * rank),
    )
    return view._replace(shape=shape, strides=strides)


def _aligned(positions: View, axis: int, shape: Shape) -> View:
    """`positions` with trailing axes, so that its own start at `axis` of `shape`."""
    extra = len(shape) - axis - len(positions.shape)
    return positions._replace(
        shape=(*positions.shape, *[1] * extra), strides=(*positions.strides, *[0] * extra)
    )
