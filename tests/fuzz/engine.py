"""The library of a program, in opgraft, and the program as a block."""

from types import SimpleNamespace

import numpy
from custom_support import register

import opgraft as mx
from fuzz.observe import as_array
from fuzz.oracle import with_constants
from opgraft import gluon, nd, np, npx
from opgraft._arrays.handle import wrap
from opgraft._core import array as core
from opgraft._core.op import BUILT_IN

_SQUARE_PLUS = register(
    lambda call: [call.in_data[0] * call.in_data[0] + call.in_data[0]],
    lambda call: [call.out_grad[0] * (2 * call.in_data[0] + 1)],
)
_host_sine = mx.custom_op(lambda x: numpy.sin(x), name="fuzz_sine", numpy=True)
_host_sine.gradient(lambda grad, x: grad * np.cos(x))
_gated = mx.custom_op(lambda x, y: np.tanh(x) * y, name="fuzz_gated")


def _stored(x, stype):
    return x.as_nd_ndarray().tostype(stype)


def _dense(x):
    return x.tostype("default").as_np_ndarray()


def _running_sum(x):
    def step(row, total):
        return total + row, total + row

    return npx.foreach(step, x, np.zeros_like(x[0]))[0]


def _sample(name, number, *arrays):
    op = BUILT_IN[name]
    operands, attrs = op.samples[number]
    result = core.apply(op, with_constants(operands, [x._array for x in arrays]), attrs)
    return [_dense(wrap(each, False)).copy() for each in (result if op.multiple else [result])]


_LIBRARY = {
    **{name: name for name in ("float16", "float32", "float64")},
    "np": np,
    "npx": npx,
    "nd": nd,
    "sample": _sample,
    "noise": lambda x: np.random.uniform(size=x.shape, dtype=x.dtype),
    "sparse": SimpleNamespace(
        dot=lambda x, y, transposed: _dense(
            nd.sparse.dot(_stored(x, "csr"), y.as_nd_ndarray(), transpose_a=transposed)
        ),
        scaled=lambda x, stype: _dense(_stored(x, stype) * 2),
        added=lambda x, y, stype: _dense(nd.elemwise_add(_stored(x, stype), _stored(y, stype))),
        retained=lambda x: _dense(nd.sparse.retain(_stored(x, "row_sparse"), nd.array([0]))),
    ),
    "custom": SimpleNamespace(
        classic=lambda x: nd.Custom(x, op_type=_SQUARE_PLUS), host=_host_sine, inline=_gated
    ),
    "control": SimpleNamespace(
        cond=lambda x: npx.cond(
            lambda x: (x > 0).sum() % 2, lambda x: np.sin(x), lambda x: x * 2, [x]
        ),
        running_sum=_running_sum,
    ),
}


_SYMBOLIC_LIBRARY = {**_LIBRARY, "np": mx.sym.np, "npx": mx.sym.npx, "nd": mx.sym}


class _Inner(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arrays):
        return self.function(*arrays)


class Model(gluon.HybridBlock):
    """A program as a block, which counts how often Python runs it."""

    def __init__(self, program, data):
        super().__init__()
        self.runs, self.names = [], program.parameters
        self.flags = dict.fromkeys(program.setting.flags, True)
        for name in self.names:
            parameter = gluon.Parameter(name, shape=data[name].shape, dtype=data[name].dtype)
            parameter.initialize("zeros")
            parameter.set_data(as_array(data[name]))
            setattr(self, name, parameter)
        inner = {}

        def block(function):
            """The block for a function that the program defines anew in each run."""
            if function.__name__ not in inner:
                inner[function.__name__] = _Inner(function)
            if self._active != inner[function.__name__]._active:
                inner[function.__name__].hybridize(self._active, **self.flags)
            return inner[function.__name__]

        self.arguments, self.function = program.bound({**_LIBRARY, "block": block})

    def forward(self, *arrays):
        self.runs.append(None)
        weights = [getattr(self, name).data().as_np_ndarray() for name in self.names]
        return self.function(*arrays, *weights)


class SymbolicModel(Model):
    """The same with `hybrid_forward`, which is traced on symbols."""

    forward = gluon.HybridBlock.forward

    def __init__(self, program, data):
        super().__init__(program, data)
        self.function = program.bound(_SYMBOLIC_LIBRARY)[1]

    def hybrid_forward(self, F, *symbols, **weights):
        self.runs.append(None)
        return self.function(*symbols, *(weights[name].as_np_ndarray() for name in self.names))


class _ReturningArguments(Model):
    def forward(self, *arrays):
        return [*super().forward(*arrays), *arrays]


class Imported(gluon.Block):
    """A program after `export` and `imports`.

    A model file never writes to its caller's arrays, so it returns them, to be written here.
    """

    def __init__(self, program, data, prefix):
        super().__init__()
        self.writes = program.writes
        model = (_ReturningArguments if self.writes else Model)(program, data)
        given = model.arguments(*(as_array(data[name]) for name in program.arguments))
        graph, weights = model.export(prefix, inputs=tuple(given))
        names = ["data"] if len(given) == 1 else [f"data{i}" for i in range(len(given))]
        self.model = gluon.SymbolBlock.imports(graph, names, weights)
        self.model.hybridize(**model.flags)

    def forward(self, *arrays):
        results = self.model(*(x.copy() if self.writes else x for x in arrays))
        if not self.writes:
            return results
        for array, contents in zip(arrays, results[-len(arrays) :], strict=True):
            array[...] = contents
        return results[: -len(arrays)]
