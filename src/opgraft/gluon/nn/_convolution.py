"""Convolution and pooling layers. A size may be one number, or one for each axis."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any, ClassVar, Unpack

from opgraft._arrays.promotion import as_shape
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init
from opgraft.gluon.nn._basic import Activation

Sizes = int | Sequence[int]
# For each attribute of an operator, the layer's name for it and the value at which it does nothing.
_ARGUMENTS = {
    "pad": ("padding", 0),
    "adj": ("output_padding", 0),
    "dilate": ("dilation", 1),
    "num_group": ("groups", 1),
    "pooling_convention": ("pooling_convention", "valid"),
    "layout": ("layout", None),
}


class _Sliding(HybridBlock):
    """A layer over `_rank` axes, whose operator takes the attributes in `_kwargs`."""

    _rank: ClassVar[int]
    _kwargs: dict[str, Any]

    def _sizes(self, **given: Sizes) -> dict[str, Any]:
        sizes = {
            name: as_shape(each if isinstance(each, Sequence) else [each] * self._rank)
            for name, each in given.items()
        }
        if any(len(each) != self._rank for each in sizes.values()):
            raise RequirementError(
                f"each size must be one number or {self._rank}, not as in {given}"
            )
        return sizes

    def _layout(self, layout: str | None) -> str:
        space = "DHW"[-self._rank :]
        if layout not in (None, f"NC{space}", f"N{space}C"):
            raise RequirementError(f"the layout must be 'NC{space}' or 'N{space}C', not {layout!r}")
        return layout or f"NC{space}"

    def _described(self, *names: str) -> str:
        """The kernel, the stride, and any of these attributes that does something."""
        shown = {"kernel": "kernel_size", "stride": "stride"}
        for name in names:
            argument, neutral = _ARGUMENTS[name]
            if self._kwargs.get(name, neutral) not in (neutral, (neutral,) * self._rank):
                shown[name] = argument
        return ", ".join(
            f"{shown[key]}={self._kwargs[key]}" for key in shown if key in self._kwargs
        )


class _Conv(_Sliding):
    _operator: ClassVar[str] = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if groups < 1 or channels % groups or in_channels % groups:
            raise ArgumentError(f"the channels, in and out, must divide into {groups} groups")
        super().__init__(**kwargs)
        self._channels, self._in_channels, layout = channels, in_channels, self._layout(layout)
        self._kwargs = self._sizes(kernel=kernel_size, stride=strides, dilate=dilation, pad=padding)
        self._kwargs.update(
            num_filter=channels, num_group=groups, no_bias=not use_bias, layout=layout
        )
        outer, inner = self._weight_channels(channels, in_channels)
        shape = [outer, *self._kwargs["kernel"]]
        shape.insert(layout.index("C"), inner // groups)
        with self.name_scope():
            self.weight = self.params.get(
                "weight", shape=shape, init=weight_initializer, allow_deferred_init=True
            )
            self.bias = (
                self.params.get("bias", shape=(channels,), init=bias_initializer)
                if use_bias
                else None
            )
            self.act = (
                None if activation is None else Activation(activation, prefix=f"{activation}_")
            )

    def _weight_channels(self, outputs: int, inputs: int) -> tuple[int, int]:
        return outputs, inputs

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(
        self,
        F: ModuleType,
        x: ArrayOrSymbol,
        weight: ArrayOrSymbol,
        bias: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        y = getattr(F, self._operator)(x, weight, bias, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        shape, axis = self.weight.shape, self._kwargs["layout"].index("C")
        _, inputs = self._weight_channels(shape[0], shape[axis] * self._kwargs["num_group"])
        sizes = self._described("pad", "adj", "dilate", "num_group")
        others = [", bias=False"] * (self.bias is None) + [f", {self.act}"] * (self.act is not None)
        mapping = f"{inputs if inputs > 0 else None} -> {self._channels}"
        return f"{type(self).__name__}({mapping}, {sizes}{''.join(others)})"


class _ConvTranspose(_Conv):
    _operator = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        self._kwargs |= self._sizes(adj=output_padding)

    def _weight_channels(self, outputs: int, inputs: int) -> tuple[int, int]:
        return inputs, outputs


class _Pooling(_Sliding):
    _pool_type: ClassVar[str]

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.Pooling(x, pool_type=self._pool_type, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        sizes = self._described("pad", "pooling_convention", "layout")
        return f"{type(self).__name__}({sizes})"

    def _slide(
        self,
        size: Sizes,
        strides: Sizes | None,
        padding: Sizes,
        layout: Any,
        ceil: Any,
    ) -> None:
        if isinstance(layout, bool) or isinstance(ceil, str):  # MXNet's order varies with the rank.
            layout, ceil = ceil or None, layout
        self._kwargs = self._sizes(kernel=size, stride=strides or size, pad=padding)
        self._kwargs.update(
            pooling_convention="full" if ceil else "valid", layout=self._layout(layout)
        )


class _MaxPool(_Pooling):
    _pool_type = "max"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._slide(pool_size, strides, padding, layout, ceil_mode)


class _AvgPool(_Pooling):
    _pool_type = "avg"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._slide(pool_size, strides, padding, layout, ceil_mode)
        self._kwargs["count_include_pad"] = count_include_pad


class _GlobalPool(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "global_pool": True,
            "layout": self._layout(layout),
            **self._sizes(kernel=1),
        }


def _by_rank(base: Any, name: str, doc: str, **attributes: Any) -> list[Any]:
    """A layer's classes for one, two and three axes."""
    common = {"__module__": "opgraft.gluon.nn", "__doc__": doc, **attributes}
    return [type(base)(name.format(n), (base,), {**common, "_rank": n}) for n in (1, 2, 3)]


Conv1D, Conv2D, Conv3D = _by_rank(
    _Conv, "Conv{}D", "A convolution with `channels` filters. The first call settles `in_channels`."
)
Conv1DTranspose, Conv2DTranspose, Conv3DTranspose = _by_rank(
    _ConvTranspose,
    "Conv{}DTranspose",
    "A transposed convolution. After `output_padding` it takes the arguments of a convolution.",
)
MaxPool1D, MaxPool2D, MaxPool3D = _by_rank(
    _MaxPool, "MaxPool{}D", "The maximum of each window. `ceil_mode` keeps one that sticks out."
)
AvgPool1D, AvgPool2D, AvgPool3D = _by_rank(
    _AvgPool, "AvgPool{}D", "The mean of each window. `ceil_mode` keeps one that sticks out."
)
GlobalMaxPool1D, GlobalMaxPool2D, GlobalMaxPool3D = _by_rank(
    _GlobalPool, "GlobalMaxPool{}D", "The maximum of each channel.", _pool_type="max"
)
GlobalAvgPool1D, GlobalAvgPool2D, GlobalAvgPool3D = _by_rank(
    _GlobalPool, "GlobalAvgPool{}D", "The mean of each channel.", _pool_type="avg"
)


class ReflectionPad2D(HybridBlock):
    """Pads images with their own mirror image, by one width or by two for each of four axes."""

    __module__ = "opgraft.gluon.nn"

    def __init__(self, padding: Sizes = 0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._padding = padding if isinstance(padding, Sequence) else (0,) * 4 + (padding,) * 4

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.pad(x, mode="reflect", pad_width=self._padding)
