"""Code for a `Loop`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy

from opgraft._codegen.kernels import Access, Extent, Instruction, Loop, Store, neutral_element
from opgraft._core.types import FLOAT64, INT64, DType
from opgraft._cpu.arithmetic import cast, compute
from opgraft._cpu.builder import Pointer, Register, Variable
from opgraft._cpu.kernel_function import FAILED, KernelFunction
from opgraft._cpu.machine import Processor

_SUM_BLOCK = 128  # Steps after which a partial sum moves into a double-precision total.
_MOST_UNROLLED = 9  # Steps of a reduction, such as the taps of a window.
_LONGEST_UNROLLED = 256  # Instructions.


class _Point(NamedTuple):
    """A place in the nest: the enclosing loops' indices, and what is computed so far."""

    indices: tuple[Any, ...]
    values: dict[int, Register]
    mask: Register | None = None


class _Sum(NamedTuple):
    store: Store
    running: Variable
    total: Variable | None


def emit_loop(loop: Loop, processor: Processor) -> KernelFunction:
    emitter = _Emitter(loop, processor)
    for extent in loop.required_extents:
        with emitter.code.when(emitter.code.size(extent).equals(0)):
            emitter.code.finish(FAILED)
    emitter.enter(_Point((), {}))
    for total in emitter.checksums.values():
        with emitter.code.when(total.value.differs(total.value).folded(operator.or_)):
            emitter.code.finish(FAILED)
    return emitter.code


