"""A module that runs a symbol for each kind of batch, all on the same parameters."""

from __future__ import annotations

import io
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from opgraft import ndarray as _nd
from opgraft._arrays import files as array_file
from opgraft._arrays.mode import mode
from opgraft._core.device import HOST, Device
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats.checkpoint import epoch_path, replacing_together
from opgraft._formats.files import Path, as_path
from opgraft._training.checkpoints import load_params, with_roles
from opgraft.module.base_module import _INITIALIZER, _OPTIMIZER_PARAMS, BaseModule, _Params
from opgraft.module.module import Module, _Snapshot
from opgraft.name import NameManager

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol
    from opgraft._symbol.executor import Requests
    from opgraft.io._base import DataBatch, Descs
    from opgraft.metric._base import EvalMetric
    from opgraft.module._arguments import (
        Batch,
        Bucket,
        Logger,
        OptimizerParams,
        RowIds,
        Store,
        SymbolGenerator,
    )
    from opgraft.monitor import Monitor
    from opgraft.optimizer._base import Optimizer

__all__ = ["BucketingModule"]


class BucketingModule(BaseModule):
    """Runs each batch through the symbol for its `bucket_key`.

    `sym_gen(key)` gives `(symbol, data_names, label_names)`. The symbol for `default_bucket_key`
    must have every parameter. The other arguments are those of `Module`.
    """

    def __init__(
        self,
        sym_gen: SymbolGenerator,
        default_bucket_key: Hashable = None,
        logger: Logger = logging,
        context: Device | Sequence[Device] = HOST,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: object = None,
        compression_params: object = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            raise RequirementError("give a default_bucket_key, whose symbol has every parameter")
        self._sym_gen, self._default_bucket_key = sym_gen, default_bucket_key
        self._fixed_param_names, self._context = list(fixed_param_names or ()), context
        self._options: dict[str, Any] = {
            "work_load_list": work_load_list,
            "state_names": state_names,
            "compression_params": compression_params,
        }
        self._buckets: dict[Hashable, Module] = {}
        self._default = self._curr_module = self._bucket(default_bucket_key)
        self._curr_bucket_key = default_bucket_key
        self._grad_req: Requests = "write"
        self._monitor: Monitor | None = None

    @staticmethod
    def load(
        prefix: Path,
        epoch: int,
        sym_gen: SymbolGenerator | None = None,
        default_bucket_key: Hashable = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module with a checkpoint's parameters, ready to bind."""
        args, states = load_params(prefix, epoch)
        return BucketingModule.load_dict({}, sym_gen, default_bucket_key, args, states, **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Symbol] | None = None,
        sym_gen: SymbolGenerator | None = None,
        default_bucket_key: Hashable = None,
        arg_params: _Params = None,
        aux_params: _Params = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module with these parameters, in which `sym_dict`'s symbols replace `sym_gen`'s."""
        if sym_gen is None:
            raise ArgumentError("give the sym_gen that the module was made with")

        def generate(key: Hashable) -> Bucket:
            symbol, data_names, label_names = sym_gen(key)
            return (sym_dict or {}).get(key, symbol), data_names, label_names

        module = BucketingModule(generate, default_bucket_key, **kwargs)
        module._default._snapshot = _Snapshot(dict(arg_params or {}), dict(aux_params or {}))
        module.params_initialized = module._default.params_initialized = True
        return module

    def _whole_symbol(self) -> Symbol:
        return self._buckets[self._default_bucket_key].symbol

    def save_checkpoint(self, prefix: Path, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the parameters, `prefix-KEY-symbol.json` for each bucket, and `prefix.buckets`."""
        keys, listing = _nd.array(numpy.array(list(self._buckets)), dtype="int32"), io.BytesIO()
        array_file.write_binary(listing, keys, mode.shape)
        others = {
            f"{as_path(prefix)}-{key}-symbol.json": module.symbol.tojson().encode()
            for key, module in self._buckets.items()
        }
        others[f"{as_path(prefix)}.buckets"] = listing.getvalue()
        with replacing_together(epoch_path(prefix, epoch), others) as file:
            array_file.write_binary(file, with_roles(*self.get_params()), mode.shape)

    symbol = property(lambda self: self._curr_module.symbol)
    data_names = property(lambda self: self._curr_module.data_names)
    output_names = property(lambda self: self._curr_module.output_names)
    data_shapes = property(lambda self: self._curr_module.data_shapes)
    label_shapes = property(lambda self: self._curr_module.label_shapes)
    output_shapes = property(lambda self: self._curr_module.output_shapes)
    _kvstore = property(lambda self: self._default._kvstore)

    def bind(
        self,
        data_shapes: Descs,
        label_shapes: Descs | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: BucketingModule | Module | None = None,
        grad_req: Requests = "write",
    ) -> None:
        """Bind the default bucket. The others are bound when their first batch comes."""
        if self._is_repeated("bind", self.binded, force_rebind):
            return
        if isinstance(shared_module, BucketingModule):
            shared_module = shared_module._default
        self._default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, True, shared_module, grad_req
        )
        self._buckets = {self._default_bucket_key: self._default}
        self._curr_module, self._curr_bucket_key = self._default, self._default_bucket_key
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self.params_initialized, self._grad_req = self._default.params_initialized, grad_req

    def switch_bucket(
        self, bucket_key: Hashable, data_shapes: Descs, label_shapes: Descs | None = None
    ) -> None:
        """Make a bucket the current one, and bind it to these shapes if it is new."""
        self._require_bound()
        module = self._buckets.get(bucket_key) or self._bucket(bucket_key)
        if not module.binded:
            flags = self.for_training, self.inputs_need_grad
            module.bind(data_shapes, label_shapes, *flags, False, self._default, self._grad_req)
            if self._monitor is not None:
                module.install_monitor(self._monitor)
        self._buckets[bucket_key] = self._curr_module = module
        self._curr_bucket_key = bucket_key

    def get_params(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        return self._default.get_params()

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
            self._default.init_params(initializer, arg_params, aux_params, allow_missing, True)
            self.params_initialized = True

    def set_params(
        self,
        arg_params: _Params,
        aux_params: _Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self._default.set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: Optimizer | str = "sgd",
        optimizer_params: OptimizerParams = _OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        self._default.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self.optimizer_initialized = True

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIds | None = None) -> None:
        if sparse_row_id_fn is not None:
            current = self._curr_module, self._curr_bucket_key
            self._switch_for(data_batch)
            self._curr_module.prepare(data_batch, sparse_row_id_fn)
            self._curr_module, self._curr_bucket_key = current

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        self._switch_for(data_batch)
        self._curr_module.forward(data_batch, is_train)

    def _switch_for(self, data_batch: Batch) -> None:
        self._require_params()
        batch = data_batch[0] if isinstance(data_batch, list) else data_batch
        key = self._default_bucket_key if batch.bucket_key is None else batch.bucket_key
        self.switch_bucket(key, batch.provide_data or (), batch.provide_label)

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        self._curr_module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        return self._curr_module.get_states(merge_multi_context)

    def set_states(
        self,
        states: Sequence[BaseArray | Sequence[BaseArray]] | None = None,
        value: float | None = None,
    ) -> None:
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Monitor) -> None:
        self._require_bound()
        self._monitor = mon
        for module in self._buckets.values():
            module.install_monitor(mon)

    def _bucket(self, key: Hashable) -> Module:
        with NameManager():  # Unnamed layers then get the same names in every bucket.
            symbol, data_names, label_names = self._sym_gen(key)
        fixed = self._fixed_param_names
        if key != self._default_bucket_key:
            fixed = [name for name in fixed if name in symbol.list_arguments()]
        given = symbol, data_names, label_names, self.logger, self._context
        return Module(*given, fixed_param_names=fixed, **self._options)
