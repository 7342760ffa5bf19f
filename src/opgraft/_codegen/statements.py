"""From a region's nodes to statements about memory.

Assumes nodes that `support.is_native` accepts. Views disappear into the strides with which a
statement reads, and an addition that follows a product disappears into that product.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from opgraft._codegen import convolutions, products, terms, windows
from opgraft._codegen.kernels import Foreign, Machine
from opgraft._codegen.support import foreign_kernel
from opgraft._codegen.tasks import Task, operand_of
from opgraft._codegen.work import (
    Agenda,
    Assumptions,
    Indirection,
    Multiplication,
    filled,
    is_computed,
    multiplier,
    temporary,
)
from opgraft._core.dim import Size, is_static
from opgraft._core.op import Op
from opgraft._core.types import Shape, with_axis
from opgraft._graph.ir import Graph, Node, Value
from opgraft._ops import reduce
from opgraft._ops.elementwise import add
from opgraft._ops.gather import mask_positions
from opgraft._ops.linalg.products import matmul
from opgraft._passes import layout
from opgraft._passes.views import View, is_view, view_through

_REDUCTIONS = {
    reduce.sum_: "add",
    reduce.prod: "multiply",
    reduce.max_: "greatest",
    reduce.min_: "least",
    reduce.peak: "maximum",
}
_DEEP, _SMALL = 1024, 1 << 14
_SLIDING: dict[Op, Callable[..., None]] = {
    layout.conv: convolutions.conv,
    layout.conv_transposed: convolutions.conv_transposed,
    layout.conv_weight: convolutions.conv_weight,
    layout.sum_pool: windows.sum_pool,
    layout.sum_unpool: windows.sum_unpool,
    layout.max_pool: windows.max_pool,
    layout.max_unpool: windows.max_unpool,
}


def agenda_of(region: Graph, machine: Machine, assumed: Assumptions) -> Agenda:
    writer = _Writer(region, machine, assumed)
    for node in region.nodes:
        writer.add(node)
    return writer


class _Writer(Agenda):
    def __init__(self, region: Graph, machine: Machine, assumed: Assumptions) -> None:
        super().__init__(machine, assumed)
        self.views = {value: View.of(value) for value in region.inputs}
        self.outputs = set(region.outputs)
        self.uses = uses = Counter(
            [*region.outputs, *(v for node in region.nodes for v in node.needs)]
        )
        self.absorbed: dict[Node, Node] = {}  # Each addition that takes in a product, with it.
        for node in region.nodes:
            found = [
                value.node
                for value in (node.inputs if node.op is add else ())
                if value.node.op is matmul and value not in self.views and uses[value] == 1
                if value.shape == node.output.shape and not _is_narrow(value)
            ]
            if found:
                self.absorbed[node] = max(found, key=lambda product: product.serial)
        self.skipped = set(self.absorbed.values())

    def add(self, node: Node) -> None:
        if self.steady and self.steady.issuperset(node.needs):
            self.steady.update(node.outputs)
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
        if (kernel := foreign_kernel(node)) is not None:
            self._call(kernel, operands)
        elif is_view(node):
            self._view(target, operands[0])
        elif op.elementwise:
            lying = (self.lengthwise(x) if x.shape == target.shape else x for x in operands)
            self.emit(op.name, target, list(lying))
        elif op in _REDUCTIONS:
            source, axes = operands[0], node.attrs["axes"]
            kept = View.of(node.output, reduce.reduced_shape(source.shape, axes, True))
            self.reduce(_REDUCTIONS[op], kept, source, axes)
        elif op is matmul:
            self._multiply([node], *operands)
        elif op in _SLIDING:
            self.nonempty += (n for view in (target, *operands) for n in view.shape[1:-1])
            how = {name: item for name, item in node.attrs.items() if name != "zero_wins"}
            _SLIDING[op](self, target, *operands, **how)
        elif op in terms.SUMS:
            terms.SUMS[op](self, target, *operands, **node.attrs)
        elif not is_computed(node.output):
            getattr(self, f"_{op.name}")(target, *operands, **node.attrs)

    def _call(self, kernel: Foreign, inputs: list[View]) -> None:
        operands = [operand_of(self.stored(view, contiguous=True), None) for view in inputs]
        operands += [operand_of(View.of(out), None, is_written=True) for out in self.node.outputs]
        self.work.append(Task(kernel, operands, [], 1, 0, [self.node]))

    def _view(self, target: View, source: View) -> None:
        viewed = view_through(self.node, source)
        viewed = viewed or View.of(self.copy(source).storage, target.shape)
        if target.storage in self.outputs:
            self.assign(target, viewed)
        self.views[target.storage] = viewed

    def _multiply(self, nodes: list[Node], a: View, b: View, *addend: View) -> None:
        target = View.of(nodes[-1].output)
        batch = target.shape[:-2]
        if products.is_better_streamed(self, a, b):
            products.stream(self, nodes, target, self.stored(a), b, *addend)
            return
        if _is_narrow(nodes[0].output):  # Too thin for register tiles: a sum of products instead.
            shape = (*target.shape[:-1], a.shape[-1], target.shape[-1])
            spread = _inserted(target, len(shape) - 2).broadcast_to(shape)
            operands = _inserted(a, len(a.shape)), _inserted(b, len(b.shape) - 2)
            depth = (len(shape) - 2,)
            self.emit(multiplier(self.node), spread, operands, combine="add", reduced=depth)
            return
        factors = [self.stored(x).broadcast_to((*batch, *x.shape[-2:])) for x in (a, b)]
        rest = [self.stored(x).broadcast_to(target.shape) for x in addend]
        if not addend and _is_deep_and_small(*factors):
            convolutions.sum_of_outer_products(
                self, target, factors[0].transpose((1, 0)), factors[1]
            )
            return
        is_shared = self.uses[nodes[0].inputs[1]] > 1 or b.storage in self.steady
        if not is_shared and products.is_quicker_transposed(self, *factors, *rest):
            a, b, *rest = (x.transpose((1, 0)) for x in (*factors, *rest))
            turned = temporary(target.shape[::-1], target.storage.dtype)
            self.work.append(Multiplication(nodes, turned, [b, a, *rest]))
            self.assign(target, turned.transpose((1, 0)))
        else:
            self.work.append(Multiplication(nodes, target, [*factors, *rest]))

    def _concatenate(self, target: View, *parts: View, axis: int) -> None:
        start: Size = 0
        for part in parts:
            self.assign(target.narrow(axis, start, part.shape[axis]), part)
            start += part.shape[axis]

    def _setitem(self, target: View, x: View, part: View, *, key: Any) -> None:
        self.overwritten.add(target.storage)
        self.emit("identity", target, [x])
        self.emit("identity", target.getitem(key), [part])

    def _take(self, target: View, x: View, positions: View, *, axis: int) -> None:
        self._gather(target, x, _aligned(positions, axis, target.shape), axis, len(positions.shape))

    def _take_along_axis(self, target: View, x: View, positions: View, *, axis: int) -> None:
        self._gather(target, x, positions, axis, 1)

    def _gather(self, target: View, x: View, positions: View, axis: int, rank: int) -> None:
        x = self.stored(x)
        indirection = Indirection(x.strides[axis], x.shape[axis])
        self.emit("gather", target, [_without(x, axis, rank), positions], indirection=indirection)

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
        self.overwritten.add(target.storage)
        self.assign(target, filled(0, target.storage.dtype))
        source = self.node.inputs[1].node.op
        indirection = Indirection(
            target.strides[axis], target.shape[axis], source is mask_positions
        )
        spread = _without(target, axis, rank).broadcast_to(updates.shape)
        self.emit("scatter", spread, [updates, positions], combine="add", indirection=indirection)


def _is_deep_and_small(a: View, b: View) -> bool:
    """Like the gradient of a small weight over many rows. Threads had better share those rows."""
    if (
        len(a.shape) > 2
        or not is_static(a.shape[0], b.shape[1])
        or (a.strides[0], b.strides[1]) != (1, 1)
    ):
        return False
    is_deep = not is_static(b.shape[0]) or b.shape[0] >= _DEEP
    return is_deep and 0 < a.shape[0] * b.shape[1] <= _SMALL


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
