"""Recurrent layers over the fused `RNN` operator.

MXNet 1.9 has a parameter for each matrix and bias, and 2.0 one vector of them all. The dialect
decides which a layer has, and it loads files of either.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Unpack

from numpy.typing import DTypeLike

from opgraft import initializer
from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import wrap
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._core.state import unobserved
from opgraft._core.types import Shape
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._operators.classic.nn.rnn_vector import features_of, part_shapes, views
from opgraft._ops.shape import concatenate, reshape
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Init, Parameter
from opgraft.gluon.rnn._cell import StateInfo, States, new_states

_FLAT = "rnn_param"
_ROLES = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")


class _RNNLayer(HybridBlock):
    """`layer(inputs)` gives the outputs, and `layer(inputs, states)` the last states too."""

    def __init__(
        self,
        network: Network,
        layout: str,
        dropout: float,
        input_size: int,
        initializers: tuple[Init, ...],
        dtype: DTypeLike,
        use_sequence_length: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        if layout not in ("TNC", "NTC"):
            raise RequirementError(f"layout must be 'TNC' or 'NTC', not {layout!r}")
        self._network, self._layout, self._dropout, self._dtype = network, layout, dropout, dtype
        self._mode, self._hidden_size, self._num_layers = network[:3]
        self._dir, self._input_size = network.directions, input_size
        self._use_sequence_length = use_sequence_length
        self._clipping: dict[str, object] = {}
        by_role, parts = (
            dict(zip(_ROLES, initializers, strict=False)),
            part_shapes(network, input_size),
        )
        if dialect.is_2:
            chosen: dict[str, Any] = {f"{role}_initializer": init for role, init in by_role.items()}
            vector = initializer.RNNFused(**network._asdict(), **chosen)
            self._declare(_FLAT, (input_size and network.size(input_size),), vector)
            return
        for cell in dict.fromkeys(name.partition("_")[0] for name in parts):
            for role, init in by_role.items():
                if (name := f"{cell}_{role}") in parts:
                    self._declare(name, parts[name], init)

    def _declare(self, name: str, shape: Shape, init: Init) -> None:
        options = {"shape": shape, "init": init, "dtype": self._dtype, "allow_deferred_init": True}
        setattr(self, name, self.params.get(name, **options))

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The shape, layout and dtype of each state."""
        shapes = self._network.state_shapes(batch_size).values()
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., ArrayOrSymbol] | None = None, **kwargs: Any
    ) -> States:
        """The first states: zeros, or `func(shape=..., dtype=..., **kwargs)`."""
        infos = self.state_info(batch_size)
        return new_states(infos, (f"{self.prefix}h0_{i}" for i in range(len(infos))), func, kwargs)

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def infer_shape(self, *args: Any) -> None:
        if args[0].ndim != 3:
            raise ArgumentError(f"the input must be {self._layout}, not of shape {args[0].shape}")
        features = args[0].shape[2]
        shapes = {_FLAT: (self._network.size(features),), **part_shapes(self._network, features)}
        for name, parameter in self._reg_params.items():
            parameter.shape = shapes.get(name)

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: ArrayOrSymbol,
        states: ArrayOrSymbol | Sequence[ArrayOrSymbol] | None = None,
        sequence_length: ArrayOrSymbol | None = None,
        **parameters: ArrayOrSymbol,
    ) -> ArrayOrSymbol | tuple[ArrayOrSymbol, States]:
        network, is_stateless = self._network, states is None
        if self._use_sequence_length != (sequence_length is not None):
            raise ArgumentError("give sequence_length and use_sequence_length=True, or neither")
        if self._layout == "NTC":
            inputs = F.swapaxes(inputs, dim1=0, dim2=1)
        if states is None:
            states = [
                F.broadcast_like(state, inputs, lhs_axes=(1,), rhs_axes=(1,))
                for state in self.begin_state(1, F.zeros)
            ]
        elif not isinstance(states, Sequence):
            states = [states]
        if _FLAT not in parameters:
            flat = (F.reshape(parameters[name], shape=(-1,)) for name in part_shapes(network, 0))
            parameters[_FLAT] = F.concat(*flat, dim=0)
        options = {key: value for key, value in network._asdict().items() if value is not None}
        if self._use_sequence_length:
            options |= {"sequence_length": sequence_length, "use_sequence_length": True}
        outputs, *states = F.RNN(
            inputs,
            parameters[_FLAT],
            *states,
            p=self._dropout,
            state_outputs=True,
            **options,
            **self._clipping,
        )
        if self._layout == "NTC":
            outputs = F.swapaxes(outputs, dim1=0, dim2=1)
        return outputs if is_stateless else (outputs, states)

    def _saved_name(self, name: str) -> str:
        """1.9 saves a parameter under its path in the stack of cells that the layer once had."""
        if name not in part_shapes(self._network, 0):
            return name
        cell, _, role = name.partition("_")
        side = f"{cell[0]}_cell." if self._network.bidirectional else ""
        return f"_unfused.{cell[1:]}.{side}{role}"

    def _by_saved_name(self) -> dict[str, Parameter]:
        return {self._saved_name(name): each for name, each in self._reg_params.items()}

    def _adapt(self, arrays: dict[str, Array], path: str) -> None:
        network, is_flat = self._network, _FLAT in self._reg_params
        keys = {name: path + self._saved_name(name) for name in part_shapes(network, 0)}
        if path or is_flat:  # At the top, these are also the names that `strip_prefix` leaves.
            arrays |= {k: arrays.pop(path + n) for n, k in keys.items() if path + n in arrays}
        with unobserved():
            if is_flat and all(key in arrays for key in keys.values()):
                parts = (arrays.pop(key) for key in keys.values())
                flat = (reshape(x, shape=(math.prod(x.shape),)) for x in parts)
                arrays[path + _FLAT] = concatenate(*flat, axis=0)
            elif not is_flat and path + _FLAT in arrays:
                vector = wrap(arrays.pop(path + _FLAT))
                shapes = part_shapes(network, features_of(network, vector.size))
                arrays |= {keys[name]: part._array for name, part in views(vector, shapes)}

    def __repr__(self) -> str:
        first = next(iter(self._reg_params.values())).shape
        features = first[-1]
        if len(first) == 1 and features > 0:
            features = features_of(self._network, features)
        details = [f"{features if features > 0 else None} -> {self._hidden_size}", self._layout]
        details += [f"num_layers={self._num_layers}"] * (self._num_layers != 1)
        details += [f"dropout={self._dropout}"] * (self._dropout != 0)
        details += ["bidirectional"] * self._network.bidirectional
        return f"{type(self).__name__}({', '.join(details)})"


