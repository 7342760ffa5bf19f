"""The workloads on PyTorch, eager or under `torch.compile`."""

import functools
import os

import numpy
import torch
from torch.nn import functional

from benchmarks.cases import workloads
from benchmarks.cases.case import Case
from benchmarks.cases.torch_common import inference, training

IS_COMPILED = os.environ.get("BENCHMARK_VARIANT") == "compiled"


class Softplus(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.from_numpy(workloads.softplus(x.detach().numpy()))

    @staticmethod
    def backward(context, head):
        slope = workloads.softplus_slope(context.saved_tensors[0].detach().numpy())
        return torch.from_numpy(head.numpy() * slope)


class Ops:
    def __init__(self, train):
        self.train = train
        self.tanh, self.exp, self.sqrt = torch.tanh, torch.exp, torch.sqrt
        self.relu, self.sigmoid = torch.relu, torch.sigmoid
        self.dense, self.cross_entropy = functional.linear, functional.cross_entropy
        # Left alone, the compiler would translate the NumPy code, which stands for any code.
        self.softplus = torch.compiler.disable(Softplus.apply) if IS_COMPILED else Softplus.apply

    def row_maximum(self, x):
        return x.amax(1, keepdim=True)

    def convolution(self, x, weight, stride):
        return functional.conv2d(x, weight, stride=stride, padding=1)

    def batch_norm(self, x, scale, shift, mean, variance):
        return functional.batch_norm(x, mean, variance, scale, shift, self.train)

    def mean_over_rows(self, function, x, mask):
        return function(x[mask]).mean()


def _prepared(kind, sizes, train=True):
    workload = workloads.create(kind, sizes)
    trained = [torch.nn.Parameter(torch.tensor(weight)) for weight in workload.weights]
    weights = [*trained, *map(torch.tensor, workload.statistics)]
    function = torch.compile(workload.function) if IS_COMPILED else workload.function
    batches = [list(map(torch.tensor, batch)) for batch in workload.batches]
    return functools.partial(function, Ops(train), weights), trained, batches


def prediction(kind, **sizes):
    function, _, (batch,) = _prepared(kind, sizes, train=False)
    return inference(function, batch)


def descent(kind, **sizes):
    return training(*_prepared(kind, sizes))


def gradient(kind, compiled, **sizes):
    assert compiled or not IS_COMPILED
    function, _, ((x,),) = _prepared(kind, sizes)
    x.requires_grad_()
    return Case(lambda _number=0: torch.autograd.grad(function(x), x)[0])


def sparse(**sizes):
    columns, values, table = map(torch.from_numpy, workloads.bags(**sizes))
    table, used = torch.nn.Parameter(table), numpy.unique(columns)

    def loss_of():
        options = {"mode": "sum", "sparse": True, "per_sample_weights": values}
        return functional.embedding_bag(columns, table, **options).square().mean()

    def write(weights):
        table.detach().numpy()[used] = weights[0]

    step = training(loss_of, [table], [()]).step
    return Case(step, lambda: [table.detach().numpy()[used]], write)
