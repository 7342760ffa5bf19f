"""Small models of each kind that threads and processes may share. Each starts uncalled."""

import zlib

from support import assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd, sym
from opgraft.gluon import nn, rnn


class Cube(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.square = in_data[0] ** 2
        self.assign(out_data[0], req[0], self.square * in_data[0])

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], 3 * self.square * out_grad[0])


@mx.operator.register("shared_cube")
class CubeProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        return Cube()


class Repeatable(mx.init.Initializer):
    """Values that do not depend on which thread comes first."""

    def _init_weight(self, name, array):
        array[:] = draw(*array.shape, seed=zlib.crc32(name[-6:].encode())) / 2


class Layers(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense, self.norm = nn.Dense(5, flatten=False), nn.BatchNorm(axis=2)


class OnSymbols(Layers):
    def hybrid_forward(self, F, x):
        return F.Custom(F.tanh(self.norm(self.dense(x))), op_type="shared_cube")


class OnArrays(Layers):
    def forward(self, x):
        return nd.Custom(nd.tanh(self.norm(self.dense(x))), op_type="shared_cube")


class Unrolled(gluon.HybridBlock):
    """Its cell keeps the last output from step to step."""

    def __init__(self):
        super().__init__()
        self.cell = rnn.ZoneoutCell(rnn.GRUCell(3), zoneout_outputs=1e-9)

    def forward(self, x):
        return self.cell.unroll(2, x, merge_outputs=True)[0]


class Caching(gluon.HybridBlock):
    """It makes a table in its first call, as position encodings do."""

    table = None

    def forward(self, x):
        if self.table is None:
            self.table = nd.arange(4) / 4
        return x * self.table


def symbol():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=5, flatten=False, name="dense")
    return sym.tanh(sym.BatchNorm(hidden, axis=2, name="norm"))


MODELS = {
    "hybrid_forward": OnSymbols,
    "forward": OnArrays,
    "lstm": lambda: rnn.LSTM(3, layout="NTC"),
    "cell": Unrolled,
    "caching": Caching,
    "symbol": lambda: gluon.SymbolBlock(symbol(), sym.var("data")),
}


def model(name, is_hybridized=True):
    net = MODELS[name]()
    net.initialize(Repeatable())
    net.hybridize(is_hybridized, strict=True)
    return net


def predict(net, rows=2):
    return net(nd.array(draw(rows, 2, 4))).asnumpy()


def differentiate(net, rows=2, train_mode=False):
    """The gradient of the input. In training, BatchNorm writes to its statistics."""
    x = nd.array(draw(rows, 2, 4))
    x.attach_grad()
    with autograd.record(train_mode):
        y = net(x)
    y.backward(nd.array(draw(*y.shape)), train_mode=train_mode)
    return x.grad.asnumpy()


def use(net, rows=2):
    """Each kind of call twice, so that a hybridized model is traced and then replayed."""
    return [call(net, rows) for call in (predict, predict, differentiate, differentiate)]


def assert_all_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, 1e-4)
