"""Registering a `CustomOp` from two functions."""

import itertools
from types import SimpleNamespace

import opgraft as mx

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
