"""The attributes and methods of `mx.np.ndarray` that are about its memory."""

from __future__ import annotations

import math
import os
import pickle
import sys
import weakref
from typing import IO, Any, Self

import numpy

from opgraft._arrays import dlpack
from opgraft._arrays.likes import ArrayLike, DTypeLike, ShapeLike
from opgraft._arrays.promotion import as_shape
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device_data import unwrapped
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import state
from opgraft._core.types import Shape, as_dtype
from opgraft._formats.files import replacing
from opgraft._interface.base_array import BaseArray
from opgraft._interface.flat import flatiter
from opgraft._operators.lookup import function_at
from opgraft._operators.numpy.memory import inspected

_FLAGS = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "O": "owndata",
    "W": "writeable",
    "A": "aligned",
}


class Flags:
    """`ndarray.flags`. Only `writeable` can be set."""

    __slots__ = ("_of",)
    writebackifcopy = False

    def __init__(self, array: Array) -> None:
        self._of = array

    @property
    def owndata(self) -> bool:
        return _root(self._of) is self._of

    @property
    def writeable(self) -> bool:
        return self._of.is_writable

    @writeable.setter
    def writeable(self, is_allowed: bool) -> None:
        array = self._of
        if bool(is_allowed) == array.is_writable:
            return
        step = array.step_from(array.base) if array.base else None
        is_possible = step is None or (step.op.put_back and array.root.is_writable)
        if is_allowed and not (is_possible and array.buffer.is_writable):
            raise ArgumentError("the array is on read-only memory; write to a copy() of it")
        if state.tracer is not None:
            state.tracer.abandon("it sets an array's flags")
        array.layout = array.place._replace(is_writable=bool(is_allowed))

    def __getattr__(self, name: str) -> bool:
        """The others are NumPy's own."""
        inspected(self._of)
        return getattr(unwrapped(self._of.data).flags, name)

    def __getitem__(self, name: str) -> bool:
        return getattr(self, _FLAGS.get(name, name.lower()))

    def __setitem__(self, name: str, value: bool) -> None:
        setattr(self, _FLAGS.get(name, name.lower()), value)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {self[name]}\n" for name in _FLAGS.values())


