"""What the values that one variable may hold have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from opgraft._core.types import DType
from opgraft._graph.script import is_same
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import Expr, range_of
from opgraft._loops.statements import read_by
from opgraft._loops.views import Order, View
from opgraft._ops.elementwise import astype
from opgraft._python.staged.values import PYTHONS, Number, Unusable, as_number, is_number


class Fixed(NamedTuple):
    value: Any


class NumberForm(NamedTuple):
    cls: type
    may_be_pythons: bool = False


class ArrayForm(NamedTuple):
    dtype: DType
    shape: tuple[Expr | None, ...]  # None for a length that varies.
    order: Order
    is_writable: bool


class TupleForm(NamedTuple):
    cls: type
    parts: tuple[Form, ...]


Form = Fixed | NumberForm | ArrayForm | TupleForm | Unusable


def form_of(value: Any, mark: int) -> Form:
    """What was made after the serial `mark` will be out of scope."""
    if type(value) is Unusable:
        return value
    return Fixed(value) if _is_older(value, mark) else loosened(value, mark)


def _is_older(value: Any, mark: int) -> bool:
    if isinstance(value, tuple | list | dict) and type(value) is not Unusable:
        return all(
            _is_older(x, mark) for x in (value.values() if isinstance(value, dict) else value)
        )
    if type(value) is slice:
        return _is_older((value.start, value.stop, value.step), mark)
    is_staged = type(value).__module__.startswith(("opgraft._loops", __package__ or ""))
    return not is_staged or getattr(value, "serial", mark) < mark


def loosened(value: Any, mark: int) -> Form:
    """The form of `value` and its like."""
    if is_number(value):
        return NumberForm((number := as_number(value)).cls, number.may_be_pythons)
    if type(value) is View:
        shape = tuple(n if _is_in_scope(n, mark) else None for n in value.shape)
        return ArrayForm(value.dtype, shape, value.order, value.is_writable)
    if isinstance(value, tuple | list):
        return TupleForm(type(value), tuple(form_of(part, mark) for part in value))
    return Unusable(f"a {type(value).__name__} on one way, and something else on another")


def _is_in_scope(length: Expr, mark: int) -> bool:
    return all(x.serial < mark for x in length.indices) and all(
        x.serial < mark for x in read_by([length])
    )


def widened(form: Form, value: Any, mark: int) -> Form:
    """A form that suits `value` too: the same object if that one does."""
    if type(form) is Unusable or (type(form) is Fixed and is_same(form.value, value)):
        return form
    if type(value) is Unusable:
        return value
    old = loosened(form.value, mark) if type(form) is Fixed else form
    new = old if type(old) is Unusable else _joined(old, value, mark)
    return form if new is old and type(form) is not Fixed else new


def _joined(old: Any, value: Any, mark: int) -> Form:
    own: Any = loosened(value, mark)
    if type(own) is not type(old):
        return Unusable("values of different kinds")
    if type(old) is TupleForm:
        if old.cls is not own.cls or len(old.parts) != len(value):
            return Unusable("sequences of different lengths")
        parts = tuple(
            widened(form, part, mark) for form, part in zip(old.parts, value, strict=True)
        )
        return (
            old
            if all(x is y for x, y in zip(parts, old.parts, strict=True))
            else TupleForm(old.cls, parts)
        )
    new = _of_numbers(old, own) if type(old) is NumberForm else _of_arrays(old, own)
    return old if new == old else new


def _of_numbers(one: NumberForm, other: NumberForm) -> Form:
    """A number that is of several classes takes the one in which they would be added."""
    classes = {one.cls, other.cls}
    if classes <= set(PYTHONS):
        return NumberForm(max(classes, key=PYTHONS.index))
    cls = numpy.result_type(*(x(0) for x in classes)).type
    is_whole = [issubclass(x, numpy.integer) for x in classes]
    if all(is_whole) and len(classes) > 1:
        return Unusable("integers of different dtypes")
    is_unsure = int in classes or one.may_be_pythons or other.may_be_pythons
    return NumberForm(cls, is_unsure and issubclass(cls, numpy.integer))


def _of_arrays(one: ArrayForm, other: ArrayForm) -> Form:
    if one.dtype != other.dtype or len(one.shape) != len(other.shape):
        return Unusable("arrays of different dtypes or ranks")
    shape = tuple(x if x is y else None for x, y in zip(one.shape, other.shape, strict=True))
    return ArrayForm(
        one.dtype, shape, max(one.order, other.order), one.is_writable and other.is_writable
    )


def leaves_of(form: Form, value: Any = None) -> list[tuple[Any, Any]]:
    """The numbers and arrays of a form, each with its part of a `value` that has the form."""
    if type(form) is not TupleForm:
        return [(form, value)] * isinstance(form, NumberForm | ArrayForm)
    parts = [None] * len(form.parts) if value is None else value
    return [x for pair in zip(form.parts, parts, strict=True) for x in leaves_of(*pair)]


def assembled(form: Form, supply: Any) -> Any:
    """The inverse, given an iterator."""
    if type(form) is TupleForm:
        parts = [assembled(part, supply) for part in form.parts]
        return parts if form.cls is list else tuple.__new__(form.cls, parts)
    return form.value if type(form) is Fixed else form if type(form) is Unusable else next(supply)


def converted(b: Builder, value: Any, dtype: DType) -> Expr:
    """A number in a dtype that must hold it."""
    expr = as_number(value).expr
    if expr.dtype.kind in "iu" and dtype.kind in "iu":
        low, high = range_of(dtype)
        b.check(expr >= max(low, expr.low))
        b.check(expr <= min(high, expr.high))
    return astype(expr, dtype)


def number_of(form: NumberForm, expr: Expr) -> Number:
    return Number(expr, form.cls, form.may_be_pythons)
