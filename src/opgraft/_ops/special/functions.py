"""The ufuncs of `scipy.special` that have derivatives, as ops."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence

from opgraft._core.errors import no_gradient
from opgraft._core.op import ZERO, Call, Gradient, Op, Rule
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
    where,
)
from opgraft._ops.nn import clip, sigmoid
from opgraft._ops.special.differences import Kernel, in_exponent, in_shape
from opgraft._ops.special.formulas import FORMULAS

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

    op = SPECIAL[name] = Op(f"scipy.special.{name}", kernel, infer, elementwise=True)
    op.decompose = FORMULAS.get(name)
    op.opaque = "" if op.decompose else "it is SciPy's own"
    op.derive(*(rule or refuse for rule in rules))
    return op


def _one(like: Tensor) -> Tensor:
    return full.beside(like, shape=(), value=1, dtype=like.dtype)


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
_special(
    "binom",
    lambda g, out, n, k: times(g, out * (_psi(n + 1) - _psi(n - k + 1))),
    lambda g, out, n, k: times(g, out * (_psi(n - k + 1) - _psi(k + 1))),
)
_special(
    "poch",
    lambda g, out, z, m: times(g, out * (_psi(z + m) - _psi(z))),
    lambda g, out, z, m: times(g, out * _psi(z + m)),
)
_polygamma = _special("polygamma", None, lambda g, _out, n, x: times(g, _polygamma(n + 1, x)))
_zeta = _special(
    "zeta",
    lambda g, _out, s, q: times(g, in_exponent(s, q)),
    lambda g, _out, s, q: -times(g, s * _zeta(s + 1, q)),
)
_special("zetac", lambda g, _out, s: times(g, in_exponent(s)))


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return exp(SPECIAL["xlogy"](a - 1, x) - x - gammaln(a))


def _beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return exp(SPECIAL["xlogy"](a - 1, x) + SPECIAL["xlog1py"](b - 1, -x) - _betaln(a, b))


def _student_density(df: Tensor, t: Tensor) -> Tensor:
    return exp(-(df + 1) / 2 * log1p(t * t / df) - _betaln(df / 2, _one(df) / 2)) / sqrt(df)


def _student_score(_position: int, df: Tensor, t: Tensor) -> Tensor:
    spread = (t * t - 1) / (df + t * t) - log1p(t * t / df)
    return (_psi((df + 1) / 2) - _psi(df / 2) + spread) / 2


def _beta_score(position: int, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return _psi(a + b) + (log1p(-x) - _psi(b) if position else log(x) - _psi(a))


# Each distribution's density, and the slope of its logarithm in the shape at a position.
_DENSITIES: dict[str, tuple[Kernel, Callable[..., Tensor]]] = {
    "gammainc": (_gamma_density, lambda _position, a, x: log(x) - _psi(a)),
    "betainc": (_beta_density, _beta_score),
    "stdtr": (_student_density, _student_score),
}


def _second_slopes(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    name, (first, *later) = call.attrs["name"], call.attrs["positions"]
    if later:
        raise no_gradient(f"scipy.special.{name}", " of the third order in its shapes")
    density, score = _DENSITIES[name]

    def slope(position: int) -> Tensor:
        if position == len(call.inputs) - 1:
            return times(density(*call.inputs), score(first, *call.inputs))
        return in_shape(*call.inputs, name=name, positions=(first, position))

    return [times(grads[0], slope(i)) if wanted else None for i, wanted in enumerate(call.wanted)]


in_shape.gradient = Gradient(_second_slopes)


def _with_one_shape(name: str, density: Kernel, inverse: str, *, tail: str = "") -> None:
    """A distribution function and its inverse, or with `tail` those of its upper tail."""
    sign = -1 if tail else 1

    def in_a(a: Tensor, x: Tensor) -> Tensor:
        return in_shape(a, x, name=name, positions=(0,))

    _special(
        tail or name,
        lambda g, _out, a, x: sign * times(g, in_a(a, x)),
        lambda g, _out, a, x: sign * times(g, density(a, x)),
    )
    _special(
        inverse,
        lambda g, out, a, _y: -times(g, over(in_a(a, out), density(a, out))),
        lambda g, out, a, _y: sign * over(g, density(a, out)),
    )


def _with_two_shapes(tail: str, sign: int) -> None:
    """The same for a tail of the beta distribution."""

    def slope(position: int, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return in_shape(a, b, x, name="betainc", positions=(position,))

    _special(
        tail,
        lambda g, _out, a, b, x: sign * times(g, slope(0, a, b, x)),
        lambda g, _out, a, b, x: sign * times(g, slope(1, a, b, x)),
        lambda g, _out, a, b, x: sign * times(g, _beta_density(a, b, x)),
    )
    _special(
        f"{tail}inv",
        lambda g, out, a, b, _y: -times(g, over(slope(0, a, b, out), _beta_density(a, b, out))),
        lambda g, out, a, b, _y: -times(g, over(slope(1, a, b, out), _beta_density(a, b, out))),
        lambda g, out, a, b, _y: sign * over(g, _beta_density(a, b, out)),
    )


_with_one_shape("gammainc", _gamma_density, "gammaincinv")
_with_one_shape("gammainc", _gamma_density, "gammainccinv", tail="gammaincc")
_with_one_shape("stdtr", _student_density, "stdtrit")
_with_two_shapes("betainc", 1)
_with_two_shapes("betaincc", -1)

# Hypergeometric functions, and those whose slopes they give without cancellation.

_hyp1f1 = _special(
    "hyp1f1", None, None, lambda g, _out, a, b, x: times(g, a / b * _hyp1f1(a + 1, b + 1, x))
)
_hyp2f1 = _special(
    "hyp2f1",
    None,
    None,
    None,
    lambda g, _out, a, b, c, x: times(g, a * b / c * _hyp2f1(a + 1, b + 1, c + 1, x)),
)


def _exprel_slope(x: Tensor) -> Tensor:
    return _hyp1f1(2 * _one(x), 3 * _one(x), x) / 2


def _elliptic(a: float, b: float, m: Tensor) -> Tensor:
    return _hyp2f1(a * _one(m), b * _one(m), 2 * _one(m), m) * (math.pi / 8)


_exprel = _special("exprel", lambda g, _out, x: times(g, _exprel_slope(x)))
_special("spence", lambda g, _out, x: -over(g, _exprel(log(x))))
_special("ellipe", lambda g, _out, m: -times(g, _elliptic(0.5, 1.5, m)))
_special("ellipk", lambda g, _out, m: times(g, _elliptic(0.5, 0.5, m) / (1 - m)))
_special("ellipkm1", lambda g, _out, p: -times(g, _elliptic(0.5, 0.5, 1 - p) / p))


def _legendre_slope(m: Tensor, v: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return ((v - m + 1) * _lpmv(m, v + 1, x) - (v + 1) * x * out) / (x * x - 1)


_lpmv = _special(
    "lpmv", None, None, lambda g, out, m, v, x: times(g, _legendre_slope(m, v, out, x))
)


def _box_cox(name: str, logarithm: Op) -> None:
    """The transform is `t * exprel(power * t)`, where `t` is the logarithm."""

    def in_value(x: Tensor, power: Tensor) -> Tensor:
        return exp(times(power - 1, logarithm(x)))

    def in_power(x: Tensor, power: Tensor) -> Tensor:
        return logarithm(x) ** 2 * _exprel_slope(power * logarithm(x))

    _special(
        name,
        lambda g, _out, x, power: times(g, in_value(x, power)),
        lambda g, _out, x, power: times(g, in_power(x, power)),
    )
    _special(
        f"inv_{name}",
        lambda g, out, _y, power: over(g, in_value(out, power)),
        lambda g, out, _y, power: -times(g, in_power(out, power) / in_value(out, power)),
    )


_box_cox("boxcox", log)
_box_cox("boxcox1p", log1p)

# Exponentials.

_special("expm1", lambda g, _out, x: times(g, exp(x)))
_special("log1p", lambda g, _out, x: over(g, 1 + x))
_special("exp2", lambda g, out, _x: times(g, out * math.log(2)))
_special("exp10", lambda g, out, _x: times(g, out * math.log(10)))
_special("cbrt", lambda g, out, _x: over(g, 3 * out * out))
_special("exp1", lambda g, _out, x: -times(g, exp(-x) / x))
_special("expi", lambda g, _out, x: times(g, exp(x) / x))


def _previous_integral(n: Tensor, out: Tensor, x: Tensor) -> Tensor:
    """`expn(n - 1, x)`, which SciPy lacks for an `n` of 0."""
    return where(n < 1, out + out / x, _expn(absolute(n - 1), x))


_expn = _special("expn", None, lambda g, out, n, x: -times(g, _previous_integral(n, out, x)))

# Bessel functions. Each one's derivative is a mean of the two orders beside it.


def _bessel(name: str, below: int, above: int) -> None:
    def slope(order: Tensor, x: Tensor) -> Tensor:
        return (below * op(order - 1, x) + above * op(order + 1, x)) / 2

    op = _special(name, None, lambda g, _out, order, x: times(g, slope(order, x)))
    first = _special(f"{name[0]}1", lambda g, _out, x: times(g, slope(_one(x), x)))
    _special(f"{name[0]}0", lambda g, _out, x: times(g, above * first(x)))


_bessel("jv", 1, -1)
_bessel("yv", 1, -1)
_bessel("iv", 1, 1)
_bessel("kv", -1, -1)


def _scaled_slope(order: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return (_ive(order - 1, x) + _ive(order + 1, x)) / 2 - sign(x) * out


_ive = _special("ive", None, lambda g, out, order, x: times(g, _scaled_slope(order, out, x)))
_i1e = _special("i1e", lambda g, out, x: times(g, _scaled_slope(_one(x), out, x)))
_special("i0e", lambda g, out, x: times(g, _i1e(x) - sign(x) * out))
_k0e = _special("k0e", lambda g, out, x: times(g, out - _k1e(x)))
_k1e = _special("k1e", lambda g, out, x: times(g, out - _k0e(x) - out / x))