class RNN(_RNNLayer):
    """Layers of Elman cells, with "relu" or "tanh". `dropout` acts between the layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        if activation not in ("relu", "tanh"):
            raise ArgumentError(f"activation must be 'relu' or 'tanh', not {activation!r}")
        network = Network(f"rnn_{activation}", hidden_size, num_layers, bidirectional, None)
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = *weights, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(network, layout, dropout, input_size, initializers, dtype, **kwargs)


class LSTM(_RNNLayer):
    """Layers of LSTM cells. The states are the output and the memory, which may be clipped."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Init = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        network = Network("lstm", hidden_size, num_layers, bidirectional, projection_size or None)
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = *weights, i2h_bias_initializer, h2h_bias_initializer, h2r_weight_initializer
        super().__init__(network, layout, dropout, input_size, initializers, dtype, **kwargs)
        limits = {"min": state_clip_min, "max": state_clip_max, "nan": state_clip_nan or None}
        self._clipping = {f"lstm_state_clip_{k}": v for k, v in limits.items() if v is not None}


class GRU(_RNNLayer):
    """Layers of gated recurrent units. `dropout` acts between the layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        network = Network("gru", hidden_size, num_layers, bidirectional, None)
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = *weights, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(network, layout, dropout, input_size, initializers, dtype, **kwargs)
