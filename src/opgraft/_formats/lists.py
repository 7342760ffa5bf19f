"""The text files beside records: `.lst`, of labelled images, and `.idx`, of positions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple, TypeVar

from opgraft._formats import records
from opgraft._formats.files import FormatError, Path
from opgraft._formats.text import Lines, is_number, lines_of, number, whole_number

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_FURTHEST = 2**44  # File systems cannot seek much further.


class MissingKeyError(FormatError, KeyError):
    """A list or an index lacks a key."""

    __str__ = FormatError.__str__  # KeyError's would put the message in quotes.


class ByKey(dict[Key, Value]):
    """What a file gives for each key."""

    def __init__(self, path: Path, entries: Iterable[tuple[Key, Value]]) -> None:
        super().__init__(entries)
        self.path = path

    def __missing__(self, key: Key) -> Value:
        raise MissingKeyError(f"{self.path} has no key {key!r}")


def by_key(path: Path, entries: Iterable[tuple[Key, Value]]) -> ByKey[Key, Value]:
    """An entry may be repeated, but not contradicted."""
    table: ByKey[Key, Value] = ByKey(path, ())
    for key, value in entries:
        if table.setdefault(key, value) != value:
            raise FormatError(
                f"cannot load {path}: it repeats the key {key!r} for different entries; "
                "if files were joined, number their lines anew"
            )
    return table


class Listed(NamedTuple):
    """A line of an image list."""

    key: int
    labels: tuple[float, ...]
    name: str


def read_image_list(path: Path) -> list[Listed]:
    """Lines of a key, labels and a file name."""
    entries = []
    with lines_of(path) as lines:
        for key, fields in _keyed_fields(lines):
            if len(fields) < 2:
                raise ValueError("it lacks a label or a file name; is it cut short?")
            entries.append(Listed(key, tuple(map(number, fields[:-1])), fields[-1]))
    return entries


def read_labels(path: Path, width: int) -> ByKey[int, tuple[float, ...]]:
    """The labels of a list that goes with records, and so may leave out all its file names.

    A line has `width` of them, or any number if that is not positive.
    """
    entries, is_named = [], None
    with lines_of(path) as lines:
        for key, fields in _keyed_fields(lines):
            if width > 0:  # The count then shows whether an empty field was a label.
                fields = list(filter(None, fields))
            if is_named is None:
                is_named = len(fields) != width or not is_number(fields[-1])
            labels = tuple(map(number, fields[:-1] if is_named else fields))
            if not labels or 0 < width != len(labels):
                raise ValueError(f"it has {len(labels)} labels, but label_width is {width}")
            entries.append((key, labels))
    return by_key(path, entries)


def _keyed_fields(lines: Lines) -> Iterator[tuple[int, list[str]]]:
    has_names = False
    for line in map(str.rstrip, lines):
        if line.startswith("# "):
            continue
        if "\t" in line:
            *cells, last = line.split("\t")
            key, *fields = *(word for cell in cells for word in cell.split() or [""]), last
        else:  # The file name starts at the first word that is no number, and may have spaces.
            count = len(list(itertools.takewhile(is_number, line.split())))
            key, *fields = line.split(maxsplit=count or 1)
        if not is_number(key):
            raise ValueError(_keyless(key))
        if not fields or (has_names and not lines.is_ended and is_number(fields[-1])):
            raise ValueError("it has no file name; is it cut short?")
        has_names = not is_number(fields[-1])
        yield whole_number(key), fields


def _keyless(start: str) -> str:
    for separator, name in (";", "semicolons"), (",", "commas"):
        if is_number(start.partition(separator)[0]):
            return f"its fields are separated by {name}; use tabs"
    return "it does not start with a number, its key; if it is a header or a title, remove it"


def read_index(path: Path, key_type: Callable[[str], Key]) -> list[tuple[Key, int]]:
    """Lines of a key and the position of its record."""
    entries: list[tuple[Key, int]] = []
    with lines_of(path) as lines:
        for line in lines:
            # Only a tab ends a key that is text.
            fields = line.split("\t" if "\t" in line and key_type is not int else None)
            if key_type is int and not is_number(fields[0]):
                raise ValueError(_keyless(fields[0]))
            if len(fields) < 2 or not fields[1]:
                raise ValueError("it has no tab and position after its key; is it cut short?")
            if not 0 <= (position := whole_number(fields[1])) < _FURTHEST:
                raise ValueError(f"no record can be at byte {position}")
            key = key_type(fields[0])
            # A position that has lost digits is no record's, which reading shows, or another's.
            if not lines.is_ended and any(p == position and k != key for k, p in entries):
                raise ValueError("it is cut short, and so gives the position of another key")
            entries.append((key, position))
    return entries


def record_positions(file: BinaryIO, index_path: Path | None) -> list[int]:
    """Where the records are that an iterator gives, in the file's order.

    An index that just stops early was left unfinished, and MXNet's iterators read on beyond it.
    """
    if not index_path:
        return list(records.positions(file))
    listed = sorted(position for _, position in read_index(index_path, int))
    with suppress(FormatError):  # Reading names the damage, if the index leads to it.
        file.seek(listed[-1] if listed else 0)
        if None not in (records.read_record(file), records.read_record(file)) or not listed:
            every = list(records.positions(file))
            return every if every[: len(listed)] == listed else listed
    return listed
