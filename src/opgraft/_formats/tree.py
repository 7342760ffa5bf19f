"""Nested Python values with arrays in them, as an npz file that holds their outline in JSON.

Reading one runs no code, which is why it takes the place of MXNet's pickles.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

import numpy

from opgraft._core.types import Tensor
from opgraft._formats import archive
from opgraft._formats.files import FormatError

_OUTLINE = "outline"
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "list": list, "dict": dict}


def write(file: BinaryIO, tree: object, unpack: Callable[[Any], tuple[str, Tensor]]) -> None:
    """`unpack` gives the name of an array's kind, and its data."""
    arrays: dict[str, Tensor] = {}

    def outline(value: object) -> object:
        if isinstance(value, numpy.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, Mapping):
            return ["dict", [outline(item) for item in value.items()]]
        if isinstance(value, tuple | list):
            return ["tuple" if isinstance(value, tuple) else "list", [outline(v) for v in value]]
        key = str(len(arrays))
        kind, arrays[key] = unpack(value)
        return [kind, key]

    text = json.dumps(outline(tree)).encode()
    archive.write_npz(file, {_OUTLINE: numpy.frombuffer(text, "uint8"), **arrays})


def read(file: BinaryIO, packers: Mapping[str, Callable[[Tensor], Any]]) -> Any:
    """`packers` make an array of each kind from its data."""
    arrays = archive.read_npz(file)

    def value(outline: Any) -> Any:
        if not isinstance(outline, list):
            return outline
        kind, content = outline
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(value, content))
        return packers[kind](arrays.pop(content))

    try:
        return value(json.loads(arrays.pop(_OUTLINE).tobytes()))
    except (AttributeError, KeyError, ValueError, TypeError, RecursionError):
        raise FormatError("its outline is missing or damaged") from None
