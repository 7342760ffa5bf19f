"""CUDA C for a `Loop`.

A thread takes one element of the kept axes. In a reduction `ways` threads of a block share it, and
then combine what they have. The arguments are the operands' addresses, the run-time sizes, the
number of kept elements, `ways`, and the address of a flag for a position that is out of range.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import numpy

from opgraft._codegen.kernels import (
    Access,
    Argument,
    Extent,
    Instruction,
    Loop,
    Store,
    neutral_element,
)
from opgraft._core.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType

NAME, BLOCK = "opgraft_loop", 256
# Backward computes some values again and must get the same bits, however they are fused there.
OPTIONS = ("--std=c++17", "--fmad=false")
_SHORT_SUM = 128  # Terms. A longer sum is kept in double precision.

_TYPES = {
    "b1": "bool",
    "i1": "signed char",
    "i2": "short",
    "i4": "int",
    "i8": "i64",
    "u1": "unsigned char",
    "u2": "unsigned short",
    "u4": "unsigned",
    "u8": "u64",
    "f4": "float",
    "f8": "double",
}
_C_FUNCTIONS = {
    **{name: name for name in ("sqrt", "cbrt", "floor", "ceil", "trunc", "rint", "erf")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_BINARY_C_FUNCTIONS = {"power": "pow", "arctan2": "atan2"} | {
    name: name for name in ("copysign", "fmod", "hypot")
}
_COMPARISONS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
_COMPARISONS |= {"greater": ">", "greater_equal": ">="}
_BITS = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}

# Each op with the kinds of dtype that it is generated for. `f` is the suffix of C's functions.
_OPS: dict[str, tuple[str, str]] = {
    **{name: ("iuf", f"op::{name}({{0}}, {{1}})") for name in ("add", "subtract", "multiply")},
    **{name: ("iuf", f"op::{name}({{0}})") for name in ("negative", "square", "absolute", "sign")},
    **{name: ("biuf", f"op::{name}({{0}}, {{1}})") for name in ("maximum", "minimum")},
    **{
        name: ("iu", f"op::{name}({{0}}, {{1}})")
        for name in ("floor_divide", "remainder", "left_shift", "right_shift")
    },
    **{name: ("biuf", f"{{0}} {sign} {{1}}") for name, sign in _COMPARISONS.items()},
    **{name: ("biu", f"{{0}} {sign} {{1}}") for name, sign in _BITS.items()},
    **{name: ("f", f"{own}{{f}}({{0}})") for name, own in _C_FUNCTIONS.items()},
    **{name: ("f", f"{own}{{f}}({{0}}, {{1}})") for name, own in _BINARY_C_FUNCTIONS.items()},
    **{name: ("f", f"op::{name}({{0}}, {{1}})") for name in ("times", "over")},
    "divide": ("f", "{0} / {1}"),
    "reciprocal": ("f", "1 / {0}"),
    "invert": ("biu", "{invert}{0}"),
    "is_below": ("i", "u64({0}) < u64({1})"),
    "isnan": ("biuf", "{0} != {0}"),
    "isinf": ("f", "{0} == {0} && {0} - {0} != 0"),
    "isfinite": ("f", "{0} - {0} == 0"),
    "where": ("biuf", "{0} ? {1} : {2}"),
}
_IN_THE_EMITTER = ("identity", "cast", "wrap_positions")


def supports(op: str, dtype: DType) -> bool:
    if dtype.str[1:] not in _TYPES:
        return False
    return op in _IN_THE_EMITTER or (op in _OPS and dtype.kind in _OPS[op][0])


def has_atomic_addition(dtype: DType) -> bool:
    return dtype.kind in "iuf" and dtype.itemsize >= 4


def is_across(loop: Loop) -> bool:
    """Whether neighbours in memory go into one result, so that neighbouring threads should."""
    return loop.vector_axis is not None and loop.vector_axis >= loop.kept


def source(loop: Loop) -> str:
    return "\n".join([_prelude(), *_Emitter(loop).lines(), ""])


@functools.cache
def _prelude() -> str:
    text = resources.files("opgraft._cuda").joinpath("prelude.cuh").read_text()
    return f"constexpr int BLOCK = {BLOCK};\n{text}"


class _Emitter:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.sizes = loop, 0
        self.pointers: dict[int, str] = {}
        is_folded = [each.combine and not each.access.lookup for each in loop.stores]
        self.sums = {f"sum{i}": each for i, each in enumerate(loop.stores) if is_folded[i]}

    def lines(self) -> list[str]:
        body = list(self._reduction() if self.sums else self._map())
        parameters = [
            *(f"{kind} __restrict__ p{number}" for number, kind in sorted(self.pointers.items())),
            *(f"i64 n{position}" for position in range(self.loop.size_count)),
            *("i64 count", "i64 ways", "int* failed"),
        ]
        head = f'extern "C" __global__ void __launch_bounds__(BLOCK) {NAME}'
        return _block(f"{head}({', '.join(parameters)})", body)

    def _map(self) -> Iterator[str]:
        yield "const i64 first = i64(blockIdx.x) * BLOCK + threadIdx.x;"
        yield from _block(
            "for (i64 item = first; item < count; item += i64(gridDim.x) * BLOCK)",
            [*self._indices("item", range(len(self.loop.extents))), *self._step()],
        )

    def _reduction(self) -> Iterator[str]:
        loop = self.loop
        yield "const int many = int(ways), width = BLOCK / many, thread = threadIdx.x;"
        if is_across(loop):
            yield "const int way = thread % many, place = thread / many, gap = 1;"
        else:
            yield "const int way = thread / width, place = thread % width, gap = width;"
        steps = " * ".join(["i64(1)", *map(_extent, loop.extents[loop.kept :])])
        body = ["const i64 item = first + place;", *self._indices("item", range(loop.kept))]
        for name, store in self.sums.items():
            start = neutral_element(store.combine or "", dtype := self._accumulator(store))
            body.append(f"{_type(dtype)} {name} = {_constant(start, dtype)};")
        body += _block(
            f"for (i64 step = way; item < count && step < {steps}; step += many)",
            [*self._indices("step", range(loop.kept, len(loop.extents))), *self._step()],
        )
        for name, store in self.sums.items():
            kind = _type(self._accumulator(store))
            combine = f"[]({kind} x, {kind} y) {{ return op::{store.combine}(x, y); }}"
            body.append(f"{name} = folded({name}, way, many, gap, {combine});")
        results = [f"{self._target(store, loop.kept)} = {n};" for n, store in self.sums.items()]
        body += _block("if (way == 0 && item < count)", results)
        yield from _block(
            "for (i64 first = i64(blockIdx.x) * width; first < count; "
            "first += i64(gridDim.x) * width)",
            body,
        )

    def _accumulator(self, store: Store) -> DType:
        dtype, extents = self.loop.body[store.value].dtype, self.loop.extents[self.loop.kept :]
        lengths = [n if isinstance(n, int) else math.inf for n in extents]
        is_long_sum = store.combine == "add" and math.prod(lengths) > _SHORT_SUM
        return FLOAT64 if is_long_sum and dtype.kind == "f" else dtype

    def _indices(self, flat: str, axes: Sequence[int]) -> Iterator[str]:
        """The index along each of some axes, from a number that runs through them all."""
        rest = flat
        for axis in reversed(axes[1:]):
            extent = _extent(self.loop.extents[axis] or 1)  # With 0 there is nothing to divide.
            yield f"const i64 i{axis} = {rest} % {extent}, rest{axis} = {rest} / {extent};"
            rest = f"rest{axis}"
        yield from (f"const i64 i{axis} = {rest};" for axis in axes[:1])

    def _step(self) -> Iterator[str]:
        for number, instruction in enumerate(self.loop.body):
            if instruction.op == "load":
                yield from self._lookup(instruction.detail, f"at{number}")
            kind = _type(instruction.dtype)
            yield f"const {kind} v{number} = ({kind})({self._value(instruction, number)});"
        for number, store in enumerate(self.loop.stores):
            value, name = f"v{store.value}", f"sum{number}"
            if name in self.sums:
                kind = _type(self._accumulator(store))
                yield f"{name} = op::{store.combine}({name}, ({kind}){value});"
            elif store.access.lookup is None:
                yield f"{self._target(store)} = {value};"
            else:
                yield from self._lookup(store.access, at := f"to{number}")
                yield f"if ({at} >= 0) add_at(&{self._target(store, at=at)}, {value});"

    def _value(self, instruction: Instruction, number: int) -> str:
        op, dtype, arguments, detail = instruction
        operands = [f"v{argument}" for argument in arguments]
        match op:
            case "constant":
                return _constant(numpy.frombuffer(detail, dtype).item(), dtype)
            case "size":
                return _extent(detail)
            case "index":
                return f"{_extent(detail[0])} + {_offset(detail[1:])}"
            case "load":
                return self._load(detail, dtype, f"at{number}", operands)
            case "wrap_positions":
                return f"checked({operands[0]}, {_extent(detail)}, failed)"
            case "cast":
                return _cast(operands[0], self.loop.body[arguments[0]].dtype, dtype)
        suffix, invert = "f" * (dtype == FLOAT32), "!" if dtype == BOOL else "~"
        return _OPS[op][1].format(*operands, f=suffix, invert=invert)

    def _lookup(self, access: Access, name: str) -> Iterator[str]:
        if (lookup := access.lookup) is not None:
            length = _extent(lookup.length)
            yield f"const i64 {name} = checked(v{lookup.position}, {length}, failed);"

    def _load(self, access: Access, dtype: DType, at: str, guards: Sequence[str]) -> str:
        self.pointers[access.operand] = f"const {_type(dtype)}*"
        element = _element(access, at)
        if access.lookup is not None:
            return f"{at} < 0 ? {_constant(0, dtype)} : {element}"
        return f"{guards[0]} ? {element} : {_constant(access.fill, dtype)}" if guards else element

    def _target(self, store: Store, axes: int | None = None, at: str = "") -> str:
        self.pointers[store.access.operand] = f"{_type(self.loop.body[store.value].dtype)}*"
        return _element(store.access._replace(strides=store.access.strides[:axes]), at)


def _element(access: Access, at: str) -> str:
    looked_up = f" + {at} * {_extent(access.lookup.stride)}" if access.lookup else ""
    return f"p{access.operand}[{_offset(access.strides)}{looked_up}]"


def _offset(strides: Sequence[Extent]) -> str:
    terms = (f"i{axis} * {_extent(stride)}" for axis, stride in enumerate(strides) if stride != 0)
    return " + ".join(terms) or "0"


def _extent(extent: Extent) -> str:
    return f"n{extent.position}" if isinstance(extent, Argument) else str(extent)


def _type(dtype: DType) -> str:
    return _TYPES[dtype.str[1:]]


def _constant(value: Any, dtype: DType) -> str:
    """Written by its bits, which is exact and serves infinities too."""
    bits = numpy.array(value).astype(dtype).view(f"u{dtype.itemsize}").item()
    if dtype == FLOAT32:
        return f"__uint_as_float({bits:#x}u)"
    if dtype == FLOAT64:
        return f"__longlong_as_double(i64({bits:#x}ull))"
    return f"({_type(dtype)}){bits:#x}ull"


def _cast(x: str, source: DType, dtype: DType) -> str:
    """A float goes through a signed integer, as on the CPU, so that a narrow result wraps."""
    if source.kind != "f" or dtype.kind not in "iu":
        return x
    return f"({_type(INT32 if numpy.can_cast(dtype, INT32) else INT64)}){x}"


def _block(head: str, body: Sequence[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in body), "}"]
