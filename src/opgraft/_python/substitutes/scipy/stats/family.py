"""What the formulas of a distribution of one variable have to say."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy

from opgraft._arrays.host import Values

FAMILIES: dict[str, type[Family]] = {}  # By SciPy's name.


@dataclass
class Family:
    """A distribution whose location is 0 and whose scale is 1. Its fields are SciPy's shapes.

    The formulas need be right only inside the support, and give NaN for NaN. Whichever of
    SciPy's methods a family lacks is left to SciPy.
    """

    is_open = False  # The density is 0 at the ends of the support, whatever the formula gives.

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            FAMILIES[name] = cls

    def is_valid(self) -> Values | bool:
        return True

    def support(self) -> tuple[Values | float, Values | float]:
        return -math.inf, math.inf

    def logpdf(self, x: Values) -> Values:
        """That of the mass, if it is discrete."""
        raise NotImplementedError

    def pdf(self, x: Values) -> Values:
        return numpy.exp(self.logpdf(x))

    def cdf(self, x: Values) -> Values:
        raise NotImplementedError

    def sf(self, x: Values) -> Values:
        raise NotImplementedError

    def logcdf(self, x: Values) -> Values:
        return _log_of_share(self.cdf(x), self.sf(x))

    def logsf(self, x: Values) -> Values:
        return _log_of_share(self.sf(x), self.cdf(x))


def _log_of_share(share: Values, rest: Values) -> Values:
    """Near 1 only the rest still has its digits."""
    return numpy.where(share < 0.5, numpy.log(share), numpy.log1p(-rest))


class Positive(Family):
    def support(self) -> tuple[Values | float, Values | float]:
        return 0.0, math.inf


class Hazardous(Positive):
    """One that is simplest as the logarithm of its survival function."""

    def logsf(self, x: Values) -> Values:
        raise NotImplementedError

    def sf(self, x: Values) -> Values:
        return numpy.exp(self.logsf(x))

    def cdf(self, x: Values) -> Values:
        return -numpy.expm1(self.logsf(x))
