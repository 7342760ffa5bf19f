"""Code for a convolution and for its adjoint in the weight.

Both are products whose left operand is found through a small table of addresses, so windows are
never copied and images need no padding.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from opgraft._codegen.kernels import Convolution, Correlation, Depthwise, Filtering
from opgraft._core.types import BOOL, INT64
from opgraft._cpu.builder import POINTER, Pointer, Register
from opgraft._cpu.epilogue import pixel_operands
from opgraft._cpu.kernel_function import KernelFunction
from opgraft._cpu.machine import Processor
from opgraft._cpu.tile import Masks, Tile, in_panel, masks_for

_TILE_PIXELS = 8  # The most that a register tile has. Their addresses are computed as one vector.
_BLOCK_BYTES = 320 * 1024  # Of weights, which stay in the second cache while all pixels use them.
_UNROLLED_CHANNELS = 12
_BLOCK_PIXELS = 128
_COPIED_BYTES = 32 << 10  # At most, on the stack.
_WORTH_COPYING = 64  # Channels.


class _Emitter:
    def __init__(self, kernel: Filtering, processor: Processor) -> None:
        self.kernel, self.code = kernel, KernelFunction()
        self.lanes = processor.lanes(kernel.dtype)
        self.height = processor.register_tile(kernel.dtype, kernel.panel)[0]
        self.operands = [self.code.operand_at(position, kernel.dtype) for position in range(3)]
        self.sweeps = [sweep.map(self.code.size) for sweep in kernel.sweeps]

    def windows(self, pixel: Register) -> list[Register]:
        return self.code.unravel(pixel, [sweep.windows for sweep in self.sweeps])

    def tap_indices(self, tap: Register) -> list[Any]:
        several = [sweep.taps for sweep in self.sweeps if sweep.taps > 1]
        indices = iter(self.code.unravel(tap, several))
        return [next(indices) if sweep.taps > 1 else 0 for sweep in self.sweeps]

    def located(self, windows: Sequence[Any], taps: Sequence[Any]) -> tuple[Any, Any, Register]:
        """Along the first sweeps: the offset of a tap, that of its window, and if it is inside."""
        source, target, is_inside = 0, 0, self.code.operand(True, BOOL)
        for sweep, window, tap in zip(self.sweeps, windows, taps, strict=False):
            place = window * sweep.step + (tap * sweep.gap + sweep.start)
            source, target = place * sweep.source + source, window * sweep.target + target
            if sweep.length is not None:
                is_inside &= place.is_below(sweep.length)
        return source, target, is_inside


def emit_convolution(kernel: Convolution, processor: Processor) -> KernelFunction:
    return _ConvolutionEmitter(kernel, processor).emit()


class _ConvolutionEmitter(_Emitter):
    kernel: Convolution

    def emit(self) -> KernelFunction:
        kernel, code = self.kernel, self.code
        pixels, rows = code.size(kernel.pixels), (code.begin, code.end)
        self.pixels = (0, pixels) if kernel.by_panels else (code.begin * pixels, code.end * pixels)
        tap_bytes = kernel.channels * kernel.panel * kernel.dtype.itemsize
        self.block = -(-kernel.taps // -(-kernel.taps * tap_bytes // _BLOCK_BYTES))
        self.targets = code.stack(INT64, _TILE_PIXELS)
        self.table = code.stack(POINTER, self.block * _TILE_PIXELS)
        self.taps, self.count = code.stack(INT64, self.block), code.variable(0)
        self.needs_all = code.operand(not kernel.skips_padding, BOOL)
        with code.loop(
            *(rows if kernel.by_panels else (0, kernel.groups * kernel.panels))
        ) as number:
            panel = number % kernel.panels
            in_panel(
                code, panel, kernel.filters, kernel.panel, functools.partial(self._panel, number)
            )
        return code

    def _panel(self, number: Register, columns: int) -> None:
        kernel, code = self.kernel, self.code
        group, panel = number / kernel.panels, number % kernel.panels
        self.filter = group * kernel.filters + panel * kernel.panel
        image = self.operands[1] + group * kernel.channels
        weights = self.operands[2] + number * kernel.weights[0]
        with code.loop(0, kernel.taps, self.block) as first:
            taps = first, code.smaller(first + self.block, kernel.taps)
            if kernel.skips_padding and not kernel.fails_on_nan:
                self.needs_all = self._has_no_finite_sum(weights, taps)
            with code.loop(self.pixels[0], self.pixels[1], self.height) as pixel:
                self._tabulate(pixel, taps, image)
                self._tile(
                    (pixel - self.pixels[0]) / self.height,
                    taps,
                    weights,
                    masks_for(code, columns, self.lanes),
                )

    def _matrix(self, weights: Pointer, tap: Register) -> Pointer:
        indices = (index for index in self.tap_indices(tap) if not isinstance(index, int))
        return weights + self.code.offset(indices, self.kernel.weights[1:])

    def _has_no_finite_sum(self, weights: Pointer, taps: Any) -> Register:
        """Unless zero wins, padding makes a NaN of a weight that is not finite."""
        kernel, code, lanes = self.kernel, self.code, self.lanes
        sums = [code.variable(0, kernel.dtype, lanes) for _ in range(0, kernel.panel, lanes)]
        with code.loop(*taps) as tap, code.loop(0, kernel.channels) as channel:
            row = self._matrix(weights, tap) + channel * kernel.panel
            for j, total in enumerate(sums):
                total.value += (row + j * lanes).load(lanes)
        zeros = functools.reduce(operator.add, (total.value for total in sums)) * 0
        return zeros.differs(zeros).any()

    def _tabulate(self, pixel: Register, taps: Any, image: Pointer) -> None:
        """Note where each pixel of a tile goes, then where each tap finds it.

        A tile that reaches past the last pixel repeats that one.
        """
        kernel, code, (first, last) = self.kernel, self.code, taps
        pixels = code.smaller(code.lane_numbers(_TILE_PIXELS) + pixel, self.pixels[1] - 1)
        if kernel.goes_across_rows:
            number, images = pixels - self.pixels[0], code.end - code.begin
            place, row = code.unravel(number, [0, images])
            pixels = row * kernel.pixels + place + self.pixels[0]
        windows = self.windows(pixels)
        self.targets[0] = self.located(windows, [0] * len(windows))[1] + self.filter
        zeros = code.constants(0, self.kernel.dtype, self.kernel.channels).address
        self.count.value = 0
        with code.loop(first, last) as tap:
            offset, _, is_inside = self.located(windows, self.tap_indices(tap))
            place = is_inside.select((image + offset).address, zeros)
            self.table[self.count.value * _TILE_PIXELS], self.taps[self.count.value] = place, tap
            is_read = (is_inside & code.first_lanes(self.height, _TILE_PIXELS)).any()
            self.count.value += (is_read | self.needs_all).select(1, 0)

    def _tile(self, turn: Register, taps: Any, weights: Pointer, masks: Masks) -> None:
        kernel, code, (first, last) = self.kernel, self.code, taps

        def places(entry: Any) -> list[Pointer]:
            entries = self.table + entry * _TILE_PIXELS
            return [Pointer(entries[i], kernel.dtype) for i in range(self.height)]

        def ahead(tap: Register, channel: Register) -> None:
            upcoming = weights + last * (kernel.channels * kernel.panel)
            step = (tap - first) * kernel.channels + channel
            if kernel.taps == 1:
                tile.look_below(places(0)[0] + kernel.channels * self.height, channel)
            tile.look_ahead(upcoming, turn, (last - first) * kernel.channels, step)

        tile = Tile(code, kernel.dtype, self.lanes, self.height, masks)
        pixels = [self.targets[i] for i in range(self.height)]
        outs = [self.operands[0] + pixel for pixel in pixels]
        tile.ask_for(outs, to_write=True)
        for operand in pixel_operands(kernel.epilogue):
            tile.ask_for([code.operand_at(operand, kernel.dtype) + pixel for pixel in pixels])
        with code.loop(0, self.count.value if kernel.skips_padding else last - first) as entry:
            tap = self.taps[entry] if kernel.skips_padding else first + entry
            rows, matrix = places(entry), self._matrix(weights, tap)
            is_unrolled = kernel.channels <= _UNROLLED_CHANNELS
            look = functools.partial(ahead, tap)
            for channel in (
                range(kernel.channels) if is_unrolled else tile.steps(kernel.channels, look)
            ):
                columns = matrix + channel * kernel.panel
                tile.accumulate([row + channel for row in rows], columns, is_padded=True)
        if kernel.fails_on_nan:
            tile.fail_on_nan()
        if self.block < kernel.taps:
            with code.when(first > 0):
                tile.add(outs)
            with code.when(last.equals(kernel.taps)):
                tile.finish(kernel.epilogue, pixels, self.filter)
        else:
            tile.finish(kernel.epilogue, pixels, self.filter)
        tile.store(outs)


def emit_depthwise(kernel: Depthwise, processor: Processor) -> KernelFunction:
    return _DepthwiseEmitter(kernel, processor).emit()


class _DepthwiseEmitter(_Emitter):
    kernel: Depthwise

    def emit(self) -> KernelFunction:
        kernel, code, (*outer, line) = self.kernel, self.code, self.sweeps
        width = -(-line.windows // -(-line.windows // _TILE_PIXELS))
        # Each place that a tile reads along a line, with the windows and the taps that it is for.
        self.uses = defaultdict[int, list[tuple[int, int]]](list)
        for window, tap in itertools.product(range(width), range(line.taps)):
            self.uses[window * line.step + tap * line.gap].append((window, tap))
        self.table = code.stack(POINTER, kernel.taps // line.taps * len(self.uses))
        lines = code.size(kernel.lines)
        with (
            code.loop(code.begin * lines, code.end * lines) as number,
            code.loop(0, line.windows, width) as start,
        ):
            windows = code.unravel(number, [sweep.windows for sweep in outer])
            first = code.smaller(start, line.windows - width)  # The last tile overlaps,
            pixel = self.located([*windows, first], [0] * len(self.sweeps))[1]
            self._tabulate(windows, first)
            with code.loop(0, kernel.groups, self.lanes) as group:
                group = code.smaller(group, kernel.groups - self.lanes)  # and so does a vector.
                self._tile([pixel + group + i * line.target for i in range(width)], group)
        return code

    def _lines(self) -> Iterator[tuple[list[Any], Pointer]]:
        """A loop over the lines of a window: the first tap of each, and its part of the table."""
        taps = self.sweeps[-1].taps
        with self.code.loop(0, self.kernel.taps // taps) as number:
            yield self.tap_indices(number * taps), self.table + number * len(self.uses)

    def _tabulate(self, windows: Sequence[Register], first: Register) -> None:
        code, line = self.code, self.sweeps[-1]
        shifts, corner = code.vector(self.uses, INT64), first * line.step + line.start
        zeros = code.constants(0, self.kernel.dtype, self.kernel.groups).address
        for taps, entries in self._lines():
            offset, _, is_inside = self.located(windows, taps)
            if line.length is not None:
                is_inside &= (shifts + corner).is_below(line.length)
            places = self.operands[1] + (offset + corner * line.source) + shifts * line.source
            entries[0] = is_inside.select(places.address, zeros)

    def _tile(self, pixels: Sequence[Register], group: Register) -> None:
        kernel, code, lanes = self.kernel, self.code, self.lanes
        tile = Tile(code, kernel.dtype, lanes, len(pixels), [None])
        for taps, entries in self._lines():
            indices = (index for index in taps if not isinstance(index, int))
            row = self.operands[2] + (group + code.offset(indices, kernel.weights))
            weights = [
                (row + code.offset([tap], kernel.weights[-1:])).load(lanes)
                for tap in range(self.sweeps[-1].taps)
            ]
            for position, uses in enumerate(self.uses.values()):
                pixel = (Pointer(entries[position], kernel.dtype) + group).load(lanes)
                for window, tap in uses:
                    (total,) = tile.rows[window]
                    total.value = pixel.intrinsic("fmuladd", weights[tap], total.value)
        if kernel.fails_on_nan:
            tile.fail_on_nan()
        tile.finish(kernel.epilogue, pixels, group)
        tile.store([self.operands[0] + pixel for pixel in pixels])


def emit_correlation(kernel: Correlation, processor: Processor) -> KernelFunction:
    return _CorrelationEmitter(kernel, processor).emit()


class _CorrelationEmitter(_Emitter):
    kernel: Correlation

    def emit(self) -> KernelFunction:
        kernel, code = self.kernel, self.code
        pieces, pixels = kernel.groups * kernel.panels * kernel.taps, code.size(kernel.pixels)
        most = min(_BLOCK_PIXELS, _COPIED_BYTES // (kernel.panel * kernel.dtype.itemsize))
        self.sources, self.targets = (code.stack(INT64, most + _TILE_PIXELS) for _ in range(2))
        self.count = code.variable(0)
        # A panel of the other image, whose own pixels would compete for a few sets of the cache.
        is_reused = kernel.channels >= _WORTH_COPYING
        self.copy = code.stack(kernel.dtype, most * kernel.panel) if is_reused else None
        with code.loop(code.begin / pieces, (code.end + pieces - 1) / pieces) as part:
            start, stop = part * pixels / kernel.parts, (part + 1) * pixels / kernel.parts
            own = (
                code.larger(code.begin - part * pieces, 0),
                code.smaller(code.end - part * pieces, pieces),
            )
            # With no pixels there is still one block, which writes zeros.
            with (
                code.loop(start, code.larger(stop, start + 1), most) as block,
                code.loop(*own) as piece,
            ):
                group, panel, tap = code.unravel(piece, [kernel.groups, kernel.panels, kernel.taps])
                self._tabulate(block, code.smaller(block + most, stop), tap)
                sums, image, other = self.operands
                matrix = (part * kernel.groups + group) * kernel.taps + tap
                self.sums = sums + (
                    matrix * (kernel.channels * kernel.filters) + panel * kernel.panel
                )
                self.image = image + group * kernel.channels
                self.other = other + (group * kernel.filters + panel * kernel.panel)
                in_panel(
                    code,
                    panel,
                    kernel.filters,
                    kernel.panel,
                    functools.partial(self._panel, block > start),
                )
        return code

    def _tabulate(self, start: Register, stop: Register, tap: Register) -> None:
        """Note the offsets in both images of each pixel whose tap is not in the padding."""
        code, line, taps = self.code, self.sweeps[-1], self.tap_indices(tap)
        pixel, self.count.value = code.variable(start), 0
        with code.while_(lambda: pixel.value < stop):
            *outer, first = self.windows(pixel.value)
            last = first + (stop - pixel.value)
            last = code.smaller(last, line.windows) if outer else last
            pixel.value += last - first
            source, target, is_inside = self.located(outer, taps)
            corner = code.operand(taps[-1] * line.gap + line.start, INT64)
            if line.length is not None:
                lowest, beyond = (
                    (code.larger(edge - corner, 0) + (line.step - 1)) / line.step
                    for edge in (0, line.length)
                )
                first, last = code.larger(first, lowest), code.smaller(last, beyond)
            with code.when(is_inside & (first < last)):
                with code.loop(first, last, _TILE_PIXELS) as window:  # It may overshoot.
                    windows = code.lane_numbers(_TILE_PIXELS) + window
                    entry = self.count.value + (window - first)
                    self.sources[entry] = (windows * line.step + corner) * line.source + source
                    self.targets[entry] = windows * line.target + target
                self.count.value += last - first

    def _panel(self, is_continued: Register, columns: int) -> None:
        kernel, code, height = self.kernel, self.code, self.height
        masks = masks_for(code, columns, self.lanes)
        if self.copy is not None:
            with code.loop(0, self.count.value) as step:
                pixel, row = self.other + self.targets[step], self.copy + step * kernel.panel
                for j, mask in enumerate(masks):
                    (row + j * self.lanes).store((pixel + j * self.lanes).load(self.lanes, mask))
        # A few tiles that are one row short are quicker than a stub.
        short, count = height - 1, -kernel.channels % height
        if short * count > kernel.channels:
            short, count = kernel.channels % height, 1
        whole = kernel.channels - short * count
        for first, last, rows in (0, whole, height), (whole, kernel.channels, short):
            if first < last:
                with code.loop(first, last, rows) as channel:
                    self._tile(channel, rows, masks, is_continued)

    def _tile(self, channel: Any, height: int, masks: Masks, is_continued: Register) -> None:
        kernel, code = self.kernel, self.code
        tile, image = Tile(code, kernel.dtype, self.lanes, height, masks), self.image + channel
        for step in tile.steps(self.count.value):
            pixel = image + self.sources[step]
            columns = (
                self.copy + step * kernel.panel if self.copy else self.other + self.targets[step]
            )
            elements = [pixel + i for i in range(height)]
            tile.accumulate(elements, columns, is_padded=self.copy is not None)
        if kernel.fails_on_nan:
            tile.fail_on_nan()
        rows = [self.sums + (channel + i) * kernel.filters for i in range(height)]
        with code.when(is_continued):
            tile.add(rows)
        tile.store(rows)
