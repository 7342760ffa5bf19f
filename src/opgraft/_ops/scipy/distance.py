"""Distances between rows, and the condensed form of a symmetric matrix of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from scipy.spatial import distance

from opgraft._core.op import Op
from opgraft._core.pullback import gradient_through
from opgraft._core.types import Tensor, TensorType
from opgraft._ops.chain import times
from opgraft._ops.elementwise import equal
from opgraft._ops.linalg.matrices import lower_triangle, reciprocal_unless
from opgraft._ops.scipy.kernels import by_scipy
from opgraft._ops.scipy.pairs import pulled
from opgraft._ops.shape import expand_dims, swap_axes


def _condensed_type(x: TensorType, *_others: TensorType, **_how: object) -> TensorType:
    return TensorType((x.shape[0] * (x.shape[0] - 1) // 2,), x.dtype)


@by_scipy(_condensed_type)
def condensed(matrix: Tensor, *, checks: bool = False) -> Tensor:
    """The elements above the diagonal. With `checks` the matrix must be one of distances."""
    return distance.squareform(matrix, "tovector", checks)


@by_scipy(lambda x, *, order: TensorType((order, order), x.dtype))
def expanded(x: Tensor, *, order: int) -> Tensor:
    return distance.squareform(x, "tomatrix")


def _condensed_rule(g: Tensor, _out: Tensor, _matrix: Tensor, **_how: bool) -> Tensor:
    return swap_axes(lower_triangle(expanded(g, order=_matrix.shape[0])))


condensed.derive(_condensed_rule)
expanded.derive(lambda g, _out, _x, *, order: condensed(g + swap_axes(g)))


@by_scipy(_condensed_type)
def pdist(x: Tensor, *, metric: str) -> Tensor:
    """In the metric "euclidean", "sqeuclidean" or "cityblock"."""
    return distance.pdist(x, metric)


def _pdist_rule(g: Tensor, out: Tensor, x: Tensor, *, metric: str) -> Tensor:
    if metric == "euclidean":
        g = times(g, reciprocal_unless(equal(out, 0), 2 * out))
    return pulled(expanded(g, order=x.shape[0]), x, x, metric != "cityblock")


pdist.derive(_pdist_rule)


def by_metric(
    metric: str, formula: Callable[..., Tensor], names: tuple[str, ...], is_condensed: bool
) -> Op:
    """An op for SciPy's `cdist` or `pdist`. Its last operands are the parameters called `names`.

    The gradient is that of `formula`, which takes vectors along the last axis and broadcasts.
    """
    count = 1 if is_condensed else 2

    def infer(x: TensorType, *others: TensorType, **_how: object) -> TensorType:
        return (
            _condensed_type(x)
            if is_condensed
            else TensorType((x.shape[0], others[0].shape[0]), x.dtype)
        )

    def in_ops(*operands: Tensor, **how: Any) -> list[Tensor]:
        given = dict(zip(names, operands[count:], strict=True))
        whole = formula(expand_dims(operands[0], 1), operands[count - 1], **given, **how)
        return [condensed(whole) if is_condensed else whole]

    @by_scipy(infer, gradient=gradient_through(in_ops, metric, takes_attrs=True))
    def distances(*operands: Tensor, **how: Any) -> Tensor:
        given = dict(zip(names, operands[count:], strict=True))
        function = distance.pdist if is_condensed else distance.cdist
        return function(*operands[:count], metric, **given, **how)

    return distances
