"""Converted models give our answers on ONNX Runtime, at other lengths too, or are refused."""

import sys

import numpy
import onnx
import pytest
from onnx_support import assert_agree, assert_converts, session_of

import opgraft as mx
from opgraft import gluon, nd, np
from opgraft._export.onnx import writing
from opgraft.cli import main
from opgraft.gluon import nn


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(0)


def normal(*shape):
    return nd.random.normal(shape=shape)


def ready(net, *inputs):
    """With every parameter and statistic away from its neutral value."""
    net.initialize()
    net(*inputs)
    for name, parameter in net.collect_params().items():
        low = 0.5 if name.endswith(("var", "gamma")) else -0.5
        parameter.set_data(nd.random.uniform(low, low + 1, parameter.shape))
    return net


def stacked(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def classifier():
    layers = nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D()
    return ready(
        stacked(*layers, nn.GlobalAvgPool2D(), nn.Dropout(0.5), nn.Dense(3)), normal(1, 2, 8, 8)
    )


IMAGES = (None, 4, None, None)


# Layers.


def test_a_classifier_is_its_layers_and_its_weights_keep_their_names(tmp_path):
    net = classifier()
    kinds = assert_converts(net, tmp_path, [normal(1, 2, 8, 8)], [normal(3, 2, 8, 8)])
    assert kinds == [
        "Conv",
        "BatchNormalization",
        "Relu",
        "MaxPool",
        "GlobalAveragePool",
        "Reshape",
        "Gemm",
    ]
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert set(net.collect_params()) <= {each.name for each in graph.initializer}
    assert [x.dim_param or x.dim_value for x in graph.output[0].type.tensor_type.shape.dim] == [
        "data_0",
        3,
    ]


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: nn.Conv2D(6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2), "Conv"),
        (lambda: nn.Conv2DTranspose(6, 3, 2, 1, output_padding=1, groups=2), "ConvTranspose"),
        (lambda: nn.MaxPool2D(3, 2, 1, ceil_mode=True), "MaxPool"),
        (lambda: nn.MaxPool2D(2, 3, 1, ceil_mode=True), "MaxPool"),
        (lambda: nn.AvgPool2D(3, 2, 1), "AveragePool"),
        (lambda: nn.AvgPool2D(3, 2, 1, count_include_pad=False), "AveragePool"),
        (lambda: nn.AvgPool2D(3, 2, 1, ceil_mode=True), "AveragePool"),
        (lambda: nn.AvgPool2D(2, 2, ceil_mode=True, count_include_pad=False), "AveragePool"),
        (nn.GlobalMaxPool2D, "GlobalMaxPool"),
        (lambda: nn.BatchNorm(scale=False), "BatchNormalization"),
        (lambda: nn.LayerNorm(axis=1), "LayerNormalization"),
        (lambda: nn.InstanceNorm(scale=True), "InstanceNormalization"),
        (lambda: nn.GroupNorm(2), "InstanceNormalization"),
        (lambda: nn.HybridLambda(lambda F, x: F.LRN(x, nsize=3, alpha=0.3)), "LRN"),
        (lambda: nn.HybridLambda(lambda F, x: F.softmax(x, axis=1, temperature=2)), "Softmax"),
        (lambda: nn.LeakyReLU(0.1), "LeakyRelu"),
        (lambda: nn.PReLU(in_channels=4), "PRelu"),
        (nn.ELU, "Elu"),
        (nn.SELU, "Selu"),
        (nn.GELU, "Erf"),
    ],
)
def test_a_layer_stays_whole_for_images_of_any_size(make, kind, tmp_path):
    net, sizes = ready(make(), normal(1, 4, 8, 8)), [(1, 8, 8), (3, 7, 9), (2, 6, 11)]
    calls = ([normal(n, 4, height, width)] for n, height, width in sizes)
    assert kind in assert_converts(net, tmp_path, *calls, shapes=[IMAGES])


