"""Losses. Each gives one number for each sample of a batch."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Unpack

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._widening import widening

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]
_TINY = 1e-12  # It keeps a logarithm or a quotient finite.
_LEAST = 1e-37  # About the least number whose reciprocal float32 holds.


class Loss(HybridBlock):
    """The base of losses. `weight` scales the result, and `batch_axis` is the axis that is kept."""

    def __init__(
        self, weight: float | None, batch_axis: int, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _per_sample(
        self, F: ModuleType, loss: ArrayOrSymbol, sample_weight: ArrayOrSymbol | None
    ) -> ArrayOrSymbol:
        loss = _apply_weighting(F, loss, self._weight, sample_weight)
        return F.mean(loss, axis=self._batch_axis, exclude=True)


def _apply_weighting(
    F: ModuleType,
    loss: ArrayOrSymbol,
    weight: float | None = None,
    sample_weight: ArrayOrSymbol | None = None,
) -> ArrayOrSymbol:
    loss = loss if sample_weight is None else F.broadcast_mul(loss, sample_weight)
    return loss if weight is None else loss * weight


def _reshape_like(F: ModuleType, x: ArrayOrSymbol, y: ArrayOrSymbol) -> ArrayOrSymbol:
    return F.reshape_like(x, y)


def _times(F: ModuleType, weight: ArrayOrSymbol, cost: ArrayOrSymbol) -> ArrayOrSymbol:
    """Their product, which is 0 for a weight of 0 even if the cost is infinite."""
    is_void = F.logical_and(F.equal(cost, math.inf), F.logical_not(weight))
    return F.broadcast_mul(weight, F.where(is_void, F.zeros_like(cost), cost))


class L2Loss(Loss):
    """Half the mean squared difference."""

    def __init__(
        self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        return self._per_sample(
            F, F.square(_reshape_like(F, label, pred) - pred) * 0.5, sample_weight
        )


class SoftmaxCrossEntropyLoss(Loss):
    """The negative log-probability of the label under the softmax of `pred` along `axis`.

    A label is a class number, or without `sparse_label` a distribution. With `from_logits`,
    `pred` holds log-probabilities already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            loss = -F.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            terms = _times(F, _reshape_like(F, label, logs), -logs)
            loss = F.sum(terms, axis=self._axis, keepdims=True)
        return self._per_sample(F, loss, sample_weight)


SoftmaxCELoss = SoftmaxCrossEntropyLoss


class L1Loss(Loss):
    """The mean absolute difference."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        return self._per_sample(F, F.abs(_reshape_like(F, label, pred) - pred), sample_weight)


class HuberLoss(Loss):
    """The mean absolute difference, rounded off into a parabola within `rho` of zero."""

    def __init__(
        self,
        rho: float = 1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        loss = F.smooth_l1(_reshape_like(F, label, pred) - pred, scalar=self._rho**-0.5)
        return self._per_sample(F, loss, sample_weight)


def _softplus(F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
    return F.Activation(x, act_type="softrelu")


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of labels from 0 to 1 under the sigmoid of `pred`.

    With `from_sigmoid`, `pred` holds probabilities already. `pos_weight` scales the positive term.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
        pos_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        label = _reshape_like(F, label, pred)
        if self._from_sigmoid:
            if_true, if_false = -F.log(pred + _TINY), -F.log(1 - pred + _TINY)
        else:
            if_true, if_false = _softplus(F, -pred), _softplus(F, pred)
        if_true = _apply_weighting(F, if_true, None, pos_weight)
        loss = _times(F, label, if_true) + _times(F, 1 - label, if_false)
        return self._per_sample(F, loss, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss


class LogisticLoss(Loss):
    """`log(1 + exp(-pred * label))` for "signed" labels, -1 and 1. "binary" ones are 0 and 1."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if label_format not in ("signed", "binary"):
            raise ArgumentError(f"label_format must be 'signed' or 'binary', not {label_format!r}")
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = label_format

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        label = _reshape_like(F, label, pred)
        share = (label + 1) * 0.5 if self._label_format == "signed" else label
        loss = _times(F, share, _softplus(F, -pred)) + _times(F, 1 - share, _softplus(F, pred))
        return self._per_sample(F, loss, sample_weight)


