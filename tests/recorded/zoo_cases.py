"""Models of the zoo with made-up weights, which MXNet and opgraft share.

Running this file with MXNet 1.9.1 records the results that `test_model_zoo.py` compares with:

    python tests/recorded/zoo_cases.py
"""

import hashlib
import json
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("zoo_results.json")
MODELS = ["resnet18_v1", "resnet50_v1", "resnet18_v2", "resnet50_v2", "vgg11_bn"]
MODELS += ["mobilenet0.25", "mobilenetv2_0.5"]
SIDES = {"alexnet": 64, "squeezenet1.0": 224, "squeezenet1.1": 224}  # The others take 40 pixels.
SIDES |= {"densenet121": 224, "inceptionv3": 299}
MODELS += SIDES


def results(mx, name):
    """A digest of the parameters' paths, names and shapes, and the scores of an image."""
    net = mx.gluon.model_zoo.vision.get_model(name, classes=3, prefix="net_")
    noise = numpy.random.RandomState(0).uniform(-1, 1, 100003).astype("float32")
    side = SIDES.get(name, 40)
    image = mx.nd.array(numpy.resize(noise, (1, 3, side, side)))
    net.collect_params().setattr("init", mx.init.Zero())
    net.initialize()
    net(image)
    named = sorted(net._collect_params_with_prefix().items())
    for shift, (_, parameter) in enumerate(named):
        shape = parameter.shape
        values = numpy.resize(numpy.roll(noise, 997 * shift), shape)
        if len(shape) > 1:
            values = values * (5 / numpy.prod(shape[1:]).item()) ** 0.5
        else:
            values = values / 10 + parameter.name.endswith(("gamma", "var"))
        parameter.set_data(mx.nd.array(values))
    listing = [(path, each.name, each.shape, each.grad_req) for path, each in named]
    return hashlib.sha1(repr(listing).encode()).hexdigest(), net(image).asnumpy()[0].tolist()


if __name__ == "__main__":
    import mxnet

    RESULTS.write_text(json.dumps({name: results(mxnet, name) for name in MODELS}, indent=1) + "\n")
