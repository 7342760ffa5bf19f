"""The basic layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Unpack

from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._arrays.dialect import dialect
from opgraft._core.errors import RequirementError, WrongInputError
from opgraft._core.state import followed
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._operators.classic.nn.layers import activation_named
from opgraft._symbol.composition import on_arrays
from opgraft.gluon._block import Block, BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init


class Activation(HybridBlock):
    """An activation function by name, such as "relu", "sigmoid", "tanh" or "softrelu"."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, activation: str, **kwargs: Unpack[BlockOptions]) -> None:
        activation_named(activation)
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


class Dense(HybridBlock):
    """`activation(x @ weight.T + bias)`, over all axes but the first, or unless `flatten` the last

    The first call settles `in_units` if it is not given.
    """

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_units: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        common = {"dtype": dtype, "allow_deferred_init": True}
        with self.name_scope():
            self.weight = self.params.get(
                "weight", shape=(units, in_units), init=weight_initializer, **common
            )
            self.bias = (
                self.params.get("bias", shape=(units,), init=bias_initializer, **common)
                if use_bias
                else None
            )
            self.act = (
                None if activation is None else Activation(activation, prefix=f"{activation}_")
            )

    def hybrid_forward(
        self,
        F: ModuleType,
        x: ArrayOrSymbol,
        weight: ArrayOrSymbol,
        bias: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        y = F.FullyConnected(
            x,
            weight,
            bias,
            num_hidden=self._units,
            no_bias=bias is None,
            flatten=self._flatten,
            name="fwd",
        )
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        width = self.weight.shape[1]
        sizes = f"{width if width > 0 else None} -> {self._units}"
        return f"{type(self).__name__}({sizes}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zeroes elements with probability `rate`. Draws are shared along `axes`."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self, rate: float, axes: Sequence[int] = (), **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Merges all axes but the first."""

    __module__ = "opgraft.gluon.nn"

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__


class Identity(HybridBlock):
    """Returns its input."""

    __module__ = "opgraft.gluon.nn"

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return x


def _operator_named(F: ModuleType, name: str) -> Callable[..., ArrayOrSymbol]:
    """One of the classic operators, or in dialect 2.0 first one of `np` or `npx`."""
    for namespace in (F.np, F.npx, F) if dialect.is_2 else (F,):
        if hasattr(namespace, name):
            return getattr(namespace, name)
    raise RequirementError(f"there is no operator named {name!r}")


def _named(function: str | Callable[..., object]) -> str:
    """The name of a function, or of an operator that must exist."""
    if not isinstance(function, str):
        if not callable(function):
            raise WrongInputError(f"give a function or an operator's name, not {function!r}")
        return getattr(function, "__name__", type(function).__name__)
    _operator_named(ndarray, function)
    return function


class Lambda(Block):
    """A function of arrays, or an operator by name, as a block."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, function: str | Callable[..., object], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._function, self._function_name = function, _named(function)

    def forward(self, *args: object) -> Any:
        if isinstance(self._function, str):
            return _operator_named(ndarray, self._function)(*args)
        return followed(self._function)(*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._function_name})"


class HybridLambda(HybridBlock):
    """A function `(F, x, ...)`, or an operator by name, as a block that compiles.

    In dialect 2.0 the function takes no `F`.
    """

    __module__ = "opgraft.gluon.nn"

    def __init__(self, function: str | Callable[..., object], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._function, self._function_name = function, _named(function)

    def hybrid_forward(self, F: ModuleType, x: object, *args: object) -> Any:
        if isinstance(self._function, str):
            return _operator_named(F, self._function)(x, *args)
        if dialect.is_2:
            return on_arrays(followed(self._function), (x, *args), {})
        return followed(self._function)(F, x, *args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._function_name})"
