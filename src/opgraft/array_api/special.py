"""The ufuncs of `scipy.special`. With `SCIPY_ARRAY_API=1`, SciPy sends its calls here."""

from __future__ import annotations

from collections.abc import Callable

from opgraft._interface.arrays import ndarray
from opgraft._operators.lookup import find, function_at
from opgraft.array_api._operands import Operand, floating, named

__all__: list[str] = []


def __getattr__(name: str) -> Callable[..., ndarray]:
    if find("special", name) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    compute = function_at(f"special.{name}")

    @named(compute)
    def function(*operands: Operand, **options: object) -> ndarray:
        return compute(*floating(*operands), **options)

    globals()[name] = function
    return function
