"""Files of arrays, in whichever format their first bytes show. A file's extension means nothing."""

from __future__ import annotations

import io
from typing import BinaryIO

from opgraft._core.types import Tensor
from opgraft._formats import archive, binary
from opgraft._formats.files import FormatError


def read(file: BinaryIO) -> Tensor | list[Tensor] | dict[str, Tensor]:
    start = file.read(len(binary.MAGIC))
    length = file.seek(0, io.SEEK_END)
    file.seek(0)
    if start.startswith(archive.NPZ_MAGIC):
        return archive.read_npz(file)
    if start.startswith(archive.NPY_MAGIC):
        return archive.read_npy(file, length)
    if binary.MAGIC.startswith(start):
        return binary.read(file)
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        raise FormatError("it is JSON, perhaps a symbol; arrays are in a file like *-0000.params")
    raise FormatError("it is not a file of arrays in MXNet's format, npy or npz")
