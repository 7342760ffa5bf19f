"""Whether the turns of a loop, or the positions of a sweep, can touch the same element."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator

from opgraft._loops.expressions import Expr, Index, Load, Memory, gap, static, terms_of
from opgraft._loops.statements import Call, Loop, Reserve, Statement, Sweep, read_by, walk


def slope(expr: Expr, index: Index) -> int | None:
    """How much an integer grows with each step of an index, if that is always the same."""
    terms = terms_of(expr)[0]
    is_even = all(term is index or index not in term.indices for term in terms)
    return terms.get(index, 0) if is_even else None


def _varies(expr: Expr, axes: Collection[Index], changing: Container[Memory] = ()) -> bool:
    return any(x in axes for x in expr.indices) or any(x in changing for x in read_by([expr]))


def _tells(
    expr: Expr, axis: Index, axes: Collection[Index], changing: Container[Memory] = ()
) -> bool:
    """Whether an integer is another for each value of `axis`, whatever the other `axes` are."""
    terms = terms_of(expr)[0]
    return axis in terms and not any(_varies(x, axes, changing) for x in terms if x is not axis)


def is_always_inside(load: Load, axes: Collection[Index] | None = None) -> bool:
    """Whether it needs no check: at all, or for what the `axes` have a part in."""
    return all(
        index.low >= 0 and static(index < length) is True
        for index, length in zip(load.parts, load.memory.shape, strict=True)
        if axes is None or _varies(index, axes)
    )


def are_apart(one: Load, other: Load, axes: Collection[Index] = ()) -> bool:
    """Whether two accesses are to different elements, at any two positions along the `axes`."""
    if one.memory is not other.memory or {one.half, other.half} == {0, 1}:
        return True
    for x, y in zip(one.parts, other.parts, strict=True):
        low, high = (
            (x.low - y.high, x.high - y.low) if _varies(x, axes) and _varies(y, axes) else gap(x, y)
        )
        if low > 0 or high < 0:
            return True
    return False


def stay_together(one: Load, other: Load, axis: Index, axes: Collection[Index]) -> bool:
    """Whether two accesses can be to the same element only at the same value of `axis`."""
    pairs = zip(one.parts, other.parts, strict=True)
    return any(x is y and _tells(x, axis, axes) for x, y in pairs)


def is_sound(sweep: Sweep, unique: Collection[Load] = ()) -> bool:
    """Whether no position reads or overwrites what another writes.

    The `unique` targets are known to be another element at each position.
    """
    axes = sweep.axes
    for target, _, combine in sweep.stores:
        if target.memory in read_by(target.parts):  # It could not be found again afterwards.
            return False
        rivals = [x.target for x in sweep.stores if combine is None or x.combine is not combine]
        for other in *sweep.loads, *rivals:
            if (other is target and target in unique) or are_apart(target, other, axes):
                continue
            if not all(stay_together(target, other, axis, axes) for axis in axes):
                return False
    return True


def can_be_shared(sweep: Sweep, axis: Index) -> bool:
    """Whether threads can each take some values of one axis."""
    return all(
        are_apart(one.target, other.target, sweep.axes)
        or stay_together(one.target, other.target, axis, sweep.axes)
        or (one is other and one.combine is None)
        for one in sweep.stores
        for other in sweep.stores
    )


def has_independent_turns(loop: Loop) -> bool:
    inside = list(walk(loop.body))
    if loop.going is not None or any(isinstance(x, Call | Reserve) for x in inside):
        return False
    private = {memory for statement in inside for memory in statement.declared}
    axes = {loop.index, *(axis for statement in inside for axis in _axes_of(statement))}
    sweeps = [x for x in inside if isinstance(x, Sweep)]
    targets = [store.target for sweep in sweeps for store in sweep.stores]
    controls = (x for statement in inside for expr in _controls(statement) for x in expr.loads)
    accesses = {*controls, *(x for sweep in sweeps for x in sweep.accesses)}

    def separates(x: Expr, y: Expr) -> bool:
        """Whether turns differ along an axis, where one writes at `x` and another is at `y`."""
        if x is y:
            return _tells(x, loop.index, axes, loop.writes)
        low, high = gap(x, y)
        return not _varies(y, axes, loop.writes) and (low > 0 or high < 0)

    return all(
        any(map(separates, target.parts, other.parts))
        for target in targets
        if target.memory not in private
        for other in accesses
        if other.memory is target.memory
    )


def _axes_of(statement: Statement) -> Collection[Index]:
    return [statement.index] if isinstance(statement, Loop) else getattr(statement, "axes", ())


def _controls(statement: Statement) -> Iterator[Expr]:
    for name in "condition", "start", "stop", "going":
        if (expr := getattr(statement, name, None)) is not None:
            yield expr
    yield from (axis.extent for axis in _axes_of(statement))
