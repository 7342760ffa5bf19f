"""The processes of an MPI job, and what they do together with raw data.

MPI pairs calls by their order alone, so workers that disagree would hang, or add unrelated numbers.
Every exchange therefore opens with `agree`, whose message has the same size whatever follows.
"""

from __future__ import annotations

import atexit
import functools
import hashlib
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from opgraft._core.array import quietly
from opgraft._core.errors import MXNetError, UnsupportedError
from opgraft._core.process import settings
from opgraft._core.sparse import SparseData, widened
from opgraft._core.types import INT64
from opgraft.kvstore import _launcher

BUCKET = 1 << 20  # Bytes. Smaller arrays are packed together, since each message has a fixed cost.
LARGEST_MESSAGE = 1 << 30  # Bytes. Open MPI counts in 32 bits, and aborts on more.
_PATIENCE = 0.02  # Seconds for which a waiting worker polls, before it starts to sleep.
_NAP = 0.001


class OutOfStepError(MXNetError):
    """The workers did not all make the same call."""


class Workers:
    """All the ranks. Each must make the same calls, in the same order, and gets the same result."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._process = mpi, os.getpid()
        self._ranks = mpi.COMM_WORLD.Dup()  # The program's own messages stay apart from these.
        self.rank: int = self._ranks.rank
        self.size: int = self._ranks.size
        neighbours = self._ranks.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_rank: int = neighbours.rank
        neighbours.Free()

    def agree(self, action: str, details: Sequence[str] = ()) -> None:
        """Wait for the others, and raise on every rank unless all give the same words."""
        if os.getpid() != self._process:
            raise MXNetError("a forked process, such as a DataLoader's, cannot use a store's ranks")
        text = "\0".join([action, *details]).encode()
        digest = hashlib.blake2b(text, digest_size=16).digest()
        digests = bytearray(len(digest) * self.size)
        _wait(self._ranks.Iallgather(digest, digests))
        if digests != digest * self.size:
            texts, lengths = self._gather(numpy.frombuffer(text, "uint8"))
            parts = numpy.split(texts, lengths.cumsum()[:-1])
            raise OutOfStepError(_difference([bytes(x).decode().split("\0") for x in parts]))

    def tally(self, numbers: Sequence[float]) -> list[float]:
        """The sums over the ranks of some numbers."""
        return self._sum_dense(numpy.array(numbers, float)).tolist()

    def sum(self, arrays: Sequence[Any]) -> list[Any]:
        """The sums over the ranks. Sparse data travels as what it stores."""
        sums: dict[int, numpy.ndarray | SparseData] = {
            i: self._merge(x) for i, x in enumerate(arrays) if isinstance(x, SparseData)
        }
        for bucket in _buckets(arrays):
            parts = [arrays[i].reshape(-1) for i in bucket]
            total = self._sum_dense(numpy.concatenate(parts) if len(parts) > 1 else parts[0])
            start = 0
            for i in bucket:
                sums[i] = total[start : start + arrays[i].size].reshape(arrays[i].shape)
                start += arrays[i].size
        return [sums[i] for i in range(len(arrays))]

    def broadcast(self, data: Any) -> Any:
        """Rank 0's data."""
        if isinstance(data, SparseData):
            return self._merge(data if self.rank == 0 else data.zeros(data.shape, data.dtype))
        result = data if self.rank == 0 else numpy.empty(data.shape, data.dtype)
        self._spread(_bytes(result), 0)
        return result

    def leave(self) -> None:
        """Wait for the others to end too. One that makes any other call gets an error."""
        while os.getpid() == self._process and not self._mpi.Is_finalized():
            try:
                return self.agree("the end of its program")
            except OutOfStepError:
                continue
        return None

    def _sum_dense(self, vector: numpy.ndarray) -> numpy.ndarray:
        addend = vector.astype(INT64) if vector.dtype == bool else widened(vector)
        total = numpy.empty_like(addend)
        for own, sums in zip(_pieces(addend), _pieces(total), strict=True):
            self._ranks.Allreduce(own, sums)
        return quietly(total.astype, vector.dtype, copy=False)

    def _merge(self, data: SparseData) -> SparseData:
        keys, _ = self._gather(data.usable().keys)
        values, _ = self._gather(data.values)
        return quietly(data.summing, data.shape, keys, values)

    def _gather(self, rows: numpy.ndarray) -> tuple[numpy.ndarray, numpy.ndarray]:
        """Every rank's rows, in the order of the ranks, and how many each gave."""
        counts = numpy.empty(self.size, INT64)
        self._ranks.Allgather(numpy.array([len(rows)], INT64), counts)
        gathered = numpy.empty((counts.sum(), *rows.shape[1:]), rows.dtype)
        sizes = (counts * gathered[:1].nbytes).tolist()
        own, whole = _bytes(numpy.ascontiguousarray(rows)), _bytes(gathered)
        if whole.size <= LARGEST_MESSAGE:
            self._ranks.Allgatherv(own, [whole, sizes])
            return gathered, counts
        shares = numpy.split(whole, numpy.cumsum(sizes)[:-1])  # Offsets have 32 bits too.
        shares[self.rank][:] = own
        for rank, share in enumerate(shares):
            self._spread(share, rank)
        return gathered, counts

    def _spread(self, vector: numpy.ndarray, source: int) -> None:
        """Fill `vector` with what it holds on the rank `source`."""
        for piece in _pieces(vector):
            self._ranks.Bcast(piece, source)

    def __reduce__(self) -> tuple[object, ...]:
        return join, ()


