"""A module that runs one symbol."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.device import HOST, Device
from opgraft._core.errors import (
    ArgumentError,
    MXNetError,
    RequirementError,
    UnsupportedError,
    warn_once,
)
from opgraft._core.state import unobserved
from opgraft._formats.checkpoint import epoch_path
from opgraft._formats.files import Path, reading, replacing, together
from opgraft._operators.numpy.creation import copied
from opgraft._training.checkpoints import load_checkpoint, save_checkpoint
from opgraft.base import _as_list
from opgraft.initializer import InitDesc
from opgraft.io import DataDesc
from opgraft.module._updates import Updates
from opgraft.module.base_module import (
    _INITIALIZER,
    _OPTIMIZER_PARAMS,
    BaseModule,
    _check_input_names,
    _Params,
    _parse_data_desc,
)
from opgraft.module.executor_group import DataParallelExecutorGroup

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol
    from opgraft._symbol.executor import Requests
    from opgraft.io._base import DataBatch, Descs
    from opgraft.metric._base import EvalMetric
    from opgraft.module._arguments import Batch, Logger, OptimizerParams, RowIds, Store
    from opgraft.monitor import Monitor
    from opgraft.optimizer._base import Optimizer

__all__ = ["Module"]


@dataclass
class _Snapshot:
    """The copy of the parameters that `get_params` gives. Modules that share them share it."""

    args: dict[str, BaseArray] = field(default_factory=dict)
    states: dict[str, BaseArray] = field(default_factory=dict)
    is_stale: bool = False


class Module(BaseModule):
    """Trains and runs a symbol, with each batch divided among the devices in `context`.

    The symbol's arguments are parameters, unless they are named as data, labels or states, or their
    names end in "label". `group2ctxs` only places memory, and changes nothing here.
    """

    _unfed: Sequence[str] = ()  # The labels that the last `forward` had no value for.
    _prepared: tuple[object, Mapping[str, Array]] = None, {}  # A batch, and its rows.

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Logger = logging,
        context: Device | Sequence[Device] = HOST,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: object = None,
        compression_params: object = None,
    ) -> None:
        super().__init__(logger)
        if compression_params:
            raise UnsupportedError("gradients are summed uncompressed; drop compression_params")
        self._symbol, self._context = symbol, list(_as_list(context))
        self._work_load_list = work_load_list or [1] * len(self._context)
        if len(self._work_load_list) != len(self._context):
            raise RequirementError("work_load_list needs a number for each device in context")
        self._data_names, self._label_names, self._state_names, self._fixed_param_names = (
            list(names or ()) for names in (data_names, label_names, state_names, fixed_param_names)
        )
        _check_input_names(symbol, self._data_names, "data", throw=True)
        _check_input_names(symbol, self._label_names, "label", throw=False)
        _check_input_names(symbol, self._state_names, "state", throw=True)
        _check_input_names(symbol, self._fixed_param_names, "fixed_param", throw=True)
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        others = [name for name in symbol.list_arguments() if name not in inputs]
        self._param_names = [name for name in others if not name.endswith("label")]
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._snapshot = _Snapshot()
        self._exec_group: Any = None
        self._updates: Any = None
        self._bound_labels: Sequence[DataDesc] = ()
        self._preload_opt_states: str | None = None

    @staticmethod
    def load(
        prefix: Path, epoch: int, load_optimizer_states: bool = False, **kwargs: Any
    ) -> Module:
        """A module from a checkpoint, ready to bind. `kwargs` go to the constructor."""
        symbol, args, states = load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._snapshot, module.params_initialized = _Snapshot(args, states), True
        if load_optimizer_states:
            module._preload_opt_states = epoch_path(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self,
        prefix: Path,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """`model.save_checkpoint`, and if asked, `prefix-0007.states` for the optimizer."""
        with together():
            save_checkpoint(prefix, epoch, self._symbol, *self.get_params())
            if save_optimizer_states:
                self.save_optimizer_states(epoch_path(prefix, epoch, "states"))

    @property
    def data_names(self) -> list[str]:
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        return self._output_names

    @property
    def data_shapes(self) -> Descs:
        self._require_bound()
        return self._exec_group.data_shapes

    @property
    def label_shapes(self) -> Descs | None:
        self._require_bound()
        return self._exec_group.label_shapes

    @property
    def output_shapes(self) -> Descs:
        self._require_bound()
        return self._exec_group.get_output_shapes()

    # Programs written for MXNet reach for these.
    _arg_params = property(
        lambda self: self._snapshot.args, lambda self, x: setattr(self._snapshot, "args", x)
    )
    _aux_params = property(
        lambda self: self._snapshot.states, lambda self, x: setattr(self._snapshot, "states", x)
    )
    _data_shapes, _label_shapes = data_shapes, label_shapes
    _optimizer = property(lambda self: self._updates and self._updates.optimizer)
    _updater = property(lambda self: self._updates and self._updates.updater)
    _kvstore = property(lambda self: self._updates and self._updates.kvstore)

    def bind(
        self,
        data_shapes: Descs,
        label_shapes: Descs | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Self | None = None,
        grad_req: Requests = "write",
    ) -> None:
        if self._is_repeated("bind", self.binded, force_rebind):
            return
        if inputs_need_grad and not for_training:
            raise RequirementError("inputs_need_grad needs for_training=True")
        if shared_module is not None:
            shared_module._require_params()
        elif self.params_initialized and self.binded:
            self.get_params()
        data, labels = self._described(data_shapes, label_shapes)
        self._exec_group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            data,
            labels,
            self._param_names,
            for_training,
            inputs_need_grad,
            shared_module._exec_group if shared_module else None,
            fixed_param_names=self._fixed_param_names,
            grad_req=grad_req,
            state_names=self._state_names,
        )
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self._bound_labels = labels or ()
        if shared_module is not None:
            self._share_with(shared_module)
        elif self.params_initialized:
            args, states, self._snapshot = self._snapshot.args, self._snapshot.states, _Snapshot()
            self.init_params(None, args, states, force_init=True)

    def reshape(self, data_shapes: Descs, label_shapes: Descs | None = None) -> None:
        """Bind the same parameters to inputs of other shapes."""
        self._require_bound()
        self._exec_group.reshape(*self._described(data_shapes, label_shapes))
        self._bound_labels = self._exec_group.label_shapes or self._bound_labels

    def get_params(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        if not self.params_initialized:
            self._require_params()
        snapshot = self._snapshot
        if snapshot.is_stale:
            self._exec_group.get_params(snapshot.args, snapshot.states)
            snapshot.is_stale = False
        return snapshot.args, snapshot.states

    def init_params(
        self,
        initializer: Callable[[str, BaseArray], None] | None = _INITIALIZER,
        arg_params: _Params = None,
        aux_params: _Params = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self.params_initialized and not force_init:
            warn_once("the parameters have values already; pass force_init=True to replace them")
            return
        self._require_bound()
        executor, attrs, chosen = self._exec_group.execs[0], self._symbol._variable_attrs(), []
        for names, bound, given in (
            (self._param_names, executor.arg_dict, arg_params),
            (self._aux_names, executor.aux_dict, aux_params),
        ):
            values = {name: given[name] for name in names if given and name in given}
            missing = sorted(set(names) - set(values))
            if missing and not allow_missing and (given is not None or initializer is None):
                raise MXNetError(f"there is no value for {missing[0]}; give one, or allow_missing")
            if initializer is not None:
                with unobserved():
                    for name in missing:
                        values[name] = bound[name].copy()
                        initializer(InitDesc(name, attrs.get(name)), values[name])
            chosen.append(values)
        self._exec_group.set_params(*chosen)
        self._exec_group.get_params(self._snapshot.args, self._snapshot.states)
        self.params_initialized = True

    def set_params(
        self,
        arg_params: _Params,
        aux_params: _Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        # A misspelt name would otherwise pass for one that is missing.
        extra = {*(arg_params or ()), *(aux_params or ())} - {*self._symbol.list_inputs()}
        if extra and allow_missing and not allow_extra:
            raise ArgumentError(f"the symbol has no {min(extra)}; drop it, or pass allow_extra")
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: Optimizer | str = "sgd",
        optimizer_params: OptimizerParams = _OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        self._require_params()
        if self._is_repeated("init_optimizer", self.optimizer_initialized, force_init):
            return
        self._updates = Updates(self._exec_group, kvstore, optimizer, optimizer_params)
        self._snapshot.is_stale |= self._updates.is_distributed
        self.optimizer_initialized = True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use the optimizer and its states of a module that has the same parameters."""
        shared_module._require_optimizer()
        self._updates, self.optimizer_initialized = shared_module._updates, True

    def save_optimizer_states(self, fname: Path) -> None:
        self._require_optimizer()
        with replacing(fname) as file:
            file.write(self._updates.get_states())

    def load_optimizer_states(self, fname: Path) -> None:
        self._require_optimizer()
        with reading(fname) as file:
            self._updates.set_states(file.read())

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIds | None = None) -> None:
        """With a store, have this batch see only the rows that `sparse_row_id_fn(batch)` names.

        That gives row numbers by the name of a row-sparse weight. Other batches see every row.
        """
        self._prepared = None, {}
        if sparse_row_id_fn is None or not (self._updates and self._updates.is_in_store):
            return
        row_ids = {name: copied(as_array(x)) for name, x in sparse_row_id_fn(data_batch).items()}
        weights = self._exec_group.execs[0].arg_dict
        if unknown := row_ids.keys() - set(self._param_names):
            raise ArgumentError(f"sparse_row_id_fn names {min(unknown)}, which is no parameter")
        sparse = {name: ids for name, ids in row_ids.items() if weights[name].stype == "row_sparse"}
        self._prepared = data_batch, sparse

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        self._require_params()
        group = self._exec_group
        batches = data_batch if isinstance(data_batch, list) else [data_batch]
        inputs = [batch.data for batch in batches]
        if len(inputs[0]) < len(group.data_names):
            raise ArgumentError(f"the batch needs an array for each of {group.data_names}")
        data = _fitted(group.data_shapes, inputs)
        labels = _fitted(self._bound_labels, [getattr(x, "label", None) or () for x in batches])
        if data != list(group.data_shapes) or (labels and labels != group.label_shapes):
            group.reshape(data, labels or None)
        (prepared, row_ids), self._prepared = self._prepared, (None, {})
        group._forward(data_batch, is_train, row_ids if data_batch is prepared else {})
        fed = {*group.data_names, *(x.name for x in labels), *group.state_names, *group.param_names}
        self._unfed = [name for name in group.arg_names if name not in fed]
        self._snapshot.is_stale |= bool(self.for_training if is_train is None else is_train)

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        self._require_params()
        if self.for_training and self._unfed:
            raise RequirementError(
                f"training needs a value for {self._unfed[0]}; put it in label_names, label_shapes "
                "and the batch"
            )
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        self._require_optimizer()
        self._snapshot.is_stale = True
        self._updates.apply(self._exec_group)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        self._require_params()
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        self._require_params()
        return self._exec_group.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        self._require_params()
        return self._exec_group.get_states(merge_multi_context)

    def set_states(
        self,
        states: Sequence[BaseArray | Sequence[BaseArray]] | None = None,
        value: float | None = None,
    ) -> None:
        self._require_params()
        self._exec_group.set_states(states, value)

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        self._require_params()
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Monitor) -> None:
        self._require_bound()
        self._exec_group.install_monitor(mon)

    def _described(
        self, data_shapes: Descs, label_shapes: Descs | None
    ) -> tuple[list[DataDesc], list[DataDesc] | None]:
        return _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)

    def _share_with(self, other: Module) -> None:
        known = {*other._param_names, *other._aux_names}
        if new := [name for name in self._param_names + self._aux_names if name not in known]:
            warn_once(f"the shared module has no {new[0]}, so it is zeros until set_params")
        self._snapshot, self.params_initialized = other._snapshot, True
        if other.optimizer_initialized:
            self.borrow_optimizer(other)


def _fitted(descs: Sequence[DataDesc], batches: Sequence[Sequence[BaseArray]]) -> list[DataDesc]:
    """`descs`, with the shapes of one batch's arrays, or of several devices' together."""
    fitted = []
    for desc, *parts in zip(descs, *batches, strict=False):
        shape, axis = list(parts[0].shape), DataDesc.get_batch_axis(desc.layout)
        if len(parts) > 1 and axis >= 0:
            shape[axis] = sum(part.shape[axis] for part in parts)
        fitted.append(DataDesc(desc.name, tuple(shape), desc.dtype, desc.layout))
    return fitted
