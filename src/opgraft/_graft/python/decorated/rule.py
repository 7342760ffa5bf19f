"""Calling the gradient function that a user has attached to an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft._arrays.handle import wrap
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, device_of
from opgraft._core.device_data import on_host
from opgraft._core.errors import ArgumentError, KindError, warn_of_host_copy
from opgraft._core.pullback import array_of
from opgraft._core.types import leaves
from opgraft._graft.python.decorated import host
from opgraft._graft.python.decorated.arguments import Slot, filled
from opgraft._graft.python.decorated.definition import Definition
from opgraft._graft.python.decorated.gradient import Request, UserGradient
from opgraft._graft.python.decorated.signature import Companion, Parameters
from opgraft._graft.python.user_code import RETURNED_NOTHING, noted

_FINAL = "It is NumPy code; write it in opgraft ops to have higher orders."


def attached_gradient(
    definition: Definition, function: Callable[..., object], is_numpy: bool
) -> UserGradient:
    rule = _Rule(definition.name, definition.parameters, function, is_numpy)
    reads_outputs = "out" in rule.function.signature.parameters
    return UserGradient(definition.name, rule, reads_outputs, _FINAL if is_numpy else definition)


class _Rule:
    def __init__(
        self, name: str, parameters: Parameters, function: Callable[..., object], is_numpy: bool
    ) -> None:
        self.name, self.parameters, self.is_numpy = name, parameters, is_numpy
        self.function = Companion(function, [*parameters.signature.parameters, "out"])
        if not self.function.others:
            raise ArgumentError(
                f"the gradient of {name} needs a parameter for the gradient of the output, as in "
                f"(grad, {', '.join(parameters.signature.parameters)})"
            )

    def __call__(self, request: Request) -> list[Array | None]:
        heads, outputs, inputs = (
            [host.lent(on_host(x.data)) if self.is_numpy else wrap(x, True) for x in arrays]
            for arrays in (request.heads, request.outputs, request.inputs)
        )
        if self.is_numpy and device_of(request.inputs)._is_gpu:
            warn_of_host_copy(self.name)
        arguments = filled(request.template, inputs)
        if outputs:
            arguments["out"] = _together(outputs)
        others = self._others(heads, inputs)
        with noted(self.name, "the gradient"):
            if (returned := self.function(arguments, others)) is None:
                raise KindError(f"the gradient of {self.name} {RETURNED_NOTHING}")
            grads = leaves(returned)
            if self.is_numpy:
                arrays = [None if data is None else array_of(data) for data in host.taken(grads)]
            else:
                arrays = [None if grad is None else as_array(grad) for grad in grads]
        return self._for_each_array(arrays, request)

    def _others(self, heads: Sequence[object], inputs: Sequence[object]) -> Sequence[object]:
        """What goes to the parameters that are not the operator's own."""
        first, *more = self.function.others
        if not more:
            return heads if first.kind is first.VAR_POSITIONAL else [_together(heads)]
        if more[0].kind is first.VAR_POSITIONAL:
            return [_together(heads), *inputs]
        if len(more) + 1 != len(heads):
            raise ArgumentError(
                f"the gradient of {self.name} has the parameters "
                f"{', '.join(p.name for p in self.function.others)} for the gradients of "
                f"{len(heads)} outputs. Name any other after one of the operator's "
                f"({', '.join(self.parameters.signature.parameters)}), or `out` for its result"
            )
        return heads

    def _for_each_array(self, grads: list[Array | None], request: Request) -> list[Array | None]:
        """The gradients may also be one for each input parameter, whatever was passed for it."""
        if len(grads) == len(request.inputs):
            return grads
        given = leaves([request.template[name] for name in self.parameters.inputs])
        kept = [grad for grad, leaf in zip(grads, given, strict=False) if leaf is Slot]
        if len(kept) != len(request.inputs) or len(grads) > len(given):
            raise ArgumentError(
                f"the gradient of {self.name} returned {len(grads)} arrays for "
                f"{len(request.inputs)} inputs; return one for each, with None for zeros"
            )
        return kept


def _together(arrays: Sequence[object]) -> object:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
