"""Initializers that draw nothing."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from opgraft.initializer._base import Initializer, register, registry

if TYPE_CHECKING:
    from opgraft._arrays.likes import ArrayLike
    from opgraft._interface.base_array import BaseArray


@register
class Constant(Initializer):
    """A number, or an array that broadcasts to the parameter."""

    def __init__(self, value: ArrayLike) -> None:
        super().__init__(value=value)
        self.value = value

    def dumps(self) -> str:
        value = self.value.tolist() if hasattr(self.value, "tolist") else self.value
        return json.dumps(["constant", {"value": value}])

    def _init_weight(self, _name: str, arr: BaseArray) -> None:
        arr[...] = self.value


@registry.alias("zeros")
class Zero(Initializer):
    """Zeros."""

    _init_weight = Initializer._init_zero  # type: ignore[assignment]


@registry.alias("ones")
class One(Initializer):
    """Ones."""

    _init_weight = Initializer._init_one  # type: ignore[assignment]


@register
class LSTMBias(Initializer):
    """Zeros, but `forget_bias` for the forget gate, which is the second of an LSTM's four."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, _name: str, arr: BaseArray) -> None:
        units = arr.shape[0] // 4
        arr[...] = 0
        arr[units : 2 * units] = self.forget_bias
