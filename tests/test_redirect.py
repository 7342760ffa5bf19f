"""Programs that import mxnet, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import opgraft

SOURCE = str(Path(opgraft.__file__).parents[1])


@pytest.fixture
def python(tmp_path):
    def run(*arguments, program="", status=0, path=SOURCE, **variables):
        (tmp_path / "program.py").write_text(program)
        environment = {**os.environ, "PYTHONPATH": path, "OPGRAFT_DIALECT": "", **variables}
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).strip()

    return run


RUN = "-m", "opgraft", "run"


@pytest.mark.parametrize("start", [["program.py"], ["-m", "program"]], ids=["script", "module"])
def test_a_program_gets_its_own_arguments_and_exit_status(python, start):
    program = "import sys, mxnet\nsys.exit(f'{__name__} {sys.argv[1:]} {mxnet.__version__}')"
    arguments = ["-m", "x", "--dialect", "9", "--", "-h"]
    said = python(*RUN, "--dialect", "2.0", *start, *arguments, program=program, status=1)
    assert said == f"__main__ {arguments} 2.0.0"


IMPORTS = """
import importlib.util, pickle, pytest
import numpy as np
assert np.zeros(1, np.int).dtype == np.int64 and np.float is float and np.object is object
assert np.product([2, 3]) == 6 and np.bool is np.bool_
assert importlib.util.find_spec("mxnet")
import mxnet as mx, opgraft
assert mx.__version__ == "1.9.1" != opgraft.__version__ and mx.__file__ == opgraft.__file__
assert mx.symbol.symbol.Symbol is opgraft.sym.Symbol
from mxnet.ndarray.ndarray import NDArray
from mxnet.gluon.nn.basic_layers import Dense
import mxnet.gluon.block, mxnet.ndarray.contrib, mxnet.numpy.random
from mxnet.contrib.amp.amp import scale_loss
from mxnet.symbol import *
from mxnet import *
assert NDArray is opgraft.nd.NDArray and Dense is gluon.nn.Dense and Convolution
assert mxnet.gluon.block is opgraft.gluon.block and mxnet.ndarray.contrib is opgraft.nd.contrib
assert gluon.__name__ == gluon.__spec__.name == "opgraft.gluon"
assert pickle.loads(b"cmxnet.ndarray.ndarray\\nNDArray\\n.") is NDArray
assert f"{mx.Context.__module__}.{mx.Context.__qualname__}" == "mxnet.context.Context"
assert b"mxnet" not in pickle.dumps(mx.nd.ones(1))
with pytest.raises(ImportError, match="opgraft does not provide mxnet.gluon.absent"):
    import mxnet.gluon.absent
with pytest.raises(AttributeError, match="opgraft does not provide mxnet.rtc"):
    mx.rtc
with pytest.raises(AttributeError, match="does not provide 'Nesterov'"):
    mx.optimizer.Nesterov
from mxnet.base import _LIB
with pytest.raises(NotImplementedError, match="C API"):
    _LIB.MXNDArrayWaitAll()
from mxnet.gluon.contrib.estimator.event_handler import EpochEnd
from mxnet.gluon.probability.distributions import Normal
from mxnet.ndarray.ndarray import _STORAGE_TYPE_STR_TO_ID
with pytest.raises(AttributeError, match="does not provide 'timeline'"):
    mx.profiler.timeline
from mxnet.test_utils import *
assert np.__name__ == "numpy" and rnd is np.random and mx is mxnet
"""


def test_mxnets_modules_are_opgrafts_own(python):
    python(*RUN, "program.py", program=IMPORTS)


WORKERS = """
import multiprocessing
if __name__ == "__main__":
    import opgraft
    opgraft.compat.install("2.0")
import mxnet as mx
def work(n):
    return mx.__version__, int(mx.np.ones(n).sum())
if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply_async(work, [3]).get(60) == ("2.0.0", 3)
"""


def test_workers_are_redirected_however_they_start(python):
    python("program.py", program=WORKERS)


def test_the_environments_own_startup_code_still_runs(python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("mark = 'theirs'")
    program = "import mxnet, sitecustomize\nprint(sitecustomize.mark)"
    path = os.pathsep.join([SOURCE, str(tmp_path / "site")])
    assert python(*RUN, "program.py", program=program, path=path) == "theirs"


def test_another_environments_interpreter_keeps_its_mxnet(python, tmp_path):
    (tmp_path / "mxnet.py").write_text("print('real')")
    startup = str(Path(SOURCE, "opgraft", "compat", "_startup"))
    assert python("-c", "import mxnet", path=startup, _OPGRAFT_REDIRECT="/another") == "real"


def test_installing_after_real_mxnet_was_imported_says_so(python, tmp_path):
    (tmp_path / "mxnet.py").touch()
    said = python("-c", "import mxnet, opgraft; opgraft.compat.install()", status=1)
    assert "mxnet is imported already" in said


def test_a_wrong_dialect_in_the_environment_is_named(python):
    said = python("-c", "from opgraft import nd", status=1, OPGRAFT_DIALECT="3")
    assert "OPGRAFT_DIALECT must be '1.9' or '2.0', not '3'" in said
