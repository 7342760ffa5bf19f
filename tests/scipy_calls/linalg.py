"""Stacks of matrices and complex numbers are covered. Only the triangle that SciPy reads has a
gradient, and `check_finite` is checked in every call. Systems of up to 64 equations give no warning
of a poor condition. Without a gradient: `qr` with pivoting or in the mode `"raw"`, `eigh` with
`subset_by_value` or `type`, `pinv` with `atol` or `return_rank`, `lu_factor` of a matrix that is
not square, and `lstsq`, `toeplitz` and `hankel` of stacks.
"""

import numpy as np
from scipy import linalg

draw = np.random.default_rng(1).normal
A, B, TALL, WIDE = (draw(size=shape) for shape in ((4, 4), (4, 2), (5, 3), (2, 4)))
V, STACK, BAND = draw(size=4), draw(size=(2, 4, 4)), draw(size=(4, 4)) + 2
# Its triangles differ, so that reading the wrong one shows.
DEFINITE = draw(size=(4, 4)) * 0.4 + np.diag([3.0, 4, 6, 8])


def turned(a):
    return a + 0.3j * np.sin(a[::-1]) * (1 - np.eye(*a.shape, dtype=a.dtype))


def solving(**options):
    return lambda a, b: linalg.solve(a, b, **options), (DEFINITE, B)


def by_cholesky(a, b, **options):
    factor = linalg.cho_factor(a, **options)
    return linalg.cho_solve(factor, b), np.log(np.diag(factor[0])).sum()


def without_flag(a):
    factor, lower = linalg.cho_factor(a)
    assert not lower
    return factor


def unsigned(values, vectors):
    """The least change may flip a vector."""
    return values, vectors * np.sign(vectors[0])


def of_rank_three(a, b):
    x, residues, rank, _ = linalg.lstsq(a[:, :3] @ a[:3], b, 1e-5)
    return x, np.isnan(residues) * 1.0, rank  # They are NaN since SciPy 1.18, and none before.


CALLS = {
    "linalg.solve": (lambda a, b: linalg.solve(a, b), (A, V)),
    "linalg.solve list": (lambda a: linalg.solve(a, [1.0, 2, 3, 4], transposed=True), (A,)),
    "linalg.solve pos": solving(assume_a="pos"),
    "linalg.solve sym": solving(assume_a="sym", lower=True),
    "linalg.solve her": (lambda a, b: linalg.solve(turned(a), b, assume_a="her"), (DEFINITE, B)),
    "linalg.solve_triangular": (lambda a, b: linalg.solve_triangular(a, b), (DEFINITE, V)),
    "linalg.solve_triangular options": (
        lambda a, b: linalg.solve_triangular(a, b, "T", True, unit_diagonal=True),
        (A, B),
    ),
    "linalg.solve_triangular complex": (
        lambda a, b: linalg.solve_triangular(turned(a), b, trans=2, check_finite=False),
        (DEFINITE, B),
    ),
    "linalg.solve_banded": (lambda ab, b: linalg.solve_banded((1, 1), ab[:3], b), (BAND, V)),
    "linalg.solve_banded uneven": (lambda ab, b: linalg.solve_banded((1, 2), ab, b), (BAND, B)),
    "linalg.cholesky": (lambda a: linalg.cholesky(a), (DEFINITE,)),
    "linalg.cholesky lower": (lambda a: linalg.cholesky(turned(a), lower=True), (DEFINITE,)),
    "linalg.cho_factor": (without_flag, (DEFINITE,)),
    "linalg.cho_solve": (lambda a, b: by_cholesky(a, b, lower=True), (DEFINITE, V)),
    "linalg.cho_solve upper": (lambda a, b: by_cholesky(turned(a), b), (DEFINITE, B)),
    "linalg.lu_factor": (lambda a: linalg.lu_factor(a), (A,)),
    "linalg.lu_solve": (lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b), (A, V)),
    "linalg.lu_solve adjoint": (
        lambda a, b: linalg.lu_solve(linalg.lu_factor(turned(a)), b, 2),
        (A, B),
    ),
    "linalg.inv": (lambda a: linalg.inv(a), (A,)),
    "linalg.det": (lambda a: (linalg.det(a), linalg.det(a[0])), (STACK,)),
    "linalg.pinv": (lambda a: linalg.pinv(a), (TALL,)),
    "linalg.lstsq": (lambda a, b: linalg.lstsq(a[:, :2], b), (A, V)),
    "linalg.lstsq wide": (lambda a, b: linalg.lstsq(a, b[:2]), (WIDE, B)),
    "linalg.lstsq deficient": (of_rank_three, (A, B)),
    "linalg.eigh": (lambda a: unsigned(*linalg.eigh(a)), (A,)),
    "linalg.eigh general": (lambda a, b: unsigned(*linalg.eigh(a, b, lower=False)), (A, DEFINITE)),
    "linalg.eigh subset": (lambda a: unsigned(*linalg.eigh(a, subset_by_index=[1, 2])), (A,)),
    "linalg.eigvalsh": (lambda a: linalg.eigvalsh(turned(a), lower=False), (A,)),
    "linalg.svd": (lambda a: linalg.svd(a, full_matrices=False), (TALL,)),
    "linalg.svd gesvd": (lambda a: linalg.svd(a, lapack_driver="gesvd"), (A,)),
    "linalg.svdvals": (lambda a: linalg.svdvals(a), (WIDE,)),
    "linalg.qr": (lambda a: linalg.qr(a), (WIDE,)),
    "linalg.qr modes": (lambda a: (linalg.qr(a, mode="economic"), linalg.qr(a, mode="r")), (TALL,)),
    "linalg.expm": (lambda a: linalg.expm(a), (STACK,)),
    "linalg.norm": (lambda a: (linalg.norm(a), linalg.norm(a[0]), linalg.norm(a, 1, 0)), (A,)),
    "linalg.block_diag": (lambda a, v: linalg.block_diag(a, v, 2.0, [[1], [2]]), (B, V)),
    "linalg.toeplitz": (lambda c, a: (linalg.toeplitz(c), linalg.toeplitz(c, a[0])), (V, TALL)),
    "linalg.hankel": (lambda c, a: (linalg.hankel(c), linalg.hankel(c, a[0])), (V, TALL)),
    "linalg.circulant": (lambda c: linalg.circulant(c), (V,)),
}
