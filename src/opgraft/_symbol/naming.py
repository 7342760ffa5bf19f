"""Automatic names and attributes for symbols, set by `with` blocks."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, Self

from opgraft._core.errors import ArgumentError

_ARITHMETIC = {
    "add": "plus",
    "subtract": "minus",
    "multiply": "mul",
    "divide": "div",
    "modulo": "mod",
}
_ARITHMETIC |= {name: name for name in ("power", "maximum", "minimum", "hypot")} | {"pow": "power"}
_NAMED_AS_CALLED = ("_contrib_", "_np", "_linalg_", "_random_pdf_", "_copy", "_ravel", "_unravel")
_ORDERED = ("minus", "div", "mod", "power")


def name_hint(operator: str, called: str, args: Sequence[object]) -> str:
    """How MXNet names a node, which programs rely on to find a layer such as `_plus12`."""
    if called in _ARITHMETIC and not operator.startswith("_np"):
        stem, scalars = _ARITHMETIC[called], [isinstance(arg, Number) for arg in args]
        is_reflected = stem in _ORDERED and scalars[:1] == [True]
        return f"_{'r' * is_reflected}{stem}{'scalar' * any(scalars)}"
    is_wrapped = operator.startswith("_") and not operator.startswith(_NAMED_AS_CALLED)
    return (operator if is_wrapped else called).lower()


class _Scope(type):
    """A class of scopes, whose `current` is the innermost of this thread."""

    _stack: str  # The list in `scopes`.

    @property
    def current(cls) -> Any:
        return getattr(scopes, cls._stack)[-1]

    @current.setter
    def current(cls, scope: NameManager | AttrScope) -> None:
        getattr(scopes, cls._stack)[-1] = scope


class NameManager(metaclass=_Scope):
    """Numbers unnamed symbols by their operator: `dot0`, `dot1`."""

    __module__ = "opgraft.name"

    _stack = "names"

    def __init__(self) -> None:
        self._counter: Counter[str] = Counter()

    def get(self, name: str | None, hint: str) -> str:
        """`name`, or else a new name that starts with `hint`."""
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"

    def __enter__(self) -> Self:
        scopes.names.append(self)
        return self

    def __exit__(self, *_exception: object) -> None:
        scopes.names.pop()


class Prefix(NameManager):
    """Puts a prefix before every name."""

    __module__ = "opgraft.name"

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


class AttrScope(metaclass=_Scope):
    """Gives string attributes to every symbol made inside it."""

    __module__ = "opgraft.attribute"

    _stack = "attrs"

    def __init__(self, **attrs: str) -> None:
        if not all(isinstance(value, str) for value in attrs.values()):
            raise ArgumentError(f"attributes must be strings, not {attrs}")
        self._own = self._attr = attrs  # Once entered, `_attr` has the outer scopes' too.

    def get(self, attrs: Mapping[str, str] | None) -> dict[str, str]:
        """This scope's attributes, overridden by `attrs`."""
        return {**self._attr, **(attrs or {})}

    def __enter__(self) -> Self:
        self._attr = scopes.attrs[-1].get(self._own)
        scopes.attrs.append(self)
        return self

    def __exit__(self, *_exception: object) -> None:
        scopes.attrs.pop()


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.names, self.attrs = [NameManager()], [AttrScope()]
        # A `hybrid_forward` is being traced, so each symbol is computed as it is made.
        self.evaluating = False


scopes = _Scopes()
