"""What the layers below the back ends may ask of them. `opgraft._wiring` says where they are."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any


class BackEnds:
    """Each loads on first use, since LLVM is slow to import and CuPy may be missing.

    A back end is its module `offer`. Both have `is_native(node)`, `plan(graph, steady)` and
    `compiled(graph, name, steady)`.
    """

    cpu: Callable[[], ModuleType]
    gpu: Callable[[], ModuleType]
    numpy_code: Callable[[], ModuleType]  # What differentiates and traces a function of NumPy's.
    solvers: Callable[[], ModuleType]  # The substitutes for SciPy's, which differentiate callbacks.
    tapes: Callable[[], Any]  # What compiles the backward of a tape that recurs.


back_ends = BackEnds()
