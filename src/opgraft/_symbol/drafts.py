"""Settling the shapes that a classic symbol leaves open, as it is evaluated.

An open length is a `_Gap`, which counts as 0 until an operator shows what it must be; an open shape
is one too, and counts as a single element. Whatever is computed meanwhile is a draft: it keeps a
recipe, which is followed again once a gap is settled. What an operator needs is found by trying it
on types, with made-up lengths for the gaps.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsInt, TypeGuard, TypeVar

from opgraft._arrays.handle import Handle, wrap
from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.size import example_of
from opgraft._core.state import changed
from opgraft._core.types import Shape, TensorType, leaves, map_leaves
from opgraft._operators.classic.elementwise import FOR_EQUAL_SHAPES
from opgraft._operators.table import Arguments, Operator
from opgraft._operators.watcher import watcher
from opgraft._symbol.composition import Compute, named_arguments, positional, with_defaults
from opgraft._symbol.inference.abstract import TypesOnly, abstract_array
from opgraft._symbol.inference.refusal import unless_refused
from opgraft._symbol.open_shapes import is_shapeless, is_source, is_unknown, leaves_a_length_open

_Made = TypeVar("_Made")
_OF_ONE_SHAPE = frozenset([*FOR_EQUAL_SHAPES, "add_n", "where"])
_MADE_UP = 240  # It has many divisors, for operators that split an axis.


@dataclass(eq=False)
class _Gap:
    length: Any = None  # A size, or for an open shape a tuple, once it is settled.
    twin: _Gap | None = None  # Another that it must equal, which speaks for both.

    @property
    def root(self) -> _Gap:
        return self if self.twin is None else self.twin.root


class _Length(NamedTuple):
    """The length of an axis: `known + step * gap`."""

    known: Any
    gap: _Gap | None = None
    step: int = 1


class _Draft(NamedTuple):
    gaps: Sequence[_Gap]  # All that its values depend on.
    axes: Mapping[int, tuple[_Gap, int]]  # Those that grow with a gap, and by what step.
    remake: Callable[[], Array]
    whole: _Gap | None = None  # The one that is its shape.


_Tie = tuple[_Gap, Any]  # A gap, and the size, the shape or the other gap that it equals.
_drafts: weakref.WeakKeyDictionary[Array, _Draft] = weakref.WeakKeyDictionary()


def latest(array: Array) -> Array:
    """`array`, or if it is a draft, what it has become with the gaps that are settled by now."""
    while (draft := _drafts.get(array)) and any(g.root.length is not None for g in draft.gaps):
        array = draft.remake()
    return array


def finished(array: Array) -> Array:
    """`latest`, for a symbol's result. An export keeps the draft, as the model settles it anew."""
    return latest(array) if _drafts and watcher() is None else array


def finished_handle(leaf: object) -> object:
    if isinstance(leaf, Handle) and leaf._array in _drafts:
        return wrap(finished(leaf._array), leaf._is_numpy)
    return leaf


def is_still_shapeless(array: Array) -> bool:
    return array in _drafts and _drafts[array].whole is not None


def settling(
    operator: Operator, args: Sequence[object], kwargs: dict[str, Any], compute: Compute
) -> Any:
    """`compute(args, kwargs)` for a symbol, with the open lengths that `operator` can settle."""
    has_drafts = bool(_drafts) and any(map(is_draft, leaves([args, kwargs])))
    if not has_drafts and not is_source(operator):
        return compute(args, kwargs)
    arguments = named_arguments(operator, args, kwargs)

    def call(given: Arguments) -> Any:
        return compute(*positional(operator, given))

    if has_drafts:
        return _on_drafts(operator, arguments, call)
    if is_shapeless(operator, arguments):
        array, gap = compute(args, kwargs), _Gap()
        remake = _once(lambda: call({**arguments, "shape": gap.root.length}))
        _drafts[array] = _Draft([gap], {}, remake, gap)
        return array
    if not leaves_a_length_open(operator, arguments):
        return compute(args, kwargs)
    if operator.name == "_arange":
        return _constant(lambda shape: call(_with_stop(operator, arguments, *shape)), [_Gap()])
    shape = [_Gap() if is_unknown(n) else n for n in leaves(arguments["shape"])]
    return _constant(lambda shape: call({**arguments, "shape": shape}), shape)


