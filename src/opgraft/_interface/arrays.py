"""The two public classes of dense array."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Self

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import ARRAY_CLASSES, blame_call
from opgraft._arrays.likes import ArrayLike, DTypeLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import DType, as_dtype
from opgraft._core.write import write
from opgraft._interface.base_array import BaseArray, with_in_place_operators
from opgraft._interface.inspection import standard_namespace
from opgraft._interface.methods import ClassicMethods, NumpyMethods
from opgraft._operators.classic.shapes import reshape
from opgraft._operators.lookup import function_at
from opgraft._operators.watcher import watcher


@with_in_place_operators
class ndarray(NumpyMethods, BaseArray):
    """An array with NumPy's semantics that can be differentiated and compiled."""

    __slots__ = ()
    __module__ = "opgraft.numpy"
    __hash__ = BaseArray.__hash__
    _is_numpy = True

    @property
    def dtype(self) -> DType:
        return self._array.dtype

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """The array converted to `dtype`; without `copy`, itself if it has that dtype."""
        if casting != "unsafe" and not numpy.can_cast(self.dtype, as_dtype(dtype), casting):
            raise KindError(f"casting={casting!r} does not allow {self.dtype} to {as_dtype(dtype)}")
        return self if not copy and as_dtype(dtype) == self.dtype else super().astype(dtype)

    def fill(self, value: ArrayLike) -> None:
        """Set every element to `value`."""
        self[...] = value

    def sort(self, axis: int | None = -1, *args: object, **kwargs: object) -> Self | None:
        """Sort in place, as NumPy does. In dialect 2.0, give a sorted copy."""
        result = _sort(self, axis, *args, **kwargs)
        if dialect.is_2:
            return result
        if axis is None:
            raise ArgumentError("sorting in place needs an axis; use np.sort for a flat copy")
        write(self._array, result._array)
        return None

    def reshape_view(self, *lengths: ShapeLike, **options: Any) -> Self:
        """A view of the same memory in another shape, as `NDArray.reshape` gives."""
        return self.as_nd_ndarray().reshape(*lengths, **options).as_np_ndarray()

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        return standard_namespace(api_version)

    def __repr__(self) -> str:
        data = self._array.dense("repr()")
        parts = [numpy.array2string(data, separator=", ", prefix="array(")]
        if data.size == 0 and data.ndim != 1:
            parts.append(f"shape={data.shape}")
        if data.dtype != mode.floats and data.dtype.kind != "b":
            parts.append(f"dtype={data.dtype}")
        if self.device._is_gpu:
            parts.append(f"{'device' if dialect.is_2 else 'ctx'}={self.device}")
        return f"array({', '.join(parts)})"

    def __str__(self) -> str:
        return str(self._array.dense("str()"))

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)


@with_in_place_operators
class NDArray(ClassicMethods, BaseArray):
    """An array with MXNet's classic semantics."""

    __slots__ = ()
    __module__ = "opgraft.ndarray"
    __hash__ = BaseArray.__hash__
    __getitem__ = function_at("nd._internal._getitem")

    @property
    def dtype(self) -> type[numpy.generic]:
        """The NumPy scalar class of the elements."""
        return self._array.dtype.type

    @property
    def T(self) -> NDArray:
        return self if self.ndim < 2 else _transpose(self)

    def asscalar(self) -> numpy.generic:
        """The only element, as a NumPy scalar."""
        return self._only("asscalar()")

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Self:
        """The array converted to `dtype`; without `copy`, itself if it has that dtype."""
        return self if not copy and as_dtype(dtype) == self._array.dtype else _cast(self, dtype)

    def copy(self) -> Self:
        return self.copyto(self.device)

    def reshape(
        self, *lengths: Any, shape: ShapeLike | None = None, reverse: bool = False
    ) -> NDArray:
        """A view of the same memory in another shape; see `nd.reshape` for the codes."""
        if bool(lengths) == (shape is not None):
            raise ArgumentError("give the new shape once, by position or as `shape`")
        codes = shape if not lengths else lengths[0] if len(lengths) == 1 else lengths
        try:
            if watcher() is None:
                result = reshape(self._array, codes, reverse)
            else:  # An export must see it as one operator.
                result = _reshape(self, codes, reverse)._array
            return self._of(result.share(self._array, 0))
        except Exception as error:
            raise blame_call(error, "reshape", [self]) from None

    def _viewed(self, reshaped: Self, inplace: bool) -> Self:
        return self._of(reshaped._array.share(self._array, 0)) if inplace else reshaped

    def _at(self, index: int) -> NDArray:
        return self[index]

    def _slice(self, start: int | None, stop: int | None) -> NDArray:
        return self[start:stop]

    def __repr__(self) -> str:
        shape = "x".join(map(str, self._array.actual_shape))
        return f"\n{self._array.dense('repr()')}\n<{type(self).__name__} {shape} @{self.device}>"


_transpose, _cast = function_at("nd.transpose"), function_at("nd.cast")
_reshape, _sort = function_at("nd.reshape"), function_at("np.sort")
ARRAY_CLASSES.update({(True, "default"): ndarray, (False, "default"): NDArray})
