"""What the functions are made of: polynomials, and exact steps on a float's bits.

Whole numbers stay floats, since most processors cannot convert vectors of 64-bit integers.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy

from opgraft._core.types import FLOAT32, FLOAT64, DType
from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath.coefficients import Table


class Format(NamedTuple):
    unsigned: DType
    mantissa: int  # Bits.
    bias: int

    @property
    def magic(self) -> float:
        """Adding this leaves no bits for a fraction: it rounds, and the low bits are the number."""
        return 1.5 * 2**self.mantissa


_FORMATS = {4: Format(numpy.dtype("uint32"), 23, 127), 8: Format(numpy.dtype("uint64"), 52, 1023)}


def format_of(x: Register) -> Format:
    return _FORMATS[x.dtype.itemsize]


def bits_of(x: Register) -> Register:
    return x.converted("bitcast", format_of(x).unsigned)


def from_bits(bits: Register) -> Register:
    return bits.converted("bitcast", FLOAT32 if bits.dtype.itemsize == 4 else FLOAT64)


def widened(x: Register) -> Register:
    return x if x.dtype == FLOAT64 else x.converted("fpext", FLOAT64)


def narrowed(x: Register, like: Register) -> Register:
    return x if x.dtype == like.dtype else x.converted("fptrunc", like.dtype)


def constant(value: float, like: Register) -> Register:
    return like.code.operand(value, like.dtype, like.lanes)


def fabs(x: Register) -> Register:
    return x.intrinsic("fabs")


def sqrt(x: Register) -> Register:
    return x.intrinsic("sqrt")


def copysign(x: Register, sign: Register) -> Register:
    return x.intrinsic("copysign", sign)


def fma(x: Register, factor: Register | float, term: Register | float) -> Register:
    """It rounds once or twice, as the processor prefers."""
    return x.intrinsic("fmuladd", factor, term)


def is_finite(x: Register) -> Register:
    return fabs(x) < math.inf


def at_most(x: Register, limit: float) -> Register:
    return (x > limit).select(limit, x)  # NaN stays.


def at_least(x: Register, limit: float) -> Register:
    return (x < limit).select(limit, x)


def nearest(x: Register, factor: float = 1) -> Register:
    """The whole number nearest to `x * factor`. Past a quarter of `2^digits` it is only near."""
    magic = format_of(x).magic
    return (x + magic if factor == 1 else fma(x, factor, magic)) - magic


def rint(x: Register) -> Register:
    """The nearest whole number, at any size. LLVM's own calls the C library on some processors."""
    size, first_whole = fabs(x), 2.0 ** format_of(x).mantissa
    return (size < first_whole).select(copysign(size + first_whole - first_whole, x), x)


def is_odd(n: Register) -> Register:
    """For a whole number."""
    return rint(n * 0.5).differs(n * 0.5)


def power_of_two(n: Register) -> Register:
    """For a whole number in the range of normal floats' exponents."""
    form = format_of(n)
    return from_bits(bits_of(n + (form.magic + form.bias)) << form.mantissa)


def ldexp(x: Register, n: Register) -> Register:
    """`x * 2^n`, for an `n` of up to twice that range."""
    half = nearest(n, 0.5)
    return x * power_of_two(half) * power_of_two(n - half)


def head(x: Register, digits: int) -> Register:
    """The first bits of `x`. Products of short numbers are exact without a fused multiply-add."""
    return from_bits(bits_of(x) & -(2 ** (format_of(x).mantissa + 1 - digits)))


def polynomial(x: Register, table: Table, part: slice = slice(None)) -> Register:
    """Estrin's scheme: its longest chain of steps is the logarithm of Horner's."""
    terms = [constant(each, x) for each in table[x.dtype.itemsize][part]]
    while len(terms) > 1:
        pairs = [fma(x, high, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms = pairs + terms[2 * len(pairs) :]
        x = x * x if len(terms) > 1 else x
    return terms[0]


def careful_polynomial(x: Register, table: Table) -> Register:
    """With the two largest terms added last, for where its rounding errors are the result's."""
    first, second = table[x.dtype.itemsize][:2]
    return fma(x, fma(x, polynomial(x, table, slice(2, None)), second), first)
