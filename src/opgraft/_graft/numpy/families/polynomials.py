"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

import numpy

from opgraft._arrays.host import Values
from opgraft._graft.numpy.families.registry import Data, Known, data, models, plain


def _lengthened(p: Values, length: int) -> Values:
    p = numpy.atleast_1d(p)
    return numpy.pad(p, [(length - len(p), 0), *[(0, 0)] * (p.ndim - 1)])


@models("linear", "polyadd polysub")
def _sum(known: Known, a1: Data, a2: Data) -> Values:
    first, second = (_lengthened(p, len(known.result)) for p in (a1, a2))
    return first + second if known.function is numpy.polyadd else first - second


@models("linear")
def polyder(_: Known, p: Data, m: int = 1) -> Values:
    for _step in range(int(m)):
        p = p[:-1] * numpy.arange(len(p) - 1, 0, -1)
    return p


@models("linear")
def polyint(_: Known, p: Data, m: int = 1, k: Data | None = None) -> Values:
    constants = numpy.atleast_1d(data(0) if k is None else k)
    for step in range(int(m)):
        p = numpy.append(p / numpy.arange(len(p), 0, -1), constants[step % len(constants)])
    return p


@models("composition")
def polyval(_: Known, p: Data, x: Data) -> Values:
    total = numpy.zeros_like(x)
    for coefficient in numpy.unstack(p):
        total = total * x + coefficient
    return total


@models("composition")
def polydiv(known: Known, u: Data, v: Data) -> tuple[Values, Values]:
    u, v = numpy.atleast_1d(u, v)
    if len(u) < len(v):
        return known.result[0], u[-len(known.result[1]) :]
    rest, quotient = u[: len(v) - 1], []
    for coefficient in numpy.unstack(u[len(v) - 1 :]):
        rest = numpy.append(rest, coefficient)
        quotient.append(rest[0] / v[0])
        rest = (rest - quotient[-1] * v)[1:]
    length = len(known.result[1])
    return numpy.stack(quotient), _lengthened(rest, len(u))[len(u) - length :]


@models("composition")
def vander(_: Known, x: Data, N: int | None = None, increasing: bool = False) -> Values:
    powers = [numpy.ones_like(x)]
    count = len(x) if N is None else int(N)
    for _power in range(1, count):
        powers.append(powers[-1] * x)
    return numpy.stack(powers if increasing else powers[::-1], -1)[:, :count]


@models("composition")
def poly(_: Known, seq_of_zeros: Data) -> Values:
    zeros = numpy.linalg.eigvals(seq_of_zeros) if seq_of_zeros.ndim == 2 else seq_of_zeros.ravel()
    p = data(numpy.ones(1, zeros.dtype))
    for zero in numpy.unstack(zeros):
        p = numpy.pad(p, (0, 1)) - zero * numpy.pad(p, (1, 0))
    return p


@models("composition")
def roots(known: Known, p: Data) -> Values:
    """The eigenvalues of the companion matrix, put in the order of NumPy's result."""
    if not known.result.size:
        return known.result
    p = p[-known.result.size - 1 :]
    shift = numpy.eye(len(p) - 2, len(p) - 1, dtype=p.dtype)
    found = numpy.linalg.eigvals(numpy.vstack([-p[1:] / p[0], shift]))
    return found[numpy.abs(known.result[:, None] - plain(found)).argmin(axis=1)]


@models("composition")
def polyfit(
    known: Known,
    x: Data,
    y: Data,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Data | None = None,
    cov: bool | str = False,
) -> Values | tuple[Values, ...]:
    count = int(deg) + 1
    design, targets = (
        vander(known, x.astype(numpy.result_type(x, 1.0)), count),
        y.reshape(len(x), -1),
    )
    if w is not None:
        design, targets = design * w[:, None], targets * w[:, None]
    scale = numpy.sqrt((design * design).sum(axis=0))
    design = design / scale
    rcond = len(x) * numpy.finfo(numpy.result_type(x, 1.0)).eps if rcond is None else rcond
    solution, residuals, rank, singular = numpy.linalg.lstsq(design, targets, float(rcond))
    coefficients = solution / scale[:, None]
    if full:
        return coefficients, residuals, rank, singular, known.result[-1]
    if not cov:
        return coefficients
    unscaled = numpy.linalg.inv(design.T @ design) / numpy.outer(scale, scale)
    factors = numpy.ones(1) if cov == "unscaled" else residuals / (len(x) - count)
    return coefficients, unscaled[..., None] * factors
