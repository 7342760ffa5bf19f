"""The symbolic cells that have weights: three kinds of step, each dense or convolutional."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from opgraft import initializer, symbol
from opgraft._core.errors import RequirementError
from opgraft._interface.symbol import Symbol
from opgraft._operators.classic.nn.cells import STEPS, Arithmetic
from opgraft._operators.classic.nn.rnn_vector import GATE_NAMES
from opgraft._symbol.making import var
from opgraft.gluon._parameter import Init
from opgraft.gluon.rnn._cell import StateInfo
from opgraft.rnn._base import Activation, BaseRNNCell, RNNParams

_LEAKY = functools.partial(symbol.LeakyReLU, act_type="leaky", slope=0.2)


class _Gated(BaseRNNCell):
    """Maps its input and its first state to gates, from which its step makes the next states."""

    _mode = ""  # Which of `STEPS` it takes.
    _state_count, _channel_axis = 1, 1
    _activation: Activation = "tanh"

    def _declare(self, num_hidden: int, **initializers: Init) -> None:
        self._num_hidden = num_hidden
        self._iW, self._iB, self._hW, self._hB = (
            self.params.get(name, init=initializers.get(name))
            for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")
        )

    @property
    def state_info(self) -> StateInfo:
        return [self._one_state() for _ in range(self._state_count)]

    def _one_state(self) -> dict[str, object]:
        return {"shape": (0, self._num_hidden), "__layout__": "NC"}

    def __call__(self, inputs: Symbol, states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        if not self._mode:
            raise NotImplementedError(f"{type(self).__name__} must define __call__")
        self._counter += 1
        given = self._mapped(inputs, self._iW, self._iB, "i2h")
        kept = self._mapped(states[0], self._hW, self._hB, "h2h")
        states = STEPS[self._mode](_Operators(self), given, kept, states)
        return states[0], states

    def _mapped(self, x: Symbol, weight: Symbol, bias: Symbol, role: str) -> Symbol:
        rows = len(self._gate_names) * self._num_hidden
        return symbol.FullyConnected(x, weight, bias, num_hidden=rows, name=self._named(role))

    def _named(self, role: str) -> str:
        return f"{self._prefix}t{self._counter}_{role}"


class _Operators(Arithmetic[Symbol]):
    """Those of `mx.sym`, with a cell's activation and names."""

    def __init__(self, cell: _Gated) -> None:
        self._cell = cell

    def split(self, x: Symbol, count: int, role: str) -> Sequence[Symbol]:
        axis, name = self._cell._channel_axis, self._cell._named(role)
        return list(symbol.split(x, num_outputs=count, axis=axis, name=name))

    def add(self, a: Symbol, b: Symbol, role: str = "") -> Symbol:
        return symbol.elemwise_add(a, b, name=self._cell._named(role)) if role else a + b

    def multiply(self, a: Symbol, b: Symbol, role: str = "") -> Symbol:
        return symbol.elemwise_mul(a, b, name=self._cell._named(role)) if role else a * b

    def gate(self, x: Symbol, role: str) -> Symbol:
        return self._cell._get_activation(x, "sigmoid", name=self._cell._named(role))

    def activate(self, x: Symbol, role: str = "") -> Symbol:
        naming = {"name": self._cell._named(role)} if role else {}
        return self._cell._get_activation(x, self._cell._activation, **naming)


class _PlainStep(_Gated):
    _mode, _gate_names = "rnn_tanh", GATE_NAMES["rnn_tanh"]


class _LongShortStep(_Gated):
    _mode, _gate_names, _state_count = "lstm", GATE_NAMES["lstm"], 2


class _ResetUpdateStep(_Gated):
    _mode, _gate_names = "gru", GATE_NAMES["gru"]


class RNNCell(_PlainStep):
    """An Elman cell: `activation(i2h(input) + h2h(state))`."""

    def __init__(
        self,
        num_hidden: int,
        activation: Activation = "tanh",
        prefix: str = "rnn_",
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._activation = activation
        self._declare(num_hidden)


class LSTMCell(_LongShortStep):
    """A long short-term memory cell, whose forget gate starts with the bias `forget_bias`."""

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(prefix, params)
        self._declare(num_hidden, i2h_bias=initializer.LSTMBias(forget_bias))


class GRUCell(_ResetUpdateStep):
    """A gated recurrent unit, whose reset gate acts after the product with the state."""

    def __init__(
        self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._declare(num_hidden)


class BaseConvRNNCell(_Gated):
    """A cell whose states are feature maps. `input_shape` is that of one step of a batch."""

    _default_prefix = ""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sequence[int] = (3, 3),
        h2h_dilate: Sequence[int] = (1, 1),
        i2h_kernel: Sequence[int] = (3, 3),
        i2h_stride: Sequence[int] = (1, 1),
        i2h_pad: Sequence[int] = (1, 1),
        i2h_dilate: Sequence[int] = (1, 1),
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        activation: Activation = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        if not all(n % 2 for n in h2h_kernel):
            raise RequirementError(f"h2h_kernel must be odd to keep a state's size: {h2h_kernel}")
        super().__init__(self._default_prefix if prefix is None else prefix, params)
        self._activation, self._input_shape = activation, input_shape
        self._conv_layout, self._channel_axis = conv_layout, conv_layout.index("C")
        h2h_pad = tuple(d * (k // 2) for k, d in zip(h2h_kernel, h2h_dilate, strict=True))
        self._windows: dict[str, dict[str, Any]] = {
            "i2h": {
                "kernel": i2h_kernel,
                "stride": i2h_stride,
                "pad": i2h_pad,
                "dilate": i2h_dilate,
            },
            "h2h": {"kernel": h2h_kernel, "pad": h2h_pad, "dilate": h2h_dilate},
        }
        self._declare(
            num_hidden,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )

    def _one_state(self) -> dict[str, object]:
        like_state = self._convolved(var("data"), "i2h", num_filter=self._num_hidden)
        _, (shape,), _ = like_state.infer_shape(data=self._input_shape)
        return {"shape": (0, *shape[1:]), "__layout__": self._conv_layout}

    def _mapped(self, x: Symbol, weight: Symbol, bias: Symbol, role: str) -> Symbol:
        channels = len(self._gate_names) * self._num_hidden
        return self._convolved(x, role, weight=weight, bias=bias, num_filter=channels)

    def _convolved(self, x: Symbol, role: str, **others: Any) -> Symbol:
        window, layout = self._windows[role], self._conv_layout
        return symbol.Convolution(x, layout=layout, name=self._named(role), **window, **others)


class ConvRNNCell(BaseConvRNNCell, _PlainStep):
    """`RNNCell`, with convolutions."""

    _default_prefix = "ConvRNN_"


class ConvLSTMCell(BaseConvRNNCell, _LongShortStep):
    """`LSTMCell`, with convolutions."""

    _default_prefix = "ConvLSTM_"


class ConvGRUCell(BaseConvRNNCell, _ResetUpdateStep):
    """`GRUCell`, with convolutions."""

    _default_prefix = "ConvGRU_"
