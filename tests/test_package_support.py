"""The lesser names that packages built on MXNet rely on."""

import pytest

import opgraft as mx
from opgraft import gluon
from opgraft.gluon.block import _flatten, _regroup


def test_a_package_makes_its_own_classes_by_name():
    class Tokenizer:
        def __init__(self, size=0):
            self.size = size

    @mx.registry.get_alias_func(Tokenizer, "tokenizer")("ws")
    class Spaces(Tokenizer):
        pass

    create = mx.registry.get_create_func(Tokenizer, "tokenizer")
    made = create("WS", 3), create(tokenizer="spaces", size=3), create('["ws", {"size": 3}]')
    for each in *made, create('{"tokenizer": "ws", "size": 3}'):
        assert (type(each), each.size) == (Spaces, 3)
    assert mx.registry.get_registry(mx.init.Initializer)["xavier"] is mx.init.Xavier


def test_nesting_is_saved_beside_a_symbol_and_given_back_to_its_block():
    class Cell(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x, states):
            return x, [states[0] + 1, states[1] + 2]

    cell, x = Cell(), mx.nd.zeros(1)
    cell.hybridize()
    cell(x, [x, x])
    assert cell._in_format == cell._out_format == [0, [0, 0]]
    flat, nesting = _flatten([x, [None, x]], "input")
    assert (nesting, _regroup("abc", nesting), len(flat)) == ([0, [-1, 0]], ["a", ["b", "c"]], 3)
    block = mx.gluon.SymbolBlock(cell.export(None)[0], [mx.sym.var(f"data{n}") for n in range(3)])
    block._in_format, block._out_format = cell._in_format, cell._out_format
    _, (first, second) = block(x, [x, x])
    assert (first.asscalar(), second.asscalar()) == (1, 2)


def test_mixed_precision_training_says_that_it_stays_in_full_precision():
    with pytest.warns(UserWarning, match="nothing is cast to float16"):
        mx.contrib.amp.init()
    x = mx.nd.ones(1)
    x.attach_grad()
    with mx.autograd.record(), mx.amp.scale_loss(x * 3, None) as scaled:
        scaled.backward()
    assert x.grad.asscalar() == 3


def test_a_layer_may_be_labelled_with_an_initializer():
    layer = mx.sym.relu(mx.sym.var("x"), attr={"__init__": mx.init.Xavier(), "__depth__": 3})
    assert (layer.attr("__init__"), layer.attr("__depth__")) == (mx.init.Xavier().dumps(), "3")


def test_zeros_and_ones_like_an_array_take_a_dtype():
    for make in mx.nd.zeros_like, mx.nd.ones_like:
        assert make(mx.nd.ones(2), dtype="int64").asnumpy().dtype == "int64"


@pytest.mark.parametrize("kind", ["adamw_update", "mp_adamw_update"])
def test_adamw_of_several_weights_is_adamw_of_each(kind):
    def lists():
        return [[mx.nd.full(2, n + 1), mx.nd.full(3, n + 2)] for n in range(4 + ("mp" in kind))]

    together, apart, scale = lists(), lists(), mx.nd.array([0.5])
    several = getattr(mx.nd.contrib, f"multi_{kind}")
    several(*together, scale, [1, 2], [0.1, 0.2], [0.3, 0.6], out=together[0], beta1=0.5)
    for n, arrays in enumerate(zip(*apart, strict=True), 1):
        numbers = {"lr": n, "wd": 0.1 * n, "eta": 0.3 * n, "beta1": 0.5}
        getattr(mx.nd.contrib, kind)(*arrays, scale, **numbers, out=arrays[0])
    assert repr(together) == repr(apart) != repr(lists())


def test_weights_are_saved_and_loaded_the_older_way(tmp_path):
    saved, loaded = mx.gluon.nn.Dense(2, in_units=3), mx.gluon.nn.Dense(2)
    saved.initialize()
    saved.save_params(tmp_path / "old.params")
    loaded.load_params(tmp_path / "old.params")
    assert loaded.weight.data().tolist() == saved.weight.data().tolist()


def test_a_program_can_ask_for_build_features():
    features = mx.runtime.Features()
    assert (features.is_enabled("mkldnn"), features["LAPACK"].enabled) == (False, True)
    with pytest.raises(RuntimeError, match="no feature is named 'warp'"):
        features.is_enabled("warp")


def test_moving_an_uninitialized_parameter_is_a_value_error():
    with pytest.raises(ValueError, match="weight is not initialized"):
        mx.gluon.Parameter("weight", shape=(2,)).reset_ctx(mx.cpu())


class Doubled(gluon.Parameter):
    """Stands in for a parameter as GluonNLP's `WeightDropParameter` does."""

    def __init__(self, original):
        self._deferred_init = original._deferred_init
        super().__init__(original.name, shape=original._shape, allow_deferred_init=True)
        self._data, self._grad, self._ctx_list = original._data, original._grad, original._ctx_list

    def data(self, ctx=None):
        return self._check_and_get(self._data, ctx) * 2


@pytest.mark.parametrize("is_hybrid", [False, True])
@pytest.mark.parametrize("in_units", [0, 2])
def test_a_parameter_that_overrides_data_decides_what_its_block_gets(is_hybrid, in_units):
    layer = gluon.nn.Dense(1, use_bias=False, in_units=in_units)
    layer.weight = Doubled(layer.weight)
    layer.initialize("ones")
    layer.hybridize(is_hybrid)
    for _ in range(2):
        with mx.autograd.record():
            y = layer(mx.nd.array([[1, 2]]))
        y.backward()
        assert y.asscalar() == 6
        assert layer.weight._grad[0].asnumpy().tolist() == [[2, 4]]


def test_load_init_initializes():
    parameter = gluon.Parameter("w", shape=(0,))
    assert parameter._data is None
    parameter._load_init(mx.nd.array([1, 2]), mx.cpu(1))
    assert parameter._ctx_list == [mx.cpu(1)]
    assert parameter._reduce().asnumpy().tolist() == [1, 2]


def test_the_cached_graph_is_the_symbol_of_the_last_call():
    layer = gluon.nn.Dense(1, prefix="d_")
    layer.initialize()
    layer.hybridize()
    assert layer._cached_graph == ()
    layer(mx.nd.ones((1, 2)))
    inputs, graph = layer._cached_graph
    assert ([x.name for x in inputs], graph.list_outputs()) == (["data"], ["d_fwd_output"])
