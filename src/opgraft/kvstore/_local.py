"""The store within one process."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy

from opgraft import ndarray as nd
from opgraft._arrays.handle import wrap
from opgraft._arrays.promotion import promoted
from opgraft._core.errors import ArgumentError, KindError, MXNetError, UnsupportedError, warn_once
from opgraft._core.state import changed
from opgraft._formats.files import Path, reading, replacing
from opgraft._interface.base_array import BaseArray
from opgraft._ops.widening import added
from opgraft.kvstore._base import Key, Keys, KVStoreBase, Values
from opgraft.optimizer import Updater, get_updater
from opgraft.optimizer._base import Optimizer


class KVStore(KVStoreBase):
    """Arrays by integer or string keys, shared by the devices of this process.

    Each method takes one key or a list of them, and for each key an array or a list of arrays.
    `priority` changes nothing, since calls finish in order.
    """

    def __init__(self, kind: str = "local") -> None:
        self._kind = kind
        self._values: dict[Key, BaseArray] = {}
        self._updater: Callable[[Key, BaseArray, BaseArray], None] | None = None

    @property
    def type(self) -> str:
        return self._kind

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1

    def is_capable(self, capability: str) -> bool:
        if capability.lower() != self.OPTIMIZER:
            raise ArgumentError(f"the only capability is {self.OPTIMIZER!r}, not {capability!r}")
        return True

    def init(self, key: Keys, value: Values) -> None:
        """Give each key its first value."""
        for name, (first, *_) in _grouped(key, value).items():
            if name in self._values:
                raise ArgumentError(f"the key {name!r} already has a value; push a new one")
            if self._values and isinstance(name, str) != isinstance(next(iter(self._values)), str):
                raise KindError("a store's keys must be all integers or all strings")
            with changed(recording=False):
                self._values[name] = first.copyto(first.device)

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        """Sum each key's arrays. The sum goes to the updater, or else replaces the value."""
        groups = _grouped(key, value)
        stored = [self._stored(name) for name in groups]
        with changed(recording=False):
            sums = self._sums(groups)
            if isinstance(self._updater, Updater):
                self._updater(list(groups), sums, stored)
                return
            for name, total, old in zip(groups, sums, stored, strict=True):
                if self._updater is not None:
                    self._updater(name, total, old)
                elif total.dtype == old.dtype:
                    total.copyto(old)
                else:
                    self._values[name] = total.copyto(old.astype(total.dtype))

    def pull(
        self, key: Keys, out: Values | None = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy each key's value to its arrays in `out`; to sparse ones only if not ignored."""
        with changed(recording=False):
            for name, targets in _grouped(key, out).items():
                stored = self._stored(name)
                for target in targets:
                    if target.stype == "default" or not ignore_sparse:
                        stored.copyto(target)
                    else:
                        warn_once(
                            "pull leaves sparse arrays as they are; use row_sparse_pull, or pass "
                            "ignore_sparse=False"
                        )

    def pushpull(
        self, key: Keys, value: Values, out: Values | None = None, priority: int = 0
    ) -> None:
        self.push(key, value)
        self.pull(key, value if out is None else out, ignore_sparse=False)

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        self.init(key, value)
        self.pull(key, out, ignore_sparse=False)

    def row_sparse_pull(
        self, key: Keys, out: Values | None = None, priority: int = 0, row_ids: Values | None = None
    ) -> None:
        """Copy only the rows in `row_ids`, which is one array for all of `out` or one for each."""
        pulls = [(name, x) for name, targets in _grouped(key, out).items() for x in targets]
        wanted = _arrays(row_ids)
        wanted = wanted * len(pulls) if len(wanted) == 1 else wanted
        if len(wanted) != len(pulls):
            raise ArgumentError(
                f"there are {len(pulls)} arrays in out and {len(wanted)} in row_ids"
            )
        with changed(recording=False):
            for (name, target), rows in zip(pulls, wanted, strict=True):
                if target.stype != "row_sparse":
                    raise KindError("row_sparse_pull fills row-sparse arrays; for others use pull")
                stored, ids = self._stored(name), numpy.unique(rows.asnumpy().astype("int64"))
                source = stored if stored.stype == "row_sparse" else stored.tostype("row_sparse")
                source.retain(nd.array(ids, dtype="int64")).copyto(target)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._updater = get_updater(optimizer)

    def set_updater(self, updater: Callable[[Key, BaseArray, BaseArray], None]) -> None:
        """Have `push` call `updater(key, sum, stored)`, which changes `stored` in place."""
        self._updater = updater

    _set_updater = set_updater

    def set_gradient_compression(self, compression_params: Mapping[str, object]) -> None:
        raise UnsupportedError("gradients are summed uncompressed; leave out compression_params")

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        with replacing(fname) as file:
            file.write(self._optimizing().get_states(dump_optimizer))

    def load_optimizer_states(self, fname: Path) -> None:
        with reading(fname) as file:
            self._optimizing().set_states(file.read())

    def _barrier(self, place: str = "a barrier") -> None:
        """Wait for the other workers, of which there are none."""

    def _sums(self, groups: Mapping[Key, list[BaseArray]]) -> list[BaseArray]:
        return [_sum(name, arrays, self._stored(name)) for name, arrays in groups.items()]

    def _optimizing(self) -> Updater:
        if not isinstance(self._updater, Updater):
            raise MXNetError("the store has no optimizer; call set_optimizer first")
        return self._updater

    def _stored(self, key: Key) -> BaseArray:
        if key not in self._values:
            raise ArgumentError(f"the key {key!r} has no value; call init first")
        return self._values[key]


@KVStoreBase.register
class TestStore(KVStoreBase):
    """The least that a store can be: it copies and sums, and keeps nothing."""

    __test__ = False
    type, rank, num_workers = "teststore", 0, 1

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        KVStore().broadcast(key, value, out)

    def pushpull(
        self, key: Keys, value: Values, out: Values | None = None, priority: int = 0
    ) -> None:
        store = KVStore()
        store.init(key, value)
        store.pushpull(key, value, out)

    @staticmethod
    def is_capable(capability: str) -> bool:
        return not KVStore().is_capable(capability)


def _arrays(given: object) -> list[BaseArray]:
    if isinstance(given, list | tuple):
        return [array for each in given for array in _arrays(each)]
    if not isinstance(given, BaseArray):
        raise KindError(f"a store takes opgraft arrays, not {type(given).__name__}")
    return [given]


def _grouped(key: Keys, value: object) -> dict[Key, list[BaseArray]]:
    keys, values = (key, value) if isinstance(key, list | tuple) else ([key], [value])
    if not isinstance(values, list | tuple) or len(values) != len(keys):
        raise ArgumentError(f"{len(keys)} keys need a list of {len(keys)} values")
    groups: dict[Key, list[BaseArray]] = {}
    for name, arrays in zip(keys, values, strict=True):
        if not isinstance(name, int | str | numpy.integer):
            raise KindError(f"a key is an integer or a string, not {name!r}")
        groups.setdefault(name if isinstance(name, str) else int(name), []).extend(_arrays(arrays))
    return groups


def _sum(key: Key, arrays: list[BaseArray], stored: BaseArray) -> BaseArray:
    if shapes := {array.shape for array in arrays} - {stored.shape}:
        raise ArgumentError(f"the key {key!r} has shape {stored.shape}, not {min(shapes)}")
    terms = promoted(*(array.as_in_context(stored.device)._array for array in arrays))
    return wrap(added(terms), arrays[0]._is_numpy)
