"""`opgraft inspect` and `opgraft predict`."""

from pathlib import Path

import numpy
import pytest

import opgraft as mx
from opgraft.cli import main

X = numpy.arange(6.0).reshape(2, 3) / 10


@pytest.fixture(autouse=True)
def checkpoints(tmp_path, monkeypatch):
    """A classifier that was saved with its loss head, after epochs 2 and 10."""
    monkeypatch.chdir(tmp_path)
    scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True, name="fc")
    mx.sym.SoftmaxOutput(scores, name="softmax").save("my [nét]-symbol.json")
    for epoch in 2, 10:
        mx.nd.save(f"my [nét]-{epoch:04d}.params", {"arg:fc_weight": mx.nd.eye(3) * epoch})
    numpy.save("x.npy", X)


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (["my [nét]"], 10),
        (["my [nét]-symbol.json"], 10),
        (["my [nét]-0002.params"], 2),
        (["my [nét]", "--epoch", "2"], 2),
    ],
)
def test_a_model_predicts_without_its_label(model, scale):
    assert main(["predict", *model, "x.npy", "-o", "out.npz"]) == 0
    with numpy.load("out.npz") as out:
        odds = out["softmax_output"]
    assert odds.dtype == "float32"
    numpy.testing.assert_allclose(odds, numpy.exp(X * scale - logsum(X * scale)), rtol=1e-5)


def logsum(x):
    return numpy.log(numpy.exp(x).sum(1, keepdims=True))


def test_inputs_go_by_the_exported_blocks_order_or_by_name():
    class Difference(mx.gluon.HybridBlock):
        def forward(self, a, b):
            return -b + a

    Difference().export("d", inputs=(mx.np.ones((2, 3)), mx.np.ones((2, 3))))
    numpy.save("zeros.npy", X * 0)
    numpy.savez("named.npz", data1=X * 0, data0=X)
    for inputs in ["x.npy", "zeros.npy"], ["named.npz"]:
        assert main(["predict", "d", *inputs, "-o", "out.npz"]) == 0
        with numpy.load("out.npz") as out:
            numpy.testing.assert_allclose(*out.values(), X, rtol=1e-6)


def test_inspect_describes_a_model(capsys):
    assert main(["inspect", "my [nét]"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "fc FullyConnected 9 float32[3, 3]" in shown
    assert "inputs: data, softmax_label (a label" in shown
    assert "outputs: softmax_output layers: 2 parameters: 9 in 1 arrays" in shown
    assert "missing operators: none" in shown


def test_inspect_lists_every_missing_operator(capsys):
    file = Path("my [nét]-symbol.json")
    text = file.read_text().replace("FullyConnected", "Mystery").replace("SoftmaxOutput", "Riddle")
    file.write_text(text)
    assert main(["inspect", "my [nét]"]) == 1
    assert "Mystery x1, Riddle x1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x.npy", "my [nét]"], "a model is given as PREFIX"),
        (["my [nét]", "x.npy", "x.npy"], "takes data, but 2 arrays were given"),
        (["my [nét]", "absent.npy"], "absent.npy: there is no such file"),
        (["my [nét]", "wide.npy"], "FullyConnected 'fc'"),
        (["my [nét]-0001.params", "x.npy"], "Git LFS pointer"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output_file(arguments, cause, capsys):
    numpy.save("wide.npy", numpy.ones((2, 5)))
    Path("my [nét]-0001.params").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert main(["predict", *arguments, "-o", "out.npz"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out.npz").exists()
