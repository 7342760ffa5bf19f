"""Choosing how an op runs on sparse operands.

The choice rests on types, attributes and scalar operands, never on an array's values. Running and
type inference both make it here, so they agree on how a result is stored.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numpy

from opgraft._core.dim import is_static, may_equal
from opgraft._core.errors import called_operator, warn_once
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.state import state
from opgraft._core.types import SCALARS, Attrs, Tensor

DENSE: Final = "default"


class SparseKernel(NamedTuple):
    """Computes an op for one combination of storage types."""

    run: Callable[..., Any]
    stype: str = DENSE  # Of the result.
    in_place: Callable[..., Any] | None = None  # As `Op.in_place`.


def any_storage(*_operands: Tensor, **_attrs: Any) -> None:
    """The `Op.sparse` of an op whose own kernel and type rule deal with sparse operands."""


def dense_only(*_operands: Tensor, **_attrs: Any) -> None:
    """The `Op.sparse` of an opaque op that must be given dense operands."""


def takes_any_storage(op: Op) -> bool:
    """Whether `op` gets sparse data as it is. Operators from outside do, unless they decline."""
    if op.sparse is not None:
        return op.sparse is any_storage
    return bool(op.opaque or op.effects) and BUILT_IN.get(op.name) is not op


def stype_of(operand: Tensor) -> str:
    return "scalar" if type(operand) in SCALARS else getattr(operand, "stype", DENSE)


def is_sparse(operand: Tensor) -> bool:
    return getattr(operand, "stype", DENSE) != DENSE


def stored_as(x: Tensor, stype: str) -> Tensor:
    """`x` itself if it is stored that way already."""
    return x if stype_of(x) == stype else BUILT_IN["cast_storage"](x, stype=stype)


def choose(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> SparseKernel | None:
    """The kernel for operands, or their types, of which some are sparse; None if there is none."""
    kernel = None if op.sparse is None else op.sparse(*operands, **attrs)
    if kernel is None and op.elementwise and _keeps_zeros(op, operands, attrs):
        stype = next(x.stype for x in operands if is_sparse(x))
        return SparseKernel(functools.partial(_on_stored_entries, op), stype)
    return kernel


def kernel_for(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Callable[..., Any]:
    """What computes `op` on operands of these types, one way or another, without a warning."""
    if takes_any_storage(op):
        return op.kernel
    kernel = choose(op, operands, attrs)
    return functools.partial(on_dense_copies, op) if kernel is None else kernel.run


def run_sparse(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Any:
    """Apply `op` to raw data, some of it sparse."""
    if takes_any_storage(op):
        return op.kernel(*operands, **attrs)
    if (kernel := choose(op, operands, attrs)) is not None:
        return kernel.run(*operands, **attrs)
    result = on_dense_copies(op, *operands, **attrs)
    warn_of_dense_copy(op)
    return result


def warn_of_dense_copy(op: Op) -> None:
    if not state.differentiating:  # The user wrote no gradient rule, so can change none.
        warn_once(
            f"{called_operator() or op.name} has no sparse kernel for this call, so it works on a "
            "dense copy; convert with tostype('default') first if that is what you want"
        )


def on_dense_copies(op: Op, /, *operands: Tensor, **attrs: Any) -> Any:
    """The general path, which serves every op."""
    return op.kernel(*[x.dense() if is_sparse(x) else x for x in operands], **attrs)


def _keeps_zeros(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> bool:
    """Whether the arrays are all stored alike, and `op` gives zero where they all are zero."""
    first, *others = (x for x in operands if type(x) not in SCALARS)
    if not is_static(*attrs.values()) or not all(may_be_alike(first, x) for x in others):
        return False
    zeros = [x if type(x) in SCALARS else numpy.zeros(1, x.dtype) for x in operands]
    with numpy.errstate(all="ignore"):
        return not op.multiple and not op.kernel(*zeros, **attrs).any()


def may_be_alike(x: Tensor, y: Tensor) -> bool:
    """False only if two arrays are known to differ in storage type or shape."""
    return stype_of(x) == stype_of(y) and x.ndim == y.ndim and all(map(may_equal, x.shape, y.shape))


def _on_stored_entries(op: Op, /, *operands: Tensor, **attrs: Any) -> Any:
    first, *others = filter(is_sparse, operands)
    if any(x.shape != first.shape for x in others):  # Variable lengths turned out to broadcast.
        return first.from_dense(on_dense_copies(op, *operands, **attrs))
    pattern = functools.reduce(lambda x, y: x.union(y), others, first)
    values = [pattern.gather(x) if is_sparse(x) else x for x in operands]
    return pattern.holding(op.kernel(*values, **attrs))
