"""Ways to give parameters their first values."""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy

from opgraft import numpy as np
from opgraft._arrays import files as array_file
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._core.process.forks import no_fork
from opgraft._interface.registry import Registry
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._operators.classic.nn.rnn_vector import features_of, gate_shapes, part_shapes, views

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "RNNFused",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]


class InitDesc(str):
    """A parameter's name, with its attributes and the initializer for whatever it leaves open."""

    attrs: dict[str, Any]
    global_init: Initializer | None

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: Initializer | None = None
    ) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """Fills an array as its name suggests. A subclass defines `_init_weight(name, array)`."""

    _statistic: Callable[[Any], Any] | None = None  # What to log of each array that is filled.

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[Any], Any] | None = None
    ) -> Self:
        """Log `print_func` of each array that is filled, by default its root mean square."""
        self._statistic = (print_func or _root_mean_square) if verbose else None
        return self

    def dumps(self) -> str:
        """The class and its arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, desc: str, arr: Any) -> None:
        if not isinstance(desc, str):
            raise KindError(f"give the parameter's name first, not a {type(desc).__name__}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if chosen := getattr(desc, "attrs", {}).get("__init__"):
            create(chosen)._init_weight(desc, arr)
        elif not isinstance(desc, InitDesc) and desc.startswith("upsampling"):
            Bilinear()._init_weight(desc, arr)
        elif not isinstance(desc, InitDesc) and desc.startswith("stn_loc"):
            arr[...] = [1, 0, 0, 0, 1, 0] if desc.endswith("bias") else 0  # The identity transform.
        else:
            methods = (name for suffix, name in _BY_SUFFIX.items() if desc.endswith(suffix))
            getattr(self, f"_init_{next(methods, 'default')}")(desc, arr)
        if self._statistic is not None:
            logging.getLogger(__name__).info("Initialized %s: %s", desc, self._statistic(arr))

    def _init_weight(self, name: str, arr: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, _name: str, arr: Any) -> None:
        arr[...] = 0

    def _init_one(self, _name: str, arr: Any) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, _arr: Any) -> None:
        raise ArgumentError(
            f"{name!r} does not end in any of {', '.join(_BY_SUFFIX)}, so give it an "
            "initializer of its own"
        )


_BY_SUFFIX = {
    "weight": "weight",
    "bias": "bias",
    "gamma": "gamma",
    "beta": "beta",
    "moving_mean": "zero",
    "moving_var": "one",
    "running_mean": "zero",
    "running_var": "one",
    "moving_inv_var": "zero",
    "moving_avg": "zero",
}
_registry = Registry(Initializer)
register, create = _registry.register, _registry.create


@register
class Constant(Initializer):
    """A number, or an array that broadcasts to the parameter."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def dumps(self) -> str:
        value = self.value.tolist() if hasattr(self.value, "tolist") else self.value
        return json.dumps(["constant", {"value": value}])

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = self.value


@_registry.alias("zeros")
class Zero(Initializer):
    """Zeros."""

    _init_weight = Initializer._init_zero  # type: ignore[assignment]


@_registry.alias("ones")
class One(Initializer):
    """Ones."""

    _init_weight = Initializer._init_one  # type: ignore[assignment]


@register
class Uniform(Initializer):
    """Draws spread evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = np.random.uniform(-self.scale, self.scale, arr.shape)


@register
class Normal(Initializer):
    """Normal draws with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, _name: str, arr: Any) -> None:
        arr[...] = np.random.normal(0, self.sigma, arr.shape)


