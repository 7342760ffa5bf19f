"""Reading a file with errors that name it, and writing files all or nothing."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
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
def replacing(path: Path, *, is_cache: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, or once its group is.

    A cache's file is private to its user, belongs to no group, and is not worth waiting for a disk.
    """
    path = as_path(path)
    with naming(path):
        if is_stream(path):
            with open(path, "wb") as file:
                yield file
            return
        draft, group = _Draft(path), None if is_cache else _group.get()
        try:
            with draft.opened(0o600 if is_cache else 0o666) as file:
                if not is_cache:
                    copy_mode(draft.target, draft.temporary)
                yield file
                if not is_cache:
                    file.flush()
                    os.fsync(file.fileno())
            if group is None:
                draft.publish()
            else:
                group.append(draft)
        except BaseException:
            discard(draft.temporary)
            raise


@contextmanager
def together() -> Iterator[None]:
    """A scope in which the files from `replacing` are a group: all take their places, or none.

    Two files cannot be renamed at once. So the old ones are put aside in the order of writing, and
    the new ones arrive in the opposite order. No reader, not even another program, finds old beside
    new, and the file that is written first is there only if the rest are.
    """
    if _group.get() is not None:
        yield
        return
    drafts: list[_Draft] = []
    try:
        _group.set(drafts)
        yield
        if len(drafts) == 1:
            drafts[0].publish()
        else:
            _publish_together(drafts)
    finally:
        _group.set(None)
        for draft in drafts:
            discard(draft.temporary)


class _Draft:
    """New contents for a path, in a temporary file beside it."""

    def __init__(self, path: str) -> None:
        self.path, self.target = path, writable_target(path)
        name = f".opgraft-{os.urandom(8).hex()}.tmp"
        self.temporary = os.path.join(os.path.dirname(self.target), name)

    def opened(self, mode: int) -> BinaryIO:
        """The temporary file. Its `name`, which gzip stores, is the one that it will have."""

        def opener(_path: str, flags: int) -> int:
            try:
                return os.open(self.temporary, flags, mode)
            except OSError as error:
                error.filename = self.path
                raise

        return open(self.path, "xb", opener=opener)

    def publish(self) -> None:
        os.replace(self.temporary, self.target)


_group: ContextVar[list[_Draft] | None] = ContextVar("group", default=None)


def _publish_together(drafts: Sequence[_Draft]) -> None:
    old = [draft.target for draft in drafts if os.path.exists(draft.target)]
    for target in old:
        discard(target + PREVIOUS)
    try:
        put_aside(old)
        for draft in reversed(drafts):
            draft.publish()
    except BaseException:
        for draft in drafts:
            if not os.path.exists(draft.temporary):
                discard(draft.target)
        put_back(old)
        raise
    for draft in drafts:
        discard(draft.target + PREVIOUS)


def put_aside(targets: Sequence[str]) -> None:
    for target in targets:
        os.replace(target, target + PREVIOUS)


def put_back(targets: Sequence[str]) -> None:
    for target in reversed(targets):
        with suppress(FileNotFoundError):
            os.replace(target + PREVIOUS, target)


def writable_target(path: str) -> str:
    """The file that `path` leads to, provided that it may be written. A rename would not ask."""
    target = os.path.realpath(path)
    if not os.path.isdir(folder := os.path.dirname(target)):
        raise MissingFileError(f"cannot save {path}: there is no folder {folder}")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return target


def is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which must stay one."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """An error of the system's that names no file, as that of a full disk, gets this name."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = path
        raise


def copy_mode(old: str, new: str) -> None:
    with suppress(OSError):  # There is no old file, or its file system has no modes.
        os.chmod(new, os.stat(old).st_mode)


def discard(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
