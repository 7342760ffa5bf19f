"""Ops that cost nothing in generated code, because they only change how memory is addressed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from opgraft._core.dim import Size, is_static
from opgraft._core.op import Op
from opgraft._core.types import Shape, broadcasts_to
from opgraft._graph.ir import Node, Value
from opgraft._ops.create import full, iota
from opgraft._ops.index import Key, getitem, slice_bounds
from opgraft._ops.shape import broadcast_to, narrow, reshape, transpose
from opgraft._passes.features import batch_first
from opgraft._passes.layout import channels_first, to_first


class View(NamedTuple):
    """Elements of `storage`: the one at an index is at `offset + dot(index, strides)`."""

    storage: Value
    shape: Shape
    strides: tuple[Size, ...]
    offset: Size = 0

    @staticmethod
    def of(storage: Value, shape: Shape | None = None) -> View:
        shape = storage.shape if shape is None else shape
        return View(storage, shape, tuple([math.prod(shape[i + 1 :]) for i in range(len(shape))]))

    def is_contiguous(self) -> bool:
        dense = View.of(self.storage, self.shape).strides
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, dense, strict=True)
        )

    def broadcast_to(self, shape: Shape) -> View:
        if shape == self.shape and 1 not in shape:
            return self
        own = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return View(self.storage, shape, (*[0] * (len(shape) - len(own)), *own), self.offset)

    def transpose(self, axes: tuple[int, ...]) -> View:
        storage, shape, strides, offset = self
        return View(
            storage, tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]), offset
        )

    def narrow(self, axis: int, start: Size, length: Size) -> View:
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self._replace(shape=shape, offset=self.offset + start * self.strides[axis])

    def getitem(self, key: Key) -> View:
        axes, offset = iter(zip(self.shape, self.strides, strict=True)), self.offset
        kept: list[tuple[Size, Size]] = []
        for item in key:
            length, stride = (1, 0) if item is None else next(axes)
            if item is None or isinstance(item, slice):
                part = item or slice(None)
                start, count = slice_bounds(part, length)
                kept.append((count, stride * (part.step or 1)))
            else:
                start = item % length
            offset += start * stride
        return View(self.storage, tuple(n for n, _ in kept), tuple(s for _, s in kept), offset)

    def merged(self, count: int) -> View | None:
        """With the first `count` axes as one, if they are evenly spaced."""
        head = self._replace(shape=self.shape[:count], strides=self.strides[:count])
        if (line := head.reshape((math.prod(head.shape),))) is None:
            return None
        shape, strides = (*line.shape, *self.shape[count:]), (*line.strides, *self.strides[count:])
        return self._replace(shape=shape, strides=strides)

    def reshape(self, shape: Shape) -> View | None:
        """The same elements in `shape`, or None if no strides can express that."""
        if self.is_contiguous():
            return View.of(self.storage, shape)._replace(offset=self.offset)
        runs: list[list[Size]] = []  # Length and stride of each evenly spaced stretch.
        for length, stride in zip(self.shape, self.strides, strict=True):
            if runs and runs[-1][1] == length * stride:
                runs[-1] = [runs[-1][0] * length, stride]
            elif length != 1:
                runs.append([length, stride])
        strides: list[Size] = []
        covered: Size = 1
        for length in reversed(shape):
            if length != 1 and not runs:
                return None
            strides.append(0 if length == 1 else runs[-1][1] * covered)
            covered *= length
            if runs and covered == runs[-1][0]:
                runs.pop()
                covered = 1
        return None if runs else self._replace(shape=shape, strides=tuple(reversed(strides)))


_VIEWS: dict[Op, Callable[..., View | None]] = {
    reshape: View.reshape,
    transpose: View.transpose,
    channels_first: lambda view: view.transpose(to_first(len(view.shape))),
    batch_first: lambda view: view.transpose((1, 0)),
    broadcast_to: View.broadcast_to,
    narrow: View.narrow,
    getitem: View.getitem,
}


def view_through(node: Node, operand: View) -> View | None:
    """The result of a view op, given a view of its operand."""
    attrs = {"shape": node.output.shape} if node.op is reshape else node.attrs
    return _VIEWS[node.op](operand, **attrs)


def is_view(node: Node) -> bool:
    """Whether `node` only readdresses its operand, and cannot fail at run time."""
    if node.op not in _VIEWS or node.inputs[0].stype != "default":
        return False
    source, result = node.inputs[0].shape, node.output.shape
    if node.op is reshape:
        return math.prod(source) == math.prod(result)
    if node.op is broadcast_to:
        return broadcasts_to(source, result)
    return node.op is not getitem or stays_inside(node.attrs["key"], source)


def stays_inside(key: Key, shape: Shape) -> bool:
    """Whether a key has no arrays and is known to fit `shape`."""

    def is_safe(item: Any, length: Size) -> bool:
        return isinstance(item, slice) or (isinstance(item, int) and is_static(length))

    return all(map(is_safe, (item for item in key if item is not None), shape))


def is_free(node: Node) -> bool:
    """Whether `node` is better repeated wherever it is used than stored."""
    return node.op is full or node.op is iota or is_view(node)
