"""What all initializers share: choosing by a parameter's name, and being made by name."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, Self

import numpy

from opgraft._core.errors import ArgumentError, KindError
from opgraft._interface.base_array import BaseArray
from opgraft._interface.registry import Registry


class InitDesc(str):
    """A parameter's name, with its attributes and the initializer for whatever it leaves open."""

    attrs: dict[str, Any]
    global_init: Initializer | None

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: Initializer | None = None
    ) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """Fills an array as its name suggests. A subclass defines `_init_weight(name, array)`."""

    _statistic: Callable[[BaseArray], object] | None = (
        None  # What to log of each array that is filled.
    )

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[BaseArray], object] | None = None
    ) -> Self:
        """Log `print_func` of each array that is filled, by default its root mean square."""
        self._statistic = (print_func or _root_mean_square) if verbose else None
        return self

    def dumps(self) -> str:
        """The class and its arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, desc: str, arr: BaseArray) -> None:
        if not isinstance(desc, str):
            raise KindError(f"give the parameter's name first, not a {type(desc).__name__}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if chosen := getattr(desc, "attrs", {}).get("__init__"):
            create(chosen)._init_weight(desc, arr)
        elif not isinstance(desc, InitDesc) and desc.startswith("upsampling"):
            Bilinear()._init_weight(desc, arr)
        elif not isinstance(desc, InitDesc) and desc.startswith("stn_loc"):
            arr[...] = [1, 0, 0, 0, 1, 0] if desc.endswith("bias") else 0  # The identity transform.
        else:
            methods = (name for suffix, name in _BY_SUFFIX.items() if desc.endswith(suffix))
            getattr(self, f"_init_{next(methods, 'default')}")(desc, arr)
        if self._statistic is not None:
            import logging  # It takes long to load, and is seldom needed.

            logging.getLogger(__package__).info("Initialized %s: %s", desc, self._statistic(arr))

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, _name: str, arr: BaseArray) -> None:
        arr[...] = 0

    def _init_one(self, _name: str, arr: BaseArray) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, _arr: BaseArray) -> None:
        raise ArgumentError(
            f"{name!r} does not end in any of {', '.join(_BY_SUFFIX)}, so give it an "
            "initializer of its own"
        )


InitializerLike = Initializer | str  # Or its name, or what `dumps` gave.

_BY_SUFFIX = {
    "weight": "weight",
    "bias": "bias",
    "gamma": "gamma",
    "beta": "beta",
    "moving_mean": "zero",
    "moving_var": "one",
    "running_mean": "zero",
    "running_var": "one",
    "moving_inv_var": "zero",
    "moving_avg": "zero",
}
registry = Registry(Initializer)
register, create = registry.register, registry.create


@register
class Bilinear(Initializer):
    """The kernels with which a transposed convolution interpolates linearly."""

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        require_matrix(self, name, arr)
        rows, columns = (_tent(length) for length in arr.shape[-2:])
        arr[...] = numpy.outer(rows, columns)


def require_matrix(initializer: Initializer, name: str, arr: BaseArray) -> None:
    if arr.ndim < 2:
        raise ArgumentError(
            f"{type(initializer).__name__} needs at least two dimensions, and {name} has shape "
            f"{arr.shape}; give it an initializer of its own"
        )


def _root_mean_square(arr: BaseArray) -> float:
    return float(numpy.sqrt(numpy.mean(numpy.square(arr.asnumpy(), dtype="float64"))))


def _tent(length: int) -> numpy.ndarray:
    scale = math.ceil(length / 2)
    return 1 - abs(numpy.arange(length) - (scale - 0.5 - scale % 2 / 2)) / scale
