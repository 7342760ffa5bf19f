"""Recording operations and differentiating them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from opgraft import _interface  # noqa: F401  (It has the classes of the arrays handed out.)
from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.promotion import as_array
from opgraft._core import backward as _backward
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError, describe
from opgraft._core.state import changed, recording, state
from opgraft._graft.python.function.public import Function
from opgraft._symbol.composition import symbol_of
from opgraft._symbol.from_tape import port_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from opgraft._interface.base_array import BaseArray
    from opgraft._interface.symbol import Symbol

__all__ = [
    "Function",
    "backward",
    "get_symbol",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]


def record(train_mode: bool = True) -> AbstractContextManager[None]:
    """A scope whose operations can be differentiated."""
    return recording(training=train_mode)


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    """A scope whose operations are not recorded."""
    return changed(recording=False, training=train_mode)


def train_mode() -> AbstractContextManager[None]:
    """A scope in which layers such as Dropout act as in training."""
    return changed(training=True)


def predict_mode() -> AbstractContextManager[None]:
    """A scope in which layers such as Dropout act as in prediction."""
    return changed(training=False)


def is_recording() -> bool:
    return state.recording


def is_training() -> bool:
    return state.training


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off in this thread, and return what it was."""
    before, state.recording = state.recording, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off in this thread, and return what it was."""
    before, state.training = state.training, bool(train_mode)
    return before


def mark_variables(
    variables: BaseArray | Sequence[BaseArray],
    gradients: BaseArray | Sequence[BaseArray],
    grad_reqs: str | Sequence[str] = "write",
) -> None:
    """Make arrays variables whose gradients go to the given arrays."""
    arrays, grads = _arrays(variables, "variables"), _arrays(gradients, "gradients")
    requests = [grad_reqs] * len(arrays) if isinstance(grad_reqs, str) else grad_reqs
    if not len(arrays) == len(grads) == len(requests):
        raise ArgumentError("there must be one gradient and one grad_req for each variable")
    for array, target, request in zip(arrays, grads, requests, strict=True):
        _backward.mark_variable(array, target, request)


def backward(
    heads: BaseArray | Sequence[BaseArray],
    head_grads: ArrayLike | Sequence[ArrayLike | None] | None = None,
    retain_graph: bool = False,
    train_mode: bool = True,
) -> None:
    """Write or add, to `x.grad`, the gradient of each variable behind `heads`."""
    _backward.backward(*_heads(heads, head_grads), retain_graph=retain_graph, train_mode=train_mode)


def grad(
    heads: BaseArray | Sequence[BaseArray],
    variables: BaseArray | Sequence[BaseArray],
    head_grads: ArrayLike | Sequence[ArrayLike | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[BaseArray]:
    """A list of the gradients of `heads`, one for each of `variables`, even if there is only one.

    Every `x.grad` stays as it is. With `create_graph` they can be differentiated in their turn.
    """
    arrays = _arrays(variables, "variables")
    grads = _backward.gradients(
        *_heads(heads, head_grads),
        arrays,
        retain_graph=create_graph if retain_graph is None else retain_graph,
        create_graph=create_graph,
        train_mode=train_mode,
    )
    results = []
    for position, (handle, result) in enumerate(zip(_listed(variables), grads, strict=True)):
        if result is None:
            raise ArgumentError(
                f"the heads do not depend on variable {position}, {describe(handle._array)}. Call "
                "attach_grad() on it, then compute them from it inside autograd.record()"
            )
        results.append(wrap(result, handle._is_numpy))
    return results


def get_symbol(x: BaseArray) -> Symbol:
    """The recorded computation of `x`, as a symbol of primitive operators, which cannot be saved.

    Each array that went into it is a variable of fixed shape: `var0`, `var1`, in the order of use.
    """
    (array,) = _arrays(x, "x")
    return symbol_of([port_of(array)], x._is_numpy)


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _arrays(given: BaseArray | Sequence[BaseArray], what: str) -> list[Array]:
    if not _listed(given) or not all(isinstance(each, Handle) for each in _listed(given)):
        raise KindError(f"{what} must be an opgraft array, or a list of them")
    return [each._array for each in _listed(given)]


def _heads(
    heads: BaseArray | Sequence[BaseArray],
    head_grads: ArrayLike | Sequence[ArrayLike | None] | None,
) -> tuple[list[Array], list[Array | None]]:
    arrays = _arrays(heads, "heads")
    grads = [None] * len(arrays) if head_grads is None else _listed(head_grads)
    return arrays, [None if each is None else as_array(each) for each in grads]
