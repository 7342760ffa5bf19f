"""Convolution and its adjoints, as products that find their operands' rows through windows."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, cast

from opgraft._codegen import windows, winograd
from opgraft._codegen.kernels import Convolution, Correlation, Depthwise, Sweep
from opgraft._codegen.sliding import Slide, phases_of, slides_of
from opgraft._codegen.tasks import Arguments, Operand, Task, operand_of, whole
from opgraft._codegen.work import Agenda, filled, lets_zero_win, temporary
from opgraft._core.dim import Size, is_at_least, is_static
from opgraft._core.types import Shape, with_axis
from opgraft._ops.index import ALL
from opgraft._passes.views import View

_ENOUGH_ROWS = 8  # For threads to share evenly.
_PIXELS_FOR_A_PASS = 96  # Over the weights.
_FEW_PIXELS = 256  # Up to here, threads share the filters instead, so each reads half the weights.
_LARGE_WEIGHT = 1 << 16  # Elements.
_MOST_PARTIAL_SUMS = 1 << 18  # Elements.
_THIN = 4  # Channels. Finding so few takes as long as multiplying them.
_TAPS_IN_REGISTERS = 7


def conv(agenda: Agenda, out: View, x: View, weight: View, *, groups: int, **how: Any) -> None:
    slides = slides_of(x, out, weight.shape[2:], **how)
    if is_depthwise(weight.shape, groups):
        _depthwise(agenda, out, x, agenda.copy(windows.taps_first(weight)), slides)
    elif groups == 1 and (side := winograd.best_side(agenda, x, weight, slides)):
        winograd.conv(agenda, out, _pixels(agenda, x), agenda.stored(weight), slides, side)
    else:
        packed = _packed(agenda, _grouped(agenda.stored(weight), groups))
        if groups == 1 and _is_thin(x, slides[-1]):
            x, packed, slides = _thickened(agenda, x, packed, slides)
        _convolve(agenda, out, _pixels(agenda, x), packed, slides)


def conv_transposed(
    agenda: Agenda, out: View, y: View, weight: View, *, space: Shape, groups: int, **how: Any
) -> None:
    slides = slides_of(out, y, weight.shape[2:], **how)
    if is_by_channel := is_depthwise(weight.shape, groups):
        packed = agenda.copy(windows.taps_first(weight))
    else:
        grouped = _grouped(agenda.stored(weight), groups)
        packed = _packed(agenda, grouped.transpose((0, 2, 1, *range(3, len(grouped.shape)))))
    for phase in phases_of(out, slides):
        if phase.is_reached and is_by_channel:
            _depthwise(agenda, phase.target, y, packed.getitem((*phase.taps, ALL)), phase.slides)
        elif phase.is_reached:
            taps = packed.getitem((ALL, ALL, *phase.taps, ALL, ALL))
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


def _is_thin(x: View, line: Slide) -> bool:
    is_dense = line.taps > 1 and line.gap == 1 and line.start <= 0
    return is_dense and is_static(*x.shape[-2:]) and is_at_least(_THIN, x.shape[-1])


def _thickened(
    agenda: Agenda, x: View, packed: View, slides: Sequence[Slide]
) -> tuple[View, View, list[Slide]]:
    """The same convolution with the taps along a line as further channels. That takes padding."""
    line: Any = slides[-1]
    axis, channels = len(slides), x.shape[-1]
    before, depth = -line.start, line.taps * channels
    after = max(0, (line.windows - 1) * line.step + line.taps - before - line.length)
    padded = temporary(with_axis(x.shape, axis, before + line.length + after), x.storage.dtype)
    agenda.assign(padded.narrow(axis, before, line.length), x)
    for start, length in (0, before), (before + line.length, after):
        if length:
            agenda.assign(padded.narrow(axis, start, length), filled(0, x.storage.dtype))
    image = padded._replace(
        shape=(*x.shape[:axis], line.windows, depth),
        strides=with_axis(padded.strides, axis, line.step * channels),
    )
    weights = View.of(packed.storage, (*packed.shape[:-3], 1, depth, packed.shape[-1]))
    return image, weights, [*slides[:-1], Slide(line.windows, 1, 1, 1, 0, line.windows)]


def _depthwise(agenda: Agenda, out: View, x: View, taps: View, slides: Sequence[Slide]) -> None:
    (*outer, line), dtype, groups = slides, out.storage.dtype, out.shape[-1]
    lanes = agenda.machine.lanes(dtype)
    is_in_lines = outer and is_static(line.windows) and line.taps <= _TAPS_IN_REGISTERS
    if not (is_in_lines and agenda.machine.has_vectors and groups >= lanes):
        windows.depthwise(agenda, out, x, taps, slides)
        return
    x, lengths, arguments = _pixels(agenda, x), out.shape[:-2], Arguments()
    leading = _leading(lengths)
    lines = math.prod(lengths[leading:])
    sweeps = (
        *_sweeps(arguments, x, out, outer),
        _sweep(line, x.strides[-2], out.strides[-2]).map(arguments.extent),
    )
    filtering = dtype, sweeps, groups, 1, 1, lanes, lets_zero_win(agenda.node)
    kernel = Depthwise(*filtering, _tap_strides(taps, slice(-1)), arguments.extent(lines))
    operands = [*_images(out, x, leading, is_pointwise=False), whole(taps)]
    rows, cost = math.prod(lengths[:leading]), lines * line.windows * math.prod(taps.shape)
    task = Task(kernel, operands, arguments.sizes, rows, 2 * cost, [agenda.node], result=out)
    agenda.work.append(task)


def _convolve(agenda: Agenda, out: View, x: View, packed: View, slides: Sequence[Slide]) -> None:
    groups, panels, *taps, channels, panel = packed.shape
    dtype, filters, lengths = out.storage.dtype, out.shape[-1] // groups, out.shape[:-1]
    pixels, depth = math.prod(lengths), math.prod(taps) * channels
    is_large = groups * panels >= 4 and depth * out.shape[-1] >= _LARGE_WEIGHT
    by_panels = is_large and isinstance(pixels, int) and pixels <= _FEW_PIXELS
    leading = _leading(lengths)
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
        weights=(cast("int", packed.strides[1]), *_tap_strides(packed, slice(2, -2))),
        pixels=arguments.extent(in_a_row),
        by_panels=by_panels,
    )
    if by_panels:
        images = [whole(out, is_written=True), whole(x)]
        rows, cost = groups * panels, pixels * depth * panel
    else:
        images = _images(out, x, leading, all(slide.is_pointwise for slide in slides))
        rows, cost = math.prod(lengths[:leading]), in_a_row * depth * out.shape[-1]
    operands = [*images, whole(packed)]
    task = Task(kernel, operands, arguments.sizes, rows, cost, [agenda.node], result=out)
    if isinstance(in_a_row, int) and not by_panels:
        across = agenda.machine.register_tile(dtype, filters)[0] * kernel.goes_across_rows
        task.appetite = max(-(-_PIXELS_FOR_A_PASS // in_a_row), across)
    agenda.work.append(task)


def _tap_strides(weights: View, axes: slice) -> tuple[Any, ...]:
    pairs = zip(weights.shape[axes], weights.strides[axes], strict=True)
    return tuple(stride for taps, stride in pairs if taps > 1)


def _leading(lengths: Shape) -> int:
    """How many axes it takes to have enough rows."""
    counts = enumerate(itertools.accumulate(lengths, operator.mul), 1)
    enough = (n for n, rows in counts if not isinstance(rows, int) or rows >= _ENOUGH_ROWS)
    return next(enough, len(lengths))


def _images(out: View, x: View, leading: int, is_pointwise: bool) -> list[Operand]:
    """The result and the image, for a task whose rows are the `leading` axes."""
    written = out.merged(leading)
    read = x.merged(leading) if leading == 1 or is_pointwise else None
    return [
        operand_of(written, 0, is_written=True) if written else whole(out, is_written=True),
        operand_of(read, 0) if read else whole(x),
    ]


def _sweep(slide: Slide, source: Size, target: Size) -> Sweep:
    return Sweep(*slide[:-1], None if slide.stays_inside else slide.length, source, target)


def _sweeps(
    arguments: Arguments, image: View, result: View, slides: Sequence[Slide]
) -> tuple[Sweep, ...]:
    """The axes of the result's pixels, in as few as will do."""
    batch = Slide(result.shape[0], 1, 1, 0, 0, image.shape[0])
    sweeps: list[Sweep] = []
    for slide, source, target in zip((batch, *slides), image.strides, result.strides, strict=False):
        sweep = _sweep(slide, source, target)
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
