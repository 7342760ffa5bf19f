"""Connectionist temporal classification, by the forward recursion."""

from __future__ import annotations

from opgraft._arrays.promotion import as_positions, as_wide_float, inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64
from opgraft._operators.control.running import scan
from opgraft._operators.table import Arguments, classic
from opgraft._ops import nn, reduce
from opgraft._ops.create import full, full_like, iota
from opgraft._ops.elementwise import astype, equal, logaddexp, not_equal, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.shape import concatenate, expand_dims, narrow, reshape, stack

_NEVER = -1e30  # The logarithm of 0, as a number whose differences are not NaN.


def _shifted(x: Array, by: int, fill: float) -> Array:
    """Each row moved to the right."""
    front = full.beside(x, shape=(x.shape[0], by), value=fill, dtype=x.dtype)
    return narrow(concatenate(front, x, axis=1), axis=1, start=0, length=x.shape[1])


def _between_blanks(label: Array, blank: int) -> Array:
    """The states that a path goes through: a blank, then each label followed by a blank."""
    pairs = stack([label, full_like(label, blank)], 2)
    rows = reshape(pairs, shape=(label.shape[0], 2 * label.shape[1]))
    first = full.beside(label, shape=(label.shape[0], 1), value=blank, dtype=INT64)
    return concatenate(first, rows, axis=1)


def _inputs(arguments: Arguments) -> list[str]:
    lengths = [name for name in ("data_lengths", "label_lengths") if arguments[f"use_{name}"]]
    return ["data", "label", *lengths]


@classic(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    also="npx.ctc_loss",
    inputs=_inputs,
)
def ctc_loss(
    data: Array,
    label: Array,
    data_lengths: Array | None = None,
    label_lengths: Array | None = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
) -> Array:
    """The negative log-probability of each row of labels, given (time, batch, classes) scores.

    The blank is the "first" class, with labels padded by 0, or the "last", with labels padded by
    -1. Labels that do not fit in the time have a loss of 0.
    """
    if data.ndim != 3 or label.ndim != 2 or data.actual_shape[1] != label.actual_shape[0]:
        raise ArgumentError(
            "the data must be (time, batch, classes), and the labels (batch, length)"
        )
    if blank_label not in ("first", "last"):
        raise ArgumentError(f"blank_label must be 'first' or 'last', not {blank_label!r}")
    if use_label_lengths and not use_data_lengths and label_lengths is None:
        data_lengths, label_lengths = None, data_lengths  # They were given by position.
    if (data_lengths is None, label_lengths is None) != (
        not use_data_lengths,
        not use_label_lengths,
    ):
        raise ArgumentError("give each kind of lengths together with its use_..._lengths=True")
    blank, padding = (0, 0) if blank_label == "first" else (data.shape[2] - 1, -1)
    label = as_positions(label)
    if label_lengths is None:
        is_label = equal(reduce.cumsum(as_positions(equal(label, padding)), axis=1), 0)
    else:
        is_label = iota.beside(label, length=label.shape[1]) < expand_dims(
            as_positions(label_lengths), 1
        )
    states = _between_blanks(where(is_label, label, blank), blank)
    may_skip = not_equal(states, _shifted(states, 2, -1))  # Blanks and repeats equal that state.

    scores = take_along_axis(
        nn.log_softmax(as_wide_float(data), axis=2), expand_dims(states, 0), axis=2
    )
    positions = iota.beside(label, length=states.shape[1])
    paths = where(equal(positions, 0), 0, full_like(states, _NEVER, scores.dtype))
    times = iota.beside(label, length=data.shape[0])

    def step(score: Array, time: Array, paths: Array) -> list[Array]:
        skipped = where(may_skip, _shifted(paths, 2, _NEVER), _NEVER)
        longer = logaddexp(logaddexp(paths, _shifted(paths, 1, _NEVER)), skipped) + score
        if data_lengths is None:
            return [longer]
        return [
            where(expand_dims(data_lengths, 1) > astype(time, data_lengths.dtype), longer, paths)
        ]

    (paths,) = scan(step, [scores, times], [paths])
    end = 2 * reduce.sum_(as_positions(is_label), axes=(1,), keepdims=True)
    total = take_along_axis(logaddexp(paths, _shifted(paths, 1, _NEVER)), end, axis=1)
    loss = reshape(where(total > _NEVER / 2, -total, 0), shape=label.shape[:1])
    return astype(loss, inexact(data.dtype))
