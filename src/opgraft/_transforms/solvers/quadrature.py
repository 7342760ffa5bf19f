"""`quad`. The slope of an integral is the integral of its integrand's, by Leibniz's rule."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy
from scipy import integrate

from opgraft._core.array import Array
from opgraft._core.op import Op
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, Shape, Tensor, TensorType
from opgraft._ops.create import zeros
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import concatenate, expand_dims, reshape
from opgraft._python.lifted import Lifted, is_known
from opgraft._python.trees import flatten
from opgraft._transforms.derivatives import jacobian
from opgraft._transforms.solvers.callbacks import Callback
from opgraft._transforms.solvers.official import Official, solver, with_array
from opgraft._transforms.solvers.routines import Routine, in_some, op_of
from opgraft._transforms.solvers.sensitivities import (
    by_slopes,
    checked,
    columns_of,
    refuse_jumps,
    with_slopes,
)

_LIMITS = 2  # They come first among an integral's operands, and then the integrand's parameters.
_ODD_SHARE = 1 / math.e


class _Integral:
    """That of each element of `integrand(x, *parameters)`, which has this `shape`."""

    def __init__(
        self, callback: Callback, integrand: Routine, shape: Shape, options: dict[str, Any]
    ) -> None:
        self._callback, self._integrand = callback, integrand
        self._shape, self._options = shape, options

    def attach(self, answer: Array, operands: Sequence[Array]) -> Array:
        return with_slopes(self._slopes, self._callback, answer, operands)

    def solve(self, *operands: Tensor) -> Tensor:
        kind, name = TensorType(self._shape, FLOAT64), self._callback.name
        op = Op(name, self._compute, lambda *_: kind, opaque="it is SciPy's own")
        op.gradient = by_slopes(self._slopes)
        return op(*operands)

    def _compute(self, a: Any, b: Any, *parameters: Any) -> Any:
        integrand = self._integrand.bound(parameters)
        # The elements have most of their nodes in common.
        values = functools.cache(lambda x: integrand(x).ravel().tolist())
        totals = [
            integrate.quad(lambda x, i=i: values(x)[i], float(a), float(b), **self._options)[0]
            for i in range(math.prod(self._shape))
        ]
        return numpy.reshape(totals, self._shape)

    def _in_two_parts(self, a: Any, b: Any, *parameters: Any) -> Any:
        """QUADPACK cannot see a jump that is very near to where it halves an interval."""
        if self._options.get("weight") is not None:  # It may depend on the limits.
            return self._compute(a, b, *parameters)
        low, high = sorted(map(float, (a, b)))
        low = low if math.isfinite(low) else min(high, 0) - 1
        cut = low + _ODD_SHARE * (high - low if math.isfinite(high) else 1)
        return self._compute(a, cut, *parameters) + self._compute(cut, b, *parameters)

    def _slopes(self, _answer: Tensor, operands: Sequence[Tensor], wanted: Sequence[int]) -> Any:
        inner = [i for i in wanted if i >= _LIMITS]
        slopes = [self._at_limit(i, operands) for i in wanted if i < _LIMITS]
        return slopes + (self._in_parameters(operands, inner) if inner else [])

    def _at_limit(self, position: int, operands: Sequence[Tensor]) -> Tensor:
        if self._options.get("weight") is not None:
            raise self._callback.refusal("with a weight, its limits must be constants")
        routine, limit = self._integrand, operands[position]
        types = [TensorType(self._shape, FLOAT64)]

        def kernel(x: Any, *parameters: Any) -> Sequence[Any]:
            return routine.run(x, *parameters) if numpy.isfinite(x) else [numpy.zeros(self._shape)]

        def function(x: Array, *parameters: Array) -> Sequence[Array]:
            is_finite = numpy.isfinite(x.data)
            return routine.function(x, *parameters) if is_finite else [zeros(self._shape, x)]

        (height,) = op_of(routine.name, kernel, function, lambda *_: types)(
            limit, *operands[_LIMITS:]
        )
        return expand_dims(height if position else -height, len(self._shape))

    def _in_parameters(self, operands: Sequence[Tensor], wanted: Sequence[int]) -> list[Tensor]:
        moved = [i - 1 for i in wanted]  # Among the integrand's operands.
        sizes = [int(math.prod(operands[i].shape)) for i in wanted]

        def slopes(*arrays: Array) -> list[Array]:
            function, given = in_some(self._integrand.function, arrays, moved)
            blocks = zip(jacobian(function, range(len(moved)))(*given), sizes, strict=True)
            columns = [reshape(x._array, shape=(*self._shape, size)) for x, size in blocks]
            return [concatenate(*(astype(x, FLOAT64) for x in columns), axis=len(self._shape))]

        def check(found: Any, *data: Any) -> None:
            # A kink in the user's integrand is a jump in its slopes, which have a shape.
            if self._shape or self._callback.may_jump(1, moved):
                for compute in self._compute, self._in_two_parts:
                    refuse_jumps(self._callback, compute, data, wanted, found)

        routine = Routine(self._callback.name, slopes)
        inner = _Integral(self._callback, routine, (*self._shape, sum(sizes)), self._options)
        return columns_of(checked(check, inner.solve(*operands), *operands), sizes)


@solver("scipy.integrate.quad")
def _quad(call: Official) -> Any:
    weight = flatten(call.arguments.get("wvar")).leaves
    is_moving = any(isinstance(x, Lifted) and not is_known(x._array) for x in weight)
    if is_moving or call.arguments.get("complex_func") or not call.take_inputs("a", "b"):
        return NotImplemented
    callback = call.take_callbacks(call.take_args(), "func")
    value, *others = call.solve()
    a, b = (reshape(astype(call.inputs[name], FLOAT64), shape=()) for name in "ab")
    if a.data == b.data and state.recording and (a.origin() or b.origin()):
        callback.explore(float(a.data))  # SciPy had no need to, but the slopes in the limits do.

    def integrand(x: Array, *parameters: Array) -> list[Array]:
        return [reshape(callback.on_arrays([x], parameters), shape=())]

    options = {key: x for key, x in call.options.items() if key != "full_output"}
    integral = _Integral(callback, Routine(call.name, integrand), (), options)
    answer = integral.attach(value._array, [a, b, *callback.parameters])
    return with_array(value, answer), *others
