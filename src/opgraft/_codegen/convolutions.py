"""Convolution and its adjoints, as products that find their operands' rows through windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgraft._codegen import windows, winograd
from opgraft._codegen.kernels import Convolution, Correlation, Sweep
from opgraft._codegen.sliding import Slide, phases_of, slides_of
from opgraft._codegen.tasks import Arguments, Task, operand_of, whole
from opgraft._codegen.work import Agenda, filled, lets_zero_win, temporary
from opgraft._core.dim import Size
from opgraft._core.types import Shape
from opgraft._passes.views import View

_ENOUGH_ROWS = 8  # For threads to share evenly.
_PIXELS_FOR_A_PASS = 96  # Over the weights.
_FEW_PIXELS = 256  # Up to here, threads share the filters instead, so each reads half the weights.
_LARGE_WEIGHT = 1 << 16  # Elements.
_MOST_PARTIAL_SUMS = 1 << 18  # Elements.


def conv(agenda: Agenda, out: View, x: View, weight: View, *, groups: int, **how: Any) -> None:
    slides = slides_of(x, out, weight.shape[2:], **how)
    if is_depthwise(weight.shape, groups):
        windows.depthwise(agenda, out, x, weight, slides)
    elif groups == 1 and (side := winograd.best_side(agenda, x, weight, slides)):
        winograd.conv(agenda, out, _pixels(agenda, x), agenda.stored(weight), slides, side)
    else:
        packed = _packed(agenda, _grouped(agenda.stored(weight), groups))
        _convolve(agenda, out, _pixels(agenda, x), packed, slides)


def conv_transposed(
    agenda: Agenda, out: View, y: View, weight: View, *, space: Shape, groups: int, **how: Any
) -> None:
    slides = slides_of(out, y, weight.shape[2:], **how)
    if is_depthwise(weight.shape, groups):
        windows.depthwise_transposed(agenda, out, y, weight, slides)
        return
    grouped = _grouped(agenda.stored(weight), groups)
    turned = grouped.transpose((0, 2, 1, *range(3, len(grouped.shape))))
    packed = _packed(agenda, turned)
    for phase in phases_of(out, slides):
        if phase.is_reached:
            taps = packed.getitem((*[slice(None)] * 2, *phase.taps, *[slice(None)] * 2))
            _convolve(agenda, phase.target, _pixels(agenda, y), taps, phase.slides)
        else:
            agenda.assign(phase.target, filled(0, out.storage.dtype))


def conv_weight(
    agenda: Agenda, out: View, x: View, y: View, *, kernel: Shape, groups: int, **how: Any
) -> None:
    slides = slides_of(x, y, kernel, **how)
    if is_depthwise(out.shape, groups):
        windows.depthwise_weight(agenda, out, x, y, slides)
        return
    total, rank = (
        _correlate(agenda, _pixels(agenda, x), _pixels(agenda, y), slides, groups),
        len(kernel),
    )
    agenda.assign(
        _grouped(out, groups), total.transpose((0, rank + 2, rank + 1, *range(1, rank + 1)))
    )


def sum_of_outer_products(agenda: Agenda, out: View, x: View, y: View) -> None:
    """`x.T @ y`, which is that adjoint for images of one pixel."""
    agenda.assign(out, _correlate(agenda, x, y, slides=[], groups=1).transpose((1, 2)))


def _correlate(agenda: Agenda, x: View, y: View, slides: Sequence[Slide], groups: int) -> View:
    """The sum over pixels of windows of `x` times `y`, as (groups, *taps, channels, filters)."""
    dtype, kernel = y.storage.dtype, [slide.taps for slide in slides]
    channels, filters, taps = x.shape[-1] // groups, y.shape[-1] // groups, math.prod(kernel)
    shape, panel = (
        (groups, *kernel, channels, filters),
        agenda.machine.register_tile(dtype, filters)[1],
    )
    pieces, pixels = groups * -(-filters // panel) * taps, math.prod(y.shape[:-1])
    # A small weight gives threads too little to share, so they take parts of the batch too.
    affordable = min(_ENOUGH_ROWS, _MOST_PARTIAL_SUMS // math.prod(shape))
    parts = max(affordable, -(-_ENOUGH_ROWS // pieces))
    sums = temporary((parts, math.prod(shape)), dtype)

    arguments = Arguments()
    sweeps = _sweeps(arguments, x, y, slides)
    filtering = dtype, sweeps, groups, channels, filters, panel, lets_zero_win(agenda.node)
    description = Correlation(*filtering, parts, arguments.extent(pixels))
    operands = [whole(sums, is_written=True), whole(x), whole(y)]
    cost = (pixels // parts + 1) * channels * min(panel, filters)
    task = Task(description, operands, arguments.sizes, parts * pieces, cost, [agenda.node])
    task.appetite = pieces if parts > 1 else min(taps, pieces // 2)
    agenda.work.append(task)
    return View.of((agenda.folded("add", sums, [0]) if parts > 1 else sums).storage, shape)


def is_depthwise(weight: Shape, groups: int) -> bool:
    return weight[:2] == (groups, 1)


def _grouped(weight: View, groups: int) -> View:
    """(groups, filters, channels, *taps), where the first two count within a group."""
    filters = weight.shape[0] // groups
    return weight._replace(
        shape=(groups, filters, *weight.shape[1:]),
        strides=(filters * weight.strides[0], *weight.strides),
    )


def _pixels(agenda: Agenda, image: View) -> View:
    """`image` in memory, with the channels of a pixel side by side."""
    image = agenda.stored(image)
    return image if image.strides[-1] == 1 or image.shape[-1] == 1 else agenda.copy(image)


def _packed(agenda: Agenda, weight: View) -> View:
    """A `_grouped` weight as (groups, panels, *taps, channels, filters of a panel)."""
    groups, filters, channels, *taps = weight.shape
    dtype, rank = weight.storage.dtype, len(taps)
    panel = agenda.machine.register_tile(dtype, filters)[1]
    count, rest = divmod(filters, panel)
    packed = temporary((groups, count + (rest > 0), *taps, channels, panel), dtype)
    source = weight.transpose((0, *range(3, rank + 3), 2, 1))
    source = source._replace(
        shape=packed.shape,
        strides=(source.strides[0], panel * source.strides[-1], *source.strides[1:]),
    )
    for first, panels, width in (0, count, panel), (count, 1, rest):
        if panels and width:
            parts = (
                x.narrow(1, first, panels).narrow(rank + 3, 0, width) for x in (packed, source)
            )
            agenda.assign(*parts)
    return packed


def _convolve(agenda: Agenda, out: View, x: View, packed: View, slides: Sequence[Slide]) -> None:
    groups, panels, *taps, channels, panel = packed.shape
    dtype, filters, lengths = out.storage.dtype, out.shape[-1] // groups, out.shape[:-1]
    pixels, depth = math.prod(lengths), math.prod(taps) * channels
    is_large = groups * panels >= 4 and depth * out.shape[-1] >= _LARGE_WEIGHT
    by_panels = is_large and isinstance(pixels, int) and pixels <= _FEW_PIXELS
    leading = next(
        (n for n in range(1, len(lengths)) if _is_enough(math.prod(lengths[:n]))), len(lengths)
    )
    in_a_row = pixels if by_panels else math.prod(lengths[leading:])

    arguments = Arguments()
    kernel = Convolution(
        dtype,
        _sweeps(arguments, x, out, slides),
        groups,
        channels,
        filters,
        panel,
        lets_zero_win(agenda.node),
        weights=tuple(_weight_strides(packed)),
        pixels=arguments.extent(in_a_row),
        by_panels=by_panels,
    )
    operands = [whole(out, is_written=True), whole(x), whole(packed)]
    if by_panels:
        rows, cost = groups * panels, pixels * depth * panel
        agenda.work.append(Task(kernel, operands, arguments.sizes, rows, cost, [agenda.node]))
        return
    if (lines := out.merged(leading)) is not None:
        operands[0] = operand_of(lines, 0, is_written=True)
    is_pointwise = all(slide.is_pointwise for slide in slides)
    if (leading == 1 or is_pointwise) and (lines := x.merged(leading)) is not None:
        operands[1] = operand_of(lines, 0)
    rows, cost = math.prod(lengths[:leading]), in_a_row * depth * out.shape[-1]
    task = Task(kernel, operands, arguments.sizes, rows, cost, [agenda.node])
    if isinstance(in_a_row, int):
        task.appetite = -(-_PIXELS_FOR_A_PASS // in_a_row)
    agenda.work.append(task)


def _weight_strides(packed: View) -> list[Any]:
    pairs = zip(packed.shape[2:-2], packed.strides[2:-2], strict=True)
    return [packed.strides[1], *(stride for taps, stride in pairs if taps > 1)]


def _is_enough(rows: Size) -> bool:
    return not isinstance(rows, int) or rows >= _ENOUGH_ROWS


def _sweeps(
    arguments: Arguments, image: View, result: View, slides: Sequence[Slide]
) -> tuple[Sweep, ...]:
    """The axes of the result's pixels, in as few as will do."""
    batch = Slide(result.shape[0], 1, 1, 0, 0, image.shape[0])
    sweeps: list[Sweep] = []
    for slide, source, target in zip((batch, *slides), image.strides, result.strides, strict=False):
        sweep = Sweep(*slide[:-1], None if slide.stays_inside else slide.length, source, target)
        if sweep.is_plain:
            sweep = sweep._replace(step=1, gap=0, source=source * sweep.step)
            outer = sweeps[-1] if sweeps and sweeps[-1].is_plain else None
            if outer and (outer.source, outer.target) == (
                sweep.source * sweep.windows,
                target * sweep.windows,
            ):
                sweep = sweep._replace(windows=sweeps.pop().windows * sweep.windows)
        sweeps.append(sweep)
    first, *rest = [s for s in sweeps if not (s.is_plain and s.windows == 1)] or sweeps[:1]
    first = first._replace(windows=0)  # How many there are is not the kernel's business.
    return tuple(sweep.map(arguments.extent) for sweep in (first, *rest))
