"""Saving and loading public arrays."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import usable_device
from opgraft._core.device_data import on_host
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import state
from opgraft._core.types import Tensor
from opgraft._formats import archive, arrays, binary
from opgraft._formats.files import FormatError, Path, as_path, reading, replacing


def save(fname: Path, data: object) -> None:
    """Write an array, a list of arrays or a dict of them by name, in MXNet's binary format."""
    with replacing(fname) as file:
        write_binary(file, data, mode.shape)


def load(fname: Path) -> Any:
    """The list or dict of arrays in a file: MXNet's binary format, npy or npz."""
    with reading(fname) as file:
        return _public(_listed(arrays.read(file)), mode.array)


def load_frombuffer(buf: bytes) -> Any:
    """`load`, from the contents of a file."""
    try:
        return _public(_listed(arrays.read(io.BytesIO(buf))), mode.array)
    except FormatError as error:
        raise FormatError(f"cannot load the buffer: {error}") from None


def numpy_save(file: Path, arr: object) -> None:
    """Like `nd.save`. One dense array is written as npy in dialect 2.0, or to a `.npy` name."""
    is_dense = isinstance(arr, Handle) and arr._array.stype == "default"
    with replacing(file) as opened:
        if is_dense and (dialect.is_2 or as_path(file).endswith(".npy")):
            archive.write_npy(opened, _raw(arr))
        else:
            write_binary(opened, arr, True)


def numpy_savez(file: Path, /, *args: Handle, **kwds: Handle) -> None:
    """Write arrays as npz, by their keywords. Those given by position are `arr_0` and so on."""
    named = {f"arr_{position}": array for position, array in enumerate(args)}
    if twice := named.keys() & kwds.keys():
        raise ArgumentError(f"{min(twice)} names an array that is given by position")
    raw = {name: _raw(array) for name, array in (named | kwds).items()}
    with replacing(file) as opened:
        archive.write_npz(opened, raw)


def numpy_load(file: Path) -> Any:
    """What a file holds, as `mx.np` arrays: one array for npy, otherwise a list or a dict."""
    with reading(file) as opened:
        return _public(arrays.read(opened), True)


def save_named(path: Path, named: Mapping[str, Tensor], is_np_shape: bool) -> None:
    with replacing(path) as file:
        write_named(file, named, is_np_shape)


def write_named(file: BinaryIO, named: Mapping[str, Tensor], is_np_shape: bool) -> None:
    """Write a model's raw data in the dialect's format, or as npz if a dtype needs that."""
    named = {name: on_host(data) for name, data in named.items()}
    is_zipped = dialect.is_2 and mode.array
    if not is_zipped and all(binary.can_hold(data.dtype) for data in named.values()):
        binary.write(file, list(named.values()), list(named), is_np_shape)
    else:
        archive.write_npz(file, named)


def load_named(path: Path) -> dict[str, Array]:
    with reading(path) as file:
        found = _listed(arrays.read(file))
        if found and not isinstance(found, dict):
            raise FormatError("its arrays have no names, so it is no file of parameters")
        return {name: Array(Buffer(data)) for name, data in dict(found).items()}


def write_binary(file: BinaryIO, data: object, is_np_shape: bool) -> None:
    names = list(data) if isinstance(data, Mapping) else []
    if not all(isinstance(name, str) for name in names):
        raise KindError(f"arrays are saved under strings, not {names}")
    given = list(data.values()) if isinstance(data, Mapping) else data
    raw = [_raw(array) for array in (given if isinstance(given, Sequence) else [given])]
    if unheld := [each.dtype for each in raw if not binary.can_hold(each.dtype)]:
        raise KindError(f"MXNet's format has no {unheld[0]}; use npx.savez")
    binary.write(file, raw, names, is_np_shape)


def _raw(array: object) -> Tensor:
    if not isinstance(array, Handle):
        raise KindError(f"only opgraft arrays can be saved, not a {type(array).__name__}")
    return array._array.read("save()")


def _listed(found: object) -> list[Tensor] | dict[str, Tensor]:
    return found if isinstance(found, list | dict) else [found]


def _public(found: object, is_numpy: bool) -> Any:
    if isinstance(found, dict):
        return {name: _public(data, is_numpy) for name, data in found.items()}
    if isinstance(found, list):
        return [_public(data, is_numpy) for data in found]
    if state.tracer is not None:
        state.tracer.abandon("it reads a file")
    return wrap(Array(Buffer(found, usable_device(None))), is_numpy)
