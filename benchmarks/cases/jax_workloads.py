"""The workloads on JAX, with a whole step under one `jit`."""

import functools

import jax
import numpy
from jax import numpy as jnp

from benchmarks.cases import workloads
from benchmarks.cases.case import RATE, Case

MOMENTUM = 0.9


def _on_host(function, x):
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.pure_callback(lambda array: function(numpy.asarray(array)), shape, x)


@jax.custom_vjp
def _softplus(x):
    return _on_host(workloads.softplus, x)


_softplus.defvjp(
    lambda x: (_softplus(x), x), lambda x, head: (head * _on_host(workloads.softplus_slope, x),)
)


class Ops:
    def __init__(self, train):
        self.train, self.means, self.variances = train, [], []  # The new running statistics.
        self.tanh, self.exp, self.sqrt = jnp.tanh, jnp.exp, jnp.sqrt
        self.relu, self.sigmoid, self.softplus = jax.nn.relu, jax.nn.sigmoid, _softplus

    def row_maximum(self, x):
        return x.max(axis=1, keepdims=True)

    def dense(self, x, weight):
        return x @ weight.T

    def convolution(self, x, weight, stride):
        return jax.lax.conv(x, weight, (stride, stride), [(1, 1), (1, 1)])

    def batch_norm(self, x, scale, shift, mean, variance):
        if self.train:
            old_mean, old_variance = mean, variance
            mean, variance = x.mean((0, 2, 3)), x.var((0, 2, 3))
            self.means.append(mean + MOMENTUM * (old_mean - mean))
            self.variances.append(variance + MOMENTUM * (old_variance - variance))
        factor = scale * jax.lax.rsqrt(variance + 1e-5)
        return x * factor[:, None, None] + (shift - mean * factor)[:, None, None]

    def cross_entropy(self, logits, label):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), label[:, None], 1).mean()

    def mean_over_rows(self, function, x, mask):
        """Shapes cannot depend on values, so every row is computed."""
        return function(x).mean(where=mask[:, None])


def _prepared(kind, sizes):
    function, *arrays = workloads.create(kind, sizes)
    return function, *jax.tree.map(jnp.asarray, [list(each) for each in arrays])


def prediction(kind, **sizes):
    function, (batch,), weights, statistics = _prepared(kind, sizes)
    predict = jax.jit(functools.partial(function, Ops(train=False)))
    return Case(lambda _number=0: numpy.asarray(predict(weights + statistics, *batch)))


def descent(kind, **sizes):
    function, batches, weights, statistics = _prepared(kind, sizes)

    def loss_of(weights, statistics, batch):
        ops = Ops(train=True)
        return function(ops, weights + statistics, *batch), ops.means + ops.variances

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def update(weights, statistics, batch):
        differentiate = jax.value_and_grad(loss_of, has_aux=True)
        (loss, statistics), gradients = differentiate(weights, statistics, batch)
        return loss, jax.tree.map(lambda w, g: w - RATE * g, weights, gradients), statistics

    def step(number=0):
        batch = batches[number % len(batches)]
        loss, weights[:], statistics[:] = jax.block_until_ready(update(weights, statistics, batch))
        return loss

    def write(values):
        weights[:] = map(jnp.array, values)

    return Case(step, lambda: [numpy.array(weight) for weight in weights], write)


def gradient(kind, compiled, **sizes):
    function, ((x,),), *_ = _prepared(kind, sizes)
    differentiate = jax.value_and_grad(functools.partial(function, Ops(train=True), ()))
    differentiate = jax.jit(differentiate) if compiled else differentiate
    return Case(lambda _number=0: jax.block_until_ready(differentiate(x))[1])