def test_layers_with_channels_last_and_of_other_dtypes_convert(tmp_path):
    layers = nn.Conv2D(3, 3, layout="NHWC"), nn.BatchNorm(axis=3), nn.AvgPool2D(layout="NHWC")
    net = ready(stacked(*layers, nn.Dense(2, flatten=False)), normal(1, 6, 6, 2))
    for dtype in "float32", "float64", "float16":
        net.cast(dtype)
        assert_converts(net, tmp_path, *([normal(n, 6, 6, 2).astype(dtype)] for n in (1, 2)))


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: gluon.rnn.LSTM(5, 2, bidirectional=True), "LSTM"),
        (lambda: gluon.rnn.GRU(5, 2), "GRU"),
        (lambda: gluon.rnn.RNN(5, bidirectional=True), "RNN"),
        (lambda: gluon.rnn.RNN(5, activation="tanh"), "RNN"),
        (lambda: gluon.rnn.LSTM(5, projection_size=3, bidirectional=True), "Scan"),
    ],
)
def test_a_recurrent_layer_takes_any_number_of_steps(make, kind, tmp_path):
    net = ready(make(), normal(4, 2, 3))
    calls = [normal(4, 1, 3)], [normal(70, 3, 3)]
    assert kind in assert_converts(net, tmp_path, *calls, shapes=[(None, None, 3)])

    def with_states(x, *states):
        output, last = net(x, list(states))
        return [output, *last]

    def call(steps, batch):
        return [normal(steps, batch, 3), *(normal(*x.shape) for x in net.begin_state(batch))]

    shapes = [("steps", "batch", 3), *((x.shape[0], "batch", x.shape[2]) for x in call(4, 2)[1:])]
    assert kind in assert_converts(with_states, tmp_path, call(4, 2), call(6, 3), shapes=shapes)


def test_a_recurrent_layer_stops_at_each_length(tmp_path):
    net = gluon.rnn.LSTM(4, bidirectional=True, use_sequence_length=True, input_size=3)
    net.initialize(mx.init.Uniform(0.5))

    def model(x, lengths):
        output, states = net(x, net.begin_state(x.shape[1]), lengths)
        return [output, *states]

    calls = [normal(4, 2, 3), nd.array([4, 2])], [normal(6, 3, 3), nd.array([1, 6, 3])]
    assert_converts(model, tmp_path, *calls, shapes=[(None, "n", 3), ("n",)])


# Detection.


def boxes(*shape):
    """Some are inside out."""
    corner = nd.random.uniform(0, 1, (*shape, 2))
    return nd.concat(corner, corner + nd.random.uniform(-0.1, 0.6, (*shape, 2)), dim=-1)


def detections(batch, count):
    ids, scores = (nd.random.randint(-1, n, (batch, count, 1)).astype("float32") for n in (3, 9))
    return nd.concat(ids, scores, boxes(batch, count), dim=2)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"id_index": 0, "topk": 25},
        {"id_index": 0, "force_suppress": True, "in_format": "center"},
    ],
)
def test_box_nms(how, tmp_path):
    calls = [detections(1, 30)], [detections(3, 50)], [-nd.ones((2, 4, 6))]
    model, shapes = lambda x: nd.contrib.box_nms(x, 0.2, **how), [(None, None, 6)]
    assert "NonMaxSuppression" in assert_converts(model, tmp_path, *calls, shapes=shapes)


def test_multibox(tmp_path):
    def model(image, scores, offsets, labels):
        anchors = nd.contrib.MultiBoxPrior(image, sizes=(0.5, 0.3))
        found = nd.contrib.MultiBoxDetection(nd.softmax(scores, axis=1), offsets, anchors)
        return [found, *nd.contrib.MultiBoxTarget(anchors, labels, scores)]

    def call(n):
        labels = nd.concat(nd.ones((n, 3, 1)), boxes(n, 3), dim=2)
        return [normal(n, 1, 3, 3), normal(n, 3, 18), normal(n, 72), labels]

    assert_converts(model, tmp_path, call(1), call(3))


