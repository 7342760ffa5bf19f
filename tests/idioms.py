"""NumPy code as people write it. Each function takes a vector of five floats, and gives floats."""

import cmath
import collections
import contextlib
import copy
import dataclasses
import functools
import itertools
import math
import operator
import statistics
from math import sin
from typing import NamedTuple

import numpy as np
import scipy.special
from numpy import exp, zeros

TABLE = np.linspace(0.5, 2, 5)
MATRIX = np.arange(25.0).reshape(5, 5) / 25 + np.eye(5)
SETTINGS = {"gain": 1.5, "order": [2, 0, 1]}

COMPILED, BRANCHING = {}, {}  # Those that must compile, and those that may stay in Python.


def idiom(function):
    return COMPILED.setdefault(function.__name__, function)


def branching(function):
    return BRANCHING.setdefault(function.__name__, function)


# Making arrays and filling them.


@idiom
def zeros_then_stores(p):
    out = np.zeros(3)
    out[0], out[2] = p[0] * p[1], np.sin(p[2])
    return out


@idiom
def imported_names(p):
    out = zeros((2, 5))
    out[1] = exp(p) * sin(p[0])
    return out


@idiom
def empty_filled_in_a_loop(p):
    out = np.empty(len(p))
    for i, value in enumerate(p):
        out[i] = value**i
    return out


@idiom
def nested_lists(p):
    c, s = math.cos(p[0]), math.sin(p[0])
    return np.array([[c, -s], [s, c]]) @ [p[1], p[2]]


@idiom
def mixed_list(p):
    return np.array([p[0], 1, 2.5, p[1] * p[2]], dtype=float)


@idiom
def conversions(p):
    a = np.asarray(p, dtype=np.float64) + np.array(p) * np.ascontiguousarray(p[::-1])
    return np.atleast_2d(a).astype(float) + np.float64(p[0]) + np.asanyarray(p[1])


@idiom
def full_of_a_value(p):
    return np.full((2, 2), p[0]) * np.full_like(p[:2], p[1]) + np.ones(2) * p[2]


@idiom
def spaced_between_values(p):
    return np.linspace(p[0], p[1], 7) ** 2 + np.arange(7) * p[2]


@idiom
def identity_with_entries(p):
    a = np.eye(3)
    a[0, 1] = a[1, 0] = p[0]
    a[2] += p[1:4]
    np.fill_diagonal(a, a.diagonal() + p[4])
    return np.linalg.inv(a)


@idiom
def joined(p):
    parts = [np.hstack([p[0], p[1:3], 1.0]), np.r_[p[3], 2, p[:2]], np.append(p[:3], p[4])]
    return np.vstack(parts) * np.concatenate([[p[0]], p[2:]]) + np.column_stack(parts).T


@idiom
def from_an_iterator(p):
    return np.fromiter((x * x for x in p), float) + np.array(list(map(math.tanh, p)))


@idiom
def from_a_function(p):
    return np.fromfunction(lambda i, j: p[0] * i + p[1] ** j, (2, 3))


@idiom
def on_a_grid(p):
    x, y = np.meshgrid(np.linspace(0, 1, 3), np.linspace(0, 1, 4))
    i, j = np.mgrid[0:4, 0:3]
    return np.exp(-((x - p[0]) ** 2) - (y - p[1]) ** 2) + i * j * p[2]


@idiom
def blocks(p):
    return np.block([[np.diag(p[:2]), np.zeros((2, 1))], [p[None, 2:]]]) ** 2


# Writing in place.


@idiom
def augmented(p):
    a = np.ones(5)
    a *= p
    a += p[0]
    a[1:] -= a[:-1] ** 2
    a /= 3
    return a


@idiom
def through_views(p):
    a = np.zeros((3, 5))
    row, column = a[1], a[:, 2]
    row += p
    column *= p[0]
    a.T[4] = p[:3]
    a.ravel()[::4] += p[1]
    a.flat[2] = p[3]
    return a


@idiom
def into_out(p):
    a = np.empty(5)
    np.multiply(p, TABLE, out=a)
    np.exp(a, a)
    b = np.zeros(5)
    np.dot(MATRIX, a, out=b)
    return b


@idiom
def filled_and_copied_to(p):
    a, b = np.empty(2), np.empty(5)
    a.fill(p[0])
    np.copyto(b, p * p)
    b[...] = b + a.sum()
    return b


@idiom
def masked_write(p):
    a = p.copy()
    a[a > 0.6] = p[0]
    a[TABLE > 1] *= 3
    return a


@idiom
def added_at(p):
    a = np.zeros(3)
    np.add.at(a, [0, 1, 0, 2, 0], p * p)
    a[[2, 1]] += p[:2]
    return a


@idiom
def swapped(p):
    a = p * TABLE
    a[0], a[1] = a[1], a[0]
    a[[2, 3]] = a[[3, 2]]
    return a * p


