"""Densities and likelihoods.

As in MXNet, a density is its formula everywhere: a sample outside the support does not give 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from opgraft._arrays.promotion import as_float, as_positions, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT32, DType, Shape
from opgraft._operators.classic.declarations import one_shape
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.classic.selection import one_hot
from opgraft._operators.signatures import REQUIRED, with_parameters
from opgraft._operators.table import Arguments, classic
from opgraft._ops.create import iota
from opgraft._ops.elementwise import (
    astype,
    equal,
    exp,
    gammaln,
    isnan,
    log,
    square,
    stop_gradient,
    where,
)
from opgraft._ops.gather import take_along_axis, wrap_positions
from opgraft._ops.index import slice_axis
from opgraft._ops.reduce import recurrence, sum_
from opgraft._ops.shape import concatenate, expand_dims
from opgraft._ops.widening import widened, widening


def _total(x: Array, axis: int = -1) -> Array:
    return sum_(x, axes=(axis % x.ndim,), keepdims=False)


def _parameter_shapes(arguments: Arguments) -> dict[str, Shape]:
    return one_shape({name: x for name, x in arguments.items() if name != "sample"})


def _density(event_axes: int = 0) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Define an operator from the logarithm of a density. One sample has `event_axes` axes."""

    def define(logarithm: Callable[..., Array]) -> Callable[..., Array]:
        name, code = logarithm.__name__, logarithm.__code__

        def compute(*arguments: Array) -> Array:
            sample, *parameters = promoted(*map(as_float, arguments[:-1]))
            given, shape = parameters[0].actual_shape, sample.actual_shape
            axis = len(given) - event_axes
            several = shape[:axis] + shape[axis + 1 :]
            if axis < 0 or any(x.actual_shape != given for x in parameters):
                raise ArgumentError("the parameters must be arrays of one shape")
            if given not in (shape, several):
                raise ArgumentError("the sample needs the parameters' shape, or one more axis")
            if given != shape:
                parameters = [expand_dims(x, axis) for x in parameters]
            logs = logarithm(*map(widened, (sample, *parameters)))
            return never_0d(astype(logs if arguments[-1] else exp(logs), sample.dtype))

        inputs = dict.fromkeys(code.co_varnames[: code.co_argcount], REQUIRED)
        doc = f"The {name.replace('_', ' ')} density at `sample`, or with `is_log` its logarithm."
        function = with_parameters(compute, doc, (Array, inputs), (bool, {"is_log": False}))
        classic(f"_random_pdf_{name}", f"random_pdf_{name}", refine=_parameter_shapes)(function)
        return logarithm

    return define


def _times_log(factor: Array, x: Array) -> Array:
    """`factor * log(x)`, which is 0 if both are."""
    return factor * log(where(equal(factor, 0) & equal(x, 0), 1, x))


@_density()
def uniform(sample: Array, low: Array, high: Array) -> Array:
    return where(isnan(sample), sample, -log(high - low))


@_density()
def normal(sample: Array, mu: Array, sigma: Array) -> Array:
    return square((sample - mu) / sigma) / -2 - log(sigma * math.sqrt(math.tau))


@_density()
def gamma(sample: Array, alpha: Array, beta: Array) -> Array:
    return alpha * log(beta) + _times_log(alpha - 1, sample) - beta * sample - gammaln(alpha)


@_density()
def exponential(sample: Array, lam: Array) -> Array:
    return log(lam) - lam * sample


@_density()
def poisson(sample: Array, lam: Array) -> Array:
    count = stop_gradient(sample)
    return _times_log(count, lam) - gammaln(count + 1) - lam


@_density()
def negative_binomial(sample: Array, k: Array, p: Array) -> Array:
    count = stop_gradient(sample)
    ways = gammaln(count + k) - gammaln(count + 1) - gammaln(k)
    return ways + k * log(p) + _times_log(count, 1 - p)


@_density()
def generalized_negative_binomial(sample: Array, mu: Array, alpha: Array) -> Array:
    return negative_binomial(sample, 1 / alpha, 1 / (mu * alpha + 1))


@_density(event_axes=1)
def dirichlet(sample: Array, alpha: Array) -> Array:
    return _total(_times_log(alpha - 1, sample) - gammaln(alpha)) + gammaln(_total(alpha))


def _hawkes_shapes(arguments: Arguments) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    if rates := getattr(arguments["lda"], "shape", None):
        shapes |= {"alpha": rates[1:], "beta": rates[1:], "state": rates}
        shapes |= {"valid_length": rates[:1], "max_time": rates[:1]}
    if events := getattr(arguments["lags"], "shape", None):
        shapes["marks"] = events
    return shapes


def _hawkes_dtypes(_arguments: Arguments) -> dict[str, DType]:
    return {"marks": INT32}


@classic(
    "_contrib_hawkesll",
    outputs=lambda _arguments: ["output", "out_state"],
    refine=_hawkes_shapes,
    refine_dtypes=_hawkes_dtypes,
)
def hawkes_log_likelihood(
    lda: Array,
    alpha: Array,
    beta: Array,
    state: Array,
    lags: Array,
    marks: Array,
    valid_length: Array,
    max_time: Array,
) -> list[Array]:
    """The log likelihood of each sequence of events until `max_time`, and the state by then.

    Each mark has a process whose rate is `lda + alpha * beta * state`. An event adds 1 to its
    mark's state, which decays at the rate `beta`. `lags` are the times between events.
    """
    rates, events = lda.actual_shape, lags.actual_shape
    given = [x.actual_shape for x in (alpha, beta, state, marks, valid_length, max_time)]
    expected = [rates[1:], rates[1:], rates, events, rates[:1], rates[:1]]
    if (len(rates), len(events), rates[:1]) != (2, 2, events[:1]) or given != expected:
        raise ArgumentError(
            "lda and state must be (batch, marks), alpha and beta (marks,), lags and marks "
            "(batch, events), and valid_length and max_time (batch,)"
        )
    observed = map(stop_gradient, (state, lags, max_time))
    lda, alpha, beta, state, lags, end = promoted(as_float(lda), alpha, beta, *observed)
    return _hawkes(lda, alpha, beta, state, lags, end, marks, valid_length)


@widening
def _hawkes(
    lda: Array,
    alpha: Array,
    beta: Array,
    state: Array,
    lags: Array,
    end: Array,
    marks: Array,
    valid_length: Array,
) -> list[Array]:
    is_valid = iota.beside(lags, length=lags.shape[1]) < expand_dims(as_positions(valid_length), 1)
    marks = wrap_positions(where(is_valid, as_positions(marks), 0), length=lda.shape[1])
    lags = where(is_valid, lags, 0)
    hits = one_hot(where(is_valid, marks, -1), lda.shape[1], dtype=lda.dtype)
    waits = concatenate(lags, expand_dims(end - _total(lags), 1), axis=1)
    decay = exp(-expand_dims(waits, 2) * beta)
    arrivals = concatenate(expand_dims(state, 1), hits, axis=1)
    states = recurrence(decay, decay * arrivals, axis=1)  # Just before each event, and at the end.
    before, final = slice_axis(states, 1, slice(-1)), slice_axis(states, 1, -1)
    intensity = expand_dims(lda, 1) + alpha * beta * before
    own = _total(take_along_axis(intensity, expand_dims(marks, 2), axis=2))
    integral = lda * expand_dims(end, 1) + alpha * (_total(arrivals, 1) - final)
    return [_total(log(where(is_valid, own, 1))) - _total(integral), stop_gradient(final)]
