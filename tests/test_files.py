"""Array files, symbol JSON and parameter files. Those in files/ are from the first release."""

import io
import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy
import pytest
import scipy.sparse
from support import assert_close, draw

import opgraft as mx
from opgraft import gluon, nd, np, npx, sym
from opgraft.gluon import nn

FILES = Path(__file__).parent / "files"
MATRIX = [[0, 1.5], [0, 0], [2, 3]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("name", ["arrays.nd", "arrays.npz"])
def test_arrays_from_the_first_release_load(name):
    arrays = nd.load(FILES / name)
    assert [x.stype for x in arrays.values()] == [
        "default",
        "default",
        "csr",
        "row_sparse",
        "default",
    ]
    for key in "dense", "csr", "rows":
        assert_close(arrays[key], MATRIX)
    assert arrays["größe"].dtype == numpy.int64
    assert_close(arrays["scalar"], 7)


def test_a_model_from_the_first_release_runs():
    model = gluon.SymbolBlock.imports(
        FILES / "model-symbol.json", "data", FILES / "model-0000.params"
    )
    result = model(np.array([[1, 2, 3], [0, 0, 0], [4, 0, 0]]))
    assert_close(result["scaled"] * 3, [[-2, 12], [1, 0], [1, 8]])
    assert_close(result["kept"], [3, 4])


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int16", "uint64", "bool"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_any_dtype_and_shape_round_trips(tmp_path, dtype, shape):
    values = numpy.asarray(abs(draw(*shape)) * 9).astype(dtype)
    npx.save(tmp_path / "a", [np.array(values)])
    npx.save(tmp_path / "a.npy", np.array(values))
    npx.savez(tmp_path / "a.npz", np.array(values))
    for loaded in (
        npx.load(tmp_path / "a")[0],
        npx.load(tmp_path / "a.npy"),
        npx.load(tmp_path / "a.npz")["arr_0"],
    ):
        assert (type(loaded), loaded.dtype) == (np.ndarray, dtype)
        numpy.testing.assert_array_equal(loaded.asnumpy(), values, strict=True)
        loaded[...] = 1


def test_files_of_numpy_and_scipy_load(tmp_path):
    values = numpy.asfortranarray(draw(2, 3, dtype=">f8"))
    numpy.savez_compressed(tmp_path / "dense.npz", x=values)
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(MATRIX))
    assert_close(nd.load(tmp_path / "dense.npz")["x"], values)
    assert_close(nd.load(tmp_path / "sparse.npz")[""], MATRIX)


def container(record):
    return struct.pack("<3Q", 0x112, 0, 1) + record + struct.pack("<Q", 0)


@pytest.mark.parametrize(
    "record",
    [
        struct.pack("<2I3i2f", 1, 2, 2, 0, 0, 1, -2),
        struct.pack("<Iiq3i2f", 0xF993FAC8, 1, 2, 1, 0, 0, 1, -2),
        struct.pack("<Iiiq3i2H", 0xF993FAC9, 0, 1, 2, 1, 0, 12, 0x3F80, 0xC000),
    ],
    ids=["oldest, from a GPU", "V1", "bfloat16"],
)
def test_older_records_load(record):
    (array,) = nd.load_frombuffer(container(record))
    assert array.dtype == numpy.float32
    assert_close(array, [1, -2])


@pytest.mark.parametrize("name", ["arrays.nd", "arrays.npz"])
def test_damage_anywhere_gives_a_plain_error(name):
    whole = (FILES / name).read_bytes()
    for size in range(0, len(whole), 7):
        with pytest.raises(mx.MXNetError, match="cannot load"):
            nd.load_frombuffer(whole[:size])
    refused = 0
    for place in range(0, len(whole), 5):
        try:
            nd.load_frombuffer(whole[:place] + b"\x7f" + whole[place + 1 :])
        except mx.MXNetError:
            refused += 1
    assert refused > 20


def npy(array, **options):
    file = io.BytesIO()
    numpy.save(file, array, **options)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "HTML"),
        (pickle.dumps([1]), "pickle"),
        (b'{"nodes": []}', "JSON, perhaps a symbol"),
        (zipped(weights=b"1"), "other things than arrays"),
        (npy(numpy.array([{}]), allow_pickle=True), "never objects"),
        (npy(numpy.ones(1)).replace(b"(1,), }" + b" " * 14, b"(100000000000000,), }"), "cut short"),
        (container(struct.pack("<Iiiq3i", 0xF993FAC9, 0, 1, 2**60, 1, 0, 0)), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_and_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(mx.MXNetError, match=f"cannot load {path}: .*{cause}"):
        nd.load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def fail(_descriptor):
        raise OSError("the disk is full")

    nd.save(path, nd.ones(2))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="full"):
        nd.save(path, nd.zeros(2))
    assert list(path.parent.iterdir()) == [path]
    assert_close(nd.load(path)[0], [1, 1])


# Symbols.


