"""Operators from outside, on a GPU."""

import ctypes

import mxnet_libraries
import native_support
import numpy
import pytest
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, nd, np
from opgraft._core.device import accelerator

X = draw(3, 4)


@pytest.fixture(params=["eager", "never", "always"])
def differentiate(request, monkeypatch, gpu):
    """Gives the result of a function of X on the GPU, and its gradient, after a first call."""
    if request.param != "eager":
        monkeypatch.setenv("OPGRAFT_JIT", request.param)

    def run(function, make=nd.array):
        function = function if request.param == "eager" else Traced(function, strict=True)
        x = make(X, ctx=gpu)
        x.attach_grad()
        for _ in range(2):
            with autograd.record():
                y = function(x * 2)
            y.backward()
        assert y.device == x.grad.device == gpu
        return y, x.grad

    return run


def test_a_custom_op_gets_device_arrays(differentiate, gpu):
    seen = set()

    class Square(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            seen.update([in_data[0].context, out_data[0].context, mx.current_context()])
            self.assign(out_data[0], req[0], in_data[0] ** 2)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            seen.update([out_grad[0].context, in_grad[0].context])
            self.assign(in_grad[0], req[0], 2 * in_data[0].asnumpy() * out_grad[0].asnumpy())

    @mx.operator.register("gpu_square")
    class SquareProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            seen.add(ctx)
            return Square()

    y, grad = differentiate(lambda x: nd.Custom(x, op_type="gpu_square"))
    assert seen == {gpu}
    assert_close(y, 4 * X**2)
    assert_close(grad, 8 * X)


def test_a_gpu_kernel_gets_cupys_arrays_and_cannot_spoil_its_input(differentiate):
    import cupy

    @mx.custom_op
    def gpu_cube(x):
        return x**3

    @gpu_cube.kernel("gpu")
    def _(x):
        assert isinstance(x, cupy.ndarray)
        x *= x * x
        return x

    y, grad = differentiate(gpu_cube, np.array)
    assert_close(y, 8 * X**3)
    assert_close(grad, 24 * X**2)


def test_a_numpy_operator_goes_through_the_host_with_one_warning(differentiate):
    @mx.custom_op(numpy=True)
    def host_sine(x):
        assert type(x) is numpy.ndarray
        return numpy.sin(x)

    host_sine.gradient(numpy=True)(lambda grad, x: grad * numpy.cos(x))
    with pytest.warns(UserWarning, match="host_sine has no GPU kernel") as caught:
        y, grad = differentiate(host_sine, np.array)
    assert len(caught) == 1
    assert_close(y, numpy.sin(2 * X))
    assert_close(grad, 2 * numpy.cos(2 * X))


def test_the_cuda_example_launches_its_kernels(differentiate, request):
    native_support.load(native_support.EXAMPLES / "relu.cu")
    if not request.config.getoption("--real-gpu"):  # Without a driver, that is as far as it gets.
        with pytest.raises(mx.MXNetError, match=r"driver|no forward kernel for the cuda device"):
            differentiate(nd.my_relu)
        return
    y, grad = differentiate(nd.my_relu)
    assert_close(y, numpy.maximum(2 * X, 0))
    assert_close(grad, 2 * (X > 0))


def test_a_native_operator_never_falls_back_to_its_cpu_kernel(gpu):
    native_support.load(*sorted(native_support.EXAMPLES.glob("*.cc")))
    mx.library.load(mxnet_libraries.built("operators.cc", "backends.cc"), verbose=False)
    x = nd.ones((2, 2), gpu)
    with pytest.raises(NotImplementedError, match="no forward kernel for the cuda device"):
        nd.my_matmul(x, x)
    with pytest.raises(NotImplementedError, match="no forward for the gpu, only for cpu"):
        nd.old_double(x)


def test_an_mxnet_library_gets_pointers_a_stream_workspace_and_states(differentiate, gpu, request):
    mx.library.load(mxnet_libraries.built("operators.cc", "backends.cc"), verbose=False)
    is_real = request.config.getoption("--real-gpu")
    copy = ctypes.CDLL("libcuda.so.1").cuMemcpy if is_real else ctypes.CDLL(None).memmove
    address, stream = ctypes.cast(copy, ctypes.c_void_p).value, accelerator(gpu).stream()

    def call(x):
        return nd.old_through_gpu(x, copy=address, id=0, stream=stream)

    def state(seed):
        mx.random.seed(seed)
        return call(nd.ones(1, gpu))[1].asnumpy().view("uint32").tolist()

    y, grad = differentiate(lambda x: call(x)[0])
    assert_close(y, 2 * X)
    assert_close(grad, numpy.full_like(X, 2))
    assert state(1) == state(1) != state(2)
    assert all(state(1)[2:10]) and state(1)[10:] == [0] * 6
