"""Convolution and pooling.

Our layers pad both ends of an axis alike. What they cannot express is padded or cut around them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._import.onnx.lengths import Size, is_natural, is_same, larger, natural
from opgraft._import.onnx.rules.reductions import extremes
from opgraft._import.onnx.rules.shapes import padded
from opgraft._import.onnx.table import Ints, Sizes, rule
from opgraft._import.onnx.tensors import Tensor, nd, np

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
_MOST_TAPS = 64  # Along an axis of a dilated pooling, each of which is a node.


class Window(NamedTuple):
    """Each field has an item for each axis of the space."""

    kernel: Ints
    strides: Ints
    dilations: Ints
    befores: Sizes
    afters: Sizes

    @property
    def axes(self) -> range:
        return range(2, 2 + len(self.kernel))

    @property
    def reaches(self) -> list[int]:
        return [gap * (size - 1) + 1 for size, gap in zip(self.kernel, self.dilations, strict=True)]

    @property
    def is_symmetric(self) -> bool:
        """Whether our layers can do its padding."""
        pairs = zip(self.befores, self.afters, strict=True)
        return all(isinstance(before, int) and is_same(before, after) for before, after in pairs)

    def sharing(self, totals: Sequence[Size], *, is_upper: bool) -> Window:
        """With margins that add up to `totals`. An odd one goes to the upper end, or the lower."""
        befores = tuple(larger(n if is_upper else n + 1, 0) // 2 for n in totals)
        afters = tuple(
            natural(n - before) if is_natural(n) else n - before
            for n, before in zip(totals, befores, strict=True)
        )
        return self._replace(befores=befores, afters=afters)


def _declared(
    x: Tensor, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad
) -> Window:
    rank = x.ndim - 2
    if not 1 <= rank <= 3:
        raise UnsupportedError(f"windows over {rank} axes are not supported, only over 1 to 3")
    if auto_pad != "NOTSET" and any(pads):
        raise ArgumentError("pads and auto_pad cannot both be given")
    steps = {"kernel_shape": kernel, "strides": strides or (1,) * rank}
    steps["dilations"], pads = dilations or (1,) * rank, pads or (0,) * 2 * rank
    for name, numbers in steps.items():
        if len(numbers) != rank or min(numbers) < 1:
            raise ArgumentError(f"{name} must be {rank} positive numbers")
    if len(pads) != 2 * rank or min(pads) < 0:
        raise ArgumentError(f"pads must be {2 * rank} numbers, none of them negative")
    return Window(kernel, steps["strides"], steps["dilations"], pads[:rank], pads[rank:])


def _window(
    x: Tensor, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad
) -> Window:
    window = _declared(x, kernel, strides, dilations, pads, auto_pad)
    if not auto_pad.startswith("SAME"):
        return window
    totals = list(map(_shortfall, x.shape[2:], window.strides, window.reaches))
    return window.sharing(totals, is_upper=auto_pad == "SAME_UPPER")


def _shortfall(length: Size, step: int, reach: int) -> Size:
    """The padding with which a window starts at every `step`th element.

    Without a `larger` in it, it cancels in the result's length, which stays simple in a deep net.
    """
    if step == 1 or reach == 1:
        return reach - 1
    gap = reach - 1 - (length - 1) % step
    return natural(gap) if reach >= step else larger(gap, 0)


def _kernel(weight: Tensor, kernel_shape: Ints) -> Ints:
    kernel = tuple(map(weight.fixed, range(2, weight.ndim)))
    if kernel_shape and kernel_shape != kernel:
        raise ArgumentError(f"kernel_shape is {kernel_shape}, but the weight's is {kernel}")
    return kernel


def _filtered(
    layer: Callable[..., Tensor],
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    **how: object,
) -> Tensor:
    given = [x, weight] if bias is None else [x, weight, bias]
    how |= {"kernel": window.kernel, "stride": window.strides, "dilate": window.dilations}
    return layer(*given, no_bias=bias is None, **how)


@rule("Conv")
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
) -> Tensor:
    window = _window(x, _kernel(weight, kernel_shape), strides, dilations, pads, auto_pad)
    how: dict[str, object] = {"num_filter": weight.fixed(0), "num_group": group}
    if window.is_symmetric:
        how["pad"] = window.befores
    else:
        x = padded(x, window.axes, window.befores, window.afters)
    x = x.assuming(1, weight.fixed(1) * group)
    return _filtered(nd.Convolution, x, weight, bias, window, **how)


@rule("ConvTranspose")
def _transposed_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Tensor:
    window = _declared(x, _kernel(weight, kernel_shape), strides, dilations, pads, auto_pad)
    extras = output_padding or (0,) * len(window.kernel)
    lines = list(zip(x.shape[2:], window.strides, window.reaches, extras, strict=True))
    if output_shape:
        wholes = [(length - 1) * step + reach + extra for length, step, reach, extra in lines]
        totals = [whole - n for whole, n in zip(wholes, output_shape[-len(lines) :], strict=True)]
        window = window.sharing(totals, is_upper=auto_pad == "SAME_UPPER")
    elif auto_pad.startswith("SAME"):
        totals = [max(reach + extra - step, 0) for _, step, reach, extra in lines]
        window = window.sharing(totals, is_upper=auto_pad == "SAME_UPPER")
    x = x.assuming(1, weight.fixed(0))
    how = {"num_filter": weight.fixed(1) * group, "num_group": group}
    if window.is_symmetric and all(0 <= extra < step for _, step, _, extra in lines):
        how_far = {"pad": window.befores, "adj": extras}
        return _filtered(nd.Deconvolution, x, weight, bias, window, **how, **how_far)
    whole = _filtered(nd.Deconvolution, x, weight, None, window, **how)
    afters = [extra - after for extra, after in zip(extras, window.afters, strict=True)]
    result = padded(whole, window.axes, [-before for before in window.befores], afters)
    return result if bias is None else result + np.reshape(bias, (-1, *[1] * len(lines)))


def _rounds_up(ceil_mode: bool, auto_pad: AutoPad) -> bool:
    if ceil_mode and auto_pad == "VALID":
        raise UnsupportedError(
            "ceil_mode is not supported with auto_pad='VALID', on which runtimes disagree"
        )
    return ceil_mode and auto_pad == "NOTSET"


def _overhangs(window: Window, ceil_mode: bool) -> list[int]:
    """How far past the padding a window may reach. None may start in the padding."""
    return [
        max(min(step - 1, reach - 1 - after), 0) if ceil_mode and isinstance(after, int) else 0
        for step, reach, after in zip(window.strides, window.reaches, window.afters, strict=True)
    ]


def _is_ours(window: Window, ceil_mode: bool) -> bool:
    """Whether `Pooling` has the same windows: it keeps even one that starts in the padding."""
    return window.is_symmetric and all(
        gap == 1 and isinstance(pad, int) and pad + (step if ceil_mode else 1) <= size
        for size, step, gap, pad, _ in zip(*window, strict=True)
    )


def _pooling(x: Tensor, window: Window, kind: str, ceil_mode: bool, **how: object) -> Tensor:
    how |= {"kernel": window.kernel, "stride": window.strides, "pad": window.befores}
    return nd.Pooling(x, pool_type=kind, pooling_convention="full" if ceil_mode else "valid", **how)


def _pooled(x: Tensor, window: Window, kind: str, overhangs: Sequence[Size]) -> Tensor:
    """The "max" or the "sum" of any windows."""
    afters = [after + more for after, more in zip(window.afters, overhangs, strict=True)]
    fill = extremes(x.dtype)[0] if kind == "max" else 0
    x = padded(x, window.axes, window.befores, afters, fill=fill)
    if max(window.dilations) == 1:
        return nd.Pooling(x, kernel=window.kernel, stride=window.strides, pool_type=kind)
    if max(window.kernel) > _MOST_TAPS:
        raise UnsupportedError(f"dilations are supported for a kernel_shape up to {_MOST_TAPS}")
    for axis, step, gap, reach in zip(window.axes, *window[1:3], window.reaches, strict=True):
        taps = [slice(start, start + 1 - reach or None, step) for start in range(0, reach, gap)]
        x = functools.reduce(
            np.maximum if kind == "max" else np.add, [x.along(axis, t) for t in taps]
        )
    return x


@rule("MaxPool")
def _max_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    ceil_mode: bool = False,
    storage_order: bool = False,  # It concerns only the second output, which is refused.
) -> Tensor:
    window = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    ceil_mode = _rounds_up(ceil_mode, auto_pad)
    if _is_ours(window, ceil_mode):
        return _pooling(x, window, "max", ceil_mode)
    return _pooled(x, window, "max", _overhangs(window, ceil_mode))


@rule("AveragePool")
def _average_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    count_include_pad: bool,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    ceil_mode: bool = False,
) -> Tensor:
    window = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    ceil_mode = _rounds_up(ceil_mode, auto_pad)
    if _is_ours(window, ceil_mode):
        return _pooling(x, window, "avg", ceil_mode, count_include_pad=count_include_pad)
    if ceil_mode and count_include_pad and max(window.dilations) > 1:
        raise UnsupportedError(
            "dilations are not supported with both ceil_mode and count_include_pad, for which "
            "runtimes disagree about the last window"
        )
    overhangs = _overhangs(window, ceil_mode)
    total = _pooled(x, window, "sum", overhangs)
    if count_include_pad and not ceil_mode:
        return total / math.prod(window.kernel)
    counted = np.ones((1, 1, *x.shape[2:]), x.dtype.name)
    if count_include_pad:
        counted = padded(counted, window.axes, window.befores, window.afters, fill=1)
        window = window.sharing([0] * len(overhangs), is_upper=True)
    return total / np.maximum(_pooled(counted, window, "sum", overhangs), 1)


@rule("LpPool")
def _norm_pool(
    x: Tensor,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    p: int,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    ceil_mode: bool = False,
) -> Tensor:
    window = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    ceil_mode = _rounds_up(ceil_mode, auto_pad)
    return _pooled(np.absolute(x) ** p, window, "sum", _overhangs(window, ceil_mode)) ** (1 / p)


def _space(x: Tensor) -> Ints:
    return tuple(range(2, x.ndim))


@rule("GlobalAveragePool")
def _global_average(x: Tensor) -> Tensor:
    return np.mean(x, _space(x), keepdims=True)


@rule("GlobalMaxPool")
def _global_max(x: Tensor) -> Tensor:
    return np.max(x, _space(x), keepdims=True)


@rule("GlobalLpPool")
def _global_norm(x: Tensor, *, p: int) -> Tensor:
    return np.sum(np.absolute(x) ** p, _space(x), keepdims=True) ** (1 / p)
