"""Einstein summation, as diagonals, sums, transposes and matrix products."""

from __future__ import annotations

import itertools
import math
import operator
import string
from collections import Counter
from collections.abc import Collection, Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import as_array, as_numeric, filled, result_type
from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import BOOL, INT64, as_dtype
from opgraft._core.views import viewed
from opgraft._operators.table import Nested, numeric
from opgraft._ops.elementwise import astype, identity
from opgraft._ops.linalg.matrices import diagonal
from opgraft._ops.linalg.products import matmul
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import broadcast_to, reshape, transpose
from opgraft._ops.widening import widened

Label = str | int  # A letter, or for an axis under an ellipsis its position from the ellipsis' end.
Subscript = list[str | EllipsisType]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class _Term(NamedTuple):
    """An array with a label for each axis."""

    array: Array
    labels: tuple[Label, ...]

    @property
    def lengths(self) -> dict[Label, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))

    def arranged(self, *groups: Sequence[Label]) -> Array:
        """The array with one axis for each group of labels. Those it lacks have length 1."""
        labels = [label for group in groups for label in group if label in self.labels]
        order, array = tuple(map(self.labels.index, labels)), self.array
        if list(order) != sorted(order):
            array = transpose(array, axes=order)
        if len(labels) == len(groups) and all(len(group) == 1 for group in groups):
            return array
        lengths = self.lengths
        shape = (math.prod(lengths.get(label, 1) for label in group) for group in groups)
        return reshape(array, shape=tuple(shape))

    def ordered(self, labels: Sequence[Label]) -> Array:
        return self.arranged(*([label] for label in labels))


@numeric(gives_views=True)
def einsum(
    *operands: Nested,
    dtype: DTypeLike = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: object = False,
) -> Array:
    """Sums of products over labelled axes, as in `einsum("ij,jk->ik", a, b)`.

    Operands are always contracted in pairs, cheapest first, whatever `optimize` says.
    """
    values, subscripts, result = _parse(operands)
    values = [as_numeric(value) for value in values]
    common = result_type(*values)
    if dtype is not None and not numpy.can_cast(common, as_dtype(dtype), casting):
        raise KindError(f"{common} cannot become {as_dtype(dtype)} under casting={casting!r}")
    common = common if dtype is None else as_dtype(dtype)
    arrays = [as_array(x, common) for x in values]
    if len(arrays) == 1 and arrays[0].ndim and dtype is None:
        own = _labels(subscripts[0], arrays[0].ndim)
        if set(kept := _result_labels(result, [_Term(arrays[0], own)])) == set(own):
            return viewed(lambda x: _without_repeats(_Term(x, own)).ordered(kept), arrays[0])
    arrays = [astype(x, INT64) if common == BOOL else widened(x) for x in arrays]
    terms = [
        _Term(array, _labels(subscript, array.ndim))
        for array, subscript in zip(arrays, subscripts, strict=True)
    ]
    return astype(_contract(terms, _result_labels(result, terms)), common)


# Reading the subscripts.


def _parse(operands: Sequence[Any]) -> tuple[Sequence[Any], list[Subscript], Subscript | None]:
    """The operands proper, their subscripts, and the result's if it is given."""
    if len(operands) < 2:
        raise ArgumentError("give subscripts and at least one operand")
    if not isinstance(operands[0], str):
        result = _from_sublist(operands[-1]) if len(operands) % 2 else None
        return operands[:-1:2], [_from_sublist(each) for each in operands[1::2]], result
    given, arrow, wanted = operands[0].replace(" ", "").partition("->")
    subscripts = [_from_text(each) for each in given.split(",")]
    if len(subscripts) != len(operands) - 1:
        raise ArgumentError(
            f"{operands[0]!r} describes {len(subscripts)} operands, not {len(operands) - 1}"
        )
    return operands[1:], subscripts, _from_text(wanted) if arrow else None


def _from_text(text: str) -> Subscript:
    before, dots, after = text.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise ArgumentError(f"a subscript has letters and at most one '...', unlike {text!r}")
    return [*before, ..., *after] if dots else [*before]


def _from_sublist(sublist: Sequence[int | EllipsisType]) -> Subscript:
    if not all(item is ... or 0 <= operator.index(item) < len(_LETTERS) for item in sublist):
        raise ArgumentError(f"a sublist has numbers from 0 to 51 or Ellipsis, unlike {sublist}")
    return _from_text("".join("..." if item is ... else _LETTERS[item] for item in sublist))


def _expanded(subscript: Subscript, hidden: int) -> tuple[Label, ...]:
    groups = (range(-hidden, 0) if item is ... else [item] for item in subscript)
    return tuple(itertools.chain(*groups))


def _labels(subscript: Subscript, ndim: int) -> tuple[Label, ...]:
    labels = _expanded(subscript, ndim - len(subscript) + 1)
    if len(labels) != ndim:
        text = "".join("..." if item is ... else item for item in subscript)
        raise ArgumentError(f"the subscript {text!r} does not fit an operand of {ndim} dimensions")
    return labels


