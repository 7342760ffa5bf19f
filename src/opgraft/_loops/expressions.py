"""Single values: constants, loop indices, elements of memory, and elementwise ops on those.

An expression is an operand like any other, so an op's own gradient rule applies to it. Equal
expressions are one object. Integers are kept as sums with known bounds, which is what removes the
checks of indices, and tells which elements two accesses can have in common.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy

from opgraft._core.array import quietly
from opgraft._core.op import Op, Operand
from opgraft._core.types import BOOL, INT64, Attrs, DType, Tensor, TensorType
from opgraft._ops import elementwise as ops
from opgraft._ops.chain import over, times
from opgraft._ops.create import full
from opgraft._passes.simplify import POWERS

Bounds = tuple[int, int]  # The least and the greatest value.
Thing = TypeVar("Thing")
Kind = TypeVar("Kind", bound="Expr")
next_serial = itertools.count().__next__


def union(groups: Iterable[Iterable[Thing]]) -> dict[Thing, None]:
    """A set that keeps its order, so that the same program always gives the same code."""
    return dict.fromkeys(itertools.chain.from_iterable(groups))


@functools.cache
def range_of(dtype: DType) -> Bounds:
    if dtype.kind in "iu":
        return int(numpy.iinfo(dtype).min), int(numpy.iinfo(dtype).max)
    return 0, 1


def fits(bounds: Bounds, dtype: DType = INT64) -> bool:
    low, high = range_of(dtype)
    return low <= bounds[0] and bounds[1] <= high


class Memory:
    """Elements in C order. Without axes it is a variable."""

    __slots__ = ("bounds", "data", "dtype", "serial", "shape")

    def __init__(
        self,
        shape: Sequence[Expr | int],
        dtype: DType,
        bounds: Bounds | None = None,
        data: numpy.ndarray | None = None,
    ) -> None:
        self.shape, self.dtype, self.serial = tuple(map(whole, shape)), dtype, next_serial()
        self.bounds = bounds or range_of(dtype)
        self.data = data  # What it always holds, if it is a constant.

    @property
    def size(self) -> Expr:
        return product(self.shape)

    @property
    def most_bytes(self) -> int:
        return self.size.high * self.dtype.itemsize

    def at(self, *position: Expr | int) -> Load:
        key = tuple(map(whole, position))
        return _interned((self, *key), lambda: Load(self, key))

    def __repr__(self) -> str:
        return f"m{self.serial}"


class Expr(Operand):
    rank, ndim = 2, 0
    shape: tuple[()] = ()
    may_wrap = False  # Its value need not be that of the same sum of unbounded integers.

    def __init__(self, dtype: DType, parts: Sequence[Expr] = (), bounds: Bounds | None = None):
        self.dtype, self.parts, self.serial = dtype, tuple(parts), next_serial()
        self.low, self.high = bounds if bounds and fits(bounds, dtype) else range_of(dtype)
        self.indices: dict[Index, None] = union(part.indices for part in parts)
        self.loads: dict[Load, None] = union(part.loads for part in parts)

    @property
    def bounds(self) -> Bounds:
        return self.low, self.high

    def with_parts(self, parts: Sequence[Expr]) -> Expr:
        return self

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        if op is full:
            return constant(attrs["value"], attrs["dtype"])
        dtype = [x.dtype for x in operands if isinstance(x, Expr)][-1]
        given = [x if isinstance(x, Expr) else _beside(x, dtype) for x in operands]
        return _applied(op, given, attrs)

    def __floordiv__(self, other: Expr | int) -> Expr:
        return ops.floor_divide(self, other)


class Constant(Expr):
    def __init__(self, value: Any, dtype: DType) -> None:
        super().__init__(dtype, (), (int(value),) * 2 if dtype.kind in "biu" else None)
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


class Index(Expr):
    """Counts from 0 up to `extent`, which must not change meanwhile."""

    def __init__(self, extent: Expr | int) -> None:
        self.extent = limit = whole(extent)
        super().__init__(INT64, (), (0, max(limit.high - 1, 0)))
        self.indices = {self: None}
        # Where there is an index at all, the extent is positive.
        if type(limit) is Apply and limit.op is ops.maximum and static(limit.parts[1]) == 0:
            limit = limit.parts[0]
        self.last = limit - 1
        self.is_plain = type(self.last) is Constant or self.last.may_wrap  # `high` says it all.

    def __repr__(self) -> str:
        return f"i{self.serial}"


class Load(Expr):
    """An element. Of a complex one, `half` may choose the real or the imaginary part."""

    def __init__(self, memory: Memory, position: Sequence[Expr], half: int | None = None) -> None:
        dtype = memory.dtype if half is None else numpy.finfo(memory.dtype).dtype
        super().__init__(dtype, position, memory.bounds)
        self.memory, self.half = memory, half
        self.loads = union([self.loads, *(length.loads for length in memory.shape[1:]), [self]])

    @property
    def address(self) -> Expr:
        """How many of its kind come before it."""
        flat = flattened(self.parts, self.memory.shape)
        return flat if self.half is None else 2 * flat + self.half

    def halves(self) -> tuple[Load, Load]:
        def half(number: int) -> Load:
            key = self.memory, number, *self.parts
            return _interned(key, lambda: Load(self.memory, self.parts, number))

        return half(0), half(1)

    def with_parts(self, parts: Sequence[Expr]) -> Load:
        element = self.memory.at(*parts)
        return element if self.half is None else element.halves()[self.half]

    def __repr__(self) -> str:
        return f"{self.memory}{list(self.parts) or ''}" + {None: "", 0: ".re", 1: ".im"}[self.half]


class Sum(Expr):
    """`offset` and multiples of 64-bit integers that are no sums themselves."""

    def __init__(self, terms: Mapping[Expr, int], offset: int) -> None:
        self.terms, self.offset = terms, offset
        bounds = _span(terms, offset)
        super().__init__(INT64, list(terms), bounds)
        self.may_wrap = not fits(bounds)

    def with_parts(self, parts: Sequence[Expr]) -> Expr:
        return _summed(zip(parts, self.terms.values(), strict=True), self.offset)

    def __repr__(self) -> str:
        terms = (f"{factor}*{term}".removeprefix("1*") for term, factor in self.terms.items())
        return f"({' + '.join([*terms, *[str(self.offset)] * bool(self.offset)])})"


class Apply(Expr):
    def __init__(self, op: Op, operands: Sequence[Expr], attrs: Attrs) -> None:
        assert op.infer is not None
        dtype = op.infer(*(TensorType((), x.dtype) for x in operands), **attrs).dtype
        is_whole = all(x.dtype.kind in "biu" for x in operands) and op in _BOUNDS
        super().__init__(dtype, operands, _BOUNDS[op](*operands) if is_whole else None)
        self.op, self.attrs = op, attrs

    def with_parts(self, parts: Sequence[Expr]) -> Expr:
        return _applied(self.op, parts, self.attrs)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, [*self.parts, *self.attrs.values()]))})"


_made: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def _interned(key: Hashable, make: Callable[[], Kind]) -> Kind:
    if (found := _made.get(key)) is None:
        found = _made[key] = make()
    return found


def constant(value: Any, dtype: DType) -> Constant:
    return _exact(value, dtype) if type(value) in (int, bool) else _constant(value, dtype)


@functools.lru_cache(1024)
def _exact(value: int, dtype: DType) -> Constant:
    return _constant(value, dtype)


def _constant(value: Any, dtype: DType) -> Constant:
    value = quietly(numpy.array, value, dtype).item()
    return _interned((dtype.char, repr(value)), lambda: Constant(value, dtype))


def whole(number: Expr | int) -> Expr:
    """As a 64-bit integer."""
    return ops.astype(number, INT64) if isinstance(number, Expr) else constant(number, INT64)


def static(expr: Expr) -> Any:
    """The value of a constant, and else None."""
    return expr.value if type(expr) is Constant else None


def product(lengths: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.mul, lengths, whole(1))


def flattened(position: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    """Where a position lies in C order."""
    total = position[0] if position else whole(0)
    for index, length in zip(position[1:], shape[1:], strict=True):
        total = total * length + index
    return total


def unflattened(flat: Expr, shape: Sequence[Expr]) -> list[Expr]:
    """The inverse, in a form that `flattened` undoes."""
    position = []
    for length in reversed(shape[1:]):
        rest, flat = flat, flat // length
        position.append(rest - flat * length)
    return [flat, *reversed(position)][: len(shape)]


def terms_of(expr: Expr) -> tuple[Mapping[Expr, int], int]:
    if type(expr) is Sum:
        return expr.terms, expr.offset
    return ({}, expr.value) if type(expr) is Constant else ({expr: 1}, 0)


def substituted(
    expr: Expr, known: dict[Expr, Expr], change: Callable[[Any], Expr] | None = None
) -> Expr:
    """`expr` with what is `known` in place, and `change` of each load. It adds to `known`."""
    if expr not in known:
        parts = [substituted(part, known, change) for part in expr.parts]
        new = expr if all(map(operator.is_, parts, expr.parts)) else expr.with_parts(parts)
        known[expr] = change(new) if change is not None and type(expr) is Load else new
    return known[expr]


def within(roots: Iterable[Expr], stop: type | tuple[()] = ()) -> list[Expr]:
    """All that the `roots` are made of, each after its parts. Those of a `stop` are left out."""
    found: dict[Expr, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, is_ready = stack.pop()
        if is_ready:
            found[expr] = None
        elif expr not in found:
            parts = () if isinstance(expr, stop) else reversed(expr.parts)
            stack += [(expr, True), *((part, False) for part in parts)]
    return list(found)


# Simplifying.


def _beside(number: Any, dtype: DType) -> Constant:
    is_truth = isinstance(number, numpy.bool_)
    return constant(number, BOOL if is_truth else dtype)


def _applied(op: Op, operands: Sequence[Expr], attrs: Attrs) -> Expr:
    if all(type(x) is Constant for x in operands):
        result = quietly(op.kernel, *(numpy.array(static(x), x.dtype) for x in operands), **attrs)
        return constant(result, result.dtype)
    rules = _OF_INTEGERS if operands[-1].dtype == INT64 and op in _OF_INTEGERS else _RULES
    if op in rules and (simpler := rules[op](*operands, **attrs)) is not None:
        return simpler
    return _interned((op, *operands, *attrs.values()), lambda: Apply(op, operands, attrs))


def _merged(pairs: Iterable[tuple[Expr, int]], offset: int) -> tuple[dict[Expr, int], int]:
    totals: dict[Expr, int] = {}
    for expr, scale in pairs:
        terms, shift = terms_of(expr)
        offset += scale * shift
        for term, factor in terms.items():
            totals[term] = totals.get(term, 0) + scale * factor
    return {x: totals[x] for x in sorted(totals, key=lambda x: x.serial) if totals[x]}, offset


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _summed(pairs: Iterable[tuple[Expr, int]], offset: int = 0) -> Expr:
    terms, offset = _merged(pairs, offset)
    terms, offset = {x: _wrapped(factor) for x, factor in terms.items()}, _wrapped(offset)
    if not terms:
        return whole(offset)
    if not offset and list(terms.values()) == [1]:
        return next(iter(terms))
    return _interned((Sum, offset, *terms.items()), lambda: Sum(terms, offset))


def _span(terms: Mapping[Expr, int], offset: int) -> Bounds:
    negated = {term: -factor for term, factor in terms.items()}
    return -_greatest(negated, -offset), _greatest(terms, offset)


def _greatest(terms: Mapping[Expr, int], offset: int) -> int:
    """An index is below its extent, which may cancel terms: `j - i < 0` for `j in range(i)`."""
    plain = offset + sum(k * (x.high if k > 0 else x.low) for x, k in terms.items())
    rising = [x for x, k in terms.items() if type(x) is Index and k > 0 and not x.is_plain]
    if not rising:
        return plain
    pairs = ((rising[-1].last if x is rising[-1] else x, k) for x, k in terms.items())
    return min(plain, _greatest(*_merged(pairs, offset)))


def gap(x: Expr, y: Expr) -> Bounds:
    """Those of `x - y`, for 64-bit integers."""
    if x.may_wrap or y.may_wrap:
        return x.low - y.high, x.high - y.low
    return _span(*_merged([(x, 1), (y, -1)], 0))


def _compared(compare: Callable[[int, int], bool]) -> Callable[[Expr, Expr], Expr | None]:
    def rule(x: Expr, y: Expr) -> Expr | None:
        low, high = gap(x, y)
        outcomes = {compare(n, 0) for n in (low, high, min(max(0, low), high))}
        return constant(outcomes.pop(), BOOL) if len(outcomes) == 1 else None

    return rule


def _extreme(sign: int) -> Callable[[Expr, Expr], Expr | None]:
    def rule(x: Expr, y: Expr) -> Expr | None:
        low, high = gap(x, y) if sign > 0 else gap(y, x)
        return x if low >= 0 else y if high <= 0 else None

    return rule


def _multiplied(x: Expr, y: Expr) -> Expr | None:
    if type(x) is Constant or type(y) is Constant:
        return _summed([(y, x.value) if type(x) is Constant else (x, static(y))])
    return ops.multiply(y, x) if y.serial < x.serial else None


def _divided(x: Expr, y: Expr) -> Expr | None:
    """Whole multiples of the divisor come out of the quotient."""
    if x.low >= 0 and gap(x, y)[1] < 0:
        return whole(0)
    if type(y) is not Constant or y.value <= 0 or x.may_wrap:
        return None
    terms, offset = terms_of(x)
    even = [(term, factor // y.value) for term, factor in terms.items() if not factor % y.value]
    part = _summed(even, offset // y.value if even else 0)
    return part + (x - part * y) // y if even and not (x - part * y).may_wrap else None


_OF_INTEGERS: dict[Op, Callable[..., Expr | None]] = {
    ops.add: lambda x, y: _summed([(x, 1), (y, 1)]),
    ops.subtract: lambda x, y: _summed([(x, 1), (y, -1)]),
    ops.negative: lambda x: _summed([(x, -1)]),
    ops.multiply: _multiplied,
    ops.floor_divide: _divided,
    ops.remainder: lambda x, y: x if x.low >= 0 and gap(x, y)[1] < 0 else None,
    ops.maximum: _extreme(1),
    ops.minimum: _extreme(-1),
    ops.less: _compared(operator.lt),
    ops.less_equal: _compared(operator.le),
    ops.greater: _compared(operator.gt),
    ops.greater_equal: _compared(operator.ge),
    ops.equal: _compared(operator.eq),
    ops.not_equal: _compared(operator.ne),
}


def _is_ordinary(x: Expr) -> bool:
    """Whether it is a finite constant other than 0."""
    return type(x) is Constant and 0 < abs(x.value) < math.inf


def _times_one(x: Expr, y: Expr) -> Expr | None:
    return None if x.dtype.kind == "c" else x if static(y) == 1 else y if static(x) == 1 else None


def _logical(decisive: bool) -> Callable[[Expr, Expr], Expr | None]:
    def rule(x: Expr, y: Expr) -> Expr | None:
        known, other = (x, y) if type(x) is Constant else (y, x)
        if type(known) is not Constant or x.dtype != BOOL:
            return None
        return known if known.value is decisive else other

    return rule


def _power(x: Expr, y: Expr) -> Expr | None:
    is_known = static(y) in POWERS and (x.dtype.kind == "f" or static(y) in (0, 1, 2, 3, 4))
    return POWERS[static(y)](x) if is_known else None


def _chosen(condition: Expr, x: Expr, y: Expr) -> Expr | None:
    return x if static(condition) is True or x is y else y if static(condition) is False else None


_RULES: dict[Op, Callable[..., Expr | None]] = {
    ops.cast: lambda x, *, dtype: x if x.dtype == dtype else None,
    ops.multiply: _times_one,
    times: lambda x, y: x * y if _is_ordinary(x) or _is_ordinary(y) else None,
    over: lambda x, y: x / y if _is_ordinary(x) or _is_ordinary(y) else None,
    ops.power: _power,
    ops.where: _chosen,
    ops.bitwise_and: _logical(False),
    ops.bitwise_or: _logical(True),
    ops.invert: lambda x: x.parts[0] if type(x) is Apply and x.op is ops.invert else None,
}


def corners(function: Callable[[int, int], int], x: Expr, y: Expr) -> Bounds:
    """The bounds of a function that is monotonic in each operand."""
    values = [function(a, b) for a in x.bounds for b in y.bounds]
    return min(values), max(values)


def _bits(x: Expr, y: Expr) -> Bounds | None:
    return (0, 2 ** max(x.high, y.high).bit_length() - 1) if min(x.low, y.low) >= 0 else None


def _masked(x: Expr, y: Expr) -> Bounds | None:
    highs = [each.high for each in (x, y) if each.low >= 0]
    return (0, min(highs)) if highs else None


def _is_shift(y: Expr) -> bool:
    return 0 <= y.low <= y.high < 64


_BOUNDS: dict[Op, Callable[..., Bounds | None]] = {
    ops.cast: lambda x: x.bounds,
    ops.multiply: functools.partial(corners, operator.mul),
    ops.maximum: functools.partial(corners, max),
    ops.minimum: functools.partial(corners, min),
    ops.floor_divide: lambda x, y: (
        corners(operator.floordiv, x, y)
        if y.low > 0
        else (0, x.high)
        if min(x.low, y.low) >= 0
        else None
    ),
    ops.remainder: lambda _x, y: (0, max(y.high - 1, 0)) if y.low >= 0 else None,
    ops.absolute: lambda x: (0, max(-x.low, x.high)),
    ops.where: lambda _condition, x, y: (min(x.low, y.low), max(x.high, y.high)),
    ops.bitwise_and: _masked,
    ops.bitwise_or: _bits,
    ops.bitwise_xor: _bits,
    ops.left_shift: lambda x, y: corners(operator.lshift, x, y) if _is_shift(y) else None,
    ops.right_shift: lambda x, y: corners(operator.rshift, x, y) if _is_shift(y) else None,
}
