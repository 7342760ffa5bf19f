"""Applying an optimizer to the parameters of one module, or of several that share them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opgraft import optimizer as optimizers
from opgraft._core.errors import ArgumentError, warn_once
from opgraft._core.state import unobserved
from opgraft._training.stores import create_kvstore
from opgraft.kvstore import KVStore
from opgraft.module.executor_group import DataParallelExecutorGroup

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft.module._arguments import OptimizerParams, Store
    from opgraft.optimizer._base import Optimizer


class Updates:
    """Sums the devices' gradients, updates the first device's weights, and copies them back."""

    def __init__(
        self,
        group: DataParallelExecutorGroup,
        kvstore: Store,
        optimizer: Optimizer | str,
        options: OptimizerParams,
    ) -> None:
        self.kvstore, _ = create_kvstore(kvstore or "local", len(group.execs), None)
        self.indices = {name: index for index, name in enumerate(group.param_names)}
        self.is_distributed = hasattr(self.kvstore, "_replicas")
        if self.is_distributed:
            batch_size = self._join(group)
        else:
            batch_size = group.batch_size * (self.kvstore.num_workers if self.kvstore else 1)
        scale, names = 1 / batch_size, dict(enumerate(group.param_names))
        if isinstance(optimizer, str):
            options = {"rescale_grad": scale, **dict(options or {})}
            optimizer = optimizers.create(
                optimizer, sym=group.symbol, param_idx2name=names, **options
            )
        elif not isinstance(optimizer, optimizers.Optimizer):
            raise ArgumentError(f"an optimizer is given by name or as an object, not {optimizer!r}")
        elif optimizer.rescale_grad != scale:
            warn_once(
                f"the optimizer's rescale_grad is {optimizer.rescale_grad}, so it does not divide "
                f"the gradients by the batch size; for that, make it {scale}"
            )
        optimizer.idx2name = optimizer.idx2name or names
        self.optimizer, self.updater = optimizer, optimizers.get_updater(optimizer)
        self.is_in_store = isinstance(self.kvstore, KVStore)
        if self.is_in_store:
            self._enter_store(group)
        elif self.kvstore is not None:
            for name, copies in zip(group.param_names, group.param_arrays, strict=True):
                self.kvstore.broadcast(name, copies[0], out=copies)

    def apply(self, group: DataParallelExecutorGroup) -> None:
        rows = zip(group.param_names, group.grad_arrays, group.param_arrays, strict=True)
        if not (due := [row for row in rows if group.grad_req.get(row[0], "null") != "null"]):
            return
        names, grads, weights = map(list, zip(*due, strict=True))
        if self.is_in_store:
            self._enter_store(group)  # Another module may have used the store since.
            self.kvstore.pushpull(names, grads, out=weights)
            return
        for name, copies in zip(names, grads, strict=True) if self.kvstore else ():
            self.kvstore.pushpull(name, copies)
        indices = [self.indices.setdefault(name, len(self.indices)) for name in names]
        self.updater(indices, _firsts(grads), _firsts(weights))
        with unobserved():
            for first, *others in weights:
                for other in others:
                    first.copyto(other)

    def get_states(self) -> bytes:
        return self.updater.get_states()

    def set_states(self, saved: bytes) -> None:
        """Take up states that are keyed by index or, from a run with a store, by name."""
        self.updater.set_states(saved)
        keys: Any = {i: n for n, i in self.indices.items()} if self.is_in_store else self.indices
        self.updater.states = {keys.get(k, k): state for k, state in self.updater.states.items()}

    def _join(self, group: DataParallelExecutorGroup) -> int:
        """Take rank 0's parameters and states, and return the size of all the batches together."""
        names, copies = group.param_names + group.aux_names, group.param_arrays + group.aux_arrays
        replicas = self.kvstore._replicas
        replicas.share({n: [x._array for x in xs] for n, xs in zip(names, copies, strict=True)})
        return int(replicas.workers.tally([group.batch_size])[0])

    def _enter_store(self, group: DataParallelExecutorGroup) -> None:
        """Have the store hold the weights themselves, since copies would miss `set_params`."""
        weights = zip(group.param_names, _firsts(group.param_arrays), strict=True)
        self.kvstore._values.update(weights)
        self.kvstore.set_updater(self.updater)


def _firsts(copies: Sequence[Sequence[BaseArray]]) -> list[BaseArray]:
    return [each[0] for each in copies]
