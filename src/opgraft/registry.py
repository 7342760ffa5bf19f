"""Making the subclasses of a class from their names, as is done for optimizers."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from opgraft._core.errors import ArgumentError
from opgraft._interface.registry import registry_of

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]


def get_registry(base_class: type) -> dict[str, type]:
    """The registered subclasses, by their names in lower case."""
    return dict(registry_of(base_class).classes)


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A decorator that registers a subclass under its name."""
    return registry_of(base_class).register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A function of further names that gives a decorator."""
    return registry_of(base_class).alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A function that makes an instance from a name and arguments.

    The name may be the keyword `nickname`, and the keywords may come as a dict or as JSON.
    """

    def create(*args: Any, **kwargs: Any) -> Any:
        if not args and nickname not in kwargs:
            raise ArgumentError(f"name the {nickname} to make")
        name, *rest = args or [kwargs.pop(nickname)]
        if isinstance(name, str) and name.startswith("{"):
            name = json.loads(name)
        if isinstance(name, dict):
            return create(**name, **kwargs)
        return registry_of(base_class).create(name, *rest, **kwargs)

    return create