class MemoryMethods(BaseArray):
    __slots__ = ()

    @property
    def shape(self) -> Shape:
        return self._array.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self._become(_reshape(self, shape, copy=False), "sets an array's shape")

    @property
    def strides(self) -> tuple[int, ...]:
        """For each axis, the bytes from one element to the next."""
        return inspected(self._array).strides

    @property
    def base(self) -> Self | None:
        """The array that owns the memory of this view, or None if this is no view."""
        if (root := _root(self._array)) is self._array:
            return None
        owner = root.owner() if hasattr(root, "owner") else None
        if owner is None or owner._array is not root:
            root.owner = weakref.ref(owner := self._of(root))
        return owner

    @property
    def flags(self) -> Flags:
        return Flags(self._array)

    def setflags(self, write: bool | None = None, align: object = None, uic: object = None) -> None:
        """Forbid writing, or allow it again. Memory is always aligned."""
        if write is not None:
            self.flags.writeable = write

    @property
    def writable(self) -> bool:  # type: ignore[override]
        return self._array.is_writable

    @property
    def flat(self) -> flatiter:
        return flatiter(self)

    @flat.setter
    def flat(self, values: ArrayLike) -> None:
        self.flat[:] = values

    def view(self, dtype: DTypeLike = None, type: type | None = None) -> Self:
        """Another array on the same memory, whose bytes it may read as another dtype."""
        if dtype is self.__class__:
            dtype = None
        if type not in (None, self.__class__):
            raise KindError(f"a view cannot be a {type.__name__}; convert with asnumpy()")
        return self[...] if dtype is None or as_dtype(dtype) == self.dtype else _view(self, dtype)

    def getfield(self, dtype: DTypeLike, offset: int = 0) -> Self:
        """A view of the bytes of each element from `offset` on, as `dtype`."""
        end = offset + as_dtype(dtype).itemsize
        if offset < 0 or end > self.itemsize:
            raise ArgumentError(f"an element has no bytes {offset} to {end}")
        return self[..., None].view("uint8")[..., offset:end].view(dtype)[..., 0]

    def setfield(self, value: ArrayLike, dtype: DTypeLike, offset: int = 0) -> None:
        """Write to `getfield(dtype, offset)`."""
        self.getfield(dtype, offset)[...] = value

    def byteswap(self, inplace: bool = False) -> Self:
        """The array with the bytes of each number reversed."""
        result = self if inplace else self.copy("A")
        for part in (result.real, result.imag) if self.dtype.kind == "c" else (result,):
            octets = part[..., None].view("uint8")
            octets[...] = octets[..., ::-1]
        return result

    def resize(self, *shape: ShapeLike, refcheck: bool = True) -> None:
        """Change the shape in place. The memory is cut short, or lengthened with zeros."""
        if not shape:
            return
        lengths = as_shape(shape[0] if len(shape) == 1 else shape)
        size, order = math.prod(lengths), "F" if self.flags.fnc else "C"
        if not self.flags.forc:
            raise ArgumentError("only a contiguous array can be resized; use np.resize")
        if size == self.size:
            self._become(self.reshape(lengths, order=order), "resizes an array")
            return
        if self._array.base is not None or self._array.buffer.shared:
            raise ArgumentError("an array that does not own its memory cannot be resized")
        if refcheck and state.tracer is None and _references(self._array) > _LONE_BUFFER:
            raise ArgumentError("an array that has views cannot be resized; use np.resize")
        kept = _pad(self.ravel(order)[:size], (0, max(size - self.size, 0)))
        self._become(kept.reshape(lengths, order=order).copy(order), "resizes an array")

    def _become(self, other: Self, what: str) -> None:
        if self._array.variable is not None:
            raise ArgumentError("an array with a gradient attached keeps its shape; use reshape")
        if state.tracer is not None:
            state.tracer.abandon(f"it {what}")
        self._array = other._array

    def tobytes(self, order: Any = "C") -> bytes:
        """The bytes of the elements."""
        data = self._array.exported("tobytes()")
        # The order "A" follows the memory, and a copy from a GPU lies in C order.
        return (numpy.asfortranarray(data) if self.flags.fnc else data).tobytes(order)

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file, as bytes or, with `sep`, as text."""
        if not isinstance(fid, str | bytes | os.PathLike):
            return self._array.dense("tofile()").tofile(fid, sep, format)
        with replacing(os.fsdecode(fid)) as file:
            return self.tofile(file, sep, format)

    def dumps(self) -> bytes:
        """The array's pickle."""
        return pickle.dumps(self)

    def dump(self, file: str | os.PathLike[str] | IO[bytes]) -> None:
        """Write the array's pickle to a file."""
        if not isinstance(file, str | os.PathLike):
            return pickle.dump(self, file)
        with replacing(file) as opened:
            return self.dump(opened)

    @property
    def data(self) -> memoryview:
        """The memory itself, which from now on stays where it is."""
        return self._lent().data

    @property
    def ctypes(self) -> Any:
        """The same, for the `ctypes` module."""
        return self._lent().ctypes

    def _lent(self) -> numpy.ndarray:
        if self.device._is_gpu:
            raise KindError("the array is not in the host's memory; copy it there with asnumpy()")
        return dlpack.exposed(self._array)


def _root(array: Array) -> Array:
    if state.tracer is not None:
        state.tracer.abandon("it asks which array owns some memory")
    return array.root


def _references(array: Array) -> int:
    return sys.getrefcount(array.buffer)


_LONE_BUFFER = _references(Array(Buffer(numpy.empty(1))))
_reshape, _pad, _view = map(function_at, ("np.reshape", "np.pad", "np._internal.view"))
