"""The slopes of special functions in their parameters, for which there is no formula.

The functions are smooth, and SciPy gives nearly all their digits, so a difference of high order in
double precision is right to about ten, and a difference of those to about seven. There are no third
derivatives.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy

from opgraft._core.op import Op
from opgraft._core.types import FLOAT64, Tensor, TensorType, broadcast_shapes, with_axis

Kernel = Callable[..., Tensor]

_WEIGHTS = (4 / 5, -1 / 5, 4 / 105, -1 / 280)  # Of a central difference of order 8.
_STEP = 2.0**-10  # Of the distance over which the function changes.


def _difference(function: Kernel, position: int, reach: Tensor, *operands: Tensor) -> Tensor:
    step = numpy.exp2(numpy.floor(numpy.log2(_STEP * reach)))  # A power of 2 is added exactly.

    def moved(steps: int) -> Tensor:
        return function(*with_axis(operands, position, operands[position] + steps * step))

    return sum(weight * (moved(n) - moved(-n)) for n, weight in enumerate(_WEIGHTS, 1)) / step


def distribution_slope(*operands: Tensor, name: str, positions: Sequence[int]) -> Tensor:
    """That of "gammainc", "betainc" or "stdtr" in shape parameters in turn, for raw doubles."""
    from scipy import special

    lower = getattr(special, name)
    upper = (lambda df, t: lower(df, -t)) if name == "stdtr" else getattr(special, f"{name}c")

    def slope(tail: Kernel, chosen: Tensor) -> Tensor:
        own = [numpy.broadcast_to(x, chosen.shape)[chosen] for x in operands]
        for position in positions:
            shape = own[position]
            reach = shape if name == "stdtr" else numpy.minimum(shape, numpy.sqrt(shape))
            tail = functools.partial(_difference, tail, position, reach)
        return tail(*own)

    # The nearer tail is the one whose digits are not lost beside 1.
    is_low = numpy.asarray(lower(*operands) < 0.5)
    slopes = numpy.empty(is_low.shape)
    slopes[is_low], slopes[~is_low] = slope(lower, is_low), -slope(upper, ~is_low)
    return slopes


def _zeta_slope(*operands: Tensor) -> Tensor:
    from scipy import special

    function = special.zetac if len(operands) == 1 else special.zeta
    return _difference(function, 0, numpy.minimum(abs(operands[0] - 1), 1), *operands)


def _op(name: str, slope: Kernel) -> Op:
    def kernel(*data: Tensor, **attrs: object) -> Tensor:
        doubles = (x.astype(numpy.promote_types(x.dtype, FLOAT64)) for x in data)
        return numpy.asarray(slope(*doubles, **attrs), data[0].dtype)

    def infer(*operands: TensorType, **_attrs: object) -> TensorType:
        return TensorType(broadcast_shapes(*(x.shape for x in operands)), operands[0].dtype)

    return Op(name, kernel, infer, elementwise=True, opaque="it is SciPy's own")


in_shape = _op("the slope of a distribution in its shape", distribution_slope)
in_exponent = _op("the slope of zeta in its exponent", _zeta_slope)
