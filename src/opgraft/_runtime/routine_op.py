"""A routine as one op, whose gradient is another."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from opgraft._core.device import HOST
from opgraft._core.dim import Size
from opgraft._core.errors import CheckFailedError
from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import cached_property
from opgraft._core.types import DYNAMIC, Tensor, TensorType
from opgraft._graph.ir import Graph, Node, placeholder
from opgraft._loops import statements
from opgraft._loops.batching import for_examples
from opgraft._loops.expansion import expanded
from opgraft._loops.expressions import Expr, static
from opgraft._loops.fingerprint import fingerprint
from opgraft._loops.forward import tangent_of
from opgraft._loops.optimize import optimized
from opgraft._loops.reverse import gradient_of
from opgraft._loops.statements import Routine
from opgraft._passes.pipeline import Lowering
from opgraft._passes.views import is_free
from opgraft._runtime.program import Program

Kernel = Callable[..., Any]
Positions = tuple[int, ...]
_REMEMBERED = 128
_known: dict[Hashable, RoutineOp] = {}


def routine_op(routine: Routine, name: str, otherwise: Kernel | None = None) -> RoutineOp:
    """Without `jit` a function is staged in every call, and must not be compiled in each.

    Where a check fails, `otherwise` runs in its place.
    """
    key = name, fingerprint(routine)
    if (op := _known.get(key)) is None:
        if len(_known) >= _REMEMBERED:
            _known.clear()
        op = _known[key] = RoutineOp(routine, name)
        op.otherwise = otherwise
    return op


class RoutineOp(Op):
    otherwise: Kernel | None = None

    def __init__(self, routine: Routine, name: str, *, may_fail: bool = True) -> None:
        """A derivative cannot fail where its routine did not, so it is dropped if it is unused."""
        gradient = _RoutineGradient(self._pull)
        super().__init__(name, self._run, self._types, gradient, batch=_batched, multiple=True)
        self.opaque, self.keeps_types = "it is a routine of compiled loops" * may_fail, True
        self.routine = optimized(routine)
        self.backward = functools.cache(functools.partial(_Backward, self))
        self.forward = functools.cache(functools.partial(_Forward, self))
        self.for_examples = functools.cache(self._for_examples)

    @cached_property
    def native_routine(self) -> Routine:
        return optimized(expanded(self.routine))

    @cached_property
    def executable(self) -> Callable[..., Sequence[Any]]:
        return back_ends.cpu().Executable(self.native_routine, self.name, _kernel_for)

    def _run(self, *inputs: Any) -> Sequence[Any]:
        try:
            return self.executable(*inputs)
        except CheckFailedError:
            if self.otherwise is None:
                raise
        return self.otherwise(*inputs)

    def _types(self, *inputs: TensorType) -> list[TensorType]:
        lengths = self.routine.lengths().items()
        known: dict[Expr, Any] = {x.at(): inputs[i].shape[axis] for x, (i, axis) in lengths}

        def length(size: Expr) -> Any:
            return known.get(size, DYNAMIC) if static(size) is None else static(size)

        return [TensorType(tuple(map(length, x.shape)), x.dtype) for x in self.routine.outputs]

    def _for_examples(self, counts: Sequence[int]) -> RoutineOp:
        return RoutineOp(for_examples(self.routine, counts), f"{self.name}, for many")

    def _pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        wanted = tuple(i for i, x in enumerate(call.inputs) if call.wanted[i] and _is_inexact(x))
        used = {i: grad for i, grad in enumerate(grads) if grad is not None and _is_inexact(grad)}
        results = self._gradients(call.inputs, wanted, used) if wanted and used else []
        found = dict(zip(wanted, results, strict=False))
        return [found.get(position, ZERO) for position in range(len(call.inputs))]

    def _gradients(
        self, inputs: Sequence[Tensor], wanted: Positions, grads: dict[int, Tensor]
    ) -> list[Tensor]:
        return self.backward(wanted, tuple(grads))(*inputs, *grads.values())


def _kernel_for(call: statements.Call, steady: Sequence[bool]) -> Callable[..., Any]:
    """A product or a convolution runs as a region, on the same threads as the loops around it."""
    op = call.op
    if op.opaque or call.sizes or call.lengths:
        return op.kernel
    dims: dict[Expr, Size] = {}
    inputs = []
    for memory in call.inputs:
        shape = (dims.get(n, DYNAMIC) if static(n) is None else static(n) for n in memory.shape)
        inputs.append(placeholder(TensorType(tuple(shape), memory.dtype)))
        dims = dict(zip(memory.shape, inputs[-1].shape, strict=True)) | dims
    graph = Lowering(Graph(tuple(inputs), Node(op, inputs, call.attrs).outputs)).graph
    program = Program(graph, op.name, HOST, set(itertools.compress(inputs, steady)))
    if not all(isinstance(part, Graph) or is_free(part) for part in program.parts):
        return op.kernel

    def kernel(*data: Any, **_attrs: Any) -> Any:
        results = program.run(data, is_native=True)
        return results if op.multiple else results[0]

    return kernel


class _Backward(RoutineOp):
    """The gradient of a gradient is a tangent, since second derivatives are symmetric."""

    def __init__(self, op: RoutineOp, wanted: Positions, used: Positions) -> None:
        super().__init__(
            gradient_of(op.routine, wanted, used), f"{op.name}, backward", may_fail=False
        )
        self._op, self._wanted, self._used = op, wanted, used

    def _gradients(
        self, inputs: Sequence[Tensor], wanted: Positions, grads: dict[int, Tensor]
    ) -> list[Tensor]:
        op, count = self._op, len(self._op.routine.inputs)
        moved, results = tuple(self._wanted[i] for i in grads), []
        if own := tuple(i for i in wanted if i < count):
            turned = op.backward(own, self._used).forward(moved, tuple(range(len(own))))
            results += turned(*inputs, *grads.values())
        if heads := tuple(self._used[i - count] for i in wanted if i >= count):
            results += op.forward(moved, heads)(*inputs[:count], *grads.values())
        return results


class _Forward(RoutineOp):
    """It is linear in the tangents, and its gradient in those is the routine's own."""

    def __init__(self, op: RoutineOp, moved: Positions, asked: Positions) -> None:
        super().__init__(
            tangent_of(op.routine, moved, asked), f"{op.name}, forward", may_fail=False
        )
        self._op, self._moved, self._asked = op, moved, asked

    def _gradients(
        self, inputs: Sequence[Tensor], wanted: Positions, grads: dict[int, Tensor]
    ) -> list[Tensor]:
        if wanted[0] < (count := len(self._op.routine.inputs)):
            return super()._gradients(inputs, wanted, grads)
        moved = tuple(self._moved[i - count] for i in wanted)
        return self._op._gradients(
            inputs[:count], moved, {self._asked[i]: g for i, g in grads.items()}
        )


class _RoutineGradient(Gradient):
    """It runs the routine again, so only the inputs are saved."""

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position >= 0


def _batched(op: RoutineOp, *operands: Tensor) -> Any:
    routine, counts = op.routine, tuple(x.actual_shape[0] for x in operands)
    lengths = (length for memory in (*routine.inputs, *routine.outputs) for length in memory.shape)
    if any(static(length) is None for length in lengths) or 0 in counts:
        return NotImplemented
    return op.for_examples(tuple(int(x.shape[0]) for x in operands))(*operands)


def _is_inexact(x: Tensor) -> bool:
    return x.dtype.kind in "fc"
