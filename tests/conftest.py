import os

import pytest

import opgraft as mx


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
