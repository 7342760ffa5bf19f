"""The two public classes of dense array."""

from __future__ import annotations

import inspect
import math
import operator
from types import EllipsisType, GenericAlias, ModuleType, NoneType
from typing import TYPE_CHECKING, Any, Self

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import ARRAY_CLASSES, blame_call
from opgraft._arrays.likes import ArrayLike, DTypeLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.shortcuts import run_product, run_view
from opgraft._core.state import call_traced, state
from opgraft._core.types import DType, as_dtype
from opgraft._core.views import share, untracked
from opgraft._core.write import write
from opgraft._interface.base_array import BaseArray, with_in_place_operators
from opgraft._interface.inspection import standard_namespace
from opgraft._interface.memory import MemoryMethods
from opgraft._interface.methods import ClassicMethods, NumpyMethods
from opgraft._operators.classic.shapes import reshape
from opgraft._operators.lookup import function_at
from opgraft._operators.watcher import watcher
from opgraft._ops import shape as ops
from opgraft._ops.linalg.products import matmul

_multiplied = inspect.unwrap(matmul.kernel)  # Without what only a gradient needs.
_BASIC = frozenset([int, slice, NoneType, EllipsisType])  # Of keys that NumPy reads as we do.


@with_in_place_operators
class ndarray(NumpyMethods, MemoryMethods):
    """An array with NumPy's semantics that can be differentiated and compiled."""

    __slots__ = ()
    __module__ = "opgraft.numpy"
    _is_numpy = True

    if TYPE_CHECKING:  # jedi does not follow `Self` through a property.
        grad: ndarray

    def __init__(self, shape: ShapeLike, dtype: DTypeLike = None, *, order: str = "C") -> None:
        self._array = _zeros(shape, dtype, order)._array

    def __class_getitem__(cls, parameters: object) -> GenericAlias:
        return GenericAlias(cls, parameters)

    def __hash__(self) -> int:
        """That of its value for a scalar, so that an element finds its number in a dict."""
        value = self.item() if self._array.buffer.is_scalar else math.nan
        return hash(value) if value == value else BaseArray.__hash__(self)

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
        if order not in ("K", None):
            return _asarray(self, dtype, order, copy=copy or None)
        return self if not copy and as_dtype(dtype) == self.dtype else super().astype(dtype)

    def copy(self, order: str = "C") -> Self:  # type: ignore[override]
        """A copy, by default in C order."""
        is_usual = order == "C" and self._array.is_contiguous  # As MXNet's files can say it.
        result = _copy(self) if is_usual else _copy(self, order)
        result._array.buffer.is_scalar = self._array.buffer.is_scalar
        return result

    def flatten(self, order: str = "C") -> Self:
        """The elements as a new vector."""
        return _copy(self.ravel() if order == "C" else self.ravel(order))

    @property
    def real(self) -> Self:
        return _real(self)

    @real.setter
    def real(self, values: ArrayLike) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Self:
        return _imag(self)

    @imag.setter
    def imag(self, values: ArrayLike) -> None:
        self.imag[...] = values

    def partition(self, kth: ShapeLike, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`np.partition`, in place."""
        self[...] = numpy.partition(self, kth, axis, *args, **kwargs)

    def __getitem__(self, key: Any) -> Self:
        if type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key))):
            array = run_view(operator.getitem, self._array, key)
            if array is not NotImplemented:
                self._own()
                return self._of(array)
        return _getitem(self, key)

    @property
    def T(self) -> Self:
        array = run_view(numpy.ndarray.transpose, self._array, None)
        if array is NotImplemented:
            return _reversed(self)
        self._own()
        return self._of(array)

    def reshape(self, *shape: Any, order: str = "C", **options: bool | None) -> Self:
        """The same elements in another shape; if possible, a view."""
        lengths = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
        is_plain = {*map(type, lengths)} == {int} and min(lengths) >= -1 and order == "C"
        if is_plain and not options and self._array.is_contiguous:
            array = run_view(numpy.ndarray.reshape, self._array, lengths)
            if array is not NotImplemented:
                self._own()
                return self._of(array)
        return super().reshape(*shape, order=order, **options)

    def __matmul__(self, other: Any) -> Self:
        if type(other) is type(self):
            array = run_product(_multiplied, self._array, other._array)
            if array is not NotImplemented:
                return self._of(array)
        return super().__matmul__(other)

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

    if TYPE_CHECKING:
        grad: NDArray
        # The result of any operator may be of a sparse class, which has these.
        asscipy: Any
        check_format: Any
        data: Any
        indices: Any
        indptr: Any
        retain: Any

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and len(self._array.actual_shape) > 1 and self._array.is_contiguous:
            array = run_view(operator.getitem, self._array, key)
            if array is not NotImplemented:
                return self._of(untracked(array))
        return _classic_getitem(self, key)

    @property
    def dtype(self) -> type[numpy.generic]:
        """The NumPy scalar class of the elements."""
        return self._array.dtype.type

    @property
    def T(self) -> NDArray:
        return self if self.ndim < 2 else _transpose(self)

    def asscalar(self) -> numpy.generic:
        """The only element, as a NumPy scalar."""
        return self._only("asscalar()").flat[0]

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
            return self._on_my_memory(result)
        except Exception as error:
            raise blame_call(error, "reshape", [self]) from None

    def _viewed(self, reshaped: Self, inplace: bool) -> Self:
        return self._on_my_memory(reshaped._array) if inplace else reshaped

    def _on_my_memory(self, reshaped: Array) -> Self:
        """A view. A strided array from `mx.np` may have none, and gives a read-only copy."""
        top = watcher()  # It must not take this for the user's use of a shape.
        shape = call_traced(top.below if top else state.tracer, lambda: reshaped.shape)
        result = untracked(share(reshaped, self._array, ops.reshape, shape=shape))
        is_lost = self.stype == "default" and result.base is None and not self._array.is_contiguous
        return self._of(result.protected() if is_lost else result)

    def _at(self, index: int) -> NDArray:
        return self[index]

    def _slice(self, start: int | None, stop: int | None) -> NDArray:
        return self[start:stop]

    def __repr__(self) -> str:
        shape = "x".join(map(str, self._array.actual_shape))
        return f"\n{self._array.dense('repr()')}\n<{type(self).__name__} {shape} @{self.device}>"


_transpose, _cast = function_at("nd.transpose"), function_at("nd.cast")
_reshape, _sort = function_at("nd.reshape"), function_at("np.sort")
_zeros, _asarray, _copy = map(function_at, ("np.zeros", "np.asarray", "np.copy"))
_getitem, _reversed = function_at("np._internal.getitem"), function_at("np.transpose")
_real, _imag = function_at("np.real"), function_at("np.imag")
ARRAY_CLASSES.update({(True, "default"): ndarray, (False, "default"): NDArray})
_classic_getitem = function_at("nd._internal._getitem")
