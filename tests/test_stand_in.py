"""The distribution in packages/mxnet, and the idioms that programs of MXNet's time have."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from opgraft._core.process import numpy_release

ROOT = Path(__file__).parents[1]
PATH = os.pathsep.join([str(ROOT / "src"), str(ROOT / "packages/mxnet/src")])


def python(program, status=0):
    environment = {**os.environ, "PYTHONPATH": PATH, "OPGRAFT_DIALECT": ""}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr


PROGRAM = """
import io, os, pickle, multiprocessing, urllib, ctypes
import numpy as np, pytest
before = dict(os.environ)
from mxnet.gluon.nn.basic_layers import Dense
import mxnet as mx, opgraft
assert Dense is opgraft.gluon.nn.Dense and mx.nd is opgraft.nd and mx.__version__ == "1.9.1"
assert "not Apache" in mx.__doc__ and os.environ == before
assert multiprocessing.pool.Pool and urllib.request.urlopen
opgraft.compat.install()
with pytest.raises(ImportError, match="does not provide mxnet.absent"):
    import mxnet.absent
with pytest.raises(ValueError, match="named mxnet"):
    opgraft.compat.stand_in("os")
from mxnet.gluon.contrib.data.vision.transforms.bbox.bbox import ImageBboxResize
from mxnet.base import c_str_array, c_array_buf, ExecutorHandle
assert list(c_str_array(["a"])) == [b"a"] and ExecutorHandle is ctypes.c_void_p
assert list(c_array_buf(ctypes.c_uint8, bytearray(b"AB"))) == [65, 66]

total = mx.nd.ones(3).sum().asnumpy()
assert float(total) == int(total) == complex(total) == float(total * 2 - np.full(1, 3)) == 3
assert "%.1f %d" % (total, total) == "3.0 3"
assert repr(total) == "array([3.], dtype=float32)" and type(total.sum()) is np.float32
assert type(pickle.loads(pickle.dumps(total))) is np.ndarray is type(total * np.ones(2))
column = mx.nd.array([[1], [2]]).asnumpy()
assert [float(row) for row in column] == [1, 2] and type(mx.nd.ones(2).asnumpy()) is np.ndarray
with pytest.raises(TypeError):
    float(column)
history = np.zeros(2)
history[1] = total
assert history.tolist() == [0, 3] and (mx.nd.array(column) + total).asnumpy().tolist() == [[4], [5]]
squares = opgraft.jit(lambda x: np.square(x))
for _ in range(3):
    column += 1
    assert squares(column).tolist() == (column * column).tolist()

pixels = np.fromstring(b"ABC", np.uint8, count=2)
pixels += 1
assert pixels.tolist() == [66, 67] and np.fromstring("1 2", int, sep=" ").tolist() == [1, 2]
assert np.fromstring("A", "uint8").tolist() == [65] and np.float32 in np.sctypes["float"]
assert np.msort([[2], [1]]).tolist() == [[1], [2]] and np.lib.pad is np.pad and np.int is int

ragged = [np.ones(1), np.ones(2)]
for given in ragged, [[1], [2]], mx.np.ones((2, 1)):
    np.save(one := io.BytesIO(), given)
    np.savez(many := io.BytesIO(), x=given)
    one.seek(0), many.seek(0)
    for found in np.load(one, allow_pickle=True), np.load(many, allow_pickle=True)["x"]:
        assert [row.tolist() for row in found] == [list(row) for row in given]
        assert (found.dtype == object) == (given is ragged)
"""


def test_plain_python_imports_mxnet_and_keeps_the_idioms_of_its_time():
    python(PROGRAM)


def test_dying_of_a_lost_idiom_names_the_numpy_that_has_it():
    is_lost = numpy_release.RELEASE >= (2, 4)
    said = python("import mxnet, numpy; float(numpy.ones(1))", status=int(is_lost))
    assert ("pip install 'numpy<2.4'" in said) == is_lost


@pytest.mark.parametrize("name", ["opgraft", "mxnet"])
def test_too_old_a_numpy_is_named(name):
    said = python(f"import numpy; numpy.__version__ = '1.26.4'; import {name}", status=1)
    assert "ImportError: opgraft needs NumPy 2.1 or later, but 1.26.4 is installed" in said


def test_the_oldest_numpy_is_the_one_that_pip_is_told():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "numpy>={}.{}".format(*numpy_release.OLDEST) in needs
