"""The estimator that came before `Module`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from opgraft._core.device import current_device
from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._formats.files import Path
from opgraft._training.checkpoints import load_checkpoint, save_checkpoint
from opgraft.io import NDArrayIter, ResizeIter
from opgraft.module.base_module import _INITIALIZER
from opgraft.module.module import Module

if TYPE_CHECKING:
    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol
    from opgraft.io._base import Batches
    from opgraft.metric._base import MetricLike
    from opgraft.module._arguments import BatchCallbacks, Devices, EpochCallbacks, Logger, Store
    from opgraft.monitor import Monitor
    from opgraft.optimizer._base import Optimizer

_FIT_OPTIONS = (
    "eval_data",
    "eval_metric",
    "epoch_end_callback",
    "batch_end_callback",
    "kvstore",
    "logger",
    "work_load_list",
    "eval_end_callback",
    "eval_batch_end_callback",
)


class FeedForward:
    """Trains and runs a symbol on iterators or NumPy arrays. `kwargs` go to the optimizer."""

    __module__ = "opgraft.model"

    def __init__(
        self,
        symbol: Symbol,
        ctx: Devices | None = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Optimizer | str = "sgd",
        initializer: Callable[[str, BaseArray], None] | None = _INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: dict[str, BaseArray] | None = None,
        aux_params: dict[str, BaseArray] | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol, self.ctx = symbol, ctx or current_device()
        self.begin_epoch, self.num_epoch, self.epoch_size = begin_epoch, num_epoch, epoch_size
        self.optimizer, self.kwargs, self.initializer = optimizer, kwargs, initializer
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self.arg_params, self.aux_params = arg_params, aux_params
        self._predictor: Module | None = None

    @staticmethod
    def create(
        symbol: Symbol,
        X: Batches | numpy.ndarray | BaseArray,
        y: numpy.ndarray | BaseArray | None = None,
        ctx: Devices | None = None,
        **kwargs: Any,
    ) -> FeedForward:
        """A trained model. `kwargs` go to `fit` or to the constructor, whichever takes them."""
        options = {name: kwargs.pop(name) for name in _FIT_OPTIONS if name in kwargs}
        model = FeedForward(symbol, ctx, **kwargs)
        model.fit(X, y, **options)
        return model

    @staticmethod
    def load(prefix: Path, epoch: int, ctx: Devices | None = None, **kwargs: Any) -> FeedForward:
        """A model from a checkpoint, whose training would go on from `epoch`."""
        symbol, args, states = load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=args, aux_params=states, begin_epoch=epoch, **kwargs
        )

    def save(self, prefix: Path, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint, by default as that of `num_epoch`."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None:
            raise ArgumentError("say which epoch the checkpoint is of")
        save_checkpoint(prefix, epoch, self.symbol, *self._parameters())

    def fit(
        self,
        X: Batches | numpy.ndarray | BaseArray,
        y: numpy.ndarray | BaseArray | None = None,
        eval_data: Batches | Sequence[numpy.ndarray | BaseArray] | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: EpochCallbacks = None,
        batch_end_callback: BatchCallbacks = None,
        kvstore: Store = "local",
        logger: Logger | None = None,
        work_load_list: Sequence[float] | None = None,
        monitor: Monitor | None = None,
        eval_end_callback: BatchCallbacks = None,
        eval_batch_end_callback: BatchCallbacks = None,
    ) -> None:
        """Train up to `num_epoch`. `eval_data` is an iterator, or a pair of inputs and labels."""
        if y is None and hasattr(X, "shape"):
            raise ArgumentError("training on an array needs its labels, y")
        batches = self._batches(X, y, shuffle=True, last_batch_handle="roll_over")
        batches.reset()
        if self.epoch_size is not None:
            batches = ResizeIter(batches, self.epoch_size, reset_internal=False)
        module = self._module(batches, logger=logger or logging, work_load_list=work_load_list)
        module.fit(
            batches,
            self._batches(*eval_data) if isinstance(eval_data, Sequence) else eval_data,
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            self.optimizer,
            self.kwargs,
            eval_end_callback,
            eval_batch_end_callback,
            self.initializer,
            self.arg_params,
            self.aux_params,
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def predict(
        self,
        X: Batches | numpy.ndarray | BaseArray,
        num_batch: int | None = None,
        return_data: bool = False,
        reset: bool = True,
    ) -> Any:
        """The output as a NumPy array, or a list if there are several.

        With `return_data` it gives the inputs and the labels too.
        """
        batches, rows = self._batches(X), []
        for outputs, _, batch in self._ready(batches).iter_predict(batches, num_batch, reset):
            given = [batch.data, batch.label or ()] if return_data else []
            real = slice(-batch.pad if batch.pad else None)
            rows.append([outputs, *([x[real] for x in arrays] for arrays in given)])
        results = tuple(_joined(column) for column in zip(*rows, strict=True))
        return results if return_data or not results else results[0]

    def score(
        self,
        X: Batches,
        eval_metric: MetricLike = "acc",
        num_batch: int | None = None,
        batch_end_callback: BatchCallbacks = None,
        reset: bool = True,
    ) -> float | list[float]:
        """The metric's value over an iterator, or a list if it has several."""
        scores = self._ready(X).score(X, eval_metric, num_batch, batch_end_callback, reset=reset)
        values = [value for _, value in scores]
        return values[0] if len(values) == 1 else values

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_predictor": None}

    def _parameters(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        if self.arg_params is None:
            raise MXNetError("the model has no parameters yet; fit it, or load a checkpoint")
        return self.arg_params, self.aux_params or {}

    def _batches(
        self,
        inputs: Any,
        labels: numpy.ndarray | BaseArray | None = None,
        **options: Any,
    ) -> Batches:
        if not hasattr(inputs, "shape"):
            return inputs
        labels = numpy.zeros(len(inputs)) if labels is None else labels
        labels = labels.reshape(-1) if labels.shape[1:] == (1,) else labels
        return NDArrayIter(inputs, labels, min(len(inputs), self.numpy_batch_size), **options)

    def _module(self, batches: Batches, **options: Any) -> Module:
        data, labels = (
            [desc[0] for desc in descs or () if desc[0] in self.symbol.list_arguments()]
            for descs in (batches.provide_data, batches.provide_label)
        )
        return Module(self.symbol, data, labels, context=self.ctx, **options)

    def _ready(self, batches: Batches) -> Module:
        """A module that predicts with the current parameters. It is kept, as it is compiled."""
        if self._predictor is None or self._predictor.symbol is not self.symbol:
            self._predictor = self._module(batches)
        if not self._predictor.binded:
            self._predictor.bind(batches.provide_data, for_training=False)
        self._predictor.set_params(*self._parameters())
        return self._predictor


def _joined(batches: Sequence[Sequence[BaseArray]]) -> numpy.ndarray | list[numpy.ndarray]:
    arrays = [numpy.concatenate([x.asnumpy() for x in each]) for each in zip(*batches, strict=True)]
    return arrays[0] if len(arrays) == 1 else arrays
