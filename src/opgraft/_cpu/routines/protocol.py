"""How a running routine and Python talk: through one array of 64-bit words for each call.

After the `Word`s come a message, and then for each slot of memory its address and its bytes.
"""

from __future__ import annotations

import ctypes
from enum import IntEnum
from typing import Any

import numpy

from opgraft._core.types import INT32, INT64
from opgraft._cpu.arithmetic import cast
from opgraft._cpu.builder import POINTER, Function, Pointer, Register

FAILED = 1
GROW, GROW_AND_KEEP = -1, -2  # Requests for a slot and its bytes. Any other is a call's number.
ENTRY, BODY, ASK, POLL = "enter", "routine", "ask", "poll"


class Word(IntEnum):
    # Functions of Python's, by their names there.
    PyEval_SaveThread, PyEval_RestoreThread, PyErr_CheckSignals = 0, 1, 2
    PyObject_CallNoArgs, Py_DecRef, PyThread_get_thread_ident = 3, 4, 5
    SPREAD, POOL, THREADS = 6, 7, 8
    SERVER, THREAD_STATE, CALLER = 9, 10, 11
    STOPPED = 12  # Some thread has failed, so the others need not go on.
    SLOTS, REQUEST, MESSAGE = 13, 14, 15  # The first says where the slots begin.


def words_at(address: Register) -> Pointer:
    is_pointer = address.dtype == POINTER
    return Pointer(address if is_pointer else address.converted("inttoptr", POINTER), INT64)


def number_of(address: Register) -> Register:
    return address.converted("ptrtoint", INT64)


def call_at(words: Pointer, word: Word, dtype: Any, *arguments: Register) -> Register:
    return words.code.call(words_at(words[word]).address, dtype, 0, *arguments)


def _release(words: Pointer) -> None:
    words[Word.THREAD_STATE] = call_at(words, Word.PyEval_SaveThread, INT64)


def _acquire(words: Pointer) -> None:
    call_at(words, Word.PyEval_RestoreThread, None, words[Word.THREAD_STATE])


def _thread(words: Pointer) -> Register:
    dtype = numpy.dtype(ctypes.c_ulong)
    return cast(call_at(words, Word.PyThread_get_thread_ident, dtype), INT64)


def protocol_functions() -> list[Function]:
    return [_entry(), _ask(), _poll()]


def _entry() -> Function:
    """It is called with the GIL, so that an exception which is left set reaches the caller."""
    code = Function(ENTRY, POINTER, POINTER)
    words = words_at(code.parameters[0])
    words[Word.SERVER] = number_of(code.parameters[1])
    words[Word.CALLER] = _thread(words)
    _release(words)
    status = code.call(BODY, INT32, 0, words.address)
    _acquire(words)
    code.finish(status)
    return code


def _ask() -> Function:
    code = Function(ASK, POINTER, attributes="noinline cold")
    _acquire(words := words_at(code.parameters[0]))
    result = call_at(words, Word.PyObject_CallNoArgs, INT64, words[Word.SERVER])
    call_at(words, Word.Py_DecRef, None, result)
    _release(words)
    code.finish(result.equals(0).converted("zext", INT32))
    return code


def _poll() -> Function:
    """Whether to stop. Only the calling thread can let Python handle a signal."""
    code = Function(POLL, POINTER, attributes="noinline cold")
    words = words_at(code.parameters[0])
    with code.when((words + Word.STOPPED).atomic("load").differs(0)):
        code.finish(FAILED)
    thread = _thread(words)
    with code.when(thread.equals(words[Word.CALLER])):
        _acquire(words)
        status = call_at(words, Word.PyErr_CheckSignals, INT32)
        _release(words)
        with code.when(status.differs(0)):
            (words + Word.STOPPED).atomic("xchg", 1)
            code.finish(FAILED)
    return code
