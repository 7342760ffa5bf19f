"""Which nodes code can be generated for."""

from __future__ import annotations

import math
from typing import Any

from opgraft._codegen.kernels import Foreign, Machine
from opgraft._core.dim import is_at_least, is_static
from opgraft._core.types import Shape, broadcasts_to, with_axis
from opgraft._graph.ir import Node, Value
from opgraft._ops import gather, reduce
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import cast
from opgraft._ops.fourier import is_short, sliding_dot
from opgraft._ops.index import setitem
from opgraft._ops.linalg.products import matmul
from opgraft._ops.scipy.pairs import pair_slopes, pair_sums
from opgraft._ops.shape import concatenate
from opgraft._passes import layout
from opgraft._passes.views import View, is_view, stays_inside

_MOST_PHASES = 16  # The adjoint of a stride takes a kernel for each.


def is_native(node: Node, machine: Machine) -> bool:
    """Whether code can be generated for `node`, which takes shapes that are known to fit."""
    op, inputs, out = node.op, node.inputs, node.outputs[0]
    if any(value.stype != "default" for value in (*inputs, *node.outputs)):
        return False
    if foreign_kernel(node) is not None:
        return True
    if op.opaque or not all(machine.supports("identity", v.dtype) for v in (*inputs, out)):
        return False
    if op is full or op is iota or is_view(node):
        return True
    if op is cast and inputs[0].dtype.kind == "f" and out.dtype.name == "uint64":
        return False  # Out of range, NumPy's result depends on the compiler that built it.
    if op.elementwise:
        fits = all(broadcasts_to(value.shape, out.shape) for value in inputs)
        return fits and machine.supports(op.name, inputs[-1].dtype)
    return op in _FITS and _FITS[op](out, *inputs, **node.attrs)


def _multiplies(out: Value, a: Value, b: Value, **_how: bool) -> bool:
    batches = all(broadcasts_to(x.shape[:-2], out.shape[:-2]) for x in (a, b))
    return batches and a.shape[-1] == b.shape[-2] and out.dtype.kind == "f"


def _slides(*values: Value, stride: Shape = ()) -> bool:
    """Whether these images and weights are floats, none empty, with channels that never vary."""
    is_plain = all(x.dtype == values[0].dtype and 0 not in x.shape for x in values)
    is_fixed = is_static(*(x.shape[-1] for x in values))
    return (
        is_plain and is_fixed and values[0].dtype.kind == "f" and math.prod(stride) <= _MOST_PHASES
    )


def _convolves(x: Value, weight: Value, y: Value, groups: int, stride: Shape = ()) -> bool:
    agrees = y.shape[0] == x.shape[0] and weight.shape[:2] == (y.shape[-1], x.shape[-1] // groups)
    return agrees and is_static(*weight.shape) and _slides(x, weight, y, stride=stride)


_FITS: dict[Any, Any] = {
    reduce.sum_: lambda out, _x, **_attrs: out.dtype.kind != "b",
    reduce.prod: lambda out, _x, **_attrs: out.dtype.kind != "b",
    **dict.fromkeys([reduce.max_, reduce.min_, reduce.peak], lambda *_operands, **_attrs: True),
    matmul: _multiplies,
    sliding_dot: lambda out, _x, window, **_how: (
        out.dtype.kind == "f"
        and all(is_at_least(length, 0) for length in out.shape)
        and (out.ndim > 1 or is_short(window) or is_short(out))
    ),
    pair_sums: lambda _out, x, y, **_how: x.shape[1] == y.shape[1],
    pair_slopes: lambda _out, g, x, y, **_how: (
        x.shape[1] == y.shape[1] and g.shape == (x.shape[0], y.shape[0])
    ),
    layout.conv: lambda y, x, weight, *, groups, **_how: _convolves(x, weight, y, groups),
    layout.conv_transposed: lambda x, y, weight, *, groups, stride, **_how: _convolves(
        x, weight, y, groups, stride
    ),
    layout.conv_weight: lambda weight, x, y, *, groups, **_how: _convolves(x, weight, y, groups),
    layout.sum_pool: lambda y, x, **_how: _slides(y, x),
    layout.max_pool: lambda y, x, **_how: _slides(y, x),
    layout.sum_unpool: lambda x, y, *, stride, **_how: _slides(x, y, stride=stride),
    layout.max_unpool: lambda _out, y, x, *, stride, **_how: (
        _slides(x, y, stride=stride) and (x.shape[0], x.shape[-1]) == (y.shape[0], y.shape[-1])
    ),
    concatenate: lambda out, *parts, axis: all(
        with_axis(part.shape, axis) == with_axis(out.shape, axis) for part in parts
    ),
    setitem: lambda out, _x, part, *_arrays, key: (
        stays_inside(key, out.shape) and broadcasts_to(part.shape, View.of(out).getitem(key).shape)
    ),
    gather.take: lambda *_operands, axis: True,
    gather.take_along_axis: lambda out, x, positions, *, axis: (
        broadcasts_to(with_axis(x.shape, axis, 1), out.shape)
        and broadcasts_to(positions.shape, out.shape)
    ),
    gather.scatter_add: lambda _out, updates, positions, *, axis, length: (
        updates.shape[axis : axis + positions.ndim] == positions.shape
    ),
    gather.scatter_along_axis: lambda _out, updates, positions, *, axis, length: broadcasts_to(
        positions.shape, updates.shape
    ),
}


def foreign_kernel(node: Node) -> Foreign | None:
    entry = node.op.entry
    sizes = (n for value in (*node.inputs, *node.outputs) for n in value.shape)
    if entry is None or node.op.effects or not is_static(*sizes):
        return None
    found = entry(*(value.type for value in node.inputs), **node.attrs)
    return None if found is None else Foreign(*found)
