"""The arrays of an ONNX file. Nothing is allocated until the data for it has been found."""

from __future__ import annotations

import math
import os
import stat

import numpy
from onnx import TensorProto, helper

from opgraft._core.errors import UnsupportedError
from opgraft._core.types import DTYPE_CODES, DType
from opgraft._formats.files import FormatError, require_modest
from opgraft._import.onnx.tensors import HIGHEST_RANK, LONGEST, Values

_DTYPES = {int(helper.np_dtype_to_tensor_dtype(dtype)): dtype for dtype in DTYPE_CODES}
_EXTERNAL_KEYS = {"location", "offset", "length", "checksum", "basepath"}


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        names = {number: name for name, number in TensorProto.DataType.items()}
        raise UnsupportedError(f"the element type {names.get(code, code)} is not supported")
    return _DTYPES[code]


class Store:
    """Reads the arrays of the model at `path`."""

    def __init__(self, path: str, size: int) -> None:
        self._folder = os.path.realpath(os.path.dirname(path) or os.curdir)
        self._sizes = {(-1, -1): size}  # Of the model, and of each file that it has named.
        self._taken = 0

    def read(self, tensor: TensorProto) -> Values:
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        is_plausible = len(shape) <= HIGHEST_RANK and min(shape, default=0) >= 0
        if not is_plausible or math.prod(n or 1 for n in shape) * dtype.itemsize > LONGEST:
            raise FormatError(f"{tensor.name!r} cannot have the shape {shape[:HIGHEST_RANK]}")
        if tensor.HasField("segment"):
            raise UnsupportedError(f"{tensor.name!r} is stored in segments")
        count = math.prod(shape)
        if tensor.data_location == TensorProto.EXTERNAL:
            raw = self._external(tensor, count * dtype.itemsize)
        elif tensor.HasField("raw_data"):
            raw = tensor.raw_data
            self._take(tensor, len(raw), count * dtype.itemsize, "bytes")
        else:
            return self._listed(tensor, dtype, count).reshape(shape)
        as_stored = "uint8" if dtype.kind == "b" else dtype.newbyteorder("<")
        return numpy.frombuffer(raw, as_stored).astype(dtype).reshape(shape)

    def _take(self, tensor: TensorProto, found: int, needed: int, unit: str) -> None:
        """Many tensors may name the same bytes, and a function's are read at each call."""
        if found != needed:
            raise FormatError(f"{tensor.name!r} needs {needed} {unit}, and has {found}")
        self._taken += needed
        require_modest(self._taken, sum(self._sizes.values()))

    def _listed(self, tensor: TensorProto, dtype: DType, count: int) -> Values:
        numbers = getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type))
        self._take(tensor, len(numbers), count, "numbers")
        if dtype == numpy.float16:  # These are listed as their bits.
            return numpy.fromiter(numbers, "int32", count).astype("uint16").view(dtype)
        return numpy.array(list(numbers), dtype)

    def _external(self, tensor: TensorProto, needed: int) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if strays := entries.keys() - _EXTERNAL_KEYS:
            raise FormatError(f"external data has no key {strays.pop()!r}")
        location, offset = entries.get("location", ""), int(entries.get("offset", 0))
        path = os.path.realpath(os.path.join(self._folder, location))
        if os.path.isabs(location) or os.path.commonpath([self._folder, path]) != self._folder:
            raise FormatError(
                f"the data of {tensor.name!r} is at {location!r}, which leads out of the model's "
                "folder; put the file itself beside the model, and not a link to it"
            )
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
                raise FormatError(f"the data of {tensor.name!r} is at {location!r}, not a file")
            self._sizes[status.st_dev, status.st_ino] = status.st_size
            left = status.st_size - offset if 0 <= offset <= status.st_size else 0
            self._take(tensor, min(int(entries.get("length", needed)), left), needed, "bytes")
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(needed)
        except OSError as error:
            raise FormatError(
                f"the data of {tensor.name!r} is at {location!r}: {error.strerror}"
            ) from None
