"""The native code that runs a region: it walks a table of kernels and shares bands among threads.

A table is 64-bit words: a `Header`, each array's element count, and then the bands. A band is a
`BandHeader` and its tasks. A task is a `TaskHeader`, a `Place` for each operand, and its sizes.

The calling thread always works too, and waits only for tiles that others have begun. So a worker
that is asleep or has no core to run on costs nothing.
"""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Any

from opgraft._core.types import BOOL, INT32, INT64, DType
from opgraft._cpu.builder import POINTER, Function, Pointer, Register
from opgraft._cpu.machine import Processor

LINE = 16  # Words. What different threads write is kept this far apart.
KERNEL = "kernel"  # The name of each.
NEEDS_CARE = -1  # Nothing has run: an array is unusable, or the threads have not been started.
ALIGNMENT = 64  # Bytes.
_HEADER = object.__basicsize__ // INT64.itemsize  # The words that start every Python object.
_SPINS = 1 << 13  # Long enough to bridge the Python between two regions, and then a worker sleeps.
_C_CONTIGUOUS = 1


class _Fields(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Header(_Fields):
    POOL, ARRAYS, BANDS, MOST_OPERANDS = auto(), auto(), auto(), auto()
    PRIVATE_START, PRIVATE_BYTES = auto(), auto()  # Within the scratch memory, and for each thread.
    IS_THREADED = auto()


class BandHeader(_Fields):
    FIRST_ROW, END_ROW, TILE_ROWS = auto(), auto(), auto()
    THREADS, TASKS, WORDS = auto(), auto(), auto()


class TaskHeader(_Fields):
    FUNCTION, OPERANDS, WORDS = auto(), auto(), auto()


class Place(_Fields):
    """An address: `OFFSET` bytes into an array. With `ROW_BYTES`, in a thread's own scratch."""

    ARRAY, OFFSET, ROW_BYTES = auto(), auto(), auto()


class Pool(IntEnum):
    """The words of the pool's memory. After them comes a `Seat` for each thread."""

    ACQUIRE, RELEASE, YIELD = 0, 1, 2  # The system's functions.
    LET_GO, TAKE_BACK, AS_INT = 3, 4, 5  # Python's, for the GIL and for a result.
    ON_WAIT, ON_WAIT_ARGUMENT = 6, 7  # What the caller does while it waits for workers, if any.
    IS_STARTED = 8
    TAKEN = LINE
    EPOCH = 2 * LINE  # Odd while a band is open to workers.
    TABLE, BAND, BASES = 2 * LINE + 1, 2 * LINE + 2, 2 * LINE + 3
    INSIDE, STATUS = 3 * LINE, 3 * LINE + 1
    SEATS = 4 * LINE


class Seat(_Fields):
    NEXT_TILE, ASLEEP, LOCK, POOL, NUMBER = auto(), auto(), auto(), auto(), auto()


class ArrayLayout(_Fields):
    """The words of a NumPy array object after its Python header, which are NumPy's stable ABI."""

    DATA, NDIM, SHAPE, STRIDES, BASE, DTYPE, FLAGS = (
        auto(),
        auto(),
        auto(),
        auto(),
        auto(),
        auto(),
        auto(),
    )


def driver_functions(processor: Processor) -> list[Function]:
    sharing = _run_tile(), _take_tiles(), _share(processor), _work(processor)
    return [*sharing, _run(), _spread(), _run_for_python(), _padding_for_python()]


def _words(address: Register) -> Pointer:
    return Pointer(
        address if address.dtype == POINTER else address.converted("inttoptr", POINTER), INT64
    )


def _data_of(array: Register) -> Pointer:
    return _words(_words(array)[_HEADER + ArrayLayout.DATA])


def _number(pointer: Pointer) -> Register:
    return pointer.address.converted("ptrtoint", INT64)


def _call(code: Function, callee: Any, *arguments: Any, result: DType = INT32) -> Register:
    """Call a function by name or by address."""
    target = callee if isinstance(callee, str) else _words(callee).address
    given = (
        each.address if isinstance(each, Pointer) else code.operand(each, INT64)
        for each in arguments
    )
    return code.call(target, result, 0, *given)


def _stack(code: Function, count: Register) -> Pointer:
    return _words(code.emit(POINTER, 0, f"alloca i64, {count}"))


def _pause(code: Function, processor: Processor) -> None:
    if processor.is_x86:
        code.call("llvm.x86.sse2.pause", None, 0)
    elif processor.triple.startswith(("aarch64", "arm64")):
        code.call("llvm.aarch64.isb", None, 0, code.operand(15, INT32))


def _seat(pool: Pointer, thread: Any) -> Pointer:
    return pool + Pool.SEATS + thread * LINE


def _tile_count(band: Pointer) -> Register:
    tile_rows = band[BandHeader.TILE_ROWS]
    return (band[BandHeader.END_ROW] - band[BandHeader.FIRST_ROW] + tile_rows - 1) / tile_rows


def _run_tile() -> Function:
    """Take one tile of rows through all of a band's tasks."""
    code = Function("run_tile", POINTER, POINTER, POINTER, INT64, INT64)
    (table, band, bases), (thread, tile) = map(_words, code.parameters[:3]), code.parameters[3:]
    operands = _stack(code, table[Header.MOST_OPERANDS])
    private = table[Header.PRIVATE_START] + thread * table[Header.PRIVATE_BYTES]
    begin = band[BandHeader.FIRST_ROW] + tile * band[BandHeader.TILE_ROWS]
    end = (begin + band[BandHeader.TILE_ROWS]).intrinsic("smin", band[BandHeader.END_ROW])
    cursor = code.variable(len(BandHeader))
    with code.loop(0, band[BandHeader.TASKS]):
        task = band + cursor.value
        places, count = task + len(TaskHeader), task[TaskHeader.OPERANDS]
        with code.loop(0, count) as position:
            place = places + position * len(Place)
            row_bytes = place[Place.ROW_BYTES]
            shift = (row_bytes > 0).select(private - begin * row_bytes, 0)
            operands[position] = bases[place[Place.ARRAY]] + place[Place.OFFSET] + shift
        status = _call(
            code, task[TaskHeader.FUNCTION], operands, places + count * len(Place), begin, end
        )
        with code.when(status.differs(0)):
            code.finish(1)
        cursor.value += task[TaskHeader.WORDS]
    return code


def _take_tiles() -> Function:
    """Work through one's own share of the open band, which is in one's cache, then the others'."""
    code = Function("take_tiles", POINTER, INT64)
    pool, thread = _words(code.parameters[0]), code.parameters[1]
    table, band, bases = (_words(pool[word]) for word in (Pool.TABLE, Pool.BAND, Pool.BASES))
    threads, tiles = band[BandHeader.THREADS], _tile_count(band)
    with code.when(thread < threads), code.loop(thread, thread + threads) as turn:
        owner, tile = turn % threads, code.variable(0)
        counter, stop = _seat(pool, owner) + Seat.NEXT_TILE, tiles * (owner + 1) / threads

        def claim() -> Register:
            tile.value = counter.atomic("add", 1)
            return tile.value < stop

        with code.while_(claim):
            status = _call(code, "run_tile", table, band, bases, thread, tile.value)
            with code.when(status.differs(0)):
                (pool + Pool.STATUS).atomic("xchg", 1)
    return code


def _share(processor: Processor) -> Function:
    """Run a band on the pool, which the caller has taken."""
    code = Function("share", POINTER, POINTER, POINTER)
    table, band, bases = map(_words, code.parameters)
    pool, threads = _words(table[Header.POOL]), band[BandHeader.THREADS]
    pool[Pool.TABLE], pool[Pool.BAND], pool[Pool.BASES] = map(_number, (table, band, bases))
    pool[Pool.STATUS] = 0
    with code.loop(0, threads) as thread:
        _seat(pool, thread)[Seat.NEXT_TILE] = _tile_count(band) * thread / threads
    (pool + Pool.EPOCH).atomic("add", 1)
    with code.loop(1, threads) as thread:
        seat = _seat(pool, thread)
        with code.when((seat + Seat.ASLEEP).atomic("xchg", 0).equals(1)):
            _call(code, pool[Pool.RELEASE], seat[Seat.LOCK])
    _call(code, "take_tiles", pool, 0)
    (pool + Pool.EPOCH).atomic("add", 1)
    spins = code.variable(0)
    with code.while_(lambda: (pool + Pool.INSIDE).atomic("load") > 0):
        _pause(code, processor)
        spins.value += 1
        with code.when(spins.value > _SPINS):  # The worker may be waiting for this very core.
            _call(code, pool[Pool.YIELD])
            with code.when(pool[Pool.ON_WAIT].differs(0)):
                _call(code, pool[Pool.ON_WAIT], pool[Pool.ON_WAIT_ARGUMENT])
    code.finish(pool[Pool.STATUS].converted("trunc", INT32))
    return code


def _spread() -> Function:
    """Share one kernel's rows among threads, for a routine. The kernel gets `context` as a size."""
    code = Function("spread", *[INT64] * 8)
    pool_address, kernel, context, rows, tile_rows, threads, on_wait, argument = code.parameters
    table = code.stack(INT64, len(Header) + len(BandHeader) + len(TaskHeader) + 1)
    task = (band := table + len(Header)) + len(BandHeader)
    for block, fields in (
        (table, {Header.POOL: pool_address, Header.PRIVATE_START: 0, Header.PRIVATE_BYTES: 0}),
        (table, {Header.MOST_OPERANDS: 1}),
        (band, {BandHeader.FIRST_ROW: 0, BandHeader.END_ROW: rows, BandHeader.TASKS: 1}),
        (band, {BandHeader.TILE_ROWS: tile_rows, BandHeader.THREADS: threads}),
        (task, {TaskHeader.FUNCTION: kernel, TaskHeader.OPERANDS: 0, len(TaskHeader): context}),
    ):
        for field, value in fields.items():
            block[field] = value
    pool = _words(pool_address)
    with code.when((pool + Pool.TAKEN).atomic("xchg", 1).differs(0)):
        code.finish(_call(code, kernel, table, task + len(TaskHeader), 0, rows))
    pool[Pool.ON_WAIT], pool[Pool.ON_WAIT_ARGUMENT] = on_wait, argument
    status = _call(code, "share", table, band, table)
    pool[Pool.ON_WAIT] = 0
    (pool + Pool.TAKEN).atomic("xchg", 0)
    code.finish(status)
    return code


def _work(processor: Processor) -> Function:
    """A worker thread's whole life."""
    code = Function("work", POINTER)
    seat = _words(code.parameters[0])
    pool, asleep = _words(seat[Seat.POOL]), seat + Seat.ASLEEP
    epoch, inside = pool + Pool.EPOCH, pool + Pool.INSIDE
    seen, spins = code.variable(0), code.variable(0)
    with code.while_(lambda: code.operand(True, BOOL)):
        now = epoch.atomic("load")
        with code.when(now.differs(seen.value)):
            seen.value, spins.value = now, 0
            with code.when((now & 1).equals(1)):
                inside.atomic("add", 1)
                with code.when(epoch.atomic("load").equals(now)):
                    _call(code, "take_tiles", pool, seat[Seat.NUMBER])
                inside.atomic("add", -1)
        _pause(code, processor)
        spins.value += 1
        with code.when(spins.value > _SPINS):
            spins.value = 0
            asleep.atomic("xchg", 1)
            # If a band opened meanwhile, stay up, unless its caller has released the lock already.
            must_wait = code.variable(epoch.atomic("load").equals(seen.value), BOOL)
            with code.when(~must_wait.value):
                must_wait.value = asleep.atomic("xchg", 0).equals(0)
            with code.when(must_wait.value):
                _call(code, pool[Pool.ACQUIRE], seat[Seat.LOCK], code.operand(1, INT32))
    return code


def _run() -> Function:
    """Run a region on a Python tuple of arrays: its table, scratch memory, inputs and outputs.

    It reads the objects' fields itself, since asking Python for each address costs a microsecond.
    """
    code = Function("run", POINTER)
    items = _words(code.parameters[0]) + tuple.__basicsize__ // INT64.itemsize
    table = _data_of(items[0])
    with code.when(table[Header.IS_THREADED] > _words(table[Header.POOL])[Pool.IS_STARTED]):
        code.finish(NEEDS_CARE)
    count, counts = table[Header.ARRAYS], table + len(Header)
    bases = _stack(code, count)
    with code.loop(0, count) as position:
        array = _words(items[position + 1])
        with code.when(array[_HEADER - 1].differs(_words(items[0])[_HEADER - 1])):
            code.finish(NEEDS_CARE)  # Its class is not the table's, `numpy.ndarray`.
        fields, size = array + _HEADER, code.variable(1)
        ndim = Pointer((fields + ArrayLayout.NDIM).address, INT32)[0].converted("sext", INT64)
        with code.loop(0, ndim) as axis:
            size.value *= _words(fields[ArrayLayout.SHAPE])[axis]
        flags = Pointer((fields + ArrayLayout.FLAGS).address, INT32)[0]
        with code.when((flags & _C_CONTIGUOUS).equals(0) | (size.value < counts[position])):
            code.finish(NEEDS_CARE)
        bases[position] = fields[ArrayLayout.DATA]

    cursor = code.variable(count + len(Header))
    with code.loop(0, table[Header.BANDS]):
        band, is_done = table + cursor.value, code.variable(False, BOOL)
        taken = _words(table[Header.POOL]) + Pool.TAKEN
        with code.when(band[BandHeader.THREADS] > 1), code.when(taken.atomic("xchg", 1).equals(0)):
            status = _call(code, "share", table, band, bases)
            taken.atomic("xchg", 0)
            with code.when(status.differs(0)):
                code.finish(status)
            is_done.value = True
        with code.when(~is_done.value), code.loop(0, _tile_count(band)) as tile:
            status = _call(code, "run_tile", table, band, bases, 0, tile)
            with code.when(status.differs(0)):
                code.finish(status)
        cursor.value += band[BandHeader.WORDS]
    return code


# Python calls these as it does its built-in functions, with the pool's array and one argument.


def _run_for_python() -> Function:
    code = Function("run_for_python", POINTER, POINTER, result=INT64)
    pool = _data_of(code.parameters[0])
    thread = _call(code, pool[Pool.LET_GO], result=INT64)
    status = _call(code, "run", code.parameters[1]).converted("sext", INT64)
    _call(code, pool[Pool.TAKE_BACK], thread)
    code.finish(_call(code, pool[Pool.AS_INT], status, result=INT64))
    return code


def _padding_for_python() -> Function:
    """How many of an array's bytes come before the first cache line."""
    code = Function("padding_for_python", POINTER, POINTER, result=INT64)
    pool, data = map(_data_of, code.parameters)
    code.finish(_call(code, pool[Pool.AS_INT], (0 - _number(data)) & ALIGNMENT - 1, result=INT64))
    return code
