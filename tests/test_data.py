import multiprocessing
import os
import pickle
import random
import struct
import time

import numpy
import pytest

import opgraft as mx
from opgraft import recordio
from opgraft.gluon import data
from opgraft.gluon.data import batchify

WAYS = [{}, {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}]
MAGIC = struct.pack("<I", 0xCED7230A)


def numbers(count):
    return data.SimpleDataset(list(range(count)))


def test_datasets_are_filtered_sharded_and_transformed():
    assert [list(numbers(7).shard(3, i)) for i in range(3)] == [[0, 1, 2], [3, 4], [5, 6]]
    assert list(numbers(9).filter(lambda n: n % 2).take(3)) == [1, 3, 5]
    pairs = data.ArrayDataset([1, 2], [3, 4])
    assert list(pairs.transform_first(lambda n: -n)) == [(-1, 3), (-2, 4)]
    assert list(pairs.transform(lambda a, b: a * b, lazy=False)) == [3, 8]
    with pytest.raises(ValueError, match="one length"):
        data.ArrayDataset([1, 2], [3])


@pytest.mark.parametrize(
    ("last", "second_pass"),
    [("keep", [[0, 1], [2]]), ("discard", [[0, 1]]), ("rollover", [[2, 0], [1, 2]])],
)
def test_the_last_batch(last, second_pass):
    sampler = data.BatchSampler(data.SequentialSampler(3), 2, last)
    list(sampler)
    assert len(sampler) == len(second_pass)
    assert list(sampler) == second_pass


@pytest.mark.parametrize("way", WAYS)
def test_batches_come_in_order_with_their_dtypes_and_the_modes_class(way):
    x = mx.nd.arange(20).reshape(10, 2)
    loader = data.DataLoader(data.ArrayDataset(x, mx.nd.arange(10, dtype="int32")), 4, **way)
    next(iter(loader))  # An abandoned pass leaves nothing behind.
    batches = list(loader)
    assert [y.tolist() for _, y in batches] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert batches[2][0].tolist() == [[16, 17], [18, 19]]
    assert (type(batches[0][1]), batches[0][1].dtype) == (mx.nd.NDArray, numpy.int32)
    with mx.np_shape(), mx.np_array():
        assert {type(field) for field in next(iter(loader))} == {mx.np.ndarray}


@pytest.mark.parametrize("way", WAYS)
def test_an_error_in_a_sample_reaches_the_caller(way):
    with pytest.raises(ZeroDivisionError):
        list(data.DataLoader(numbers(6).transform(lambda n: 1 / (n - 3)), 2, **way))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data.DataLoader(numbers(6).transform(lambda n: next(iter(()))), 2, **way))


def test_a_dead_or_stuck_worker_is_reported_and_none_is_left():
    before = set(multiprocessing.active_children())
    dying = data.DataLoader(numbers(4).transform(lambda n: os._exit(7)), 2, num_workers=1)
    with pytest.raises(mx.MXNetError, match="exit code 7"):
        list(dying)
    stuck = numbers(4).transform(lambda n: time.sleep(60))
    with pytest.raises(multiprocessing.TimeoutError):
        list(data.DataLoader(stuck, 2, num_workers=1, timeout=0.1))
    list(data.DataLoader(numbers(4), 2, num_workers=2))
    assert set(multiprocessing.active_children()) <= before


def test_workers_draw_different_numbers_that_a_seed_repeats():
    def draws(_):
        return [random.random(), numpy.random.rand(), float(mx.nd.random.uniform())]

    def two_passes(workers):
        mx.random.seed(1)
        loader = data.DataLoader(numbers(4).transform(draws), 1, num_workers=workers)
        return [n for _ in range(2) for batch in loader for n in batch.tolist()[0]]

    assert len(set(first := two_passes(2))) == 24
    assert two_passes(1) == first


def test_ragged_samples_are_padded():
    join = batchify.Group(batchify.Pad(val=-1, round_to=2), batchify.Stack(), batchify.AsList())
    padded, labels, names = join([([1, 2, 3], 0, "a"), ([], 1, "b")])
    assert padded.tolist() == [[1, 2, 3, -1], [-1] * 4]
    assert (padded.dtype, labels.tolist(), names) == (numpy.int64, [0, 1], ["a", "b"])
    with pytest.raises(ValueError, match="Pad"):
        batchify.Stack()([[1, 2], [3]])


def test_a_record_that_holds_the_magic_number_is_cut_as_mxnet_cuts_it(tmp_path):
    with recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
        file.write(b"abcd" + MAGIC + b"e")
    parts = MAGIC + b"\4\0\0\x20abcd" + MAGIC + b"\1\0\0\x60e\0\0\0"
    assert (tmp_path / "a.rec").read_bytes() == parts
    with recordio.MXRecordIO(tmp_path / "a.rec", "r") as file:
        assert [file.read(), file.read()] == [b"abcd" + MAGIC + b"e", None]


@pytest.mark.parametrize("way", WAYS)
def test_workers_read_one_record_file(tmp_path, way):
    records = [MAGIC * (n % 4) + bytes([n]) * 97 * n for n in range(60)]
    with recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for key, record in enumerate(records):
            file.write_idx(key, record)
    dataset = pickle.loads(pickle.dumps(data.RecordFileDataset(tmp_path / "a.rec")))
    assert dataset[1] == records[1]
    loader = data.DataLoader(dataset, 3, batchify_fn=list, **way)
    assert [record for batch in loader for record in batch] == records


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"<html>oops", "not a RecordIO"), (MAGIC + b"\xff\xff\xff\x1f", "cut short"), (MAGIC, "cut")],
)
def test_a_damaged_record_file_is_named(tmp_path, contents, cause):
    (tmp_path / "a.rec").write_bytes(contents)
    with pytest.raises(mx.MXNetError, match=cause):
        recordio.MXRecordIO(tmp_path / "a.rec", "r").read()


def test_headers_hold_one_label_or_several():
    assert recordio.unpack(recordio.pack((0, 2, 3, 4), b"x")) == ((0, 2.0, 3, 4), b"x")
    header, rest = recordio.unpack(recordio.pack(recordio.IRHeader(0, [1, 2], 3, 0), b"x"))
    assert (header.flag, header.label.tolist(), rest) == (2, [1, 2], b"x")
    with pytest.raises(mx.MXNetError, match="too short"):
        recordio.unpack(b"\xff" * 30)
