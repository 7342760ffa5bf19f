"""The loops that train, score and predict with any kind of module."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from opgraft import metric as _metric
from opgraft import ndarray as _nd
from opgraft._core.errors import (
    ArgumentError,
    RequirementError,
    WrongInputError,
    warn_once,
)
from opgraft._formats.files import Path
from opgraft._training.checkpoints import read_params, write_params
from opgraft._training.reports import BatchEndParam, call_each
from opgraft.base import _as_list as _as_list  # Programs import it from here.
from opgraft.initializer import Uniform
from opgraft.io import DataBatch, DataDesc
from opgraft.kvstore import KVStore

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol
    from opgraft._symbol.executor import Requests
    from opgraft.io._base import Batches, Descs
    from opgraft.metric._base import EvalMetric, MetricLike
    from opgraft.module._arguments import (
        Batch,
        BatchCallbacks,
        EpochCallbacks,
        Logger,
        OptimizerParams,
        RowIds,
        Store,
    )
    from opgraft.monitor import Monitor
    from opgraft.optimizer._base import Optimizer

__all__ = ["BaseModule"]

_Params = Mapping[str, "BaseArray"] | None
_INITIALIZER = Uniform(0.01)
_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


def _check_input_names(symbol: Symbol, names: Sequence[str], typename: str, throw: bool) -> None:
    """Raise, or else warn, if one of `names` is no argument of `symbol`."""
    arguments = symbol.list_arguments()
    if unknown := [name for name in names if name not in arguments]:
        likely = [n for n in arguments if not n.endswith(("_weight", "_bias", "_gamma", "_beta"))]
        _complain(f"{typename}_names has {unknown[0]!r}, but the symbol takes {likely}", throw)


def _check_names_match(
    data_names: Sequence[str], data_shapes: Descs, name: str, throw: bool
) -> None:
    given = [desc[0] for desc in data_shapes]
    if sorted(given) != sorted(data_names):
        _complain(f"{name}_shapes names {given}, but {name}_names is {list(data_names)}", throw)


def _parse_data_desc(
    data_names: Sequence[str],
    label_names: Sequence[str],
    data_shapes: Descs,
    label_shapes: Descs | None,
) -> tuple[list[DataDesc], list[DataDesc] | None]:
    """The shapes as `DataDesc`s, once their names are checked. Labels may be left out."""
    data, labels = (
        [DataDesc(x[0], tuple(x[1]), *x[2:], **getattr(x, "__dict__", {})) for x in shapes or ()]
        for shapes in (data_shapes, label_shapes)
    )
    _check_names_match(data_names, data, "data", throw=True)
    if labels and label_names:
        _check_names_match(label_names, labels, "label", throw=False)
    return data, labels or None


def _complain(message: str, throw: bool) -> None:
    if throw:
        raise ArgumentError(message)
    warn_once(message)


class BaseModule:
    """A computation with parameters. It is bound to shapes, initialized, and then run.

    A subclass defines the steps that raise `NotImplementedError` here, and inherits the loops.
    """

    def __init__(self, logger: Logger = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None

    # The loops.

    def fit(
        self,
        train_data: Batches,
        eval_data: Batches | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: EpochCallbacks = None,
        batch_end_callback: BatchCallbacks = None,
        kvstore: Store = "local",
        optimizer: Optimizer | str = "sgd",
        optimizer_params: OptimizerParams = _OPTIMIZER_PARAMS,
        eval_end_callback: BatchCallbacks = None,
        eval_batch_end_callback: BatchCallbacks = None,
        initializer: Callable[[str, BaseArray], None] | None = _INITIALIZER,
        arg_params: _Params = None,
        aux_params: _Params = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: MetricLike | None = None,
        monitor: Monitor | None = None,
        sparse_row_id_fn: RowIds | None = None,
    ) -> None:
        """Bind and initialize, where that is still to do, and train up to epoch `num_epoch`.

        An epoch's callback takes `(epoch, symbol, arg_params, aux_params)`, and the others a
        `BatchEndParam`. Each may be a list of functions.
        """
        if num_epoch is None:
            raise RequirementError("say how long to train, with num_epoch")
        self.bind(
            data_shapes=train_data.provide_data,
            label_shapes=train_data.provide_label,
            for_training=True,
            force_rebind=force_rebind,
        )
        if monitor is not None:
            self.install_monitor(monitor)
        if force_init or not self.params_initialized or arg_params or aux_params:
            self.init_params(
                initializer=initializer,
                arg_params=arg_params,
                aux_params=aux_params,
                allow_missing=allow_missing,
                force_init=force_init,
            )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        eval_metric = _metric.create(eval_metric)
        for epoch in range(begin_epoch, num_epoch):
            tic = time.time()
            eval_metric.reset()
            batches, nbatch, readings = iter(train_data), 0, []
            next_data_batch = next(batches, None)
            while (data_batch := next_data_batch) is not None:
                self.prepare(data_batch, sparse_row_id_fn=sparse_row_id_fn)
                if monitor is not None:
                    monitor.tic()
                self.forward_backward(data_batch)
                self.update()
                self._measure(eval_metric, data_batch)
                if monitor is not None:
                    monitor.toc_print()
                if (next_data_batch := next(batches, None)) is None:
                    readings = eval_metric.get_global_name_value()  # A callback may reset them.
                report = BatchEndParam(epoch, nbatch, eval_metric, locals())
                call_each(batch_end_callback, report)
                nbatch += 1
            if isinstance(store := getattr(self, "_kvstore", None), KVStore):
                store._barrier("the end of an epoch")  # Or a worker with fewer batches runs ahead.
            for name, value in readings:
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - tic)
            arg_params, aux_params = self.get_params()
            self.set_params(arg_params, aux_params)  # Each device's statistics become their mean.
            call_each(epoch_end_callback, epoch, self._whole_symbol(), arg_params, aux_params)
            if eval_data is not None:
                for name, value in self.score(
                    eval_data,
                    validation_metric or eval_metric,
                    batch_end_callback=eval_batch_end_callback,
                    score_end_callback=eval_end_callback,
                    epoch=epoch,
                ):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def score(
        self,
        eval_data: Batches,
        eval_metric: MetricLike,
        num_batch: int | None = None,
        batch_end_callback: BatchCallbacks = None,
        score_end_callback: BatchCallbacks = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: RowIds | None = None,
    ) -> list[tuple[str, float]]:
        """The metric's names and values over `eval_data`. As in MXNet, padding counts too."""
        eval_metric, count = _metric.create(eval_metric), 0
        eval_metric.reset()
        for nbatch, eval_batch in self._predicted(eval_data, num_batch, reset, sparse_row_id_fn):
            self._measure(eval_metric, eval_batch)
            report = BatchEndParam(epoch, nbatch, eval_metric, locals())
            call_each(batch_end_callback, report)
            count += 1
        call_each(score_end_callback, BatchEndParam(epoch, count, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self,
        eval_data: Batches,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: RowIds | None = None,
    ) -> Iterator[tuple[list[BaseArray], int, DataBatch]]:
        """For each batch, its outputs without the padding, its number, and the batch."""
        for nbatch, batch in self._predicted(eval_data, num_batch, reset, sparse_row_id_fn):
            pad = getattr(batch, "pad", None)
            outputs = [(x[: len(x) - pad] if pad else x).copy() for x in self.get_outputs()]
            yield outputs, nbatch, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: RowIds | None = None,
    ) -> Any:
        """The outputs for an iterator's batches, joined; a single output is not put in a list.

        For one array it gives the first output.
        """
        if hasattr(eval_data, "shape"):
            self.forward(DataBatch([eval_data]), is_train=False)
            return self.get_outputs()[0].copy()
        if not hasattr(eval_data, "reset") and reset:
            raise WrongInputError(
                f"predict takes an iterator or an array, not {type(eval_data).__name__}"
            )
        results = self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)
        batches = [outputs for outputs, _, _ in results]
        if not batches or not merge_batches:
            return batches
        joined = [_nd.concat(*parts, dim=0) for parts in zip(*batches, strict=True)]
        return joined[0] if len(joined) == 1 and not always_output_list else joined

    def forward_backward(self, data_batch: Batch) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def _predicted(
        self, batches: Batches, count: int | None, reset: bool, sparse_row_id_fn: RowIds | None
    ) -> Iterator[tuple[int, DataBatch]]:
        self._require_params()
        if reset:
            batches.reset()
        for number, batch in enumerate(itertools.islice(batches, count)):
            self.prepare(batch, sparse_row_id_fn=sparse_row_id_fn)
            self.forward(batch, is_train=False)
            yield number, batch

    def _measure(self, metric: EvalMetric, batch: Batch) -> None:
        if isinstance(batch, list):  # It holds a batch for each device.
            self.update_metric(metric, [each.label for each in batch], pre_sliced=True)
        else:
            self.update_metric(metric, batch.label)

    # Parameters.

    def set_params(
        self,
        arg_params: _Params,
        aux_params: _Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy values in by name. With `allow_missing`, the others stay as they are."""
        self.init_params(
            initializer=None,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: Path) -> None:
        write_params(fname, *self.get_params())

    def load_params(self, fname: Path) -> None:
        self.set_params(*read_params(fname))

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays that `state_names` names."""
        return []

    def set_states(
        self,
        states: Sequence[BaseArray | Sequence[BaseArray]] | None = None,
        value: float | None = None,
    ) -> None:
        """Copy `states` into the states, or fill them all with `value`."""
        if states or value:
            raise ArgumentError(f"a {type(self).__name__} has no states")

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: RowIds | None = None) -> None:
        """Get ready for a batch, of which `sparse_row_id_fn` gives the rows of sparse weights."""

    @property
    def symbol(self) -> Symbol:
        return self._symbol

    # The steps.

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
        """Make arrays for inputs of these shapes, each a `DataDesc` or `(name, shape)`."""
        raise NotImplementedError

    def init_params(
        self,
        initializer: Callable[[str, BaseArray], None] | None = _INITIALIZER,
        arg_params: _Params = None,
        aux_params: _Params = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Give the parameters the values that are given, and otherwise those of `initializer`."""
        raise NotImplementedError

    def get_params(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        """The arguments and the auxiliary states, each by name."""
        raise NotImplementedError

    def init_optimizer(
        self,
        kvstore: Store = "local",
        optimizer: Optimizer | str = "sgd",
        optimizer_params: OptimizerParams = _OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer. One that is given by name divides gradients by the batch size."""
        raise NotImplementedError

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        """Run a batch of any shape; by default in training mode if it is bound for training."""
        raise NotImplementedError

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        """Compute the gradients of the last `forward`."""
        raise NotImplementedError

    def update(self) -> None:
        """Apply the optimizer to the last gradients."""
        raise NotImplementedError

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The outputs of the last `forward`; unmerged, each is a list over the devices."""
        raise NotImplementedError

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data, if it is bound with `inputs_need_grad`."""
        raise NotImplementedError

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        """Give a metric the last outputs. `pre_sliced` labels are a list for each device."""
        raise NotImplementedError

    def install_monitor(self, mon: Monitor) -> None:
        raise NotImplementedError

    @property
    def data_names(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def output_names(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def data_shapes(self) -> Descs:
        raise NotImplementedError

    @property
    def label_shapes(self) -> Descs | None:
        raise NotImplementedError

    @property
    def output_shapes(self) -> Descs:
        raise NotImplementedError

    # The order of the steps.

    def _whole_symbol(self) -> Symbol:
        """The symbol to save with the parameters."""
        return self.symbol

    def _require_bound(self) -> None:
        if not self.binded:
            raise RequirementError("the module has no shapes yet; call bind first")

    def _require_params(self) -> None:
        self._require_bound()
        if not self.params_initialized:
            raise RequirementError(
                "the module has no parameters yet; call init_params or set_params"
            )

    def _require_optimizer(self) -> None:
        self._require_params()
        if not self.optimizer_initialized:
            raise RequirementError("the module has no optimizer yet; call init_optimizer first")

    def _is_repeated(self, step: str, is_done: bool, is_forced: bool) -> bool:
        if is_done and not is_forced:
            self.logger.warning("%s was called before, so this call changes nothing", step)
        return is_done and not is_forced
