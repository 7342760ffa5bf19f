"""Reading and writing files of records, in turn or by key."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, BinaryIO, Self

from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._formats import lists, records
from opgraft._formats.files import Path
from opgraft._formats.growing import GrowingFiles


class MXRecordIO:
    """Reads (`flag` "r") or writes ("w") records in turn. A reader can go to other processes."""

    is_open = False

    def __init__(self, uri: Path, flag: str) -> None:
        self.uri, self.flag = os.fspath(uri), flag
        self.open()

    def open(self) -> None:
        """Open the file at its start; a writer empties it."""
        if self.flag not in ("r", "w"):
            raise ArgumentError(f"flag must be 'r' or 'w', not {self.flag!r}")
        self.close()
        self.writable = self.flag == "w"
        self._output = GrowingFiles(self._paths()) if self.writable else None
        self._file: BinaryIO = self._output.files[0] if self._output else open(self.uri, "rb")  # noqa: SIM115
        self._lock, self.pid, self.is_open = threading.RLock(), os.getpid(), True

    def _paths(self) -> list[str]:
        return [self.uri]

    def close(self) -> None:
        self._close(is_abandoned=False)

    def _close(self, *, is_abandoned: bool) -> None:
        if self.is_open:
            self.is_open = False
            if self._output:
                self._output.close(is_abandoned=is_abandoned)
            self._file.close()

    def reset(self) -> None:
        """Go back to the first record; a writer empties the file."""
        self.open()

    def write(self, buf: bytes) -> None:
        """Append a record. If that fails, none of it is left, and it can be tried again."""
        self._append(buf)

    def _append(self, buf: bytes, *index_line: bytes) -> None:
        self._prepare("w")
        assert self._output is not None
        with self._lock:
            self._output.append(records.framed(memoryview(buf).tobytes()), *index_line)

    def read(self) -> bytes | None:
        """The next record, or None after the last."""
        self._prepare("r")
        with self._lock:
            return records.read_record(self._file)

    def _prepare(self, flag: str) -> None:
        if not self.is_open or self.flag != flag:
            raise RequirementError(f"{self.uri} is not open with the flag {flag!r}")
        if self.pid != os.getpid():  # A fork shares its parent's position in the file.
            self._require_reader()
            MXRecordIO.open(self)

    def _require_reader(self) -> None:
        if self.writable:
            raise ArgumentError(f"only the process that opened {self.uri} can write to it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._close(is_abandoned=error_type is not None)
        self.close()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        if self.is_open:
            self._require_reader()
        own = "_file", "_lock", "_output"
        return {name: each for name, each in vars(self).items() if name not in own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            MXRecordIO.open(self)


class MXIndexedRecordIO(MXRecordIO):
    """Records that are found by key, through a text file of keys and positions."""

    def __init__(
        self, idx_path: Path, uri: Path, flag: str, key_type: Callable[[Any], Hashable] = int
    ) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        self.fidx: io.TextIOWrapper | None = None
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.idx: dict[Hashable, int] = {}
        self.keys: list[Hashable] = []
        if self._output:
            index = self._output.files[1]
            self.fidx = io.TextIOWrapper(index, "utf-8", newline="\n", write_through=True)
            return
        entries = lists.read_index(self.idx_path, self.key_type)
        self.idx, self.keys = lists.by_key(self.idx_path, entries), [key for key, _ in entries]

    def _enter(self, key: Hashable, position: int) -> None:
        self.idx[key] = position
        self.keys.append(key)

    def _paths(self) -> list[str]:
        return [self.uri, self.idx_path]

    def close(self) -> None:
        super().close()
        self.fidx = None

    def seek(self, idx: Hashable) -> None:
        """Go to the record with the key `idx`."""
        self._prepare("r")
        self._file.seek(self.idx[idx])

    def tell(self) -> int:
        """The position at which the next record will be written."""
        self._prepare("w")
        return self._file.tell()

    def read_idx(self, idx: Hashable) -> bytes:
        """The record with the key `idx`."""
        self._prepare("r")
        with self._lock:
            self.seek(idx)
            record = self.read()
        if record is None:
            raise ArgumentError(f"{self.uri} ends before record {idx!r} of {self.idx_path}")
        return record

    def write_idx(self, idx: Hashable, buf: bytes) -> None:
        """Append a record under the key `idx`."""
        with self._lock:
            key, position = self.key_type(idx), self.tell()
            if not {*"\t\n\r"}.isdisjoint(str(key)):
                raise ArgumentError(f"a key cannot hold a tab or a line break, as {key!r} does")
            self._append(buf, f"{key}\t{position}\n".encode())
            self._enter(key, position)


class _Numbered(MXIndexedRecordIO):
    """A reader whose keys count records in the file's order, with or without an index."""

    def __init__(self, idx_path: Path | None, uri: Path) -> None:
        super().__init__(idx_path or "", uri, "r")

    def open(self) -> None:
        MXRecordIO.open(self)
        positions = lists.record_positions(self._file, self.idx_path)
        self.idx = dict(enumerate(positions))
        self.keys = list(self.idx)

    def __setstate__(self, state: dict[str, Any]) -> None:
        has_index = state["idx_path"] != state["uri"]  # 0.1.0 put that for none.
        super().__setstate__(state if has_index else state | {"idx_path": ""})