def test_proposals_and_pooling_over_regions(tmp_path):
    def model(x, rois):
        how = {"pooled_size": (2, 3), "spatial_scale": 0.5}
        return [
            nd.ROIPooling(x, rois, **how),
            nd.contrib.ROIAlign(x, rois, **how),
            nd.contrib.ROIAlign(x, rois, aligned=True, **how),
            nd.contrib.ROIAlign(x, rois, sample_ratio=2, aligned=True, **how),
            nd.contrib.PSROIPooling(x, nd.abs(rois), 0.5, 1, 2),
        ]

    def call(batch, count, side):
        images = nd.random.randint(-1, batch, (count, 1)).astype("float32")
        return [normal(batch, 4, side, side), nd.concat(images, boxes(count) * 24 - 4, dim=1)]

    assert_converts(model, tmp_path, call(2, 2, 8), call(3, 40, 9), shapes=[IMAGES, (None, 5)])

    def proposed(odds, offsets, sizes):
        return nd.contrib.MultiProposal(odds, offsets, sizes, 40, 10, scales=(2,), rpn_min_size=4)

    calls = (
        [normal(n, 6, 4, 4), normal(n, 12, 4, 4) / 4, nd.array([[64, 64, 1]] * n)] for n in (1, 2)
    )
    assert_converts(proposed, tmp_path, *calls)


# Control flow, and shapes that depend on values.


def test_foreach_is_a_scan_with_layers_inside(tmp_path):
    dense = ready(nn.Dense(3), normal(2, 3))

    def model(x, scale):
        def step(row, state):
            state = nd.tanh(dense(row) + state * scale)
            return state * 2, state

        return nd.contrib.foreach(step, x, nd.zeros_like(x[0]))

    calls = [normal(4, 2, 3), normal(3)], [normal(7, 1, 3), normal(3)]
    assert "Scan" in assert_converts(model, tmp_path, *calls, shapes=[(None, None, 3), (3,)])


def test_while_loop_takes_as_many_turns_as_the_values_say(tmp_path):
    def model(x, goal):
        outputs, states = nd.contrib.while_loop(
            lambda x: x.sum() < goal, lambda x: (x + 1, [x * 2]), [x], max_iterations=5
        )
        return [outputs, *states]

    calls = ([nd.ones((n, 2)), nd.array([goal])] for n, goal in ((1, 5), (3, 13), (2, 999)))
    assert "Loop" in assert_converts(model, tmp_path, *calls, shapes=[(None, 2), (1,)])
    x = numpy.ones((3, 2), "float32")
    results = session_of(tmp_path / "model.onnx")(x, numpy.zeros(1, "float32"))
    assert_agree(results, [numpy.zeros((5, 3, 2), "float32"), x])


def test_cond_runs_only_the_branch_that_is_taken(tmp_path):
    def model(x, at):
        return nd.contrib.cond(at < 3, lambda: nd.take(x, at, mode="raise") * 2, lambda: x[:1])

    calls = ([normal(3, 2), nd.array([at])] for at in (1, 7, 2))
    assert "If" in assert_converts(model, tmp_path, *calls, shapes=[(3, 2), (1,)])


def test_lengths_that_depend_on_values(tmp_path):
    def model(x):
        chosen = x[x > 0]
        values, counts = np.unique(np.round(x), return_counts=True)
        return [
            chosen,
            chosen.mean(),
            np.arange(chosen.shape[0]),
            values,
            counts,
            *np.nonzero(x > 1),
        ]

    calls = [normal(2, 5).as_np_ndarray()], [normal(6, 5).as_np_ndarray()], [-np.ones((1, 5))]
    assert_converts(model, tmp_path, *calls)


@pytest.mark.parametrize(
    "key",
    [
        numpy.s_[2:],
        numpy.s_[:-3, None, 1],
        numpy.s_[::-2],
        numpy.s_[-4::-1],
        numpy.s_[3:-9:-1, ::2],
        numpy.s_[-1],
        numpy.s_[[0, 0, -1], [1, 1, 2]],
    ],
    ids=str,
)
def test_reading_and_writing_by_a_key_at_any_length(key, tmp_path):
    def model(x):
        copy = x + 0
        copy[key] = x[key] * 2 + 1
        return [x[key], copy]

    assert_converts(model, tmp_path, *([normal(n, 3).as_np_ndarray()] for n in (5, 2, 12)))


def test_a_position_out_of_range_fails(tmp_path):
    calls = [np.ones((3, 4)), np.array([3], "int64")]
    assert_converts(lambda x, at: x[at * 0, at], tmp_path, calls)
    with pytest.raises(Exception, match="out of data bounds"):
        session_of(tmp_path / "model.onnx")(calls[0], calls[1] + 1)