@idiom
def sorted_in_place(p):
    a = p * p
    a.sort()
    return a * TABLE


@idiom
def copied(p):
    a, b = copy.copy(p), copy.deepcopy([p])[0]
    a[0] = b[1] = 0
    return a * b + p


# Python's numbers and functions.


@idiom
def with_math(p):
    a, b, c = p[:3]
    near = math.exp(-a) * math.log(b + 1) / math.sqrt(c) + math.atan2(a, b) + math.hypot(a, c)
    return near + math.pow(a, b) + math.log(c, 3) + math.erf(a) + math.lgamma(b) + math.pi


@idiom
def as_floats(p):
    return float(p[0]) * p[1].item() + sum(p.tolist()) ** 2 + float(np.sum(p * p))


@idiom
def built_ins(p):
    return sum(p) * max(p) + min(p[0], p[1], 5) + abs(p[2] - 3) + pow(p[3], 2) + max(0, p[4])


@idiom
def exact_sums(p):
    return math.fsum(x * x for x in p) + math.prod(p) + math.dist(p[:2], p[2:4])


@idiom
def folded(p):
    product = functools.reduce(operator.mul, p, 1.0)
    return product + list(itertools.accumulate(p))[3] + functools.reduce(np.hypot, p)


@idiom
def pairs(p):
    near = sum((a - b) ** 2 for a, b in itertools.combinations(p, 2))
    return near + sum(a * b for a, b in zip(p, reversed(p), strict=True))


@idiom
def complex_numbers(p):
    z = complex(p[0], p[1]) * (1 + 2j) + p[2] * 1j
    return abs(z) + z.real * z.imag + np.abs(np.exp(1j * p).sum()) + cmath.exp(z).real


@idiom
def remainders(p):
    return p[0] * 7 % 1.5 + p[1] * 7 // 2 + divmod(p[2] * 5, 2)[1] + math.fmod(p[3] * 9, 2)


@idiom
def averaged(p):
    return statistics.fmean(p) ** 2 + statistics.stdev(p.tolist()) * statistics.mean(
        x * x for x in p
    )


@branching
def whole_parts(p):
    position = p[0] * 3
    low = int(position)
    return TABLE[low] * (position - math.floor(position)) + round(p[1] * 4) * p[2]


@branching
def by_branches(p):
    total = 0
    for x in p:
        if x > 0.6 and not x > 5:
            total += x * x
        elif 0.2 < x < 0.6:
            total -= math.sin(x)
    return total


@branching
def until_settled(p):
    x = 1.0
    while abs(x * x - p[0]) > 1e-13:
        x = (x + p[0] / x) / 2
    return x


@branching
def pythons_sort(p):
    ordered = sorted(p)
    return ordered[0] * ordered[-1] + max(p, key=lambda x: -x) + sorted(p, key=abs)[1]


@branching
def caught(p):
    try:
        return math.sqrt(p[0] - 10)
    except ValueError:
        return p[1] ** 2


@branching
def checked(p):
    assert np.all(np.isfinite(p)), "not finite"
    if np.any(p < 0) or np.allclose(p, 0):
        raise ValueError(f"bad input {p}")
    return np.log(p)


@branching
def recursive(p):
    return p[0] if len(p) == 1 or p[0] > 0.95 else p[0] * recursive(p[1:]) + 1


# Structure.


class Point(NamedTuple):
    x: float
    y: float


@dataclasses.dataclass
class Spring:
    stiffness: float
    rest: float = 1.0

    def __post_init__(self):
        self.softness = 1 / self.stiffness

    def energy(self, length):
        return self.stiffness * (length - self.rest) ** 2 + self.softness


class Vector:
    def __init__(self, *parts):
        self.parts = np.array(parts)

    def __add__(self, other):
        return Vector(*(self.parts + other.parts))

    def __rmul__(self, factor):
        return Vector(*(factor * self.parts))

    def __call__(self, x):
        return math.tanh(self.parts @ x)

    @property
    def length(self):
        return math.sqrt(sum(x * x for x in self.parts))

    @staticmethod
    def unit():
        return Vector(1.0, 0.0)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@logged
def soft(x, *, sharpness=2.0):
    return math.log1p(math.exp(sharpness * x))


@functools.cache
def weights(count):
    return np.hanning(count + 2)[1:-1]


@idiom
def records(p):
    point = Point(p[0], y=p[1])._replace(x=p[2])
    return Spring(p[3]).energy(math.hypot(*point)) + Spring(2.0, rest=p[4]).energy(point.x)


@idiom
def own_class(p):
    v = 2.0 * Vector(p[0], p[1]) + Vector.unit()
    return v.length + v(p[2:4])


