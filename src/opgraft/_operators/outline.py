"""A capture that keeps what a compiler would dissolve, for formats that have words for it.

Under it, the results of a layer pass through a `LAYER` op that says what they are, and a loop or a
branch is a `Control` op that shows its graphs.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any, Literal

from opgraft._core.array import Array
from opgraft._core.dim import Axis, Dim, substitute
from opgraft._core.op import Op
from opgraft._core.state import state
from opgraft._core.tracer import Tracer, level_of
from opgraft._core.types import Tensor, TensorType
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Graph
from opgraft._operators.table import Operator


class Outline(Capture):
    """`layers` names the operators whose results are to be marked."""

    def __init__(self, below: Tracer[Array], layers: Container[str]) -> None:
        super().__init__(below)
        self.layers = layers
        self.lengths_read: set[Axis] = set()  # Variable ones that Python took as numbers.

    @property
    def has_writes(self) -> bool:
        return bool(self._written)

    def survivors(self) -> set[Array]:
        """The arrays that the code computed, and that something still refers to."""
        return set(self._held) - self.inputs.keys()

    def _specialise(self, size: Dim) -> bool:
        if is_of_inputs := super()._specialise(size):
            self.lengths_read.update(size.axes())
        return is_of_inputs


def outline() -> Outline | None:
    """The outline that the next op is for. A capture above it transforms what it sees."""
    capture = level_of(Capture, state.tracer)
    return capture if isinstance(capture, Outline) else None


def _results(*operands: Tensor, inputs: Sequence[str], **_call: object) -> Sequence[Tensor]:
    return operands[len(inputs) :]


# Its operands are the operator's arrays, which `inputs` names, and then its results.
LAYER = Op("layer", _results, _results, decompose=_results, multiple=True, takes_device_data=True)


def marked(
    operator: Operator, args: Sequence[object], kwargs: Mapping[str, object], result: Any
) -> Any:
    """The result of a call of `operator`, marked as that if an outline wants it."""
    if (capture := outline()) is None or operator.name not in capture.layers:
        return result
    if state.recording or state.training:  # A mark has no gradient, and means what predicting does.
        return result
    call = operator.signature.bind(*args, **kwargs)
    call.apply_defaults()
    arrays = {name: x for name, x in call.arguments.items() if type(x) is Array}
    settings = {name: x for name, x in call.arguments.items() if name not in arrays}
    operands = *arrays.values(), *(result if type(result) is list else [result])
    results = LAYER(*operands, operator=operator.name, inputs=tuple(arrays), settings=settings)
    return list(results) if type(result) is list else results[0]


Form = Literal["foreach", "while_loop", "cond"]


class Control(Op):
    """A loop or a branch. Each graph takes all its operands, of which the states come first.

    The body of a `foreach` also takes a row of each of the sequences, which follow the states.
    """

    def __init__(
        self, plain: Op, form: Form, graphs: Sequence[Graph], states: int, types: list[TensorType]
    ) -> None:
        def infer(*operands: TensorType) -> list[TensorType]:
            given = dict(zip(graphs[0].inputs, operands, strict=False))

            def length(axis: Axis) -> Any:
                return given[axis.value].shape[axis.axis]

            return [x._replace(shape=tuple(substitute(n, length) for n in x.shape)) for x in types]

        super().__init__(form, plain.kernel, infer, plain.gradient, multiple=True)
        self.opaque, self.takes_device_data = plain.opaque, True
        self.form, self.graphs, self.states = form, graphs, states
