"""Each op's `batch` rule: the op on many examples at once.

Every operand has a further first axis. It is of length 1 in those that all examples share.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.op import BUILT_IN, Op
from opgraft._core.types import Tensor, with_axis
from opgraft._ops.chain import times
from opgraft._ops.create import iota
from opgraft._ops.elementwise import multiply
from opgraft._ops.gather import scatter_add, scatter_along_axis, take, take_along_axis
from opgraft._ops.index import ALL, ARRAY, Key, embed, getitem, setitem
from opgraft._ops.linalg.products import linear, matmul
from opgraft._ops.shape import along, broadcast_to, move_axis, reshape, swap_axes, transpose
from opgraft._ops.special import SPECIAL
from opgraft._ops.special.differences import in_exponent, in_shape

Rule = Callable[..., Any]


def _is_shared(x: Tensor) -> bool:
    return type(x.shape[0]) is int and x.shape[0] == 1


def _count(operands: Sequence[Tensor]) -> Any:
    return next((x.shape[0] for x in operands if not _is_shared(x)), 1)


def _for_each(*operands: Tensor) -> list[Tensor]:
    """The operands, with a shared one repeated for every example."""
    count = _count(operands)
    return [broadcast_to(x, shape=(count, *x.shape[1:])) if _is_shared(x) else x for x in operands]


def _single(x: Tensor) -> Tensor:
    return reshape(x, shape=x.shape[1:])


def _with_rank(x: Tensor, ndim: int) -> Tensor:
    ones = (1,) * (ndim - x.ndim)
    return reshape(x, shape=(x.shape[0], *ones, *x.shape[1:])) if ones else x


def broadcasting(op: Op, *operands: Tensor, **attrs: Any) -> Any:
    """For an op that broadcasts over leading axes."""
    ndim = max(x.ndim for x in operands)
    return op(*(_with_rank(x, ndim) for x in operands), **attrs)


def _alike(op: Op, *operands: Tensor, **attrs: Any) -> Any:
    return op(*_for_each(*operands), **attrs)


def along_axes(op: Op, *operands: Tensor, **attrs: Any) -> Any:
    if "axis" in attrs:
        return _alike(op, *operands, **{**attrs, "axis": attrs["axis"] + 1})
    return _alike(op, *operands, **{**attrs, "axes": tuple(a + 1 for a in attrs["axes"])})


def _of_images(op: Op, *operands: Tensor, **attrs: Any) -> Any:
    """For a layer whose first axis counts images anyway. A convolution's weight must be shared."""
    weights = operands[1:] if op.name.startswith("conv") else ()
    if not all(map(_is_shared, weights)):
        return NotImplemented
    images = _for_each(*operands[: len(operands) - len(weights)])
    count, each = images[0].shape[:2]
    merged = (reshape(x, shape=(count * each, *x.shape[2:])) for x in images)
    result = op(*merged, *map(_single, weights), **attrs)
    return reshape(result, shape=(count, each, *result.shape[1:]))


def _matmul(_: Op, a: Tensor, b: Tensor, **attrs: Any) -> Tensor:
    """One large product is far quicker than a stack of small ones."""
    if a.shape[-1] == 1:
        return broadcasting(times if attrs.get("zero_wins") else multiply, a, b)
    if _is_shared(b) and b.ndim == 3:
        rows = reshape(a, shape=(math.prod(a.shape[:-1]), a.shape[-1]))
        return reshape(matmul(rows, _single(b), **attrs), shape=(*a.shape[:-1], b.shape[-1]))
    if _is_shared(a) and a.ndim == 3:
        return swap_axes(_matmul(matmul, swap_axes(b), swap_axes(a), **attrs))
    return broadcasting(matmul, a, b, **attrs)


def _spread(positions: Tensor, like: Tensor, axis: int) -> Tensor:
    """Each example's positions as one axis, for `take_along_axis` of arrays like `like`."""
    lengths = with_axis((1,) * like.ndim, axis + 1, math.prod(positions.shape[1:]))
    return reshape(positions, shape=(positions.shape[0], *lengths[1:]))


def _take(_: Op, x: Tensor, positions: Tensor, *, axis: int) -> Tensor:
    if _is_shared(positions):
        return take(x, _single(positions), axis=axis + 1)
    if _is_shared(x):
        return move_axis(take(_single(x), positions, axis=axis), axis, 0)
    taken = take_along_axis(x, _spread(positions, x, axis), axis=axis + 1)
    return reshape(taken, shape=with_axis(x.shape, axis + 1, *positions.shape[1:]))


