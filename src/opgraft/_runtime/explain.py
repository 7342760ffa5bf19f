"""A readable account of how a trace is compiled. Making it compiles nothing."""

from __future__ import annotations

import linecache
import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opgraft._codegen import kernels
from opgraft._codegen.plan import Plan
from opgraft._codegen.tasks import Task
from opgraft._core.array import Array
from opgraft._core.errors import Location, MissingGradientError, describe
from opgraft._core.state import state
from opgraft._core.types import DYNAMIC
from opgraft._graph.capture import Refusal
from opgraft._graph.ir import Graph, Node
from opgraft._loops.statements import Call, Loop, walk
from opgraft._passes.views import is_free
from opgraft._runtime.program import Program
from opgraft._runtime.regions import Stretch
from opgraft._runtime.routine_op import RoutineOp
from opgraft._runtime.trace import Trace

_KINDS = {
    kernels.Loop: "loop",
    kernels.Product: "product",
    kernels.Packing: "packing for",
    kernels.Transposition: "reordering for",
    kernels.Convolution: "convolution",
    kernels.Correlation: "correlation",
    kernels.Depthwise: "convolution",
    kernels.Transform: "Winograd transform for",
    kernels.Foreign: "library call",
}
_MOST_LINES = 3
_QUOTE = "| "


def report(
    name: str,
    outcome: Trace | Refusal | None,
    arguments: Sequence[Array],
    unstaged: Refusal | None = None,
) -> str:
    title = f"{name}({', '.join(map(describe, arguments))})"
    if not isinstance(outcome, Trace):
        if outcome is None:
            return f"{title} has no graph yet."
        return f"{title} runs eagerly, because {outcome.reason}:\n  {_source(outcome.location)}"
    if unstaged is not None:
        title += (
            f" has its loops unrolled, since {unstaged.reason}:\n  {_source(unstaged.location)}"
        )
    wanted = [state.recording and array.origin() for array in (*arguments, *outcome.captured)]
    if not any(wanted):
        return _joined([title, *_program("Forward", outcome.graph_op.forward)])
    gradient = outcome.graph_op.gradient(wanted)
    lines = [title, *_program("Forward", gradient.forward)]
    try:
        lines += _program("Backward", gradient.backward(gradient.usual).program)
    except MissingGradientError as error:
        lines += ["", f"Backward raises: {error}"]
    return _joined(lines)


def _joined(lines: Iterable[str]) -> str:
    """The report, quoting a line of source only where it differs from the one quoted last."""
    kept, quoted = [], ""
    for line in "\n".join(lines).split("\n"):
        if line.lstrip().startswith(_QUOTE):
            if line.lstrip() == quoted:
                continue
            quoted = line.lstrip()
        kept.append(line)
    return "\n".join(kept)


def _program(title: str, program: Program) -> Iterator[str]:
    steps = [step for step in program.parts if isinstance(step, Graph) or not is_free(step)]
    regions = [step for step in steps if type(step) is Graph]
    routines = [x for x in steps if type(x) is Stretch or type(getattr(x, "op", None)) is RoutineOp]
    counts = [
        _counted(len(regions), "native region"),
        *[_counted(len(routines), "routine")] * bool(routines),
    ]
    in_python = _counted(len(steps) - len(regions) - len(routines), "step")
    yield f"\n{title}: {', '.join(counts)}, {in_python} in Python"
    for step in steps:
        if step in routines:
            yield from _routine(routines.index(step) + 1, step)
        elif isinstance(step, Graph):
            ops = sum(not is_free(node) for node in step.nodes)
            yield f"  Region {regions.index(step) + 1}: {_counted(ops, 'op')} in one native call"
            plan = program.back_end.plan(step, program.steady)
            if plan.setup is not None:
                yield f"    {_counted(len(plan.setup.tasks), 'kernel')} only when weights change"
            yield from _bands(plan)
        else:
            results = (describe(out) for out in step.outputs if out.dtype.kind != "O")
            yield f"  Python: {step.op} -> {', '.join(results)}, because {_reason(step)}"
            yield from _sources([step], "    ")


def _routine(number: int, step: Any) -> Iterator[str]:
    if isinstance(step, Stretch):
        ops = sum(not is_free(node) for node in step.nodes)
        yield f"  Routine {number}: {_counted(ops, 'op')} in one native call"
        yield from _sources(step.nodes, "    ")
        return
    statements = list(walk(step.op.native_routine.body))
    loops = sum(isinstance(x, Loop) or bool(getattr(x, "axes", ())) for x in statements)
    yield f"  Routine {number}: {step.op}, with {_counted(loops, 'loop')} in one native call"
    for name in dict.fromkeys(x.op.name for x in statements if isinstance(x, Call)):
        yield f"    it calls {name} through Python"


def _bands(plan: Plan) -> Iterator[str]:
    for band in plan.bands:
        is_fused = len(band.tasks) > 1 and band.rows != 1
        yield f"    {_counted(band.rows, 'row')}" + ", fused a few rows at a time" * is_fused
        # An unrolled loop repeats the same few kernels many times.
        kinds = Counter(_task(task) for task in band.tasks)
        for text, count in kinds.items():
            yield text.replace(":", f" ({count} times):", 1) if count > 1 else text


def _task(task: Task) -> str:
    names = ", ".join(node.op.name for node in task.nodes)
    text = textwrap.fill(
        f"{_KINDS[type(task.kernel)]}: {names}",
        100,
        initial_indent=" " * 6,
        subsequent_indent=" " * 10,
    )
    nodes = () if isinstance(task.kernel, kernels.Packing) else task.nodes
    return "\n".join([text, *_sources(nodes, " " * 8)])


def _reason(node: Node) -> str:
    if node.op.opaque:
        return node.op.opaque
    if any(value.stype != "default" for value in (*node.inputs, *node.outputs)):
        return "it works on sparse arrays"
    if any(DYNAMIC in declared.shape for declared in node.declared):
        return "its shape depends on values"
    if node.op.effects:
        return "it has an effect"
    return f"no kernel is generated for it on {', '.join(map(describe, node.inputs)) or 'its own'}"


def _sources(nodes: Iterable[Node], indent: str) -> Iterator[str]:
    locations = list(dict.fromkeys(node.location for node in nodes if node.location))
    for location in locations[:_MOST_LINES]:
        yield indent + _source(location)
    if len(locations) > _MOST_LINES:
        yield f"{indent}and {_counted(len(locations) - _MOST_LINES, 'more line')}"


def _source(location: Location) -> str:
    code = linecache.getline(location.file, location.line).strip()
    return f"{_QUOTE}{os.path.basename(location.file)}:{location.line}  {code}".rstrip()


def _counted(count: object, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
