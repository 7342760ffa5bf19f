# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any
from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Real

from opgraft._stubs.numpy import matmul as matmul, matrix_transpose as matrix_transpose, vecdot as vecdot
from numpy.linalg import LinAlgError as LinAlgError
def cholesky(a: ArrayLike, /, *args: Any, upper: Flag = False, **kwargs: Any) -> ndarray:
    """The triangular factor of a positive definite matrix. Only that triangle of `a` is read."""
def cond(x: ArrayLike, p: Real | str | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The condition number in the norm of order `p`, by default 2. It is infinite if singular."""
def cross(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axis: Int = -1, **kwargs: Any) -> ndarray:
    """The cross product of vectors of length 3."""
def det(a: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The determinant."""
def diagonal(x: ArrayLike, /, *args: Any, offset: Int = 0, **kwargs: Any) -> ndarray:
    """A diagonal of each matrix, `offset` places above the main one."""
def eig(a: ArrayLike, *args: Any, **kwargs: Any) -> Any:
    """The eigenvalues and eigenvectors. For a real matrix they are complex only if they must be."""
def eigh(a: ArrayLike, *args: Any, UPLO: str = 'L', **kwargs: Any) -> Any:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
def eigvals(a: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The eigenvalues; see `eig`."""
def eigvalsh(a: ArrayLike, *args: Any, UPLO: str = 'L', **kwargs: Any) -> ndarray:
    """The ascending eigenvalues of a Hermitian matrix, from one triangle."""
def inv(a: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse."""
def lstsq(a: ArrayLike, *args: Any, b: ArrayLike = ..., rcond: Real | None = None, **kwargs: Any) -> Any:
    """The least-squares solution, its squared residuals, the rank and the singular values."""
def matrix_norm(x: ArrayLike, /, *args: Any, keepdims: Flag = False, ord: Real | str | None = 'fro', **kwargs: Any) -> ndarray:
    """The norm of each matrix: 'fro', 'nuc', or 1, 2 or infinity of either sign."""
def matrix_power(a: ArrayLike, n: Int, *args: Any, **kwargs: Any) -> ndarray:
    """The product of `n` copies of `a`, or of its inverse if `n` is negative."""
def matrix_rank(A: ArrayLike, tol: ArrayLike | None = None, hermitian: Flag = False, *args: Any, rtol: ArrayLike | None = None, **kwargs: Any) -> ndarray:
    """How many singular values exceed `tol`, or `rtol` times the largest."""
def multi_dot(arrays: Sequence[ArrayLike], *args: Any, **kwargs: Any) -> ndarray:
    """The product of several matrices in the cheapest order. The first and last may be vectors."""
def norm(x: ArrayLike, ord: Real | str | None = None, axis: Ints | None = None, keepdims: Flag = False, *args: Any, **kwargs: Any) -> ndarray:
    """A vector norm over one axis or a matrix norm over two; by default Euclid's, over all."""
def outer(x1: ArrayLike, x2: ArrayLike, /, *args: Any, **kwargs: Any) -> ndarray:
    """The outer product of two vectors."""
def pinv(a: ArrayLike, rcond: ArrayLike | None = None, hermitian: Flag = False, *args: Any, rtol: ArrayLike | None = 1e-15, **kwargs: Any) -> ndarray:
    """The pseudo-inverse. Singular values up to `rcond` or `rtol` times the largest count as 0."""
def qr(a: ArrayLike, mode: str = 'reduced', *args: Any, **kwargs: Any) -> Any:
    """Orthonormal columns `Q` and an upper triangle `R` whose product is `a`."""
def slogdet(a: ArrayLike, *args: Any, **kwargs: Any) -> Any:
    """The sign of the determinant, and the logarithm of its magnitude."""
def solve(a: ArrayLike, b: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
    """The `x` for which `a @ x` is `b`, which is a stack of matrices or one vector."""
def svd(a: ArrayLike, *args: Any, full_matrices: Flag | None = True, compute_uv: Flag = True, hermitian: Flag = False, **kwargs: Any) -> Any:
    """`U`, the descending singular values `S`, and `Vh`, such that `a` is `U @ diag(S) @ Vh`."""
def svdvals(x: ArrayLike, /, *args: Any, **kwargs: Any) -> ndarray:
    """The singular values, in descending order."""
def tensordot(x1: ArrayLike, x2: ArrayLike, /, *args: Any, axes: Int | Sequence[Ints] = 2, **kwargs: Any) -> ndarray:
    """The sum of products over pairs of axes: the given ones, or that many last and first."""
def tensorinv(a: ArrayLike, ind: Int = 2, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse with respect to `tensordot` over the first `ind` axes."""
def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Ints | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The `x` for which `tensordot(a, x, x.ndim)` is `b`, once `axes` of `a` are moved last."""
def trace(x: ArrayLike, /, *args: Any, offset: Int = 0, dtype: DTypeLike = None, **kwargs: Any) -> ndarray:
    """The sum along a diagonal of each matrix."""
def vector_norm(x: ArrayLike, /, *args: Any, axis: Ints | None = None, keepdims: Flag = False, ord: Real | str | None = 2, **kwargs: Any) -> ndarray:
    """The norm of order `ord` over some axes, by default all."""
