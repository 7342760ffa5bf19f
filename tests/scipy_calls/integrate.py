"""
The values of `quad`, `odeint` and `solve_ivp` are SciPy's own. They have gradients in the limits,
the times, the initial values and all that the callback uses, be it in `args` or enclosed.

- A gradient is that of the exact answer, solved for at the call's tolerance or a lower one. Its
  cost grows with the number of parameters. The times that `solve_ivp` chooses count as fixed.
- Events and `sol.sol(t)` have gradients. Error estimates, complex values, `wvar`, the limits of a
  weighted integral and a solution that failed have none.
- A callback may branch on values, in up to 16 ways. A compiled call that meets a new branch, or
  ends in another way than the first, is made by Python.
- A callback that has an effect or calls compiled code, such as an interpolator, leaves the function
  to Python. It then has only a first derivative, which is slow, and none in events or `sol.sol`.
- A jump whose place depends on what is differentiated, as in `if t < switch`, raises where it
  changes the slope by more than about 3%. So does the second derivative of such a kink.
- From a compiled call, counts such as `nfev` are NumPy's integers.
"""

import math

import numpy as np
from scipy import integrate

SAMPLES = np.array([[0.3, 1.2, 2.0, 1.4, 0.9], [1.1, 0.4, -0.6, 0.2, 0.5]])
PLACES = np.array([0.0, 0.4, 0.7, 1.3, 1.6])
RATES, START = np.array([0.9, 0.4]), np.array([1.0, 0.5])
EXACT = {"rtol": 1e-12, "atol": 1e-12}


def swing(t, y, stiffness, friction):
    return [y[1], -stiffness * y[0] - friction * y[1] + 0.1 * t]


def in_closure(p, y0, times):
    def rate(y, t):
        change = np.zeros(2)
        change[0], change[1] = -p[0] * y[0] * y[1], p[1] * y[0]
        return change

    return integrate.odeint(rate, y0, times, **EXACT)


def at_the_end(p, y0, span):
    solution = integrate.solve_ivp(swing, span, y0, "DOP853", args=tuple(p), **EXACT)
    return solution.y[:, -1], solution.t[-1]


def at_times(p, times):
    options = {"t_eval": times, "args": (p[0], 0.3), "method": "LSODA", **EXACT}
    solution = integrate.solve_ivp(swing, (0, 2), [p[1], 0], **options)
    return solution.y, solution.t


def between_steps(p, times):
    options = {"dense_output": True, "args": tuple(p), **EXACT}
    solution = integrate.solve_ivp(swing, (0, 2), START, "DOP853", **options)
    return solution.sol(times[::-1]), solution.sol(times[0])


def until_it_lands(p):
    def lands(t, y):
        return y[0] - p[1]

    lands.terminal = True
    options = {"events": lands, **EXACT}
    solution = integrate.solve_ivp(lambda t, y: [y[1], -p[0]], (0, 9), START, "DOP853", **options)
    return solution.t_events[0], solution.y_events[0], solution.t[-1], solution.y[:, -1]


CALLS = {
    "integrate.trapezoid": (
        lambda y, x: (integrate.trapezoid(y, x), integrate.trapezoid(y, dx=x[1], axis=0)),
        (SAMPLES, PLACES),
    ),
    "integrate.cumulative_trapezoid": (
        lambda y, x: (
            integrate.cumulative_trapezoid(y, x, initial=0),
            integrate.cumulative_trapezoid(y.T, dx=0.5, axis=0),
        ),
        (SAMPLES, PLACES),
    ),
    "integrate.simpson": (
        lambda y, x: (integrate.simpson(y, x=x), integrate.simpson(y[0], dx=x[1])),
        (SAMPLES, PLACES),
    ),
    "integrate.simpson of an even number": (
        lambda y, x: (
            integrate.simpson(y[:, 1:].T, x=x[1:], axis=0),
            integrate.simpson(y[0, 1:], dx=0.5),
        ),
        (SAMPLES, PLACES),
    ),
    "integrate.quad": (
        lambda p, ends: integrate.quad(lambda x: math.exp(-p[0] * x * x) + p[1], *ends)[0],
        (RATES, START),
    ),
    "integrate.quad to infinity": (
        lambda p: integrate.quad(lambda x, k: np.exp(-k * x) * x, p[1], np.inf, (p[0],), 0, 1e-12)[
            0
        ],
        (RATES,),
    ),
    "integrate.odeint": (in_closure, (RATES, START, PLACES[:3])),
    "integrate.solve_ivp": (at_the_end, (RATES, START, np.array([0.2, 1.0]))),
    "integrate.solve_ivp at given times": (at_times, (RATES, PLACES[1:3])),
    "integrate.solve_ivp with dense output": (between_steps, (RATES, PLACES[1:3])),
    "integrate.solve_ivp with an event": (until_it_lands, (RATES,)),
}
