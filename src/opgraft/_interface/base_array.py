"""What `NDArray` and `ndarray` have in common."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, Self, TypeVar

import numpy

from opgraft._arrays import dlpack, indexing
from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Handle, blame_call, wrap
from opgraft._arrays.likes import ArrayLike, DTypeLike
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, Order, from_host
from opgraft._core.backward import attach_grad, attached_grad, backward, mark_variable
from opgraft._core.device import Device, accelerator, usable_device
from opgraft._core.errors import ArgumentError, KindError, describe
from opgraft._core.op import BUILT_IN
from opgraft._core.state import state
from opgraft._core.types import Shape
from opgraft._core.write import update, write
from opgraft._interface.methods import ARITHMETIC, ArrayOrSymbol
from opgraft._operators.gate import assign
from opgraft._operators.lookup import function_at
from opgraft._operators.numpy.creation import copied
from opgraft._operators.watcher import watcher

ArrayClass = TypeVar("ArrayClass", bound="BaseArray")


class NotAScalarError(ArgumentError, TypeError):
    """An array stands for one number. `bool` raises a `ValueError`, and `float` a `TypeError`."""


class BaseArray(ArrayOrSymbol, Handle):
    """An array of either front end."""

    __slots__ = ()

    # What the array is.

    @property
    def shape(self) -> Shape:
        return self._array.shape

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return math.prod(self._array.shape)

    @property
    def stype(self) -> str:
        """How it is stored: "default", "csr" or "row_sparse"."""
        return self._array.stype

    @property
    def device(self) -> Device:
        return self._array.buffer.device

    context = ctx = device
    writable = True

    def __len__(self) -> int:
        if self.ndim == 0:
            raise KindError("a 0-d array has no length")
        return self.shape[0].__index__()

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __hash__(self) -> int:
        return id(self) // 16

    # Reading values.

    def asnumpy(self) -> numpy.ndarray:
        """A copy of the values as a NumPy array."""
        return self._array.dense("asnumpy()").copy()

    def to_numpy(self) -> numpy.ndarray:
        """`numpy.asarray(self)`. Matplotlib takes a matrix without this for a list of rows."""
        return self.__array__()

    def tolist(self) -> Any:
        return self._array.dense("tolist()").tolist()

    def item(self, *position: int | tuple[int, ...]) -> Any:
        """One element as a Python number; with no position, the only one."""
        if not position:
            return self._only("item()").item()
        try:
            return self._array.dense("item()").item(*position)
        except Exception as error:
            raise blame_call(error, "item", [self]) from None

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> numpy.ndarray:
        if copy is False:
            raise ArgumentError("numpy.asarray copies an array; share it with numpy.from_dlpack")
        return numpy.array(self._array.exported("numpy.asarray()"), dtype)

    def __bool__(self) -> bool:
        return self._array.dense("bool()").size != 0 and bool(self._only("bool()").item())

    def __float__(self) -> float:
        self._array.escape("float()")
        return float(self._only("float()").item())

    def __int__(self) -> int:
        return int(self._only("int()").item())

    def __complex__(self) -> complex:
        self._array.escape("complex()")
        return complex(self._only("complex()").item())

    def __index__(self) -> int:
        if self._array.dtype.kind not in "iu" or math.prod(self._array.actual_shape) != 1:
            raise KindError(f"only a single integer can be an index, not {describe(self._array)}")
        return int(self)

    def __contains__(self, value: object) -> bool:
        return value in self._array.dense("in")

    def _only(self, how: str) -> Any:
        data = self._array.dense(how)
        if data.size != 1:
            raise NotAScalarError(
                f"{how} needs an array of one element, not {describe(data)}; reduce it first"
            )
        return data

    def wait_to_read(self) -> None:
        """Wait for its GPU. On the CPU every operation has finished by the time that it returns."""
        if self.device._is_gpu:
            accelerator(self.device).wait()

    wait_to_write = wait_to_read

    # Writing and copying.

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        try:
            if watcher() is None:
                indexing.setitem(self._array, key, value)
            else:  # An export must see it as one operator.
                write(self._array, _with_item(self, key, value)._array)
        except Exception as error:
            raise blame_call(error, "item assignment", (self, value)) from error.__cause__

    def slice_assign(
        self,
        rhs: ArrayLike,
        begin: Sequence[int | None],
        end: Sequence[int | None],
        step: Sequence[int | None] | None,
    ) -> Self:
        """Write an array or a number to the slice with these bounds on each axis."""
        steps = step or [None] * len(begin)
        self[tuple(itertools.starmap(slice, zip(begin, end, steps, strict=True)))] = rhs
        return self

    def slice_assign_scalar(
        self,
        value: ArrayLike,
        begin: Sequence[int | None],
        end: Sequence[int | None],
        step: Sequence[int | None] | None,
    ) -> Self:
        """`slice_assign` of a number."""
        return self.slice_assign(value, begin, end, step)

    def copyto(self, other: BaseArray | Device) -> Any:
        """Copy into an array of this shape, or to a device."""
        if isinstance(other, Device):
            return wrap(copied(self._array, other), self._is_numpy)
        if not isinstance(other, Handle):
            raise KindError(f"copyto needs an array or a device, not {type(other).__name__}")
        if other._array.actual_shape != self._array.actual_shape:
            raise ArgumentError(f"cannot copy {describe(self._array)} to {describe(other._array)}")
        assign(other._array, self._array)
        return other

    def tostype(self, stype: str) -> Any:
        """A copy that is stored as "default", "csr" or "row_sparse"."""
        return _cast_storage(self, stype)

    def to_device(self, device: Device, *, stream: None = None) -> Self:
        """This array if it is on `device`, otherwise a copy there."""
        if stream is not None:
            raise ArgumentError("a copy runs on the device's current stream; leave out `stream`")
        return self if usable_device(device) == self.device else self.copyto(device)

    def as_in_context(self, context: Device) -> Self:
        """`to_device`, by its older name."""
        return self.to_device(context)

    def as_in_ctx(self, ctx: Device) -> Self:
        """`to_device`, by the name that `mx.np` first gave it."""
        return self.to_device(ctx)

    def as_np_ndarray(self) -> Any:
        """The same array, memory and gradient, with NumPy's semantics."""
        return wrap(self._array, True)

    def as_nd_ndarray(self) -> Any:
        """The same array, memory and gradient, with the classic semantics."""
        return wrap(self._array, False)

    def __copy__(self) -> Self:
        copy = copied(self._array)
        copy.buffer.is_scalar = self._array.buffer.is_scalar
        return self._of(copy)

    def __deepcopy__(self, _memo: dict[int, object]) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        self._array.escape("pickle")
        return {"data": self._array.read("pickle"), "device": self.device}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        order: Order = "K" if self._is_numpy else "C"
        self._array = from_host(stored["data"], None, stored["device"], order)

    def __dlpack__(self, **options: object) -> Any:
        # CuPy exports only from the current device, whose stream it makes the consumer's wait for.
        with accelerator(self.device) if self.device._is_gpu else nullcontext():
            return dlpack.exposed(self._array).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (dlpack.CUDA, self.device.device_id) if self.device._is_gpu else dlpack.HOST_DEVICE

    def to_dlpack_for_write(self) -> object:
        """A DLPack capsule on this array's memory."""
        return self.__dlpack__()

    to_dlpack_for_read = to_dlpack_for_write

    # Gradients.

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this array a variable, whose gradient `backward` writes or adds to `grad`.

        If it was computed under `record()`, dialect 1.9 cuts the graph here and 2.0 does not.
        """
        attach_grad(self._array, grad_req, stype, cuts=not dialect.is_2)

    def drop_grad(self) -> None:
        """Let go of the attached gradient. What is recorded behind the array stays."""
        mark_variable(self._array, None, "null", cuts=False)

    @property
    def grad(self) -> Self | Any:  # With None, checkers would refuse `x.grad.sum()`.
        """The gradient that is attached, or None."""
        grad = attached_grad(self._array)
        return None if grad is None else wrap(grad, self._is_numpy)

    @property
    def _fresh_grad(self) -> bool:
        """Whether a backward has reached the gradient since an optimizer last used it."""
        return self._array.variable is not None and self._array.variable.is_fresh

    @_fresh_grad.setter
    def _fresh_grad(self, is_fresh: bool) -> None:
        if self._array.variable is not None:
            self._array.variable.is_fresh = bool(is_fresh)

    def detach(self: ArrayClass) -> ArrayClass:
        """An array on the same memory through which no gradient flows."""
        return self._of(self._array.detached())

    def backward(
        self, out_grad: ArrayLike | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute the gradients of the variables behind this array; by default, of its sum."""
        head = None if out_grad is None else as_array(out_grad)
        backward([self._array], [head], retain_graph=retain_graph, train_mode=train_mode)


