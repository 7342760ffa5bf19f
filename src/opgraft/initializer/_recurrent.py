"""Initializers for the one vector that holds all the parameters of an `RNN` operator."""

from __future__ import annotations

import json

from opgraft._core.errors import ArgumentError, KindError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._operators.classic.nn.rnn_vector import features_of, gate_shapes, part_shapes, views
from opgraft.initializer._base import InitDesc, Initializer, InitializerLike, create, register
from opgraft.initializer._random import Uniform


@register
class FusedRNN(Initializer):
    """The vector of an `RNN` operator: each gate's part by `init`, or by the global initializer.

    The biases of an LSTM's forget gate are `forget_bias`.
    """

    def __init__(
        self,
        init: InitializerLike | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        self._network = Network(mode, num_hidden, num_layers, bidirectional, None)
        super().__init__(
            init=self._init and self._init.dumps(),
            num_hidden=num_hidden,
            num_layers=num_layers,
            mode=mode,
            bidirectional=bidirectional,
            forget_bias=forget_bias,
        )

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        overall = getattr(name, "global_init", None)
        if (init := self._init or overall) is None:
            raise ArgumentError(f"FusedRNN has no init for {name}, and there is no global one")
        shapes = gate_shapes(self._network, features_of(self._network, arr.size))
        for gate, part in views(arr, shapes):
            if gate.endswith("_f_bias"):
                part[...] = self._kwargs["forget_bias"]
            else:
                init(InitDesc(gate, global_init=overall), part)


@register
class RNNFused(Initializer):
    """The vector of an `RNN` operator, as if each matrix and bias were a parameter of its own.

    `i2h_weight_initializer`, `h2h_bias_initializer` and the like override the global initializer.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        **initializers: InitializerLike | None,
    ) -> None:
        self._network = Network(mode, state_size, num_layers, bidirectional, projection_size)
        self._by_role = {
            role: initializers.pop(f"{role}_initializer", None)
            for role in ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")
        }
        if initializers:
            raise KindError(f"RNNFused has no argument {min(initializers)!r}")
        super().__init__(**self._network._asdict())

    def dumps(self) -> str:
        chosen = {
            f"{role}_initializer": x and create(x).dumps() for role, x in self._by_role.items()
        }
        return json.dumps(["rnnfused", self._kwargs | chosen])

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        overall = getattr(name, "global_init", None) or Uniform()
        shapes = part_shapes(self._network, features_of(self._network, arr.size))
        for part, values in views(arr, shapes):
            chosen = self._by_role[part.partition("_")[2]]
            overall(InitDesc(part, {"__init__": chosen}, overall), values)