@functools.cache
def join() -> Workers:
    """Start MPI, which waits for every rank. Without a launcher this process is the only one."""
    try:
        import threadpoolctl
        from mpi4py import MPI
    except ModuleNotFoundError as error:
        raise UnsupportedError(
            f"a distributed store needs {error.name}; install it with: pip install 'opgraft[mpi]'"
        ) from None
    except (ImportError, RuntimeError) as error:
        raise UnsupportedError(
            "mpi4py cannot load an MPI library; use the cluster's, or install one with: "
            "pip install mpich"
        ) from error
    workers = Workers(MPI)
    if workers.size == 1:
        _launcher.require_alone()
        return workers
    _launcher.end_job_on_error(lambda: MPI.COMM_WORLD.Abort(1))
    atexit.register(workers.leave)
    if "OPENBLAS_NUM_THREADS" not in os.environ:  # Eager products use the BLAS's own threads.
        share = settings.thread_count()
        threadpoolctl.threadpool_limits(share, "blas")
        os.environ["OPENBLAS_NUM_THREADS"] = str(share)  # For SciPy's, which may load later.
    return workers


def _wait(request: Any) -> None:
    """MPI's own wait would keep a core busy, and put off Ctrl-C."""
    deadline = time.monotonic() + _PATIENCE
    while not request.Test():
        if time.monotonic() > deadline:
            time.sleep(_NAP)


def _bytes(array: numpy.ndarray) -> numpy.ndarray:
    return array.reshape(-1).view("uint8")


def _pieces(vector: numpy.ndarray) -> list[numpy.ndarray]:
    step = LARGEST_MESSAGE // vector.itemsize
    return [vector[start : start + step] for start in range(0, len(vector), step)]


def _buckets(arrays: Sequence[Any]) -> Iterator[list[int]]:
    """The positions of the dense arrays, in groups of one dtype. A large array goes alone."""
    filling: dict[numpy.dtype, tuple[list[int], int]] = {}
    for position, array in enumerate(arrays):
        if isinstance(array, SparseData):
            continue
        if array.nbytes >= BUCKET:
            yield [position]
            continue
        bucket, size = filling.pop(array.dtype, ([], 0))
        bucket.append(position)
        if size + array.nbytes >= BUCKET:
            yield bucket
        else:
            filling[array.dtype] = bucket, size + array.nbytes
    yield from (bucket for bucket, _ in filling.values())


def _difference(said: list[list[str]]) -> str:
    rank = next(rank for rank, words in enumerate(said) if words != said[0])
    if said[0][0] != said[rank][0]:
        return (
            f"rank 0 is at {said[0][0]}, but rank {rank} is at {said[rank][0]}. Every worker must "
            "make the same calls in the same order, and so needs the same number of batches"
        )
    pairs = itertools.zip_longest(said[0], said[rank], fillvalue="nothing more")
    first, other = next(pair for pair in pairs if pair[0] != pair[1])
    return f"the workers differ at {said[0][0]}: rank 0 has {first}, but rank {rank} has {other}"
