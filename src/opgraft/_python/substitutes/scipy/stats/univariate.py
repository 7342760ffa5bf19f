"""SciPy's methods for one variable, from a family's formulas: shifted, scaled and cut off."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
from numpy.typing import ArrayLike
from scipy import stats

from opgraft._arrays.host import Values
from opgraft._python.aids import constant, unfollowed
from opgraft._python.substitutes.scipy.stats import continuous, discrete  # noqa: F401
from opgraft._python.substitutes.scipy.stats.family import FAMILIES, Family
from opgraft._python.substitutes.table import substitutes

Distribution = Any  # Such as `stats.norm`.

# What each function of a point gives below the support, and above it.
_BEYOND = {
    "logpdf": (-math.inf, -math.inf),
    "pdf": (0.0, 0.0),
    "cdf": (0.0, 1.0),
    "sf": (1.0, 0.0),
    "logcdf": (-math.inf, 0.0),
    "logsf": (0.0, -math.inf),
}


class _Member(NamedTuple):
    family: Family
    loc: Values
    scale: Values  # NaN where any parameter is invalid.


@unfollowed
def _is_discrete(distribution: Distribution) -> bool:
    return isinstance(distribution, stats.rv_discrete)


@unfollowed
def _family_of(distribution: Distribution) -> tuple[type[Family] | None, list[str]]:
    """Its formulas, unless it is the user's variant, and the names of its shapes."""
    stock = getattr(stats, distribution.name) if distribution.name in FAMILIES else None
    is_stock = type(distribution) is type(stock) and all(
        repr(getattr(distribution, name)) == repr(getattr(stock, name))
        for name in ("a", "b", "badvalue")
    )
    shapes = (distribution.shapes or "").replace(",", " ").split()
    return FAMILIES[distribution.name] if is_stock else None, shapes


def _member(distribution: Distribution, args: Any, kwargs: dict[str, Any]) -> _Member | None:
    """None if the call is SciPy's to make, or to refuse."""
    cls, shapes = _family_of(distribution)
    names = [*shapes, "loc"] if _is_discrete(distribution) else [*shapes, "loc", "scale"]
    given = {"loc": 0, "scale": 1, **dict(zip(names, args, strict=False)), **kwargs}
    fits = len(args) <= len(names) and all(name in names[len(args) :] for name in kwargs)
    if cls is None or not fits or len(given) != len(shapes) + 2:
        return None
    arrays = {name: numpy.asarray(value) for name, value in given.items()}
    if not all(_is_real(x) for x in arrays.values()):
        return None
    family, scale = cls(*[arrays[name].astype(float) for name in shapes]), arrays["scale"]
    scale = numpy.where(family.is_valid() & (scale > 0), scale, math.nan)
    return _Member(family, arrays["loc"], scale)


def _is_real(x: Values) -> bool:
    return x.dtype.kind in "biuf" and x.dtype.itemsize <= 8


def _formula(family: Family, name: str, x: Values) -> Values:
    return getattr(family, name)(x) if hasattr(family, name) else NotImplemented


def _may_be_finite(end: Values | float) -> bool:
    """An end of the support that depends on the parameters is not looked at."""
    return not (type(end) is float and math.isinf(end))


def _density(name: str, member: _Member, x: Values) -> Values:
    family, loc, scale = member
    x = ((x - loc) / scale).astype(float)
    (low, high), value = family.support(), _formula(family, name, x)
    if family.is_open:
        value = numpy.where((x <= low) | (x >= high), _BEYOND[name][0], value)
    elif _may_be_finite(low):
        value = numpy.where((x < low) | (x > high), _BEYOND[name][0], value)
    return value / scale if name == "pdf" else value - numpy.log(scale.astype(float))


