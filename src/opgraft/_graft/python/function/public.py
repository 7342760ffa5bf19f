"""`autograd.Function`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.errors import ArgumentError, KindError, MissingGradientError, describe
from opgraft._core.state import state
from opgraft._core.types import TensorType, leaves, may_broadcast_to
from opgraft._graft.python.function.call import call_function
from opgraft._graft.python.user_code import RETURNED_NOTHING, call_user
from opgraft._ops.shape import broadcast_to
from opgraft._symbol.composition import SymbolBase, on_arrays


class Function:
    """An operation with a gradient of your own: define `forward` and `backward`, then call it."""

    __module__ = "opgraft.autograd"
    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *args: Any) -> None:
        """Keep arrays, for `backward` to find in `saved_tensors`."""
        self.saved_tensors = args

    def forward(self, *inputs: Any) -> Any:
        """Compute an array or a tuple of arrays. Nothing is recorded here."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *output_grads: Any) -> Any:
        """The gradient of each input array, from that of each output. In a tuple, None is zeros."""
        raise MissingGradientError(f"{type(self).__name__} has no gradient; define its backward")

    def __call__(self, *inputs: object) -> Any:
        return on_arrays(self._apply, inputs, {})

    def _apply(self, *inputs: object) -> Handle | tuple[Handle, ...]:
        name = type(self).__name__
        if state.tracer is not None:
            for array in _within_reach(self):
                state.tracer.smuggle(array, name)
        is_numpy = any(x._is_numpy for x in inputs if isinstance(x, Handle))
        others = [None if isinstance(x, Handle) else (x,) for x in inputs]
        is_single: list[bool] = []

        def forward(arrays: list[Array]) -> list[Array]:
            supply = iter(arrays)
            given = [other[0] if other else wrap(next(supply), is_numpy) for other in others]
            result = call_user(name, self.forward, *given)
            is_single[:] = [not isinstance(result, tuple | list)]
            if not all(isinstance(x, Handle) for x in ([result] if is_single[0] else result)):
                raise KindError(f"forward of {name} must return opgraft arrays")
            return [x._array for x in ([result] if is_single[0] else result)]

        def backward(heads: list[Array], types: Sequence[TensorType]) -> list[Array]:
            result = call_user(name, self.backward, *(wrap(head, is_numpy) for head in heads))
            if result is None:
                raise KindError(f"backward of {name} {RETURNED_NOTHING}")
            grads = list(result) if isinstance(result, tuple | list) else [result]
            if len(grads) == len(others):
                grads = [grad for grad, other in zip(grads, others, strict=True) if not other]
            if len(grads) != len(types):
                raise ArgumentError(
                    f"backward of {name} gave {len(grads)} gradients for {len(types)} inputs"
                )
            return [_fitted(name, grad, kind) for grad, kind in zip(grads, types, strict=True)]

        arrays = [x._array for x in inputs if isinstance(x, Handle)]
        outputs = [
            wrap(array, is_numpy) for array in call_function(self, forward, backward, arrays)
        ]
        return outputs[0] if is_single[0] else tuple(outputs)


def _within_reach(function: Function) -> Iterator[Array]:
    """The arrays that its methods can see besides their arguments: attributes and closures."""
    reachable = list(vars(function).values())
    for method in function.forward, function.backward:
        for cell in getattr(method, "__closure__", None) or ():
            with suppress(ValueError):  # The variable has no value yet.
                reachable.append(cell.cell_contents)
    for leaf in leaves(reachable):
        if isinstance(leaf, Handle):
            yield leaf._array
        elif isinstance(leaf, SymbolBase):
            yield from (value for value in leaf._values or () if type(value) is Array)


def _fitted(name: str, grad: object, kind: TensorType) -> Array:
    if grad is None:
        return Array(Buffer(zeros_of(kind._replace(stype="default"))))
    array = as_array(grad, kind.dtype)
    if not may_broadcast_to(array.actual_shape, kind.shape):
        raise ArgumentError(f"backward of {name} gave {describe(array)} for {describe(kind)}")
    return broadcast_to(array, shape=kind.shape)
