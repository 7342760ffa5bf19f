"""Eigenvalues, singular values, their vectors, and the pseudo-inverse.

Equal values have the gradient of one of the orders that they might take, as in a sort. Their
vectors have none, and neither has the arbitrary phase of a complex vector: a backward pass that
needs either raises.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from opgraft._core.dim import is_at_least, smaller
from opgraft._core.op import composite, primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Tensor, TensorType
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import absolute, astype, equal, imaginary_part, not_equal, where
from opgraft._ops.linalg.factorizations import noise_in, without_complement
from opgraft._ops.linalg.matrices import (
    ROUNDING,
    adjoint,
    as_column,
    as_row,
    column_sums,
    conj,
    defined_unless,
    diagonal_matrix,
    epsilon,
    fold_lower,
    largest,
    on_diagonal,
    product,
    real_dtype,
    reciprocal_unless,
    textbook,
    without_imaginary,
)
from opgraft._ops.linalg.products import matmul
from opgraft._ops.linalg.solvers import square_shape, trusted_inverse
from opgraft._ops.reduce import argmax
from opgraft._ops.samples import complexes, matrices, real


def _is_used(of_vectors: Tensor) -> Tensor:
    return not_equal(column_sums(absolute(of_vectors)), 0)


def _is_significant(part: Tensor, whole: Tensor) -> Tensor:
    return absolute(part) > epsilon(part) ** 0.5 * whole


def _inverse_gaps(values: Tensor, of_values: Tensor, is_used: Tensor) -> Tensor:
    """`1 / (values[j] - values[i])`, or 0 between equal values, whose vectors must be unused."""
    gaps, sizes = as_row(values) - as_column(values), absolute(values)
    blur = epsilon(values) * sizes + ROUNDING * largest(sizes)
    is_tied = absolute(gaps) <= as_row(blur) + as_column(blur)
    # Weighting equal values differently tells their vectors apart as well.
    spread = as_row(of_values) - as_column(of_values)
    matters = as_row(is_used) | _is_significant(spread, as_column(largest(of_values)))
    return defined_unless(
        reciprocal_unless(is_tied, gaps),
        is_tied & matters & ~on_diagonal(gaps),
        reason="the vectors of a repeated eigenvalue or singular value have no gradient; use the "
        "values alone, or perturb the matrix so that they differ",
    )


def _whatever_the_phase(result: Tensor, *pairs: tuple[Tensor, Tensor]) -> Tensor:
    """`result`, provided that the gradients paired with some vectors ignore their common phase."""
    if result.dtype.kind != "c":
        return result
    turn = sum(imaginary_part(column_sums(conj(vectors) * g)) for vectors, g in pairs)
    return defined_unless(
        result,
        absolute(turn) > sum(noise_in(g) for _, g in pairs),
        reason="the phase of a complex eigenvector or singular vector is arbitrary, and the "
        "result depends on it; use a quantity that does not, such as abs(v)",
    )


def _scaled(left: Tensor, values: Tensor, right: Tensor) -> Tensor:
    """`left @ diag(values) @ right`."""
    return matmul(left * as_row(astype(values, left.dtype)), right)


# Hermitian matrices, of which one triangle is read.


def _values_type(a: TensorType, *, upper: bool) -> TensorType:
    return TensorType(square_shape(a)[:-1], real_dtype(a.dtype))


@primitive(multiple=True, infer=lambda a, *, upper: [_values_type(a, upper=upper), a])
@uses_blas
def eigh(a: Tensor, *, upper: bool) -> Sequence[Tensor]:
    return numpy.linalg.eigh(a, "U" if upper else "L")


def _eigh_rule(
    _a: Tensor, w: Tensor, v: Tensor, of_w: Tensor, of_v: Tensor, *, upper: bool
) -> Tensor:
    if of_v is None:
        whole = _scaled(v, of_w, adjoint(v))
    else:
        of_w = full_like(w, 0) if of_w is None else of_w
        core = matmul(adjoint(v), of_v) * astype(_inverse_gaps(w, of_w, _is_used(of_v)), v.dtype)
        core = _whatever_the_phase(core, (v, of_v)) + diagonal_matrix(astype(of_w, v.dtype))
        whole = product(v, core, adjoint(v))
    return adjoint(fold_lower(whole)) if upper else fold_lower(whole)


eigh.gradient = textbook(_eigh_rule)
eigh.sample(matrices(2, 3, 3), upper=False)
eigh.sample(matrices(3, 3), upper=True)


@primitive(infer=_values_type)
@uses_blas
def eigvalsh(a: Tensor, *, upper: bool) -> Tensor:
    return numpy.linalg.eigvalsh(a, "U" if upper else "L")


def _eigvalsh_rule(a: Tensor, _w: Tensor, g: Tensor, *, upper: bool) -> Tensor:
    w, v = eigh(a, upper=upper)
    return _eigh_rule(a, w, v, g, None, upper=upper)


eigvalsh.gradient = textbook(_eigvalsh_rule)
eigvalsh.sample(matrices(2, 3, 3), upper=False)
eigvalsh.sample(matrices(3, 3, entries=complexes), upper=True)


# General square matrices.


@primitive(
    multiple=True,
    opaque="its values decide whether it is complex",
    fixed_shapes=True,
    gpu_kernel=None,
)
@uses_blas
def eig(a: Tensor) -> Sequence[Tensor]:
    values, vectors = numpy.linalg.eig(a)
    if a.dtype.kind != "c" and not values.imag.any():  # NumPy 2.6 leaves them complex.
        return values.real, vectors.real
    return values, vectors


def _eig_rule(_a: Tensor, w: Tensor, v: Tensor, of_w: Tensor, of_v: Tensor) -> Tensor:
    inverse = trusted_inverse(v, "eig has no gradient where a matrix lacks a basis of eigenvectors")
    if of_v is None:
        return _scaled(adjoint(inverse), of_w, adjoint(v))
    of_w = full_like(w, 0) if of_w is None else of_w
    gaps = conj(_inverse_gaps(w, of_w, _is_used(of_v)))
    core = matmul(adjoint(v), _before_normalization(v, of_v)) * gaps + diagonal_matrix(of_w)
    return product(adjoint(inverse), core, adjoint(v))


def _before_normalization(v: Tensor, g: Tensor) -> Tensor:
    """LAPACK gives each eigenvector length 1, and turns it until its largest entry is real."""
    along = as_row(column_sums(conj(v) * g))
    stretch = without_imaginary(along)
    if v.dtype.kind != "c":
        return g - stretch * v
    real_sizes = where(equal(imaginary_part(v), 0), absolute(v), 0)
    anchor = argmax(real_sizes, axis=v.ndim - 2)
    is_anchor = equal(as_column(iota.beside(v, length=v.shape[-1])), as_row(anchor))
    return g - stretch * v - (along - stretch) * reciprocal_unless(~is_anchor, v)


eig.gradient = textbook(_eig_rule)
eig.sample(matrices(2, 3, 3))
eig.sample(matrices(3, 3, entries=complexes))


# Singular values.


def _without_infinities(a: Tensor) -> Tensor:
    """LAPACK refuses a NaN, but may never return from an infinity."""
    return numpy.where(numpy.isinf(a), a.dtype.type(numpy.nan), a)


@primitive(infer=lambda a: TensorType((*a.shape[:-2], smaller(*a.shape[-2:])), real_dtype(a.dtype)))
@uses_blas
def svdvals(a: Tensor) -> Tensor:
    return numpy.linalg.svd(_without_infinities(a), compute_uv=False)


def _svdvals_rule(a: Tensor, _s: Tensor, g: Tensor) -> Tensor:
    u, _, vh = svd(a, complete=False)
    return _scaled(u, g, vh)


svdvals.gradient = textbook(_svdvals_rule)
svdvals.sample(matrices(2, 4, 3))
svdvals.sample(matrices(2, 3, entries=complexes))


@primitive(multiple=True)
@uses_blas
def svd(a: Tensor, *, complete: bool) -> Sequence[Tensor]:
    return numpy.linalg.svd(_without_infinities(a), complete)


@svd.infers
def _(a: TensorType, *, complete: bool) -> list[TensorType]:
    *stack, rows, columns = a.shape
    count = smaller(rows, columns)
    return [
        TensorType((*stack, rows, rows if complete else count), a.dtype),
        TensorType((*stack, count), real_dtype(a.dtype)),
        TensorType((*stack, columns if complete else count, columns), a.dtype),
    ]


def _svd_rule(
    _a: Tensor,
    u: Tensor,
    s: Tensor,
    vh: Tensor,
    of_u: Tensor,
    of_s: Tensor,
    of_vh: Tensor,
    *,
    complete: bool,
) -> Tensor:
    count = s.shape[-1]
    u, of_u = without_complement(u, of_u, count)
    v, of_v = without_complement(adjoint(vh), None if of_vh is None else adjoint(of_vh), count)
    if of_u is None and of_v is None:
        return _scaled(u, of_s, adjoint(v))
    of_s = full_like(s, 0) if of_s is None else of_s
    (left, left_outside), (right, right_outside) = (
        _turns(basis, g, s, of_s) for basis, g in ((u, of_u), (v, of_v))
    )
    pairs = [(basis, g) for basis, g in ((u, of_u), (v, of_v)) if g is not None]
    is_used = _is_used(pairs[0][1]) | _is_used(pairs[-1][1])
    sums = as_row(s) + as_column(s)
    over_gaps = astype(_inverse_gaps(s, of_s, is_used), u.dtype)
    over_sums = astype(reciprocal_unless(sums <= ROUNDING * as_row(largest(s)), sums), u.dtype)
    core = ((left + right) * over_gaps + (left - right) * over_sums) * 0.5
    core = _whatever_the_phase(core, *pairs) + diagonal_matrix(astype(of_s, u.dtype))
    total = matmul(u, core) if left_outside is None else matmul(u, core) + left_outside
    total = matmul(total, adjoint(v))
    return total if right_outside is None else total + matmul(u, adjoint(right_outside))


def _turns(basis: Tensor, g: Tensor, s: Tensor, of_s: Tensor) -> tuple[Tensor, Tensor]:
    """The pull of `g` on singular vectors: towards each other, and out of their span, if any."""
    if g is None:
        return 0, None
    inside = matmul(adjoint(basis), g)
    is_square, is_zero = basis.shape[-2] == basis.shape[-1], s <= ROUNDING * largest(s)
    if not is_square or basis.dtype.kind == "c":
        # A square complex matrix leaves only the phase of a null vector open. That has no effect
        # on a result, unless the singular value has one too.
        matters = _is_significant(of_s, largest(of_s))
        inside = defined_unless(
            inside,
            is_zero & (matters if is_square else matters | _is_used(g)),
            reason="the vectors of a singular value of zero have no gradient; leave them out",
        )
    skew = inside - adjoint(inside)
    if is_square:
        return skew, None
    return skew, (g - matmul(basis, inside)) * as_row(
        astype(reciprocal_unless(is_zero, s), g.dtype)
    )


svd.gradient = textbook(_svd_rule)
svd.sample(matrices(2, 4, 2), complete=False)
svd.sample(matrices(2, 3), complete=True)
svd.sample(matrices(3, 3), complete=True)


# The pseudo-inverse.


def _is_dropped(s: Tensor, cutoff: Tensor) -> Tensor:
    return s <= as_column(cutoff) * largest(s)


@composite(multiple=True)
def pinv(a: Tensor, cutoff: Tensor, *, truncates: bool) -> list[Tensor]:
    """The pseudo-inverse, and the singular values, of which it drops those below a share.

    Unless it `truncates`, the share is so small that only rounding errors are dropped.
    """
    u, s, vh = svd(a, complete=False)
    return [_scaled(adjoint(vh), reciprocal_unless(_is_dropped(s, cutoff), s), adjoint(u)), s]


def _pinv_rule(
    a: Tensor, cutoff: Tensor, x: Tensor, s: Tensor, of_x: Tensor, of_s: Tensor, *, truncates: bool
) -> Tensor:
    if of_x is None:
        return _svdvals_rule(a, s, of_s)
    if truncates:
        total = _through_truncation(a, cutoff, adjoint(of_x))
    elif is_at_least(a.shape[-1], a.shape[-2]):
        total = adjoint(_at_constant_rank(adjoint(a), adjoint(x), adjoint(of_x)))
    else:
        total = _at_constant_rank(a, x, of_x)
    return total if of_s is None else total + _svdvals_rule(a, s, of_s)


def _at_constant_rank(a: Tensor, x: Tensor, g: Tensor) -> Tensor:
    """Golub and Pereyra's formula, grouped so that a tall `a` makes no large square."""
    left = matmul(adjoint(g), matmul(x, adjoint(x)))
    right = matmul(x, adjoint(g))
    core = right - matmul(right, matmul(x, a)) - adjoint(right)
    return left - matmul(a, matmul(x, left)) + matmul(adjoint(x), core)


