"""The numbers that generated functions are made of.

python tests/fit_coefficients.py

fits them, prints each polynomial's weighted error, and writes `_cpu/vecmath/coefficients.py`.
"""

import decimal
import functools
import itertools
import math
import textwrap
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import many_digits as exact
import numpy
from many_digits import HALF, PI

TARGET = Path(__file__).parents[1] / "src/opgraft/_cpu/vecmath/coefficients.py"
NODES = 128


class Fit(NamedTuple):
    meaning: str
    function: Callable
    weight: Callable  # How much an error of the polynomial changes the result, relatively.
    spans: dict  # For each size of float: the interval's ends, and the number of coefficients.


def _odd(function):
    """`P` with `function(x) = x + x^3 P(x^2)`."""
    return lambda z: (function(z.sqrt()) / z.sqrt() - 1) / z


def _one(_x):
    return 1


@functools.cache
def _erfc(x):
    return 1 - exact.erf(x)


def _erfinv_ratio(w):
    x = (1 - (-w).exp()).sqrt()
    return exact.erfinv(x) / x


def _both(low, high, narrow, wide):
    return {4: (low, high, narrow), 8: (low, high, wide)}


FITS = {
    "EXP": Fit(
        "exp(r) = 1 + r + r^2 P(r)",
        lambda r: (r.exp() - 1 - r) / (r * r),
        lambda r: r * r / abs(r.exp() - 1),
        _both(-0.3467, 0.3467, 5, 10),
    ),
    "LOG": Fit(
        "2 artanh(s) = 2 s + s^3 P(s^2)",
        lambda z: 2 * _odd(exact.artanh)(z),
        lambda z: z / 2,
        _both(0, 0.02944, 3, 7),
    ),
    "LONG_LOG": Fit(
        "2 artanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        lambda z: 2 * (_odd(exact.artanh)(z) - Decimal(1) / 3) / z,
        lambda z: z * z / 2,
        {8: (0, 0.02944, 7)},
    ),
    "SHORT_LOG2": Fit(
        "2 artanh(s) / log(2) = s P(s^2), for float32's sake",
        lambda z: 2 * exact.artanh(z.sqrt()) / z.sqrt() / Decimal(2).ln(),
        _one,
        {8: (0, 0.02944, 5)},
    ),
    "SHORT_EXP2": Fit(
        "2^r = P(r), for float32's sake", lambda r: 2**r, lambda r: 2**-r, {8: (-0.5, 0.5, 8)}
    ),
    "CBRT": Fit(
        "cbrt(m) = P(m), roughly",
        lambda m: (m.ln() / 3).exp(),
        _one,
        _both(0.7071, 1.4143, 3, 5),
    ),
    "SIN": Fit("sin(r) = r + r^3 P(r^2)", _odd(exact.sin), abs, _both(0, 0.617, 3, 6)),
    "COS": Fit(
        "cos(r) = 1 - r^2 / 2 + r^4 P(r^2)",
        lambda z: (exact.cos(z.sqrt()) - 1 + z / 2) / (z * z),
        lambda z: z * z,
        _both(0, 0.617, 3, 6),
    ),
    "ARCSIN": Fit("arcsin(s) = s + s^3 P(s^2)", _odd(exact.arcsin), abs, _both(0, 0.25, 5, 12)),
    "ARCTAN": Fit("arctan(t) = t + t^3 P(t^2)", _odd(exact.arctan), abs, _both(0, 1, 8, 20)),
    "ERF": Fit(
        "erf(x) = x + x P(x^2)",
        lambda z: exact.erf(z.sqrt()) / z.sqrt() - 1,
        _one,
        _both(0, 1, 7, 12),
    ),
    "LOG_ERFC": Fit(
        "log(1 - erf(1 + u)) = P(u)",
        lambda u: _erfc(1 + u).ln(),
        lambda u: _erfc(1 + u) + Decimal("1e-15"),
        {4: (0, 3, 6), 8: (0, 5, 18)},
    ),
    "ERFINV": Fit(
        "erfinv(x) = x P(w - 2), where w = -log(1 - x^2)",
        lambda u: _erfinv_ratio(u + 2),
        _one,
        _both(-2, 4.25, 11, 24),
    ),
    "ERFINV_TAIL": Fit(
        "erfinv(x) = x P(sqrt(w) - 4)",
        lambda u: _erfinv_ratio((u + 4) ** 2),
        lambda u: 1 / (u + 4),
        {4: (-1.5, 0, 8), 8: (-1.5, 2.01, 30)},
    ),
    "GAMMALN": Fit(
        "gammaln(2 + t) = t P(t)", lambda t: exact.gammaln(2 + t) / t, _one, {8: (-0.5, 0.5, 18)}
    ),
    "STIRLING": Fit(
        "gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        lambda z: (exact.gammaln(x := 1 / z.sqrt()) - exact.stirling(x)) * x,
        Decimal.sqrt,
        {8: (0, 0.0494, 8)},
    ),
    "SIN_PI": Fit(
        "sin(pi t) / pi = t + t^3 P(t^2)",
        _odd(lambda t: exact.sin(PI * t) / PI),
        abs,
        {8: (0, 0.25, 8)},
    ),
}


