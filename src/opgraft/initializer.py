"""Ways to give parameters their first values."""

from __future__ import annotations

import json
from typing import Any

from opgraft import numpy as np
from opgraft._core.errors import ArgumentError
from opgraft._frontend.registry import Registry

__all__ = [
    "Constant",
    "InitDesc",
    "Initializer",
    "Normal",
    "One",
    "Uniform",
    "Zero",
    "create",
    "register",
]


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

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> str:
        """The class and its arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, desc: str, arr: Any) -> None:
        if chosen := getattr(desc, "attrs", {}).get("__init__"):
            create(chosen)._init_weight(desc, arr)
            return
        method = next(
            (name for suffix, name in _BY_SUFFIX.items() if desc.endswith(suffix)), "default"
        )
        getattr(self, f"_init_{method}")(desc, arr)

    def _init_weight(self, name: str, arr: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, _name: str, arr: Any) -> None:
        arr[...] = 0

    def _init_one(self, _name: str, arr: Any) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, _arr: Any) -> None:
        raise ArgumentError(
            f"{name!r} does not end in any of {', '.join(_BY_SUFFIX)}, so give it an "
            "initializer of its own"
        )


_BY_SUFFIX = {
    "weight": "weight",
    "bias": "bias",
    "gamma": "gamma",
    "beta": "beta",
    "moving_mean": "zero",
    "moving_var": "one",
}
_registry = Registry(Initializer)
register, create = _registry.register, _registry.create


@register
class Constant(Initializer):
    """A number, or an array that broadcasts to the parameter."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def dumps(self) -> str:
        value = self.value.tolist() if hasattr(self.value, "tolist") else self.value
        return json.dumps(["constant", {"value": value}])

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = self.value


@_registry.alias("zeros")
class Zero(Initializer):
    """Zeros."""

    _init_weight = Initializer._init_zero  # type: ignore[assignment]


@_registry.alias("ones")
class One(Initializer):
    """Ones."""

    _init_weight = Initializer._init_one  # type: ignore[assignment]


@register
class Uniform(Initializer):
    """Draws spread evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = np.random.uniform(-self.scale, self.scale, arr.shape)


@register
class Normal(Initializer):
    """Normal draws with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = np.random.normal(0, self.sigma, arr.shape)
