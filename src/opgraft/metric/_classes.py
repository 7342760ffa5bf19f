"""Metrics of predicted classes and of their probabilities."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft.metric._base import (
    BuiltIn,
    Host,
    Names,
    Pooled,
    alias,
    check_label_shapes,
    is_macro,
    on_host,
    ordered_in_2,
    pairs,
    register,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from opgraft.metric._base import Arrays

_LEAST_PROBABILITY = 1e-10
_CROSS_ENTROPY_IN_2 = (
    "eps",
    "ignore_label",
    "axis",
    "from_logits",
    "name",
    "output_names",
    "label_names",
)


@alias("acc")
class Accuracy(BuiltIn):
    """How often the class is right. Predictions are classes, or their scores along `axis`."""

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            actual, chosen = _classes(label, pred, self.axis)
            self._add((actual == chosen).sum(), actual.size)


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(BuiltIn):
    """How often the label is among the `top_k` classes with the highest scores."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if top_k < 1:
            raise ArgumentError(f"top_k must be at least 1, not {top_k}")
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "name": self.name.removesuffix(f"_{self.top_k}")}

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            if pred.ndim != 2:
                raise ArgumentError(f"scores must be (examples, classes), not {pred.shape}")
            check_label_shapes(label.ravel(), pred)
            count = min(self.top_k, pred.shape[1])
            best = numpy.argpartition(pred, -count)[:, -count:]
            self._add((best == label.astype(int).reshape(-1, 1)).sum(), len(pred))


@register
class BinaryAccuracy(BuiltIn):
    """How often a score exceeds `threshold` exactly when its label is 1."""

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: ArrayLike = 0.5,
    ) -> None:
        super().__init__(name, output_names, label_names, threshold=threshold)
        self.threshold = threshold

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            chosen = pred > on_host(self.threshold)
            actual, chosen = check_label_shapes(label.ravel(), chosen.ravel())
            self._add((actual.astype(int) == chosen).sum(), actual.size)


@register
class F1(Pooled):
    """The harmonic mean of precision and recall.

    The "macro" average is over batches for the "binary" `class_type`, and over classes for
    "multiclass" and "multilabel". The "micro" average pools everything. In dialect 2.0, None
    gives an array with the score of each class.
    """

    beta = 1.0

    @ordered_in_2("name", "output_names", "label_names", "class_type", "threshold", "average")
    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = "",
        *,
        class_type: str = "binary",
        threshold: ArrayLike = 0.5,
    ) -> None:
        if class_type not in ("binary", "multiclass", "multilabel"):
            raise ArgumentError(
                f"class_type must be 'binary', 'multiclass' or 'multilabel', not {class_type!r}"
            )
        by_batch = class_type == "binary" and not dialect.is_2
        kind = average or ("macro" if by_batch else "micro")
        self.average = None if average is None and dialect.is_2 else kind
        self.class_type, self.threshold = class_type, threshold
        self._is_per_batch = is_macro(kind) and by_batch
        options = {"average": self.average, "class_type": class_type, "threshold": threshold}
        super().__init__(name, output_names, label_names, **options)

    def _summary(self, label: Host, pred: Host) -> Host:
        """For each class, its true positives, false positives and false negatives."""
        if self.class_type == "binary":
            actual, chosen = (x.reshape(-1, 1) for x in _binary(label, pred, self.threshold))
        elif self.class_type == "multilabel":
            check_label_shapes(label, pred, shape=True)
            actual, chosen = label != 0, pred > on_host(self.threshold)
        else:
            classes = numpy.arange(pred.shape[-1])
            _require_classes(label, len(classes))
            actual, chosen = (x.reshape(-1, 1) == classes for x in _classes(label, pred, -1))
        return numpy.stack([actual & chosen, chosen & ~actual, actual & ~chosen]).sum(1)

    def _score(self, summary: Host) -> Any:
        hits, alarms, misses = summary.sum(1) if self.average == "micro" else summary
        weighted = (1 + self.beta**2) * hits
        whole = weighted + self.beta**2 * misses + alarms
        scores = weighted / numpy.where(whole == 0, 1, whole)
        return scores if self.average is None and scores.size > 1 else float(scores.mean())


@register
class Fbeta(F1):
    """Like `F1`, with recall `beta` times as important as precision."""

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: ArrayLike = 0.5,
        average: str = "micro",
    ) -> None:
        names = name, output_names, label_names
        super().__init__(*names, average=average, class_type=class_type, threshold=threshold)
        self.beta = self._kwargs["beta"] = beta
        self._is_per_batch = False


