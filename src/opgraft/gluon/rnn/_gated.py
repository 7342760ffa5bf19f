"""The cells that have weights."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar

from opgraft._interface.methods import ArrayOrSymbol
from opgraft._operators.classic.nn.cells import STEPS, Arithmetic
from opgraft.gluon._parameter import Init, Parameter
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon.rnn._cell import Activation, HybridRecurrentCell, StateInfo, States
from opgraft.gluon.rnn._sequences import pieces


class GatedCell(HybridRecurrentCell):
    """Maps its input and its first state to gates, from which its step makes the next states."""

    i2h_weight: Parameter
    _gates: ClassVar[int]
    _state_count: ClassVar[int] = 1
    _kind: ClassVar[str]
    _mode: ClassVar[str]  # Which of `STEPS` it takes.
    _names_by_role: ClassVar = {"state": "state", "out": "out"}  # Other results are numbered.
    _channel_axis = 1
    _activation: Activation = "tanh"
    _recurrent_activation: Activation = "sigmoid"

    def _alias(self) -> str:
        return self._kind

    def _declare(self, **parameters: tuple[tuple[int, ...], Init]) -> None:
        """Make parameters from their shapes and initializers."""
        for name, (shape, init) in parameters.items():
            parameter = self.params.get(name, shape=shape, init=init, allow_deferred_init=True)
            setattr(self, name, parameter)

    def _declare_dense(self, hidden_size: int, input_size: int, *initializers: Init) -> None:
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gates * hidden_size
        self._declare(
            i2h_weight=((rows, input_size), initializers[0]),
            h2h_weight=((rows, hidden_size), initializers[1]),
            i2h_bias=((rows,), initializers[2]),
            h2h_bias=((rows,), initializers[3]),
        )

    def state_info(self, batch_size: int = 0) -> StateInfo:
        shape = batch_size, self._hidden_size
        return [{"shape": shape, "__layout__": "NC"} for _ in range(self._state_count)]

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: ArrayOrSymbol,
        states: States,
        i2h_weight: ArrayOrSymbol,
        h2h_weight: ArrayOrSymbol,
        i2h_bias: ArrayOrSymbol,
        h2h_bias: ArrayOrSymbol,
    ) -> tuple[ArrayOrSymbol, States]:
        given = self._mapped(F, inputs, i2h_weight, i2h_bias, "i2h")
        kept = self._mapped(F, states[0], h2h_weight, h2h_bias, "h2h")
        states = STEPS[self._mode](_Operators(self, F), given, kept, states)
        return states[0], states

    def _settle_input(self, width: int) -> int:
        if not self.i2h_weight._is_sized:
            self.i2h_weight.shape = 0, width
        return self.state_info()[0]["shape"][-1]

    def _mapped(
        self, F: ModuleType, x: ArrayOrSymbol, weight: ArrayOrSymbol, bias: ArrayOrSymbol, role: str
    ) -> ArrayOrSymbol:
        rows = self._gates * self._hidden_size
        return F.FullyConnected(x, weight, bias, num_hidden=rows, name=self._named(role))

    def _named(self, role: str) -> str:
        return f"t{self._counter}_{role}"

    def _sizes(self) -> str:
        rows, features = self.i2h_weight.shape[:2]
        return f"{features if features > 0 else None} -> {rows}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()})"


class _Operators(Arithmetic[ArrayOrSymbol]):
    """Those of `F`, with a cell's activations and names."""

    def __init__(self, cell: GatedCell, F: ModuleType) -> None:
        self._cell, self._F = cell, F

    def split(self, x: ArrayOrSymbol, count: int, role: str) -> Sequence[ArrayOrSymbol]:
        return pieces(x, count, self._cell._channel_axis)

    def add(self, a: ArrayOrSymbol, b: ArrayOrSymbol, role: str = "") -> ArrayOrSymbol:
        return self._F.elemwise_add(a, b, **self._naming(role))

    def multiply(self, a: ArrayOrSymbol, b: ArrayOrSymbol, role: str = "") -> ArrayOrSymbol:
        return self._F.elemwise_mul(a, b, **self._naming(role))

    def gate(self, x: ArrayOrSymbol, role: str) -> ArrayOrSymbol:
        return self._cell._get_activation(self._F, x, self._cell._recurrent_activation)

    def activate(self, x: ArrayOrSymbol, role: str = "") -> ArrayOrSymbol:
        return self._cell._get_activation(self._F, x, self._cell._activation, **self._naming(role))

    def _naming(self, role: str) -> dict[str, str]:
        name = self._cell._names_by_role.get(role)
        return {"name": self._cell._named(name)} if name else {}


class PlainStep(GatedCell):
    _gates, _kind, _mode = 1, "rnn", "rnn_tanh"


class LongShortStep(GatedCell):
    _gates, _kind, _mode, _state_count = 4, "lstm", "lstm", 2


class ResetUpdateStep(GatedCell):
    _gates, _kind, _mode = 3, "gru", "gru"


class RNNCell(PlainStep):
    """An Elman cell: `activation(i2h(input) + h2h(state))`."""

    def __init__(
        self,
        hidden_size: int,
        activation: Activation = "tanh",
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._activation = activation
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *weights, *biases)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()}, {self._activation})"


class LSTMCell(LongShortStep):
    """A long short-term memory cell. Its gates are in the order input, forget, new, output."""

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Activation = "tanh",
        recurrent_activation: Activation = "sigmoid",
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *weights, *biases)


class GRUCell(ResetUpdateStep):
    """A gated recurrent unit, whose reset gate acts after the product with the state."""

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Activation = "tanh",
        recurrent_activation: Activation = "sigmoid",
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *weights, *biases)


class LSTMPCell(LongShortStep):
    """An LSTM cell whose output, which is also its first state, is projected to a smaller size."""

    _kind = "lstmp"
    _names_by_role: ClassVar = {"state": "state", "out": "hidden"}

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        h2r_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._hidden_size, self._input_size = hidden_size, input_size
        self._projection_size, rows = projection_size, self._gates * hidden_size
        self._declare(
            i2h_weight=((rows, input_size), i2h_weight_initializer),
            h2h_weight=((rows, projection_size), h2h_weight_initializer),
            h2r_weight=((projection_size, hidden_size), h2r_weight_initializer),
            i2h_bias=((rows,), i2h_bias_initializer),
            h2h_bias=((rows,), h2h_bias_initializer),
        )

    def state_info(self, batch_size: int = 0) -> StateInfo:
        sizes = self._projection_size, self._hidden_size
        return [{"shape": (batch_size, size), "__layout__": "NC"} for size in sizes]

    def hybrid_forward(  # type: ignore[override]
        self,
        F: ModuleType,
        inputs: ArrayOrSymbol,
        states: States,
        h2r_weight: ArrayOrSymbol,
        **others: ArrayOrSymbol,
    ) -> tuple[ArrayOrSymbol, States]:
        hidden, (_, memory) = super().hybrid_forward(F, inputs, states, **others)
        output = F.FullyConnected(
            hidden,
            h2r_weight,
            num_hidden=self._projection_size,
            no_bias=True,
            name=self._named("out"),
        )
        return output, [output, memory]

    def _sizes(self) -> str:
        return f"{super()._sizes()} -> {self._projection_size}"
