"""A chain of modules."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from opgraft._core.errors import ArgumentError
from opgraft.io import DataBatch
from opgraft.module.base_module import _INITIALIZER, _OPTIMIZER_PARAMS, BaseModule, _Params

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._symbol.executor import Requests
    from opgraft.io._base import Descs
    from opgraft.metric._base import EvalMetric
    from opgraft.module._arguments import Batch, Logger, OptimizerParams, Store
    from opgraft.monitor import Monitor
    from opgraft.optimizer._base import Optimizer

__all__ = ["SequentialModule"]


class SequentialModule(BaseModule):
    """Runs modules in turn, each on the outputs of the one before."""

    META_TAKE_LABELS, META_AUTO_WIRING = "take_labels", "auto_wiring"

    def __init__(self, logger: Logger = logging) -> None:
        super().__init__(logger)
        self._modules: list[BaseModule] = []
        self._labelled: list[BaseModule] = []
        self._wired: list[BaseModule] = []
        self._label_shapes: Descs | None = None

    def add(
        self, module: BaseModule, *, take_labels: bool = False, auto_wiring: bool = False
    ) -> Self:
        """Append a module. With `auto_wiring` its inputs need not have the outputs' names."""
        self._modules.append(module)
        self._labelled += [module] if take_labels else []
        self._wired += [module] if auto_wiring else []
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    data_names = property(lambda self: self._modules[0].data_names if self._modules else [])
    output_names = property(lambda self: self._modules[-1].output_names if self._modules else [])
    data_shapes = property(lambda self: self._modules[0].data_shapes)
    label_shapes = property(lambda self: self._label_shapes)
    output_shapes = property(lambda self: self._modules[-1].output_shapes)
    _kvstore = property(lambda self: self._modules[0]._kvstore)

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
        if shared_module is not None or not self._modules:
            raise ArgumentError("a SequentialModule needs modules of its own, and shares none")
        shapes = data_shapes
        for position, module in enumerate(self._modules):
            if module in self._wired:
                if len(module.data_names) != len(shapes):
                    raise ArgumentError(f"cannot wire {shapes} to the inputs {module.data_names}")
                shapes = [(n, x[1]) for n, x in zip(module.data_names, shapes, strict=True)]
            module.bind(
                data_shapes=shapes,
                label_shapes=label_shapes if module in self._labelled else None,
                for_training=for_training,
                inputs_need_grad=inputs_need_grad or (for_training and position > 0),
                force_rebind=force_rebind,
                grad_req=grad_req,
            )
            shapes = module.output_shapes
        self._label_shapes = label_shapes if self._labelled else None
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        self._require_params()
        merged: tuple[dict[str, BaseArray], dict[str, BaseArray]] = {}, {}
        for module in self._modules:
            for whole, own in zip(merged, module.get_params(), strict=True):
                if twice := whole.keys() & own.keys():
                    raise ArgumentError(f"two modules have a parameter {min(twice)}; rename one")
                whole.update(own)
        return merged

    def init_params(
        self,
        initializer: Callable[[str, BaseArray], None] | None = _INITIALIZER,
        arg_params: _Params = None,
        aux_params: _Params = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if force_init or not self.params_initialized:
            for module in self._modules:
                module.init_params(initializer, arg_params, aux_params, allow_missing, force_init)
            self.params_initialized = True
            self.get_params()  # Raises if two modules use one name.

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: Optimizer | str = "sgd",
        optimizer_params: OptimizerParams = _OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        self._require_params()
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized = True

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        self._require_params()
        first, *others = self._modules
        first.forward(data_batch, is_train)
        label, pad = getattr(data_batch, "label", None), getattr(data_batch, "pad", None)
        for before, module in zip(self._modules, others, strict=False):
            module.forward(DataBatch(before.get_outputs(), label, pad), is_train)

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        self._require_params()
        for module in self._modules[:0:-1]:
            module.backward(out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads)

    def update(self) -> None:
        self._require_optimizer()
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return self._modules[-1].get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return self._modules[0].get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        for module in self._labelled:
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Monitor) -> None:
        for module in self._modules:
            module.install_monitor(mon)
