"""A program for type checkers. Each must complain of the lines marked `wrong`, and of no other."""

from typing import assert_type

import numpy

import opgraft as mx
from opgraft import gluon, nd, np, npx, sym
from opgraft.numpy.linalg import norm


def numpy_arrays(x: np.ndarray) -> None:
    assert_type(np.tanh(x), np.ndarray)
    assert_type(mx.np.zeros((2, 3), dtype=np.float32, ctx=mx.cpu()), np.ndarray)
    assert_type(x.sum(), np.ndarray)
    assert_type((2 * x.T @ x > 0).any(axis=numpy.int64(0)), np.ndarray)
    assert_type(x[0].reshape(-1, 1).mean(0, keepdims=True), np.ndarray)
    assert_type(np.add.reduce(x), np.ndarray)
    assert_type(np.sum(x, 0, None, x), np.ndarray)
    assert_type(np.linspace(0, np.pi, 5), np.ndarray)
    assert_type(np.split(x, 2), list[np.ndarray])
    assert_type(np.allclose(x, [1, 2]), bool)
    assert_type(norm(np.fft.fft(np.random.normal(size=3))), np.ndarray)
    assert_type(npx.softmax(numpy.ones(3), axis=-1), np.ndarray)
    x.grad.sum()
    mx.optimizer.SGD(learning_rate=1 / np.sqrt(2))
    np.sinn(x)  # wrong
    np.linalg.nrom(x)  # wrong
    npx.softmx(x)  # wrong
    x.summ()  # wrong
    np.sum(x, axis="first")  # wrong


def classic_arrays(x: nd.NDArray) -> None:
    assert_type(mx.nd.FullyConnected(x, x, num_hidden=2, no_bias=True), nd.NDArray)
    assert_type(nd.concat(x, x, dim=0).relu() + 1, nd.NDArray)
    assert_type(nd.contrib.arange_like(nd.random.uniform(shape=(2, 3))), nd.NDArray)
    assert_type(nd.op.exp(nd.linalg.gemm2(x, x), out=x), nd.NDArray)
    assert_type(mx.random.normal(0, 1, shape=2), nd.NDArray)
    nd.sparse.dot(x, nd.image.to_tensor(x)).indices.tolist()
    nd.save("x", nd.load("x"))
    nd.FullyConected(x)  # wrong
    nd.sum(x, axsi=0)  # wrong
    nd.expand_dims(x)  # wrong
    x.rleu()  # wrong


def symbols() -> None:
    x = mx.sym.Variable("x")
    assert_type(sym.Convolution(data=x, kernel=(3, 3), name="conv", lr_mult=2), sym.Symbol)
    assert_type(sym.Group([sym.split(x, 2)[0].sum(), sym.zeros(2, "int32")]), sym.Symbol)
    sym.np.tanh(sym.npx.relu(x)).list_arguments()
    sym.Convolutoin(x)  # wrong
    sym.contrib.box_nsm(x)  # wrong
    x.list_argumnets()  # wrong


def the_rest() -> None:
    assert_type(mx.gluon.nn.Dense(2), gluon.nn.Dense)
    mx.gluon.nn.Dense(2).weight.data().sum()
    mx.jit(mx.grad(np.tanh))(np.ones(()))
    mx.npx.set_np()
    mx.gluon.nn.Dens(2)  # wrong
    mx.jitt(np.tanh)  # wrong
