"""The gradient of a function of NumPy arrays that has none attached."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy

from opgraft._core.array import Array
from opgraft._core.device_data import on_host
from opgraft._core.errors import MissingGradientError
from opgraft._core.op import Call, Gradient
from opgraft._core.process.back_ends import back_ends
from opgraft._core.pullback import gradient_through
from opgraft._core.state import Tape, changed, state
from opgraft._core.types import Tensor
from opgraft._graft.python.decorated.arguments import Arguments, owners
from opgraft._graft.python.decorated.kernel import Results
from opgraft._ops.elementwise import astype, detach

Code = Callable[[Sequence[object]], Sequence[object]]


class Derived(Gradient):
    """Backward runs the function again as `opgraft.grad` does. It must give the same results."""

    def __init__(self, name: str, code_for: Callable[[Arguments], Code]) -> None:
        self._name, self._code_for = name, code_for

    def saves(self, position: int, wanted: Sequence[object]) -> bool:
        return True

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        if len(call.outputs) > call.attrs["results"].count:
            raise self._missing("it writes to an input, or has no result")
        known = [detach(output) for output in call.outputs]
        wanted = [*call.wanted, *[False] * len(known)]
        extended = Call([*call.inputs, *known], call.outputs, call.attrs, wanted)
        through = gradient_through(self._again, self._name, takes_attrs=True)
        return through.pull(grads, extended)[: len(call.inputs)]

    def _again(self, *arrays: Array, arguments: Arguments, results: Results) -> list[Array]:
        count = len(owners(arguments))
        inputs, known = arrays[:count], arrays[count:]
        if any(x.stype != "default" for x in arrays):
            raise self._missing("it takes or gives a sparse matrix")
        try:
            with changed(tape=Tape()):  # Only the values that this very call lets out matter.
                outputs = back_ends.numpy_code().repeated(self._code_for(arguments), inputs)
                if state.tape.escapes is not None:
                    state.tape.escapes.refuse(None)
        except Exception as error:
            raise self._missing(str(error)) from error
        if len(outputs) != len(known) or not all(map(_agree, outputs, known)):
            raise self._missing("it gives other results when it runs again on the same inputs")
        return [astype(new, old.dtype) for new, old in zip(outputs, known, strict=True)]

    def _missing(self, reason: str) -> MissingGradientError:
        return MissingGradientError(
            f"{self._name} has no gradient: {reason}. Attach one with @{self._name}.gradient, or "
            'define it with grad="numerical".'
        )


def _agree(new: Array, old: Array) -> bool:
    """To half the digits of the largest element, since the order of sums may differ."""
    first, second = on_host(new.data), on_host(old.data)
    if first.shape != second.shape or second.dtype.kind not in "fc":
        return numpy.array_equal(first, second)
    share = float(numpy.finfo(second.dtype).eps) ** 0.5
    largest = float(numpy.abs(second[numpy.isfinite(second)]).max(initial=1))
    return numpy.allclose(first, second, rtol=0, atol=share * largest, equal_nan=True)
