"""Applying an optimizer to parameters."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opgraft import kvstore as _kvstore
from opgraft import optimizer as _optimizer
from opgraft._core.errors import ArgumentError, MXNetError, UnsupportedError, WrongInputError
from opgraft._core.state import changed
from opgraft._core.write import write
from opgraft._formats.files import Path, reading, replacing
from opgraft._frontend.handle import wrap
from opgraft.gluon._parameter import Parameter
from opgraft.gluon._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from opgraft.gluon._exchange import Exchange

__all__ = ["Trainer"]


class _StaleGradientError(MXNetError, UserWarning):
    """MXNet raises a `UserWarning` here, so programs may catch one."""


class Trainer:
    """Updates parameters from their gradients, with an optimizer given by name or as an object.

    With a distributed `kvstore`, every worker takes rank 0's parameters, and gradients are summed
    over the workers. `update_on_kvstore` changes no result.
    """

    _exchange: Exchange | None = None  # What sums the gradients, unless that is only over devices.
    # The latest update, which serves again while it is of the same variables and states.
    _prepared: tuple[Sequence[Any], Any] = (), None

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Any = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        params = params.values() if isinstance(params, ParameterDict | Mapping) else params
        given: list[Any] = list(params) if isinstance(params, Iterable) else [None]
        if not all(isinstance(each, Parameter) for each in given):
            raise WrongInputError(
                "a Trainer takes parameters, such as those from net.collect_params()"
            )
        if compression_params:
            raise UnsupportedError("gradients are summed uncompressed; drop compression_params")
        if optimizer_params and not isinstance(optimizer, str):
            raise ArgumentError(
                "optimizer_params goes with an optimizer's name, not with an instance"
            )
        self._params = list(dict.fromkeys(given))
        self._optimizer = _optimizer.create(optimizer, **(optimizer_params or {}))
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = self._optimizer.rescale_grad
        self._updaters = [_optimizer.Updater(self._optimizer)]  # One serves every device.
        self._kvstore = _kvstore.create(kvstore) if isinstance(kvstore, str) else kvstore
        if self._kvstore and type(self._kvstore) is not _kvstore.KVStore:
            from opgraft.gluon._exchange import exchange_through

            self._exchange = exchange_through(self._kvstore, self._params, self._updaters[0])

    @property
    def optimizer(self) -> _optimizer.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients over devices and workers, divide them by `batch_size`, and update.

        A gradient that no backward has reached since the last step is an error, or with
        `ignore_stale_grad` is left out.
        """
        due = self._due(ignore_stale_grad)
        if self._exchange is not None:
            self._exchange.require_unsummed()
            self.allreduce_grads()
            self.update(batch_size, ignore_stale_grad)
            return
        for _, parameter in due:
            _sum_over_devices(parameter)
        self._update(due, batch_size)

    def allreduce_grads(self) -> None:
        """Replace the gradient on each device with the sum over all devices and workers."""
        due = self._due(ignore_stale_grad=True)
        if self._exchange is not None:
            self._exchange.sum(due)
            return
        for _, parameter in due:
            _sum_over_devices(parameter)

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """`step` without `allreduce_grads`."""
        due = self._due(ignore_stale_grad)
        if self._exchange is None:
            self._update(due, batch_size)
            return
        with self._exchange.updating(batch_size) as common_size:
            self._update(due, common_size)

    def save_states(self, fname: Path) -> None:
        """Write the optimizer's states, settings and schedule, so that training can resume."""
        with replacing(fname) as file:
            self._updaters[0]._write(file, dump_optimizer=True)

    def load_states(self, fname: Path) -> None:
        """Take up what `save_states` wrote for the same parameters and kind of optimizer."""
        with reading(fname) as file:
            self._updaters[0]._read(file)

    def _due(self, ignore_stale_grad: bool) -> list[tuple[int, Parameter]]:
        return [(i, p) for i, p in enumerate(self._params) if _is_due(p, ignore_stale_grad)]

    def _update(self, due: list[tuple[int, Parameter]], batch_size: float) -> None:
        self._optimizer.rescale_grad = self._scale / float(batch_size)
        updater = self._updaters[0]
        variables: list[Any] = [a.variable for _, each in due for a in each._arrays.values()]
        with changed(recording=False):
            held, update = self._prepared
            if not _are_same(held, [updater.optimizer, *variables, *updater.states.values()]):
                firsts: list[Any] = [next(iter(each._arrays.values())) for _, each in due]
                grads = [wrap(array.variable.grad) for array in firsts]
                update = updater._prepare([i for i, _ in due], grads, list(map(wrap, firsts)))
                self._prepared = [updater.optimizer, *variables, *updater.states.values()], update
            update()
            if len(variables) > len(due):
                for first, *copies in (parameter._arrays.values() for _, parameter in due):
                    for copy in copies:
                        write(copy, first)
        for variable in variables:
            variable.is_fresh = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}


def _are_same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _sum_over_devices(parameter: Parameter) -> None:
    if len(parameter._arrays) > 1:
        variables = [array.variable for array in parameter._arrays.values() if array.variable]
        first, *others = (variable.grad for variable in variables if variable.is_fresh)
        with changed(recording=False):
            total = sum(others, first)
            for variable in variables:
                write(variable.grad, total)


def _is_due(parameter: Parameter, ignore_stale_grad: bool) -> bool:
    if parameter._grad_req == "null":
        return False
    fresh = 0
    for array in parameter._arrays.values():
        fresh += array.variable is not None and array.variable.is_fresh
    if ignore_stale_grad or 0 < fresh == len(parameter._arrays):
        return fresh > 0
    parameter._array(parameter.list_ctx()[0])  # Raises if it has no values yet.
    raise _StaleGradientError(
        f"no backward has reached {parameter.name} since the last step. If the model does not "
        "always use it, call step(batch_size, ignore_stale_grad=True)"
    )