def _constant(make: Callable[[Shape], Array], shape: Sequence[Any]) -> Array:
    """An array of a shape that has gaps among its lengths."""
    shape = [_resolved(n) for n in shape]
    array = make(tuple(0 if type(n) is _Gap else n for n in shape))
    if axes := {axis: (n, 1) for axis, n in enumerate(shape) if type(n) is _Gap}:
        gaps = [gap for gap, _ in axes.values()]
        _drafts[array] = _Draft(gaps, axes, _once(lambda: _constant(make, shape)))
    return array


def _on_drafts(
    operator: Operator, arguments: Arguments, call: Callable[[Arguments], _Made]
) -> _Made:
    """Settle the gaps that a call ties, and make it. If any are left, its results are drafts."""
    arguments = _with_latest(arguments)
    trial = _Trial(arguments, call)
    ties = [*_declared_ties(operator, arguments), *_shape_ties(operator, trial.arrays)]
    for gap, other in ties or trial.needed_ties():
        _settle(gap.root, _resolved(other))
    arguments = _with_latest(arguments)
    result, trial = call(arguments), _Trial(arguments, call)
    if trial.gaps:
        remake = _once(lambda: _on_drafts(operator, arguments, call))
        follows = all(map(is_still_shapeless, trial.arrays)) and "shape" not in arguments
        for index, array in enumerate(_arrays(result)):
            if array not in trial.arrays:
                axes = trial.growing_axes(index, array.actual_shape)
                is_whole = follows and array.actual_shape in ((), (1,))
                whole = _drafts[trial.arrays[0]].whole if is_whole else None
                _drafts[array] = _Draft(trial.gaps, axes, _nth(remake, index), whole)
    return result


class _Trial:
    """A call on types alone, with made-up lengths for the gaps of its inputs."""

    def __init__(self, arguments: Arguments, call: Callable[[Arguments], object]) -> None:
        self._arguments, self._call, self.arrays = arguments, call, _arrays(arguments)
        drafts = [_drafts[array] for array in self.arrays if array in _drafts]
        self.gaps = list(dict.fromkeys(gap.root for draft in drafts for gap in draft.gaps))
        grown = (gap.root for draft in drafts for gap, _ in draft.axes.values())
        self._made_up = {gap: _MADE_UP * n for n, gap in enumerate(dict.fromkeys(grown), 1)}

    def needed_ties(self) -> list[_Tie]:
        """The lengths that must be those of other inputs of the same rank, on the same axis."""
        ties, tracer = list(self._neighbours()), TypesOnly()
        if not ties or self._shapes(self._tied(ties), tracer) is None:
            return next(([t] for t in ties if self._shapes(self._tied([t])) is not None), [])
        if not tracer.is_elementwise:  # Broadcasting would let a length of 1 pass for any other.
            for tie in reversed(ties):
                fewer = [each for each in ties if each is not tie]
                ties = ties if self._shapes(self._tied(fewer)) is None else fewer
        return ties

    def growing_axes(self, index: int, shape: Shape) -> dict[int, tuple[_Gap, int]]:
        """The axes of a result, which has `shape` for now, that follow one gap step for step."""
        shapes = self._shapes(self._made_up) if self._made_up else None
        axes = {}
        for gap, length in self._made_up.items():
            if shapes and (longer := self._shapes(self._made_up | {gap: 2 * length})):
                lengths = zip(shape, shapes[index], longer[index], strict=False)
                for axis, (now, one, two) in enumerate(lengths):
                    if is_static(now, one, two) and two - one == one - now >= length:
                        axes[axis] = gap, (two - one) // length
        return axes

    def _neighbours(self) -> Iterator[_Tie]:
        for array in filter(is_draft, self.arrays):
            for axis in _drafts[array].axes:
                for other in self.arrays:
                    if other is not array and other.ndim == array.ndim:
                        yield from _equating(_length(array, axis), _length(other, axis))

    def _tied(self, ties: Sequence[_Tie]) -> dict[_Gap, int]:
        """Made-up lengths that honour `ties`."""
        copies = {gap: _Gap() for gap in self._made_up}
        for gap, other in ties:
            _settle(copies[gap].root, _resolved(copies[other] if type(other) is _Gap else other))
        free = {copies[gap]: length for gap, length in self._made_up.items()}
        ends = {gap: _resolved(copy) for gap, copy in copies.items()}
        return {gap: free[n] if type(n) is _Gap else example_of(n) for gap, n in ends.items()}

    def _shapes(
        self, lengths: Mapping[_Gap, int], tracer: TypesOnly | None = None
    ) -> list[Shape] | None:
        """Those of the results, or None if the operator refuses these lengths."""

        def stand_in(leaf: object) -> object:
            if type(leaf) is not Array:
                return example_of(leaf)
            shape = list(leaf.actual_shape)
            for axis, (gap, step) in _drafts[leaf].axes.items() if leaf in _drafts else ():
                shape[axis] += step * lengths[gap.root]
            return abstract_array(TensorType(tuple(shape), leaf.dtype, leaf.stype))

        with unless_refused(), changed(recording=False, tracer=tracer or TypesOnly()):
            result = self._call(map_leaves(stand_in, dict(self._arguments)))
            return [array.actual_shape for array in _arrays(result)]
        return None