class KLDivLoss(Loss):
    """The sum of `label * (log(label) - pred)`, or in dialect 2.0 its mean.

    Without `from_logits`, `pred` is normalised.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        terms = _times(F, label, F.log(label + _TINY) - logs)
        terms = _apply_weighting(F, terms, self._weight, sample_weight)
        return (F.mean if dialect.is_2 else F.sum)(terms, axis=self._batch_axis, exclude=True)


class _MarginLoss(Loss):
    def __init__(
        self,
        margin: float = 1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: ModuleType, pred: ArrayOrSymbol, label: ArrayOrSymbol) -> ArrayOrSymbol:
        return F.relu(self._margin - pred * _reshape_like(F, label, pred))


class HingeLoss(_MarginLoss):
    """The mean of `max(0, margin - pred * label)`, for labels of -1 and 1."""

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        return self._per_sample(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The mean of `max(0, margin - pred * label) ** 2`, for labels of -1 and 1."""

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        return self._per_sample(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """By how much `positive` fails to be `margin` nearer than `negative`, in squared distance."""

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        positive: ArrayOrSymbol,
        negative: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        near, far = (F.square(_reshape_like(F, each, pred) - pred) for each in (positive, negative))
        gap = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _apply_weighting(F, F.relu(gap + self._margin), self._weight, sample_weight)


class CosineEmbeddingLoss(Loss):
    """One minus the cosine of two vectors if the label is 1, or else its excess over `margin`."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        margin: float = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    @widening
    def _if_alike_and_not(
        self, F: ModuleType, x: ArrayOrSymbol, y: ArrayOrSymbol
    ) -> tuple[ArrayOrSymbol, ArrayOrSymbol]:
        # `x . y / max(|x| |y|, _TINY)`, from unit vectors, whose products cannot overflow.
        size_x, size_y = (F.norm(each, axis=-1, keepdims=True) for each in (x, y))
        x, y = (F.broadcast_div(v, F.maximum(n, _LEAST)) for v, n in ((x, size_x), (y, size_y)))
        damping = F.minimum(size_x * size_y, _TINY) / _TINY
        cosine = F.reshape(F.sum(x * y, axis=-1, keepdims=True) * damping, (-1, 1))
        return 1 - cosine, F.relu(cosine - self._margin)

    def hybrid_forward(
        self,
        F: ModuleType,
        input1: ArrayOrSymbol,
        input2: ArrayOrSymbol,
        label: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        if_alike, if_not = self._if_alike_and_not(F, _reshape_like(F, input1, input2), input2)
        loss = F.where(F.equal(_reshape_like(F, label, if_alike), 1), if_alike, if_not)
        loss = _apply_weighting(F, loss, self._weight, sample_weight)
        return F.mean(loss, axis=self._batch_axis, exclude=True) if dialect.is_2 else loss


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts at the rate `exp(pred)`.

    In dialect 1.9 it is one mean over the whole batch.
    Without `from_logits`, `pred` is the rate. `compute_full` adds Stirling's `log(target!)`.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    @widening
    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        target: ArrayOrSymbol,
        sample_weight: ArrayOrSymbol | None = None,
        epsilon: float = 1e-8,
    ) -> ArrayOrSymbol:
        target = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate + _times(F, target, -log_rate)
        if self._compute_full:
            count = F.maximum(target, 1)
            stirling = count * F.log(count) - count + 0.5 * F.log(2 * math.pi * count)
            loss = loss + stirling * F.greater(target, 1)
        loss = _apply_weighting(F, loss, self._weight, sample_weight)
        return F.mean(loss, axis=self._batch_axis, exclude=True) if dialect.is_2 else F.mean(loss)


class CTCLoss(Loss):
    """The connectionist temporal classification loss. The last class is the blank.

    Without `label_lengths`, labels are padded with -1.
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        if layout not in ("NTC", "TNC") or label_layout not in ("NT", "TN"):
            raise RequirementError("layout must be 'NTC' or 'TNC', and label_layout 'NT' or 'TN'")
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout = layout

    def hybrid_forward(
        self,
        F: ModuleType,
        pred: ArrayOrSymbol,
        label: ArrayOrSymbol,
        pred_lengths: ArrayOrSymbol | None = None,
        label_lengths: ArrayOrSymbol | None = None,
        sample_weight: ArrayOrSymbol | None = None,
    ) -> ArrayOrSymbol:
        loss = F.CTCLoss(
            F.swapaxes(pred, 0, 1) if self._layout == "NTC" else pred,
            F.swapaxes(label, 0, 1) if self._batch_axis == 1 else label,
            data_lengths=pred_lengths,
            label_lengths=label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._weight, sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: each row of `x1` should be nearest to the same row of `x2`.

    The batch's other rows are the negatives, and share `smoothing_parameter` of the probability.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float = 1.0,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter

    @widening
    def hybrid_forward(self, F: ModuleType, x1: ArrayOrSymbol, x2: ArrayOrSymbol) -> ArrayOrSymbol:
        gaps = F.broadcast_sub(F.expand_dims(x1, 1), F.expand_dims(x2, 0))
        log_odds = F.log_softmax(-F.sum(F.square(gaps), axis=2), axis=1)
        rows = F.contrib.arange_like(x1, axis=0)
        is_other = F.broadcast_not_equal(F.expand_dims(rows, 1), F.expand_dims(rows, 0))
        shares = F.broadcast_div(is_other, F.maximum(F.sum(is_other, axis=1, keepdims=True), 1))
        label = (1 - is_other) * (1 - self.smoothing_parameter) + shares * self.smoothing_parameter
        terms = label * (F.log(label + _TINY) - log_odds)
        divergence = (F.mean if dialect.is_2 else F.sum)(terms, axis=1)
        return _apply_weighting(F, divergence, self._weight)
