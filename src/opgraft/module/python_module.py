"""Modules without parameters that are written in Python."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from opgraft import ndarray as _nd
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft.module.base_module import BaseModule

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from opgraft._interface.base_array import BaseArray
    from opgraft._symbol.executor import Requests
    from opgraft.io._base import Descs
    from opgraft.metric._base import EvalMetric
    from opgraft.module._arguments import Logger

__all__ = ["PythonLossModule", "PythonModule"]


class PythonModule(BaseModule):
    """A subclass defines `_compute_output_shapes`, `forward`, `backward` and their getters."""

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Logger = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._label_names = list(data_names), list(label_names or ())
        self._output_names = list(output_names)
        self._data_shapes: Any = None
        self._label_shapes: Descs | None = None
        self._output_shapes: Any = None

    data_names = property(lambda self: self._data_names)
    output_names = property(lambda self: self._output_names)
    data_shapes = property(lambda self: self._data_shapes)
    label_shapes = property(lambda self: self._label_shapes)
    output_shapes = property(lambda self: self._output_shapes)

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
        if grad_req != "write":
            raise UnsupportedError("a PythonModule can only write its gradients")
        self._data_shapes, self._label_shapes = data_shapes, label_shapes
        self._output_shapes = self._compute_output_shapes()
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[dict[str, BaseArray], dict[str, BaseArray]]:
        return {}, {}

    def init_params(self, *args: object, **kwargs: object) -> None:
        self.params_initialized = True

    def init_optimizer(self, *args: object, **kwargs: object) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There are no parameters to update."""

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        if pre_sliced:
            raise UnsupportedError("a PythonModule takes a whole batch, not one for each device")
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())

    def _compute_output_shapes(self) -> Descs:
        """The pairs of name and shape that follow from `data_shapes` and `label_shapes`."""
        raise NotImplementedError(f"{type(self).__name__} must define _compute_output_shapes")


class PythonLossModule(PythonModule):
    """Ends a chain. It outputs its scores, whose gradient is `grad_func(scores, labels)`."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Logger = logging,
        grad_func: Callable[[BaseArray, BaseArray], ArrayLike] | None = None,
    ) -> None:
        if len(data_names) != 1 or len(label_names) != 1:
            raise ArgumentError("a PythonLossModule takes one array of scores and one of labels")
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        self._grad_func = grad_func
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Any = None

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._scores, self._labels = data_batch.data[0], (data_batch.label or [None])[0]

    def backward(self, out_grads: BaseArray | Sequence[BaseArray] | None = None) -> None:
        if out_grads is not None:
            raise ArgumentError("a loss comes last, so it takes no out_grads")
        self._backward_impl()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]

    def _backward_impl(self) -> None:
        if self._grad_func is None:
            raise NotImplementedError("give a grad_func, or define _backward_impl")
        self._scores_grad = _nd.array(self._grad_func(self._scores, self._labels))

    def _compute_output_shapes(self) -> Descs:
        return [(self._output_names[0], self._data_shapes[0][1])]
