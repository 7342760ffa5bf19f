"""Training on two ranks, which `mpiexec` starts on this machine, and stores of the user's."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
import pytest
import ranks
from support import assert_close

import opgraft as mx
from opgraft._core.process import settings
from opgraft.gluon.data import ShardSampler

ROOT = Path(__file__).parent.parent
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
TWO_RANKS = [MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "2"]
pytestmark = pytest.mark.usefixtures("interpreted_by_default")


def run(folder, *arguments, launcher=TWO_RANKS, **variables):
    """The exit status and output of a job. Its pipe closes only once all its processes are gone."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    environment |= {"PYTHONPATH": str(ROOT / "src"), "UCX_TLS": "self,sm", **variables}
    environment.setdefault("OPGRAFT_JIT", "never")
    with subprocess.Popen(
        [*launcher, sys.executable, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            output, _ = job.communicate(timeout=120)
        finally:
            job.terminate()  # Unlike a kill, this lets the launcher end the ranks.
    return job.returncode, output


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    status, output = run(folder, ranks.__file__, "everything")
    assert status == 0, output
    return folder


@pytest.mark.parametrize("name", ranks.TRAININGS)
def test_two_ranks_end_with_the_weights_of_one_process(results, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = ranks.run_training(name, mx.kv.create())
    with (
        numpy.load(results / f"{name}-0.npz") as first,
        numpy.load(results / f"{name}-1.npz") as second,
    ):
        assert list(first) == list(second) == list(expected) != []
        for key, weight in expected.items():
            assert_close(first[key], weight)
            numpy.testing.assert_array_equal(first[key], second[key])


@pytest.mark.parametrize("name", ranks.CHECKS)
def test_on_two_ranks(results, name):
    failures = "".join((results / f"{name}-{rank}.txt").read_text() for rank in (0, 1))
    assert not failures, failures


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "ValueError: no data on rank 1"),
        ("raise before joining", "ValueError: no data on rank 1"),
        ("kill", "signal 9"),
        ("finish early", "rank 1 is at the end of its program"),
    ],
)
def test_a_failing_rank_ends_the_job(tmp_path, how, message):
    status, output = run(tmp_path, ranks.__file__, "fail", how)
    assert status != 0
    assert message in output


def test_the_example_in_the_docs_is_one_worker_without_a_launcher(tmp_path):
    page = (ROOT / "docs" / "distributed.md").read_text()
    (example,) = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    before = "import sys, opgraft; assert 'mpi4py' not in sys.modules\n"
    status, output = run(tmp_path, "-c", before + example, launcher=[])
    assert status == 0, output
    assert float(re.fullmatch(r"workers: 1, loss: (.*)\n", output)[1]) < 0.01


def test_a_launcher_that_mpi_does_not_know_is_refused(tmp_path):
    program = "import opgraft; opgraft.kv.create('dist_sync')"
    status, output = run(tmp_path, "-c", program, launcher=[], DMLC_NUM_WORKER="2")
    assert status != 0
    assert "DMLC_NUM_WORKER is 2, but MPI finds no other process" in output


@pytest.mark.parametrize("kind", ["dist_sync", "dist_device_sync", "horovod"])
def test_a_missing_extra_is_named(monkeypatch, kind):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(NotImplementedError, match=re.escape("pip install 'opgraft[mpi]'")):
        mx.kv.create(kind)


@pytest.mark.parametrize(("own", "count", "expected"), [(8, 2, 4), (8, 3, 2), (8, 9, 1), (2, 2, 2)])
def test_a_rank_takes_its_part_of_the_launchers_cores(monkeypatch, own, count, expected):
    for name in "OPGRAFT_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MPI_LOCALNRANKS", str(count))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8 if pid else own), False)
    assert settings.thread_count() == expected


@pytest.mark.parametrize(
    ("length", "remainder", "expected"),
    [
        (5, "pad", [[0, 3], [1, 4], [2, 0]]),
        (5, "discard", [[0], [1], [2]]),
        (5, "keep", [[0, 3], [1, 4], [2]]),
        (1, "pad", [[0], [0], [0]]),
        (0, "pad", [[], [], []]),
    ],
)
def test_shards(length, remainder, expected):
    samplers = [ShardSampler(length, 3, part, remainder=remainder) for part in range(3)]
    assert list(map(list, samplers)) == expected
    assert list(map(len, samplers)) == list(map(len, expected))


def test_shuffled_shards_cover_the_data_anew_in_each_epoch():
    samplers = [ShardSampler(30, 3, part, shuffle=True) for part in range(3)]
    first, second = ([x for sampler in samplers for x in sampler] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(30))
    samplers[0].epoch = 0
    assert list(samplers[0]) == first[:10]
    with pytest.raises(ValueError, match="no part 3 among 3"):
        ShardSampler(30, 3, 3)


def test_a_trainer_sums_with_a_registered_store(monkeypatch):
    monkeypatch.setattr(mx.kv.KVStoreBase, "kv_registry", {})

    @mx.kv.KVStoreBase.register
    class Tenfold(mx.kv.KVStoreBase):
        def broadcast(self, key, value, out, priority=0):
            out[0][:] = 100

        def pushpull(self, key, value, out=None, priority=0):
            value[0] *= 10

    trainer, (weight,), reach = ranks.small_trainer("tenfold", 1)
    for _ in range(2):
        reach()
        trainer.step(1)
    assert_close(weight.data(), [80])


def test_the_test_store_copies_and_sums():
    store, arrays = mx.kv.create("teststore"), [mx.nd.zeros(1), mx.nd.zeros(1)]
    store.broadcast(0, mx.nd.full(1, 3), arrays)
    store.pushpull(1, arrays)
    assert [x.asscalar() for x in arrays] == [6, 6]
    assert not store.is_capable("optimizer")


def test_a_push_replaces_the_dtype_too():
    store, out = mx.kv.create(), mx.nd.zeros(1)
    store.init(0, mx.nd.ones(1, dtype="int32"))
    store.pushpull(0, mx.nd.array([2.5]), out)
    assert out.asscalar() == 2.5


def test_a_pull_that_skips_a_sparse_array_says_so():
    store = mx.kv.create()
    store.init(0, mx.nd.ones((2, 2)))
    with pytest.warns(UserWarning, match="use row_sparse_pull"):
        store.pull(0, mx.nd.sparse.zeros("row_sparse", (2, 2)))
