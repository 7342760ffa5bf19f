"""What all metrics share, groups of metrics, and metrics made from a function."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import ArgumentError, Method, OutOfRangeError
from opgraft._interface.registry import Registry
from opgraft._ops.widening import widened

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Host = numpy.ndarray
Names = Sequence[str] | None
Arrays: TypeAlias = "ArrayLike | Sequence[ArrayLike]"  # One, or a list with one for each output.
# What `create` takes.
MetricLike: TypeAlias = "EvalMetric | str | Mapping[str, Any] | Scorer | Sequence[MetricLike]"
Scorer = Callable[[Host, Host], float | tuple[float, float]]


def check_label_shapes(
    labels: Any, preds: Any, wrap: bool = False, shape: bool = False
) -> tuple[Any, Any]:
    """Both, once their lengths (or with `shape`, shapes) agree. `wrap` puts arrays in lists."""
    expected, given = (x.shape if shape else len(x) for x in (labels, preds))
    if expected != given:
        raise ArgumentError(f"labels of shape {expected} do not match predictions of shape {given}")
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def listed(arrays: Any) -> Any:
    return [arrays] if hasattr(arrays, "shape") else arrays


def on_host(array: ArrayLike) -> Host:
    return widened(array.asnumpy() if hasattr(array, "asnumpy") else numpy.asarray(array))


def pairs(labels: Arrays, preds: Arrays) -> Iterator[tuple[Host, Host]]:
    """Each array of labels with its predictions."""
    labels, preds = listed(labels), listed(preds)
    if len(labels) != len(preds):
        raise ArgumentError(
            f"there are {len(labels)} arrays of labels and {len(preds)} of predictions; "
            "choose among them with output_names and label_names"
        )
    return zip(map(on_host, labels), map(on_host, preds), strict=True)


class EvalMetric:
    """The base of all metrics. A subclass's `update` adds to `sum_metric` and `num_inst`.

    With `has_global_stats=True` it also keeps `global_sum_metric` and `global_num_inst`, which
    outlast `reset_local`.
    """

    def __init__(
        self, name: object, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `create` makes a metric like this one."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, "name": self.name, **names}

    def update(self, labels: Arrays, preds: Arrays) -> None:
        """Take in a batch: a list of arrays of labels, and one of predictions."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, ArrayLike], pred: Mapping[str, ArrayLike]) -> None:
        """`update`, with the arrays that `label_names` and `output_names` choose."""
        self.update(_chosen(label, self.label_names), _chosen(pred, self.output_names))

    def reset(self) -> None:
        """Forget every batch."""
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0
        self.global_sum_metric = 0.0
        self.global_num_inst: float = 0

    def reset_local(self) -> None:
        """Start `get` afresh, and keep what `get_global` reports if that is tracked."""
        if self._has_global_stats:
            self.sum_metric, self.num_inst = 0.0, 0
        else:
            self.reset()

    def get(self) -> tuple[Any, Any]:
        """The name, and the value since the last reset of either kind; NaN before any batch."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """The name, and the value since the last `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, float]]:
        return list(zip(*map(_as_list, self.get()), strict=False))

    def get_global_name_value(self) -> list[tuple[str, float]]:
        if not self._has_global_stats:
            return self.get_name_value()
        return list(zip(*map(_as_list, self.get_global()), strict=False))

    def _value(self, total: float, count: float) -> float:
        if count == 0:
            return math.nan
        mean = total / count
        return mean.item() if isinstance(mean, numpy.generic) else mean


class BuiltIn(EvalMetric):
    """A metric that tracks both its local and its global value."""

    def __init__(self, name: str, output_names: Names, label_names: Names, **kwargs: Any) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True, **kwargs)

    def _add(self, total: float, count: float = 1) -> None:
        total, count = (x.item() if isinstance(x, numpy.generic) else x for x in (total, count))
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count


class Pooled(BuiltIn):
    """A score that is no mean over examples, so it is computed from a summary of them."""

    _is_per_batch = False  # Report the mean of the batches' scores, not the score of them all.

    def _summary(self, label: Host, pred: Host) -> Host:
        raise NotImplementedError

    def _merged(self, one: Host, other: Host) -> Host:
        return one + other

    def _score(self, summary: Host) -> float:
        raise NotImplementedError

    def reset(self) -> None:
        super().reset()
        self._recent: Host | None = None
        self._overall: Host | None = None

    def reset_local(self) -> None:
        super().reset_local()
        self._recent = None

    def update(self, labels: Arrays, preds: Arrays) -> None:
        batch, count = None, 0
        for label, pred in pairs(labels, preds):
            batch, count = self._joined(batch, self._summary(label, pred)), count + len(label)
        if batch is None:
            return
        if self._is_per_batch:
            self._add(self._score(batch))
            return
        self._recent = self._joined(self._recent, batch)
        self._overall = self._joined(self._overall, batch)
        self._add(0.0, count)
        self.sum_metric = self._score(self._recent) * self.num_inst
        self.global_sum_metric = self._score(self._overall) * self.global_num_inst

    def _joined(self, old: Host | None, new: Host) -> Host:
        return new if old is None else self._merged(old, new)


def ordered_in_2(*names: str) -> Callable[[Method], Method]:
    """Decorate a constructor whose arguments MXNet 2.0 takes in this other order."""

    def decorate(init: Method) -> Method:
        @functools.wraps(init)
        def construct(self: object, *args: object, **kwargs: object) -> None:
            if dialect.is_2 and len(args) <= len(names):
                init(self, **dict(zip(names, args, strict=False)), **kwargs)
            else:
                init(self, *args, **kwargs)

        return cast("Method", construct)

    return decorate


def is_macro(average: str) -> bool:
    if average not in ("macro", "micro"):
        raise ArgumentError(f"average must be 'macro' or 'micro', not {average!r}")
    return average == "macro"


_registry = Registry(EvalMetric)
register, alias = _registry.register, _registry.alias


def create(metric: MetricLike, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from a name, a configuration, a function of NumPy arrays, or a list of those."""
    if isinstance(metric, str) and metric.startswith("{"):
        metric = json.loads(metric)
    if isinstance(metric, Mapping):
        return create(**metric)
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if isinstance(metric, EvalMetric):
        return metric
    if callable(metric):
        return CustomMetric(metric, *args, **kwargs)
    if isinstance(metric, str) and metric.lower() in _registry.classes:
        return _registry.classes[metric.lower()](*args, **kwargs)  # `name` may be a keyword.
    return _registry.create(metric)


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together."""

    def __init__(
        self,
        metrics: Sequence[MetricLike] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics = [create(metric) for metric in metrics or ()]
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def add(self, metric: MetricLike) -> None:
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        if not -len(self.metrics) <= index < len(self.metrics):
            raise OutOfRangeError(f"there is no metric {index} among {len(self.metrics)}")
        return self.metrics[index]

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, ArrayLike], preds: Mapping[str, ArrayLike]) -> None:
        labels, preds = (
            {name: x for name, x in arrays.items() if names is None or name in names}
            for arrays, names in ((labels, self.label_names), (preds, self.output_names))
        )
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[list[str], list[Any]]:
        return _concatenated([metric.get() for metric in self.metrics])

    def get_global(self) -> tuple[list[str], list[Any]]:
        return _concatenated([metric.get_global() for metric in self.metrics])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [m.get_config() for m in self.metrics]}


@register
class CustomMetric(BuiltIn):
    """The mean of `feval(label, pred)` on NumPy arrays, which gives a value or `(sum, count)`."""

    def __init__(
        self,
        feval: Scorer,
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Arrays, preds: Arrays) -> None:
        if self._allow_extra_outputs:
            count = min(len(listed(labels)), len(listed(preds)))
            labels, preds = listed(labels)[:count], listed(preds)[:count]
        for label, pred in pairs(labels, preds):
            result = self._feval(label, pred)
            self._add(*(result if isinstance(result, tuple) else (result,)))

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError("a CustomMetric holds a function, so it has no configuration")


def np(
    numpy_feval: Scorer,
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """A `CustomMetric` of this function."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)


def _chosen(arrays: Mapping[str, ArrayLike], names: Names) -> list[ArrayLike]:
    if missing := [name for name in names or () if name not in arrays]:
        raise ArgumentError(f"the metric wants {missing[0]!r}; there are {', '.join(arrays)}")
    return [arrays[name] for name in (arrays if names is None else names)]


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _concatenated(results: Sequence[tuple[Any, Any]]) -> tuple[list[str], list[Any]]:
    names = [name for each, _ in results for name in _as_list(each)]
    return names, [value for _, each in results for value in _as_list(each)]