@idiom
def containers(p):
    named = dict(zip("abcde", p, strict=True))
    totals, recent = collections.defaultdict(float), collections.deque(maxlen=2)
    for position, name in enumerate(named):
        totals[position % 2] += named[name] ** 2
        recent.append(named[name])
    first, *rest = p
    return totals[0] * totals[1] + recent[0] * first + {**named}["c"] * rest[-1]


@idiom
def history(p):
    states = [p]
    for _ in range(3):
        states.append(np.tanh(MATRIX @ states[-1]))
    return np.array(states).mean(axis=0) + np.mean([x[0] for x in states]) + np.stack(states)[1]


@idiom
def closures(p):
    total = 0.0

    def add(x):
        nonlocal total
        total += math.cos(x) * p[0]

    for each in p:
        add(each)
    return total


@idiom
def generators(p):
    def powers(x):
        value = 1.0
        while True:
            yield value
            value *= x

    return sum(itertools.islice(powers(p[0]), 4)) + next(iter(p)) ** 2


@idiom
def decorated_helpers(p):
    return soft(p[0]) + functools.partial(soft, sharpness=p[1])(p[2]) + weights(5) @ p


@idiom
def module_state(p):
    return p[SETTINGS["order"]] * SETTINGS["gain"] + (MATRIX @ p)[:3] * TABLE[1]


@idiom
def in_scopes(p):
    with np.errstate(divide="ignore"), contextlib.nullcontext():
        if (count := len(p)) > 2 and isinstance(p, np.ndarray) and np.isscalar(p[0]):
            return np.log(p) / count
    return p


@idiom
def imported_inside(p):
    from numpy.linalg import norm

    return norm(p) + norm(np.outer(p, p) - MATRIX, 2)


@idiom
def matched(p):
    match p.shape:
        case (5,):
            return p * p
    return p


# The library.


@idiom
def applied_by_rows(p):
    table = np.outer(p, TABLE)
    by_rows = np.apply_along_axis(lambda row: math.exp(row[0]) * row[1], 1, table)
    return by_rows + np.vectorize(lambda x: math.sin(x) * x)(p)


@idiom
def in_pieces(p):
    parts = np.piecewise(p, [p < 0.5, p >= 0.5], [lambda x: x * x, np.sin])
    return parts + np.where(p > 0.6, p, 0) + np.select([p < 0.4], [p**3], 1) + np.clip(p, 0.32, 0.8)


@idiom
def polynomials(p):
    values = np.polyval(p, TABLE) + np.polynomial.polynomial.polyval(TABLE, p)
    return values + np.polyfit(TABLE, p, 2).sum()


@idiom
def polynomial_classes(p):
    return np.polynomial.Polynomial(p)(TABLE) + np.polynomial.chebyshev.chebval(TABLE / 3, p)


@idiom
def interpolated(p):
    return np.interp([0.7, 1.3], TABLE, p) * np.trapezoid(p * p, TABLE) + np.gradient(p)[:2]


@idiom
def statistics_of(p):
    spread = np.std(p, ddof=1) + p.var() + np.median(p) + np.percentile(p, 30)
    return spread + np.cov(p, TABLE)[0, 1] + np.average(TABLE, weights=p) + np.ptp(p)


@idiom
def linear_algebra(p):
    a = MATRIX @ np.diag(p) @ MATRIX.T
    solved = np.linalg.solve(a, TABLE) + np.linalg.eigvalsh(a) + np.linalg.cholesky(a)[:, 0]
    return solved + np.linalg.slogdet(a)[1] + np.linalg.lstsq(a, TABLE, rcond=None)[0]


@idiom
def methods_of_constants(p):
    return MATRIX.dot(p) + TABLE.T @ p + (TABLE * p).sum() + np.einsum("ij,j", MATRIX, p)


@idiom
def transformed(p):
    return np.fft.irfft(np.fft.rfft(p) * np.fft.rfftfreq(5), 5) + np.convolve(p, p, "same")


@idiom
def special_functions(p):
    return scipy.special.expit(p) + scipy.special.gammaln(p) + scipy.special.xlogy(p, TABLE)


@idiom
def of_ufuncs(p):
    return np.add.reduce(p) * np.multiply.outer(p, p)[1] + np.maximum.accumulate(p)


@idiom
def chosen_by_value(p):
    return p[np.argsort(p)][1] + p[np.argmax(p)] * TABLE[p.argmin()] + p[p > 0.5].sum()


@idiom
def shifted(p):
    return np.roll(p, 1) * np.pad(p, 1, mode="edge")[2:] + np.diff(p, prepend=0) + np.cumsum(p)


@idiom
def windows(p):
    return np.lib.stride_tricks.sliding_window_view(p, 3).prod(axis=1)


@idiom
def single_precision(p):
    return np.float64(p * np.float32(2)) + np.zeros(5, "f") + np.result_type(p).type(1)
