"""What the array API standard lets a program ask about a namespace."""

from __future__ import annotations

from types import ModuleType

import numpy

from opgraft._core.device import Device, cpu, current_device, gpu, num_gpus, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.homes import namespaces
from opgraft._core.types import INT64, DType

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
"""The last serves for all: it differs from the others only in more names, and tuples for lists."""

_DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
    float32 float64 complex64 complex128"""
_MOST_DIMENSIONS = 64  # NumPy's limit.


def standard_namespace(api_version: str | None) -> ModuleType:
    if api_version is not None and api_version not in API_VERSIONS:
        known = ", ".join(API_VERSIONS)
        raise ArgumentError(f"api_version must be one of {known}, not {api_version!r}")
    return namespaces["array_api"]()


class NamespaceInfo:
    """The capabilities, devices and dtypes of a namespace."""

    def __init__(self, floats: DType) -> None:
        self._floats = floats

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _MOST_DIMENSIONS,
        }

    def default_device(self) -> Device:
        return current_device()

    def devices(self) -> tuple[Device, ...]:
        return cpu(), *map(gpu, range(num_gpus()))

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """The dtype of each kind that is chosen when none is given. All devices have the same."""
        usable_device(device)
        return {
            "real floating": self._floats,
            "complex floating": numpy.promote_types(self._floats, "complex64"),
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes by name, or those of a kind. All devices have them all."""
        usable_device(device)
        return {
            name: numpy.dtype(name)
            for name in _DTYPES.split()
            if kind is None or numpy.isdtype(numpy.dtype(name), kind)
        }
