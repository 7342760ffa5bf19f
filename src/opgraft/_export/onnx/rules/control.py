"""Loops and branches, as `Scan`, `Loop` and `If`. Ours give their states last, ONNX's first."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft._core.types import BOOL, DYNAMIC, INT64, TensorType
from opgraft._export.onnx.nodes import body, filled, several, variable
from opgraft._graph.ir import Graph, Value
from opgraft._graph.rewrite import Rewriter
from opgraft._operators.outline import Control, Form
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import concatenate, reshape

Step = Callable[..., Sequence[Value]]
_VERDICT = TensorType((), BOOL)


def _called(graph: Graph, *operands: Value) -> list[Value]:
    rewriter = Rewriter([], lambda _node: None)
    rewriter.copies.update(zip(graph.inputs, operands, strict=True))
    return rewriter.values(graph.outputs)


def _verdict(x: Value) -> Value:
    return reshape(astype(x, BOOL), shape=())


def _turned(results: Sequence[Value], count: int) -> list[Value]:
    """The first `count` moved to the end."""
    return [*results[count:], *results[:count]]


def scanned(
    step: Step,
    states: Sequence[Value],
    sequences: Sequence[Value],
    borrowed: Sequence[Value],
    outputs: Sequence[TensorType],
) -> list[Value]:
    """The stacked outputs of `step(*states, *rows, *borrowed)`, and the last states."""
    kinds = [x.type for x in states]
    rows = [TensorType(x.shape[1:], x.dtype) for x in sequences]
    graph = body(lambda *given: _turned(step(*given), len(outputs)), [*kinds, *rows], borrowed)
    operands = *states, *sequences, *variable(borrowed)
    out = [*kinds, *outputs]
    results = several("Scan", *operands, out=out, body=graph, num_scan_inputs=len(rows))
    return _turned(results, len(states))


def looped(
    step: Step,
    turns: Value,
    verdict: Value,
    states: Sequence[Value],
    borrowed: Sequence[Value],
    outputs: Sequence[TensorType] = (),
) -> list[Value]:
    """The last states and the stacked outputs of `step(*states, *borrowed)`.

    That gives whether to go on, the next states, and its outputs.
    """
    kinds = [x.type for x in states]
    own = [TensorType((), INT64), _VERDICT, *kinds]
    graph = body(lambda _turn, _verdict, *given: step(*given), own, borrowed)
    out = [*kinds, *(TensorType((DYNAMIC, *x.shape), x.dtype) for x in outputs)]
    return several("Loop", turns, verdict, *states, *variable(borrowed), out=out, body=graph)


def _foreach(op: Control, types: Sequence[TensorType], *operands: Value) -> list[Value]:
    (graph,), count = op.graphs, op.states
    end = count + len(graph.inputs) - len(operands)

    def step(*given: Value) -> list[Value]:
        return _called(graph, *given[:count], *given[end:], *given[count:end])

    outputs = types[: len(types) - count]
    return scanned(step, operands[:count], operands[count:end], operands[count:], outputs)


def _while_loop(op: Control, types: Sequence[TensorType], *operands: Value) -> list[Value]:
    (test, graph), count = op.graphs, op.states
    limit, outputs = operands[count].shape[0], types[: len(types) - count]

    def step(*given: Value) -> list[Value]:
        results = _turned(_called(graph, *given), len(outputs))
        return [_verdict(*_called(test, *results[:count], *given[count:])), *results]

    def padded(rows: Value, kind: TensorType) -> Value:
        taken, row = rows.shape[0], kind.shape[1:]  # After no turn, a runtime may not know `row`.
        zeros = filled((limit - taken, *row), 0, kind.dtype)
        return concatenate(reshape(rows, shape=(taken, *row)), zeros, axis=0)

    start = filled((), limit, INT64), _verdict(*_called(test, *operands))
    rows = [TensorType(tuple(DYNAMIC for _ in x.shape[1:]), x.dtype) for x in outputs]
    results = looped(step, *start, operands[:count], operands[count:], rows)
    return [*map(padded, results[count:], outputs), *results[:count]]


def _cond(op: Control, types: Sequence[TensorType], *operands: Value) -> list[Value]:
    first, second = op.graphs
    then = body(lambda *given: _called(first, *given), [], operands)
    otherwise = body(lambda *given: _called(second, *given), [], operands)
    inputs = _verdict(operands[0]), *variable(operands)
    return several("If", *inputs, out=types, then_branch=then, else_branch=otherwise)


FORMS: dict[Form, Callable[..., list[Value]]] = {
    "foreach": _foreach,
    "while_loop": _while_loop,
    "cond": _cond,
}
