"""Sizes that are known only at run time.

A `Dim` is a polynomial in a canonical form, so `==` holds exactly when two sizes are equal for
every input. It has no order and no integer value: code that needs one fails loudly.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Axis(NamedTuple):
    """The length of one axis of a graph value."""

    value: Any
    axis: int

    def __repr__(self) -> str:
        return f"n{self.value.node.serial}" + "'" * (self.value.index + self.axis)


class Derived(NamedTuple):
    """A function of two sizes that no polynomial expresses."""

    function: Callable[[Size, Size], Size]
    left: Size
    right: Size

    def __repr__(self) -> str:
        return f"{self.function.__name__}({self.left}, {self.right})"


Monomial = frozenset[tuple[Axis | Derived, int]]  # Each factor with its power.
Terms = dict[Monomial, int]
_UNIT: Monomial = frozenset()


class Dim:
    """A run-time size. Arithmetic that cancels every unknown gives a plain `int`."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    @staticmethod
    def of(factor: Axis | Derived) -> Dim:
        return Dim({frozenset({(factor, 1)}): 1})

    def axes(self) -> Iterator[Axis]:
        """The axes that this size depends on."""
        for monomial in self.terms:
            for factor, _ in monomial:
                if isinstance(factor, Axis):
                    yield factor
                else:
                    for size in factor.left, factor.right:
                        if isinstance(size, Dim):
                            yield from size.axes()

    def substitute(self, length_of: Callable[[Axis], Any]) -> Any:
        """This size with each axis replaced; an `int` if every replacement is one."""
        total = 0
        for monomial, term in self.terms.items():
            for factor, power in monomial:
                if isinstance(factor, Axis):
                    size = length_of(factor)
                else:
                    left, right = (substitute(side, length_of) for side in factor[1:])
                    size = factor.function(left, right)
                for _ in range(power):
                    term = term * size
            total = total + term
        return total

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, int | Dim):
            return NotImplemented
        total = dict(self.terms)
        for monomial, coefficient in _terms(other).items():
            total[monomial] = total.get(monomial, 0) + coefficient
        return _canonical(total)

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, int | Dim):
            return NotImplemented
        if isinstance(other, int):
            return _canonical({monomial: a * other for monomial, a in self.terms.items()})
        product: Terms = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = frozenset((Counter(dict(left)) + Counter(dict(right))).items())
                product[monomial] = product.get(monomial, 0) + a * b
        return _canonical(product)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return quotient(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dim) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        raise TypeError(f"the size {self} is not known until the graph runs")

    def __repr__(self) -> str:
        def term(monomial: Monomial, coefficient: int) -> str:
            factors = sorted(repr(factor) for factor, power in monomial for _ in range(power))
            return "*".join([str(coefficient)] * (coefficient != 1 or not factors) + factors)

        return " + ".join(sorted((term(*item) for item in self.terms.items()), reverse=True))


Size = int | Dim


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {_UNIT: size}


def _canonical(terms: Terms) -> Size:
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Dim(terms) if terms.keys() - {_UNIT} else terms.get(_UNIT, 0)


def substitute(size: Any, length_of: Callable[[Axis], Any]) -> Any:
    return size.substitute(length_of) if isinstance(size, Dim) else size


def quotient(left: Size, right: Size) -> Size:
    """`left // right`, cancelled where `right` is one term that divides every term of `left`."""
    if isinstance(left, int) and isinstance(right, int):
        return operator.floordiv(left, right)
    (divisor, scale), *more = _terms(right).items()
    powers = Counter(dict(divisor))
    terms = [(Counter(dict(monomial)), value) for monomial, value in _terms(left).items()]
    if more or any(value % scale or not powers <= factors for factors, value in terms):
        return Dim.of(Derived(quotient, left, right))
    return _canonical({frozenset((f - powers).items()): value // scale for f, value in terms})


def is_at_least(left: Size, right: Size) -> bool:
    """Whether `left >= right` whatever the lengths of the axes."""
    if type(left) is type(right) is int:
        return left >= right
    return all(
        coefficient >= 0 and all(isinstance(factor, Axis) for factor, _ in monomial)
        for monomial, coefficient in _terms(left - right).items()
    )


def larger(left: Size, right: Size) -> Size:
    if is_at_least(left, right):
        return left
    return right if is_at_least(right, left) else Dim.of(Derived(larger, left, right))


def smaller(left: Size, right: Size) -> Size:
    if is_at_least(right, left):
        return left
    return right if is_at_least(left, right) else Dim.of(Derived(smaller, left, right))


def is_static(*sizes: Any) -> bool:
    return Dim not in map(type, sizes)


def may_equal(left: Size, right: Size) -> bool:
    """False only if the two sizes are known to differ."""
    return left == right or not is_static(left, right)
