"""`nd.image`: operators on an image shaped (height, width, channels), or on a batch of them."""

from __future__ import annotations

from collections.abc import Callable

import numpy

from opgraft._arrays.likes import Floats, ShapeLike
from opgraft._arrays.promotion import as_float, as_shape
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Function
from opgraft._core.state import state
from opgraft._core.types import FLOAT32, FLOAT64, Tensor
from opgraft._operators.classic.vision.resampling import LINEAR, resized, saturated
from opgraft._operators.numpy import random as draws
from opgraft._operators.table import classic
from opgraft._ops.elementwise import astype, equal, greater, maximum, minimum, remainder, where
from opgraft._ops.index import flip, slice_axis
from opgraft._ops.order import argsort
from opgraft._ops.reduce import mean as mean_
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import along, move_axis

LUMINANCE = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours.
EIGENVALUES = (55.46, 4.794, 1.148)
EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.814), (-0.5836, -0.6948, 0.4203))
COMPONENTS = numpy.multiply(EIGENVECTORS, EIGENVALUES)

Adjustment = Callable[[Tensor, Tensor], Tensor]  # Of floats, by an amount.


def image_operator(function: Function) -> Function:
    name = function.__name__
    return classic(f"_image_{name}", f"_npx__image_{name}", also=f"npx.image.{name}")(function)


def require_image(x: Array) -> None:
    if x.ndim not in (3, 4):
        raise ArgumentError("the data must be one image, with 3 axes, or a batch, with 4")


def _constant(values: Floats | numpy.ndarray, x: Array) -> Array:
    return from_host(values, x.dtype, x.buffer.device)


def _uniform(low: float, high: float, x: Array) -> Array:
    return draws.uniform(float(low), float(high), (), FLOAT32, x.buffer.device)


@image_operator
def to_tensor(data: Array) -> Array:
    """Pixels from 0 to 255 as float32 from 0 to 1, with the channels before the height."""
    require_image(data)
    return astype(move_axis(data, data.ndim - 1, data.ndim - 3), FLOAT32) / 255


@image_operator
def normalize(data: Array, mean: Floats = 0.0, std: Floats = 1.0) -> Array:
    """`(data - mean) / std` for each channel, where the channels come before the height."""
    require_image(data)
    x, channels = as_float(data), data.actual_shape[-3]
    shift, scale = (numpy.asarray(each, "float64").ravel() for each in (mean, std))
    if not {shift.size, scale.size} <= {1, channels}:
        raise ArgumentError(
            f"mean and std need 1 number or {channels}, one for each channel; the data must be "
            "(channels, height, width), as to_tensor gives it"
        )
    axis = x.ndim - 3
    return (x - along(_constant(shift, x), axis, x.ndim)) / along(_constant(scale, x), axis, x.ndim)


