"""Calling a program, and noting all that a user could see: arrays by name, and any error."""

import contextlib
import functools
import math

import numpy

import opgraft as mx
from fuzz import oracle
from opgraft import autograd, np

ERROR = "error"


@functools.lru_cache(256)
def pattern(shape, position):
    """Fixed weights of no special kind."""
    return numpy.sin(numpy.arange(math.prod(shape)) * 1.7 + position + 1).reshape(shape)


def _called(program, arguments, function, inputs):
    """The results by name, and the arguments that the program may have written to."""
    seen = {}
    for turn in range(1 + program.setting.is_called_twice):
        given = [inputs[name] for name in program.arguments]
        if turn:
            given = [x * 0.75 if x.dtype.kind == "f" else x for x in given]
        if program.writes:
            given = [x.copy() for x in given]
        given = arguments(*[numpy.asarray(x) if numpy.isscalar(x) else x for x in given])
        results = function(*given)
        results = results if isinstance(results, list | tuple) else [results]
        seen |= {f"result {i} of call {turn}": x for i, x in enumerate(results)}
        if program.writes:
            seen |= {f"argument {i} after call {turn}": x for i, x in enumerate(given)}
    return seen


def _loss(seen, convert):
    """Not linear, so that a second derivative also passes through the head gradients."""
    total = 0
    for position, x in enumerate(seen.values()):
        if x.dtype.kind in "fc":
            x = (x.real + x.imag if x.dtype.kind == "c" else x).astype("float64")
            total = total + (x * (x * 0.125 + convert(pattern(x.shape, position)))).sum()
    return total


def directions(data):
    """Along these the inputs are moved, and the second derivative is taken."""
    floats = {name: x for name, x in data.items() if x.dtype.kind == "f"}
    return {name: pattern(x.shape, int(name[1:]) + 0.5) for name, x in floats.items()}


def in_numpy(program, data, is_wide=False):
    arguments, function = program.bound(oracle.library(is_wide))
    weights = [data[name] for name in program.parameters]
    try:
        with numpy.errstate(all="ignore"):
            return _called(program, arguments, lambda *given: function(*given, *weights), data)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        return {ERROR: error}


def loss_in_numpy(program, data, step):
    moved = {name: numpy.asarray(data[name] + step * d) for name, d in directions(data).items()}
    seen = in_numpy(program, data | moved, is_wide=True)
    with numpy.errstate(all="ignore"):
        return math.nan if ERROR in seen else float(_loss(seen, numpy.asarray))


def as_array(x):
    return np.array(x, dtype=x.dtype)


def _inputs(program, block, data):
    """The arguments and the block's parameters, holding `data` and with fresh gradients."""
    prefixed = block.collect_params() if program.parameters else {}
    parameters = {key.rpartition("_")[2]: parameter for key, parameter in prefixed.items()}
    inputs = {name: as_array(x) for name, x in data.items()}
    for name, x in inputs.items():
        if name in parameters:  # An export leaves out those that are not used.
            parameters[name].set_data(x)
            parameters[name].zero_grad()
            inputs[name] = parameters[name].data().as_np_ndarray()
        elif program.setting.order and x.dtype.kind == "f":
            x.attach_grad()
    return inputs


def _gradients(loss, variables, is_recorded):
    if is_recorded:
        return autograd.grad(loss, variables, create_graph=True)
    with autograd.pause():
        loss.backward()
    return [x.grad for x in variables]


def _step(program, arguments, block, inputs, along, is_forward_only=False, records_backward=False):
    """Each array that a call and its backward passes give, with its name."""
    order = program.setting.order
    with (autograd.record if order else autograd.pause)(train_mode=program.uses("batch_norm")):
        results = _called(program, arguments, block, inputs)
        yield from results.items()
        if is_forward_only or not order:
            return
        variables = [inputs[name] for name in along]
        # An empty sum changes no gradient, but makes sure that each exists.
        nothing = np.concatenate([x.reshape(-1)[:0].astype("float64") for x in variables])
        loss = _loss(results, as_array) + (nothing * nothing).sum()
        for turn, title in enumerate(["gradient", "second gradient"][:order], 1):
            grads = _gradients(loss, variables, is_recorded=records_backward or turn < order)
            pairs = list(zip(along, grads, strict=True))
            yield from ((f"{title} of {name}", g.tostype("default")) for name, g in pairs)
            if turn < order:
                loss = sum((g * as_array(along[name])).sum() for name, g in pairs)


def in_opgraft(program, arguments, block, data, **how):
    inputs, seen = _inputs(program, block, data), {}
    mx.random.seed(program.setting.seed)
    with _noting_errors(seen):
        for name, x in _step(program, arguments, block, inputs, directions(data), **how):
            seen[name] = x.asnumpy()
    return seen


class WholeStep(mx.gluon.HybridBlock):
    """A block that records and differentiates by itself."""

    def __init__(self, program, arguments, model):
        super().__init__()
        self.program, self.arguments, self.model = program, arguments, model

    def forward(self, given):
        names = [each.name for each in self.program.inputs]
        inputs = given | {name: getattr(self.model, name).data() for name in self.model.names}
        inputs = {name: inputs[name].as_np_ndarray() for name in names}
        shapes = {name: numpy.empty(x.shape, x.dtype) for name, x in inputs.items()}
        return dict(_step(self.program, self.arguments, self.model, inputs, directions(shapes)))

    def observed(self, data):
        inputs, seen = _inputs(self.program, self.model, data), {}
        mx.random.seed(self.program.setting.seed)
        with _noting_errors(seen):
            results = self({name: inputs[name] for name in self.program.arguments})
            seen |= {name: x.asnumpy() for name, x in results.items()}
        return seen


@contextlib.contextmanager
def _noting_errors(seen):
    try:
        yield
    except mx.MXNetError as error:
        seen[ERROR] = error
