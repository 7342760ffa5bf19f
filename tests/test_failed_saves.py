"""A full disk, an error or a restart costs none of what was saved before."""

import contextlib
import gzip
import io
import os
import subprocess
import sys
import zipfile

import numpy
import pytest
from support import assert_close

import opgraft as mx
from opgraft import gluon, nd, np, npx, sym
from opgraft.gluon.contrib import estimator
from opgraft.recordio import MXIndexedRecordIO, MXRecordIO


@contextlib.contextmanager
def disk_full_at(size):
    """A scope that must fail, since no file can grow past `size` bytes in it."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


# Arrays.

SAVERS = [
    (np.save, "a"),
    (numpy.save, "a.npy"),
    (np.savez, "a"),
    (np.savez_compressed, "a.npz"),
    (np.savetxt, "a.txt"),
    (np.savetxt, "a.gz"),
    (np.savetxt, "a.bz2"),
    (np.savetxt, "a.xz"),
    (npx.save, "a.npy"),
    (npx.savez, "a.npz"),
    (nd.save, "a"),
]


@pytest.mark.parametrize(("save", "name"), SAVERS)
@pytest.mark.parametrize("length", [100, 5000], ids=["within a buffer", "beyond it"])
def test_a_full_disk_leaves_the_old_array(tmp_path, save, name, length):
    save(tmp_path / name, np.ones(3))
    before = contents(tmp_path)
    with disk_full_at(200):
        save(tmp_path / name, np.sqrt(np.arange(length)))
    assert contents(tmp_path) == before


def test_a_bad_argument_leaves_the_old_text(tmp_path):
    np.savetxt(tmp_path / "a", np.ones(2), "%d")
    with pytest.raises(ValueError, match="1D or 2D"):
        np.savetxt(tmp_path / "a", np.ones((2, 2, 2)))
    assert (tmp_path / "a").read_text() == "1\n1\n"


def test_files_get_numpys_names_and_contents(tmp_path):
    def save_all(module, folder):
        x = module.arange(6, dtype="int32").reshape(2, 3)
        folder.mkdir()
        module.save(file=folder / "a.b", arr=x)
        module.savez(str(folder / "c"), x, write=x)
        module.savez_compressed(folder / "d.npz", y=x)
        module.savetxt(folder / "e", x, "%d", ";", "\n", "\xe9", "", "#", "utf-16")
        module.savetxt(fname=folder / "f.gz", X=x, header="\xe9", encoding="latin-1")
        module.save(stream := io.BytesIO(), x)
        found = contents(folder) | {"stream": stream.getvalue()}
        for name in "c.npz", "d.npz":
            with zipfile.ZipFile(folder / name) as archive:
                found[name] = [(m.filename, m.CRC, m.compress_type) for m in archive.infolist()]
        return found | {"f.gz": (found["f.gz"][10:12], gzip.decompress(found["f.gz"]))}

    assert save_all(np, tmp_path / "ours") == save_all(numpy, tmp_path / "numpys")


# Records.


def indexed(folder, flag, **options):
    return MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", flag, **options)


def records_in(folder, **options):
    with indexed(folder, "r", **options) as reader:
        in_turn = list(iter(reader.read, None))
        assert in_turn == [reader.read_idx(key) for key in reader.keys]
        return in_turn


@pytest.fixture
def old_records(tmp_path):
    with indexed(tmp_path, "w") as writer:
        writer.write_idx(0, b"old")
    return contents(tmp_path)


@pytest.mark.parametrize(
    ("key", "record"), [("k", bytes(99)), ("k" * 99, b"b")], ids=["rec", "idx"]
)
def test_a_failed_record_is_in_neither_file_and_can_be_written_again(tmp_path, key, record):
    with indexed(tmp_path, "w", key_type=str) as writer:
        writer.write_idx("first", b"a")
        before = contents(tmp_path)
        with disk_full_at(50):
            writer.write_idx(key, record)
        assert (contents(tmp_path), writer.keys) == (before, ["first"])
        writer.write_idx(key, record)
        with pytest.raises(mx.MXNetError, match="tab or a line break"):
            writer.write_idx("two\nlines", b"c")
    assert records_in(tmp_path, key_type=str) == [b"a", record]


@pytest.mark.parametrize("index", ["no folder/a.idx", "."])
def test_an_index_that_cannot_be_opened_leaves_the_old_records(tmp_path, old_records, index):
    with pytest.raises(OSError, match=r"folder|directory|denied"):
        MXIndexedRecordIO(tmp_path / index, tmp_path / "a.rec", "w")
    assert contents(tmp_path) == old_records


def test_a_writer_that_stores_nothing_gives_the_old_records_back(tmp_path, old_records):
    writer = indexed(tmp_path, "w")
    with disk_full_at(50):
        writer.write_idx(0, bytes(99))
    writer.close()
    assert contents(tmp_path) == old_records


def test_old_records_are_kept_until_a_writer_finishes(tmp_path, old_records):
    for _ in range(2):
        with pytest.raises(KeyError), indexed(tmp_path, "w") as writer:
            writer.write_idx(0, b"part")
            raise KeyError
        assert records_in(tmp_path) == [b"part"]
        assert {name: contents(tmp_path)[f"{name}.previous"] for name in old_records} == old_records
    with indexed(tmp_path, "w") as writer:
        writer.write_idx(0, b"new")
    assert (records_in(tmp_path), contents(tmp_path).keys()) == ([b"new"], old_records.keys())


@pytest.mark.parametrize(("ending", "left"), [("pass", 2), ("1 / 0", 4)])
def test_a_program_need_not_close_its_writer(tmp_path, old_records, ending, left):
    program = f"""
