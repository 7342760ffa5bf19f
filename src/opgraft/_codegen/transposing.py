"""Copies between views that lie along different axes, which a loop could only gather."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from opgraft._codegen.kernels import Machine, Transposition
from opgraft._codegen.tasks import Arguments, Task, operand_of
from opgraft._core.dim import Size, is_static
from opgraft._graph.ir import Node
from opgraft._passes.views import View

_WORTH_SQUARES = 256  # Elements.
_COST = 8  # Of an element.


class _Axis(NamedTuple):
    length: Any
    target: Any  # Strides.
    source: Any

    @property
    def is_in_squares(self) -> bool:
        return 1 in (self.target, self.source)


def _axes(target: View, source: View) -> list[_Axis]:
    """The axes in the order of the target's memory. Those that both run through are merged."""
    axes = [
        _Axis(*axis)
        for axis in zip(target.shape, target.strides, source.strides, strict=True)
        if axis[0] != 1
    ]
    if is_static(*target.strides):
        axes.sort(key=lambda axis: -axis.target)
    merged = axes[:1]
    for axis in axes[1:]:
        length, *strides = merged[-1]
        if strides == [axis.length * axis.target, axis.length * axis.source]:
            merged[-1] = axis._replace(length=length * axis.length)
        else:
            merged.append(axis)
    return merged


def is_crosswise(target: View, source: View) -> bool:
    size, axes = math.prod(target.shape), _axes(target, source)
    if target.storage.dtype.itemsize < 4 or (isinstance(size, int) and size < _WORTH_SQUARES):
        return False
    along = [axis.length for axis in axes[:-1] if axis.source == 1]
    last = axes[-1]
    is_crossed = len(along) == 1 and last.target == 1 and last.source not in (0, 1)
    return is_crossed and is_static(*along, last.length)


def transposing_task(target: View, source: View, node: Node, machine: Machine) -> Task:
    lanes = machine.lanes(target.storage.dtype)

    def steps(axis: _Axis) -> Size:
        return (axis.length + lanes - 1) // lanes if axis.is_in_squares else axis.length

    # The first axis is the one that threads share, so it should take more than one step.
    first, *rest = axes = sorted(_axes(target, source), key=lambda axis: steps(axis) == 1)
    is_batch = not first.is_in_squares
    arguments = Arguments()
    kernel = Transposition(
        target.storage.dtype,
        arguments.extents([0 if is_batch else first.length, *(axis.length for axis in rest)]),
        arguments.extents(axis.target for axis in axes),
        arguments.extents(axis.source for axis in axes),
    )
    lengths, *strides = zip(*axes, strict=True)
    operands = [
        operand_of(view._replace(shape=lengths, strides=own), 0, is_written=view is target)
        for view, own in zip((target, source), strides, strict=True)
    ]
    operands = [each._replace(by_rows=each.by_rows and is_batch) for each in operands]
    cost = _COST * lanes**2 * math.prod(map(steps, rest))
    return Task(kernel, operands, arguments.sizes, steps(first), cost, [node])
