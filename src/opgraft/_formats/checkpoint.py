"""The files of a model: one symbol, and parameters for any number of epochs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from opgraft._core.errors import warn_once
from opgraft._formats import symbol_json
from opgraft._formats.files import PREVIOUS, Draft, FormatError, Path, as_path, discard, drafting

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

    Two files cannot be renamed at once. So the old keys go first and the new ones come last, and
    no reader, not even another program, finds a key beside a file that it was not saved with.
    """
    with ExitStack() as cleanup:
        changed = []
        for key_path, key in keys.items():
            key_draft = cleanup.enter_context(drafting(key_path))
            if _contents(key_draft.target) != key:
                changed.append(key_draft)
                with key_draft.writing() as file:
                    file.write(key)
        draft = cleanup.enter_context(drafting(path))
        with draft.writing() as file:
            yield file
        if changed:
            _publish_together(*changed, draft)
        else:
            draft.publish()


def _publish_together(*drafts: Draft) -> None:
    """Put the old files aside from first to last, and the new ones in place from last to first."""
    files = [draft for draft in drafts if not draft.is_stream]
    old = [draft.target for draft in files if not draft.is_new]
    for target in old:
        discard(target + PREVIOUS)
    try:
        for target in old:
            os.replace(target, target + PREVIOUS)
        for draft in reversed(files):
            draft.publish()
    except BaseException:
        for draft in files:
            if not os.path.exists(draft.temporary):
                discard(draft.target)
        for target in reversed(old):
            with suppress(FileNotFoundError):
                os.replace(target + PREVIOUS, target)
        raise
    for draft in files:
        discard(draft.target + PREVIOUS)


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


def _computation(text: bytes) -> Any:
    """A graph without its names and labels, which vary from run to run."""
    graph = symbol_json.loads(text)
    return graph.heads, [
        (node.op, node.inputs, {k: v for k, v in node.attrs.items() if not k.startswith("__")})
        for node in graph.nodes
    ]