@register
class MCC(Pooled):
    """The Matthews correlation of two classes; the "macro" average is over batches."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = None,
    ) -> None:
        average = average or ("micro" if dialect.is_2 else "macro")
        self._is_per_batch = is_macro(average)
        super().__init__(name, output_names, label_names, average=average)

    def _summary(self, label: Host, pred: Host) -> Host:
        return _confusion(*_binary(label, pred, 0.5))

    def _score(self, summary: Host) -> float:
        return _correlation(summary, undefined=0.0)


@register
class PCC(Pooled):
    """The Matthews correlation, for any number of classes."""

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names)
        self._has_global_stats = has_global_stats

    def _summary(self, label: Host, pred: Host) -> Host:
        return _confusion(*_classes(label, pred, 1))

    def _merged(self, one: Host, other: Host) -> Host:
        small, large = sorted((one, other), key=len)
        return large + numpy.pad(small, (0, len(large) - len(small)))

    def _score(self, summary: Host) -> float:
        return _correlation(summary, undefined=math.nan)


@alias("ce")
class CrossEntropy(BuiltIn):
    """The mean of `-log(p + eps)`, where `p` is the probability that the label was given."""

    @ordered_in_2(*_CROSS_ENTROPY_IN_2)
    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
        *,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
    ) -> None:
        self.eps, self.axis = eps, axis
        self.ignore_label, self.from_logits = ignore_label, from_logits
        options = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, eps=eps, **options)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            rows = numpy.moveaxis(pred, self.axis, -1).reshape(-1, pred.shape[self.axis])
            classes, _ = check_label_shapes(label.astype(int).ravel(), rows)
            (kept,) = numpy.nonzero(classes != self.ignore_label)
            _require_classes(classes[kept], rows.shape[1])
            if self.from_logits:
                powers = numpy.exp(rows - rows.max(1, keepdims=True), dtype=float)
                rows = powers / powers.sum(1, keepdims=True)
            chances = self._floored(rows[kept, classes[kept]].astype(float))
            self._add(-numpy.log(chances).sum(), len(kept))

    def _floored(self, chances: Host) -> Host:
        return chances + self.eps


@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy`, by another name."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
        **options: Any,
    ) -> None:
        names: Any = {"output_names": output_names, "label_names": label_names}
        super().__init__(eps, name=name, **names, **options)


@register
class Perplexity(CrossEntropy):
    """The exponential of the cross-entropy, over the labels other than `ignore_label`."""

    @ordered_in_2(*_CROSS_ENTROPY_IN_2)
    def __init__(
        self,
        ignore_label: int | None = None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
        *,
        eps: float = _LEAST_PROBABILITY,
        from_logits: bool = False,
    ) -> None:
        options: Any = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        names: Any = {"name": name, "output_names": output_names, "label_names": label_names}
        super().__init__(eps, **names, **options)

    def _floored(self, chances: Host) -> Host:
        return numpy.maximum(chances, self.eps)

    def _value(self, total: float, count: float) -> float:
        return math.exp(super()._value(total, count))


def _classes(label: Host, pred: Host, axis: int) -> tuple[Host, Host]:
    """The actual and the predicted classes, flat."""
    chosen = pred if pred.shape == label.shape else pred.argmax(axis)
    return check_label_shapes(label.astype(int).ravel(), chosen.astype(int).ravel())


def _binary(label: Host, pred: Host, threshold: ArrayLike) -> tuple[Host, Host]:
    """Which examples are positive, and which were taken to be, from one score each or two."""
    if label.size and not 0 <= label.min() <= label.max() <= 1:
        raise ArgumentError("this metric is for the labels 0 and 1; use PCC or a multiclass F1")
    if pred.size == label.size:
        chosen = pred > on_host(threshold)
    else:
        is_cut = dialect.is_2 or threshold != 0.5  # MXNet 1.9 takes the larger of the scores.
        chosen = pred[..., 1] > on_host(threshold) if is_cut else pred.argmax(1) == 1
    return check_label_shapes(label.astype(int).ravel() == 1, chosen.ravel())


def _require_classes(labels: Host, count: int) -> None:
    if labels.size and not 0 <= labels.min() <= labels.max() < count:
        raise OutOfRangeError(
            f"the labels run from {labels.min()} to {labels.max()}, but there are {count} classes"
        )


def _confusion(actual: Host, chosen: Host) -> Host:
    count = max(int(actual.max(initial=1)), int(chosen.max(initial=1))) + 1
    cells = numpy.ravel_multi_index((actual.astype(int), chosen.astype(int)), (count, count))
    return numpy.bincount(cells, minlength=count**2).reshape(count, count).astype(float)


def _correlation(confusion: Host, undefined: float) -> float:
    total, actual, chosen = confusion.sum(), confusion.sum(1), confusion.sum(0)
    spread = (total**2 - actual @ actual) * (total**2 - chosen @ chosen)
    covariance = total * confusion.trace() - actual @ chosen
    return float(covariance / math.sqrt(spread)) if spread else undefined