def graph(*nodes, version=10901):
    nodes = [{"op": "null", "name": "x", "inputs": []}, *nodes]
    attrs = {"attrs": {"mxnet_version": ["int", version]}} if version else {}
    return json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0]], **attrs})


def node(op, inputs=((0, 0),), **attrs):
    return {"op": op, "name": "y", "inputs": inputs, "attrs": attrs}


CLASSIC, NUMPY = sym.var("x"), sym.var("x").as_np_ndarray()


@pytest.mark.parametrize(
    ("symbol", "op", "attrs"),
    [
        (2 - CLASSIC, "_rminus_scalar", {"scalar": "2"}),
        (CLASSIC * numpy.float32(0.5), "_mul_scalar", {"scalar": "0.5"}),
        (sym.concat(CLASSIC, CLASSIC, dim=0), "Concat", {"dim": "0", "num_args": "2"}),
        (sym.cast(CLASSIC, numpy.float16), "Cast", {"dtype": "float16"}),
        (sym.reshape(CLASSIC, [numpy.int64(3), -1]), "Reshape", {"shape": "(3, -1)"}),
        (NUMPY.clip(0, 1), "_npi_clip", {"a_min": "0", "a_max": "1"}),
        (sym.np.fmod(2, NUMPY), "_npi_rfmod_scalar", {"scalar": "2", "is_int": "True"}),
        (NUMPY / 2, "_npi_true_divide_scalar", {"scalar": "2", "is_int": "True"}),
        (NUMPY.sum(axis=1), "_np_sum", {"axis": "1", "keepdims": "False"}),
        (NUMPY.reshape(-1, 2), "_np_reshape", {"newshape": "(-1, 2)"}),
        (sym.npx.reshape(NUMPY, (-5,)), "_npx_reshape", {"newshape": "(-5,)"}),
        (NUMPY[1:], "slice", {"begin": "(1,)", "end": "(None,)", "step": "(None,)"}),
        (sym.np.einsum("ij->j", NUMPY), "_npi_einsum", {"subscripts": "ij->j", "num_args": "1"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_calls_are_spelled_as_in_mxnet(symbol, op, attrs):
    last, x = json.loads(symbol.tojson())["nodes"][-1], nd.array(draw(2, 3))
    assert (last["op"], last["attrs"]) == (op, attrs)
    assert_close(sym.load_json(symbol.tojson()).eval(x=x)[0], symbol.eval(x=x)[0])


@pytest.mark.parametrize(
    "symbol",
    [
        NUMPY[[1, 0]],
        NUMPY[(1, 0)],
        NUMPY[..., None, ::-2],
        NUMPY[NUMPY > 0],
        NUMPY * True,
        sym.np.take(sym.np.tile(NUMPY, 999), range(5000)),
        NUMPY + numpy.array([1, 2, numpy.inf]),
        sym.np.where(NUMPY > 0, 1, 2j),
        sym.np.take(NUMPY, [4]),
        sym.np.full_like(NUMPY, 0.1, dtype=float),
    ],
)
def test_calls_that_mxnet_cannot_spell_round_trip(symbol):
    x = np.array(draw(2, 3))
    loaded, expected = (each.eval(x=x)[0] for each in (sym.load_json(symbol.tojson()), symbol))
    numpy.testing.assert_array_equal(loaded.asnumpy(), expected.asnumpy(), strict=True)


def test_a_dtype_that_mxnet_would_ignore_is_kept_from_it():
    text = sym.np.exp(NUMPY, dtype="float64").tojson()
    assert json.loads(text)["nodes"][-1]["op"] == "opgraft._npi_exp"
    assert sym.load_json(text).eval(x=np.ones(1))[0].dtype == "float64"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_survives_an_editor(path, encoding):
    symbol = sym.FullyConnected(sym.var("größe"), num_hidden=3)
    text = json.dumps(json.loads(symbol.tojson()), indent=8, sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert sym.load(path).tojson() == symbol.tojson()


def test_the_oldest_json_is_upgraded():
    param = {"num_hidden": "2L", "no_bias": "false"}
    old = {"op": "FullyConnected", "name": "fc", "inputs": [[0, 0]], "param": param}
    old.update(attr={"weight_lr_mult": "2", "ctx_group": "a"}, backward_source_id=-1)
    symbol = sym.load_json(graph(old, version=None))
    assert symbol.list_arguments() == ["x", "fc_weight", "fc_bias"]
    own = {"ctx_group": "a", "lr_mult": "2"}
    assert symbol.attr_dict()["fc_weight"] == own | {f"__{key}__": own[key] for key in own}
    norm = sym.load_json(graph(node("BatchNorm", gamma_ctx_group="b"), version=None))
    assert json.loads(norm.attr_dict()["y_moving_var"]["__init__"])[0] == "one"
    assert norm.attr_dict()["y_gamma"] == {"__ctx_group__": "b", "ctx_group": "b"}
    assert sym.load_json(graph(node("argmax", axis="-1"), version=904)).infer_shape((2, 3))[1] == [
        (1,)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (graph(node("exp"))[:-9], "cut short"),
        ("[" * 10**5, "not JSON"),
        ("[]", "no symbol"),
        (graph(node("exp", [[1, 0]])), "cycle"),
        (graph(node("exp", [[0, 1]])), "no output 1"),
        (graph(node("exp", [[0, 0], [0, 0]])), "takes 1 inputs"),
        (graph(node("FullyConnected", num_hidden="2")), "lacks its input weight"),
        (graph(node("exp", colour="red")), "no attribute 'colour'"),
        (graph(node("expand_dims")), "axis"),
        (graph(node("split", num_outputs=str(10**12))), "cannot have"),
        (graph(node("_plus_scalar", scalar="__import__('os').getpid()")), "not a value"),
        (graph(node("FullyConected")), "nearest names are FullyConnected.*library.load"),
        (graph(node("numpy.load")), "no operator"),
        (graph(node("Custom", op_type="unheard_of")), "operator.register"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_graphs_are_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(mx.MXNetError, match=f"cannot load {path}: .*{cause}"):
        sym.load(path)


# Parameters.


def network(width=3, prefix="net_"):
    net = nn.HybridSequential(prefix=prefix)
    with net.name_scope():
        net.add(nn.Dense(4), nn.Dense(width))
    return net


def trained(**options):
    net = network(**options)
    net.initialize()
    net.hybridize()
    net(nd.ones((1, 2)))
    return net


@pytest.mark.parametrize("kind", ["paths", "names", "stripped names", "export"])
def test_parameters_load_under_any_kind_of_name(path, kind):
    net, x = trained(), nd.array(draw(5, 2))
    if kind == "paths":
        net.save_parameters(path)
    elif kind == "export":
        path = net.export(path)[1]
    else:
        net.collect_params().save(path, "net_" if kind == "stripped names" else "")
    for other in network(), trained():
        other.load_parameters(path)
        assert_close(other(x), net(x))


def test_a_file_that_does_not_fit_changes_nothing(path):
    net, x = trained(), nd.ones((1, 2))
    before = net(x)
    trained(width=5).save_parameters(path)
    with pytest.raises(mx.MXNetError, match=rf"1.weight in {path} has shape \(5, 4\)"):
        net.load_parameters(path)
    with pytest.raises(mx.MXNetError, match=r"no array for 0.weight.*allow_missing"):
        net.load_dict({"1.bias": nd.ones(3)})
    with pytest.raises(mx.MXNetError, match="ignore_extra"):
        net.load_dict({"1.bias": nd.ones(3), "other": nd.ones(3)}, allow_missing=True)
    with pytest.raises(mx.MXNetError, match="cast_dtype"):
        net.load_dict({"1.bias": nd.ones(3, dtype="float64")}, allow_missing=True)
    assert_close(net(x), before)


@pytest.mark.parametrize(("source", "dtype"), [("current", "float32"), ("saved", "float64")])
def test_dtypes_are_converted_on_request(path, source, dtype):
    net, other = trained(), trained(prefix="other_")
    net.cast("float64")
    net.collect_params().save(path, "net_")
    other.collect_params().load(path, restore_prefix="other_", cast_dtype=True, dtype_source=source)
    assert other[0].weight.data().dtype == numpy.dtype(dtype)
    assert_close(other[0].weight.data(), net[0].weight.data())


def test_a_shared_parameter_is_saved_once_on_request(path):
    net, layer = nn.Sequential(), nn.Dense(2, use_bias=False, in_units=2)
    net.add(layer, layer)
    net.initialize()
    net.save_parameters(path, deduplicate=True)
    assert list(nd.load(path)) == ["0.weight"]
    net.load_parameters(path)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_a_sparse_array_with_mxnets_stale_count_loads(tmp_path, stype):
    dense = [[0, 1, 0], [0, 0, 0], [2, 0, 3]]
    nd.save(tmp_path / "a", [nd.array(dense).tostype(stype)])
    whole = (tmp_path / "a").read_bytes()
    stale = (
        whole[:36] + bytes(8) + whole[44:]
    )  # After the file's header, a version, stype and rank.
    assert nd.load_frombuffer(stale)[0].asnumpy().tolist() == dense
    with pytest.raises(mx.MXNetError, match="damaged"):
        nd.load_frombuffer(stale[:-16] + (3).to_bytes(8, "little") + stale[-8:])


def test_an_empty_classic_array_is_saved_as_mxnet_reads_it(tmp_path):
    for name, rows in ("empty", 0), ("full", 2):
        nd.save(tmp_path / name, [nd.zeros((rows, 3), dtype="int32")])
    versions = {(tmp_path / name).read_bytes()[24:28] for name in ("empty", "full")}
    assert versions == {(0xF993FAC9).to_bytes(4, "little")}
    (loaded,) = nd.load(tmp_path / "empty")
    assert (loaded.shape, loaded.dtype) == ((0, 3), numpy.int32)
