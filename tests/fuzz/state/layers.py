"""The transformations, in a form that nests.

Each takes and gives a function from a vector to a list: a value, and then how it bends along
`DIRECTION`, to as many orders as derivatives have been taken.
"""

import numpy

import opgraft

DIRECTION = numpy.array([0.3, -0.5, 0.8])


def measured(function):
    """One number, which depends on all that a program returns."""

    def measure(x):
        y, t, *others = function(x)
        return [y @ x + t + x @ others[0] @ y if others else (y * x).sum() + t]

    return measure


def jit(function):
    return opgraft.jit(function)


def grad(function):
    def with_last(x):
        orders = function(x)
        return orders[-1], orders

    def deeper(x):
        gradient, orders = opgraft.grad(with_last, has_aux=True)(x)
        return [*orders, gradient @ DIRECTION]

    return deeper


def jvp(function):
    def deeper(x):
        orders, slopes = opgraft.jvp(function, (x,), (DIRECTION,))
        return [*orders, slopes[-1]]

    return deeper


def vmap(function):
    def of_two(x):
        return [one - 0.5 * other for one, other in opgraft.vmap(function)(_two(x))]

    return of_two


def in_turn(function):
    """What `vmap` means."""

    def of_two(x):
        ((one,), (other,)) = map(function, _two(x))
        return [numpy.float64(one) - 0.5 * numpy.float64(other)]

    return of_two


def _two(x):
    return x + _SHIFTS


_SHIFTS = numpy.array([[0.0, 0.0, 0.0], [-0.7, 0.9, 0.2]])
