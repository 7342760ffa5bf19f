"""How an operator's own code sees arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from numpy import ndarray

from opgraft._arrays.handle import ARRAY_CLASSES, Handle, wrap
from opgraft._core.array import Array, contiguous
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.shortcuts import array_on

_new = object.__new__


class Front:
    def __init__(self, is_numpy: bool) -> None:
        self._is_numpy, self._dense = is_numpy, ARRAY_CLASSES[is_numpy, "default"]

    def wrap(self, arrays: Sequence[Array]) -> list[Handle]:
        return [wrap(array, self._is_numpy) for array in arrays]

    def wrap_data(self, data: Iterable[Any], device: Device) -> tuple[list[Handle], list[Array]]:
        """New arrays on raw data: as the user's code gets them, and as they are."""
        handles, arrays, is_host = [], [], not device._is_gpu
        for each in data:
            if type(each) is ndarray and is_host and each.flags.c_contiguous:
                handle = _new(self._dense)
                handle._array = array = array_on(each, device, None)
            else:
                handle = wrap(array := Array(Buffer(contiguous(each), device)), self._is_numpy)
            handles.append(handle)
            arrays.append(array)
        return handles, arrays