class _Emitter:
    def __init__(self, loop: Loop, processor: Processor) -> None:
        self.loop, self.code = loop, KernelFunction()
        self.lanes = self._lanes(processor)
        self.sums: list[_Sum] = []
        # A sum of all that must not be NaN is NaN if any of it is, and costs one addition.
        dtypes = dict.fromkeys(loop.body[number].dtype for number in loop.never_nan)
        self.checksums = {dtype: self.code.variable(0, dtype, self.lanes) for dtype in dtypes}
        # How many loops enclose each instruction: it is computed as far out as it can be.
        self.depths: list[int] = []
        for instruction in loop.body:
            self.depths.append(self._depth(instruction))

    def _lanes(self, processor: Processor) -> int:
        """Two vectors at a time hide latencies, unless the axis is too short to fill them."""
        axis = self.loop.vector_axis
        if axis is None:
            return 0
        itemsizes = [each.dtype.itemsize for each in self.loop.body if each.dtype.kind == "f"]
        lanes = 2 * processor.vector_bytes // max(itemsizes, default=4)
        extent = self.loop.extents[axis]
        return (
            min(lanes, 1 << max(extent - 1, 1).bit_length())
            if axis and isinstance(extent, int)
            else lanes
        )

    def _depth(self, instruction: Instruction) -> int:
        sources = list(instruction.arguments)
        strides: tuple[Extent, ...] = ()
        if instruction.op == "load":
            strides = instruction.detail.strides
            sources += [instruction.detail.lookup.position] if instruction.detail.lookup else []
        elif instruction.op == "index":
            strides = instruction.detail[1:]
        own = (axis + 1 for axis, stride in enumerate(strides) if stride != 0)
        return max([0, *own, *(self.depths[source] for source in sources)])

    # The nest.

    def enter(self, point: _Point) -> None:
        """Everything inside the loops that `point` is in."""
        loop, depth = self.loop, len(point.indices)
        point = point._replace(values=dict(point.values))
        for number, instruction in enumerate(loop.body):
            if self.depths[number] == depth:
                value = point.values[number] = self._compute(instruction, point)
                if number in loop.never_nan:
                    term = value if point.mask is None else point.mask.select(value, 0)
                    self.checksums[value.dtype].value += term
        if depth == len(loop.extents):
            self._finish_step(point)
        elif depth == loop.kept:
            self._reduce(point)
        else:
            self._run_axis(point)

    def _is_unrolled(self, axis: int) -> bool:
        loop = self.loop
        rest: list[Any] = list(loop.extents[axis:])
        if axis < loop.kept or loop.vector_axis is None or loop.vector_axis >= loop.kept:
            return False
        most = min(_MOST_UNROLLED, _LONGEST_UNROLLED // len(loop.body))
        is_plain = not any(each.total for each in self.sums)
        return is_plain and all(isinstance(n, int) for n in rest) and math.prod(rest) <= most

    def _run_axis(self, point: _Point) -> None:
        code, axis = self.code, len(point.indices)
        extent = code.size(self.loop.extents[axis])
        start, stop = (0, extent) if axis else (code.begin * extent, code.end * extent)
        step = self.lanes if axis == self.loop.vector_axis else 1
        whole = stop if step == 1 else stop - ((stop - start) & (step - 1))
        is_blocked = axis == len(self.loop.extents) - 1 and any(each.total for each in self.sums)

        def at(index: Any, mask: Register | None = point.mask) -> None:
            self.enter(_Point((*point.indices, index), point.values, mask))

        if self._is_unrolled(axis):
            for number in range(extent):
                at(number)
        elif not (isinstance(whole, int) and whole == 0):
            with ExitStack() as block:
                first, last = start, whole
                if is_blocked:
                    first = block.enter_context(code.loop(start, whole, _SUM_BLOCK * step))
                    last = code.smaller(first + _SUM_BLOCK * step, whole)
                    block.callback(self._flush)
                with code.loop(first, last, step) as index:
                    at(index)
        if step > 1 and not (isinstance(whole, int) and whole == stop):
            with code.when(code.operand(whole, INT64) < stop):
                at(whole, code.first_lanes(stop - whole, step))
                if is_blocked:
                    self._flush()

    def _reduce(self, point: _Point) -> None:
        loop, code = self.loop, self.code
        extents: list[Any] = list(loop.extents[loop.kept :])
        is_across = loop.vector_axis is not None and loop.vector_axis >= loop.kept
        is_short = all(isinstance(n, int) for n in extents) and (
            math.prod(extents) <= _SUM_BLOCK * (self.lanes if is_across else 1)
        )
        for store in loop.stores:
            if store.combine is not None:
                dtype = loop.body[store.value].dtype
                running = code.variable(neutral_element(store.combine, dtype), dtype, self.lanes)
                is_long_sum = store.combine == "add" and dtype.kind == "f" and not is_short
                self.sums.append(
                    _Sum(
                        store,
                        running,
                        code.variable(0, FLOAT64, self.lanes) if is_long_sum else None,
                    )
                )
        self._run_axis(point)
        for store, running, total in self.sums:
            result = (total or running).value
            if is_across:
                result = result.folded(functools.partial(compute, store.combine or ""))
            self._store(store.access, cast(result, running.like.dtype), point)
        self.sums = []

    def _flush(self) -> None:
        for _, running, total in self.sums:
            if total is not None:
                total.value += cast(running.value, FLOAT64)
                running.value = 0

    def _finish_step(self, point: _Point) -> None:
        for store, running, _ in self.sums:
            combined = compute(store.combine or "", running.value, point.values[store.value])
            running.value = (
                combined if point.mask is None else point.mask.select(combined, running.value)
            )
        for store in self.loop.stores:
            value = point.values[store.value]
            if store.access.lookup is not None:
                value += self._load(store.access, value.dtype, point)
            if store.combine is None or store.access.lookup is not None:
                self._store(store.access, value, point)

    # Values and memory.

    def _compute(self, instruction: Instruction, point: _Point) -> Register:
        code, (op, dtype, arguments, detail) = self.code, instruction
        operands = [point.values[argument] for argument in arguments]
        sources: dict[str, Callable[[], Any]] = {
            "constant": lambda: numpy.frombuffer(detail, dtype).item(),
            "size": lambda: code.size(detail),
            "index": lambda: self._offset(detail[1:], point, as_vector=True) + code.size(detail[0]),
            "load": lambda: self._load(detail, dtype, point, *operands),
            "cast": lambda: cast(operands[0], dtype),
            "wrap_positions": lambda: self._checked(operands[0], detail, point),
        }
        return code.operand(sources[op](), dtype) if op in sources else compute(op, *operands)

    def _vector_stride(self, strides: tuple[Extent, ...], point: _Point) -> Extent:
        axis = self.loop.vector_axis
        return strides[axis] if axis is not None and axis < len(point.indices) else 0

    def _offset(self, strides: tuple[Extent, ...], point: _Point, *, as_vector: bool) -> Any:
        """The offset of the first lane, or with `as_vector` of each lane."""
        offset, stride = (
            self.code.offset(point.indices, strides),
            self._vector_stride(strides, point),
        )
        if as_vector and stride != 0:
            return self.code.lane_numbers(self.lanes) * self.code.size(stride) + offset
        return offset

    def _address(self, access: Access, dtype: DType, point: _Point) -> tuple[Pointer, int]:
        """Where an access goes, and how many lanes it has."""
        code, stride, looked_up = self.code, self._vector_stride(access.strides, point), 0
        if (lookup := access.lookup) is not None:
            position = self._checked(point.values[lookup.position], lookup.length, point)
            looked_up = position * code.size(lookup.stride)
        is_apart = stride not in (0, 1) or bool(getattr(looked_up, "lanes", 0))
        offset = self._offset(access.strides, point, as_vector=is_apart)
        address = code.operand_at(access.operand, dtype) + offset + looked_up
        return address, self.lanes if stride != 0 or is_apart else 0

    def _load(
        self, access: Access, dtype: DType, point: _Point, is_inside: Register | None = None
    ) -> Register:
        address, lanes = self._address(access, dtype, point)
        mask = point.mask if lanes else None
        if is_inside is None:
            return address.load(lanes, mask)
        if not (is_inside.lanes or address.address.lanes):
            fill = self.code.constants(access.fill, dtype, lanes or 1)
            return address.unless(~is_inside, fill).load(lanes, mask)
        if not lanes:  # The same address for every lane, though not every lane may use it.
            address += self.code.operand(0, INT64, self.lanes)
        is_inside = is_inside.spread(self.lanes)
        mask = is_inside if point.mask is None else is_inside & point.mask
        return is_inside.select(address.load(self.lanes, mask), access.fill)

    def _store(self, access: Access, value: Register, point: _Point) -> None:
        address, lanes = self._address(access, value.dtype, point)
        address.store(value.spread(lanes), point.mask if lanes else None)

    def _checked(self, position: Register, extent: Extent, point: _Point) -> Register:
        """A position counted from the front. If it is out of range the kernel returns at once."""
        length = self.code.size(extent)
        position = cast(position, INT64)
        position = (position < 0).select(position + length, position)
        is_outside = (position < 0) | (position >= length)
        if position.lanes and point.mask is not None:
            is_outside &= point.mask
        with self.code.when(is_outside.folded(lambda one, other: one | other)):
            self.code.finish(FAILED)
        return position
