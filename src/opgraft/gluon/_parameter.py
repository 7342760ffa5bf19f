"""A block's weight: its array, its gradient, and how it gets its first values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from opgraft import initializer
from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, zeros_on
from opgraft._core.backward import REQUESTS, is_fresh, mark_variable
from opgraft._core.device import HOST, UNPLACED, Device, current_device, usable_device
from opgraft._core.errors import ArgumentError, MXNetError, RequirementError, warn_once
from opgraft._core.process.locks import Lock
from opgraft._core.state import changed, state, unobserved
from opgraft._core.transfer import brought_to
from opgraft._core.types import FLOAT32, STYPE_CODES, Shape, TensorType, as_dtype
from opgraft._core.write import write
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._operators.classic.sparse import cast_storage, retain
from opgraft._operators.gate import assign
from opgraft._operators.numpy.creation import copied
from opgraft._ops.elementwise import astype
from opgraft._ops.widening import added
from opgraft._symbol.composition import Deferred, variable
from opgraft._symbol.making import var
from opgraft._symbol.naming import scopes
from opgraft.gluon._parameter_internals import ParameterInternals

Devices = Device | Sequence[Device] | None
Init = initializer.Initializer | str | None  # A string is a registered name, or JSON.
_initializing = Lock()  # Several threads may make a block's first call together.


class DeferredInitializationError(MXNetError):
    """A parameter was used before a first call had settled its shape."""

    __module__ = "opgraft.gluon.parameter"


class _StaleGradientError(MXNetError, UserWarning):
    """MXNet raises a `UserWarning` here, so programs may catch one."""


class Parameter(ParameterInternals):
    """An array that a block learns. A length of 0 or -1 in `shape` is settled by the first call."""

    __module__ = "opgraft.gluon.parameter"
    _hidden_prefix = ""  # In dialect 2.0 `name` lacks the block's prefix.
    _on_first_values: Callable[[Parameter], None] | None = None  # Runs before they are used.

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = FLOAT32.type,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Init = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        if not {stype, grad_stype} <= STYPE_CODES.keys():
            raise RequirementError(f"a storage type must be one of {', '.join(STYPE_CODES)}")
        if state.tracer is not None:
            state.tracer.storing("a new parameter")
        self.name, self.lr_mult, self.wd_mult, self.init = name, lr_mult, wd_mult, init
        self._arrays: dict[Device, Array] = {}
        self._pending: tuple[Init, Init, list[Device]] | None = None  # What `initialize` was given.
        self._shape: Shape | None = None
        self._dtype, self._stype, self._grad_stype = dtype, stype, grad_stype
        self._allow_deferred_init, self._differentiable = allow_deferred_init, differentiable
        self._variable: Symbol | None = None
        self._grad_req = ""
        self.shape, self.grad_req = shape, grad_req

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self.dtype})"

    @property
    def shape(self) -> Any:
        """None if nothing is known. Setting it may only fill in what is not known."""
        if self._shape is None:
            return None
        return tuple((-1 if mode.shape else 0) if n is None else n for n in self._shape)

    @shape.setter
    def shape(self, shape: int | Sequence[int] | None) -> None:
        if shape is None:
            return
        lengths = [int(n or 0) for n in (shape if isinstance(shape, Sequence) else [shape])]
        new = [n if n > 0 else None for n in lengths]
        old = new if self._shape is None else self._shape
        if len(old) != len(new) or any(a and b and a != b for a, b in zip(old, new, strict=True)):
            raise RequirementError(
                f"{self._full_name} has shape {self.shape}, which {tuple(lengths)} contradicts"
            )
        self._shape = tuple(a or b for a, b in zip(old, new, strict=True))

    @property
    def dtype(self) -> DTypeLike | None:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    @property
    def grad_req(self) -> str:
        """What backward does with the gradient: "write", "add" or "null"."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if request not in REQUESTS:
            raise RequirementError(
                f"grad_req must be one of {', '.join(REQUESTS)}, not {request!r}"
            )
        request = request if self._differentiable else "null"
        if request != self._grad_req:
            self._grad_req = request
            for array in self._arrays.values():
                self._attach_grad(array)

    def initialize(
        self,
        init: Init = None,
        ctx: Devices = None,
        default_init: Init = None,
        force_reinit: bool = False,
        *,
        device: Devices = None,
    ) -> None:
        """Make the arrays, or if the shape is not known yet, arrange for the first call to."""
        with _initializing.here():
            if force_reinit or not self._arrays:
                self._initialize(init, default_init, ctx or device)
                return
        warn_once(f"{self._full_name} is initialized already; to redo it, pass force_reinit=True")

    def _initialize(self, init: Init, default_init: Init, devices: Devices) -> None:
        if not self._is_sized and not self._allow_deferred_init:
            raise ArgumentError(
                f"{self._full_name} has shape {self.shape}; complete it, or allow_deferred_init"
            )
        fallback = initializer.Uniform() if default_init is None else default_init
        chosen = next(each for each in (init, self.init, fallback) if each is not None)
        self._arrays, self._pending = {}, (chosen, fallback, devices_of(devices))
        if self._is_sized:
            self._finish_deferred_init()

    def data(self, ctx: Device | None = None, *, device: Device | None = None) -> BaseArray:
        """The array on a device."""
        return wrap(self._array(ctx or device))

    def list_data(self) -> list[BaseArray]:
        return [self.data(device) for device in self.list_ctx()]

    def row_sparse_data(self, row_id: ArrayLike) -> BaseArray:
        """A row-sparse array of just the given rows, whose gradient goes to this parameter."""
        ids = as_array(row_id)
        return self._rows(ids, ids.buffer.device if len(self._arrays) > 1 else None)

    def list_row_sparse_data(self, row_id: ArrayLike) -> list[BaseArray]:
        return [self._rows(as_array(row_id), device) for device in self.list_ctx()]

    def _rows(self, ids: Array, device: Device | None) -> BaseArray:
        array = self._array(device)
        rows = retain(array, ids)
        # The rows stand for the whole parameter, as in MXNet, even if they are fetched unrecorded.
        rows.entry, rows.variable = rows.entry or array.entry, array.variable
        return wrap(rows)

    def grad(self, ctx: Device | None = None, *, device: Device | None = None) -> BaseArray:
        """The gradient on a device."""
        array = self._array(ctx or device)
        variable = array.variable
        if variable is None:
            raise MXNetError(f"{self._full_name} has no gradient, because its grad_req is 'null'")
        if state.tracer is not None:
            state.tracer.require(variable, lambda: array.variable is variable)
        return wrap(variable.grad)

    def list_grad(self) -> list[BaseArray]:
        return [self.grad(device) for device in self.list_ctx()]

    def list_ctx(self) -> list[Device]:
        """The devices that it is initialized on."""
        if not self._arrays and self._pending is None:
            raise self._uninitialized()
        return list(self._arrays) or self._pending[2]  # type: ignore[index]

    list_device = list_ctx

    def set_data(self, data: ArrayLike) -> None:
        """Give it these values, on all its devices."""
        self.list_ctx()
        source = as_array(data)
        self.shape = source.actual_shape
        if self._pending is not None:
            self._place(source, self._pending[2])
        with changed(recording=False):
            for array in self._arrays.values():
                assign(array, source)

    def _guard(self) -> None:
        """Rewritten code watches the attributes that it reads, so a trace needs no more."""

    def _is_due(self, ignore_stale_grad: bool) -> bool:
        """Whether a trainer is to update it."""
        if state.tracer is not None:
            request = self._grad_req
            state.tracer.require(guard := lambda: self._grad_req == request, guard)
        if self._grad_req == "null":
            return False
        fresh = sum(map(is_fresh, self._arrays.values()))
        if ignore_stale_grad or 0 < fresh == len(self._arrays):
            return fresh > 0
        self._array(self.list_ctx()[0])  # Raises if it has no values yet.
        raise _StaleGradientError(
            f"no backward has reached {self.name} since the last step. If the model does not "
            "always use it, call step(batch_size, ignore_stale_grad=True)"
        )

    def _sum_over_devices(self) -> None:
        if len(self._arrays) > 1:
            variables = [array.variable for array in self._arrays.values() if array.variable]
            first, *others = (each.grad for each in variables if each.is_fresh)
            with changed(recording=False):
                total = added([first, *(brought_to(x, first.buffer.device) for x in others)])
                for each in variables:
                    write(each.grad, total)

    def _finish_step(self, weight: Handle) -> None:
        """In a trace: give the other devices the new `weight`, and use up the gradients."""
        with changed(recording=False):
            for array in self._arrays.values():
                if array is not weight._array:
                    write(array, weight._array)
                from opgraft._python.places import Attribute  # The tracer loads late.

                state.session.write(Attribute(array.variable, "is_fresh"), False)

    def zero_grad(self) -> None:
        for array in self._arrays.values():
            if array.variable is not None:
                with changed(recording=False):
                    assign(array.variable.grad, self._zeros(self._grad_stype))

    def reset_ctx(self, ctx: Devices = None, *, device: Devices = None) -> None:
        """Move it to other devices."""
        ctx = ctx or device
        if not self._arrays and self._pending is None:  # GluonCV catches this as a ValueError.
            raise ArgumentError(str(self._uninitialized()))
        first = self.list_ctx()[0]
        if self._pending is None:
            self._place(self._arrays[first], devices_of(ctx))
        else:
            self._pending = (*self._pending[:2], devices_of(ctx))

    reset_device = reset_ctx

    def cast(self, dtype: DTypeLike) -> None:
        """Convert its values and gradient to `dtype`."""
        as_dtype(dtype)
        self._dtype, self._variable = dtype, None
        if self._arrays:
            self._place(next(iter(self._arrays.values())), list(self._arrays))

    def var(self) -> Symbol:
        """The symbol that stands for it."""
        if scopes.evaluating:
            return self._carried(mode.array)
        if self._variable is None:
            self._variable = self._describe(self._full_name)
        return self._variable.as_np_ndarray() if mode.array else self._variable

    def __getstate__(self) -> dict[str, object]:
        arrays = {device: wrap(array, False) for device, array in self._arrays.items()}
        return {**vars(self), "_arrays": arrays, "_variable": None, "_on_first_values": None}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)
        if stored["_arrays"]:
            self._place(next(iter(stored["_arrays"].values()))._array, list(stored["_arrays"]))

    @property
    def _full_name(self) -> str:
        return self._hidden_prefix + self.name

    @property
    def _is_sized(self) -> bool:
        return self._shape is not None and None not in self._shape

    def _array(self, device: Device | None = None) -> Array:
        if not self._arrays and self._pending is not None and self._is_sized:
            self._finish_deferred_init()
        if not (arrays := self._arrays):
            raise self._uninitialized()
        if device is None:
            device = next(iter(arrays)) if len(arrays) == 1 else current_device()
        if device not in arrays:
            raise MXNetError(
                f"{self._full_name} is not on {device}, but on {list(arrays)}; use reset_ctx"
            )
        if state.tracer is not None:
            state.tracer.require(self, lambda: self._arrays is arrays)
        return arrays[device]

    def _as_input(self, device: Device | None) -> Array:
        """What `hybrid_forward` is given. A subclass that overrides `data` decides that."""
        if type(self).data is Parameter.data:
            return self._array(device)
        return self.data(device)._array

    def _carried(
        self,
        is_numpy: bool,
        device: Device | None = None,
        infer: Callable[[], Mapping[str, Shape]] = dict,
    ) -> Symbol:
        """A symbol that carries its array, or the means to make it.

        `infer` gives shapes by name, in case the first operator to use it cannot tell.
        """

        def finish(shape: Shape | None) -> Array:
            if shape is None and not self._is_sized:
                shape = infer().get(self._full_name)
            self._finish_deferred_init(shape)
            return self._as_input(device)

        is_deferred = self._pending is not None and not self._is_sized
        value = Deferred(finish) if is_deferred else self._as_input(device)
        return variable(self._full_name, is_numpy, value=value)

    def _describe(self, name: str) -> Symbol:
        """A new variable with its attributes. An initializer that has no JSON is left out."""
        init = self.init if isinstance(self.init, str) else None
        if self.init is not None and hasattr(self.init, "dumps") and not isinstance(self, Constant):
            with suppress(TypeError):
                init = self.init.dumps()
        return var(
            name, None, self.shape, self.lr_mult, self.wd_mult, self.dtype, init, self._stype
        )

    def _fitted(self, array: Array, what: str, cast_dtype: bool, keeps_dtype: bool) -> Array:
        """The array as it would be stored, so that nothing can fail once loading has begun."""
        shape, wanted, dtype = array.actual_shape, self._shape, as_dtype(self.dtype)
        if wanted is not None and (
            len(wanted) != len(shape)
            or any(n not in (None, m) for n, m in zip(wanted, shape, strict=True))
        ):
            raise RequirementError(f"{what} has shape {shape}, but the parameter has {self.shape}")
        if array.dtype != dtype and not cast_dtype:
            raise RequirementError(
                f"{what} is {array.dtype}, but the parameter is {dtype}; to convert it, pass "
                "cast_dtype=True"
            )
        try:
            with unobserved():
                array = astype(array, dtype) if keeps_dtype else array
                return array if array.stype == self._stype else cast_storage(array, self._stype)
        except (MXNetError, MemoryError, ValueError) as error:
            raise ArgumentError(f"{what} cannot be stored in its parameter: {error}") from None

    def _load_init(
        self, data: BaseArray, ctx: Devices, cast_dtype: bool = False, dtype_source: str = "current"
    ) -> None:
        """MXNet's way to load one parameter, which GluonCV and GluonNLP use."""
        keeps_dtype = is_dtype_kept(dtype_source)
        values = self._fitted(data._array, f"{self.name} in the data", cast_dtype, keeps_dtype)
        self._load(values, None if ctx is None else devices_of(ctx), keeps_dtype)

    def _load(self, values: Array, devices: list[Device] | None, keeps_dtype: bool) -> None:
        """Take values that fit. It keeps the arrays that it has, if their type and place stay."""
        present = self.list_ctx() if self._arrays or self._pending else devices_of(None)
        is_recast = not keeps_dtype and values.dtype != as_dtype(self._dtype)
        self._shape = values.actual_shape
        if is_recast:
            self._dtype, self._variable = values.dtype.type, None
        if is_recast or not self._arrays or (devices or present) != present:
            self._place(values, devices or present)
            return
        with changed(recording=False):
            for array in self._arrays.values():
                assign(array, values)

    def _finish_deferred_init(self, shape: Shape | None = None) -> None:
        with _initializing.here(), unobserved():
            self.shape = shape
            if self._pending is not None:
                if not self._is_sized:
                    raise DeferredInitializationError(
                        f"the shape of {self._full_name}, {self.shape}, does not follow from "
                        "its first use. Give it in full, or set it in the block's "
                        "infer_shape(self, *inputs)"
                    )
                chosen, fallback, devices = self._pending
                values = wrap(self._zeros("default", HOST))
                name = initializer.InitDesc(
                    self.name, {"__init__": chosen}, initializer.create(fallback)
                )
                with HOST:  # So a seed gives the same weights on every device.
                    initializer.create(fallback)(name, values)
                self._place(values._array, devices)
                notify, self._on_first_values = self._on_first_values, None
                if notify is not None:
                    notify(self)

    def _place(self, values: Array, devices: Sequence[Device]) -> None:
        """Make new arrays. Their dictionary is new too, which tells traces that they are stale."""
        with unobserved():
            stored = astype(values, as_dtype(self._dtype))
            # Zeros that were made and freed would be touched when the gradient takes their place.
            if (stored.actual_shape, stored.stype) != (self._shape or (), self._stype):
                assign(stored := self._zeros(self._stype), values)
            arrays = {device: copied(stored, device) for device in devices}
            for array in arrays.values():
                self._attach_grad(array)
        self._arrays, self._pending = arrays, None

    def _attach_grad(self, array: Array) -> None:
        if self._grad_req == "null":
            array.entry = array.variable = None
        else:
            mark_variable(array, self._zeros(self._grad_stype, array.buffer.device), self._grad_req)

    def _zeros(self, stype: str, device: Device = UNPLACED) -> Array:
        return zeros_on(device, TensorType(self._shape or (), as_dtype(self._dtype), stype))

    def _uninitialized(self) -> MXNetError:
        if self._pending is not None:
            return DeferredInitializationError(
                f"{self._full_name} has no values yet, because its shape {self.shape} is settled "
                "by the first call. Call the block on a batch first, or give sizes such as in_units"
            )
        return MXNetError(
            f"{self._full_name} is not initialized; call initialize() on its block first"
        )


class Constant(Parameter):
    """A parameter that never learns: `Constant(name, value)` or `Constant(value)`."""

    __module__ = "opgraft.gluon.parameter"

    def __init__(self, name: Any = "const", value: Any = None) -> None:
        name, value = (name, value) if isinstance(name, str) else ("const", name)
        with unobserved():
            is_ours = hasattr(value, "asnumpy")
            self.value = value if is_ours else wrap(as_array(value, FLOAT32))
        init = initializer.Constant(self.value)
        super().__init__(
            name, "null", self.value.shape, self.value.dtype, init=init, differentiable=False
        )


def devices_of(given: Devices) -> list[Device]:
    return [usable_device(each) for each in (given if isinstance(given, Sequence) else [given])]


def is_dtype_kept(dtype_source: str) -> bool:
    if dtype_source not in ("current", "saved"):
        raise ArgumentError(f"dtype_source must be 'current' or 'saved', not {dtype_source!r}")
    return dtype_source == "current"
