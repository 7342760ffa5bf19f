"""The vocabulary of linear algebra's gradients. A matrix is the last two axes of an array."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy

from opgraft._core.dim import Size
from opgraft._core.errors import MissingGradientError
from opgraft._core.namespace import namespace_of
from opgraft._core.op import ZERO, Call, Gradient, composite, primitive
from opgraft._core.types import DType, Tensor
from opgraft._ops.create import iota, zeros
from opgraft._ops.elementwise import (
    absolute,
    add,
    astype,
    conjugate,
    equal,
    isnan,
    not_equal,
    real_part,
    where,
)
from opgraft._ops.gather import take
from opgraft._ops.linalg.products import matmul
from opgraft._ops.reduce import max_, sum_
from opgraft._ops.samples import integers, real
from opgraft._ops.shape import concatenate, expand_dims, narrow, reshape, swap_axes

# The relative error that a factorization leaves. NumPy's are always made in double precision.
ROUNDING = 8 * float(numpy.finfo("float64").eps)


def real_dtype(dtype: DType) -> DType:
    return numpy.finfo(dtype).dtype


def epsilon(x: Tensor) -> float:
    return float(numpy.finfo(x.dtype).eps)


def conj(x: Tensor) -> Tensor:
    return conjugate(x) if x.dtype.kind == "c" else x


def without_imaginary(x: Tensor) -> Tensor:
    """The real part, in the dtype of `x`."""
    return astype(real_part(x), x.dtype) if x.dtype.kind == "c" else x


def adjoint(x: Tensor) -> Tensor:
    return conj(swap_axes(x))


def product(*factors: Tensor) -> Tensor:
    return functools.reduce(matmul, factors)


def as_row(vector: Tensor) -> Tensor:
    return expand_dims(vector, vector.ndim - 1)


def as_column(vector: Tensor) -> Tensor:
    return expand_dims(vector, vector.ndim)


def per_matrix(scalar: Tensor) -> Tensor:
    return reshape(scalar, shape=(*scalar.shape, 1, 1))


def split_columns(x: Tensor, count: Size) -> tuple[Tensor, Tensor]:
    axis = x.ndim - 1
    return (
        narrow(x, axis=axis, start=0, length=count),
        narrow(x, axis=axis, start=count, length=x.shape[-1] - count),
    )


def column_sums(x: Tensor) -> Tensor:
    return sum_(x, axes=(x.ndim - 2,), keepdims=False)


def largest(vector: Tensor) -> Tensor:
    """The largest magnitude in each vector, on an axis of length 1; 0 for an empty vector."""
    sizes, last = absolute(vector), vector.ndim - 1
    padded = concatenate(sizes, zeros((*sizes.shape[:-1], 1), sizes), axis=last)
    return max_(padded, axes=(last,), keepdims=True)


def reciprocal_unless(is_left_out: Tensor, x: Tensor) -> Tensor:
    """`1 / x`, with zeros that stay finite when differentiated."""
    return where(is_left_out, 0, 1 / where(is_left_out, 1, x))


# Diagonals and triangles, of square matrices.


def _grid(x: Tensor) -> tuple[Tensor, Tensor]:
    positions = iota.beside(x, length=x.shape[-1])
    return as_column(positions), positions


def on_diagonal(x: Tensor) -> Tensor:
    return equal(*_grid(x))


def eye_like(x: Tensor) -> Tensor:
    return astype(on_diagonal(x), x.dtype)


def _stepping_diagonally(x: Tensor) -> Tensor:
    *outer, down, across = x.strides
    return namespace_of(x).lib.stride_tricks.as_strided(x, x.shape[:-1], (*outer, down + across))


@composite(view=_stepping_diagonally)
def diagonal(x: Tensor) -> Tensor:
    order = x.shape[-1]
    flat = reshape(x, shape=(*x.shape[:-2], order * order))
    return take(flat, iota.beside(x, length=order) * (order + 1), axis=flat.ndim - 1)


diagonal.derive(lambda g, _out, _x: diagonal_matrix(g))
diagonal.put_back = lambda x, part: where(on_diagonal(x), as_row(part), x)
diagonal.sample(real(2, 4, 4))


def trace(x: Tensor) -> Tensor:
    return sum_(diagonal(x), axes=(x.ndim - 2,), keepdims=False)


def diagonal_matrix(vector: Tensor) -> Tensor:
    return where(on_diagonal(vector), as_row(vector), 0)


def lower_triangle(x: Tensor) -> Tensor:
    row, column = _grid(x)
    return where(row >= column, x, 0)


def mirror_lower(x: Tensor) -> Tensor:
    """The Hermitian matrix that the lower triangle stands for."""
    row, column = _grid(x)
    return where(row > column, x, where(row < column, adjoint(x), without_imaginary(x)))


def fold_lower(g: Tensor) -> Tensor:
    """The adjoint of `mirror_lower`."""
    row, column = _grid(g)
    return where(row > column, g + adjoint(g), where(row < column, 0, without_imaginary(g)))


# Writing gradients.


def is_unused(like: Tensor, grads: Sequence[Tensor]) -> Tensor:
    """For each matrix of a stack, whether the gradients of all its results are zero."""
    stack = like.ndim - 2
    sizes = (
        sum_(absolute(g), axes=tuple(range(stack, g.ndim)), keepdims=False)
        for g in grads
        if g is not None
    )
    return per_matrix(equal(functools.reduce(add, sizes), 0))


def unless_unused(result: Tensor, grads: Sequence[Tensor]) -> Tensor:
    """A rule's `result`, with no NaN in a matrix that is masked out."""
    return where(is_unused(result, grads) & isnan(result), 0, result)


def textbook(rule: Callable[..., Tensor]) -> Gradient:
    """The gradient of a factorization, from `rule(a, *factors, *their gradients, **attrs)`.

    The rule is written as in the literature, where a complex gradient is the direction of
    steepest ascent; see `conjugated`. It gets None for the gradient of an unused factor.
    """

    def gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
        ascents = [None if g is None else conj(g) for g in grads]
        result = rule(*call.inputs, *call.outputs, *ascents, **call.attrs)
        return [unless_unused(conj(result), grads), *[ZERO] * (len(call.inputs) - 1)]

    return Gradient(gradient)


@primitive(infer=lambda x, _is_undefined, *, reason: x)
def defined_unless(x: Tensor, is_undefined: Tensor, *, reason: str) -> Tensor:
    """`x`, which is part of a gradient that exists only for some values."""
    if is_undefined.any():
        raise MissingGradientError(reason)
    return x


defined_unless.derive(lambda g, _out, _x, _is_undefined, *, reason: g, ZERO)
defined_unless.sample(real(3, 4), integers(3, high=1, dtype="bool"), reason="never")


@primitive(infer=lambda x, _is_pole, *, reason: x)
def with_poles(x: Tensor, is_pole: Tensor, *, reason: str) -> Tensor:
    """`x`, but infinite at the poles, where a gradient other than 0 is refused."""
    return numpy.where(is_pole, numpy.inf, x)


with_poles.derive(
    lambda g, _out, _x, is_pole, *, reason: defined_unless(
        g, is_pole & not_equal(g, 0), reason=reason
    ),
    ZERO,
)
with_poles.sample(real(3), integers(3, high=1, dtype="bool"), reason="never")
