"""Calling any operator by its name, which is all that native code has of it."""

from __future__ import annotations

import difflib
import functools

from opgraft._arrays.handle import unwrap_all, wrap_all
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import leaves
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._operators.gate import Entry, Gate
from opgraft._operators.lookup import find
from opgraft._operators.table import NAMESPACES, OPERATORS, Operator


def call_by_name(name: str, args: list[object], kwargs: dict[str, object]) -> list[Array]:
    """The results of an operator of `nd`, one at a path such as "np.sum", or a `CustomOp`."""
    operator = _operator(name)
    if operator is None and name in PROPS:
        operator, kwargs = OPERATORS["Custom"], {**kwargs, "op_type": name}
    if operator is None:
        paths = (
            f"{namespace}.{last}" for namespace in NAMESPACES for last in NAMESPACES[namespace]
        )
        nearest = difflib.get_close_matches(name, [*PROPS, *(p.removeprefix("nd.") for p in paths)])
        advice = f"; the nearest names are {', '.join(nearest)}" if nearest else ""
        raise ArgumentError(f"no operator is named {name!r}{advice}")
    results = leaves(unwrap_all(_gate(operator, name)(*wrap_all((args, kwargs), False))))
    if not all(type(result) is Array for result in results):
        raise KindError(f"{name} gives something other than arrays")
    return results


def _operator(name: str) -> Operator | None:
    for path in name, f"nd.{name}":
        namespace, _, last = path.rpartition(".")
        if namespace in NAMESPACES and (operator := find(namespace, last)):
            return operator
    return OPERATORS.get(name)


@functools.lru_cache(1024)
def _gate(operator: Operator, name: str) -> Entry:
    return Gate(operator, name, is_numpy=name.startswith(("np.", "npx.")), symbolic=False).entry()
