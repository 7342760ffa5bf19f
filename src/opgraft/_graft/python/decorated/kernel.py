"""A function of NumPy arrays as an opaque op.

The op's results are the function's, then the new contents of each argument that it mutates.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array, apply
from opgraft._core.device import Device
from opgraft._core.errors import KindError
from opgraft._core.op import Gradient, Op
from opgraft._core.state import state, unobserved
from opgraft._core.storage import is_sparse, stored_as, stype_of
from opgraft._core.types import BOOL, DType, Tensor, TensorType, type_of
from opgraft._graft.mutation import write_back
from opgraft._graft.python.decorated import host
from opgraft._graft.python.decorated.arguments import Arguments, filled, owners, separated
from opgraft._graft.python.decorated.declared import Declared
from opgraft._ops.elementwise import astype

_SINGLE = {numpy.dtype("float64"): numpy.dtype("float32"), numpy.dtype("D"): numpy.dtype("F")}


@dataclass(unsafe_hash=True)
class Results:
    """An attribute in which a call's first run leaves what only running it can tell.

    All are equal, since that follows from the rest of the call.
    """

    count: int = field(compare=False)
    types: list[TensorType] | None = field(default=None, compare=False)
    accepted: tuple[object, object] = field(
        default=(None, None), compare=False
    )  # The latest sound run.


class Kernel:
    """Calls `function(arguments)` on NumPy arrays and SciPy matrices, or on CuPy's."""

    def __init__(
        self,
        name: str,
        function: Callable[[Arguments], object],
        declared: Declared,
        gradient: Gradient,
        mutates: Collection[str],
        is_pure: bool,
        takes_cupy: bool,
    ) -> None:
        self.function, self.declared, self.mutates = function, declared, mutates
        self._op = Op(name, self._run, self._infer, gradient, multiple=True, effects=not is_pure)
        self._op.opaque = "it is Python code"
        self._op.gpu_kernel = self._run if takes_cupy else None
        self._fixed_op = replace(self._op, fixed_shapes=True)

    def __call__(self, arguments: Arguments, device: Device, count: int) -> list[Array]:
        """`count` is the number of outputs to assume when only shapes are inferred."""
        (template, arrays), results = separated(arguments), Results(count)
        is_fixed = state.tracer is not None and self.declared.fixes_shapes(template, arrays)
        op = self._fixed_op if is_fixed else self._op
        outputs = apply(op, arrays, {"arguments": template, "results": results}, device)
        write_back(arrays, self._mutated(template), outputs[results.count :])
        return outputs[: results.count]

    def _mutated(self, template: Arguments) -> list[int]:
        names = owners(template) if self.mutates else ()
        return [position for position, name in enumerate(names) if name in self.mutates]

    def _infer(
        self, *inputs: TensorType, arguments: Arguments, results: Results
    ) -> list[TensorType]:
        types = self.declared.types(arguments, inputs, results.count, results.types)
        if types is None:
            return NotImplemented
        return [*types, *(inputs[i] for i in self._mutated(arguments))] or [TensorType((), BOOL)]

    def _run(self, *inputs: Raw, arguments: Arguments, results: Results) -> list[Raw]:
        given, mutated = [host.lent(data) for data in inputs], self._mutated(arguments)
        for position in mutated:
            given[position] = given[position].copy()
        with unobserved():
            returned = host.listed(self.function(filled(arguments, given)))
        count = len(returned)
        if any(result is None for result in returned):
            raise KindError("it returned None among its outputs")
        returned += [given[position] for position in mutated]
        given.clear()
        data = host.taken(returned)
        outputs = data[:count]
        # What passed the checks as it was will again, unless an option is a run-time size.
        kinds = [(type(x), x.shape, x.dtype) for x in (*inputs, *outputs)]
        if kinds != results.accepted[0] or arguments is not results.accepted[1]:
            converted = self._converted(outputs, inputs, arguments)
            self.declared.check(arguments, inputs, converted)
            if all(map(operator.is_, converted, outputs)):
                results.accepted = kinds, arguments
            outputs = converted
        if results.types is None:
            results.count, results.types = count, [type_of(each) for each in outputs]
        states = [_like(new, inputs[i]) for new, i in zip(data[count:], mutated, strict=True)]
        return [*outputs, *states] or [numpy.zeros((), BOOL)]  # Every op has a result.

    def _converted(
        self, outputs: list[Raw], inputs: Sequence[Raw], arguments: Arguments
    ) -> list[Raw]:
        """A result is row_sparse only if that is declared."""
        outputs = list(map(astype, outputs, result_dtypes(self.declared, inputs, outputs)))
        if stypes := self.declared.stypes(arguments, inputs, len(outputs)):
            pairs = zip(outputs, stypes, strict=True)
            outputs = [
                stored_as(x, s) if is_sparse(x) and s == "row_sparse" else x for x, s in pairs
            ]
        return outputs


def result_dtypes(
    declared: Declared, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> list[DType]:
    """Double precision needs an input that has it, or a declaration."""
    is_single = declared.dtype is None and not any(x.dtype in _SINGLE for x in inputs)
    return [_SINGLE.get(x.dtype, x.dtype) if is_single else x.dtype for x in outputs]


def _like(new: Raw, old: Raw) -> Raw:
    return stored_as(astype(new, old.dtype), stype_of(old))
