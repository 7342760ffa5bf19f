"""Generated elementary functions against a wider reference, over the whole range of each dtype."""

import fit_coefficients
import numpy
import pytest
from vector_math import FUNCTIONS, GENERATED, at_random, worst_error

from opgraft import np
from opgraft._cpu import region
from opgraft._cpu.machine import Processor, host

ULP = {  # The others are within 3.
    **dict.fromkeys(["exp", "exp2", "log", "hypot"], 1.25),
    **dict.fromkeys(["expm1", "log2", "log1p", "power"], 2),
    "cbrt": 0.55,
    "tan": 4,
    "gamma": 5,
    "gammaln": 5,
}


@pytest.fixture(autouse=True)
def always_compile(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")


@pytest.fixture(params=["this processor", "no fused multiply-add"])
def processor(request, monkeypatch):
    if request.param != "this processor":
        if not host().is_x86:
            pytest.skip("only x86-64 has processors without it")
        baseline = Processor(host().triple, "x86-64", "")
        monkeypatch.setattr(region, "host", lambda: baseline)


@pytest.mark.parametrize(("name", "dtype"), GENERATED)
def test_the_error_is_a_few_ulp_everywhere(name, dtype, processor):
    if dtype == "float64" and numpy.finfo(numpy.longdouble).nmant <= 52:
        pytest.skip("this platform has no wider reference")
    error, place = worst_error(name, dtype, at_random(dtype, 1))
    assert error <= ULP.get(name, 3), place


@pytest.mark.parametrize(
    ("flawed", "least"),
    [
        (lambda x: np.tanh(x) * (1 + 2**-21), 4),
        (lambda x: np.tanh(x) * (abs(x) > 1e-40), 1000),  # Subnormals.
        (lambda x: np.where(x == 0, 0, np.tanh(x)), numpy.inf),  # The sign of zero.
        (lambda x: np.where(np.isnan(x), 1, np.tanh(x)), numpy.inf),
        (lambda x: np.where(np.isinf(x), x, np.tanh(x)), numpy.inf),
    ],
)
def test_the_measure_notices_a_flaw(flawed, least, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "tanh", (flawed, numpy.tanh))
    assert worst_error("tanh", "float32", [])[0] >= least


def test_the_coefficients_are_what_their_script_fits():
    assert fit_coefficients.source() == fit_coefficients.TARGET.read_text()
