"""`mx.nd.random` and `mx.npx.random`.

In `mx.nd`, parameters that are arrays give one distribution for each element, so a result's shape
is theirs followed by `shape`, and no gradient flows to them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, SupportsIndex

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import Numeric, as_array, as_float, as_shape, as_shape_or_0d, inexact
from opgraft._core.array import Array
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, FLOAT64, INT32, INT64, DType, Shape
from opgraft._operators.classic.declarations import one_shape
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.gate import assign
from opgraft._operators.numpy import multivariate
from opgraft._operators.numpy import random as draws
from opgraft._operators.numpy.constraints import refusing
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.signatures import REQUIRED, with_parameters
from opgraft._operators.table import Arguments, classic
from opgraft._ops import gather, nn, random, reduce
from opgraft._ops.elementwise import astype, expm1, log, log1p, minimum
from opgraft._ops.index import slice_axis
from opgraft._ops.linalg.products import as_matrix
from opgraft._ops.shape import expand_dims, reshape

Sampler = Callable[..., Array]  # Takes a distribution's parameters, then shape, dtype and device.


def _from_generator(family: str, *parameters: Numeric, like: tuple[Any, ...]) -> Array:
    shape, dtype, device = like
    arrays = (as_array(parameter, FLOAT64) for parameter in parameters)
    key = random.new_key(usable_device(device))
    return random.sample(key, *arrays, family=family, shape=shape, dtype=dtype)


def _exponential(lam: Numeric, *like: Any) -> Array:
    return draws.exponential(1 / lam, *like)


def _gamma(alpha: Numeric, beta: Numeric, *like: Any) -> Array:
    return _from_generator("gamma", alpha, beta, like=like)


def _poisson(lam: Numeric, *like: Any) -> Array:
    return _from_generator("poisson", lam, like=like)


def _binomial(n: Numeric, p: Numeric, shape: Shape, dtype: DType, device: Device | None) -> Array:
    key, trials = random.new_key(usable_device(device)), as_array(n, INT64)
    parameters = trials, as_array(p, FLOAT64)
    return random.sample(key, *parameters, family="binomial", shape=shape, dtype=dtype)


def _negative_binomial(k: Numeric, p: Numeric, *like: Any) -> Array:
    return _from_generator("negative_binomial", k, p, like=like)


def _generalized_negative_binomial(mu: Numeric, alpha: Numeric, *like: Any) -> Array:
    # At an `alpha` of 0 the rate is `mu` itself, which a very narrow gamma distribution gives.
    spread = as_array(alpha, FLOAT64) + 1e-30
    rate = _gamma(1 / spread, spread * as_array(mu, FLOAT64), like[0], FLOAT64, like[2])
    return _poisson(rate, *like)


def _draw(
    sampler: Sampler,
    parameters: list[Numeric],
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: Array | None = None,
) -> Array:
    if isinstance(dtype, Device):  # The older names, such as `nd.uniform`, take the device first.
        dtype, device = device, dtype
    arrays = [x for x in parameters if type(x) is Array]
    each = as_shape_or_0d(shape)
    if any(x.actual_shape != arrays[0].actual_shape for x in arrays):
        raise ArgumentError("the parameters must all have the same shape")
    if arrays:
        spread = (*arrays[0].shape, *[1] * len(each))
        parameters = [
            reshape(as_float(x.detached()), shape=spread) if type(x) is Array else x
            for x in parameters
        ]
        each, device = (*arrays[0].shape, *each), device or arrays[0].buffer.device
    if out is None:
        return never_0d(sampler(*parameters, each, dtype_or(dtype, FLOAT32), device))
    assign(out, sampler(*parameters, each or out.shape, dtype_or(dtype, out.dtype), device))
    return out


_SIZE = (object, {"shape": None, "dtype": None})
_PLACE = (Device | None, {"device": None}), (Array | None, {"out": None})


def _family(name: str, sampler: Sampler, as_inputs: str = "", **defaults: float) -> None:
    """Define the three operators that draw from a distribution."""
    count, doc = len(defaults), f"Draws from the {name.replace('_', ' ')} distribution"

    def drawn(*arguments: Any) -> Array:
        return _draw(sampler, list(arguments[:count]), *arguments[count:])

    def like(data: Array, *parameters: float) -> Array:
        return sampler(*parameters, data.shape, inexact(data.dtype), data.buffer.device)

    older = [f"random_{name}", *[name] * (name in ("uniform", "normal"))]
    inputs = dict.fromkeys(as_inputs.split() or defaults, REQUIRED)
    classic(f"_random_{name}", *older)(
        with_parameters(drawn, f"{doc}.", (Numeric, defaults), _SIZE, *_PLACE)
    )
    classic(f"_sample_{name}", f"sample_{name}", refine=one_shape)(
        with_parameters(
            drawn, f"{doc}, for each element of the parameters.", (Array, inputs), _SIZE
        )
    )
    classic(f"_random_{name}_like")(
        with_parameters(
            like, f"{doc}, shaped as `data`.", (Array, {"data": REQUIRED}), (float, defaults)
        )
    )


_family("uniform", draws.uniform, low=0, high=1)
_family("normal", draws.normal, "mu sigma", loc=0, scale=1)
_family("exponential", _exponential, lam=1)
_family("gamma", _gamma, alpha=1, beta=1)
_family("poisson", _poisson, lam=1)
_family("binomial", _binomial, n=1, p=0.5)
_family("negative_binomial", _negative_binomial, k=1, p=1)
_family("generalized_negative_binomial", _generalized_negative_binomial, mu=1, alpha=1)


# It takes the place of the operator above in `nd.random`, where the parameter is the mean.
@classic("_exponential_of_scale", also="nd.random.exponential")
def exponential(
    scale: Numeric = 1,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: Array | None = None,
) -> Array:
    """Draws from the exponential distribution with mean `scale`."""
    return _draw(draws.exponential, [scale], shape, dtype, device, out)


@classic("_random_randn")
def randn(
    *lengths: SupportsIndex,
    loc: Numeric = 0,
    scale: Numeric = 1,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: Array | None = None,
) -> Array:
    """Normal draws, in a shape that is given length by length."""
    return _draw(draws.normal, [loc, scale], as_shape(lengths), dtype, device, out)


@classic("_random_randint", "random_randint")
def randint(
    low: int,
    high: int,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
    out: Array | None = None,
) -> Array:
    """Integers from `low` up to, and without, `high`. They are int32 by default."""
    if isinstance(dtype, Device):
        dtype, device = device, dtype
    dtype = dtype_or(dtype, out.dtype if out is not None and out.dtype.kind in "iu" else INT32)
    if dtype.kind not in "iu":
        raise ArgumentError(f"dtype must be one of integers, not {dtype}")
    return _draw(draws.randint, [low, high], shape, dtype, device, out)


@classic("_shuffle", "shuffle", also="nd.random.shuffle")
def shuffle(data: Array) -> Array:
    """The rows of `data` in a random order."""
    return draws.permutation(data)


def _with_probability(arguments: Arguments) -> int:
    return 2 if arguments["get_prob"] else 1


@classic(
    "_sample_multinomial",
    "sample_multinomial",
    "_sample_categorical",
    "sample_categorical",
    also="nd.random.multinomial nd.random.categorical npx.random.categorical",
    outputs=_with_probability,
)
def multinomial(
    data: Array, shape: ShapeLike | None = None, get_prob: bool = False, dtype: DTypeLike = None
) -> Array | list[Array]:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
    if data.ndim == 0 or data.actual_shape[-1] == 0:
        raise ArgumentError("there must be a last axis, with a probability for each class")
    each = as_shape_or_0d(shape)
    rows = as_matrix(as_float(data), -1)
    limits = reduce.cumsum(astype(rows.detached(), FLOAT64), axis=1)
    spots = draws.standard("random", (rows.shape[0], math.prod(each)), FLOAT64, data.buffer.device)
    spots = spots * slice_axis(limits, 1, slice(-1, None))
    passed = expand_dims(slice_axis(limits, 1, slice(None, -1)), 1) <= expand_dims(spots, 2)
    classes = reduce.sum_(astype(passed, INT64), axes=(2,), keepdims=False)
    results = [astype(classes, dtype_or(dtype, INT32))]
    if get_prob:
        results.append(log(gather.take_along_axis(rows, classes, axis=1)))
    results = [never_0d(reshape(x, shape=(*data.shape[:-1], *each))) for x in results]
    return results if get_prob else results[0]


@classic("_sample_counts", also="npx.random.multinomial")
def counts(
    n: Array,
    p: Array,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """How often each class comes up in `n` trials, which MXNet 2.0 calls `multinomial`."""
    if p.ndim == 0 or n.actual_shape != p.actual_shape[:-1]:
        raise ArgumentError("there must be a row of probabilities for each number of trials")
    each = as_shape_or_0d(shape)
    spread = (*n.shape, *[1] * len(each))
    n, p = reshape(n, shape=spread), reshape(p, shape=(*spread, p.shape[-1]))
    size = (*spread[: len(spread) - len(each)], *each)
    return astype(multivariate.multinomial(n, p, size, device), dtype_or(dtype))


@classic("_contrib_rand_zipfian", outputs=lambda _arguments: 3)
def rand_zipfian(
    true_classes: Array, num_sampled: int, range_max: int, device: Device | None = None
) -> list[Array]:
    """Log-uniform classes below `range_max`, and how often the true ones and they are expected."""
    if range_max < 1:
        raise ArgumentError("range_max must be at least 1")
    span = math.log1p(range_max)
    spots = draws.standard("random", as_shape(num_sampled), FLOAT64, device)
    classes = minimum(astype(expm1(spots * span), INT64), range_max - 1)
    odds = (log1p(1 / (astype(x, FLOAT64) + 1)) / span for x in (true_classes, classes))
    return [classes, *(each * num_sampled for each in odds)]


@classic("_sample_unique_zipfian", outputs=lambda _arguments: 2)
def unique_zipfian(range_max: int, shape: ShapeLike) -> list[Array]:
    """Rows of distinct log-uniform classes below `range_max`, and how many draws each row took."""
    size = as_shape(shape)
    if len(size) != 2 or size[1] > range_max:
        raise ArgumentError(f"shape must be (rows, classes), with at most {range_max} classes")
    return random.distinct_log_uniform(random.new_key(), shape=size, limit=range_max)


@classic("_npi_bernoulli", also="npx.random.bernoulli")
def bernoulli(
    prob: Numeric | None = None,
    logit: Numeric | None = None,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Ones with probability `prob`, or `sigmoid(logit)`, and otherwise zeros."""
    if (prob is None) == (logit is None):
        raise ArgumentError("give either prob or logit")
    if prob is not None:
        prob = refusing(lambda p: (p < 0) | (p > 1), prob, "prob is a probability, from 0 to 1")
    chance = as_array(logit if prob is None else prob, FLOAT64)
    chance = nn.sigmoid(chance) if prob is None else chance
    spots = draws.standard("random", draws.shape_of_draws(size, chance), FLOAT64, device)
    return astype(spots < chance, dtype_or(dtype))


def _batched(batch_shape: ShapeLike | None, *parameters: Numeric) -> Shape:
    return (*as_shape_or_0d(batch_shape), *draws.shape_of_draws(None, *parameters))


@classic("_npi_uniform_n", also="npx.random.uniform_n")
def uniform_n(
    low: Numeric = 0.0,
    high: Numeric = 1.0,
    batch_shape: ShapeLike | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Array:
    """Uniform draws, in `batch_shape` followed by the shape of the parameters."""
    return draws.uniform(low, high, _batched(batch_shape, low, high), dtype, device)


@classic("_npi_normal_n", also="npx.random.normal_n")
def normal_n(
    loc: Numeric = 0.0,
    scale: Numeric = 1.0,
    batch_shape: ShapeLike | None = None,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Array:
    """Normal draws, in `batch_shape` followed by the shape of the parameters."""
    return draws.normal(loc, scale, _batched(batch_shape, loc, scale), dtype, device)
