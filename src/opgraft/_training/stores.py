"""The steps by which parameters are updated through a store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._core.errors import KindError
from opgraft.kvstore import KVStoreBase, create

_Copies = Sequence[Sequence[Any]]  # For each parameter, an array on each device.


def create_kvstore(kvstore: Any, num_device: int, arg_params: Any) -> tuple[Any, bool]:
    """The store, or None if none is needed, and whether the optimizer runs in it."""
    if isinstance(kvstore, str):
        made = create(kvstore)
        kvstore = None if num_device == 1 and made.num_workers == 1 else made
    elif not isinstance(kvstore, KVStoreBase | None):
        raise KindError(f"kvstore must be a store, its kind or None, not {kvstore!r}")
    return kvstore, kvstore is not None and kvstore.is_capable(kvstore.OPTIMIZER)


def initialize_kvstore(
    kvstore: Any,
    param_arrays: _Copies,
    arg_params: Mapping[str, Any],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    for name, copies in zip(param_names, param_arrays, strict=False):
        kvstore.broadcast(name, arg_params[name], out=copies)


def update_params_on_kvstore(
    param_arrays: _Copies, grad_arrays: _Copies, kvstore: Any, param_names: Sequence[str]
) -> None:
    due = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    names, grads, weights = ([x[i] for i in due] for x in (param_names, grad_arrays, param_arrays))
    kvstore.pushpull(names, grads, out=weights)


def update_params(
    param_arrays: _Copies,
    grad_arrays: _Copies,
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Sequence[str] = (),
) -> None:
    """Sum the gradients in the store, if there is one, and update each device's copy."""
    due = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    for i in due if kvstore else ():
        kvstore.pushpull(param_names[i], grad_arrays[i])
    for device in range(num_device if due else 0):
        grads, weights = ([x[i][device] for i in due] for x in (grad_arrays, param_arrays))
        updater([i * num_device + device for i in due], grads, weights)
