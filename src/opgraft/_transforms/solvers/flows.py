"""The slopes of a differential equation's solution, which solve linear equations of their own."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from scipy import integrate

from opgraft._core.array import Array, from_host
from opgraft._core.op import Op
from opgraft._core.types import FLOAT64, Tensor, TensorType
from opgraft._ops.elementwise import astype
from opgraft._ops.index import unstack
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import concatenate, expand_dims, narrow, reshape, stack, swap_axes
from opgraft._transforms.derivatives import jacobian
from opgraft._transforms.solvers.callbacks import Callback
from opgraft._transforms.solvers.routines import Routine, in_some, op_of, pushed
from opgraft._transforms.solvers.sensitivities import (
    by_slopes,
    checked,
    columns_of,
    refuse_jumps,
    with_slopes,
)

START, TIMES, STATE = range(3)  # A solution's first operands. The parameters follow.
_MOST_STEPS = 10**6  # Between two times.


class Accuracy(NamedTuple):
    """What the user asked of SciPy."""

    rtol: float
    atol: float
    max_step: float  # 0 for any.

    def tightened(self, rtol: float = 1e-7) -> dict[str, float]:
        """LSODA's options. Slopes start from 0, and may be far smaller than the states."""
        return {
            "rtol": max(min(self.rtol, rtol), 1e-13),
            "atol": max(min(self.atol, rtol) * 1e-3, 1e-25),
            "hmax": self.max_step,
        }


class _Block(NamedTuple):
    jacobian: Routine
    size: int


