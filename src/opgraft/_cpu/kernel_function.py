"""The calling convention that all kernels share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from opgraft._codegen.kernels import Argument, Extent
from opgraft._core.types import INT64, DType
from opgraft._cpu.builder import POINTER, Function, Pointer, Register
from opgraft._cpu.driver import KERNEL

FAILED = 1


class KernelFunction(Function):
    """`int32 kernel(void **operands, const int64 *sizes, int64 begin, int64 end)`."""

    def __init__(self) -> None:
        super().__init__(KERNEL, POINTER, POINTER, INT64, INT64)
        self.begin, self.end = self.parameters[2:]
        self._fetched: dict[tuple[int, int], Register] = {}

    def operand_at(self, position: int, dtype: DType) -> Pointer:
        return Pointer(self._fetch(0, position, POINTER), dtype)

    def size(self, extent: Extent) -> Any:
        """A Python integer, or a register for a size that arrives at run time."""
        return self._fetch(1, extent.position, INT64) if isinstance(extent, Argument) else extent

    def offset(self, indices: Iterable[Any], strides: Iterable[Extent]) -> Any:
        total: Any = 0
        for index, stride in zip(indices, strides, strict=False):
            if stride != 0 and not (isinstance(index, int) and index == 0):
                term = index if stride == 1 else index * self.size(stride)
                total = term if isinstance(total, int) and total == 0 else total + term
        return total

    def lane_numbers(self, lanes: int) -> Register:
        return self.vector(range(lanes), INT64)

    def first_lanes(self, count: Any, lanes: int) -> Register:
        """A mask of the first `count` lanes."""
        return self.lane_numbers(lanes) < count

    def smaller(self, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            return min(left, right)
        return self.operand(left, INT64).intrinsic("smin", right)

    def larger(self, left: Any, right: Any) -> Register:
        return self.operand(left, INT64).intrinsic("smax", right)

    def unravel(self, number: Register, lengths: Sequence[Any]) -> list[Register]:
        """The indices of an element from its number. The first length does not matter."""
        indices: list[Register] = []
        for length in reversed(lengths[1:]):
            divisor = self.operand(length, INT64, number.lanes)
            quotient = number.like(f"udiv {number}, {divisor.name}")
            number, indices = quotient, [number - quotient * divisor, *indices]
        return [number, *indices]

    @contextmanager
    def batch(
        self, extents: Sequence[Extent], last: Any
    ) -> Iterator[tuple[list[Register], Any, Any]]:
        """Loop over batch axes, giving their indices and the range of the axis after them."""
        with ExitStack() as loops:
            ranges = [(self.begin, self.end), *((0, self.size(n)) for n in extents[1:])]
            indices = [loops.enter_context(self.loop(*each)) for each in ranges[: len(extents)]]
            yield (indices, 0, last) if extents else (indices, self.begin, self.end)

    def _fetch(self, parameter: int, position: int, dtype: DType) -> Register:
        """Load from one of the two tables once, at the function's entry."""
        if (parameter, position) not in self._fetched:
            body, self.lines = self.lines, self.slots
            self._fetched[parameter, position] = Pointer(self.parameters[parameter], dtype)[
                position
            ]
            self.lines = body
        return self._fetched[parameter, position]
