"""Finding an operator by its public path, and making a public function of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from opgraft._operators.conventions import FORMER_FUNCTIONS, worded
from opgraft._operators.gate import public
from opgraft._operators.table import (
    NAMESPACES,
    OPERATORS,
    SOURCES,
    Operator,
    classic_path,
    register,
)

OFFERED: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
"""For each namespace, the contents of the modules that offer it."""


def find(namespace: str, name: str) -> Operator | None:
    """The operator at a public path: the table's, or else one that a source makes."""
    name = FORMER_FUNCTIONS.get(name, name) if namespace == "np" else name
    made = (source.at(namespace, name) for source in SOURCES)
    return NAMESPACES[namespace].get(name) or next(filter(None, made), None)


def function_at(path: str, *, symbolic: bool = False) -> Callable[..., Any]:
    namespace, _, name = path.rpartition(".")
    operator = find(namespace, name)
    assert operator is not None, path
    is_numpy = namespace.startswith("np")
    function = public(operator, name, is_numpy=is_numpy, symbolic=symbolic)
    return worded(path, function, symbolic=symbolic)


def _paths(name: str) -> set[str]:
    return {classic_path(name), f"nd.{name}", f"npx.{name}"}


def is_taken(name: str) -> bool:
    """Whether an operator from outside would hide something, if it had this name."""
    places = [path.rpartition(".") for path in _paths(name)]
    return name in OPERATORS or any(
        last in names for space, _, last in places for names in (NAMESPACES[space], *OFFERED[space])
    )


def add(operator: Operator) -> None:
    """Enter an operator from outside. Modules forget any function that they made for its name."""
    register(operator, _paths(operator.name))
    for namespace in "nd", "nd.sparse", "npx":
        for contents in OFFERED[namespace]:
            contents.pop(operator.name, None)
