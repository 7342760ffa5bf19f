"""Native kernels that combine the rows of a table, for sparse products and updates.

The rows lie anywhere in a large table, so the time goes on waiting for memory. Each kernel asks
for rows some way ahead of the one it works on. It rounds exactly as the reference kernel does.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._codegen.kernels import Argument
from opgraft._core.sparse import CSR, RowSparse
from opgraft._core.types import INT64, DType, Shape, TensorType
from opgraft._cpu import jit, pool
from opgraft._cpu.arithmetic import cast
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.driver import KERNEL
from opgraft._cpu.kernel_function import FAILED, KernelFunction
from opgraft._cpu.launch import Launch
from opgraft._cpu.machine import host
from opgraft._cpu.table import table_of_one

_ROWS_AHEAD = 16
_CACHE_LINE = 64
_MOST_PREFETCHED = 4 * _CACHE_LINE  # The processor follows a longer row by itself.
_SUM_VECTORS = 8
_REMEMBERED_KERNELS = 64
_FETCH_COST = 128  # Of a row, in multiply-adds.


def csr_dot(a: CSR, b: Any) -> Any:
    """`a` times the first axis of `b`. Their dtypes and inner lengths agree."""
    out = numpy.empty((a.shape[0], *b.shape[1:]), b.dtype)
    _run(_emit_product, out, [b, *a.parts], a.shape[0], len(a.values))
    return out


def add_scaled(x: Any, y: RowSparse, scale: float) -> None:
    """`x += scale * y`, where `x` is contiguous and has the shape and dtype of `y`."""
    count = len(y.indices)
    _run(_emit_addition, x, [numpy.array(scale, x.dtype), *y.parts], count, count)


def _run(emit: Callable[..., None], target: Any, inputs: list[Any], rows: int, terms: int) -> None:
    """Threads share the `rows`, which touch so many rows of the table in all."""
    library, cost = _compiled(emit, target.dtype, math.prod(target.shape[1:])), terms * _FETCH_COST
    table = table_of_one(library[KERNEL], 1 + len(inputs), rows, cost, pool.workers())
    Launch(table, (), ()).run([target, *inputs])


@functools.lru_cache(_REMEMBERED_KERNELS)
def _compiled(emit: Callable[..., None], dtype: DType, width: int) -> jit.Library:
    code = KernelFunction()
    emit(code, dtype, width)
    return jit.link([code], "sparse", host())


def _emit_product(code: KernelFunction, dtype: DType, width: int) -> None:
    out, table, values = (code.operand_at(position, dtype) for position in range(3))
    indices, indptr = code.operand_at(3, INT64), code.operand_at(4, INT64)
    last = indptr[code.end] - 1

    def block(column: Any, lanes: int) -> None:
        total = code.variable(0, dtype, lanes)
        with code.loop(start, stop) as k:
            _prefetch(table + column, indices[code.smaller(k + _ROWS_AHEAD, last)] * width, lanes)
            total.value += values[k] * (table + (indices[k] * width + column)).load(lanes)
        (out + (row * width + column)).store(total.value)

    with code.loop(code.begin, code.end) as row:
        start, stop = indptr[row], indptr[row + 1]
        _across(code, width, dtype, block)


def _emit_addition(code: KernelFunction, dtype: DType, width: int) -> None:
    table, scale, values = (code.operand_at(position, dtype) for position in range(3))
    rows, factor = code.operand_at(3, INT64), scale[0]

    def block(column: Any, lanes: int) -> None:
        place = table + (rows[k] * width + column)
        place.store(place.load(lanes) + factor * (values + (k * width + column)).load(lanes))

    with code.loop(code.begin, code.end) as k:
        _prefetch(table, rows[code.smaller(k + _ROWS_AHEAD, code.end - 1)] * width, width)
        _across(code, width, dtype, block)


def pattern_product(
    data: TensorType,
    x: TensorType,
    *pattern: TensorType,
    format: str,
    shape: Shape,
    zero_wins: bool = False,
) -> tuple[int, bytes] | None:
    """The `Op.entry` of a product with one of SciPy's matrices, whose parts nothing has checked."""
    lengths = (data.shape[0], data.shape[0] if format == "coo" else shape[format == "csc"] + 1)
    if x.shape[0] != shape[1] or tuple(part.shape[0] for part in pattern) != lengths:
        return None
    dtypes, width = tuple(each.dtype for each in (data, *pattern)), math.prod(x.shape[1:])
    library = _pattern_product(format, dtypes, width, zero_wins)
    return library[KERNEL], struct.pack("3q", *shape, data.shape[0])


@functools.cache  # Regions hold only its address.
def _pattern_product(format: str, dtypes: tuple[DType, ...], width: int, zero_wins: bool) -> Any:
    code, dtype = KernelFunction(), dtypes[0]
    data, x, out = (code.operand_at(position, dtype) for position in (0, 1, 4))
    first, second = code.operand_at(2, dtypes[1]), code.operand_at(3, dtypes[2])
    rows, columns, count = (code.size(Argument(position)) for position in range(3))

    def checked(index: Register, length: Register) -> Register:
        index = cast(index, INT64)
        with code.when(~index.is_below(length)):
            code.finish(FAILED)
        return index

    def stretch(line: Register) -> tuple[Register, Register]:
        return checked(second[line], count + 1), checked(second[line + 1], count + 1)

    def term(k: Register, column: Register, at: Any, lanes: int) -> Register:
        return data[k] * (x + (column * width + at)).load(lanes)

    def summed(at: Any, lanes: int) -> None:
        total = code.variable(0, dtype, lanes)
        with code.loop(*stretch(row)) as k:
            total.value += term(k, checked(first[k], columns), at, lanes)
        (out + (row * width + at)).store(total.value)

    def added(at: Any, lanes: int) -> None:
        place = out + (row * width + at)
        place.store(place.load(lanes) + term(k, column, at, lanes))

    if format == "csr":
        with code.loop(0, rows) as row:
            _across(code, width, dtype, summed)
    else:
        with code.loop(0, rows * width) as k:
            out[k] = 0
        with (
            code.loop(0, columns if format == "csc" else 1) as line,
            code.loop(*(stretch(line) if format == "csc" else (0, count))) as k,
        ):
            row = checked(first[k], rows)
            column = line if format == "csc" else checked(second[k], columns)
            _across(code, width, dtype, added)
    if zero_wins:  # That matters only where there is a NaN.
        with code.loop(0, rows * width) as k, code.when(out[k].differs(out[k])):
            code.finish(FAILED)
    return jit.link([code], "sparse", host())


def _across(code: KernelFunction, width: int, dtype: DType, emit: Callable[..., None]) -> None:
    """Emit a row in blocks that fit the registers. LLVM splits a vector of any length."""
    block = _SUM_VECTORS * host().lanes(dtype)
    rest = width % block
    if width > rest:
        with code.loop(0, width - rest, block) as column:
            emit(column, block)
    if rest:
        emit(width - rest, rest)


def _prefetch(table: Pointer, offset: Register, length: int) -> None:
    """Ask for `length` elements. They need not start a cache line, so the last one counts too."""
    itemsize = table.dtype.itemsize
    length = min(length, _MOST_PREFETCHED // itemsize)
    for element in sorted({*range(0, length, _CACHE_LINE // itemsize), length - 1}):
        (table + (offset + element)).prefetch()
