"""Lengths that a classic symbol leaves to its users, as in `zeros((0, 8))` for a first state.

Such an array is empty at first, and so is what is computed from it. Each keeps a recipe for making
itself at any length, which is followed once an operator shows the length that it needs.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import MXNetError
from opgraft._core.state import unobserved
from opgraft._core.types import leaves, map_leaves
from opgraft._frontend.composition import Compute, named_arguments, positional, with_defaults
from opgraft._frontend.open_shapes import once_for_each_size
from opgraft._frontend.table import Arguments, Operator

_FILLS = ("_zeros", "_ones", "_full", "_random_uniform", "_random_normal")
_recipes: weakref.WeakKeyDictionary[Array, Callable[[Any], Array]] = weakref.WeakKeyDictionary()


def settling(
    operator: Operator, args: Sequence[Any], kwargs: dict[str, Any], compute: Compute
) -> Any:
    """`compute(args, kwargs)` for a symbol, with the open lengths that `operator` can settle."""
    is_fill, is_range = operator.name in _FILLS, operator.name == "_arange"
    if not (is_fill or is_range) and not (_recipes and any(map(_is_open, leaves([args, kwargs])))):
        return compute(args, kwargs)
    arguments = named_arguments(operator, args, kwargs)
    if is_fill and sum(map(_is_gap, leaves(arguments.get("shape")))) != 1:
        return compute(args, kwargs)

    if is_range and (not arguments.get("infer_range") or arguments.get("stop") is not None):
        return compute(args, kwargs)

    @once_for_each_size
    def made(length: Any) -> Any:
        if is_range:
            return compute(*positional(operator, _with_stop(operator, arguments, length)))
        filled = map_leaves(lambda x: _recipes[x](length) if _is_open(x) else x, arguments)
        if is_fill:
            filled["shape"] = map_leaves(lambda n: length if _is_gap(n) else n, filled["shape"])
        return compute(*positional(operator, filled))

    for length in _declared_lengths(operator, arguments):
        return made(length)
    if operator.refine is None:
        for actual, length in _neighbouring_lengths(arguments):
            # Broadcasting would let a batch of one pass for none.
            if actual == 1 or not _succeeds(compute, args, kwargs):
                return made(length)
    result = made(0) if is_range else compute(args, kwargs)
    for index, array in enumerate(leaves(result)):
        if type(array) is Array and 0 in array.actual_shape:
            _recipes[array] = functools.partial(lambda i, n: leaves(made(n))[i], index)
    return result


def _with_stop(operator: Operator, arguments: Arguments, length: Any) -> Arguments:
    """The arguments of an `arange` that has `length` elements."""
    given = with_defaults(operator, arguments)
    count = int(length) // given["repeat"]
    # Half a step short, so that rounding cannot add an element.
    return {**arguments, "stop": given["start"] + given["step"] * max(count - 0.5, 0)}


def _succeeds(compute: Compute, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        with unobserved():
            compute(args, kwargs)
    except (MXNetError, ValueError):
        return False
    return True


def _is_gap(length: Any) -> bool:
    return type(length) is int and length == 0


def _is_open(leaf: Any) -> bool:
    return type(leaf) is Array and leaf in _recipes


def _declared_lengths(operator: Operator, arguments: Arguments) -> Iterator[Any]:
    if operator.refine is None:
        return
    known = map_leaves(lambda x: None if _is_open(x) else x, dict(arguments))
    for name, shape in operator.refine(with_defaults(operator, known)).items():
        given: Any = arguments.get(name)
        if _is_open(given) and len(shape) == given.ndim:
            yield shape[given.actual_shape.index(0)]


def _neighbouring_lengths(arguments: Arguments) -> Iterator[tuple[int, Any]]:
    """How long other inputs of the same rank are along an open axis: now, and under a trace."""
    arrays = [leaf for leaf in leaves(dict(arguments)) if type(leaf) is Array]
    for array in filter(_is_open, arrays):
        axis = array.actual_shape.index(0)
        for other in arrays:
            if other.ndim == array.ndim and not _is_open(other):
                yield other.actual_shape[axis], other.shape[axis]
