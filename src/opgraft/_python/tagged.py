"""Numbers whose class only running the graph gives, as that of `max(0.0, x[i])`.

Mostly the class makes no difference, and then nothing reads the tag. Where it does, the graph holds
only for the calls that give the same class again.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, from_host
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, INT64, DType
from opgraft._graph.script import NUMBERS
from opgraft._ops import elementwise as ops
from opgraft._ops.index import getitem
from opgraft._ops.shape import stack
from opgraft._python.lifted import (
    Lifted,
    LiftedNumber,
    call_numpy,
    is_known,
    lifted,
    resolved_dtypes,
    scalar,
    seen,
    settled,
    specimen,
)

PYTHONS = (bool, int, float, complex)
# The widest first, so that most loops only ever lower a tag, which they can do in any order.
CLASSES = (*(numpy.dtype(code).type for code in "DFdfeqlQLiIhHbB?"), *PYTHONS[::-1])
tag_of = CLASSES.index
REALS = frozenset([int, float, numpy.float64])  # A float64 does their arithmetic,
_EXACT_INTEGERS = 2.0**53  # below this.
_NEVER_RAISING = (numpy.add, numpy.subtract, numpy.multiply)


class Either(Lifted):
    """Its array holds the value exactly, and `tag` says which of the `_classes` it has."""

    __slots__ = ("_classes", "tag")
    tag: Array

    @classmethod
    def _of(cls, array: Array) -> Any:
        return Lifted._of(array)

    def _settled(self) -> Any:
        if state.tracer is not None:
            state.tracer.expect(ops.equal(self.tag, int(self.tag.data)))
        return _known(of_class(self._array, CLASSES[int(self.tag.data)]))

    def _for_call(self, function: Any, given: Sequence[Any]) -> Any:
        """What to give one of NumPy's functions in its place."""
        numeric = [x for x in given if isinstance(x, (*NUMBERS, Lifted, numpy.ndarray))]
        if isinstance(function, numpy.ufunc) and len(numeric) == len(given) == function.nin:
            cases = itertools.product(*map(_kinds_of, given))
            dtypes = {resolved_dtypes(function, *case)[0] for case in cases}
        else:
            others = [_kinds_of(x)[0] for x in numeric if type(x) is not Either]
            dtypes = {FLOAT64, *(_promoted([own, *others]) for own in _kinds_of(self))}
        dtype = dtypes.pop()
        return self._settled() if dtypes or dtype.kind != "f" else of_class(self._array, dtype.type)

    def _operate(self, python: Callable[..., Any], ufunc: numpy.ufunc, *operands: Any) -> Any:
        """An operator, of which it is an operand."""
        classes = list(map(classes_of, operands))
        if any(set(own).isdisjoint(PYTHONS) for own in classes):
            return call_numpy(ufunc, operands, {})
        is_power = ufunc is numpy.power and type(operands[1]) in (int, float)
        is_simple = is_power or ufunc in (*_NEVER_RAISING, numpy.divide, numpy.negative, numpy.abs)
        if not (is_simple and all(map(REALS.issuperset, classes))):
            return python(*map(settled, operands))
        value, options = as_wide(call_numpy(ufunc, list(map(as_wide, operands)), {}))._array, []
        for case in itertools.product(*classes):
            tests = [ops.equal(tag_in(x), tag_of(c)) for x, c in zip(operands, case, strict=True)]
            result = python(case[0](1), operands[1]) if is_power else python(*(c(1) for c in case))
            options.append((functools.reduce(operator.and_, tests), type(result)))
        tag = tag_in(options[0][1](0))
        for holds, cls in options[1:]:
            tag = ops.where(holds, tag_of(cls), tag)
        if ufunc not in _NEVER_RAISING:  # Python may raise, or give a complex number.
            _expect(ops.isfinite(value) | ops.equal(tag, tag_of(numpy.float64)))
        return of_reals(value, tag, (cls for _, cls in options))

    def __neg__(self) -> Any:
        return self._operate(operator.neg, numpy.negative, self)

    def __abs__(self) -> Any:
        return self._operate(abs, numpy.abs, self)


def either(value: Array, tag: Array, classes: Iterable[type]) -> Any:
    own = tuple(sorted(set(classes), key=tag_of))
    if state.tracer is None or len(own) == 1:
        return _known(of_class(value, CLASSES[int(tag.data)] if own[1:] else own[0]))
    number = object.__new__(Either)
    number._array, number.tag, number._classes = scalar(value)._array, tag, own
    return number


def of_reals(value: Array, tag: Array, classes: Iterable[type]) -> Any:
    """`either`, for a float64 that may have rounded an integer."""
    if int in (classes := set(classes)):
        is_whole = ops.equal(tag, tag_of(int))
        _expect((ops.absolute(value) < _EXACT_INTEGERS) | ~is_whole)
        value = ops.where(is_whole, value + 0.0, value)  # No integer is -0.
    return either(value, tag, classes)


def classes_of(x: Any) -> Sequence[type]:
    return x._classes if type(x) is Either else [type(specimen(x))]


def tag_in(x: Any) -> Array:
    return x.tag if type(x) is Either else from_host(numpy.array(tag_of(classes_of(x)[0]), INT64))


def as_wide(x: Any) -> Any:
    """A real number as a float64 of ours."""
    return of_class((x if isinstance(x, Lifted) else lifted(x))._array, numpy.float64)


def of_class(array: Array, cls: type) -> Any:
    if array.dtype.kind == "c" != numpy.dtype(cls).kind:
        array = ops.real_part(array)
    return scalar(ops.astype(array, numpy.dtype(cls)), LiftedNumber if cls in PYTHONS else Lifted)


def _known(x: Lifted) -> Any:
    return seen(x) if is_known(x._array) else x


def _expect(condition: Array) -> None:
    if state.tracer is not None:
        state.tracer.expect(condition)


def _kinds_of(x: Any) -> list[tuple[Any, bool]]:
    """As `resolved_dtypes` takes them."""
    classes = [x.dtype.type if cls is numpy.ndarray else cls for cls in classes_of(x)]
    return [(c, True) if c in (int, float, complex) else (numpy.dtype(c), False) for c in classes]


def _promoted(kinds: Iterable[tuple[Any, bool]]) -> DType:
    return numpy.result_type(*(kind(0) if is_weak else kind for kind, is_weak in kinds))


class Tagged(Lifted):
    """The value of an `Either` and then its tag, on their way out of a graph."""

    __slots__ = ()


def tagged(x: Either) -> Tagged:
    dtype = numpy.promote_types(x.dtype, "uint8")
    return Tagged._of(stack([ops.astype(x._array, dtype), ops.astype(x.tag, dtype)], 0))


def untagged(pair: Array) -> Any:
    return of_class(getitem(pair, key=(0,)), _class_in(pair.data))


def number_in(pair: numpy.ndarray) -> Any:
    cls, value = _class_in(pair), pair[0].item()
    return cls(value if issubclass(cls, complex | numpy.complexfloating) else value.real)


def _class_in(pair: Any) -> Any:
    return CLASSES[int(pair[1].real)]
