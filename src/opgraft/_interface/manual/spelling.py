"""An operator's types and defaults, in the words of those who call it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy

from opgraft._arrays.promotion import Numeric
from opgraft._core.array import Array
from opgraft._operators.table import Nested

_NAMES: dict[object, str] = {
    Array: "ArrayLike",
    Numeric: "ArrayLike",
    Nested: "Any",
    object: "Any",
    NoneType: "None",
}
_UNIONS = {"dtype | type | str | None": "DTypeLike", "dtype | None": "DTypeLike"}


def type_text(annotation: Any) -> str:
    """What may be passed for a parameter with this annotation."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in _NAMES:
        return _NAMES[annotation]
    if origin in (Union, UnionType):
        text = " | ".join(map(type_text, parts))
        return _UNIONS.get(text, text)
    if origin is Sequence:
        return f"Sequence[{type_text(parts[0])}]"
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, parts))}]"
    return "Callable[..., Any]" if origin is Callable else (origin or annotation).__name__


def default_text(default: object) -> str:
    """A default as a literal, or an ellipsis if it has none."""
    is_literal = default is None or type(default) in (bool, int, float, str, tuple)
    return repr(default) if is_literal and default not in (numpy.inf, -numpy.inf) else "..."