# Functions.


def test_a_jit_function_of_numpys_arrays(tmp_path):
    table = numpy.linspace(0, 1, 4)

    @mx.jit
    def model(x):
        out = numpy.zeros((x.shape[0], 3))
        for i in range(3):
            out[:, i] = numpy.arctan(x * table).sum(axis=1) ** i
        return out / x.shape[0]

    generator = numpy.random.default_rng(0)
    assert_converts(model, tmp_path, *([generator.normal(size=(n, 4))] for n in (2, 5)))


def test_a_function_without_source(tmp_path):
    assert_converts(
        eval("lambda x: x.tanh() * x.shape[0]"), tmp_path, [normal(1, 3)], [normal(4, 3)]
    )


def test_a_gradient_and_a_mapped_function(tmp_path):
    weight = normal(3, 3).as_np_ndarray()
    slope = mx.grad(lambda x: np.tanh(x @ weight).sum())
    assert_converts(slope, tmp_path, *([normal(n, 3).as_np_ndarray()] for n in (2, 4)))
    mapped = mx.vmap(lambda x: np.outer(x, x) @ weight)
    assert_converts(mapped, tmp_path, [normal(2, 3).as_np_ndarray()], shapes=[(2, 3)])


def test_a_numpy_operator_that_is_traced(tmp_path):
    @mx.custom_op
    def swish(x):
        return x / (1 + numpy.exp(-x))

    assert_converts(lambda x: swish(x) + 1, tmp_path, [normal(1, 3)], [normal(4, 3)])


def test_keywords_name_the_inputs_and_a_dict_the_outputs(tmp_path):
    def model(a, b):
        return {"total": a + b, "a": a, "again": a + b, "fixed": nd.ones(2)}

    path = mx.onnx.export(model, {"b": normal(2), "a": normal(2)}, tmp_path / "model.onnx")
    graph = onnx.load(path).graph
    assert [x.name for x in (*graph.input, *graph.output)] == [
        "b",
        "a",
        "total",
        "a_output",
        "again",
        "fixed",
    ]
    a, b = normal(3), normal(3)
    assert_agree(session_of(path)(b, a), list(model(a, b).values()))


def test_random_numbers_have_their_distributions_and_leave_our_stream_alone(tmp_path):
    def model(x):
        draws = [nd.random.normal(shape=x.shape) for _ in range(2)]
        return [*draws, nd.random.uniform(shape=x.shape), nd.Dropout(x, 0.25, mode="always")]

    x = nd.ones(20_000)
    path = mx.onnx.export(model, x, tmp_path / "model.onnx")
    after = normal(1)
    mx.random.seed(0)
    assert after == normal(1)
    run = session_of(path)
    first, second, uniform, dropped = run(x)
    moments = first.mean(), first.std(), (first * second).mean(), (first * run(x)[0]).mean()
    numpy.testing.assert_allclose(moments, [0, 1, 0, 0], atol=0.06)
    numpy.testing.assert_allclose([uniform.mean(), (dropped == 0).mean()], [0.5, 0.25], atol=0.03)


# What cannot be converted.


@mx.operator.register("onnx_opaque")
class OpaqueProp(mx.operator.CustomOpProp):
    def create_operator(self, *_):
        class Opaque(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], nd.array(sorted(in_data[0].asnumpy().tolist())))

        return Opaque()


COUNTER = nd.zeros(1)


def counting(x):
    COUNTER[:] += 1
    return x * COUNTER


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lambda x: nd.Custom(x, op_type="onnx_opaque"), "onnx_opaque.* is opaque"),
        (lambda x: [nd.Custom(x, op_type="onnx_opaque"), x][1], "onnx_opaque.* is opaque"),
        (lambda x: x if x.sum() > 0 else -x, r"reads an array's values.*test_onnx\.py"),
        (lambda x: nd.linalg.inverse(nd.diag(x)), "no counterpart of inv "),
        (counting, "each call changes"),
    ],
)
def test_a_refusal_says_why_and_leaves_the_old_file(model, reason, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"old")
    with pytest.raises(mx.MXNetError, match=reason):
        mx.onnx.export(model, nd.array([1, 2]), path, shapes=[(2,)])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    assert COUNTER == 0


