"""Functions for families of operators that differ in their parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from opgraft._core.array import Array

REQUIRED = inspect.Parameter.empty


def with_parameters(
    compute: Callable[..., Array], doc: str, *groups: tuple[object, Mapping[str, object]]
) -> Callable[..., Array]:
    """A function with the given parameters, by type, that hands them all to `compute`."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [
            inspect.Parameter(name, kind, default=default, annotation=annotation)
            for annotation, defaults in groups
            for name, default in defaults.items()
        ]
    )

    def function(*args: Any, **kwargs: Any) -> Array:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return compute(*bound.args)

    function.__signature__, function.__doc__ = signature, doc  # type: ignore[attr-defined]
    return function
