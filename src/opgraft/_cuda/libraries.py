"""CuPy's counterparts of what NumPy and SciPy offer."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from opgraft._core.sparse import CSR, widened

_PACKAGES = {"numpy": "cupy", "scipy": "cupyx.scipy"}


def counterpart(name: str) -> Callable[..., Any] | None:
    """CuPy's function for a dotted name such as "numpy.linalg.norm", if it has one."""
    package, *path = name.split(".")
    if package not in _PACKAGES:
        return None
    root = _PACKAGES[package] + (f".{path.pop(0)}" if package == "scipy" else "")
    try:
        found: Any = importlib.import_module(root)
        for part in path:
            found = getattr(found, part)
    except (ImportError, AttributeError):
        return None
    return found


def csr_matrix(x: CSR) -> Any:
    """A matrix on the same values, whose products are cuSPARSE's."""
    if x.dtype.kind not in "fc":
        raise NotImplementedError(f"cuSPARSE has no product of {x.dtype}")
    sparse = importlib.import_module("cupyx.scipy.sparse")
    return sparse.csr_matrix((widened(x.values), x.indices, x.indptr), shape=x.shape)
