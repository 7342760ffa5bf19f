"""What a variable can hold while a function is staged, besides a `View` or a Python object."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Container
from typing import Any, NamedTuple, NoReturn

import numpy

from opgraft._core.errors import Location
from opgraft._core.types import BOOL, DType
from opgraft._loops.expressions import Expr, constant, fits, next_serial, whole
from opgraft._loops.views import View
from opgraft._ops.elementwise import equal
from opgraft._python.tagged import PYTHONS, tag_of


class Unsupported(BaseException):
    """The function cannot be a routine. No `except Exception` on the way may take it."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.location = location


def _needs_the_value(*_arguments: object) -> NoReturn:
    raise Unsupported("it needs the value of a number that only running it gives")


class Number:
    """One of Python's numbers or NumPy's scalars, of the class `cls`. It reads no array.

    Where ways have met it may be of any of several `classes`. Then `expr` holds its value exactly,
    `tag` is the position in `CLASSES` of the one that it has, and `cls` is that of their sum.
    """

    __slots__ = ("classes", "cls", "expr", "serial", "tag")

    def __init__(self, expr: Expr, cls: type | None = None) -> None:
        self.expr, self.cls, self.serial = expr, cls or expr.dtype.type, next_serial()
        self.classes: tuple[type, ...] = (self.cls,)
        self.tag: Expr = whole(tag_of(self.cls))

    @staticmethod
    def of_several(expr: Expr, classes: tuple[type, ...], tag: Expr) -> Number:
        if set(classes) <= set(PYTHONS):
            number = Number(expr, max(classes, key=PYTHONS.index))
        else:
            number = Number(expr, numpy.result_type(*(cls(0) for cls in classes)).type)
        number.classes, number.tag = classes, tag
        return number

    def is_of(self, classes: Container[type]) -> Expr:
        tests = [equal(self.tag, tag_of(cls)) for cls in self.classes if cls in classes]
        if len(tests) in (0, len(self.classes)):
            return constant(bool(tests), BOOL)
        return functools.reduce(operator.or_, tests)

    @property
    def dtype(self) -> DType:
        return self.expr.dtype

    @property
    def is_pythons(self) -> bool:
        return self.cls in PYTHONS

    __bool__ = __eq__ = __hash__ = __index__ = __float__ = __lt__ = _needs_the_value


def is_number(x: object) -> bool:
    return type(x) is Number or type(x) in PYTHONS or isinstance(x, numpy.number | numpy.bool_)


def as_number(x: Any) -> Number:
    if type(x) is Number:
        return x
    if not is_number(x) or (type(x) is int and not fits((x, x))) or type(x) is numpy.float16:
        raise Unsupported(f"it computes with {x!r:.40}, which is no number of 64 bits")
    return Number(constant(x, numpy.dtype(type(x))), type(x))


def is_mixed(x: object) -> bool:
    return type(x) is Number and len(x.classes) > 1


def is_dynamic(x: object) -> bool:
    return type(x) is Number or type(x) is View


def described(x: object) -> str:
    return getattr(type(x), "description", None) or f"a {type(x).__name__}"


class Items(NamedTuple):
    """What can be iterated, and whose items can be had by their positions."""

    count: Expr  # type: ignore[assignment]
    item: Callable[[Expr], Any]
    verify: Callable[[], None] = lambda: None  # It has not changed its length.
    is_pythons: bool = False  # Some of its items are unlike, so they had better be unrolled.


class Lazy:
    """An iterator, such as a `zip`. Only one that is consumed at once and whole can be staged."""

    description = "an iterator"

    def __init__(self, items: Items, is_reusable: bool = False) -> None:
        self.items, self.is_reusable, self.serial = items, is_reusable, next_serial()


class Unusable(NamedTuple):
    """In place of values that no one variable can hold. It does no harm unless it is read."""

    reason: str


class Maybe(NamedTuple):
    """The value of a variable that is bound only if the flag is true."""

    value: Any
    flag: Expr
