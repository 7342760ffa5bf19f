"""Activation functions that have settings or parameters."""

from __future__ import annotations

from types import ModuleType
from typing import Unpack

from opgraft import initializer
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init


class LeakyReLU(HybridBlock):
    """`x` where it is positive, and `alpha * x` elsewhere."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, alpha: float, **kwargs: Unpack[BlockOptions]) -> None:
        if alpha < 0:
            raise RequirementError(f"the slope alpha cannot be negative, as {alpha} is")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """`LeakyReLU` with a learned slope, or one for each of `in_channels`. It starts at 0.25."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self, alpha_initializer: Init = None, in_channels: int = 1, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        start = alpha_initializer or initializer.Constant(0.25)
        self.alpha = self.params.get("alpha", shape=(in_channels,), init=start)

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, alpha: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        return F.LeakyReLU(x, gamma=alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, alpha: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """`ELU`, scaled so that it keeps a mean of 0 and a variance of 1."""

    __module__ = "opgraft.gluon.nn"

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """`x` times the normal distribution function of `x`, by "erf" or approximately by "tanh"."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, approximation: str = "erf", **kwargs: Unpack[BlockOptions]) -> None:
        if approximation not in ("erf", "tanh"):
            raise ArgumentError(f"approximation must be 'erf' or 'tanh', not {approximation!r}")
        super().__init__(**kwargs)
        self._act_type = "gelu" if approximation == "erf" else "gelu_tanh"

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.LeakyReLU(x, act_type=self._act_type, name="fwd")


class Swish(HybridBlock):
    """`x * sigmoid(beta * x)`."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, beta: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return x * F.sigmoid(x if self._beta == 1 else x * self._beta, name="fwd")


class SiLU(Swish):
    """`x * sigmoid(x)`."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(1.0, **kwargs)
