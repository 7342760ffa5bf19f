"""The error of generated elementary functions, in units in the last place (ulp).

python tests/vector_math.py [STRIDE] [NAME ...]

measures them far more densely than the tests: at every STRIDE-th float32, so at all with 1.
"""

import decimal
import functools
import itertools
import os
import sys

import many_digits
import numpy
from scipy import special
from support import Traced

from opgraft import np, npx

CHUNK = 2**16
THINNING = 251  # Only so many-th values are judged where that takes decimal arithmetic.


def _sigmoid(x):
    """As in MXNet, it is 0 and not a subnormal number once `exp(-x)` overflows."""
    narrow = "float32" if x.dtype == "float64" else "float64"
    return numpy.where(-x > numpy.log(x.dtype.type(numpy.finfo(narrow).max)), 0, special.expit(x))


@functools.cache
def _by_many_digits(name, x):
    with decimal.localcontext(prec=many_digits.DIGITS):
        return numpy.longdouble(f"{getattr(many_digits, name)(decimal.Decimal(x)):.24e}")


def _special(name):
    """SciPy has no wider float than float64, but it knows the poles, zeros and overflows."""

    def reference(x):
        result = getattr(special, name)(x.astype("float64")).astype(x.dtype)
        if x.dtype != "float64":
            is_pole = (x <= 0) & (x == x.round()) & name.startswith("gamma")
            is_inside = abs(x) < (1 if name == "erfinv" else numpy.inf)
            for i in numpy.flatnonzero(is_inside & ~is_pole & (x != 0)):
                result[i] = _by_many_digits(name, float(x[i]))
        return result

    return getattr(npx, name), reference


UNARY = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh"
INVERSE = "arcsin arccos arctan arcsinh arccosh arctanh"
BINARY = "arctan2", "hypot", "power", "logaddexp", "logaddexp2"
SPECIAL = "erf", "erfinv", "gamma", "gammaln"
# Each function, and its reference, which is given a wider dtype.
FUNCTIONS = {
    **{
        name: (getattr(np, name), getattr(numpy, name))
        for name in (*UNARY.split(), *INVERSE.split(), *BINARY)
    },
    **{name: _special(name) for name in SPECIAL},
    "sigmoid": (npx.sigmoid, _sigmoid),
    "softplus": (lambda x: npx.activation(x, "softrelu"), lambda x: numpy.logaddexp(0, x)),
}
WIDER = {"float32": numpy.float64, "float64": numpy.longdouble}
GENERATED = list(itertools.product(FUNCTIONS, WIDER))


def _largest_term(name, x, y=None):
    """Where a result is the sum of terms that may cancel, its error is in their last place."""
    if name.startswith("logaddexp"):
        return numpy.where(numpy.maximum(x, y) == 0, 0, numpy.maximum(abs(numpy.maximum(x, y)), 1))
    if name == "gammaln" and x.dtype == "float64":
        return numpy.where(x < -0.5, numpy.maximum(special.gammaln(1 - x), 2), 0)
    return 0


def _bits(dtype):
    return numpy.dtype(f"uint{numpy.finfo(dtype).bits}")


def edges(dtype):
    """Special values, and the neighbours of each number at which an algorithm changes course."""
    limits = numpy.finfo(dtype)
    powers = numpy.arange(limits.minexp - limits.nmant - 2, limits.maxexp)
    halves = numpy.arange(2 * (1 - powers[0])) / 2
    roots = numpy.sqrt(2) * 2.0 ** numpy.arange(-4, 5)
    turns = [2.0**powers, halves * numpy.log(2), halves[:128] * numpy.log(2) / 2, roots, roots - 1]
    turns += [halves[:400], halves[:400] * numpy.pi / 2, 1 - 2.0 ** -numpy.arange(60)]
    centres = numpy.concatenate([*turns, [0, limits.max, numpy.inf, numpy.nan]]).astype(dtype)
    steps = numpy.arange(-3, 4).astype(_bits(dtype))
    around = (centres.view(steps.dtype)[:, None] + steps).ravel().view(dtype)
    return numpy.concatenate([around, -around])


