"""Tables of numbers in CSV and LibSVM files. A row is read whole or refused, and never skipped."""

from __future__ import annotations

import csv
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from opgraft._core.types import DType
from opgraft._formats.files import FormatError, Path, files_in
from opgraft._formats.text import is_number, lines_of, number, whole_number

# As `numpy.savetxt` writes it. Without the space it may be a cell, such as #N/A or #DIV/0!.
_CSV_COMMENT = re.compile(r"(?:^|\s)#(?:\s|$)")
_SPREADSHEET_ERROR = re.compile(r"\s*#(?:N/A|[A-Z/0]+[!?])")
_OTHER_SEPARATORS = {
    "semicolons": ";",
    "tabs": r"[^\s,]\t+[^\s,]",
    "spaces": r"^\s*[-+.\deE]+ +[-+.\d]",
}
_HEADER_ADVICE = "if the line is a header or a title, remove it"


def read_csv(path: Path, width: int, dtype: DType) -> NDArray[numpy.generic]:
    """The rows of a file, or of the files that `path` stands for."""
    tables = [table for each in files_in(path) if len(table := _csv_table(each, width, dtype))]
    if not tables:
        raise FormatError(f"cannot load {path}: it is empty")
    return tables[0] if len(tables) == 1 else numpy.concatenate(tables)


def _csv_table(path: str, width: int, dtype: DType) -> NDArray[numpy.generic]:
    with lines_of(path) as lines:
        rows = _csv_rows(lines, width, dtype)
        if (first := next(rows, None)) is None:
            return numpy.empty((0, width), dtype)
        try:
            every = itertools.chain([first], rows)
            return numpy.loadtxt(every, dtype, None, ",", quotechar='"', ndmin=2)
        except ValueError:  # It takes a line at a time, so the fault is in the last.
            raise ValueError(_csv_fault(_csv_row(lines.text), width, dtype)) from None


def _csv_rows(lines: Iterable[str], width: int, dtype: DType) -> Iterator[str]:
    is_whole = dtype.kind in "iu"
    for line in lines:
        if "#" in line and _CSV_COMMENT.match(line.lstrip()):
            continue
        row = _csv_row(line)
        if not row or row.count(",") != width - 1 or row.count('"') % 2:
            raise ValueError(_csv_fault(row, width, dtype))
        if is_whole and ("." in row or "e" in row or "E" in row):
            try:
                row = ",".join(str(whole_number(cell)) for cell in _cells(row))
            except ValueError:
                raise ValueError(_csv_fault(row, width, dtype)) from None
        yield row


def _csv_row(line: str) -> str:
    return (_CSV_COMMENT.split(line, 1)[0] if "#" in line else line).rstrip(", \t")


def _cells(row: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([row], strict=True))]
    except csv.Error as error:
        raise ValueError(f"its quotes or cells are malformed: {error}") from None


def _csv_fault(row: str, width: int, dtype: DType) -> str:
    """Why a row cannot be read."""
    for name, sign in _OTHER_SEPARATORS.items():
        if re.search(sign, row):
            return f"its columns are separated by {name}; use commas, and points for decimals"
    if not (cells := _cells(row)):
        return "every cell is empty; remove the row, or write nan for each missing value"
    if not any(map(is_number, cells)) and not _SPREADSHEET_ERROR.match(row):
        return f"no cell is a number; {_HEADER_ADVICE}"
    for column, cell in enumerate(cells, 1):
        if not cell:
            return f"column {column} is empty; write nan for a missing value"
        if not _holds(dtype, cell):
            return f"column {column} has {cell[:30]!r}, which is no {dtype} number"
    if len(cells) != width:
        count = "1 column does" if len(cells) == 1 else f"{len(cells)} columns do"
        advice = "; is the line cut short, or a value missing?" if len(cells) < width else ""
        return f"{count} not fit a shape of {width} elements{advice}"
    return f"it is no row of {dtype} numbers"


def _holds(dtype: DType, cell: str) -> bool:
    if dtype.kind not in "iu":
        return is_number(cell)
    try:
        return numpy.iinfo(dtype.name).min <= whole_number(cell) <= numpy.iinfo(dtype.name).max
    except ValueError:
        return False


class LabelledRows(NamedTuple):
    """A label for each row of a CSR matrix, and its three parts."""

    labels: NDArray[numpy.float32]
    values: NDArray[numpy.float32]
    columns: NDArray[numpy.int64]
    ends: NDArray[numpy.int64]


def read_libsvm(path: Path, width: int) -> LabelledRows:
    """Lines of `label[:weight] [qid:N] column:value ...`. MXNet uses no weight or query either."""
    labels, values, columns, ends = array("f"), array("f"), array("q"), array("q", [0])
    doubt, has_weights = None, False
    for each in files_in(path):
        with lines_of(each) as lines:
            for line in lines:
                if not (fields := _libsvm_fields(line)):
                    continue
                label, colon, weight = fields[0].partition(":")
                if not is_number(label) or (colon and not is_number(weight)):
                    raise ValueError(f"{fields[0][:30]!r} is no label; {_HEADER_ADVICE}")
                pairs = _pairs(fields[1:], width)
                if colon and not (label.isdecimal() and int(label) < min(pairs, default=width)):
                    has_weights = True
                elif colon and doubt is None:
                    cause = "it starts with a column and its value, so its label is missing"
                    doubt = FormatError(f"cannot load {each}: {lines.refusal(cause)}")
                labels.append(float(label))
                columns.extend(pairs)
                values.extend(pairs.values())
                ends.append(len(columns))
    if doubt is not None and not has_weights:  # Then `0:5` is not a label with a weight.
        raise doubt
    if not labels:
        raise FormatError(f"cannot load {path}: it is empty")
    return LabelledRows(*map(numpy.asarray, (labels, values, columns, ends)))


def _libsvm_fields(line: str) -> list[str]:
    if error := _SPREADSHEET_ERROR.match(line):
        raise ValueError(f"its label is {error[0].strip()}, a spreadsheet's error")
    return line.partition("#")[0].replace(",", " ").split()


def _pairs(fields: list[str], width: int) -> dict[int, float]:
    pairs = {}
    for field in fields:
        name, _, value = field.partition(":")
        if name == "qid" and value:
            continue
        if not value:
            raise ValueError(f"{field[:30]!r} is no column:value; is the line cut short?")
        if not 0 <= (column := whole_number(name)) < width:
            raise ValueError(f"it has column {column}, but columns count from 0 to {width - 1}")
        if column in pairs:
            raise ValueError(f"it has column {column} twice")
        pairs[column] = number(value)
    return pairs
