"""The factorizations with a triangular factor: Cholesky's and QR."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy

from opgraft._core.dim import Size, smaller
from opgraft._core.op import Call, Gradient, primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Tensor, TensorType
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import absolute, astype, cos, where
from opgraft._ops.linalg.matrices import (
    ROUNDING,
    adjoint,
    as_column,
    as_row,
    column_sums,
    conj,
    defined_unless,
    diagonal,
    epsilon,
    eye_like,
    fold_lower,
    is_unused,
    largest,
    lower_triangle,
    mirror_lower,
    product,
    split_columns,
    textbook,
    unless_unused,
)
from opgraft._ops.linalg.products import matmul
from opgraft._ops.linalg.solvers import square_type, triangular_inverse
from opgraft._ops.samples import complexes, matrices, real
from opgraft._ops.shape import concatenate, narrow, reshape

_BLOCK = 64


@primitive(infer=square_type, fails_on="fc")
@uses_blas
def cholesky(a: Tensor) -> Tensor:
    """The lower factor of the Hermitian matrix that the lower triangle stands for."""
    return numpy.linalg.cholesky(a)


def _pulled_at_once(factor: Tensor, g: Tensor) -> Tensor:
    """The gradient in the whole Hermitian matrix, given that in its factor."""
    inverse = triangular_inverse(factor)
    return product(adjoint(inverse), mirror_lower(matmul(adjoint(factor), g)) * 0.5, inverse)


@primitive(infer=lambda factor, _g, *, block: factor, takes_device_data=True)
@uses_blas
def cholesky_pull(factor: Tensor, g: Tensor, *, block: int) -> Tensor:
    """The same for a ninth of the work, by going back through `block` columns at a time."""
    if type(factor) is not numpy.ndarray:  # A GPU does better with a few large products.
        return _pulled_at_once(lower_triangle(factor), g)
    whole = numpy.empty(factor.shape, factor.dtype)
    for start in reversed(range(0, factor.shape[-1], block)):
        own, rest = slice(start, start + block), slice(start + block, None)
        corner, below = lower_triangle(factor[..., own, own]), factor[..., rest, own]
        of_below = g[..., rest, own] * 0.5 - whole[..., rest, rest] @ below
        whole[..., rest, own] = of_below = of_below @ triangular_inverse(corner)
        whole[..., own, rest] = adjoint(of_below)
        of_corner = g[..., own, own] - 2 * (adjoint(of_below) @ below)
        whole[..., own, own] = _pulled_at_once(corner, of_corner)
    return whole


def _second_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    """That of `_pulled_at_once`, which is linear in `g`."""
    (factor, g), (whole,), (h,) = call.inputs, call.outputs, map(conj, grads)
    factor, h = lower_triangle(factor), (h + adjoint(h)) * 0.5
    inverse = triangular_inverse(factor)
    of_core = fold_lower(product(inverse, h, adjoint(inverse))) * 0.5
    of_factor = matmul(g, adjoint(of_core)) - 2 * product(whole, h, adjoint(inverse))
    return [
        unless_unused(conj(x), grads) for x in (lower_triangle(of_factor), matmul(factor, of_core))
    ]


cholesky_pull.gradient = Gradient(_second_gradient)
cholesky_pull.sample(matrices(2, 5, 5), real(2, 5, 5), block=2)
cholesky_pull.sample(matrices(3, 3, entries=complexes), complexes(3, 3), block=2)


def _cholesky_rule(_a: Tensor, factor: Tensor, g: Tensor) -> Tensor:
    if type(order := factor.shape[-1]) is int and order <= 2 * _BLOCK:
        return fold_lower(_pulled_at_once(factor, g))
    return fold_lower(cholesky_pull(factor, g, block=_BLOCK))


cholesky.gradient = textbook(_cholesky_rule)
cholesky.sample(matrices(2, 3, 3))
cholesky.sample(matrices(3, 3, entries=complexes))


def without_complement(basis: Tensor, g: Tensor, count: Size) -> tuple[Tensor, Tensor]:
    """The first `count` columns of a unitary matrix, and the gradient that all give them.

    The others span what is left, in an arbitrary basis. A function of that span has a gradient.
    """
    if basis.shape[-1] == count:
        return basis, g
    kept, rest = split_columns(basis, count)
    if g is None:
        return kept, None
    of_kept, of_rest = split_columns(g, count)
    # Turning the rest changes nothing if `adjoint(rest) @ of_rest` is Hermitian. That product
    # would cost more than the factorization, so it is tried on one irregular vector.
    probe = as_column(cos(astype(iota.beside(g, length=rest.shape[-1]), g.dtype)))
    turn = matmul(adjoint(rest), matmul(of_rest, probe))
    turn = turn - matmul(adjoint(of_rest), matmul(rest, probe))
    of_kept = defined_unless(
        of_kept,
        absolute(turn) > as_column(noise_in(of_rest)),
        reason="the columns that complete a basis are arbitrary, and the result depends on which "
        "they are; ask for the reduced factorization, or use only the space that they span",
    )
    return kept, of_kept - matmul(rest, matmul(adjoint(of_rest), kept))


def noise_in(g: Tensor) -> Tensor:
    """How large a product of `g` and a unit vector may be, and yet be put down to rounding."""
    return epsilon(g) ** 0.5 * largest(reshape(g, shape=(*g.shape[:-2], math.prod(g.shape[-2:]))))


@primitive(multiple=True)
@uses_blas
def qr(a: Tensor, *, complete: bool) -> Sequence[Tensor]:
    return numpy.linalg.qr(a, "complete" if complete else "reduced")


@qr.infers
def _(a: TensorType, *, complete: bool) -> list[TensorType]:
    *stack, rows, columns = a.shape
    inner = rows if complete else smaller(rows, columns)
    return [TensorType((*stack, *shape), a.dtype) for shape in ((rows, inner), (inner, columns))]


def _qr_rule(
    a: Tensor, q: Tensor, r: Tensor, of_q: Tensor, of_r: Tensor, *, complete: bool
) -> Tensor:
    count, is_used = smaller(*a.shape[-2:]), ~is_unused(a, [of_q, of_r])
    q, of_q = without_complement(q, of_q, count)
    of_q = full_like(q, 0) if of_q is None else of_q
    of_r = full_like(r, 0) if of_r is None else of_r
    r, of_r = (narrow(x, axis=x.ndim - 2, start=0, length=count) for x in (r, of_r))
    if a.shape[-1] == count:
        return _tall_qr_rule(q, r, of_q, of_r, is_used)
    # The first columns of a wide matrix decide Q, and the others are only rotated by it.
    (square, _), (of_square, of_rest) = split_columns(r, count), split_columns(of_r, count)
    of_q = of_q + matmul(split_columns(a, count)[1], adjoint(of_rest))
    of_first = _tall_qr_rule(q, square, of_q, of_square, is_used)
    return concatenate(of_first, matmul(q, of_rest), axis=a.ndim - 1)


def _tall_qr_rule(q: Tensor, r: Tensor, of_q: Tensor, of_r: Tensor, is_used: Tensor) -> Tensor:
    is_dependent = as_row(absolute(diagonal(r)) <= ROUNDING * column_sums(absolute(r)))
    r = defined_unless(
        where(is_dependent, eye_like(r), r),
        is_dependent & is_used,
        reason="qr has no gradient where the leading columns are linearly dependent",
    )
    core = mirror_lower(matmul(r, adjoint(of_r)) - matmul(adjoint(of_q), q))
    return matmul(of_q + matmul(q, core), triangular_inverse(adjoint(r)))


qr.gradient = textbook(_qr_rule)
qr.sample(matrices(2, 4, 3), complete=False)
qr.sample(matrices(3, 2), complete=True)
qr.sample(matrices(2, 4, entries=complexes), complete=False)
