"""Plain NumPy for the ops whose kernels are made of other ops."""

import numpy
from scipy import special


def window_positions(x, *, offset, shape, strides, within):
    """Flat positions in `x`, which the samples lay out in C's order or in Fortran's."""
    memory = numpy.arange(x.size).reshape(x.shape).ravel("C" if within is None else "F")
    return memory[offset + numpy.tensordot(strides, numpy.indices(shape), 1)]


def splice(x, part, **place):
    result = x.copy()
    result.flat[window_positions(x, **place)] = part
    return result


def random_bits(key, *, shape):
    def mixed(position):
        bits = (position + int(key[0])) % 2**32
        bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
        bits = ((bits ^ bits >> 13) + int(key[1])) * 0xC2B2AE35 % 2**32
        bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
        return bits ^ bits >> 15

    return numpy.array([mixed(i) for i in range(numpy.prod(shape))], "uint32").reshape(shape)


def scatter_add(updates, positions, *, axis, length):
    shape = (*updates.shape[:axis], length, *updates.shape[axis + positions.ndim :])
    total = numpy.zeros(shape, updates.dtype)
    numpy.add.at(total, (*[slice(None)] * axis, positions), updates)
    return total


def recurrence(factors, terms, *, axis):
    factors, result = numpy.moveaxis(factors, axis, 0), numpy.moveaxis(terms, axis, 0).copy()
    for i in range(1, len(result)):
        result[i] += factors[i] * result[i - 1]
    return numpy.moveaxis(result, 0, axis)


REFERENCES = {
    "linear": lambda x, weight: x @ weight.T,
    "log_softmax": special.log_softmax,
    "mean": lambda x, *, axes, keepdims: x.mean(axes, keepdims=keepdims),
    "overwrite": lambda old, new: new,
    "pinv": lambda a, cutoff, **_: [numpy.linalg.pinv(a, cutoff), numpy.linalg.svdvals(a)],
    "random_bits": random_bits,
    "recurrence": recurrence,
    "relu": lambda x: x * (x > 0),
    "scatter_add": scatter_add,
    "sigmoid": special.expit,
    "softmax": special.softmax,
    "cut": lambda x, axis, lengths: numpy.split(x, numpy.cumsum(lengths[:-1]), axis),
    "softplus": lambda x: numpy.logaddexp(x, 0),
    "split": lambda x, *, axis, count: numpy.split(x, count, axis),
    "standardize": lambda x, gain, shift, mean, by, axes: (x - mean) * by * gain + shift,
    "with_slope": lambda x, value, slope, *, chained: value,
    "take_rows": lambda table, positions: table[positions],
    "splice": splice,
    "window": lambda x, **place: x.flat[window_positions(x, **place)],
    "diagonal": lambda x: x.diagonal(0, -2, -1),
    "unstack": lambda x, *, axis, count: list(numpy.moveaxis(x, axis, 0)),
}