def test_a_block_may_keep_arrays_but_not_carry_a_state(tmp_path):
    class Keeping(gluon.Block):
        table = last = None

        def forward(self, x):
            self.table = nd.arange(3) if self.table is None else self.table
            self.last = x + self.table
            return self.last * 2

    class Carrying(Keeping):
        def forward(self, x):
            return super().forward(x if self.last is None else x + self.last)

    assert_converts(Keeping(), tmp_path, [normal(2, 3)], [normal(4, 3)])
    with pytest.raises(mx.MXNetError, match="the last one kept"):
        mx.onnx.export(Carrying(), normal(2, 3), tmp_path / "model.onnx")


def test_a_layer_that_is_told_to_train_uses_the_statistics_of_its_batch(tmp_path):
    def model(x):
        with mx.autograd.train_mode():
            return nd.BatchNorm(x, *(nd.ones(3) for _ in range(4)))

    assert_converts(model, tmp_path, [normal(2, 3, 4)], [normal(5, 3, 4)])


def test_a_length_that_python_reads_is_never_baked_into_a_variable_axis(tmp_path):
    def model(x, y):
        return sum(x[i] for i in range(len(x))) + y

    calls = [normal(2, 3), normal(4, 3)], [normal(2, 3), normal(5, 3)]
    with pytest.raises(mx.MXNetError, match="needs n as a number"):
        assert_converts(model, tmp_path, *calls, shapes=[("n", 3), (None, 3)])
    with pytest.warns(UserWarning, match=r"takes only data0 \(2, 3\)"):
        assert_converts(model, tmp_path, *calls)
    with pytest.raises(Exception, match="invalid dimensions"):
        session_of(tmp_path / "model.onnx")(normal(3, 3), normal(4, 3))


def test_lengths_of_one_name_must_be_equal(tmp_path):
    calls = [normal(2, 3), normal(2, 3)], [normal(4, 3), normal(4, 3)]
    assert_converts(lambda x, y: y / y.shape[0] + x[0], tmp_path, *calls, shapes=[("n", 3)] * 2)
    with pytest.raises(Exception, match="cannot be reshaped"):
        session_of(tmp_path / "model.onnx")(normal(2, 3), normal(4, 3))


def test_without_the_package_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(mx.MXNetError, match=r"opgraft\[onnx\]"):
        mx.onnx.export(nd.relu, normal(2), tmp_path / "model.onnx")


def test_weights_that_no_message_can_hold_go_beside_it(monkeypatch, tmp_path):
    monkeypatch.setattr(writing, "MOST_INLINE", 1000)
    net = ready(stacked(nn.Dense(30, activation="tanh"), nn.Dense(20)), normal(1, 25))
    assert_converts(net, tmp_path, [normal(2, 25)])
    sizes = {file.name: file.stat().st_size for file in tmp_path.iterdir()}
    assert sizes.keys() == {"model.onnx", "model.onnx.data"} and sizes["model.onnx"] < 2000


# MXNet's function, and the command.


@pytest.fixture
def checkpoint(tmp_path):
    net = classifier()
    net.export(tmp_path / "net", inputs=(normal(1, 2, 8, 8),))
    return net, str(tmp_path / "net-symbol.json"), str(tmp_path / "net-0000.params")


def test_export_model_fixes_shapes_unless_it_is_dynamic(checkpoint, tmp_path):
    (net, *files), path = checkpoint, str(tmp_path / "net.onnx")
    x, larger = normal(1, 2, 8, 8), normal(3, 2, 6, 10)
    assert mx.contrib.onnx.export_model(*files, [x.shape], numpy.float32, path) == path
    assert_agree(session_of(path)(x), net(x))
    with pytest.raises(Exception, match="invalid dimensions"):
        session_of(path)(larger)
    how = {
        "dynamic": True,
        "dynamic_input_shapes": [(None, 2, None, None)],
        "run_shape_inference": True,
    }
    for model in files, (net, None):
        mx.onnx.export_model(*model, input_shape=[x.shape], onnx_file_path=path, **how)
        assert_agree(session_of(path)(larger), net(larger))


