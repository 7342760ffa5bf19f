"""The ufuncs of `scipy.special` that have derivatives, as ops. SciPy is imported on first use."""

from __future__ import annotations

import importlib
import math

from opgraft._core.errors import no_gradient
from opgraft._core.op import ZERO, Op, Rule
from opgraft._core.types import Tensor, TensorType, broadcast_shapes
from opgraft._ops.chain import over, times
from opgraft._ops.create import full
from opgraft._ops.elementwise import (
    absolute,
    erf,
    erfinv,
    exp,
    gamma,
    gammaln,
    log,
    log1p,
    polygamma,
    sign,
    sqrt,
)
from opgraft._ops.nn import clip, sigmoid

SPECIAL: dict[str, Op] = {"erf": erf, "erfinv": erfinv, "gamma": gamma, "gammaln": gammaln}
_ROOT_PI, _ROOT_TAU = math.sqrt(math.pi), math.sqrt(math.tau)


def _special(name: str, *rules: Rule) -> Op:
    """An op on arrays of one dtype. None for a rule says that no derivative is known."""

    def kernel(*data: Tensor) -> Tensor:
        function = getattr(importlib.import_module("scipy.special"), name)
        return function(*data).astype(data[0].dtype, copy=False)

    def infer(*operands: TensorType) -> TensorType:
        return TensorType(broadcast_shapes(*(x.shape for x in operands)), operands[0].dtype)

    def refuse(*_operands: Tensor) -> Tensor:
        raise no_gradient(op.name, " in its parameters, only in its last argument")

    op = SPECIAL[name] = Op(f"scipy.special.{name}", kernel, infer, opaque="it is SciPy's own")
    op.derive(*(rule or refuse for rule in rules))
    return op


# The normal distribution.

_special("erfc", lambda g, _out, x: times(g, exp(-x * x) * (-2 / _ROOT_PI)))
_special("erfcx", lambda g, out, x: times(g, 2 * x * out - 2 / _ROOT_PI))
_special("erfi", lambda g, _out, x: times(g, exp(x * x) * (2 / _ROOT_PI)))
_special("erfcinv", lambda g, out, _x: times(g, exp(out * out) * (-_ROOT_PI / 2)))
_special("dawsn", lambda g, out, x: times(g, 1 - 2 * x * out))
_special("ndtr", lambda g, _out, x: times(g, exp(-x * x / 2) / _ROOT_TAU))
_special("ndtri", lambda g, out, _x: times(g, exp(out * out / 2) * _ROOT_TAU))
_special(
    "log_ndtr", lambda g, _out, x: times(g, (2 / _ROOT_TAU) / SPECIAL["erfcx"](-x / math.sqrt(2)))
)

# Logistic functions, entropies and losses.

SPECIAL["expit"] = sigmoid
_special("logit", lambda g, _out, x: over(g, x * (1 - x)))
_special("log_expit", lambda g, _out, x: times(g, sigmoid(-x)))
_special(
    "xlogy", lambda g, _out, _x, y: times(g, log(y)), lambda g, _out, x, y: times(g, over(x, y))
)
_special(
    "xlog1py",
    lambda g, _out, _x, y: times(g, log1p(y)),
    lambda g, _out, x, y: times(g, over(x, 1 + y)),
)
_special("entr", lambda g, _out, x: -times(g, log(x) + 1))
_special(
    "rel_entr",
    lambda g, _out, x, y: times(g, log(x / y) + 1),
    lambda g, _out, x, y: -times(g, over(x, y)),
)
_special(
    "kl_div",
    lambda g, _out, x, y: times(g, log(x / y)),
    lambda g, _out, x, y: times(g, 1 - over(x, y)),
)
_special(
    "huber",
    lambda g, _out, delta, r: times(g, clip(absolute(r) - delta, 0, None)),
    lambda g, _out, delta, r: times(g, clip(r, -delta, delta)),
)
_special(
    "pseudo_huber",
    lambda g, out, delta, r: times(g, (2 * out - r * r / sqrt(1 + (r / delta) ** 2)) / delta),
    lambda g, _out, delta, r: times(g, r / sqrt(1 + (r / delta) ** 2)),
)

# Gamma and beta functions.

_psi = _special("psi", lambda g, _out, x: times(g, polygamma(x, order=1)))
_special("loggamma", lambda g, _out, x: times(g, _psi(x)))
_special("rgamma", lambda g, out, x: -times(g, out * _psi(x)))
_special("gammasgn", ZERO)
_betaln = _special(
    "betaln",
    lambda g, _out, a, b: times(g, _psi(a) - _psi(a + b)),
    lambda g, _out, a, b: times(g, _psi(b) - _psi(a + b)),
)
_special(
    "beta",
    lambda g, out, a, b: times(g, out * (_psi(a) - _psi(a + b))),
    lambda g, out, a, b: times(g, out * (_psi(b) - _psi(a + b))),
)


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return exp(SPECIAL["xlogy"](a - 1, x) - x - gammaln(a))


def _beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return exp(SPECIAL["xlogy"](a - 1, x) + SPECIAL["xlog1py"](b - 1, -x) - _betaln(a, b))


_special("gammainc", None, lambda g, _out, a, x: times(g, _gamma_density(a, x)))
_special("gammaincc", None, lambda g, _out, a, x: -times(g, _gamma_density(a, x)))
_special("betainc", None, None, lambda g, _out, a, b, x: times(g, _beta_density(a, b, x)))

# Exponentials.

_special("expm1", lambda g, _out, x: times(g, exp(x)))
_special("log1p", lambda g, _out, x: over(g, 1 + x))
_special("exp2", lambda g, out, _x: times(g, out * math.log(2)))
_special("exp10", lambda g, out, _x: times(g, out * math.log(10)))
_special("cbrt", lambda g, out, _x: over(g, 3 * out * out))
_special("exp1", lambda g, _out, x: -times(g, exp(-x) / x))
_special("expi", lambda g, _out, x: times(g, exp(x) / x))

# Bessel functions. Each one's derivative is a mean of the two orders beside it.


def _bessel(name: str, below: int, above: int) -> None:
    def slope(order: Tensor, x: Tensor) -> Tensor:
        return (below * op(order - 1, x) + above * op(order + 1, x)) / 2

    op = _special(name, None, lambda g, _out, order, x: times(g, slope(order, x)))
    first = _special(f"{name[0]}1", lambda g, _out, x: times(g, slope(_one(x), x)))
    _special(f"{name[0]}0", lambda g, _out, x: times(g, above * first(x)))


def _one(like: Tensor) -> Tensor:
    return full.beside(like, shape=(), value=1, dtype=like.dtype)


_bessel("jv", 1, -1)
_bessel("yv", 1, -1)
_bessel("iv", 1, 1)
_bessel("kv", -1, -1)


def _scaled_slope(order: Tensor, out: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        raise no_gradient("scipy.special.ive", " for complex numbers")
    return (_ive(order - 1, x) + _ive(order + 1, x)) / 2 - sign(x) * out


_ive = _special("ive", None, lambda g, out, order, x: times(g, _scaled_slope(order, out, x)))
_i1e = _special("i1e", lambda g, out, x: times(g, _scaled_slope(_one(x), out, x)))
_special("i0e", lambda g, out, x: times(g, _i1e(x) - sign(x) * out))
