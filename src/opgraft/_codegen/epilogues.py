"""Giving a convolution the cheap elementwise work that follows it, to do before it stores.

That saves a pass over the result, and where threads share the filters, a wait and a hand-over too.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from opgraft._codegen.fusion import Fused, Group, read_by, written_by
from opgraft._codegen.kernels import Instruction, Source
from opgraft._codegen.loops import constant_in
from opgraft._codegen.tasks import Task, whole
from opgraft._codegen.work import is_computed
from opgraft._graph.ir import Value
from opgraft._passes.views import View

_CHEAP = {"add", "subtract", "multiply", "maximum", "minimum", "greater", "less", "where"}
_LONGEST = 12  # Statements. They are repeated for each register of a tile.


def with_epilogues(
    groups: Sequence[Group], outputs: Sequence[Value], overwritten: Container[Value]
) -> list[Group]:
    """A task that takes on a loop's work runs in the loop's place."""
    users = Counter(storage for group in groups for storage in _storages(group))
    users.update(outputs)
    waiting: dict[Value, Task] = {}  # By their results, which just one other group uses.
    replacements: dict[Group, Task | None] = {}
    for group in groups:
        if isinstance(group, Task) and group.result and users[group.result.storage] == 2:
            if not any(storage in overwritten for storage in _storages(group)):
                waiting[group.result.storage] = group
        elif isinstance(group, Fused):
            tasks = [waiting[storage] for storage in _storages(group) if storage in waiting]
            task = max(tasks, key=lambda task: task.nodes[0].serial, default=None)
            if task is not None and (both := _together(task, group)) is not None:
                replacements[task], replacements[group] = None, both
    return [new for group in groups if (new := replacements.get(group, group)) is not None]


def _storages(group: Group) -> dict[Value, None]:
    works = group.statements if isinstance(group, Fused) else [group]
    read = (storage for work in works for storage, _ in read_by(work))
    return dict.fromkeys([*read, *(storage for work in works for storage in written_by(work))])


def _together(task: Task, loop: Fused) -> Task | None:
    result, last = task.result, loop.statements[-1]
    assert result is not None
    dtype, size, (written, *operands) = result.storage.dtype, math.prod(result.shape), task.operands

    def is_like_result(view: View) -> bool:
        is_whole = view.offset == 0 and math.prod(view.storage.shape) == size
        return is_whole and view.is_contiguous() and view.storage.dtype == dtype

    if (
        loop.stored != {last}
        or len(loop.statements) > _LONGEST
        or (math.prod(loop.shape), loop.shape[-1:]) != (size, result.shape[-1:])
        or not is_like_result(result)
        or not is_like_result(last.target)
        or any(each.op not in _CHEAP or each.combine for each in loop.statements)
    ):
        return None

    def source(view: View) -> Instruction | None:
        if is_computed(view.storage):
            return constant_in(view)
        if view.storage is result.storage:
            return Instruction("sum", dtype) if is_like_result(view) else None
        if is_like_result(view):
            operands.append(written._replace(storage=view.storage, is_written=False))
        elif view.storage.dtype == dtype and view.strides == (*[0] * (len(view.shape) - 1), 1):
            operands.append(whole(view))
        else:
            return None
        return Instruction("load", dtype, detail=Source(len(operands), is_like_result(view)))

    body: list[Any] = []
    numbers: dict[View, int] = {}
    for each in loop.statements:
        for view in each.operands:
            if view not in numbers:
                numbers[view] = len(body)
                body.append(source(view))
        numbers[each.target] = len(body)
        body.append(
            Instruction(each.op, each.dtype, tuple(map(numbers.__getitem__, each.operands)))
        )
    if None in body:
        return None
    return replace(
        task,
        kernel=replace(task.kernel, epilogue=tuple(body)),  # type: ignore[arg-type]
        operands=[written._replace(storage=last.target.storage), *operands],
        nodes=list(dict.fromkeys([*task.nodes, *(each.node for each in loop.statements)])),
        result=None,
    )
