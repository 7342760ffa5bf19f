"""How a `Trainer`'s gradients are summed over workers, or by a store of the user's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opgraft._core.array import Array
from opgraft._core.errors import KindError, MXNetError
from opgraft._core.state import changed
from opgraft._core.tape import Variable
from opgraft._core.transfer import brought_to
from opgraft._core.types import Tensor
from opgraft._core.write import write
from opgraft._ops.widening import added
from opgraft.gluon._parameter import Parameter
from opgraft.kvstore import KVStoreBase
from opgraft.kvstore._distributed import DistributedStore
from opgraft.kvstore._replicas import Replicas, described, overwrite, settings_of
from opgraft.kvstore._workers import Workers
from opgraft.optimizer import Updater

Due = Sequence[tuple[int, Parameter]]  # The parameters that a backward has reached, numbered.


class Exchange:
    """Sums gradients with more than this process's devices."""

    is_summed = False  # Since the last update.

    def sum(self, due: Due) -> None:
        raise NotImplementedError

    @contextmanager
    def updating(self, batch_size: float) -> Iterator[float]:
        """The scope of an update. It gives the batch size to divide by."""
        yield batch_size
        self.is_summed = False

    def require_unsummed(self) -> None:
        if self.is_summed:
            raise MXNetError(
                "step would sum the gradients again; after allreduce_grads call update"
            )


class ThroughStore(Exchange):
    """Uses the `broadcast` and `pushpull` of a store of the user's, as MXNet does."""

    def __init__(self, store: KVStoreBase, parameters: Sequence[Parameter]) -> None:
        self._store, self._unshared = store, dict(enumerate(parameters))

    def sum(self, due: Due) -> None:
        with changed(recording=False):
            for index in [i for i, parameter in self._unshared.items() if parameter._arrays]:
                copies = self._unshared.pop(index).list_data()
                self._store.broadcast(index, copies[0], copies)
            for index, parameter in due:
                for variable in _variables(parameter):
                    if not variable.is_fresh:
                        write(variable.grad, parameter._zeros(parameter._grad_stype))
                self._store.pushpull(index, parameter.list_grad(), priority=-index)
        self.is_summed = True


class OverWorkers(Exchange):
    """Makes the workers of an MPI job take the step of one process that has all their batches."""

    def __init__(self, workers: Workers, parameters: Sequence[Parameter], updater: Updater) -> None:
        self._workers, self._replicas, self._updater = workers, Replicas(workers), updater
        # In dialect 2.0 names can repeat.
        self._names = {each: f"{each._full_name} (#{i})" for i, each in enumerate(parameters)}
        workers.agree("making a Trainer", [*self._names.values(), *settings_of(updater)])
        self._replicas.share(self._weights([each for each in parameters if each._arrays]))
        for parameter in parameters:
            if not parameter._arrays:
                parameter._on_first_values = self._share_late

    def sum(self, due: Due) -> None:
        learning, reached = self._learning(), {parameter for _, parameter in due}
        details = [described(self._names[each], _variables(each)[0].grad) for each in learning]
        self._workers.agree("summing gradients", details)
        self._replicas.reconcile(self._weights(learning))
        counts = self._workers.tally([each in reached for each in learning])
        summed = [each for each, count in zip(learning, counts, strict=True) if count]
        own = [_gradient(each) if each in reached else _nothing(each) for each in summed]
        for parameter, total in zip(summed, self._workers.sum(own), strict=True):
            variables = _variables(parameter)
            overwrite([variable.grad for variable in variables], total)
            for variable in variables:
                variable.is_fresh = True
        self.is_summed = True

    @contextmanager
    def updating(self, batch_size: float) -> Iterator[float]:
        if not self.is_summed:
            raise MXNetError("the workers' gradients are not summed; call allreduce_grads first")
        self._workers.agree("an update", settings_of(self._updater))
        # The mean is right whether each worker gives its own size, or that times their number.
        yield self._workers.tally([float(batch_size)])[0] / self._workers.size
        self._replicas.settle(self._weights(self._learning()))
        self.is_summed = False

    def _share_late(self, parameter: Parameter) -> None:
        """Waiting for the step would be too late: each rank's gradient would be of its own draw."""
        self._replicas.share(self._weights([parameter]), "the first use of a deferred parameter")

    def _learning(self) -> list[Parameter]:
        return [each for each in self._names if each._arrays and each._grad_req != "null"]

    def _weights(self, parameters: Sequence[Parameter]) -> dict[str, list[Array]]:
        return {self._names[each]: list(each._arrays.values()) for each in parameters}


def exchange_through(
    store: object, parameters: Sequence[Parameter], updater: Updater
) -> Exchange | None:
    """None if summing over this process's devices is all that the store would do."""
    if not isinstance(store, KVStoreBase):
        raise KindError(f"kvstore must be a store, its kind or None, not {store!r}")
    if not isinstance(store, DistributedStore):
        return ThroughStore(store, parameters)
    return OverWorkers(store._workers, parameters, updater) if store.num_workers > 1 else None


def _variables(parameter: Parameter) -> list[Variable]:
    return [array.variable for array in parameter._arrays.values() if array.variable]


def _gradient(parameter: Parameter) -> Tensor:
    grads = [variable.grad for variable in _variables(parameter) if variable.is_fresh]
    with changed(recording=False):
        return added([brought_to(x, grads[0].buffer.device) for x in grads]).read("a Trainer")


def _nothing(parameter: Parameter) -> Tensor:
    return parameter._zeros(parameter._grad_stype).data
