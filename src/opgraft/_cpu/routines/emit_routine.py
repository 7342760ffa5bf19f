"""A routine's statements as native functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from opgraft._core.types import FLOAT64, INT64
from opgraft._cpu.arithmetic import cast
from opgraft._cpu.builder import POINTER, Function, Pointer, Register
from opgraft._cpu.machine import Processor
from opgraft._cpu.routines import protocol
from opgraft._cpu.routines.emit_sweep import Span, emit_sweep
from opgraft._cpu.routines.frame import Frame
from opgraft._cpu.routines.nests import Nest, nests_of, typical
from opgraft._cpu.routines.protocol import ASK, BODY, POLL, Word, number_of, words_at
from opgraft._loops.dependence import has_independent_turns
from opgraft._loops.expressions import Memory, union
from opgraft._loops.statements import (
    Allocate,
    Block,
    Call,
    If,
    Loop,
    Move,
    Reserve,
    Routine,
    Statement,
    Sweep,
    read_by,
    walk,
)

_SMALL_ARRAY, _WHOLE_STACK = 1 << 11, 1 << 16  # Bytes: one on the stack, and all of a function's.
_WORTH_SHARING = 30_000  # Instructions. Waking the other threads costs some thousands.
_WORTH_COUNTING = 1 << 12  # Of those, for Ctrl-C. Less is left to the loop around it.
_TILES = 8  # For each thread.
_WIDE_ENOUGH = 96  # Elements.
_LARGEST = 2.0**56  # Elements.


class Site(NamedTuple):
    """A call of Python. Its message has each array's address and shape, and then the sizes."""

    call: Call
    slots: dict[
        Memory, int
    ]  # Of the outputs for which only the result tells how much room they need.
    steady: list[bool]  # For each input: it is the same in all the turns of the loops around it.


