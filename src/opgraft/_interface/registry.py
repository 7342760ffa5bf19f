"""Making initializers, optimizers and the like from their names."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from opgraft._core.errors import KindError, RequirementError

Base = TypeVar("Base")
Class = TypeVar("Class", bound=type)

_registries: dict[type, Registry[Any]] = {}


class Registry(Generic[Base]):
    """The subclasses of `base`, by their names in lower case."""

    def __init__(self, base: type[Base]) -> None:
        self.base = base
        self.classes: dict[str, type[Base]] = {}
        _registries[base] = self

    def register(self, klass: Class, name: str | None = None) -> Class:
        """Decorate a class, so that `create` finds it by name."""
        if not issubclass(klass, self.base):
            raise KindError(f"{klass.__name__} is not a subclass of {self.base.__name__}")
        self.classes[(name or klass.__name__).lower()] = klass
        return klass  # type: ignore[return-value]

    def alias(self, *names: str) -> Callable[[Class], Class]:
        """`register`, under further names too."""

        def decorate(klass: Class) -> Class:
            for name in None, *names:
                self.register(klass, name)
            return klass

        return decorate

    def create(self, name: object, *args: object, **kwargs: object) -> Base:
        """An instance from a name and arguments, from JSON `[name, arguments]`, or itself."""
        if isinstance(name, self.base):
            return name
        kind = self.base.__name__.lower()
        if not isinstance(name, str):
            raise KindError(f"an {kind} is given by name or as an instance, not as {name!r}")
        if name.startswith("["):
            name, kwargs = json.loads(name)
        if name.lower() not in self.classes:
            raise RequirementError(
                f"no {kind} is named {name!r}; there are {', '.join(sorted(self.classes))}"
            )
        return self.classes[name.lower()](*args, **kwargs)


def registry_of(base: type[Base]) -> Registry[Base]:
    return _registries.get(base) or Registry(base)
