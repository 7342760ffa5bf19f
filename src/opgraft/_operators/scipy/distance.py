"""`scipy.spatial.distance`. Where a distance is 0, so is its gradient."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.types import FLOAT64, Tensor
from opgraft._operators.scipy.table import as_floats, functions_of, is_empty, settled
from opgraft._operators.table import Nested
from opgraft._ops.elementwise import absolute, equal, isfinite, where
from opgraft._ops.linalg.matrices import as_row
from opgraft._ops.linalg.products import matmul
from opgraft._ops.linalg.solvers import inv
from opgraft._ops.nn import clip
from opgraft._ops.norms import root
from opgraft._ops.reduce import all_true, max_, mean, sum_
from opgraft._ops.scipy import distance as ops
from opgraft._ops.scipy.pairs import pair_sums
from opgraft._ops.shape import concatenate, reshape, swap_axes

function = functions_of("scipy.spatial.distance")
_FORMULAS: dict[str, Callable[..., Tensor]] = {}
_WITH_ORDER = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}
_OF_SUMS = ("cityblock", "euclidean", "sqeuclidean")
_OF_ANGLES = ("correlation", "cosine")
_op_for = functools.cache(ops.by_metric)


# The metrics, of vectors along the last axis. `w` weights their elements.


def _metric(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    _FORMULAS[formula.__name__] = formula
    return formula


def _total(x: Array, w: Array | None = None, keepdims: bool = False) -> Array:
    return sum_(x if w is None else x * w, axes=(x.ndim - 1,), keepdims=keepdims)


@_metric
def sqeuclidean(u: Array, v: Array, w: Array | None = None) -> Array:
    return _total((gaps := u - v) * gaps, w)


@_metric
def euclidean(u: Array, v: Array, w: Array | None = None) -> Array:
    return root(sqeuclidean(u, v, w))


@_metric
def cityblock(u: Array, v: Array, w: Array | None = None) -> Array:
    return _total(absolute(u - v), w)


def _power(x: Array, exponent: float) -> Array:
    return where(equal(x, 0), 0, where(equal(x, 0), 1, x) ** exponent)


@_metric
def minkowski(u: Array, v: Array, p: float, w: Array | None = None) -> Array:
    return _power(_total(_power(absolute(u - v), p), w), 1 / p)


@_metric
def chebyshev(u: Array, v: Array, w: Array | None = None) -> Array:
    sizes = absolute(u - v) if w is None else where(w > 0, absolute(u - v), 0)
    return max_(sizes, axes=(sizes.ndim - 1,), keepdims=False)


@_metric
def seuclidean(u: Array, v: Array, V: Array) -> Array:
    return euclidean(u, v, 1 / V)


@_metric
def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    gaps = u - v
    return root(_total(gaps * reshape(matmul(as_row(gaps), VI), shape=gaps.shape)))


@_metric
def cosine(u: Array, v: Array, w: Array | None = None) -> Array:
    return 1 - _total(u * v, w) / (root(_total(u * u, w)) * root(_total(v * v, w)))


@_metric
def correlation(u: Array, v: Array, w: Array | None = None) -> Array:
    total = u.shape[-1] if w is None else _total(w)
    return cosine(*(x - _total(x, w, keepdims=True) / total for x in (u, v)), w)


@_metric
def canberra(u: Array, v: Array, w: Array | None = None) -> Array:
    sizes = absolute(u) + absolute(v)
    return _total(absolute(u - v) / where(equal(sizes, 0), 1, sizes), w)


@_metric
def braycurtis(u: Array, v: Array, w: Array | None = None) -> Array:
    return cityblock(u, v, w) / cityblock(u, -v, w)


# Calling them.


def _resolved(
    metric: object, how: dict[str, Any]
) -> tuple[str, dict[str, Array], dict[str, float]] | None:
    """A metric's plainest name, and its parameters: first the arrays, then the numbers."""
    name = metric.lower() if isinstance(metric, str) else ""
    how = {key: value for key, value in how.items() if value is not None}
    order = how.pop("p", 2) if name == "minkowski" else 2
    if type(order) is Array or name not in _FORMULAS or not order > 0:
        return None
    name = _WITH_ORDER.get(order, name) if name == "minkowski" else name
    arrays = {key: as_array(value, FLOAT64) for key, value in how.items()}
    return name, arrays, {"p": order} if name == "minkowski" else {}


