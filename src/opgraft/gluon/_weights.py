"""Giving parameters the arrays of a file: all of them, or if anything is wrong, none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, MXNetError, RequirementError
from opgraft._core.state import unobserved
from opgraft._core.types import Tensor, as_dtype
from opgraft._operators.classic.sparse import cast_storage
from opgraft._ops.elementwise import astype
from opgraft.gluon._parameter import Devices, Parameter, devices_of

_LISTED = 8


def raw_values(parameters: Mapping[str, Parameter]) -> dict[str, Tensor]:
    return {
        name: each._array(each.list_ctx()[0]).read("save()") for name, each in parameters.items()
    }


def without_roles(arrays: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays, without the `arg:` or `aux:` that an exported model's names begin with."""
    return {
        name[4:] if name.startswith(("arg:", "aux:")) else name: as_array(x)
        for name, x in arrays.items()
    }


def load_into(
    parameters: Mapping[str, Parameter],
    arrays: Mapping[str, Array],
    origin: str,
    devices: Devices,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """A parameter that is shared under several names needs an array under only one of them."""
    if dtype_source not in ("current", "saved"):
        raise ArgumentError(f"dtype_source must be 'current' or 'saved', not {dtype_source!r}")
    found = {each: name for name, each in parameters.items() if name in arrays}
    missing = [name for name, each in parameters.items() if each not in found]
    if missing and not allow_missing:
        raise RequirementError(
            f"{origin} has no array for {listed(missing)}; it has {listed(arrays)}. To load just "
            "the others, pass allow_missing=True"
        )
    if (extra := [name for name in arrays if name not in parameters]) and not ignore_extra:
        raise RequirementError(
            f"{origin} has {listed(extra)}, for which there is no parameter among "
            f"{listed(parameters)}. To skip them, pass ignore_extra=True"
        )
    for parameter, name in found.items():
        _require_fit(parameter, arrays[name], f"{name} in {origin}", cast_dtype)
    places = None if devices is None else devices_of(devices)
    keeps_dtype = dtype_source == "current"
    ready = {
        parameter: _converted(parameter, arrays[name], f"{name} in {origin}", keeps_dtype)
        for parameter, name in found.items()
    }
    for parameter, array in ready.items():
        parameter._load(array, places, keeps_dtype)


def _converted(parameter: Parameter, array: Array, what: str, keeps_dtype: bool) -> Array:
    """The array as the parameter stores it, so that nothing can fail once loading has begun."""
    try:
        with unobserved():
            array = astype(array, as_dtype(parameter.dtype)) if keeps_dtype else array
            return (
                array if array.stype == parameter._stype else cast_storage(array, parameter._stype)
            )
    except (MXNetError, MemoryError, ValueError) as error:
        raise ArgumentError(f"{what} cannot be stored in its parameter: {error}") from None


def _require_fit(parameter: Parameter, array: Array, what: str, cast_dtype: bool) -> None:
    shape, wanted = array.actual_shape, parameter._shape
    if wanted is not None and (
        len(wanted) != len(shape)
        or any(n not in (None, m) for n, m in zip(wanted, shape, strict=True))
    ):
        raise RequirementError(f"{what} has shape {shape}, but the parameter has {parameter.shape}")
    if array.dtype != as_dtype(parameter.dtype) and not cast_dtype:
        raise RequirementError(
            f"{what} is {array.dtype}, but the parameter is {as_dtype(parameter.dtype)}; to "
            "convert it, pass cast_dtype=True"
        )


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return (", ".join(names[:_LISTED]) or "nothing") + more