def at_random(dtype, chunks):
    """Any bits at all, and evenly spread values where the functions change most."""
    generator, limits = numpy.random.default_rng(0), numpy.finfo(dtype)
    for _ in range(chunks):
        yield numpy.frombuffer(generator.bytes(CHUNK * limits.bits // 8), dtype)
        for reach in 1, 4, 40, 1.2 * numpy.log(limits.max):
            yield generator.uniform(-reach, reach, CHUNK).astype(dtype)


def every_float32(stride):
    steps = numpy.arange(CHUNK, dtype="uint32") * numpy.uint32(stride)
    for start in range(0, 2**32, CHUNK * stride):
        yield (steps + numpy.uint32(start)).view("float32")


def _partners(name, x):
    """Second operands: unrelated ones, and those that keep the result interesting."""
    generator = numpy.random.default_rng(1)
    if name == "power":
        reach = 1.1 * numpy.log(numpy.finfo(x.dtype).max)
        related = generator.uniform(-reach, reach, len(x)) / numpy.log(abs(x))
        related = numpy.where(x < 0, related.round(), related)
    else:
        related = x * generator.uniform(-3, 3, len(x)) * (generator.random(len(x)) < 0.9)
    return numpy.where(generator.random(len(x)) < 0.7, related, generator.permutation(x))


def _operands(name, dtype, chunks):
    for chunk in itertools.chain(numpy.array_split(edges(dtype), 2), chunks):
        x = chunk[::THINNING] if name in SPECIAL and dtype == "float64" else chunk
        yield (x, _partners(name, x).astype(dtype)) if name in BINARY else (x,)


@numpy.errstate(all="ignore")
def worst_error(name, dtype, chunks):
    """The largest error at the edges and in the chunks, and where it is.

    A wrong sign, infinity or NaN is an infinite error.
    """
    function, reference = FUNCTIONS[name]
    block, worst = Traced(function, strict=True), (0, None)
    zeros = [np.zeros(CHUNK, dtype) for _ in range(1 + (name in BINARY))]
    block(*zeros)  # The call that traces runs on NumPy.
    assert "0 steps in Python" in block.explain(*zeros)
    for operands in _operands(name, dtype, chunks):
        count = len(operands[0])
        actual = block(*(np.array(numpy.resize(x, CHUNK)) for x in operands)).asnumpy()[:count]
        exact = reference(*(x.astype(WIDER[dtype]) for x in operands))
        rounded, term = exact.astype(dtype), _largest_term(name, *operands)
        # The gap above the largest number counts as the one below it.
        size = numpy.fmin(
            numpy.fmax(abs(rounded), term), numpy.nextafter(numpy.finfo(dtype).max, 0)
        )
        error = abs(actual - exact) / numpy.spacing(size)
        has_wrong_sign = (numpy.signbit(actual) != numpy.signbit(rounded)) & (term == 0)
        error[numpy.isnan(error) | has_wrong_sign | numpy.isinf(rounded)] = numpy.inf
        error[(actual == rounded) & numpy.isinf(rounded)] = 0
        error[numpy.isnan(actual) & numpy.isnan(rounded)] = 0
        if error.max() > worst[0]:
            worst = float(error.max()), [x[error.argmax()].item() for x in operands]
    return worst


def main(stride="61", *names):
    os.environ["OPGRAFT_JIT"] = "always"
    for name, dtype in GENERATED:
        if name in (names or FUNCTIONS):
            dense = at_random(dtype, min(40, 2440 // int(stride)))
            if dtype == "float32":
                dense = itertools.chain(dense, every_float32(int(stride)))
            error, place = worst_error(name, dtype, dense)
            print(f"{name:12}{dtype}{error:8.2f} ulp at {place}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
