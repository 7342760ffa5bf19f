"""Checkpoints with an array for each gate, which fused and unfused cells can both read."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft import model
from opgraft._formats.files import Path
from opgraft._interface.symbol import Symbol
from opgraft.base import _as_list
from opgraft.rnn._base import BaseRNNCell, Weights

Cells = BaseRNNCell | Sequence[BaseRNNCell]


def save_rnn_checkpoint(
    cells: Cells, prefix: Path, epoch: int, symbol: Symbol, arg_params: Weights, aux_params: Weights
) -> None:
    """`model.save_checkpoint`, with the weights of `cells` unpacked."""
    for cell in _as_list(cells):
        arg_params = cell.unpack_weights(arg_params)
    model.save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(cells: Cells, prefix: Path, epoch: int) -> tuple[Symbol, Weights, Weights]:
    """`model.load_checkpoint`, with the weights of `cells` packed."""
    symbol, arg_params, aux_params = model.load_checkpoint(prefix, epoch)
    for cell in _as_list(cells):
        arg_params = cell.pack_weights(arg_params)
    return symbol, arg_params, aux_params


def do_rnn_checkpoint(cells: Cells, prefix: Path, period: int = 1) -> Callable[..., None]:
    """An `epoch_end_callback` that calls `save_rnn_checkpoint` after every `period` epochs."""

    def save(epoch: int, sym: Symbol, arg: Weights, aux: Weights) -> None:
        if (epoch + 1) % max(1, int(period)) == 0:
            save_rnn_checkpoint(cells, prefix, epoch + 1, sym, arg, aux)

    return save
