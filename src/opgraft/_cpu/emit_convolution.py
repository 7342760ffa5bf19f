"""Code for a convolution and for its adjoint in the weight.

Both are products whose left operand is found through a small table of addresses, so windows are
never copied and images need no padding.
"""

from __future__ import annotations

import functools
import itertools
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
_BLOCK_PIXELS = 256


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
            with code.loop(self.pixels[0], self.pixels[1], self.height) as pixel:
                self._tabulate(pixel, taps, image)
                self._tile(
                    (pixel - self.pixels[0]) / self.height,
                    taps,
                    weights,
                    masks_for(code, columns, self.lanes),
                )

    def _tabulate(self, pixel: Register, taps: Any, image: Pointer) -> None:
        """Note where each pixel of a tile goes, then where each tap finds it.

        A tile that reaches past the last pixel repeats that one.
        """
        code, (first, last) = self.code, taps
        pixels = code.smaller(code.lane_numbers(_TILE_PIXELS) + pixel, self.pixels[1] - 1)
        windows = self.windows(pixels)
        self.targets[0] = self.located(windows, [0] * len(windows))[1] + self.filter
        zeros = code.constants(0, self.kernel.dtype, self.kernel.channels).address
        with code.loop(first, last) as tap:
            offset, _, is_inside = self.located(windows, self.tap_indices(tap))
            place = is_inside.select((image + offset).address, zeros)
            self.table[(tap - first) * _TILE_PIXELS] = place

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
        with code.loop(first, last) as tap:
            indices = (index for index in self.tap_indices(tap) if not isinstance(index, int))
            rows, matrix = (
                places(tap - first),
                weights + code.offset(indices, kernel.weights[1:]),
            )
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
        self.table, self.count = code.stack(INT64, 2 * _BLOCK_PIXELS), code.variable(0)
        with code.loop(code.begin / pieces, (code.end + pieces - 1) / pieces) as part:
            start, stop = part * pixels / kernel.parts, (part + 1) * pixels / kernel.parts
            own = (
                code.larger(code.begin - part * pieces, 0),
                code.smaller(code.end - part * pieces, pieces),
            )
            # With no pixels there is still one block, which writes zeros.
            with (
                code.loop(start, code.larger(stop, start + 1), _BLOCK_PIXELS) as block,
                code.loop(*own) as piece,
            ):
                group, panel, tap = code.unravel(piece, [kernel.groups, kernel.panels, kernel.taps])
                self._tabulate(block, code.smaller(block + _BLOCK_PIXELS, stop), tap)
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
            with code.when(is_inside), code.loop(first, last) as window:
                place = window * line.step + (taps[-1] * line.gap + line.start)
                entry = self.table + self.count.value * 2
                entry[0], entry[1] = place * line.source + source, window * line.target + target
                self.count.value += (
                    1 if line.length is None else place.is_below(line.length).select(1, 0)
                )

    def _panel(self, is_continued: Register, columns: int) -> None:
        kernel, code = self.kernel, self.code
        masks, rest = masks_for(code, columns, self.lanes), kernel.channels % self.height
        if kernel.channels > rest:
            with code.loop(0, kernel.channels - rest, self.height) as channel:
                self._tile(channel, self.height, masks, is_continued)
        if rest:
            self._tile(kernel.channels - rest, rest, masks, is_continued)

    def _tile(self, channel: Any, height: int, masks: Masks, is_continued: Register) -> None:
        kernel, code = self.kernel, self.code
        tile, image = Tile(code, kernel.dtype, self.lanes, height, masks), self.image + channel
        for step in tile.steps(self.count.value):
            entry = self.table + step * 2
            pixel = image + entry[0]
            tile.accumulate([pixel + i for i in range(height)], self.other + entry[1])
        if kernel.fails_on_nan:
            tile.fail_on_nan()
        rows = [self.sums + (channel + i) * kernel.filters for i in range(height)]
        with code.when(is_continued):
            tile.add(rows)
        tile.store(rows)
