"""Greedy choices among boxes. Each depends on those before it, so they are not composed."""

from __future__ import annotations

import numpy

from opgraft._core.op import ZERO, ZERO_GRADIENT, primitive
from opgraft._core.types import INT64, Tensor, TensorType
from opgraft._ops.elementwise import maximum, minimum, where
from opgraft._ops.samples import integers, mask, real


def overlap(one: list[Tensor], other: list[Tensor]) -> Tensor:
    """The intersection over union of boxes that are given as left, top, right and bottom."""
    width, height = (
        maximum(minimum(one[i + 2], other[i + 2]) - maximum(one[i], other[i]), 0) for i in (0, 1)
    )
    shared = width * height
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return shared / where(shared > 0, first + second - shared, 1)


@primitive(infer=lambda _boxes, _classes, eligible, **_attrs: eligible, gpu_kernel=None)
def unsuppressed(
    boxes: Tensor, classes: Tensor, eligible: Tensor, *, limit: float, most: int | None = None
) -> Tensor:
    """Which eligible boxes overlap no earlier survivor of their class by more than `limit`.

    The boxes are (batch, count, 4) corners, and the rest (batch, count). A class keeps `most`.
    """
    survives = numpy.zeros(eligible.shape, bool)
    for image, (corners, kinds) in enumerate(zip(boxes, classes, strict=True)):
        for kind in numpy.unique(kinds[eligible[image]]):
            waiting = numpy.flatnonzero(eligible[image] & (kinds == kind))
            for _ in range(waiting.size if most is None else most):
                if not waiting.size:
                    break
                best, waiting = waiting[0], waiting[1:]
                survives[image, best] = True
                shares = overlap(list(corners[best, :, None]), list(corners[waiting].T))
                waiting = waiting[~(shares > limit)]
    return survives


unsuppressed.derive(ZERO, ZERO, ZERO)
unsuppressed.sample(real(2, 40, 4), integers(2, 40, high=2), mask(2, 40), limit=0.01)


@primitive(multiple=True, gradient=ZERO_GRADIENT, gpu_kernel=None)
def greedy_pairs(scores: Tensor, *, above: float, most: int | None) -> list[Tensor]:
    """Pairs the rows and columns of (batch, rows, columns) scores, the highest score first.

    The results are the column of each row and the row of each column, or -1 for none.
    """
    batch, height, width = scores.shape
    of_rows, of_columns = (numpy.full((batch, n), -1, INT64) for n in (height, width))
    for image, table in enumerate(numpy.where(scores > above, scores, -numpy.inf)):
        for _ in range(min(height, width, height if most is None else most)):
            row, column = divmod(table.argmax(), width)
            if table[row, column] == -numpy.inf:
                break
            of_rows[image, row], of_columns[image, column] = column, row
            table[row] = table[:, column] = -numpy.inf
    return [of_rows, of_columns]


@greedy_pairs.infers
def _(scores: TensorType, *, above: float, most: int | None) -> list[TensorType]:
    return [TensorType((scores.shape[0], length), INT64) for length in scores.shape[1:]]


greedy_pairs.sample(real(2, 5, 3), above=0.0, most=None)
