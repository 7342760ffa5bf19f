"""Compiled code on disk. Whatever goes wrong here only costs a compilation."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from opgraft._core.process import settings
from opgraft._formats.files import replacing

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_MOST_FILES = 8192
_CHECKSUM = hashlib.sha256().digest_size
_NAME = re.compile(r"[0-9a-f]{64}|\.opgraft-.*\.tmp")  # Of an entry, or of one being written.
_FAILURES = OSError, RuntimeError  # The second is for a user who has no home.


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@functools.cache
def edition() -> str:
    """It changes whenever a file of the engine does."""

    def marks(folder: str) -> Iterator[str]:
        for entry in os.scandir(folder):
            if entry.name.endswith(".py"):
                yield f"{entry.path} {entry.stat().st_size} {entry.stat().st_mtime_ns}"
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from marks(entry.path)

    if not os.path.isdir(_PACKAGE):  # It is in an archive, so nothing may be shared.
        return os.urandom(16).hex()
    return key_of(*sorted(marks(_PACKAGE)))


def load(key: str) -> bytes | None:
    with contextlib.suppress(*_FAILURES), open(_directory() / key, "rb") as file:
        _require_private(os.fstat(file.fileno()))  # The folder may have been swapped meanwhile.
        checksum, code = file.read(_CHECKSUM), file.read()
        if checksum == _checksum(key, code):
            return code
    return None


def store(key: str, code: bytes) -> None:
    with contextlib.suppress(*_FAILURES):
        directory = _directory()
        with replacing(directory / key, is_cache=True) as file:
            file.write(_checksum(key, code) + code)
        if key.endswith("00"):  # Now and then, since listing the files takes a while.
            _prune(directory)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _directory() -> Path:
    directory = settings.cache_directory() / "kernels"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_private(directory.stat())
    return directory


def _require_private(status: os.stat_result) -> None:
    is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or is_open):
        raise PermissionError("code that someone else could have written is not run")


def _prune(directory: Path) -> None:
    ours = (file for file in directory.iterdir() if _NAME.fullmatch(file.name))
    for file in sorted(ours, key=lambda file: file.stat().st_mtime)[:-_MOST_FILES]:
        file.unlink(missing_ok=True)
