"""A run-time size as the traced Python code sees it."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy

from opgraft._core.dim import Dim, Size, is_at_least, larger

OnRead = Callable[[Dim], None]  # It also tells which level a size belongs to.


def _reading(function: Any) -> Callable[..., Any]:
    return lambda self, *others: function(self.__index__(), *others)


def _arithmetic(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: TracedSize, other: Any) -> Any:
        if not isinstance(other, numbers.Number | numpy.ndarray | list | tuple | str):
            return NotImplemented
        other = self._ours(other)
        pair = (other, self) if reflected else (self, other)
        if function not in _EXACT or not isinstance(other, numbers.Integral):
            return function(*(x.__index__() if type(x) is TracedSize else x for x in pair))
        example = function(*(x.example if type(x) is TracedSize else x for x in pair))
        return traced(function(*map(_as_size, pair)), example, self.on_read)

    return method


def _comparison(function: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def method(self: TracedSize, other: Any) -> Any:
        if not isinstance(other, numbers.Number):
            return NotImplemented
        if isinstance(other, numbers.Integral):
            gap = self.dim - _as_size(self._ours(other))
            signs = _possible_signs(gap)
            outcomes = {function(sign, 0) for sign in signs}
            if len(outcomes) == 1:
                return outcomes.pop()
            other = other.__index__()
        return function(self.__index__(), other)

    return method


_EXACT = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)


class TracedSize:
    """Acts as `example`, which is the size at the level below, and knows its `Dim` at its own.

    Integer arithmetic is traced. Anything that needs the number itself calls `on_read`.
    """

    __slots__ = ("dim", "example", "on_read")

    def __init__(self, dim: Dim, example: Any, on_read: OnRead) -> None:
        self.dim, self.example, self.on_read = dim, example, on_read

    def __index__(self) -> int:
        self.on_read(self.dim)
        return operator.index(self.example)

    def _ours(self, number: Any) -> Any:
        """Another level's size is just a number here, and that level is told so."""
        return number if is_size_of(self.on_read, number) else as_plain(number)

    # `isinstance(n, int)` must not depend on whether a length is being traced. Subclassing `int`
    # would not do: `range` and NumPy read the number of a subclass without telling it.
    __class__ = int  # type: ignore[assignment]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return numpy.array(self.__index__(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}")
        return getattr(self.__index__(), name)

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return int, (self.__index__(),)

    def __neg__(self) -> Any:
        return self * -1

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, True)
    __and__, __rand__ = _arithmetic(operator.and_), _arithmetic(operator.and_, True)
    __or__, __ror__ = _arithmetic(operator.or_), _arithmetic(operator.or_, True)
    __xor__, __rxor__ = _arithmetic(operator.xor), _arithmetic(operator.xor, True)
    __divmod__, __rdivmod__ = _arithmetic(divmod), _arithmetic(divmod, True)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift), _arithmetic(operator.lshift, True)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift), _arithmetic(operator.rshift, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __int__, __float__, __bool__, __hash__ = map(_reading, (int, float, bool, hash))
    __abs__, __round__, __repr__, __format__ = map(_reading, (abs, round, repr, format))
    __trunc__, __floor__, __ceil__ = map(_reading, (math.trunc, math.floor, math.ceil))
    __pos__, __invert__ = _reading(operator.pos), _reading(operator.invert)


def traced(size: Size, example: Size, on_read: OnRead) -> Any:
    return TracedSize(size, example, on_read) if isinstance(size, Dim) else size


def larger_size(size: Any, least: int) -> Any:
    """`max`, without reading the size."""
    if type(size) is not TracedSize:
        return max(size, least)
    return traced(larger(size.dim, least), larger_size(size.example, least), size.on_read)


def is_size_of(on_read: OnRead, leaf: object) -> bool:
    return type(leaf) is TracedSize and leaf.on_read == on_read


def size_within(on_read: OnRead, leaf: Any) -> Any:
    """The `Dim` for a size of this level, and the number for one of any other."""
    return leaf.dim if is_size_of(on_read, leaf) else as_plain(leaf)


def example_of(leaf: Any) -> Any:
    """The number that a size is in this run. No level is told."""
    return example_of(leaf.example) if type(leaf) is TracedSize else leaf


def size_of(leaf: Any) -> Any:
    """A size in a form that can be compared without reading it."""
    return leaf.dim if type(leaf) is TracedSize else leaf


def sizes_of(shape: Iterable[Any]) -> list[Size]:
    return list(map(size_of, shape))


def as_plain(leaf: Any) -> Any:
    """The number itself for a size that is about to leave its trace."""
    return leaf.__index__() if type(leaf) is TracedSize else leaf


def _as_size(number: Any) -> Size:
    return number.dim if type(number) is TracedSize else int(number)


def _possible_signs(gap: Size) -> list[int]:
    if isinstance(gap, int):
        return [gap]
    excluded = {-1: is_at_least(gap, 0), 0: is_at_least(gap, 1) or is_at_least(-1, gap)}
    excluded[1] = is_at_least(0, gap)
    return [sign for sign, is_excluded in excluded.items() if not is_excluded]
