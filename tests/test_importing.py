"""The package loads its modules on demand, so none may depend on another having been used."""

import os
import pickle
import subprocess
import sys

import pytest

import opgraft as mx

# Each program runs in a fork of an interpreter that has done nothing but `import opgraft`.
DRIVER = """
import os, sys, traceback, opgraft as mx
for program in sys.argv[1:]:
    if os.fork() == 0:
        try:
            exec(program)
        except BaseException:
            print(program, traceback.format_exc(), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0, program
"""
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def run_afresh(*programs):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", DRIVER, *programs]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert not done.stdout, done.stdout
    assert done.returncode == 0, done.stderr


def test_importing_loads_only_the_core():
    run_afresh(
        "real = [name for name, module in sys.modules.items() if hasattr(module, '__file__')]\n"
        "loaded = {name.split('.')[1] for name in real if name.startswith('opgraft.')}\n"
        "assert loaded == {'_core', '_wiring'}, loaded"
    )


def test_any_name_can_be_the_first_that_is_used():
    distinct = {getattr(getattr(mx, name), "__name__", name): name for name in mx.__all__}
    run_afresh(*(f"assert {name!r} in dir(mx); mx.{name}" for name in distinct.values()))


def test_einops_takes_arrays_whichever_is_imported_first():
    use = "assert einops.einsum(mx.np.ones((2, 3)), 'a b -> b').tolist() == [2] * 3"
    run_afresh(f"import einops; {use}")
    command = [sys.executable, "-c", f"import einops, opgraft as mx; {use}"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}, check=True)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'gloun'"):
        mx.gloun  # noqa: B018
    with pytest.raises(ImportError, match="gloun"):
        from opgraft import gloun  # noqa: F401


def test_names_that_one_module_gets_from_another():
    run_afresh(
        "from opgraft.ndarray import np, npx; assert (np, npx) == (mx.np, mx.npx)",
        "from opgraft.ndarray.numpy._internal import resize_fallback",
        "assert 'resize_fallback' in dir(mx.sym.np._internal)",
        "assert 'resize_fallback' in mx.operator.get_all_registered_operators()",
        "from opgraft.model import FeedForward; assert 'FeedForward' in dir(mx.model)",
        "assert mx.nd.Custom(mx.nd.ones(2), op_type='resize_fallback', new_shape=3).size == 3",
        "assert mx.npx.relu([1.0]).__array_namespace__() is mx.array_api",
    )


def test_a_pickle_can_be_the_first_that_is_used():
    sums, _ = mx.sym.contrib.foreach(lambda x, s: (x + s, x + s), mx.sym.var("x"), mx.sym.var("s"))
    loop = pickle.dumps(sums)
    arrays = pickle.dumps({"x": mx.nd.ones((3, 1)), "s": mx.nd.zeros(1)})
    run_afresh(
        f"from pickle import loads; assert loads({arrays})['x'].tostype('csr').sum() == 3",
        f"from pickle import loads; assert loads({loop}).eval(**loads({arrays}))[0][2] == 3",
    )


@pytest.mark.parametrize(("chosen", "at_loading"), [(None, "21"), ("26", "26")])
def test_numpy_is_loaded_with_a_short_spin_that_nothing_inherits(chosen, at_loading, monkeypatch):
    code = """
import os, sys
name = "OPENBLAS_THREAD_TIMEOUT"
sys.addaudithook(lambda e, args: e == "import" and args[0] == "numpy" and print(os.getenv(name)))
import opgraft
print(os.getenv(name))
"""
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    if chosen:
        monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", chosen)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [at_loading, str(chosen)]
