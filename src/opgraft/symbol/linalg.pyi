# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from typing import Unpack
from opgraft._interface.symbol import Symbol
from opgraft._stubs.likes import ArrayLike, Flag, Int, Naming, Real

def det(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """The determinant of each matrix."""
def extractdiag(A: ArrayLike = ..., offset: Int = 0, **naming: Unpack[Naming]) -> Symbol:
    """A diagonal of each matrix."""
def extracttrian(A: ArrayLike = ..., offset: Int = 0, lower: Flag = True, **naming: Unpack[Naming]) -> Symbol:
    """The triangle of each matrix that ends at a diagonal, as a vector."""
def gelqf(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """Orthonormal rows `Q` and a lower triangle `L` such that `A = L @ Q`."""
def gemm(A: ArrayLike = ..., B: ArrayLike = ..., C: ArrayLike = ..., transpose_a: Flag = False, transpose_b: Flag = False, alpha: Real = 1.0, beta: Real = 1.0, axis: Int = -2, **naming: Unpack[Naming]) -> Symbol:
    """`alpha * A @ B + beta * C`; see `gemm2`."""
def gemm2(A: ArrayLike = ..., B: ArrayLike = ..., transpose_a: Flag = False, transpose_b: Flag = False, alpha: Real = 1.0, axis: Int = -2, **naming: Unpack[Naming]) -> Symbol:
    """`alpha * A @ B`, where the rows of each matrix are on `axis`."""
def inverse(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """The inverse of each matrix."""
def makediag(A: ArrayLike = ..., offset: Int = 0, **naming: Unpack[Naming]) -> Symbol:
    """For each vector along the last axis, a matrix with it on a diagonal."""
def maketrian(A: ArrayLike = ..., offset: Int = 0, lower: Flag = True, **naming: Unpack[Naming]) -> Symbol:
    """The inverse of `extracttrian`, with zeros outside the triangle."""
def potrf(A: ArrayLike = ..., lower: Flag = True, **naming: Unpack[Naming]) -> Symbol:
    """The Cholesky factor of a symmetric, positive definite matrix."""
def potri(A: ArrayLike = ..., lower: Flag = True, **naming: Unpack[Naming]) -> Symbol:
    """The inverse of the matrix whose Cholesky factor is `A`."""
def slogdet(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """The sign of each determinant, and the logarithm of its absolute value."""
def sumlogdiag(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """The sum of the logarithms on the diagonal of each matrix."""
def syevd(A: ArrayLike = ..., **naming: Unpack[Naming]) -> Symbol:
    """The eigenvectors of a symmetric matrix as rows, and its ascending eigenvalues."""
def syrk(A: ArrayLike = ..., transpose: Flag = False, alpha: Real = 1.0, **naming: Unpack[Naming]) -> Symbol:
    """`alpha * A @ A.T`, or with `transpose`, `alpha * A.T @ A`."""
def trmm(A: ArrayLike = ..., B: ArrayLike = ..., transpose: Flag = False, rightside: Flag = False, lower: Flag = True, alpha: Real = 1.0, **naming: Unpack[Naming]) -> Symbol:
    """`alpha * A @ B` for a triangular `A`, or with `rightside`, `alpha * B @ A`."""
def trsm(A: ArrayLike = ..., B: ArrayLike = ..., transpose: Flag = False, rightside: Flag = False, lower: Flag = True, alpha: Real = 1.0, **naming: Unpack[Naming]) -> Symbol:
    """The `X` of `A @ X = alpha * B` for a triangular `A`, or with `rightside`, of `X @ A`."""
