"""The methods and operators of lifted arrays. Importing this gives the class them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.state import state
from opgraft._core.types import leaves, map_leaves
from opgraft._interface.arrays import ndarray
from opgraft._ops import elementwise
from opgraft._python.lifted import (
    Lifted,
    as_number,
    beside,
    call_numpy,
    is_either,
    result_of,
    seen,
    settled,
    specimen,
)

UFUNCS = {
    "add": numpy.add,
    "sub": numpy.subtract,
    "mul": numpy.multiply,
    "truediv": numpy.divide,
    "floordiv": numpy.floor_divide,
    "mod": numpy.remainder,
    "pow": numpy.power,
    "matmul": numpy.matmul,
    "divmod": numpy.divmod,
    "and": numpy.bitwise_and,
    "or": numpy.bitwise_or,
    "xor": numpy.bitwise_xor,
    "lshift": numpy.left_shift,
    "rshift": numpy.right_shift,
}
COMPARISONS = {
    "eq": numpy.equal,
    "ne": numpy.not_equal,
    "lt": numpy.less,
    "le": numpy.less_equal,
    "gt": numpy.greater,
    "ge": numpy.greater_equal,
}
UNARY = {"neg": numpy.negative, "pos": numpy.positive, "abs": numpy.abs, "invert": numpy.invert}
_OPERANDS = (Handle, int, float, complex, numpy.generic, numpy.ndarray, list, tuple, range)


def _method(name: str) -> Callable[..., Any]:
    def theirs(x: Any, *args: Any, **kwargs: Any) -> Any:
        found = getattr(x, name)
        return found(*args, **kwargs) if callable(found) else found

    def method(self: Lifted, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Handle) and not isinstance(x, Lifted) for x in leaves((args, kwargs))):
            return getattr(ndarray, name)(self, *args, **kwargs)
        return beside(theirs, theirs, (self, *args), kwargs)

    return method


def _binary(name: str, ufunc: numpy.ufunc, is_reflected: bool = False) -> Callable[..., Any]:
    python = divmod if name == "divmod" else getattr(operator, f"__{name}__")

    def method(self: Lifted, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        operands: Any = (other, self) if is_reflected else (self, other)
        if isinstance(other, list | tuple | range) and self._array.buffer.is_scalar:
            if self._classes:
                return python(*map(settled, operands))
            if self._is_weak or (name == "mul" and type(other) is not range):
                return NotImplemented  # Python repeats the sequence, or raises.
        for either in filter(is_either, operands):
            return either._operate(python, ufunc, *operands)
        if not (self._is_weak and type(specimen(other)) in (bool, int, float, complex)):
            return call_numpy(ufunc, operands, {})
        if name in COMPARISONS and state.tracer is not None:  # It needs to show only the outcome.
            result_of(python, operands, {})
            return bool(seen(call_numpy(ufunc, operands, {}), "a comparison"))
        if name in COMPARISONS:
            return python(*(seen(x, "a comparison") for x in operands))
        return by_pythons_rules(python, ufunc, operands, name not in ("add", "sub", "mul"))

    return method


def by_pythons_rules(
    python: Callable[..., Any],
    function: Callable[..., Any],
    operands: Sequence[Any],
    may_fail: bool,
) -> Any:
    """NumPy's `function` of numbers, where `python` gives the same unless it is not finite.

    There Python raises, or gives a complex number, so a graph leaves such a call to Python.
    """
    expected = result_of(python, operands, {})[0]
    if isinstance(expected, complex) and not any(
        isinstance(specimen(x), complex) for x in operands
    ):
        operands = [operands[0] + 0j, *operands[1:]]
        if state.tracer is not None:
            state.tracer.abandon("it takes a root of a negative number")
    results = map_leaves(as_number, function(*operands))
    for result in leaves(results):
        if may_fail and state.tracer is not None and isinstance(result, Lifted):
            state.tracer.expect(elementwise.isfinite(result._array))
    return results


def _in_place(ufunc: numpy.ufunc) -> Callable[..., Any]:
    def method(self: Lifted, other: Any) -> Any:
        if self._array.buffer.is_scalar or not isinstance(other, _OPERANDS):
            return NotImplemented
        call_numpy(ufunc, (self, other), {"out": (self,)})
        return self

    return method


def _unary(ufunc: numpy.ufunc) -> Callable[..., Any]:
    def method(self: Lifted) -> Any:
        result = call_numpy(ufunc, (self,), {})
        return as_number(result) if self._is_weak else result

    return method


def _install() -> None:
    for name, ufunc in UFUNCS.items():
        setattr(Lifted, f"__{name}__", _binary(name, ufunc))
        setattr(Lifted, f"__r{name}__", _binary(name, ufunc, True))
        setattr(Lifted, f"__i{name}__", _in_place(ufunc))
    for name, ufunc in COMPARISONS.items():
        setattr(Lifted, f"__{name}__", _binary(name, ufunc))
    for name, ufunc in UNARY.items():
        setattr(Lifted, f"__{name}__", _unary(ufunc))
    for name in """all any argmax argmin argpartition argsort astype choose clip compress
        copy cumprod cumsum diagonal dot flatten max mean min nonzero prod ravel repeat
        reshape round searchsorted squeeze std sum swapaxes take trace transpose var view
        """.split():  # noqa: SIM905
        setattr(Lifted, name, _method(name))
    for name in "T", "mT", "real", "imag":
        setattr(Lifted, name, property(_method(name), getattr(ndarray, name).fset))


_install()