class Flow:
    """The solutions of `y' = rate(t, y, *parameters)`, with a row for each time.

    In one that is derived from the user's, `y` holds that one's state and then its slopes. All have
    nearly the same Jacobian, the `block`.
    """

    def __init__(
        self, callback: Callback, rate: Routine, accuracy: Accuracy, block: _Block | None = None
    ) -> None:
        self.callback, self._rate, self._accuracy = callback, rate, accuracy
        self._block, self._own_jacobian = block, Routine(callback.name, self._jacobian)

    def attach(self, answer: Array, operands: Sequence[Array]) -> Array:
        return with_slopes(self._slopes, self.callback, answer, operands)

    def solve(self, *operands: Tensor) -> Tensor:
        def infer(
            _start: TensorType, times: TensorType, y: TensorType, *_: TensorType
        ) -> TensorType:
            return TensorType((*times.shape, *y.shape), FLOAT64)

        op = Op(self.callback.name, self._compute, infer, opaque="it is SciPy's own")
        op.gradient = by_slopes(self._slopes)
        return op(*operands)

    def _compute(
        self, start: Any, times: Any, y0: Any, *parameters: Any, rtol: float = 1e-7
    ) -> Any:
        """By LSODA, whose steps are compiled, and which finds out by itself what is stiff."""
        if not (times - start).any():
            return numpy.tile(y0, (len(times), 1))
        if (times < start).any() and (times > start).any():
            raise self.callback.refusal("it is evaluated on both sides of its start")
        sign = -1.0 if (times < start).any() else 1.0  # LSODA keeps to `tcrit` only going forward.
        order = numpy.argsort(sign * times, kind="stable")
        in_state, size = self._block or (self._own_jacobian, len(y0))
        forward = self._rate.bound(parameters)
        rate = forward if sign > 0 else lambda t, y: -forward(-t, y)

        def bands(t: float, y: Any) -> Any:
            (block,) = in_state.run(numpy.array(sign * t), y[:size], *parameters)
            rows, columns = numpy.indices(block.shape)
            packed = numpy.zeros((2 * size - 1, size))
            packed[rows - columns + size - 1, columns] = sign * block
            return numpy.tile(packed, len(y) // size)

        grid = sign * numpy.append(start, times[order])
        options = {"ml": size - 1, "mu": size - 1, "mxstep": _MOST_STEPS, "tcrit": grid[-1:]}
        options |= {"Dfun": bands, **self._accuracy.tightened(rtol)}
        rows, report = integrate.odeint(rate, y0, grid, full_output=True, tfirst=True, **options)
        if "successful" not in report["message"]:
            raise self.callback.refusal(f"solving for its slopes fails. {report['message']}")
        return rows[1:][numpy.argsort(order)]

    def _jacobian(self, *arrays: Array) -> list[Array]:
        function, given = in_some(self._rate.function, arrays, [1])
        return [jacobian(function)(*given)._array]

    def _slopes(self, answer: Tensor, operands: Sequence[Tensor], wanted: Sequence[int]) -> Any:
        start, times, y0, *parameters = operands
        moved = sorted({i if i >= STATE else STATE for i in wanted if i != TIMES})
        slopes = dict(zip(moved, self._in_operands(answer, operands, moved), strict=True))
        if TIMES in wanted:
            slopes[TIMES] = self._rates(times, astype(answer, FLOAT64), parameters)
        if START in wanted:  # Starting later is starting from a state that is a step behind.
            rate = self._rates(expand_dims(start, 0), expand_dims(y0, 0), parameters)
            slopes[START] = -matmul(slopes[STATE], swap_axes(rate), zero_wins=True)
        return [slopes[i] for i in wanted]

    def _rates(self, times: Tensor, states: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        def kernel(times: Any, states: Any, *parameters: Any) -> list[Any]:
            pairs = zip(times, states, strict=True)
            rows = [self._rate.run(numpy.array(t), y, *parameters)[0] for t, y in pairs]
            return [numpy.reshape(rows, states.shape)]

        def function(times: Array, states: Array, *parameters: Array) -> list[Array]:
            pairs = zip(
                *(unstack(x, axis=0, count=len(x.data)) for x in (times, states)), strict=True
            )
            return [stack([self._rate.function(t, y, *parameters)[0] for t, y in pairs], 0)]

        op = op_of(self.callback.name, kernel, function, lambda _times, states, *_: [states])
        return op(times, states, *parameters)[0]

    def _in_operands(
        self, answer: Tensor, operands: Sequence[Tensor], moved: Sequence[int]
    ) -> list[Tensor]:
        """The state and its slope in each element of those operands are solved for together."""
        if not moved:
            return []
        start, times, y0, *parameters = operands
        size, sizes = int(y0.shape[0]), [int(math.prod(operands[i].shape)) for i in moved]
        count = sum(sizes)
        units = dict(
            zip(moved, numpy.split(numpy.eye(count), numpy.cumsum(sizes), 1), strict=False)
        )
        first = units.pop(STATE, numpy.zeros((count, size))).ravel()

        def rate(t: Array, y: Array, *parameters: Array) -> list[Array]:
            state = narrow(y, axis=0, start=0, length=size)
            slopes = reshape(
                narrow(y, axis=0, start=size, length=count * size), shape=(count, size)
            )
            arrays = t, state, *parameters
            moves = {
                i - 1: from_host(x.reshape(count, *arrays[i - 1].shape), arrays[i - 1].dtype)
                for i, x in units.items()
            }
            value, rates = pushed(self._rate.function, arrays, {1: slopes, **moves})
            return [concatenate(value, reshape(rates, shape=(count * size,)), axis=0)]

        routine = Routine(self.callback.name, rate)
        block = self._block or _Block(self._own_jacobian, size)
        whole = Flow(self.callback, routine, self._accuracy, block)
        both = whole.solve(start, times, concatenate(y0, first, axis=0), *parameters)
        both = swap_axes(reshape(both, shape=(times.shape[0], 1 + count, size)))
        both = checked(functools.partial(self._check, moved), both, answer, *operands)
        return columns_of(narrow(both, axis=2, start=1, length=count), sizes)

    def _check(self, moved: Sequence[int], both: Any, answer: Any, *operands: Any) -> None:
        rtol, atol, _ = self._accuracy
        allowed = max(0.01, 500 * rtol) * abs(answer).max(initial=0) + 1000 * atol
        if (abs(both[..., 0] - answer) > allowed).any():
            raise self.callback.refusal(
                "a more exact solution is far from the one that it gave; lower its tolerances or "
                "its largest step"
            )
        # A kink in the user's rate is a jump in those of its slopes.
        if self._block or self.callback.may_jump(2, [1, *(i - 1 for i in moved)]):
            solve = functools.partial(self._compute, rtol=1e-10)
            refuse_jumps(self.callback, solve, operands, moved, both[..., 1:])
