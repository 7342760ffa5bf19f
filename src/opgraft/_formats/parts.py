"""Raw data from the bytes and the parts that files hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._core.sparse import FORMATS, SparseData
from opgraft._core.types import DType, Shape
from opgraft._formats.files import FormatError


def native(raw: numpy.ndarray, dtype: DType, shape: Shape) -> numpy.ndarray:
    """An array of bytes as an array of `dtype`, in the machine's byte order."""
    values = raw != 0 if dtype.kind == "b" else raw.view(dtype)
    try:
        return values.astype(dtype.newbyteorder("="), copy=False).reshape(shape)
    except ValueError:
        raise FormatError(f"it is damaged: no array can have the shape {shape}") from None


def from_bfloat16(bits: numpy.ndarray) -> numpy.ndarray:
    """float32, whose upper half a bfloat16 is."""
    wide = bits.astype("uint32")
    wide <<= 16
    return wide.view("float32")


def sparse_from(stype: str, shape: Shape, parts: Mapping[str, numpy.ndarray]) -> SparseData:
    names = ("indices", "indptr") if stype == "csr" else ("indices",)
    if "data" not in parts or any(n not in parts or parts[n].dtype.kind not in "iu" for n in names):
        raise FormatError(
            f"it is damaged: a {stype} array needs data and integer {' and '.join(names)}"
        )
    build: Any = FORMATS[stype]
    try:
        return build.from_parts(shape, parts["data"], **{n: parts[n] for n in names}).usable()
    except ArgumentError as error:
        raise FormatError(f"it is damaged: {error}") from None
