"""What the values that one variable may hold have in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy

from opgraft._core.array import quietly
from opgraft._core.types import INT64, DType
from opgraft._graph.script import is_same
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import Bounds, Expr, range_of, static
from opgraft._loops.statements import read_by
from opgraft._loops.views import Order, View
from opgraft._ops.elementwise import astype, equal, not_equal
from opgraft._python.staged.values import Number, Unusable, as_number, is_number
from opgraft._python.tagged import tag_of


class Fixed(NamedTuple):
    value: Any


@dataclass(frozen=True)
class NumberForm:
    classes: tuple[type, ...]
    dtype: DType
    # The least that would hold the values seen so far, were they to share it with another class.
    needs: DType = field(compare=False)
    bounds: Bounds | None = None

    @staticmethod
    def of(value: Any) -> NumberForm:
        number = as_number(value)
        is_constant = number.is_pythons and static(number.expr) is not None
        needs = _least_dtype(static(number.expr)) if is_constant else number.dtype
        return NumberForm(number.classes, number.dtype, needs)

    def joined(self, other: NumberForm) -> NumberForm:
        classes = tuple(sorted({*self.classes, *other.classes}, key=tag_of))
        dtype = numpy.result_type(self.needs, other.needs)
        if dtype.kind == "f" and all(numpy.dtype(cls).kind in "biu" for cls in classes):
            dtype = numpy.dtype("uint64")
        return self if len(classes) == 1 else NumberForm(classes, dtype, dtype)

    @property
    def cells(self) -> list[NumberForm]:
        """Those of the value, and if it needs one of the tag."""
        if len(self.classes) == 1:
            return [self]
        tags = tag_of(self.classes[0]), tag_of(self.classes[-1])
        return [NumberForm.of(self.dtype.type(0)), NumberForm((int,), INT64, INT64, tags)]


def _least_dtype(value: Any) -> DType:
    if isinstance(value, int):
        return numpy.min_scalar_type(value)
    narrow = quietly(numpy.complex64 if type(value) is complex else numpy.float32, value)
    return narrow.dtype if narrow.item() == value or value != value else numpy.dtype(type(value))


class ArrayForm(NamedTuple):
    dtype: DType
    shape: tuple[Expr | None, ...]  # None for a length that varies.
    order: Order
    is_writable: bool
    axes: tuple[int, ...] | None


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
        return NumberForm.of(value)
    if type(value) is View:
        shape = tuple(n if _is_in_scope(n, mark) else None for n in value.shape)
        return ArrayForm(value.dtype, shape, value.order, value.is_writable, value.axes)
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
    new = old.joined(own) if type(old) is NumberForm else _of_arrays(old, own)
    return old if new == old else new


def _of_arrays(one: ArrayForm, other: ArrayForm) -> Form:
    if one.dtype != other.dtype or len(one.shape) != len(other.shape):
        return Unusable("arrays of different dtypes or ranks")
    shape = tuple(x if x is y else None for x, y in zip(one.shape, other.shape, strict=True))
    axes = one.axes if one.axes == other.axes else None
    is_writable = one.is_writable and other.is_writable
    return ArrayForm(one.dtype, shape, max(one.order, other.order), is_writable, axes)


def leaves_of(form: Form, value: Any = None) -> list[tuple[Any, Any]]:
    """The numbers and arrays of a form, each with its part of a `value` that has the form."""
    if type(form) is NumberForm:
        tag = None if value is None else Number(as_number(value).tag, int)
        return list(zip(form.cells, (value, tag), strict=False))
    if type(form) is not TupleForm:
        return [(form, value)] * (type(form) is ArrayForm)
    parts = [None] * len(form.parts) if value is None else value
    return [x for pair in zip(form.parts, parts, strict=True) for x in leaves_of(*pair)]


def assembled(form: Form, supply: Any) -> Any:
    """The inverse, given an iterator."""
    if type(form) is TupleForm:
        parts = [assembled(part, supply) for part in form.parts]
        return parts if form.cls is list else tuple.__new__(form.cls, parts)
    if type(form) is NumberForm and len(form.classes) > 1:
        return Number.of_several(next(supply).expr, form.classes, next(supply).expr)
    return form.value if type(form) is Fixed else form if type(form) is Unusable else next(supply)


def converted(b: Builder, value: Any, dtype: DType) -> Expr:
    """A number in a dtype that must hold it."""
    expr = as_number(value).expr
    if expr.dtype.kind in "iu" and dtype.kind in "iu":
        low, high = range_of(dtype)
        b.check(expr >= max(low, expr.low))
        b.check(expr <= min(high, expr.high))
    return astype(expr, dtype)


def exactly(b: Builder, value: Any, dtype: DType) -> Expr:
    """The same, where rounding would not do."""
    expr, result = as_number(value).expr, converted(b, value, dtype)
    if expr.dtype.kind in "iu" and dtype.kind in "fc":
        limit = 2 ** (numpy.finfo(dtype).nmant + 1)
        b.check((expr >= max(-limit, expr.low)) & (expr <= min(limit, expr.high)))
    elif expr.dtype.kind in "fc" and not numpy.can_cast(expr.dtype, dtype):
        b.check(equal(astype(result, expr.dtype), expr) | not_equal(expr, expr))
    return result


def number_of(form: NumberForm, expr: Expr) -> Number:
    return Number(expr, *form.classes)
