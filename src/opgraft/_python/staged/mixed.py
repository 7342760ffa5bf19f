"""Computing with numbers whose classes only running the routine gives, as in `max(0, x)`.

Mostly the class makes no difference, and then nothing reads its tag.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.types import DType
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import Expr, whole
from opgraft._loops.views import View
from opgraft._ops import elementwise as ops
from opgraft._python.staged import forms
from opgraft._python.staged.forms import NumberForm
from opgraft._python.staged.values import Number, Unsupported, as_number, is_mixed, is_number
from opgraft._python.tagged import PYTHONS, tag_of

Apply = Callable[..., Any]
_FLOATS = {float, numpy.float64}
_TWINS = _FLOATS, {int, numpy.int64}, {complex, numpy.complex128}, {bool, numpy.bool_}
_NEVER_RAISING = (
    *(numpy.add, numpy.subtract, numpy.multiply, numpy.negative, numpy.positive, numpy.absolute),
    *(numpy.less, numpy.less_equal, numpy.greater, numpy.greater_equal),
    *(numpy.equal, numpy.not_equal),
)


def is_of_twins(x: Number) -> bool:
    """Whether its classes are one of Python's and NumPy's with the same values."""
    return set(x.classes) in _TWINS


def settled(b: Builder, x: Any, *, heeds_twins: bool = True) -> Any:
    """`x` as a number of its usual class. If it has another, a check fails."""
    if not is_mixed(x):
        return x
    if heeds_twins or not is_of_twins(x):
        b.check(x.is_of([x.cls]))
    return Number(ops.astype(x.expr, numpy.dtype(x.cls)), x.cls)


def chosen(b: Builder, options: Sequence[tuple[Expr, Any]]) -> Number:
    """The number whose condition holds, or else the last."""
    form = functools.reduce(NumberForm.joined, (NumberForm.of(x) for _, x in options))
    *others, (_, last) = options
    value, tag = forms.exactly(b, last, form.dtype), as_number(last).tag
    for condition, x in others:
        value = ops.where(condition, forms.exactly(b, x, form.dtype), value)
        tag = ops.where(condition, as_number(x).tag, tag)
    return Number.of_several(b.let(value), form.classes, b.let(tag))


def across_classes(
    b: Builder, ufunc: numpy.ufunc, operands: Sequence[Any], apply: Apply, is_operator: bool
) -> Any:
    """`apply(*operands)`, which takes only numbers of one class."""
    if not all(type(x) is View or is_number(x) for x in operands) or len(operands) != ufunc.nin:
        return apply(*(settled(b, x) for x in operands))
    cases = list(itertools.product(*map(_classes_of, operands)))
    may_be_pythons = is_operator and any(set(case) <= set(PYTHONS) for case in cases)
    loops = {_loop_of(ufunc, case) for case in cases}
    if not may_be_pythons and len(loops) == 1 and (loop := loops.pop()):
        pairs = zip(operands, loop, strict=False)
        return apply(*(Number(forms.converted(b, x, to)) if is_mixed(x) else x for x, to in pairs))
    if View in map(type, operands):
        return apply(*(settled(b, x) for x in operands))
    if may_be_pythons and all(set(x.classes) == _FLOATS for x in filter(is_mixed, operands)):
        return _of_floats(b, ufunc, operands, apply)
    return _case_by_case(b, operands, cases, apply)


def _classes_of(x: Any) -> Sequence[type]:
    return [x.dtype.type] if type(x) is View else x.classes if type(x) is Number else [type(x)]


def _loop_of(ufunc: numpy.ufunc, classes: Sequence[type]) -> tuple[DType, ...] | None:
    kinds = (cls if cls in (int, float, complex) else numpy.dtype(cls) for cls in classes)
    try:
        return ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))
    except TypeError:
        return None


def _of_floats(b: Builder, ufunc: numpy.ufunc, operands: Sequence[Any], apply: Apply) -> Number:
    """Python's floats give NumPy's results, as long as those are finite."""
    is_pythons = functools.reduce(operator.and_, (as_number(x).is_of(PYTHONS) for x in operands))
    result = as_number(apply(*(Number(x.expr) if is_mixed(x) else x for x in operands)))
    if ufunc not in _NEVER_RAISING:
        b.check(~is_pythons | ops.isfinite(result.expr))
    classes = result.cls, type(result.cls(0).item())
    tag = ops.where(is_pythons, whole(tag_of(classes[1])), result.tag)
    return Number.of_several(result.expr, classes, b.let(tag))


def _case_by_case(
    b: Builder, operands: Sequence[Any], cases: Sequence[Sequence[type]], apply: Apply
) -> Number:
    def part(x: Number, cls: type, condition: Expr) -> Number:
        """Every case is computed. One that does not hold gets ones, for which no check fails."""
        return Number(b.let(ops.astype(ops.where(condition, x.expr, 1), numpy.dtype(cls))), cls)

    options = []
    for case in cases:
        pairs = list(zip(operands, case, strict=True))
        tests = (as_number(x).is_of([cls]) for x, cls in pairs if is_mixed(x))
        holds = b.let(functools.reduce(operator.and_, tests))
        given = [part(x, cls, holds) if type(x) is Number else x for x, cls in pairs]
        try:
            options.append((holds, apply(*given)))
        except (TypeError, Unsupported):
            b.check(~holds)
    if not options:
        raise Unsupported("it applies an operator to numbers that do not take it")
    return chosen(b, options)