def _probability(name: str, member: _Member, x: Values) -> Values:
    family, loc, scale = member
    x = ((x - loc) / scale).astype(float)
    if (value := _formula(family, name, x)) is NotImplemented:
        return value
    (low, high), (below, above) = family.support(), _BEYOND[name]
    return numpy.where(x <= low, below, numpy.where(x >= high, above, value))


def _quantile(name: str, member: _Member, q: Values) -> Values:
    family, loc, scale = member
    if (x := _formula(family, name, q.astype(float))) is NotImplemented:
        return x
    first, last = family.support() if name == "ppf" else family.support()[::-1]
    end = numpy.where(q == 0, first, numpy.where(q == 1, last, math.nan))
    return numpy.where((q > 0) & (q < 1), x, end) * scale + loc


def _mass(name: str, member: _Member, k: Values) -> Values:
    family, loc, scale = member
    name, k = name.replace("pmf", "pdf"), constant((k - loc) * scale)
    (low, high), whole = family.support(), numpy.floor(k)
    is_outside = (k < low) | (k > high) | (whole < k)
    return numpy.where(is_outside, _BEYOND[name][0], _formula(family, name, whole))


def _total_mass(name: str, member: _Member, k: Values) -> Values:
    family, loc, scale = member
    k = numpy.floor(constant((k - loc) * scale))
    (low, high), (below, above) = family.support(), _BEYOND[name]
    return numpy.where(k < low, below, numpy.where(k >= high, above, _formula(family, name, k)))


def _define(cls: type, name: str, compute: Callable[..., Values], point: str) -> None:
    """One of the methods, whose first parameter is named `point`."""

    @substitutes(getattr(cls, name))
    def method(self: Distribution, /, *args: Any, **kwargs: Any) -> Values:
        if not args and point in kwargs:
            args = (kwargs.pop(point),)
        if not args or (member := _member(self, args[1:], kwargs)) is None:
            return NotImplemented
        x = numpy.asarray(args[0])
        result = compute(name, member, x) if _is_real(x) else NotImplemented
        return result if result is NotImplemented else result[()]


def _define_frozen(cls: type, name: str, point: str) -> None:
    @substitutes(getattr(cls, name))
    def method(self: Any, /, *args: ArrayLike, **kwargs: ArrayLike) -> Values:
        if len(args) + len(kwargs) != 1 or (kwargs and point not in kwargs):
            return NotImplemented
        return getattr(self.dist, name)(*args, *kwargs.values(), *self.args, **self.kwds)


_FROZEN_CONTINUOUS, _FROZEN_DISCRETE = type(stats.norm()), type(stats.poisson(1))
for _name in "pdf", "logpdf":
    _define(stats.rv_continuous, _name, _density, "x")
    _define_frozen(_FROZEN_CONTINUOUS, _name, "x")
for _name in "pmf", "logpmf":
    _define(stats.rv_discrete, _name, _mass, "k")
    _define_frozen(_FROZEN_DISCRETE, _name, "k")
for _name in "cdf", "sf", "logcdf", "logsf":
    _define(stats.rv_continuous, _name, _probability, "x")
    _define(stats.rv_discrete, _name, _total_mass, "k")
    _define_frozen(_FROZEN_CONTINUOUS, _name, "x")  # The other class has the same method.
for _name in "ppf", "isf":
    _define(stats.rv_continuous, _name, _quantile, "q")
    _define_frozen(_FROZEN_CONTINUOUS, _name, "q")


@substitutes(stats.rv_continuous.__call__, stats.rv_continuous.freeze)
def freeze(self: Distribution, /, *args: ArrayLike, **kwargs: ArrayLike) -> object:
    """SciPy's own object, which holds the parameters without having looked at them."""
    if (member := _member(self, args, kwargs)) is None:
        return NotImplemented
    made = _blank(self)
    made.args, made.kwds, (made.a, made.b) = args, kwargs, member.family.support()
    return made


@unfollowed
def _blank(distribution: Distribution) -> Any:
    return distribution(*[1] * distribution.numargs)