@register
class Xavier(Initializer):
    """Draws, "uniform" or "gaussian", at the scale `sqrt(magnitude / fan)`.

    The fan is the number of connections of a unit: "in", "out", or the "avg" of the two.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        if rnd_type not in ("uniform", "gaussian") or factor_type not in ("avg", "in", "out"):
            raise ArgumentError(
                "rnd_type must be 'uniform' or 'gaussian', and factor_type 'avg', 'in' or 'out'"
            )
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_matrix(self, name, arr)
        fan_out, fan_in = (length * math.prod(arr.shape[2:]) for length in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        draws = Uniform if self.rnd_type == "uniform" else Normal
        draws(math.sqrt(self.magnitude / fan))._init_weight(name, arr)


@register
class MSRAPrelu(Xavier):
    """The normal draws that keep the variance steady through a leaky relu of this `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times orthonormal rows, or columns if those are fewer, from random draws."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        if rand_type not in ("uniform", "normal"):
            raise ArgumentError(f"rand_type must be 'uniform' or 'normal', not {rand_type!r}")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, _name: str, arr: Any) -> None:
        draws = np.zeros((arr.shape[0], math.prod(arr.shape[1:])), "float64")
        (Uniform if self.rand_type == "uniform" else Normal)(1.0)._init_weight("", draws)
        with no_fork():
            left, _, right = numpy.linalg.svd(draws.asnumpy(), full_matrices=False)
            arr[...] = self.scale * (left @ right).reshape(arr.shape)


@register
class Bilinear(Initializer):
    """The kernels with which a transposed convolution interpolates linearly."""

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_matrix(self, name, arr)
        rows, columns = (_tent(length) for length in arr.shape[-2:])
        arr[...] = numpy.outer(rows, columns)


@register
class LSTMBias(Initializer):
    """Zeros, but `forget_bias` for the forget gate, which is the second of an LSTM's four."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, _name: str, arr: Any) -> None:
        units = arr.shape[0] // 4
        arr[...] = 0
        arr[units : 2 * units] = self.forget_bias


@register
class FusedRNN(Initializer):
    """The vector of an `RNN` operator: each gate's part by `init`, or by the global initializer.

    The biases of an LSTM's forget gate are `forget_bias`.
    """

    def __init__(
        self,
        init: Any,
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

    def _init_weight(self, name: str, arr: Any) -> None:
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
        **initializers: Any,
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

    def _init_weight(self, name: str, arr: Any) -> None:
        overall = getattr(name, "global_init", None) or Uniform()
        shapes = part_shapes(self._network, features_of(self._network, arr.size))
        for part, values in views(arr, shapes):
            chosen = self._by_role[part.partition("_")[2]]
            overall(InitDesc(part, {"__init__": chosen}, overall), values)


class _ByName(Initializer):
    """Chooses what to do by a parameter's whole name."""

    def _delegate(self, chosen: Any, desc: str, arr: Any) -> None:
        attrs, chosen = getattr(desc, "attrs", {}), create(chosen)
        if attrs.get("__init__") is self:
            attrs = {**attrs, "__init__": chosen}
        chosen(InitDesc(desc, attrs, chosen), arr)

    def _init_weight(self, name: str, arr: Any) -> None:
        self(name, arr)


class Mixed(_ByName):
    """For each parameter, the initializer of the first regular expression to match its name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise RequirementError("there must be one initializer for each pattern")
        super().__init__()
        self.map = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, desc: str, arr: Any) -> None:
        chosen = next((each for pattern, each in self.map if pattern.match(desc)), None)
        if chosen is None:
            raise ArgumentError(f"no pattern matches {desc!r}; end the patterns with '.*'")
        self._delegate(chosen, desc, arr)


class Load(_ByName):
    """Values by name from a dictionary or an array file, and `default_init` for the others."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        super().__init__()
        arrays = param if isinstance(param, Mapping) else array_file.load(param)
        if not isinstance(arrays, Mapping):
            raise ArgumentError("the file must hold arrays by name, not a list of them")
        self.param = {re.sub("^(arg|aux):", "", name): each for name, each in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, desc: str, arr: Any) -> None:
        if desc in self.param:
            if self.param[desc].shape != arr.shape:
                raise RequirementError(
                    f"{desc} has shape {arr.shape}, and the stored one {self.param[desc].shape}"
                )
            arr[...] = self.param[desc]
        elif self.default_init is None:
            raise RequirementError(f"there is no stored value for {desc}; give a default_init")
        else:
            self._delegate(self.default_init, desc, arr)
        if self.verbose:
            source = "its stored value" if desc in self.param else "the default"
            logging.getLogger(__name__).info("Initialized %s with %s", desc, source)


def _require_matrix(initializer: Initializer, name: str, arr: Any) -> None:
    if arr.ndim < 2:
        raise ArgumentError(
            f"{type(initializer).__name__} needs at least two dimensions, and {name} has shape "
            f"{arr.shape}; give it an initializer of its own"
        )


def _root_mean_square(arr: Any) -> float:
    return float(numpy.sqrt(numpy.mean(numpy.square(arr.asnumpy(), dtype="float64"))))


def _tent(length: int) -> Any:
    scale = math.ceil(length / 2)
    return 1 - abs(numpy.arange(length) - (scale - 0.5 - scale % 2 / 2)) / scale
