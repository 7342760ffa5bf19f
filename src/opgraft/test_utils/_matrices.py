"""Inputs with a known structure."""

from __future__ import annotations

from collections.abc import Callable

import numpy
from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._core.types import Shape
from opgraft._interface.arrays import NDArray
from opgraft._interface.base_array import BaseArray


def create_vector(size: int, dtype: DTypeLike = numpy.int64) -> NDArray:
    """The numbers below `size`."""
    return ndarray.arange(size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: DTypeLike = numpy.int64) -> NDArray:
    """A matrix in which each element is the number of its row."""
    return create_vector(rows, dtype).reshape(rows, 1).broadcast_to((rows, columns))


def create_2d_np_tensor(rows: int, columns: int, dtype: DTypeLike = numpy.int64) -> BaseArray:
    """`create_2d_tensor`, as an `np` array."""
    return create_2d_tensor(rows, columns, dtype).as_np_ndarray()


def get_identity_mat(size: int) -> NDArray:
    return ndarray.eye(size)


def get_identity_mat_batch(size: int) -> NDArray:
    """Two identity matrices."""
    return ndarray.stack(*[ndarray.eye(size)] * 2)


def new_orthonormal_matrix_2d(n: int) -> numpy.ndarray:
    """A random orthonormal NumPy matrix."""
    return numpy.linalg.qr(numpy.random.normal(size=(n, n)))[0]


def new_matrix_with_real_eigvals_2d(n: int) -> numpy.ndarray:
    """A random NumPy matrix whose eigenvalues are real, distinct and well conditioned."""
    basis = new_orthonormal_matrix_2d(n) * numpy.random.uniform(1, 2, (n, 1))
    return basis @ _spectrum(n) @ numpy.linalg.inv(basis)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> numpy.ndarray:
    """A random symmetric NumPy matrix with distinct eigenvalues."""
    basis = new_orthonormal_matrix_2d(n)
    matrix = basis @ _spectrum(n) @ basis.T
    return (matrix + matrix.T) / 2


def new_matrix_with_real_eigvals_nd(shape: Shape) -> numpy.ndarray:
    """An array of matrices from `new_matrix_with_real_eigvals_2d`."""
    return _batch_of(new_matrix_with_real_eigvals_2d, shape)


def new_sym_matrix_with_real_eigvals_nd(shape: Shape) -> numpy.ndarray:
    """An array of matrices from `new_sym_matrix_with_real_eigvals_2d`."""
    return _batch_of(new_sym_matrix_with_real_eigvals_2d, shape)


def _spectrum(n: int) -> numpy.ndarray:
    sizes = numpy.arange(1, n + 1) + numpy.random.uniform(0, 0.5, n)
    return numpy.diag(sizes * numpy.random.choice([-1, 1], n))


def _batch_of(make: Callable[[int], numpy.ndarray], shape: Shape) -> numpy.ndarray:
    batch = numpy.empty(shape)
    for index in numpy.ndindex(*shape[:-2]):
        batch[index] = make(shape[-1])
    return batch
