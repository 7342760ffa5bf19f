"""The Gluon that is measured, opgraft's or MXNet's, and the steps that its cases share."""

import importlib
import os

from benchmarks.cases.case import RATE, Case

mx = importlib.import_module(os.environ.get("BENCHMARK_VARIANT", "opgraft"))


def hybridized(block):
    block.hybridize(static_alloc=True, static_shape=True)
    return block


def inference(net, inputs):
    return Case(lambda _number=0: net(*inputs).asnumpy())


def training(loss_of, parameters, batches):
    """`loss_of(*batch)` is one number."""
    trained = [parameter for parameter in parameters.values() if parameter.grad_req != "null"]
    trainer = mx.gluon.Trainer(parameters, "sgd", {"learning_rate": RATE})

    def step(number=0):
        with mx.autograd.record():
            loss = loss_of(*batches[number % len(batches)])
        loss.backward()
        trainer.step(1)
        mx.nd.waitall()
        return loss.asnumpy()

    def write(weights):
        for parameter, weight in zip(trained, weights, strict=True):
            parameter.data()[:] = weight

    return Case(step, lambda: [parameter.data().asnumpy() for parameter in trained], write)
