"""Installs the last commit as a user would, away from the checkout and with no compiler on PATH.

    python tests/check_install.py            # with the newest dependencies
    python tests/check_install.py --oldest   # with the oldest that pyproject.toml allows

It needs a package index and takes minutes, so `make check-install` runs it and pytest does not.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import venv
import zipfile
from pathlib import Path

from check_versions import PROJECT, ROOT, oldest

TRAIN = """
import sys
import numpy
import opgraft as mx
from opgraft import autograd, gluon, np

assert mx.__file__.startswith(sys.prefix), mx.__file__
mx.random.seed(0)
x = np.random.uniform(-1, 1, (256, 4))
y = x[:, :1] * x[:, 1:2]
net = gluon.nn.HybridSequential()
net.add(gluon.nn.Dense(32, "relu"), gluon.nn.Dense(1))
net.initialize(mx.init.Xavier())
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.02})
for _ in range(200):
    with autograd.record():
        loss = ((net(x) - y) ** 2).mean()
    loss.backward()
    trainer.step(1)
assert float(loss) < 0.01, loss
numpy.save("input.npy", x[:5].asnumpy())
numpy.save("expected.npy", net(x[:5]).asnumpy())
net.export("model")
"""

COMPARE = """
import numpy
(output,) = numpy.load("output.npz").values()
numpy.testing.assert_allclose(output, numpy.load("expected.npy"), atol=1e-5)
"""

STAND_IN = """
import mxnet, numpy, opgraft
assert mxnet.nd is opgraft.nd and numpy.__version__.startswith("2.")
assert float(numpy.ones(1)) == 1
"""

# For each extra, a call that needs it.
EXTRAS = {
    "image": "mx.image.imdecode(b'GIF89a')",
    "mpi": "mx.kv.create('dist_sync')",
    "native": "open('op.cc', 'w').close(); mx.library.build('op.cc')",
    "onnx": "mx.onnx.export(mx.nd.relu, mx.nd.ones(2))",
    "viz": "mx.viz.plot_network(mx.sym.var('x'))",
}


class Sandbox:
    """A fresh virtual environment and a folder to work in. PATH has it and git, and no more."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(folder / "venv", with_pip=True, symlinks=True)
        (self.bin / "git").symlink_to(shutil.which("git"))
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "OPGRAFT"))}
        self.environment = kept | {
            "PATH": str(self.bin),
            "OPGRAFT_CACHE_DIR": str(folder / "cache"),
        }

    def run(self, *command, fails=False):
        """What the command wrote to its standard error."""
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, f"{command}\n{done.stdout}{done.stderr}"
        return done.stderr


def built_wheel(sandbox, url):
    sandbox.run("pip", "wheel", "--no-deps", url)
    (wheel,) = sandbox.folder.glob("opgraft-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {"opgraft/py.typed", "opgraft/include/opgraft/op.h"} <= names
    assert all(name.startswith("opgraft/") for name in names)
    assert {Path(name).suffix for name in names} == {".py", ".pyi", ".h", ".cuh", ".typed"}
    return wheel


def use(sandbox):
    sandbox.run("python", "-c", TRAIN)
    assert any((sandbox.folder / "cache" / "kernels").iterdir()), "nothing was compiled"
    sandbox.run("opgraft", "inspect", "model")
    sandbox.run("opgraft", "predict", "model", "input.npy", "-o", "output.npz")
    sandbox.run("python", "-c", COMPARE)
    for extra, call in EXTRAS.items():
        error = sandbox.run("python", "-c", f"import opgraft as mx; {call}", fails=True)
        assert f"pip install 'opgraft[{extra}]'" in error, error
    shutil.rmtree(sandbox.folder / "cache")


def stand_in(sandbox, url):
    """It meets a requirement for mxnet, imports with no launcher, and leaves nothing behind."""
    sandbox.run("pip", "install", url, f"{url}#subdirectory=packages/mxnet")
    sandbox.run("pip", "install", "mxnet>=1.6,<2")
    sandbox.run("python", "-c", STAND_IN)
    sandbox.run("pip", "uninstall", "--yes", "mxnet")
    assert not list(sandbox.folder.glob("venv/lib/*/*/mxnet*"))
    sandbox.run("python", "-c", "import mxnet", fails=True)
    print("the stand-in installs, imports and uninstalls")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--oldest", action="store_true")
    pins = oldest(PROJECT["dependencies"]) if parser.parse_args().oldest else []
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    url = f"git+{ROOT.as_uri()}@{commit}"
    with tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Path(folder).resolve())
        for source in built_wheel(sandbox, url), url:
            sandbox.run("pip", "install", source, *pins)
            use(sandbox)
            sandbox.run("pip", "uninstall", "--yes", "opgraft")
            print(f"{source}: trains, compiles and predicts")
        versions = [path.stem for path in sandbox.folder.glob("venv/lib/*/*/*.dist-info")]
        print("with", ", ".join(sorted(versions)))
        stand_in(sandbox, url)


if __name__ == "__main__":
    main()