def _scatter_add(_: Op, updates: Tensor, positions: Tensor, *, axis: int, length: int) -> Tensor:
    if _is_shared(positions):
        return scatter_add(updates, _single(positions), axis=axis + 1, length=length)
    updates, positions = _for_each(updates, positions)
    inner = updates.shape[axis + positions.ndim :]
    lines = reshape(
        updates, shape=(*updates.shape[: axis + 1], math.prod(positions.shape[1:]), *inner)
    )
    places = broadcast_to(_spread(positions, lines, axis), shape=lines.shape)
    return scatter_along_axis(lines, places, axis=axis + 1, length=length)


def _keyed(x: Tensor, arrays: Sequence[Tensor], key: Key) -> tuple[list[Tensor], Key] | None:
    """The same for every example's array. Index arrays must come first, for the axes to stay."""
    if not arrays:
        return [], (ALL, *key)
    rest = key[len(arrays) :]
    if any(item is not None and not isinstance(item, slice) for item in rest):
        return None
    ndim = max(array.ndim for array in arrays)
    examples = along(iota.beside(x, length=_count([x, *arrays])), 0, ndim)
    return [examples, *(_with_rank(array, ndim) for array in arrays)], (ARRAY, *key)


def _setitem(_: Op, x: Tensor, part: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    x = _for_each(x, part, *arrays)[0]
    if (keyed := _keyed(x, arrays, key)) is None:
        return NotImplemented
    ndim = max((array.ndim for array in arrays), default=1)
    ndim += sum(item is None or isinstance(item, slice) for item in key)
    return setitem(x, _with_rank(part, ndim), *keyed[0], key=keyed[1])


def _embed(_: Op, part: Tensor, *arrays: Tensor, key: Key, shape: Any) -> Tensor:
    part = _for_each(part, *arrays)[0]
    if (keyed := _keyed(part, arrays, key)) is None:
        return NotImplemented
    return embed(part, *keyed[0], key=keyed[1], shape=(part.shape[0], *shape))


def _getitem(_: Op, x: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    return NotImplemented if arrays else getitem(x, key=(ALL, *key))


def _sum_to(op: Op, x: Tensor, *, shape: Any) -> Tensor:
    total = op(x, shape=(x.shape[0], *[1] * (x.ndim - 1 - len(shape)), *shape))
    return reshape(total, shape=(x.shape[0], *shape))


def _reshape(_: Op, x: Tensor, *, shape: Any) -> Tensor:
    rest = math.prod(x.shape[1:]) // max(math.prod(n for n in shape if n != -1), 1)
    return reshape(x, shape=(x.shape[0], *(rest if n == -1 else n for n in shape)))


_RULES: dict[str, Rule] = {
    "identity stop_gradient detach overwrite reinterpret cholesky_pull": _alike,
    """sum wide_sum mean max classic_max min classic_min peak prod argmax argmin cumsum cumprod
    recurrence softmax log_softmax fft rfft irfft argsort in_order concatenate narrow split cut
    unstack take_along_axis scatter_along_axis""": along_axes,
    """relu sigmoid softplus diagonal inv triangular_inverse solve slogdet det cofactors
    cofactors_slope cholesky qr eigh eigvalsh svd svdvals""": broadcasting,
    "sliding_dot": lambda op, x, window, **how: (
        op(x, window, **how) if _is_shared(window) else NotImplemented
    ),
    "conv conv_transposed sum_pool sum_unpool max_pool max_unpool max_select": _of_images,
    "reshape": _reshape,
    "transpose": lambda _, x, *, axes: transpose(x, axes=(0, *(axis + 1 for axis in axes))),
    "broadcast_to": lambda op, x, *, shape: op(
        _with_rank(x, len(shape) + 1), shape=(x.shape[0], *shape)
    ),
    "sum_to": _sum_to,
    "matmul": _matmul,
    "linear": lambda _, x, weight: _matmul(linear, x, swap_axes(weight)),
    "take": _take,
    "scatter_add": _scatter_add,
    "getitem": _getitem,
    "setitem": _setitem,
    "embed": _embed,
}
for _op in *BUILT_IN.values(), *SPECIAL.values(), in_shape, in_exponent:
    _op.batch = broadcasting if _op.elementwise else None
for _names, _rule in _RULES.items():
    for _name in _names.split():
        BUILT_IN[_name].batch = _rule
