"""MXNet's calls for mixed-precision training. Here they leave a model in full precision."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from opgraft._core.device import Device
from opgraft._core.errors import warn_once

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = [
    "convert_bucketing_module",
    "convert_hybrid_block",
    "convert_model",
    "convert_symbol",
    "init",
    "init_trainer",
    "scale_loss",
    "unscale",
]

_Loss = TypeVar("_Loss")
_Model = TypeVar("_Model")
_Array = TypeVar("_Array")
_Ops = Sequence[object] | None

_amp_initialized = False  # GluonNLP asks this to learn whether its masks must fit in float16.


def init(target_dtype: DTypeLike = "float16", *op_lists: object, **named_op_lists: object) -> None:
    """Warn that no operator is narrowed."""
    warn_once(f"opgraft has no automatic mixed precision; nothing is cast to {target_dtype}")


def init_trainer(optimizer_or_trainer: object) -> None:
    """Fix the trainer's loss scale at 1, which is right for full precision."""
    # Packages log these, and save them with a checkpoint.
    scaler = SimpleNamespace(loss_scale=1.0, _loss_scale=1.0, _next_loss_scale=1.0, _unskipped=0)
    vars(optimizer_or_trainer)["_amp_loss_scaler"] = scaler


@contextmanager
def scale_loss(loss: _Loss, optimizer_or_trainer: object) -> Iterator[_Loss]:
    """The loss, or the list of losses, under a scale of 1."""
    yield loss


def unscale(optimizer_or_trainer: object) -> None:
    """Undo the loss scale, which is 1, in the gradients."""


def convert_symbol(
    sym: _Model,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: _Ops = None,
    fp32_ops: _Ops = None,
    conditional_fp32_ops: _Ops = None,
    excluded_sym_names: Sequence[str] | None = None,
    data_names: Sequence[str] | None = None,
    cast_optional_params: bool = False,
) -> _Model:
    """The symbol as it is, with the warning of `init`."""
    init(target_dtype)
    return sym


def convert_model(
    sym: _Model,
    arg_params: Mapping[str, _Array],
    aux_params: Mapping[str, _Array],
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: _Ops = None,
    fp32_ops: _Ops = None,
    conditional_fp32_ops: _Ops = None,
    excluded_sym_names: Sequence[str] | None = None,
    cast_optional_params: bool = False,
) -> tuple[_Model, dict[str, _Array], dict[str, _Array]]:
    """The symbol and its parameters as they are, with the warning of `init`."""
    init(target_dtype)
    return sym, dict(arg_params), dict(aux_params)


def convert_hybrid_block(
    block: Any,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: _Ops = None,
    fp32_ops: _Ops = None,
    conditional_fp32_ops: _Ops = None,
    excluded_sym_names: Sequence[str] | None = None,
    ctx: Device | None = None,
    cast_optional_params: bool = False,
    *,
    device: Device | None = None,
) -> Any:
    """A copy of the block, on the device if one is given, with the warning of `init`."""
    init(target_dtype)
    converted = copy.deepcopy(block)
    if ctx or device:
        converted.reset_ctx(ctx or device)
    return converted


def convert_bucketing_module(
    bucketing_mod: _Model,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: _Ops = None,
    fp32_ops: _Ops = None,
    conditional_fp32_ops: _Ops = None,
    excluded_sym_names: Sequence[str] | None = None,
    cast_optional_params: bool = False,
) -> _Model:
    """The module as it is, with the warning of `init`."""
    init(target_dtype)
    return bucketing_mod
