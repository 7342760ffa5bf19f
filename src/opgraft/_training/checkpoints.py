"""Checkpoints of a symbol and its parameters."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from opgraft import _interface  # noqa: F401  (It has the classes of the arrays handed out.)
from opgraft._arrays import files as array_file
from opgraft._arrays.mode import mode
from opgraft._export.mxnet.graphs import load as load_symbol
from opgraft._formats import checkpoint
from opgraft._formats.files import FormatError, Path
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol

_Params = dict[str, BaseArray]


def save_checkpoint(
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, BaseArray],
    aux_params: Mapping[str, BaseArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write `prefix-symbol.json`, unless `symbol` is None, and `prefix-0007.params` for epoch 7."""
    path = checkpoint.epoch_path(prefix, epoch)
    if symbol is None:
        write_params(path, arg_params, aux_params)
    else:
        with checkpoint.saving(prefix, epoch, symbol.tojson()) as file:
            array_file.write_binary(file, with_roles(arg_params, aux_params), mode.shape)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: Path, epoch: int) -> tuple[_Params, _Params]:
    """The arguments and the auxiliary states of a checkpoint, each by name."""
    return read_params(checkpoint.epoch_path(prefix, epoch))


def load_checkpoint(prefix: Path, epoch: int) -> tuple[Symbol, _Params, _Params]:
    """The symbol of a checkpoint, and what `load_params` gives."""
    return load_symbol(checkpoint.symbol_path(prefix)), *load_params(prefix, epoch)


def write_params(
    path: Path, args: Mapping[str, BaseArray], states: Mapping[str, BaseArray]
) -> None:
    array_file.save(path, with_roles(args, states))


def with_roles(args: Mapping[str, BaseArray], states: Mapping[str, BaseArray]) -> _Params:
    groups = {"arg": args, "aux": states}
    return {f"{kind}:{name}": x for kind, group in groups.items() for name, x in group.items()}


def read_params(path: Path) -> tuple[_Params, _Params]:
    saved = array_file.load(path) or {}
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
