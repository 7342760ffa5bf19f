"""Hostile files cost little, and a save that fails or is killed loses nothing."""

import errno
import gzip
import json
import os
import stat
import struct
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
from support import assert_close

import opgraft as mx
from opgraft import gluon, nd, sym
from opgraft._codegen import disk_cache
from opgraft._formats import files, mnist, symbol_json
from opgraft.cli import main
from opgraft.gluon.contrib import estimator

TESTS = Path(__file__).parent
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, limits or file modes")


def in_child(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


# Loading.


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_fuzzed_files_load_or_are_plainly_refused():
    assert "2000 files, 0 faults" in in_child(TESTS / "file_fuzzer.py", 2000)


def test_compressed_data_may_not_grow_out_of_proportion(tmp_path, monkeypatch):
    arrays, digits = tmp_path / "zeros.npz", tmp_path / "digits.gz"
    numpy.savez_compressed(arrays, x=numpy.zeros(2**18))
    digits.write_bytes(gzip.compress(struct.pack(">2I", 0x801, 2**21) + bytes(2**21)))
    assert nd.load(arrays)["x"].shape == (2**18,)
    assert mnist.read_idx(digits, 1).shape == (2**21,)
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED", 2**20)
    with pytest.raises(mx.MXNetError, match=r"zeros\.npz: .* would unpack to 2097"):
        nd.load(arrays)
    with pytest.raises(mx.MXNetError, match=r"digits\.gz: .* would unpack to 2097"):
        mnist.read_idx(digits, 1)


def test_an_archive_cannot_use_the_same_bytes_for_many_members(tmp_path):
    path = tmp_path / "arrays.npz"
    numpy.savez(path, x=numpy.zeros(1000))
    with zipfile.ZipFile(path, "a") as archive:
        archive.filelist *= 3
        archive.comment = b"so that the directory is written again"
    with pytest.raises(mx.MXNetError, match="members are larger than it is"):
        nd.load(path)


def test_errors_name_the_place(tmp_path):
    path = tmp_path / "arrays"
    nd.save(path, {"a": nd.ones(2), "b": nd.ones(20)})
    whole = path.read_bytes()
    with pytest.raises(mx.MXNetError, match="array 1 of 2, which starts at offset 64"):
        nd.load_frombuffer(whole[:120])
    with pytest.raises(mx.MXNetError, match="same name"):
        nd.load_frombuffer(whole[:-1] + b"a")
    numpy.savez(tmp_path / "arrays.npz", good=[1], bad=["text"])
    with pytest.raises(mx.MXNetError, match=r"in bad\.npy"):
        nd.load(tmp_path / "arrays.npz")


def graph(*nodes):
    nodes = [{"op": "null", "name": "x", "inputs": []}, *nodes]
    version = {"mxnet_version": ["int", 10901]}
    return {"nodes": nodes, "heads": [[len(nodes) - 1, 0]], "attrs": version}


def node(op, **attrs):
    return {"op": op, "name": "y", "inputs": [[0, 0]], "attrs": attrs}


def nested(depth, innermost):
    for _ in range(depth):
        wiring = {f"{part}_input_locs": "(0,)" for part in ("cond", "then", "else")}
        choice = node("_cond", num_outputs="1", **wiring)
        innermost = graph(choice | {"subgraphs": [graph(), graph(), innermost]})
    return innermost


@pytest.mark.parametrize(
    ("hostile", "cause"),
    [
        (nested(33, graph()), "nested more than 32 deep"),
        (nested(2, graph(node("exp") | {"inputs": [[1, 0]]})), r"cycle \(in node 1"),
        (nested(2, graph(node("unheard_of"))), "no operator 'unheard_of'"),
        (graph(node("split_v2", indices_or_sections="9999999999")), "cannot have"),
        (graph(node("_plus_scalar", scalar="range(9999999999)")), "not a value"),
        (graph(node("multi_sgd_update", num_weights="9999999999")), "cannot have"),
        (graph(node("_plus_scalar", scalar="array(range(99), 'int8', -1)")), "not a value"),
        (
            graph(
                *[
                    node(
                        "opgraft.exp",
                        opgraft_arguments="{'data': input(0)}",
                        opgraft_outputs="65536",
                    )
                ]
                * 65
            ),
            "more than 4194304 outputs",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_graphs_past_the_limits_are_refused(hostile, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        sym.load_json(json.dumps(hostile))


def test_graphs_within_the_limits_run(monkeypatch, interpreted_by_default):
    deep = sym.load_json(json.dumps(nested(8, graph(node("_plus_scalar", scalar="1")))))
    assert sym.load_json(json.dumps(nested(32, graph()))).list_arguments() == ["x"]
    assert_close(deep.eval(x=nd.zeros(1))[0], [1])
    chain = graph(*(node("_plus_scalar", scalar="1") | {"inputs": [[n, 0]]} for n in range(2000)))
    assert_close(sym.load_json(json.dumps(chain)).eval(x=nd.zeros(1))[0], [2000])
    monkeypatch.setattr(symbol_json, "_MOST_NODES", 2000)
    with pytest.raises(mx.MXNetError, match="2001 nodes, and the limit is 2000"):
        sym.load_json(json.dumps(chain))


def test_inspect_finds_an_operator_that_a_subgraph_lacks(tmp_path, capsys):
    path = tmp_path / "model-symbol.json"
    path.write_text(json.dumps(nested(2, graph(node("unheard_of")))))
    assert main(["inspect", str(path)]) == 1
    assert "unheard_of x1" in capsys.readouterr().out


def test_the_command_line_tells_of_an_interrupted_save(tmp_path, capsys):
    (tmp_path / "model-symbol.json.previous").touch()
    assert main(["inspect", str(tmp_path / "model")]) == 1
    assert "A save was interrupted" in capsys.readouterr().err


def test_an_array_that_cannot_be_stored_changes_no_weight():
    parameters = gluon.ParameterDict()
    first = parameters.get("first", shape=(2,), init="ones")
    parameters.get("second", shape=(0, 0), allow_deferred_init=True)
    parameters.initialize()
    vast = nd.sparse.zeros("row_sparse", (2**40, 2**20))
    with pytest.raises(mx.MXNetError, match="second in the dict cannot be stored"):
        parameters.load_dict({"first": nd.zeros(2), "second": vast})
    assert_close(first.data(), [1, 1])


def test_a_state_that_does_not_fit_changes_no_weight_of_a_module(tmp_path):
    module = mx.mod.Module(sym.BatchNorm(sym.var("data"), name="norm"), label_names=None)
    module.bind([("data", (1, 2))])
    module.init_params()
    shapes = {"arg:norm_gamma": 2, "arg:norm_beta": 2, "aux:norm_moving_mean": 2}
    shapes["aux:norm_moving_var"] = 3
    nd.save(tmp_path / "file", {name: nd.full(size, 7) for name, size in shapes.items()})
    with pytest.raises(mx.MXNetError, match="norm_moving_var"):
        module.load_params(tmp_path / "file")
    assert_close(module._exec_group.execs[0].arg_dict["norm_gamma"], [1, 1])


def test_a_trainer_refuses_the_states_of_another_model(tmp_path):
    def trainer(units):
        return gluon.Trainer(gluon.nn.Dense(units, in_units=3).collect_params(), "adam")

    trainer(1).save_states(tmp_path / "states")
    with pytest.raises(mx.MXNetError, match=r"another model.*\(1,\), not \(2,\)"):
        trainer(2).load_states(tmp_path / "states")


# Saving.


def export(prefix, activation, weight, epoch=0):
    net = gluon.nn.Dense(1, activation, use_bias=False, in_units=1, prefix="net_")
    net.initialize(mx.init.Constant(weight))
    net.export(prefix, epoch, inputs=nd.ones((1, 1)))


def checkpoint(prefix, activation, weight, epoch=0):
    product = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="net")
    symbol = sym.Activation(product, activation, name="out")
    mx.model.save_checkpoint(prefix, epoch, symbol, {"net_weight": nd.full((1, 1), weight)}, {})


def prediction(prefix):
    model = gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
    return model(nd.ones((1, 1))).asscalar()


def stop_at(step, stop, monkeypatch):
    """Call `stop` before the given one of the steps that change the disk."""
    steps = iter(range(100))

    def counted(function):
        return lambda *args: stop() if next(steps) == step else function(*args)

    for name in "fsync", "replace":
        monkeypatch.setattr(os, name, counted(getattr(os, name)))


@pytest.mark.parametrize("save", [export, checkpoint])
@pytest.mark.parametrize("step", range(6))
def test_a_save_that_fails_leaves_the_old_model(tmp_path, monkeypatch, save, step):
    def interrupt():
        raise KeyboardInterrupt

    save(tmp_path / "m", "relu", 2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    stop_at(step, interrupt, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path / "m", "softsign", 3)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    save(tmp_path / "m", "softsign", 3)
    assert (prediction(tmp_path / "m"), set(tmp_path.iterdir())) == (0.75, set(before))


@pytest.mark.parametrize("save", [export, checkpoint])
@pytest.mark.parametrize(("activation", "steps"), [("softsign", 6), ("relu", 2)])
def test_a_kill_never_pairs_old_and_new_files(tmp_path, monkeypatch, save, activation, steps):
    def as_left():
        left.update({path.name: path.read_bytes() for path in folder.iterdir()})
        raise KeyboardInterrupt

    for step in range(steps):
        folder, left = tmp_path / str(step), {}
        folder.mkdir()
        save(folder / "m", "relu", 2)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            stop_at(step, as_left, patch)
            save(folder / "m", activation, 3)
        (folder := folder / "killed").mkdir()
        for name, contents in left.items():
            (folder / name).write_bytes(contents)
        if "m-symbol.json" not in left:
            assert activation != "relu"  # With the same graph, one rename does it all.
            with pytest.raises(mx.MXNetError, match=r"interrupted.*remove \.previous"):
                prediction(folder / "m")
            for path in folder.glob("*.previous"):
                path.replace(path.with_suffix(""))
        assert prediction(folder / "m") == 2


def save_block(prefix, size):
    net = gluon.nn.Dense(size, in_units=1, prefix=f"net{size}_")
    net.initialize(mx.init.One())
    net.save(prefix)


def save_buckets(prefix, size):
    def generate(_key):
        return sym.FullyConnected(sym.var("data"), num_hidden=size, name="net"), ["data"], []

    module = mx.mod.BucketingModule(generate, 2)
    module.bind([("data", (2, 1))])
    module.init_params(mx.init.One())
    module.switch_bucket(1, [("data", (1, 1))])
    module.save_checkpoint(prefix, 0)


@pytest.mark.parametrize(("save", "steps"), [(save_block, 6), (save_buckets, 9)])
def test_a_group_of_files_is_never_part_old_and_part_new(tmp_path, monkeypatch, save, steps):
    def visible():
        paths = set(tmp_path.glob("m*")) - set(tmp_path.glob("*.previous"))
        return {(path.name, path.read_bytes()) for path in paths}

    def as_left():
        left.append(visible())
        raise KeyboardInterrupt

    save(tmp_path / "m", 1)
    old, left = visible(), []
    for step in range(steps):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            stop_at(step, as_left, patch)
            save(tmp_path / "m", 2)
        assert visible() == old
    save(tmp_path / "m", 2)
    assert all(each <= old or each <= visible() for each in left)


def test_an_estimator_resumes_after_a_kill_between_its_files(tmp_path, monkeypatch):
    def fit():
        net = gluon.nn.Dense(2, in_units=1)
        net.initialize()
        trainer = gluon.Trainer(net.collect_params(), "adam")
        saver = estimator.CheckpointHandler(str(tmp_path), resume_from_checkpoint=True)
        data = gluon.data.DataLoader(gluon.data.ArrayDataset(nd.ones((2, 1)), nd.ones(2)), 2)
        loss = gluon.loss.SoftmaxCrossEntropyLoss()
        estimator.Estimator(net, loss, trainer=trainer).fit(data, epochs=2, event_handlers=[saver])

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        stop_at(2, sys.exit, patch)
        fit()
    fit()
    assert len(list(tmp_path.glob("*.params"))) == len(list(tmp_path.glob("*.states"))) == 2


def test_records_can_be_read_before_their_writer_closes(tmp_path):
    paths = tmp_path / "index", tmp_path / "records"
    with mx.recordio.MXIndexedRecordIO(*paths, "w") as writer:
        writer.write_idx(7, b"kept")
        with mx.recordio.MXIndexedRecordIO(*paths, "r") as reader:
            assert reader.read_idx(7) == b"kept"


@pytest.mark.parametrize("save", [export, checkpoint])
def test_checkpoints_that_lose_their_graph_are_announced(tmp_path, save):
    save(tmp_path / "m", "relu", 2, epoch=1)
    save(tmp_path / "m", "relu", 3, epoch=2)
    with pytest.warns(UserWarning, match=r"another graph than .*m-0002\.params"):
        save(tmp_path / "m", "tanh", 3, epoch=1)


@posix_only
def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    path = tmp_path / "arrays"
    nd.save(path, nd.ones(2))
    program = f"""
import resource, opgraft as mx
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
writer = mx.recordio.MXRecordIO({str(tmp_path / "records")!r}, "w")
for save in lambda: mx.nd.save({str(path)!r}, mx.nd.ones(9999)), lambda: writer.write(bytes(2000)):
    try:
        save()
    except OSError as error:
        print(error.errno, error.filename)
"""
    assert in_child("-B", "-c", program).split() == [
        *map(str, (errno.EFBIG, path, errno.EFBIG, tmp_path / "records"))
    ]
    assert_close(nd.load(path)[0], [1, 1])
    assert sorted(each.name for each in tmp_path.iterdir()) == ["arrays", "records"]
    assert (tmp_path / "records").read_bytes() == b""


@posix_only
def test_a_save_keeps_a_files_mode_and_its_links(tmp_path):
    path, link = tmp_path / "arrays", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    nd.save(link, nd.ones(2))
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert_close(nd.load(path)[0], [1, 1])


# The kernel cache.

KEY = disk_cache.key_of("a kernel")


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGRAFT_CACHE_DIR", str(tmp_path))
    disk_cache.store(KEY, b"code")
    assert disk_cache.load(KEY) == b"code"
    return tmp_path / "kernels"


@posix_only
def test_code_that_others_could_have_written_is_not_used(kernels):
    for path, private in (kernels / KEY, 0o600), (kernels, 0o700):
        assert stat.S_IMODE(path.stat().st_mode) == private
        path.chmod(private | 0o020)
        assert disk_cache.load(KEY) is None
        path.chmod(private)


@pytest.mark.parametrize("place", [f"kernels/{KEY}", "~nobody-by-this-name"], ids=["file", "home"])
def test_an_unusable_cache_is_only_empty(kernels, monkeypatch, place):
    monkeypatch.chdir(kernels.parent)
    monkeypatch.setenv("OPGRAFT_CACHE_DIR", place)
    disk_cache.store(KEY, b"other code")
    assert disk_cache.load(KEY) is None


def test_a_failed_store_leaves_nothing_behind(kernels):
    other = disk_cache.key_of("another")
    (kernels / other).mkdir()
    disk_cache.store(other, b"code")
    assert {path.name for path in kernels.iterdir()} == {KEY, other}


def test_concurrent_writers_never_show_half_an_entry(kernels):
    def rewrite(code):
        seen = set()
        for _ in range(20):
            disk_cache.store(KEY, code)
            seen.add(disk_cache.load(KEY))
        return seen

    codes = [bytes([n]) * 10**5 for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(rewrite, codes)) <= set(codes)


def test_pruning_drops_only_the_oldest_entries(kernels, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MOST_FILES", 1)
    for name in "notes.txt", KEY:
        (kernels / name).touch()
        os.utime(kernels / name, (0, 0))
    disk_cache.store("0" * 64, b"code")
    assert {path.name for path in kernels.iterdir()} == {"notes.txt", "0" * 64}