@image_operator
def resize(data: Array, size: ShapeLike, keep_ratio: bool = False, interp: int = LINEAR) -> Array:
    """Images at `size`, (width, height) or one side, which with `keep_ratio` is the shorter."""
    require_image(data)
    sides = tuple(map(int, as_shape(size, lowest=1)))
    if len(sides) not in (1, 2):
        raise ArgumentError(f"size must be one number or (width, height), not {size}")
    if keep_ratio and len(sides) == 1:
        height, width = map(int, data.shape[-3:-1])
        sides = tuple(n * sides[0] // max(min(height, width), 1) for n in (width, height))
    return resized(data, sides[-1], sides[0], interp)


@image_operator
def crop(data: Array, x: int, y: int, width: int, height: int) -> Array:
    """The part of each image whose top left corner is at column `x` and row `y`."""
    require_image(data)
    for axis, start, length in (data.ndim - 3, y, height), (data.ndim - 2, x, width):
        if not 0 <= start < start + length <= data.actual_shape[axis]:
            raise ArgumentError(f"{width}x{height} pixels at ({x}, {y}) are not within the image")
        data = slice_axis(data, axis, slice(start, start + length))
    return data


@image_operator
def flip_left_right(data: Array) -> Array:
    """Each image mirrored."""
    return flip(data, max(data.ndim - 2, 1))


@image_operator
def flip_top_bottom(data: Array) -> Array:
    """Each image upside down."""
    return flip(data, max(data.ndim - 3, 0))


@image_operator
def random_flip_left_right(data: Array, p: float = 0.5) -> Array:
    """`flip_left_right` with probability `p`."""
    return where(greater(float(p), _uniform(0, 1, data)), flip_left_right(data), data)


@image_operator
def random_flip_top_bottom(data: Array, p: float = 0.5) -> Array:
    """`flip_top_bottom` with probability `p`."""
    return where(greater(float(p), _uniform(0, 1, data)), flip_top_bottom(data), data)


def _is_grey(x: Tensor) -> bool:
    if x.shape[-1] not in (1, 3):
        raise ArgumentError("the last axis must hold 1 or 3 channels")
    return bool(x.shape[-1] == 1)


def _grey(x: Tensor) -> Tensor:
    if _is_grey(x):
        return x
    red, green, blue = _channels(x)
    return red * LUMINANCE[0] + green * LUMINANCE[1] + blue * LUMINANCE[2]


def _channels(x: Tensor) -> list[Tensor]:
    return [slice_axis(x, x.ndim - 1, slice(i, i + 1)) for i in range(3)]


def with_brightness(x: Tensor, factor: Tensor) -> Tensor:
    return x * factor


def with_contrast(x: Tensor, factor: Tensor) -> Tensor:
    level = mean_(_grey(x), axes=(x.ndim - 3, x.ndim - 2), keepdims=True)
    return x * factor + level * (1 - factor)


def with_saturation(x: Tensor, factor: Tensor) -> Tensor:
    return x if _is_grey(x) else x * factor + _grey(x) * (1 - factor)


def _hue(x: Array, turns: Array) -> Array:
    """A turn of the colour wheel, which keeps each pixel's brightest and darkest values."""
    if _is_grey(x):
        return x
    red, green, blue = _channels(x)
    top = maximum(maximum(red, green), blue)
    spread = top - minimum(minimum(red, green), blue)
    unit = where(greater(spread, 0.0), spread, 1.0)
    not_red = where(equal(top, green), 2 + (blue - red) / unit, 4 + (red - green) / unit)
    sixths = where(equal(top, red), (green - blue) / unit, not_red) + 6 * turns
    phase = remainder(sixths + _constant((5, 3, 1), x), 6.0)
    return top - spread * maximum(minimum(minimum(phase, 4 - phase), 1.0), 0.0)


def _lighting(x: Array, alpha: Array) -> Array:
    return shifted(x, sum_(_constant(COMPONENTS, x) * alpha, axes=(1,), keepdims=False))


def shifted(x: Tensor, colour: Tensor) -> Tensor:
    return x if _is_grey(x) else x + colour


def _adjusted(data: Array, adjust: Adjustment, amount: Array) -> Array:
    require_image(data)
    exact = FLOAT64 if data.dtype == FLOAT64 else FLOAT32
    result = adjust(astype(data, exact), astype(amount, exact))
    # Integers are truncated, as in MXNet, but not so that a rounding error costs a whole level.
    return saturated(result if data.dtype.kind == "f" else result + 1e-3, data.dtype)


@image_operator
def random_brightness(data: Array, min_factor: float, max_factor: float) -> Array:
    """Pixels multiplied by a random factor."""
    return _adjusted(data, with_brightness, _uniform(min_factor, max_factor, data))


@image_operator
def random_contrast(data: Array, min_factor: float, max_factor: float) -> Array:
    """Each pixel's distance from the image's mean grey, multiplied by a random factor."""
    return _adjusted(data, with_contrast, _uniform(min_factor, max_factor, data))


@image_operator
def random_saturation(data: Array, min_factor: float, max_factor: float) -> Array:
    """Each pixel's distance from its own grey, multiplied by a random factor."""
    return _adjusted(data, with_saturation, _uniform(min_factor, max_factor, data))


@image_operator
def random_hue(data: Array, min_factor: float, max_factor: float) -> Array:
    """Hues moved by a random number of turns of the colour wheel."""
    return _adjusted(data, _hue, _uniform(min_factor, max_factor, data))


@image_operator
def random_color_jitter(
    data: Array, brightness: float, contrast: float, saturation: float, hue: float
) -> Array:
    """Each of the four changed by up to the given amount, in a random order."""
    amounts = {
        with_brightness: brightness,
        with_contrast: contrast,
        with_saturation: saturation,
        _hue: hue,
    }
    steps = [(f, _uniform(1 - n, 1 + n, data)) for f, n in amounts.items() if n > 0]
    order = argsort(draws.uniform(size=len(steps), device=data.buffer.device), axis=0)
    if state.tracer is None and not data.buffer.device._is_gpu:
        for number in order.data:
            data = _adjusted(data, *steps[number])
        return data
    for turn in range(len(steps)):
        # Choosing among all the results, not among the steps, keeps the order out of the graph.
        chosen, before = slice_axis(order, 0, slice(turn, turn + 1)), data
        for number, step in enumerate(steps):
            data = where(equal(chosen, number), _adjusted(before, *step), data)
    return data


@image_operator
def adjust_lighting(data: Array, alpha: Floats) -> Array:
    """Colours moved by `alpha` along the three principal components of ImageNet's."""
    if numpy.shape(alpha) != (3,):
        raise ArgumentError(f"alpha must be three numbers, not {alpha}")
    return _adjusted(data, _lighting, from_host(alpha, FLOAT64, data.buffer.device))


@image_operator
def random_lighting(data: Array, alpha_std: float = 0.05) -> Array:
    """`adjust_lighting` by normal draws, as in AlexNet."""
    return _adjusted(data, _lighting, draws.normal(0.0, alpha_std, 3, device=data.buffer.device))