def test_a_saved_symbols_loops_and_branches_convert(tmp_path):
    x, limit, contrib = mx.sym.var("x"), mx.sym.var("limit"), mx.sym.contrib

    def step(row, total):
        (grown,) = contrib.while_loop(lambda y: y.sum() < limit, lambda y: ([], [y * 2]), [row], 9)[
            1
        ]
        return contrib.cond(total.sum() > 9, lambda: grown, lambda: -grown), total + grown

    symbol = mx.sym.Group(contrib.foreach(step, x, mx.sym.sum(x, axis=0)))
    symbol.save(file := str(tmp_path / "loops-symbol.json"))
    shapes = {"dynamic": True, "dynamic_input_shapes": [(None, 2), (1,)]}
    path = mx.onnx.export_model(file, {}, [(2, 2), (1,)], "float32", tmp_path / "m.onnx", **shapes)
    given = {"x": nd.random.uniform(shape=(5, 2)), "limit": nd.array([4])}
    assert_agree(session_of(path)(*given.values()), symbol.eval(**given))


def test_export_model_takes_a_symbol_and_needs_no_label(tmp_path):
    symbol = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc"))
    weights, x = {"fc_weight": normal(2, 3), "arg:fc_bias": normal(2)}, normal(4, 3)
    before = symbol.tojson()
    path = mx.onnx.export_model(symbol, [weights, {}], [(4, 3)], "float32", tmp_path / "m.onnx")
    assert_agree(session_of(path)(x), nd.softmax(nd.FullyConnected(x, *weights.values(), 2)))
    assert symbol.tojson() == before
    assert onnx.load(path).graph.output[0].name == symbol.name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "in_shapes must list"),
        ({"in_shapes": (1, 2, 8, 8)}, "in_shapes must list"),
        ({"in_shapes": [(None, 2, 8, 8)]}, "dynamic_input_shapes"),
        ({"in_shapes": [(1, 2, 8, 8)] * 2}, "takes .*data.*, but 2 shapes"),
        ({"in_shapes": [(1, 2, 8, 8)], "in_types": ["float32"] * 2}, "2 dtypes"),
        (
            {"in_shapes": [(1, 2, 8, 8)], "dynamic": True, "dynamic_input_shapes": [(None, 2)]},
            "is not",
        ),
    ],
)
def test_export_model_explains_a_bad_argument(arguments, message, checkpoint, tmp_path):
    with pytest.raises(ValueError, match=message):
        mx.onnx.export_model(*checkpoint[1:], onnx_file_path=tmp_path / "m.onnx", **arguments)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ([], "[data_0, 2, data_2, data_3]"),
        (["--shape", "1,2,8,8"], "[data_0, 2, 8, 8]"),
        (["--shape", "3,2,h=6,w=6"], "[3, 2, h, w]"),
        (["--shape", "3,2,8,8", "--fixed"], "[3, 2, 8, 8]"),
    ],
)
def test_the_command_converts_and_checks(options, shown, checkpoint, tmp_path, capsys):
    path, x = str(tmp_path / "net.onnx"), normal(3, 2, 8, 8)
    assert main(["export", str(tmp_path / "net"), "-o", path, *options]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == f"data: float32{shown}"
    assert float(lines[-1].removeprefix("largest difference on ONNX Runtime: ")) < 1e-5
    assert_agree(session_of(path)(x), checkpoint[0](x))


def test_the_command_finds_what_a_text_model_takes(tmp_path, capsys):
    for first, x in ([nn.Embedding(9, 4)], nd.ones((2, 5))), ([], normal(2, 5, 4)):
        net = stacked(*first, gluon.rnn.GRU(3, layout="NTC"), nn.Dense(2, flatten=False))
        ready(net, x).export(tmp_path / "net", inputs=(x,))
        numpy.save(tmp_path / "x.npy", x.asnumpy())
        for given in [], [str(tmp_path / "x.npy")]:
            assert (
                main(["export", str(tmp_path / "net"), *given, "-o", str(tmp_path / "m.onnx")]) == 0
            )
            assert_agree(session_of(tmp_path / "m.onnx")(x), net(x))
    assert main(["export", str(tmp_path / "net"), "--shape", "1,2", "--shape", "3"]) == 1
    assert "a --shape for each input" in capsys.readouterr().err
