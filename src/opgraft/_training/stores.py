"""The steps by which parameters are updated through a store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._core.errors import KindError
from opgraft._interface.base_array import BaseArray
from opgraft.kvstore import KVStoreBase, create
from opgraft.optimizer._updater import Updater

_Copies = Sequence[Sequence[BaseArray]]  # For each parameter, an array on each device.


def create_kvstore(
    kvstore: KVStoreBase | str | None, num_device: int, arg_params: object
) -> tuple[Any, bool]:
    """The store, or None if none is needed, and whether the optimizer runs in it."""
    if isinstance(kvstore, str):
        made = create(kvstore)
        kvstore = None if num_device == 1 and made.num_workers == 1 else made
    elif not isinstance(kvstore, KVStoreBase | None):
        raise KindError(f"kvstore must be a store, its kind or None, not {kvstore!r}")
    return kvstore, kvstore is not None and kvstore.is_capable(kvstore.OPTIMIZER)


def initialize_kvstore(
    kvstore: KVStoreBase,
    param_arrays: _Copies,
    arg_params: Mapping[str, BaseArray],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    for name, copies in zip(param_names, param_arrays, strict=False):
        kvstore.broadcast(name, arg_params[name], out=copies)


def update_params_on_kvstore(
    param_arrays: _Copies, grad_arrays: _Copies, kvstore: KVStoreBase, param_names: Sequence[str]
) -> None:
    due = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    grads, weights = ([x[i] for i in due] for x in (grad_arrays, param_arrays))
    kvstore.pushpull([param_names[i] for i in due], grads, out=weights)


def update_params(
    param_arrays: _Copies,
    grad_arrays: _Copies,
    updater: Updater,
    num_device: int,
    kvstore: KVStoreBase | None = None,
    param_names: Sequence[str] = (),
) -> None:
    """Sum the gradients in the store, if there is one, and update each device's copy."""
    due = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    if kvstore:
        for i in due:
            kvstore.pushpull(param_names[i], grad_arrays[i])
    for device in range(num_device if due else 0):
        grads, weights = ([x[i][device] for i in due] for x in (grad_arrays, param_arrays))
        updater([i * num_device + device for i in due], grads, weights)
