"""A whole graph as one op, whose gradient is another graph."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from numpy import ndarray

from opgraft._core.array import Array, apply, box, contiguous
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.dim import is_static
from opgraft._core.errors import MissingGradientError
from opgraft._core.layout import inverse_permutation
from opgraft._core.op import ZERO, Call, Gradient, Op, Reach
from opgraft._core.process.collector import collector_paused
from opgraft._core.process.locks import Lock
from opgraft._core.shortcuts import run_graph
from opgraft._core.state import state
from opgraft._core.storage import DENSE, any_storage, stype_of
from opgraft._core.types import Tensor, TensorType
from opgraft._core.views import layout_of, order_of, view
from opgraft._graph.interpret import fetcher
from opgraft._graph.ir import Graph, Node, Value, placeholder, schedule
from opgraft._graph.rewrite import Rewriter
from opgraft._ops.elementwise import overwrite
from opgraft._ops.shape import transpose
from opgraft._passes.kinship import Kinship
from opgraft._passes.pipeline import Lowering, values_among
from opgraft._passes.vjp import vjp
from opgraft._runtime.program import Program, Spent

Axes = tuple[int, ...]
_REMEMBERED_ORDERS = 8
_WORTH_A_GRAPH = 1 << 14  # Elements. Fewer are copied in less time than a view takes to make.


class Request(NamedTuple):
    """What a backward program is given, and what it computes."""

    heads: tuple[object, ...]  # For each output: its gradient's storage type, `ZERO` or None.
    of_outputs: bool = False  # See `vjp`.

    def inputs_for(self, graph: Graph) -> list[Tensor]:
        """A new value for each of the output gradients that is an array."""
        return [
            placeholder(TensorType(out.shape, out.dtype, kind)) if isinstance(kind, str) else kind
            for out, kind in zip(graph.outputs, self.heads, strict=True)
        ]


class GraphOp:
    """Runs `source`, keeping it so that it can be differentiated before it is decomposed."""

    def __init__(
        self,
        source: Graph,
        name: str,
        device: Device,
        steady: Collection[Value] = (),
        must_pay: bool = False,
    ) -> None:
        self.source, self.name, self.device, self._steady = source, name, device, steady
        self.lock, self.must_pay = Lock(), must_pay
        self._trains_on_cpu = state.recording and not device._is_gpu
        self.lowering: Lowering
        self._forward: Program | None = None
        self._gradients: dict[tuple[bool, ...], GraphGradient] = {}
        self._transposed = functools.lru_cache(_REMEMBERED_ORDERS)(self._for_orders)
        self.op = Op(
            name,
            self._run,
            multiple=True,
            for_recording=self._for_recording,
            sparse=any_storage,
            takes_device_data=True,
        )

    def __call__(self, arrays: Sequence[Array], **attrs: Any) -> list[Array]:
        device = self.device
        if not state.tracer and (found := run_graph(self.op, arrays, attrs)) is not None:
            outputs, record = found
            return [
                Array(Buffer(outputs[i], device), (record, i) if record else None)
                for i in range(len(self.source.outputs))
            ]
        if any(orders := tuple(map(_stored_order, arrays, self.source.inputs))):
            pairs = zip(arrays, orders, strict=True)
            stored = [view(x, transpose, axes=order) if order else x for x, order in pairs]
            return self._transposed(orders)(stored, **attrs)
        return apply(self.op, arrays, attrs, device)[: len(self.source.outputs)]

    @property
    def forward(self) -> Program:
        """Lowered on first use, since many a graph is traced and never called again."""
        with self.lock.here():
            if self._forward is None:
                self.lowering = Lowering(self.source, self._trains_on_cpu)
                self._forward = Program(
                    self.lowering.graph, self.name, self.device, self._steady, self.must_pay
                )
            return self._forward

    def _for_recording(self, parents: Sequence[Any]) -> Op:
        return (self._gradients.get(tuple(map(bool, parents))) or self.gradient(parents)).op

    def gradient(self, parents: Sequence[Any]) -> GraphGradient:
        """The programs for differentiating the inputs that have a parent."""
        wanted = tuple(map(bool, parents))
        if wanted not in self._gradients:
            with self.lock.here():
                if wanted not in self._gradients:
                    with collector_paused():
                        self._gradients[wanted] = GraphGradient(self, wanted)
        return self._gradients[wanted]

    def _for_orders(self, orders: tuple[Axes | None, ...]) -> GraphOp:
        """The same graph, for inputs that are given as they lie in memory."""
        source, inputs = self.source, {value: value for value in self.source.inputs}
        for value, order in zip(source.inputs, orders, strict=True):
            if order:
                inputs[value] = placeholder(transpose.infer(value.type, axes=order))  # type: ignore[misc]
        rewriter = Rewriter(inputs.values(), lambda _node: None)
        for value, order in zip(source.inputs, orders, strict=True):
            if order:
                restored = transpose(inputs[value], axes=inverse_permutation(order))
                (rewriter.copies[value],) = rewriter.values([restored])
        copy = rewriter.graph(source)
        graph = Graph(tuple(inputs.values()), copy.outputs, copy.effects)
        return GraphOp(graph, self.name, self.device, {inputs[value] for value in self._steady})

    def _run(self, *inputs: Any, spent: Spent = ()) -> Sequence[Any]:
        program = self._forward or self.forward
        return list(map(contiguous, program.run(inputs, program.is_due(), spent)))


def _stored_order(array: Array, value: Value) -> Axes | None:
    """The order of a large transposed array's axes. Kernels would get a copy of any other."""
    if array.is_contiguous or state.tracer or not is_static(*value.shape):
        return None
    if math.prod(array.actual_shape) < _WORTH_A_GRAPH:
        return None
    stored = layout_of(array, transpose, axes=(order := order_of(array)))
    return order if stored is not None and stored.is_contiguous else None


