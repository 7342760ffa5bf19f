"""Opening a shared library without trusting the file to be one."""

from __future__ import annotations

import ctypes
import hashlib
import os
import struct

from opgraft._core.errors import ArgumentError

_ELF_64 = b"\x7fELF\x02\x01"  # The magic number, 64 bits, little-endian.
_ELF_SECTION_TABLE = struct.Struct("<40xQ10xHH")  # Its offset, an entry's size, the entry count.

_opened: dict[str, bytes] = {}  # The digest of what each path held when it was first opened.


class SharedObject:
    """A file that may be a library. None of its code runs before `open`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.realpath(path)
        try:
            with open(self.path, "rb") as file:
                self._bytes = file.read()
        except OSError as error:
            raise ArgumentError(f"cannot read the library {self.path}: {error.strerror}") from None
        self.digest = hashlib.sha256(self._bytes).digest()

    def names(self, symbol: str) -> bool:
        """Whether a symbol's name is in the file. Only the open library can tell for certain."""
        return symbol.encode() + b"\0" in self._bytes

    def open(self) -> ctypes.CDLL:
        if self._is_cut_short():  # The system's loader would die of SIGBUS.
            raise ArgumentError(f"{self.path} is cut short; build or copy it again")
        if _opened.get(self.path, self.digest) != self.digest:  # It would hand out the old code.
            raise ArgumentError(
                f"{self.path} has changed since this process opened it; restart Python, or load "
                "the new file under another name"
            )
        try:
            library = ctypes.CDLL(self.path)
        except OSError as error:
            reason = str(error).removeprefix(f"{self.path}: ")
            raise ArgumentError(f"cannot open {self.path} as a library: {reason}") from None
        _opened[self.path] = self.digest
        return library

    def _is_cut_short(self) -> bool:
        if not self._bytes.startswith(_ELF_64) or len(self._bytes) < _ELF_SECTION_TABLE.size:
            return False
        offset, entry_size, count = _ELF_SECTION_TABLE.unpack_from(self._bytes)
        return bool(offset + entry_size * count > len(self._bytes))
