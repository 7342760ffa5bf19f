"""Checkpoints of a symbol and its parameters, and the steps by which a module updates them."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opgraft import kvstore as _kvstore
from opgraft._arrays import files as _array_file
from opgraft._arrays.mode import mode as _mode
from opgraft._core.errors import KindError
from opgraft._export.mxnet.graphs import load as _load_symbol
from opgraft._formats import checkpoint as _checkpoint
from opgraft._formats.files import FormatError, Path

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]  # noqa: F822

_Params = dict[str, Any]
_Copies = Sequence[Sequence[Any]]  # For each parameter, an array on each device.


def __getattr__(name: str) -> Any:
    if name == "FeedForward":  # It is built on `module`, which needs this one.
        return importlib.import_module("opgraft.module._feed_forward").FeedForward
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), "FeedForward"})


class BatchEndParam(NamedTuple):
    """What a callback is given after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def save_checkpoint(
    prefix: Path,
    epoch: int,
    symbol: Any,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    remove_amp_cast: bool = True,
) -> None:
    """Write `prefix-symbol.json`, unless `symbol` is None, and `prefix-0007.params` for epoch 7."""
    path = _checkpoint.epoch_path(prefix, epoch)
    if symbol is None:
        _write_params(path, arg_params, aux_params)
    else:
        with _checkpoint.saving(prefix, epoch, symbol.tojson()) as file:
            _array_file.write_binary(file, _with_roles(arg_params, aux_params), _mode.shape)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: Path, epoch: int) -> tuple[_Params, _Params]:
    """The arguments and the auxiliary states of a checkpoint, each by name."""
    return _read_params(_checkpoint.epoch_path(prefix, epoch))


def load_checkpoint(prefix: Path, epoch: int) -> tuple[Any, _Params, _Params]:
    """The symbol of a checkpoint, and what `load_params` gives."""
    return _load_symbol(_checkpoint.symbol_path(prefix)), *load_params(prefix, epoch)


def _write_params(path: Path, args: Mapping[str, Any], states: Mapping[str, Any]) -> None:
    _array_file.save(path, _with_roles(args, states))


def _with_roles(args: Mapping[str, Any], states: Mapping[str, Any]) -> _Params:
    groups = {"arg": args, "aux": states}
    return {f"{kind}:{name}": x for kind, group in groups.items() for name, x in group.items()}


def _read_params(path: Path) -> tuple[_Params, _Params]:
    saved = _array_file.load(path) or {}
    if not isinstance(saved, dict) or not all(":" in key for key in saved):
        raise FormatError(
            f"cannot load {path}: a checkpoint's names begin with arg: or aux:. Read a file from "
            "save_parameters with the block's load_parameters, and any other with nd.load"
        )
    args, states = (
        {key.removeprefix(kind): x for key, x in saved.items() if key.startswith(kind)}
        for kind in ("arg:", "aux:")
    )
    return args, states


def _create_kvstore(kvstore: Any, num_device: int, arg_params: Any) -> tuple[Any, bool]:
    """The store, or None if none is needed, and whether the optimizer runs in it."""
    if isinstance(kvstore, str):
        made = _kvstore.create(kvstore)
        kvstore = None if num_device == 1 and made.num_workers == 1 else made
    elif not isinstance(kvstore, _kvstore.KVStoreBase | None):
        raise KindError(f"kvstore must be a store, its kind or None, not {kvstore!r}")
    return kvstore, kvstore is not None and kvstore.is_capable(kvstore.OPTIMIZER)


def _initialize_kvstore(
    kvstore: Any,
    param_arrays: _Copies,
    arg_params: Mapping[str, Any],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    for name, copies in zip(param_names, param_arrays, strict=False):
        kvstore.broadcast(name, arg_params[name], out=copies)


def _update_params_on_kvstore(
    param_arrays: _Copies, grad_arrays: _Copies, kvstore: Any, param_names: Sequence[str]
) -> None:
    due = [i for i, grads in enumerate(grad_arrays) if grads[0] is not None]
    names, grads, weights = ([x[i] for i in due] for x in (param_names, grad_arrays, param_arrays))
    kvstore.pushpull(names, grads, out=weights)


def _update_params(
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


def _multiple_callbacks(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """Call a function, or each in a list; None is none."""
    for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
        if callback is not None:
            callback(*args, **kwargs)
