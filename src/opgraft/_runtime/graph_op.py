"""A whole graph as one op, whose gradient is another graph."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from opgraft._core.array import Array, apply, box, contiguous
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.errors import MissingGradientError
from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.process.locks import Lock
from opgraft._core.shortcuts import run_graph
from opgraft._core.state import state
from opgraft._core.storage import DENSE, any_storage, stype_of
from opgraft._core.types import Tensor, TensorType
from opgraft._graph.ir import Graph, Node, Value, placeholder, schedule
from opgraft._graph.rewrite import Rewriter
from opgraft._passes.residuals import choose_residuals
from opgraft._passes.simplify import simplify
from opgraft._passes.vjp import vjp
from opgraft._runtime.program import Program, Spent

Pattern = tuple[Any, ...]  # For each array: its gradient's storage type, `ZERO` or None.


class GraphOp:
    """Runs `source`, keeping it so that it can be differentiated before it is decomposed."""

    def __init__(
        self, source: Graph, name: str, device: Device, steady: Collection[Value] = ()
    ) -> None:
        self.source, self.name, self.device, self._steady = source, name, device, steady
        self.lock = Lock()
        self._lowering: Rewriter
        self._forward: Program | None = None
        self._gradients: dict[tuple[bool, ...], GraphGradient] = {}
        self._op = Op(
            name,
            self._run,
            multiple=True,
            for_recording=lambda parents: self.gradient(parents).op,
            sparse=any_storage,
            takes_device_data=True,
        )

    def __call__(self, arrays: Sequence[Array], **attrs: Any) -> list[Array]:
        device = self.device
        results = NotImplemented if state.tracer else run_graph(self._op, arrays, attrs, device)
        if results is NotImplemented:
            results = apply(self._op, arrays, attrs, device)
        return results[: len(self.source.outputs)]

    @property
    def forward(self) -> Program:
        """Lowered on first use, since many a graph is traced and never called again."""
        with self.lock.here():
            if self._forward is None:
                # One that was interrupted would take the effects that it had seen as done.
                self._lowering = Rewriter(self.source.inputs, simplify)
                lowered = self._lowering.graph(self.source)
                self._forward = Program(lowered, self.name, self.device, self._steady)
            return self._forward

    def gradient(self, parents: Sequence[Any]) -> GraphGradient:
        """The programs for differentiating the inputs that have a parent."""
        wanted = tuple(map(bool, parents))
        if wanted not in self._gradients:
            with self.lock.here():
                if wanted not in self._gradients:
                    self._gradients[wanted] = GraphGradient(self, wanted)
        return self._gradients[wanted]

    def lowered_gradients(
        self, wanted: Sequence[bool], pattern: Pattern
    ) -> tuple[list[Value], list[Tensor]]:
        """New inputs for the output gradients, and the input gradients in decomposed ops."""
        heads = _heads(self.source.outputs, pattern)
        lowered = _heads(self.forward.graph.outputs, pattern)
        inputs = [head for head in lowered if isinstance(head, Value)]
        self._lowering.copies.update(zip([*_values(heads), *inputs], inputs * 2, strict=True))
        grads = vjp(self.source, wanted, heads)
        supply = iter(self._lowering.values(_values(grads)))
        return inputs, [next(supply) if isinstance(grad, Value) else grad for grad in grads]

    def lowered(self, values: Sequence[Value]) -> list[Value]:
        return [self._lowering.copies[value] for value in values]

    def _run(self, *inputs: Any, spent: Spent = ()) -> Sequence[Any]:
        program = self._forward or self.forward
        return program.run(inputs, program.is_due(), spent)


class _Residuals(NamedTuple):
    values: Sequence[Any]
    # Backward computes some values again and must get the same bits, so it keeps forward's tier.
    is_native: bool


class GraphGradient(Gradient):
    """The forward and backward programs of a graph, for one choice of inputs to differentiate."""

    def __init__(self, graph_op: GraphOp, wanted: tuple[bool, ...]) -> None:
        self.graph_op, self.wanted = graph_op, wanted
        plain = graph_op.forward.graph
        self.usual: Pattern = tuple(
            DENSE if out.dtype.kind in "fc" else None for out in plain.outputs
        )
        try:
            heads, grads = graph_op.lowered_gradients(wanted, self.usual)
        except MissingGradientError:  # It is an error only if backward gets there.
            heads, grads = [], []
        self.residuals = choose_residuals(plain, _values(grads), heads)
        self.forward = Program(
            Graph(plain.inputs, (*plain.outputs, *self.residuals), plain.effects),
            f"{graph_op.name}, recorded",
            graph_op.device,
        )
        self.op = Op(graph_op.name, self.run, gradient=self, multiple=True, sparse=any_storage)
        self.op.takes_device_data = True
        self._backward: dict[Pattern, tuple[Program, list[Tensor]]] = {}
        self._differentiable: dict[Pattern, tuple[GraphOp, list[Tensor]]] = {}
        if grads:
            self._backward[self.usual] = self._program(heads, grads)

    def run(self, *inputs: Any) -> list[Any]:
        is_native = self.forward.is_due()
        results, count = self.forward.run(inputs, is_native), len(self.usual)
        return [*results[:count], box(_Residuals(results[count:], is_native))]

    def given(self, grads: Sequence[Tensor]) -> Sequence[Tensor]:
        return grads

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        return self.pull(grads, call)

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        *outputs, kept = call.outputs
        pattern = tuple([g if g is None or g is ZERO else stype_of(g) for g in grads[:-1]])
        heads = [contiguous(g) for g in grads[:-1] if g is not None and g is not ZERO]
        results: Sequence[Tensor]
        if isinstance(kept, Array):
            results, grads = self._recorded_backward(pattern, call.inputs, kept.data.item(), heads)
        else:
            residuals: _Residuals = kept.item()
            program, grads = self.backward(pattern)
            inputs = [*call.inputs, *outputs, *residuals.values, *heads]
            results = program.run(inputs, residuals.is_native)
        supply = iter(results)
        return [next(supply) if type(grad) is Value else grad for grad in grads]

    def backward(self, pattern: Pattern) -> tuple[Program, list[Tensor]]:
        if pattern not in self._backward:
            with self.graph_op.lock.here():
                heads, grads = self.graph_op.lowered_gradients(self.wanted, pattern)
            self._backward[pattern] = self._program(heads, grads)
        return self._backward[pattern]

    def _program(self, heads: list[Value], grads: list[Tensor]) -> tuple[Program, list[Tensor]]:
        inputs = (*self.forward.graph.inputs, *self.forward.graph.outputs, *heads)
        graph = Graph(inputs, tuple(_values(grads)))
        return Program(graph, f"{self.graph_op.name}, backward", self.graph_op.device), grads

    def _recorded_backward(
        self, pattern: Pattern, inputs: Sequence[Array], residuals: _Residuals, heads: list[Array]
    ) -> tuple[list[Array], list[Tensor]]:
        """Backward as a graph op of the inputs, so that it can be differentiated in turn."""
        if pattern not in self._differentiable:
            self._differentiable[pattern] = self._from_inputs(pattern)
        graph_op, grads = self._differentiable[pattern]
        kept = dict(zip(self.residuals, residuals.values, strict=True))
        results = [value for node in self.graph_op.source.effects for value in node.outputs]
        recalled = [Array(Buffer(contiguous(kept[v]))) for v in self.graph_op.lowered(results)]
        return graph_op([*inputs, *recalled, *heads]), grads

    def _from_inputs(self, pattern: Pattern) -> tuple[GraphOp, list[Tensor]]:
        """A graph that runs forward again, but for its effects, and then backward."""
        source, recalled = self.graph_op.source, []

        def recall(node: Node) -> Sequence[Value] | None:
            if not node.op.effects:
                return None
            results = [placeholder(declared) for declared in node.declared]
            recalled.extend(results)
            rewriter.copies.update(zip(results, results, strict=True))
            return _recalling(node)(*node.inputs, *results)

        rewriter = Rewriter(source.inputs, recall)
        outputs = rewriter.graph(source).outputs
        again = Graph((*source.inputs, *recalled), outputs)
        heads = _heads(outputs, pattern)
        grads = vjp(again, [*self.wanted, *[False] * len(recalled)], heads)[: len(self.wanted)]
        inputs, results = (*again.inputs, *_values(heads)), tuple(_values(grads))
        effects = tuple(node for node in schedule(results, set(inputs)) if node.op.effects)
        name = f"{self.graph_op.name}, backward"
        return GraphOp(Graph(inputs, results, effects), name, self.graph_op.device), grads


def _recalling(node: Node) -> Op:
    """An op that has `node`'s gradient, and is given its results instead of computing them."""
    count = len(node.inputs)

    def results(*operands: Tensor) -> Sequence[Tensor]:
        return operands[count:]

    def gradient(grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        own = Call(call.inputs[:count], call.outputs, node.attrs, call.wanted[:count])
        return node.op.gradient.pull(grads, own)

    return Op(
        node.op.name,
        results,
        results,
        Gradient(gradient),
        results,
        multiple=True,
        sparse=any_storage,
    )


def _heads(outputs: Sequence[Value], pattern: Pattern) -> list[Tensor]:
    return [
        placeholder(TensorType(out.shape, out.dtype, kind)) if isinstance(kind, str) else kind
        for out, kind in zip(outputs, pattern, strict=True)
    ]


def _values(grads: Sequence[Tensor]) -> list[Value]:
    return [grad for grad in grads if isinstance(grad, Value)]
