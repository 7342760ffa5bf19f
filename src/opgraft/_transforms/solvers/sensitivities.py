"""Giving an answer its gradient, from its slopes in the operands of the problem."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.state import state
from opgraft._core.types import Tensor
from opgraft._ops.chain import times
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import expand_dims, narrow, reshape
from opgraft._transforms.solvers.callbacks import Callback

# From the answer, the operands and the positions of some, to its slope in each of those. A slope
# has the answer's axes and one for the operand's elements. Without that, each row has one element.
Slopes = Callable[[Tensor, Sequence[Tensor], Sequence[int]], Sequence[Tensor]]
# From the answer's gradient and the same, to the gradient of each of those operands.
Pull = Callable[[Tensor, Tensor, Sequence[Tensor], Sequence[int]], Sequence[Tensor]]

_NUDGE = 1e-3  # Of an operand, for a difference.
_MISMATCH = 0.03  # Of a slope. A jump that adds less to it goes unnoticed.


def _gradient(pull: Pull, skipped: int = 0) -> Gradient:
    """That of an op whose operands are the problem's, after so many others."""

    def gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
        inputs, is_wanted = call.inputs[skipped:], call.wanted[skipped:]
        wanted = [i for i, x in enumerate(inputs) if is_wanted[i] and x.dtype.kind in "fc"]
        found = pull(grads[0], call.outputs[0], inputs, wanted) if wanted else ()
        results = dict(zip(wanted, found, strict=True))
        return [*[None] * skipped, *(results.get(i, ZERO) for i in range(len(inputs)))]

    return Gradient(gradient)


def by_slopes(slopes: Slopes) -> Gradient:
    return _gradient(_through(slopes))


def pulled_by(pull: Pull, name: str, answer: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """`answer`, whose gradient goes to the `operands` by `pull`."""
    op = Op(f"the answer of {name}", _first, _first, _gradient(pull, 1), decompose=_first)
    return op(answer, *operands)


def with_slopes(
    slopes: Slopes, callback: Callback, answer: Array, operands: Sequence[Array]
) -> Array:
    """The same by its `slopes`. Those are found at once if the callback cannot be kept."""
    if not callback.is_python:
        return pulled_by(_through(slopes), callback.name, answer, operands)
    tracked = [i for i, x in enumerate(operands) if x.dtype.kind in "fc" and x.origin()]
    if not (state.recording and tracked):
        return answer
    found, count = slopes(answer, operands, tracked), len(operands)

    def kept(_answer: Tensor, inputs: Sequence[Tensor], wanted: Sequence[int]) -> list[Tensor]:
        return [inputs[count + tracked.index(i)] for i in wanted]

    def pull(g: Tensor, out: Tensor, inputs: Sequence[Tensor], wanted: Sequence[int]) -> Any:
        own = [i for i in wanted if i < count]
        return [*_through(kept)(g, out, inputs, own), *[None] * (len(wanted) - len(own))]

    return pulled_by(pull, callback.name, answer, [*operands, *found])


def _through(slopes: Slopes) -> Pull:
    def pull(g: Tensor, answer: Tensor, inputs: Sequence[Tensor], wanted: Sequence[int]) -> Any:
        pairs = zip(slopes(answer, inputs, wanted), wanted, strict=True)
        return [reshape(_contracted(g, slope), shape=inputs[i].shape) for slope, i in pairs]

    return pull


def _contracted(g: Tensor, slope: Tensor) -> Tensor:
    if slope.ndim == g.ndim:
        return sum_(times(g, slope), axes=tuple(range(1, g.ndim)), keepdims=False)
    return sum_(times(expand_dims(g, g.ndim), slope), axes=tuple(range(g.ndim)), keepdims=False)


def _first(answer: Tensor, *_others: Tensor) -> Tensor:
    return answer


def columns_of(slopes: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """Those in each operand, from those in the elements of all."""
    pairs = zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    return [narrow(slopes, axis=slopes.ndim - 1, start=start, length=size) for start, size in pairs]


def checked(check: Callable[..., None], slopes: Tensor, *others: Tensor) -> Tensor:
    """`slopes`, once `check` has had the raw data of all."""

    def kernel(*data: Any) -> Any:
        check(*data)
        return data[0]

    gradient = Gradient(lambda grads, call: [grads[0], *[None] * (len(call.inputs) - 1)])
    return Op("a solver's check", kernel, _first, gradient, opaque="it may raise")(slopes, *others)


def refuse_jumps(
    callback: Callback,
    solve: Callable[..., Any],
    operands: Sequence[Any],
    moved: Sequence[int],
    slopes: Any,
) -> None:
    """A jump that moves with the operands adds to the slopes what no derivative shows.

    Only a difference can tell it from a kink. `slopes` has a column for each element that is moved.
    """
    draw = numpy.random.default_rng(0).uniform
    sizes = {i: numpy.where(operands[i] == 0, 1, operands[i]) for i in moved}
    moves = {i: (x * draw(0.5, 1, x.shape) * _NUDGE).astype(x.dtype) for i, x in sizes.items()}
    here, near, far = (
        solve(*(x + steps * moves[i] if i in moves else x for i, x in enumerate(operands)))
        for steps in range(3)
    )
    move = numpy.concatenate([x.ravel() for x in moves.values()])
    missing = abs(2 * near - (3 * here + far) / 2 - slopes @ move)
    if numpy.any(missing > numpy.max(_MISMATCH * abs(slopes) @ abs(move) + 1e-6 * abs(here))):
        raise callback.refusal(
            "its callback jumps at a place that depends on what is differentiated. Solve up to "
            "that place and on from it in two calls, or smooth the jump"
        )
