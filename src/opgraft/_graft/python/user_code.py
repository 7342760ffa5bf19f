"""What `CustomOp` and `autograd.Function` share: calling the user's forward and backward."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.backward import conjugated
from opgraft._core.device_data import on_host
from opgraft._core.errors import MissingGradientError, settle
from opgraft._core.op import Op
from opgraft._core.pullback import array_of, gradient_through
from opgraft._core.state import call_unobserved, changed, state
from opgraft._core.types import Tensor, TensorType
from opgraft._graft.python.witness import Witness, follows_the_inputs

RETURNED_NOTHING = "returned nothing; return a gradient for each input, or (None,) for only zeros"


def call_user(name: str, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call one of the user's methods. What it raises reaches the caller, with a note."""
    try:
        return method(*args, **kwargs)
    except Exception as error:
        note(error, name, method)
        raise


def note(error: Exception, name: str, method: Callable[..., Any]) -> None:
    settle(error, f"in {getattr(method, '__name__', 'a method')} of the operator {name!r}")


class noted:
    """A scope of the user's code. What it raises reaches the caller, with a note."""

    def __init__(self, name: str, part: str = "") -> None:
        self.note = f"in {part and f'{part} of '}the operator {name!r}"

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, ValueError) and "read-only" in str(error):
            advice = "whose arrays are read-only; copy() one, or declare it with mutates="
            settle(error, f"{self.note}, {advice}")
        elif isinstance(error, Exception):
            settle(error, self.note)


def written(inputs: Sequence[Array], originals: Sequence[Tensor]) -> list[int]:
    """The positions of the inputs that the user's code has changed."""
    # Exporting through DLPack counts as a write, and hides any real one.
    return [
        position
        for position, (array, original) in enumerate(zip(inputs, originals, strict=False))
        if (differ(array.data, original) if array.buffer.shared else array.buffer.version)
    ]


def differ(one: Any, other: Any) -> bool:
    """Whether raw data of one type differs in any bit."""
    pairs = zip(
        *(getattr(each, "parts", [each]) for each in map(on_host, (one, other))), strict=True
    )
    return any(left.tobytes() != right.tobytes() for left, right in pairs)


def settled(arrays: Sequence[Array]) -> list[Any]:
    """The raw data of arrays that the user's code made, safe from what that does later."""
    results = []
    for array in arrays:
        data = array.buffer.data if array.layout is None else array.data
        results.append(data.copy() if array.buffer.shared else data)
    return results


class Invocation:
    """One run of a user's forward, kept for its backward."""

    states: Sequence[Array] = ()
    wrote_states: Sequence[bool] = ()  # What forward writes to a state may depend on the inputs.
    constants: Sequence[Array] = ()  # Arrays that backward was given and that cannot.
    handed: Sequence[weakref.ref[Array]] = ()

    def __init__(self, owner: object, inputs: Sequence[TensorType]) -> None:
        self.owner, self.inputs, self._reads = owner, inputs, state.reads

    def finish(self, arrays: Sequence[Array]) -> None:
        """Note the inputs and outputs that forward had."""
        self.handed = [*map(weakref.ref, arrays)]
        self.has_read = state.reads != self._reads  # Only then can it have kept a number.


Forward = Callable[..., Invocation]  # Runs that of an invocation again, on other raw inputs.
Backward = Callable[[Invocation, list[Array], list[Array]], list[Array]]


def backward_op(
    name: str,
    forward: Forward,
    backward: Backward,
    heads: int,
    places: Sequence[int],
    is_complex: bool = True,
) -> Op:
    """An op from an invocation, output gradients and forward's arrays to input gradients.

    `backward` gets those three. `places` says which of forward's inputs and outputs the arrays
    are, and the attribute `types` lists the shape, dtype and storage of each result. The op has a
    gradient in its turn if the user's code is written in opgraft ops on nothing but the arrays
    that it is given. `is_complex` is False if no gradient can be.
    """

    def run(invocation: Invocation, arrays: list[Array]) -> list[Array]:
        if not is_complex:
            return backward(invocation, arrays[:heads], arrays[heads:])
        grads = backward(invocation, list(map(conjugated, arrays[:heads])), arrays[heads:])
        return list(map(conjugated, grads))

    def kernel(kept: Any, *data: Any, types: Any) -> list[Any]:
        arrays = list(map(array_of, data))
        return settled(call_unobserved(run, kept.item(), arrays))

    def witnessed(invocation: Invocation, arrays: Sequence[Array]) -> tuple[Witness, list[Array]]:
        witness = Witness(arrays)
        # An array that forward put aside is the same variable as the one that backward is given.
        for place, array in zip(places, arrays[heads:], strict=True):
            if (earlier := invocation.handed[place]()) is not None:
                earlier.entry = array.entry
                witness.give([earlier])
        with changed(tracer=witness.capture):
            grads = run(invocation, list(arrays))
            witness.give(invocation.constants)
            for grad in grads:
                witness.capture.value(grad)
        return witness, grads

    def uses_kept_numbers(
        invocation: Invocation, arrays: Sequence[Array], numbers: list[bytes]
    ) -> bool:
        if not (numbers and invocation.has_read):
            return False
        saved = dict(zip(places, arrays[heads:], strict=True))
        if not saved.keys() >= set(positions := range(len(invocation.inputs))):
            return True  # There is no running forward again, to tell.
        return follows_the_inputs(
            numbers,
            [saved[position].data for position in positions],
            functools.partial(forward, invocation),
            lambda other: Witness.numbers(*witnessed(other, arrays)),
        )

    def recorded(kept: Array, *arrays: Array) -> list[Array]:
        witness, grads = witnessed(invocation := kept.data.item(), arrays)
        if witness.capture.refusal is not None:
            why = witness.capture.refusal.reason
        elif witness.capture.has_numpy_constants:
            why = "it uses NumPy values"
        elif witness.other_arrays(grads):
            why = "it uses other arrays than those it is given"
        elif uses_kept_numbers(invocation, arrays, witness.numbers(grads)):
            why = "it may use numbers that forward kept"
        else:
            return grads
        raise MissingGradientError(
            f"{name} has no second derivative, because in its backward {why}. Write backward "
            "in opgraft ops on the inputs and outputs alone"
        )

    return Op(
        f"{name}_backward",
        kernel,
        infer=lambda *_operands, types: [TensorType(*each) for each in types],
        gradient=gradient_through(recorded, name),
        takes_device_data=True,
        multiple=True,
        effects=True,
        opaque="it is Python code",
    )