def _declared_ties(operator: Operator, arguments: Arguments) -> Iterator[_Tie]:
    if operator.refine is None:
        return
    known = map_leaves(lambda x: None if _has_gaps(x) else x, dict(arguments))
    for name, shape in operator.refine(with_defaults(operator, known)).items():
        given = arguments.get(name)
        if not _has_gaps(given):
            continue
        if (whole := _drafts[given].whole) is not None:
            yield whole, tuple(shape)
        elif len(shape) == given.ndim:
            for axis in _drafts[given].axes:
                yield from _equating(_length(given, axis), _Length(shape[axis]))


def _shape_ties(operator: Operator, arrays: Sequence[Array]) -> list[_Tie]:
    """For the open shapes among operands that must be alike, the shape of the others."""
    gaps = [gap for x in arrays if x in _drafts and (gap := _drafts[x].whole)]
    if not gaps or operator.name not in _OF_ONE_SHAPE:
        return []
    shapes = [x.shape for x in arrays if not _has_gaps(x)]
    return [(gap, max(shapes, key=len, default=gaps[0])) for gap in gaps]


def _length(array: Array, axis: int) -> _Length:
    gap, step = _drafts[array].axes.get(axis, (None, 1)) if array in _drafts else (None, 1)
    return _Length(array.shape[axis], gap and gap.root, step)


def _equating(own: _Length, other: _Length) -> Iterator[_Tie]:
    """The tie that makes two lengths equal, if there is one."""
    assert own.gap is not None
    known = example_of(own.known)
    if other.gap is not None:
        if (known, own.step) == (example_of(other.known), other.step):
            yield own.gap, other.gap
    elif (known, own.step) == (0, 1):
        yield own.gap, other.known
    elif (rest := example_of(other.known) - known) >= 0 and rest % own.step == 0:
        yield own.gap, (other.known - own.known) // own.step


def _settle(gap: _Gap, other: Any) -> None:
    """The first to claim a gap has it. A contradiction is left for the operator to raise."""
    if gap.length is None and other is not gap:
        gap.twin, gap.length = (other, None) if type(other) is _Gap else (None, other)


def _resolved(length: Any) -> Any:
    """A size for a gap that is settled, and otherwise the gap that speaks for it."""
    if type(length) is not _Gap:
        return length
    return length.root if length.root.length is None else length.root.length


def _once(make: Callable[[], _Made]) -> Callable[[], _Made]:
    """Keep the result, so that all the users of a random array see the same draws."""
    made: list[_Made] = []

    def remembered() -> _Made:
        if not made:
            made.append(make())
        return made[0]

    return remembered


def _nth(remake: Callable[[], object], index: int) -> Callable[[], Array]:
    return lambda: _arrays(remake())[index]


def _with_latest(arguments: Arguments) -> Arguments:
    return map_leaves(lambda x: latest(x) if type(x) is Array else x, dict(arguments))


def _with_stop(operator: Operator, arguments: Arguments, length: SupportsInt) -> Arguments:
    """The arguments of an `arange` that has `length` elements."""
    given = with_defaults(operator, arguments)
    count = int(length) // given["repeat"]
    # Half a step short, so that rounding cannot add an element.
    return {**arguments, "stop": given["start"] + given["step"] * max(count - 0.5, 0)}


def _arrays(tree: object) -> list[Array]:
    return [leaf for leaf in leaves(tree) if type(leaf) is Array]


def is_draft(leaf: object) -> TypeGuard[Array]:
    return type(leaf) is Array and leaf in _drafts


def _has_gaps(leaf: object) -> TypeGuard[Array]:
    return is_draft(leaf) and bool(_drafts[leaf].axes or _drafts[leaf].whole)
