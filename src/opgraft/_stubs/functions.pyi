"""The members of `np` that are more than a function."""

from typing import Any, overload

from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Int, Ints, Out

class Ufunc:
    nin: int
    nout: int
    identity: Any
    __name__: str
    def at(self, a: ArrayLike, indices: Any, b: ArrayLike = ..., /) -> None: ...

class UnaryUfunc(Ufunc):
    @overload
    def __call__(self, x: complex, *, dtype: DTypeLike = None) -> Any: ...
    @overload
    def __call__(
        self, x: ArrayLike, out: Out = None, *, dtype: DTypeLike = None, **kwargs: Any
    ) -> ndarray: ...

class BinaryUfunc(Ufunc):
    @overload
    def __call__(self, x1: complex, x2: complex, *, dtype: DTypeLike = None) -> Any: ...
    @overload
    def __call__(
        self,
        x1: ArrayLike,
        x2: ArrayLike,
        out: Out = None,
        *,
        dtype: DTypeLike = None,
        **kwargs: Any,
    ) -> ndarray: ...
    def reduce(
        self, array: ArrayLike, axis: Ints | None = 0, *args: Any, **kwargs: Any
    ) -> ndarray: ...
    def accumulate(self, array: ArrayLike, axis: Int = 0, *args: Any, **kwargs: Any) -> ndarray: ...
    def reduceat(
        self, array: ArrayLike, indices: ArrayLike, axis: Int = 0, *args: Any, **kwargs: Any
    ) -> ndarray: ...
    def outer(self, a: ArrayLike, b: ArrayLike, /, **kwargs: Any) -> ndarray: ...

class Indexer:
    def __getitem__(self, key: Any) -> Any: ...
