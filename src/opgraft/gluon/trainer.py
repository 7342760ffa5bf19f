"""Applying an optimizer to parameters."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opgraft._arrays.handle import wrap
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, UnsupportedError, WrongInputError
from opgraft._core.state import call_unobserved, is_traced, state
from opgraft._core.write import write
from opgraft._formats.files import Path, reading, replacing
from opgraft.gluon._parameter import Parameter
from opgraft.gluon._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from opgraft import kvstore as _kvstore
    from opgraft import optimizer as _optimizer
    from opgraft.gluon._exchange import Exchange

__all__ = ["Trainer"]


class Trainer:
    """Updates parameters from their gradients, with an optimizer given by name or as an object.

    As in MXNet, the parameters of a dict are numbered and updated in the order of its keys.

    With a distributed `kvstore`, every worker takes rank 0's parameters, and gradients are summed
    over the workers. `update_on_kvstore` changes no result.
    """

    _exchange: Exchange | None = None  # What sums the gradients, unless that is only over devices.
    _latest: _Update | None = None

    # What packages ask of MXNet's trainer before they touch its states. Here the store is ready
    # from the start, and the states are always in `_updaters`.
    _kv_initialized, _update_on_kvstore = True, False
    _params_to_init, _compression_params = (), None

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: str | _optimizer.Optimizer,
        optimizer_params: Mapping[str, object] | None = None,
        kvstore: str | _kvstore.KVStoreBase | None = "device",
        compression_params: Mapping[str, object] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        from opgraft import kvstore as _kvstore  # A program that only predicts loads neither.
        from opgraft import optimizer as _optimizer

        keys = list(params.keys()) if isinstance(params, ParameterDict | Mapping) else None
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
        named = list(zip(keys or [each.name for each in given], given, strict=True))
        in_order = sorted(named, key=operator.itemgetter(0)) if keys else named
        names: dict[Parameter, str] = {}
        for name, parameter in in_order:
            names.setdefault(parameter, str(name))
        self._params = list(names)
        self._optimizer = _optimizer.create(optimizer, **(optimizer_params or {}))
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = self._optimizer.rescale_grad
        self._updaters = [_optimizer.Updater(self._optimizer)]  # One serves every device.
        indices = {parameter: index for index, parameter in enumerate(names)}
        self._updaters[0]._roster = [(names[each], indices[each]) for each in dict.fromkeys(given)]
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
        if (
            not is_traced()
            and (latest := self._latest)
            and not self._exchange
            and latest.is_the_whole_step(self._params)
        ):
            self._apply(latest, batch_size)
            return
        due = self._due(ignore_stale_grad)
        if self._exchange is not None:
            self._exchange.require_unsummed()
            self.allreduce_grads()
            self.update(batch_size, ignore_stale_grad)
            return
        for _, parameter in due:
            parameter._sum_over_devices()
        self._update(due, batch_size)

    def allreduce_grads(self) -> None:
        """Replace the gradient on each device with the sum over all devices and workers."""
        due = self._due(ignore_stale_grad=True)
        if self._exchange is not None:
            self._exchange.sum(due)
            return
        for _, parameter in due:
            parameter._sum_over_devices()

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

    def _init_kvstore(self) -> None:
        """Packages call this to finish a setup that MXNet puts off, and `__init__` does here."""

    _init_params = _init_kvstore

    @property
    def _distributed(self) -> bool:
        return "dist" in getattr(self._kvstore, "type", "")

    @property
    def _contexts(self) -> list[Device]:
        return self._params[0].list_ctx() if self._params else []

    _devices = _contexts

    @property
    def _param2idx(self) -> dict[str, int]:
        return {parameter._full_name: index for index, parameter in enumerate(self._params)}

    def _due(self, ignore_stale_grad: bool) -> list[tuple[int, Parameter]]:
        return [(i, p) for i, p in enumerate(self._params) if p._is_due(ignore_stale_grad)]

    def _update(self, due: list[tuple[int, Parameter]], batch_size: float) -> None:
        if is_traced():
            self._optimizer.rescale_grad = self._scale / batch_size
            self._update_in_trace(due)
            return
        if self._latest is None or not self._latest.is_of(due):
            self._latest = call_unobserved(_Update, self._updaters[0], due, self._params)
        self._apply(self._latest, batch_size)

    def _update_in_trace(self, due: list[tuple[int, Parameter]]) -> None:
        """This code is rewritten as a user's is, so the graph follows the optimizer's numbers."""
        weights = [parameter.list_data()[0] for _, parameter in due]
        grads = [parameter.list_grad()[0] for _, parameter in due]
        self._updaters[0]([index for index, _ in due], grads, weights)
        for (_, parameter), weight in zip(due, weights, strict=True):
            parameter._finish_step(weight)

    def _apply(self, update: _Update, batch_size: float) -> None:
        if state.tracer is not None:
            state.tracer.abandon("it steps an optimizer")
        self._optimizer.rescale_grad = self._scale / float(batch_size)
        recording, state.recording = state.recording, False
        try:
            update.run()
        finally:
            state.recording = recording

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_latest"}


class _Update:
    """The update of some parameters, which serves again for the same variables and states."""

    def __init__(
        self, updater: _optimizer.Updater, due: list[tuple[int, Parameter]], params: list[Parameter]
    ) -> None:
        self._updater, self._copies = updater, [list(each._arrays.values()) for _, each in due]
        self._arrays = [array for copies in self._copies for array in copies]
        self._variables: list[Any] = [array.variable for array in self._arrays]
        firsts: list[Any] = [copies[0] for copies in self._copies]
        grads = [wrap(array.variable.grad) for array in firsts]
        self._step = updater._prepare([i for i, _ in due], grads, list(map(wrap, firsts)))
        self._states = [updater.optimizer, *updater.states.values()]
        is_whole = len(self._arrays) == len(due) == sum(p._grad_req != "null" for p in params)
        self._params = params[:] if is_whole else None
        self._settings = [(p, p._grad_req, dict(p._arrays)) for p in params]

    def is_of(self, due: list[tuple[int, Parameter]]) -> bool:
        arrays = [array for _, each in due for array in each._arrays.values()]
        return arrays == self._arrays and self._is_current()

    def is_the_whole_step(self, params: list[Parameter]) -> bool:
        """Whether these are all the parameters that learn, each on one device and reached."""
        if params != self._params or not self._is_current():
            return False
        for parameter, request, arrays in self._settings:
            if parameter._grad_req != request or parameter._arrays != arrays:
                return False
        for variable in self._variables:  # noqa: SIM110  (A generator costs thrice as much.)
            if not variable.is_fresh:
                return False
        return True

    def run(self) -> None:
        self._step()
        if len(self._arrays) > len(self._copies):
            for first, *others in self._copies:
                for copy in others:
                    write(copy, first)
        for variable in self._variables:
            variable.is_fresh = False

    def _is_current(self) -> bool:
        states = [self._updater.optimizer, *self._updater.states.values()]
        variables = [array.variable for array in self._arrays]
        return variables == self._variables and _are_same(states, self._states)


def _are_same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))
