"""3 x 3 convolution with fewer multiplications, for weights that stay the same.

A square of results is `A (sum over channels of (G w G') * (B x B')) A'`, which takes one matrix
product for each place in the transformed square. See Lavin and Gray, "Fast algorithms for
convolutional neural networks" (2016).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy
from numpy.polynomial.polynomial import polyfromroots

from opgraft._codegen.kernels import Matrix, Squares, Transform
from opgraft._codegen.sliding import Slide
from opgraft._codegen.tasks import Arguments, Task, operand_of, whole
from opgraft._codegen.work import Agenda, Multiplication, temporary
from opgraft._core.dim import is_static
from opgraft._core.process import settings
from opgraft._core.types import FLOAT32
from opgraft._passes.views import View

# For each side of a square, where the polynomials are evaluated besides at infinity. Points near 1
# in magnitude lose fewer digits than the usual 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
# In multiply-adds: to fetch a weight from memory, and to transform and pass on an activation.
_WEIGHT_COST, _TRANSFORM_COST = 16, 32
_LEAST_GAIN = 1.15
_TYPICAL_BATCH = 8
_SQUARES_FOR_A_PASS = 48  # With so many in an image, it is worth its own pass over the weights.
_LINE = 16  # Elements in a line of the cache.


def best_side(agenda: Agenda, x: View, weight: View, slides: Sequence[Slide]) -> int | None:
    """The side of the squares with which a convolution is quickest, if it gains by any."""
    is_regular = [(s.taps, s.step, s.gap) for s in slides] == [(3, 1, 1)] * 2
    is_regular &= agenda.takes_shortcuts and settings.allows_winograd()
    is_steady = agenda.node.inputs[1] in agenda.steady
    if not (is_regular and is_steady and is_static(*x.shape[1:]) and x.storage.dtype == FLOAT32):
        return None
    batch = x.shape[0] if is_static(x.shape[0]) else _TYPICAL_BATCH
    filters, channels = weight.shape[:2]
    lanes = agenda.machine.lanes(FLOAT32)

    def cost(side: int, places: int, extra: int) -> int:
        squares = batch * math.prod(_counts(slides, side))
        return places * (filters * channels * (squares + _WEIGHT_COST) + squares * extra)

    transforms = _TRANSFORM_COST * (max(channels, lanes) + max(filters, lanes))
    least, side = min((cost(side, (side + 2) ** 2, transforms), side) for side in _POINTS)
    return side if least * _LEAST_GAIN < cost(1, 9, 0) else None


def conv(
    agenda: Agenda, out: View, x: View, weight: View, slides: Sequence[Slide], side: int
) -> None:
    from_results, from_weights, from_inputs = _matrices(side)
    (filters, channels), span = weight.shape[:2], side + 2
    counts = _counts(slides, side)
    batch, squares = x.shape[0], math.prod(counts)
    is_by_images = squares >= _SQUARES_FOR_A_PASS and not (is_static(batch) and batch < 8)
    passes, height = (batch, squares) if is_by_images else (1, batch * squares)

    def transformed(width: int) -> tuple[View, View]:
        """Memory as a stack of matrices, and as (batch, *squares, *places, width)."""
        pitch = -(-width // _LINE) * _LINE
        # A spare line keeps the places of a square from falling into one set of the cache.
        stored = temporary((passes, span * span, height * pitch + _LINE), FLOAT32)
        image, place, _ = stored.strides
        matrices = stored._replace(
            shape=(passes, span * span, height, width), strides=(image, place, pitch, 1)
        )
        image = image if is_by_images else squares * pitch
        strides = (image, counts[1] * pitch, pitch, span * place, place, 1)
        return matrices, View(stored.storage, (batch, *counts, span, span, width), strides)

    taps = agenda.copy(weight.transpose((1, 2, 3, 0))).getitem((None, None, *[slice(None)] * 4))
    weights = temporary((span, span, channels, filters), FLOAT32)
    agenda.steady.add(weights.storage)
    by_channel = weights.transpose((2, 0, 1, 3)).getitem((None, None, *[slice(None)] * 4))
    _transform(agenda, from_weights, by_channel, taps)

    (inputs, input_squares), (results, result_squares) = transformed(channels), transformed(filters)
    starts = tuple(slide.start for slide in slides)
    _transform(agenda, from_inputs, input_squares, x, side, starts)
    stack = View.of(weights.storage, (span * span, channels, filters))
    factors = [inputs, stack.broadcast_to((passes, *stack.shape))]
    agenda.work.append(Multiplication([agenda.node], results, factors))
    _transform(agenda, from_results, out, result_squares, side)


def _counts(slides: Sequence[Slide], side: int) -> list[int]:
    return [(slide.windows + side - 1) // side for slide in slides]  # type: ignore[misc]


@functools.cache
def _matrices(side: int) -> list[Matrix]:
    """A, G and B, by Toom and Cook's construction."""
    points = numpy.array(_POINTS[side], float)
    others = [numpy.delete(points, i) for i in range(len(points))]
    scales = [[numpy.prod(point - rest)] for point, rest in zip(points, others, strict=True)]

    def evaluation(terms: int) -> numpy.ndarray:
        return numpy.vstack([numpy.vander(points, terms, increasing=True), numpy.eye(terms)[-1]])

    interpolation = [*([*polyfromroots(rest), 0] for rest in others), polyfromroots(points)]
    matrices = evaluation(side).T, evaluation(3) / [*scales, [1]], numpy.array(interpolation)
    return [tuple(map(tuple, matrix.tolist())) for matrix in matrices]


def _transform(
    agenda: Agenda,
    matrix: Matrix,
    target: View,
    source: View,
    side: int = 0,
    starts: tuple[int, ...] = (0, 0),
) -> None:
    """Either view is (batch, *squares, *places, width), or an image with a square every `side`."""
    arguments = Arguments()

    def squares(view: View) -> Squares:
        if len(view.shape) > 4:
            return Squares(arguments.extents(view.strides[:-1]), side, starts, None)
        batch, down, across, _ = view.strides
        strides = arguments.extents((batch, side * down, side * across, down, across))
        return Squares(strides, side, starts, view.shape[1:3])

    batch, *counts = max(target.shape, source.shape, key=len)[:3]
    is_by_images = not (is_static(batch) and batch < 8)
    in_a_row = math.prod(counts) if is_by_images else 1
    is_result = len(target.shape) == 4
    kernel = Transform(
        matrix,
        tuple(counts),
        in_a_row,
        target.shape[-1],
        squares(target),
        squares(source),
        is_result,
    )
    operands = [whole(target, is_written=True), whole(source)]
    if is_by_images:
        operands = [operand_of(target, 0, is_written=True), operand_of(source, 0)]
    rows = batch * math.prod(counts) // in_a_row
    cost = _TRANSFORM_COST * in_a_row * len(matrix[0]) ** 2 * target.shape[-1]
    task = Task(kernel, operands, arguments.sizes, rows, cost, [agenda.node])
    task.result = target if is_result else None
    agenda.work.append(task)