import opgraft as mx
writer = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
writer.write_idx(0, b"new")
{ending}
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert (records_in(tmp_path), len(contents(tmp_path))) == ([b"new"], left)


@pytest.mark.skipif(os.name != "posix", reason="renames an open file")
def test_records_can_be_rewritten_from_their_own_file(tmp_path, old_records):
    (path := tmp_path / "a.rec").chmod(0o600)
    with MXRecordIO(path, "r") as reader, MXRecordIO(path, "w") as writer:
        writer.write(reader.read() * 2)
    assert (MXRecordIO(path, "r").read(), path.stat().st_mode & 0o777) == (b"oldold", 0o600)


# Checkpoints.


def test_a_modules_weights_are_not_replaced_without_their_states(tmp_path):
    net = sym.LinearRegressionOutput(sym.FullyConnected(sym.var("data"), num_hidden=1), name="y")
    module = mx.mod.Module(net, label_names=["y_label"])
    data = mx.io.NDArrayIter(nd.ones((2, 500)), {"y_label": nd.ones((2, 1))}, 2)
    save = mx.callback.module_checkpoint(module, tmp_path / "m", save_optimizer_states=True)
    options = {"num_epoch": 1, "optimizer": "adam", "eval_metric": "mse"}
    module.fit(data, epoch_end_callback=save, **options)
    before = contents(tmp_path)
    module.forward_backward(next(data))
    module.update()
    with disk_full_at(len(before["m-0001.params"])):
        save(0)
    assert contents(tmp_path) == before


def fitting(folder, target, **options):
    """A function that trains a bias towards `target`, saving checkpoints."""
    net = gluon.nn.Dense(1, in_units=1)
    net.initialize("zeros")
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    model = estimator.Estimator(net, gluon.loss.L2Loss(), mx.metric.MSE(), trainer=trainer)
    saver = estimator.CheckpointHandler(folder, "m", model.train_metrics[0], **options)
    data = gluon.data.DataLoader(gluon.data.ArrayDataset(nd.zeros((2, 1)), nd.full(2, target)), 2)
    return lambda epochs: model.fit(data, epochs=epochs, event_handlers=[saver])


def test_an_estimators_weights_are_not_replaced_without_their_states(tmp_path):
    fitting(tmp_path, 1, save_best=True)(1)
    before = contents(tmp_path)
    with disk_full_at(len(before["m-best.params"])):
        fitting(tmp_path, -1, save_best=True)(1)
    assert contents(tmp_path) == before


def test_the_best_checkpoint_is_replaced_only_by_a_better_one_after_resuming(tmp_path):
    def best_after(epochs, target):
        fitting(tmp_path, target, save_best=True, resume_from_checkpoint=True)(epochs)
        return nd.load(tmp_path / "m-best.params")["bias"]

    best = best_after(2, target=1)
    assert_close(best_after(3, target=50), best)
    assert_close(best_after(4, target=50), best)
    assert best_after(5, target=1) > best
    trainer = gluon.Trainer(gluon.nn.Dense(1, in_units=1).collect_params(), "adam")
    trainer.load_states(tmp_path / "m-best.states")
    assert trainer.optimizer.num_update == 5


def test_a_best_checkpoint_of_unknown_merit_is_kept_after_resuming(tmp_path):
    fitting(tmp_path, 1)(1)
    for kind in "params", "states":
        (tmp_path / f"m-best.{kind}").write_bytes(contents(tmp_path)[f"m-epoch0batch1.{kind}"])
    best = contents(tmp_path)["m-best.params"]
    fitting(tmp_path, 50, save_best=True, resume_from_checkpoint=True)(2)
    assert contents(tmp_path)["m-best-before-batch1.params"] == best


def test_a_handler_that_is_used_again_keeps_its_newest_checkpoint(tmp_path):
    fit = fitting(tmp_path, 1, max_checkpoints=1)
    fit(1)
    fit(1)
    assert sorted(contents(tmp_path)) == ["m-epoch0batch1.params", "m-epoch0batch1.states"]