def _between_rows(metric: object, how: dict[str, Any], *given: Array) -> Array:
    is_plain = all(x.ndim == 2 and x.dtype.kind != "c" for x in given) and not is_empty(*given)
    if not is_plain or (resolved := _resolved(metric, how)) is None:
        return NotImplemented
    name, arrays, numbers = resolved
    rows, is_condensed = as_floats(*given, at_least=FLOAT64), len(given) == 1
    if rows[0].actual_shape[1] != rows[-1].actual_shape[1] or (
        is_condensed and given[0].actual_shape[0] < 2
    ):
        return NotImplemented
    if name in _OF_SUMS and not arrays:
        if is_condensed:
            return ops.pdist(*rows, metric=name)
        sums = pair_sums(*rows, squared=name != "cityblock")
        return root(sums) if name == "euclidean" else sums
    if name in _OF_ANGLES and not arrays:
        first, last = (_directions(rows[end], name == "correlation") for end in (0, -1))
        whole = clip(1 - matmul(first, swap_axes(last)), 0, 2)
        return ops.condensed(whole) if is_condensed else whole
    if name in ("seuclidean", "mahalanobis") and not arrays:
        points = concatenate(*rows, axis=0)
        if name == "mahalanobis" and points.shape[0] <= points.shape[1]:
            return NotImplemented
        arrays = _estimated(name, points)
    return _op_for(name, _FORMULAS[name], tuple(arrays), is_condensed)(
        *rows, *arrays.values(), **numbers
    )


def _directions(rows: Array, is_centred: bool) -> Array:
    rows = rows - mean(rows, axes=(1,), keepdims=True) if is_centred else rows
    return rows / root(_total(rows * rows, keepdims=True))


def _estimated(name: str, rows: Array) -> dict[str, Array]:
    """The spread of the points, which SciPy takes where none is given."""
    gaps, count = rows - mean(rows, axes=(0,), keepdims=True), rows.shape[0] - 1
    if name == "seuclidean":
        return {"V": sum_(gaps * gaps, axes=(0,), keepdims=False) / count}
    return {"VI": inv(matmul(swap_axes(gaps), gaps) / count)}


@function()
def cdist(XA: Array, XB: Array, metric: object = "euclidean", **how: Nested) -> Array:
    return _between_rows(metric, how, XA, XB)


@function()
def pdist(X: Array, metric: object = "euclidean", **how: Nested) -> Array:
    return _between_rows(metric, how, X)


@function()
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    if is_empty(X) or X.ndim not in (1, 2):
        return NotImplemented
    if X.ndim == 2:
        return ops.condensed(X, checks=bool(checks))
    return ops.expanded(X, order=math.isqrt(2 * int(X.shape[0])) + 1)


def _of_two_vectors(metric: str) -> None:
    @function(metric)
    def between(u: Array, v: Array, **how: Nested) -> Array:
        is_plain = u.ndim == 1 and u.shape == v.shape and "c" not in (u.dtype.kind, v.dtype.kind)
        if (
            not is_plain
            or is_empty(u)
            or "centered" in how
            or (resolved := _resolved(metric, how)) is None
        ):
            return NotImplemented
        name, arrays, numbers = resolved
        if not all(x.shape == u.shape * (1 + (key == "VI")) for key, x in arrays.items()):
            return NotImplemented
        u, v = as_floats(u, v, at_least=FLOAT64)
        is_usual = isfinite(u) & isfinite(v)  # Each metric has its own way with a NaN.
        if not settled(all_true(is_usual & (arrays["w"] >= 0) if "w" in arrays else is_usual)):
            return NotImplemented
        result = _FORMULAS[name](u, v, **arrays, **numbers)
        return clip(result, 0, 2) if name in _OF_ANGLES else result


for _name in _FORMULAS:
    _of_two_vectors(_name)
