"""What every case is, and the seeded data that makes it the same for every contestant."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy

RATE = 0.01  # Of plain gradient descent.


class Case(NamedTuple):
    # Does the work on the batch of a given number, by default 0, and waits for all of it.
    step: Callable
    # Copy out and put back the weights that a step changes, as NumPy arrays.
    read: Callable = list
    write: Callable = lambda weights: None


def normal(seed, *shape):
    # NumPy keeps this generator's stream the same in all releases; the peers have different ones.
    return numpy.random.RandomState(seed).standard_normal(shape).astype("float32")


def labels(count, classes):
    return numpy.random.RandomState(0).randint(classes, size=count)


def initial(seed, shape, is_scale=False):
    """A weight that keeps activations near 1; or a bias near 0; or a scale or variance near 1."""
    if len(shape) > 1:
        return normal(seed, *shape) / math.sqrt(math.prod(shape[1:]))
    return normal(seed, *shape) / 10 + is_scale
