"""Metrics of predicted numbers and vectors, and of losses."""

from __future__ import annotations

import math

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import ArgumentError
from opgraft.metric._base import (
    Arrays,
    BuiltIn,
    Host,
    Names,
    Pooled,
    alias,
    check_label_shapes,
    is_macro,
    listed,
    on_host,
    pairs,
    register,
)


class _MeanError(BuiltIn):
    """MXNet 1.9 weighs every batch alike, and 2.0 every example."""

    def __init__(self, name: str, output_names: Names, label_names: Names) -> None:
        super().__init__(name, output_names, label_names)
        self._is_per_batch = not dialect.is_2

    def _error(self, differences: Host) -> float:
        raise NotImplementedError

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            label, pred = (x.reshape(-1, 1) if x.ndim < 2 else x for x in (label, pred))
            weight = 1 if self._is_per_batch else len(pred)
            self._add(self._error(numpy.subtract(label, pred, dtype=float)) * weight, weight)


@register
class MAE(_MeanError):
    """The mean absolute error."""

    def __init__(
        self, name: str = "mae", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _error(self, differences: Host) -> float:
        return numpy.abs(differences).mean()


@register
class MSE(_MeanError):
    """The mean squared error."""

    def __init__(
        self, name: str = "mse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _error(self, differences: Host) -> float:
        return numpy.square(differences).mean()


@register
class RMSE(MSE):
    """The root of the mean squared error. MXNet 1.9 takes the root of each batch's."""

    def __init__(
        self, name: str = "rmse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _error(self, differences: Host) -> float:
        error = super()._error(differences)
        return math.sqrt(error) if self._is_per_batch else error

    def _value(self, total: float, count: float) -> float:
        mean = super()._value(total, count)
        return mean if self._is_per_batch else math.sqrt(mean)


@register
class MeanPairwiseDistance(BuiltIn):
    """The mean distance, in the `p`-norm, between an example's label and its prediction."""

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        super().__init__(name, output_names, label_names, p=p)
        self.p = p

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            label, pred = (x.reshape(len(x), -1).astype(float) for x in (label, pred))
            self._add(numpy.linalg.norm(label - pred, self.p, axis=1).sum(), len(pred))


@register
class MeanCosineSimilarity(BuiltIn):
    """The mean cosine of the angle between labels and predictions, along the last axis."""

    def __init__(
        self,
        name: str = "cos_sim",
        output_names: Names = None,
        label_names: Names = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):
            norms = numpy.linalg.norm(label, axis=-1) * numpy.linalg.norm(pred, axis=-1)
            cosines = (label * pred).sum(-1) / numpy.maximum(norms, self.eps)
            self._add(cosines.sum(dtype=float), cosines.size)


@alias("pearsonr")
class PearsonCorrelation(Pooled):
    """The linear correlation of labels and predictions; the "macro" average is over batches."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str | None = None,
    ) -> None:
        self.average = average or ("micro" if dialect.is_2 else "macro")
        self._is_per_batch = is_macro(self.average)
        super().__init__(name, output_names, label_names, average=self.average)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for label, pred in pairs(labels, preds):  # Each output is a batch of its own.
            super().update(label, pred)

    def _summary(self, label: Host, pred: Host) -> Host:
        """The count, the two means, and the four sums of products of deviations from them."""
        check_label_shapes(label, pred, shape=True)
        if not label.size:
            raise ArgumentError("an empty batch has no correlation")
        both = numpy.array([label.ravel(), pred.ravel()], float)
        means = both.mean(1)
        deviations = both - means[:, None]
        return numpy.array([label.size, *means, *(deviations @ deviations.T).flat])

    def _merged(self, one: Host, other: Host) -> Host:
        count, shift = one[0] + other[0], other[1:3] - one[1:3]
        share = other[0] / count
        products = one[3:] + other[3:] + numpy.outer(shift, shift).ravel() * one[0] * share
        return numpy.array([count, *(one[1:3] + shift * share), *products])

    def _score(self, summary: Host) -> float:
        spread = math.sqrt(summary[3] * summary[6])
        return float(summary[4] / spread) if spread else math.nan


@register
class Loss(BuiltIn):
    """The mean of the predictions, which are losses. It ignores the labels."""

    def __init__(
        self, name: str = "loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def update(self, _: object, preds: Arrays) -> None:
        for losses in map(on_host, listed(preds)):
            self._add(losses.sum(dtype=float), losses.size)


@register
class Torch(Loss):
    """`Loss`, under the name "torch"."""

    def __init__(
        self, name: str = "torch", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """`Loss`, under the name "caffe"."""

    def __init__(
        self, name: str = "caffe", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)
