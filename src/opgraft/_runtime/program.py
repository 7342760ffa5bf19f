"""A decomposed graph, ready to run on raw data, interpreted or as native code."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

from opgraft._core import settings
from opgraft._graph.interpret import Environment, KernelStep
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.printer import format_graph
from opgraft._passes.partition import partition

_INTERPRETED_CALLS = 2
_HEAVY = 1 << 26  # Elements computed in a run. From here on, one run outlasts compiling.


class Step(Protocol):
    needs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    def __call__(self, environment: Environment) -> None: ...


Steps = list[tuple[Step, list[Value]]]  # Each with the values that nothing needs after it.


class Program:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self._calls, self._is_hot = 0, False
        settings.debug(2, lambda: f"{name}\n{format_graph(graph)}")

    def is_due(self) -> bool:
        """Count a call, and say whether it should run as native code."""
        if not self._is_hot:
            self._calls += 1
            mode = settings.jit_mode()
            has_earned = self._calls > _INTERPRETED_CALLS or self._work > _HEAVY
            self._is_hot = mode == "always" or (mode == "auto" and has_earned)
        return self._is_hot

    def run(self, inputs: Sequence[Any], is_native: bool) -> list[Any]:
        environment = dict(zip(self.graph.inputs, inputs, strict=True))
        for step, finished in self._native if is_native else self._interpreted:
            step(environment)
            for value in finished:
                del environment[value]
        return [environment[value] for value in self.graph.outputs]

    @cached_property
    def parts(self) -> list[Node | Graph]:
        """The native regions, and the nodes between them."""
        from opgraft._cpu import region  # Here, so that importing opgraft does not load LLVM.

        return partition(self.graph, region.is_native)

    @cached_property
    def _native(self) -> Steps:
        from opgraft._cpu.region import Region

        return self._with_lifetimes(
            [Region(p, self.name) if isinstance(p, Graph) else KernelStep(p) for p in self.parts]
        )

    @cached_property
    def _interpreted(self) -> Steps:
        return self._with_lifetimes([KernelStep(node) for node in self.graph.nodes])

    @cached_property
    def _work(self) -> int:
        sizes = (math.prod(node.output.shape) for node in self.graph.nodes)
        return sum(size for size in sizes if isinstance(size, int))

    def _with_lifetimes(self, steps: Sequence[Step]) -> Steps:
        live = {*self.graph.inputs, *self.graph.outputs}
        paired: Steps = []
        for step in reversed(steps):
            finished = list({*step.needs, *step.outputs} - live)
            live.update(finished)
            paired.append((step, finished))
        return paired[::-1]