def _solved(rows):
    """Gauss-Jordan elimination of rows that end with their right side."""
    for i in range(len(rows)):
        rows[i:] = sorted(rows[i:], key=lambda row: -abs(row[i]))
        pivot = [each / rows[i][i] for each in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def minimax(fit, low, high, count):
    """Remez's exchange on Chebyshev's nodes: the coefficients, and the largest weighted error."""
    low, high = Decimal(low), Decimal(high)
    nodes = [low + (high - low) * exact.sin(PI * (i + HALF) / NODES / 2) ** 2 for i in range(NODES)]
    values, weights = list(map(fit.function, nodes)), list(map(fit.weight, nodes))
    powers = [[x**k for k in range(count)] for x in nodes]
    chosen, tried = [(NODES - 1) * (2 * k + 1) // (2 * count + 1) for k in range(count + 1)], []
    while chosen not in tried:
        tried.append(chosen)
        rows = [
            [*powers[i], (-1) ** k / Decimal(weights[i]), values[i]] for k, i in enumerate(chosen)
        ]
        coefficients = _solved(rows)[:-1]
        errors = [
            weight * (sum(map(Decimal.__mul__, coefficients, row)) - value)
            for row, value, weight in zip(powers, values, weights, strict=True)
        ]
        runs = itertools.groupby(range(NODES), lambda i, errors=errors: errors[i] > 0)
        chosen = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
        while len(chosen) > count + 1:
            chosen.pop(0 if abs(errors[chosen[0]]) < abs(errors[chosen[-1]]) else -1)
    return coefficients, max(map(abs, errors))


def _parts(value, *widths):
    """Floats that add up to `value` and have its sign. All but the last have only so many bits."""
    for width in widths:
        unit = Decimal(2) ** (math.frexp(value)[1] - width)
        yield float(part := value // unit * unit)
        value -= part
    yield float(value)


def _wrapped(words, indent):
    margin = " " * indent
    return textwrap.fill(" ".join(words), 100, initial_indent=margin, subsequent_indent=margin)


def _table(name, meaning, rows):
    lines = [f"# {meaning}", f"{name}: Table = {{"]
    for size, numbers in rows.items():
        words = [f"{numpy.dtype(f'f{size}').type(number)!s}," for number in numbers]
        short = f"    {size}: ({' '.join(words)[:-1]}),"
        lines += [short] if len(short) <= 100 else [f"    {size}: (", _wrapped(words, 8), "    ),"]
    return "\n".join([*lines, "}"])


def _constants():
    for name, meaning, value, widths in [
        ("LOG_2", "log(2)", Decimal(2).ln(), {4: [15], 8: [40]}),
        ("LOG10_2", "log10(2)", Decimal(2).log10(), {4: [15], 8: [40]}),
        ("HALF_PI", "pi / 2", PI / 2, {8: [31, 31, 31]}),
        ("TWO_THIRDS", "2 / 3", Decimal(2) / 3, {8: [11]}),
        ("LOG_ROOT_TAU", "log(2 pi) / 2", exact.LOG_ROOT_TAU, {8: [20]}),
    ]:
        rows = {size: list(_parts(value, *each)) for size, each in widths.items()}
        bits = " or ".join(str(each[0]) for each in widths.values())
        yield _table(name, f"{meaning} as a sum. Each part but the last has {bits} bits.", rows)
    with decimal.localcontext(prec=420):
        digits = textwrap.wrap(f"{int(2**1168 * 2 / PI):x}", 80)
    lines = "".join(f'    "{line}"\n' for line in digits)
    yield f"# The first 1168 bits of 2 / pi, in hexadecimal.\nTWO_OVER_PI = (\n{lines})"


HEAD = '''"""Written by `tests/fit_coefficients.py`. Each `P` starts with its constant term."""

Table = dict[int, tuple[float, ...]]  # By the size of the float.

# fmt: off'''


def source(report=lambda _line: None):
    with decimal.localcontext(prec=exact.DIGITS):
        blocks = [HEAD, *_constants()]
        for name, fit in FITS.items():
            rows = {}
            for size, span in fit.spans.items():
                rows[size], error = minimax(fit, *span)
                report(f"{name:12}float{8 * size}  2^{math.log2(error):.1f}")
            blocks.append(_table(name, fit.meaning, rows))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    TARGET.write_text(source(print))
