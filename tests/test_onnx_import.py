"""Imported ONNX models give ONNX Runtime's answers, train, and refuse what they cannot do."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy
import onnx
import onnxruntime
import pytest
from onnx_models import IMAGES, MODELS, model

import opgraft as mx
from opgraft import autograd, cli, gluon, nd

onnxruntime.set_default_logger_severity(4)


@pytest.fixture
def saved(tmp_path):
    def save(proto):
        (path := tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
        return str(path)

    return save


def samples(proto, step=0):
    """Inputs whose variable lengths are others at each step."""
    rng, arrays = numpy.random.default_rng(step), {}
    lengths = {"n": 2 + step, "t": 3 + 2 * step, "h": 6 + step, "w": 7 + 3 * step}
    for each in proto.graph.input:
        kind = each.type.tensor_type
        shape = [lengths.get(n.dim_param, n.dim_value) for n in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        values = rng.normal(size=shape) if dtype.kind == "f" else rng.integers(0, 4, shape)
        arrays[each.name] = values.astype(dtype)
    return arrays


def expected(proto, arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, arrays)


def ours(arrays):
    return [nd.array(x, dtype=x.dtype) for x in arrays.values()]


def assert_agree(results, right):
    for result, each in zip(results if type(results) is list else [results], right, strict=True):
        numpy.testing.assert_allclose(result.asnumpy(), each, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_block_agrees_with_onnx_runtime_for_any_lengths(name, saved):
    block = mx.onnx.import_to_gluon(saved(MODELS[name]), mx.cpu())
    block.hybridize(strict=True)
    for step in range(5):
        arrays = samples(MODELS[name], step)
        assert_agree(block(*ours(arrays)), expected(MODELS[name], arrays))


@pytest.mark.parametrize("name", MODELS)
def test_a_symbol_is_saved_loaded_and_bound(name, saved, tmp_path):
    mx.model.save_checkpoint(str(tmp_path / "m"), 0, *mx.onnx.import_model(saved(MODELS[name])))
    symbol, arguments, states = mx.model.load_checkpoint(str(tmp_path / "m"), 0)
    arrays = samples(MODELS[name])
    shapes = {name: x.shape for name, x in arrays.items()}
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", **shapes)
    executor.copy_params_from(arguments, states)
    assert_agree(executor.forward(**arrays), expected(MODELS[name], arrays))


@pytest.mark.parametrize("name", ["attention", "expansion as PyTorch writes it"])
def test_arithmetic_on_shapes_stays_arithmetic_on_lengths(name, saved):
    symbol, _, _ = mx.onnx.import_model(saved(MODELS[name]))
    assert "element(" not in symbol.tojson()


def test_one_compiled_graph_serves_every_length(saved):
    block = mx.onnx.import_to_gluon(saved(MODELS["attention"]))
    for step in range(5):
        block(*(inputs := ours(samples(MODELS["attention"], step))))
    report = str(block.explain(*inputs))
    assert "1 native region" in report and "Python:" not in report and "rows" in report


def test_lengths_stay_simple_through_many_layers_that_pad_by_them(saved):
    layer = 'x{} = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3], strides = [2]>(x{})'
    proto = model(13, "float[1, 1, w] x0", " ".join(layer.format(n + 1, n) for n in range(6)), "x6")
    block = mx.onnx.import_to_gluon(saved(proto))
    for step in range(5):
        arrays = samples(proto, 20 * step)
        assert_agree(block(*ours(arrays)), expected(proto, arrays))


def any_window(rng):
    """A node with a window, and its weights. Some are such that no runtime takes them."""
    op = rng.choice(["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"])

    def pair(low, high):
        return [rng.randint(low, high), rng.randint(low, high)]

    kernel = pair(1, 3)
    how = {"kernel_shape": kernel, "strides": pair(1, 3)}
    if rng.randrange(4):
        before, after = ([rng.randrange(n) for n in kernel] for _ in range(2))
        how["pads"] = before + rng.choice([before, after])
        if op != "AveragePool" and rng.randrange(3) == 0:
            how["dilations"] = pair(1, 2)
        if "Pool" in op:
            how["ceil_mode"] = rng.randrange(2)
    else:
        how["strides"] = list(map(min, how["strides"], kernel))
        how["auto_pad"] = rng.choice(['"VALID"', '"SAME_UPPER"', '"SAME_LOWER"'])
    if op == "AveragePool":
        how["count_include_pad"] = rng.randrange(2)
    if op == "ConvTranspose":
        how["output_padding"] = [rng.randrange(n) for n in how["strides"]]
    listed = ", ".join(f"{name} = {value}" for name, value in how.items())
    given = "x" if "Pool" in op else "x, w, b"
    return model(22, IMAGES, f"y = {op}<{listed}>({given})", w=(3, 3, *kernel), b=(3,))


def any_resize(rng):
    mode = rng.choice(["nearest", "linear", "cubic"])
    alignment = rng.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
    rounding = rng.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    how = f'mode = "{mode}", coordinate_transformation_mode = "{alignment}"'
    targets = [f', "", $1,3,{rng.randint(1, 12)},{rng.randint(2, 12)}', ", $1.0,1.0,3.0,2.0"]
    targets += [", $1.0,1.0,0.5,1.7"] * (alignment != "align_corners")
    body = f'y = Resize<{how}, nearest_mode = "{rounding}">(x, ""{rng.choice(targets)})'
    return model(19, "float[1, 3, h, w] x", body)


def any_slice(rng):
    start, end = (rng.choice([rng.randint(-12, 12), 2**40, -(2**63)]) for _ in range(2))
    step = rng.choice([1, 2, -1, -3])
    return model(13, IMAGES, f"y = Slice(x, ${start}, ${end}, $-1, ${step})")


@pytest.mark.parametrize("make", [any_window, any_resize, any_slice])
def test_random_attributes(make, saved):
    for seed in range(40):
        proto = make(random.Random(seed))
        arrays, block = samples(proto, seed % 3), mx.onnx.import_to_gluon(saved(proto))
        block.hybridize(False)
        assert_agree(block(*ours(arrays)), expected(proto, arrays))


@pytest.mark.parametrize(
    ("opset", "inputs", "body"),
    [
        (7, IMAGES, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
        (10, IMAGES, "y = Resize(x, $1.0,1.0,0.6,2.5)"),
        (9, IMAGES, "y = Pad<pads = [0, 0, 1, 0, 0, 1, 0, 2], value = 1.5>(x)"),
        (9, IMAGES, "y = Slice<starts = [1], ends = [-1], axes = [2]>(x)"),
        (9, IMAGES, "y, z = Split<axis = 1, split = [1, 2]>(x)"),
        (9, IMAGES, "y, z = TopK<k = 2>(x)"),
        (11, IMAGES, "y = LogSoftmax(x)"),
        (11, IMAGES, "y = ReduceL2<axes = [1, -1], keepdims = 0>(x)"),
        (13, "int64[n, t] x", "a = Sub(x, #2) y = Div(a, #-3)"),
        (13, "float[n, t] x", "s = Shape(x) a = Sub($0,0, s) y = Div(a, #2)"),
        (16, "float[n, t] x", 'y = ScatterElements<reduction = "add", axis = 1>(x, rows, parts)'),
    ],
)
def test_single_nodes(opset, inputs, body, saved):
    weights = {"rows": numpy.array([[-1, 0, -1]]), "parts": (1, 3)}
    proto = model(opset, inputs, body, **weights)
    arrays = samples(proto)
    assert_agree(mx.onnx.import_to_gluon(saved(proto))(*ours(arrays)), expected(proto, arrays))


def test_a_shape_that_is_an_input_may_hold_0_and_minus_1(saved):
    proto = model(14, "float[2, 3, 4] x, int64[2] shape", "y = Reshape(x, shape)")
    block, x = mx.onnx.import_to_gluon(saved(proto)), nd.ones((2, 3, 4))
    for shape, right in ((0, -1), (2, 12)), ((-1, 0), (8, 3)), ((4, 6), (4, 6)):
        assert block(x, nd.array(shape)).shape == right


# Training.


def test_fine_tuning_learns_the_weights_and_updates_the_statistics(saved):
    block = mx.contrib.onnx.import_to_gluon(saved(MODELS["classifier"]), mx.cpu())
    before = {name: each.data().asnumpy() for name, each in block.collect_params().items()}
    trainer, losses = gluon.Trainer(block.collect_params(), "adam", {"learning_rate": 0.05}), []
    (x,) = ours(samples(MODELS["classifier"]))
    for _ in range(3):
        with autograd.record():
            loss = -block(x)[:, 0].log().sum()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    assert losses == sorted(losses, reverse=True)
    for name in "w", "gain", "last", "mean", "variance":
        assert (block.collect_params()[name].data().asnumpy() != before[name]).any()


def test_gradients_are_the_slopes_of_onnx_runtime(saved):
    proto = onnx.ModelProto.FromString(MODELS["attention"].SerializeToString())
    block, arrays = mx.onnx.import_to_gluon(saved(proto)), samples(proto)
    with autograd.record():
        block(*ours(arrays)).backward()
    weight, sums = block.collect_params()["w"], []
    direction = numpy.random.default_rng(0).normal(size=weight.shape).astype("float32")
    for step in 0.01, -0.01:
        moved = onnx.numpy_helper.from_array(weight.data().asnumpy() + step * direction, "w")
        next(each for each in proto.graph.initializer if each.name == "w").CopyFrom(moved)
        sums.append(expected(proto, arrays)[0].sum(dtype="float64"))
    slope = (weight.grad().asnumpy() * direction).sum()
    assert slope == pytest.approx((sums[0] - sums[1]) / 0.02, rel=1e-3)


def test_what_learns(saved):
    body = """a = Mul(x, #2.0) b = Pow(a, p) c = Mul(b, p)
    small = Transpose(w) d = MatMul(c, small) y = Gather<axis = 1>(d, picks)"""
    proto = model(13, "float[n, 2] x", body, w=(2, 2), p=(1,), picks=numpy.arange(20) % 2)
    parameters = mx.onnx.import_to_gluon(saved(proto)).collect_params()
    asked = {name: each.grad_req for name, each in parameters.items()}
    assert asked == {"w": "write", "p": "null", "picks": "null"}


def test_floats_that_only_give_a_length_do_not_learn(saved):
    block = mx.onnx.import_to_gluon(saved(MODELS["lengths through floats"]))
    assert [each.grad_req for each in block.collect_params().values()] == ["null"]


def test_statistics_that_two_layers_share_stay_fixed(saved):
    body = "a = BatchNormalization(x, g, g, m, v) y = BatchNormalization(a, g, g, m, v)"
    proto = model(15, IMAGES, body, g=(3,), m=(3,), v=(3,))
    block, arrays = mx.onnx.import_to_gluon(saved(proto)), samples(proto)
    with autograd.record():
        assert_agree(block(*ours(arrays)), expected(proto, arrays))


# The interface.


def test_results_have_the_forms_of_mxnets(saved):
    path = saved(MODELS["classifier"])
    symbol, arguments, states = mx.contrib.onnx.import_model(path)
    assert symbol.list_outputs() == ["y_output"]
    assert set(symbol.list_arguments()) == {"x", *arguments}
    assert list(states) == symbol.list_auxiliary_states() == ["mean", "variance"]
    assert {type(x) for x in (arguments | states).values()} == {nd.NDArray}
    assert mx.contrib.onnx.get_model_metadata(path) == {
        "input_tensor_data": [("x", (0, 3, 0, 0), 1)],
        "output_tensor_data": [("y", ())],
    }


def test_numpy_mode_and_tokens_as_floats(saved):
    arrays = samples(MODELS["attention"])
    with mx.np_shape(True), mx.np_array(True):
        result = mx.onnx.import_to_gluon(saved(MODELS["attention"]))(mx.np.array(arrays["x"], "f"))
    assert type(result) is mx.np.ndarray
    assert_agree(result, expected(MODELS["attention"], arrays))


def test_the_declared_batch_binds_only_a_graph_that_relies_on_it(saved):
    def imported(body):
        return mx.onnx.import_to_gluon(saved(model(13, "float[1, 2, 3] x", body)))

    assert imported("y = Reshape(x, $0,-1)")(nd.ones((4, 2, 3))).shape == (4, 6)
    for body in "y = Reshape(x, $1,-1)", "y = Squeeze(x)":
        assert imported(body)(nd.ones((1, 2, 3))).size == 6
        with pytest.raises(mx.MXNetError, match="declares, with 1 where this input has 4"):
            imported(body)(nd.ones((4, 2, 3)))


def test_predict(saved, tmp_path, capsys):
    arrays, path, out = samples(MODELS["detector"]), saved(MODELS["detector"]), tmp_path / "o.npz"
    numpy.save(given := str(tmp_path / "x.npy"), arrays["x"].astype("float64"))
    assert cli.main(["predict", path, given, "-o", str(out)]) == 0
    results = nd.load(out)
    assert list(results) == ["y", "z", "best", "blank"]
    assert_agree(list(results.values()), expected(MODELS["detector"], arrays))
    assert cli.main(["predict", path, given, given]) == 1
    assert "but 2 arrays were given" in capsys.readouterr().err


def test_without_the_package_it_says_what_to_install(saved, monkeypatch):
    path = saved(MODELS["classifier"])
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(mx.MXNetError, match=r"opgraft\[onnx\]"):
        mx.onnx.import_model(path)


# Refusals.


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (20, "y = DFT(x)", "the operator DFT is not supported"),
        (20, "y = com.example.Relu(x)", "the operator com.example.Relu"),
        (13, "y = Gelu(x)", "opset 13 has no such operator"),
        (6, "y = Relu(x)", "opset 6 is not supported"),
        (999, "y = Relu(x)", "opset 999 is not supported"),
        (13, "y = Relu<slope = 1>(x)", "has no attribute slope"),
        (13, "y = Relu<opset = 1>(x)", "has no attribute opset"),
        (13, "y = Softmax<axis = 1.0>(x)", "axis must be of type INT"),
        (13, "y = RandomUniformLike<seed = 1.0>(x)", "the attribute seed is not supported"),
        (20, 'y = Gelu<approximate = "quick">(x)', "approximate='quick' is not supported"),
        (13, "y = ReduceMax<keepdims = 2>(x)", "keepdims=2 is not supported"),
        (23, "y = Attention<is_causal = 2>(x, x, x)", "is_causal=2 is not supported"),
        (13, "y = Cast<to = 16>(x)", "BFLOAT16 is not supported"),
        (13, "y, z = MaxPool<kernel_shape = [1, 1]>(x)", "its output 'z' is not supported"),
        (13, "y = Add(x, $1)", "the input B cannot be int64"),
        (13, "y = Relu(y)", "'y' is used before anything gives it"),
        (13, "y = Relu(x) y = Relu(x)", "'y' is given twice"),
        (13, "s = Shape(x) y = ReduceSum(x, s)", "'s' must be a constant"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(opset, body, message, saved):
    path = saved(model(opset, IMAGES, body))
    with pytest.raises(mx.MXNetError, match=message) as caught:
        mx.onnx.import_model(path)
    assert path in str(caught.value)


def with_external_weight(folder, dims=(4,), **entries):
    proto = model(13, "float[4] x", "y = Add(x, w)", w=(4,))
    (weight,) = proto.graph.initializer
    weight.ClearField("raw_data")
    weight.dims[:], weight.data_location = dims, onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.skipif(sys.platform == "win32", reason="makes links and a pipe")
def test_external_data_stays_in_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for path in folder / "data", tmp_path / "model-data":
        path.write_bytes(numpy.arange(6, dtype="<f4").tobytes())
    (folder / "inner").symlink_to("data")
    (folder / "outer").symlink_to(tmp_path / "model-data")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    for location in "data", "inner":
        _, arguments, _ = mx.onnx.import_model(
            with_external_weight(folder, location=location, offset=4)
        )
        assert arguments["w"].asnumpy().tolist() == [1, 2, 3, 4]
    for location in "../model-data", tmp_path / "model-data", "outer", "up/model-data":
        with pytest.raises(mx.MXNetError, match="leads out of the model's folder"):
            mx.onnx.import_model(with_external_weight(folder, location=location))
    for entries, message in [
        ({"location": "pipe"}, "not a file"),
        ({"location": "missing"}, "No such file"),
        ({"location": "data", "offset": 12}, "needs 16 bytes, and has 12"),
        ({"location": "data", "offset": -4}, "needs 16 bytes, and has 0"),
        ({"location": "data", "length": 20}, "needs 16 bytes, and has 20"),
        ({"location": "data", "dims": (2**40,)}, "and has 24"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            mx.onnx.import_model(with_external_weight(folder, **entries))


def test_the_same_bytes_may_not_be_read_out_of_proportion(tmp_path, monkeypatch):
    (tmp_path / "data").write_bytes(bytes(2**16))
    path = with_external_weight(tmp_path, (2**14,), location="data")
    proto = onnx.load(path, load_external_data=False)
    for number in range(200):
        proto.graph.initializer.append(proto.graph.initializer[0])
        proto.graph.initializer[-1].name = f"w{number}"
    path.write_bytes(proto.SerializeToString())
    monkeypatch.setattr("opgraft._formats.files._ALWAYS_UNPACKED", 0)
    with pytest.raises(mx.MXNetError, match="would unpack to"):
        mx.onnx.import_model(path)


@pytest.mark.parametrize(("depth", "message"), [(20, "nested more than 16"), (12, "too many")])
def test_functions_may_not_nest_or_unfold_without_limit(depth, message, saved):
    header = '<domain: "local", opset_import: ["" : 13, "local" : 1]>'
    functions = [f"{header} F0(y) => (y) {{ }}"] + [
        f"{header} F{n + 1}(x) => (y) {{ a = local.F{n}(x) b = local.F{n}(a) y = local.F{n}(b) }}"
        for n in range(depth)
    ]
    proto = model(13, IMAGES, f"y = local.F{depth}(x)", functions=" ".join(functions))
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.import_model(saved(proto))


def test_choices_on_values_may_not_nest_without_limit(saved):
    body = "y0 = Neg(x)"
    for n in range(12):
        branches = f"then_branch = a () => (float[n] y{n}) {{ {body} }}, else_branch = b () => "
        body = f"y{n + 1} = If(c) <{branches} (float[n] z) {{ z = Abs(x) }}>"
    with pytest.raises(mx.MXNetError, match="nested more than 3 deep"):
        mx.onnx.import_model(saved(model(13, "float[n] x, bool c", body, "y12")))


def test_a_length_that_is_used_over_and_over_stays_small(saved):
    body = "s0 = Shape(x) " + " ".join(f"s{n + 1} = Max(s{n}, s{n})" for n in range(60))
    proto = model(13, "float[n] x", f"{body} y = Reshape(x, s60)")
    assert mx.onnx.import_to_gluon(saved(proto))(nd.ones(3)).shape == (3,)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_fuzzed_files_are_imported_or_plainly_refused():
    command = [sys.executable, Path(__file__).with_name("onnx_fuzzer.py"), "300"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "300 files, 0 faults" in done.stdout, done.stdout + done.stderr
