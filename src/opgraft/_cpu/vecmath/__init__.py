"""Elementary functions as code on registers of any width, for float32 and float64.

Each is within a few ulp over its whole range, and right for NaN, infinities, signed zeros and
subnormals, whether or not the processor fuses multiply-adds. None calls the C library. A lane's
bits depend neither on the width nor on the other lanes.

Usual operands run straight through. A function branches for the others, so it may end a block.
"""

from __future__ import annotations

from collections.abc import Callable

from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath import exponentials, logarithms, powers, remainders, special, trigonometry

# By the name of its op. The operands of each must have one width.
FUNCTIONS: dict[str, Callable[..., Register]] = {
    name: getattr(family, name)
    for family, names in [
        (exponentials, "exp exp2 expm1 sinh cosh tanh"),
        (logarithms, "log log2 log10 log1p arcsinh arccosh arctanh logaddexp logaddexp2"),
        (powers, "power cbrt hypot"),
        (remainders, "fmod remainder floor_divide"),
        (special, "erf erfinv gamma gammaln"),
        (trigonometry, "sin cos tan arcsin arccos arctan arctan2"),
    ]
    for name in names.split()
}