def _through_truncation(a: Tensor, cutoff: Tensor, g: Tensor) -> Tensor:
    """The gradient of `u @ diag(f(s)) @ vh`, by divided differences of `f`, which allow ties."""
    u, s, vh = svd(a, complete=False)
    is_dropped = _is_dropped(s, cutoff)
    s = astype(s, a.dtype)
    f = reciprocal_unless(is_dropped, s)
    is_alike = equal(as_row(is_dropped), as_column(is_dropped))
    both = as_row(f) * as_column(f)
    gaps, sums = as_row(s) - as_column(s), as_row(s) + as_column(s)
    hermitian = (as_row(f) - as_column(f)) * reciprocal_unless(is_alike, gaps) - both
    skew = (as_row(f) + as_column(f)) * reciprocal_unless(is_alike, sums) + both
    left, right = matmul(g, adjoint(vh)), matmul(adjoint(u), g)
    inside = matmul(adjoint(u), left)
    core = (hermitian * (inside + adjoint(inside)) + skew * (inside - adjoint(inside))) * 0.5
    left = matmul(u, core) + (left - matmul(u, inside)) * as_row(f * f)
    return matmul(left, vh) + _scaled(u, f * f, right - matmul(inside, vh))


pinv.gradient = textbook(_pinv_rule)
pinv.sample(matrices(2, 4, 2), real(low=1e-15, high=1e-14), truncates=False)
pinv.sample(matrices(2, 3, entries=complexes), real(low=1e-15, high=1e-14), truncates=False)
pinv.sample(matrices(4, 3), real(low=0.45, high=0.55), truncates=True)
pinv.sample(matrices(3, 4, entries=complexes), real(low=0.45, high=0.55), truncates=True)
