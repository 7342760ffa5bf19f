"""Compiled code on disk. Whatever goes wrong here only costs a compilation."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

from opgraft._core import settings

_MOST_FILES = 8192
_CHECKSUM = hashlib.sha256().digest_size


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def load(key: str) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = (_directory() / key).read_bytes()
        if stored[:_CHECKSUM] == _checksum(key, stored[_CHECKSUM:]):
            return stored[_CHECKSUM:]
    return None


def store(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        directory = _directory()
        descriptor, temporary = tempfile.mkstemp(dir=directory)
        with open(descriptor, "wb") as file:
            file.write(_checksum(key, code) + code)
        os.replace(temporary, directory / key)
        if key.endswith("00"):  # Now and then, since listing the files takes a while.
            _prune(directory)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _directory() -> Path:
    directory = settings.cache_directory() / "kernels"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = directory.stat()
    is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or is_open):
        raise PermissionError("code that someone else could have written is not run")
    return directory


def _prune(directory: Path) -> None:
    files = sorted(directory.iterdir(), key=lambda file: file.stat().st_mtime)
    for file in files[:-_MOST_FILES]:
        file.unlink()
