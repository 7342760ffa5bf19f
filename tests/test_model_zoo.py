import json

import numpy
import pytest
from recorded import zoo_cases

import opgraft as mx
from opgraft.gluon.model_zoo import vision

RECORDED = json.loads(zoo_cases.RESULTS.read_text())


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "never")


@pytest.mark.parametrize("name", zoo_cases.MODELS)
def test_a_model_has_mxnets_parameters_and_scores(name):
    digest, scores = zoo_cases.results(mx, name)
    assert digest == RECORDED[name][0]
    numpy.testing.assert_allclose(scores, RECORDED[name][1], rtol=1e-4, atol=1e-5)


def test_weights_come_from_mxnets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"never downloaded.*mobilenetv2_0.25.params"):
        vision.mobilenet_v2_0_25(pretrained=True)
    net, image = vision.mobilenet_v2_0_25(), mx.nd.random.uniform(shape=(1, 3, 32, 32))
    net.initialize(mx.init.Xavier())
    expected = net(image).asnumpy()
    (tmp_path / "models").mkdir()
    net.save_parameters(tmp_path / "models" / "mobilenetv2_0.25-0123abcd.params")
    loaded = vision.get_model("MobileNetV2_0.25", pretrained=True)
    loaded.hybridize(strict=True)
    assert numpy.array_equal(loaded(image).asnumpy(), expected)


def test_a_model_that_is_not_provided_is_named():
    with pytest.raises(ValueError, match=r"'lenet' is provided; there are resnet18_v1"):
        vision.get_model("lenet")
