"""Convolutions that learn where each tap of their kernel reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar, Unpack

from opgraft._core.errors import RequirementError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._parameter import Init
from opgraft.gluon.nn._basic import Activation
from opgraft.gluon.nn._convolution import Sizes, _Sliding


class DeformableConvolution(_Sliding):
    """A convolution of images, whose taps are moved by the result of an ordinary one.

    The input's channels form `num_deformable_group` groups, each with offsets of its own.
    """

    __module__ = "opgraft.gluon.nn"
    _rank = 2
    _values_per_tap: ClassVar = 2

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        offset_weight_initializer: Init = "zeros",
        offset_bias_initializer: Init = "zeros",
        offset_use_bias: bool = True,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if layout != "NCHW":
            raise RequirementError(f"the layout must be 'NCHW', not {layout!r}")
        super().__init__(**kwargs)
        self._channels, self._deformable_groups = channels, num_deformable_group
        self._kwargs = self._sizes(kernel=kernel_size, stride=strides, dilate=dilation, pad=padding)
        self._kwargs["num_group"] = groups
        self._taps = num_deformable_group * math.prod(self._kwargs["kernel"])
        offsets = self._values_per_tap * self._taps
        each = in_channels // groups, *self._kwargs["kernel"]

        def declare(
            name: str, shape: int | Sequence[int], init: Init, is_used: bool = True
        ) -> None:
            options = {"shape": shape, "init": init, "allow_deferred_init": True}
            setattr(self, name, self.params.get(name, **options) if is_used else None)

        declare("offset_weight", (offsets, *each), offset_weight_initializer)
        declare("offset_bias", offsets, offset_bias_initializer, offset_use_bias)
        declare("deformable_conv_weight", (channels, *each), weight_initializer)
        declare("deformable_conv_bias", channels, bias_initializer, use_bias)
        with self.name_scope():
            self.act = Activation(activation, prefix=f"{activation}_") if activation else None

    def _alias(self) -> str:
        return "deformable_conv"

    def hybrid_forward(
        self,
        F: ModuleType,
        x: ArrayOrSymbol,
        offset_weight: ArrayOrSymbol,
        deformable_conv_weight: ArrayOrSymbol,
        offset_bias: ArrayOrSymbol | None = None,
        deformable_conv_bias: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        def options(
            weight: ArrayOrSymbol, bias: ArrayOrSymbol | None, filters: int
        ) -> dict[str, object]:
            given = {"weight": weight, "bias": bias, "no_bias": bias is None}
            return {**given, "num_filter": filters, **self._kwargs}

        count = self._values_per_tap * self._taps
        offsets = F.Convolution(x, **options(offset_weight, offset_bias, count))
        own = options(deformable_conv_weight, deformable_conv_bias, self._channels)
        y = self._deformed(
            F, x, offsets, num_deformable_group=self._deformable_groups, name="fwd", **own
        )
        return y if self.act is None else self.act(y)

    def _deformed(
        self, F: ModuleType, x: ArrayOrSymbol, offsets: ArrayOrSymbol, **options: object
    ) -> ArrayOrSymbol:
        return F.contrib.DeformableConvolution(x, offsets, **options)

    def __repr__(self) -> str:
        sizes = self._described("pad", "dilate", "num_group")
        return f"{type(self).__name__}({self._channels}, {sizes}, {self.act or 'linear'})"


class ModulatedDeformableConvolution(DeformableConvolution):
    """`DeformableConvolution`, which also learns a factor from 0 to 2 for what each tap reads."""

    __module__ = "opgraft.gluon.nn"
    _values_per_tap = 3

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _deformed(
        self, F: ModuleType, x: ArrayOrSymbol, offsets: ArrayOrSymbol, **options: object
    ) -> ArrayOrSymbol:
        moves = F.slice_axis(offsets, axis=1, begin=0, end=2 * self._taps)
        mask = F.sigmoid(F.slice_axis(offsets, axis=1, begin=2 * self._taps, end=None)) * 2
        return F.contrib.ModulatedDeformableConvolution(x, moves, mask, **options)
