"""Gathering statements into loops.

Working backward, a statement joins the loop of its first reader if that reads it element for
element. So a value is computed as late as it can be, and often never reaches memory.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from opgraft._codegen.statements import ForeignCall, Multiplication, Statement, Work
from opgraft._core.types import Shape
from opgraft._graph.ir import Value
from opgraft._passes.views import View

_LONGEST = 64  # Statements in a loop. Compiling a longer one would take more than linear time.


@dataclass(eq=False)
class Fused:
    """Statements that run in one nest of loops."""

    shape: Shape
    reduced: tuple[int, ...]
    statements: list[Statement] = field(default_factory=list)
    stored: set[Statement] = field(default_factory=set)  # Those whose results reach memory.

    @property
    def goes_by_rows(self) -> bool:
        return 0 not in self.reduced and self.statements[0].op != "scatter"


Group = Fused | Multiplication | ForeignCall


def targets_of(work: Work) -> list[View]:
    return list(work.targets) if isinstance(work, ForeignCall) else [work.target]


def fuse(works: list[Work], outputs: set[Value]) -> list[Group]:
    """The groups in an order in which they can run."""
    groups: list[Group] = []  # Latest first, so that a larger position means an earlier group.
    # The later uses of each storage: a group's position, and the view if a statement reads it.
    uses: defaultdict[Value, list[tuple[int, View | None]]] = defaultdict(list)
    writers: defaultdict[Value, int] = defaultdict(int)
    for work in works:
        for target in targets_of(work):
            writers[target.storage] += 1

    for work in reversed(works):
        position = len(groups)
        if isinstance(work, Statement):
            storage = work.target.storage
            is_alone = writers[storage] == 1
            position = _place(work, uses, groups, is_alone)
            if position == len(groups):
                groups.append(Fused(work.target.shape, work.reduced))
            group = groups[position]
            assert isinstance(group, Fused)
            group.reduced = group.reduced or work.reduced
            group.statements.insert(0, work)
            if storage in outputs or any(user != position for user, _ in uses[storage]):
                group.stored.add(work)
        else:
            groups.append(work)
        for index, view in enumerate(work.operands):
            is_in_step = isinstance(work, Statement) and (work.op, index) != ("gather", 0)
            uses[view.storage].append((position, view if is_in_step else None))
        for target in targets_of(work):
            uses[target.storage].append((position, None))
    return groups[::-1]


def _place(
    statement: Statement,
    uses: dict[Value, list[tuple[int, View | None]]],
    groups: list[Group],
    is_alone: bool,
) -> int:
    """The position of the group that `statement` joins; past the last for a new one."""

    def loop_with_room(position: int) -> Fused | None:
        group = groups[position]
        if not isinstance(group, Fused) or group.shape != statement.target.shape:
            return None
        return group if len(group.statements) < _LONGEST else None

    later = uses[statement.target.storage]
    first = max((position for position, _ in later), default=-1)
    if later and is_alone and statement.combine is None and (loop := loop_with_room(first)):
        is_in_step = all(view == statement.target for user, view in later if user == first)
        # A loop that does not go by rows would spoil the locality of the other readers.
        if is_in_step and (loop.goes_by_rows or all(user == first for user, _ in later)):
            return first
    if statement.op == "scatter" or 0 in statement.reduced:
        return len(groups)
    # Otherwise it may share a pass over one of its operands with an unrelated statement.
    for operand in statement.operands:
        position, view = (uses[operand.storage] or [(-1, None)])[-1]
        is_shared = position > first and view == operand and 0 not in operand.strides
        loop = loop_with_room(position) if is_shared else None
        if (
            loop
            and loop.goes_by_rows
            and (not statement.reduced or loop.reduced in ((), statement.reduced))
        ):
            return position
    return len(groups)
