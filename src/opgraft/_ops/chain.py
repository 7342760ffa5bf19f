"""The chain rule's arithmetic, in which zero times anything is zero.

A value that is masked out has the gradient 0, and must add nothing even where its slope is infinite
or NaN. So gradient rules multiply with `times` and `over`, and ask their products for `zero_wins`.
Wherever plain arithmetic gives a number these give the same bits, so they compute that first and
look for a NaN.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

import numpy
from numpy import ndarray

from opgraft._core.op import BUILT_IN, Op
from opgraft._core.storage import is_sparse
from opgraft._core.types import FLOAT32, Tensor, TensorType, broadcast_shapes
from opgraft._ops.samples import complexes, positive, real

Bilinear = Callable[..., Tensor]


def has_nan(x: Tensor) -> bool:
    """For raw data. `argmax` stops at a NaN, and is several times quicker to call than `any`."""
    if type(x) is not ndarray:
        return bool(numpy.isnan(x).any())
    return x.size != 0 and (largest := x.item(x.argmax())) != largest


class _Arithmetic(Op):
    """`plain(x, y)`, but 0 in place of a NaN where `is_zero(x, y)`."""

    def __init__(self, name: str, plain: Bilinear, is_zero: Bilinear) -> None:
        def mended(x: Tensor, y: Tensor, result: Tensor) -> Tensor:
            return numpy.where(numpy.isnan(result) & is_zero(x, y), result.dtype.type(0), result)

        def kernel(x: Tensor, y: Tensor) -> Tensor:
            return mended(x, y, result) if has_nan(result := plain(x, y)) else result

        def infer(x: TensorType, y: TensorType) -> TensorType:
            return TensorType(broadcast_shapes(x.shape, y.shape), y.dtype)

        super().__init__(name, kernel, infer, elementwise=True)
        self._plain, BUILT_IN[name] = plain, self
        self.gpu_kernel = lambda x, y: mended(x, y, plain(x, y))  # Looking would wait for the GPU.
        self.sample(real(3, 21), positive(21))
        self.sample(complexes(5), complexes(5))

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        """An eager backward spends much of its time here, so the usual case is written out."""
        if type(x) is ndarray is type(y) and x.ndim:
            result = self._plain(x, y)
            if not result.size or (largest := result.item(result.argmax())) == largest:
                return result
        return super().__call__(x, y)


times = _Arithmetic("times", operator.mul, lambda x, y: (x == 0) | (y == 0))
over = _Arithmetic("over", operator.truediv, lambda x, y: (x == 0) | (abs(y) == numpy.inf))
PRODUCT_RULE = lambda g, _out, _x, y: times(g, y), lambda g, _out, x, _y: times(g, x)
QUOTIENT_RULE = lambda g, _out, _x, y: over(g, y), lambda g, out, _x, y: -times(over(g, y), out)
times.derive(*PRODUCT_RULE)
over.derive(*QUOTIENT_RULE)


def letting_zero_win(kernel: Bilinear) -> Bilinear:
    """Give the attribute `zero_wins` to a kernel that sums products of its two operands."""

    @functools.wraps(kernel, updated=())
    def summed(a: Tensor, b: Tensor, *, zero_wins: bool = False, **attrs: object) -> Tensor:
        plain = kernel(a, b, **attrs)
        if not (zero_wins and has_nan(_stored(plain))):
            return plain

        def product(x: Tensor, y: Tensor) -> Tensor:
            total = kernel(_like(a, x), _like(b, y), **attrs)
            return plain.gather(total) if is_sparse(plain) else total

        return _like(plain, _without_zero_terms(product, *map(_stored, (a, b, plain))))

    return summed


def _stored(x: Tensor) -> Tensor:
    return x.values if is_sparse(x) else x


def _like(x: Tensor, values: Tensor) -> Tensor:
    return x.holding(values) if is_sparse(x) else values


def _without_zero_terms(product: Bilinear, a: Tensor, b: Tensor, plain: Tensor) -> Tensor:
    """Sum the finite terms, and count the others with further products."""
    is_a, is_b = numpy.isfinite(a), numpy.isfinite(b)
    finite = product(*(numpy.where(k, x, x.dtype.type(0)) for k, x in ((is_a, a), (is_b, b))))

    def total(*pairs: tuple[Tensor, Tensor]) -> Tensor:
        return sum(product(x.astype(FLOAT32), y.astype(FLOAT32)) for x, y in pairs)

    others = total((~is_a, b != 0), (a != 0, ~is_b))
    if plain.dtype.kind == "c":
        return numpy.where(others > 0, plain, finite)
    # They add up to an infinity if they are all infinities of one sign.
    sign_a, sign_b = ((x > 0).astype(FLOAT32) - (x < 0).astype(FLOAT32) for x in (a, b))
    balance = total((sign_a * ~is_a, sign_b), (sign_a, sign_b * ~is_b))
    beyond = (balance * (abs(balance) == others) * numpy.inf).astype(plain.dtype)
    return numpy.where(others > 0, beyond, finite)
