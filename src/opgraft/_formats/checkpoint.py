"""The files of a model: one symbol, and parameters for any number of epochs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from opgraft._core.errors import warn_once
from opgraft._formats import symbol_json
from opgraft._formats.files import FormatError, Path, as_path, replacing, together

PARAMS_END = re.compile(r"(?:-(\d+))?\.params$")


def symbol_path(prefix: Path) -> str:
    return f"{as_path(prefix)}-symbol.json"


def epoch_path(prefix: Path, epoch: int, extension: str = "params") -> str:
    return f"{as_path(prefix)}-{int(epoch):04d}.{extension}"


def epochs(prefix: Path) -> dict[int, str]:
    """The files of parameters that exist, by epoch. One without a number is epoch -1."""
    prefix = as_path(prefix)
    folder, start = os.path.split(prefix)
    return {
        int(found[1] or -1): prefix + found[0]
        for name in glob.glob(f"{glob.escape(start)}*.params", root_dir=folder or None)
        if (found := PARAMS_END.fullmatch(name, len(start)))
    }


@contextmanager
def saving(prefix: Path, epoch: int, symbol: str) -> Iterator[BinaryIO]:
    """The file for an epoch's parameters, which is saved together with the JSON `symbol`."""
    text, path = symbol.encode(), symbol_path(prefix)
    others = sorted(each for number, each in epochs(prefix).items() if number != int(epoch))
    is_outdating = bool(others) and _computes_otherwise(path, text)
    with replacing_together(epoch_path(prefix, epoch), {path: text}) as file:
        yield file
    if is_outdating:
        warn_once(
            f"{path} now holds another graph than the one that {others[-1]} was saved with; "
            "remove the old checkpoints, or give each model a prefix of its own"
        )


@contextmanager
def replacing_together(path: Path, keys: Mapping[str, bytes]) -> Iterator[BinaryIO]:
    """Like `replacing`, for a file that is of no use without others. `keys` has those, by path.

    They seldom change, and then one rename does it all.
    """
    with together():
        for key_path, key in keys.items():
            if _contents(key_path) != key:
                with replacing(key_path) as file:
                    file.write(key)
        with replacing(path) as file:
            yield file


def _contents(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()


def _computes_otherwise(path: str, text: bytes) -> bool:
    try:
        old = _contents(path)
        return old is not None and old != text and _computation(old) != _computation(text)
    except FormatError:
        return False


def _computation(text: bytes) -> object:
    """A graph without its names and labels, which vary from run to run."""
    graph = symbol_json.loads(text)
    return graph.heads, [
        (node.op, node.inputs, {k: v for k, v in node.attrs.items() if not k.startswith("__")})
        for node in graph.nodes
    ]
