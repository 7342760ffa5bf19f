"""What `CustomOp` and `autograd.Function` share: calling the user's forward and backward."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.backward import conjugated
from opgraft._core.device_data import on_host
from opgraft._core.errors import ArgumentError, MissingGradientError, settle
from opgraft._core.op import Op
from opgraft._core.state import call_unobserved, changed
from opgraft._core.types import TensorType, leaves
from opgraft._graft.pullback import array_of, gradient_through
from opgraft._graph.capture import Capture
from opgraft._graph.ir import INPUT, Value, schedule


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


def require_unchanged(name: str, inputs: Sequence[Array], originals: Sequence[Any]) -> None:
    for array, original in zip(inputs, originals, strict=False):
        # Exporting through DLPack counts as a write, and hides any real one.
        is_exported = array.buffer.shared
        if differ(array.data, original) if is_exported else array.buffer.version:
            raise ArgumentError(
                f"{name} wrote to an input, but inputs are read-only; copy() it first"
            )


def differ(one: Any, other: Any) -> bool:
    """Whether raw data of one type differs in any bit."""
    pairs = zip(
        *(getattr(each, "parts", [each]) for each in map(on_host, (one, other))), strict=True
    )
    return any(left.tobytes() != right.tobytes() for left, right in pairs)


def settled_data(array: Array) -> Any:
    """The raw data of an array that the user's code made, safe from what that does later."""
    data = array.buffer.data if array.window is None else array.data
    return data.copy() if array.buffer.shared else data


class Invocation:
    """One run of a user's forward, kept for its backward."""

    states: Sequence[Array] = ()
    wrote_states: Sequence[bool] = ()  # What forward writes to a state may depend on the inputs.
    constants: Sequence[Array] = ()  # Arrays that backward was given and that cannot.
    handed: Sequence[weakref.ref[Array]] = ()

    def __init__(self, owner: Any, inputs: Sequence[TensorType]) -> None:
        self.owner, self.inputs = owner, inputs
        self.before = self.after = vars(owner).copy()

    def finish(self, arrays: Sequence[Array]) -> None:
        """Note the inputs and outputs that forward had, and what it left on the object."""
        self.after = vars(self.owner).copy()
        self.handed = list(map(weakref.ref, arrays))

    def kept_numbers(self) -> bool:
        """Whether forward may have left values on the object that no gradient can follow."""
        new = [
            item
            for key, item in self.after.items()
            if item is not self.before.get(key) or isinstance(item, list | dict)
        ]
        return any(isinstance(leaf, numpy.ndarray | numpy.inexact | float) for leaf in leaves(new))


class _Witness(Capture):
    """Watches a backward for values that may depend on the inputs without the tape knowing."""

    def constant(self, array: Array, origin: Any) -> None:
        if isinstance(origin, numpy.ndarray | numpy.generic):
            self.abandon("it uses NumPy values")
        super().constant(array, origin)

    def is_computed_from(self, arrays: Sequence[Array], known: set[Value]) -> bool:
        nodes = schedule([self.value(array) for array in arrays], known)
        return self.refusal is None and not any(node.op is INPUT for node in nodes)


_UNTRACEABLE = "it may use values that forward kept, or other arrays than those it is given"
Backward = Callable[[Invocation, list[Array], list[Array]], list[Array]]


def backward_op(
    name: str, backward: Backward, heads: int, places: Sequence[int], is_complex: bool = True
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
        return list(map(settled_data, call_unobserved(run, kept.item(), arrays)))

    def recorded(kept: Array, *arrays: Array) -> list[Array]:
        invocation, witness = kept.data.item(), _Witness()
        for array in arrays:
            witness.value(array)
        # An array that forward put aside is the same variable as the one that backward is given.
        for place, array in zip(places, arrays[heads:], strict=True):
            if (earlier := invocation.handed[place]()) is not None:
                earlier.entry = array.entry
                witness.value(earlier)
        known = set(witness.inputs.values())
        with changed(tracer=witness):
            grads = run(invocation, list(arrays))
            known.update(map(witness.value, invocation.constants))
            is_traceable = not witness.refusal and witness.is_computed_from(grads, known)
        if not is_traceable or invocation.kept_numbers():
            why = witness.refusal.reason if witness.refusal else _UNTRACEABLE
            raise MissingGradientError(
                f"{name} has no second derivative, because in its backward {why}. Write backward "
                "in opgraft ops on the inputs and outputs alone"
            )
        return grads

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
