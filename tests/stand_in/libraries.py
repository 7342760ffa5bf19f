"""What opgraft uses of cuSPARSE, cuRAND and cuSOLVER's error reporting."""

import contextlib
import functools

import cupy
import numpy
import scipy.sparse

from stand_in.arrays import checked, host_of, machine, ndarray, on_device

_REAL_GENERATOR = cupy.random.RandomState


@contextlib.contextmanager
def errstate(*, linalg):
    machine.thread.raises_in_linalg = linalg == "raise"
    try:
        yield
    finally:
        machine.thread.raises_in_linalg = False


class CsrMatrix:
    __array_ufunc__ = None

    def __init__(self, parts, shape=None):
        is_scipys = scipy.sparse.issparse(parts)
        assert is_scipys or all(
            part.flags.c_contiguous for part in parts
        )  # CuPy takes that as given.
        self._host = parts if is_scipys else scipy.sparse.csr_matrix(host_of(parts), shape=shape)
        if self._host.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")

    def __matmul__(self, other):
        if isinstance(other, CsrMatrix):
            return CsrMatrix(self._host @ other._host)
        assert isinstance(other, ndarray) and other.size and other.ndim <= 2
        return ndarray(self._host @ host_of(other))

    def __getattr__(self, name):
        found = getattr(self._host, name)
        if name in ("copy", "tocoo", "tocsr"):
            return lambda: CsrMatrix(found())
        return CsrMatrix(found) if name == "T" else on_device(found)


class RandomState:
    def __init__(self, seed, method):
        assert 0 <= seed < 2**64
        self._host = numpy.random.default_rng([seed, method])

    def __getattr__(self, family):
        own = {"random_sample": "random", "randint": "integers"}.get(family, family)
        draw = getattr(self._host, own)
        real = getattr(_REAL_GENERATOR, family)
        call = checked(real, lambda _self, *args, **kwargs: numpy.asarray(draw(*args, **kwargs)))
        return functools.partial(call, None)