_cast_storage = function_at("nd.cast_storage")
_with_item = function_at("nd._internal._setitem")


def _in_place(method: str, name: str) -> Callable[[BaseArray, object], BaseArray]:
    op = BUILT_IN[name] if ARITHMETIC[method][1] else None

    def operate(self: BaseArray, other: object) -> BaseArray:
        x, y = self._array, other._array if isinstance(other, Handle) else other
        if x.buffer.is_scalar and self._is_numpy:  # It is a value, so the name gets another.
            result = getattr(self, f"__{method}__")(other)
            if result is not NotImplemented and not (
                state.recording or state.tape.scope or result.ndim
            ):
                result._array.entry = x.entry  # As any array does that is written unrecorded.
            return result
        is_alike = type(y) in (int, float) or (type(y) is Array and y.dtype == x.dtype)
        try:
            if op is not None and is_alike and x.dtype.kind == "f" and x.stype == "default":
                update(x, op, y)
                return self
            result = getattr(self, f"__{method}__")(other)
            if result is NotImplemented:
                return result
            assign(x, result._array, loosely=False)
        except Exception as error:
            raise blame_call(error, f"in-place {name}", (self, other)) from error.__cause__
        return self

    return operate


def with_in_place_operators(cls: type[ArrayClass]) -> type[ArrayClass]:
    for method, (name, _) in ARITHMETIC.items():
        # MXNet's `NDArray` has no `**=`, so there the line leaves the old array as it is.
        if hasattr(cls, f"__{method}__") and (cls._is_numpy or method != "pow"):
            setattr(cls, f"__i{method}__", _in_place(method, name))
    return cls
