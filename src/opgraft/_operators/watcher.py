"""The kind of tracer that sees calls of public operators, rather than the ops that they apply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.state import state
from opgraft._core.tracer import Tracer
from opgraft._operators.table import Operator

Compute = Callable[[Sequence[object], dict[str, object]], Any]
Label = tuple[str, dict[str, str]]  # A node's name and attributes.


class Watcher(Tracer[Array]):
    """It leaves the stack while an operator runs, so that it sees only the outermost calls."""

    label: Label | None = None  # For the next call.

    def call(
        self,
        operator: Operator,
        args: Sequence[object],
        kwargs: dict[str, object],
        compute: Compute,
    ) -> Any:
        """`compute(args, kwargs)`, which is a call of `operator`."""
        raise NotImplementedError


def watcher() -> Watcher | None:
    """The level that wants to see the next call of an operator."""
    return tracer if isinstance(tracer := state.tracer, Watcher) else None


def label_next_call(name: str, attrs: Mapping[str, str]) -> None:
    if top := watcher():
        top.label = name, dict(attrs)
