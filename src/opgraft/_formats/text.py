"""Text files, read a line at a time, with errors that show the line."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal

from opgraft._formats.files import FormatError, Path, reading

_SHOWN = 60
_BYTE_ORDER_MARK = "\ufeff"


class Lines:
    """The lines that are not blank. The attributes describe the one that was given last."""

    def __init__(self, file: Iterable[str]) -> None:
        self._file, self.number, self.text, self.is_ended = file, 0, "", True

    def __iter__(self) -> Iterator[str]:
        for count, line in enumerate(self._file, 1):
            if line.strip():
                self.number, self.text = count, line.removesuffix("\n")
                self.is_ended = line.endswith("\n")
                yield self.text

    def refusal(self, cause: object) -> FormatError:
        if "\0" in self.text or self.text.startswith(("\udcff\udcfe", "\udcfe\udcff")):
            return FormatError(f"line {self.number} is UTF-16, or is no text; save it as UTF-8")
        shown = repr(self.text[:_SHOWN]) + "..." * (len(self.text) > _SHOWN)
        return FormatError(f"{cause} (in line {self.number}: {shown})")


@contextmanager
def lines_of(path: Path) -> Iterator[Lines]:
    """The lines of a UTF-8 file. A `ValueError` in the block is put down to the last of them.

    Other bytes pass as they do in file names. Files that were joined keep their byte order marks,
    so any line may start with one.
    """
    with reading(path) as file:
        decoded = io.TextIOWrapper(file, "utf-8", "surrogateescape")
        lines = Lines(line.removeprefix(_BYTE_ORDER_MARK) for line in decoded)
        try:
            yield lines
        except ValueError as error:
            raise lines.refusal(error) from None


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text[:_SHOWN]!r} is no number") from None


def whole_number(text: str) -> int:
    """Exactly, even if it is written as `7.0` or `7e+00`."""
    if text.isdecimal():
        return int(text)
    if not number(text).is_integer() or (exact := Decimal(text)) != int(exact):
        raise ValueError(f"{text[:_SHOWN]!r} is no whole number")
    return int(exact)


def printable(text: str) -> str:
    """`text` with escapes for whatever would break a line or steer a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
