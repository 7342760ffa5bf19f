"""Calling the C functions that `lib_api.cc` exports.

Every parameter of theirs is an integer or a pointer, so a call is a block of machine words. A block
that is kept can be called again without converting anything.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char_p, c_int, c_void_p
from typing import Any

from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, KindError, MXNetError
from opgraft._core.types import DTYPE_CODES, DType
from opgraft._graft.native.v11.guard import Words

DTYPES = [dtype for dtype, code in DTYPE_CODES.items() if code <= 6]  # All that `MXTensor` knows.
CPU, GPU = b"cpu", b"gpu"


class Library:
    """An open library."""

    def __init__(self, handle: ctypes.CDLL, path: str, guard: Callable[[Words], int]) -> None:
        self.path, self._handle, self.run = path, handle, guard
        self._messages_seen = 0

    def prepare(self, name: str, *arguments: object) -> Words:
        """A call of an export. A ctypes object is passed by reference, and kept with the call."""
        try:
            function = getattr(self._handle, name)
        except AttributeError:
            raise ArgumentError(
                f"{self.path} does not export {name}; compile MXNet's lib_api.cc into it, and "
                "define initialize(int version)"
            ) from None
        words = Words(tuple(map(_word, arguments)), _word(function))
        words.kept = arguments
        return words

    def call(self, name: str, *arguments: object) -> int:
        """Call an export that has no way to report failure."""
        words = self.prepare(name, *arguments)
        result = self.run(words)
        if words.thrown:
            raise MXNetError(self.failure(name, words))
        return result

    def require(self, stage: str, kind: type[MXNetError], name: str, *arguments: object) -> None:
        """Call an export that returns 0 for failure, and then raise `kind`."""
        words = self.prepare(name, *arguments)
        if not self.run(words):
            raise kind(self.failure(stage, words))

    def failure(self, stage: str, words: Words) -> str:
        """What the library has to say about a call that failed."""
        # Its list of messages only ever grows.
        first, self._messages_seen = self._messages_seen, self.call("_msgSize")
        messages, message = [], c_char_p()
        for index in range(first, self._messages_seen):
            self.call("_msgGet", index, message)
            messages.append(text(message.value).strip())
        if words.thrown:
            messages.append(f"the library threw {text(ctypes.string_at(words.thrown))}")
            self.free(words.thrown)
        return f"{stage} failed: {'; '.join(messages) or 'the library gave no reason'}"

    def free(self, pointer: Any) -> None:
        self.call("_opCallFree", ctypes.cast(pointer, c_void_p).value)

    def free_all(self, pointers: Any, count: int) -> None:
        """Free an array of pointers, and what they point to."""
        for pointer in (*ctypes.cast(pointers, ctypes.POINTER(c_void_p))[:count], pointers):
            self.free(pointer)


def _word(argument: Any) -> int:
    if argument is None or isinstance(argument, int):
        return argument or 0
    if isinstance(argument, bytes) or callable(argument):
        return ctypes.cast(argument, c_void_p).value or 0
    return ctypes.addressof(argument)


def callback(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function callable from C."""
    return ctypes.CFUNCTYPE(result, *parameters)


def array(kind: Any, items: Iterable[object]) -> ctypes.Array[Any]:
    items = list(items)
    return (kind * len(items))(*items)


def ragged(kind: Any, rows: Sequence[Sequence[int]]) -> tuple[object, object]:
    """Shapes as the ABI takes them: a pointer to each, and each one's length."""
    pointers = array(ctypes.POINTER(kind), (array(kind, row) for row in rows))
    return pointers, array(c_int, map(len, rows))


def string_map(mapping: Mapping[str, str]) -> tuple[object, object, int]:
    """Attributes or options as the ABI takes them: keys, values and their number."""
    keys, values = (array(c_char_p, map(str.encode, each)) for each in (mapping, mapping.values()))
    return keys, values, len(mapping)


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def dtype_code(dtype: DType) -> int:
    if dtype not in DTYPES:
        raise KindError(
            f"an MXNet library cannot take {dtype}; convert it to one of "
            f"{', '.join(map(str, DTYPES))}"
        )
    return DTYPE_CODES[dtype]


def context_of(device: Device) -> tuple[bytes, int]:
    """A device as the ABI names it."""
    return (GPU, device.device_id) if device._is_gpu else (CPU, 0)
