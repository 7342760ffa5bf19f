"""Recurrent layers over the fused `RNN` operator.

MXNet 1.9 has a parameter for each matrix and bias, and 2.0 one vector of them all. The dialect
decides which a layer has, and it loads files of either.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from opgraft import initializer, ndarray
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import unobserved
from opgraft._core.types import Shape
from opgraft._frontend.classic.recurrent import Network
from opgraft._frontend.dialect import dialect
from opgraft._ops.shape import concatenate, reshape
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter import Parameter
from opgraft.gluon.rnn._cell import StateInfo, new_states

_FLAT = "rnn_param"
_ROLES = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")


def _name(network: Network, cell: int, role: str) -> str:
    layer, direction = divmod(cell, network.directions)
    return f"{'lr'[direction]}{layer}_{role if role.endswith('bias') else f'{role}_weight'}"


def _parts(network: Network, features: int) -> dict[str, Shape]:
    """The shapes of the parameters, by names such as "l0_i2h_weight", in the vector's order."""
    return {_name(network, cell, role): shape for cell, role, shape in network.shapes(features)}


def _features(network: Network, size: int) -> int:
    """The width of the input for which the vector has this size."""
    return (size - network.size(0)) // (network.size(1) - network.size(0))


class _ByPart(initializer.Initializer):
    """Fills the vector as if each part were a parameter with an initializer of its own."""

    def __init__(self, network: Network, by_role: Mapping[str, Any]) -> None:
        super().__init__()
        self._network, self._by_role = network, by_role

    def dumps(self) -> str:
        raise TypeError("the initializers of a vector's parts have no JSON")

    def _init_weight(self, name: Any, arr: Any) -> None:
        start = 0
        for part, shape in _parts(self._network, _features(self._network, arr.size)).items():
            values, chosen = (
                ndarray.zeros(shape, dtype=arr.dtype),
                self._by_role[part[part.index("_") + 1 :]],
            )
            fallback = name.global_init or initializer.Uniform()
            fallback(initializer.InitDesc(part, {"__init__": chosen}, fallback), values)
            arr[start : start + math.prod(shape)] = values.reshape(-1)
            start += math.prod(shape)


class _RNNLayer(HybridBlock):
    """`layer(inputs)` gives the outputs, and `layer(inputs, states)` the last states too."""

    def __init__(
        self,
        network: Network,
        layout: str,
        dropout: float,
        input_size: int,
        initializers: tuple[Any, ...],
        dtype: Any,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if layout not in ("TNC", "NTC"):
            raise ArgumentError(f"layout must be 'TNC' or 'NTC', not {layout!r}")
        self._network, self._layout, self._dropout, self._dtype = network, layout, dropout, dtype
        self._mode, self._hidden_size, self._num_layers = network[:3]
        self._dir, self._input_size = network.directions, input_size
        self._use_sequence_length = use_sequence_length
        self._clipping: dict[str, Any] = {}
        by_role, parts = dict(zip(_ROLES, initializers, strict=False)), _parts(network, input_size)
        if dialect.is_2:
            self._declare(
                _FLAT, (input_size and network.size(input_size),), _ByPart(network, by_role)
            )
            return
        for cell in dict.fromkeys(name.partition("_")[0] for name in parts):
            for role, init in by_role.items():
                if (name := f"{cell}_{role}") in parts:
                    self._declare(name, parts[name], init)

    def _declare(self, name: str, shape: Shape, init: Any) -> None:
        options = {"shape": shape, "init": init, "dtype": self._dtype, "allow_deferred_init": True}
        setattr(self, name, self.params.get(name, **options))

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The shape, layout and dtype of each state."""
        shapes = self._network.state_shapes(batch_size).values()
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """The first states: zeros, or `func(shape=..., dtype=..., **kwargs)`."""
        infos = self.state_info(batch_size)
        return new_states(infos, (f"{self.prefix}h0_{i}" for i in range(len(infos))), func, kwargs)

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def infer_shape(self, *args: Any) -> None:
        if args[0].ndim != 3:
            raise ArgumentError(f"the input must be {self._layout}, not of shape {args[0].shape}")
        features = args[0].shape[2]
        shapes = {_FLAT: (self._network.size(features),), **_parts(self._network, features)}
        for name, parameter in self._reg_params.items():
            parameter.shape = shapes.get(name)

    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: Any = None,
        sequence_length: Any = None,
        **parameters: Any,
    ) -> Any:
        network, is_stateless = self._network, states is None
        if self._use_sequence_length != (sequence_length is not None):
            raise ArgumentError("give sequence_length and use_sequence_length=True, or neither")
        if self._layout == "NTC":
            inputs = F.swapaxes(inputs, dim1=0, dim2=1)
        if is_stateless:
            states = [
                F.broadcast_like(state, inputs, lhs_axes=(1,), rhs_axes=(1,))
                for state in self.begin_state(1, F.zeros)
            ]
        elif not isinstance(states, list | tuple):
            states = [states]
        if _FLAT not in parameters:
            flat = (F.reshape(parameters[name], shape=(-1,)) for name in _parts(network, 0))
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
        if name not in _parts(self._network, 0):
            return name
        cell, _, role = name.partition("_")
        side = f"{cell[0]}_cell." if self._network.bidirectional else ""
        return f"_unfused.{cell[1:]}.{side}{role}"

    def _by_saved_name(self) -> dict[str, Parameter]:
        return {self._saved_name(name): each for name, each in self._reg_params.items()}

    def _adapt(self, arrays: dict[str, Array], path: str) -> None:
        network, is_flat = self._network, _FLAT in self._reg_params
        keys = {name: path + self._saved_name(name) for name in _parts(network, 0)}
        if path:  # At the top, these are also the names that `strip_prefix` leaves.
            arrays |= {k: arrays.pop(path + n) for n, k in keys.items() if path + n in arrays}
        with unobserved():
            if is_flat and all(key in arrays for key in keys.values()):
                parts = (arrays.pop(key) for key in keys.values())
                flat = (reshape(x, shape=(math.prod(x.shape),)) for x in parts)
                arrays[path + _FLAT] = concatenate(*flat, axis=0)
            elif not is_flat and path + _FLAT in arrays:
                vector = arrays.pop(path + _FLAT)
                cells = network.unpacked(vector, max(_features(network, vector.shape[0]), 1))
                for index, cell in enumerate(cells):
                    arrays |= {keys[_name(network, index, role)]: x for role, x in cell.items()}

    def __repr__(self) -> str:
        first = next(iter(self._reg_params.values())).shape
        features = first[1] if len(first) == 2 else _features(self._network, first[0])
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
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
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
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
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
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        network = Network("gru", hidden_size, num_layers, bidirectional, None)
        weights = i2h_weight_initializer, h2h_weight_initializer
        initializers = *weights, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(network, layout, dropout, input_size, initializers, dtype, **kwargs)
