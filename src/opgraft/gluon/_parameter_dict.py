"""Parameters by name."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import numpy
from numpy.typing import ArrayLike

from opgraft import initializer
from opgraft._arrays.dialect import dialect
from opgraft._arrays.files import load_named, save_named
from opgraft._arrays.host import values_of
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._core.types import as_dtype
from opgraft._formats.files import Path, as_path
from opgraft.gluon._parameter import Constant, Devices, Init, Parameter
from opgraft.gluon._weights import load_into, raw_values, without_roles


class ParameterDict:
    """Parameters whose names start with `prefix`. `get` looks in `shared` before making one."""

    __module__ = "opgraft.gluon.parameter"

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}
        self._by_path: dict[str, Parameter] = {}  # The same, if they were collected from a block.

    @property
    def prefix(self) -> str:
        return self._prefix

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def keys(self) -> KeysView[str]:
        return self._params.keys()

    def values(self) -> ValuesView[Parameter]:
        return self._params.values()

    def items(self) -> ItemsView[str, Parameter]:
        return self._params.items()

    def __repr__(self) -> str:
        lines = "".join(f"  {parameter}\n" for parameter in self.values())
        return f"{self._prefix} (\n{lines})".lstrip()

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """The parameter `prefix + name`, made with these arguments if there is none yet."""
        parameter = self._find(name)
        if parameter is None:
            return self._added(Parameter(self._prefix + name, **kwargs))
        parameter.shape = kwargs.get("shape")
        if "dtype" in kwargs and as_dtype(kwargs["dtype"]) != as_dtype(parameter.dtype):
            raise RequirementError(f"{parameter} exists already, and is not {kwargs['dtype']}")
        for key in kwargs.keys() & {"grad_req", "lr_mult", "wd_mult"}:
            if kwargs[key] not in (None, present := getattr(parameter, key)):
                raise RequirementError(f"{parameter} exists already, with {key}={present!r}")
        if parameter.init is None:
            parameter.init = kwargs.get("init")
        return parameter

    def get_constant(self, name: str, value: ArrayLike | None = None) -> Parameter:
        """The constant `prefix + name`, made from `value` if there is none yet."""
        parameter = self._find(name)
        if parameter is None:
            if value is None:
                raise KeyError(
                    f"there is no constant {self._prefix + name!r}; give a value to make it"
                )
            parameter = self._added(Constant(self._prefix + name, value))
        elif value is not None and not _is_constant(parameter, value):
            raise RequirementError(f"{parameter} exists already, and is not that constant")
        return parameter

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        """Add the parameters of `other`."""
        for name, parameter in other.items():
            if self._params.get(name, parameter) is not parameter:
                raise RequirementError(
                    f"two different parameters are named {name!r}; change a prefix"
                )
        self._params.update(other.items())

    def initialize(
        self,
        init: Init = None,
        ctx: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        device: Devices = None,
    ) -> None:
        """Initialize each parameter, with `init` unless it has an initializer of its own."""
        if verbose:
            init = initializer.create(init or "uniform").set_verbosity(True)
        for parameter in dict.fromkeys(self.values()):
            parameter.initialize(None, ctx or device, init, force_reinit)

    def zero_grad(self) -> None:
        for parameter in self.values():
            parameter.zero_grad()

    def reset_ctx(self, ctx: Devices = None, *, device: Devices = None) -> None:
        for parameter in self.values():
            parameter.reset_ctx(ctx or device)

    reset_device = reset_ctx

    def list_ctx(self) -> list[Device]:
        return list({device: None for each in self.values() for device in each.list_ctx()})

    def setattr(self, name: str, value: object) -> None:
        """Set an attribute, such as `grad_req`, of every parameter."""
        for parameter in self.values():
            setattr(parameter, name, value)

    def save(self, filename: Path, strip_prefix: str = "") -> None:
        """Write the values under the parameters' full names, less `strip_prefix`."""
        if strays := [name for name in self if not name.startswith(strip_prefix)]:
            raise ArgumentError(f"{strays[0]!r} does not start with {strip_prefix!r}")
        named = {name.removeprefix(strip_prefix): each for name, each in self.items()}
        save_named(filename, raw_values(named), mode.shape)

    def load(
        self,
        filename: Path,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """`load_dict`, from a file of `save` or `export`."""
        flags = allow_missing, ignore_extra, restore_prefix, as_path(filename)
        self.load_dict(load_named(filename), ctx, *flags, cast_dtype, dtype_source)

    def load_dict(
        self,
        param_dict: Mapping[str, ArrayLike | Array],
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Take arrays by name, with `restore_prefix` put before each. An error changes nothing."""
        arrays = {restore_prefix + name: x for name, x in without_roles(param_dict).items()}
        flags = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(self._params, arrays, filename or "the dict", ctx, *flags)

    def _added(self, parameter: Parameter) -> Parameter:
        self._params[parameter.name] = parameter
        if dialect.is_2:
            parameter._hidden_prefix = self._prefix
            parameter.name = parameter.name.removeprefix(self._prefix)
        return parameter

    def _find(self, name: str) -> Parameter | None:
        name = self._prefix + name
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)


def _is_constant(parameter: Parameter, value: ArrayLike) -> bool:
    if not isinstance(parameter, Constant):
        return False
    present = values_of(parameter.value)
    return numpy.array_equal(present, values_of(value).astype(present.dtype))
