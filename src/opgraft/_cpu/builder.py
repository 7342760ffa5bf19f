"""Writing LLVM IR with Python's operators and `with` blocks.

A register has a NumPy dtype, which picks the instruction, and is one element or a vector. Scalars
and Python numbers spread to the width of whatever they meet. No fast-math flag is ever set, so the
same expression gives the same bits in every kernel.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy

from opgraft._core.types import BOOL, INT32, INT64, DType

POINTER = numpy.dtype("V8")


def _element(dtype: DType) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "ptr" if dtype == POINTER else "i1" if dtype == BOOL else f"i{dtype.itemsize * 8}"


def _type(dtype: DType, lanes: int) -> str:
    return f"<{lanes} x {_element(dtype)}>" if lanes else _element(dtype)


def _binary(
    floating: str, signed: str, unsigned: str = "", *, flip: bool = False
) -> Callable[..., Register]:
    def method(self: Register, other: Any) -> Register:
        left, right = self.code.matched(other, self) if flip else self.code.matched(self, other)
        opcode = {"f": floating, "i": signed}.get(left.dtype.kind, unsigned or signed)
        dtype = BOOL if "cmp" in opcode else left.dtype
        return self.code.emit(dtype, left.lanes, f"{opcode} {left}, {right.name}")

    return method


class Register:
    number: float | None = None  # That of a constant float.

    def __init__(self, code: Function, name: str, dtype: DType, lanes: int = 0) -> None:
        self.code, self.name, self.dtype = code, name, dtype
        self.lanes = lanes  # 0 for a scalar.
        self.type = _type(dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _binary("fadd", "add")
    __mul__ = __rmul__ = _binary("fmul", "mul")
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", flip=True)
    # Integers divide as in C.
    __truediv__, __rtruediv__ = _binary("fdiv", "sdiv", "udiv"), _binary("fdiv", "", flip=True)
    __mod__ = _binary("", "srem", "urem")
    __and__, __or__, __xor__ = _binary("", "and"), _binary("", "or"), _binary("", "xor")
    __lshift__, __rshift__ = _binary("", "shl"), _binary("", "ashr", "lshr")
    __lt__ = _binary("fcmp olt", "icmp slt", "icmp ult")
    __le__ = _binary("fcmp ole", "icmp sle", "icmp ule")
    __gt__ = _binary("fcmp ogt", "icmp sgt", "icmp ugt")
    __ge__ = _binary("fcmp oge", "icmp sge", "icmp uge")
    equals, differs = _binary("fcmp oeq", "icmp eq"), _binary("fcmp une", "icmp ne")
    is_below = _binary("", "icmp ult")  # From 0 up to a length.

    def __neg__(self) -> Register:
        return self.like(f"fneg {self}") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Register:
        return self ^ -1

    def like(self, instruction: str, dtype: DType | None = None) -> Register:
        return self.code.emit(dtype or self.dtype, self.lanes, instruction)

    def select(self, if_true: Any, if_false: Any) -> Register:
        one, other = self.code.matched(if_true, if_false, lanes=self.lanes)
        return one.like(f"select {self}, {one}, {other}")

    def converted(self, opcode: str, dtype: DType) -> Register:
        return self.like(f"{opcode} {self} to {_type(dtype, self.lanes)}", dtype)

    def intrinsic(self, name: str, *others: Any) -> Register:
        """Call an intrinsic whose operands and result all have one type."""
        operands = self.code.matched(self, *others)
        first = operands[0]
        return self.code.call(f"llvm.{name}.{first.suffix}", first.dtype, first.lanes, *operands)

    def shuffled(self, lanes: Iterable[int], other: Register | None = None) -> Register:
        """The given lanes of this vector followed by `other`."""
        chosen = self.code.vector(lanes, INT32)
        return self.code.emit(
            self.dtype, chosen.lanes, f"shufflevector {self}, {other or self}, {chosen}"
        )

    def folded(self, combine: Callable[[Register, Register], Register]) -> Register:
        """All lanes combined into a scalar, by halves."""
        vector = self
        while vector.lanes > 1:
            half = vector.lanes // 2
            vector = combine(vector.shuffled(range(half)), vector.shuffled(range(half, 2 * half)))
        return (
            self.code.emit(self.dtype, 0, f"extractelement {vector}, i32 0") if self.lanes else self
        )

    def any(self) -> Register:
        """Whether any lane of a condition holds."""
        if not self.lanes:
            return self
        return self.code.call(f"llvm.vector.reduce.or.{self.suffix}", BOOL, 0, self)

    def spread(self, lanes: int) -> Register:
        if self.lanes or not lanes:
            return self
        single = self.code.emit(
            self.dtype, 1, f"insertelement {_type(self.dtype, 1)} poison, {self}, i32 0"
        )
        return single.shuffled([0] * lanes)

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(
            _element(self.dtype), _element(self.dtype)
        )
        return f"v{self.lanes}{element}" if self.lanes else element


class Pointer:
    """The address of an element, or a vector of addresses. Booleans are bytes in memory.

    Pointers into different `room`s never meet.
    """

    def __init__(self, address: Register, dtype: DType, room: int | None = None) -> None:
        self.code, self.address, self.dtype, self.room = address.code, address, dtype, room
        self.stored = numpy.dtype("uint8") if dtype == BOOL else dtype

    def __add__(self, offset: Any) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        index = self.code.operand(offset, INT64)
        instruction = f"getelementptr {_element(self.stored)}, {self.address}, {index}"
        address = self.code.emit(POINTER, max(index.lanes, self.address.lanes), instruction)
        return Pointer(address, self.dtype, self.room)

    def __getitem__(self, offset: Any) -> Register:
        return (self + offset).load()

    def __setitem__(self, offset: Any, value: Any) -> None:
        (self + offset).store(value)

    def unless(self, condition: Register, other: Pointer) -> Pointer:
        return Pointer(condition.select(other.address, self.address), self.dtype)

    def load(self, lanes: int = 0, mask: Register | None = None) -> Register:
        """One element, or `lanes` of them. Lanes that `mask` leaves out are not touched."""
        code, lanes = self.code, self.address.lanes or lanes
        if mask is None and not self.address.lanes:
            value = code.emit(
                self.stored, lanes, f"load {_type(self.stored, lanes)}, {self._place()}"
            )
        else:
            zeros = code.operand(0, self.stored, lanes)
            name, rest = self._masked("load", "gather", zeros, mask)
            value = code.call(name, self.stored, lanes, *rest, zeros)
        return value.differs(0) if self.dtype == BOOL else value

    def store(self, value: Any, mask: Register | None = None) -> None:
        value = self.code.operand(value, self.dtype, self.address.lanes)
        value = value.converted("zext", self.stored) if self.dtype == BOOL else value
        if mask is None and not self.address.lanes:
            self.code.write(f"store {value}, {self._place()}")
        else:
            name, rest = self._masked("store", "scatter", value, mask)
            self.code.call(name, None, 0, value, *rest)

    def _place(self) -> str:
        if self.room is None:
            return f"{self.address}, align 1"
        kind = f'!{{!"room {self.room}", !{{!"rooms"}}, i64 0}}'
        return f"{self.address}, align 1, !tbaa !{{{kind}, {kind}, i64 0}}"

    def _masked(
        self, adjacent: str, apart: str, like: Register, mask: Register | None
    ) -> tuple[str, list[Register]]:
        code = self.code
        kind = apart if self.address.lanes else adjacent
        name = f"llvm.masked.{kind}.{like.suffix}.{self.address.suffix}"
        return name, [
            self.address,
            code.operand(1, INT32),
            mask or code.operand(True, BOOL, like.lanes),
        ]

    def prefetch(self, level: int = 1, *, to_write: bool = False) -> None:
        """Ask for a line to be read into a cache. Any address will do."""
        flags = (self.code.operand(flag, INT32) for flag in (int(to_write), 4 - level, 1))
        self.code.call("llvm.prefetch.p0", None, 0, self.address, *flags)

    def atomic(self, operation: str, value: Any = None) -> Register:
        """Load, or apply "add" or "xchg" and return the old value, in one order for all threads."""
        if operation == "load":
            return self.code.emit(
                self.dtype, 0, f"load atomic i64, {self.address} seq_cst, align 8"
            )
        operand = self.code.operand(value, self.dtype)
        return operand.like(f"atomicrmw {operation} {self.address}, {operand} seq_cst")


class Variable:
    """A register that can be assigned again."""

    def __init__(self, code: Function, initial: Register) -> None:
        self.code, self.like = code, initial
        self.slot = code.fresh("%slot")
        code.slots.append(f"{self.slot} = alloca {initial.type}")
        self.value = initial

    @property
    def value(self) -> Register:
        return self.like.like(f"load {self.like.type}, ptr {self.slot}")

    @value.setter
    def value(self, new: Any) -> None:
        self.code.write(
            f"store {self.code.operand(new, self.like.dtype, self.like.lanes)}, ptr {self.slot}"
        )


class Function:
    """A function that returns a status: 0 unless it says otherwise."""

    def __init__(
        self, name: str, *parameters: DType, attributes: str = "", result: DType = INT32
    ) -> None:
        self.name, self.attributes, self.result = name, attributes, result
        self.parameters = [Register(self, f"%p{i}", dtype) for i, dtype in enumerate(parameters)]
        self.lines: list[str] = []
        self.slots: list[str] = []
        self.declarations: dict[str, None] = {}
        self._serials = itertools.count()
        self._known: dict[Hashable, Sequence[Register]] = {}

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._serials)}"

    def write(self, line: str) -> None:
        self.lines.append(line)
        if line.endswith(":"):  # A new block may be reached without the code before it.
            self._known = {}

    def once(self, key: Hashable, make: Callable[[], Sequence[Register]]) -> Sequence[Register]:
        """What `make` gives, reused for this key until the code branches other than `rarely`."""
        if key not in self._known:
            made = make()
            self._known[key] = made
        return self._known[key]

    def emit(self, dtype: DType, lanes: int, instruction: str) -> Register:
        register = Register(self, self.fresh("%r"), dtype, lanes)
        self.write(f"{register.name} = {instruction}")
        return register

    def operand(self, value: Any, dtype: DType, lanes: int = 0) -> Register:
        """A register or a Python number as a register of at least `lanes` lanes."""
        if isinstance(value, Register):
            return value.spread(lanes)
        if lanes:
            return self.vector([value] * lanes, dtype)
        if dtype.kind == "f":
            number = float(dtype.type(value))
            constant = Register(self, "0x" + struct.pack(">d", number).hex(), dtype)
            constant.number = number
            return constant
        return Register(self, str(bool(value)).lower() if dtype == BOOL else str(int(value)), dtype)

    def vector(self, values: Iterable[Any], dtype: DType) -> Register:
        elements = [str(self.operand(value, dtype)) for value in values]
        is_uniform = len(set(elements)) == 1
        text = f"splat ({elements[0]})" if is_uniform else f"<{', '.join(elements)}>"
        return Register(self, text, dtype, len(elements))

    def matched(self, *values: Any, lanes: int = 0) -> list[Register]:
        registers = [value for value in values if isinstance(value, Register)]
        dtype = registers[0].dtype if registers else INT64
        lanes = max(lanes, *(register.lanes for register in registers), 0)
        return [self.operand(value, dtype, lanes) for value in values]

    def call(
        self, callee: str | Register, dtype: DType | None, lanes: int, *arguments: Register
    ) -> Any:
        """Call an intrinsic or a function of the module by name, or any function by address."""
        result = "void" if dtype is None else _type(dtype, lanes)
        target = f"@{callee}" if isinstance(callee, str) else callee.name
        if target.startswith("@llvm."):
            self.declarations[
                f"declare {result} {target}({', '.join(a.type for a in arguments)})"
            ] = None
        instruction = f"call {result} {target}({', '.join(map(str, arguments))})"
        return self.write(instruction) if dtype is None else self.emit(dtype, lanes, instruction)

    def variable(self, initial: Any, dtype: DType = INT64, lanes: int = 0) -> Variable:
        return Variable(self, self.operand(initial, dtype, lanes))

    def stack(self, dtype: DType, count: int) -> Pointer:
        """Uninitialised memory that lasts until the function returns."""
        name = self.fresh("%slot")
        self.slots.append(f"{name} = alloca [{count} x {_element(dtype)}], align 64")
        return Pointer(Register(self, name, POINTER), dtype)

    def constants(self, value: Any, dtype: DType, count: int) -> Pointer:
        """Read-only memory that holds `value` so many times."""
        element = self.operand(value, dtype)
        contents = f"[{', '.join([str(element)] * count)}]" if value else "zeroinitializer"
        name = f'@"{count} x {element}"'
        self.declarations[
            f"{name} = private constant [{count} x {element.type}] {contents}, align 64"
        ] = None
        return Pointer(Register(self, name, POINTER), dtype)

    def table(self, name: str, contents: bytes) -> Pointer:
        """Read-only bytes, of which a module has one copy."""
        text = "".join(f"\\{byte:02x}" for byte in contents)
        self.declarations[f'@{name} = private constant [{len(contents)} x i8] c"{text}"'] = None
        return Pointer(Register(self, f"@{name}", POINTER), numpy.dtype("uint8"))

    def call_helper(self, helper: Function, *arguments: Register) -> None:
        """Call a function that comes along into the module, once however many call it."""
        self.declarations.update(helper.declarations)
        self.declarations[helper.text().replace("define", "define private", 1)] = None
        self.call(helper.name, INT32, 0, *arguments)

    def finish(self, status: Any) -> None:
        self.write(f"ret {self.operand(status, self.result)}")
        self.write(f"{self.fresh('after')}:")

    @contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        inside, after = self.fresh("then"), self.fresh("after")
        self.write(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.write(f"br label %{after}\n{after}:")

    @contextmanager
    def rarely(self, condition: Register) -> Iterator[None]:
        """As `when`, for code that is to lie out of the way and take no registers from the rest."""
        inside, after, known = self.fresh("rare"), self.fresh("after"), self._known
        odds = '!prof !{!"branch_weights", i32 1, i32 2000}'
        self.write(f"br {condition}, label %{inside}, label %{after}, {odds}\n{inside}:")
        yield
        self.write(f"br label %{after}\n{after}:")
        self._known = known

    @contextmanager
    def while_(self, condition: Callable[[], Register]) -> Iterator[None]:
        test = self.fresh("test")
        self.write(f"br label %{test}\n{test}:")
        with self.when(condition()):
            yield
            self.write(f"br label %{test}\n{self.fresh('after')}:")

    @contextmanager
    def loop(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Register]:
        counter = self.variable(start)
        with self.while_(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step

    def text(self) -> str:
        zero = self.operand(0, self.result)
        head = f"define {zero.type} @{self.name}({', '.join(map(str, self.parameters))}) nounwind"
        return (
            "\n  ".join([f"{head} {self.attributes} {{", *self.slots, *self.lines, f"ret {zero}"])
            + "\n}"
        )


def module_text(functions: Sequence[Function]) -> str:
    declarations = dict.fromkeys(line for each in functions for line in each.declarations)
    return "\n".join([*declarations, *(function.text() for function in functions)])
