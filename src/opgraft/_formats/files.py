"""Reading a file with errors that name it, and writing one all or nothing."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from opgraft._core.errors import ArgumentError, KindError, MXNetError

Path = str | os.PathLike[str]

_SNIFFED = 256
# How the files that people mistake for a model begin, in lower case.
_IMPOSTORS = {
    (b"version https://git-lfs",): "it is a Git LFS pointer; fetch the real file with git lfs pull",
    (b"/annex/objects/",): "it is a git-annex pointer; fetch the real file with git annex get",
    (b"<!doctype", b"<html", b"<?xml", b"<head"): "it is an HTML or XML page; download it again",
    (b"\x1f\x8b",): "it is compressed with gzip; unpack it first",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "it is a pickle, which is never loaded",
}


class FormatError(ArgumentError):
    """A file is damaged, or is not what it was taken for."""


class MissingFileError(MXNetError, FileNotFoundError):
    """There is no file at a path."""


def as_path(path: Path) -> str:
    if not isinstance(path, str | os.PathLike):
        raise KindError(f"a file name must be a string or a path, not {type(path).__name__}")
    return os.fspath(path)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """An open, seekable file. An error about its contents gets its name."""
    path = as_path(path)
    if not os.path.exists(path):
        raise MissingFileError(f"cannot load {path}: there is no such file")
    with open(path, "rb") as opened:
        file: BinaryIO = opened if opened.seekable() else io.BytesIO(opened.read())
        try:
            yield file
        except FormatError as error:
            file.seek(0)
            cause = _true_nature(file.read(_SNIFFED)) or error
            raise FormatError(f"cannot load {path}: {cause}") from None


def _true_nature(start: bytes) -> str | None:
    if not start:
        return "it is empty"
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    return next((nature for signs, nature in _IMPOSTORS.items() if start.startswith(signs)), None)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    path = as_path(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must stay one.
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise MissingFileError(f"cannot save {path}: there is no folder {folder}")
    temporary = os.path.join(folder, f".opgraft-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            os.chmod(temporary, os.stat(target).st_mode)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)