class Emitter:
    """`slots` numbers the memory that Python provides; several temporaries take turns in one."""

    def __init__(self, routine: Routine, processor: Processor) -> None:
        self.routine = routine
        self.functions: list[Function] = protocol.protocol_functions()
        self.sites: list[Site] = []
        self.slots: dict[Memory, int] = {}
        self.slot_count, self.message_words, self.is_threaded = 0, 2, False
        self._free: list[int] = []
        lent = {
            *routine.inputs,
            *(x for each in routine.body for x in each.reads if x.data is not None),
        }
        moves = (
            {x.memory for x in each.accesses} for each in walk(routine.body) if type(each) is Move
        )
        self._moved = {memory for pair in moves if lent.isdisjoint(pair) for memory in pair}
        self._swapping: set[int] = set()  # The slots of those.
        self._outermost: Loop | None = None
        self._nests = functools.cache(lambda sweep: nests_of(sweep, processor))
        self._work = functools.cache(self._work_of)

        code = Function(BODY, POINTER, attributes="noinline")
        self.functions.append(code)
        self._frame = frame = Frame(code, words_at(code.parameters[0]))
        self._table = frame.words + frame.words[Word.SLOTS]
        used = union([routine.results, *(statement.reads for statement in routine.body)])
        self.constants = [memory for memory in used if memory.data is not None]
        for memory in *routine.inputs, *self.constants:
            self._find(memory, self._new_slot())
            if not memory.shape and memory.dtype.kind != "c":  # It can then stay in a register.
                value = frame.pointer(memory)[0]
                frame.on_stack(memory)[0] = value
        for number, variable in enumerate(routine.lengths()):
            frame.on_stack(variable)[0] = frame.words[Word.MESSAGE + number]
        self.message_words += len(routine.lengths())
        self._block(frame, routine.body)
        self._send(frame.value(length) for memory in routine.outputs for length in memory.shape)

    def _block(self, frame: Frame, block: Block) -> None:
        last_uses = {x: i for i, each in enumerate(block) for x in (*each.reads, *each.writes)}
        ending: dict[int, list[Memory]] = {}
        for position, statement in enumerate(block):
            self._statement(frame, statement)
            for memory in statement.declared:
                ending.setdefault(max(last_uses.get(memory, 0), position), []).append(memory)
            for memory in ending.get(position, ()):
                if memory in self.slots and memory not in self.routine.outputs:
                    self._free.append(self.slots.pop(memory))

    def _statement(self, frame: Frame, statement: Statement) -> None:
        code = frame.code
        match statement:
            case Allocate(memory):
                self._allocate(frame, memory)
            case Reserve(memory):
                self._grow(memory, self.slots[memory], protocol.GROW_AND_KEEP)
            case Move() if self._can_swap(frame, statement):
                self._swap(*(x.memory for x in statement.accesses))
            case Sweep():
                for nest in self._nests(statement):
                    self._sweep(frame, nest)
            case Loop():
                around, self._outermost = self._outermost, self._outermost or statement
                self._loop(frame, statement)
                self._outermost = around
            case If(condition, then, otherwise):
                is_true = frame.value(condition)
                for block, test in (then, is_true), (otherwise, ~is_true):
                    if block:
                        with code.when(test):
                            self._block(frame, block)
            case Call():
                self._call(statement)

    # Memory.

    def _new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def _slot_for(self, memory: Memory) -> int:
        """An output becomes the caller's, so it must not have more room than it needs."""
        if memory in self._moved:
            self._swapping.add(slot := self._new_slot())
            return slot
        is_fresh = memory in self.routine.outputs or not self._free
        return self._new_slot() if is_fresh else self._free.pop()

    def _find(self, memory: Memory, slot: int) -> None:
        address, place = self._table[2 * slot], self._frame.addresses.get(memory)
        if memory in self.slots and not isinstance(place, Pointer | None):
            place.value = address
        else:
            self._frame.addresses[memory] = self._frame.code.variable(address)
        self.slots[memory] = slot
        if slot not in self._swapping:
            self._frame.rooms[memory] = slot

    def _allocate(self, frame: Frame, memory: Memory) -> None:
        size = memory.most_bytes
        has_room = not memory.shape or (size <= _SMALL_ARRAY and frame.stack_bytes < _WHOLE_STACK)
        if frame.is_shared or (has_room and memory not in self.routine.outputs):
            frame.on_stack(memory)
            return
        if math.prod(length.high for length in memory.shape) > _LARGEST:
            lengths = (cast(frame.value(length), FLOAT64) for length in memory.shape)
            frame.fail_if(functools.reduce(Register.__mul__, lengths) > _LARGEST)
        self._grow(memory, self._slot_for(memory), protocol.GROW)

    def _grow(self, memory: Memory, slot: int, request: int) -> None:
        size = self._frame.value(memory.size * memory.dtype.itemsize)
        with self._frame.code.rarely(size > self._table[2 * slot + 1]):
            self._ask(request, [slot, size])
        self._find(memory, slot)

    def _can_swap(self, frame: Frame, move: Move) -> bool:
        slots = (self.slots.get(x.memory) for x in move.accesses)
        return not frame.is_shared and all(slot in self._swapping for slot in slots)

    def _swap(self, one: Memory, other: Memory) -> None:
        first, second = (self._table + 2 * self.slots[x] for x in (one, other))
        for word in range(2):
            first[word], second[word] = second[word], first[word]
        for memory in one, other:
            self._find(memory, self.slots[memory])

    # Python.

    def _send(self, message: Iterable[Any]) -> None:
        for number, word in enumerate(message):
            self._frame.words[Word.MESSAGE + number] = word
            self.message_words = max(self.message_words, number + 1)

    def _ask(self, request: int, message: Iterable[Any]) -> None:
        self._send(message)
        self._frame.words[Word.REQUEST] = request
        self._frame.call(ASK, self._frame.words.address)

    def _call(self, call: Call) -> None:
        frame, loop = self._frame, self._outermost
        slots = {
            x: self._slot_for(x) for x in call.outputs if read_by(x.shape).keys() & call.lengths
        }
        for memory in (x for x in call.outputs if x not in slots):
            self._allocate(frame, memory)
        unknown = [variable.at() for variable in call.lengths]

        def message() -> Iterator[Any]:
            for memory in *call.inputs, *call.outputs:
                yield 0 if memory in slots else number_of(frame.pointer(memory).address)
                yield from (-1 if n in unknown else frame.value(n) for n in memory.shape)
            yield from map(frame.value, call.sizes)

        self._ask(len(self.sites), message())
        steady = [loop is not None and memory not in loop.writes for memory in call.inputs]
        self.sites.append(Site(call, slots, steady))
        for number, variable in enumerate(call.lengths):
            frame.on_stack(variable)[0] = frame.words[Word.MESSAGE + number]
        for memory, slot in slots.items():
            self._find(memory, slot)

    # Loops.

    def _work_of(self, statement: Statement) -> float:
        """A guess, in instructions."""
        if isinstance(statement, Sweep):
            return sum(nest.work for nest in self._nests(statement))
        inner = max((sum(map(self._work, block)) for block in statement.blocks), default=0)
        if isinstance(statement, Loop):
            return (inner + 2) * typical(statement.index.extent)
        return _WORTH_COUNTING if isinstance(statement, Call) else inner

    def _sweep(self, frame: Frame, nest: Nest) -> None:
        size = nest.size
        if size.high * nest.cost < _WORTH_COUNTING:
            emit_sweep(frame, nest)
            return
        work = frame.value(size) * math.ceil(nest.cost)
        if nest.shared is None or frame.is_shared or size.high * nest.cost < _WORTH_SHARING:
            emit_sweep(frame, nest)
        else:
            rows = frame.value(nest.shared.extent)
            # A part of an inner axis is a strip of each row, and narrow ones waste cache lines.
            is_inner = nest.shared is nest.lane and len(nest.sweep.axes) > 1
            worth = (rows >= _WIDE_ENOUGH).select(work, 0) if is_inner else work
            self._shared(
                nest.sweep,
                rows,
                worth,
                lambda own, share: emit_sweep(own, nest, share),
                1 if is_inner else _TILES,
            )
        frame.spend(work)

    def _loop(self, frame: Frame, loop: Loop) -> None:
        start, stop = frame.value(loop.start), frame.value(loop.stop)
        each = math.ceil(sum(map(self._work, loop.body))) + 2
        is_long = each * loop.index.extent.high >= _WORTH_SHARING
        if frame.is_shared or not (is_long and _can_be_shared(loop)):
            self._turns(frame, loop, (start, stop), each)
            return

        def part(own: Frame, share: Span) -> None:
            first = own.value(loop.start)
            self._turns(own, loop, (first + share[0], first + share[1]), each)

        work = (stop - start).intrinsic("smin", 1 << 32) * min(each, 1 << 24)
        self._shared(loop, stop - start, work, part)
        frame.spend(work)

    def _turns(self, frame: Frame, loop: Loop, span: Span, each: int) -> None:
        code, (start, stop) = frame.code, span
        counter = code.variable(start)

        def goes_on() -> Register:
            is_inside = counter.value < stop
            return is_inside if loop.going is None else is_inside & frame.value(loop.going)

        with code.while_(goes_on):
            turn = counter.value
            frame.indices[loop.index] = start + stop - 1 - turn if loop.is_reversed else turn
            self._block(frame, loop.body)
            counter.value = turn + 1
            if each * loop.index.extent.high >= _WORTH_COUNTING << 10 or any(
                x.blocks for x in loop.body
            ):
                frame.spend(min(each, _WORTH_COUNTING << 10))
        del frame.indices[loop.index]

    def _shared(
        self,
        statement: Statement,
        rows: Register,
        work: Register,
        emit: Callable[[Frame, Span], None],
        tiles: int = _TILES,
    ) -> None:
        """Put a statement in a function of its own, which each thread calls for some rows."""
        frame, code = self._frame, self._frame.code
        own = {memory for each in walk([statement]) for memory in each.declared}
        memories = [x for x in union([statement.reads, statement.writes]) if x not in own]
        variables = {x for x in memories if not x.shape and x.dtype.kind != "c"}
        indices = list(frame.indices)
        context = code.stack(INT64, 1 + len(indices) + len(memories))

        kernel = Function(
            f"part{len(self.functions)}", POINTER, POINTER, INT64, INT64, attributes="noinline"
        )
        self.functions.append(kernel)
        given = words_at(words_at(kernel.parameters[1])[0])
        inner = Frame(kernel, words_at(given[0]), is_shared=True)
        inner.rooms = frame.rooms
        # After Ctrl-C, each tile that is left would otherwise run until its own first look.
        inner.fail_if((inner.words + Word.STOPPED).atomic("load").differs(0))
        context[0] = number_of(frame.words.address)
        for number, index in enumerate(indices, 1):
            context[number], inner.indices[index] = frame.indices[index], given[number]
        for number, memory in enumerate(memories, 1 + len(indices)):
            if memory in variables:
                Pointer((context + number).address, memory.dtype)[0] = frame.pointer(memory)[0]
                inner.on_stack(memory)[0] = Pointer((given + number).address, memory.dtype)[0]
            else:
                context[number] = number_of(frame.pointer(memory).address)
                inner.addresses[memory] = words_at(given[number])
        emit(inner, (kernel.parameters[2], kernel.parameters[3]))

        words, threads = frame.words, frame.words[Word.THREADS]
        is_worth = (work >= _WORTH_SHARING) & (threads > 1) & (rows > 1)
        with code.when(is_worth):
            tile = (rows + threads * tiles - 1) / (threads * tiles)
            tile = (tile > 16).select((tile + 15) & -16, tile)  # Whole vectors and cache lines.
            addresses = [Register(code, f"@{name}", POINTER) for name in (kernel.name, POLL)]
            function, poll, data, first = map(
                number_of, (*addresses, context.address, words.address)
            )
            spread = words_at(words[Word.SPREAD]).address
            frame.call(spread, words[Word.POOL], function, data, rows, tile, threads, poll, first)
            frame.fail_if(words[Word.STOPPED].differs(0))
        with code.when(~is_worth):
            (sizes := code.stack(INT64, 1))[0] = number_of(context.address)
            frame.call(kernel.name, sizes.address, sizes.address, code.operand(0, INT64), rows)
        self.is_threaded = True


def _can_be_shared(loop: Loop) -> bool:
    """A worker has only its stack."""
    private = (memory for statement in walk(loop.body) for memory in statement.declared)
    return sum(x.most_bytes for x in private) <= _WHOLE_STACK and has_independent_turns(loop)
