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

    def takes(self, arrays: Sequence[Array]) -> bool:
        """Whether the arrays are alike, whole and on the host."""
        kinds = set(map(_KIND, arrays))
        cls, layout, is_shared, dtype, _shape = kinds.pop()
        return cls is ndarray and dtype == self._dtype and not (kinds or layout or is_shared)

    def __call__(self, numbers: ndarray, groups: Sequence[Sequence[Array]]) -> Batch | None:
        """Update each group that it `takes`. It may give a quicker way to do so again."""
        self._is_hot = self._is_hot or self._earnings.is_due(None, len(groups) / _INTERPRETED_CALLS)
        buffers = [array.buffer for arrays in groups for array in arrays]
        if self._is_hot and len(set(buffers)) == len(buffers):
            region, may_overwrite = self._native
            launches = [region and region.launch_for(x.data.size) for x, *_ in groups]
            if all(launches):
                batch = Batch(
                    groups, launches, list(zip(self._targets, may_overwrite, strict=True))
                )
                batch(numbers)
                return batch
        for arrays in groups:
            shape = arrays[0].actual_shape
            flat = [x.buffer.data.reshape(math.prod(shape)) for x in arrays]
            news = quietly(self._program.run, [numbers, *flat], self._is_hot)
            for position, new in zip(self._targets, news, strict=True):
                arrays[position].buffer.replace(new.reshape(shape))
        return None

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


class Batch:
    """Native calls that update some groups of arrays, whose types are known."""

    def __init__(
        self,
        groups: Sequence[Sequence[Array]],
        launches: Sequence[Any],
        targets: Sequence[tuple[int, bool]],
    ) -> None:
        """Each of the `targets` is a position in a group, and whether it may be overwritten."""
        self._arrays = [array for arrays in groups for array in arrays]
        self._calls = [
            (
                launch.run,
                [array.buffer for array in arrays],
                [
                    (arrays[position].buffer, may, make)
                    for (position, may), make in zip(targets, launch.makers, strict=True)
                ],
            )
            for arrays, launch in zip(groups, launches, strict=True)
        ]

    def __call__(self, numbers: ndarray) -> bool:
        """False, with nothing done, if some array has since been shared or made read-only."""
        for array in self._arrays:
            if array.layout or array.buffer.shared:
                return False
        for run, buffers, targets in self._calls:
            news, given = [], [numbers]
            for buffer, may_overwrite, make in targets:
                is_spent = may_overwrite and buffer.is_sole_owner()
                # Even in the same memory, that is a new object.
                news.append(buffer.data.view() if is_spent else make().reshape(buffer.data.shape))
            for buffer in buffers:
                given.append(buffer.data)
            run(given + news)
            for (buffer, _, _), new in zip(targets, news):  # noqa: B905
                buffer.data = new
                buffer.version += 1
        return True
