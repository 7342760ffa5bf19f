"""The error of generated elementary functions, in units in the last place (ulp).

python tests/vector_math.py [STRIDE] [NAME ...]

measures them far more densely than the tests: at every STRIDE-th float32, so at all with 1.
"""

import itertools
import os
import sys

import numpy
from scipy import special
from support import Traced

from opgraft import np, npx

CHUNK = 2**16


def _sigmoid(x):
    """As in MXNet, it is 0 and not a subnormal number once `exp(-x)` overflows."""
    narrow = "float32" if x.dtype == "float64" else "float64"
    return numpy.where(-x > numpy.log(x.dtype.type(numpy.finfo(narrow).max)), 0, special.expit(x))


# Each function, and its reference, which is given a wider dtype.
FUNCTIONS = {
    **{
        name: (getattr(np, name), getattr(numpy, name))
        for name in ("exp", "expm1", "log", "log2", "log1p", "tanh")
    },
    "erf": (npx.erf, special.erf),
    "sigmoid": (npx.sigmoid, _sigmoid),
    "softplus": (lambda x: npx.activation(x, "softrelu"), lambda x: numpy.logaddexp(0, x)),
}
WIDER = {"float32": numpy.float64, "float64": numpy.longdouble}
GENERATED = [(n, dtype) for n in FUNCTIONS for dtype in WIDER if (n, dtype) != ("erf", "float64")]


def _bits(dtype):
    return numpy.dtype(f"uint{numpy.finfo(dtype).bits}")


def edges(dtype):
    """Special values, and the neighbours of each number at which an algorithm changes course."""
    limits = numpy.finfo(dtype)
    powers = numpy.arange(limits.minexp - limits.nmant - 2, limits.maxexp)
    halves = numpy.arange(2 * (1 - powers[0])) / 2
    roots = numpy.sqrt(2) * 2.0 ** numpy.arange(-4, 5)
    turns = [2.0**powers, halves * numpy.log(2), halves[:128] * numpy.log(2) / 2, roots, roots - 1]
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


def worst_error(name, dtype, chunks):
    """The largest error at the edges and in the chunks, and where it is.

    A wrong sign, infinity or NaN is an infinite error.
    """
    function, reference = FUNCTIONS[name]
    block, worst = Traced(function, strict=True), (0, None)
    block(zeros := np.zeros(CHUNK, dtype))  # The call that traces runs on NumPy.
    assert "0 steps in Python" in block.explain(zeros)
    for chunk in itertools.chain([edges(dtype)], chunks):
        assert len(chunk) <= CHUNK
        x = numpy.resize(chunk, CHUNK)
        actual = block(np.array(x)).asnumpy()
        with numpy.errstate(all="ignore"):
            exact = reference(x.astype(WIDER[dtype]))
            rounded = exact.astype(x.dtype)
            # The gap above the largest number counts as the one below it.
            size = numpy.minimum(abs(rounded), numpy.nextafter(numpy.finfo(x.dtype).max, 0))
            error = abs(actual - exact) / numpy.spacing(size)
        error[numpy.isnan(error) | (numpy.signbit(actual) != numpy.signbit(rounded))] = numpy.inf
        error[numpy.isinf(rounded)] = numpy.inf
        error[(actual == rounded) & numpy.isinf(rounded)] = 0
        error[numpy.isnan(actual) & numpy.isnan(rounded)] = 0
        if error.max() > worst[0]:
            worst = float(error.max()), x[error.argmax()]
    return worst


def main(stride="61", *names):
    os.environ["OPGRAFT_JIT"] = "always"
    for name, dtype in GENERATED:
        if name in (names or FUNCTIONS):
            dense = every_float32(int(stride)) if dtype == "float32" else at_random(dtype, 40)
            error, place = worst_error(name, dtype, dense)
            print(f"{name:10}{dtype}{error:8.2f} ulp at {place}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
