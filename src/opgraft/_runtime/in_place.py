"""One graph that updates arrays of any shape, since it takes them all for vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from numpy import ndarray

from opgraft._core.array import Array, quietly
from opgraft._core.device import HOST
from opgraft._core.errors import MXNetError
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import cached_property
from opgraft._core.process.tiers import Earnings
from opgraft._core.state import call_traced
from opgraft._core.types import DYNAMIC, FLOAT64, DType, TensorType
from opgraft._graph.ir import Graph, placeholder
from opgraft._graph.staging import Staging
from opgraft._graph.structure import has_outputs_of_its_own
from opgraft._passes.pipeline import Lowering
from opgraft._runtime.program import Program

# From a vector of numbers and some arrays to the new values of those at the targets.
Function = Callable[[Array, Sequence[Array]], Sequence[Array]]
_INTERPRETED_CALLS = 16
_DATA = attrgetter("buffer.data")
_KIND = attrgetter(
    "buffer.data.__class__", "layout", "buffer.shared", "buffer.data.dtype", "buffer.data.shape"
)


class InPlace:
    def __init__(self, graph: Graph, targets: Sequence[int], name: str) -> None:
        self._program, self._targets = Program(Lowering(graph).graph, name, HOST), targets
        self._dtype, self._earnings, self._is_hot = graph.inputs[1].dtype, Earnings(), False

    @staticmethod
    def of(
        function: Function,
        numbers: int,
        count: int,
        dtype: DType,
        targets: Sequence[int],
        name: str,
    ) -> InPlace | None:
        """None if the function has an effect, or needs more than one axis."""
        first = placeholder(TensorType((DYNAMIC,), dtype))
        others = (placeholder(first.type) for _ in range(count - 1))
        inputs, staging = (placeholder(TensorType((numbers,), FLOAT64)), first, *others), Staging()
        table, *arrays = map(staging.holding, inputs)
        try:
            outputs = tuple(map(staging.value, call_traced(staging, function, table, arrays)))
        except (MXNetError, IndexError):
            return None
        is_alike = all(value.type == first.type for value in outputs)
        return InPlace(Graph(inputs, outputs), targets, name) if is_alike else None

    def __call__(self, numbers: ndarray, arrays: Sequence[Array]) -> bool:
        """False, with nothing done, unless the arrays are alike, whole and on the host."""
        kinds = set(map(_KIND, arrays))
        cls, layout, is_shared, dtype, shape = kinds.pop()
        if kinds or cls is not ndarray or layout or is_shared or dtype != self._dtype:
            return False
        self._is_hot = self._is_hot or self._earnings.is_due(None, 1 / _INTERPRETED_CALLS)
        region, may_overwrite = self._native if self._is_hot else (None, ())
        if launch := region and region.launch_for(math.prod(shape)):
            news = []
            for position, may, make in zip(self._targets, may_overwrite, launch.makers):  # noqa: B905
                buffer = arrays[position].buffer
                news.append(buffer.data if may and buffer.is_sole_owner() else make())
            launch.run((numbers, *map(_DATA, arrays), *news))
        else:
            flat = [x.buffer.data.reshape(math.prod(shape)) for x in arrays]
            news = quietly(self._program.run, [numbers, *flat], self._is_hot)
        for position, new in zip(self._targets, news):  # noqa: B905
            # Even in the same memory, that is a new object.
            arrays[position].buffer.replace(new.reshape(shape))
        return True

    @cached_property
    def _native(self) -> tuple[Any, list[bool]]:
        """The whole graph as one region, if it can be, and which targets that may overwrite."""
        graph, cpu = self._program.graph, back_ends.cpu()
        region: Any = None
        if all(map(cpu.is_native, graph.nodes)) and has_outputs_of_its_own(graph):
            region = cpu.compiled(graph, self._program.name)
        if not hasattr(region, "launch_for"):  # It may fail, and so has another way.
            return None, []
        pairs = zip(self._targets, graph.outputs, strict=True)
        return region, [region.can_overwrite(graph.inputs[1 + i], new) for i, new in pairs]
