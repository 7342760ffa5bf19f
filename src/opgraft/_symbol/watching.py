"""Showing the arrays that pass between operators to a callback, under MXNet's names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.handle import unwrap_all, wrap
from opgraft._core.array import Array, apply
from opgraft._core.device import Device
from opgraft._core.op import Op
from opgraft._core.state import call_traced, state, unobserved
from opgraft._core.types import Attrs, Tensor, leaves
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Arguments, Operator
from opgraft._operators.watcher import Compute, Watcher
from opgraft._symbol.composition import named_arguments, named_inputs, output_names
from opgraft._symbol.naming import NameManager

_UNNAMED_INPUTS = {"Activation"}  # MXNet numbers these operators' inputs.


def input_labels(operator: Operator, arguments: Arguments, kind: type) -> dict[str, Any]:
    """The arguments that are of `kind`, by the names that a monitor has for them."""
    inputs = [leaf for leaf in leaves(dict(arguments)) if type(leaf) is kind]
    named = {n: x for n, x in named_inputs(operator, arguments).items() if type(x) is kind}
    if len(named) == len(inputs) and operator.name not in _UNNAMED_INPUTS:
        return named
    stem = "input" if operator.name in _UNNAMED_INPUTS else "arg"
    return {f"{stem}{position}": x for position, x in enumerate(inputs)}


class Monitor(Watcher):
    """The level that shows what each operator takes and gives."""

    def __init__(self, callback: Callable[..., object], with_inputs: bool, is_numpy: bool) -> None:
        super().__init__(state.tracer)
        self._callback, self._with_inputs, self._is_numpy = callback, with_inputs, is_numpy
        self._names = NameManager()
        self.abandon("a block in it has an operator hook")

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        return call_traced(self.below, apply, op, operands, attrs, device)

    def call(
        self,
        operator: Operator,
        args: Sequence[object],
        kwargs: dict[str, object],
        compute: Compute,
    ) -> Any:
        name, self.label = (
            self._names.get(self.label and self.label[0], operator.name.lower()),
            None,
        )
        arguments = unwrap_all(named_arguments(operator, args, kwargs))
        if self._with_inputs:
            self._show(name, operator, input_labels(operator, arguments, Array))
        result = call_traced(self.below, compute, args, kwargs)
        outputs = [leaf for leaf in leaves(result) if type(leaf) is Array]
        if len(names := output_names(operator, arguments)) != len(outputs):
            names = [f"output{position}" for position in range(len(outputs))]
        self._show(name, operator, dict(zip(names, outputs, strict=True)))
        return result

    def _show(self, name: str, operator: Operator, arrays: dict[str, Array]) -> None:
        with unobserved():
            for role, array in arrays.items():
                self._callback(f"{name}_{role}", operator.name, wrap(copied(array), self._is_numpy))
