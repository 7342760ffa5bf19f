"""The workloads on opgraft, MXNet 1.9 and MXNet 2.0."""

import functools

import numpy

from benchmarks.cases import workloads
from benchmarks.cases.case import RATE, Case
from benchmarks.cases.gluon_common import hybridized, inference, mx, training

IS_MXNET_1 = mx.__name__ == "mxnet" and mx.__version__.startswith("1.")


class Softplus(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], workloads.softplus(in_data[0].asnumpy()))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        slope = workloads.softplus_slope(in_data[0].asnumpy())
        self.assign(in_grad[0], req[0], out_grad[0].asnumpy() * slope)


class SoftplusProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Softplus()


class Ops:
    def __init__(self, classic, np, npx, lengths=None):
        self.classic, self.np, self.npx = classic, np, npx
        self.lengths = lengths  # Of the weights, by their `id`; a symbol does not know its shape.
        self.tanh, self.exp, self.sqrt = np.tanh, np.exp, np.sqrt
        self.relu, self.sigmoid = npx.relu, npx.sigmoid

    def row_maximum(self, x):
        return x.max(axis=1, keepdims=True)

    def dense(self, x, weight):
        units = self.lengths[id(weight)]
        return self.npx.fully_connected(x, weight, num_hidden=units, no_bias=True)

    def convolution(self, x, weight, stride):
        window = {"kernel": (3, 3), "stride": (stride, stride), "pad": (1, 1)}
        filters = self.lengths[id(weight)]
        return self.npx.convolution(x, weight, num_filter=filters, no_bias=True, **window)

    def batch_norm(self, x, *weights):
        return self.npx.batch_norm(x, *weights, eps=1e-5, fix_gamma=False)

    def cross_entropy(self, logits, label):
        return -self.npx.pick(self.npx.log_softmax(logits), label).mean()

    def mean_over_rows(self, function, x, mask):
        return function(self.np._internal.boolean_mask(x, mask) if IS_MXNET_1 else x[mask]).mean()

    def softplus(self, x):
        return self.classic.Custom(x.as_nd_ndarray(), op_type="numpy_softplus").as_np_ndarray()


class Net(mx.gluon.HybridBlock):
    def __init__(self, workload):
        super().__init__()
        values = [*workload.weights, *workload.statistics]
        self.function, self.names = workload.function, tuple(f"w{i}" for i in range(len(values)))
        self.lengths = tuple(map(len, values))
        create = self.params.get if IS_MXNET_1 else mx.gluon.Parameter
        for index, (name, value) in enumerate(zip(self.names, values, strict=True)):
            is_trained = index < len(workload.weights)
            parameter = create(name, shape=value.shape, init="zeros", differentiable=is_trained)
            parameter.initialize()
            parameter.set_data(mx.np.array(value))
            setattr(self, name, parameter)

    def _apply(self, namespaces, weights, batch):
        lengths = dict(zip(map(id, weights), self.lengths, strict=True))
        return self.function(Ops(*namespaces, lengths), weights, *batch)

    if IS_MXNET_1:

        def hybrid_forward(self, F, *batch, **weights):
            return self._apply((F, F.np, F.npx), [weights[name] for name in self.names], batch)

    else:

        def forward(self, *batch):
            weights = [getattr(self, name).data() for name in self.names]
            return self._apply((mx.nd, mx.np, mx.npx), weights, batch)


def _prepared(kind, sizes):
    mx.npx.set_np()
    mx.operator.register("numpy_softplus")(SoftplusProp)
    workload = workloads.create(kind, sizes)
    batches = [[mx.np.array(array) for array in batch] for batch in workload.batches]
    return hybridized(Net(workload)), batches


def prediction(kind, **sizes):
    net, (batch,) = _prepared(kind, sizes)
    return inference(net, batch)


def descent(kind, **sizes):
    net, batches = _prepared(kind, sizes)
    return training(net, net.collect_params(), batches)


def gradient(kind, compiled, **sizes):
    net, ((x,),) = _prepared(kind, sizes)
    function = net if compiled else functools.partial(net.function, Ops(mx.nd, mx.np, mx.npx), ())
    x.attach_grad()

    def step(_number=0):
        with mx.autograd.record():
            total = function(x)
        total.backward()
        mx.nd.waitall()
        return x.grad

    return Case(step)


def sparse(**sizes):
    columns, values, start = workloads.bags(**sizes)
    offsets = numpy.arange(len(columns) + 1) * columns.shape[1]
    shape, used = (len(columns), len(start)), numpy.unique(columns)
    x = mx.nd.sparse.csr_matrix((values.ravel(), columns.ravel(), offsets), shape=shape)
    table = mx.nd.array(start)
    table.attach_grad(stype="row_sparse")

    def step(_number=0):
        with mx.autograd.record():
            loss = mx.nd.sparse.dot(x, table).square().mean()
        loss.backward()
        mx.nd.sparse.sgd_update(table, table.grad, lr=RATE, lazy_update=True, out=table)
        mx.nd.waitall()
        return loss.asnumpy()

    def write(weights):
        table[used] = weights[0]

    return Case(step, lambda: [table.asnumpy()[used]], write)
