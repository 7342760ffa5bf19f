"""What serves as a dataset or a sampler, without deriving from its base."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol, TypeVar

_Item = TypeVar("_Item", covariant=True)


class Indexable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, idx: int, /) -> Any: ...


class Order(Protocol[_Item]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Item]: ...
