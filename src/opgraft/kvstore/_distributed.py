"""The store over the ranks of an MPI job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from opgraft._arrays.handle import wrap
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.state import unobserved
from opgraft._interface.base_array import BaseArray
from opgraft.kvstore._base import Key, Keys, Values
from opgraft.kvstore._local import KVStore, _grouped, _sum
from opgraft.kvstore._replicas import Copies, Replicas, described, settings_of
from opgraft.kvstore._workers import join


class DistributedStore(KVStore):
    """A store without servers: every worker holds all the values, and applies the updater itself.

    `init` and `broadcast` take rank 0's values, and `push` and `pushpull` sum over all ranks, so
    every worker must call those alike. Pulling involves no other worker.
    """

    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self._workers = join()
        self._replicas = Replicas(self._workers)

    @property
    def rank(self) -> int:
        return self._workers.rank

    @property
    def local_rank(self) -> int:
        """This worker's number among those on its machine."""
        return self._workers.local_rank

    @property
    def num_workers(self) -> int:
        return self._workers.size

    def init(self, key: Keys, value: Values) -> None:
        super().init(key, value)
        self._replicas.share(self._held(_grouped(key, value)))

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """Give each key rank 0's value, even if it has one already, and copy that to `out`."""
        for name in _grouped(key, value):
            self._values.pop(name, None)
        super().broadcast(key, value, out)

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        super().push(key, value)
        self._replicas.settle(self._held(_grouped(key, value)))

    def pushpull(
        self, key: Keys, value: Values, out: Values | None = None, priority: int = 0
    ) -> None:
        """As in Horovod, keys that have no value are summed too, if there is no updater."""
        groups = _grouped(key, value)
        if self._updater is not None or not self._values.keys().isdisjoint(groups):
            super().pushpull(key, value, out)
            self._replicas.settle(self._held(groups))  # A module pulls into the values themselves.
            return
        targets = groups if out is None else _grouped(key, out)
        with unobserved():
            own = {name: _sum(name, arrays, arrays[0]) for name, arrays in groups.items()}
            for name, total in self._over_workers(own).items():
                for target in targets[name]:
                    total.copyto(target)

    def _barrier(self, place: str = "a barrier") -> None:
        self._workers.agree(place)

    def _sums(self, groups: Mapping[Key, list[BaseArray]]) -> list[BaseArray]:
        totals = self._over_workers(dict(zip(groups, super()._sums(groups), strict=True)))
        if self._updater is not None:
            self._replicas.reconcile(self._held(groups))
        return [totals[name] for name in groups]

    def _over_workers(self, own: Mapping[Key, BaseArray]) -> dict[Key, BaseArray]:
        arrays = {name: own[name]._array for name in sorted(own, key=str)}
        details = [described(name, array) for name, array in arrays.items()]
        self._workers.agree("a push", [*details, *settings_of(self._updater)])
        sums = self._workers.sum([array.read("a store") for array in arrays.values()])
        return {
            name: wrap(Array(Buffer(data, array.buffer.device)), own[name]._is_numpy)
            for (name, array), data in zip(arrays.items(), sums, strict=True)
        }

    def _held(self, names: Iterable[Key]) -> Copies:
        # Sorted, since the buckets of a module can list the same parameters in different orders.
        return {name: [self._values[name]._array] for name in sorted(names, key=str)}
