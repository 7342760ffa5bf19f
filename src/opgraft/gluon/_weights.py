"""Giving parameters the arrays of a file: all of them, or if anything is wrong, none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from numpy.typing import ArrayLike

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import RequirementError
from opgraft._core.types import Tensor
from opgraft.gluon._parameter import Devices, Parameter, devices_of, is_dtype_kept

_LISTED = 8


def raw_values(parameters: Mapping[str, Parameter]) -> dict[str, Tensor]:
    return {
        name: each._array(each.list_ctx()[0]).read("save()") for name, each in parameters.items()
    }


def without_roles(arrays: Mapping[str, ArrayLike | Array]) -> dict[str, Array]:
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
    keeps_dtype = is_dtype_kept(dtype_source)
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
    ready = {
        parameter: parameter._fitted(arrays[name], f"{name} in {origin}", cast_dtype, keeps_dtype)
        for parameter, name in found.items()
    }
    places = None if devices is None else devices_of(devices)
    for parameter, array in ready.items():
        parameter._load(array, places, keeps_dtype)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return (", ".join(names[:_LISTED]) or "nothing") + more
