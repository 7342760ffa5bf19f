"""Registering a `CustomOp` from two functions, and the ways to call one."""

import itertools
from types import SimpleNamespace

import pytest
from support import Traced

import opgraft as mx
from opgraft import autograd, gluon
from opgraft.test_utils import environment

_serials = itertools.count()


def register(
    forward, backward=None, inputs="data", outputs="output", states="", top_grad=True, **methods
):
    """The name of a new operator. Both functions get their method's arguments as attributes.

    What they return is assigned. Unless `methods` say otherwise, all is like the first input.
    """

    class Operator(mx.operator.CustomOp):
        def forward(self, **arguments):
            call = SimpleNamespace(op=self, **arguments)
            for i, value in enumerate(forward(call)):
                self.assign(call.out_data[i], call.req[i], value)

        def backward(self, **arguments):
            if backward is None:
                super().backward(**arguments)
            call = SimpleNamespace(op=self, **arguments)
            for i, value in enumerate(backward(call)):
                self.assign(call.in_grad[i], call.req[i], value)

    class Prop(mx.operator.CustomOpProp):
        def __init__(self, **options):
            super().__init__(need_top_grad=top_grad)
            self.options = options

        def list_arguments(self):
            return inputs.split()

        def list_outputs(self):
            return outputs.split()

        def list_auxiliary_states(self):
            return states.split()

        def infer_shape(self, given):
            return given, given[:1] * len(outputs.split()), given[:1] * len(states.split())

        def create_operator(self, *arguments):
            operator = Operator()
            operator.prop, operator.created_with = self, arguments
            return operator

    name = f"operator{next(_serials)}"
    mx.operator.register(name)(type("Prop", (Prop,), methods))
    return name


class Symbolic(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.hybridize(strict=True)

    def hybrid_forward(self, F, *inputs):
        return self.function(F, *inputs)


class Bound:
    """A symbol, bound on each call, as a function of arrays that `autograd` can record."""

    def __init__(self, function):
        self.function = function

    def __call__(self, *arrays):
        names = [f"x{i}" for i in range(len(arrays))]
        symbol = self.function(mx.sym, *map(mx.sym.var, names))
        given = {name: x.as_nd_ndarray() for name, x in zip(names, arrays, strict=True)}
        grads = {name: mx.nd.zeros(x.shape) for name, x in given.items()}
        executor, kind = symbol.bind(mx.cpu(), given, grads, aux_states=given), type(arrays[0])

        class Run(autograd.Function):
            def forward(self, *_inputs):
                output = executor.forward(is_train=autograd.is_training())[0]
                return output.as_np_ndarray() if kind is mx.np.ndarray else output

            def backward(self, head):
                executor.backward(head)
                return [grads[name] for name in names]

        return Run()(*arrays)


# Each turns a function of `F` and arrays into one of arrays.
WAYS = {
    "eager": lambda f: lambda *arrays: f(mx.nd, *arrays),
    "forward": lambda f: Traced(lambda *arrays: f(mx.nd, *arrays), strict=True),
    "hybrid_forward": Symbolic,
    "nested": lambda f: Traced(Symbolic(f), strict=True),
    "bound": Bound,
}
_TIERED = [
    ("eager", "never"),
    ("forward", "never"),
    ("forward", "always"),
    ("hybrid_forward", "always"),
    ("nested", "never"),
    ("bound", "always"),
]
CALLS = range(3)  # One traces, and the others replay.


def calling(name, **options):
    return lambda F, *inputs: F.Custom(*inputs, op_type=name, **options)


def cube(**declarations):
    return register(
        lambda call: [call.in_data[0] ** 3],
        lambda call: [3 * call.out_grad[0] * call.in_data[0] ** 2],
        **declarations,
    )


def gradient(function, x, *others, order=1):
    with autograd.record():
        y = function(x, *others)
        for _ in range(order - 1):
            (y,) = autograd.grad(y, x, create_graph=True)
    y.backward()
    return x.grad


def _parametrized(cases):
    def in_tier(name, tier):
        def way(function):
            return environment("OPGRAFT_JIT", tier)(WAYS[name](function).__call__)

        way.__name__ = name
        return pytest.param(way, id=f"{name}-{tier}")

    return pytest.mark.parametrize("way", [in_tier(*case) for case in cases])


every_way = _parametrized(_TIERED)
every_way_but_bound = _parametrized(_TIERED[:-1])
both_classes = pytest.mark.parametrize("make", [mx.nd.array, mx.np.array], ids=["nd", "np"])
