"""`grad` and its kin."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError, MissingGradientError, describe
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import astype, conjugate, equal, identity, real_part
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import expand_dims, move_axis, reshape
from opgraft._python.session import Session
from opgraft._python.trees import leaves_like, unflatten
from opgraft._transforms.batching import mapped_over
from opgraft._transforms.boundary import like, transformation, within
from opgraft._transforms.linearized import Linearized, fitted

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _positions(argnums: Argnums, count: int) -> list[int]:
    given = list(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))
    if not all(-count <= position < count for position in given):
        raise ArgumentError(f"argnums is {argnums}, but {count} arguments were given by position")
    if len(set(positions := [position % count for position in given])) < len(given):
        raise ArgumentError(f"argnums names an argument twice: {argnums}")
    return positions


def _tree(structure: Any, handles: Sequence[Any], arrays: Sequence[Array]) -> Any:
    """`arrays` in the places and the classes of the `handles` that are not None."""
    supply = iter(arrays)
    return unflatten(structure, (None if x is None else like(x, next(supply)) for x in handles))


def _by_argument(at: Linearized, arrays: Sequence[Array], argnums: Argnums) -> Any:
    trees = _tree(at.in_structure, at.inputs, arrays)
    return tuple(trees) if isinstance(argnums, Sequence) else trees[0]


def _value(at: Linearized) -> Any:
    return at.released(unflatten(at.out_structure, at.outputs))


def _only_number(at: Linearized) -> Array:
    given = "several values or none"
    if at.out_structure is None and (result := at.outputs[0]) is not None:
        end = at.sizes[1][0]
        is_single = end.actual_shape == () or (end.actual_shape == (1,) and not result._is_numpy)
        if is_single and end.dtype.kind != "c":
            return end
        given = describe(end)
    raise KindError(
        f"a gradient is of one real number, but the function gives {given}; take a sum, pass "
        "has_aux=True, or use jacobian"
    )


def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the value of `fun`, which is one real number, and its gradient.

    With `has_aux`, `fun` returns a pair of that and anything else, and the value is that pair.
    """

    @transformation(fun, "value_and_grad")
    def both(*args: Any, **kwargs: Any) -> Any:
        def body(session: Session) -> Any:
            at = Linearized(session, fun, args, kwargs, _positions(argnums, len(args)), has_aux)
            grads = _by_argument(at, at.pull([full_like(_only_number(at), 1)]), argnums)
            return (_value(at), at.released(at.aux)) if has_aux else _value(at), grads

        return within(body, (args, kwargs))

    return both


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `fun` in the arguments at the positions `argnums`.

    Each gradient has the structure of its argument. With `has_aux`, `fun` returns a pair, whose
    second part is given after the gradient.
    """
    both = value_and_grad(fun, argnums, has_aux)

    @transformation(fun, "grad")
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return gradient


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)`, and a function from a gradient of that to a tuple of theirs."""

    def body(session: Session) -> Any:
        at = Linearized(session, fun, primals, {}, range(len(primals)), has_aux)

        def pulled(session: Session, cotangent: Any) -> Any:
            pairs = zip(at.outputs, leaves_like(at.out_structure, cotangent), strict=True)
            heads = [fitted(session, g, y._array, "cotangents") for y, g in pairs if y is not None]
            return _by_argument(at, at.pull(heads), ())

        @transformation(fun, "pullback")
        def pullback(cotangent: Any) -> Any:
            return within(lambda session: pulled(session, cotangent), (primals, cotangent))

        return (_value(at), pullback, at.released(at.aux))[: 2 + has_aux]

    return within(body, primals, outlives=True)


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fun(*primals)`, and how fast it changes as they move along `tangents`."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise KindError(
            "jvp takes the primals and the tangents as tuples, even if there is one of each"
        )

    def body(session: Session) -> Any:
        at = Linearized(session, fun, primals, {}, range(len(primals)), has_aux)
        pairs = zip(
            at.inputs,
            leaves_like(at.in_structure, session.watched_tree(list(tangents))),
            strict=True,
        )
        moves = [fitted(session, t, x._array, "tangents") for x, t in pairs if x is not None]
        try:
            pushed = at.push(moves)
        except MissingGradientError:  # An operator's backward may be a black box.
            pushed = [
                _along(_rows(at, number), moves, end) for number, end in enumerate(at.sizes[1])
            ]
        return (_value(at), _tree(at.out_structure, at.outputs, pushed), at.released(at.aux))[
            : 2 + has_aux
        ]

    return within(body, (primals, tangents))


def _along(rows: Sequence[Array], moves: Sequence[Array], end: Array) -> Array:
    """The product of an output's Jacobian with the inputs' tangents."""
    if end.dtype.kind == "c":
        raise MissingGradientError(
            "an operator's backward is a black box, so the result must be real"
        )
    total = full_like(end, 0)
    for block, move in zip(rows, moves, strict=True):
        size = math.prod(move.shape)
        flat = conjugate(reshape(block, shape=(math.prod(end.shape), size)))
        product = real_part(matmul(flat, reshape(move, shape=(size, 1))))
        total = total + reshape(astype(product, end.dtype), shape=end.shape)
    return total


def _for_each_element(
    linear: Callable[[list[Array | None]], list[Array]], arrays: Sequence[Array], number: int
) -> list[Array]:
    """A linear function of several arrays, stacked for each unit vector of one of them."""
    size = math.prod((own := arrays[number]).shape)
    positions = iota.beside(own, length=size)
    units = reshape(
        astype(equal(expand_dims(positions, 1), positions), own.dtype), shape=(size, *own.shape)
    )
    return mapped_over(
        lambda unit: linear([unit[0] if i == number else None for i in range(len(arrays))]), [units]
    )


def _rows(at: Linearized, number: int) -> list[Array]:
    """For each input, the derivative of one output: its axes, and then the input's."""
    points, ends = at.sizes
    pairs = zip(_for_each_element(at.pull, ends, number), points, strict=True)
    return [reshape(rows, shape=(*ends[number].shape, *point.shape)) for rows, point in pairs]


def _columns(at: Linearized, number: int) -> list[Array]:
    """The same for each output, in one input."""
    points, ends = at.sizes
    pairs = zip(_for_each_element(at.push, points, number), ends, strict=True)
    return [
        reshape(move_axis(x, 0, -1), shape=(*end.shape, *points[number].shape)) for x, end in pairs
    ]


def _blocks(at: Linearized) -> list[Sequence[Array]]:
    """For each output and each input, from whichever side has fewer elements."""
    points, ends = at.sizes
    if any(x.dtype.kind == "c" for x in (*points, *ends)):
        raise KindError(
            "a Jacobian is of real numbers; take the real and imaginary parts separately"
        )
    inputs, outputs = (sum(math.prod(x.actual_shape) for x in side) for side in at.sizes)
    if points and inputs < outputs:
        try:
            return list(zip(*(_columns(at, number) for number in range(len(points))), strict=True))
        except MissingGradientError:
            pass
    return [_rows(at, number) for number in range(len(ends))]


def jacobian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the derivative of each element of the result in each of an argument."""

    @transformation(fun, "jacobian")
    def derivative(*args: Any, **kwargs: Any) -> Any:
        def body(session: Session) -> Any:
            at = Linearized(session, fun, args, kwargs, _positions(argnums, len(args)), has_aux)
            supply = (_by_argument(at, list(map(identity, row)), argnums) for row in _blocks(at))
            result = unflatten(
                at.out_structure, (None if y is None else next(supply) for y in at.outputs)
            )
            return (result, at.released(at.aux)) if has_aux else result

        return within(body, (args, kwargs))

    return derivative


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the second derivatives of `fun`: the Jacobian of its Jacobian."""
    return transformation(fun, "hessian")(
        jacobian(jacobian(fun, argnums, has_aux), argnums, has_aux)
    )


for _function in grad, value_and_grad, vjp, jvp, jacobian, hessian:
    vars(_function)["_is_transformation"] = True
