"""Cells whose states are feature maps, and whose gates are convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._parameter import Init
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon.nn._convolution import Sizes
from opgraft.gluon.rnn._cell import Activation, StateInfo
from opgraft.gluon.rnn._gated import GatedCell, LongShortStep, PlainStep, ResetUpdateStep


class _ConvolutionalCell(GatedCell):
    """`input_shape` is that of one step without the batch axis, in the order of `conv_layout`."""

    _space: ClassVar[str]

    def __init__(
        self,
        input_shape: Sequence[int],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        conv_layout: str | None = None,
        activation: Activation = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        layouts = f"NC{self._space}", f"N{self._space}C"
        layout = conv_layout or layouts[0]
        if layout not in layouts or len(input_shape) != len(layout) - 1:
            raise ArgumentError(
                f"conv_layout must be {' or '.join(layouts)}, and input_shape its lengths after N"
            )
        kernel, pad, dilate = map(self._per_axis, (i2h_kernel, i2h_pad, i2h_dilate))
        own_kernel, own_dilate = map(self._per_axis, (h2h_kernel, h2h_dilate))
        if not all(n % 2 for n in own_kernel):
            raise RequirementError(
                f"h2h_kernel must be odd to keep a state's size, not {h2h_kernel}"
            )
        own_pad = tuple(d * (k // 2) for k, d in zip(own_kernel, own_dilate, strict=True))
        self._windows = {
            "i2h": {"kernel": kernel, "pad": pad, "dilate": dilate},
            "h2h": {"kernel": own_kernel, "pad": own_pad, "dilate": own_dilate},
        }
        self._hidden_size, self._activation = hidden_channels, activation
        self._conv_layout, self._channel_axis = layout, layout.index("C")
        sizes = list(input_shape)
        self._input_size = sizes.pop(self._channel_axis - 1)
        self._map_size = [
            n + 2 * p - d * (k - 1) for n, p, d, k in zip(sizes, pad, dilate, kernel, strict=True)
        ]
        rows = self._gates * hidden_channels
        self._declare(
            i2h_weight=(self._laid_out(rows, self._input_size, kernel), i2h_weight_initializer),
            h2h_weight=(self._laid_out(rows, hidden_channels, own_kernel), h2h_weight_initializer),
            i2h_bias=((rows,), i2h_bias_initializer),
            h2h_bias=((rows,), h2h_bias_initializer),
        )

    def _alias(self) -> str:
        return f"conv_{self._kind}"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        shape = self._laid_out(batch_size, self._hidden_size, self._map_size)
        return [{"shape": shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def _mapped(
        self, F: ModuleType, x: ArrayOrSymbol, weight: ArrayOrSymbol, bias: ArrayOrSymbol, role: str
    ) -> ArrayOrSymbol:
        return F.Convolution(
            x,
            weight,
            bias,
            num_filter=self._gates * self._hidden_size,
            layout=self._conv_layout,
            name=self._named(role),
            **self._windows[role],
        )

    def _per_axis(self, sizes: Sizes) -> tuple[int, ...]:
        each = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * len(self._space)
        if len(each) != len(self._space):
            raise ArgumentError(f"give one number or {len(self._space)}, not {sizes}")
        return each

    def _laid_out(self, first: int, channels: int, space: Sequence[int]) -> tuple[int, ...]:
        return (first, channels, *space) if self._channel_axis == 1 else (first, *space, channels)

    def __repr__(self) -> str:
        sizes = f"{self._input_size} -> {self._gates * self._hidden_size}"
        return f"{type(self).__name__}({sizes}, {self._activation}, {self._conv_layout})"


class Conv1DRNNCell(_ConvolutionalCell, PlainStep):
    """An Elman cell over signals."""

    _space = "W"


class Conv2DRNNCell(_ConvolutionalCell, PlainStep):
    """An Elman cell over images."""

    _space = "HW"


class Conv3DRNNCell(_ConvolutionalCell, PlainStep):
    """An Elman cell over volumes."""

    _space = "DHW"


class Conv1DLSTMCell(_ConvolutionalCell, LongShortStep):
    """An LSTM cell over signals."""

    _space = "W"


class Conv2DLSTMCell(_ConvolutionalCell, LongShortStep):
    """An LSTM cell over images."""

    _space = "HW"


class Conv3DLSTMCell(_ConvolutionalCell, LongShortStep):
    """An LSTM cell over volumes."""

    _space = "DHW"


class Conv1DGRUCell(_ConvolutionalCell, ResetUpdateStep):
    """A GRU cell over signals."""

    _space = "W"


class Conv2DGRUCell(_ConvolutionalCell, ResetUpdateStep):
    """A GRU cell over images."""

    _space = "HW"


class Conv3DGRUCell(_ConvolutionalCell, ResetUpdateStep):
    """A GRU cell over volumes."""

    _space = "DHW"
