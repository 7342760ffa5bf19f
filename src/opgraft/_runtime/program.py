"""A decomposed graph, ready to run on raw data, interpreted or as native code."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from operator import itemgetter
from types import ModuleType
from typing import Any

from opgraft._core.device import Device, accelerator
from opgraft._core.dim import Size
from opgraft._core.process import settings
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import cached_property
from opgraft._core.process.tiers import Earnings
from opgraft._graph.interpret import KernelStep, fetcher
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.listing import Function, Listing, Step
from opgraft._graph.printer import format_graph
from opgraft._ops.linalg.products import matmul
from opgraft._passes import layout, pipeline

_INTERPRETED_CALLS = 4
_NOT_WORTH_FREEING = 1 << 11  # Elements, before the run ends.
_COMPILING_COST = 1 << 22  # Of a node, in the elements that NumPy computes meanwhile.
_CALLING_COST = 1 << 14  # Of its kernel, likewise.
_HEAVY = 1 << 24  # Such elements. Each interpreted run would cost a good part of compiling.
_TERMS_PER_ELEMENT = 32  # How much quicker it is at the multiply-adds of a product.


# The positions of outputs, each with that of an input which it replaces and nothing else refers to.
Spent = tuple[tuple[int, int], ...]


class Program:
    def __init__(
        self,
        graph: Graph,
        name: str,
        device: Device,
        steady: Collection[Value] = (),
        must_pay: bool = False,
    ) -> None:
        """The `steady` inputs, such as weights in prediction, seldom change between runs.

        If compiling `must_pay`, it waits until interpreting has cost as much.
        """
        self.graph, self.name, self.device, self.steady = graph, name, device, steady
        self._earnings, self._is_hot, self._must_pay = Earnings(), False, must_pay
        self._overwriting: dict[Spent, list[tuple[Value, int]]] = {}
        self._fetch = fetcher(graph.outputs)
        settings.debug(2, lambda: f"{name}\n{format_graph(graph)}")

    def is_due(self) -> bool:
        """Count a call, and say whether it should run as native code."""
        if not self._is_hot:
            share = (self._work / (len(self.graph.nodes) or 1) + _CALLING_COST) / _COMPILING_COST
            if self._work > _HEAVY:
                share = 2
            elif share <= 1 and not self._must_pay:
                share = 1 / _INTERPRETED_CALLS
            self._is_hot = self._earnings.is_due(None, share)
        return self._is_hot

    def compile(self) -> None:
        """Have it run as native code from the next call on, unless nothing may."""
        self._is_hot = self._earnings.is_due(None, 2) and self._native is not None

    def run(self, inputs: Sequence[Any], is_native: bool, spent: Spent = ()) -> Sequence[Any]:
        run = self._native if is_native else self._interpret
        if self.device._is_gpu:
            with (gpu := accelerator(self.device)):
                return run(list(map(gpu.placed, inputs)))
        if not (spent and is_native and (overwrites := self._overwrites(spent))):
            return run(inputs)
        environment = dict(zip(self.graph.inputs, inputs, strict=True))
        environment.update((output, inputs[position]) for output, position in overwrites)
        self._only_region.run(environment)
        return self._fetch(environment)

    def _interpret(self, inputs: Sequence[Any]) -> Sequence[Any]:
        environment = dict(zip(self.graph.inputs, inputs, strict=True))
        for step, finished in self._interpreted:
            step.run(environment)
            for value in finished:
                del environment[value]
        return self._fetch(environment)

    @property
    def back_end(self) -> ModuleType:
        return back_ends.gpu() if self.device._is_gpu else back_ends.cpu()

    @cached_property
    def parts(self) -> list[Node | Graph]:
        """The native regions and routines, and the nodes between them."""
        if self.device._is_gpu:
            return pipeline.steps(self.graph, self.back_end.is_native)
        from opgraft._runtime.regions import parts_of  # It needs the compiler, which loads late.

        return parts_of(self.graph, self.steady)

    @cached_property
    def _compiled(self) -> list[Step]:
        def step(part: Node | Graph) -> Step:
            if isinstance(part, Node):
                return KernelStep(part, self.device)
            if type(part) is Graph:
                return self.back_end.compiled(part, self.name, self.steady)
            return part.compiled(self.name)  # type: ignore[attr-defined]

        def place(part: Node | Graph) -> tuple[Any, Any]:
            ask = isinstance(part, Node) and not self.device._is_gpu and part.op.in_series
            return (ask and ask(part)) or (None, part)

        steps: list[Step] = []
        for series, places in itertools.groupby(map(place, self.parts), itemgetter(0)):
            items = [item for _, item in places]
            steps += map(step, items) if series is None else [series(items)]
        return steps

    @cached_property
    def _native(self) -> Function:
        return Listing().function(self.graph, self._with_finished(self._compiled))

    @cached_property
    def _interpreted(self) -> list[tuple[Step, list[Value]]]:
        return self._with_finished([KernelStep(node, self.device) for node in self.graph.nodes])

    @cached_property
    def _only_region(self) -> Any:
        """Its one step, if that can compute in an input's memory. A second might read that."""
        is_one = len(self.parts) == 1 and hasattr(self._compiled[0], "can_overwrite")
        return self._compiled[0] if is_one else None

    def _overwrites(self, spent: Spent) -> list[tuple[Value, int]]:
        """The outputs that can be computed in the memory of an input, each with its position."""
        if spent not in self._overwriting:
            inputs, outputs = self.graph.inputs, self.graph.outputs
            counts = Counter(outputs)
            self._overwriting[spent] = [
                (outputs[result], position)
                for result, position in spent
                if counts[outputs[result]] == 1 and inputs[position] not in counts
                if self._only_region
                and self._only_region.can_overwrite(inputs[position], outputs[result])
            ]
        return self._overwriting[spent]

    @cached_property
    def _work(self) -> int:
        return sum(size for size in map(_work_of, self.graph.nodes) if isinstance(size, int))

    def _with_finished(self, steps: Sequence[Step]) -> list[tuple[Step, list[Value]]]:
        """The steps, each with the large values that it is the last to need."""
        live, pairs = {*self.graph.inputs, *self.graph.outputs}, []
        for step in reversed(steps):
            finished = {*step.needs, *step.outputs} - live
            live.update(finished)
            pairs.append((step, [value for value in finished if not _is_small(value)]))
        return pairs[::-1]


def _is_small(value: Value) -> bool:
    size = math.prod(value.shape)
    return isinstance(size, int) and size <= _NOT_WORTH_FREEING


def _work_of(node: Node) -> Size:
    terms: Size = 0
    if node.op is matmul:
        terms = node.inputs[0].shape[-1]
    elif node.op is layout.conv:
        terms = math.prod(node.inputs[1].shape[1:])
    return math.prod(node.output.shape) * (1 + terms // _TERMS_PER_ELEMENT)
