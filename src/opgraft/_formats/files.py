"""Reading a file with errors that name it, and writing one all or nothing."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from opgraft._core.errors import ArgumentError, KindError, MXNetError

Path = str | os.PathLike[str]

PREVIOUS = ".previous"  # Ends the names of old files while a group of them is being replaced.
_SNIFFED = 256
_ALWAYS_UNPACKED, _HIGHEST_RATIO = 2**28, 100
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
        advice = (
            f". A save was interrupted; to undo it, remove {PREVIOUS} from the names in its folder"
            if os.path.exists(os.path.realpath(path) + PREVIOUS)
            else ""
        )
        raise MissingFileError(f"cannot load {path}: there is no such file{advice}")
    with open(path, "rb") as opened:
        file: BinaryIO = opened if opened.seekable() else io.BytesIO(opened.read())
        try:
            yield file
        except FormatError as error:
            file.seek(0)
            cause = _true_nature(file.read(_SNIFFED)) or error
            raise FormatError(f"cannot load {path}: {cause}") from None


def files_in(path: Path) -> list[str]:
    """The files of a data set, which is a file, a folder, or several of those between semicolons.

    A folder gives its own files by name. Hidden ones are the system's, such as `.DS_Store`.
    """
    path, files = as_path(path), []
    for each in [path] if os.path.exists(path) else path.removesuffix(";").split(";"):
        if os.path.isdir(each):
            shown = (entry for entry in os.scandir(each) if not entry.name.startswith("."))
            files += sorted(entry.path for entry in shown if not entry.is_dir())
        else:
            files.append(each)
    return files


@contextmanager
def at(place: str) -> Iterator[None]:
    """An error about a file's contents gets the place in it."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{error} (in {place})") from None


def require_modest(unpacked: int, packed: int) -> None:
    """Refuse compressed data that would take memory out of all proportion to its file."""
    if unpacked > max(_ALWAYS_UNPACKED, _HIGHEST_RATIO * packed):
        raise FormatError(
            f"its {packed} bytes would unpack to {unpacked}, over {_HIGHEST_RATIO} times as many; "
            "if you trust it, store it without compression"
        )


def _true_nature(start: bytes) -> str | None:
    if not start:
        return "it is empty"
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    return next((nature for signs, nature in _IMPOSTORS.items() if start.startswith(signs)), None)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    with drafting(path) as draft:
        with draft.writing() as file:
            yield file
        draft.publish()


class Draft:
    """New contents for a path, in a temporary file beside it."""

    def __init__(self, path: Path) -> None:
        self.path = as_path(path)
        self.target = os.path.realpath(self.path)
        self.is_stream = os.path.exists(path) and not os.path.isfile(path)  # It must stay one.
        self.is_new = not os.path.exists(path)
        folder = os.path.dirname(self.target)
        if not self.is_stream and not os.path.isdir(folder):
            raise MissingFileError(f"cannot save {self.path}: there is no folder {folder}")
        self.temporary = os.path.join(folder, f".opgraft-{os.urandom(8).hex()}.tmp")

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        if self.is_stream:
            with open(self.path, "wb") as file:
                yield file
            return
        try:
            if not self.is_new and not os.access(self.target, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            with open(self.temporary, "xb") as file:
                with suppress(OSError):  # The file is new, or its file system has no modes.
                    os.chmod(self.temporary, os.stat(self.target).st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if error.errno is not None and error.filename in (None, self.temporary):
                error.filename = self.path
            raise

    def publish(self) -> None:
        if not self.is_stream:
            os.replace(self.temporary, self.target)


@contextmanager
def drafting(path: Path) -> Iterator[Draft]:
    draft = Draft(path)
    try:
        yield draft
    finally:
        discard(draft.temporary)


def discard(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
