"""The root finders. A root moves so that the function stays 0: the implicit function theorem."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.pullback import ArrayFunction
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, Tensor
from opgraft._interface.arrays import ndarray
from opgraft._ops.chain import over
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import absolute, astype
from opgraft._ops.linalg.solvers import solve
from opgraft._ops.reduce import all_true, peak
from opgraft._ops.shape import reshape, swap_axes
from opgraft._python.lifted import Lifted
from opgraft._transforms.derivatives import jacobian, vjp
from opgraft._transforms.solvers.callbacks import Callback
from opgraft._transforms.solvers.official import Official, solver, with_array
from opgraft._transforms.solvers.routines import Routine, in_some, op_of
from opgraft._transforms.solvers.sensitivities import pulled_by

_NEAR = 1e-4  # How far Newton's method may still move a root, beside 1 or beside itself.


class Equation:
    """`residual(x, *parameters) == 0`. If it `is_elementwise`, each element has its own."""

    def __init__(
        self, callback: Callback, residual: ArrayFunction, is_elementwise: bool, slack: float
    ) -> None:
        self._callback, self._residual = callback, residual
        self._is_elementwise, self._slack = is_elementwise, slack

    def attach(self, root: Array, parameters: Sequence[Array]) -> Array:
        return pulled_by(self._pull, self._callback.name, root, parameters)

    def _pull(
        self, g: Tensor, x: Tensor, parameters: Sequence[Tensor], wanted: Sequence[int]
    ) -> Any:
        function = functools.partial(self._gradients, [0, *(i + 1 for i in wanted)])
        kernel = Routine(self._callback.name, function).run
        op = op_of(self._callback.name, kernel, function, lambda *x: [x[i + 2] for i in wanted])
        return op(astype(g, FLOAT64), astype(x, FLOAT64), *parameters)

    def _gradients(self, moved: Sequence[int], g: Array, *arrays: Array) -> list[Array]:
        x, (function, given) = arrays[0], in_some(self._residual, arrays, moved)
        value, pullback = vjp(function, *given)
        if value.size != math.prod(x.shape):
            raise self._callback.refusal("it has not as many equations as unknowns")

        def pulled(weights: Array) -> list[Array]:
            return [y._array for y in pullback(ndarray._of(reshape(weights, shape=value.shape)))]

        if self._is_elementwise:
            slope = pulled(full_like(x, 1))[0]
            weights, step = over(g, slope), over(reshape(value._array, shape=x.shape), slope)
        else:
            function, given = in_some(self._residual, arrays, [0])
            matrix = reshape(jacobian(function)(*given)._array, shape=(value.size, value.size))
            weights = solve(swap_axes(matrix), reshape(g, shape=(value.size, 1)))
            step = solve(matrix, reshape(value._array, shape=(value.size, 1)))
        if _exceeds(step, self._slack * (1 + _largest(x))):
            raise self._callback.refusal("what it found is not a root")
        back, *gradients = pulled(weights)
        if self._is_elementwise and _exceeds(back - g, 1e-8 * _largest(g)):
            raise self._callback.refusal("its equations depend on each other; use fsolve")
        return [-gradient for gradient in gradients]


def _largest(x: Array) -> Array:
    return peak(absolute(x), axes=tuple(range(x.ndim)), keepdims=False)


def _exceeds(x: Array, limit: Array) -> bool:
    return not all_true(~(absolute(x) > limit)).dense("a check")


def _with_gradient(call: Official, root: Any, is_elementwise: bool) -> Any:
    callback = call.callbacks[0]
    if not (isinstance(root, Lifted) and state.recording):
        return root
    x, dtype = root._array, root.dtype
    if callback.is_python:
        if not any(each.origin() for each in callback.parameters):
            return root
        callback.settle_at([x])
    tolerances = [call.options.get(name) or 0 for name in ("tol", "xtol", "rtol")]

    def residual(x: Array, *parameters: Array) -> list[Array]:
        return [callback.on_arrays([astype(x, dtype)], parameters)]

    equation = Equation(callback, residual, is_elementwise, _NEAR + 10 * float(max(tolerances)))
    return with_array(root, equation.attach(x, callback.parameters))


def _with_first(call: Official, result: Any, is_elementwise: bool) -> Any:
    """The root is the result or the first of several, and perhaps in a record as well."""
    if not isinstance(result, tuple):
        return _with_gradient(call, result, is_elementwise)
    root, *others = result
    root = _with_gradient(call, root, is_elementwise)
    if isinstance(others[0], dict) and "root" in others[0]:
        others[0]["root"] = root
    return tuple.__new__(type(result), (root, *others))


@solver(*(f"scipy.optimize.{x}" for x in ("bisect", "brenth", "brentq", "ridder", "toms748")))
def _bracketed(call: Official) -> Any:
    if not call.take_inputs("a", "b"):
        return NotImplemented
    call.take_callbacks(call.take_args(), "f")
    return _with_first(call, call.solve(), True)


@solver("scipy.optimize.newton")
def _newton(call: Official) -> Any:
    if not call.take_inputs("x0", "x1"):
        return NotImplemented
    call.take_callbacks(tuple(call.arguments.pop("args", ())), "func", "fprime", "fprime2")
    return _with_first(call, call.solve(), True)


@solver("scipy.optimize.root_scalar")
def _root_scalar(call: Official) -> Any:
    if _gives_slopes(call, "fprime", "fprime2") or not call.take_inputs("bracket", "x0", "x1"):
        return NotImplemented
    call.take_callbacks(call.take_args(), "f", "fprime", "fprime2")
    result = call.solve()
    result["root"] = _with_gradient(call, result["root"], True)
    return result


@solver("scipy.optimize.fsolve")
def _fsolve(call: Official) -> Any:
    if not call.take_inputs("x0"):
        return NotImplemented
    call.take_callbacks(call.take_args(), "func", "fprime")
    return _with_first(call, call.solve(), False)


@solver("scipy.optimize.root")
def _root(call: Official) -> Any:
    if _gives_slopes(call, "jac") or call.arguments.get("callback") or not call.take_inputs("x0"):
        return NotImplemented
    call.take_callbacks(call.take_args(), "fun", "jac")
    result = call.solve()
    result["x"] = _with_gradient(call, result["x"], False)
    return result


def _gives_slopes(call: Official, *names: str) -> bool:
    """Whether the function is said to return its derivatives along with its value."""
    return any(x and not callable(x) for x in map(call.arguments.get, names))