class _Backward(NamedTuple):
    program: Program
    placed: Callable[[Sequence[Tensor]], Sequence[Tensor]]  # From its results to a `pull`'s.


def _placing(grads: Sequence[Tensor]) -> Callable[[Sequence[Tensor]], Sequence[Tensor]]:
    """A function that puts its results in the places of the values among `grads`."""
    numbers = itertools.count(2)
    pick = fetcher([next(numbers) if type(x) is Value else int(x is ZERO) for x in grads])
    return lambda results: pick((None, ZERO, *results))


class GraphGradient(Gradient):
    """The forward and backward programs of a graph, for one choice of inputs to differentiate."""

    def __init__(self, graph_op: GraphOp, wanted: tuple[bool, ...]) -> None:
        self.graph_op, self.wanted = graph_op, wanted
        plain = graph_op.forward.graph
        self.usual = Request(tuple(DENSE if x.dtype.kind in "fc" else None for x in plain.outputs))
        self._kinship = Kinship(graph_op.source, wanted)
        self.feeders = self._kinship.feeders
        try:
            heads, grads = self._lowered(self.usual)
        except MissingGradientError:  # It is an error only if backward gets there.
            heads, grads = [], []
        self.residuals = graph_op.lowering.residuals(grads, heads)
        self.forward = Program(
            Graph(plain.inputs, (*plain.outputs, *self.residuals), plain.effects),
            f"{graph_op.name}, recorded",
            graph_op.device,
            must_pay=graph_op.must_pay,
        )
        self.op = Op(graph_op.name, self.run, gradient=self, multiple=True, sparse=any_storage)
        self.op.takes_device_data = True
        self._backward: dict[Request, _Backward] = {}
        self._differentiable: dict[Request, tuple[GraphOp, list[Tensor], list[int]]] = {}
        self._count = len(plain.outputs)
        if grads:
            self._backward[self.usual] = self._program(heads, grads)
        self._of_one = self._backward.get(self.usual) if self.usual.heads == (DENSE,) else None
        self.is_whole_model = self._of_one is not None

    def run(self, *inputs: Any) -> list[Any]:
        """Backward computes some values again and must get the same bits, so it keeps the tier."""
        is_native = self.forward.is_due()
        results, count = self.forward.run(inputs, is_native), self._count
        kept = box([is_native, results[count:]])
        if count == 1:
            return [contiguous(results[0]), kept]
        return [*map(contiguous, results[:count]), kept]

    def given(self, grads: Sequence[Tensor]) -> Sequence[Tensor]:
        return grads

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        return self.pull(grads, call)

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        head, kept = grads[0], call.outputs[-1]
        if self._of_one is None or type(head) is not ndarray or type(kept) is not ndarray:
            return self._answer(grads, call, of_outputs=False)
        (program, placed), (is_native, residuals) = self._of_one, kept.item()
        inputs = *call.inputs, call.outputs[0], *residuals, contiguous(head)
        return placed(program.run(inputs, is_native))

    def totals(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        return self._answer(grads, call, of_outputs=True)

    def reach(self, grads: Sequence[Tensor]) -> Reach | None:
        if len(self.usual.heads) == 1:
            return None
        return self._kinship.reach(tuple([grad is not None for grad in grads]))

    def _answer(self, grads: Sequence[Tensor], call: Call, of_outputs: bool) -> Sequence[Tensor]:
        *outputs, kept = call.outputs
        kinds = tuple([g if g is None or g is ZERO else stype_of(g) for g in grads[:-1]])
        request = Request(kinds, of_outputs)
        heads = [contiguous(g) for g in grads[:-1] if g is not None and g is not ZERO]
        if isinstance(kept, Array):
            results, grads = self._recorded_backward(request, call, heads)
            return _placing(grads)(results)
        (program, placed), (is_native, residuals) = self.backward(request), kept.item()
        return placed(program.run([*call.inputs, *outputs, *residuals, *heads], is_native))

    def backward(self, request: Request) -> _Backward:
        if request not in self._backward:
            with self.graph_op.lock.here():
                heads, grads = self._lowered(request)
            self._backward[request] = self._program(heads, grads)
        return self._backward[request]

    def _lowered(self, request: Request) -> tuple[list[Value], list[Tensor]]:
        return self.graph_op.lowering.gradients(self.wanted, request.inputs_for, request.of_outputs)

    def _program(self, heads: list[Value], grads: list[Tensor]) -> _Backward:
        inputs = (*self.forward.graph.inputs, *self.forward.graph.outputs, *heads)
        graph = Graph(inputs, tuple(values_among(grads)))
        program = Program(graph, f"{self.graph_op.name}, backward", self.graph_op.device)
        return _Backward(program, _placing(grads))

    def _recorded_backward(
        self, request: Request, call: Call, heads: list[Array]
    ) -> tuple[list[Array], list[Tensor]]:
        """Backward as a graph op of the inputs and outputs, to be differentiated in its turn."""
        if request not in self._differentiable:
            self._differentiable[request] = self._from_inputs(request)
        graph_op, grads, given = self._differentiable[request]
        kept = dict(zip(self.residuals, call.outputs[-1].data.item()[1], strict=True))
        results = [value for node in self.graph_op.source.effects for value in node.outputs]
        recalled = [Array(Buffer(contiguous(kept[self.graph_op.lowering.of(v)]))) for v in results]
        outputs = [call.outputs[position] for position in given]
        return graph_op([*call.inputs, *recalled, *outputs, *heads]), grads

    def _from_inputs(self, request: Request) -> tuple[GraphOp, list[Tensor], list[int]]:
        """A graph that runs forward again and then backward, and the outputs that it is given.

        It is given those, and the results of effects, rather than computing them a second time.
        """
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
        heads = request.inputs_for(again)
        grads = vjp(again, [*self.wanted, *[False] * len(recalled)], heads, request.of_outputs)
        given = {x: i for i, x in enumerate(outputs) if x not in again.inputs}
        inputs = (*again.inputs, *given, *values_among(heads))
        results = _through_overwrites(Graph(inputs, tuple(values_among(grads))), given)
        effects = tuple(node for node in schedule(results, set(inputs)) if node.op.effects)
        name = f"{self.graph_op.name}, backward"
        graph_op = GraphOp(Graph(inputs, results, effects), name, self.graph_op.device)
        return graph_op, grads, list(given.values())


def _through_overwrites(graph: Graph, given: Collection[Value]) -> tuple[Value, ...]:
    """The outputs, with what a `given` value overwrote standing where that does on the tape."""
    rewriter = Rewriter(graph.inputs, lambda _node: None)
    for value in given:
        old = value
        while old.node.op is overwrite and (old := old.node.inputs[0]) not in graph.inputs:
            rewriter.copies[old] = overwrite(value, old)
    is_needed = len(rewriter.copies) > len(graph.inputs)
    return tuple(rewriter.values(graph.outputs)) if is_needed else graph.outputs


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
