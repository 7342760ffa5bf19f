"""A sequence of steps as one Python function, in which each value is a local variable.

A loop over the steps, with a dictionary of values, would cost more than small kernels do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from opgraft._graph.ir import Graph, Value

Environment = dict[Value, Any]  # The raw data of each live value.
Function = Callable[[Sequence[Any]], Sequence[Any]]


class Step(Protocol):
    """It may also have a `write(listing)`, which adds quicker lines than a call of `run`."""

    needs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    def run(self, environment: Environment) -> None: ...


class Listing:
    """No text but its own enters the source. Objects are named through a table."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._table: dict[str, Any] = {}
        self._variables: dict[Value, str] = {}

    def name(self, thing: object) -> str:
        """An expression for any object."""
        self._table[name := f"c{len(self._table)}"] = thing
        return name

    def variable(self, value: Value) -> str:
        return self._variables.setdefault(value, f"v{len(self._variables)}")

    def variables(self, values: Iterable[Value]) -> str:
        """Each with a comma, so that they make arguments, a tuple or a target."""
        return "".join(f"{self.variable(value)}, " for value in values)

    def add(self, *lines: str) -> None:
        self._lines += lines

    def running(self, step: Step) -> str:
        """A statement that calls the step's `run`."""

        def run(*data: Any) -> Iterable[Any]:
            step.run(environment := dict(zip(step.needs, data)))  # noqa: B905
            return map(environment.__getitem__, step.outputs)

        return f"[{self.variables(step.outputs)}] = {self.name(run)}({self.variables(step.needs)})"

    def function(self, graph: Graph, steps: Iterable[tuple[Step, Sequence[Value]]]) -> Function:
        """From the graph's inputs to its outputs. Each step comes with the values to free then."""
        self.add(f"[{self.variables(graph.inputs)}] = inputs")
        for step, finished in steps:
            if hasattr(step, "write"):
                step.write(self)
            else:
                self.add(self.running(step))
            if finished:
                self.add(f"del {self.variables(finished)}")
        self.add(f"return ({self.variables(graph.outputs)})")
        source = "\n    ".join(["def run(inputs):", *self._lines])
        exec(compile(source, "<graph>", "exec"), self._table)
        return self._table.pop("run")
