import contextlib
import os
import warnings

import pytest

import opgraft as mx
from opgraft._core import device as devices
from opgraft._core import errors


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="run what uses a GPU, on a real one")


def pytest_configure(config):
    os.environ["OPGRAFT_VERIFY"] = "1"
    if not config.getoption("--real-gpu"):
        with contextlib.suppress(ImportError):  # CuPy is not made for every system.
            import stand_in

            stand_in.install()
    elif not mx.num_gpus():
        raise pytest.UsageError("CuPy finds no GPU")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--real-gpu"):
        items[:] = filter(_suits_a_real_gpu, items)


def _suits_a_real_gpu(item):
    chosen = getattr(item, "callspec", None) and item.callspec.params.get("device")
    return (chosen == "gpu" or "gpu" in item.fixturenames) and "machine" not in item.fixturenames


@pytest.fixture
def machine(monkeypatch):
    """The stand-in for a machine with two GPUs."""
    pytest.importorskip("cupy")
    from stand_in import machine

    monkeypatch.setattr(machine, "count", 2)
    return machine


@pytest.fixture
def gpu(request, monkeypatch):
    """The first GPU: a stand-in, unless `--real-gpu` is given."""
    if not request.config.getoption("--real-gpu"):
        request.getfixturevalue("machine")
    monkeypatch.setattr(errors, "_run_on_host", set())
    monkeypatch.setattr(errors, "_warned", set())
    yield mx.gpu()
    devices.accelerators.clear()  # Other tests take the paths of a process that has used no GPU.


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Runs a test on the CPU, and again with a GPU as the current device."""
    if request.param == "cpu":
        yield mx.cpu()
        return
    with request.getfixturevalue("gpu") as gpu, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* has no GPU kernel")
        yield gpu


@pytest.fixture(scope="session", autouse=True)
def private_kernel_cache(tmp_path_factory):
    os.environ["OPGRAFT_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(autouse=True)
def fresh_state():
    mx.random.seed(0)
    yield
    mx.npx.reset_np()


@pytest.fixture(params=["never", "always"], ids=["interpreted", "compiled"])
def tier(request, monkeypatch):
    """Runs a test with graphs interpreted, and again with them compiled."""
    monkeypatch.setenv("OPGRAFT_JIT", request.param)
    return request.param


@pytest.fixture
def interpreted_by_default(monkeypatch):
    """For sweeps of many graphs, which compiling would make slow. OPGRAFT_JIT still decides."""
    monkeypatch.setenv("OPGRAFT_JIT", os.environ.get("OPGRAFT_JIT", "never"))
