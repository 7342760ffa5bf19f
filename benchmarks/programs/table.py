"""Entering a program together with the way to draw its arguments."""

PROGRAMS = {}


def program(arguments):
    """`arguments(r, n)` gets a random generator, and `n(size)`, which scales a size."""

    def enter(function):
        def make(random, scale=1.0):
            return function, list(arguments(random, lambda size: max(int(size * scale), 10)))

        PROGRAMS[function.__name__] = make
        return function

    return enter
