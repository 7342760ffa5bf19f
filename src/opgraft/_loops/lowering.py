"""Turning the nodes of a graph into statements.

An op becomes sweeps at once only if differentiating those gives its own gradient. Any other stays
whole, as a `Call`, until `expansion`.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.dim import Axis, Derived, Dim, Size, larger, quotient, smaller
from opgraft._core.errors import UnsupportedError
from opgraft._core.op import Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.types import (
    BOOL,
    DYNAMIC,
    FLOAT32,
    FLOAT64,
    DType,
    TensorType,
    map_leaves,
    with_axis,
)
from opgraft._graph.ir import CONSTANT, Node, Value, placeholder, schedule
from opgraft._loops import indexing
from opgraft._loops.builder import Builder, unknown_length
from opgraft._loops.expressions import (
    Apply,
    Expr,
    Memory,
    constant,
    product,
    range_of,
    static,
    whole,
    within,
)
from opgraft._loops.halves import in_reals
from opgraft._loops.masks import true_positions
from opgraft._loops.statements import Call, Store
from opgraft._loops.views import Position, View
from opgraft._ops import elementwise as ops
from opgraft._ops import gather, index, shape
from opgraft._ops.chain import times
from opgraft._ops.create import full, iota
from opgraft._ops.linalg.products import matmul
from opgraft._ops.reduce import sum_, sum_to

Rule = Callable[..., Any]  # From a builder, views and attributes to views, or NotImplemented.
RULES: dict[Op, Rule] = {}

_SAFE_TO_DECOMPOSE = "unstack split cut mean wide_sum argmax argmin diagonal linear"
_WITH_FOREIGN_SLOPES = ops.gamma, ops.gammaln  # No code is generated for their derivatives.
_DERIVED: dict[object, Op] = {larger: ops.maximum, smaller: ops.minimum, quotient: ops.floor_divide}
SMALL_PRODUCT = 1 << 14  # Multiplications. Calling BLAS takes as long as so many.


def is_generated(expr: Expr) -> bool:
    """Whether the back end has code for all its ops."""
    if (parts := in_reals(expr, {})) is NotImplemented:
        return False
    supports = back_ends.cpu().supports
    nodes = within(parts if isinstance(parts, tuple) else [parts])
    return all(supports(x.op.name, x.parts[-1].dtype) for x in nodes if type(x) is Apply)


def require_storable(dtype: DType) -> None:
    if dtype.char not in "?bBhHiIlLqQfdFD":
        raise UnsupportedError(f"it uses an array of {dtype}")


class Lowering:
    """Lends a routine's arrays and integers to a graph, and computes that graph's values."""

    def __init__(self, builder: Builder, late: dict[Op, Rule] | None = None) -> None:
        """With `late` rules, nothing will be differentiated any more."""
        self.builder, self.views, self._late = builder, dict[Value, View](), late
        self.measures: list[Value] = []  # Each stands for nothing but an integer, its length.
        self._sizes: dict[Axis, Expr] = {}
        self._dims: dict[Expr, Size] = {}

    def value(self, view: View) -> Value:
        value = placeholder(TensorType(tuple(map(self.dim, view.shape)), view.dtype))
        self.views[value] = view
        return value

    def lend(self, value: Value, view: View) -> None:
        """Let a value that is there already stand for an array."""
        self.views[value] = view
        for axis, length in enumerate(view.shape):
            self._sizes[Axis(value, axis)] = length

    def dim(self, number: Expr) -> Size:
        if (known := static(number)) is not None:
            return known
        if number not in self._dims:
            deficit = ops.maximum(-number, 0)  # A `Dim` is made of lengths, and none is negative.
            self._dims[number] = self._length(number + deficit) - self._length(deficit)
        return self._dims[number]

    def _length(self, number: Expr) -> Size:
        if (known := static(number)) is not None:
            return known
        measured = placeholder(TensorType((DYNAMIC,), BOOL))
        self.lend(measured, View(Memory([number], BOOL)))
        self.measures.append(measured)
        return measured.shape[0]

    def size(self, size: Size) -> Expr:
        if not isinstance(size, Dim):
            return whole(size)
        for axis in size.axes():
            self.view(axis.value)
        total = whole(0)
        for monomial, coefficient in size.terms.items():
            factors = (self._factor(x) for x, power in monomial for _ in range(power))
            total += product(sorted(factors, key=lambda x: x.serial)) * coefficient
        return total

    def _factor(self, factor: Axis | Derived) -> Expr:
        if isinstance(factor, Axis):
            return self._sizes[factor]
        return _DERIVED[factor.function](self.size(factor.left), self.size(factor.right))

    def view(self, value: Value) -> View:
        """It may be on the memory of a lent array, or of a constant."""
        for node in schedule([value], self.views):
            for output, view in zip(node.outputs, self._lowered(node), strict=True):
                self.lend(output, view)
        return self.views[value]

    def _lowered(self, node: Node) -> Sequence[View]:
        op, views = node.op, [self.views[value] for value in node.inputs]
        for value in node.outputs:
            require_storable(value.dtype)
            if value.stype != "default":
                raise UnsupportedError("it uses a sparse array")
        attrs = map_leaves(lambda x: self.size(x) if type(x) is Dim else x, node.attrs)
        late = self._late or {}
        rule = late.get(op) or RULES.get(op) or functools.partial(self._elementwise, op)
        result = rule(self.builder, *views, **attrs)
        if result is NotImplemented and (late or op.name in _SAFE_TO_DECOMPOSE.split()):
            parts = op.decompose(*node.inputs, **node.attrs) if op.decompose else NotImplemented
            if parts is not NotImplemented:
                return list(map(self.view, parts if op.multiple else [parts]))
        if result is NotImplemented:
            return self._called(node, views, attrs)
        return result if op.multiple else [result]

    def _elementwise(self, op: Op, b: Builder, *views: View, **attrs: Any) -> Any:
        if not op.elementwise or op.decompose or (op in _WITH_FOREIGN_SLOPES and not self._late):
            return NotImplemented
        return elementwise(b, op, *views, **attrs)

    def _called(self, node: Node, views: Sequence[View], attrs: dict[str, Any]) -> list[View]:
        b, lengths = self.builder, list[Memory]()

        def length(size: Any) -> Expr:
            if size is not DYNAMIC:
                return b.size(self.size(size))
            lengths.append(unknown_length())
            return lengths[-1].at()

        inputs = [(x if x.is_whole else b.copy(x)).memory for x in views]
        shapes = [list(map(length, each.shape)) for each in node.declared]
        outputs = [Memory(x, each.dtype) for x, each in zip(shapes, node.declared, strict=True)]
        b.block.append(Call(node.op, inputs, outputs, attrs, lengths))
        return list(map(View, outputs))


def elementwise(b: Builder, op: Op, *views: View, **attrs: Any) -> Any:
    if not is_generated(op(*(Memory((), x.dtype).at() for x in views), **attrs)):
        return NotImplemented
    common = b.broadcast(*(x.shape for x in views))
    return b.computed(common, lambda i: op(*(x.spread(i) for x in views), **attrs))


def _rule(*ops: Op) -> Callable[[Rule], Rule]:
    def enter(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return enter


def zeros(b: Builder, lengths: Sequence[Expr | int], dtype: DType) -> View:
    return b.filled(list(map(b.size, lengths)), constant(0, dtype))


@_rule(full)
def _(b: Builder, *, shape: Any, value: Any, dtype: DType) -> View:
    if isinstance(value, Expr) and dtype.kind in "iu":
        value = b.bounded(value, *range_of(dtype))
    filling = ops.astype(value, dtype) if isinstance(value, Expr) else constant(value, dtype)
    return b.filled(list(map(b.size, shape)), filling)


RULES[iota] = lambda b, *, length: b.computed([b.size(length)], lambda i: i[0])
RULES[CONSTANT] = lambda b, *, data: b.constants(data)
RULES[ops.identity] = lambda _b, x: x
RULES[shape.transpose] = lambda _b, x, *, axes: x.transposed(axes)
RULES[shape.narrow] = lambda _b, x, *, axis, start, length: x.narrowed(
    axis, whole(start), whole(length)
)
RULES[ops.detach] = RULES[ops.stop_gradient] = lambda b, x: b.computed(
    x.shape, lambda i: ops.stop_gradient(x.at(*i))
)


@_rule(shape.reshape)
def _(b: Builder, x: View, *, shape: Any) -> View:
    given = [None if isinstance(n, int) and n == -1 else b.size(n) for n in shape]
    known = [n for n in given if n is not None]
    rest = list(x.shape)
    for length in list(known):  # Lengths that both have cancel, even if they are variables.
        if length in rest:
            rest.remove(length)
            known.remove(length)
            b.check(length > 0 if None in given else constant(True, BOOL))
    if None in given:
        known.append(product(rest) // product(known))
    b.same(product(rest), product(known))
    return x.reshaped([known[-1] if n is None else n for n in given])


@_rule(shape.broadcast_to)
def _(b: Builder, x: View, *, shape: Any) -> View:
    b.fit(x.shape, goal := list(map(b.size, shape)))
    return x.broadcast_to(goal)


@_rule(shape.concatenate)
def _(b: Builder, *parts: View, axis: int) -> View:
    starts = list(itertools.accumulate((x.shape[axis] for x in parts), initial=whole(0)))
    columns = enumerate(zip(*(x.shape for x in parts), strict=True))
    result = b.array([starts[-1] if i == axis else b.same(*x) for i, x in columns], parts[0].dtype)
    for start, part in zip(starts, parts, strict=False):
        b.transfer(result.narrowed(axis, start, part.shape[axis]), part)
    return result


def _key(key: index.Key, arrays: Sequence[View]) -> indexing.Key:
    return [whole(x) if isinstance(x, int) else x for x in index.filled_key(key, arrays)]


def _gathered(b: Builder, x: View, key: indexing.Key) -> View:
    part = indexing.selected(b, x, key)
    return part if indexing.is_basic(key) else b.copy(part)


@_rule(index.getitem)
def _(b: Builder, x: View, *arrays: View, key: index.Key) -> View:
    return _gathered(b, x, _key(key, arrays))


@_rule(index.setitem)
def _(b: Builder, x: View, part: View, *arrays: View, key: index.Key) -> View:
    indexing.write(b, result := b.copy(x), _key(key, arrays), part)
    return result


@_rule(index.embed)
def _(b: Builder, part: View, *arrays: View, key: index.Key, shape: Any) -> View:
    indexing.write(b, result := zeros(b, shape, part.dtype), _key(key, arrays), part, ops.add)
    return result


@_rule(gather.take)
def _(b: Builder, x: View, positions: View, *, axis: int) -> View:
    return _gathered(b, x, [*[index.ALL] * axis, positions])


@_rule(gather.scatter_add)
def _(b: Builder, updates: View, positions: View, *, axis: int, length: Any) -> View:
    lengths = *updates.shape[:axis], length, *updates.shape[axis + positions.ndim :]
    result = zeros(b, lengths, updates.dtype)
    indexing.write(b, result, [*[index.ALL] * axis, positions], updates, ops.add)
    return result


def _along(b: Builder, x: View, positions: View, axis: int) -> View:
    def counted(number: int) -> View:
        lengths = with_axis((whole(1),) * x.ndim, number, x.shape[number])
        return b.computed(lengths, lambda i: i[number])

    return indexing.selected(b, x, [positions if i == axis else counted(i) for i in range(x.ndim)])


RULES[gather.take_along_axis] = lambda b, x, positions, *, axis: _along(b, x, positions, axis)


@_rule(gather.scatter_along_axis)
def _(b: Builder, updates: View, positions: View, *, axis: int, length: Any) -> View:
    result = zeros(b, with_axis(updates.shape, axis, length), updates.dtype)
    b.transfer(_along(b, result, positions.broadcast_to(updates.shape), axis), updates, ops.add)
    return result


@_rule(gather.wrap_positions)
def _(b: Builder, positions: View, *, length: Any) -> View:
    b.check_each(positions.shape, lambda i: indexing.is_inside(positions.at(*i), whole(length)))
    return b.computed(
        positions.shape, lambda i: indexing.from_the_front(positions.at(*i), whole(length))
    )


@_rule(gather.mask_positions)
def _(b: Builder, mask: View, *, shape: Any) -> View:
    for own, wanted in zip(mask.shape, shape, strict=True):
        b.same(own, whole(wanted))
    return true_positions(b, mask)


@_rule(gather.as_lengths)
def _(b: Builder, number: View) -> View:
    count = b.bounded(b.let(number.at()))
    deficit = ops.maximum(-count, 0)
    return b.array([count + deficit, deficit, 0], BOOL)


def reduced(
    b: Builder, x: View, axes: Sequence[int], keepdims: bool, combine: Op, initial: Expr
) -> View:
    """In the dtype of `initial`."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    result = b.filled([x.shape[axis] for axis in kept], initial)

    def store(i: Position) -> Store:
        target = result.at(*(i[axis] for axis in kept))
        return Store(target, ops.astype(x.at(*i), initial.dtype), combine)

    b.sweep(x.shape, store)
    ones = [whole(1) if axis in axes else n for axis, n in enumerate(x.shape)]
    return result.reshaped(ones) if keepdims else result


