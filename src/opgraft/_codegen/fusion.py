"""Gathering statements into loops.

Working backward, a statement joins the loop of its first reader if that reads it element for
element. So a value is computed as late as it can be, and often never reaches memory.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opgraft._codegen.tasks import Task
from opgraft._codegen.work import Multiplication, Statement, Work
from opgraft._core.dim import Size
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
        return 0 not in self.reduced and all(each.op != "scatter" for each in self.statements)

    def in_rows_like(self, rows: Mapping[Value, Size]) -> Fused:
        """With leading axes merged into the rows of an operand's band, so as to join it."""
        views = [view for each in self.statements for view in (each.target, *each.operands)]
        wanted = {rows.get(view.storage) for view in views}
        if not self.goes_by_rows or not self.shape or self.shape[0] in wanted:
            return self
        for count in range(2, min((*self.reduced, len(self.shape))) + 1):
            merged = {view: view.merged(count) for view in views}
            if math.prod(self.shape[:count]) in wanted and None not in merged.values():
                return self._with_views(merged, count - 1)
        return self

    def _with_views(self, views: Mapping[View, Any], fewer: int) -> Fused:
        """The same work through views that have `fewer` leading axes."""
        copies = {
            each: replace(
                each,
                target=views[each.target],
                operands=[views[view] for view in each.operands],
                reduced=tuple(axis - fewer for axis in each.reduced),
            )
            for each in self.statements
        }
        statements, reduced = list(copies.values()), tuple(axis - fewer for axis in self.reduced)
        return Fused(
            statements[0].target.shape, reduced, statements, {copies[s] for s in self.stored}
        )


Group = Fused | Multiplication | Task


def written_by(work: Work) -> list[Value]:
    if isinstance(work, Task):
        return [operand.storage for operand in work.operands if operand.is_written]
    return [work.target.storage]


def read_by(work: Work) -> list[tuple[Value, View | None]]:
    """Each storage, with its view if the work reads that element for element."""
    if isinstance(work, Task):
        return [(operand.storage, None) for operand in work.operands if not operand.is_written]
    skipped = (
        int(work.op in ("gather", "window")) if isinstance(work, Statement) else len(work.operands)
    )
    return [(x.storage, x if i >= skipped else None) for i, x in enumerate(work.operands)]


def fuse(works: list[Work], outputs: set[Value]) -> list[Group]:
    """The groups in an order in which they can run."""
    groups: list[Group] = []  # Latest first, so that a larger position means an earlier group.
    # The later uses of each storage: a group's position, and the view if a statement reads it.
    uses: defaultdict[Value, list[tuple[int, View | None]]] = defaultdict(list)
    writers = Counter(storage for work in works for storage in written_by(work))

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
        for storage, view in read_by(work):
            uses[storage].append((position, view))
        for storage in written_by(work):
            uses[storage].append((position, None))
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
