"""An executor for each device, each of which runs its share of a batch."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from opgraft import ndarray as _nd
from opgraft._arrays.handle import wrap
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._core.state import unobserved
from opgraft._ops.widening import widened
from opgraft._symbol.composition import variables
from opgraft._symbol.executor import Executor, Requests
from opgraft._symbol.inference.partial import Partial
from opgraft._symbol.inference.shapes import declared_shape
from opgraft.executor_manager import _split_input_slice
from opgraft.io import DataDesc

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol
    from opgraft.io._base import Descs
    from opgraft.metric._base import EvalMetric
    from opgraft.module._arguments import Batch, Logger
    from opgraft.monitor import Monitor

__all__ = ["DataParallelExecutorGroup"]

_KEPT_SHAPES = 16  # Enough for an image pyramid, which would otherwise be bound for each frame.
_Copies = list[list["BaseArray"]]  # For each name, an array on each device.


class DataParallelExecutorGroup:
    """The executors, in `execs`. With `shared_group` they use that group's parameters."""

    def __init__(
        self,
        symbol: Symbol,
        contexts: Sequence[Device],
        workload: Sequence[float],
        data_shapes: Sequence[DataDesc],
        label_shapes: Sequence[DataDesc] | None,
        param_names: Sequence[str],
        for_training: bool,
        inputs_need_grad: bool,
        shared_group: DataParallelExecutorGroup | None = None,
        logger: Logger = logging,
        fixed_param_names: Sequence[str] | None = None,
        grad_req: Requests = "write",
        state_names: Sequence[str] | None = None,
        group2ctxs: object = None,
    ) -> None:
        self.symbol, self.contexts, self.workload = symbol, contexts, workload
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.param_names, self.state_names = list(param_names), list(state_names or ())
        self.fixed_param_names = list(fixed_param_names or ())
        self.output_names = symbol.list_outputs()
        layouts = [output.attr("__layout__") for output in symbol.as_nd_ndarray()]
        self.output_layouts = [DataDesc.get_batch_axis(layout) for layout in layouts]
        self.grad_req = self._requests(grad_req, [name for name, _ in data_shapes])
        self._state_shapes = _open_in_batch(symbol, self.state_names)
        self._monitor: Monitor | None = None
        self._recent: dict[tuple[object, ...], list[Executor]] = {}
        self.bind_exec(data_shapes, label_shapes, shared_group)

    def bind_exec(
        self,
        data_shapes: Sequence[DataDesc],
        label_shapes: Sequence[DataDesc] | None,
        shared_group: DataParallelExecutorGroup | None = None,
        reshape: bool = False,
    ) -> None:
        """Make the executors. An error leaves the old ones."""
        source = self if reshape else shared_group
        data_shapes = _described(data_shapes)
        label_shapes = label_shapes and _described(label_shapes)
        descs = [*data_shapes, *(label_shapes or ())]
        sizes = [desc.shape[axis] for desc in descs if (axis := _axis(desc)) >= 0 and desc.shape]
        if len(self.contexts) > 1 and len(set(sizes)) > 1:
            raise ArgumentError(f"to be divided among devices, {descs} need one batch size")
        batch_size = sizes[0] if sizes else len(self.contexts)
        slices = _split_input_slice(batch_size, self.workload)
        key = tuple((desc.name, tuple(desc.shape), desc.dtype, desc.layout) for desc in descs)
        self.execs: list[Executor] = self._recent.pop(key, []) or [
            self._bound(device, descs, rows, source.execs[i] if source else None)
            for i, (device, rows) in enumerate(zip(self.contexts, slices, strict=True))
        ]
        if not self.for_training and not self.state_names:  # Those hold residuals or old states.
            self._recent = {**dict(list(self._recent.items())[1 - _KEPT_SHAPES :]), key: self.execs}
        self.batch_size, self.slices = batch_size, slices
        self.data_shapes, self.label_shapes = data_shapes, label_shapes
        self.data_names = [desc.name for desc in data_shapes]
        self.label_names = [desc.name for desc in label_shapes or ()]
        if self._monitor is not None:
            self.install_monitor(self._monitor)

    def reshape(
        self, data_shapes: Sequence[DataDesc], label_shapes: Sequence[DataDesc] | None
    ) -> None:
        if (data_shapes, label_shapes) != (self.data_shapes, self.label_shapes):
            self.bind_exec(data_shapes, label_shapes, reshape=True)

    @property
    def data_arrays(self) -> list[list[tuple[slice, BaseArray]]]:
        """For each input, every device's rows of a batch and the array that takes them."""
        arrays = ([each.arg_dict[name] for each in self.execs] for name in self.data_names)
        return [list(zip(self.slices, copies, strict=True)) for copies in arrays]

    @property
    def param_arrays(self) -> _Copies:
        return [[each.arg_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def grad_arrays(self) -> _Copies:
        return [[each.grad_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def aux_arrays(self) -> _Copies:
        return [[each.aux_dict[name] for each in self.execs] for name in self.aux_names]

    @property
    def state_arrays(self) -> _Copies:
        return [[each.arg_dict[name] for each in self.execs] for name in self.state_names]

    def set_params(
        self,
        arg_params: Mapping[str, BaseArray],
        aux_params: Mapping[str, BaseArray],
        allow_extra: bool = False,
    ) -> None:
        for each in self.execs:
            each.copy_params_from(arg_params, aux_params, allow_extra)

    def get_params(
        self, arg_params: dict[str, BaseArray], aux_params: dict[str, BaseArray]
    ) -> None:
        """Copy the parameters, and the means of the devices' auxiliary states, into two dicts."""
        weights = {name: self.execs[0].arg_dict[name] for name in self.param_names}
        with unobserved():
            means = dict(zip(self.aux_names, map(_mean, self.aux_arrays), strict=True))
            for targets, values in (arg_params, weights), (aux_params, means):
                for name, value in values.items():
                    targets[name] = value.copyto(targets.get(name, Device("cpu")))

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        """Run a batch, or a list with a batch for each device."""
        self._forward(data_batch, is_train, {})

    def _forward(
        self, data_batch: Batch, is_train: bool | None, rows_of: Mapping[str, Array]
    ) -> None:
        """`forward`, on only some rows of the row-sparse weights that are named."""
        is_divided = isinstance(data_batch, list)
        for i, (executor, rows) in enumerate(zip(self.execs, self.slices, strict=True)):
            batch = data_batch[i] if isinstance(data_batch, list) else data_batch
            labels = getattr(batch, "label", None) or ()
            given = [
                *zip(self.data_shapes, batch.data, strict=False),
                *zip(self.label_shapes or (), labels, strict=False),
            ]
            inputs = {
                desc.name: array if is_divided else self._share(array, _axis(desc), rows)
                for desc, array in given
                if desc.name in executor.arg_dict
            }
            is_training = self.for_training if is_train is None else is_train
            executor._forward(is_training, inputs, rows_of)

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        if not self.for_training:
            raise RequirementError("backward needs a module that is bound with for_training=True")
        grads: Sequence[Any] = [out_grads] if hasattr(out_grads, "shape") else out_grads or ()
        if len(grads) > len(self.output_names):
            raise ArgumentError(f"out_grads needs an array for each of {self.output_names}")
        for executor, rows in zip(self.execs, self.slices, strict=True):
            pairs = zip(grads, self.output_layouts, strict=False)
            executor.backward([self._share(grad, axis, rows) for grad, axis in pairs] or None)

    def get_output_shapes(self) -> Descs:
        return [(n, x.shape) for n, x in zip(self.output_names, self.get_outputs(), strict=False)]

    def get_outputs(
        self, merge_multi_context: bool = True, begin: int = 0, end: int | None = None
    ) -> list[Any]:
        parts = [list(each) for each in zip(*(x.outputs for x in self.execs), strict=True)]
        outputs = _merged(parts, self.output_layouts) if merge_multi_context else parts
        return outputs[begin:end]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        if not self.inputs_need_grad:
            raise RequirementError(
                "bind with inputs_need_grad=True to get the gradients of the data"
            )
        parts = [[each.grad_dict[name] for each in self.execs] for name in self.data_names]
        return _merged(parts, list(map(_axis, self.data_shapes))) if merge_multi_context else parts

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        parts = self.state_arrays
        return _merged(parts, [0] * len(parts)) if merge_multi_context else parts

    def set_states(
        self,
        states: Sequence[BaseArray | Sequence[BaseArray]] | None = None,
        value: float | None = None,
    ) -> None:
        if (states is None) == (value is None):
            raise RequirementError("give either states or a value to fill them with")
        sources: Sequence[Any] = [value] * len(self.state_names) if states is None else states
        for source, targets in zip(sources, self.state_arrays, strict=False):
            for i, (target, rows) in enumerate(zip(targets, self.slices, strict=True)):
                if isinstance(source, list | tuple):
                    target[...] = source[i]
                else:
                    is_whole = getattr(source, "shape", target.shape) == target.shape
                    target[...] = source if is_whole else self._share(source, 0, rows)

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        descs = self.label_shapes or ()
        for i, (executor, rows) in enumerate(zip(self.execs, self.slices, strict=True)):
            named = {}
            for k, array in enumerate((labels[i] if pre_sliced else labels) or ()):
                desc = descs[k] if k < len(descs) else DataDesc(f"label{k}", ())
                named[desc.name] = array if pre_sliced else self._share(array, _axis(desc), rows)
            outputs = dict(zip(self.output_names, executor.outputs, strict=True))
            eval_metric.update_dict(named, outputs)

    def install_monitor(self, mon: Monitor) -> None:
        self._monitor = mon
        for executor in self.execs:
            mon.install(executor)

    def _requests(self, given: Requests, data_names: Sequence[str]) -> dict[str, str]:
        if not self.for_training:
            return {}
        if not isinstance(given, str | Mapping):
            if len(given) != len(self.arg_names):
                raise ArgumentError(f"grad_req needs an entry for each of {self.arg_names}")
            return dict(zip(self.arg_names, given, strict=True))
        learned = [name for name in self.param_names if name not in self.fixed_param_names]
        learned += data_names if self.inputs_need_grad else ()
        if isinstance(given, str):
            return dict.fromkeys(learned, given)
        return {**dict.fromkeys(learned, "write"), **given}

    def _bound(
        self, device: Device, descs: Sequence[DataDesc], rows: slice, source: Executor | None
    ) -> Executor:
        shapes: dict[str, Any] = {}
        dtypes = {}
        for desc in descs:
            if desc.name in self.arg_names:
                shape = list(desc.shape)
                if len(self.contexts) > 1 and _axis(desc) >= 0:
                    shape[_axis(desc)] = rows.stop - rows.start
                shapes[desc.name] = tuple(shape)
                if numpy.dtype(desc.dtype) != numpy.float32:  # The default yields to the symbol.
                    dtypes[desc.name] = desc.dtype
        for name, partial in self._state_shapes.items():
            shapes.setdefault(name, tuple(n or rows.stop - rows.start for n in partial))
        executor = self.symbol.simple_bind(
            device,
            self.grad_req,
            dtypes,
            shared_arg_names=self.param_names + self.state_names,
            shared_exec=source,
            **shapes,
        )
        shared = source.arg_dict | source.aux_dict if source else {}
        own = executor.aux_dict | executor.arg_dict
        for name in shared.keys() & {*self.param_names, *self.aux_names}:
            if (array := own[name]) is not shared[name]:
                raise ArgumentError(
                    f"inputs of {shapes} need {name} to have shape {array.shape} and dtype "
                    f"{numpy.dtype(array.dtype)}, but it has shape {shared[name].shape}"
                )
        return executor

    def _share(self, array: BaseArray, axis: int, rows: slice) -> BaseArray:
        """A device's part of a batch."""
        if len(self.contexts) == 1 or axis < 0:
            return array
        return array[(*[slice(None)] * axis, rows) if axis else rows]


def _described(shapes: Descs) -> list[DataDesc]:
    return [each if isinstance(each, DataDesc) else DataDesc(*each) for each in shapes]


def _open_in_batch(symbol: Symbol, names: Sequence[str]) -> dict[str, Partial]:
    """The declared shapes of those states that leave one length to the batch, as a cell's do."""
    declared = {node.name: declared_shape(node) for node in variables(symbol)[0]}
    return {n: shape for n in names if (shape := declared.get(n)) and shape.count(None) == 1}


def _axis(desc: DataDesc) -> int:
    return DataDesc.get_batch_axis(desc.layout)


def _mean(arrays: Sequence[BaseArray]) -> BaseArray:
    first, *others = arrays
    if not others:
        return first
    wide = [wrap(widened(array.as_in_context(first.device)._array), False) for array in arrays]
    return (sum(wide[1:], wide[0]) / len(arrays)).astype(first.dtype)


def _merged(groups: _Copies, axes: Sequence[int]) -> list[BaseArray]:
    return [
        _nd.concat(*(x.as_in_context(parts[0].device) for x in parts), dim=axis)
        if len(parts) > 1 and axis >= 0
        else parts[0]
        for parts, axis in zip(groups, axes, strict=False)
    ]