@_rule(sum_)
def _sum(b: Builder, x: View, *, axes: Sequence[int], keepdims: bool) -> View:
    """NumPy adds in pairs, and keeps more of float32's digits than a running sum would."""
    is_long = x.dtype == FLOAT32 and product(x.shape[axis] for axis in axes).high > 256
    total = reduced(b, x, axes, keepdims, ops.add, constant(0, FLOAT64 if is_long else x.dtype))
    if static(x.size) == 1:  # Even then a sum starts from 0, which undoes a -0.
        return b.computed(total.shape, lambda i: total.at(*i) + 0)
    return b.copy(total, x.dtype) if is_long else total


@_rule(sum_to)
def _(b: Builder, x: View, *, shape: Any) -> View:
    """Only a length that is known to be 1 was broadcast."""
    goal = [*[whole(1)] * (x.ndim - len(shape)), *map(whole, shape)]
    axes = [axis for axis, length in enumerate(goal) if static(length) == 1]
    total = _sum(b, x, axes=axes, keepdims=True)
    return total.reshaped(total.shape[x.ndim - len(shape) :])


def product_of(b: Builder, x: View, y: View, zero_wins: bool = False) -> View:
    stack, inner = b.broadcast(x.shape[:-2], y.shape[:-2]), b.same(x.shape[-1], y.shape[-2])
    result = zeros(b, [*stack, x.shape[-2], y.shape[-1]], x.dtype)
    multiply = times if zero_wins else ops.multiply

    def store(i: Position) -> Store:
        *rest, row, step, column = i
        term = multiply(x.spread([*rest, row, step]), y.spread([*rest, step, column]))
        return Store(result.at(*rest, row, column), term, ops.add)

    b.sweep([*stack, x.shape[-2], inner, y.shape[-1]], store)
    return result


@_rule(matmul)
def _(b: Builder, x: View, y: View, *, zero_wins: bool = False) -> Any:
    """BLAS is far quicker at a large product of matrices, and at nothing else."""
    lengths = x.shape[-2], x.shape[-1], y.shape[-1]
    is_small = product(lengths).high <= SMALL_PRODUCT or any(n.high <= 1 for n in lengths)
    return product_of(b, x, y, zero_wins) if is_small or x.dtype.kind in "biu" else NotImplemented
