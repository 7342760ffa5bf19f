"""np.fft, against NumPy and finite differences."""

import numpy
import pytest
from numpy_oracle import assert_keeps_precision, assert_matches_numpy, normal
from support import Traced, assert_close

import opgraft as mx

pytestmark = pytest.mark.usefixtures("interpreted_by_default")
NORMS = [None, "backward", "ortho", "forward"]
OF_REALS = {"rfft", "ihfft", "rfft2", "rfftn"}


def check(name, generator, **keywords):
    def function(np, x):
        return getattr(np.fft, name)(x, **keywords)

    kind = "f" if name in OF_REALS else generator.choice(["f", "c"])
    batches = [[normal(generator, *generator.integers(2, 7, 3), kind=kind)] for _ in range(4)]
    assert_matches_numpy(function, *batches)
    assert_keeps_precision(function, batches[0])


@pytest.mark.parametrize("n", [None, 1, 4, 7])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transform_along_an_axis(name, n):
    generator = numpy.random.default_rng([n or 0, *name.encode()])
    check(name, generator, n=n, axis=generator.integers(-3, 3), norm=generator.choice(NORMS))


@pytest.mark.parametrize(
    "keywords",
    [{}, {"axes": (2, 0)}, {"s": (3, -1), "axes": (0, 1)}, {"s": (6, 5)}, {"axes": (1, 1, 0)}],
    ids=str,
)
@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("suffix", ["2", "n"])
def test_transform_along_several_axes(kind, suffix, keywords):
    generator = numpy.random.default_rng([len(str(keywords)), *(kind + suffix).encode()])
    check(kind + suffix, generator, norm=generator.choice(NORMS), **keywords)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies(name, n):
    result = getattr(mx.np.fft, name)(n, 0.3)
    assert result.dtype == "float32"
    assert_close(result, getattr(numpy.fft, name)(n, 0.3))


def test_filter_serves_every_length_with_one_trace():
    def smooth(np, x):
        n = x.shape[0]
        return np.fft.irfft(np.fft.rfft(x) * np.exp(-np.fft.rfftfreq(n)), n)

    block = Traced(lambda x: smooth(mx.np, x), strict=True)
    for n in range(3, 12):
        x = normal(numpy.random.default_rng(n), n)
        assert_close(block(mx.np.array(x)), smooth(numpy, x))
    assert len(block.runs) == 3


def test_integers_count_as_float32():
    assert mx.np.fft.fft(mx.np.arange(4, dtype="int64")).dtype == "complex64"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: mx.np.fft.fft(x, 0), ValueError),
        (lambda x: mx.np.fft.fft(x, norm="unit"), ValueError),
        (lambda x: mx.np.fft.irfft(x[:1]), ValueError),
        (lambda x: mx.np.fft.fftn(x, (2, 2), (0,)), ValueError),
        (lambda x: mx.np.fft.fft2(x), IndexError),
        (lambda x: mx.np.fft.rfft(x * 1j), TypeError),
    ],
)
def test_unusable_arguments(call, error):
    with pytest.raises(error, match="fft"):
        call(mx.np.ones(4))
