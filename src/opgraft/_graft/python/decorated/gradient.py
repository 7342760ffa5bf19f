"""A gradient that the user wrote as a function of arrays.

In a graph the function is run on abstract arrays, so that its ops are fused like any others. If it
needs more than that, it becomes an opaque op that runs during backward.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array
from opgraft._core.backward import conjugated
from opgraft._core.errors import ArgumentError, MissingGradientError, describe
from opgraft._core.op import Call, Gradient, Op, missing_gradient
from opgraft._core.pullback import array_of, gradient_through
from opgraft._core.state import changed, unobserved
from opgraft._core.storage import any_storage, is_sparse, stored_as, stype_of
from opgraft._core.types import Tensor, TensorType, broadcasts_to
from opgraft._graft.python.decorated.arguments import Arguments, filled, owners
from opgraft._graft.python.decorated.inline import inline
from opgraft._graft.python.decorated.kernel import Results
from opgraft._graft.python.function.call import filled_gradients
from opgraft._graft.python.user_code import settled
from opgraft._graft.python.witness import Witness, bits_of, follows_the_inputs
from opgraft._graph.ir import Value
from opgraft._ops.create import full
from opgraft._ops.elementwise import astype
from opgraft._ops.reduce import sum_to
from opgraft._ops.shape import broadcast_to
from opgraft._ops.sparse.formats import sparse_zeros


class Request(NamedTuple):
    """What a gradient function is asked."""

    template: Arguments
    inputs: Sequence[Array]
    outputs: Sequence[Array]  # Empty unless the function reads them.
    heads: Sequence[Array]
    wanted: Sequence[int]


class UserGradient(Gradient):
    """`rule(request)` gives a gradient or None for each input.

    `forward` is the operator itself or, if the rule is not made of ops, why there is no second
    derivative.
    """

    def __init__(
        self,
        name: str,
        rule: Callable[[Request], Sequence[Array | None]],
        reads_outputs: bool,
        forward: Callable[[Arguments], object] | str,
    ) -> None:
        self.name, self.rule, self.reads_outputs = name, rule, reads_outputs
        self.forward, self.final = forward, forward if isinstance(forward, str) else ""

    def saves(self, position: int, wanted: Sequence[object]) -> bool:
        return position >= 0 or self.reads_outputs

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        template = call.attrs["arguments"]
        inputs = call.inputs[: len(owners(template))]
        outputs = call.outputs[: call.attrs["results"].count]
        heads = [
            conjugated(stored_as(head, stype_of(out)))
            for head, out in zip(filled_gradients(grads, outputs, inputs[0]), outputs, strict=True)
        ]
        wanted = [position for position in range(len(inputs)) if call.wanted[position]]
        backward = _Backward(self, len(inputs), len(heads), wanted)
        operands = [*inputs, *(outputs if self.reads_outputs else ()), *heads]
        results = dict(zip(wanted, backward(operands, template), strict=True))
        return [
            conjugated(results[position]) if position in results else None
            for position in range(len(call.inputs))
        ]


class _Backward:
    """From the inputs, any outputs and the output gradients to the wanted input gradients."""

    def __init__(self, gradient: UserGradient, inputs: int, heads: int, wanted: list[int]) -> None:
        self.gradient, self.name = gradient, gradient.name
        self.inputs, self.heads, self.wanted = inputs, heads, wanted

    def __call__(self, operands: Sequence[Tensor], template: Arguments) -> Sequence[Tensor]:
        if not any(isinstance(x, Array | Value) for x in operands):
            return self._on_data(operands, template)
        if not self.gradient.final and all(isinstance(x, Value) for x in operands):
            grads = inline(self._ask, operands, template)
            if grads is not None and self._are_fitting(grads, operands):
                return self._fitted(grads, operands, template)
        op = Op(f"{self.name}_backward", self._run, self._infer, self._next(), multiple=True)
        op.opaque, op.takes_device_data = "it is Python code", True
        return op(*operands, arguments=template)

    def _ask(self, arrays: Sequence[Array], template: Arguments) -> list[Array | None]:
        inputs, outputs = arrays[: self.inputs], arrays[self.inputs : -self.heads]
        request = Request(template, inputs, outputs, arrays[-self.heads :], self.wanted)
        grads = self.gradient.rule(request)
        return [grads[position] for position in self.wanted]

    def _on_data(self, operands: Sequence[Tensor], template: Arguments) -> list[Tensor]:
        with unobserved():
            grads = self._ask([array_of(data) for data in operands], template)
        return self._fitted([grad and settled([grad])[0] for grad in grads], operands, template)

    def _run(self, *operands: Raw, arguments: Arguments) -> list[Raw]:
        return self._as_inferred(self._on_data(operands, arguments), operands)

    def _infer(self, *operands: TensorType, arguments: Arguments) -> list[TensorType]:
        return [operands[position] for position in self.wanted]

    def _as_inferred(self, grads: Sequence[Tensor], operands: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(grads, self.wanted, strict=True)
        return [stored_as(grad, stype_of(operands[position])) for grad, position in pairs]

    def _next(self) -> Gradient:
        """The gradient of backward."""
        if self.gradient.final:
            return missing_gradient(f"The gradient of {self.name}", self.gradient.final)
        return gradient_through(self._recorded, self.name, takes_attrs=True)

    def _recorded(self, *arrays: Array, arguments: Arguments) -> list[Array]:
        def witnessed() -> tuple[Witness, list[Array | None], list[bytes]]:
            witness = Witness(arrays)
            with changed(tracer=witness.capture):
                grads = self._ask(arrays, arguments)
                results = [grad for grad in grads if grad is not None]
                others = [bits for x in witness.other_arrays(results) for bits in bits_of(x.data)]
                return witness, grads, [*witness.numbers(results), *others]

        def forward(*data: Tensor) -> None:
            assert callable(self.gradient.forward)
            self.gradient.forward(filled(arguments, map(array_of, data)))

        witness, grads, constants = witnessed()
        inputs = [x.data for x in arrays[: self.inputs]]
        if (refusal := witness.capture.refusal) is not None:
            why = f"at {refusal.location}, {refusal.reason}"
        elif constants and follows_the_inputs(constants, inputs, forward, lambda _: witnessed()[2]):
            why = "it may use values that the operator kept"
        else:
            return self._fitted(grads, arrays, arguments)
        raise MissingGradientError(
            f"{self.name} has no second derivative, because in its gradient, {why}. Write that in "
            "opgraft ops on its parameters"
        )

    def _are_fitting(self, grads: Sequence[Tensor], operands: Sequence[Tensor]) -> bool:
        """Whether no run-time size could make `_fitted` decide otherwise."""
        shapes = [(), *(head.shape for head in operands[-self.heads :])]
        return all(
            grad is None
            or grad.shape == operands[i].shape
            or (
                grad.shape in shapes
                and (not grad.ndim or broadcasts_to(operands[i].shape, grad.shape))
            )
            for grad, i in zip(grads, self.wanted, strict=True)
        )

    def _fitted(
        self, grads: Sequence[Tensor], operands: Sequence[Tensor], template: Arguments
    ) -> list[Tensor]:
        """Each gradient in its input's shape, to which one in an output's shape is summed."""
        results = []
        for grad, position in zip(grads, self.wanted, strict=True):
            x = operands[position]
            if grad is None:
                grad = _zeros_like(x)
            elif grad.shape != x.shape:
                is_broadcast = any(grad.shape == head.shape for head in operands[-self.heads :])
                if grad.ndim and not (is_broadcast and broadcasts_to(x.shape, grad.shape)):
                    raise ArgumentError(
                        f"the gradient of {self.name} gave {describe(grad)} for "
                        f"{owners(template)[position]}, which is {describe(x)}"
                    )
                grad = (sum_to if grad.ndim else broadcast_to)(grad, shape=x.shape)
            results.append(astype(grad, x.dtype))
        return results


def _zeros_like(x: Tensor) -> Tensor:
    if is_sparse(x):
        return sparse_zeros.beside(x, shape=x.shape, dtype=x.dtype, stype=x.stype)
    return full.beside(x, shape=x.shape, value=0, dtype=x.dtype)


def with_gradient(name: str, gradient: Gradient) -> Op:
    """An op from a call's inputs and outputs to the outputs, that has the given gradient."""

    def outputs(*operands: Tensor, arguments: Arguments, results: Results) -> Sequence[Tensor]:
        return operands[len(operands) - results.count :]

    op = Op(name, outputs, outputs, gradient, outputs, multiple=True, sparse=any_storage)
    op.takes_device_data = True
    return op
