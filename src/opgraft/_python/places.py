"""The places in which Python keeps state: attributes, items and cells."""

from __future__ import annotations

import keyword
from collections.abc import Hashable
from contextlib import suppress
from enum import Enum
from typing import Any, Final

from opgraft._graph.script import Script
from opgraft._python.trust import stock_class


class _Missing(Enum):
    MISSING = 0


MISSING: Final = _Missing.MISSING  # What an empty place holds. Storing it empties the place.


class Place:
    """`owner` is told by its identity."""

    __slots__ = ("key", "owner")

    def __init__(self, owner: Any, key: Any) -> None:
        self.owner, self.key = owner, key

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: object) -> None:
        raise NotImplementedError

    def is_own(self) -> bool:
        """False if what it holds may be its class's."""
        return True

    def expression(self, script: Script) -> str:
        """Code that gets what it holds, and may raise if it is empty."""
        return f"{script.name(self.get)}()"

    def _identity(self) -> Hashable:
        return isinstance(self, Item), id(self.owner), self.key

    def __hash__(self) -> int:
        return hash(self._identity())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._identity() == other._identity()

    def __str__(self) -> str:
        return str(self.key)


class Attribute(Place):
    __slots__ = ()

    def get(self) -> Any:
        return getattr(self.owner, self.key, MISSING)

    def set(self, value: object) -> None:
        if value is not MISSING:
            setattr(self.owner, self.key, value)
        elif self.get() is not MISSING:
            delattr(self.owner, self.key)

    def is_own(self) -> bool:
        names = OwnAttribute(self.owner, "__dict__").get()
        return names is not MISSING and self.key in names

    def expression(self, script: Script) -> str:
        is_word = self.key.isascii() and self.key.isidentifier() and not keyword.iskeyword(self.key)
        return f"{script.name(self.owner)}.{self.key}" if is_word else super().expression(script)

    def __str__(self) -> str:
        return f"{getattr(self.owner, '__name__', type(self.owner).__name__)}.{self.key}"


class OwnAttribute(Attribute):
    """As the object has it, past any `__getattr__` or `__setattr__` of its class."""

    __slots__ = ()

    def get(self) -> Any:
        with suppress(AttributeError):
            return object.__getattribute__(self.owner, self.key)
        return MISSING

    def set(self, value: object) -> None:
        stock = stock_class(type(self.owner))
        if value is not MISSING:
            stock.__setattr__(self.owner, self.key, value)
        elif self.get() is not MISSING:
            stock.__delattr__(self.owner, self.key)

    expression = Place.expression

    def __str__(self) -> str:
        return f"{type(self.owner).__name__}.{self.key}"


class Item(Place):
    """Of a dict, such as a module's variables, or of a list. A subclass has no say."""

    __slots__ = ()

    def get(self) -> Any:
        if isinstance(self.owner, dict):
            return dict.get(self.owner, self.key, MISSING)
        is_inside = -len(self.owner) <= self.key < len(self.owner)
        return list.__getitem__(self.owner, self.key) if is_inside else MISSING

    def set(self, value: object) -> None:
        stock = stock_class(type(self.owner))
        if value is not MISSING:
            stock.__setitem__(self.owner, self.key, value)
        elif self.get() is not MISSING:
            stock.__delitem__(self.owner, self.key)

    def expression(self, script: Script) -> str:
        if type(self.owner) not in (dict, list):
            return super().expression(script)
        return f"{script.name(self.owner)}[{script.name(self.key)}]"

    def __str__(self) -> str:
        is_module = isinstance(self.owner, dict) and "__builtins__" in self.owner
        return self.key if is_module else f"the item {self.key!r}"


class Contents(Place):
    """All that a list, a deque or a dict holds, as a plain list or dict. It has no key."""

    __slots__ = ()

    def __init__(self, owner: Any) -> None:
        super().__init__(owner, None)

    def get(self) -> Any:
        return dict(dict.items(self.owner)) if isinstance(self.owner, dict) else list(self.owner)

    def set(self, value: Any) -> None:
        stock = stock_class(type(self.owner))
        stock.clear(self.owner)
        if isinstance(self.owner, dict):
            for key, item in value.items():
                stock.__setitem__(self.owner, key, item)
        else:
            stock.extend(self.owner, value)


class Overload(Place):
    """What a function that `functools.singledispatch` made runs for a class, which is the key."""

    __slots__ = ()

    def get(self) -> Any:
        return self.owner.dispatch(self.key)

    def __str__(self) -> str:
        return f"{self.owner.__name__} for {self.key.__name__}"


class Answer(Place):
    """What a function that `functools.cache` made gives for the key's arguments and keywords."""

    __slots__ = ()

    def get(self) -> Any:
        return self.owner(*self.key[0], **dict(self.key[1]))

    def __str__(self) -> str:
        return f"the result of {self.owner.__name__}"


class Cell(Place):
    """A variable that an inner function shares. The key is its name."""

    __slots__ = ()

    def get(self) -> Any:
        with suppress(ValueError):
            return self.owner.cell_contents
        return MISSING

    def set(self, value: object) -> None:
        self.owner.cell_contents = value
        if value is MISSING:
            del self.owner.cell_contents

    def expression(self, script: Script) -> str:
        return f"{script.name(self.owner)}.cell_contents"