def _result_labels(subscript: Subscript | None, terms: Sequence[_Term]) -> tuple[Label, ...]:
    counts = Counter(label for term in terms for label in term.labels)
    hidden = sum(isinstance(label, int) for label in counts)
    if subscript is None:
        single = (label for label, n in counts.items() if n == 1 and isinstance(label, str))
        subscript = [..., *sorted(single)]
    if hidden and ... not in subscript:
        raise ArgumentError("the operands have axes under '...', so the result needs '...' too")
    labels = _expanded(subscript, hidden)
    if len(set(labels)) < len(labels) or not counts.keys() >= set(labels):
        raise ArgumentError("each letter of the result must be an operand's, and appear only once")
    return labels


# Contracting.

_SOME_LENGTH = 32  # For one that staged code does not know.


def _contract(terms: Sequence[_Term], result: Sequence[Label]) -> Array:
    given = terms[0].array
    terms = _broadcast([_without_repeats(term) for term in terms])

    def needed(*excluded: int) -> set[Label]:
        others = (term.labels for i, term in enumerate(terms) if i not in excluded)
        return set(result).union(*others)

    terms = [_summed(term, needed(i)) for i, term in enumerate(terms)]
    while len(terms) > 1:
        pairs = itertools.combinations(range(len(terms)), 2)
        i, j = min(pairs, key=lambda p: _cost(terms[p[0]], terms[p[1]], needed(*p)))
        terms[i] = _product(terms[i], terms[j], needed(i, j))
        del terms[j]
    array = terms[0].ordered(result)
    return identity(array) if array is given else array


def _without_repeats(term: _Term) -> _Term:
    """The diagonal over the axes that share a label."""
    for (i, label), (j, other) in itertools.combinations(enumerate(term.labels), 2):
        if label == other:
            if term.array.shape[i] != term.array.shape[j]:
                raise ArgumentError(f"an operand's axes labelled {label!r} differ in length")
            rest = [axis for axis in range(term.array.ndim) if axis not in (i, j)]
            array = diagonal(transpose(term.array, axes=(*rest, i, j)))
            return _without_repeats(_Term(array, (*(term.labels[axis] for axis in rest), label)))
    return term


def _is_surely(length: int, other: int) -> bool:
    """Whether two lengths are equal in every run, asked without tying a trace to either."""
    difference = length - other
    return type(difference) is int and difference == 0


def _common_length(label: Label, one: int, other: int) -> int:
    if _is_surely(one, other) or _is_surely(other, 1):
        return one
    if _is_surely(one, 1):
        return other
    if type(one) is type(other) is int:
        name = label if isinstance(label, str) else "..."
        raise ArgumentError(f"the axes labelled {name!r} have the lengths {one} and {other}")
    # Which of two traced lengths is 1, if either, is for broadcasting to find out in each run.
    return (filled((one,), False, BOOL) | filled((other,), False, BOOL)).shape[0]


def _broadcast(terms: Sequence[_Term]) -> list[_Term]:
    """Terms that agree on the length of each label. An axis that would be stretched is dropped."""
    common: dict[Label, int] = {}
    for term in terms:
        for label, length in term.lengths.items():
            common[label] = _common_length(label, common.get(label, length), length)

    def fitted(term: _Term) -> _Term:
        if all(_is_surely(n, common[label]) for label, n in term.lengths.items()):
            return term
        kept = {
            label: n
            for label, n in term.lengths.items()
            if not _is_surely(n, 1) or _is_surely(common[label], 1)
        }
        array = reshape(term.array, shape=tuple(kept.values()))
        return _Term(broadcast_to(array, shape=tuple(common[label] for label in kept)), (*kept,))

    return [fitted(term) for term in terms]


def _summed(term: _Term, needed: Collection[Label]) -> _Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    labels = tuple(label for label in term.labels if label in needed)
    return _Term(sum_(term.array, axes=axes, keepdims=False), labels)


def _cost(a: _Term, b: _Term, needed: Collection[Label]) -> tuple[int, int]:
    """How much contracting a pair adds to what is stored, and then its work.

    The order of contractions changes only the rounding, so the present lengths may decide it.
    """
    shapes = [
        tuple(n if is_static(n) else _SOME_LENGTH for n in x.array.actual_shape) for x in (a, b)
    ]
    lengths = dict(zip(a.labels + b.labels, shapes[0] + shapes[1], strict=True))
    size = math.prod(n for label, n in lengths.items() if label in needed)
    return size - sum(map(math.prod, shapes)), math.prod(lengths.values())


def _product(a: _Term, b: _Term, needed: Collection[Label]) -> _Term:
    stack = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    if not inner or (stack and not rows and not columns):
        labels = (*a.labels, *columns)
        return _summed(_Term(a.ordered(labels) * b.ordered(labels), labels), needed)
    batch, labels = [[label] for label in stack], (*stack, *rows, *columns)
    array = matmul(a.arranged(*batch, rows, inner), b.arranged(*batch, inner, columns))
    if len(rows) != 1 or len(columns) != 1:
        lengths = a.lengths | b.lengths
        array = reshape(array, shape=tuple(lengths[label] for label in labels))
    return _Term(array, labels)
