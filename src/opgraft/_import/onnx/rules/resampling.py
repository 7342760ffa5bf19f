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
from opgraft._core.types import FLOAT32, INT64, DType, as_axes
from opgraft._import.onnx.lengths import Size, expected_of, is_same, larger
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
    """An axis's length before and after, and the scale, as floats."""

    old: Tensor
    new: Tensor
    scale: Tensor | float


def _half_pixel(at: Tensor, axis: Stretch) -> Tensor:
    return (at + 0.5) / axis.scale - 0.5


# Where in the input each position of the output lies.
_SOURCES: dict[str, Callable[[Tensor, Stretch], Tensor]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda at, s: _half_pixel(at, s) + (s.old - s.new / s.scale) / 2,
    "pytorch_half_pixel": lambda at, s: np.where(s.new > 1, _half_pixel(at, s), 0),
    "align_corners": lambda at, s: at * (s.old - 1) / np.maximum(s.new - 1, 1),
    "asymmetric": lambda at, s: at / s.scale,
    "tf_half_pixel_for_nn": lambda at, s: (at + 0.5) / s.scale,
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


def _as_float(size: Size, dtype: DType) -> Tensor:
    return np.reshape(vector([size]), ()).astype(dtype)


def _scaled(length: Size, scale: float) -> Size:
    """Rounded down. A float32 such as 0.7 stands for the simple fraction that it is nearest to."""
    if not 0 < scale < math.inf:
        raise ArgumentError(f"a scale cannot be {scale}")
    simple = Fraction(scale).limit_denominator(1000)
    ratio = simple if numpy.float32(simple) == scale else Fraction(scale)
    return length * ratio.numerator // ratio.denominator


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
    chosen, targets = as_axes(axes, x.ndim), scales or sizes or ()
    if len(targets) != len(chosen) or (scales and sizes):
        raise ArgumentError(f"it needs either {len(chosen)} scales or as many sizes")
    if mode != "nearest" and x.dtype.kind != "f":
        raise UnsupportedError(f"mode={mode!r} is not supported for {x.dtype}")
    real, shape = FLOAT32 if mode == "nearest" else numpy.result_type(x.dtype, FLOAT32), x.shape
    for index, axis in enumerate(chosen):
        length, scale = shape[axis], scales[index] if scales else None
        count = (sizes or ())[index] if scale is None else _scaled(length, scale)
        if isinstance(count, int) and scale is None and count == expected_of(length):
            length = x.fixed(axis)  # Such as the batch size of the export.
        if is_same(count, length) and scale in (None, 1):
            continue
        if coordinate_transformation_mode == "align_corners" and scale and scale % 1:
            _require_whole(x.fixed(axis) * scale)
        old, new = _as_float(length, real), _as_float(count, real)
        stretch = Stretch(old, new, new / old if scale is None else scale)
        at = _SOURCES[coordinate_transformation_mode](positions(count).astype(real), stretch)
        if mode == "nearest":  # Before opset 11 a shrinking axis rounds up, as in ONNX Runtime.
            rounding = nearest_mode or ("ceil" if scale and scale < 1 else "floor")
            x = np.take(x, _ROUNDINGS[rounding](at).astype(INT64), axis, mode="clip")
        else:
            x = _blended(x, axis, _taps(at, mode, cubic_coeff_a), exclude_outside)
    return x


def _require_whole(length: float) -> None:
    if not math.isclose(length, round(length), rel_tol=1e-6):
        raise UnsupportedError(
            "coordinate_transformation_mode='align_corners' is not supported with scales that give "
            "a fraction of a length, on which runtimes disagree"
        )


def _blended(x: Tensor, axis: int, taps: list[Tap], exclude_outside: bool) -> Tensor:
    if exclude_outside:
        taps = _masked(taps, x.shape[axis])
        total = functools.reduce(np.add, [weight for _, weight in taps])
        taps = [(at, weight / total) for at, weight in taps]
    later = tuple(range(1, x.ndim - axis))
    terms = [np.take(x, at, axis, mode="clip") * np.expand_dims(w, later) for at, w in taps]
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
