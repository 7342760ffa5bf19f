"""Making arrays, and elementwise ops with NumPy's results at the edges."""

from __future__ import annotations

import cupy
import numpy

from opgraft._core.op import Op
from opgraft._core.types import FLOAT64, INT32, INT64, DType, Tensor
from opgraft._cuda.kernels.attaching import Kernel, gpu_kernel_of
from opgraft._cuda.libraries import counterpart
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import (
    cast,
    floor_divide,
    fmod,
    left_shift,
    polygamma,
    power,
    remainder,
    right_shift,
    where,
)
from opgraft._ops.shape import broadcast_to
from opgraft._ops.special import SPECIAL

full.gpu_kernel = lambda *, shape, value, dtype: cupy.full(shape, numpy.full((), value, dtype)[()])
iota.gpu_kernel = lambda *, length: cupy.arange(length, dtype=INT64)
broadcast_to.gpu_kernel = cupy.broadcast_to


def _typed(*operands: Tensor) -> list[Tensor]:
    """Arrays, with each number in the dtype of the array beside it."""
    dtype = next((x.dtype for x in operands if hasattr(x, "dtype")), None)
    return [
        x if hasattr(x, "dtype") else cupy.full((), numpy.array(x, dtype)[()]) for x in operands
    ]


where.gpu_kernel = lambda test, *choices: cupy.where(cupy.asarray(test), *_typed(*choices))


@gpu_kernel_of(cast)
def _(x: Tensor, *, dtype: DType) -> Tensor:
    """As on the CPU, a float wraps around in a narrow integer. CUDA would make it the nearest."""
    if x.dtype.kind == "f" and dtype.kind in "iu" and dtype.itemsize < INT64.itemsize:
        x = x.astype(INT32 if numpy.can_cast(dtype, INT32) else INT64)
    return cast.kernel(x, dtype=dtype)


def _divided(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """`divmod`. CuPy rounds the quotient of floats first, so that 1 // 0.1 is 10."""
    x, y = _typed(x, y)
    if x.dtype.kind != "f":
        return x // y, x % y
    rest = cupy.fmod(x, y)
    is_over = (rest != 0) & ((rest < 0) != (y < 0))
    quotient = cupy.where(y == 0, x / y, cupy.rint((x - rest) / y) - is_over.astype(x.dtype))
    return quotient, cupy.where(is_over, rest + y, rest)


floor_divide.gpu_kernel = lambda x, y: _divided(x, y)[0]
remainder.gpu_kernel = lambda x, y: _divided(x, y)[1]


@gpu_kernel_of(fmod)
def _(x: Tensor, y: Tensor) -> Tensor:
    """CuPy takes integers through doubles."""
    x, y = _typed(x, y)
    if x.dtype.kind == "f":
        return cupy.fmod(x, y)
    rest = x % y
    return cupy.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


@gpu_kernel_of(power)
def _(x: Tensor, y: Tensor) -> Tensor:
    x, y = _typed(x, y)
    return NotImplemented if y.dtype.kind == "i" and (y < 0).any() else cupy.power(x, y)


def _shifting(op: Op) -> Kernel:
    """CUDA reads only the low bits of a count, so a large one is made of two smaller ones."""

    def kernel(x: Tensor, count: Tensor) -> Tensor:
        x, count = _typed(x, count)
        most = 8 * x.dtype.itemsize - 1
        fits = (count >= 0) & (count <= most)
        return cupy.where(fits, op.kernel(x, count), op.kernel(op.kernel(x, most), 1))

    return kernel


left_shift.gpu_kernel, right_shift.gpu_kernel = _shifting(left_shift), _shifting(right_shift)


def _special(name: str) -> Kernel:
    def kernel(*operands: Tensor) -> Tensor:
        if (function := counterpart(f"scipy.special.{name}")) is None:
            return NotImplemented
        return function(*operands).astype(operands[0].dtype, copy=False)

    return kernel


for _name, _op in SPECIAL.items():
    _op.gpu_kernel = _special(_name)


@gpu_kernel_of(polygamma)
def _(x: Tensor, *, order: int) -> Tensor:
    if order == 0:
        return _special("digamma")(x)
    orders = cupy.full((), order, FLOAT64)
    return _special("polygamma")(orders, x.astype(FLOAT64)).astype(x.dtype)
