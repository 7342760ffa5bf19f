"""A routine as one op, whose gradient is another."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from opgraft._core.device import HOST
from opgraft._core.dim import Size
from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import cached_property
from opgraft._core.types import DYNAMIC, Tensor, TensorType
from opgraft._graph.ir import Graph, Node, placeholder
from opgraft._loops import statements
from opgraft._loops.expansion import expanded
from opgraft._loops.expressions import Expr, static
from opgraft._loops.fingerprint import fingerprint
from opgraft._loops.optimize import optimized
from opgraft._loops.reverse import gradient_of
from opgraft._loops.statements import Routine
from opgraft._passes.pipeline import Lowering
from opgraft._passes.views import is_free
from opgraft._runtime.program import Program

_REMEMBERED = 128
_known: dict[Hashable, RoutineOp] = {}


def routine_op(routine: Routine, name: str) -> RoutineOp:
    """Without `jit` a function is staged in every call, and must not be compiled in each."""
    key = name, fingerprint(routine)
    if (op := _known.get(key)) is None:
        if len(_known) >= _REMEMBERED:
            _known.clear()
        op = _known[key] = RoutineOp(routine, name)
    return op


class RoutineOp(Op):
    def __init__(self, routine: Routine, name: str) -> None:
        super().__init__(name, self._run, self._types, _RoutineGradient(self), multiple=True)
        self.opaque, self.keeps_types = "it is a routine of compiled loops", True
        self.routine = optimized(routine)

    @cached_property
    def native_routine(self) -> Routine:
        return optimized(expanded(self.routine))

    @cached_property
    def _executable(self) -> Callable[..., Sequence[Any]]:
        return back_ends.cpu().Executable(self.native_routine, self.name, _kernel_for)

    def _run(self, *inputs: Any) -> Sequence[Any]:
        return self._executable(*inputs)

    def _types(self, *inputs: TensorType) -> list[TensorType]:
        lengths = self.routine.lengths().items()
        known: dict[Expr, Any] = {x.at(): inputs[i].shape[axis] for x, (i, axis) in lengths}

        def length(size: Expr) -> Any:
            return known.get(size, DYNAMIC) if static(size) is None else static(size)

        return [TensorType(tuple(map(length, x.shape)), x.dtype) for x in self.routine.outputs]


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


class _RoutineGradient(Gradient):
    """It runs the routine again, so only the inputs are saved."""

    def __init__(self, op: RoutineOp) -> None:
        self._op = op
        self._known: dict[tuple[tuple[int, ...], ...], RoutineOp] = {}

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position >= 0

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        wanted = tuple(i for i, x in enumerate(call.inputs) if call.wanted[i] and _is_inexact(x))
        used = tuple(i for i, grad in enumerate(grads) if grad is not None and _is_inexact(grad))
        if not (wanted and used):
            return [ZERO] * len(call.inputs)
        if (wanted, used) not in self._known:
            routine = gradient_of(self._op.routine, wanted, used)
            self._known[wanted, used] = RoutineOp(routine, f"{self._op.name}, backward")
        results = self._known[wanted, used](*call.inputs, *(grads[i] for i in used))
        found = dict(zip(wanted, results, strict=True))
        return [found.get(position, ZERO) for position in range(len(call.inputs))]


def _is_inexact(x: Tensor) -> bool:
    return x.dtype.kind in "fc"
