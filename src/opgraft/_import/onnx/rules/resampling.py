"""Resizing, and sampling at given points. Both gather neighbours and weigh them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.types import FLOAT64, INT64, as_axes
from opgraft._import.onnx.lengths import Size, is_same, larger
from opgraft._import.onnx.rules.shapes import inside
from opgraft._import.onnx.table import Floats, Ints, Sizes, rule
from opgraft._import.onnx.tensors import Tensor, np, positions, vector

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Alignment = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
Tap = tuple[Tensor, Tensor]  # The positions of a neighbour, and its weights.


class Stretch(NamedTuple):
    """An axis's length before and after, as floats, and the scale, as a ratio."""

    old: Tensor
    new: Tensor
    numerator: Tensor | float
    denominator: Tensor | float

    def undone(self, at: Tensor) -> Tensor:
        """Dividing last keeps a point that lies on an element, or halfway between two, there."""
        return at * self.denominator / self.numerator


def _half_pixel(at: Tensor, axis: Stretch) -> Tensor:
    return axis.undone(at + 0.5) - 0.5


# Where in the input each position of the output lies.
_SOURCES: dict[str, Callable[[Tensor, Stretch], Tensor]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda at, s: _half_pixel(at, s) + (s.old - s.undone(s.new)) / 2,
    "pytorch_half_pixel": lambda at, s: np.where(s.new > 1, _half_pixel(at, s), 0),
    "align_corners": lambda at, s: at * (s.old - 1) / np.maximum(s.new - 1, 1),
    "asymmetric": lambda at, s: s.undone(at),
    "tf_half_pixel_for_nn": lambda at, s: s.undone(at + 0.5),
}
_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _taps(at: Tensor, mode: str, a: float = -0.75) -> list[Tap]:
    """The neighbours of each point on a line, for "linear" or for "cubic" with coefficient `a`."""
    below = np.floor(at)
    part, first = at - below, below.astype(INT64)
    if mode == "linear":
        return [(first, 1 - part), (first + 1, part)]
    near = [((a + 2) * gap - (a + 3)) * gap * gap + 1 for gap in (part, 1 - part)]
    far = [(((gap - 5) * gap + 8) * gap - 4) * a for gap in (1 + part, 2 - part)]
    return [(first - 1, far[0]), (first, near[0]), (first + 1, near[1]), (first + 2, far[1])]


def _masked(taps: list[Tap], length: Size) -> list[Tap]:
    return [(at, np.where((at >= 0) & (at < length), weight, 0)) for at, weight in taps]


def _as_float(size: Size) -> Tensor:
    return np.reshape(vector([size]), ()).astype(FLOAT64)


def _ratio(scale: float) -> Fraction:
    """A float32 such as 0.7 stands for the simple fraction that it is nearest to."""
    if not 0 < scale < math.inf:
        raise ArgumentError(f"a scale cannot be {scale}")
    simple = Fraction(scale).limit_denominator(1000)
    return simple if numpy.float32(simple) == scale else Fraction(scale)


@rule("Resize", "Upsample")
def _resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Floats | None = None,
    sizes: Sizes | None = None,
    *,
    opset: int,
    mode: Mode,
    axes: Ints | None = None,
    coordinate_transformation_mode: Alignment = "asymmetric",
    nearest_mode: Rounding | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: Literal[0] = 0,
    keep_aspect_ratio_policy: Literal["stretch"] = "stretch",
    extrapolation_value: float = 0.0,  # Like `roi`, it is only for a mode that is refused.
) -> Tensor:
    if opset < 11 and roi is not None:  # The second input was the scales.
        scales = tuple(roi.constant().ravel().tolist())
    chosen, targets = as_axes(axes, x.ndim), [*map(_ratio, scales or ()), *(sizes or ())]
    if len(targets) != len(chosen) or (scales and sizes):
        raise ArgumentError(f"it needs either {len(chosen)} scales or as many sizes")
    if mode != "nearest" and x.dtype.kind != "f":
        raise UnsupportedError(f"mode={mode!r} is not supported for {x.dtype}")
    result = x
    for axis, target in zip(chosen, targets, strict=True):
        if (at := _sources(x, axis, target, coordinate_transformation_mode)) is None:
            continue
        if mode == "nearest":  # Before opset 11 a shrinking axis rounds up, as in ONNX Runtime.
            shrinks = isinstance(target, Fraction) and target < 1
            places = _ROUNDINGS[nearest_mode or ("ceil" if shrinks else "floor")](at)
            result = np.take(result, places.astype(INT64), axis, mode="clip")
        else:
            result = _blended(result, axis, _taps(at, mode, cubic_coeff_a), exclude_outside)
    return result


