"""The two public classes of dense array."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.errors import ArgumentError, blame
from opgraft._core.types import FLOAT32, DType, as_dtype
from opgraft._core.write import write
from opgraft._frontend.base_array import BaseArray, with_in_place_operators
from opgraft._frontend.classic.shapes import reshape
from opgraft._frontend.handle import ARRAY_CLASSES
from opgraft._frontend.methods import ClassicMethods, NumpyMethods
from opgraft._frontend.namespace import function_at
from opgraft._frontend.naming import scopes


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

    def astype(self, dtype: Any, *args: Any, copy: bool = True, **kwargs: Any) -> Any:
        """The array converted to `dtype`; without `copy`, itself if it has that dtype."""
        is_same = not copy and as_dtype(dtype) == self.dtype
        return self if is_same else super().astype(dtype, *args, **kwargs)

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        self[...] = value

    def sort(self, axis: int = -1, kind: Any = None) -> None:
        """Sort in place."""
        write(self._array, _sort(self, axis, kind)._array)

    def __repr__(self) -> str:
        data = self._array.dense("repr()")
        parts = [numpy.array2string(data, separator=", ", prefix="array(")]
        if data.size == 0 and data.ndim != 1:
            parts.append(f"shape={data.shape}")
        if data.dtype != FLOAT32 and data.dtype.kind != "b":
            parts.append(f"dtype={data.dtype}")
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
    def dtype(self) -> Any:
        """The NumPy scalar class of the elements."""
        return self._array.dtype.type

    @property
    def T(self) -> Any:
        return self if self.ndim < 2 else _transpose(self)

    def asscalar(self) -> Any:
        """The only element, as a NumPy scalar."""
        return self._only("asscalar()")

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """The array converted to `dtype`; without `copy`, itself if it has that dtype."""
        return self if not copy and as_dtype(dtype) == self._array.dtype else _cast(self, dtype)

    def copy(self) -> Any:
        return self.copyto(self.device)

    def reshape(self, *lengths: Any, shape: Any = None, reverse: bool = False) -> NDArray:
        """A view of the same memory in another shape; see `nd.reshape` for the codes."""
        if bool(lengths) == (shape is not None):
            raise ArgumentError("give the new shape once, by position or as `shape`")
        codes = shape if not lengths else lengths[0] if len(lengths) == 1 else lengths
        try:
            if scopes.recorder is None:
                result = reshape(self._array, codes, reverse)
            else:  # An export must see it as one operator.
                result = _reshape(self, codes, reverse)._array
            return self._of(result.share(self._array, 0))
        except Exception as error:
            raise blame(error, "reshape", [self]) from None

    def __repr__(self) -> str:
        shape = "x".join(map(str, self._array.actual_shape))
        return f"\n{self._array.dense('repr()')}\n<{type(self).__name__} {shape} @{self.device}>"


_transpose, _cast = function_at("nd.transpose"), function_at("nd.cast")
_reshape, _sort = function_at("nd.reshape"), function_at("np.sort")
ARRAY_CLASSES.update({(True, "default"): ndarray, (False, "default"): NDArray})
