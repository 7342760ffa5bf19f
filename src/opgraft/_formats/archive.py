"""NumPy's npy and npz files, with sparse arrays as MXNet 2.0 and SciPy put them in npz."""

from __future__ import annotations

import io
import math
from collections import defaultdict
from collections.abc import Mapping
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, BinaryIO, cast

import numpy

from opgraft._core.sparse import SparseData
from opgraft._core.types import INT64, DType, Tensor
from opgraft._formats.files import FormatError, at, require_modest
from opgraft._formats.parts import from_bfloat16, native, sparse_from

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

NPY_MAGIC, NPZ_MAGIC = b"\x93NUMPY", b"PK"
_CHUNK = 2**20
_LONGEST_HEADER = 10_000  # NumPy's own limit.
_LONGEST_FORMAT = 1024  # Bytes, of the member that names a sparse array's format.


def read_npy(file: IO[bytes], length: int) -> numpy.ndarray:
    """The array in a file of `length` bytes."""
    shape, is_fortran, dtype = _header(file)
    is_bfloat16 = dtype.names == ("bfloat16",) and dtype.itemsize == 2
    if dtype.kind not in "biufc" and not is_bfloat16:
        raise FormatError(f"it holds an array of {dtype}; only numbers are loaded, never objects")
    size, left = math.prod(shape) * dtype.itemsize, length - file.tell()
    if size > left:
        raise FormatError(f"it is cut short: an array has {left} of its {size} bytes")
    raw = numpy.empty(size, "uint8")
    for start in range(0, size, _CHUNK):  # A zip member copies whatever is asked of it at once.
        chunk = raw[start : start + _CHUNK]
        if file.readinto(chunk) != chunk.size:  # type: ignore[attr-defined]
            raise FormatError(f"it is cut short: an array lacks some of its {size} bytes")
    stored = numpy.dtype("<u2") if is_bfloat16 else dtype
    values = native(raw, stored, shape[::-1] if is_fortran else shape)
    values = values.T.copy() if is_fortran else values
    return from_bfloat16(values) if is_bfloat16 else values


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, DType]:
    npy = numpy.lib.format
    try:
        is_first = npy.read_magic(file) == (1, 0)
        field = file.read(2 if is_first else 4)
        text = file.read(min(int.from_bytes(field, "little"), _LONGEST_HEADER))
        parse = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        header = parse(io.BytesIO(field + text))
    except Exception as error:  # NumPy lets the errors of Python's parser through.
        raise FormatError(f"an npy header is cut short or damaged ({error})") from None
    if min(header[0], default=0) < 0:
        raise FormatError(f"it is damaged: no array can have the shape {header[0]}")
    return header


def read_npz(file: BinaryIO) -> dict[str, Tensor]:
    import zipfile
    import zlib

    try:
        length = file.seek(0, io.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            _require_plausible(archive.infolist(), length)
            return _members(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        if isinstance(error, FormatError):
            raise
        raise FormatError(f"it is a zip archive that is cut short or damaged ({error})") from None


def _require_plausible(members: list[ZipInfo], length: int) -> None:
    import zipfile

    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{member.filename} is compressed in a way that npz does not use")
        if member.compress_type == zipfile.ZIP_STORED and member.file_size > member.compress_size:
            raise FormatError(f"it is damaged: {member.filename} has two sizes")
    if sum(member.compress_size for member in members) > length:
        raise FormatError("it is cut short or damaged: its members are larger than it is")
    if len({member.filename for member in members}) < len(members):
        raise FormatError("it is damaged: two of its members have the same name")
    require_modest(sum(member.file_size for member in members), length)


def _members(archive: ZipFile) -> dict[str, Tensor]:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    if foreign := [name for name in names if not name.endswith(".npy")]:
        raise FormatError(f"it is a zip archive of other things than arrays, such as {foreign[0]}")
    formats = {
        name.rpartition("/")[0]: stype
        for name in names
        if name.rpartition("/")[2] == "format.npy" and (stype := _format(archive, name))
    }
    arrays: dict[str, Tensor] = {}
    parts: defaultdict[str, dict[str, numpy.ndarray]] = defaultdict(dict)
    for name in names:
        owner, _, part = name.removesuffix(".npy").rpartition("/")
        if owner in formats and part == "format":
            arrays[owner] = None
            continue
        with at(name), archive.open(name) as member:
            values = read_npy(member, archive.getinfo(name).file_size)
            if member.read(1):  # The checksum is tested at the end.
                raise FormatError("it is damaged: an array is longer than its header says")
        if owner in formats:
            parts[owner][part] = values
        else:
            arrays[name.removesuffix(".npy")] = values
    for owner, stype in formats.items():
        shape = parts[owner].get("shape", numpy.zeros(()))
        if shape.ndim != 1 or shape.dtype.kind not in "iu" or (shape < 0).any():
            raise FormatError(f"it is damaged: the sparse array {owner!r} has no shape")
        with at(f"the sparse array {owner!r}"):
            arrays[owner] = sparse_from(stype, tuple(shape.tolist()), parts[owner])
    return arrays


def _format(archive: ZipFile, name: str) -> str | None:
    """The storage type that a member names. MXNet's header for it is malformed, so is skipped."""
    with archive.open(name) as member:
        content = member.read(_LONGEST_FORMAT)
    text = content[10 + int.from_bytes(content[8:10], "little") :].replace(b"\0", b"")
    if text in (b"csc", b"coo", b"bsr", b"dia"):
        raise FormatError(f"it holds a SciPy matrix in {text.decode()} format; save its tocsr()")
    return text.decode() if text in (b"csr", b"row_sparse") else None


def write_npy(file: IO[bytes], array: numpy.ndarray) -> None:
    numpy.lib.format.write_array(write_only(file), array, allow_pickle=False)


def write_only(file: IO[bytes]) -> IO[bytes]:
    """NumPy writes to a real file through C's buffer, and may not notice that the disk is full."""
    return cast("IO[bytes]", SimpleNamespace(write=file.write))


def with_comment(npz: bytes, comment: bytes) -> bytes:
    """An archive with a comment, which those who read its arrays do not see."""
    import zipfile

    with zipfile.ZipFile(file := io.BytesIO(npz), "a") as archive:
        archive.comment = comment
    return file.getvalue()


def comment_of(path: str) -> bytes:
    """It is empty if there is no archive at `path`."""
    import zipfile

    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        return archive.comment


def write_npz(file: BinaryIO, arrays: Mapping[str, Tensor]) -> None:
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            for name, values in _as_members(key, array).items():
                is_large = values.nbytes > zipfile.ZIP64_LIMIT // 2
                with archive.open(
                    zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=is_large
                ) as member:
                    write_npy(member, values)


def _as_members(key: str, array: Tensor) -> dict[str, numpy.ndarray]:
    if not isinstance(array, SparseData):
        return {key: array}
    parts = {"data": array.usable().values, "indices": array.indices}
    if array.stype == "csr":
        parts["indptr"] = vars(array)["indptr"]
    parts.update(shape=numpy.array(array.shape, INT64), format=numpy.array(array.stype.encode()))
    return {f"{key}/{name}": values for name, values in parts.items()}