def _sources(x: Tensor, axis: int, target: Fraction | Size, alignment: Alignment) -> Tensor | None:
    """For a scale or a new length, where each element comes from; None if from its own place."""
    length = x.shape[axis]
    if isinstance(target, int) and target == x.known[axis]:
        length = x.fixed(axis)  # Such as the batch size of the export.
    if is_same(target, 1 if isinstance(target, Fraction) else length):
        return None
    if not isinstance(target, Fraction):
        old, new = _as_float(length), _as_float(target)
        return _SOURCES[alignment](positions(target).astype(FLOAT64), Stretch(old, new, new, old))
    if alignment == "align_corners" and target % 1 and x.fixed(axis) * target % 1:
        raise UnsupportedError(
            "coordinate_transformation_mode='align_corners' is not supported with scales that give "
            "a fraction of a length, on which runtimes disagree"
        )
    count = length * target.numerator // target.denominator
    stretch = Stretch(_as_float(length), _as_float(count), *map(float, target.as_integer_ratio()))
    return _SOURCES[alignment](positions(count).astype(FLOAT64), stretch)


def _blended(x: Tensor, axis: int, taps: list[Tap], exclude_outside: bool) -> Tensor:
    if exclude_outside:
        taps = _masked(taps, x.shape[axis])
        total = functools.reduce(np.add, [weight for _, weight in taps])
        taps = [(at, weight / total) for at, weight in taps]
    later = tuple(range(1, x.ndim - axis))
    terms = [
        np.take(x, at, axis, mode="clip") * np.expand_dims(weight.astype(x.dtype), later)
        for at, weight in taps
    ]
    return functools.reduce(np.add, terms)


@rule("GridSample")
def _grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: bool,
    mode: Literal["nearest", "linear", "bilinear"],
    padding_mode: Literal["zeros", "border"],
) -> Tensor:
    rank = x.ndim - 2
    if not 1 <= rank <= 3 or grid.ndim != x.ndim or grid.known[-1] not in (rank, None):
        raise ArgumentError("the grid must have a coordinate for each of 1 to 3 axes")
    lines = []
    for index, length in enumerate(x.shape[2:]):
        unit = (grid[..., rank - 1 - index] + 1) / 2  # The grid names the last axis first.
        at = unit * larger(length - 1, 0) if align_corners else unit * length - 0.5
        at = inside(at, length, "edge") if padding_mode == "border" else at
        nearest = [(np.round(at).astype(INT64), np.ones((), at.dtype.name))]
        taps = _masked(nearest if mode == "nearest" else _taps(at, "linear"), length)
        lines.append([(inside(place, length, "edge"), weight) for place, weight in taps])
    images, batch, terms = np.moveaxis(x, 1, -1), positions(x.shape[0], 0, rank + 1), []
    for corner in itertools.product(*lines):
        places, weights = zip(*corner, strict=True)
        weight = np.expand_dims(functools.reduce(np.multiply, weights), -1)
        terms.append(images[(batch, *places)] * weight)
    return np.moveaxis(functools.reduce(np.add, terms), -1, 1)
