"""Layers that standardise their input, then scale it by `gamma` and shift it by `beta`.

Without `scale` or `center`, that parameter is not learned. The first call settles `in_channels`.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any, Unpack

from numpy.typing import DTypeLike

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import UnsupportedError
from opgraft._core.process.job import warn_of_unshared_statistics
from opgraft._core.types import FLOAT16, as_dtype
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init, Parameter


class _Normalization(HybridBlock):
    def __init__(
        self,
        options: Mapping[str, float],
        length: int,
        center: bool,
        scale: bool,
        beta_initializer: Init,
        gamma_initializer: Init,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs, self._center, self._scale = options, center, scale
        self.gamma = self._vector("gamma", length, gamma_initializer, is_learned=scale)
        self.beta = self._vector("beta", length, beta_initializer, is_learned=center)

    def _vector(self, name: str, length: int, init: Init, *, is_learned: bool) -> Parameter:
        return self.params.get(
            name,
            shape=(length,),
            init=init,
            grad_req="write" if is_learned else "null",
            differentiable=is_learned,
            allow_deferred_init=True,
        )

    def __repr__(self) -> str:
        length = self.gamma.shape[0]
        options = {**self._kwargs, "in_channels": length if length > 0 else None}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in options.items())})"


class BatchNorm(_Normalization):
    """Standardises each channel: in training over the batch, otherwise by running averages."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        running_mean_initializer: Init = "zeros",
        running_variance_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        options = {"axis": axis, "eps": epsilon, "momentum": momentum}
        options |= {"fix_gamma": not scale, "use_global_stats": use_global_stats}
        super().__init__(
            options, in_channels, center, scale, beta_initializer, gamma_initializer, **kwargs
        )
        self.running_mean = self._vector(
            "running_mean", in_channels, running_mean_initializer, is_learned=False
        )
        self.running_var = self._vector(
            "running_var", in_channels, running_variance_initializer, is_learned=False
        )

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameters, but not to float16, in which running averages would stall."""
        super().cast("float32" if as_dtype(dtype) == FLOAT16 else dtype)

    def hybrid_forward(
        self,
        F: ModuleType,
        x: ArrayOrSymbol,
        gamma: ArrayOrSymbol,
        beta: ArrayOrSymbol,
        running_mean: ArrayOrSymbol,
        running_var: ArrayOrSymbol,
    ) -> ArrayOrSymbol:
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` on one device. Statistics are never shared between several."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if num_devices is not None and num_devices > 1:
            raise UnsupportedError(
                "SyncBatchNorm cannot span devices; put the whole batch on one, with num_devices=1"
            )
        super().__init__(1, *args, in_channels=in_channels, **kwargs)  # type: ignore[misc]
        if not self._kwargs["use_global_stats"]:
            warn_of_unshared_statistics()


class BatchNormReLU(BatchNorm):
    """`BatchNorm`, then `relu`."""

    __module__ = "opgraft.gluon.nn"

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, *args: ArrayOrSymbol, **parameters: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        return F.relu(super().hybrid_forward(F, x, *args, **parameters))


class LayerNorm(_Normalization):
    """Standardises each line along `axis`."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        options = {"axis": axis, "eps": epsilon}
        super().__init__(
            options, in_channels, center, scale, beta_initializer, gamma_initializer, **kwargs
        )

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, gamma: ArrayOrSymbol, beta: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        return F.LayerNorm(x, gamma, beta, **self._kwargs)


class InstanceNorm(_Normalization):
    """Standardises each channel of each sample. The channels are on `axis`."""

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        options = {"axis": axis, "eps": epsilon}
        super().__init__(
            options, in_channels, center, scale, beta_initializer, gamma_initializer, **kwargs
        )

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, gamma: ArrayOrSymbol, beta: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        def exchanged(data: ArrayOrSymbol) -> ArrayOrSymbol:
            return data if self._kwargs["axis"] == 1 else F.swapaxes(data, 1, self._kwargs["axis"])

        return exchanged(F.InstanceNorm(exchanged(x), gamma, beta, self._kwargs["eps"], name="fwd"))


class GroupNorm(_Normalization):
    """Standardises each group of a sample's channels.

    The parameters have a value for each group; in dialect 2.0 or given `in_channels`, for each
    channel.
    """

    __module__ = "opgraft.gluon.nn"

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        options = {"num_groups": num_groups, "eps": epsilon}
        length = in_channels if in_channels or dialect.is_2 else num_groups
        super().__init__(
            options, length, center, scale, beta_initializer, gamma_initializer, **kwargs
        )
        self._is_per_group = length == num_groups

    def hybrid_forward(
        self, F: ModuleType, x: ArrayOrSymbol, gamma: ArrayOrSymbol, beta: ArrayOrSymbol
    ) -> ArrayOrSymbol:
        normalize = F.GroupNorm if self._is_per_group else F._internal._npx_group_norm
        return normalize(x, gamma, beta, **self._kwargs)
