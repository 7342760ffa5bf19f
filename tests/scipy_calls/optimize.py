"""
The root is SciPy's own, and its gradient comes from the implicit function theorem. That raises if
the result is not a root. Callbacks are treated [as in `integrate`](#scipyintegrate), but any of
them has derivatives of every order. `jac=True` and `fprime=True` have no gradient.
"""

import math

import numpy as np
from scipy import optimize

P = np.array([0.9, 0.4])


def kepler(angle, mean, eccentricity):
    return angle - eccentricity * np.sin(angle) - mean


def crossing(x, p):
    return [x[0] ** 3 + x[1] - p[0], x[1] - p[1] * x[0]]


def bracketed(solver):
    return lambda p: solver(kepler, 0, 3, args=(p[0], p[1]), xtol=1e-14), (P,)


CALLS = {
    "optimize.brentq": (
        lambda p: optimize.brentq(lambda x: math.exp(-p[0] * x) - p[1] * x, 0, 9 * p[0]),
        (P,),
    ),
    "optimize.bisect": bracketed(optimize.bisect),
    "optimize.brenth": bracketed(optimize.brenth),
    "optimize.ridder": bracketed(optimize.ridder),
    "optimize.toms748": bracketed(optimize.toms748),
    "optimize.newton": (
        lambda p: optimize.newton(lambda x: x**3 - p[0], 1.0, lambda x: 3 * x**2),
        (P,),
    ),
    "optimize.newton of many": (
        lambda p: optimize.newton(kepler, [1.0, 2.0], args=(p, p[1]), tol=1e-12),
        (P,),
    ),
    "optimize.root_scalar": (
        lambda p: optimize.root_scalar(kepler, tuple(p), bracket=[0, 3]).root,
        (P,),
    ),
    "optimize.fsolve": (lambda p: optimize.fsolve(crossing, [1, 1], p, xtol=1e-10), (P,)),
    "optimize.root": (
        lambda p: optimize.root(lambda x: crossing(x, p), np.ones(2), method="lm", tol=1e-14).x,
        (P,),
    ),
}
