"""Inverses, linear systems and determinants, of stacks of square matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError, LinAlgError
from opgraft._core.namespace import namespace_of
from opgraft._core.op import ZERO, Call, Gradient, primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import FLOAT64, Shape, Tensor, TensorType, broadcast_shapes
from opgraft._ops.chain import times
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import absolute, astype, equal, not_equal, where
from opgraft._ops.linalg.matrices import (
    adjoint,
    column_sums,
    defined_unless,
    epsilon,
    eye_like,
    largest,
    lower_triangle,
    per_matrix,
    product,
    real_dtype,
    trace,
    unless_unused,
    without_imaginary,
)
from opgraft._ops.linalg.products import chained, matmul
from opgraft._ops.samples import complexes, matrices, real
from opgraft._ops.shape import swap_axes

_SMALL_ORDER = 32  # Below this, halving a triangle costs more than it saves.


def square_shape(a: TensorType) -> Shape:
    if not may_equal(*a.shape[-2:]):
        raise LinAlgError("the last two axes must have one length, as those of a square matrix")
    return a.shape


def square_type(a: TensorType) -> TensorType:
    return TensorType(square_shape(a), a.dtype)


@primitive(infer=square_type, fails_on="fc")
@uses_blas
def inv(a: Tensor) -> Tensor:
    return numpy.linalg.inv(a)


def _inverse_rule(g: Tensor, out: Tensor, _a: Tensor) -> Tensor:
    return -chained(swap_axes(out), g, swap_axes(out))


inv.derive(_inverse_rule)
inv.sample(matrices(2, 3, 3))
inv.sample(matrices(3, 3, entries=complexes))


def inverse_where_regular(a: Tensor) -> tuple[Tensor, Tensor]:
    """The inverses, with the identity for each singular matrix, and which those are."""
    is_singular = equal(slogdet(a)[0], 0)
    return inv(where(per_matrix(is_singular), eye_like(a), a)), is_singular


def trusted_inverse(a: Tensor, reason: str) -> Tensor:
    """The inverse for a gradient, which is refused if hardly a digit of it would be right."""
    inverse, is_singular = inverse_where_regular(a)
    condition = largest(column_sums(absolute(a))) * largest(column_sums(absolute(inverse)))
    inverse = defined_unless(inverse, is_singular, reason=reason)
    return defined_unless(inverse, condition > 0.1 / epsilon(a), reason=reason)


@primitive(infer=square_type)
@uses_blas
def triangular_inverse(a: Tensor) -> Tensor:
    """The inverse of the lower triangle, by halves, for a quarter of the work of `inv`."""
    half = a.shape[-1] // 2
    if a.shape[-1] <= _SMALL_ORDER:
        # Elimination has nothing to do in an upper triangle, so it leaves exact zeros.
        return swap_axes(numpy.linalg.inv(numpy.triu(swap_axes(a))))
    inverse = namespace_of(a).zeros(a.shape, a.dtype)
    first = inverse[..., :half, :half] = triangular_inverse(a[..., :half, :half])
    second = inverse[..., half:, half:] = triangular_inverse(a[..., half:, half:])
    inverse[..., half:, :half] = -product(second, a[..., half:, :half], first)
    return inverse


triangular_inverse.derive(lambda g, out, _a: lower_triangle(_inverse_rule(g, out, _a)))
triangular_inverse.sample(matrices(2, 3, 3))


@primitive(fails_on="fc")
@uses_blas
def solve(a: Tensor, b: Tensor) -> Tensor:
    """`inv(a) @ b`. The stacks broadcast."""
    return numpy.linalg.solve(a, b)


@solve.infers
def solution_type(a: TensorType, b: TensorType) -> TensorType:
    if not may_equal(square_shape(a)[-1], b.shape[-2]):
        raise ArgumentError(
            f"there are {a.shape[-1]} equations and {b.shape[-2]} rows on the right-hand side; "
            "give a stack of vectors a last axis of length 1"
        )
    return TensorType((*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]), a.dtype)


def _solve_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    of_b = unless_unused(solve(swap_axes(call.inputs[0]), grads[0]), grads)
    return [chained(-of_b, swap_axes(call.outputs[0])) if call.wanted[0] else None, of_b]


solve.gradient = Gradient(_solve_gradient)
solve.sample(matrices(2, 1, 3, 3), real(2, 3, 2))
solve.sample(matrices(3, 3, entries=complexes), complexes(3, 1))


# Determinants.


@primitive(multiple=True)
@uses_blas
def slogdet(a: Tensor) -> Sequence[Tensor]:
    return numpy.linalg.slogdet(a)


@slogdet.infers
def _(a: TensorType) -> list[TensorType]:
    return [TensorType(square_shape(a)[:-2], dtype) for dtype in (a.dtype, real_dtype(a.dtype))]


def _slogdet_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (a,), (sign, _), (of_sign, of_log) = call.inputs, call.outputs, grads
    is_turning = a.dtype.kind == "c" and of_sign is not None
    if of_log is None and not is_turning:
        return [ZERO]
    weight = full_like(sign, 0) if of_log is None else astype(of_log, a.dtype)
    if is_turning:
        turn = times(of_sign, sign)
        weight = weight + (turn - without_imaginary(turn))
    is_singular = equal(sign, 0)
    weight = defined_unless(
        weight,
        is_singular & not_equal(weight, 0),
        reason="slogdet has no gradient at a singular matrix; det has one",
    )
    regular = where(per_matrix(is_singular), eye_like(a), a)
    return [times(per_matrix(weight), swap_axes(inv(regular)))]


slogdet.gradient = Gradient(_slogdet_gradient)
slogdet.sample(matrices(2, 3, 3))
slogdet.sample(matrices(3, 3, entries=complexes))


@primitive(infer=lambda a: TensorType(square_shape(a)[:-2], a.dtype))
@uses_blas
def det(a: Tensor) -> Tensor:
    return numpy.linalg.det(a)


det.derive(lambda g, _out, a: times(per_matrix(g), cofactors(a)))
det.sample(real(2, 2, 2))
det.sample(complexes(2, 2))


def _double(a: Tensor) -> Tensor:
    return astype(a, numpy.promote_types(a.dtype, FLOAT64))


def _products_of_others(x: Tensor) -> Tensor:
    """For each element the product of the rest of its row, which may hold zeros."""
    before, after = numpy.ones_like(x), numpy.ones_like(x)
    before[..., 1:] = numpy.cumprod(x[..., :-1], -1)
    after[..., :-1] = numpy.cumprod(x[..., :0:-1], -1)[..., ::-1]
    return before * after


@primitive(infer=square_type, gpu_kernel=None)
@uses_blas
def cofactors(a: Tensor) -> Tensor:
    """The gradient of the determinant, which a singular matrix has too."""
    wide = _double(a)
    determinant = numpy.asarray(det(wide))
    is_singular = abs(determinant) < numpy.finfo(FLOAT64).tiny
    regular = numpy.where(per_matrix(is_singular), eye_like(wide), wide)
    result = per_matrix(determinant) * swap_axes(inv(regular))
    is_lost = is_singular | ~numpy.isfinite(result).all((-2, -1))
    is_lost &= numpy.isfinite(wide).all((-2, -1))
    if is_lost.any():
        u, s, vh = numpy.linalg.svd(wide[is_lost])
        rotated = (u * _products_of_others(s)[..., None, :]) @ vh
        result[is_lost] = per_matrix(det(u) * det(vh)) * rotated.conj()
    return astype(result, a.dtype)


cofactors.derive(lambda g, _out, a: unless_unused(cofactors_slope(a, g), [g]))
cofactors.sample(real(2, 3, 3))
cofactors.sample(lambda _generator, dtype: numpy.array([[1, 2], [1, 2.5]], dtype))


@primitive(infer=lambda a, _direction: square_type(a), gpu_kernel=None)
@uses_blas
def cofactors_slope(a: Tensor, direction: Tensor) -> Tensor:
    """The derivative of `cofactors`, found in the bases that make `a` diagonal."""
    is_finite = per_matrix(numpy.isfinite(a).all((-2, -1)))  # LAPACK may never return otherwise.
    u, s, vh = numpy.linalg.svd(numpy.where(is_finite, _double(a), 0))
    s = numpy.where(is_finite[..., 0], s, numpy.nan)
    moved, is_diagonal = adjoint(u) @ direction @ adjoint(vh), numpy.eye(a.shape[-1], dtype=bool)
    minors = _products_of_others(numpy.where(is_diagonal, 1, s[..., None, :]))
    minors = numpy.where(is_diagonal, 0, minors)
    slope = is_diagonal * (minors @ moved.diagonal(0, -2, -1)[..., None]) - minors * moved.mT
    return astype(per_matrix(det(u) * det(vh)) * (u.conj() @ slope @ vh.conj()), a.dtype)


def _third_derivative(g: Tensor, _out: Tensor, a: Tensor, direction: Tensor) -> Tensor:
    inverse = trusted_inverse(a, "det has only two derivatives at a singular matrix")
    p, q = matmul(inverse, g), matmul(inverse, direction)
    pq, trace_p, trace_q = matmul(p, q), per_matrix(trace(p)), per_matrix(trace(q))
    mixed = pq + matmul(q, p) - trace_p * q - trace_q * p
    total = matmul(mixed, inverse) + (trace_p * trace_q - per_matrix(trace(pq))) * inverse
    return unless_unused(per_matrix(det(a)) * swap_axes(total), [g])


cofactors_slope.derive(
    _third_derivative, lambda g, _out, a, _direction: unless_unused(cofactors_slope(a, g), [g])
)
cofactors_slope.sample(matrices(3, 3), real(3, 3))
cofactors_slope.sample(matrices(2, 2, entries=complexes), complexes(2, 2))
