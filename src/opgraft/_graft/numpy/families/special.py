"""The functions of `scipy.special` that are others of its functions in another form."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy

from opgraft._arrays.host import Values
from opgraft._graft.numpy.families.registry import Data, Known, data, detached, models
from opgraft._operators.lookup import function_at


def _special(name: str, *operands: Values | float) -> Values:
    return function_at(f"special.{name}")(*operands)


def _formula(name: str, formula: Callable[..., Values]) -> None:
    def model(_: Known, *operands: object) -> Values:
        return formula(*map(data, operands))

    models("elementwise", f"scipy.special.{name}")(model)


def _whole(count: Values) -> Values:
    """SciPy cuts a count's fraction off, so it has no gradient."""
    return numpy.trunc(detached(count))


def _f_quantile(dfn: Values, dfd: Values, p: Values) -> Values:
    point = _special("betaincinv", dfn / 2, dfd / 2, p)
    return dfd * point / (dfn * (1 - point))


# Distributions.

_formula("bdtr", lambda k, n, p: _special("betaincc", _whole(k) + 1, n - _whole(k), p))
_formula("bdtrc", lambda k, n, p: _special("betainc", _whole(k) + 1, n - _whole(k), p))
_formula("bdtri", lambda k, n, y: _special("betainccinv", _whole(k) + 1, n - _whole(k), y))
_formula("chdtr", lambda v, x: _special("gammainc", v / 2, x / 2))
_formula("chdtrc", lambda v, x: _special("gammaincc", v / 2, x / 2))
_formula("chdtri", lambda v, p: 2 * _special("gammainccinv", v / 2, p))
_formula("fdtr", lambda m, n, x: _special("betainc", m / 2, n / 2, m * x / (n + m * x)))
_formula("fdtrc", lambda m, n, x: _special("betainc", n / 2, m / 2, n / (n + m * x)))
_formula("fdtri", _f_quantile)
_formula("gdtr", lambda a, b, x: _special("gammainc", b, a * x))
_formula("gdtrc", lambda a, b, x: _special("gammaincc", b, a * x))
_formula("nbdtr", lambda k, n, p: _special("betainc", _whole(n), _whole(k) + 1, p))
_formula("nbdtrc", lambda k, n, p: _special("betaincc", _whole(n), _whole(k) + 1, p))
_formula("nbdtri", lambda k, n, y: _special("betaincinv", _whole(n), _whole(k) + 1, y))
_formula("pdtr", lambda k, m: _special("gammaincc", _whole(k) + 1, m))
_formula("pdtrc", lambda k, m: _special("gammainc", _whole(k) + 1, m))
_formula("pdtri", lambda k, y: _special("gammainccinv", _whole(k) + 1, y))

# Angles.

_formula("sindg", lambda x: numpy.sin(numpy.radians(x)))
_formula("cosdg", lambda x: numpy.cos(numpy.radians(x)))
_formula("tandg", lambda x: numpy.tan(numpy.radians(x)))
_formula("cotdg", lambda x: 1 / numpy.tan(numpy.radians(x)))
_formula("radian", lambda d, m, s: numpy.radians(d + m / 60 + s / 3600))
_formula("cosm1", lambda x: numpy.cos(x) - 1)

# Others.

_formula("yn", lambda n, x: _special("yv", _whole(n), x))
_formula(
    "zeta", lambda x, q=None: _special("zetac", x) + 1 if q is None else _special("zeta", x, q)
)


@models("elementwise", "scipy.special.multigammaln")
def multigammaln(_: Known, a: Data, d: int) -> Values:
    terms = numpy.stack([_special("gammaln", a - j / 2) for j in range(int(d))])
    return terms.sum(0) + d * (d - 1) / 4 * math.log(math.pi)
