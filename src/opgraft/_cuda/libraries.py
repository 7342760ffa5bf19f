"""CuPy's counterparts of what NumPy and SciPy offer."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable
from typing import Any

import cupy

from opgraft._core.sparse import CSR, widened

# The functions that give NumPy's results. Others of the same name do not: `cov` ignores weights in
# its mean, `quantile` NaN, and `delete` positions out of range, and `polyfit` writes to its input.
_AGREEING = frozenset(
    """angle argwhere array_split bartlett bincount bitwise_count corrcoef diag diagflat diagonal
    dsplit ediff1d fft.fftshift fft.ifftshift fix frexp gcd gradient heaviside hsplit i0 isclose
    iscomplex isin isneginf isposinf isreal kaiser lcm ldexp median meshgrid modf nancumprod
    nancumsum nanmax nanmin nanprod nanstd nanvar nextafter packbits pad polyadd polysub roll
    rollaxis setdiff1d setxor1d signbit split trapezoid tri trim_zeros union1d unpackbits unwrap
    vander vsplit
    """.split()  # noqa: SIM905
)


def counterpart(name: str) -> Callable[..., Any] | None:
    """CuPy's function for a dotted name such as "numpy.fft.fftshift", if it has one that agrees."""
    module, _, function = name.rpartition(".")
    if module == "scipy.special":
        return getattr(importlib.import_module("cupyx.scipy.special"), function, None)
    package, _, path = name.partition(".")
    return operator.attrgetter(path)(cupy) if package == "numpy" and path in _AGREEING else None


def csr_matrix(x: CSR) -> Any:
    """A matrix on the same values, whose products are cuSPARSE's."""
    if x.dtype.kind not in "fc":
        raise NotImplementedError(f"cuSPARSE has no product of {x.dtype}")
    sparse = importlib.import_module("cupyx.scipy.sparse")
    parts = widened(x.values), x.indices, x.indptr  # cuSPARSE gets their addresses alone.
    return sparse.csr_matrix(tuple(map(cupy.ascontiguousarray, parts)), shape=x.shape)
