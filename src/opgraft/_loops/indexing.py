"""NumPy's indexing of a routine's arrays.

An item of a key is None, an ellipsis, an integer expression, a slice of those with a constant
step, or an array of integers or booleans.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.op import Op
from opgraft._core.types import BOOL
from opgraft._loops.builder import LARGEST_SIZE, Builder, Element
from opgraft._loops.expressions import Expr, static, unflattened, whole
from opgraft._loops.masks import Positions, true_positions
from opgraft._loops.statements import Store
from opgraft._loops.views import Order, Position, View
from opgraft._ops.elementwise import astype, maximum, minimum, where

Key = Sequence[Any]
_ALL = slice(None)


class _Coordinate(NamedTuple):
    """Of the true elements of a mask, along one of its axes."""

    flat: Positions
    lengths: Sequence[Expr]
    axis: int

    @property
    def shape(self) -> Sequence[Expr]:
        return self.flat.shape

    def spread(self, position: Position) -> Expr:
        return unflattened(self.flat.spread(position), self.lengths)[self.axis]


def is_basic(key: Key) -> bool:
    return not any(isinstance(item, View) for item in key)


def from_the_front(index: Expr, length: Expr) -> Expr:
    return where(index < 0, index + length, index)


def is_inside(index: Expr, length: Expr) -> Expr:
    return (index >= -length) & (index < length)


def selected(b: Builder, x: View, key: Key) -> View:
    """A view of what the key selects. With arrays in the key, it follows later writes to them."""
    items = _spelled_out(b, x, key)
    arrays = [item for item in items if isinstance(item, View | _Coordinate)]
    common = b.broadcast(*(array.shape for array in arrays))
    shape: list[Expr] = []
    places: list[Any] = []  # For each axis of `x`: an axis, start and step, or else a function.
    lengths, marks = iter(x.shape), []
    for number, item in enumerate(items):
        length = whole(1) if item is None else next(lengths)
        if item is None:
            shape.append(length)
        elif isinstance(item, slice):
            start, count, step = range_of_slice(item, length)
            places.append((len(shape), start, step))
            shape.append(count)
        else:
            marks.append((number, len(shape)))
            places.append(_checked(b, item, length))
    # Beside an array, an integer counts as an array too. Those that are apart go to the front.
    is_together = not marks or marks[-1][0] - marks[0][0] < len(marks)
    first = marks[0][1] if arrays and is_together else 0

    def place(position: Position) -> Position:
        chosen = position[first : first + len(common)]
        others = [*position[:first], *position[first + len(common) :]]
        return [
            each[1] + each[2] * others[each[0]] if isinstance(each, tuple) else each(chosen)
            for each in places
        ]

    return x.moved([*shape[:first], *common, *shape[first:]], place, _order(items))


def write(b: Builder, x: View, key: Key, part: View, combine: Op | None = None) -> None:
    """`x[key] = part`, or with `combine` as `ufunc.at` does it. The two may overlap."""
    if part.memory is x.memory:
        part = b.copy(part)
    if _is_one_mask(key) and part.ndim <= x.ndim - key[0].ndim and combine is None:
        _write_masked(b, x, key[0], part)
        return
    key = [b.copy(k) if isinstance(k, View) and k.memory is x.memory else k for k in key]
    target = selected(b, x, key)
    while part.ndim > target.ndim:
        b.same(part.shape[0], whole(1))
        part = selected(b, part, [whole(0)])
    arrays = [item for item in key if isinstance(item, View)]
    is_distinct = len(arrays) == 1 and (arrays[0].dtype == BOOL or type(arrays[0]) is Positions)
    if is_distinct or not arrays or combine is not None:
        b.transfer(target, part, combine)
    else:  # Of several writes to one place, the last stays.
        b.fit(part.shape, target.shape)
        b.in_order(target.shape, lambda i: b.assign(target.at(*i), part.spread(i)))


def _is_one_mask(key: Key) -> bool:
    return len(key) == 1 and isinstance(key[0], View) and key[0].dtype == BOOL


def _write_masked(b: Builder, x: View, mask: View, part: View) -> None:
    """The value is the same for every chosen place, so no positions are needed."""
    mask = b.copy(mask) if mask.memory is x.memory else mask
    _check_mask(b, mask, x.shape)
    b.fit(part.shape, x.shape[mask.ndim :])

    def store(i: Position) -> Store:
        new = astype(part.spread(i), x.dtype)
        return Store(x.at(*i), where(mask.at(*i[: mask.ndim]), new, x.at(*i)))

    b.sweep(x.shape, store)


def _check_mask(b: Builder, mask: View, shape: Sequence[Expr]) -> None:
    if not 0 < mask.ndim <= len(shape):
        raise OutOfRangeError(f"a mask of {mask.ndim} axes cannot select from {len(shape)}")
    for pair in zip(mask.shape, shape, strict=False):
        b.same(*pair)


def _axes_taken(item: object) -> int:
    if isinstance(item, View) and item.dtype == BOOL:
        return item.ndim
    return int(item is not None and item is not ...)


def _spelled_out(b: Builder, x: View, key: Key) -> list[Any]:
    """An item for each axis, with positions in place of masks."""
    spare = x.ndim - sum(map(_axes_taken, key))
    gaps = [number for number, item in enumerate(key) if item is ...] or [len(key)]
    if spare < 0 or len(gaps) > 1:
        raise OutOfRangeError(f"the index does not suit an array of {x.ndim} dimensions")
    if not spare and 0 < gaps[0] < len(key) - 1 and not is_basic(key):
        raise ArgumentError("an ellipsis for no axes parts the arrays of an index")
    items: list[Any] = []
    for item in *key[: gaps[0]], *[_ALL] * spare, *key[gaps[0] + 1 :]:
        if isinstance(item, View) and item.dtype == BOOL:
            _check_mask(b, item, x.shape[sum(map(_axes_taken, items)) :])
            found = true_positions(b, item)
            items += (_Coordinate(found, item.shape, axis) for axis in range(item.ndim))
        else:
            items.append(item)
    return items


def _checked(b: Builder, item: Expr | View | _Coordinate, length: Expr) -> Element:
    if isinstance(item, _Coordinate):
        return item.spread
    if item.dtype.kind not in "iu":
        raise OutOfRangeError("an index must be an integer")
    if isinstance(item, View):
        b.check_each(item.shape, lambda i: is_inside(signed(item.at(*i)), length))
        return lambda i: from_the_front(whole(item.spread(i)), length)
    b.check(is_inside(index := signed(item), length))
    return lambda _: from_the_front(index, length)


def signed(index: Expr) -> Expr:
    """A huge unsigned integer must not pass for a negative one."""
    return whole(minimum(index, LARGEST_SIZE) if index.high >= 2**63 else index)


def range_of_slice(item: slice, length: Expr) -> tuple[Expr, Expr, int]:
    """The first position that a slice selects, how many it does, and its step."""
    step = 1 if item.step is None else static(whole(item.step))
    if not step:
        raise ArgumentError("the step of a slice must be a constant other than 0")
    low, high = (whole(0), length) if step > 0 else (whole(-1), length - 1)

    def bound(given: Any, default: Expr) -> Expr:
        if given is None:
            return default
        index = from_the_front(signed(given if isinstance(given, Expr) else whole(given)), length)
        return minimum(maximum(index, low), high)

    start = bound(item.start, low if step > 0 else high)
    stop = bound(item.stop, high if step > 0 else low)
    span = stop - start if step > 0 else start - stop
    return start, maximum((span + abs(step) - 1) // abs(step), 0), step


def _order(items: Key) -> Order:
    """Some integers, then a range, then whole axes select without gaps."""
    rest = [item for item in items if item is not None]
    while rest and isinstance(rest[0], Expr):
        del rest[0]
    is_packed = all(isinstance(x, slice) and x.step is None for x in rest) and all(
        x.start is None and x.stop is None for x in rest[1:]
    )
    return Order.PACKED if is_packed else Order.ROWS
