"""Telling a fault from rounding.

Two results that differ by more than a few units in the last place are not yet a fault: the program
may cancel digits, or sit on a tie or a step. So it is run again with every inexact operand and
result off by a random unit or two. Each element may differ by a multiple of how far it moves then.
"""

import contextlib
import functools

import numpy

from opgraft._core.op import BUILT_IN

_UNITS = 16  # In the last place, that any element may be off.
_MARGIN = 8  # Times the distance that an element was seen to move.
_TRIALS = 32
_TELLING = 0.02  # Of an array's largest element. A wider allowance does not count as a judgement.
_EXACT = {
    *("negative", "copysign", "floor", "ceil", "trunc", "rint", "sign", "conjugate"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("isnan", "isinf", "isfinite", "where", "real", "imag", "full", "iota"),
    *("identity", "stop_gradient", "detach", "reshape", "transpose", "broadcast_to", "unfold"),
    *("concatenate", "narrow", "take", "take_along_axis", "getitem", "setitem", "embed"),
    *("argmax", "argmin", "argsort", "in_order", "distinct"),
    *("split", "cut", "window", "splice", "unstack", "overwrite", "take_rows"),
    *("cast_storage", "stored_values", "with_values"),
}
# These are exact too, but may choose either of two zeros.
_CHOOSING = {
    "maximum",
    "minimum",
    "max",
    "min",
    "classic_max",
    "classic_min",
    "peak",
    "max_pool",
    "relu",
}


def _shaken(x, generator, units):
    if type(x) in (list, tuple):
        return type(x)(_shaken(each, generator, units) for each in x)
    if not isinstance(x, numpy.ndarray | numpy.generic) or x.dtype.kind not in "fc":
        return x
    limits, noise = numpy.finfo(x.dtype), generator.uniform(-1, 1, (2, *x.shape))
    turn = noise[0] + 1j * noise[1] if x.dtype.kind == "c" else noise[0]
    moved = x + turn * units * (abs(x) * float(limits.eps) + float(limits.smallest_subnormal))
    # No order of summing or comparing is promised, so neither is the sign of a zero.
    kept = numpy.where((x == 0) & (noise[1] < 0), -x, x)
    return numpy.where(numpy.isfinite(x) & (x != 0), moved, kept).astype(x.dtype)


def _inexact(name, kernel, generator, /, *operands, **attrs):
    units = 0 if name in _CHOOSING else 2
    if name == "cast" and (operands[0].dtype.kind in "biu" or attrs["dtype"].kind in "biu"):
        return kernel(*operands, **attrs)
    # Sometimes only the result moves, since an operand at the edge of a domain would give NaN.
    if generator.random() < 0.75:
        operands = _shaken(operands, generator, units)
    return _shaken(kernel(*operands, **attrs), generator, units)


@contextlib.contextmanager
def shaking(seed):
    generator = numpy.random.default_rng(seed)
    kernels = {op: op.kernel for name, op in BUILT_IN.items() if name not in _EXACT}
    for op, kernel in kernels.items():
        op.kernel = functools.partial(_inexact, op.name, kernel, generator)
    try:
        with numpy.errstate(all="ignore"):
            yield
    finally:
        for op, kernel in kernels.items():
            op.kernel = kernel


def distance(a, b):
    """Between elements: 0 for two NaNs or like infinities, and infinite if just one is finite."""
    if a.dtype.kind not in "fc":
        return numpy.where(a == b, 0, numpy.inf)
    with numpy.errstate(all="ignore"):
        wide = numpy.promote_types(a.dtype, "float64")
        apart = numpy.nan_to_num(abs(a.astype(wide) - b), nan=numpy.inf, posinf=numpy.inf)
    if a.dtype.kind == "c":  # Which part of a complex infinity is NaN depends on the formula.
        return numpy.where(numpy.isfinite(a) | numpy.isfinite(b), apart, 0)
    return numpy.where((a == b) | ((a != a) & (b != b)), 0, apart)


def _magnitude(x):
    return numpy.where(numpy.isfinite(x), abs(x), 0).astype("float64")


class Sensitivity:
    """How one observation moves under rounding. `run` makes it again, and is called on demand."""

    def __init__(self, seen, run):
        self.seen, self._run, self._trials = seen, run, []

    def trials(self):
        for number in range(_TRIALS):
            if number == len(self._trials):
                with shaking(number):
                    self._trials.append(self._run())
            yield self._trials[number]

    def changes(self, summary):
        """Whether rounding decides something discrete, such as a shape or an error."""
        return any(summary(trial) != summary(self.seen) for trial in self.trials())

    def judge(self, other, select, allowed=0.0):
        """Whether `other` is `select(seen)`. None if the program is too sensitive to tell."""
        own = select(self.seen)
        if own.tobytes() == other.tobytes():
            return True
        apart, size = distance(own, other), _magnitude(own)
        if own.dtype.kind in "fc":
            limits = numpy.finfo(own.dtype)
            allowed = allowed + _UNITS * (float(limits.eps) * size + float(limits.tiny))
        if not (is_off := apart > allowed).any():
            return True
        moved = numpy.zeros(own.shape)
        for trial in self.trials():
            try:
                shaken = select(trial)
            except KeyError:
                return None
            if shaken.shape != own.shape:
                return None
            moved = numpy.maximum(moved, distance(own, shaken))
            if ((apart - allowed) / _MARGIN <= moved).all():
                return True if (moved[is_off] <= _TELLING * size.max() / _MARGIN).all() else None
        return False
